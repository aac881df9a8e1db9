"""The SDK's `ClientSession` on a guarded transport."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import anyio
from mcp import ClientSession
from mcp.types import InitializeResult

from . import _sdk
from ._engine import exception
from ._rounds import Session
from ._transport import Transport


class SecureSession(Session):
    """A `ClientSession` whose handshake is done, and whose requests raise Moorline's errors."""

    _moorline_handshake: InitializeResult

    def __init__(self, transport: Transport, *streams: Any, **options: Any) -> None:
        super().__init__(*streams, **options)
        self._moorline_origin = transport.origin
        self._engine = transport.engine

    async def initialize(self) -> InitializeResult:
        """The result of the handshake. Nothing is sent."""
        return self._moorline_handshake

    async def send_request(self, *args: Any, **kwargs: Any) -> Any:
        try:
            return await super().send_request(*args, **kwargs)
        except anyio.ClosedResourceError:
            raise _sdk.closed_error(self._engine) from None
        except _sdk.McpError as error:
            if ours := _sdk.explain(error, self._engine):
                raise ours from None
            raise

    async def _negotiate(self) -> None:
        """Does the handshake, in each era that the engine says to try."""
        session = self._engine.session
        while True:
            try:
                if session.tries_stateless():
                    await self.discover()
                    self._moorline_handshake = _sdk.stateless_initialize_result(self)
                else:
                    self._moorline_handshake = await super().initialize()
                return
            except Exception as error:
                if failure := session.fall_back(str(error)):
                    raise exception(*failure) from error


@asynccontextmanager
async def open_session(transport: Transport, options: dict[str, Any]) -> AsyncIterator[ClientSession]:
    raised = None
    try:
        async with transport as streams, SecureSession(transport, *streams, **options) as session:
            try:
                await session._negotiate()
                yield session
            except anyio.get_cancelled_exc_class():
                raise
            except BaseException as error:  # noqa: BLE001
                raised = error
    finally:
        # It is raised outside the session, whose task group would wrap it. It also outranks the stray
        # cancellation that a failed asyncio.TaskGroup leaves behind before Python 3.13.
        if raised is not None:
            raise raised
