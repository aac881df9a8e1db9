// What both entry points export. It exists once, so that an error is an `instanceof` its class in either.

export type { AuditRecord } from "./decisions.js";
export * from "./errors.js";
export { mcpGuard } from "./guard.js";
export type { GuardOptions, RemoteOptions, RemoteServer, StdioServer } from "./options.js";
export type { SessionOptions } from "./sessions.js";
export { GuardedTransport } from "./transport.js";
