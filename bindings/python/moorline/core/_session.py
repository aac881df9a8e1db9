"""The SDK's `ClientSession` on a guarded transport."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import anyio
from mcp import ClientSession
from mcp.types import InitializeResult

from ..errors import MoorlineError, ServerConnectionError
from . import _sdk
from ._transport import Transport


class SecureSession(ClientSession):
    """A `ClientSession` whose handshake is done, and whose requests raise Moorline's errors."""

    _moorline_greeting: InitializeResult

    def __init__(self, transport: Transport, *streams: Any, **options: Any) -> None:
        super().__init__(*streams, **options)
        self._moorline_origin = transport.origin
        self._engine = transport.engine

    async def initialize(self) -> InitializeResult:
        """The result of the handshake. Nothing is sent."""
        return self._moorline_greeting

    async def send_request(self, *args: Any, **kwargs: Any) -> Any:
        try:
            return await super().send_request(*args, **kwargs)
        except anyio.ClosedResourceError:
            raise _sdk.closed_error(self._engine) from None
        except _sdk.McpError as error:
            if ours := _sdk.explain(error, self._engine):
                raise ours from None
            raise

    async def _greet(self) -> None:
        try:
            self._moorline_greeting = await self._either_era()
        except Exception as error:
            if failure := self._engine.failure():
                raise failure from None
            if isinstance(error, MoorlineError):
                # Outside a request it is ours alone, and so can be pickled.
                raise type(error).__bases__[0](str(error)) from None
            hint = "" if _sdk.V2 else " If the server speaks only 2026-07-28, that takes mcp 2.x."
            raise ServerConnectionError(f"the handshake failed: {str(error)[:500]!r}.{hint}") from error

    async def _either_era(self) -> InitializeResult:
        """Tries `initialize`, as a bare `ClientSession` would, and the stateless era if that is declined."""
        try:
            return await super().initialize()
        except _sdk.McpError as declined:
            if not _sdk.V2 or declined.error.code == _sdk.TIMED_OUT or self._engine.failure():
                raise
            try:
                await self.discover()
            except _sdk.McpError:
                raise declined from None
        return _sdk.stateless_greeting(self)


@asynccontextmanager
async def open_session(transport: Transport, options: dict[str, Any]) -> AsyncIterator[ClientSession]:
    raised = None
    try:
        async with transport as streams, SecureSession(transport, *streams, **options) as session:
            try:
                await session._greet()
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
