"""Status codes, headers, content types, compression and redirects."""

import zlib

from quirk import (
    BOTH_ERAS,
    JSON,
    REMOTE,
    STATELESS,
    STREAM,
    STREAMABLE,
    TWO_CALLS,
    Quirk,
    answer,
    call,
    failing_call,
    in_turn,
    listing,
    responds,
    sends,
    silence,
    step,
    together,
    writes,
)

DISK_FULL = b'{"jsonrpc":"2.0","id":<id>,"error":{"code":-32000,"message":"disk full"}}'
ERROR_IS_SHOWN = (listing(), failing_call("disk full"))
# The request that was redirected counts as the first.
REDIRECTED = (listing(), call(expect="pong 2"))
GZIP, ZLIB, RAW_DEFLATE = 31, 15, -15


def with_headers(headers, then=answer):
    def hook(exchange):
        exchange.response_headers |= headers
        then(exchange)

    return hook


def content_type(value):
    return with_headers({"Content-Type": value})


def compressed(name, *formats):
    def hook(exchange):
        is_json = exchange.server.transport == "json"
        body = exchange.reply if is_json else b"data: " + exchange.reply + b"\n\n"
        for format in formats:
            body = zlib.compress(body, wbits=format)
        media_type = "application/json" if is_json else "text/event-stream"
        exchange.respond(200, body, {"Content-Type": media_type, "Content-Encoding": name})

    return hook


def brotli(exchange):
    """One uncompressed block, which is valid Brotli."""
    header = ((len(exchange.reply) - 1) << 4 | 1 << 20).to_bytes(3, "little")
    exchange.respond(
        200, header + exchange.reply + b"\x03", {"Content-Type": "application/json", "Content-Encoding": "br"}
    )


def raw_response(head, closes=False):
    def hook(exchange):
        exchange.write_socket(head.replace(b"<length>", b"%d" % len(exchange.reply)) + exchange.reply)
        if closes:
            exchange.disconnect()

    return hook


def redirect_to_slash(status, absolute=False):
    def hook(exchange):
        if exchange.target.endswith("/"):
            return exchange.answer()
        origin = exchange.server.origin if absolute else ""
        exchange.respond(status, headers={"Location": f"{origin}{exchange.target}/"})

    return hook


def requires(check):
    return lambda exchange: exchange.answer() if check(exchange.headers) else exchange.respond(403)


def stream_with_status(status):
    def hook(exchange):
        exchange.open_stream(status)
        exchange.answer()

    return hook


def disconnect(exchange):
    exchange.disconnect()


OK = b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\n"
LENGTH = b"Content-Length: <length>\r\n\r\n"


def requires_header_spelled(name):
    return requires(lambda headers: name in list(headers))


def wrong_length_if_compressed(exchange):
    """Compresses when it may, and then gives the length of the plain body."""
    if "gzip" not in exchange.headers.get("Accept-Encoding", ""):
        return exchange.answer()
    exchange.response_headers["Content-Length"] = len(exchange.reply) + 100
    compressed("gzip", GZIP)(exchange)
    exchange.disconnect()


def resources_get(hook):
    """The server has no resources, and allows only one session, so that a needless renewal fails."""
    steps = (listing(), step("resources", "", fails=True), call())
    return {
        "steps": steps,
        "on_hello": in_turn(answer, responds(429)),
        "on_list": answer,
        "on_call": answer,
        "on_request": hook,
    }


def close_after_promising_to_keep_alive(exchange):
    with_headers({"Connection": "keep-alive"})(exchange)
    exchange.disconnect()


def chunked(head, ending):
    def hook(exchange):
        chunk = b"%X;padding=1\r\n%s\r\n" % (len(exchange.reply), exchange.reply)
        exchange.write_socket(OK + head + b"\r\n" + chunk + ending)

    return hook


