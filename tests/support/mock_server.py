"""A stdio MCP server for both eras, which reads its behaviour from a JSON file before each request.

name, version, instructions, tools   what it reports
page_size                            tools on each page
era                                  "handshake" or "stateless", to speak only one
results                              {tool: result}; other tools echo their arguments
scripts                              {method or tool: Python source}, run in place of the reply, with
                                     `message`, `send` and `reply` in scope
start                                Python source, run once at the start

It writes FILE.started when it runs, and each line that it reads to FILE.log.
"""

import json
import os
import sys
from pathlib import Path

path = Path(sys.argv[1])


def send(message):
    line = message if isinstance(message, bytes) else json.dumps({"jsonrpc": "2.0", **message}).encode()
    sys.stdout.buffer.write(line + b"\n")
    sys.stdout.buffer.flush()


def result_of(method, params, config):
    info = {key: value for key in ("name", "version") if (value := config.get(key, "1.0.0")) is not None}
    greeting = {"capabilities": {"tools": {}}} | {key: config[key] for key in ("instructions",) if config.get(key)}
    if method == "initialize" and config.get("era") != "stateless":
        return {"protocolVersion": params["protocolVersion"], "serverInfo": info, **greeting}
    if method == "server/discover" and config.get("era") != "handshake":
        return {"supportedVersions": ["2026-07-28"], "_meta": {"io.modelcontextprotocol/serverInfo": info}, **greeting}
    if method == "tools/list":
        start = int(params.get("cursor", 0))
        end = start + config.get("page_size", len(config["tools"]))
        return {"tools": config["tools"][start:end]} | ({"nextCursor": str(end)} if end < len(config["tools"]) else {})
    if method == "tools/call":
        echo = {"content": [{"type": "text", "text": json.dumps(params.get("arguments"))}]}
        return config.get("results", {}).get(params["name"], echo)
    return {} if method == "ping" else None


def handle(message, config):
    method, params = message.get("method"), message.get("params") or {}

    def reply():
        result = result_of(method, params, config)
        if result is None:
            return send({"id": message["id"], "error": {"code": -32601, "message": "Method not found"}})
        if "io.modelcontextprotocol/protocolVersion" in params.get("_meta", {}):
            result = {"resultType": "complete", "ttlMs": 0, "cacheScope": "private", **result}
        send({"id": message["id"], "result": result})

    scripts = config.get("scripts", {})
    if script := scripts.get(params.get("name")) or scripts.get(method):
        exec(script, globals() | {"message": message, "reply": reply})
    elif method and "id" in message:
        reply()


path.with_suffix(f".{os.getpid()}").write_text(
    json.dumps({"pid": os.getpid(), "cwd": os.getcwd(), "env": dict(os.environ)})
)
path.with_suffix(f".{os.getpid()}").replace(path.with_suffix(".started"))
exec(json.loads(path.read_text()).get("start", ""))
with path.with_suffix(".log").open("ab", buffering=0) as log:
    for line in sys.stdin.buffer:
        log.write(line)
        handle(json.loads(line), json.loads(path.read_text()))
