"""The server of the `limits` benchmark. It answers with the files in its working folder, a piece at a time.

`heavy_server.py METHOD` stops reading at the first call, and sends 1,000 requests with ids of 1 MB.
"""

import json
import re
import shutil
import sys

FILES = {b"tools/list": "listing.json", b"tools/call": "result.json", b"initialize": "initialize.json"}
out = sys.stdout.buffer

for line in sys.stdin.buffer:
    request = re.search(rb'"id": ?([^,}]+)', line[:200])
    method = re.search(rb'"method": ?"([^"]+)"', line[:200])
    if not request or not method:
        continue
    if method[1] == b"tools/call" and sys.argv[1:]:
        for number in range(1000):
            message = {"jsonrpc": "2.0", "id": f"{number}{'x' * 10**6}", "method": sys.argv[1]}
            out.write(json.dumps(message).encode() + b"\n")
    out.write(b'{"jsonrpc":"2.0","id":%s,"result":' % request[1])
    if method[1] in FILES:
        with open(FILES[method[1]], "rb") as file:
            shutil.copyfileobj(file, out)
    else:
        out.write(b"{}")
    out.write(b"}\n")
    out.flush()
