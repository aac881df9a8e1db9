"""The extension's sessions, for any event loop that anyio knows."""

import os
import selectors
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

import anyio
from _moorline import native
from anyio.lowlevel import checkpoint, checkpoint_if_cancelled

from .. import errors
from ._decisions import Callback, Delivery, OnDecision

Path = str | os.PathLike[str]
Integrity = Literal["snapshot", "strict"]

# Only one task at a time can wait for a session's descriptor, and that is its reader. The others poll.
_POLL_SECONDS = 0.002


@dataclass
class Settings:
    policy_path: Path | None
    integrity: Integrity
    agent_id: str | None
    server: str | None
    lock_path: Path | None
    locked: bool
    on_decision: OnDecision | None
    callback: Callback | None = field(init=False)

    def __post_init__(self) -> None:
        if self.on_decision is not None and not callable(self.on_decision):
            raise errors.ConfigurationError(
                f"`on_decision` must be a function, and this is a {type(self.on_decision).__name__}."
            )
        self.callback = None if self.on_decision is None else Callback(self.on_decision)
        if self.policy_path is None:
            self.policy_path = os.environ.get("MOORLINE_POLICY") or "policy.yaml"


def exception(name: str, message: str) -> errors.MoorlineError:
    """An error of the engine's, as the class of that name."""
    kind: type[errors.MoorlineError] = getattr(errors, name)
    return kind(message)


class Engine:
    """One guard. Dropping it ends the server too, but does not wait for that.

    Sending and receiving raise EOFError once the session is over.
    """

    def __init__(
        self,
        settings: Settings,
        origin: native.Origin | None,
        *,
        attached: bool = False,
        stateless_needs: str | None = None,
    ) -> None:
        decisions = native.Decisions() if settings.callback else None
        self._session: native.Session | None = native.Session(settings, origin, attached, stateless_needs, decisions)
        self._delivery = Delivery(settings.callback, decisions) if settings.callback and decisions else None
        if self._delivery:
            self._delivery.start()
        self._final_failure: tuple[str, str] | None = None
        self._client_order, self._server_order = anyio.Lock(), anyio.Lock()

    @property
    def session(self) -> native.Session:
        if self._session is None:
            raise EOFError
        return self._session

    async def wait_open(self) -> None:
        session = self.session
        while not session.is_open():
            await anyio.wait_readable(session.fileno())

    def wait_open_blocking(self) -> None:
        while not self.session.is_open():
            self._wait_readable_blocking()

    async def receive(self) -> tuple[bool, bytes]:
        """Whether the next message is for the server, and that message."""
        await checkpoint()
        session = self.session
        while (message := session.receive()) is None:
            await anyio.wait_readable(session.fileno())
        return message

    def receive_blocking(self) -> tuple[bool, bytes]:
        while (message := self.session.receive()) is None:
            self._wait_readable_blocking()
        return message

    async def send(self, message: bytes) -> None:
        """Gives the guard a message from the client."""
        await _send_in_order(self.session.send, message, self._client_order)

    async def feed(self, message: bytes) -> None:
        """Gives the guard a message from an attached server."""
        await _send_in_order(self.session.feed, message, self._server_order)

    def failure(self) -> errors.MoorlineError | None:
        failure = self._session.failure() if self._session else self._final_failure
        return exception(*failure) if failure else None

    def why_closed(self) -> errors.MoorlineError:
        return self.failure() or errors.ServerConnectionError("the session is closed. Open a new one.")

    def close(self) -> None:
        """Starts to end the session. Its descriptor is closed once nothing waits for it."""
        if session := self._session:
            session.close()
            self._final_failure = session.failure()
            self._session = None

    async def aclose(self) -> None:
        """Waits until the server's processes are gone. They go even if the wait is interrupted."""
        if session := self._session:
            session.close()
            with anyio.CancelScope(shield=True):
                while not session.is_closed():
                    await anyio.sleep(_POLL_SECONDS)
                if self._delivery:
                    await self._delivery.catch_up()
        self.close()

    def close_blocking(self) -> None:
        """Like `close`, but lets the callback for decisions hear why."""
        self.close()
        if self._delivery:
            self._delivery.catch_up_blocking()

    def _wait_readable_blocking(self) -> None:
        with selectors.DefaultSelector() as selector:
            selector.register(self.session.fileno(), selectors.EVENT_READ)
            selector.select()


async def _send_in_order(try_send: Callable[[bytes], bool], message: bytes, order: anyio.Lock) -> None:
    await checkpoint_if_cancelled()
    if order.locked() or not try_send(message):
        async with order:
            while not try_send(message):
                await anyio.sleep(_POLL_SECONDS)
