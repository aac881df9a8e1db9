"""A guarded connection as the pair of streams that the SDK reads and writes.

The streams call the engine directly. With no task in between there is no hop to pay for, and no task
group to wrap the caller's exceptions.
"""

import contextlib
import json
from types import TracebackType

import anyio
from _moorline.native import Origin
from anyio.abc import ObjectReceiveStream, ObjectSendStream
from mcp.shared.message import SessionMessage
from pydantic import ValidationError

from . import _sdk
from ._engine import Engine, Settings


class ReadStream(ObjectReceiveStream[SessionMessage | Exception]):
    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    async def receive(self) -> SessionMessage | Exception:
        try:
            _, line = await self._engine.receive()
        except EOFError:
            raise anyio.EndOfStream from None
        try:
            return _sdk.decode(line)
        except ValidationError as error:
            return _unreadable(line) or error

    async def aclose(self) -> None:
        """The session ends with its transport, or with the other stream."""


def _unreadable(line: bytes) -> SessionMessage | None:
    """An error in place of a reply that the SDK cannot read, since its request would wait for ever."""
    with contextlib.suppress(ValueError):
        message = json.loads(line)
        if "method" not in message:
            error = {"code": _sdk.types.PARSE_ERROR, "message": "The MCP SDK cannot read the server's reply."}
            return _sdk.decode(json.dumps({"jsonrpc": "2.0", "id": message.get("id"), "error": error}).encode())
    return None


class WriteStream(ObjectSendStream[SessionMessage]):
    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    async def send(self, item: SessionMessage) -> None:
        try:
            await self._engine.send(_sdk.encode(item))
        except EOFError:
            raise anyio.ClosedResourceError from None

    async def aclose(self) -> None:
        with contextlib.suppress(EOFError):
            self._engine.session.close()


class Transport:
    """Opens the server when entered, and ends it when left."""

    engine: Engine

    def __init__(self, origin: Origin, settings: Settings) -> None:
        self.origin = origin
        self._settings = settings

    async def __aenter__(self) -> tuple[ReadStream, WriteStream]:
        self.engine = Engine(self._settings, self.origin, stateless_needs=_sdk.STATELESS_NEEDS)
        try:
            await self.engine.wait_open()
        except EOFError:
            await self.engine.aclose()
            raise self.engine.why_closed() from None
        except BaseException:
            await self.engine.aclose()
            raise
        return ReadStream(self.engine), WriteStream(self.engine)

    async def __aexit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        await self.engine.aclose()
        # The SDK's client reports a refusal as an error reply, inside the groups of its tasks.
        while len(group := getattr(error, "exceptions", [])) == 1:
            error = group[0]
        if error is not None and (ours := _sdk.explain(error, self.engine)):
            raise ours from None
