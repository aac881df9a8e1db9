import { ConfigurationError, ServerConnectionError } from "./errors.js";
import { type FinishedHandshake, Link } from "./link.js";
import { cancelledId, guardError, type Message, type RequestId, replyId, requestId } from "./messages.js";
import { attachedRequest, expand, type GuardOptions, type Path, type Request } from "./options.js";
import { requests } from "./transport.js";

/** What Moorline uses of a `Client`, of either SDK. */
export interface AnyClient {
  readonly transport: object | undefined;
  connect(transport: object, options?: object): Promise<void>;
  close(): Promise<void>;
  getServerVersion(): object | undefined;
  getServerCapabilities(): object | undefined;
  getInstructions(): string | undefined;
  getNegotiatedProtocolVersion?(): string | undefined;
  getDiscoverResult?(): object | undefined;
  getProtocolEra?(): string | undefined;
}

interface Transport {
  send(message: Message, options?: { requestSignal?: AbortSignal }): Promise<void>;
  close(): Promise<void>;
  onmessage?(message: Message): void;
  onerror?(error: Error): void;
  onclose?(): void;
  sessionId?: string;
  hasPerRequestStream?: boolean;
}

/** The result of `initialize` or `server/discover`. */
interface HandshakeResult {
  instructions?: string | undefined;
  serverInfo?: object | undefined;
  capabilities?: { tools?: { listChanged?: boolean } } | undefined;
  _meta?: Record<string, unknown> | undefined;
}

/** The private members in which both SDKs keep what they declare, and act on their `listChanged` option. */
interface ClientInternals {
  _clientInfo?: object;
  _capabilities?: { elicitation?: object };
  _serverCapabilities?: HandshakeResult["capabilities"];
  _listChangedConfig?: { tools?: object } | undefined;
  _pendingListChangedConfig?: { tools?: object } | undefined;
  _setupListChangedHandlers?(config: object): void;
}

/** The client's requests that a policy can have rules for. */
const CHECKED = /^(tools|resources|prompts|skills|completion)\//;
/** The most requests of a server that wait for the guard to be put on. Any more get no answer. */
const MAX_HELD = 100;

/** Where the latest guard on a transport delivers. A further guard takes its place there, nearer the client. */
const outlets = new WeakMap<Transport, Pick<Transport, "onmessage">>();

/**
 * Puts the message checks on a `Client` of either SDK, connected or not, and returns that same client.
 *
 * The guard cannot see where a foreign transport leads, so it refuses a server whose entry has a
 * `transport`, unless `server` vouches for it. A connected client that is refused is left as it was.
 */
export async function mcpGuard<C extends AnyClient>(
  client: C,
  options: GuardOptions | Path,
  ...surplus: never[]
): Promise<C> {
  const request = attachedRequest(expand(options, surplus));
  if (typeof client?.getServerVersion !== "function") {
    throw new ConfigurationError("mcpGuard takes the SDK's `Client`, and this is something else.");
  }
  const connect = client.connect.bind(client);
  const getServerVersion = client.getServerVersion.bind(client);
  const getServerCapabilities = client.getServerCapabilities.bind(client);
  const getInstructions = client.getInstructions.bind(client);
  const getDiscoverResult = client.getDiscoverResult?.bind(client);
  const internals = client as ClientInternals;
  // 1.x forgets the option once it has connected.
  const toolsChanged = (internals._listChangedConfig ?? internals._pendingListChangedConfig)?.tools;
  /** The result of the handshake, as the guard passed it. */
  let passed: HandshakeResult | undefined;
  /** The result of `server/discover` that the client got before the guard was on. */
  let unchecked: object | undefined;

  const attach = async (transport: Transport): Promise<void> => {
    const stateless = client.getProtocolEra?.() === "modern";
    unchecked = getDiscoverResult?.();
    const handshake: FinishedHandshake = {
      id: "moorline-handshake",
      stateless,
      protocolVersion: client.getNegotiatedProtocolVersion?.(),
      clientInfo: internals._clientInfo ?? { name: "mcpGuard", version: "1" },
      elicitation: internals._capabilities?.elicitation,
      result: stateless
        ? { ...unchecked }
        : { capabilities: getServerCapabilities(), serverInfo: getServerVersion(), instructions: getInstructions() },
    };
    const wasListening = internals._serverCapabilities?.tools?.listChanged;
    passed = await interpose(transport, withOrigin(request, transport), handshake);
    // The guard declares notifications of its own, for which the client did not know to listen when it connected.
    if (passed.capabilities) internals._serverCapabilities = passed.capabilities;
    if (toolsChanged && !wasListening && !stateless) internals._setupListChangedHandlers?.({ tools: toolsChanged });
  };
  const connected = client.transport as Transport | undefined;
  if (connected && !client.getServerCapabilities() && connected.sessionId === undefined) {
    throw new ConfigurationError("the client is still connecting. Await `connect` before `mcpGuard`.");
  }
  if (connected) {
    const deliver = connected.onmessage?.bind(connected);
    await attach(connected);
    // The client may hold a listing that the guard has not seen.
    deliver?.({ jsonrpc: "2.0", method: "notifications/tools/list_changed" });
  }

  client.getInstructions = () => passed?.instructions;
  client.getServerVersion = () =>
    passed
      ? (passed.serverInfo ?? (passed._meta?.["io.modelcontextprotocol/serverInfo"] as object | undefined))
      : getServerVersion();
  if (getDiscoverResult) {
    // The result of a later `discover` has come through the guard.
    client.getDiscoverResult = () => (unchecked && getDiscoverResult() === unchecked ? passed : getDiscoverResult());
  }
  client.connect = async (transport: Transport, options) => {
    if (client.transport) throw new ConfigurationError("the client is connected already. Close it first.");
    passed = undefined;
    const release = holdUntilGuarded(transport);
    await connect(transport, options);
    await attach(transport).catch(async (error) => {
      await client.close();
      throw error;
    });
    release();
  };
  return client;
}

