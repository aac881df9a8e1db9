"""Tunnels through proxies.

Loopback is never proxied and tests dial nothing else, so here the proxy alone knows the server's name.
The tunnel to a pinned address is tested in crates/moorline/src/net/dial.rs.
"""

import shutil
import socket
import socketserver
import subprocess
import threading

import pytest
from support import is_listening, wait_for
from support.issuer import Issuer
from support.namespace import isolated
from support.pki import Certificate
from support.remote import BROWSER, both_transports, where

NAME = "mcp.corp.test"
PORT = 8888
PROXY = f"http://me:pass%2Dword@127.0.0.1:{PORT}"


@pytest.fixture
def proxy(tmp_path):
    """Starts tinyproxy with a hosts file of its own, and returns a reader of its log."""
    if not shutil.which("tinyproxy"):
        pytest.skip("tinyproxy is not installed")
    processes = []

    def start():
        (tmp_path / "hosts").write_text(f"127.0.0.1 {NAME}\n")
        settings = [f"Port {PORT}", "Listen 127.0.0.1", "BasicAuth me pass-word", 'LogFile "log"', "LogLevel Connect"]
        (tmp_path / "proxy.conf").write_text("\n".join(settings) + "\n")
        script = "mount --bind hosts /etc/hosts && exec tinyproxy -d -c proxy.conf"
        processes.append(subprocess.Popen(["unshare", "--mount", "sh", "-c", script], cwd=tmp_path))
        wait_for(lambda: is_listening(PORT))
        return (tmp_path / "log").read_text

    yield start
    for process in processes:
        process.kill()
        process.wait()


@both_transports
@isolated
def test_a_name_that_only_the_proxy_resolves(web, remote, proxy, tmp_path, kind):
    log, certificate = proxy(), Certificate(tmp_path, NAME)
    server = web(tls=certificate.server())
    url, ca_file = server.url(kind, NAME), str(certificate.path)

    pinned = remote(url, ca_file=ca_file).call(HTTPS_PROXY=PROXY)
    assert "DNSResolutionError" in pinned.stderr and "`pin_dns: false`" in pinned.stderr
    assert NAME not in log()

    entry = remote(url, ca_file=ca_file, pin_dns=False)
    assert "DNSResolutionError" in entry.call(HTTPS_PROXY=PROXY, NO_PROXY="x.test, .corp.test").stderr
    assert "DNSResolutionError" in entry.call(HTTP_PROXY=PROXY).stderr
    wrong_password = entry.call(HTTPS_PROXY=PROXY.replace("pass", "hunter2"))
    assert "credentials" in wrong_password.stderr and "hunter2" not in wrong_password.stderr
    assert server.connections == []

    assert where(entry.session(https_proxy=PROXY)) == server.address
    assert f"CONNECT {NAME}:{server.port} " in log()
    assert not any("Proxy-Authorization" in seen.headers for seen in server.seen)


@isolated
def test_an_https_proxy_that_refuses_the_tunnel(web, remote, tmp_path):
    certificate = Certificate(tmp_path, "localhost")
    proxy = web(tls=certificate.server())
    proxy.intercept(lambda exchange: exchange.send(403))
    entry = remote(f"http://{NAME}/mcp", ca_file=str(certificate.path), pin_dns=False)
    result = entry.call(HTTP_PROXY=proxy.origin("localhost"))
    assert result.returncode == 1 and "403" in result.stderr and "NO_PROXY" in result.stderr
    assert {(seen.command, seen.path) for seen in proxy.seen} == {("CONNECT", f"{NAME}:80")}


def test_loopback_is_never_proxied(web, remote):
    server, proxy = web(), web()
    assert remote(server.url(host="localhost")).call(HTTP_PROXY=proxy.origin()).returncode == 0
    assert proxy.connections == []


@isolated
def test_oauth_goes_through_the_proxy_and_may_not_point_inward(web, remote, proxy, tmp_path):
    log, certificate = proxy(), Certificate(tmp_path, NAME)
    server, authority = web(tls=certificate.server()), web()
    Issuer(authority, server, resource_host=NAME)
    entry = remote(server.url(host=NAME), ca_file=str(certificate.path), pin_dns=False)

    # A server whose address is unknown counts as public, and its issuer is on loopback.
    result = entry.cli("login", "web", HTTPS_PROXY=PROXY, BROWSER=BROWSER)
    assert result.returncode == 3 and "may not point inward" in result.stderr
    assert authority.connections == []
    assert "/.well-known/oauth-protected-resource" in [seen.route for seen in server.seen]
    assert f"CONNECT {NAME}:{server.port} " in log()


@isolated
def test_all_proxy_is_the_fallback(web, remote, proxy):
    log, server = proxy(), web()
    entry = remote(server.url(host=NAME), pin_dns=False)
    assert "DNSResolutionError" in entry.call(ALL_PROXY=PROXY, NO_PROXY=NAME).stderr
    assert "HTTP_PROXY" in entry.call(ALL_PROXY=PROXY, HTTP_PROXY="127.0.0.1:1").stderr
    assert server.connections == []
    assert entry.call(all_proxy=PROXY).returncode == 0
    assert f"CONNECT {NAME}:{server.port} " in log()


class Socks(socketserver.BaseRequestHandler):
    """A SOCKS 5 proxy that wants a password, and then hands the connection to `server.web`."""

    def read(self, count):
        return self.request.recv(count, socket.MSG_WAITALL)

    def read_counted(self):
        return self.read(self.read(1)[0])

    def handle(self):
        self.read(1), self.read_counted()
        self.request.sendall(b"\x05\x02")
        _, *credentials = self.read(1), self.read_counted(), self.read_counted()
        is_known = credentials == [b"me", b"pass-word"]
        self.request.sendall(bytes([1, not is_known]))
        if is_known:
            _, name, port = self.read(4), self.read_counted(), self.read(2)
            self.server.targets.add((name.decode(), int.from_bytes(port, "big")))
            self.request.sendall(b"\x05\x00\x00\x01" + bytes(6))
            self.server.web.finish_request(self.request, self.client_address)


@isolated
def test_a_socks_proxy(web, remote):
    with socketserver.ThreadingTCPServer(("127.0.0.1", PORT), Socks) as proxy:
        proxy.web, proxy.targets, proxy.daemon_threads = web(), set(), True
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        entry, address = remote(f"http://{NAME}/mcp", pin_dns=False), PROXY.replace("http", "socks5")
        refused = entry.call(ALL_PROXY=address.replace("pass", "hunter2"))
        assert "credentials" in refused.stderr and "hunter2" not in refused.stderr
        assert proxy.web.seen == []
        assert entry.call(ALL_PROXY=address).returncode == 0
        assert proxy.targets == {(NAME, 80)}
        proxy.shutdown()
