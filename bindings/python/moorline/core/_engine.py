"""The extension's sessions, for any event loop that anyio knows."""

import contextlib
import os
import selectors
from dataclasses import dataclass
from typing import Literal

import anyio
from _moorline import native
from anyio.lowlevel import checkpoint, checkpoint_if_cancelled

from .. import errors

Path = str | os.PathLike[str]
Integrity = Literal["snapshot", "strict"]

_ROOM_POLL_SECONDS = 0.001


@dataclass
class Settings:
    policy_path: Path | None
    integrity: Integrity
    agent_id: str | None
    server: str | None
    lock_path: Path | None
    locked: bool

    def __post_init__(self) -> None:
        if self.policy_path is None:
            self.policy_path = os.environ.get("MOORLINE_POLICY") or "policy.yaml"


def error_class(name: object) -> type[errors.MoorlineError] | None:
    kind = vars(errors).get(name) if isinstance(name, str) else None
    return kind if isinstance(kind, type) and issubclass(kind, errors.MoorlineError) else None


class Port:
    """Messages to and from the guard. Each method raises EOFError once the session is over."""

    def __init__(self, port: native.Port) -> None:
        self._port: native.Port | None = port
        self._turn = anyio.Lock()

    def _open(self) -> native.Port:
        if self._port is None:
            raise EOFError
        return self._port

    def release(self) -> None:
        """Frees the socket, as soon as nobody is waiting on it."""
        self._port = None

    async def send(self, message: bytes) -> None:
        await checkpoint_if_cancelled()
        if self._turn.locked() or not self._open().send(message):
            async with self._turn:
                while not self._open().send(message):
                    await anyio.sleep(_ROOM_POLL_SECONDS)

    def offer(self, message: bytes) -> None:
        """Sends on a port that is known to have room."""
        self._open().send(message)

    async def receive(self) -> bytes:
        await checkpoint()
        port = self._open()
        while (message := port.receive()) is None:
            await anyio.wait_readable(port.fileno())
        return message

    def receive_blocking(self) -> bytes:
        port = self._open()
        with selectors.DefaultSelector() as selector:
            selector.register(port.fileno(), selectors.EVENT_READ)
            while (message := port.receive()) is None:
                selector.select()
        return message


class Engine:
    """One guard. Dropping it ends the server too, but does not wait for that."""

    def __init__(self, settings: Settings, origin: native.Origin | None, *, detached: bool = False) -> None:
        self._failure, *ports = native.start(settings, origin, detached)
        self.life, self.client, self.server = map(Port, ports)

    def failure(self) -> errors.MoorlineError | None:
        if failure := self._failure.get():
            name, message = failure
            return (error_class(name) or errors.MoorlineError)(message)
        return None

    def why_closed(self) -> errors.MoorlineError:
        return self.failure() or errors.ServerConnectionError("the session is closed. Open a new one.")

    def close(self) -> None:
        with contextlib.suppress(EOFError):
            self.life.offer(b"")

    async def aclose(self) -> None:
        """Waits until the server's processes are gone. They go even if the wait is interrupted."""
        self.close()
        with anyio.CancelScope(shield=True), contextlib.suppress(EOFError):
            while True:
                await self.life.receive()
        for port in (self.life, self.client, self.server):
            port.release()
