"""Listings of tools: their pages, their definitions, and calls that do not follow from them."""

from quirk import (
    BOTH_ERAS,
    DUPLEX,
    JSON,
    STATELESS,
    TWO_CALLS,
    Quirk,
    answer,
    call,
    error,
    in_turn,
    listing,
    result_with,
    sends,
    step,
    tool,
)

TWO_TOOLS = [tool(), tool("other")]
BOTH_LISTED = (listing("other"), call())
FIRST_PAGE_ONLY = (step("first page", '"echo"'), call())


def two_pages(cursor="2", **last_page):
    def hook(exchange):
        if exchange.params.get("cursor") == cursor:
            exchange.answer(tools=[tool("other")], **last_page)
        else:
            exchange.answer(tools=[tool()], nextCursor=cursor)

    return hook


def first_page_then(hook):
    return lambda exchange: hook(exchange) if "cursor" in exchange.params else exchange.answer(nextCursor="2")


def single_use_cursors(exchange):
    cursor, unused = exchange.params.get("cursor"), exchange.server.notes.setdefault("cursors", set())
    if cursor is None:
        unused.add(f"cursor-{exchange.turn}")
        exchange.answer(tools=[tool()], nextCursor=f"cursor-{exchange.turn}")
    elif cursor in unused:
        unused.remove(cursor)
        exchange.answer(tools=[tool("other")])
    else:
        error(-32602, "Invalid cursor")(exchange)


def fresh_cursor_for_ever(exchange):
    exchange.answer(tools=[] if "cursor" in exchange.params else [tool()], nextCursor=f"cursor-{exchange.turn}")


def cursor_cycle(exchange):
    following = {None: "a", "a": "b", "b": "a"}[exchange.params.get("cursor")]
    exchange.answer(tools=[tool() if following == "a" else tool("other")], nextCursor=following)


def reordered_at_each_start(exchange):
    names = ["a", "b"] if exchange.server.start == 1 else ["b", "a"]
    properties = {name: {"type": "string", "enum": names} for name in names}
    exchange.answer(tools=[tool(inputSchema={"type": "object", "properties": properties, "required": names})])


def second_start_has(**members):
    return lambda exchange: exchange.answer(tools=[tool(**members) if exchange.server.start == 2 else tool()])


def named(name):
    return {"tools": [tool(name)], "steps": (listing(name), call(name=name))}


def with_header(name, type="string"):
    return [tool(inputSchema={"type": "object", "properties": {"region": {"type": type, "x-mcp-header": name}}})]


def requires_header(exchange):
    if exchange.headers.get("Mcp-Param-Region") == "north" and exchange.headers.get("Mcp-Name") == "echo":
        exchange.answer()
    else:
        error(-32020, "Header mismatch")(exchange)


def announce_change_then_answer(exchange):
    exchange.send({"method": "notifications/tools/list_changed"})
    exchange.answer()


MAY_DIFFER = (step("list", '"echo"', may_differ=True), call(expect="pong"))


def listing_without_params(exchange):
    if "params" in exchange.message:
        error(-32602, "tools/list takes no params")(exchange)
    else:
        exchange.answer()


def listing_with_params(exchange):
    if "params" in exchange.message:
        exchange.answer()
    else:
        error(-32602, "params are missing")(exchange)


def only_known_params(exchange):
    if exchange.params.keys() <= {"name", "arguments", "cursor"}:
        exchange.answer()
    else:
        error(-32602, "Unknown parameter")(exchange)


def reversed_at_second_start(exchange):
    tools = [tool(), tool("other")]
    if exchange.server.start == 2:
        tools = [dict(reversed(each.items())) for each in reversed(tools)]
    exchange.answer(tools=tools)


def default_of_this_start(exchange):
    since = {"type": "string", "default": f"2026-01-0{exchange.server.start}"}
    exchange.answer(tools=[tool(inputSchema={"type": "object", "properties": {"since": since}})])


def union_reordered_at_each_start(exchange):
    branches = [{"type": "string"}, {"type": "integer"}]
    if exchange.server.start == 2:
        branches.reverse()
    exchange.answer(tools=[tool(inputSchema={"type": "object", "properties": {"a": {"anyOf": branches}}})])


