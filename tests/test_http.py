"""The two HTTP transports against servers that are slow, odd or faulty."""

import gzip
import json
import os
import queue
import sys
import threading
import time
import zlib
from pathlib import Path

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


def error(exchange, message, code=-32002):
    return {"jsonrpc": "2.0", "id": exchange.rpc["id"], "error": {"code": code, "message": message}}


OWN_REPLIES = {
    "result": (lambda exchange: exchange.send(404, exchange.text("ran")), "ran"),
    "large result": (lambda exchange: exchange.send(404, exchange.text("ran" + " " * (2 << 20))), "ran"),
    "error": (lambda exchange: exchange.send(404, error(exchange, "No such file")), "No such file"),
    "about a session": (lambda exchange: exchange.send(404, error(exchange, "Session not found")), "Session not found"),
    "400": (lambda exchange: exchange.send(400, error(exchange, "Invalid session ID")), "Invalid session ID"),
    "event": (
        lambda exchange: exchange.send(
            404, event(exchange.text("ran")).encode(), {"Content-Type": "text/event-stream"}
        ),
        "ran",
    ),
    "cut": (lambda exchange: exchange.start(404, {"Content-Length": 9}) or exchange.hang_up(), "404"),
}


@both_transports
@pytest.mark.parametrize("form", OWN_REPLIES)
def test_an_error_status_with_the_calls_own_reply_is_the_reply(web, remote, kind, form):
    server = web()
    answer, expected = OWN_REPLIES[form]
    on_call(server)(answer)
    reply = remote(server.url(kind)).session().request("tools/call", {"name": "where"})
    assert expected in (text(reply["result"]) if expected == "ran" else reply["error"]["message"])
    assert (len(server.received("tools/call")), len(server.received("initialize"))) == (1, 1)


@pytest.mark.parametrize(("words", "is_sent_again"), [("Session not found", True), ("It has lapsed", False)])
def test_a_server_that_echoes_the_id_for_a_lost_session_gets_a_new_one(web, remote, words, is_sent_again):
    server = web()
    session = remote(server.url()).session()
    where(session)
    [lost] = server.sessions

    @server.intercept
    def _(exchange):
        if exchange.headers["Mcp-Session-Id"] == lost and "id" in exchange.rpc:
            exchange.send(404, error(exchange, words, -32001))

    if not is_sent_again:
        assert failure(session) == words
    assert where(session) == server.address
    assert len(server.received("initialize")) == 2


@both_transports
def test_cookies_keep_the_session_on_its_node(web, remote, kind):
    server = web()

    @server.intercept
    def _(exchange):
        if len(server.seen) == 1:
            exchange.extra_headers = [("Set-Cookie", "node=7; Path=/; HttpOnly"), ("Set-Cookie", "far=1; Path=/x")]
        elif exchange.headers["Cookie"] != "mine=1; node=7":
            exchange.send(404)

    assert where(remote(server.url(kind), headers={"Cookie": "mine=1"}).session()) == server.address
    assert len(server.received("initialize")) == 1


def serve_get_stream(server):
    """Gives `server` a GET stream, and returns its queue of events. `None` ends the stream."""
    outbox = queue.Queue()

    @server.intercept
    def _(exchange):
        if exchange.command == "GET" and exchange.headers["Mcp-Session-Id"] in server.sessions:
            exchange.stream("retry: 20\n\n")
            while chunk := outbox.get():
                exchange.write(chunk)
        elif exchange.command == "GET":
            exchange.send(404)

    return outbox


ACCEPTANCES = {
    "202": lambda exchange: exchange.send(202, b"Accepted"),
    "empty 200": lambda exchange: exchange.send(200),
    "empty stream": lambda exchange: exchange.stream(),
    "none": lambda exchange: exchange.wait_for_client_to_leave(),
}


