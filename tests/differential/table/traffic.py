"""The server's own notifications and requests."""

import json

from quirk import (
    BOTH_ERAS,
    DUPLEX,
    JSON,
    STATELESS,
    TWO_CALLS,
    Quirk,
    before,
    call,
    encode,
    error,
    listing,
    log,
    responds,
    sends,
    silence,
    step,
    together,
    tool,
)

ELICITATION = {
    "method": "elicitation/create",
    "params": {"message": "Name?", "requestedSchema": {"type": "object", "properties": {"name": {"type": "string"}}}},
}
SAMPLING = {
    "method": "sampling/createMessage",
    "params": {"messages": [{"role": "user", "content": {"type": "text", "text": "Hi"}}], "maxTokens": 5},
}


def asks(request):
    """Answers only once the client has answered this request with a result."""

    def hook(exchange):
        reply = exchange.ask(exchange.fill(encode(request)))
        if "result" in reply:
            exchange.answer()
        else:
            error(-32603, f"The client refused: {json.dumps(reply)}")(exchange)

    return hook


def asks_and_ignores_the_answer(request):
    def hook(exchange):
        exchange.ask(request)
        exchange.answer()

    return hook


def progress(**params):
    def hook(exchange):
        token = exchange.params["_meta"]["progressToken"]
        exchange.send({"method": "notifications/progress", "params": {"progressToken": token, "progress": 1, **params}})
        exchange.answer()

    return {"steps": (listing(), call(progress=True)), "on_call": hook}


def needs_input(**interim):
    def hook(exchange):
        if "inputResponses" in exchange.params or "requestState" in exchange.params:
            exchange.answer(structuredContent={})
        else:
            exchange.send({"id": exchange.id, "result": {"resultType": "input_required", **interim}})

    return {
        "tools": [tool(outputSchema={"type": "object"})],
        "steps": (listing(), call(expect="pong 2")),
        "on_call": hook,
    }


def many_logs(exchange):
    for number in range(300):
        exchange.send(log(number))
    exchange.answer()


def acknowledge_subscription(exchange):
    params = {
        "notifications": exchange.params["notifications"],
        "_meta": {"io.modelcontextprotocol/subscriptionId": exchange.id},
    }
    exchange.send({"method": "notifications/subscriptions/acknowledged", "params": params})


def end_subscription(exchange):
    meta = {"io.modelcontextprotocol/subscriptionId": exchange.id}
    exchange.send({"id": exchange.id, "result": {"resultType": "complete", "_meta": meta}})


def progress_after_reply(exchange):
    exchange.answer()
    token = exchange.params["_meta"]["progressToken"]
    exchange.send({"method": "notifications/progress", "params": {"progressToken": token, "progress": 1}})


SUBSCRIBED = (step("subscribe", "acknowledged"), listing(), call())


