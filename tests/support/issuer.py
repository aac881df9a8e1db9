"""An OAuth authorization server that grants every login, and guards a `Web` with its tokens."""

import base64
import hashlib
import secrets
from urllib.parse import parse_qsl, urlencode

from .remote import BROWSER


def log_in(entry, **env):
    return entry.cli("login", "web", BROWSER=BROWSER, **env)


def tokens_sent(web):
    return {seen.headers["Authorization"] for seen in web.seen} - {None}


def without_nulls(members):
    return {name: value for name, value in members.items() if value is not None}


class Issuer:
    """Serves on `web` and protects `path` on `resource`. Refresh tokens rotate, and each works once."""

    def __init__(self, web, resource, host=None, resource_host=None, path=""):
        self.web, self.url, self.path = web, web.origin(host), path
        self.resource = resource.origin(resource_host) + path
        self.resource_metadata = {"resource": self.resource, "authorization_servers": [self.url]}
        self.resource_metadata_path = f"/.well-known/oauth-protected-resource{path}"
        link = resource.origin(resource_host) + self.resource_metadata_path
        self.challenge = f'Bearer resource_metadata="{link}", scope="read"'
        self.metadata_path = "/.well-known/oauth-authorization-server"
        self.metadata = {
            "issuer": self.url,
            "authorization_endpoint": f"{self.url}/authorize",
            "token_endpoint": f"{self.url}/token",
            "registration_endpoint": f"{self.url}/register",
            "response_types_supported": ["code"],
            "code_challenge_methods_supported": ["S256"],
        }
        self.callback_extras, self.registration_extras, self.token_extras = {}, {}, {}
        self.lifetime = 3600
        self.call_scope = "read"
        self.codes, self.access, self.refresh = {}, {}, {}
        self.logins, self.token_requests = [], []
        web.intercept(self.serve)
        resource.intercept(self.protect)

    def refreshes(self):
        return [form for form in self.token_requests if form["grant_type"] == "refresh_token"]

    def protect(self, exchange):
        scopes = self.access.get(exchange.headers.get("Authorization", "").removeprefix("Bearer "))
        if exchange.route == self.resource_metadata_path:
            exchange.send(200, self.resource_metadata)
        elif not exchange.route.startswith(self.path):
            return
        elif scopes is None:
            exchange.send(401, headers={"WWW-Authenticate": self.challenge})
        elif exchange.method == "tools/call" and not set(self.call_scope.split()) <= set(scopes.split()):
            challenge = self.challenge.replace('scope="read"', f'error="insufficient_scope", scope="{self.call_scope}"')
            exchange.send(403, headers={"WWW-Authenticate": challenge})

    def serve(self, exchange):
        if exchange.route == self.metadata_path:
            exchange.send(200, self.metadata)
        elif exchange.route == "/register":
            client = {**exchange.rpc, "client_id": secrets.token_hex(8), "client_secret": "registered"}
            exchange.send(201, without_nulls(client | self.registration_extras))
        elif exchange.route == "/authorize":
            code, login = secrets.token_hex(8), exchange.query
            self.codes[code] = login
            self.logins.append(login)
            answer = {"code": code, "state": login["state"], "iss": self.url, **self.callback_extras}
            answer = urlencode({key: value for key, value in answer.items() if value})
            exchange.send(302, headers={"Location": f"{login['redirect_uri']}?{answer}"})
        elif exchange.route == "/token":
            self.serve_token(exchange)

    def serve_token(self, exchange):
        form = dict(parse_qsl(exchange.body.decode()))
        basic = exchange.headers.get("Authorization", "").removeprefix("Basic ")
        self.token_requests.append({**form, "basic": base64.b64decode(basic).decode()})
        if form["grant_type"] == "refresh_token":
            scopes = self.refresh.pop(form["refresh_token"], None)
        else:
            login = self.codes.pop(form["code"])
            proof = base64.urlsafe_b64encode(hashlib.sha256(form["code_verifier"].encode()).digest())
            scopes = login.get("scope", "") if proof.decode().rstrip("=") == login["code_challenge"] else None
        if scopes is None or form.get("resource") != self.resource:
            return exchange.send(400, {"error": "invalid_grant"})
        access, refresh = f"access-{secrets.token_hex(8)}", f"refresh-{secrets.token_hex(8)}"
        self.access[access] = self.refresh[refresh] = scopes
        tokens = {"access_token": access, "refresh_token": refresh, "expires_in": self.lifetime}
        return exchange.send(200, without_nulls({**tokens, "token_type": "Bearer", **self.token_extras}))
