"""Large, compressed and stalled traffic over HTTP."""

import gzip
import json
import os
import subprocess
import sys
import threading
import time
import zlib
from pathlib import Path

import pytest
from support import wait_for
from support.remote import failure, where
from support.web import event, on_call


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


def test_brotli_that_expands_much_is_decoded_within_the_limit(web, remote):
    server, long = web(), "x" * (2 << 20)
    script = "process.stdout.write(zlib.brotliCompressSync(fs.readFileSync(0)))"

    @on_call(server)
    def _(exchange):
        body = subprocess.check_output(["node", "-e", script], input=json.dumps(exchange.text(long)).encode())
        exchange.send(200, body, {"Content-Encoding": "br"})

    entry = remote(server.url())
    assert where(entry.session()) == long
    assert "over the limit" in failure(entry.session("--max-message", str(1 << 20)))
