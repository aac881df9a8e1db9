// Calls `onDecision` with each record of a session's audit log.

import { inspect } from "node:util";

/** One record of the audit log, as docs/audit.md describes it. */
export interface AuditRecord {
  version: number;
  time: string;
  entry: string;
  origin: string | null;
  peer: string | null;
  event: string;
  tool: string | null;
  verdict: "allow" | "warn" | "ask" | "block";
  rule: string;
  reason: string;
  agent_id: string | null;
  session: string;
  seq: number;
  user: string | null;
  machine: string | null;
  client: { name: string; version: string | null } | null;
  policy: { path: string; digest: string };
  request: string | number | null;
  would?: "ask" | "block";
  outcome?: "ok" | "error" | "cancelled";
  duration_ms?: number;
  arguments?: unknown;
}

/** If it returns a promise, the next record waits for that. The session does not. */
export type OnDecision = (record: AuditRecord) => unknown;

/** The most characters of records that wait for the callback. */
const MAX_QUEUED = 4 << 20;

/** @internal The records of one session, on their way to its callback. */
export class Decisions {
  readonly #callback: OnDecision;
  readonly #queue: string[] = [];
  #queued = 0;
  #isDelivering = false;
  #hasOverflowed = false;

  constructor(callback: OnDecision) {
    this.#callback = callback;
  }

  add(record: string): void {
    if (this.#queued < MAX_QUEUED) {
      this.#queue.push(record);
      this.#queued += record.length;
      if (!this.#isDelivering) void this.#deliver();
    } else if (!this.#hasOverflowed) {
      this.#hasOverflowed = true;
      warn(
        "onDecision does not keep up, so it misses some records, as gaps in `seq` show. The audit log has them all.",
      );
    }
  }

  async #deliver(): Promise<void> {
    const callback = this.#callback;
    this.#isDelivering = true;
    for (let record = this.#queue.shift(); record !== undefined; record = this.#queue.shift()) {
      this.#queued -= record.length;
      try {
        const result = callback(JSON.parse(record));
        if (result instanceof Promise) await result;
      } catch (error) {
        warn(`onDecision threw: ${inspect(error)}`);
      }
    }
    this.#isDelivering = false;
  }
}

function warn(message: string): void {
  process.emitWarning(message, "MoorlineWarning");
}
