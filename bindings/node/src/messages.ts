import * as errors from "./errors.js";

export type RequestId = string | number;

/** A JSON-RPC message, loose enough to stand for that of either SDK. */
export interface Message {
  jsonrpc: "2.0";
  id?: RequestId | undefined;
  method?: string | undefined;
  params?: { [key: string]: unknown } | undefined;
  result?: { [key: string]: unknown } | undefined;
  error?: { code: number; message: string; data?: unknown } | undefined;
}

const CLASSES = new Map(Object.entries(errors));

/** The id of a request, and of nothing else. */
export function requestId(message: Message): RequestId | undefined {
  return message.method === undefined ? undefined : message.id;
}

/** The id of a reply, and of nothing else. */
export function replyId(message: Message): RequestId | undefined {
  return message.method === undefined ? message.id : undefined;
}

/** The id of the request that a message cancels. */
export function cancelledId(message: Message): RequestId | undefined {
  return message.method === "notifications/cancelled" ? (message.params?.requestId as RequestId) : undefined;
}

/** The error that the engine writes as `Name: explanation`. */
export function parseError(text: string): errors.MoorlineError | undefined {
  const name = text.split(": ", 1).join();
  const Class = CLASSES.get(name);
  return Class && new Class(text.slice(`${name}: `.length));
}

/** The error that a reply reports, if it is the guard's. */
export function guardError({ error }: Message): errors.MoorlineError | undefined {
  return (error?.data as { moorline?: unknown } | undefined)?.moorline ? parseError(`${error?.message}`) : undefined;
}
