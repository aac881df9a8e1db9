"""A guard for clients of the Model Context Protocol."""

from _moorline.native import VERSION

from .core.api import (
    mcp_guard,
    mcp_guard_async,
    secure_http_session,
    secure_http_transport,
    secure_sse_session,
    secure_sse_transport,
    secure_stdio_session,
    secure_stdio_transport,
)
from .errors import (
    ConfigurationError,
    DeconvoluteError,
    DNSResolutionError,
    MCPSessionError,
    MoorlineError,
    PinnedConnectionError,
    PolicyCompilationError,
    PolicyValidationError,
    SecurityResultError,
    ServerConnectionError,
    ServerIdentityError,
    TransportSpoofingError,
)

__version__ = VERSION

__all__ = [
    "ConfigurationError",
    "DNSResolutionError",
    "DeconvoluteError",
    "MCPSessionError",
    "MoorlineError",
    "PinnedConnectionError",
    "PolicyCompilationError",
    "PolicyValidationError",
    "SecurityResultError",
    "ServerConnectionError",
    "ServerIdentityError",
    "TransportSpoofingError",
    "mcp_guard",
    "mcp_guard_async",
    "secure_http_session",
    "secure_http_transport",
    "secure_sse_session",
    "secure_sse_transport",
    "secure_stdio_session",
    "secure_stdio_transport",
]
