"""What `mcp_guard` returns: a second `ClientSession`, whose messages pass the guard and then go out on the first.

In version 1 of the SDK every method ends in `send_request` or `send_notification`, and in version 2 in
the session's dispatcher. Replacing those leaves no method unguarded, whatever a later release adds.
"""

import functools
import weakref
from collections.abc import Awaitable, Callable
from typing import Any, cast

from anyio.abc import TaskGroup
from mcp import ClientSession
from mcp.types import InitializeResult
from pydantic import RootModel

from ..errors import ConfigurationError
from . import _sdk
from ._engine import Engine, Settings
from ._relay import TOOLS_CHANGED, Json, Params, Relay

_Raw = RootModel[Json]


def guard(session: ClientSession, settings: Settings, init_result: InitializeResult | None) -> ClientSession:
    if not isinstance(session, ClientSession):
        raise ConfigurationError(
            f"mcp_guard takes an mcp.ClientSession, not a {type(session).__name__}. "
            "For an mcp.Client, connect with secure_stdio_transport, secure_sse_transport or secure_http_transport."
        )
    return (GuardedSession2 if _sdk.V2 else GuardedSession1)(session, settings, init_result)


def _remember_greetings() -> None:
    """Makes sessions of version 1 keep the result of `initialize`, as those of version 2 do.

    The guard needs the name in it, and cannot ask again: an HTTP server may answer a second
    `initialize` with a status that ends the SDK's transport.
    """
    initialize = ClientSession.initialize

    @functools.wraps(initialize)
    async def remembering(self: Any, *args: Any, **kwargs: Any) -> InitializeResult:
        result = self._moorline_greeting = await initialize(self, *args, **kwargs)
        return result

    ClientSession.initialize = remembering  # type: ignore[method-assign]


if not _sdk.V2:
    _remember_greetings()


class _Tap:
    """Stands before a session's message handler, so that its guards hear when the tools change."""

    def __init__(self, handler: Callable[[Any], Awaitable[None]]) -> None:
        self._handler = handler
        self.relays: weakref.WeakSet[Relay] = weakref.WeakSet()

    async def __call__(self, message: Any) -> None:
        if getattr(getattr(message, "root", message), "method", None) == TOOLS_CHANGED:
            for relay in list(self.relays):
                await relay.tools_changed()
        await self._handler(message)


class _Inner:
    """The real session, as the relay uses it."""

    def __init__(self, session: Any) -> None:
        self.session = session

    def tasks(self) -> TaskGroup:
        tasks: TaskGroup | None = getattr(self.session, "_task_group", None)
        if tasks is None:
            raise RuntimeError("The session is not running. Enter it, or its guard, with `async with` first.")
        return tasks

    async def request(self, method: str, params: Params, *args: Any, **kwargs: Any) -> Json:
        if _sdk.V2:
            result: Json = await self.session._dispatcher.send_raw_request(method, params, self._options(method))
            return result
        reply: _Raw = await self.session.send_request(self._raw(method, params), _Raw, *args, **kwargs)
        return reply.root

    async def notify(self, method: str, params: Params) -> None:
        if _sdk.V2:
            await self.session._dispatcher.notify(method, params, self._options(method))
        else:
            await self.session.send_notification(self._raw(method, params))

    @staticmethod
    def _raw(method: str, params: Params) -> _Raw:
        return _Raw({"method": method} | ({} if params is None else {"params": params}))

    def _options(self, method: str) -> Json:
        """The HTTP headers that the session's era wants."""
        options: Json = {}
        self.session._stamp({"method": method}, options)
        return options


