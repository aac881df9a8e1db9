// A sandbox that is started from Node.

import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { join } from "node:path";
import { test } from "node:test";
import { secureStdioSession } from "moorline";
import { ALLOW_ALL, call, Project, PYTHON, ROOT, text } from "./support.mjs";

const hasNamespaces = spawnSync("unshare", ["--map-root-user", "--mount", "--net", "true"]).status === 0;

test("a confined server has its grants and nothing else", { skip: !hasNamespaces }, async (t) => {
  const project = new Project(t);
  const server = { command: PYTHON, args: [join(ROOT, "tests/support/probe_server.py")] };
  const transport = { type: "stdio", ...server, sandbox: { write: ["work"] } };
  project.policy({ probe: { transport, tools: ALLOW_ALL } });
  const client = await project.keep(secureStdioSession(server, project.options));
  const can = async (code) => JSON.parse(text(await call(client, "attempt", { code }))).worked;

  assert(await can(`open("${project.folder}/work/a", "w")`));
  assert(!(await can(`open("${project.options.policyPath}")`)));
});
