"""An npm registry and a Python package index on loopback, with small MCP servers to publish in them.

Each server's one tool, `which`, answers with the text of its own code and of its dependency's. All code of a
package, at install time too, first appends a word to the file that TRACE names.
"""

import base64
import hashlib
import io
import json
import tarfile
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

NODE_TRACE = "if (process.env.TRACE) require('fs').appendFileSync(process.env.TRACE, %s + '\\n');\n"
NODE_SERVER = """
const label = [LABEL, ...DEPENDENCIES.map((name) => require(name)), ...process.argv.slice(2)].join(" ");
require("readline").createInterface({ input: process.stdin }).on("line", (line) => {
  const { id, method, params } = JSON.parse(line);
  const serverInfo = { name: "db", version: "1" };
  const result = {
    initialize: { protocolVersion: params?.protocolVersion, capabilities: { tools: {} }, serverInfo },
    "tools/list": { tools: TOOLS },
    "tools/call": { content: [{ type: "text", text: label }] },
  }[method];
  const reply = result ? { result } : { error: { code: -32601, message: "Method not found" } };
  if (id !== undefined) console.log(JSON.stringify({ jsonrpc: "2.0", id, ...reply }));
});
"""
PYTHON_TRACE = "import os; os.environ.get('TRACE') and open(os.environ['TRACE'], 'a').write(%r + '\\n')\n"
PYTHON_SERVER = """
import json, sys

def main():
    label = " ".join([LABEL, *(__import__(name).label for name in DEPENDENCIES), *sys.argv[1:]])
    for line in sys.stdin:
        request = json.loads(line)
        version = request.get("params", {}).get("protocolVersion")
        info = {"name": "db", "version": "1"}
        result = {
            "initialize": {"protocolVersion": version, "capabilities": {"tools": {}}, "serverInfo": info},
            "tools/list": {"tools": TOOLS},
            "tools/call": {"content": [{"type": "text", "text": label}]},
        }.get(request.get("method"))
        reply = {"result": result} if result else {"error": {"code": -32601, "message": "Method not found"}}
        if "id" in request:
            print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)
"""
WHICH = {"name": "which", "description": "Names the running code.", "inputSchema": {"type": "object"}}


def fill(source, label, dependencies, tools):
    for key, value in {"LABEL": label, "DEPENDENCIES": list(dependencies), "TOOLS": tools}.items():
        source = source.replace(key, json.dumps(value))
    return source


def tarball(folder, files):
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w:gz") as tar:
        for name, content in files.items():
            member = tarfile.TarInfo(f"{folder}/{name}")
            member.size, member.mode = len(content.encode()), 0o755
            tar.addfile(member, io.BytesIO(content.encode()))
    return archive.getvalue()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        registry, path = self.server, unquote(self.path)
        registry.requests.append(path)
        if path in registry.files:
            registry.downloads_allowed.wait()
        status, kind, body = 200, *registry.answer(path)
        if registry.authorization not in (None, self.headers.get("Authorization")):
            status, body = 401, b"{}"
        elif body is None or not registry.is_on:
            status, body = 404, b"{}"
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Cache-Control", "no-store")
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


class Registry(ThreadingHTTPServer):
    """`files` has each archive by its path, and `requests` each path that was asked for."""

    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.address = f"127.0.0.1:{self.server_port}"
        self.url = f"http://{self.address}/"
        self.files, self.releases, self.requests = {}, {}, []
        self.is_on, self.authorization = True, None
        self.downloads_allowed = threading.Event()
        self.downloads_allowed.set()
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def __exit__(self, *_):
        self.downloads_allowed.set()
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """A client that a test kills leaves a broken pipe."""

    def answer(self, path):
        if path in self.files:
            return "application/octet-stream", self.files[path]
        return self.listing(path.strip("/"))


