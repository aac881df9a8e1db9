"""`initialize`, `server/discover`, and the fallback from one to the other."""

import os

from quirk import (
    BOTH_ERAS,
    EVERYWHERE,
    FALLBACK,
    JSON,
    STATELESS,
    STREAMABLE,
    TWO_CALLS,
    Quirk,
    answer,
    call,
    encode,
    error,
    listing,
    responds,
    result_with,
    result_without,
    sends,
    silence,
    step,
    tool,
)

SERVER_INFO_KEY = "io.modelcontextprotocol/serverInfo"


def server_info(**members):
    return result_with(serverInfo={"name": "quirky", "version": "1.0.0", **members})


def version_of_this_start(exchange):
    exchange.answer(serverInfo={"name": "quirky", "version": f"1.0.0+build.{exchange.server.start}"})


def only_after_initialized(exchange):
    if exchange.method == "initialize" or "notifications/initialized" in exchange.server.turns:
        exchange.answer()
    else:
        error(-32002, "Server not initialized")(exchange)


def discovery_with_only_old_versions(exchange):
    result = {"supportedVersions": ["2025-11-25"], "capabilities": {"tools": {}}, "resultType": "complete"}
    exchange.send({"id": exchange.id, "result": {**result, "ttlMs": 0, "cacheScope": "private"}})


def refuse_probe_with_session_id(exchange):
    exchange.respond(400, b"Missing session ID", {"Mcp-Session-Id": "left-over"})


def initialize_without_session_id(exchange):
    if "Mcp-Session-Id" in exchange.headers:
        exchange.respond(404)
    else:
        exchange.answer()


def name_of_this_start(exchange):
    exchange.answer(serverInfo={"name": f"quirky-{exchange.server.start}", "version": "1.0.0"})


