"""The server that plays a quirk, apart from its transport. Run as `scripted_server.py ID ERA`, it speaks stdio."""

import json
import os
import queue
import sys
import threading
import time

from quirk import encode
from table import QUIRKS

STATELESS_VERSION = "2026-07-28"
SERVER_INFO = {"name": "quirky", "version": "1.0.0"}
CAPABILITIES = {"tools": {"listChanged": True}, "resources": {}, "prompts": {}, "logging": {}}
CACHE_HINTS = {"ttlMs": 0, "cacheScope": "private"}
HOOKS = {
    "initialize": "on_hello",
    "server/discover": "on_hello",
    "notifications/initialized": "on_initialized",
    "tools/list": "on_list",
    "tools/call": "on_call",
    "subscriptions/listen": "on_listen",
}


class Server:
    """What lasts from one exchange to the next. Hooks keep their own state in `notes`."""

    def __init__(self, quirk, era):
        self.quirk, self.stateless = quirk, era == "stateless"
        self.turns, self.notes = {}, {}
        self.client_replies = queue.SimpleQueue()
        self.lock = threading.Lock()
        # The client gives the number of its start as its version.
        self.start = 1

    def next_turn(self, kind):
        with self.lock:
            self.turns[kind] = self.turns.get(kind, 0) + 1
            return self.turns[kind]

    def handle(self, exchange):
        if exchange.method is None:
            self.client_replies.put(exchange.message)
            return exchange.answer()
        client = exchange.params.get("_meta", {}).get("io.modelcontextprotocol/clientInfo")
        client = client or exchange.params.get("clientInfo")
        if client and client["version"].isdigit():
            self.start = int(client["version"])
        exchange.turn = self.next_turn(exchange.method)
        exchange.result = self.ordinary_result(exchange)

        hooks = self.quirk.hooks
        if exchange.method == "server/discover" and not self.stateless:
            hook = hooks.get("on_probe")
        elif exchange.method == "initialize" and self.stateless:
            data = {"supported": [STATELESS_VERSION], "requested": exchange.params["protocolVersion"]}
            return exchange.send({"id": exchange.id, "error": {"code": -32022, "message": "No.", "data": data}})
        else:
            hook = hooks.get(HOOKS.get(exchange.method))
            if hook is None and exchange.id is not None:
                hook = hooks.get("on_request")
        (hook or Exchange.answer)(exchange)

    def ordinary_result(self, exchange):
        """None for a method that the server does not know."""
        hints = CACHE_HINTS if self.stateless else {}
        match exchange.method:
            case "initialize":
                version = exchange.params["protocolVersion"]
                result = {"protocolVersion": version, "capabilities": CAPABILITIES, "serverInfo": SERVER_INFO}
            case "server/discover" if self.stateless:
                meta = {"io.modelcontextprotocol/serverInfo": SERVER_INFO}
                result = {"supportedVersions": [STATELESS_VERSION], "capabilities": CAPABILITIES, "_meta": meta}
                result |= hints
            case "tools/list":
                result = {"tools": self.quirk.tools, **hints}
            case "tools/call":
                arguments = json.dumps(exchange.params.get("arguments"), sort_keys=True)
                result = {"content": [{"type": "text", "text": f"pong {exchange.turn} {arguments}"}]}
            case "resources/list":
                result = {"resources": [{"uri": "note://first", "name": "first"}], **hints}
            case "resources/read":
                result = {"contents": [{"uri": exchange.params["uri"], "text": "a note"}], **hints}
            case "prompts/list":
                result = {"prompts": [{"name": "greet"}], **hints}
            case "ping" | "logging/setLevel":
                result = {}
            case _:
                return None
        return {**result, "resultType": "complete"} if self.stateless else result


class Exchange:
    """One message from the client, and the means to answer it. Each transport supplies `send` and `write`."""

    def __init__(self, server, message):
        self.server, self.message = server, message
        self.id, self.method, self.params = message.get("id"), message.get("method"), message.get("params") or {}
        self.result, self.turn = None, 1

    @property
    def reply(self):
        """The bytes that an ordinary server would send."""
        if self.result is None:
            return encode({"id": self.id, "error": {"code": -32601, "message": "Method not found"}})
        return encode({"id": self.id, "result": self.result})

    def fill(self, template):
        result = json.dumps(self.result, separators=(",", ":")).encode()
        filled = template.replace(b"<id>", json.dumps(self.id).encode())
        return filled.replace(b"<result>", result).replace(b"<reply>", self.reply)

    def answer(self, **members):
        """Sends the ordinary reply, if one is due, with these members added to its result."""
        if members:
            self.result |= members
        if self.method is not None and self.id is not None:
            self.send(self.reply)

    def ask(self, request):
        """Sends a request to the client, and returns its reply."""
        self.send(request)
        return self.server.client_replies.get()

    def pause(self, seconds):
        time.sleep(seconds)

    def hold_open(self):
        """Keeps the connection open, where there is one, until the client closes it."""


class StdioExchange(Exchange):
    def send(self, message):
        self.write(encode(message) + b"\n")

    def write(self, data):
        with self.server.lock:
            sys.stdout.buffer.write(data)
            sys.stdout.buffer.flush()


def serve_stdio(server):
    if "on_start" in server.quirk.hooks:
        server.quirk.hooks["on_start"](StdioExchange(server, {}))
    for line in sys.stdin.buffer:
        exchange = StdioExchange(server, json.loads(line))
        if exchange.method is not None and exchange.id is not None:
            threading.Thread(target=server.handle, args=[exchange]).start()
        else:
            server.handle(exchange)
    # A hook may still be waiting for the client.
    os._exit(0)


if __name__ == "__main__":
    serve_stdio(Server(QUIRKS[sys.argv[1]], sys.argv[2]))