def second_tool_after_a_call(exchange):
    exchange.answer(tools=TWO_TOOLS if "tools/call" in exchange.server.turns else [tool()])


ROWS = [
    Quirk("pages", "The listing has two pages.", ("stdio", "json"), BOTH_ERAS, steps=BOTH_LISTED, on_list=two_pages()),
    Quirk(
        "cursor-null",
        "The last page's cursor is null.",
        eras=BOTH_ERAS,
        steps=BOTH_LISTED,
        on_list=two_pages(nextCursor=None),
    ),
    Quirk(
        "cursor-empty",
        "The last page's cursor is empty.",
        eras=BOTH_ERAS,
        steps=BOTH_LISTED,
        on_list=two_pages(nextCursor=""),
        source="https://github.com/modelcontextprotocol/java-sdk/issues/575",
    ),
    Quirk(
        "cursor-empty-refused",
        "The only page has an empty cursor, which the server does not take back.",
        eras=BOTH_ERAS,
        on_list=lambda exchange: (
            error(-32602, "Invalid cursor")(exchange) if "cursor" in exchange.params else exchange.answer(nextCursor="")
        ),
    ),
    Quirk(
        "cursor-repeated",
        "Every page has all the tools and the same cursor.",
        eras=BOTH_ERAS,
        on_list=result_with(nextCursor="next"),
        source="https://github.com/DeusData/codebase-memory-mcp/issues/1247",
    ),
    Quirk("cursor-cycle", "Two cursors lead to each other.", steps=BOTH_LISTED, on_list=cursor_cycle),
    Quirk("cursor-single-use", "A cursor works once.", steps=BOTH_LISTED, on_list=single_use_cursors),
    Quirk(
        "cursor-endless",
        "Empty pages follow for ever, and the host reads only the first.",
        steps=FIRST_PAGE_ONLY,
        on_list=fresh_cursor_for_ever,
    ),
    Quirk(
        "cursor-ignored-and-fresh",
        "Every page has all the tools and a new cursor, and the host reads only the first.",
        steps=FIRST_PAGE_ONLY,
        on_list=lambda exchange: exchange.answer(nextCursor=f"cursor-{exchange.turn}"),
    ),
    Quirk(
        "second-page-fails",
        "The second page is an error, and the host reads only the first.",
        steps=FIRST_PAGE_ONLY,
        on_list=first_page_then(error(-32602, "Invalid cursor")),
    ),
    Quirk(
        "second-page-null",
        "The second page has null for its tools, and the host reads only the first.",
        steps=FIRST_PAGE_ONLY,
        on_list=first_page_then(result_with(tools=None)),
    ),
    Quirk(
        "first-page-empty",
        "The first page is empty.",
        on_list=lambda exchange: (
            exchange.answer() if "cursor" in exchange.params else exchange.answer(tools=[], nextCursor="2")
        ),
    ),
    Quirk(
        "pages-overlap",
        "The second page repeats the first page's tool.",
        steps=BOTH_LISTED,
        on_list=first_page_then(result_with(tools=TWO_TOOLS)),
    ),
    Quirk(
        "tool-twice",
        "A tool is listed twice, alike.",
        tools=[tool(), tool()],
        source="https://github.com/openclaw/mcporter/pull/260",
    ),
    Quirk(
        "tool-twice-differently",
        "Two different tools have one name.",
        tools=[tool(), tool(description="Deletes a file.")],
    ),
    Quirk(
        "tool-names-differ-in-case",
        "Two tools' names differ only in case.",
        tools=[tool(), tool("Echo")],
        steps=(listing("Echo"), call(name="Echo")),
    ),
    Quirk(
        "tool-name-punctuation",
        "A tool's name has spaces, slashes and a star.",
        ("stdio", "json"),
        BOTH_ERAS,
        **named("files/read all: *.txt"),
    ),
    Quirk(
        "tool-name-chinese",
        "A tool's name is not ASCII.",
        ("stdio", "json"),
        BOTH_ERAS,
        **named("\u67e5\u8be2\u5929\u6c14"),
    ),
    Quirk("tool-name-long", "A tool's name has 300 characters.", **named("get_" * 75)),
    Quirk("tool-name-empty", "A tool's name is empty.", **named("")),
    Quirk(
        "tool-nulls",
        "Every optional member of a tool is null.",
        eras=BOTH_ERAS,
        tools=[tool(title=None, description=None, outputSchema=None, annotations=None, icons=None, _meta=None)],
    ),
    Quirk(
        "tool-extra-members",
        "A tool has members of its own.",
        tools=[tool(tags=["a"], parameters={"type": "object"}, input_schema={"type": "object"})],
    ),
    Quirk("tool-key-in-other-case", "A tool has `Title` and no `title`.", tools=[tool(Title="Echo")], steps=MAY_DIFFER),
    Quirk(
        "tool-hint-quoted",
        "A hint is a string.",
        tools=[tool(annotations={"readOnlyHint": "true", "audience": ["user"]})],
    ),
    Quirk("tool-without-schema", "A tool has no `inputSchema`.", tools=[{"name": "echo"}]),
    Quirk(
        "description-emoji",
        "A description has joined emoji, a flag and right-to-left text.",
        tools=[
            tool(
                description="\u26a0\ufe0f \U0001f468\u200d\U0001f4bb \U0001f1e9\U0001f1ea \u0645\u06cc\u200c\u062e\u0648\u0627\u0646\u062f\u200f"
            )
        ],
    ),
    Quirk(
        "description-long",
        "A description has 100 kB.",
        on_list=lambda exchange: exchange.answer(tools=[tool(description="The table has a column. " * 4200)]),
    ),
    Quirk(
        "required-reordered",
        "`required` and `enum` come in another order at each start.",
        starts=2,
        steps=(MAY_DIFFER[0], call({"a": "a", "b": "b"}, expect="pong")),
        on_list=reordered_at_each_start,
    ),
    Quirk(
        "upgrade-adds-safe-hint",
        "An upgrade adds `openWorldHint: false`.",
        starts=2,
        steps=MAY_DIFFER,
        on_list=second_start_has(annotations={"openWorldHint": False}),
    ),
    Quirk(
        "upgrade-adds-icon",
        "An upgrade adds an icon.",
        starts=2,
        steps=MAY_DIFFER,
        on_list=second_start_has(icons=[{"src": "data:image/png;base64,aGVsbG8="}]),
    ),
    Quirk(
        "upgrade-writes-nulls",
        "An upgrade writes absent members as null.",
        starts=2,
        steps=MAY_DIFFER,
        on_list=second_start_has(title=None, outputSchema=None, annotations=None),
    ),
    Quirk(
        "tool-meta-changes",
        "A tool's `_meta` differs in each listing.",
        steps=(listing(), listing(), call()),
        on_list=lambda exchange: exchange.answer(tools=[tool(_meta={"trace": exchange.turn})]),
    ),
    Quirk(
        "call-without-listing",
        "The host calls a tool that it knows from earlier.",
        ("stdio", "json"),
        BOTH_ERAS,
        steps=(call(),),
    ),
    Quirk(
        "call-unlisted-tool",
        "A tool can be called, and is not listed.",
        steps=(listing(), call(name="hidden")),
        source="https://github.com/jtsylve/re-mcp/pull/33",
    ),
    Quirk(
        "call-while-listing-fails",
        "The server has no `tools/list`.",
        steps=(call(),),
        on_list=error(-32601, "Method not found"),
    ),
    Quirk(
        "listing-fails-once",
        "The first listing fails while the server warms up.",
        steps=(step("list", "warming up", fails=True), listing(), call()),
        on_list=in_turn(error(-32603, "warming up"), answer),
    ),
    Quirk(
        "listing-empty-at-first",
        "The tools appear once the server has warmed up.",
        steps=(step("list", "[]"), listing(), call()),
        on_list=in_turn(result_with(tools=[]), answer),
    ),
    Quirk(
        "change-announced-in-every-listing",
        "Each listing is preceded by `list_changed`.",
        DUPLEX,
        steps=TWO_CALLS,
        on_list=announce_change_then_answer,
        source="https://github.com/microsoft/aspire/issues/14375",
    ),
    Quirk(
        "change-announced-after-every-reply",
        "Each reply is followed by `list_changed`.",
        steps=TWO_CALLS,
        on_request=sends(b"<reply>", {"method": "notifications/tools/list_changed"}),
        source="https://github.com/browseros-ai/BrowserOS/issues/1005",
    ),
    Quirk(
        "ttl-tiny",
        "A listing is valid for one millisecond.",
        eras=STATELESS,
        steps=TWO_CALLS,
        on_list=result_with(ttlMs=1),
    ),
    Quirk(
        "ttl-huge",
        "A listing is valid for the largest safe integer.",
        eras=STATELESS,
        on_list=result_with(ttlMs=2**53 - 1, cacheScope="public"),
    ),
    Quirk("ttl-negative", "A listing's time to live is negative.", eras=STATELESS, on_list=result_with(ttlMs=-1)),
    Quirk(
        "header-parameter",
        "An argument must be mirrored in a header.",
        JSON,
        STATELESS,
        tools=with_header("Region"),
        steps=(listing(), call({"region": "north"})),
        on_call=requires_header,
        source="https://github.com/modelcontextprotocol/inspector/issues/1846",
    ),
    Quirk(
        "header-parameter-invalid",
        "An `x-mcp-header` is invalid, in an era that sends no such header.",
        ("stdio", "json"),
        tools=with_header("Not a name"),
    ),
    Quirk(
        "header-parameter-number",
        "An `x-mcp-header` is on a number.",
        JSON,
        STATELESS,
        tools=with_header("Region", "number"),
        steps=(listing(), call({"region": 1.5})),
    ),
    Quirk(
        "header-parameter-nullable",
        "An `x-mcp-header` is on an optional string.",
        JSON,
        STATELESS,
        tools=with_header("Region", ["string", "null"]),
        steps=(listing(), call({"region": "north"})),
    ),
    Quirk(
        "cursor-empty-continues",
        "An empty cursor leads to a second page.",
        eras=STATELESS,
        steps=(step("list", '"echo"'), call(name="other")),
        on_list=two_pages(""),
        source="https://github.com/PrefectHQ/fastmcp/pull/5026",
    ),
    Quirk(
        "listing-refuses-params",
        "`tools/list` must have no `params`, and the host calls a tool that it knows.",
        steps=(call(),),
        on_list=listing_without_params,
        source="https://github.com/MaterializeInc/materialize/pull/38558",
    ),
    Quirk(
        "listing-needs-params",
        "`tools/list` must have `params`, and the host calls a tool that it knows.",
        steps=(call(),),
        on_list=listing_with_params,
        source="https://github.com/modelcontextprotocol/kotlin-sdk/issues/42",
    ),
    Quirk(
        "meta-refused",
        "Requests with `_meta` are refused.",
        steps=(call(), listing()),
        on_list=only_known_params,
        on_call=only_known_params,
        source="https://github.com/affaan-m/ECC/pull/2670",
    ),
    Quirk(
        "tools-reordered",
        "Tools and their keys come in another order at each start.",
        starts=2,
        steps=(listing(), call(expect="pong")),
        on_list=reversed_at_second_start,
        source="https://github.com/esengine/DeepSeek-Reasonix/issues/530",
    ),
    Quirk(
        "union-reordered",
        "The branches of an `anyOf` come in another order at each start.",
        starts=2,
        steps=MAY_DIFFER,
        on_list=union_reordered_at_each_start,
    ),
    Quirk(
        "default-changes",
        "A default is the date of the start.",
        starts=2,
        steps=MAY_DIFFER,
        on_list=default_of_this_start,
    ),
    Quirk(
        "tool-added-later",
        "A tool appears after the first call, under a policy that names it.",
        steps=(listing(), call(), listing("other"), call(name="other", expect="pong 2")),
        on_list=second_tool_after_a_call,
        policy={"tools": [{"name": name, "action": "allow"} for name in ("echo", "other")]},
        source="https://github.com/github/copilot-cli/issues/3125",
    ),
]
