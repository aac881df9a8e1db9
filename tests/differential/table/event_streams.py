"""The syntax of server-sent events, and the `endpoint` event of HTTP+SSE."""

from quirk import (
    BOTH_ERAS,
    SSE,
    STREAM,
    STREAMS,
    TWO_CALLS,
    Quirk,
    answer,
    log,
    responds,
    sends,
    silence,
    together,
    writes,
)


def data_over_lines(exchange):
    exchange.write(b"data: " + exchange.reply.replace(b',"', b',\ndata: "') + b"\n\n")


def announces(template):
    """Opens the stream with these events. {origin} and {base} stand for the parts of the server's URL."""
    return lambda exchange: exchange.listen(
        template.format(origin=exchange.server.origin, base=exchange.server.base).encode()
    )


ENDPOINT = "event: endpoint\ndata: {base}/messages\n\n"


def redirect_the_stream(exchange):
    if exchange.target.endswith("/v2/sse"):
        exchange.listen(b"event: endpoint\ndata: messages\n\n")
    else:
        exchange.respond(307, headers={"Location": f"{exchange.server.base}/v2/sse"})


def stream_of_type(media_type):
    def hook(exchange):
        exchange.response_headers["Content-Type"] = media_type
        announces(ENDPOINT)(exchange)

    return hook


def reply_then_accept(exchange):
    exchange.send_on_get_stream(exchange.reply)
    exchange.pause(0.1)


def announce_again(exchange):
    exchange.write(f"event: endpoint\ndata: {exchange.server.base}/messages?session=2\n\n".encode())
    exchange.answer()


