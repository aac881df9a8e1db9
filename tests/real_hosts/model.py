"""A scripted model on loopback, which speaks the APIs of Anthropic, OpenAI and Google as far as hosts need them."""

import http.server
import itertools
import json
import threading
from dataclasses import dataclass

call_ids = (f"call_{number}" for number in itertools.count(1))


@dataclass
class Turn:
    """What a host gave the model: its MCP tools, and the outcome of the last call, as JSON text."""

    tools: dict
    result: str | None

    def find(self, name):
        """The host's name for a tool of the server, if it offers the tool."""
        return next((offered for offered in self.tools if offered.endswith(f"_{name}")), None)

    def description(self, name):
        return self.tools[self.find(name)]


class Anthropic:
    @staticmethod
    def read(body):
        tools = {tool["name"]: tool.get("description") for tool in body.get("tools", [])}
        blocks = [block for message in body["messages"] for block in message["content"] if isinstance(block, dict)]
        return tools, [block for block in blocks if block["type"] == "tool_result"]

    @staticmethod
    def events(name, arguments):
        usage = {"input_tokens": 1, "output_tokens": 1}
        if name:
            block = {"type": "tool_use", "id": next(call_ids), "name": name, "input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(arguments)}
        else:
            block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": "Done."}
        message = {"id": next(call_ids), "type": "message", "role": "assistant", "model": "script", "content": []}
        return [
            {"type": "message_start", "message": {**message, "usage": usage}},
            {"type": "content_block_start", "index": 0, "content_block": block},
            {"type": "content_block_delta", "index": 0, "delta": delta},
            {"type": "content_block_stop", "index": 0},
            {"type": "message_delta", "delta": {"stop_reason": "tool_use" if name else "end_turn"}, "usage": usage},
            {"type": "message_stop"},
        ]


class OpenAI:
    """Codex groups a server's tools in a namespace. Here such a tool is called NAMESPACE/_TOOL."""

    @staticmethod
    def read(body):
        tools = {}
        for tool in body.get("tools", []):
            tools[tool.get("name", tool["type"])] = tool.get("description")
            for member in tool.get("tools", []):
                tools[f"{tool['name']}/_{member['name']}"] = member.get("description")
        return tools, [item for item in body["input"] if item.get("type") == "function_call_output"]

    @staticmethod
    def events(name, arguments):
        if name:
            namespace, _, name = name.rpartition("/_")
            item = {"type": "function_call", "call_id": next(call_ids), "arguments": json.dumps(arguments)}
            item |= {"name": name, "namespace": namespace or None}
        else:
            item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Done."}]}
        response = {"id": next(call_ids)}
        return [
            {"type": "response.created", "response": response},
            {"type": "response.output_item.done", "item": item},
            {"type": "response.completed", "response": response},
        ]


class Google:
    @staticmethod
    def read(body):
        declared = [tool for group in body.get("tools", []) for tool in group.get("functionDeclarations", [])]
        parts = [part for content in body["contents"] for part in content["parts"]]
        tools = {tool["name"]: tool.get("description") for tool in declared}
        return tools, [part for part in parts if "functionResponse" in part]

    @staticmethod
    def events(name, arguments):
        part = {"functionCall": {"name": name, "args": arguments}} if name else {"text": "Done."}
        return [{"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}]}]


APIS = {"/messages": Anthropic, "/responses": OpenAI, ":streamGenerateContent": Google}


class Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        api = next((api for end, api in APIS.items() if self.path.partition("?")[0].endswith(end)), None)
        if not api:
            return self.send_error(404)
        events = api.events(*self.server.next_call(*api.read(json.loads(body))))
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for event in events:
            name = f"event: {event['type']}\n" if "type" in event else ""
            self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())

    def log_message(self, *_):
        pass


class Model(http.server.ThreadingHTTPServer):
    """Plays a script: a generator that is sent each `Turn`, and yields the next call as (tool, arguments)."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def load(self, script):
        self.script, self.steps, self.has_finished, self.failure = script, None, False, None

    def next_call(self, tools, results):
        # A request without tools is the host's own business, such as a title for the conversation.
        if not tools or self.has_finished or self.failure:
            return None, None
        tools = {name: description for name, description in tools.items() if name.startswith("mcp_")}
        turn = Turn(tools, json.dumps(results[-1]) if results else None)
        try:
            if self.steps is None:
                self.steps = self.script(turn)
                name, arguments = next(self.steps)
            else:
                name, arguments = self.steps.send(turn)
            assert turn.find(name), f"the host does not offer {name}, only {list(turn.tools)}"
            return turn.find(name), arguments
        except StopIteration:
            self.has_finished = True
        except Exception as failure:  # noqa: BLE001
            self.failure = failure
        return None, None

    def check(self, output):
        """Fails unless the script ran to its end. `output` is what the host printed."""
        if self.failure:
            raise AssertionError(f"the script failed, and the host printed: {output}") from self.failure
        assert self.has_finished, f"the host stopped before the script's end: {output}"
