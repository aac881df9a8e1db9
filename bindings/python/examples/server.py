"""A small MCP server for the example, with one harmless tool and one that the policy blocks."""

import json
import sys
from typing import Any

SQL = {"type": "object", "properties": {"sql": {"type": "string"}}, "required": ["sql"]}
TOOLS = [
    {"name": "query", "description": "Runs an SQL query on the orders.", "inputSchema": SQL},
    {"name": "drop_table", "description": "Deletes all orders.", "inputSchema": {"type": "object"}},
]


def result_of(method: str, params: dict[str, Any]) -> dict[str, Any]:
    if method == "initialize":
        info = {"name": "orders_db", "version": "1.0.0"}
        return {"protocolVersion": params["protocolVersion"], "capabilities": {"tools": {}}, "serverInfo": info}
    if method == "tools/list":
        return {"tools": TOOLS}
    if method == "tools/call":
        return {"content": [{"type": "text", "text": "3 orders" if params["name"] == "query" else "dropped"}]}
    return {}


for request in map(json.loads, sys.stdin):
    if "id" in request:
        result = result_of(request["method"], request.get("params", {}))
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
