import { resolve } from "node:path";
import { fileURLToPath } from "node:url";
import type { OnDecision } from "./decisions.js";
import { ConfigurationError } from "./errors.js";

/** A file or folder: a path, or a `file:` URL. */
export type Path = string | URL;

/** The policy of a session, and how it is applied. */
export interface GuardOptions {
  policyPath: Path;
  /** When tools are checked against their pins: at each listing (the default), or before every call. */
  integrity?: "snapshot" | "strict" | undefined;
  /** Names the policy entry. For `mcpGuard`, which cannot see the origin, this vouches for it. */
  server?: string | undefined;
  /** The lock file, in place of the one beside the policy. */
  lockPath?: Path | undefined;
  /** Records nothing, and hides what has no pin. */
  locked?: boolean | undefined;
  /** A label for this client in the audit log. */
  agentId?: string | undefined;
  /** Gets each record of the audit log, refusals at opening included. It cannot change a decision. */
  onDecision?: OnDecision | undefined;
  /** The folder of the audit log, tokens and refused definitions, in place of `MOORLINE_STATE_DIR`. */
  stateDir?: Path | undefined;
  /** The most bytes in one message. The default is 64 MiB. */
  maxMessage?: number | undefined;
  /** How long the handshake, or a listing that the guard asks for, may take. The default is 120 seconds. */
  handshakeTimeoutMs?: number | undefined;
}

/** The options of a server that is reached by URL. */
export interface RemoteOptions extends GuardOptions {
  /** Sent with every request, besides the policy's own. */
  headers?: Record<string, string> | Headers | undefined;
  /** Whether to stay on the addresses of the first lookup, as is the default. The policy's `pin_dns` beats this. */
  pinDns?: boolean | undefined;
}

/** A server that is a child process. The SDK's `StdioServerParameters` fit. */
export interface StdioServer {
  command: string;
  args?: readonly string[] | undefined;
  /** Added to the few variables that the SDK passes on by default. */
  env?: Record<string, string | undefined> | undefined;
  cwd?: Path | undefined;
}

/** A server that speaks Streamable HTTP (`http`) or HTTP+SSE (`sse`). */
export interface RemoteServer {
  type: "http" | "sse";
  url: string | URL;
}

/** @internal */
type Origin = ReturnType<typeof stdioOrigin | typeof remoteOrigin>;
/** @internal What `native/request.rs` takes. */
export type Request = ReturnType<typeof settings> & { origin: Origin | undefined; attached: boolean };

type Kind = readonly [description: string, accepts: (value: unknown) => boolean];

const isText = (value: unknown): value is string => typeof value === "string";
const isObject = (value: unknown): value is object => typeof value === "object" && value !== null;
const isTable = (value: unknown): boolean =>
  isObject(value) && !(Symbol.iterator in value) && Object.values(defined({ ...value })).every(isText);

const TEXT: Kind = ["a string", isText];
const FLAG: Kind = ["true or false", (value) => typeof value === "boolean"];
const COUNT: Kind = [
  "a whole number from 1 to 2^30",
  (n) => Number.isInteger(n) && Number(n) > 0 && Number(n) <= 2 ** 30,
];
const PATH: Kind = [
  "a path or a file: URL",
  (path) => (path instanceof URL ? path.protocol === "file:" : isText(path)),
];

const GUARD = {
  policyPath: PATH,
  integrity: TEXT,
  server: TEXT,
  lockPath: PATH,
  locked: FLAG,
  agentId: TEXT,
  onDecision: ["a function", (value) => typeof value === "function"],
  stateDir: PATH,
  maxMessage: COUNT,
  handshakeTimeoutMs: COUNT,
} satisfies Record<keyof GuardOptions, Kind>;
const REMOTE = {
  ...GUARD,
  headers: ["an object of strings", (value) => value instanceof Headers || isTable(value)],
  pinDns: FLAG,
} satisfies Record<keyof RemoteOptions, Kind>;
const STDIO_SERVER = {
  command: TEXT,
  args: ["an array of strings", (value) => Array.isArray(value) && value.every(isText)],
  env: ["an object of strings", isTable],
  cwd: PATH,
} satisfies Record<keyof StdioServer, Kind>;
const REMOTE_SERVER = {
  type: ["`http` or `sse`", (value) => value === "http" || value === "sse"],
  url: ["a string or a URL", (value) => isText(value) || value instanceof URL],
} satisfies Record<keyof RemoteServer, Kind>;

