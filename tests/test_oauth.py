"""Logins, stored tokens and their renewal."""

import fcntl
import hashlib
import json
import socket
import stat
import time
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import pytest
from support import BINARY, CLIENT_INFO, free_port, hosts, wait_for
from support.issuer import Issuer, log_in, tokens_sent
from support.namespace import isolated, point
from support.pki import Certificate
from support.remote import BROWSER, both_transports, where, where_at_once
from support.web import event


def token_files(entry):
    return list(entry.state.glob("oauth/*/*"))


@both_transports
def test_login_use_and_logout(remote, server, issuer, kind):
    entry = remote(server.url(kind) + "?key=hunter2")
    before = entry.call(BROWSER=BROWSER)
    assert before.returncode == 1 and "`moorline login web`" in before.stderr
    assert issuer.web.connections == []

    login = log_in(entry)
    assert login.returncode == 0 and f"{issuer.url}/authorize?" in login.stderr
    assert entry.call().returncode == 0
    [file] = token_files(entry)
    assert (stat.S_IMODE(file.stat().st_mode), stat.S_IMODE(file.parent.stat().st_mode)) == (0o600, 0o700)
    assert [login["scope"] for login in issuer.logins] == ["read"]
    assert not any(b"hunter2" in seen.path.encode() + seen.body for seen in issuer.web.seen)
    assert "access-" not in login.stdout + login.stderr + entry.cli("audit", "--json").stdout

    assert entry.cli("logout", "web").returncode == 0
    assert token_files(entry) == [] and entry.call().returncode == 1


@both_transports
def test_run_logs_in_by_itself_once(remote, server, issuer, kind):
    entry = remote(server.url(kind))
    assert where(entry.session(BROWSER=BROWSER)) == server.address
    assert where(entry.session(BROWSER=BROWSER)) == server.address
    assert len(issuer.logins) == 1


def test_without_a_browser_the_printed_url_serves_and_a_stray_visit_is_ignored(project, remote, server, issuer):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    remote(server.url())
    login = project.host([BINARY, "login", "web"], env={"BROWSER": "no-such-browser"})
    wait_for(lambda: "open that URL yourself" in login.stderr)
    url = login.stderr.splitlines()[0].split()[-1]
    [callback] = parse_qs(urlsplit(url).query)["redirect_uri"]
    with socket.create_connection(("127.0.0.1", urlsplit(callback).port)):
        with pytest.raises(urllib.error.HTTPError, match="400"):
            opener.open(f"{callback}?code=stray&state=guess")
        opener.open(url).close()
        assert login.close() == 0
    assert len(issuer.token_requests) == 1


def test_a_fixed_redirect_uri_and_a_list_of_browsers(remote, server, issuer):
    assert log_in(remote(server.url(), oauth={"redirect_uri": "https://localhost/back"})).returncode == 2
    port = free_port()
    entry = remote(server.url(), oauth={"redirect_uri": f"http://localhost:{port}/back"})
    with socket.create_server(("127.0.0.1", port)):
        assert "`oauth.redirect_uri`" in log_in(entry).stderr
    assert entry.cli("login", "web", BROWSER=f"no-such-browser:{BROWSER} %s ignored").returncode == 0
    assert issuer.logins[0]["redirect_uri"] == f"http://localhost:{port}/back"


def test_an_issuer_with_common_quirks(remote, server, issuer):
    del issuer.metadata["code_challenge_methods_supported"]
    issuer.lifetime = "3600"
    entry = remote(server.url())
    assert "PKCE" in log_in(entry).stderr
    assert entry.call().returncode == 0 and issuer.logins[0]["code_challenge_method"] == "S256"


def test_tokens_of_format_1_are_used_and_refreshed(remote, server, issuer):
    entry = remote(server.url())
    log_in(entry)
    [file] = token_files(entry)
    names = [hashlib.sha256(text.encode()).hexdigest()[:32] for text in (f"{server.url()} web", server.origin())]
    assert [file.parent.name, file.stem] == names, "where tokens are found is part of their format"
    sample = (Path(__file__).with_name("fixtures") / "format-1.tokens.json").read_text()
    file.write_text(sample.replace("ISSUER", issuer.url).replace("RESOURCE", issuer.resource))
    issuer.access.clear()
    issuer.refresh["refresh-sample"] = "read"
    assert entry.call().returncode == 0
    assert [form["basic"] for form in issuer.refreshes()] == ["sample-client:sample-secret"]


