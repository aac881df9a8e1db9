"""Guarded sessions and transports for the MCP SDK.

These arguments are the same everywhere:

policy_path   the policy; by default `MOORLINE_POLICY`, else `policy.yaml`
integrity     "snapshot" checks each listing of tools; "strict" lists again before every call
agent_id      a label for this client in the audit log
server        the policy entry that the server must match
lock_path     the lock file, in place of the one beside the policy
locked        record nothing, and hide what has no pin
on_decision   gets each record of the audit log as a dictionary, on a thread of its own; or, if it is
              async, on the session's event loop
"""

import codecs
from collections.abc import Mapping
from contextlib import AbstractAsyncContextManager
from typing import Any

from _moorline.native import Origin
from mcp import ClientSession, StdioServerParameters
from mcp.client.stdio import get_default_environment
from mcp.types import InitializeResult

from ..errors import ConfigurationError
from ._decisions import OnDecision
from ._engine import Integrity, Path, Settings
from ._guarded import guard, guard_async
from ._session import open_session
from ._transport import Transport


def secure_stdio_session(
    server_parameters: StdioServerParameters,
    policy_path: Path | None = None,
    integrity: Integrity = "snapshot",
    agent_id: str | None = None,
    *,
    server: str | None = None,
    lock_path: Path | None = None,
    locked: bool = False,
    on_decision: OnDecision | None = None,
    **session_options: Any,
) -> AbstractAsyncContextManager[ClientSession]:
    """Starts the server if the policy binds its command, and does the handshake.

    `session_options` go to `ClientSession`: its callbacks, `client_info`, `read_timeout_seconds` and so on.
    """
    settings = Settings(policy_path, integrity, agent_id, server, lock_path, locked, on_decision)
    return open_session(Transport(_command(server_parameters), settings), session_options)


def secure_sse_session(
    url: str,
    policy_path: Path | None = None,
    integrity: Integrity = "snapshot",
    pin_dns: bool = True,
    agent_id: str | None = None,
    *,
    headers: Mapping[str, str] | None = None,
    server: str | None = None,
    lock_path: Path | None = None,
    locked: bool = False,
    on_decision: OnDecision | None = None,
    **session_options: Any,
) -> AbstractAsyncContextManager[ClientSession]:
    """Connects over HTTP+SSE if the policy binds the URL, and does the handshake.

    `session_options` go to `ClientSession`: its callbacks, `client_info`, `read_timeout_seconds` and so on.
    """
    settings = Settings(policy_path, integrity, agent_id, server, lock_path, locked, on_decision)
    return open_session(Transport(_remote(url, headers, pin_dns, sse=True), settings), session_options)


def secure_http_session(
    url: str,
    policy_path: Path | None = None,
    integrity: Integrity = "snapshot",
    pin_dns: bool = True,
    agent_id: str | None = None,
    *,
    headers: Mapping[str, str] | None = None,
    server: str | None = None,
    lock_path: Path | None = None,
    locked: bool = False,
    on_decision: OnDecision | None = None,
    **session_options: Any,
) -> AbstractAsyncContextManager[ClientSession]:
    """Connects over Streamable HTTP if the policy binds the URL, and does the handshake.

    `session_options` go to `ClientSession`: its callbacks, `client_info`, `read_timeout_seconds` and so on.
    """
    settings = Settings(policy_path, integrity, agent_id, server, lock_path, locked, on_decision)
    return open_session(Transport(_remote(url, headers, pin_dns, sse=False), settings), session_options)


def mcp_guard(
    session: ClientSession,
    policy_path: Path | None = None,
    integrity: Integrity = "snapshot",
    *,
    init_result: InitializeResult | None = None,
    agent_id: str | None = None,
    server: str | None = None,
    lock_path: Path | None = None,
    locked: bool = False,
    on_decision: OnDecision | None = None,
) -> ClientSession:
    """Puts the message checks on a session that is connected already, before or after its `initialize`.

    The guard cannot see where `session` leads, so it refuses an entry that has a `transport`, unless
    `server` vouches for it or the session came from a `secure_*_session`. Requests made on `session`
    itself stay unguarded.

    It returns once the policy has been read, and the event loop waits for that; see `mcp_guard_async`.
    """
    settings = Settings(policy_path, integrity, agent_id, server, lock_path, locked, on_decision)
    return guard(session, settings, init_result)


async def mcp_guard_async(
    session: ClientSession,
    policy_path: Path | None = None,
    integrity: Integrity = "snapshot",
    *,
    init_result: InitializeResult | None = None,
    agent_id: str | None = None,
    server: str | None = None,
    lock_path: Path | None = None,
    locked: bool = False,
    on_decision: OnDecision | None = None,
) -> ClientSession:
    """Like `mcp_guard`, but the event loop runs on while the policy and the lock are read."""
    settings = Settings(policy_path, integrity, agent_id, server, lock_path, locked, on_decision)
    return await guard_async(session, settings, init_result)


def secure_stdio_transport(
    server_parameters: StdioServerParameters,
    policy_path: Path | None = None,
    integrity: Integrity = "snapshot",
    agent_id: str | None = None,
    *,
    server: str | None = None,
    lock_path: Path | None = None,
    locked: bool = False,
    on_decision: OnDecision | None = None,
) -> Transport:
    """Like `secure_stdio_session`, as a transport for `mcp.Client`, which does the handshake."""
    settings = Settings(policy_path, integrity, agent_id, server, lock_path, locked, on_decision)
    return Transport(_command(server_parameters), settings)


def secure_sse_transport(
    url: str,
    policy_path: Path | None = None,
    integrity: Integrity = "snapshot",
    pin_dns: bool = True,
    agent_id: str | None = None,
    *,
    headers: Mapping[str, str] | None = None,
    server: str | None = None,
    lock_path: Path | None = None,
    locked: bool = False,
    on_decision: OnDecision | None = None,
) -> Transport:
    """Like `secure_sse_session`, as a transport for `mcp.Client`, which does the handshake."""
    settings = Settings(policy_path, integrity, agent_id, server, lock_path, locked, on_decision)
    return Transport(_remote(url, headers, pin_dns, sse=True), settings)


def secure_http_transport(
    url: str,
    policy_path: Path | None = None,
    integrity: Integrity = "snapshot",
    pin_dns: bool = True,
    agent_id: str | None = None,
    *,
    headers: Mapping[str, str] | None = None,
    server: str | None = None,
    lock_path: Path | None = None,
    locked: bool = False,
    on_decision: OnDecision | None = None,
) -> Transport:
    """Like `secure_http_session`, as a transport for `mcp.Client`, which does the handshake."""
    settings = Settings(policy_path, integrity, agent_id, server, lock_path, locked, on_decision)
    return Transport(_remote(url, headers, pin_dns, sse=False), settings)


def _command(parameters: StdioServerParameters) -> Origin:
    if codecs.lookup(parameters.encoding).name not in ("utf-8", "utf-8-sig", "ascii"):
        raise ConfigurationError(f"MCP messages are UTF-8, and `encoding` is {parameters.encoding!r}. Leave it out.")
    env = get_default_environment() | (parameters.env or {})
    return Origin.stdio(parameters.command, parameters.args, env, parameters.cwd)


def _remote(url: str, headers: Mapping[str, str] | None, pin_dns: bool, *, sse: bool) -> Origin:
    return Origin.remote(str(url), dict(headers or {}), pin_dns, sse)
