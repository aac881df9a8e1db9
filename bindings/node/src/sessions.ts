import { addon } from "./addon.js";
import { ConfigurationError } from "./errors.js";
import type { AnyClient } from "./guard.js";
import { toError } from "./messages.js";
import type { GuardOptions, Path, RemoteOptions, RemoteServer, StdioServer } from "./options.js";
import { expand } from "./options.js";
import { GuardedTransport, negotiations } from "./transport.js";

/** What the `secure*` functions take besides the guard's options. */
export interface SessionOptions<C> {
  /** Your own client, not yet connected, with its capabilities and handlers. The default is a plain one. */
  client?: C | undefined;
  /** Gives up on opening the session. */
  signal?: AbortSignal | undefined;
}

/** A `secure*` function. */
export interface SecureSession<Server, Options, Default> {
  /** Checks the server against the policy, connects, and returns the SDK's `Client` once the handshake has passed. */
  (server: Server, options: Path | (Options & SessionOptions<never>)): Promise<Default>;
  /** Checks the server against the policy, connects `client`, and returns it once the handshake has passed. */
  <C extends AnyClient>(server: Server, options: Options & SessionOptions<C> & { client: C }): Promise<C>;
}

export type StdioSession<Default> = SecureSession<StdioServer, GuardOptions, Default>;
export type RemoteSession<Default> = SecureSession<string | URL, RemoteOptions, Default>;

/** The first of two types, unless its package is not installed, which makes it `any`. */
export type Installed<First, Second> = string extends keyof First ? Second : First;

interface Sdk {
  Client: new (info: { name: string; version: string }, options?: object) => AnyClient;
}

type Loader = (name: string) => Promise<Sdk>;

const SDK_2 = "@modelcontextprotocol/client";
const SDKS = [SDK_2, "@modelcontextprotocol/sdk/client/index.js"];
const INFO = { name: "moorline", version: require("../../../package.json").version };
/** The longest timer that Node has. The guard limits the handshake, and explains itself better. */
const NO_TIMEOUT = 2 ** 31 - 1;

async function installedSdk(load: Loader): Promise<Sdk> {
  for (const name of SDKS) {
    try {
      return await load(name);
    } catch (error) {
      if (!/MODULE_NOT_FOUND$/.test(`${(error as { code?: unknown }).code}`)) throw error;
    }
  }
  throw new ConfigurationError(
    "no MCP SDK is installed. Run `npm install @modelcontextprotocol/client` (or `@modelcontextprotocol/sdk`).",
  );
}

async function connect(client: AnyClient, transport: GuardedTransport, signal?: AbortSignal): Promise<AnyClient> {
  signal?.throwIfAborted();
  const abort = (): void => void transport.close();
  signal?.addEventListener("abort", abort);
  try {
    await client.connect(transport, { timeout: NO_TIMEOUT });
    signal?.throwIfAborted();
    return client;
  } catch (error) {
    await transport.close();
    signal?.throwIfAborted();
    throw transport.failure ?? error;
  } finally {
    signal?.removeEventListener("abort", abort);
  }
}

/** Connects a plain client, in each era that the engine says to try. An SDK closes the transport of a failed one. */
async function negotiate(
  { Client }: Sdk,
  newTransport: () => GuardedTransport,
  signal?: AbortSignal,
): Promise<AnyClient> {
  const negotiation = new (addon().Negotiation)("getProtocolEra" in Client.prototype ? undefined : SDK_2);
  for (;;) {
    const client = new Client(
      INFO,
      negotiation.triesStateless() ? { versionNegotiation: { mode: "auto" } } : undefined,
    );
    const transport = newTransport();
    negotiations.set(transport, negotiation);
    try {
      return await connect(client, transport, signal);
    } catch (error) {
      signal?.throwIfAborted();
      const failure = negotiation.fallBack(transport.failure, error instanceof Error ? error.message : `${error}`);
      if (failure) throw transport.failure ?? toError(failure, { cause: error });
    }
  }
}

/**
 * The `secure*` functions. Each SDK has one build for `import` and one for `require`, and `load` gives
 * the caller's, so that `instanceof` works on the client and its errors.
 */
export function sessions<Default>(load: Loader) {
  const open = async (
    server: StdioServer | RemoteServer,
    given: Path | (RemoteOptions & SessionOptions<AnyClient>),
    ...surplus: unknown[]
  ): Promise<AnyClient> => {
    const { client, signal, ...options } = expand(given, surplus);
    const newTransport = (): GuardedTransport => new GuardedTransport(server, options);
    if (client && (typeof client.connect !== "function" || client.transport)) {
      throw new ConfigurationError("`client` must be a `Client` that is not connected. For one that is, use mcpGuard.");
    }
    return client ? connect(client, newTransport(), signal) : negotiate(await installedSdk(load), newTransport, signal);
  };
  const remote = (type: RemoteServer["type"]) =>
    ((url: string | URL, ...rest: [Path]) => open({ type, url }, ...rest)) as RemoteSession<Default>;
  return { stdio: open as StdioSession<Default>, sse: remote("sse"), http: remote("http") };
}
