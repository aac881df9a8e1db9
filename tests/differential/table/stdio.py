"""Framing on stdio, and other output that shares stdout."""

import os

from quirk import BOTH_ERAS, Quirk, answer, before, encode, log, replace, together, writes


def noise(line):
    """The reply comes a moment after the line, as it does when a tool prints and then works."""
    return writes(line + b"\n", b"<reply>\n")


def noise_then_slow_reply(exchange):
    exchange.write(b'{"level": "debug", "rows": [1, 2,\n')
    exchange.pause(3)
    exchange.answer()


def log_the_reply(exchange):
    exchange.write(b"DEBUG sending " + exchange.reply + b"\n")
    exchange.answer()


def log_the_request(exchange):
    exchange.write(b"DEBUG received " + encode(exchange.message) + b"\n")
    exchange.pause(3)
    exchange.answer()


def flood_stderr(exchange):
    for _ in range(300):
        os.write(2, b"\xff\x1b[31m" + b"x" * 1000 + b"\n")
    exchange.answer()


def exit_now(exchange):
    os._exit(0)


ROWS = [
    Quirk(
        "banner",
        "A coloured banner precedes the first message.",
        eras=BOTH_ERAS,
        on_start=writes(b"\n> server@1.0.0 start\n\x1b[32mListening on stdio\x1b[0m\n\n"),
        source="https://github.com/microsoft/azure-devops-mcp/issues/147",
    ),
    Quirk(
        "banner-json-lines",
        "A configuration is printed as indented JSON.",
        on_hello=noise(b'{\n  "port": 3000,\n  "paths": [\n    "a"\n  ]\n}'),
    ),
    Quirk("banner-latin-1", "A banner is not UTF-8.", on_hello=noise(b"Serveur d\xe9marr\xe9")),
    Quirk("banner-utf-16", "A wrapper prints a line in UTF-16.", on_hello=noise("Starting".encode("utf-16-le"))),
    Quirk(
        "noise-json-log",
        "A logger writes JSON lines.",
        eras=BOTH_ERAS,
        on_request=noise(b'{"level":30,"msg":"handled","id":<id>,"method":"GET"}'),
    ),
    Quirk(
        "noise-json-log-with-result",
        "A log line has the request's id and a `result`.",
        on_call=noise(b'{"level":"info","id":<id>,"result":"ok"}'),
    ),
    Quirk(
        "noise-json-log-with-error",
        "A log line has the request's id and an `error`.",
        on_call=noise(b'{"level":"warn","id":<id>,"error":"retrying"}'),
    ),
    Quirk(
        "noise-json-then-text",
        "A log line starts as JSON and goes on as text.",
        on_call=noise(b'{"rows": 3} fetched in 2 ms'),
    ),
    Quirk(
        "noise-cut-json",
        "A log line is JSON that was cut short, and the tool then works for a while.",
        on_call=noise_then_slow_reply,
    ),
    Quirk("noise-python-repr", "A tool prints a Python value.", on_call=noise(b"[{'id': 1, 'ok': True}]\n{'a': None}")),
    Quirk(
        "noise-json-array",
        "A tool prints arrays and scalars.",
        on_call=noise(b'[{"id":1},{"id":2}]\n[]\n[[1]]\n42\n"done"\n{}'),
    ),
    Quirk("noise-nul", "A child process prints a NUL.", on_call=noise(b"a.txt\0b.txt\0")),
    Quirk("noise-quotes-reply", "Each reply is logged before it is sent.", on_request=log_the_reply),
    Quirk("noise-quotes-request", "A request is logged, and the tool then works for a while.", on_call=log_the_request),
    Quirk(
        "noise-before-reply-on-its-line",
        "Output with no line end runs into the reply.",
        on_call=writes(b"Loading...<reply>\n"),
    ),
    Quirk("noise-after-reply-on-its-line", "Output follows the reply on its line.", on_call=writes(b"<reply>Done\n")),
    Quirk("line-crlf", "Lines end in CR LF.", eras=BOTH_ERAS, on_request=writes(b"<reply>\r\n")),
    Quirk("line-cr-cr-lf", "Line ends were translated twice.", on_request=writes(b"<reply>\r\r\n")),
    Quirk("line-padding", "Replies have blank lines and spaces around them.", on_request=writes(b"\n \t<reply>  \n\n")),
    Quirk(
        "line-in-pieces",
        "A reply arrives in pieces, split inside a character.",
        on_call=writes(
            b'{"jsonrpc":"2.0","id":<id>,"result":{"content":[{"type":"text","text":"pong 1 \xe2\x82',
            b'\xac"}]}}',
            b"\n",
        ),
    ),
    Quirk(
        "line-bom",
        "The output starts with a byte order mark.",
        guard_recovers=True,
        on_hello=writes(b"\xef\xbb\xbf<reply>\n"),
    ),
    Quirk("line-two-messages", "Two messages share a line.", on_call=writes(encode(log()) + b"<reply>\n")),
    Quirk("line-pretty-printed", "A reply spans several lines.", on_call=replace(b',"', b',\n  "')),
    Quirk(
        "line-content-length",
        "Each message has a header, as in the Language Server Protocol.",
        on_request=writes(b"Content-Length: 100\r\n\r\n<reply>\n"),
    ),
    Quirk("stderr-flood", "Much binary output goes to stderr.", on_call=flood_stderr),
    Quirk("exit-after-reply", "The server exits as soon as it has answered.", on_call=together(answer, exit_now)),
    Quirk("exit-before-reply", "The server exits in the middle of a call.", on_call=exit_now),
    Quirk(
        "noise-node-object",
        "A tool logs an HTTP response over several lines.",
        on_call=noise(b"Calling API\nResponse headers: {\n  'content-type': 'application/json',\n}\n{\n  id: 1\n}"),
        source="https://github.com/xgq18237/siyuan_mcp_server/issues/6",
    ),
    Quirk(
        "noise-bracket-prefix",
        "Log lines start with a bracket.",
        on_request=noise(b'[db] Connected\n[2026-01-01 10:00:00] [INFO] {"id":<id>}'),
        source="https://github.com/hurttlocker/o8/issues/1541",
    ),
    Quirk(
        "noise-echoes-request",
        "The server echoes each request, as a terminal does.",
        on_call=lambda exchange: before(exchange.message)(exchange),
    ),
    Quirk(
        "noise-other-protocol",
        "A language server behind the tool has its replies printed.",
        on_call=noise(b'{"jsonrpc":"2.0","id":900,"result":[1]}\n{"jsonrpc":"2.0","id":901,"result":null}'),
    ),
]
