"""Event streams: the GET stream, resumption, and replies that come another way."""

import json
import threading
import time

import pytest
from support import wait_for
from support.remote import failure, where
from support.web import error, event, on_call, serve_get_stream


def test_an_untidy_event_stream(web, remote):
    server = web()

    @on_call(server)
    def _(exchange):
        exchange.stream("\ufeffid: 1\r\ndata:\r\n\r", "\n: ping\r\n\r\nevent: other\r\ndata: x\r\n\r\n")
        lines = json.dumps(exchange.text("whole"), indent=1).splitlines()
        exchange.write(*(f"data: {line}\r\n" for line in lines), "\r", "\n")

    assert where(remote(server.url()).session()) == "whole"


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
            exchange.stream("id: a\nretry: 300\ndata:\n\n", "id: lost\n" + event(call["reply"])[:-3])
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
