// The entry point for `import`. index.ts is its twin, since a file's kind decides which build of an SDK it means.

/** @ts-ignore Either SDK may be absent. */
import type { Client as Client2 } from "@modelcontextprotocol/client";
/** @ts-ignore Either SDK may be absent. */
import type { Client as Client1 } from "@modelcontextprotocol/sdk/client/index.js";
import { type Installed, type RemoteSession, type StdioSession, sessions } from "./sessions.js";

export * from "./common.js";

/** The `Client` of `@modelcontextprotocol/client` if that is installed, else that of `@modelcontextprotocol/sdk`. */
export type Client = Installed<Client2, Client1>;

const secure = sessions<Client>((name) => import(name));

/** Starts a server, if the policy binds its command. */
export const secureStdioSession: StdioSession<Client> = secure.stdio;
/** Connects to an HTTP+SSE server, if the policy binds its URL. */
export const secureSseSession: RemoteSession<Client> = secure.sse;
/** Connects to a Streamable HTTP server, if the policy binds its URL. */
export const secureHttpSession: RemoteSession<Client> = secure.http;
