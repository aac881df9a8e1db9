"""The guard under FastMCP's client, and so under the frameworks that use it, such as pydantic-ai."""

import copy
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from fastmcp.client.transports import ClientTransport  # type: ignore[import-not-found, unused-ignore]
from mcp import ClientSession

from .core._transport import Transport

__all__ = ["GuardedTransport"]


class GuardedTransport(ClientTransport):  # type: ignore[misc, unused-ignore]
    """What a `secure_*_transport` returns, in the form that `fastmcp.Client` takes."""

    def __init__(self, transport: Transport) -> None:
        self._transport = transport

    @asynccontextmanager
    async def connect_session(self, *, transport_options: Any = None, **options: Any) -> AsyncIterator[ClientSession]:
        session_class = transport_options.session_class if transport_options else ClientSession
        # A transport holds one session, and FastMCP may open several at once.
        async with copy.copy(self._transport) as streams, session_class(*streams, **options) as session:
            yield session
