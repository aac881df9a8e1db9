"""JSON and text that are odd in form, and the content of results."""

from quirk import (
    BOTH_ERAS,
    EVERYWHERE,
    JSON,
    STATELESS,
    Quirk,
    answer,
    call,
    listing,
    replace,
    reply_with,
    result_text,
    result_with,
    result_without,
    step,
    tool,
)


def in_text(data):
    return replace(b"pong 1", b"pong 1 " + data)


def with_content(*items):
    return lambda exchange: exchange.answer(content=[*exchange.result["content"], *items])


def nested(depth):
    return result_text(b'"structuredContent":' + b'{"a":' * depth + b"1" + b"}" * depth)


def read_result(*contents):
    return lambda exchange: exchange.answer(contents=list(contents))


ROWS = [
    Quirk(
        "key-repeated-equal",
        "Each content item has its type twice.",
        EVERYWHERE,
        BOTH_ERAS,
        on_call=replace(b'"type":"text"', b'"type":"text","type":"text"'),
    ),
    Quirk(
        "key-repeated-equal-in-schema",
        "A schema has its type twice.",
        on_list=replace(b'"type":"object"', b'"type":"object", "type" : "object"'),
    ),
    Quirk(
        "key-repeated-equal-respelled",
        "A repeated key's values differ only in spelling.",
        on_call=result_text(b'"structuredContent":{"a":{"x":1,"y":"A"},"a":{"y":"\\u0041", "x":1}}'),
    ),
    Quirk(
        "key-repeated-in-data",
        "Two columns of a row have one name, and different values.",
        on_call=result_text(b'"structuredContent":{"id":1,"id":2}'),
    ),
    Quirk(
        "key-repeated-in-definition",
        "A tool has two descriptions.",
        on_list=replace(b'"description":', b'"description":"Another text.","description":'),
    ),
    Quirk(
        "keys-differ-in-case-in-data",
        "Keys of the data differ only in case.",
        on_call=result_with(structuredContent={"id": 1, "ID": 2, "Result": 3}),
    ),
    Quirk(
        "key-in-two-cases-equal",
        "A result has `IsError` beside an equal `isError`.",
        on_call=result_with(isError=False, IsError=False),
    ),
    Quirk("key-in-other-case", "A result has `IsError: false` and no `isError`.", on_call=result_with(IsError=False)),
    Quirk(
        "key-in-snake-case",
        "A result has `is_error` and `structured_content`.",
        on_call=result_with(is_error=False, structured_content=None),
    ),
    Quirk("key-escaped", "Keys are written with escapes.", on_request=replace(b'"result"', b'"r\\u0065sult"')),
    Quirk(
        "key-lone-surrogate",
        "A key of the data ends in half a surrogate pair.",
        steps=(listing(), call(may_differ=True)),
        on_call=result_text(b'"structuredContent":{"cut \\ud83d":1}'),
    ),
    Quirk(
        "text-lone-surrogate",
        "A text was cut in the middle of a surrogate pair.",
        ("stdio", "json"),
        on_call=in_text(b"\\ud83d"),
        source="https://github.com/microsoft/playwright-mcp/issues/1410",
    ),
    Quirk(
        "text-latin-1",
        "A text has bytes that are not UTF-8.",
        EVERYWHERE,
        on_call=in_text(b"caf\xe9"),
        source="https://github.com/DeusData/codebase-memory-mcp/pull/168",
    ),
    Quirk("text-cut-utf-8", "A text was cut in the middle of a UTF-8 sequence.", on_call=in_text(b"\xf0\x9f\x98")),
    Quirk(
        "text-cesu-8",
        "A surrogate pair is encoded as two characters, as Java's modified UTF-8 does.",
        on_call=in_text(b"\xed\xa0\xbd\xed\xb8\x80"),
    ),
    Quirk(
        "text-line-separators",
        "A text has raw U+2028, U+2029 and U+0085.",
        EVERYWHERE,
        on_call=in_text("a\u2028b\u2029c\u0085d".encode()),
    ),
    Quirk(
        "text-escaped-controls",
        "A text has an escaped NUL and colour codes.",
        on_call=in_text(b"\\u0000\\u001b[31m\\/"),
    ),
    Quirk("text-raw-tab", "A text has a tab that is not escaped.", ("stdio", "json"), on_call=in_text(b"a\tb")),
    Quirk("text-large", "A text has 2 MB.", EVERYWHERE, on_call=lambda exchange: in_text(b"x" * 2_000_000)(exchange)),
    Quirk(
        "description-latin-1",
        "A description has bytes that are not UTF-8.",
        on_list=replace(b"Repeats", b"R\xe9p\xe8te"),
    ),
    Quirk(
        "description-lone-surrogate",
        "A description ends in half a surrogate pair.",
        on_list=replace(b"arguments.", b"arguments \\ud83d"),
    ),
    Quirk(
        "number-nan",
        "The data has NaN and Infinity, as Python writes them.",
        EVERYWHERE,
        steps=(listing(), call(may_differ=True)),
        on_call=result_text(b'"structuredContent":{"mean":NaN,"max":Infinity,"min":-Infinity}'),
    ),
    Quirk(
        "number-infinity-in-schema",
        "A schema's default is Infinity.",
        steps=(step("list", "echo", may_differ=True), call()),
        tools=[
            tool(
                inputSchema={
                    "type": "object",
                    "properties": {"limit": {"type": "number", "default": float("inf"), "maximum": float("inf")}},
                }
            )
        ],
    ),
    Quirk(
        "number-huge",
        "The data has numbers beyond 64 bits and beyond a double.",
        on_call=result_text(b'"structuredContent":{"a":123456789012345678901234567890,"b":1e999,"c":-0.0}'),
    ),
    Quirk("nesting-150", "The data is nested 150 levels deep.", ("stdio", "json"), on_call=nested(150)),
    Quirk("nesting-400", "The data is nested 400 levels deep.", on_call=nested(400)),
    Quirk("body-pretty-printed", "A reply spans many lines.", JSON, on_request=replace(b',"', b',\r\n  "')),
    Quirk(
        "result-nulls",
        "Every optional member of a result is null.",
        eras=BOTH_ERAS,
        on_call=result_with(structuredContent=None, _meta=None, task=None),
        source="https://github.com/modelcontextprotocol/kotlin-sdk/issues/581",
    ),
    Quirk("is-error-null", "`isError` is null.", on_call=result_with(isError=None)),
    Quirk("is-error-quoted", "`isError` is a string.", on_call=result_with(isError="false")),
    Quirk(
        "result-type-missing",
        "A stateless result has no `resultType`.",
        eras=STATELESS,
        on_call=result_without("resultType"),
    ),
    Quirk(
        "result-type-early",
        "A result of the handshake era has a `resultType`.",
        on_call=result_with(resultType="complete"),
    ),
    Quirk(
        "result-extra-members",
        "A result has members of its own, one of them named `task`.",
        on_call=result_with(task="write the report", success=True),
    ),
    Quirk(
        "content-missing",
        "A result has only structured content.",
        steps=(listing(), call(expect="seven")),
        on_call=reply_with(result={"structuredContent": {"n": "seven"}}),
    ),
    Quirk(
        "content-item-nulls",
        "A content item has null annotations.",
        on_call=replace(b'"type":"text"', b'"type":"text","annotations":null,"_meta":null'),
        source="https://github.com/anthropics/claude-ai-mcp/issues/647",
    ),
    Quirk(
        "content-unknown-type",
        "A content item has a type of the server's own.",
        on_call=with_content({"type": "json", "json": {}}),
    ),
    Quirk(
        "content-wrapped-base64",
        "An image's base64 has line breaks.",
        on_call=with_content({"type": "image", "mimeType": "image/png", "data": "aGVs\nbG8=\n"}),
    ),
    Quirk(
        "structured-content-array",
        "The structured content is an array.",
        eras=BOTH_ERAS,
        on_call=result_with(structuredContent=[1, 2]),
    ),
    Quirk(
        "resource-uri-relative",
        "A resource's URI is a bare path.",
        steps=(step("read", "a note", uri="note://first"),),
        on_hello=answer,
        on_request=read_result({"uri": "notes/first one.txt", "text": "a note"}),
    ),
    Quirk(
        "resource-nulls",
        "Listed resources and prompts have null members.",
        steps=(step("resources", "first"), step("prompts", "greet")),
        on_hello=answer,
        on_request=replace(b'"name":', b'"description":null,"arguments":null,"mimeType":null,"name":'),
    ),
    Quirk(
        "resources-repeated",
        "A resource is listed twice, and has a URI that is no URL.",
        eras=BOTH_ERAS,
        steps=(step("resources", "first"),),
        on_hello=answer,
        on_request=result_with(resources=[{"uri": "C:\\notes\\first one", "name": "first"}] * 2),
    ),
    Quirk(
        "resource-key-in-other-case",
        "A listed resource has `MimeType`.",
        steps=(step("resources", "first", may_differ=True),),
        on_hello=answer,
        on_request=replace(b'"name":', b'"MimeType":"text/plain","name":'),
    ),
    Quirk(
        "content-key-in-other-case",
        "A content item has `Annotations`.",
        steps=(listing(), call(may_differ=True)),
        on_call=replace(b'"type":"text"', b'"type":"text","Annotations":null'),
    ),
]
