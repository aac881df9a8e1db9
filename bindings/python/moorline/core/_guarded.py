"""What `mcp_guard` returns: a second `ClientSession`, whose messages pass the guard and then go out on the first.

In version 1 of the SDK every method ends in `send_request` or `send_notification`, and in version 2 in
the session's dispatcher. Replacing those leaves no method unguarded, whatever a later release adds.
"""

import functools
import weakref
from typing import Any, cast

import anyio
from anyio.abc import TaskGroup
from mcp import ClientSession
from mcp.types import InitializeResult

from ..errors import ConfigurationError, MoorlineError
from . import _sdk
from ._engine import Engine, Settings
from ._hooks import Hooks
from ._relay import Relay
from ._rounds import Session
from ._sdk import Json, Params, Raw


def guard(session: ClientSession, settings: Settings, init_result: InitializeResult | None) -> ClientSession:
    guarded = _create_blocking(session, settings, init_result)
    guarded._install_hooks()
    return guarded


async def guard_async(
    session: ClientSession, settings: Settings, init_result: InitializeResult | None
) -> ClientSession:
    guarded = await anyio.to_thread.run_sync(_create_blocking, session, settings, init_result, abandon_on_cancel=True)
    guarded._install_hooks()
    return guarded


def _create_blocking(
    session: ClientSession, settings: Settings, init_result: InitializeResult | None
) -> "_GuardedSession":
    """Waits until the policy has been read, and a finished handshake checked. It does not change `session`."""
    if not isinstance(session, ClientSession):
        raise ConfigurationError(
            f"mcp_guard takes an mcp.ClientSession, not a {type(session).__name__}. "
            "For an mcp.Client, connect with secure_stdio_transport, secure_sse_transport or secure_http_transport."
        )
    return (GuardedSession2 if _sdk.V2 else GuardedSession1)(session, settings, init_result)


def _remember_handshakes() -> None:
    """Makes sessions of version 1 keep the result of `initialize`, as those of version 2 do.

    The guard needs the name in it, and cannot ask again: an HTTP server may answer a second
    `initialize` with a status that ends the SDK's transport.
    """
    initialize = ClientSession.initialize

    @functools.wraps(initialize)
    async def remembering(self: Any, *args: Any, **kwargs: Any) -> InitializeResult:
        result = self._moorline_handshake = await initialize(self, *args, **kwargs)
        return result

    ClientSession.initialize = remembering  # type: ignore[method-assign]


if not _sdk.V2:
    _remember_handshakes()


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
        reply: Raw = await self.session.send_request(self._raw(method, params), Raw, *args, **kwargs)
        return reply.root

    async def notify(self, method: str, params: Params) -> None:
        if _sdk.V2:
            await self.session._dispatcher.notify(method, params, self._options(method))
        else:
            await self.session.send_notification(self._raw(method, params))

    async def notify_client(self, notification: Json) -> None:
        # Version 2 passes it to the subscription that it names, and keeps an acknowledgement to itself.
        if _sdk.V2 and self.session._intercept_notification(notification["method"], notification.get("params")):
            return
        await self.session._message_handler(_sdk.parse(_sdk.types.ServerNotification, notification))

    async def ask_user(self, request_id: str, request: Json) -> Json:
        params = _sdk.types.ElicitRequest.model_validate(request).params
        context = _sdk.callback_context(self.session, request_id, params)
        return _sdk.as_reply(await self.session._elicitation_callback(context, params))

    @staticmethod
    def _raw(method: str, params: Params) -> Raw:
        return Raw({"method": method} | ({} if params is None else {"params": params}))

    def _options(self, method: str) -> Json:
        """The HTTP headers that the session's era wants."""
        options: Json = {}
        self.session._stamp({"method": method}, options)
        return options