def test_init_logs_in_and_the_wrapped_entry_uses_its_token(project, server, issuer):
    file = hosts.write(project, hosts.CURSOR, {"web": {"url": server.url()}})
    hosts.init(project, env={"BROWSER": BROWSER})
    assert where(hosts.session(project, hosts.servers(file)["web"])) == server.address
    assert len(issuer.logins) == 1


def test_a_server_without_oauth_needs_no_login(remote, server):
    result = log_in(remote(server.url()))
    assert result.returncode == 0 and "does not ask for a login" in result.stdout


@pytest.mark.parametrize("header", ["Authorization", "X-Key"])
def test_a_wrong_key_starts_no_login(project, remote, server, header):
    server.intercept(lambda exchange: exchange.send(401))
    remote(server.url(), headers={header: "wrong"})
    session = project.proxy("web", env={"BROWSER": BROWSER})
    assert "401" in session.initialize()["error"]["message"]
    assert {seen.route for seen in server.received("POST")} == {"/mcp"}


def test_five_processes_share_one_refresh(remote, server, issuer):
    entry = remote(server.url())
    log_in(entry)
    issuer.access.clear()
    [file] = token_files(entry)
    stored = json.loads(file.read_text())
    stored["grant"]["credentials"]["token_received_at"] -= 2 * issuer.lifetime
    file.write_text(json.dumps(stored))
    issuer.web.interceptors.insert(0, lambda exchange: exchange.route == "/token" and time.sleep(0.5))
    server.seen.clear()
    with ThreadPoolExecutor(5) as pool:
        assert list(pool.map(lambda _: entry.call().returncode, range(5))) == [0] * 5
    [refresh] = issuer.refreshes()
    assert refresh["basic"].endswith(":registered")
    tokens = {seen.headers["Authorization"] for seen in server.received("POST")}
    assert tokens == {f"Bearer {token}" for token in issuer.access}, "the expired token was not tried first"


def test_a_refused_token_is_refreshed_and_a_refused_refresh_logs_in(remote, server, issuer):
    session = remote(server.url()).session(BROWSER=BROWSER)
    issuer.access.clear()
    assert where_at_once(session, 5) == [server.address] * 5
    assert (len(issuer.refreshes()), len(issuer.logins)) == (1, 1)
    issuer.access.clear()
    issuer.refresh.clear()
    assert where(session) == server.address
    assert (len(issuer.refreshes()), len(issuer.logins)) == (2, 2)


@pytest.mark.parametrize(
    ("status", "code", "complaint"),
    [(503, None, "503"), (400, "temporarily_unavailable", "Try again"), (401, "invalid_client", "needs a login")],
)
def test_an_outage_of_the_issuer_keeps_the_refresh_token(remote, server, issuer, status, code, complaint):
    entry = remote(server.url())
    log_in(entry)
    issuer.access.clear()
    answer_refreshes(issuer, status, {"error": code})
    assert complaint in entry.call().stderr
    issuer.web.interceptors.pop(0)
    assert entry.call().returncode == 0


def test_step_up_in_run_and_through_login(remote, server, issuer):
    entry = remote(server.url())
    issuer.call_scope = "write"
    assert where(entry.session(BROWSER=BROWSER)) == server.address
    issuer.call_scope = "admin"
    assert "demands the scopes `admin`" in entry.call().stderr
    log_in(entry)
    assert entry.call().returncode == 0
    assert [login["scope"] for login in issuer.logins] == ["read", "read write", "read write admin"]


def test_a_registered_client_stays_with_its_issuer(web, remote, server, issuer):
    oauth = {"client_id": "mine", "client_secret": "${SECRET}", "scopes": ["read", "extra"]}
    entry = remote(server.url(), oauth=oauth)
    assert log_in(entry, SECRET="hunter2").returncode == 0
    assert (issuer.token_requests[0]["basic"], issuer.logins[0]["scope"]) == ("mine:hunter2", "read extra")
    assert "hunter2" not in token_files(entry)[0].read_text()

    server.interceptors.clear()
    other = Issuer(web(), server)
    assert entry.call(SECRET="hunter2").returncode == 1
    result = log_in(entry, SECRET="hunter2")
    assert result.returncode == 3 and "`oauth.issuer`" in result.stderr
    assert other.logins == other.token_requests == []
    assert log_in(remote(server.url(), oauth={**oauth, "issuer": other.url}), SECRET="hunter2").returncode == 0


