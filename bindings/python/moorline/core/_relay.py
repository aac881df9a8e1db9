"""Takes the traffic of a session that somebody else connected past the guard.

A request goes to the guard, and if it comes out on the server's side, the caller's own task sends it
on the real session. So timeouts, progress and cancellation stay the SDK's. What the guard asks for
itself, and notifications, are sent by tasks that live as long as that session.
"""

import contextlib
import itertools
import logging
from collections.abc import Awaitable, Callable, Iterator
from typing import Any, Protocol

import anyio
from anyio.abc import TaskGroup
from anyio.streams.memory import MemoryObjectReceiveStream, MemoryObjectSendStream
from pydantic_core import from_json, to_json

from ..errors import MoorlineError
from . import _sdk
from ._engine import Engine
from ._sdk import Json, Params

Forward = Callable[[str, Params], Awaitable[Json]]

# The notifications that make a listing of the guard's stale.
LISTS_CHANGED = {f"notifications/{kind}/list_changed" for kind in ("tools", "prompts", "resources", "skills")}
_CANCELLED = "notifications/cancelled"
# The mark in `_meta` of a question that the guard itself has for the user.
_QUESTION = "moorline/ask"
_SUBSCRIPTION_ID = "io.modelcontextprotocol/subscriptionId"
# The `params` by which a notification that was given to the guard is known when it comes out again.
_ECHO = {"_meta": {"echo": True}}

_logger = logging.getLogger("moorline")


class Session(Protocol):
    """The real session."""

    def tasks(self) -> TaskGroup: ...
    async def request(self, method: str, params: Params) -> Json: ...
    async def notify(self, method: str, params: Params) -> None: ...
    async def notify_client(self, notification: Json) -> None: ...
    async def ask_user(self, request_id: str, request: Json) -> Json: ...


def _line(**members: Any) -> bytes:
    message = {"jsonrpc": "2.0"} | {name: value for name, value in members.items() if value is not None}
    return to_json(message, inf_nan_mode="null")


def _error_data(error: BaseException) -> Json:
    """The `error` member of the reply that reports an exception."""
    if isinstance(error, _sdk.McpError):
        return _sdk.dump(error.error)
    return {"code": _sdk.types.INTERNAL_ERROR, "message": f"The request failed: {type(error).__name__}"}


def _is_shared(method: str) -> bool:
    """Whether other requests may be waiting for the result of this one, so that it outlives its caller."""
    return method.endswith("/list") or method == "server/discover"


def _is_question(message: Json) -> bool:
    return message.get("method") == "elicitation/create" and _QUESTION in message["params"].get("_meta", {})


def _result(reply: Json) -> Json:
    if "error" in reply:
        raise _sdk.request_error(_sdk.types.ErrorData.model_validate(reply["error"]))
    result: Json = reply["result"]
    return result


