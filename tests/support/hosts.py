"""Settings files of MCP hosts, and what a host does with them."""

import json
import re
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import tomllib

from support import tool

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


def start(project, entry, variables=None, env=None):
    """Starts an entry as a host would, from a folder that has nothing to do with it."""

    def expand(text):
        for variable, value in (variables or {}).items():
            text = text.replace(variable, str(value))
        return text

    own = {name: expand(value) for name, value in entry.get("env", {}).items()}
    return project.host([entry["command"], *map(expand, entry["args"])], env=own | (env or {}), cwd="/")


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


def status(project, *args):
    return {row["server"]: row for row in json.loads(project.cli("status", "--json", *args).stdout)}


def shared(project):
    """The files that people commit."""
    return project.policy_path.read_text() + project.lock_path.read_text()


def remote(project, **required):
    """A Streamable HTTP server on loopback that turns away a request without these headers."""
    greeting = {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": {"name": "remote"}}
    results = {"initialize": greeting, "tools/list": {"tools": [tool("search")]}}

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            server.paths.append(self.path)
            known = all(self.headers[name.replace("_", "-")] == value for name, value in required.items())
            reply = {"jsonrpc": "2.0", "id": message.get("id"), "result": results.get(message["method"], {})}
            body = json.dumps(reply).encode() if known and "id" in message else b""
            self.send_response(403 if not known else 200 if body else 202)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.paths, server.url = [], f"http://127.0.0.1:{server.server_port}"
    threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
    project.callback(server.server_close)
    project.callback(server.shutdown)
    return server
