"""Takes the traffic of a session that somebody else connected past a detached guard.

A request goes to the guard, and if it comes out on the server's side, the caller's own task sends it
on the real session. So timeouts, progress and cancellation stay the SDK's. What the guard asks for
itself, and notifications, are sent by tasks that live as long as that session.
"""

import contextlib
import itertools
import logging
from collections.abc import Awaitable, Callable, Iterator, Mapping
from typing import Any, Protocol

import anyio
from anyio.abc import TaskGroup
from anyio.streams.memory import MemoryObjectSendStream
from pydantic_core import from_json, to_json

from . import _sdk
from ._engine import Engine

Json = dict[str, Any]
Params = Mapping[str, Any] | None
Forward = Callable[[str, Params], Awaitable[Json]]

TOOLS_CHANGED = "notifications/tools/list_changed"

_logger = logging.getLogger("moorline")


class Server(Protocol):
    """The real session."""

    def tasks(self) -> TaskGroup: ...
    async def request(self, method: str, params: Params) -> Json: ...
    async def notify(self, method: str, params: Params) -> None: ...


def _line(**members: Any) -> bytes:
    message = {"jsonrpc": "2.0"} | {name: value for name, value in members.items() if value is not None}
    return to_json(message, inf_nan_mode="null")


def _failed(request: Json, error: BaseException) -> bytes:
    other = {"code": _sdk.types.INTERNAL_ERROR, "message": f"The request failed: {type(error).__name__}"}
    return _line(id=request["id"], error=_sdk.dump(error.error) if isinstance(error, _sdk.McpError) else other)


def _result(reply: Json) -> Json:
    if "error" in reply:
        raise _sdk.request_error(_sdk.types.ErrorData.model_validate(reply["error"]))
    result: Json = reply["result"]
    return result


class Relay:
    def __init__(self, engine: Engine, server: Server) -> None:
        """Waits until the policy has been read."""
        self._engine, self._server = engine, server
        self._ids = itertools.count()
        self._waiting: dict[object, MemoryObjectSendStream[Json]] = {}
        self._started = self._ended = False
        # Set once the guard has passed on every change that it was told of.
        self._changes_heard: anyio.Event | None = None
        self._changes_unheard = 0
        try:
            engine.life.receive_blocking()
        except EOFError:
            raise engine.why_closed() from None

    def replay_blocking(self, method: str, params: Json, result: Json) -> Json:
        """Shows the guard a handshake that is over already, before any other message."""
        try:
            self._engine.client.offer(_line(id=next(self._ids), method=method, params=params))
            request = from_json(self._engine.server.receive_blocking())
            self._engine.server.offer(_line(id=request["id"], result=result))
            reply = from_json(self._engine.client.receive_blocking())
        except EOFError:
            raise self._engine.why_closed() from None
        if failure := self._engine.failure():
            raise failure
        return _result(reply)

    async def request(self, method: str, params: Params, forward: Forward, timeout: float | None) -> Json:
        """The guard's answer to a request. `forward` is called if the guard lets the request through."""
        request_id = next(self._ids)
        sender, messages = anyio.create_memory_object_stream[Json](2)
        with self._running(), sender, messages:
            self._waiting[request_id] = sender
            try:
                with anyio.move_on_after(timeout) as patience:
                    if self._changes_heard:
                        await self._changes_heard.wait()
                    await self._engine.client.send(_line(id=request_id, method=method, params=params))
                    message = await messages.receive()
                if patience.cancelled_caught:
                    raise _sdk.timed_out(method)
                if "method" in message:
                    await self._forward(message, forward)
                    message = await messages.receive()
                return _result(message)
            finally:
                del self._waiting[request_id]
                with contextlib.suppress(anyio.WouldBlock, anyio.EndOfStream):
                    if "method" in (unread := messages.receive_nowait()):
                        self._take_over(unread)

    async def notify(self, method: str, params: Params) -> None:
        with self._running():
            await self._engine.client.send(_line(method=method, params=params))

    async def tools_changed(self) -> None:
        """Tells the guard what the server said. Later requests wait until it has heard."""
        if self._started:
            self._changes_heard = self._changes_heard or anyio.Event()
            self._changes_unheard += 1
            await self._answer(_line(method=TOOLS_CHANGED))

    @contextlib.contextmanager
    def _running(self) -> Iterator[None]:
        if self._ended:
            raise _sdk.closed_error(self._engine)
        if not self._started:
            self._server.tasks().start_soon(self._read, self._engine.client.receive, self._to_client)
            self._server.tasks().start_soon(self._read, self._engine.server.receive, self._to_server)
            self._started = True
        try:
            yield
        except (EOFError, anyio.EndOfStream):
            raise _sdk.closed_error(self._engine) from None

    async def _forward(self, request: Json, forward: Forward) -> None:
        try:
            result = await forward(request["method"], request.get("params"))
        except Exception as error:
            await self._answer(_failed(request, error))
            raise
        except BaseException:
            self._take_over(request)
            raise
        await self._answer(_line(id=request["id"], result=result))

    async def _answer(self, line: bytes) -> None:
        with anyio.CancelScope(shield=True), contextlib.suppress(EOFError):
            await self._engine.server.send(line)

    def _take_over(self, request: Json) -> None:
        """Settles a request of the guard's own, or one whose caller has left."""

        async def settle() -> None:
            # Other calls may be waiting for a listing or a discovery. Nothing else is sent for nobody.
            if request["method"] in ("tools/list", "server/discover"):
                with contextlib.suppress(Exception):
                    await self._forward(request, self._server.request)
            else:
                await self._answer(_failed(request, ConnectionAbortedError()))

        # The session's task group takes no more tasks once the session has ended.
        with contextlib.suppress(RuntimeError):
            self._server.tasks().start_soon(settle)

    async def _read(self, receive: Callable[[], Awaitable[bytes]], handle: Callable[[Json], Awaitable[None]]) -> None:
        try:
            with contextlib.suppress(EOFError):
                while True:
                    await handle(from_json(await receive()))
        finally:
            self._ended = True
            self._engine.close()
            for sender in self._waiting.values():
                sender.close()
            if self._changes_heard:
                self._changes_heard.set()

    def _deliver(self, message: Json) -> bool:
        sender = self._waiting.get(message.get("id"))
        if sender:
            with contextlib.suppress(anyio.ClosedResourceError):
                sender.send_nowait(message)
        return sender is not None

    async def _to_client(self, message: Json) -> None:
        if "method" not in message:
            self._deliver(message)
        elif self._changes_heard:
            self._changes_unheard -= 1
            if not self._changes_unheard:
                self._changes_heard.set()
                self._changes_heard = None

    async def _to_server(self, message: Json) -> None:
        if "id" in message:
            if not self._deliver(message):
                self._take_over(message)
        # The guard's ids mean nothing to the server, and the SDK cancels what it sent itself.
        elif message["method"] != "notifications/cancelled":
            try:
                await self._server.notify(message["method"], message.get("params"))
            except Exception:
                _logger.exception("%r was not sent", message["method"])
