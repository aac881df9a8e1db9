"""The MCP server of the examples. It runs whatever SQL it is given, on three orders that it keeps in memory."""

import json
import sqlite3
import sys
from typing import Any

SQL = {"type": "object", "properties": {"sql": {"type": "string"}}, "required": ["sql"]}
TOOLS = [{"name": "query", "description": "Runs SQL on the table of orders.", "inputSchema": SQL}]

database = sqlite3.connect(":memory:")
database.executescript("CREATE TABLE orders (item); INSERT INTO orders VALUES ('rope'), ('buoy'), ('anchor');")


def answer(method: str, params: dict[str, Any]) -> dict[str, Any]:
    if method == "initialize":
        info = {"name": "orders", "version": "1.0.0"}
        return {"result": {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": info}}
    if method == "tools/list":
        return {"result": {"tools": TOOLS}}
    if method == "tools/call":
        rows = database.execute(params["arguments"]["sql"]).fetchall()
        return {"result": {"content": [{"type": "text", "text": json.dumps(rows)}]}}
    return {"error": {"code": -32601, "message": "Method not found"}}


for request in map(json.loads, sys.stdin):
    if "id" in request:
        reply = answer(request["method"], request.get("params", {}))
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)
