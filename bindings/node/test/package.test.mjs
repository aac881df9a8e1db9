// The package beside one SDK, the other, both or neither: its types and its example.

import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { cpSync, mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { test } from "node:test";
import { Project, ROOT } from "./support.mjs";

const [SDK1, SDK2] = ["@modelcontextprotocol/sdk", "@modelcontextprotocol/client"];
const MODULES = { [SDK1]: `${SDK1}/client/index.js`, [SDK2]: SDK2 };

/** Lays out a user's project, and returns a way to run Node in it. */
function userProject(t, sdks) {
  const { folder, options } = new Project(t);
  for (const part of ["package.json", "bindings/node/dist"]) {
    cpSync(join(ROOT, part), join(folder, "node_modules/moorline", part), { recursive: true });
  }
  for (const name of [...sdks, "@types/node"].map((name) => join("node_modules", name))) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    symlinkSync(join(ROOT, name), join(folder, name));
  }
  cpSync(join(ROOT, "bindings/node/examples"), folder, { recursive: true });
  const env = { PATH: process.env.PATH, MOORLINE_STATE_DIR: options.stateDir };
  return { folder, node: (...args) => spawnSync(process.execPath, args, { cwd: folder, env, encoding: "utf8" }) };
}

const usage = (preferred, other) => `
import { Client } from "${MODULES[preferred]}";
import { Client as Other } from "${MODULES[other]}";
import type { StdioServerParameters } from "${other === SDK1 ? `${SDK1}/client/stdio.js` : `${SDK2}/stdio`}";
import * as moorline from "moorline";

export async function use(server: StdioServerParameters, other: Other): Promise<void> {
  const plain = await moorline.secureStdioSession(server, "policy.yaml");
  const typed: Client = plain;
  // @ts-expect-error The client is not of type any.
  plain.noSuchMethod();
  // @ts-expect-error No such mode.
  await moorline.secureSseSession("url", { policyPath: "p", integrity: "lax" });
  const own: Other = await moorline.secureHttpSession("url", { policyPath: "p", client: other, pinDns: false });
  const guarded: Other = await moorline.mcpGuard(own, { policyPath: "p", server: "s" });
  await guarded.connect(new moorline.GuardedTransport(server, "p"));
  await typed.connect(new moorline.GuardedTransport({ type: "http", url: "url" }, { policyPath: "p", headers: {} }));
}`;

for (const sdks of [[SDK1], [SDK2], [SDK2, SDK1]]) {
  test(`beside ${sdks.join(" and ")}, the types check and the example runs`, (t) => {
    const { folder, node } = userProject(t, sdks);
    const files = ["use.mts", "use.cts"];
    for (const file of files) writeFileSync(join(folder, file), usage(sdks[0], sdks.at(-1)));
    const flags = "--noEmit --strict --exactOptionalPropertyTypes --module nodenext --types node".split(" ");
    const checked = node(join(ROOT, "node_modules/typescript/bin/tsc"), ...flags, ...files);
    assert.equal(checked.status, 0, checked.stdout);
    const { stdout, stderr } = node("client.mjs");
    assert.match(stdout, /^tools: query\nallowed: ran SELECT.*\nblocked: .*\nrefused: /, stderr);
  });
}

test("with no SDK, the error says what to install", (t) => {
  assert.match(userProject(t, []).node("client.mjs").stderr, /ConfigurationError.*npm install @modelcontextprotocol/);
});
