"""Where a server may send the client next: redirects and `endpoint` events."""

import pytest
from support.pki import Certificate
from support.remote import both_transports, failure, where
from support.web import PATHS


def redirect(server, route, location, status=307):
    @server.intercept
    def _(exchange):
        if exchange.route == route:
            exchange.send(status, headers={"Location": location})


@both_transports
@pytest.mark.parametrize("status", [301, 302, 307, 308])
def test_a_redirect_within_the_origin_keeps_method_body_and_headers(web, remote, kind, status):
    server = web()
    redirect(server, PATHS[kind], PATHS[kind] + "/", status)
    assert where(remote(server.url(kind), headers={"X-Key": "k"}).session()) == server.address
    assert {seen.headers["X-Key"] for seen in server.seen} == {"k"}


@both_transports
def test_a_redirect_off_the_origin_is_refused(web, remote, kind):
    server, other = web(), web()
    redirect(server, PATHS[kind], other.url(kind) + "?key=hunter2")
    entry = remote(server.url(kind))
    result = entry.call()
    assert result.returncode == 3 and other.url(kind) in result.stderr
    assert other.connections == []
    log = entry.cli("audit", "--json").stdout
    assert "outside its origin" in log and "hunter2" not in log + result.stderr


def test_a_downgrade_is_refused_with_the_url_to_use(web, remote, tmp_path):
    certificate = Certificate(tmp_path, "localhost")
    server, plain = web(tls=certificate.server()), web()
    redirect(server, "/mcp", plain.url(host="localhost") + "/")
    result = remote(server.url(host="localhost"), ca_file=str(certificate.path)).call()
    assert result.returncode == 3 and f"Use {server.url(host='localhost')}/ " in result.stderr
    assert plain.connections == []


def test_an_upgrade_to_another_port_is_followed_without_credentials(web, remote, tmp_path):
    certificate = Certificate(tmp_path, "localhost")
    plain, secure = web(), web(tls=certificate.server())
    redirect(plain, "/mcp", secure.url(host="localhost"))
    entry = remote(plain.url(host="localhost"), ca_file=str(certificate.path), headers={"X-Key": "k"})
    assert entry.call().returncode == 0
    assert secure.received("tools/call") and not any("X-Key" in seen.headers for seen in secure.seen)


def test_a_loop_ends_after_five_redirects(web, remote):
    server = web()
    redirect(server, "/mcp", "/mcp")
    assert "more than 5 times" in remote(server.url()).call().stderr
    assert len(server.received("initialize")) == 6


def test_a_call_that_gets_see_other_is_not_posted_again(web, remote):
    server = web()
    session = remote(server.url()).session()
    where(session)
    redirect(server, "/mcp", "/mcp/", 303)
    assert "303" in failure(session)
    assert len(server.received("tools/call")) == 2


def test_an_endpoint_may_be_a_url_of_the_origin_and_no_other(web, remote):
    server, other = web(), web()
    server.endpoint = f"{other.origin()}/messages"
    result = remote(server.url("sse")).call()
    assert result.returncode == 3 and other.origin() in result.stderr
    assert other.connections == []
    server.endpoint = f"{server.origin()}/messages"
    assert remote(server.url("sse")).call().returncode == 0


def test_a_missing_endpoint_is_named_as_resolved(web, remote):
    server = web()
    server.endpoint = "/gone/"
    result = remote(f"{server.origin()}/team/sse").call()
    assert result.returncode == 1 and f"{server.origin()}/gone/ answered 404" in result.stderr
