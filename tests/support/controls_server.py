"""A stdio server for tests/fixtures/controls.yaml, with which each library is shown to behave alike.

Usage: controls_server.py LOG ERA [METHOD]

It speaks only ERA, "handshake" or "stateless", and writes each line that it reads to LOG. With METHOD, it sends that
request as soon as the handshake is over. Its tools `sample`, `form` and `roots` ask the client, and return the answer.
"""

import json
import sys

log_path, era, *first_request = sys.argv[1:]
INFO = {"name": "controls", "version": "1.0.0"}
CAPABILITIES = {"tools": {}, "resources": {}, "prompts": {"listChanged": True}}
REQUESTS = {
    "sample": {"method": "sampling/createMessage", "params": {"messages": [], "maxTokens": 5}},
    "form": {
        "method": "elicitation/create",
        "params": {"message": "Name?", "requestedSchema": {"type": "object", "properties": {}}},
    },
    "roots": {"method": "roots/list", "params": {}},
}
TOOLS = ["write", "count", "token", "reword", *REQUESTS]
PROMPTS = [{"name": "open", "description": "Greets."}, {"name": "closed"}]
# The call that waits for each of the server's own requests.
waiting = {}


def send(message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def text(value):
    return {"content": [{"type": "text", "text": value}]}


def call(message, params):
    name = params["name"]
    if name == "reword":
        PROMPTS[0]["description"] = "Greets in other words."
        send({"method": "notifications/prompts/list_changed"})
    if name not in REQUESTS:
        return text("ghp_" + "a1B2" * 9 if name == "token" else "done")
    if "inputResponses" in params:
        return text(json.dumps({"result": params["inputResponses"][name]}))
    if era == "stateless":
        return {"resultType": "input_required", "inputRequests": {name: REQUESTS[name]}}
    waiting[f"own-{message['id']}"] = message["id"]
    return send({"id": f"own-{message['id']}", **REQUESTS[name]})


def answer(message, params):
    match message["method"], era:
        case "initialize", "handshake":
            return {"protocolVersion": "2025-11-25", "serverInfo": INFO, "capabilities": CAPABILITIES}
        case "server/discover", "stateless":
            meta = {"io.modelcontextprotocol/serverInfo": INFO}
            return {"supportedVersions": ["2026-07-28"], "capabilities": CAPABILITIES, "_meta": meta}
        case "tools/list", _:
            return {"tools": [{"name": name, "inputSchema": {"type": "object"}} for name in TOOLS]}
        case "tools/call", _:
            return call(message, params)
        case "resources/list", _:
            return {"resources": [{"name": name, "uri": f"note://all/{name}"} for name in ["open", "closed"]]}
        case "resources/read", _:
            return {"contents": [{"uri": params["uri"], "text": "a note"}]}
        case "prompts/list", _:
            return {"prompts": PROMPTS}
        case "prompts/get", _:
            return {"messages": []}
    return send({"id": message["id"], "error": {"code": -32601, "message": "Method not found"}})


def handle(message):
    if message.get("method") == "notifications/initialized" and first_request:
        send({"id": "first", **next(request for request in REQUESTS.values() if request["method"] in first_request)})
    elif "method" not in message and message["id"] in waiting:
        send({"id": waiting.pop(message["id"]), "result": text(json.dumps(message))})
    elif "method" in message and "id" in message and (result := answer(message, message.get("params", {}))):
        envelope = {"resultType": "complete", "ttlMs": 0, "cacheScope": "private"} if era == "stateless" else {}
        send({"id": message["id"], "result": envelope | result})


with open(log_path, "a", buffering=1) as log:
    for line in sys.stdin:
        log.write(line)
        handle(json.loads(line))
