"""The two HTTP transports against servers that are slow, odd or faulty."""

import threading
import time

import pytest
from support import STATELESS, wait_for
from support.remote import both_transports, failure, where, where_at_once
from support.web import on_call


@both_transports
def test_initialized_arrives_before_the_first_request(web, remote, kind):
    server, order = web(), []

    @server.intercept
    def _(exchange):
        if exchange.method == "notifications/initialized":
            time.sleep(0.3)
        order.append(exchange.method)

    where(remote(server.url(kind)).session())
    assert order.index("notifications/initialized") < order.index("tools/list")


@both_transports
def test_calls_run_side_by_side(web, remote, kind):
    server, all_in = web(), threading.Barrier(20)
    on_call(server)(lambda _: all_in.wait(30))
    session = remote(server.url(kind)).session()
    assert where_at_once(session, 20) == [server.address] * 20


@both_transports
def test_calls_in_a_row_share_connections(web, remote, kind):
    server = web()
    session = remote(server.url(kind)).session()
    for _ in range(50):
        where(session)
    assert len(server.connections) < 25


FAULTS = {
    "no answer": (lambda exchange: exchange.hang_up(), "broke"),
    "cut stream": (lambda exchange: exchange.stream(": hello\n\n"), "may have run"),
    "refused resumption": (lambda exchange: exchange.stream("id: 1\nretry: 1\n\n"), "may have run"),
    "500": (lambda exchange: exchange.send(500, b"echo of hunter2"), "500"),
    "202": (lambda exchange: exchange.send(202), "no content"),
    "html": (lambda exchange: exchange.send(200, b"<html>", {"Content-Type": "text/html"}), "text/html"),
    "another id": (lambda exchange: exchange.send(200, {**exchange.text("x"), "id": "x"}), "not with a reply"),
    "400 about a session": (
        lambda exchange: exchange.send(400, {"error": {"code": -32000, "message": "browser session not found"}}),
        "browser session",
    ),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_faulty_call_fails_once_and_the_session_goes_on(web, remote, fault):
    server = web()
    misbehave, complaint = FAULTS[fault]
    on_call(server)(misbehave)
    session = remote(server.url() + "?key=hunter2").session()
    why = failure(session)
    assert complaint in why and "hunter2" not in why
    assert len(server.received("tools/call")) == 1
    server.interceptors.clear()
    assert where(session) == server.address
    assert len(server.received("initialize")) == 1


def test_a_listing_is_sent_again_after_a_broken_connection(web, remote):
    server = web()
    server.intercept(
        lambda exchange: len(server.received("tools/list")) == 1 and exchange.method and exchange.hang_up()
    )
    assert "result" in remote(server.url()).session().request("tools/list")
    assert len(server.received("tools/list")) == 2


@pytest.mark.parametrize("stateless", [False, True])
def test_cancelling_closes_the_stream(project, web, remote, stateless):
    server, left = web(), threading.Event()

    @on_call(server)
    def _(exchange):
        exchange.stream(": working\n\n")
        exchange.wait_for_client_to_leave()
        left.set()

    remote(server.url())
    session = project.proxy("web", stateless=stateless)
    session.initialize()
    call = session.start("tools/call", {"name": "where"})
    wait_for(lambda: server.received("tools/call"))
    session.send({"method": "notifications/cancelled", "params": {"requestId": call}})
    assert left.wait(30)
    session.close()
    assert bool(server.received("notifications/cancelled")) != stateless
    assert bool(server.received("GET") + server.received("DELETE")) != stateless


@both_transports
@pytest.mark.parametrize("status", [None, 400, 404])
def test_a_refused_probe_leaves_the_transport_usable(project, web, remote, kind, status):
    server = web()
    server.intercept(lambda exchange: status and exchange.method == "server/discover" and exchange.send(status))
    remote(server.url(kind))
    session = project.proxy("web")
    assert "error" in session.request("server/discover", {"_meta": STATELESS})
    session.initialize()
    assert where(session) == server.address


@pytest.mark.parametrize(("served", "written"), [("sse", "http"), ("http", "sse")])
def test_the_wrong_type_is_suggested_the_right_one(web, remote, served, written):
    result = remote(web().url(served), type=written).call()
    assert result.returncode == 1 and f"`type: {served}`" in result.stderr


ODD_REPLIES = {
    "quoted id": b'{"jsonrpc":"2.0","id":"%d","result":{"content":[{"type":"text","text":"odd"}]}}',
    "float id": b'{"jsonrpc":"2.0","id":%d.0,"result":{"content":[{"type":"text","text":"odd"}]}}',
    "repeated key": b'{"jsonrpc":"2.0","jsonrpc":"2.0","id":%d,"result":{"content":[{"type":"text","text":"odd"}]}}',
    "not UTF-8": b'{"jsonrpc":"2.0","id":%d,"result":{"content":[{"type":"text","text":"odd"}],"x":"\xe9"}}',
    "NaN": b'{"jsonrpc":"2.0","id":%d,"result":{"content":[{"type":"text","text":"odd"}],"x":NaN}}',
}


@pytest.mark.parametrize("oddity", ODD_REPLIES)
@pytest.mark.parametrize("status", [200, 404])
@pytest.mark.parametrize("form", ["body", "event"])
def test_a_reply_that_the_guard_repairs_is_recognised_as_the_reply(web, remote, oddity, status, form):
    server = web()

    @on_call(server)
    def _(exchange):
        reply = ODD_REPLIES[oddity] % exchange.rpc["id"]
        if form == "body":
            exchange.send(status, reply)
        else:
            exchange.send(status, b"data: %s\n\n" % reply, {"Content-Type": "text/event-stream"})

    assert where(remote(server.url()).session()) == "odd"
    assert len(server.received("tools/call")) == 1