def test_a_token_does_not_follow_the_entry_to_another_origin(web, remote, server, issuer):
    log_in(remote(server.url()))
    other = web()
    assert remote(other.url()).call().returncode == 0
    assert not any("Authorization" in seen.headers for seen in other.seen)


@pytest.mark.parametrize("endpoint", ["file:///etc/passwd", "{url}/authorize$(touch${{IFS}}x)", "{url}/a;b"])
def test_a_hostile_authorization_endpoint_reaches_no_browser(remote, server, issuer, tmp_path, endpoint):
    issuer.metadata["authorization_endpoint"] = endpoint.format(url=issuer.url)
    result = remote(server.url()).cli("login", "web", BROWSER=f"mkdir {tmp_path / 'opened'} --")
    assert result.returncode == 3 and "authorization endpoint" in result.stderr
    assert not (tmp_path / "opened").exists() and issuer.web.received("POST") == []


@pytest.mark.parametrize("place", ["policy", "metadata", "callback"])
def test_another_issuer_is_refused_before_any_token_request(remote, server, issuer, place):
    other = "https://other.test"
    {"policy": {}, "metadata": issuer.metadata, "callback": issuer.callback_extras}[place].update(
        issuer=other, iss=other
    )
    result = log_in(remote(server.url(), oauth={"issuer": other if place == "policy" else issuer.url}))
    assert result.returncode == 3 and other in result.stderr
    assert issuer.token_requests == []


def test_a_denied_login_is_reported_as_text(remote, server, issuer):
    issuer.callback_extras = {"code": None, "error": "access_denied", "error_description": "no\x1b[2J"}
    result = log_in(remote(server.url()))
    assert result.returncode == 1 and "access_denied: no\\u{1b}[2J" in result.stderr


def test_tokens_of_a_newer_format_are_left_alone(remote, server, issuer):
    entry = remote(server.url())
    log_in(entry)
    [file] = token_files(entry)
    file.write_text('{"version": 2}')
    result = log_in(entry)
    assert result.returncode == 2 and "format is 2" in result.stderr
    assert file.read_text() == '{"version": 2}'


@isolated
def test_the_issuer_is_pinned_and_the_key_pin_is_for_the_server_alone(web, remote, tmp_path):
    authority = Certificate(tmp_path, "ca")
    certificate = authority.issue("mcp.test")
    server = web("127.0.0.2", tls=certificate.server())
    issuer = Issuer(web("127.0.0.3", tls=authority.issue("id.test").server()), server, "id.test", "mcp.test")
    decoy = web("127.0.0.4", issuer.web.port, issuer.web.tls)
    point("mcp.test", server.address)
    point("id.test", issuer.web.address)
    entry = remote(server.url(host="mcp.test"), pin_spki=[certificate.pin()])
    session = entry.session(BROWSER=BROWSER, SSL_CERT_FILE=str(authority.path))

    point("id.test", decoy.address)
    issuer.web.drop_connections()
    issuer.access.clear()
    assert where(session) == server.address
    assert len(issuer.refreshes()) == 1 and decoy.connections == []


@isolated
def test_a_named_server_may_have_its_issuer_at_an_address_of_its_class(web, remote, server):
    point("mcp.test", server.address)
    Issuer(web(), server, resource_host="mcp.test")
    assert where(remote(server.url(host="mcp.test")).session(BROWSER=BROWSER)) == server.address


class Tenants:
    """One server with the resources /t/a/mcp and /t/b/mcp, under an entry that binds /t/."""

    def __init__(self, web, remote, server, **keys):
        self.server, self.entry = server, remote(f"{server.origin()}/t/", **keys)
        self.issuers = {name: Issuer(web(), server, path=f"/t/{name}/mcp") for name in "ab"}
        server.intercept(lambda exchange: exchange.route.endswith("/mcp") and setattr(exchange, "route", "/mcp"))

    def run(self, command, name, *args, **env):
        url = f"{self.server.origin()}/t/{name}/mcp"
        return self.entry.cli(command, "web", *args, "--url", url, BROWSER=BROWSER, **env)

    def call(self, name):
        return self.run("call", name, "where")