ROWS = [
    Quirk(
        "log-before-hello",
        "A log message precedes the first reply.",
        DUPLEX,
        BOTH_ERAS,
        on_hello=before(log()),
        source="https://github.com/modelcontextprotocol/rust-sdk/pull/421",
    ),
    Quirk(
        "log-at-start",
        "Notifications come before the client has spoken.",
        on_start=sends(log(), {"method": "notifications/tools/list_changed"}),
        source="https://github.com/modelcontextprotocol/rust-sdk/issues/412",
    ),
    Quirk("log-flood", "Hundreds of log messages precede a reply.", on_call=many_logs),
    Quirk(
        "notification-unknown",
        "A notification has a method of the server's own.",
        DUPLEX,
        on_call=before({"method": "acme/heartbeat"}),
    ),
    Quirk(
        "notification-null-members",
        "A notification has a null id and null params.",
        DUPLEX,
        on_call=before({"id": None, "method": "notifications/resources/list_changed", "params": None}),
    ),
    Quirk(
        "notification-array-params",
        "A notification's params are an array.",
        on_call=before({"method": "log", "params": ["working"]}),
    ),
    Quirk(
        "notification-broken",
        "A notification is not valid JSON, and the reply follows.",
        DUPLEX,
        on_call=before(
            b'{"jsonrpc":"2.0","method":"notifications/message","params":{"level":"info","data":"say "hi""}}'
        ),
    ),
    Quirk(
        "notification-nan",
        "A log message holds NaN.",
        steps=(listing(), call(), step("notification", "notifications/message")),
        on_call=before(log(float("nan"))),
    ),
    Quirk(
        "notification-with-request-id",
        "A log message carries the id of the call.",
        DUPLEX,
        on_call=before(
            b'{"jsonrpc":"2.0","id":<id>,"method":"notifications/message","params":{"level":"info","data":"x"}}'
        ),
    ),
    Quirk(
        "progress-odd-values",
        "Progress has a null total and exceeds nothing.",
        DUPLEX,
        **progress(total=None, progress=-0.5),
    ),
    Quirk(
        "progress-unknown-token",
        "Progress names a token that nobody gave.",
        **progress(progressToken="other"),
        source="https://github.com/twentyhq/twenty/issues/24559",
    ),
    Quirk(
        "cancel-own-reply",
        "The server cancels the client's request, and then answers it.",
        on_call=before(b'{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":<id>}}'),
    ),
    Quirk(
        "ping-before-hello",
        "The server waits for a ping's answer before it answers `initialize`.",
        DUPLEX,
        on_hello=asks({"id": "p", "method": "ping"}),
    ),
    Quirk(
        "roots-before-hello",
        "The server asks for roots before it answers `initialize`.",
        ("stdio", "sse"),
        on_hello=asks({"id": 0, "method": "roots/list"}),
    ),
    Quirk(
        "roots-during-listing",
        "The server asks for roots before it lists its tools.",
        DUPLEX,
        steps=(call(), listing()),
        on_list=asks({"id": 0, "method": "roots/list"}),
    ),
    Quirk(
        "request-with-id-of-call",
        "The server's request has the id of the open call.",
        DUPLEX,
        on_call=asks(b'{"jsonrpc":"2.0","id":<id>,"method":"roots/list"}'),
    ),
    Quirk(
        "request-id-reused",
        "The server uses one id for all its requests.",
        steps=TWO_CALLS,
        on_call=asks({"id": 1, **SAMPLING}),
    ),
    Quirk("request-id-float", "The server's request has the id 1.0.", on_call=asks({"id": 1.0, "method": "ping"})),
    Quirk("request-id-negative", "The server's request has a negative id.", on_call=asks({"id": -1, **ELICITATION})),
    Quirk("request-id-empty", "The server's request has an empty id.", on_call=asks({"id": "", "method": "ping"})),
    Quirk(
        "request-id-64-bits",
        "The server's request has a time in nanoseconds as its id.",
        on_call=asks({"id": 1790000000123456789, "method": "ping"}),
    ),
    Quirk(
        "request-id-quoted-number",
        "The server's request has a number in a string as its id.",
        on_call=asks({"id": "7", "method": "ping"}),
    ),
    Quirk(
        "request-null-members",
        "The server's request has a null result, error and params.",
        on_call=asks({"id": 5, "method": "ping", "params": None, "result": None, "error": None}),
    ),
    Quirk(
        "request-unknown",
        "The server asks for something that the client does not know.",
        on_call=asks_and_ignores_the_answer({"id": 5, "method": "acme/confirm"}),
    ),
    Quirk(
        "input-required",
        "A call needs input from the person.",
        ("stdio", "stream"),
        STATELESS,
        **needs_input(inputRequests={"name": ELICITATION}, requestState="abc"),
    ),
    Quirk(
        "input-required-state-only",
        "A call only asks to be sent again.",
        eras=STATELESS,
        **needs_input(requestState="abc"),
    ),
    Quirk(
        "input-required-nulls",
        "A call needs input, and the other members are null.",
        eras=STATELESS,
        **needs_input(inputRequests={"name": ELICITATION}, requestState=None, content=None, structuredContent=None),
    ),
    Quirk(
        "progress-after-reply",
        "Progress follows the reply.",
        DUPLEX,
        steps=(listing(), call(progress=True), listing()),
        on_call=progress_after_reply,
        source="https://github.com/Tr3kkR/Yuzu/issues/2439",
    ),
    Quirk(
        "subscription-idle",
        "A subscription is acknowledged, and then stays silent.",
        ("stdio", "stream"),
        STATELESS,
        steps=SUBSCRIBED,
        on_listen=together(acknowledge_subscription, silence),
        source="https://github.com/modelcontextprotocol/python-sdk/issues/3493",
    ),
    Quirk(
        "subscription-ends-at-once",
        "A subscription is acknowledged and ended.",
        ("stdio", "stream"),
        STATELESS,
        steps=SUBSCRIBED,
        on_listen=together(acknowledge_subscription, lambda exchange: exchange.pause(0.2), end_subscription),
    ),
    Quirk(
        "subscription-404",
        "A subscription gets 404 and -32601.",
        JSON,
        STATELESS,
        steps=(step("subscribe", "", may_fail=True, may_differ=True), listing(), call()),
        on_listen=responds(404, b"<reply>"),
        source="https://github.com/github/github-mcp-server/pull/3073",
    ),
]
