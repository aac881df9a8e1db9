"""Why a session could not be opened or had to end. Each message is safe to print."""


class MoorlineError(Exception):
    """The base of all errors here."""


class ConfigurationError(MoorlineError):
    """A file, variable or argument that Moorline needs is missing or unusable."""


class PolicyValidationError(ConfigurationError):
    """The policy has mistakes. The message underlines each of them."""


class MCPSessionError(MoorlineError):
    """The guard refused the server."""


class TransportSpoofingError(MCPSessionError):
    """The command, URL, address or redirect is not the one that the policy binds."""


class ServerIdentityError(MCPSessionError):
    """The server did not report the name or version that the policy requires."""


class DNSResolutionError(MoorlineError):
    """The server's host name did not resolve."""


class PinnedConnectionError(MoorlineError):
    """No pinned address accepts a connection."""


class ServerConnectionError(MoorlineError):
    """The server did not start, went away or broke the protocol."""


class SecurityResultError(MoorlineError):
    """Never raised: a blocked call is a tool result. Code written for Deconvolute imports it."""


# Deconvolute's names for the same things.
DeconvoluteError = MoorlineError
PolicyCompilationError = PolicyValidationError
