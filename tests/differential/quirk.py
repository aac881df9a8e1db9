"""The terms in which the table describes a quirk: where it applies, what the client does, and what the server does."""

import json

# "json" and "stream" are Streamable HTTP, with replies in a JSON body and in an event stream. "sse" is HTTP+SSE.
STDIO = ("stdio",)
JSON = ("json",)
STREAM = ("stream",)
SSE = ("sse",)
STREAMABLE = ("json", "stream")
STREAMS = ("stream", "sse")
REMOTE = ("json", "stream", "sse")
# The transports on which a server can send more than the reply.
DUPLEX = ("stdio", "stream", "sse")
EVERYWHERE = ("stdio", "json", "stream", "sse")

# In "fallback", a client that prefers the stateless era meets a server that only knows `initialize`.
HANDSHAKE = ("handshake",)
STATELESS = ("stateless",)
FALLBACK = ("fallback",)
BOTH_ERAS = ("handshake", "stateless")


def tool(name="echo", **members):
    return {"name": name, "description": "Repeats its arguments.", "inputSchema": {"type": "object"}, **members}


def step(action, expect, **details):
    """One thing that the client does. It worked if the outcome, as JSON, contains `expect`.

    With `fails` the outcome must be an error, and with `may_fail` it can be. Unless it `may_differ`, it must be the
    same through the guard.
    """
    return {"action": action, "expect": expect, **details}


def listing(name="echo"):
    return step("list", f'"name": {json.dumps(name)}')


def call(arguments=None, name="echo", expect="pong 1", **details):
    """The server numbers its answers, so a call that was sent twice does not give "pong 1"."""
    return step("call", expect, name=name, arguments=arguments or {}, **details)


def failing_call(expect):
    return call(expect=expect, fails=True)


TWO_CALLS = (listing(), call(), call(expect="pong 2"))


class Quirk:
    """A server that is ordinary but for its hooks.

    A hook takes an exchange (see scripted_server.py) and acts in place of the ordinary server. The hooks are
    `on_hello` (`initialize` or `server/discover`), `on_initialized`, `on_list`, `on_call`, `on_listen`, `on_probe` (a
    `server/discover` that the server does not know), `on_request` (any request without a hook of its own),
    `on_start` (stdio), and `on_get` and `on_delete` (HTTP).

    `starts` is how often the client connects and takes its steps. `policy` holds keys for the server's entry.
    With `guard_recovers`, the steps must work through the guard even if no client handles the quirk directly.
    `source` is the report that the quirk comes from.
    """

    def __init__(
        self,
        id,
        summary,
        transports=STDIO,
        eras=HANDSHAKE,
        *,
        tools=None,
        steps=None,
        starts=1,
        policy=None,
        guard_recovers=False,
        source=None,
        **hooks,
    ):
        known = {"hello", "initialized", "list", "call", "listen", "probe", "request", "start", "get", "delete"}
        assert hooks.keys() <= {f"on_{name}" for name in known}, f"{id} has an unknown hook"
        self.id, self.summary, self.source = id, summary, source
        self.transports, self.eras, self.guard_recovers = transports, eras, guard_recovers
        self.tools = [tool()] if tools is None else tools
        self.steps = steps or (listing(), call())
        self.starts, self.policy, self.hooks = starts, policy or {}, hooks


def encode(message):
    """The bytes of a message. Bytes stay as they are."""
    if isinstance(message, bytes):
        return message
    return json.dumps({"jsonrpc": "2.0", **message}, separators=(",", ":")).encode()


def log(text="working"):
    return {"method": "notifications/message", "params": {"level": "info", "data": text}}


def answer(exchange):
    """The hook of an ordinary server."""
    exchange.answer()


def silence(exchange):
    exchange.hold_open()


def result_with(**members):
    return lambda exchange: exchange.answer(**members)


def result_without(*names):
    def hook(exchange):
        for name in names:
            exchange.result.pop(name, None)
        exchange.answer()

    return hook


def reply_with(**members):
    """Adds members to the reply itself, beside `result`."""
    return lambda exchange: exchange.send({"id": exchange.id, "result": exchange.result, **members})


def error(code, message, **members):
    return lambda exchange: exchange.send({"id": exchange.id, "error": {"code": code, "message": message, **members}})


def replace(old, new):
    """Edits the bytes of the ordinary reply."""

    def hook(exchange):
        assert old in exchange.reply
        exchange.send(exchange.reply.replace(old, new))

    return hook


def result_text(members):
    """Adds members to the result, as the bytes given."""
    return replace(b'"result":{', b'"result":{' + members + b",")


def sends(*messages):
    """Sends these messages, in which <reply>, <id> and <result> stand for those of the ordinary reply."""

    def hook(exchange):
        for message in messages:
            exchange.send(exchange.fill(encode(message)))

    return hook


def before(*messages):
    return sends(*messages, b"<reply>")


def writes(*pieces):
    """Like `sends`, but with no framing, and with a short pause between the pieces."""

    def hook(exchange):
        for index, piece in enumerate(pieces):
            if index > 0:
                exchange.pause(0.05)
            exchange.write(exchange.fill(piece))

    return hook


def responds(status, body=b"", content_type="application/json", **headers):
    """Answers over HTTP. An underscore in a header's name stands for a dash."""
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    return lambda exchange: exchange.respond(status, exchange.fill(body), {"Content-Type": content_type, **headers})


def in_turn(*hooks):
    """Takes the first hook for the first such request, and so on. The last hook takes all the rest."""
    return lambda exchange: hooks[min(exchange.turn, len(hooks)) - 1](exchange)


def together(*hooks):
    def hook(exchange):
        for each in hooks:
            each(exchange)

    return hook
