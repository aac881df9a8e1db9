"""Settings files of MCP hosts, and what a host does with them."""

import json
import re
import shutil
import subprocess
import sys

import pytest
import tomllib

from . import BINARY, PATIENCE

CONFIG = "home/Library/Application Support" if sys.platform == "darwin" else "home/.config"
DESKTOP = f"{CONFIG}/Claude/claude_desktop_config.json"
CURSOR = "home/.cursor/mcp.json"
CODEX = "home/.codex/config.toml"
VS_CODE = ".vscode/mcp.json"


def write(project, path, content):
    """Writes text as it is, and a dict as the file's servers."""
    if isinstance(content, dict):
        content = json.dumps({"servers" if path == VS_CODE else "mcpServers": content}, indent=2) + "\n"
    file = project.folder / path
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(content.encode())
    return file


def servers(file):
    text = file.read_text(encoding="utf-8-sig")
    if file.suffix == ".toml":
        return tomllib.loads(text)["mcp_servers"]
    for extra in (r"//[^\n]*|/\*.*?\*/", r",(?=\s*[]}])"):
        text = re.sub(rf'("(?:\\.|[^"\\])*")|{extra}', lambda found: found[1] or "", text)
    root = json.loads(text)
    root = root.get("mcp") or next(iter(root.get("projects", {}).values()), root)
    return root.get("mcpServers") or root["servers"]


def stdio(mock, *more, **keys):
    return {"command": mock.command[0], "args": [*mock.command[1:], *more], **keys}


def start(project, entry, variables=None, env=None, cwd="/"):
    """Starts an entry as a host would, from a folder that has nothing to do with it."""

    def expand(text):
        for variable, value in (variables or {}).items():
            text = text.replace(variable, str(value))
        return text

    own = {name: expand(value) for name, value in entry.get("env", {}).items()}
    return project.host([entry["command"], *map(expand, entry["args"])], env=own | (env or {}), cwd=cwd)


def session(project, entry, **options):
    host = start(project, entry, **options)
    reply = host.initialize()
    assert "result" in reply, reply
    return host


def refusal(project, entry, **options):
    return start(project, entry, **options).initialize()["error"]["message"]


def init(project, *args, code=0, **options):
    done = project.cli("init", "--yes", *args, **options)
    assert done.returncode == code, done.stdout + done.stderr
    return done.stdout + done.stderr


def unwrap(project, *args):
    done = project.cli("unwrap", "--yes", *args)
    assert done.returncode == 0, done.stdout + done.stderr


def status(project, *args, **options):
    return {row["server"]: row for row in json.loads(project.cli("status", "--json", *args, **options).stdout)}


def shared(project):
    """The files that people commit."""
    return project.policy_path.read_text() + project.lock_path.read_text()


def demanding(server, **headers):
    """Makes a `Web` turn away each request that lacks one of these headers."""

    @server.intercept
    def check(exchange):
        if any(exchange.headers[name.replace("_", "-")] != value for name, value in headers.items()):
            exchange.send(401)

    return server


def on_path(project):
    """Puts the guard on the PATH of the project, as `init --project` expects."""
    folder = project.folder / "bin"
    folder.mkdir(exist_ok=True)
    (folder / "moorline").symlink_to(BINARY)
    project.env["PATH"] = f"{folder}:{project.env['PATH']}"


def check(project, **options):
    """The exit code of `status --check`."""
    return project.cli("status", "--check", **options).returncode


def verdicts(project, name, *args):
    report = json.loads(project.cli("tools", name, "--json", *args).stdout)
    return {item["name"]: item["verdict"] for item in report["tools"]}


def edit(file, old, new):
    text = file.read_text()
    assert old in text, text
    file.write_text(text.replace(old, new))


def cli_with_etc(project, files, *args):
    """Runs the command in a mount namespace whose /etc has these files, and no others."""
    etc = project.folder / "etc"
    shutil.rmtree(etc, ignore_errors=True)
    for name, content in files.items():
        write(project, f"etc/{name}", content)
    unshare = ["unshare", "--mount", "--map-root-user"]
    if not shutil.which("unshare") or subprocess.run([*unshare, "true"], check=False).returncode:
        pytest.skip("this needs `unshare --mount`, to give a host an administrator's files")
    command = [*unshare, "sh", "-c", 'mount --bind "$0" /etc && exec "$@"', etc, BINARY, *args]
    return subprocess.run(
        command, env=project.env, cwd=project.folder, capture_output=True, text=True, timeout=PATIENCE, check=False
    )
