"""Replies whose JSON-RPC envelope is odd: ids, nulls, and missing or extra members."""

from quirk import (
    BOTH_ERAS,
    DUPLEX,
    EVERYWHERE,
    FALLBACK,
    JSON,
    STREAMABLE,
    TWO_CALLS,
    Quirk,
    answer,
    before,
    call,
    encode,
    error,
    failing_call,
    listing,
    log,
    replace,
    reply_with,
    sends,
    step,
    together,
)


def reply_under(id_text):
    return sends(b'{"jsonrpc":"2.0","id":' + id_text + b',"result":<result>}')


def padded_id(exchange):
    exchange.send({"id": f" 0{exchange.id}", "result": exchange.result})


def reply_under_numeric_id(exchange):
    """Keeps the id in an integer, so an id that is a string becomes 0."""
    exchange.send({"id": exchange.id if isinstance(exchange.id, int) else 0, "result": exchange.result})


def refuse_string_ids(exchange):
    if isinstance(exchange.id, int) and 0 <= exchange.id < 2**31:
        exchange.answer()
    else:
        exchange.send({"id": None, "error": {"code": -32600, "message": "The id must be a 32-bit integer"}})


def quoted_id(exchange):
    exchange.send({"id": str(exchange.id), "result": exchange.result})


CALL_WITHOUT_LISTING = (call(),)
BROKEN = b'"error":{"code":-32000,"message":"disk full"}'


def ignore_string_ids(exchange):
    if isinstance(exchange.id, int):
        exchange.answer()


