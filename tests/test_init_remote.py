"""`init` on servers that a host reaches by URL."""

import pytest
from support import EVERYTHING, free_port, text, tool
from support.hosts import (
    CODEX,
    CURSOR,
    VS_CODE,
    demanding,
    init,
    refusal,
    servers,
    session,
    shared,
    unwrap,
    write,
)
from support.issuer import Issuer
from support.pki import Certificate
from support.remote import BROWSER, both_transports, where
from support.web import error


def test_an_input_that_the_server_needs_can_be_supplied(project, web):
    server = demanding(web(), Authorization="Bearer opensesame1")
    entry = {"type": "http", "url": server.url(), "headers": {"Authorization": "Bearer ${input:api-key}"}}
    file = write(project, VS_CODE, {"r": entry, "where": {"url": "${input:address}/mcp"}})
    said = init(project, code=1)
    assert "Set MOORLINE_INPUT_API_KEY" in said and "Set MOORLINE_INPUT_ADDRESS" in said
    init(project, env={"MOORLINE_INPUT_API_KEY": "opensesame1", "MOORLINE_INPUT_ADDRESS": server.origin()}, code=1)
    assert "opensesame1" not in shared(project) + file.read_text()
    assert session(project, servers(file)["r"], variables={"${input:api-key}": "opensesame1"}).tools() == ["where"]


@pytest.mark.parametrize(
    ("path", "keys"),
    [
        (".mcp.json", {"type": "http", "url": ""}),
        (CURSOR, {"url": ""}),
        (VS_CODE, {"type": "http", "url": ""}),
        ("home/.codeium/windsurf/mcp_config.json", {"serverUrl": ""}),
        ("home/.gemini/settings.json", {"httpUrl": ""}),
    ],
)
def test_no_secret_of_a_url_or_header_is_written_or_shown(project, web, path, keys):
    server = demanding(web(), Authorization="Bearer hunter2-a", X_Team="hunter2-b")
    address = "/s/hunter2x8Kq3Zr7Lm5Vt1Nw9/mcp?api_key=hunter2-c&sessionId=hunter&read_only=true"
    server.intercept(lambda exchange: setattr(exchange, "route", "/mcp"))
    entry = {key: value or server.origin() + address for key, value in keys.items()}
    file = write(
        project, path, {"r": entry | {"headers": {"Authorization": "Bearer hunter2-a", "X-Team": "hunter2-b"}}}
    )
    original = file.read_text()
    assert "hunter" not in init(project) + shared(project)
    entry = servers(file)["r"]
    assert entry.keys() - {"type"} == {"command", "args", "env"} and entry.get("type", "stdio") == "stdio"
    assert session(project, entry).tools() == ["where"] and {seen.path for seen in server.seen} == {address}
    assert "TransportSpoofingError" in refusal(project, entry, variables={"read_only=true": "read_only=false"})
    file.write_text(file.read_text() + "\n")
    unwrap(project)
    assert file.read_text() == original + "\n"


@pytest.mark.parametrize(
    "headers",
    ['http_headers = { X-Team = "blue" }  # ours\n', '\n# ours\n[mcp_servers.r.http_headers]\nX-Team = "blue"\n'],
)
def test_the_headers_of_codex(project, web, headers):
    server = demanding(web(), Authorization="Bearer hunter2", X_Team="blue", X_Region="north")
    variables = 'bearer_token_env_var = "TOKEN"\nenv_http_headers = { X-Region = "REGION" }\n'
    file = write(project, CODEX, f'[mcp_servers.r]\nurl = "{server.url()}"\n{variables}{headers}')
    original, env = servers(file), {"TOKEN": "hunter2", "REGION": "north", "NO_PROXY": "localhost"}
    init(project, env=env)
    entry = servers(file)["r"]
    assert entry.keys() == {"command", "args", "env", "env_vars"} and "hunter2" not in shared(project)
    assert set(entry["env_vars"]) == {*env, "MOORLINE_STATE_DIR"}
    assert session(project, entry, env=env).tools() == ["where"]
    file.write_text("# edited\n" + file.read_text())
    unwrap(project)
    assert servers(file) == original and "# ours" in file.read_text()