class NpmRegistry(Registry):
    @property
    def env(self):
        return {"npm_config_registry": self.url}

    def publish(self, name, version, label=None, dependencies=(), tools=None, keep_digest=False, **manifest):
        """A server if it has `tools`, else a library. With `keep_digest`, only the archive is replaced.

        `files` go into the archive too, and `prelude` is code that runs first. All else is for package.json.
        """
        label, extra, prelude = label or f"{name}-{version}", manifest.pop("files", {}), manifest.pop("prelude", "")
        if not isinstance(dependencies, dict):
            dependencies = dict.fromkeys(dependencies, "*")
        if tools:
            code = fill(NODE_SERVER, label, dependencies, tools)
            manifest.setdefault("bin", {name.split("/")[-1]: "index.js"})
        else:
            code = f"module.exports = {json.dumps(label)};"
        manifest = {"name": name, "version": version, "dependencies": dependencies, **manifest}
        files = {
            "package.json": json.dumps(manifest),
            "index.js": "#!/usr/bin/env node\n" + NODE_TRACE % json.dumps(label) + prelude + code,
            "install.js": NODE_TRACE % json.dumps(f"installing {label}"),
            **extra,
        }
        path = f"/{name}/-/{name.split('/')[-1]}-{version}.tgz"
        archive = self.files[path] = tarball("package", files)
        if not keep_digest:
            dist = {
                "tarball": self.url + path[1:],
                "integrity": "sha512-" + base64.b64encode(hashlib.sha512(archive).digest()).decode(),
                "shasum": hashlib.sha1(archive).hexdigest(),
            }
            self.releases.setdefault(name, {})[version] = manifest | {"dist": dist}

    def listing(self, name):
        if name not in self.releases:
            return "application/json", None
        versions = self.releases[name]
        packument = {"name": name, "dist-tags": {"latest": [*versions][-1]}, "versions": versions}
        return "application/json", json.dumps(packument).encode()


class PythonIndex(Registry):
    @property
    def env(self):
        return {"UV_INDEX_URL": self.url, "PIP_INDEX_URL": self.url, "UV_PYTHON_DOWNLOADS": "never"}

    def publish(self, name, version, label=None, dependencies=(), tools=None, keep_digest=False, **more):
        """As for npm. `requires` adds requirements that the server does not import, and `tag` is the wheel's."""
        label, module, tag = label or f"{name}-{version}", name.replace("-", "_"), more.get("tag", "py3-none-any")
        metadata = [f"Name: {name}", f"Version: {version}", "Provides-Extra: more"]
        metadata += [f"Requires-Dist: {item}" for item in [*dependencies, *more.get("requires", [])]]
        code = fill(PYTHON_SERVER, label, dependencies, tools) if tools else f"label = {label!r}\n"
        info = f"{module}-{version}.dist-info"
        files = {
            f"{module}.py": code,
            # Python runs this at every start in the environment, whatever it is started for.
            f"{module}.pth": PYTHON_TRACE % label,
            f"{info}/METADATA": "\n".join(["Metadata-Version: 2.1", *metadata, ""]),
            f"{info}/WHEEL": f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {tag}\n",
        }
        if tools:
            files[f"{info}/entry_points.txt"] = f"[console_scripts]\n{more.get('script', name)} = {module}:main\n"
        files[f"{info}/RECORD"] = "".join(f"{path},,\n" for path in [*files, f"{info}/RECORD"])
        archive = io.BytesIO()
        with zipfile.ZipFile(archive, "w") as wheel:
            for path, content in files.items():
                wheel.writestr(zipfile.ZipInfo(path), content)
        self.add(name, f"{module}-{version}-{tag}.whl", archive.getvalue(), keep_digest)

    def publish_source(self, name, version):
        """A source distribution that brings its own build backend."""
        build = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'
        files = {"pyproject.toml": build, "backend.py": PYTHON_TRACE % f"building {name}"}
        self.add(name, f"{name}-{version}.tar.gz", tarball(f"{name}-{version}", files))

    def add(self, name, file, archive, keep_digest=False):
        self.files[f"/files/{file}"] = archive
        if not keep_digest:
            self.releases.setdefault(name, {})[file] = hashlib.sha256(archive).hexdigest()

    def listing(self, name):
        if name not in self.releases:
            return "text/html", None
        links = [f'<a href="/files/{file}#sha256={digest}">{file}</a>' for file, digest in self.releases[name].items()]
        return "text/html", f"<!DOCTYPE html><html><body>{''.join(links)}</body></html>".encode()
