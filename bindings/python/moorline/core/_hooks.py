"""Shows the guards of `mcp_guard` what a server sends unasked: its requests, and that a listing has changed.

Those arrive at the real session, which has no way to tell for which of its users they are meant. So they pass
every guard that is on it. A ping passes none, since the SDK answers it without asking the application.
"""

import weakref
from collections.abc import Awaitable, Callable
from typing import Any, Protocol

from ..errors import MoorlineError
from . import _sdk
from ._relay import LISTS_CHANGED, Relay
from ._sdk import Json, Raw

# The guard's reason is for the user, and is not told to the server.
_REFUSED: Json = {"error": {"code": _sdk.types.INTERNAL_ERROR, "message": "Moorline has ended this session."}}


class Guarded(Protocol):
    _relay: Relay

    async def _adopt_late_handshake(self) -> None: ...


class _ServerRequest:
    """One request on its way through the guards, and its reply on the way back."""

    def __init__(self, guards: list[Guarded]) -> None:
        self._guards = guards
        # The guards that wait for the reply, each with the id that it knows.
        self._pending: list[tuple[Relay, str]] = []

    async def check(self, request: Json) -> Json:
        """The request for the application, or else a reply, which has no `method`, for `check_reply`."""
        for guard in self._guards:
            request_id = guard._relay.new_id("server")
            self._pending.append((guard._relay, request_id))
            try:
                await guard._adopt_late_handshake()
                request = await guard._relay.check_server_request(request_id, request)
            except (MoorlineError, _sdk.McpError):
                request = _REFUSED
            if "method" not in request:
                self._pending.pop()
                break
        return request

    async def check_reply(self, reply: Json) -> Json:
        while self._pending:
            relay, request_id = self._pending.pop()
            try:
                reply = await relay.check_client_reply(request_id, reply)
            except MoorlineError:
                reply = _REFUSED
        return reply

    def abandon(self) -> None:
        while self._pending:
            relay, request_id = self._pending.pop()
            relay.abandon_server_request(request_id)


class _CheckedReplies:
    """Stands for the session in a `RequestResponder` of version 1, which needs this one method of it."""

    def __init__(self, session: Any, request: _ServerRequest) -> None:
        self._session, self._request = session, request

    async def _send_response(self, request_id: object, response: Any) -> None:
        checked = await self._request.check_reply(_sdk.as_reply(response))
        await self._session._send_response(request_id, _error_in(checked) or Raw(checked["result"]))


def _error_in(reply: Json) -> Any:
    return _sdk.types.ErrorData.model_validate(reply["error"]) if "error" in reply else None


class Hooks:
    """Stands before a session's handlers. It does not keep a guard alive."""

    def __init__(self, session: Any) -> None:
        self._session = session
        # A dictionary keeps their order, which is that of a request's way from the server.
        self._guards: weakref.WeakKeyDictionary[Guarded, None] = weakref.WeakKeyDictionary()
        self._handle_message: Callable[[Any], Awaitable[None]] = session._message_handler
        session._message_handler = self._on_message
        if _sdk.V2:
            self._handle_request, session.dispatch_input_request = session.dispatch_input_request, self._on_request2
        else:
            self._handle_request, session._received_request = session._received_request, self._on_request1

    @classmethod
    def of(cls, session: Any) -> "Hooks":
        if not hasattr(session, "_moorline_hooks"):
            session._moorline_hooks = cls(session)
        hooks: Hooks = session._moorline_hooks
        return hooks

    def add(self, guard: Guarded) -> None:
        """A guard that has failed refuses every request, until a new one takes its place."""
        for earlier in list(self._guards):
            if earlier._relay.has_failed:
                del self._guards[earlier]
        self._guards[guard] = None

    async def _on_message(self, message: Any) -> None:
        if (method := getattr(getattr(message, "root", message), "method", "")) in LISTS_CHANGED:
            for guard in list(self._guards):
                await guard._relay.list_changed(method)
        await self._handle_message(message)

    async def _on_request1(self, responder: Any) -> None:
        if isinstance(responder.request.root, _sdk.types.PingRequest):
            await self._handle_request(responder)
            return
        request = _ServerRequest(list(self._guards))
        responder._session = _CheckedReplies(self._session, request)
        received = _method_and_params(responder.request)
        try:
            checked = await request.check(received)
            if "method" not in checked:
                with responder:
                    await responder.respond(_error_in(checked) or Raw(checked["result"]))
                return
            if checked != received:
                responder.request = _sdk.parse(_sdk.types.ServerRequest, checked)
            await self._handle_request(responder)
        except BaseException:
            request.abandon()
            raise

    async def _on_request2(self, context: Any, typed_request: Any) -> Any:
        # In the stateless era, the request came inside a result, and a guard has seen it there or not at all.
        if self._session.discover_result:
            return await self._handle_request(context, typed_request)
        request = _ServerRequest(list(self._guards))
        received = _method_and_params(typed_request)
        response = None
        try:
            checked = await request.check(received)
            if "method" in checked:
                if checked != received:
                    typed_request = _sdk.parse(_sdk.types.InputRequest, checked)
                response = await self._handle_request(context, typed_request)
                checked = _sdk.as_reply(response)
            reply = await request.check_reply(checked)
        finally:
            request.abandon()
        if response is not None and reply == checked:
            return response
        return _error_in(reply) or _sdk.parse(_sdk.types.InputResponse, reply["result"])


def _method_and_params(request: Any) -> Json:
    return {name: value for name, value in _sdk.dump(request).items() if name in ("method", "params")}
