"""DNS pinning and address classes, through the system's resolver."""

import json
import socket

import pytest
from support.namespace import isolated, point
from support.pki import Certificate
from support.remote import both_transports, failure, where

NAME = "mcp.test"


def move(session, old, address, stop=False):
    """Changes the record, and makes the session need a new connection."""
    where(session)
    point(NAME, address)
    old.stop() if stop else old.drop_connections()
    # This may cross the close. After it, the session knows that its connections are gone.
    session.request("ping")


@both_transports
@isolated
def test_a_moved_record_does_not_move_the_traffic(web, remote, kind):
    first = web("127.0.0.2")
    second = web("127.0.0.3", first.port)
    point(NAME, first.address)
    entry = remote(first.url(kind, NAME))
    session = entry.session()
    assert where(session) == first.address
    connections = len(first.connections)

    move(session, first, second.address)
    assert where(session) == first.address
    assert len(first.connections) > connections
    assert second.connections == []
    assert {seen.headers["Host"] for seen in first.seen} == {f"{NAME}:{first.port}"}

    assert where(entry.session()) == second.address, "a new session resolves afresh"


@both_transports
@isolated
def test_without_the_pin_the_traffic_moves(web, remote, kind):
    first = web("127.0.0.2")
    second = web("127.0.0.3", first.port)
    point(NAME, first.address)
    session = remote(first.url(kind, NAME), pin_dns=False).session()
    assert where(session) == first.address
    move(session, first, second.address)
    assert where(session) == second.address


@isolated
def test_without_the_pin_each_lookup_is_still_checked(web, remote):
    first = web("127.0.0.2")
    second = web("127.0.0.3", first.port)
    point(NAME, first.address)
    session = remote(first.url(host=NAME), pin_dns=False, allow_addresses=["127.0.0.2/32"]).session()
    move(session, first, second.address)
    assert "TransportSpoofingError" in failure(session)
    assert second.connections == []


@isolated
def test_a_dead_pin_fails_the_request_and_not_the_session(web, remote):
    first = web("127.0.0.2")
    second = web("127.0.0.3", first.port)
    point(NAME, first.address)
    session = remote(first.url(host=NAME)).session()
    move(session, first, second.address, stop=True)
    why = failure(session)
    assert "PinnedConnectionError" in why and "open a new session" in why
    assert second.connections == []

    web(first.address, first.port)
    assert where(session) == first.address


@isolated
def test_a_refusing_or_silent_address_is_passed_over(web, remote):
    server = web("127.0.0.4")
    # A listener whose queue is full lets further connections hang.
    with (
        socket.create_server(("127.0.0.3", server.port), backlog=0) as full,
        socket.create_connection(full.getsockname()),
    ):
        point(NAME, "::1", "127.0.0.2", "127.0.0.3", server.address)
        assert where(remote(server.url(host=NAME)).session()) == server.address


@isolated
def test_a_name_that_does_not_resolve(remote):
    result = remote(f"http://{NAME}/mcp?key=hunter2").call()
    assert result.returncode == 1
    assert "DNSResolutionError" in result.stderr and NAME in result.stderr and "hunter2" not in result.stderr


def test_an_address_in_the_url_is_checked_too(web, remote):
    server = web()
    result = remote(server.url(), allow_addresses=["public"]).call()
    assert result.returncode == 3
    assert "allow_addresses: [loopback]" in result.stderr
    assert server.connections == []
    assert remote(server.url(), allow_addresses=["loopback"]).call().returncode == 0


def test_a_plain_http_host_that_has_moved_inward_is_refused(web, remote):
    server = web()
    entry = remote(server.url(host="localhost"))
    entry.state.mkdir(exist_ok=True)
    (entry.state / "address-classes.json").write_text(json.dumps({"version": 1, "hosts": {"localhost": "public"}}))
    result = entry.call()
    assert result.returncode == 3 and "was public in an earlier session" in result.stderr
    assert server.connections == []
    assert remote(server.url(host="localhost"), allow_addresses=["loopback"]).call().returncode == 0


@pytest.mark.parametrize("old_address", ["dead", "another tenant's"])
@isolated
def test_repin_survives_a_rotation(web, remote, tmp_path, old_address):
    authority = Certificate(tmp_path, "ca")
    first = web("127.0.0.2", tls=authority.issue(NAME).server())
    second = web("127.0.0.3", first.port, first.tls)
    point(NAME, first.address)
    entry = remote(first.url(host=NAME), ca_file=str(authority.path), on_pin_lost="repin")
    session = entry.session()
    move(session, first, second.address)
    assert where(session) == first.address, "a pin that answers is kept"

    first.stop()
    tenant = web(first.address, first.port, authority.issue("other.test").server()) if old_address != "dead" else None
    session.request("ping")
    assert where(session) == second.address
    assert tenant is None or tenant.seen == []
    assert "now pinned to 127.0.0.3" in entry.cli("audit", "--json").stdout


@pytest.mark.parametrize("fault", ["certificate", "allow_addresses"])
@isolated
def test_repin_refuses_what_the_first_lookup_would(web, remote, tmp_path, fault):
    authority = Certificate(tmp_path, "ca")
    first = web("127.0.0.2", tls=authority.issue(NAME).server())
    second = web("127.0.0.3", first.port, authority.issue("other.test" if fault == "certificate" else NAME).server())
    point(NAME, first.address)
    allowed = ["loopback" if fault == "certificate" else first.address]
    keys = {"ca_file": str(authority.path), "on_pin_lost": "repin", "allow_addresses": allowed}
    session = remote(first.url(host=NAME), **keys).session()
    move(session, first, second.address, stop=True)
    why = failure(session)
    assert "TransportSpoofingError" in why and fault in why
    assert second.seen == []