ROWS = [
    Quirk(
        "event-unnamed",
        "Events have no name, and no space after the colon.",
        STREAMS,
        BOTH_ERAS,
        on_request=writes(b"data:<reply>\n\n"),
        source="https://github.com/stacklok/toolhive/issues/5655",
    ),
    Quirk("event-empty-name", "Events have an empty name.", STREAMS, on_call=writes(b"event:\ndata: <reply>\n\n")),
    Quirk(
        "event-name-last", "The name follows the data.", STREAMS, on_call=writes(b"data: <reply>\nevent: message\n\n")
    ),
    Quirk(
        "event-other-name",
        "The reply's event is named `response`.",
        STREAM,
        on_call=writes(b"event: response\ndata: <reply>\n\n"),
    ),
    Quirk(
        "event-crlf",
        "Lines end in CR LF, and a chunk ends between the two.",
        STREAMS,
        on_call=writes(b"event: message\r", b"\ndata: <reply>\r", b"\n\r\n"),
    ),
    Quirk("event-cr", "Lines end in CR.", STREAMS, on_call=writes(b"event: message\rdata: <reply>\r\r: end\r")),
    Quirk(
        "event-data-over-lines",
        "The data spans several lines.",
        STREAMS,
        on_request=data_over_lines,
        source="https://github.com/profullstack/sh1pt/issues/705",
    ),
    Quirk(
        "event-bom",
        "The stream starts with a byte order mark.",
        STREAM,
        on_call=writes(b"\xef\xbb\xbfdata: <reply>\n\n"),
    ),
    Quirk(
        "event-comments",
        "Comments and unknown fields surround the data.",
        STREAMS,
        on_call=writes(b": ping\n\n:\nfoo: bar\nretry: soon\ndata: <reply>\n: end\n\n"),
    ),
    Quirk(
        "event-ping",
        "Events named `ping` keep the stream alive.",
        STREAMS,
        on_call=writes(b"event: ping\ndata: 2026-01-01 10:00\n\n", b"data: <reply>\n\n"),
    ),
    Quirk(
        "event-priming",
        "An event with an id and no data comes first.",
        STREAMS,
        BOTH_ERAS,
        on_call=writes(b"id: 1\nretry: 100\ndata: \n\n", b"id: 2\ndata: <reply>\n\n"),
        source="https://github.com/koala73/worldmonitor/pull/4781",
    ),
    Quirk(
        "event-text-keep-alive",
        "Unnamed events with text keep the stream alive.",
        STREAMS,
        on_call=writes(b"data: ping\n\n", b"data: <reply>\n\n"),
    ),
    Quirk(
        "event-json-keep-alive",
        "Unnamed events with JSON keep the stream alive.",
        STREAMS,
        on_call=writes(b'data: {"type":"ping"}\n\ndata: {}\n\n', b"data: <reply>\n\n"),
        source="https://github.com/PhilflowIO/dav-mcp/issues/31",
    ),
    Quirk(
        "event-done-marker",
        "`[DONE]` follows the reply.",
        STREAMS,
        steps=TWO_CALLS,
        on_request=writes(b"data: <reply>\n\ndata: [DONE]\n\n"),
    ),
    Quirk(
        "event-id-not-ascii",
        "An event's id is not ASCII.",
        STREAM,
        on_call=writes("id: \u00e9\u4e00\ndata: <reply>\n\n".encode()),
    ),
    Quirk(
        "event-unfinished",
        "The stream ends without the blank line after the reply.",
        STREAM,
        on_call=writes(b"data: <reply>\n"),
        source="https://github.com/vercel/ai/issues/16865",
    ),
    Quirk(
        "event-unfinished-line",
        "The stream ends without a line end after the reply.",
        STREAM,
        on_call=writes(b"data: <reply>"),
    ),
    Quirk(
        "stream-stays-open",
        "The stream stays open after the reply.",
        STREAM,
        BOTH_ERAS,
        steps=TWO_CALLS,
        on_request=together(answer, silence),
        source="https://github.com/modelcontextprotocol/java-sdk/issues/1040",
    ),
    Quirk(
        "stream-cut-after-reply",
        "The connection breaks after the reply.",
        STREAM,
        steps=TWO_CALLS,
        on_request=together(answer, lambda exchange: exchange.disconnect()),
    ),
    Quirk("stream-ends-without-reply", "The stream ends with no reply.", STREAM, BOTH_ERAS, on_call=sends(log())),
    Quirk(
        "endpoint-absolute",
        "The endpoint is a whole URL.",
        SSE,
        on_get=announces("event: endpoint\ndata: {origin}{base}/messages?session=1\n\n"),
        source="https://github.com/patvice/ruby_llm-mcp/pull/3",
    ),
    Quirk(
        "endpoint-relative",
        "The endpoint is relative to the stream.",
        SSE,
        on_get=announces("event: endpoint\ndata: messages?session=a b|c\n\n"),
    ),
    Quirk(
        "endpoint-query-only",
        "The endpoint is only a query.",
        SSE,
        on_get=announces("event: endpoint\ndata: ?session=1\n\n"),
    ),
    Quirk(
        "endpoint-padded",
        "The endpoint has spaces around it.",
        SSE,
        on_get=announces("event: endpoint\r\ndata:  {base}/messages \r\n\r\n"),
    ),
    Quirk(
        "endpoint-after-other-events",
        "Other events precede the endpoint.",
        SSE,
        on_get=announces(
            ': hello\n\nevent: connected\ndata: ok\n\ndata: {{"jsonrpc":"2.0","method":"sse/connection"}}\n\n'
            + ENDPOINT
        ),
    ),
    Quirk(
        "endpoint-announced-again",
        "A new endpoint is announced in the middle.",
        SSE,
        steps=TWO_CALLS,
        on_list=announce_again,
    ),
    Quirk("sse-redirected", "The stream is redirected, and the endpoint is relative.", SSE, on_get=redirect_the_stream),
    Quirk(
        "sse-content-type-doubled",
        "A proxy has doubled the stream's type.",
        SSE,
        on_get=stream_of_type("text/event-stream, text/event-stream"),
    ),
    Quirk("sse-reply-before-202", "The reply comes before the POST is answered.", SSE, on_request=reply_then_accept),
    Quirk(
        "sse-reply-in-both",
        "The reply is in the POST's body and on the stream.",
        SSE,
        steps=TWO_CALLS,
        on_request=together(responds(200, b"<reply>"), answer),
    ),
    Quirk("sse-reply-only-in-body", "The reply is only in the POST's body.", SSE, on_call=responds(200, b"<reply>")),
    Quirk(
        "sse-reply-despite-500",
        "The POST gets 500, and the reply comes on the stream.",
        SSE,
        on_call=together(responds(500), lambda exchange: exchange.pause(0.2), answer),
    ),
    Quirk(
        "event-empty-data",
        "Events with empty data keep the stream alive.",
        STREAMS,
        on_call=writes(b"data:\n\nevent: message\ndata: \n\ndata\n\n", b"data: <reply>\n\n"),
        source="https://github.com/modelcontextprotocol/python-sdk/pull/1670",
    ),
]
