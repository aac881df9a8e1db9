/** The base of Moorline's errors. Each message says what was expected, what was found and what to do. */
export class MoorlineError extends Error {
  override name = "MoorlineError";
}

/** A file, variable or option that Moorline needs is missing or unusable. */
export class ConfigurationError extends MoorlineError {
  override name = "ConfigurationError";
}

/** The policy has mistakes. The message underlines each of them. */
export class PolicyValidationError extends ConfigurationError {
  override name = "PolicyValidationError";
}

/** The command, URL, address or redirect is not the one that the policy binds. */
export class TransportSpoofingError extends MoorlineError {
  override name = "TransportSpoofingError";
}

/** The server did not report the name or version that the policy requires. */
export class ServerIdentityError extends MoorlineError {
  override name = "ServerIdentityError";
}

/** The server's host name did not resolve. */
export class DNSResolutionError extends MoorlineError {
  override name = "DNSResolutionError";
}

/** No pinned address accepts a connection. */
export class PinnedConnectionError extends MoorlineError {
  override name = "PinnedConnectionError";
}

/** The server did not start, went away or broke the protocol. */
export class ServerConnectionError extends MoorlineError {
  override name = "ServerConnectionError";
}
