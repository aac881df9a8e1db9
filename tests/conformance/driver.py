"""The client that the conformance suite runs: a small host that talks to `moorline run` over stdio.

It opens no socket. HTTP, the routing headers and OAuth are all Moorline's work.
"""

import itertools
import json
import os
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

VERSION = os.environ["MCP_CONFORMANCE_PROTOCOL_VERSION"]
CONTEXT = json.loads(os.environ.get("MCP_CONFORMANCE_CONTEXT", "{}"))
STATELESS = VERSION >= "2026-07-28"
INFO = {"name": "moorline-conformance", "version": "1.0.0"}
CAPABILITIES = {"elicitation": {}}
# The suite's authorization servers expect this id from a client that has a metadata document.
CLIENT_METADATA_URL = "https://conformance-test.local/client-metadata.json"
BROWSER = Path(__file__).parent.parent / "support" / "browser.py"
UNSUPPORTED_PROTOCOL_VERSION = -32022
EXAMPLES = {"string": "text", "number": 2, "integer": 2, "boolean": True, "array": [], "object": {}}


class Host:
    def __init__(self, guard):
        self.guard = guard
        self.ids = itertools.count(1)

    def send(self, **message):
        print(json.dumps({"jsonrpc": "2.0", **message}), file=self.guard.stdin, flush=True)

    def exchange(self, method, params):
        if STATELESS:
            meta = {"protocolVersion": VERSION, "clientInfo": INFO, "clientCapabilities": CAPABILITIES}
            params = {**params, "_meta": {f"io.modelcontextprotocol/{key}": value for key, value in meta.items()}}
        request_id = next(self.ids)
        self.send(id=request_id, method=method, params=params)
        for message in map(json.loads, self.guard.stdout):
            if message.get("method") == "elicitation/create":
                self.send(id=message["id"], result=accept(message))
            elif "method" not in message and message["id"] == request_id:
                return message
        sys.exit(f"{method}: the guard ended the session")

    def request(self, method, **params):
        reply = self.exchange(method, params)
        error = reply.get("error", {})
        if error.get("code") == UNSUPPORTED_PROTOCOL_VERSION and VERSION in error["data"]["supported"]:
            reply = self.exchange(method, params)
        while reply.get("result", {}).get("resultType") == "input_required":
            asked = reply["result"]
            answers = {"inputResponses": {key: accept(one) for key, one in asked.get("inputRequests", {}).items()}}
            state = {"requestState": asked["requestState"]} if "requestState" in asked else {}
            reply = self.exchange(method, {**params, **answers, **state})
        if "error" in reply:
            sys.exit(f"{method}: {reply['error']}")
        return reply["result"]

    def use_everything(self):
        if STATELESS:
            offered = self.request("server/discover")["capabilities"]
        else:
            greeting = self.request("initialize", protocolVersion=VERSION, capabilities=CAPABILITIES, clientInfo=INFO)
            offered = greeting["capabilities"]
            self.send(method="notifications/initialized")
        tools = self.request("tools/list").get("tools", [])
        for call in CONTEXT.get("toolCalls") or [
            {"name": tool["name"], "arguments": example(tool, tools)} for tool in tools
        ]:
            self.request("tools/call", **call)
        for resource in self.request("resources/list").get("resources", []) if "resources" in offered else []:
            self.request("resources/read", uri=resource["uri"])
        for prompt in self.request("prompts/list").get("prompts", []) if "prompts" in offered else []:
            self.request("prompts/get", name=prompt["name"])


def accept(elicitation):
    fields = elicitation["params"]["requestedSchema"]["properties"]
    return {"action": "accept", "content": {name: one["default"] for name, one in fields.items() if "default" in one}}


def example(tool, tools):
    # This tool asks to be sent the schema of the one before it, as the client received it.
    if tool["name"] == "json_schema_echo":
        return {"schema": tools[0]["inputSchema"]}
    schema = tool["inputSchema"]
    return {name: EXAMPLES.get(schema["properties"][name].get("type")) for name in schema.get("required", [])}


def main(url):
    client = {key: CONTEXT[key] for key in ["client_id", "client_secret", "issuer"] if key in CONTEXT}
    transport = {"type": "http", "url": url, "oauth": client or {"client_metadata_url": CLIENT_METADATA_URL}}
    servers = {"suite": {"transport": transport, "tools": [{"name": "*", "action": "allow"}]}}
    with tempfile.TemporaryDirectory() as folder:
        policy = Path(folder, "policy.yaml")
        policy.write_text(json.dumps({"version": "2.0", "servers": servers}))
        env = {**os.environ, "MOORLINE_STATE_DIR": folder, "BROWSER": shlex.join([sys.executable, str(BROWSER)])}
        command = [os.environ["MOORLINE_BIN"], "run", "--policy", policy, "suite"]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=env, text=True) as guard:
            Host(guard).use_everything()


if __name__ == "__main__":
    main(*sys.argv[1:])
