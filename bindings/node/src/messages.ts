import { addon, type Failure } from "./addon.js";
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

/** @internal An error of the engine's, as the class of that name. */
export function toError({ name, message }: Failure, options?: ErrorOptions): errors.MoorlineError {
  return new (CLASSES.get(name) ?? errors.MoorlineError)(message, options);
}

/** The error that a reply reports, if it is the guard's. */
export function guardError({ error }: Message): errors.MoorlineError | undefined {
  const failure = error && addon().guardError(JSON.stringify(error));
  return failure ? toError(failure) : undefined;
}