/** What the SDK's own stdio transport passes on. */
const INHERITED =
  process.platform === "win32"
    ? `APPDATA COMSPEC HOMEDRIVE HOMEPATH LOCALAPPDATA PATH PATHEXT PROCESSOR_ARCHITECTURE PROGRAMDATA PROGRAMFILES
       PROGRAMFILES(X86) PROGRAMW6432 SYSTEMDRIVE SYSTEMROOT TEMP USERNAME USERPROFILE WINDIR`
    : "HOME LOGNAME PATH SHELL TERM USER";

function defined<T>(table: Record<string, T | undefined>): Record<string, T> {
  return Object.fromEntries(Object.entries(table).filter((pair): pair is [string, T] => pair[1] !== undefined));
}

/** An error gives the type of a value and never the value, which may be a secret. */
function check(given: object, kinds: Record<string, Kind>, required: string[]): void {
  for (const [name, [description, accepts]] of Object.entries(kinds)) {
    const value: unknown = Reflect.get(Object(given), name);
    if (value === undefined ? required.includes(name) : !accepts(value)) {
      const found = value === undefined ? "it is missing" : `this ${value === null ? "null" : typeof value} is not`;
      throw new ConfigurationError(`\`${name}\` must be ${description}, and ${found}.`);
    }
  }
}

/** A mistyped option must never loosen the guard in silence. */
function checkOptions(options: GuardOptions, kinds: Record<string, Kind>): void {
  const unknown = Object.keys(defined({ ...options })).find((name) => !Object.hasOwn(kinds, name));
  if (unknown !== undefined) {
    const known = Object.keys(kinds).join(", ");
    throw new ConfigurationError(`\`${unknown}\` is not one of the guard's options here: ${known}.`);
  }
  check(options, kinds, ["policyPath"]);
}

function toPath(path: Path): string {
  return path instanceof URL ? fileURLToPath(path) : path;
}

/** @internal The options, whether they came as such or as the path of a policy. */
export function expand<T extends GuardOptions>(options: T | Path, surplus: unknown[]): T {
  if (surplus.some((argument) => argument !== undefined)) {
    throw new ConfigurationError('there are too many arguments. Pass one object: { policyPath, integrity: "strict" }.');
  }
  return isObject(options) && !(options instanceof URL) ? options : ({ policyPath: options } as T);
}

/** @internal */
function settings(options: GuardOptions) {
  const stateDir = options.stateDir ?? process.env.MOORLINE_STATE_DIR;
  return {
    ...options,
    policyPath: resolve(toPath(options.policyPath)),
    lockPath: options.lockPath ? resolve(toPath(options.lockPath)) : undefined,
    stateDir: stateDir ? resolve(toPath(stateDir)) : undefined,
    reportsDecisions: options.onDecision !== undefined,
    handshakeTimeoutMs: options.handshakeTimeoutMs ?? 120_000,
    processEnv: defined(process.env),
    processCwd: process.cwd(),
  };
}

/** @internal */
function stdioOrigin({ command, args = [], env, cwd }: StdioServer) {
  const inherited = Object.fromEntries(INHERITED.split(/\s+/).map((name) => [name, process.env[name]]));
  return { command, args: [...args], env: defined({ ...inherited, ...env }), cwd: cwd ? toPath(cwd) : undefined };
}

/** @internal */
function remoteOrigin({ type, url }: RemoteServer, { headers = {}, pinDns = true }: RemoteOptions) {
  const table = headers instanceof Headers ? Object.fromEntries(headers) : defined(headers);
  return { url: `${url}`, sse: type === "sse", headers: table, pinDns };
}

/** @internal The request to start or dial `server`. */
export function openRequest(server: StdioServer | RemoteServer, options: RemoteOptions): Request {
  const remote = isObject(server) && "url" in server && !("command" in server);
  checkOptions(options, remote ? REMOTE : GUARD);
  check(server, remote ? REMOTE_SERVER : STDIO_SERVER, ["command", "type", "url"]);
  const origin = remote ? remoteOrigin(server, options) : stdioOrigin(server);
  return { ...settings(options), origin, attached: false };
}

/** @internal The request for the message checks alone. */
export function attachedRequest(options: GuardOptions): Request {
  checkOptions(options, GUARD);
  return { ...settings(options), origin: undefined, attached: true };
}