@pytest.mark.parametrize("acceptance", ACCEPTANCES)
@pytest.mark.parametrize("delay", [0, 0.2])
def test_a_reply_on_the_get_stream_is_delivered(web, remote, acceptance, delay):
    server = web()
    outbox = serve_get_stream(server)

    @server.intercept
    def _(exchange):
        if exchange.method in ("tools/list", "tools/call"):
            threading.Timer(delay, outbox.put, [event(server.reply(exchange))]).start()
            ACCEPTANCES[acceptance](exchange)

    assert where(remote(server.url()).session()) == server.address


def test_an_accepted_call_fails_when_the_get_stream_is_gone(web, remote):
    server = web()
    outbox = serve_get_stream(server)

    @on_call(server)
    def _(exchange):
        exchange.send(202)
        wait_for(lambda: server.received("GET"))
        server.interceptors.clear()
        outbox.put(None)

    assert "may have run" in failure(remote(server.url()).session())


@pytest.mark.parametrize("is_gone", [True, False])
def test_a_404_on_the_get_stream_ends_only_a_session_that_is_gone(web, remote, is_gone):
    server = web()
    outbox = serve_get_stream(server)
    session = remote(server.url()).session()
    where(session)
    wait_for(lambda: server.received("GET"))
    if is_gone:
        server.sessions.clear()
    else:
        server.interceptors.insert(0, lambda exchange: exchange.command == "GET" and exchange.send(404))
    outbox.put(None)
    wait_for(lambda: server.received("ping"))
    assert where(session) == server.address
    assert len(server.received("initialize")) == 1 + is_gone


def test_the_get_stream_goes_on_without_an_event_id_that_is_refused(web, remote):
    server = web()

    @server.intercept
    def _(exchange):
        if exchange.headers["Last-Event-ID"]:
            exchange.send(400)
        elif exchange.command == "GET" and len(server.received("GET")) == 1:
            exchange.stream("id: 7\nretry: 20\ndata:\n\n")
        elif exchange.command == "GET":
            exchange.stream(event({"jsonrpc": "2.0", "method": "notifications/resources/list_changed"}))

    assert remote(server.url()).session().receive()["method"] == "notifications/resources/list_changed"


def stored_brotli(data):
    """Brotli without compression: a header with the length, the bytes, and an empty last block."""
    return ((len(data) - 1) << 4 | 1 << 20).to_bytes(3, "little") + data + b"\x03"


ENCODINGS = [
    ("gzip", gzip.compress),
    ("deflate", zlib.compress),
    ("deflate", lambda data: zlib.compress(data)[2:-4]),
    ("br", stored_brotli),
    ("br, GZIP", lambda data: gzip.compress(stored_brotli(data))),
    ("utf-8", lambda data: data),
    ("gzip", lambda data: data),
]


@pytest.mark.parametrize(("name", "encode"), ENCODINGS)
def test_a_body_that_is_compressed_unasked_is_decoded(web, remote, name, encode):
    server, long = web(), os.urandom(20_000).hex()
    headers = {"Content-Encoding": name}
    on_call(server)(lambda exchange: exchange.send(200, encode(json.dumps(exchange.text(long)).encode()), headers))
    assert where(remote(server.url()).session()) == long


def test_an_event_of_a_compressed_stream_does_not_wait_for_the_next(web, remote):
    server, long = web(), "x" * 300_000

    @on_call(server)
    def _(exchange):
        exchange.start(200, {"Content-Type": "text/event-stream", "Content-Encoding": "gzip", "Connection": "close"})
        encoder = zlib.compressobj(wbits=31)
        exchange.wfile.write(encoder.compress(event(exchange.text(long)).encode()) + encoder.flush(zlib.Z_SYNC_FLUSH))
        exchange.wait_for_client_to_leave()

    assert where(remote(server.url()).session()) == long


@pytest.mark.parametrize(
    ("body", "complaint"),
    [(gzip.compress(b" " * (1 << 20)) * 4000, "over the limit"), (b"\x1f is not gzip", "decompressed")],
    ids=["4 GB", "broken"],
)
def test_a_compressed_body_that_is_too_large_or_broken_fails_its_call(web, remote, body, complaint):
    server = web()
    on_call(server)(lambda exchange: exchange.send(200, body, {"Content-Encoding": "gzip"}))
    session = remote(server.url()).session("--max-message", str(1 << 20))
    assert complaint in failure(session)
    assert "result" in session.request("tools/list")