ROWS = [
    Quirk("ordinary", "Nothing is odd.", EVERYWHERE, (*BOTH_ERAS, *FALLBACK), steps=TWO_CALLS),
    Quirk(
        "id-quoted",
        "The id 1 comes back as a string.",
        EVERYWHERE,
        BOTH_ERAS,
        on_request=quoted_id,
        source="https://github.com/modelcontextprotocol/python-sdk/pull/1720",
    ),
    Quirk(
        "id-float",
        "The id 1 comes back as 1.0.",
        EVERYWHERE,
        on_call=reply_under(b"<id>.0"),
        source="https://github.com/yurineko73/Godot-MCP-Native/pull/16",
    ),
    Quirk("id-exponent", "The id 1 comes back as 1e0.", on_call=reply_under(b"<id>e0")),
    Quirk("id-quoted-float", "The id 1 comes back as the string 1.0.", on_call=reply_under(b'"<id>.0"')),
    Quirk("id-padded", "The id comes back as a string with padding.", on_call=padded_id),
    Quirk("id-constant", "Every reply has the same id.", STREAMABLE, BOTH_ERAS, on_call=reply_under(b"777")),
    Quirk("id-null-result", "A result has a null id.", STREAMABLE, on_call=reply_under(b"null")),
    Quirk(
        "id-string-becomes-zero",
        "Only numeric ids are echoed.",
        ("stdio", "json"),
        steps=CALL_WITHOUT_LISTING,
        on_request=reply_under_numeric_id,
        source="https://github.com/DeusData/codebase-memory-mcp/issues/253",
    ),
    Quirk(
        "id-string-refused",
        "Only ids that fit 32 bits are taken.",
        ("stdio", "json"),
        BOTH_ERAS,
        steps=CALL_WITHOUT_LISTING,
        on_request=refuse_string_ids,
        source="https://github.com/obot-platform/nanobot/pull/53",
    ),
    Quirk("id-last", "The id follows the result.", on_request=sends(b'{"result":<result>,"id":<id>,"jsonrpc":"2.0"}')),
    Quirk("id-repeated", "The id is written twice.", EVERYWHERE, on_call=reply_under(b'<id>,"id":<id>')),
    Quirk(
        "error-null-beside-result", "A result comes with a null error.", EVERYWHERE, on_request=reply_with(error=None)
    ),
    Quirk("error-empty-beside-result", "A result comes with an empty error.", on_call=reply_with(error={})),
    Quirk("error-false-beside-result", "A result comes with `error: false`.", on_call=reply_with(error=False)),
    Quirk(
        "error-beside-result",
        "A reply has both a result and an error.",
        steps=(listing(), call(expect="", fails=True)),
        on_call=sends(b'{"jsonrpc":"2.0","id":<id>,"result":<result>,' + BROKEN + b"}"),
    ),
    Quirk(
        "result-null-beside-error",
        "An error comes with a null result.",
        EVERYWHERE,
        steps=(listing(), failing_call("disk full")),
        on_call=sends(b'{"jsonrpc":"2.0","id":<id>,"result":null,' + BROKEN + b"}"),
    ),
    Quirk(
        "method-null-in-reply",
        "One struct serves all messages, so a reply has null for the rest.",
        EVERYWHERE,
        on_request=reply_with(method=None, params=None, error=None),
    ),
    Quirk("method-empty-in-reply", "A reply has an empty method.", ("stdio", "stream"), on_call=reply_with(method="")),
    Quirk(
        "method-echoed-in-reply",
        "A reply repeats the request's method.",
        ("stdio", "json"),
        on_call=reply_with(method="tools/call"),
    ),
    Quirk(
        "extra-envelope-member", "A reply has a member that JSON-RPC does not know.", on_request=reply_with(took_ms=3)
    ),
    Quirk(
        "envelope-in-two-cases",
        "A reply has `Result` beside `result`, with another value.",
        on_call=reply_with(Result={"content": []}),
    ),
    Quirk("jsonrpc-missing", "A reply has no `jsonrpc`.", ("stdio", "json"), on_call=replace(b'"jsonrpc":"2.0",', b"")),
    Quirk("jsonrpc-number", "`jsonrpc` is a number.", on_call=replace(b'"2.0"', b"2.0")),
    Quirk(
        "result-null",
        "A ping's result is null.",
        steps=(step("ping", "answered"),),
        on_hello=answer,
        on_request=reply_with(result=None),
    ),
    Quirk("result-string", "A call's result is a bare string.", on_call=reply_with(result="pong 1")),
    Quirk(
        "result-missing",
        "A reply has neither a result nor an error.",
        ("stdio", "stream"),
        on_call=sends(b'{"jsonrpc":"2.0","id":<id>}'),
    ),
    Quirk(
        "error-code-quoted",
        "An error's code is a string.",
        steps=(listing(), failing_call("disk full")),
        on_call=error("-32000", "disk full"),
    ),
    Quirk(
        "error-code-positive",
        "An error has an HTTP status as its code, and null as its data.",
        steps=(listing(), failing_call("disk full")),
        on_call=error(500, "disk full", data=None),
    ),
    Quirk(
        "error-data-string",
        "An error's data is a string.",
        steps=(listing(), failing_call("disk full")),
        on_call=error(-32603, "disk full", data="Traceback:\n  line 1"),
    ),
    Quirk(
        "error-string",
        "An error is a bare string.",
        ("stdio", "json"),
        steps=(listing(), failing_call("disk full")),
        on_call=sends(b'{"jsonrpc":"2.0","id":<id>,"error":"disk full"}'),
    ),
    Quirk(
        "error-null-id",
        "A call's error has a null id.",
        EVERYWHERE,
        steps=(listing(), failing_call("disk full")),
        on_call=sends(b'{"jsonrpc":"2.0","id":null,' + BROKEN + b"}"),
        source="https://github.com/helidon-io/helidon-mcp/issues/65",
    ),
    Quirk(
        "error-made-up-id",
        "A call's error has an id of the server's own.",
        STREAMABLE,
        steps=(listing(), failing_call("disk full")),
        on_call=sends(b'{"jsonrpc":"2.0","id":"server-error",' + BROKEN + b"}"),
    ),
    Quirk(
        "reply-twice", "Each reply is sent twice.", DUPLEX, steps=TWO_CALLS, on_request=sends(b"<reply>", b"<reply>")
    ),
    Quirk(
        "reply-then-error",
        "An error follows the result, under the same id.",
        DUPLEX,
        steps=TWO_CALLS,
        on_call=together(answer, error(-32603, "late")),
    ),
    Quirk(
        "reply-in-batch",
        "A reply is wrapped in an array.",
        EVERYWHERE,
        guard_recovers=True,
        on_call=sends(b"[<reply>]"),
    ),
    Quirk(
        "reply-in-batch-with-log",
        "A log message and the reply share an array.",
        JSON,
        on_call=sends(b"[" + encode(log()) + b",<reply>]"),
    ),
    Quirk(
        "stray-reply",
        "A reply to no request comes first.",
        ("stdio", "sse"),
        on_call=before({"id": 9999, "result": {}}),
    ),
    Quirk(
        "stray-null-id-result",
        "A result with a null id comes first.",
        DUPLEX,
        on_call=before({"id": None, "result": {}}),
    ),
    Quirk(
        "stray-result-without-id",
        "A result with no id comes first.",
        DUPLEX,
        on_call=before({"result": {}}),
        source="https://github.com/modelcontextprotocol/kotlin-sdk/issues/588",
    ),
    Quirk(
        "stray-null-id-error",
        "An error with a null id comes first.",
        ("stdio", "sse"),
        on_call=before({"id": None, "error": {"code": -32700, "message": "Parse error"}}),
    ),
    Quirk(
        "acknowledged-before-reply",
        "An envelope with only the id comes before the reply.",
        DUPLEX,
        on_call=before(b'{"jsonrpc":"2.0","id":<id>}'),
    ),
    Quirk(
        "notification-answered",
        "`initialized` gets a result with a null id.",
        EVERYWHERE,
        on_initialized=sends({"id": None, "result": {}}),
        source="https://github.com/yjacquin/fast-mcp/issues/36",
    ),
    Quirk(
        "notification-answered-with-error",
        "`initialized` gets an error with a null id.",
        EVERYWHERE,
        on_initialized=error(-32601, "Method not found"),
        source="https://github.com/pzalutski-pixel/sharplens-mcp/issues/6",
    ),
    Quirk(
        "notification-answered-with-null",
        "`initialized` gets a bare null.",
        ("stdio", "json"),
        on_initialized=sends(b"null"),
    ),
    Quirk(
        "notification-answered-with-id-zero",
        "`initialized` gets a result with the id 0.",
        on_initialized=sends({"id": 0, "result": {}}),
    ),
    Quirk(
        "id-string-ignored",
        "A request whose id is not an integer gets no answer.",
        steps=CALL_WITHOUT_LISTING,
        on_request=ignore_string_ids,
        source="https://github.com/modelcontextprotocol/swift-sdk/pull/259",
    ),
    Quirk(
        "result-array",
        "A ping's result is an empty array.",
        steps=(step("ping", "answered"),),
        on_hello=answer,
        on_request=reply_with(result=[]),
        source="https://github.com/lightpanda-io/browser/pull/2683",
    ),
    Quirk(
        "error-without-id",
        "A call's error has no id.",
        STREAMABLE,
        steps=(listing(), failing_call("disk full")),
        on_call=sends(b'{"jsonrpc":"2.0",' + BROKEN + b"}"),
    ),
    Quirk(
        "notification-answered-with-status",
        "`initialized` gets a JSON body that is no message.",
        JSON,
        on_initialized=sends(b'{"status":"ok"}'),
        source="https://github.com/Antonio1C/1c-syntax-helper-mcp/issues/6",
    ),
]
