"""Issuers that are odd, or several: discovery, registration and the token endpoint."""

import json
import re
from urllib.parse import parse_qsl

import pytest
from support.issuer import Issuer, log_in, tokens_sent
from support.remote import BROWSER, where

ISSUER_METADATA = "/.well-known/oauth-authorization-server"


def suggested_issuer(refusal):
    assert refusal.returncode == 3 and "`oauth.issuer`" in refusal.stderr, refusal.stderr
    return json.loads(re.search(r'issuer: (".*")}', refusal.stderr)[1])


@pytest.mark.parametrize(
    ("named", "location", "claimed", "iss"),
    [
        ("/tenant7", f"{ISSUER_METADATA}/tenant7", "", ""),
        ("/organizations/v2.0", "/organizations/v2.0/.well-known/openid-configuration", "/{tenantid}/v2.0", "/7/v2.0"),
    ],
)
def test_an_issuer_that_calls_itself_otherwise_needs_the_line_that_the_error_gives(
    remote, server, issuer, named, location, claimed, iss
):
    issuer.resource_metadata["authorization_servers"] = [issuer.url + named]
    issuer.metadata_path, issuer.metadata["issuer"] = location, issuer.url + claimed
    issuer.callback_extras = {"iss": issuer.url + iss}
    line = suggested_issuer(log_in(remote(server.url())))
    assert issuer.web.received("POST") == []

    for trusted in [line, issuer.url + claimed]:
        entry = remote(server.url(), oauth={"issuer": trusted})
        assert log_in(entry).returncode == 0
        issuer.access.clear()
        assert entry.call().returncode == 0


def test_metadata_from_another_origin_cannot_borrow_the_trusted_issuers_name(web, remote, server, issuer):
    impostor = web()
    impostor.intercept(lambda exchange: exchange.send(200, {**issuer.metadata, "token_endpoint": impostor.origin()}))
    issuer.resource_metadata["authorization_servers"] = [impostor.origin()]
    assert suggested_issuer(log_in(remote(server.url()))) == issuer.url
    entry = remote(server.url(), oauth={"issuer": issuer.url, "client_id": "mine", "client_secret": "${SECRET}"})
    assert log_in(entry, SECRET="hunter2").returncode == 0
    assert impostor.received("POST") == []


def test_the_policy_chooses_among_the_resources_issuers(web, remote, server, issuer):
    first = Issuer(web(), web())
    issuer.resource_metadata["authorization_servers"].insert(0, first.url)
    entry = remote(server.url(), oauth={"issuer": issuer.url})
    assert log_in(entry).returncode == entry.call().returncode == 0
    assert first.web.seen == []


def test_metadata_of_another_resource_is_refused(remote, server, issuer):
    issuer.resource_metadata["resource"] += "/other"
    result = log_in(remote(server.url()))
    assert result.returncode == 3 and "not this server" in result.stderr
    assert issuer.web.seen == []


def test_metadata_is_found_past_a_dead_link_and_a_front_page(remote, server, issuer):
    issuer.challenge = f"Bearer realm=x resource_metadata={server.origin()}/gone"
    issuer.metadata_path = "/.well-known/openid-configuration"
    issuer.metadata.update(scopes_supported=["offline_access"], response_types_supported=None)
    issuer.metadata["authorization_endpoint"] += "?p=signin&state=old"
    issuer.resource_metadata["scopes_supported"] = ["read"]
    issuer.web.intercept(lambda exchange: exchange.send(200, b"<html>"))
    assert where(remote(server.url()).session(BROWSER=BROWSER)) == server.address
    [login] = issuer.logins
    assert (login["p"], login["scope"], login["prompt"]) == ("signin", "read offline_access", "consent")


def test_a_server_without_metadata_is_its_own_issuer(remote, server):
    issuer = Issuer(server, server)
    issuer.challenge, issuer.metadata_path, issuer.resource, issuer.call_scope = "Bearer", None, None, ""
    server.intercept_first(lambda exchange: exchange.route.startswith("/.well-known") and exchange.send(404))
    assert where(remote(server.url()).session(BROWSER=BROWSER)) == server.address


def how_it_authenticates(exchange):
    form = dict(parse_qsl(exchange.body.decode()))
    basic = ["basic"] if exchange.headers["Authorization"] else []
    return " ".join(basic + [field for field in ["client_id", "client_secret"] if field in form])


@pytest.mark.parametrize(
    ("listed", "registered", "accepted"),
    [
        (None, {"token_endpoint_auth_method": "client_secret_post"}, "client_id client_secret"),
        (None, {"token_endpoint_auth_method": "client_secret_basic", "redirect_uris": None}, "basic"),
        (None, {"token_endpoint_auth_method": "client_secret_basic"}, "basic client_id"),
        (None, {"token_endpoint_auth_method": "none"}, "client_id"),
        (None, {"client_secret": ""}, "client_id"),
        (["client_secret_post"], {}, "client_id client_secret"),
        (["private_key_jwt", "client_secret_basic"], {}, "basic"),
    ],
)
def test_the_client_authenticates_as_its_issuer_requires(remote, server, issuer, listed, registered, accepted):
    issuer.metadata["token_endpoint_auth_methods_supported"] = listed
    issuer.registration_extras = registered

    @issuer.web.intercept_first
    def _(exchange):
        if exchange.route == "/register" and listed and exchange.rpc["token_endpoint_auth_method"] not in listed:
            exchange.send(403)
        elif exchange.route == "/token" and how_it_authenticates(exchange) != accepted:
            exchange.send(401, {"error": "invalid_client"})

    entry = remote(server.url())
    assert log_in(entry).returncode == 0
    issuer.access.clear()
    issuer.web.seen.clear()
    assert entry.call().returncode == 0
    assert [how_it_authenticates(seen) for seen in issuer.web.seen] == [accepted]


def test_an_issuer_that_refuses_public_clients_chooses_the_method(remote, server, issuer):
    issuer.web.intercept_first(lambda exchange: "token_endpoint_auth_method" in exchange.rpc and exchange.send(400))
    assert log_in(remote(server.url())).returncode == 0
    assert issuer.token_requests[0]["basic"].endswith(":registered")


@pytest.mark.parametrize(
    "extras",
    [{"token_type": None}, {"token_type": "user", "scope": ["read"]}, {"expires_in": 3599.5}, {"expires_in": 0}],
)
def test_an_untidy_token_response(remote, server, issuer, extras):
    issuer.token_extras = extras
    assert where(remote(server.url()).session(BROWSER=BROWSER)) == server.address
    assert issuer.refreshes() == []


def test_a_dpop_token_is_an_error_and_is_not_sent(remote, server, issuer):
    issuer.token_extras = {"token_type": "DPoP"}
    entry = remote(server.url())
    result = log_in(entry)
    assert result.returncode == 1 and "DPoP" in result.stderr
    assert entry.call().returncode == 1 and tokens_sent(server) == set()


def test_an_issuer_without_s256_is_refused(remote, server, issuer):
    issuer.metadata["code_challenge_methods_supported"] = ["plain"]
    assert "S256" in log_in(remote(server.url())).stderr
    assert issuer.logins == []


def test_a_cookie_of_the_server_does_not_reach_its_issuer(remote, server, issuer):
    server.intercept_first(lambda exchange: exchange.extra_headers.append(("Set-Cookie", "node=7; Path=/")))
    where(remote(server.url()).session(BROWSER=BROWSER))
    assert server.seen[-1].headers["Cookie"] == "node=7"
    assert not any("Cookie" in seen.headers for seen in issuer.web.seen)