class _GuardedSession(Session):
    def __init__(self, session: Any, settings: Settings, init_result: InitializeResult | None) -> None:
        self._inner = _Inner(session)
        engine = Engine(settings, getattr(session, "_moorline_origin", None), attached=True)
        weakref.finalize(self, engine.close)
        self._tool_output_schemas = {}
        self._adopting = anyio.Lock()
        # The result of the handshake as the guard passed it, which may be without its instructions.
        self._moorline_handshake: Any = None
        try:
            self._relay = Relay(engine, self._inner)
            if (result := init_result or self._inner_handshake()) is not None:
                self._keep(type(result).model_validate(self._relay.adopt_blocking(self._describe(result))))
        except MoorlineError:
            engine.close_blocking()
            raise

    def _install_hooks(self) -> None:
        session = self._inner.session
        while isinstance(session, _GuardedSession):
            session = session._inner.session
        Hooks.of(session).add(self)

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

    def _inner_handshake(self) -> Any:
        """The result of the real session's handshake, if that is over."""
        raise NotImplementedError

    def _describe(self, result: Any) -> Json:
        """The handshake that had this result, as the engine takes it."""
        stateless = not isinstance(result, InitializeResult)
        data = _sdk.dump(result)
        return {
            "stateless": stateless,
            "protocolVersion": self._inner.session.protocol_version if stateless else data["protocolVersion"],
            "clientInfo": _sdk.dump(self._client_info),
            "elicitation": _sdk.elicitation_capability(self),
            "result": data,
        }

    def _keep(self, checked: Any) -> None:
        """Takes the result of an adopted handshake, as the guard passed it."""
        raise NotImplementedError

    async def _adopt_late_handshake(self) -> None:
        """Shows the guard a handshake that the real session did after it was wrapped."""
        if self._moorline_handshake is None and (result := self._inner_handshake()) is not None:
            async with self._adopting:
                if self._moorline_handshake is None:
                    self._keep(type(result).model_validate(await self._relay.adopt(self._describe(result))))


class GuardedSession1(_GuardedSession):
    _experimental_features = None

    def _inner_handshake(self) -> Any:
        result = getattr(self._inner.session, "_moorline_handshake", None)
        if result is None and getattr(self._inner.session, "_server_capabilities", None) is not None:
            raise ConfigurationError(
                "the session was initialised before moorline was imported, so the server's name is unknown. "
                "Pass the result of `initialize()` to mcp_guard as `init_result`."
            )
        return result

    def _keep(self, checked: Any) -> None:
        self._moorline_handshake = checked
        self._server_capabilities = checked.capabilities

    async def initialize(self) -> InitializeResult:
        await self._adopt_late_handshake()
        if self._moorline_handshake is None:
            result = self._inner.session._moorline_handshake = await super().initialize()
            self._inner.session._server_capabilities = result.capabilities
        return cast(InitializeResult, self._moorline_handshake)

    async def send_request(
        self, request: Any, result_type: Any, request_read_timeout_seconds: Any = None, *args: Any, **kwargs: Any
    ) -> Any:
        async def forward(method: str, params: Params) -> Json:
            return await self._inner.request(method, params, request_read_timeout_seconds, *args, **kwargs)

        await self._adopt_late_handshake()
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
        # A session of the stateless era knows its own result, and has no use for another era's.
        super().__init__(session, settings, None if session.discover_result else init_result)
        self._tool_output_validators = {}
        self._dispatcher = cast(Any, _Dispatcher(self))

    def _inner_handshake(self) -> Any:
        session = self._inner.session
        # A client that skips discovery makes up a result with nothing in it. The guard then asks for itself.
        reported = session.server_info or session.instructions
        return (session.initialize_result or session.discover_result) if reported else None

    def _keep(self, checked: Any) -> None:
        self._moorline_handshake = checked
        super().adopt(checked)

    def adopt(self, result: Any) -> None:
        self._inner.session.adopt(result)
        self._moorline_handshake = result
        super().adopt(result)

    async def initialize(self) -> InitializeResult:
        await self._adopt_late_handshake()
        return _sdk.stateless_initialize_result(self) if self.discover_result else await super().initialize()

    async def discover(self) -> Any:
        await self._adopt_late_handshake()
        return await super().discover()


class _Dispatcher:
    def __init__(self, session: GuardedSession2) -> None:
        self._session = session

    async def send_raw_request(self, method: str, params: Params, opts: Json | None = None) -> Json:
        send = functools.partial(self._session._inner.session._dispatcher.send_raw_request, opts=opts)
        await self._session._adopt_late_handshake()
        opts = opts or {}
        return await self._session._relay.request(method, params, send, opts.get("timeout"), opts.get("request_id"))

    async def notify(self, method: str, params: Params, opts: Json | None = None) -> None:
        await self._session._relay.notify(method, params)