ROWS = [
    Quirk(
        "version-oldest",
        "The server answers with 2024-11-05, whatever was asked.",
        EVERYWHERE,
        on_hello=result_with(protocolVersion="2024-11-05"),
    ),
    Quirk(
        "version-prerelease",
        "The server answers with 2024-10-07.",
        ("stdio", "json"),
        on_hello=result_with(protocolVersion="2024-10-07"),
    ),
    Quirk(
        "version-unknown",
        "The server answers with a version that does not exist.",
        on_hello=result_with(protocolVersion="1.0"),
    ),
    Quirk("server-info-missing", "There is no `serverInfo`.", on_hello=result_without("serverInfo")),
    Quirk("server-info-empty", "The server's name and version are empty.", on_hello=server_info(name="", version="")),
    Quirk(
        "server-info-odd-name",
        "The server's name has an emoji, a slash and a line break.",
        on_hello=server_info(name="\U0001f680 acme/db\n", version="latest"),
    ),
    Quirk(
        "server-info-nulls",
        "Optional members of `serverInfo` are null.",
        on_hello=server_info(title=None, icons=None, websiteUrl=None),
    ),
    Quirk(
        "server-info-in-two-cases",
        "`serverInfo` has `Name` beside an equal `name`.",
        on_hello=server_info(Name="quirky"),
    ),
    Quirk("server-version-changes", "The version differs at each start.", starts=2, on_hello=version_of_this_start),
    Quirk("instructions-null", "`instructions` is null.", eras=BOTH_ERAS, on_hello=result_with(instructions=None)),
    Quirk(
        "instructions-change",
        "The instructions name the time of the start.",
        starts=2,
        on_hello=lambda exchange: exchange.answer(instructions=f"Started at 10:0{exchange.server.start}."),
    ),
    Quirk(
        "capabilities-empty",
        "The server has tools, and declares none.",
        eras=BOTH_ERAS,
        on_hello=result_with(capabilities={}),
    ),
    Quirk(
        "capabilities-nulls",
        "Capabilities are null.",
        on_hello=result_with(capabilities={"tools": {"listChanged": None}, "prompts": None, "experimental": None}),
    ),
    Quirk(
        "capabilities-tools-null",
        "The server has tools, and declares them as null.",
        on_hello=result_with(capabilities={"tools": None}),
    ),
    Quirk("capabilities-tools-true", "A capability is a boolean.", on_hello=result_with(capabilities={"tools": True})),
    Quirk(
        "capabilities-list-tools",
        "The capability holds the tools themselves.",
        on_hello=result_with(capabilities={"tools": {"echo": tool()}}),
    ),
    Quirk(
        "initialized-required",
        "Requests are refused until `initialized` has come.",
        ("stdio", "sse"),
        on_request=only_after_initialized,
    ),
    Quirk(
        "discovery-without-server-info",
        "Discovery does not name the server.",
        ("stdio", "json"),
        STATELESS,
        on_hello=result_without("_meta"),
    ),
    Quirk(
        "discovery-server-info-at-top",
        "Discovery names the server as `initialize` does.",
        eras=STATELESS,
        on_hello=result_with(_meta={}, serverInfo={"name": "quirky", "version": "1"}),
        source="https://github.com/modelcontextprotocol/ruby-sdk/pull/438",
    ),
    Quirk(
        "discovery-without-cache-hints",
        "Stateless results have no cache hints.",
        eras=STATELESS,
        on_request=result_without("ttlMs", "cacheScope"),
        source="https://github.com/quarkiverse/quarkus-mcp-server/pull/949",
    ),
    Quirk(
        "server-info-only-in-results",
        "Only results name the server.",
        eras=STATELESS,
        on_hello=result_without("_meta"),
        on_call=result_with(_meta={SERVER_INFO_KEY: {"name": "quirky", "version": "1"}}),
    ),
    Quirk(
        "server-info-differs-in-results",
        "A gateway's results name the server behind it.",
        eras=STATELESS,
        steps=TWO_CALLS,
        on_call=result_with(_meta={SERVER_INFO_KEY: {"name": "backend", "version": "7"}}),
    ),
    Quirk(
        "server-info-malformed-in-results",
        "A result names the server with a bare string.",
        eras=STATELESS,
        on_call=result_with(_meta={SERVER_INFO_KEY: "quirky"}),
    ),
    Quirk(
        "probe-invalid-params",
        "An unknown method gets -32602.",
        ("stdio", "stream"),
        FALLBACK,
        on_probe=error(-32602, "Invalid request parameters"),
        source="https://github.com/modelcontextprotocol/modelcontextprotocol/pull/2844",
    ),
    Quirk(
        "probe-empty-result",
        "An unknown method gets an empty result.",
        ("stdio", "json"),
        FALLBACK,
        on_probe=sends(b'{"jsonrpc":"2.0","id":<id>,"result":{}}'),
    ),
    Quirk(
        "probe-only-old-versions",
        "Discovery works, and offers only the handshake era.",
        ("stdio", "json"),
        FALLBACK,
        on_probe=discovery_with_only_old_versions,
    ),
    Quirk(
        "probe-ends-server",
        "The server exits on any first message but `initialize`.",
        eras=FALLBACK,
        on_probe=lambda exchange: os._exit(1),
        source="https://github.com/modelcontextprotocol/go-sdk/issues/1177",
    ),
    Quirk(
        "probe-400-null-id",
        "A request without a session gets 400 and an error with a null id.",
        JSON,
        FALLBACK,
        on_probe=responds(
            400, encode({"id": None, "error": {"code": -32000, "message": "Bad Request: No valid session ID provided"}})
        ),
        source="https://github.com/czlonkowski/n8n-mcp/issues/994",
    ),
    Quirk(
        "probe-400-text",
        "An unknown version gets 400 and plain text.",
        JSON,
        FALLBACK,
        on_probe=responds(400, b"Unsupported protocol version", "text/plain"),
        source="https://github.com/modelcontextprotocol/rust-sdk/issues/1040",
    ),
    Quirk(
        "probe-404",
        "A request without a session gets 404.",
        JSON,
        FALLBACK,
        on_probe=responds(404),
        source="https://github.com/modelcontextprotocol/csharp-sdk/pull/1766",
    ),
    Quirk(
        "probe-422",
        "Any first message but `initialize` gets 422.",
        JSON,
        FALLBACK,
        on_probe=responds(422, b"Unexpected message, expect initialize request", "text/plain"),
        source="https://github.com/MaterializeInc/materialize/pull/38558",
    ),
    Quirk(
        "probe-403",
        "A gateway forbids methods that it does not know.",
        JSON,
        FALLBACK,
        on_probe=responds(403, b"Forbidden", "text/plain"),
    ),
    Quirk(
        "probe-500",
        "An unknown method crashes the handler.",
        JSON,
        FALLBACK,
        on_probe=responds(500, b"<h1>Error</h1>", "text/html"),
    ),
    Quirk("probe-202", "An unknown method is accepted, and never answered.", JSON, FALLBACK, on_probe=responds(202)),
    Quirk(
        "probe-error-has-session-id",
        "The refusal of the probe has a session id, which `initialize` must not return.",
        JSON,
        FALLBACK,
        on_probe=refuse_probe_with_session_id,
        on_hello=initialize_without_session_id,
        source="https://github.com/modelcontextprotocol/typescript-sdk/pull/2469",
    ),
    Quirk(
        "probe-400-made-up-id",
        "The refusal of the probe has an id of the server's own.",
        JSON,
        FALLBACK,
        on_probe=responds(
            400, encode({"id": "server-error", "error": {"code": -32600, "message": "Bad Request: Missing session ID"}})
        ),
        source="https://github.com/modelcontextprotocol/python-sdk/pull/2950",
    ),
    Quirk(
        "probe-error-as-text",
        "The refusal of the probe is JSON, labelled as text.",
        JSON,
        FALLBACK,
        on_probe=responds(400, encode({"id": None, "error": {"code": -32600, "message": "No"}}), "text/plain"),
        source="https://github.com/modelcontextprotocol/csharp-sdk/issues/1848",
    ),
    Quirk(
        "probe-200-null-id",
        "The refusal of the probe has the status 200 and a null id.",
        STREAMABLE,
        FALLBACK,
        on_probe=sends({"id": None, "error": {"code": -32601, "message": "Method not found"}}),
    ),
    Quirk(
        "probe-unsupported-version",
        "The probe gets -32022, with versions of the handshake era.",
        ("stdio", "json"),
        FALLBACK,
        on_probe=error(-32022, "Unsupported", data={"supported": ["2025-11-25"], "requested": "2026-07-28"}),
    ),
    Quirk(
        "stateless-members-early",
        "A server of the handshake era adds the stateless members to its listing.",
        on_list=result_with(
            resultType="complete",
            ttlMs=0,
            cacheScope="public",
            _meta={SERVER_INFO_KEY: {"name": "other", "version": "2"}},
        ),
        source="https://github.com/speakeasy-api/gram/pull/5806",
    ),
    Quirk(
        "capability-not-implemented",
        "The server declares resources, and cannot list them.",
        steps=(step("resources", "Method not found", fails=True), listing(), call()),
        on_hello=answer,
        on_list=answer,
        on_call=answer,
        on_request=error(-32601, "Method not found"),
        source="https://github.com/charmbracelet/crush/issues/2227",
    ),
    Quirk("server-name-changes", "The server's name differs at each start.", starts=2, on_hello=name_of_this_start),
    Quirk(
        "probe-ignored",
        "An unknown method gets no answer, and the client falls back after its timeout.",
        eras=FALLBACK,
        on_probe=silence,
        source="https://github.com/modelcontextprotocol/modelcontextprotocol/pull/2844",
    ),
    Quirk(
        "probe-401", "A gateway answers 401 to methods that it does not know.", JSON, FALLBACK, on_probe=responds(401)
    ),
    Quirk(
        "probe-405", "A gateway answers 405 to methods that it does not know.", JSON, FALLBACK, on_probe=responds(405)
    ),
    Quirk("instructions-empty", "`instructions` is empty.", eras=BOTH_ERAS, on_hello=result_with(instructions="")),
]
