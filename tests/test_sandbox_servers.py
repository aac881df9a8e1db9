"""Real servers, and the usual ways to install one, inside a sandbox."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support import NODE_MODULES, PYTHON, text
from support.sandbox import HOSTS, PROBE, Probe, needs_sandbox, site, start, with_hosts

pytestmark = needs_sandbox
VENV = Path(PYTHON[2]).parent


def stdio(command, *args, **keys):
    return {"type": "stdio", "command": str(command), "args": list(args), **keys}


def node_server(name):
    return str(NODE_MODULES / f"@modelcontextprotocol/server-{name}/dist/index.js")


def succeed(session, tool, **arguments):
    result = session.call(tool, arguments)
    assert not result.get("isError"), (result, session.stderr)
    return text(result)


def test_the_filesystem_server(project):
    docs = project.folder / "docs"
    docs.mkdir()
    server = stdio("node", node_server("filesystem"), {"path": "docs"}, sandbox={"write": ["docs"]})
    session = start(project, server)
    for content in ["first", "second"]:
        succeed(session, "write_file", path=str(docs / "a.txt"), content=content)
    succeed(session, "create_directory", path=str(docs / "old"))
    succeed(session, "move_file", source=str(docs / "a.txt"), destination=str(docs / "old/a.txt"))
    assert (docs / "old/a.txt").read_text() == "second"


def test_the_memory_server_through_its_link(project):
    file = project.folder / "data/memory.jsonl"
    command = NODE_MODULES / ".bin/mcp-server-memory"
    session = start(project, stdio(command, env={"MEMORY_FILE_PATH": str(file)}, sandbox={"write": ["data"]}))
    succeed(session, "create_entities", entities=[{"name": "Ada", "entityType": "person", "observations": []}])
    assert "Ada" in file.read_text()


def test_the_git_server_in_the_policys_own_repository(project):
    subprocess.run(["git", "init", "-q"], cwd=project.folder, check=True)
    (project.folder / "a.txt").write_text("a")
    session = start(project, stdio(VENV / "mcp-server-git", sandbox={"write": ["."]}))
    succeed(session, "git_add", repo_path=str(project.folder), files=["a.txt"])
    succeed(session, "git_commit", repo_path=str(project.folder), message="Add a")
    assert b"Add a" in subprocess.check_output(["git", "log"], cwd=project.folder)


def test_the_time_server(project):
    session = start(project, stdio(PYTHON[2], "-m", "mcp_server_time", sandbox={}))
    assert "+09:00" in succeed(session, "get_current_time", timezone="Asia/Tokyo")


def test_the_fetch_server(project):
    web = site(project)
    server = stdio(VENV / "mcp-server-fetch", "--allow-private-ips", sandbox={"network": [f"granted.test:{web.port}"]})
    session = start(project, server, prefix=with_hosts(project, HOSTS))
    assert "hello" in succeed(session, "fetch", url=f"http://granted.test:{web.port}/a", raw=True)
    assert session.call("fetch", {"url": f"http://other.test:{web.port}/b", "raw": True})["isError"]
    assert "/b" not in web.paths


NODE_SERVER = """#!/usr/bin/env node
const name = require("helper");
require("readline").createInterface({ input: process.stdin }).on("line", async (line) => {
  const { id, method, params } = JSON.parse(line);
  let result = { protocolVersion: "2025-11-25", capabilities: { tools: {} }, serverInfo: { name, version: "1" } };
  if (method === "tools/list") result = { tools: [{ name: "get", inputSchema: { type: "object" } }] };
  if (method === "tools/call") {
    const body = await fetch(params.arguments.url).then((response) => response.text(), () => "refused");
    result = { content: [{ type: "text", text: `${body} ${process.execPath}` }] };
  }
  if (id !== undefined) console.log(JSON.stringify({ jsonrpc: "2.0", id, result }));
});
"""


def test_a_global_package_under_a_node_version_manager_can_fetch(project):
    web, prefix = site(project), project.folder / "home/.nvm/versions/node/v1"
    packages = prefix / "lib/node_modules"
    for folder in [prefix / "bin", packages / "server", packages / "helper"]:
        folder.mkdir(parents=True)
    shutil.copy(shutil.which("node"), prefix / "bin/node")
    (packages / "helper/index.js").write_text("module.exports = 'server';")
    (packages / "server/index.js").write_text(NODE_SERVER)
    (packages / "server/index.js").chmod(0o755)
    (prefix / "bin/server").symlink_to("../lib/node_modules/server/index.js")
    server = stdio("server", sandbox={"network": [f"granted.test:{web.port}"]})
    env = {"PATH": f"{prefix}/bin:{os.environ['PATH']}"}
    session = start(project, server, prefix=with_hosts(project, HOSTS), env=env)
    assert succeed(session, "get", url=f"http://granted.test:{web.port}/") == f"hello {prefix}/bin/node"
    assert succeed(session, "get", url=f"http://other.test:{web.port}/").startswith("refused")


def test_python_through_pyenvs_shim(project):
    root = Path(sys.base_prefix).parents[1]
    if not (root / "shims/python3").exists():
        pytest.skip("needs pyenv")
    (project.folder / ".python-version").write_text(Path(sys.base_prefix).name)
    inside = Probe(project, {}, {"python": root / "shims/python3"})
    assert inside.value("sys.prefix") == sys.base_prefix


@pytest.mark.parametrize("flags", [[], ["--copies"]])
def test_a_virtual_environment_in_a_write_folder(project, flags):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", *flags, project.folder / "work/.venv"], check=True)
    (project.folder / "probe").mkdir()
    (project.folder / "probe/neighbour.py").write_text("NAME = 'beside the script'")
    inside = Probe(project, {"write": ["work"]}, {"python": project.folder / "work/.venv/bin/python"})
    assert inside.value("[sys.prefix, __import__('neighbour').NAME]") == [
        str(project.folder / "work/.venv"),
        "beside the script",
    ]


@pytest.mark.parametrize("way", ["editable", "PYTHONPATH", "-m"])
def test_a_projects_own_package_is_found_without_its_secrets(project, way):
    app = project.folder / "app"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", app / ".venv"], check=True)
    (app / "mine").mkdir()
    (app / "mine/__init__.py").touch()
    shutil.copy(PROBE, app / "mine/__main__.py")
    (app / ".env").write_text("secret")
    keys = {"-m": {"cwd": "app"}, "PYTHONPATH": {"env": {"PYTHONPATH": str(app)}}}.get(way, {})
    if way == "editable":
        (next(app.glob(".venv/lib/*/site-packages")) / "mine.pth").write_text(str(app))
    inside = Probe(project, {}, {"python": app / ".venv/bin/python", "args": ["-m", "mine"], **keys})
    assert not inside.can(f"open('{app}/.env')")
