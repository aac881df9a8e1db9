// DNS pinning through the system's resolver. The file runs itself again in namespaces that have
// only loopback and a hosts file of their own.

import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import { DNSResolutionError, PinnedConnectionError, secureHttpSession } from "moorline";
import { ALLOW_ALL, call, httpServer, Project, text } from "./support.mjs";

const hosts = process.env.MOORLINE_TEST_HOSTS;
const point = (address) => writeFileSync(hosts, address ? `${address} mcp.test\n` : "");

async function twoServers(t) {
  const project = new Project(t);
  const first = await project.keep(httpServer("127.0.0.2"));
  const second = await project.keep(httpServer("127.0.0.3", first.port));
  const url = `http://mcp.test:${first.port}/mcp`;
  project.policy({ remote: { transport: { type: "http", url }, tools: ALLOW_ALL } });
  point("127.0.0.2");
  return { first, second, open: (more) => project.keep(secureHttpSession(url, { ...project.options, ...more })) };
}

if (hosts) {
  test("a session stays on its address, even once that is dead", async (t) => {
    const { first, second, open } = await twoServers(t);
    const client = await open();
    point("127.0.0.3");
    assert.equal(text(await call(client, "where")), "127.0.0.2");
    await first.close();
    await assert.rejects(call(client, "where"), PinnedConnectionError);
    assert.deepEqual(second.requests, []);
  });

  test("without the pin, the traffic moves", async (t) => {
    const client = await (await twoServers(t)).open({ pinDns: false });
    point("127.0.0.3");
    assert.equal(text(await call(client, "where")), "127.0.0.3");
  });

  test("a name with no address is a DNSResolutionError", async (t) => {
    const { open } = await twoServers(t);
    point(undefined);
    await assert.rejects(open(), DNSResolutionError);
  });
} else {
  test("DNS pinning, in namespaces", (t) => {
    const file = join(new Project(t).folder, "hosts");
    writeFileSync(file, "");
    const setup = 'ip link set lo up && mount --bind "$MOORLINE_TEST_HOSTS" /etc/hosts && exec "$@"';
    const env = { PATH: process.env.PATH, MOORLINE_TEST_HOSTS: file };
    const flags = ["--net", "--mount", ...(process.getuid?.() === 0 ? [] : ["--map-root-user"])];
    const inside = (...command) =>
      spawnSync("unshare", [...flags, "sh", "-c", setup, "sh", ...command], { env, encoding: "utf8" });
    if (inside("true").status !== 0) return t.skip("this system gives no namespaces");
    const { status, stdout, stderr } = inside(process.execPath, "--test-reporter=tap", fileURLToPath(import.meta.url));
    assert.equal(status, 0, stdout + stderr);
    assert.match(stdout, /# pass 3/);
  });
}
