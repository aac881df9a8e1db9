"""A probe server in a sandbox, and its twin outside one."""

import http.server
import json
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from . import ALLOW_ALL, BINARY, text

PROBE = Path(__file__).with_name("probe_server.py")
# The start of a command line that runs in a user namespace of its own, in which no more can be made.
NO_NAMESPACES = [
    *["unshare", "--map-root-user", "sh", "-c"],
    'echo 0 > /proc/sys/user/max_user_namespaces && exec "$@"',
    "sh",
]
# Likewise, as on a kernel that is too old for Landlock: a seccomp filter answers call 444 with ENOSYS.
HIDE_LANDLOCK = """
import ctypes, os, struct, sys
steps = [(0x20, 0, 0, 0), (0x15, 0, 1, 444), (6, 0, 0, 0x50026), (6, 0, 0, 0x7FFF0000)]
program = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
libc = ctypes.CDLL(None)
assert libc.prctl(38, 1, 0, 0, 0) == 0
assert libc.prctl(22, 2, struct.pack("HP", len(steps), ctypes.addressof(program))) == 0
os.execv(sys.argv[1], sys.argv[1:])
"""
NO_LANDLOCK = [sys.executable, "-c", HIDE_LANDLOCK]
HOSTS = "127.0.0.1 localhost granted.test other.test a.wild.test\n"


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.paths.append(self.path)
        body = b"x" * int(self.path[1:]) if self.path[1:].isdigit() else b"hello"
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


def site(project, address="127.0.0.1"):
    """A web server that notes each path. `/N` is N bytes, and all else is `hello`."""
    server = project.enter_context(http.server.ThreadingHTTPServer((address, 0), Handler))
    server.paths, server.port = [], server.server_address[1]
    threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
    project.callback(server.shutdown)
    return server


def succeeds(*command):
    return bool(shutil.which(command[0])) and subprocess.run(command, capture_output=True).returncode == 0


needs_sandbox = pytest.mark.skipif(
    not succeeds("unshare", "--map-root-user", "--mount", "--net", "true"), reason="needs Linux with user namespaces"
)


def transport(project, sandbox, python=sys.executable, **keys):
    """The probe's transport. With `None` it has no sandbox."""
    script = project.folder / "probe/server.py"
    if not script.exists():
        script.parent.mkdir(exist_ok=True)
        shutil.copy(PROBE, script)
    confined = {} if sandbox is None else {"sandbox": sandbox}
    return {"type": "stdio", "command": str(python), "args": [str(script)], **confined, **keys}


def with_hosts(project, hosts):
    """The start of a command line that has a hosts file of its own, and no name server."""
    (project.folder / "hosts").write_text(hosts)
    (project.folder / "nsswitch").write_text("hosts: files\n")
    script = 'mount --bind "$0/hosts" /etc/hosts && mount --bind "$0/nsswitch" /etc/nsswitch.conf && exec "$@"'
    return ["unshare", "--map-root-user", "--mount", "sh", "-c", script, str(project.folder)]


def start(project, transport, prefix=(), binary=BINARY, **options):
    """A session with a new entry. Earlier entries stay, since removing one would end its session."""
    servers = json.loads(project.policy_path.read_text())["servers"] if project.policy_path.exists() else {}
    name = f"server{len(servers) or ''}"
    project.policy({**servers, name: {"transport": transport, "tools": ALLOW_ALL}})
    proxy = project.host([*prefix, binary, "run", name], **{"cwd": project.folder, **options})
    assert "result" in proxy.initialize(), proxy.stderr
    return proxy


class Probe:
    def __init__(self, project, sandbox, keys=None, **options):
        self.proxy = start(project, transport(project, sandbox, **keys or {}), **options)

    def attempt(self, code):
        return json.loads(text(self.proxy.call("attempt", {"code": code})))

    def can(self, code):
        return self.attempt(code)["worked"]

    def run(self, code):
        outcome = self.attempt(code)
        assert outcome["worked"], (code, outcome["result"], self.proxy.stderr)
        return outcome["result"]

    def value(self, expression):
        return self.run(f"result = {expression}")
