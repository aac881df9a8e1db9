"""A stdio server whose one tool, `attempt`, runs Python and says whether that worked."""

import json
import sys

NAMES = {}
exec("import ctypes, os, socket, subprocess, sys\nfrom pathlib import Path", NAMES)


def attempt(code):
    """Runs the statements in `code`. The value is that of `result`, if they set it."""
    try:
        NAMES["result"] = None
        exec(code, NAMES)
        return {"worked": True, "result": NAMES["result"]}
    except Exception as error:  # noqa: BLE001
        return {"worked": False, "result": repr(error)}


for line in sys.stdin:
    request = json.loads(line)
    if "id" not in request:
        continue
    reply = {"error": {"code": -32601, "message": "Method not found"}}
    if request["method"] == "initialize":
        info = {"name": "probe", "version": "1"}
        reply = {"result": {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": info}}
    elif request["method"] == "tools/list":
        reply = {"result": {"tools": [{"name": "attempt", "inputSchema": {"type": "object"}}]}}
    elif request["method"] == "tools/call":
        outcome = attempt(request["params"]["arguments"]["code"])
        reply = {"result": {"content": [{"type": "text", "text": json.dumps(outcome)}]}}
    print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)