@both_transports
@pytest.mark.parametrize(
    ("status", "headers"),
    [(503, {"Retry-After": "0"}), (429, {"Retry-After": "Thu, 01 Jan 2015 00:00:00 GMT"}), (502, {})],
)
def test_a_server_that_is_unavailable_at_first_is_tried_again(web, remote, kind, status, headers):
    server = web()
    server.intercept(lambda exchange: len(server.seen) <= 2 and exchange.send(status, headers=headers))
    assert where(remote(server.url(kind)).session()) == server.address


@pytest.mark.parametrize(
    ("method", "pause", "count"), [("initialize", 0, 4), ("initialize", 3600, 1), ("tools/call", 0, 1)]
)
def test_retries_are_few_and_never_of_a_call(web, remote, method, pause, count):
    server = web()
    server.intercept(lambda exchange: exchange.method == method and exchange.send(503, headers={"Retry-After": pause}))
    result = remote(server.url()).call()
    assert result.returncode == 1 and "503" in result.stderr
    assert len(server.received(method)) == count


def test_three_empty_streams_in_a_row_fail_the_request(web, remote):
    server = web()
    on_call(server)(lambda exchange: exchange.stream("id: a\nretry: 1\n\n"))
    server.intercept(lambda exchange: exchange.headers["Last-Event-ID"] and exchange.stream())
    assert "may have run" in failure(remote(server.url()).session())
    assert [seen.headers["Last-Event-ID"] for seen in server.seen].count("a") >= 3


def test_a_stream_that_moves_on_may_be_resumed_often(web, remote):
    server, replies = web(), []

    @server.intercept
    def _(exchange):
        if exchange.method == "tools/call":
            replies.append(exchange.text("done"))
            exchange.stream("id: 0\nretry: 1\n\n")
        elif last := exchange.headers["Last-Event-ID"]:
            exchange.stream(event(replies[0]) if last == "6" else f"id: {int(last) + 1}\n\n")

    assert where(remote(server.url()).session()) == "done"


@pytest.mark.parametrize("wrong_id", [None, "other"])
def test_a_reply_with_a_wrong_id_counts_only_if_no_better_one_follows(web, remote, wrong_id):
    server, script = web(), []
    on_call(server)(lambda exchange: exchange.stream(*map(event, script.pop()(exchange))))
    session = remote(server.url()).session()
    script.append(lambda exchange: [{**exchange.text("only"), "id": wrong_id}])
    assert where(session) == "only"
    script.append(lambda exchange: [{**error(exchange, "only"), "id": wrong_id}])
    assert failure(session) == "only"
    script.append(lambda exchange: [{**error(exchange, "stray"), "id": wrong_id}, exchange.text("real")])
    assert where(session) == "real"


def test_a_session_id_that_comes_late_is_used(web, remote):
    server = web()

    @server.intercept
    def _(exchange):
        if exchange.method == "initialize":
            exchange.send(200, server.reply(exchange), {"Mcp-Session-Id": ""})
        elif exchange.method == "notifications/initialized" and "Mcp-Session-Id" not in exchange.headers:
            exchange.send(202, headers={"Mcp-Session-Id": server.new_session()})

    where(remote(server.url()).session())
    assert [seen.headers["Mcp-Session-Id"] for seen in server.received("tools/call")] == list(server.sessions)


