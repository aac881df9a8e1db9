import { ConfigurationError, type MoorlineError, ServerConnectionError } from "./errors.js";
import { cancelledId, guardError, type Message, parseError, type RequestId, replyId, requestId } from "./messages.js";
import type { Request } from "./options.js";

type EventName = "open" | "message" | "upstream" | "drained" | "failed" | "closed";

interface NativeLink {
  send(message: string): void;
  drain(): void;
  feed(message: string): void;
  undeliverable(message: string, why: string): void;
  serverGone(): void;
  close(): void;
}

interface Addon {
  Link: new (request: Request, onEvent: (name: EventName, text: string) => void) => NativeLink;
  flushStderr(): void;
}

export interface Listener {
  /** A message for the client. */
  message(message: Message): void;
  /** A message for the server of a detached session, with the options that the client sent it with. */
  upstream?(message: Message, options: object | undefined): Promise<void>;
  error(error: Error): void;
  closed(): void;
}

interface Deferred {
  promise: Promise<void>;
  resolve(): void;
  reject(error: unknown): void;
}

/** A request of the SDK's that has had no reply. */
interface Open extends Deferred {
  method: string | undefined;
  options: object;
  /** Why the caller's own transport could not send it. */
  cause?: unknown;
}

/** How many characters may be queued before `send` waits for the guard to take them. */
const HIGH_WATER = 1 << 20;

let addon: Addon | undefined;

function load(): Addon {
  if (addon) return addon;
  const system = `${process.platform}-${process.arch}`;
  try {
    addon = require(`./moorline-${system}.node`) as Addon;
  } catch (cause) {
    const advice = "Build the package on this system, and keep it out of bundles.";
    throw new ConfigurationError(`Moorline's addon for ${system} did not load. ${advice}`, { cause });
  }
  process.once("exit", addon.flushStderr);
  return addon;
}

function deferred(): Deferred {
  const settlers = { resolve(): void {}, reject(_error: unknown): void {} };
  const promise = new Promise<void>((resolve, reject) => Object.assign(settlers, { resolve, reject }));
  return { promise, ...settlers };
}

/** One session of the engine. */
export class Link {
  /** Why the session failed, if it has. */
  failure: MoorlineError | undefined;
  readonly #native: NativeLink;
  readonly #listener: Listener;
  readonly #opened = deferred();
  readonly #closed = deferred();
  readonly #open = new Map<RequestId | undefined, Open>();
  readonly #drains: Deferred[] = [];
  readonly #keepAlive: NodeJS.Timeout;
  #state: "opening" | "open" | "closing" = "opening";
  #queued = 0;

  constructor(request: Request, listener: Listener) {
    this.#listener = listener;
    this.#native = new (load().Link)(request, (name, text) => this.#onEvent(name, text));
    this.#keepAlive = setInterval(() => {}, 2 ** 30);
  }

  /** Settles once the origin has been checked and the server started or resolved. */
  get opened(): Promise<void> {
    return this.#opened.promise;
  }

  /** Lets the process exit while the session is open. */
  unref(): void {
    this.#keepAlive.unref();
  }

  /**
   * An SDK turns every error reply into its own class, but passes on what `send` rejects with. So for
   * a request of an SDK, known by its `options`, this settles with the reply, and rejects if that is
   * the guard's error.
   */
  async send(message: Message, options?: object): Promise<void> {
    if (this.failure || this.#state === "closing") throw this.#whyClosed();
    const text = JSON.stringify(message);
    this.#native.send(text);
    this.#take(cancelledId(message))?.resolve();
    const id = requestId(message);
    if (id !== undefined && options) {
      const open = { ...deferred(), method: message.method, options };
      this.#open.set(id, open);
      return open.promise;
    }
    this.#queued += text.length;
    if (this.#queued < HIGH_WATER) return;
    const drain = deferred();
    this.#drains.push(drain);
    this.#native.drain();
    return drain.promise;
  }

  /** Gives a detached session a message from its server. */
  feed(message: Message): void {
    this.#native.feed(JSON.stringify(message));
  }

  /** Ends a detached session, once what its server had sent has been delivered. */
  serverGone(): void {
    this.#keepAlive.ref();
    this.#native.serverGone();
  }

  /** Ends the session, and waits until the server's processes are gone. */
  close(): Promise<void> {
    this.#state = "closing";
    this.#keepAlive.ref();
    this.#native.close();
    return this.#closed.promise;
  }

  #whyClosed(): MoorlineError {
    return this.failure ?? new ServerConnectionError("the session is closed. Open a new one.");
  }

  #take(id: RequestId | undefined): Open | undefined {
    const open = this.#open.get(id);
    this.#open.delete(id);
    return open;
  }

  #onEvent(name: EventName, text: string): void {
    try {
      if (name === "message") this.#onMessage(JSON.parse(text));
      else if (name === "upstream") void this.#onUpstream(text);
      else if (name === "open") this.#onOpen();
      else if (name === "drained") this.#onDrained();
      else this.failure ??= parseError(text);
      if (name === "closed") this.#onClosed();
    } catch (error) {
      this.#listener.error(error as Error);
    }
  }

  #onOpen(): void {
    if (this.#state !== "opening") return;
    this.#state = "open";
    this.#opened.resolve();
  }

  #onMessage(message: Message): void {
    const open = this.#take(replyId(message));
    const error = open && guardError(message);
    if (error) {
      open.reject(open.cause ?? this.failure ?? error);
      return;
    }
    // The SDK's cache would go on showing a tool that the guard has since hidden.
    if (open?.method === "tools/list" && message.result?.ttlMs) message.result.ttlMs = 0;
    open?.resolve();
    this.#listener.message(message);
  }

  async #onUpstream(text: string): Promise<void> {
    const message: Message = JSON.parse(text);
    const open = this.#open.get(requestId(message));
    try {
      await this.#listener.upstream?.(message, open?.options);
    } catch (error) {
      if (open) open.cause = error;
      this.#native.undeliverable(text, `${error}`);
    }
  }

  #onDrained(): void {
    this.#drains.shift()?.resolve();
    if (this.#drains.length === 0) this.#queued = 0;
  }

  #onClosed(): void {
    this.#state = "closing";
    clearInterval(this.#keepAlive);
    this.#opened.reject(this.#whyClosed());
    for (const waiting of [...this.#open.values(), ...this.#drains.splice(0)]) {
      if (this.failure) waiting.reject(this.failure);
      else waiting.resolve();
    }
    this.#open.clear();
    // Those rejections have to reach the SDK before it fails the same requests with an error of its own.
    setImmediate(() => {
      this.#closed.resolve();
      this.#listener.closed();
    });
  }
}
