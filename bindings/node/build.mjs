// Builds dist/: the native addon, with cargo, and the JavaScript, with tsc.
// With --debug it takes the addon from the workspace's debug build, as the tests do.

import { spawnSync } from "node:child_process";
import { copyFileSync, existsSync, rmSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

const root = fileURLToPath(new URL("../..", import.meta.url));
const dist = join(root, "bindings/node/dist");

/** Returns what the command prints. None of it reaches stdout, where `npm pack` names its archive. */
function run(command, args, options = {}) {
  const stdio = ["ignore", "pipe", "inherit"];
  const { error, status, stdout } = spawnSync(command, args, { cwd: root, stdio, maxBuffer: Infinity, ...options });
  if (status === 0) return stdout.toString();
  const missing = `${command} could not be run (${error?.code}). Moorline is built from source, which needs Rust: https://rustup.rs`;
  console.error(error ? missing : `${command === "cargo" ? "" : stdout}${command} failed.`);
  process.exit(1);
}

const profile = `--profile=${process.env.MOORLINE_CARGO_PROFILE ?? "release"}`;
const selection = process.argv.includes("--debug") ? ["--workspace"] : [profile, "--package=moorline-node"];
const addon = run("cargo", ["build", "--locked", "--message-format=json-render-diagnostics", ...selection])
  .trim()
  .split("\n")
  .map((line) => JSON.parse(line))
  .filter((message) => message.target?.name === "moorline_node")
  .flatMap((message) => message.filenames)
  .find((file) => /\.(so|dylib|dll)$/.test(file));

// npm installs no devDependencies for a package that it takes from a folder.
const tsc = join(root, "node_modules/typescript/bin/tsc");
if (!existsSync(tsc)) {
  const flags = ["--ignore-scripts", "--include=dev", "--include=optional", "--global=false", "--prefix=."];
  run("npm", ["ci", ...flags], { shell: process.platform === "win32" });
}

rmSync(dist, { recursive: true, force: true });
run(process.execPath, [tsc, "--project", "bindings/node"]);
copyFileSync(addon, join(dist, `moorline-${process.platform}-${process.arch}.node`));
