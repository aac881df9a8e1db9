"""Certificate validation, key pins and client certificates."""

import json

import pytest
from support.pki import Certificate
from support.remote import both_transports, where


@pytest.fixture
def authority(tmp_path):
    return Certificate(tmp_path, "ca")


@both_transports
def test_a_private_authority_is_trusted_only_when_named(web, remote, authority, kind):
    server = web(tls=authority.issue("localhost").server())
    names = []
    server.tls.sni_callback = lambda _, name, __: names.append(name)
    url = server.url(kind, "localhost")

    refused = remote(url).call()
    assert refused.returncode == 3 and "`ca_file`" in refused.stderr
    assert server.seen == []

    assert remote(url).call(SSL_CERT_FILE=str(authority.path)).returncode == 0
    authority.path.write_bytes(b"\xef\xbb\xbf" + authority.path.read_bytes().replace(b"\n", b"\r\n"))
    assert remote(url, ca_file=str(authority.path)).call().returncode == 0
    assert set(names) == {"localhost"}


def test_a_self_signed_certificate_in_ssl_cert_file(web, remote, tmp_path, authority):
    certificate = Certificate(tmp_path, "localhost")
    server = web(tls=certificate.server())
    entry = remote(server.url(host="localhost"))
    assert (entry.call(SSL_CERT_FILE=str(authority.path)).returncode, server.seen) == (3, [])
    assert entry.call(SSL_CERT_FILE=str(certificate.path)).returncode == 0


@pytest.mark.parametrize("self_signed", [False, True])
@pytest.mark.parametrize(
    ("name", "days", "complaint"),
    [("localhost", 1, None), ("other.test", 1, "not valid for"), ("localhost", -1, "expired")],
)
def test_name_and_dates_are_checked(web, remote, tmp_path, authority, self_signed, name, days, complaint):
    certificate = Certificate(tmp_path, name, None if self_signed else authority, days)
    server = web(tls=certificate.server())
    result = remote(server.url(host="localhost"), ca_file=str((certificate if self_signed else authority).path)).call()
    if complaint:
        assert result.returncode == 3 and complaint in result.stderr
        assert server.seen == []
    else:
        assert result.returncode == 0, result.stderr


def test_another_self_signed_certificate_is_refused(web, remote, tmp_path):
    server = web(tls=Certificate(tmp_path, "localhost").server())
    result = remote(server.url(host="localhost"), ca_file=str(Certificate(tmp_path, "localhost").path)).call()
    assert result.returncode == 3 and server.seen == []


def test_a_key_pin_is_checked_on_top_of_validation(web, remote, authority):
    certificate = authority.issue("localhost")
    server = web(tls=certificate.server())
    url, ca_file = server.url(host="localhost"), str(authority.path)

    wrong_key = remote(url, ca_file=ca_file, pin_spki=[authority.pin()]).call()
    assert wrong_key.returncode == 3 and certificate.pin() in wrong_key.stderr
    assert remote(url, pin_spki=[certificate.pin()]).call().returncode == 3
    assert server.seen == []

    assert remote(url, ca_file=ca_file, pin_spki=[authority.pin(), certificate.pin()]).call().returncode == 0


def test_a_client_certificate(web, remote, authority):
    server = web(tls=authority.issue("localhost").server(clients_of=authority))
    url, ca_file, client = server.url(host="localhost"), str(authority.path), authority.issue("client")
    assert remote(url, ca_file=ca_file).call().returncode == 1
    assert server.seen == []

    keys = {"ca_file": ca_file, "client_cert": str(client.path)}
    mismatched = remote(url, **keys, client_key=str(authority.key_path)).call()
    assert mismatched.returncode == 2 and "does not fit `client_cert`" in mismatched.stderr
    assert remote(url, **keys, client_key=str(client.key_path)).call().returncode == 0


@pytest.mark.parametrize("content", [None, "not PEM"])
def test_an_unusable_ca_file_is_named(web, remote, tmp_path, authority, content):
    if content:
        (tmp_path / "roots.pem").write_text(content)
    server = web(tls=authority.issue("localhost").server())
    result = remote(server.url(host="localhost"), ca_file=str(tmp_path / "roots.pem")).call()
    assert result.returncode == 2 and "roots.pem as `ca_file`" in result.stderr
    assert server.connections == []


def test_node_extra_ca_certs_adds_authorities(web, remote, authority, tmp_path):
    server = web(tls=authority.issue("localhost").server())
    entry = remote(server.url(host="localhost"))
    assert (entry.call(NODE_EXTRA_CA_CERTS=str(tmp_path / "absent.pem")).returncode, server.seen) == (3, [])
    assert entry.call(NODE_EXTRA_CA_CERTS=str(authority.path)).returncode == 0


def test_a_body_may_end_with_a_connection_that_tls_did_not_close(web, remote, authority):
    server = web(tls=authority.issue("localhost").server())

    @server.intercept
    def _(exchange):
        if exchange.method == "tools/call":
            exchange.start(200, {"Content-Type": "application/json", "Connection": "close"})
            exchange.write(json.dumps(exchange.text("whole")))

    assert where(remote(server.url(host="localhost"), ca_file=str(authority.path)).session()) == "whole"