ROWS = [
    Quirk(
        "content-type-charset",
        "The content type has capitals and a charset.",
        JSON,
        BOTH_ERAS,
        on_request=content_type("Application/JSON; Charset=UTF-8"),
    ),
    Quirk(
        "content-type-stream-charset",
        "An event stream's type has a charset.",
        STREAM,
        on_request=content_type("text/event-stream;charset=utf-8"),
    ),
    Quirk(
        "content-type-stream-latin-1",
        "An event stream claims to be Latin-1, and is UTF-8.",
        STREAM,
        on_request=content_type("text/event-stream;charset=ISO-8859-1"),
    ),
    Quirk(
        "content-type-suffix",
        "The content type is `application/json-rpc`.",
        JSON,
        on_request=content_type("application/json-rpc"),
    ),
    Quirk(
        "content-type-doubled",
        "A proxy has doubled the event stream's type.",
        STREAM,
        on_request=content_type("text/event-stream, text/event-stream"),
    ),
    Quirk("content-type-missing", "There is no content type.", STREAMABLE, on_call=content_type(None)),
    Quirk(
        "content-type-not-ascii",
        "A parameter of the content type is not ASCII.",
        STREAM,
        on_call=content_type("text/event-stream; name=caf\xe9"),
    ),
    Quirk(
        "json-labelled-as-stream",
        "A JSON body is labelled as an event stream.",
        JSON,
        on_call=content_type("text/event-stream"),
    ),
    Quirk(
        "stream-labelled-as-json",
        "An event stream is labelled as JSON.",
        STREAM,
        on_call=content_type("application/json"),
    ),
    Quirk("body-bom", "A JSON body starts with a byte order mark.", JSON, on_request=sends(b"\xef\xbb\xbf<reply>")),
    Quirk(
        "body-keep-alive-spaces",
        "White space keeps the connection alive before the body.",
        JSON,
        on_call=with_headers({"Content-Type": "application/json"}, writes(b" \n", b" \n", b"<reply>\n")),
    ),
    Quirk(
        "body-gzip", "Replies are gzipped, asked or not.", STREAMABLE, BOTH_ERAS, on_request=compressed("gzip", GZIP)
    ),
    Quirk("body-x-gzip", "The coding is named `x-gzip`.", JSON, on_call=compressed("x-gzip", GZIP)),
    Quirk(
        "body-gzip-twice", "A proxy gzips what is gzipped already.", JSON, on_call=compressed("gzip, GZIP", GZIP, GZIP)
    ),
    Quirk("body-deflate", "Replies are deflated.", JSON, on_call=compressed("deflate", ZLIB)),
    Quirk(
        "body-raw-deflate",
        "Replies are deflated without the zlib header.",
        JSON,
        on_call=compressed("deflate", RAW_DEFLATE),
    ),
    Quirk("body-brotli", "Replies are in Brotli.", JSON, on_call=brotli),
    Quirk("body-coding-unknown", "`Content-Encoding` names a charset.", JSON, on_call=compressed("utf-8")),
    Quirk("body-coding-identity", "`Content-Encoding` is `identity`.", JSON, on_call=compressed("identity")),
    Quirk(
        "http-1-0",
        "The server speaks HTTP/1.0, and ends a body by closing.",
        JSON,
        on_request=raw_response(b"HTTP/1.0 200 OK\r\nContent-Type: application/json\r\n\r\n", closes=True),
    ),
    Quirk(
        "head-bare-line-feeds",
        "Header lines end in a bare line feed.",
        JSON,
        on_call=raw_response((OK + LENGTH).replace(b"\r", b"")),
    ),
    Quirk(
        "head-no-reason",
        "The status line has no reason.",
        JSON,
        on_call=raw_response((OK + LENGTH).replace(b" OK", b"")),
    ),
    Quirk(
        "head-folded",
        "A header is folded over two lines.",
        JSON,
        on_call=raw_response(OK + b"Content-Security-Policy: default-src 'self';\r\n img-src *\r\n" + LENGTH),
    ),
    Quirk(
        "head-length-twice",
        "`Content-Length` comes twice.",
        JSON,
        on_call=raw_response(OK + b"Content-Length: <length>\r\n" + LENGTH),
    ),
    Quirk(
        "head-many-headers",
        "A response has 150 headers.",
        JSON,
        on_call=with_headers({f"X-Trace-{n}": n for n in range(150)}),
    ),
    Quirk("head-large", "A header has 30 kB.", JSON, on_call=with_headers({"X-Trace": "x" * 30_000})),
    Quirk(
        "head-early-hints",
        "Interim responses precede the real one.",
        JSON,
        on_call=raw_response(b"HTTP/1.1 102 Processing\r\n\r\nHTTP/1.1 103 Early Hints\r\n\r\n" + OK + LENGTH),
    ),
    Quirk("status-201", "Replies have the status 201.", JSON, on_request=responds(201, b"<reply>")),
    Quirk(
        "status-202-with-reply",
        "A reply has the status 202.",
        STREAMABLE,
        guard_recovers=True,
        on_call=responds(202, b"<reply>"),
    ),
    Quirk("status-204-for-request", "A request gets 204.", JSON, on_call=responds(204)),
    Quirk("status-200-empty", "A request gets 200 and no body.", JSON, on_call=responds(200)),
    Quirk(
        "status-200-html",
        "A request gets a login page.",
        JSON,
        on_call=responds(200, b"<html>Sign in</html>", "text/html"),
        source="https://github.com/modelcontextprotocol/python-sdk/issues/1382",
    ),
    Quirk(
        "status-400-with-error",
        "An error has the status 400.",
        JSON,
        BOTH_ERAS,
        steps=ERROR_IS_SHOWN,
        on_call=responds(400, DISK_FULL),
    ),
    Quirk(
        "status-403-with-error",
        "An error has the status 403.",
        JSON,
        steps=ERROR_IS_SHOWN,
        on_call=responds(403, DISK_FULL),
    ),
    Quirk(
        "status-404-with-error",
        "An error has the status 404, and the call must not run again.",
        JSON,
        BOTH_ERAS,
        steps=(*ERROR_IS_SHOWN, call(expect="pong 2")),
        on_call=in_turn(responds(404, DISK_FULL), answer),
    ),
    Quirk(
        "status-404-with-result",
        "A result has the status 404.",
        JSON,
        guard_recovers=True,
        on_call=responds(404, b"<reply>"),
    ),
    Quirk(
        "status-500-with-error",
        "An error has the status 500, and the session goes on.",
        REMOTE,
        steps=(*ERROR_IS_SHOWN, call(expect="pong 2")),
        on_call=in_turn(responds(500, DISK_FULL), answer),
    ),
    Quirk(
        "status-502-once",
        "A gateway fails one call, and the session goes on.",
        REMOTE,
        steps=(listing(), failing_call(""), call(expect="pong 2")),
        on_call=in_turn(responds(502, b"<h1>Bad Gateway</h1>", "text/html"), answer),
    ),
    Quirk(
        "status-429-once",
        "One call is over a rate limit, and the session goes on.",
        JSON,
        steps=(listing(), failing_call(""), call(expect="pong 2")),
        on_call=in_turn(responds(429, Retry_After="1"), answer),
    ),
    Quirk(
        "status-401-once",
        "One call gets 401 from a service behind the server.",
        JSON,
        steps=(listing(), failing_call(""), call(expect="pong 2")),
        on_call=in_turn(responds(401), answer),
    ),
    Quirk(
        "status-503-at-start",
        "The first request gets 503 and `Retry-After`.",
        JSON,
        guard_recovers=True,
        on_hello=in_turn(responds(503, Retry_After="1"), answer),
    ),
    Quirk("status-400-stream", "An event stream has the status 400.", STREAM, on_call=stream_with_status(400)),
    Quirk(
        "notification-200",
        "A notification gets 200 and text.",
        ("json", "sse"),
        on_initialized=responds(200, b"Accepted", "text/plain"),
        source="https://github.com/openai/codex/issues/20982",
    ),
    Quirk("notification-204", "A notification gets 204.", JSON, on_initialized=responds(204)),
    Quirk(
        "notification-400",
        "A notification gets 400.",
        ("json", "sse"),
        on_initialized=responds(400, b"Unknown method", "text/plain"),
    ),
    Quirk(
        "notification-404",
        "A notification gets 404, and the session is still there.",
        ("json", "sse"),
        on_initialized=responds(404),
    ),
    Quirk(
        "notification-open-stream",
        "A notification gets an event stream that never ends.",
        STREAM,
        on_initialized=together(writes(b": open\n\n"), silence),
    ),
    Quirk(
        "redirect-307",
        "Each request is redirected to the path with a slash.",
        STREAMABLE,
        BOTH_ERAS,
        steps=REDIRECTED,
        on_request=redirect_to_slash(307),
        source="https://github.com/modelcontextprotocol/python-sdk/issues/1190",
    ),
    Quirk(
        "redirect-308-absolute",
        "The redirect is permanent, and gives a whole URL.",
        JSON,
        steps=REDIRECTED,
        on_request=redirect_to_slash(308, absolute=True),
    ),
    Quirk("redirect-301", "The redirect is one that turns a POST into a GET.", JSON, on_request=redirect_to_slash(301)),
    Quirk(
        "user-agent-required",
        "A firewall refuses requests without a user agent.",
        JSON,
        on_request=requires(lambda headers: "User-Agent" in headers),
    ),
    Quirk(
        "accept-checked",
        "`Accept` must name both types.",
        JSON,
        on_request=requires(lambda headers: headers["Accept"] == "application/json, text/event-stream"),
    ),
    Quirk(
        "connection-closed-after-reply",
        "Each connection is closed after one reply.",
        STREAMABLE,
        steps=TWO_CALLS,
        on_request=together(with_headers({"Connection": "close"}), disconnect),
    ),
    Quirk(
        "connection-closed-before-reply",
        "The connection is closed in the middle of a call.",
        JSON,
        steps=(listing(), failing_call(""), call(expect="pong 2")),
        on_call=in_turn(disconnect, answer),
        source="https://github.com/modelcontextprotocol/python-sdk/issues/1577",
    ),
    Quirk(
        "header-names-case-sensitive",
        "The server only finds `Content-Length` in this spelling.",
        JSON,
        on_request=requires_header_spelled("Content-Length"),
        source="https://github.com/RakuenSoftware/aimee/pull/27",
    ),
    Quirk(
        "body-gzip-wrong-length",
        "A gzipped body has the length of the plain one.",
        JSON,
        guard_recovers=True,
        on_call=wrong_length_if_compressed,
        source="https://github.com/UsefulSoftwareCo/executor/pull/1399",
    ),
    Quirk(
        "body-plain-labelled-gzip",
        "A proxy has decoded the body, and kept `Content-Encoding`.",
        JSON,
        guard_recovers=True,
        on_call=compressed("gzip"),
        source="https://github.com/neutree-ai/agent-platform/pull/224",
    ),
    Quirk(
        "notification-empty-labelled-gzip",
        "The empty answer to a notification is labelled as gzip.",
        JSON,
        on_initialized=responds(202, Content_Encoding="gzip"),
    ),
    Quirk(
        "notification-400-with-error",
        "`initialized` gets 400 and -32601.",
        JSON,
        on_initialized=responds(400, b"<reply>"),
        source="https://github.com/cookjohn/zotero-mcp/issues/36",
    ),
    Quirk(
        "unknown-method-404-with-error",
        "An unknown method gets 404 and -32601.",
        JSON,
        **resources_get(responds(404, b'{"jsonrpc":"2.0","id":<id>,"error":{"code":-32601,"message":"No"}}')),
        source="https://github.com/googleapis/mcp-toolbox/issues/3588",
    ),
    Quirk(
        "unknown-method-404",
        "An unknown method gets a bare 404, in a session that is still there.",
        JSON,
        **{**resources_get(responds(404)), "on_hello": answer},
        source="https://github.com/cisco-ai-defense/mcp-scanner/pull/172",
    ),
    Quirk(
        "connection-closed-unannounced",
        "A response says `keep-alive`, and the connection is then closed.",
        JSON,
        steps=(listing(), step("pause", "paused"), call()),
        on_list=close_after_promising_to_keep_alive,
        source="https://github.com/alibaba/arthas/pull/3268",
    ),
    Quirk(
        "chunks-with-extensions",
        "Chunks have extensions, and a trailer follows.",
        JSON,
        on_call=chunked(b"Transfer-Encoding: Chunked\r\n", b"0\r\nServer-Timing: total;dur=1\r\n\r\n"),
    ),
    Quirk(
        "chunks-and-length",
        "A chunked body also has a length.",
        JSON,
        on_call=chunked(b"Transfer-Encoding: chunked\r\nContent-Length: 5\r\n", b"0\r\n\r\n"),
    ),
    Quirk(
        "head-value-not-ascii",
        "A header's value is not ASCII.",
        JSON,
        on_call=with_headers({"Server": "caf\xe9", "Set-Cookie": "=; ;\xe9"}),
    ),
    Quirk(
        "notification-204-with-length",
        "A notification gets 204 with a length, and no body.",
        JSON,
        on_initialized=together(with_headers({"Content-Length": 2}, responds(204)), disconnect),
    ),
    Quirk(
        "resource-uri-not-ascii",
        "A resource's URI must be encoded for its header.",
        JSON,
        STATELESS,
        steps=(step("read", "a note", uri="note://first/\u00e9t\u00e9 1"),),
        on_hello=answer,
        on_request=requires(lambda headers: headers["Mcp-Name"].startswith("=?base64?")),
    ),
]
