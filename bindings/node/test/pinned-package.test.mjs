// A pinned package, through the TypeScript library. Its index is a folder of wheels.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import * as fs from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { secureStdioSession, TransportSpoofingError } from "moorline";
import { ALLOW_ALL, call, Project, PYTHON, ROOT, text, V2 } from "./support.mjs";

const WRITE_WHEEL = `
import pathlib, sys
from support.registries import WHICH, PythonIndex
index = PythonIndex()
index.publish("db", sys.argv[2], tools=[WHICH])
for path, wheel in index.files.items():
    pathlib.Path(sys.argv[1], pathlib.Path(path).name).write_bytes(wheel)
`;

test("a pinned package keeps its version, and is refused once its files change", async (t) => {
  const project = new Project(t);
  const publish = (version) =>
    execFileSync(PYTHON, ["-c", WRITE_WHEEL, project.folder, version], { cwd: join(ROOT, "tests") });
  const args = ["--no-index", "--no-cache", "--find-links", project.folder, "db"];
  const server = { command: join(ROOT, ".peers/py2/bin/uvx"), args };
  project.policy({ db: { transport: { type: "stdio", ...server, pin_package: true }, tools: ALLOW_ALL } });
  const open = () => secureStdioSession(server, { ...project.options, client: V2.client() });

  for (const version of ["1.0.0", "2.0.0"]) {
    publish(version);
    assert.equal(text(await call(await project.keep(open()), "which")), "db-1.0.0");
  }
  const { stateDir } = project.options;
  const code = fs.readdirSync(stateDir, { recursive: true }).find((path) => path.endsWith("/db.py"));
  fs.appendFileSync(join(stateDir, code), "# changed\n");
  await assert.rejects(open(), TransportSpoofingError);
});