/**
 * The guard goes on only after the handshake. Until the returned function is called, the client cannot use
 * the server, and what the server asks of the client waits.
 */
function holdUntilGuarded(transport: Transport): () => void {
  const send = transport.send;
  let held: Message[] | undefined = [];
  const holdRequests = (deliver: Transport["onmessage"]): void => {
    transport.onmessage = (message) => {
      if (!held || requestId(message) === undefined || message.method === "ping") deliver?.(message);
      else if (held.length < MAX_HELD) held.push(message);
    };
  };
  transport.send = (message, options) => {
    if (held && CHECKED.test(message.method ?? "")) {
      return Promise.reject(new ServerConnectionError("the server has not been checked yet. Await `connect` first."));
    }
    // By now the SDK has set its own handler.
    if (held && message.method === "initialize") holdRequests(transport.onmessage?.bind(transport));
    return send.call(transport, message, options);
  };
  return () => {
    const requests = held ?? [];
    held = undefined;
    for (const request of requests) transport.onmessage?.(request);
  };
}

/** A guarded transport knows its origin, which this policy can then check for itself. */
function withOrigin(request: Request, transport: Transport): Request {
  const known = requests.get(transport);
  if (!known) return request;
  const server = request.server ?? (known.policyPath === request.policyPath ? known.server : undefined);
  return { ...request, origin: known.origin, processCwd: known.processCwd, server };
}

/**
 * Shows the guard the handshake and, if that passes, routes both directions of `transport` through
 * it. The transport itself is changed, so that no reference to it or to its client goes around the
 * guard. Returns the handshake's result as the guard passed it.
 */
async function interpose(
  transport: Transport,
  request: Request,
  handshake: FinishedHandshake,
): Promise<HandshakeResult> {
  let inner: Pick<Transport, "send" | "onmessage"> | undefined;
  let guardClosed = false;
  let serverGone = false;
  let onHandshakeReply: (reply: Message) => void;
  const reply = new Promise<Message>((resolve) => {
    onHandshakeReply = resolve;
  });
  // Exchanges that began before the guard came are unknown to it, and end without it. An SDK counts
  // its ids up, so its earlier requests are those below `firstId`.
  let firstId = Number.POSITIVE_INFINITY;
  /** The requests that the client got from the guard: the server's, and the guard's own questions. */
  const deliveredRequests = new Set<RequestId | undefined>();
  /** Cancellations that stand for a closed stream, and are for the guard alone. */
  const aborted = new Set<RequestId | undefined>();

  const link: Link = new Link(request, {
    toClient: (message) => {
      if (!inner) return onHandshakeReply(message);
      if (requestId(message) !== undefined) deliveredRequests.add(message.id);
      inner.onmessage?.(message);
    },
    toServer: async (message, options) => {
      if (!aborted.delete(cancelledId(message))) await inner?.send(message, options);
    },
    error: (error) => transport.onerror?.(error),
    closed: () => {
      guardClosed = true;
      onHandshakeReply({ jsonrpc: "2.0" });
      if (serverGone) onclose?.();
      else if (inner && link.failure) {
        close().catch((error) => transport.onerror?.(error));
        transport.onerror?.(link.failure);
      }
    },
  });
  // Whichever side closes, the messages that are inside the guard come out first.
  const onclose = transport.onclose?.bind(transport);
  const close = transport.close.bind(transport);
  transport.onclose = () => {
    serverGone = true;
    if (guardClosed) onclose?.();
    else link.serverGone("the connection to the server has closed.");
  };
  transport.close = () => link.close().then(close);

  await link.opened;
  link.adopt(handshake);
  const answer = await reply;
  if (!answer.result) {
    await link.close();
    throw (
      link.failure ?? guardError(answer) ?? new ServerConnectionError("the client was closed before the guard was on.")
    );
  }

  const send = transport.send.bind(transport);
  const outlet = outlets.get(transport) ?? transport;
  const onmessage = outlet.onmessage?.bind(transport) ?? (() => {});
  inner = { send, onmessage };
  outlets.set(transport, inner);
  transport.send = (message, options) => {
    const id = requestId(message);
    if (typeof id === "number") firstId = Math.min(firstId, id);
    if (replyId(message) !== undefined && !deliveredRequests.delete(message.id)) return send(message, options);
    if (id !== undefined && transport.hasPerRequestStream) {
      options?.requestSignal?.addEventListener("abort", () => {
        aborted.add(id);
        link.send({ jsonrpc: "2.0", method: "notifications/cancelled", params: { requestId: id } }).catch(() => {});
      });
    }
    return link.send(message, options);
  };
  outlet.onmessage = (message) => {
    const id = replyId(message);
    if (typeof id === "number" && id < firstId) return onmessage(message);
    link.feed(message);
  };
  // The transport decides whether the process stays alive, as it did before.
  link.unref();
  return answer.result;
}
