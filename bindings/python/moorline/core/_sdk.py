"""What differs between versions 1 and 2 of the MCP SDK, in messages and errors."""

import functools
from collections.abc import Mapping
from typing import Any

import mcp.client.session
import mcp.shared.exceptions
import mcp.types
from _moorline import native
from mcp.shared.message import SessionMessage
from pydantic import RootModel, TypeAdapter

from ..errors import MoorlineError, ServerConnectionError
from ._engine import Engine, exception

Json = dict[str, Any]
Params = Mapping[str, Any] | None
# A model that the SDK sends or returns exactly as it is.
Raw = RootModel[Json]

# The type checker sees one version at a time.
types: Any = mcp.types
_client: Any = mcp.client.session
_exceptions: Any = mcp.shared.exceptions

V2 = hasattr(types, "jsonrpc_message_adapter")
McpError: Any = _exceptions.MCPError if V2 else _exceptions.McpError
_TIMED_OUT: int = types.REQUEST_TIMEOUT if V2 else 408
# What the user would have to install to reach a server of the stateless era.
STATELESS_NEEDS = None if V2 else "mcp 2.x"


def encode(item: SessionMessage) -> bytes:
    return item.message.model_dump_json(by_alias=True, exclude_unset=V2, exclude_none=not V2).encode()


def decode(line: bytes) -> SessionMessage:
    if V2:
        return SessionMessage(types.jsonrpc_message_adapter.validate_json(line, by_name=False))
    return SessionMessage(types.JSONRPCMessage.model_validate_json(line))


def dump(model: Any) -> dict[str, Any]:
    """A model as the SDK would put it on the wire."""
    data: dict[str, Any] = model.model_dump(by_alias=True, mode="json", exclude_none=True)
    return data


def as_reply(response: Any) -> Json:
    """What a callback has returned, as the `result` or `error` of a reply."""
    # The SDK also accepts a plain dictionary from a callback.
    if isinstance(response, dict):
        return {"result": response}
    return {"error" if isinstance(response, types.ErrorData) else "result": dump(response)}


def callback_context(session: Any, request_id: str, params: Any) -> Any:
    """The first argument of a callback that is given a request with these `params`."""
    meta = params.meta if params else None
    if V2:
        return _client.ClientRequestContext(session=session, request_id=request_id, meta=meta)
    return _client.RequestContext(session=session, request_id=request_id, meta=meta, lifespan_context=None)


def elicitation_capability(session: Any) -> Json | None:
    """The forms that `session` declares, if it has a callback for them."""
    if session._elicitation_callback is _client._default_elicitation_callback:
        return None
    modes = getattr(session, "_elicitation_capabilities", None)
    return dump(modes) if modes else {}


def parse(kind: Any, data: Json) -> Any:
    """The model, or the member of a union of models, that `data` stands for."""
    return TypeAdapter(kind).validate_python(data)


def stateless_initialize_result(session: Any) -> mcp.types.InitializeResult:
    """What `initialize` gives on a session of the stateless era, which has no such request."""
    return mcp.types.InitializeResult(
        protocol_version=session.protocol_version,
        capabilities=session.server_capabilities,
        server_info=session.server_info or types.Implementation(name="", version=""),
        instructions=session.instructions,
    )


def _sdk_exception(kind: Any, data: Any) -> Exception:
    error: Exception = kind.from_error_data(data) if V2 else kind(data)
    return error


def timed_out(method: str) -> Exception:
    kind = getattr(_exceptions, "RequestTimeoutError", McpError)
    return _sdk_exception(kind, types.ErrorData(code=_TIMED_OUT, message=f"Request {method!r} timed out"))


@functools.cache
def _combined_class(ours: type) -> type:
    theirs = getattr(_exceptions, "ConnectionClosedError", McpError) if ours is ServerConnectionError else McpError
    return type(ours.__name__, (ours, theirs), {"__module__": ours.__module__})


def _combined(ours: MoorlineError, data: Any) -> Exception:
    """An exception of our class and the SDK's at once, so that handlers for either catch it."""
    kind: type = type(ours)
    return _sdk_exception(_combined_class(kind), data.model_copy(update={"message": str(ours)}))


def request_error(data: Any) -> Exception:
    """The exception for an error reply."""
    if failure := native.guard_error(data.model_dump_json()):
        return _combined(exception(*failure), data)
    return _sdk_exception(McpError, data)


def closed_error(engine: Engine) -> Exception:
    """The exception for a request on a session that is over."""
    why = engine.why_closed()
    data = {"moorline": type(why).__name__}
    return _combined(why, types.ErrorData(code=types.CONNECTION_CLOSED, message="", data=data))


def explain(error: BaseException, engine: Engine) -> Exception | None:
    """Our error, if the SDK's `error` stands for one."""
    if not isinstance(error, McpError) or isinstance(error, MoorlineError):
        return None
    if isinstance(ours := request_error(error.error), MoorlineError):
        return ours
    return closed_error(engine) if error.error.code == types.CONNECTION_CLOSED and engine.failure() else None
