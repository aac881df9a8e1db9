"""The two HTTP transports against servers that are slow, odd or faulty."""

import json
import threading
import time

import pytest
from support import EVERYTHING, STATELESS, free_port, text, wait_for
from support.remote import both_transports, failure, where, where_at_once
from support.web import PATHS, event


def on_call(server):
    """Decorates a handler that takes over `tools/call`."""
    return lambda handler: server.intercept(lambda exchange: exchange.method == "tools/call" and handler(exchange))


def test_headers_of_a_session(web, remote):
    server = web()
    session = remote(server.url() + "?team=1", headers={"Authorization": "Bearer ${TOKEN}"}).session(TOKEN="t")
    where(session)
    session.close()
    [session_id] = server.sessions
    first, *later = server.seen
    assert "Mcp-Session-Id" not in first.headers and later[-1].command == "DELETE"
    for seen in later:
        assert (seen.headers["Mcp-Session-Id"], seen.headers["MCP-Protocol-Version"]) == (session_id, "2025-11-25")
    for seen in server.seen:
        assert (seen.path, seen.headers["Authorization"]) == ("/mcp?team=1", "Bearer t")
        assert seen.headers["User-Agent"].startswith("moorline/")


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


def test_an_untidy_event_stream(web, remote):
    server = web()

    @on_call(server)
    def _(exchange):
        exchange.stream("\ufeffid: 1\r\ndata:\r\n\r", "\n: ping\r\n\r\nevent: other\r\ndata: x\r\n\r\n")
        lines = json.dumps(exchange.text("whole"), indent=1).splitlines()
        exchange.write(*(f"data: {line}\r\n" for line in lines), "\r", "\n")

    assert where(remote(server.url()).session()) == "whole"


@pytest.mark.parametrize("form", ["body", "event", "sse"])
def test_a_large_result_arrives_whole_unless_it_is_over_the_limit(web, remote, form):
    server, large = web(), "x" * (5 << 20)

    @on_call(server)
    def _(exchange):
        if form == "sse":
            server.sessions[exchange.query["id"]].put(event(exchange.text(large)))
            exchange.send(202)
        elif form == "event":
            exchange.stream(event(exchange.text(large)))
        else:
            exchange.send(200, exchange.text(large))

    entry = remote(server.url("sse" if form == "sse" else "http"))
    assert where(entry.session()) == large
    limited = entry.session("--max-message", str(1 << 20))
    assert "over the limit" in failure(limited)
    assert "result" in limited.request("tools/list")


@pytest.mark.parametrize(("get", "notification"), [(405, 202), (400, 204), (404, 200), ("hang", 202)])
def test_no_get_stream_and_any_acknowledgement(web, remote, get, notification):
    server = web()

    @server.intercept
    def _(exchange):
        if exchange.command == "GET":
            exchange.wait_for_client_to_leave() if get == "hang" else exchange.send(get)
        elif exchange.method == "notifications/initialized":
            exchange.send(notification)

    session = remote(server.url()).session()
    wait_for(lambda: server.received("GET"))
    assert where(session) == server.address
    assert len(server.received("initialize")) == 1


def test_the_get_stream_is_reopened_where_it_ended(web, remote):
    server = web()

    @server.intercept
    def _(exchange):
        if exchange.command == "GET" and exchange.headers["Last-Event-ID"] == "7":
            exchange.stream(event({"jsonrpc": "2.0", "method": "notifications/resources/list_changed"}))
            exchange.wait_for_client_to_leave()
        elif exchange.command == "GET":
            exchange.stream("id: 7\nretry: 50\ndata:\n\n")

    assert remote(server.url()).session().receive()["method"] == "notifications/resources/list_changed"


def test_a_cut_stream_resumes_after_retry(web, remote):
    server, call = web(), {}

    @server.intercept
    def _(exchange):
        if exchange.method == "tools/call":
            call.update(reply=exchange.text("resumed"), cut=time.monotonic())
            exchange.stream("id: a\nretry: 300\ndata:\n\n", 'id: lost\ndata: {"half')
        elif exchange.headers["Last-Event-ID"] == "a":
            call["waited"] = time.monotonic() - call["cut"]
            exchange.stream("id: b\ndata:\n\n")
        elif exchange.headers["Last-Event-ID"] == "b":
            exchange.stream(event(call["reply"]))

    assert where(remote(server.url()).session()) == "resumed"
    assert call["waited"] >= 0.3
    assert len(server.received("tools/call")) == 1


def test_resuming_is_given_up_after_three_failures(web, remote):
    server = web()
    on_call(server)(lambda exchange: exchange.stream("id: a\nretry: 1\n\n"))
    server.intercept(lambda exchange: exchange.headers["Last-Event-ID"] and exchange.send(503))
    assert "may have run" in failure(remote(server.url()).session())
    assert [seen.headers["Last-Event-ID"] for seen in server.seen].count("a") == 3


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


@both_transports
def test_a_forgotten_session_gets_one_new_handshake(web, remote, kind):
    server, ran = web(), []
    session = remote(server.url(kind)).session()
    where(session)
    reply = server.reply
    server.reply = lambda exchange: ran.append(exchange.method) or reply(exchange)
    server.sessions.clear()
    # Over SSE, calls in flight when the stream ends fail: their replies would have come on it.
    count = 5 if kind == "http" else 1
    assert where_at_once(session, count) == [server.address] * count
    assert (ran.count("initialize"), ran.count("tools/call")) == (1, count)


@both_transports
def test_a_real_server_that_restarts_between_two_calls(project, remote, kind):
    port = free_port()
    command = ["node", EVERYTHING, "sse" if kind == "sse" else "streamableHttp"]
    server = project.serve(command, port, {"PORT": str(port)})
    session = remote(f"http://127.0.0.1:{port}{PATHS[kind]}").session()
    assert "before" in text(session.call("echo", {"message": "before"}))
    server.kill()
    server.wait()
    project.serve(command, port, {"PORT": str(port)})
    assert "after" in text(session.call("echo", {"message": "after"}))


@both_transports
def test_the_new_handshake_is_checked_like_the_first(web, remote, kind):
    server = web()
    session = remote(server.url(kind), entry={"server_name": "web"}).session()
    where(session)
    server.sessions.clear()
    server.name = "impostor"
    assert "ServerIdentityError" in failure(session)
    [new_session] = server.sessions
    assert not any(new_session in seen.path + str(seen.headers) for seen in server.received("tools/call"))


def test_a_lost_sse_stream_fails_open_calls_and_the_next_reconnects(web, remote):
    server = web()
    on_call(server)(lambda exchange: exchange.send(202))
    session = remote(server.url("sse")).session()
    call = session.start("tools/call", {"name": "where"})
    wait_for(lambda: server.received("tools/call"))
    server.interceptors.clear()
    server.drop_connections()
    assert "error" in session.reply_to(call)
    assert where(session) == server.address
    assert (len(server.received("initialize")), len(server.received("tools/call"))) == (2, 2)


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