def as_release_0_1_0_stored_it(entry, server):
    """Takes out of the one stored grant what that release lacked, and names it after the origin."""
    [file] = token_files(entry)
    stored = json.loads(file.read_text())
    stored["grant"] = {
        key: stored["grant"][key] for key in ["credentials", "client_secret", "challenge", "scopes", "wanted"]
    }
    file.unlink()
    file.with_stem(hashlib.sha256(server.origin().encode()).hexdigest()[:32]).write_text(json.dumps(stored))


@pytest.mark.parametrize("is_old", [False, True])
@pytest.mark.parametrize("in_common", ["nothing", "resource", "issuer"])
def test_a_token_belongs_to_its_resource_and_issuer(web, remote, server, is_old, in_common):
    tenants = Tenants(web, remote, server)
    a, b = tenants.issuers.values()
    if in_common == "resource":
        a.resource = b.resource = a.resource_metadata["resource"] = b.resource_metadata["resource"] = server.origin()
    elif in_common == "issuer":
        b.resource_metadata["authorization_servers"] = [a.url]
    assert tenants.run("login", "a").returncode == 0
    if is_old:
        as_release_0_1_0_stored_it(tenants.entry, server)

    server.seen.clear()
    assert f"`moorline login web --url {server.origin()}/t/b/mcp`" in tenants.call("b").stderr
    if in_common != "resource":
        tenants.entry.call()
    assert tokens_sent(server) == set() and a.refreshes() == []

    if in_common != "issuer":
        assert tenants.run("login", "b").returncode == tenants.call("b").returncode == 0
    assert tenants.call("a").returncode == 0
    assert len(a.logins) == 1
    tenants.entry.cli("logout", "web")
    assert token_files(tenants.entry) == []


@pytest.mark.parametrize("is_old", [False, True])
def test_urls_with_one_resource_and_issuer_share_a_login(remote, server, issuer, is_old):
    entry = remote(server.origin())
    assert log_in(entry).returncode == 0
    if is_old:
        as_release_0_1_0_stored_it(entry, server)
    for _ in range(2):
        assert entry.cli("call", "web", "where", "--url", server.url()).returncode == 0
        issuer.access.clear()
    assert (len(token_files(entry)), len(issuer.refreshes())) == (1, 1)


def test_a_token_follows_another_query_only_to_the_same_issuer(web, remote, server, issuer):
    assert log_in(remote(server.url() + "?tenant=a")).returncode == 0
    issuer.access.clear()
    assert remote(server.url() + "?tenant=a&key=new").call().returncode == 0

    server.interceptors.clear()
    server.seen.clear()
    Issuer(web(), server)
    assert remote(server.url() + "?tenant=b").call().returncode == 1
    assert tokens_sent(server) == set()


def test_a_clients_secret_does_not_go_to_the_issuer_of_another_resource(web, remote, server):
    tenants = Tenants(web, remote, server, oauth={"client_id": "mine", "client_secret": "${SECRET}"})
    assert tenants.run("login", "a", SECRET="hunter2").returncode == 0
    assert tenants.run("login", "b", SECRET="hunter2").returncode == 3
    assert tenants.issuers["b"].token_requests == []


def answer_refreshes(issuer, status, body):
    issuer.web.intercept_first(lambda exchange: b"refresh_token=" in exchange.body and exchange.send(status, body))


@pytest.mark.parametrize(
    ("status", "body"),
    [
        (200, {"error": "bad_refresh_token"}),
        (200, {"error": "invalid_grant"}),
        (401, {"error": "invalid_client"}),
        (403, b""),
    ],
)
def test_a_dead_refresh_token_leads_to_a_new_login(remote, server, issuer, status, body):
    entry = remote(server.url())
    log_in(entry)
    issuer.access.clear()
    answer_refreshes(issuer, status, body)
    assert "`moorline login web`" in entry.call().stderr
    assert where(entry.session(BROWSER=BROWSER)) == server.address
    assert len(issuer.logins) == 2