@pytest.mark.parametrize(("mode", "path", "kind"), [("sse", "/sse", "sse"), ("streamableHttp", "/mcp", "http")])
def test_the_transport_of_a_url_is_found_by_trying(project, mode, path, kind):
    port = free_port()
    project.serve(["node", EVERYTHING, mode], port, env={"PORT": str(port)})
    file = write(project, VS_CODE, {"demo": {"type": "http", "url": f"http://127.0.0.1:{port}{path}"}})
    init(project)
    assert f"type: {kind}\n" in project.policy_path.read_text()
    assert text(session(project, servers(file)["demo"]).call("echo", {"message": "hi"})) == "Echo: hi"


def test_an_https_server_may_be_pinned_again(project, web):
    authority = Certificate(project.folder, "ca")
    project.env["SSL_CERT_FILE"] = str(authority.path)
    secure, plain = web(tls=authority.issue("localhost").server()), web()
    file = write(project, CURSOR, {"plain": {"url": plain.url()}, "secure": {"url": secure.url(host="localhost")}})
    init(project)
    assert ["on_pin_lost: repin" in part for part in shared(project).split("  secure:")] == [False, True]
    assert where(session(project, servers(file)["secure"])) == secure.address


@both_transports
def test_a_server_with_oauth_needs_one_login(project, web, kind):
    server = web()
    issuer = Issuer(web(), server)
    file = write(project, ".mcp.json", {"r": {"type": kind, "url": server.url(kind)}})
    init(project, env={"BROWSER": BROWSER})
    assert where(session(project, servers(file)["r"])) == server.address
    assert len(issuer.logins) == 1 and not any(token in shared(project) for token in issuer.access)


@pytest.mark.parametrize(
    ("path", "keys"),
    [
        (CURSOR, {"auth": {"CLIENT_ID": "mine", "CLIENT_SECRET": "hunter2", "scopes": ["read", "more"]}}),
        (".gemini/settings.json", {"oauth": {"clientId": "mine", "clientSecret": "hunter2", "scopes": "read more"}}),
    ],
)
def test_a_registered_oauth_client_is_carried_over(project, web, path, keys):
    server = web()
    issuer = Issuer(web(), server)
    entries = {"r": {"url": server.url(), **keys}}
    file = write(project, path, entries)
    init(project, env={"BROWSER": BROWSER})
    assert (issuer.token_requests[0]["basic"], issuer.logins[0]["scope"]) == ("mine:hunter2", "read more")
    assert where(session(project, servers(file)["r"])) == server.address and "hunter2" not in shared(project)
    file.write_text(file.read_text() + "\n")
    unwrap(project)
    assert servers(file) == entries


@pytest.mark.parametrize(
    ("path", "key", "uri"),
    [(".mcp.json", "callbackPort", "callback"), (".gemini/settings.json", "redirectUri", "back")],
)
def test_a_registered_client_keeps_its_redirect_uri(project, web, path, key, uri):
    server, port = web(), free_port()
    issuer, uri = Issuer(web(), server), f"http://localhost:{port}/{uri}"
    oauth = {"clientId": "mine", key: port if key == "callbackPort" else uri}
    write(project, path, {"r": {"type": "http", "url": server.url(), "oauth": oauth}})
    init(project, env={"BROWSER": BROWSER})
    assert [login["redirect_uri"] for login in issuer.logins] == [uri]


def test_a_denied_login_is_not_repeated_and_changes_nothing(project, web):
    server = web()
    issuer = Issuer(web(), server)
    issuer.callback_extras = {"code": "", "error": "access_denied"}
    entries = {"r": {"url": server.url()}}
    file = write(project, CURSOR, entries)
    assert "access_denied" in init(project, env={"BROWSER": BROWSER}, code=1)
    assert (servers(file), len(issuer.logins), project.policy_path.exists()) == (entries, 1, False)