class _GuardedSession(ClientSession):
    def __init__(self, session: Any, settings: Settings, init_result: InitializeResult | None) -> None:
        self._inner = _Inner(session)
        engine = Engine(settings, getattr(session, "_moorline_origin", None), detached=True)
        weakref.finalize(self, engine.close)
        self._relay = Relay(engine, self._inner)
        self._tool_output_schemas = {}
        # The server's greeting as the guard passed it, which may be without its instructions.
        self._moorline_greeting: Any = None
        if (greeting := init_result or self._inner_greeting()) is not None:
            self._passed(greeting, self._relay.replay_blocking(*self._asking_for(greeting), _sdk.dump(greeting)))

        while isinstance(session, _GuardedSession):
            session = session._inner.session
        if not isinstance(session._message_handler, _Tap):
            session._message_handler = _Tap(session._message_handler)
        session._message_handler.relays.add(self._relay)

    def __getattr__(self, name: str) -> Any:
        """The SDK's methods find the real session's callbacks and settings here."""
        if not name.startswith("_") or name.startswith("__") or name == "_inner":
            raise AttributeError(f"a guarded session has no attribute {name!r}")
        return getattr(self._inner.session, name)

    async def __aenter__(self) -> Any:
        await self._inner.session.__aenter__()
        return self

    async def __aexit__(self, *error: object) -> bool | None:
        return cast("bool | None", await self._inner.session.__aexit__(*error))

    def _inner_greeting(self) -> Any:
        """The result of the real session's handshake, if that is over."""
        raise NotImplementedError

    def _asking_for(self, greeting: Any) -> tuple[str, Json]:
        """The request that `greeting` answers."""
        if isinstance(greeting, InitializeResult):
            version = _sdk.dump(greeting)["protocolVersion"]
            client = _sdk.dump(self._client_info)
            return "initialize", {"protocolVersion": version, "capabilities": {}, "clientInfo": client}
        request: Json = {"method": "server/discover"}
        self._stamp(request, {})
        return request["method"], request["params"]

    def _passed(self, greeting: Any, checked: Json) -> None:
        self._moorline_greeting = type(greeting).model_validate(checked)

    async def _catch_up(self) -> None:
        """Shows the guard a handshake that the real session did after it was wrapped."""
        if self._moorline_greeting is None and (greeting := self._inner_greeting()) is not None:

            async def known(method: str, params: Params) -> Json:
                return _sdk.dump(greeting)

            self._passed(greeting, await self._relay.request(*self._asking_for(greeting), known, None))


class GuardedSession1(_GuardedSession):
    _experimental_features = None

    def _inner_greeting(self) -> Any:
        greeting = getattr(self._inner.session, "_moorline_greeting", None)
        if greeting is None and getattr(self._inner.session, "_server_capabilities", None) is not None:
            raise ConfigurationError(
                "the session was initialised before moorline was imported, so the server's name is unknown. "
                "Pass the result of `initialize()` to mcp_guard as `init_result`."
            )
        return greeting

    async def initialize(self) -> InitializeResult:
        await self._catch_up()
        if self._moorline_greeting is None:
            greeting = self._inner.session._moorline_greeting = await super().initialize()
            self._inner.session._server_capabilities = greeting.capabilities
        return cast(InitializeResult, self._moorline_greeting)

    async def send_request(
        self, request: Any, result_type: Any, request_read_timeout_seconds: Any = None, *args: Any, **kwargs: Any
    ) -> Any:
        async def forward(method: str, params: Params) -> Json:
            return await self._inner.request(method, params, request_read_timeout_seconds, *args, **kwargs)

        await self._catch_up()
        data = _sdk.dump(request)
        limit: Any = request_read_timeout_seconds or self._session_read_timeout_seconds
        seconds = limit.total_seconds() if limit else None
        return result_type.model_validate(
            await self._relay.request(data["method"], data.get("params"), forward, seconds)
        )

    async def send_notification(self, notification: Any, related_request_id: Any = None) -> None:
        data = _sdk.dump(notification)
        await self._relay.notify(data["method"], data.get("params"))


class GuardedSession2(_GuardedSession):
    _initialize_result = None
    _discover_result = None

    def __init__(self, session: Any, settings: Settings, init_result: InitializeResult | None) -> None:
        # A session of the stateless era knows its own greeting, and has no use for another era's.
        super().__init__(session, settings, None if session.discover_result else init_result)
        self._tool_output_validators = {}
        self._dispatcher = cast(Any, _Dispatcher(self))

    def _inner_greeting(self) -> Any:
        session = self._inner.session
        # A client that skips discovery makes up a result with nothing in it. The guard then asks for itself.
        reported = session.server_info or session.instructions
        return (session.initialize_result or session.discover_result) if reported else None

    def _passed(self, greeting: Any, checked: Json) -> None:
        super()._passed(greeting, checked)
        super().adopt(self._moorline_greeting)

    def adopt(self, result: Any) -> None:
        self._inner.session.adopt(result)
        self._moorline_greeting = result
        super().adopt(result)

    async def initialize(self) -> InitializeResult:
        await self._catch_up()
        return _sdk.stateless_greeting(self) if self.discover_result else await super().initialize()

    async def discover(self) -> Any:
        await self._catch_up()
        return await super().discover()


class _Dispatcher:
    def __init__(self, session: GuardedSession2) -> None:
        self._session = session

    async def send_raw_request(self, method: str, params: Params, opts: Json | None = None) -> Json:
        send = functools.partial(self._session._inner.session._dispatcher.send_raw_request, opts=opts)
        await self._session._catch_up()
        return await self._session._relay.request(method, params, send, (opts or {}).get("timeout"))

    async def notify(self, method: str, params: Params, opts: Json | None = None) -> None:
        await self._session._relay.notify(method, params)
