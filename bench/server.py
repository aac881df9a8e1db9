"""The trivial server of the benchmarks: `server.py TOOLS` on stdio, or `server.py TOOLS PORT` on Streamable HTTP."""

import json
import socket
import sys
import threading
from typing import Any

INPUT = {
    "type": "object",
    "properties": {"text": {"type": "string", "description": "The text to repeat."}, "n": {"type": "integer"}},
    "required": ["text"],
}
OUTPUT = {"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]}
TOOLS = [
    {
        "name": f"tool_{n}",
        "description": f"Repeats the text, variant {n}.",
        "inputSchema": INPUT,
        "outputSchema": OUTPUT,
    }
    for n in range(int(sys.argv[1]))
]
LISTING = json.dumps({"tools": TOOLS})


def answer(line: bytes) -> bytes:
    request: dict[str, Any] = json.loads(line)
    if "id" not in request:
        return b""
    match request["method"]:
        case "tools/call":
            text = request["params"]["arguments"]["text"]
            result = json.dumps({"content": [{"type": "text", "text": text}], "structuredContent": {"text": text}})
        case "tools/list":
            result = LISTING
        case "initialize":
            info, version = {"name": "bench", "version": "1.0.0"}, request["params"]["protocolVersion"]
            result = json.dumps({"protocolVersion": version, "capabilities": {"tools": {}}, "serverInfo": info})
        case _:
            return (
                b'{"jsonrpc":"2.0","id":%s,"error":{"code":-32601,"message":""}}' % json.dumps(request["id"]).encode()
            )
    return f'{{"jsonrpc":"2.0","id":{json.dumps(request["id"])},"result":{result}}}'.encode()


def serve_connection(connection: socket.socket) -> None:
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    with connection, connection.makefile("rb") as stream:
        while start := stream.readline():
            length = 0
            while header := stream.readline().strip():
                if header.lower().startswith(b"content-length:"):
                    length = int(header.partition(b":")[2])
            body = stream.read(length)
            if start.startswith(b"POST /mcp"):
                body = answer(body)
                status = b"200 OK\r\nContent-Type: application/json" if body else b"202 Accepted"
            else:
                body, status = b"", b"405 Method Not Allowed" if b" /mcp" in start else b"404 Not Found"
            connection.sendall(b"HTTP/1.1 %s\r\nContent-Length: %d\r\n\r\n%s" % (status, len(body), body))


if sys.argv[2:]:
    listener = socket.create_server(("127.0.0.1", int(sys.argv[2])))
    print("listening", flush=True)
    while True:
        threading.Thread(target=serve_connection, args=[listener.accept()[0]], daemon=True).start()
for line in sys.stdin.buffer:
    if reply := answer(line):
        sys.stdout.buffer.write(reply + b"\n")
        sys.stdout.buffer.flush()
