"""An OAuth authorization server that grants every login, and guards a `Web` with its tokens."""

import base64
import hashlib
import secrets
from urllib.parse import parse_qsl, urlencode


class Issuer:
    """Serves on `web` and protects `resource`. Refresh tokens rotate, and each works once."""

    def __init__(self, web, resource, host=None, resource_host=None):
        self.web, self.url = web, web.origin(host)
        self.resource = resource.origin(resource_host)
        self.metadata = {
            "issuer": self.url,
            "authorization_endpoint": f"{self.url}/authorize",
            "token_endpoint": f"{self.url}/token",
            "registration_endpoint": f"{self.url}/register",
            "response_types_supported": ["code"],
            "code_challenge_methods_supported": ["S256"],
        }
        self.callback_extras = {}
        self.lifetime = 3600
        self.call_scope = "read"
        self.codes, self.access, self.refresh = {}, {}, {}
        self.logins, self.token_requests = [], []
        web.intercept(self.serve)
        resource.intercept(self.protect)

    def refreshes(self):
        return [form for form in self.token_requests if form["grant_type"] == "refresh_token"]

    def protect(self, exchange):
        metadata = "/.well-known/oauth-protected-resource"
        challenge = f'Bearer resource_metadata="{self.resource}{metadata}"'
        scopes = self.access.get(exchange.headers.get("Authorization", "").removeprefix("Bearer "))
        if exchange.route == metadata:
            exchange.send(200, {"resource": self.resource, "authorization_servers": [self.url]})
        elif scopes is None:
            exchange.send(401, headers={"WWW-Authenticate": f'{challenge}, scope="read"'})
        elif exchange.method == "tools/call" and self.call_scope not in scopes.split():
            challenge += f', error="insufficient_scope", scope="{self.call_scope}"'
            exchange.send(403, headers={"WWW-Authenticate": challenge})

    def serve(self, exchange):
        if exchange.route == "/.well-known/oauth-authorization-server":
            exchange.send(200, self.metadata)
        elif exchange.route == "/register":
            exchange.send(201, {**exchange.rpc, "client_id": secrets.token_hex(8), "client_secret": "registered"})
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
        if scopes is None or form["resource"] != self.resource:
            return exchange.send(400, {"error": "invalid_grant"})
        access, refresh = f"access-{secrets.token_hex(8)}", f"refresh-{secrets.token_hex(8)}"
        self.access[access] = self.refresh[refresh] = scopes
        tokens = {"access_token": access, "refresh_token": refresh, "expires_in": self.lifetime}
        return exchange.send(200, {**tokens, "token_type": "Bearer"})