def peak_megabytes(process):
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) >> 10


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
@pytest.mark.parametrize("form", ["body", "event"])
def test_large_replies_wait_in_their_sockets_while_the_client_does_not_read(web, remote, form):
    server, count, large = web(), 40, b"x" * (8 << 20)
    all_in, sent = threading.Barrier(count), []
    session = remote(server.url()).session()
    where(session)

    @on_call(server)
    def _(exchange):
        reply = event(exchange.text("@")) if form == "event" else json.dumps(exchange.text("@"))
        before, after = reply.encode().split(b"@")
        all_in.wait(30)
        exchange.start(200, {"Content-Type": "text/event-stream" if form == "event" else "", "Connection": "close"})
        for piece in [before, large, after]:
            exchange.wfile.write(piece)
        sent.append(time.monotonic())

    session.lines.maxsize = 1
    for _ in range(count):
        session.start("tools/call", {"name": "where"})
    wait_for(lambda: sent and time.monotonic() - sent[-1] > 2)
    assert len(sent) < count
    assert all(len(session.receive_line()) > len(large) for _ in range(count))
    assert peak_megabytes(session.process) < 240


def test_stalled_notifications_hold_a_call_back_together_and_not_in_turn(web, remote):
    server = web()
    stalled = "notifications/roots/list_changed"
    server.intercept(lambda exchange: exchange.method == stalled and exchange.wait_for_client_to_leave())
    session = remote(server.url()).session()
    # In turn they would take 25 minutes, far beyond the time that a reply is waited for.
    for _ in range(100):
        session.send({"method": stalled})
    assert where(session) == server.address


@pytest.mark.parametrize("valid", ["first", "latest"])
def test_a_server_that_sends_another_session_id_with_each_reply(web, remote, valid):
    server = web()

    @server.intercept
    def _(exchange):
        if exchange.method in ("tools/list", "tools/call") and exchange.headers["Mcp-Session-Id"] in server.sessions:
            if valid == "latest":
                server.sessions.clear()
            exchange.send(
                200, server.reply(exchange), {"Mcp-Session-Id": server.new_session() if valid == "latest" else "x"}
            )

    session = remote(server.url()).session()
    assert [where(session) for _ in range(3)] == [server.address] * 3
    assert (len(server.received("initialize")), len(server.received("tools/call"))) == (1, 3 + (valid == "latest"))


@both_transports
@pytest.mark.parametrize("method", ["notifications/initialized", "resources/list"])
def test_a_404_for_a_method_that_the_server_lacks_leaves_the_session_alone(web, remote, kind, method):
    server = web()
    server.intercept(lambda exchange: exchange.method == method and exchange.send(404))
    session = remote(server.url(kind)).session()
    assert "error" in session.request("resources/list")
    assert where(session) == server.address
    assert len(server.received("initialize")) == 1


def test_the_get_stream_gives_way_on_a_server_that_takes_one_request_at_a_time(web, remote):
    server, only_thread = web(), threading.Lock()

    @server.intercept
    def _(exchange):
        with only_thread:
            if exchange.method == "initialize":
                exchange.send(200, server.reply(exchange))
            elif exchange.command == "GET":
                exchange.stream(event({"jsonrpc": "2.0", "method": "notifications/resources/list_changed"}))
                exchange.wait_for_client_to_leave()

    session = remote(server.url()).session()
    assert session.receive()["method"] == "notifications/resources/list_changed"
    assert where(session) == server.address


def test_a_reply_on_the_sse_stream_outweighs_a_gateways_error(web, remote):
    server = web()

    @on_call(server)
    def _(exchange):
        exchange.send(504)
        time.sleep(0.2)
        server.sessions[exchange.query["id"]].put(event(exchange.text("late")))

    assert where(remote(server.url("sse")).session()) == "late"


def test_a_last_event_without_its_blank_line(web, remote):
    server = web()
    on_call(server)(lambda exchange: exchange.stream(event(exchange.text("whole")).rstrip()))
    assert where(remote(server.url()).session()) == "whole"


@pytest.mark.parametrize("on_stream", [True, False])
def test_a_reply_in_the_body_of_an_sse_post_counts_only_without_one_on_the_stream(web, remote, on_stream):
    server = web()

    @on_call(server)
    def _(exchange):
        exchange.send(200, exchange.text("body"))
        if on_stream:
            server.sessions[exchange.query["id"]].put(event(exchange.text("stream")))

    assert where(remote(server.url("sse")).session()) == ("stream" if on_stream else "body")