class Relay:
    """The ids that the guard sees are the relay's own: numbers for the client's requests, strings for the rest."""

    def __init__(self, engine: Engine, session: Session) -> None:
        """Waits until the policy has been read."""
        self._engine, self._session = engine, session
        self._ids = itertools.count()
        # Who waits for the messages that come out of the guard with an id, on either side.
        self._waiting: dict[object, MemoryObjectSendStream[Json]] = {}
        self._sdk_ids: dict[object, object] = {}
        # The requests that are being sent with no caller, and the guard's questions. It may cancel either.
        self._background: dict[object, anyio.CancelScope] = {}
        self._started = self._ended = False
        # The guard reads its two sides in no fixed order. So after a listing has changed, requests wait for
        # this event, which is set once the notifications have come out of the guard again.
        self._echoes_received: anyio.Event | None = None
        self._echoes_pending = 0
        try:
            engine.wait_open_blocking()
        except EOFError:
            raise engine.why_closed() from None

    @property
    def has_failed(self) -> bool:
        return self._engine.failure() is not None

    def new_id(self, kind: str) -> str:
        return f"{kind}-{next(self._ids)}"

    def adopt_blocking(self, handshake: Json) -> Json:
        """Like `adopt`, before any other message."""
        try:
            self._engine.session.adopt(_line(id=self.new_id("handshake"), **handshake))
            _, reply = self._engine.receive_blocking()
        except EOFError:
            raise self._engine.why_closed() from None
        if failure := self._engine.failure():
            raise failure
        return _result(from_json(reply))

    async def adopt(self, handshake: Json) -> Json:
        """Shows the guard a handshake that is over, and returns its result as the guard passed it."""
        request_id = self.new_id("handshake")
        with self._running(), self._expecting(request_id) as messages:
            self._engine.session.adopt(_line(id=request_id, **handshake))
            return _result(await messages.receive())

    async def request(
        self, method: str, params: Params, forward: Forward, timeout: float | None, sdk_id: object = None
    ) -> Json:
        """The guard's answer to a request. `forward` is called if the guard lets the request through.

        `sdk_id` is the id that the SDK has chosen for it, as it does for a subscription.
        """
        request_id = next(self._ids)
        with self._running(), self._expecting(request_id) as messages:
            self._sdk_ids[request_id] = sdk_id
            message: Json = {}
            try:
                with anyio.move_on_after(timeout) as deadline:
                    if self._echoes_received:
                        await self._echoes_received.wait()
                    await self._engine.send(_line(id=request_id, method=method, params=params))
                    message = await messages.receive()
                if deadline.cancelled_caught:
                    raise _sdk.timed_out(method)
                while "method" in message:
                    message = await self._forward(message, forward, messages)
                return _result(message)
            finally:
                del self._sdk_ids[request_id]
                # The guard may be asking the user about it.
                if not message and not _is_shared(method):
                    self._cancel(request_id)
                with contextlib.suppress(anyio.WouldBlock, anyio.EndOfStream):
                    if "method" in (unread := messages.receive_nowait()):
                        self._start_soon(self._request_without_caller, unread)

    async def notify(self, method: str, params: Params) -> None:
        with self._running():
            await self._engine.send(_line(method=method, params=params))

    async def check_server_request(self, request_id: str, request: Json) -> Json:
        """A server's request as the guard passes it, or else the reply with which the guard answers it."""
        with self._running(), self._expecting(request_id) as messages:
            await self._engine.feed(_line(id=request_id, **request))
            return _without_envelope(await messages.receive())

    async def check_client_reply(self, request_id: str, reply: Json) -> Json:
        """The reply to a request that `check_server_request` has passed, as the guard passes it."""
        with self._running(), self._expecting(request_id) as messages:
            await self._engine.send(_line(id=request_id, **reply))
            return _without_envelope(await messages.receive())

    def abandon_server_request(self, request_id: object) -> None:
        """Tells the guard that the client will not answer, so that it stops waiting and withdraws any question."""
        self._start_soon(self._feed, _line(method=_CANCELLED, params={"requestId": request_id}))

    async def list_changed(self, method: str) -> None:
        """Gives the guard one of `LISTS_CHANGED`. Later requests wait until it knows."""
        if self._started and not self._ended:
            self._echoes_received = self._echoes_received or anyio.Event()
            self._echoes_pending += 1
            await self._feed(_line(method=method, params=_ECHO))

    @contextlib.contextmanager
    def _running(self) -> Iterator[None]:
        if self._ended:
            raise _sdk.closed_error(self._engine)
        if not self._started:
            self._session.tasks().start_soon(self._read)
            self._started = True
        try:
            yield
        except (EOFError, anyio.EndOfStream):
            raise _sdk.closed_error(self._engine) from None

    @contextlib.contextmanager
    def _expecting(self, message_id: object) -> Iterator[MemoryObjectReceiveStream[Json]]:
        # There is room for a request and its reply.
        sender, messages = anyio.create_memory_object_stream[Json](2)
        with sender, messages:
            self._waiting[message_id] = sender
            try:
                yield messages
            finally:
                del self._waiting[message_id]

    def _start_soon(self, task: Callable[..., Awaitable[None]], *args: Any) -> None:
        async def run() -> None:
            await task(*args)

        # The session's task group takes no more tasks once the session has ended.
        with contextlib.suppress(RuntimeError):
            self._session.tasks().start_soon(run)

    async def _feed(self, line: bytes) -> None:
        with anyio.CancelScope(shield=True), contextlib.suppress(EOFError):
            await self._engine.feed(line)

    async def _send(self, line: bytes) -> None:
        with contextlib.suppress(EOFError):
            await self._engine.send(line)

    def _cancel(self, request_id: object) -> None:
        self._start_soon(self._send, _line(method=_CANCELLED, params={"requestId": request_id}))

    async def _forward(self, request: Json, forward: Forward, messages: MemoryObjectReceiveStream[Json]) -> Json:
        """Sends a request that the guard has passed, and returns what the guard makes of the server's answer."""
        raised = None
        try:
            answer = {"result": await forward(request["method"], request.get("params"))}
        except Exception as error:  # noqa: BLE001
            answer, raised = {"error": _error_data(error)}, error
        except BaseException:
            self._start_soon(self._request_without_caller, request)
            raise
        await self._feed(_line(id=request["id"], **answer))
        # An error of the SDK's own, or of a guard further in, is no answer of the server's.
        if raised and (isinstance(raised, MoorlineError) or not isinstance(raised, _sdk.McpError)):
            raise raised
        try:
            message = await messages.receive()
        except anyio.get_cancelled_exc_class():
            self._cancel(request["id"])
            raise
        if raised and message.get("error") == answer["error"]:
            raise raised
        return message

    async def _request_without_caller(self, request: Json) -> None:
        """Deals with a request of the guard's own, or one whose caller has left."""
        if isinstance(request["id"], int) and not _is_shared(request["method"]):
            self._cancel(request["id"])
            return
        with anyio.CancelScope() as self._background[request["id"]]:
            try:
                reply = {"result": await self._session.request(request["method"], request.get("params"))}
            except Exception as error:  # noqa: BLE001
                reply = {"error": _error_data(error)}
            finally:
                del self._background[request["id"]]
            await self._feed(_line(id=request["id"], **reply))

    async def _ask_user(self, question: Json, scope: anyio.CancelScope) -> None:
        with scope:
            try:
                reply = await self._session.ask_user(question["id"], _without_envelope(question))
            except Exception as error:
                _logger.exception("the elicitation callback raised on a question of the guard's")
                reply = {"error": _error_data(error)}
            finally:
                del self._background[question["id"]]
            await self._send(_line(id=question["id"], **reply))

    async def _read(self) -> None:
        try:
            with contextlib.suppress(EOFError):
                while True:
                    for_server, line = await self._engine.receive()
                    await self._dispatch(from_json(line), for_server=for_server)
        finally:
            self._ended = True
            self._engine.close()
            for sender in self._waiting.values():
                sender.close()
            if self._echoes_received:
                self._echoes_received.set()

    async def _dispatch(self, message: Json, *, for_server: bool) -> None:
        if message.get("method") == _CANCELLED:
            # The id means nothing to either side. The SDK sends a cancellation of its own when it is interrupted.
            if scope := self._background.get(message.get("params", {}).get("requestId")):
                scope.cancel()
        elif "id" not in message:
            await (self._notify_server if for_server else self._notify_client)(message)
        elif sender := self._waiting.get(message["id"]):
            sender.send_nowait(message)
        elif "method" in message and for_server:
            self._start_soon(self._request_without_caller, message)
        elif _is_question(message):
            # The scope exists before the task does, since the next message may withdraw the question.
            scope = self._background[message["id"]] = anyio.CancelScope()
            self._start_soon(self._ask_user, message, scope)
        elif "method" in message:
            self.abandon_server_request(message["id"])

    async def _notify_server(self, message: Json) -> None:
        try:
            await self._session.notify(message["method"], message.get("params"))
        except Exception:
            _logger.exception("%r was not sent", message["method"])

    async def _notify_client(self, message: Json) -> None:
        if self._echoes_received and message.get("params") == _ECHO:
            self._echoes_pending -= 1
            if not self._echoes_pending:
                self._echoes_received.set()
                self._echoes_received = None
        elif "method" in message:
            # It is the guard's own, as after `moorline approve`.
            meta = message.get("params", {}).get("_meta", {})
            if _SUBSCRIPTION_ID in meta:
                meta[_SUBSCRIPTION_ID] = self._sdk_ids.get(meta[_SUBSCRIPTION_ID])
            # The handler may make requests, so it gets a task.
            self._start_soon(self._run_message_handler, _without_envelope(message))

    async def _run_message_handler(self, notification: Json) -> None:
        try:
            await self._session.notify_client(notification)
        except Exception:
            _logger.exception("the message handler raised on %r", notification["method"])


def _without_envelope(message: Json) -> Json:
    return {name: value for name, value in message.items() if name not in ("jsonrpc", "id")}