@pytest.mark.parametrize(
    ("path", "content", "uri"),
    [
        (CURSOR, {"auth": {"CLIENT_ID": "mine"}}, "http://localhost:8787/callback"),
        (VS_CODE, {"oauth": {"clientId": "mine"}}, "http://127.0.0.1:33418/"),
        (CODEX, 'mcp_oauth_callback_port = 5555\n[mcp_servers.r]\nurl = "URL"', "http://127.0.0.1:5555/callback"),
    ],
)
def test_the_redirect_uri_is_the_one_that_the_host_would_use(project, web, path, content, uri):
    url = web().url()
    write(project, path, content.replace("URL", url) if path == CODEX else {"r": {"url": url, **content}})
    init(project)
    assert f'redirect_uri: "{uri}"' in shared(project)


def test_an_oauth_setting_is_carried_over_or_reported(project, web):
    url = web().url()
    write(project, ".gemini/settings.json", {"a": {"httpUrl": url, "oauth": {"issuer": "https://id.example.com"}}})
    write(project, ".mcp.json", {"b": {"type": "http", "url": url, "oauth": {"authServerMetadataUrl": url}}})
    write(project, CODEX, f'[mcp_servers.c]\nurl = "{url}"\noauth_resource = "{url}"')
    said = init(project)
    assert 'issuer: "https://id.example.com"' in shared(project) and "oauth.issuer" not in said
    assert "`oauth.authServerMetadataUrl`" in said and "`oauth_resource`" in said


def test_a_header_whose_variable_codex_lacks_is_left_out(project, web):
    server = web()
    file = write(project, CODEX, f'[mcp_servers.r]\nurl = "{server.url()}"\nenv_http_headers = {{ X-Team = "TEAM" }}')
    init(project)
    assert session(project, servers(file)["r"]).tools() == ["where"]
    assert not any("X-Team" in seen.headers for seen in server.seen)
    session(project, servers(file)["r"], env={"TEAM": "blue"})
    assert server.seen[-1].headers["X-Team"] == "blue"


def test_the_guard_gets_the_network_settings_that_gemini_strips(project, web):
    entries = {"r": {"httpUrl": web().url()}}
    file = write(project, ".gemini/settings.json", entries)
    authority = Certificate(project.folder, "ca")
    env = {"SSL_CERT_FILE": str(authority.path), "HTTPS_PROXY": "http://me:hunter2@127.0.0.1:1", "NO_PROXY": "*"}
    init(project, env=env)
    assert servers(file)["r"]["env"] == {"SSL_CERT_FILE": "${SSL_CERT_FILE}", "HTTPS_PROXY": "${HTTPS_PROXY}"}
    file.write_text(file.read_text() + "\n")
    unwrap(project)
    assert servers(file) == entries


def test_a_url_of_the_stateless_era_is_left_to_a_host_that_would_send_initialize(project, web):
    server = web()

    @server.intercept
    def speak_only_stateless(exchange):
        results = {
            "server/discover": {"supportedVersions": ["2026-07-28"], "capabilities": {"tools": {}}},
            "tools/list": {"tools": [tool("where")]},
        }
        if exchange.method == "initialize":
            exchange.send(400, error(exchange, "Unsupported protocol version", -32022))
        elif result := results.get(exchange.method):
            exchange.send(
                200, exchange.result({"resultType": "complete", "ttlMs": 0, "cacheScope": "private"} | result)
            )

    entries = {"r": {"type": "http", "url": server.url()}}
    claude, other = write(project, ".mcp.json", entries), write(project, VS_CODE, entries)
    assert "speaks only 2026-07-28" in init(project, code=1)
    assert servers(claude) == entries and "command" in servers(other)["r"]
