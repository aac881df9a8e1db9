import type { Negotiation } from "./addon.js";
import { ConfigurationError, type MoorlineError, ServerConnectionError } from "./errors.js";
import { Link, type Listener } from "./link.js";
import type { Message } from "./messages.js";
import type { GuardOptions, Path, RemoteOptions, RemoteServer, Request, StdioServer } from "./options.js";
import { expand, openRequest } from "./options.js";

/** @internal What each guarded transport opens. */
export const requests = new WeakMap<object, Request>();
/** @internal The negotiation that a guarded transport is part of, if Moorline chooses its era. */
export const negotiations = new WeakMap<object, Negotiation>();

/**
 * A `Transport` for the `Client` of either SDK, with the guard inside.
 *
 * ```ts
 * await client.connect(new GuardedTransport({ command: "node", args: ["server.js"] }, "policy.yaml"));
 * ```
 */
export class GuardedTransport {
  onmessage?(message: Message): void;
  onerror?(error: Error): void;
  onclose?(): void;
  readonly #request: Request;
  #link: Link | undefined;

  constructor(server: StdioServer, options: GuardOptions | Path);
  constructor(server: RemoteServer, options: RemoteOptions | Path);
  constructor(server: StdioServer | RemoteServer, options: GuardOptions | Path);
  constructor(server: StdioServer | RemoteServer, options: RemoteOptions | Path, ...surplus: unknown[]) {
    this.#request = openRequest(server, expand(options, surplus));
    requests.set(this, this.#request);
    // By these two, 2.x knows a stdio server, whose silence at `server/discover` means the handshake era.
    if ("command" in server) Object.assign(this, { stderr: null, pid: null });
  }

  /** Why the session failed, if it has. */
  get failure(): MoorlineError | undefined {
    return this.#link?.failure;
  }

  /** Checks the server against the policy, and only then starts it or resolves its name. `connect` calls this. */
  async start(): Promise<void> {
    if (this.#link) throw new ConfigurationError("this transport has been started before. Make a new one.");
    let opened = false;
    const listener: Listener = {
      toClient: (message) => this.onmessage?.(message),
      error: (error) => this.onerror?.(error),
      closed: () => {
        try {
          if (opened && this.failure) this.onerror?.(this.failure);
        } finally {
          this.onclose?.();
        }
      },
    };
    this.#link = new Link(this.#request, listener, negotiations.get(this));
    // A client is free to connect again only once it has heard `onclose`.
    await this.#link.opened.catch(async (error) => {
      await this.close();
      throw error;
    });
    opened = true;
  }

  /** Sends a message. Messages leave in the order of the calls. */
  send(message: Message, options?: object): Promise<void> {
    return this.#link?.send(message, options) ?? Promise.reject(new ServerConnectionError("call `start` first."));
  }

  /** Ends the session, and waits until the server's processes are gone. */
  async close(): Promise<void> {
    await this.#link?.close();
  }
}
