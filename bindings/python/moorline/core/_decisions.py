"""Calls `on_decision` with each record of a session's audit log.

A thread of its own does that, so that a slow callback holds up neither the session nor its event loop.
"""

import contextlib
import inspect
import json
import logging
import selectors
import threading
from collections.abc import Awaitable, Callable
from typing import Any

import anyio
import anyio.from_thread
import anyio.lowlevel
from _moorline import native

OnDecision = Callable[[dict[str, Any]], object]

# How long a callback gets to catch up when its session ends.
_CATCH_UP_SECONDS = 1
_POLL_SECONDS = 0.002

_logger = logging.getLogger("moorline")


class Callback:
    """It is made where the application opens the session, since an async function is to run on that loop."""

    def __init__(self, function: OnDecision) -> None:
        self._function = function
        self._loop: anyio.lowlevel.EventLoopToken | None = None
        with contextlib.suppress(RuntimeError):
            self._loop = anyio.lowlevel.current_token()

    def deliver(self, line: str) -> None:
        try:
            result = self._function(json.loads(line))
            if inspect.isawaitable(result):
                self._wait_for(result)
        except BaseException:
            _logger.exception("on_decision raised")

    def _wait_for(self, result: Awaitable[object]) -> None:
        async def wait() -> None:
            await result

        if self._loop is None:
            anyio.run(wait)
        else:
            anyio.from_thread.run(wait, token=self._loop)


class Delivery(threading.Thread):
    """Gives `callback` the records of one session, and ends after the last."""

    def __init__(self, callback: Callback, decisions: native.Decisions) -> None:
        super().__init__(name="moorline-decisions", daemon=True)
        self._callback, self._decisions = callback, decisions

    def run(self) -> None:
        with selectors.DefaultSelector() as selector, contextlib.suppress(EOFError):
            selector.register(self._decisions.fileno(), selectors.EVENT_READ)
            while True:
                if (line := self._decisions.receive()) is None:
                    selector.select()
                else:
                    self._callback.deliver(line)

    async def catch_up(self) -> None:
        with anyio.move_on_after(_CATCH_UP_SECONDS):
            while self.is_alive():
                await anyio.sleep(_POLL_SECONDS)

    def catch_up_blocking(self) -> None:
        self.join(_CATCH_UP_SECONDS)