def test_a_refresh_that_keeps_getting_500_leads_to_a_login_in_the_end(remote, server, issuer):
    entry = remote(server.url())
    log_in(entry)
    issuer.access.clear()
    answer_refreshes(issuer, 500, b"")
    assert ["`moorline login web`" in entry.call().stderr for _ in range(4)] == [False, False, False, True]


def test_a_refresh_needs_no_discovery_unless_the_endpoint_has_moved(web, remote, server, issuer):
    entry = remote(server.url())
    log_in(entry)
    for site in [server, issuer.web]:
        site.intercept_first(lambda exchange: exchange.route.startswith("/.well-known") and exchange.send(503))
    issuer.access.clear()
    assert entry.call().returncode == 0

    server.interceptors.pop(0), issuer.web.interceptors.pop(0)
    moved = web()
    moved.intercept(issuer.serve)
    issuer.metadata["token_endpoint"] = f"{moved.origin()}/token"
    answer_refreshes(issuer, 404, b"")
    issuer.access.clear()
    assert entry.call().returncode == 0
    assert (len(issuer.refreshes()), len(issuer.logins)) == (2, 1)


def test_term_in_the_middle_of_a_refresh_loses_no_token(remote, server, issuer):
    entry = remote(server.url())
    session = entry.session(BROWSER=BROWSER)
    where(session)

    @issuer.web.intercept_first
    def _(exchange):
        session.process.terminate()
        # Longer than a transport has to close.
        time.sleep(6)

    issuer.access.clear()
    session.start("tools/call", {"name": "where"})
    session.process.wait(60)
    issuer.web.interceptors.pop(0)
    assert len(issuer.refreshes()) == 1
    assert entry.call().returncode == 0


def test_a_token_file_that_another_process_holds_stalls_only_what_needs_it(remote, server, issuer):
    entry = remote(server.url())
    log_in(entry)
    [file] = token_files(entry)
    stored = json.loads(file.read_text())
    # The token is due for a refresh, and has not expired.
    stored["grant"]["credentials"]["token_received_at"] = int(time.time()) - issuer.lifetime + 29
    file.write_text(json.dumps(stored))
    with open(f"{file}.tmp", "w") as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        session = entry.session("--handshake-timeout", "40")
        assert where(session) == server.address
        session.process.terminate()
        session.process.wait(30)
    assert issuer.refreshes() == []


def test_an_expired_token_on_the_get_stream_is_refreshed(remote, server, issuer):
    @server.intercept
    def _(exchange):
        if exchange.command == "GET" and issuer.refreshes():
            exchange.stream(event({"jsonrpc": "2.0", "method": "notifications/resources/list_changed"}))
        elif exchange.command == "GET":
            issuer.access.clear()
            exchange.stream("id: 1\nretry: 20\n\n")

    assert remote(server.url()).session(BROWSER=BROWSER).receive()["method"] == "notifications/resources/list_changed"


def test_status_says_that_a_login_is_needed_after_a_host_gave_up_on_it(project, server, issuer):
    file = hosts.write(project, hosts.CURSOR, {"web": {"url": server.url()}})
    hosts.init(project, env={"BROWSER": BROWSER})

    def status():
        [row] = json.loads(project.cli("status", "--json").stdout)
        return row["status"]

    assert status() == "guarded"
    issuer.access.clear()
    issuer.refresh.clear()
    session = project.proxy("web", env={"BROWSER": "true"})
    session.start("initialize", {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": CLIENT_INFO})
    wait_for(lambda: "to log in" in session.stderr)
    session.process.kill()
    assert status() == "needs login"
    assert "`moorline login web --policy " in project.cli("status").stdout

    assert project.cli("login", "web", env={"BROWSER": BROWSER}).returncode == 0
    assert status() == "guarded"
    assert where(hosts.session(project, hosts.servers(file)["web"])) == server.address


def test_init_does_not_take_a_url_that_mentions_login_for_a_server_that_wants_one(project, server):
    file = hosts.write(project, hosts.CURSOR, {"web": {"url": f"{server.origin()}/login/events"}})
    server.intercept(
        lambda exchange: (
            (exchange.command, exchange.route) == ("GET", "/login/events") and server.serve_stream(exchange)
        )
    )
    hosts.init(project)
    assert where(hosts.session(project, hosts.servers(file)["web"])) == server.address
