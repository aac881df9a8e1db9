"""A project whose entry `db` is a pinned package from a registry on loopback."""

import json
import os
import shutil

from . import ALLOW_ALL, ROOT, text
from .registries import WHICH, NpmRegistry, PythonIndex

PEER_TOOLS = ROOT / ".peers/py2/bin"


class Packaged:
    """`db` 1.0.0 is published, and depends on any version of `dep`."""

    def __init__(self, project, launcher):
        self.project, self.trace_path = project, project.folder / "trace.txt"
        self.pin_path = project.folder / "policy.packages/db.json"
        self.registry = project.enter_context(NpmRegistry() if launcher == "npx" else PythonIndex())
        project.env |= self.registry.env | {"TRACE": str(self.trace_path)}
        if launcher == "pipx without uv":
            (project.folder / "bin").mkdir()
            (project.folder / "bin/pipx").write_text(f'#!/bin/sh\nexec {PEER_TOOLS / "pipx"} "$@"\n')
            (project.folder / "bin/pipx").chmod(0o755)
            project.env["PATH"] = f"{project.folder / 'bin'}:/usr/bin:/bin"
        elif launcher != "npx":
            project.env["PATH"] = f"{PEER_TOOLS}{os.pathsep}{project.env['PATH']}"
        self.prefix = {"npx": ["npx", "-y"], "uvx": ["uvx"]}.get(launcher, ["pipx", "run"])
        self.registry.publish("dep", "1.0.0")
        self.publish("1.0.0")
        self.launch("db")

    def publish(self, version, tools=(WHICH,), dependencies=("dep",), **more):
        self.registry.publish("db", version, dependencies=dependencies, tools=list(tools), **more)

    def launch(self, *args, prefix=None, **transport):
        """Writes the policy, with these arguments of the launcher."""
        command, *args = [*(prefix or self.prefix), *args]
        transport = {"type": "stdio", "command": command, "args": args, "pin_package": True, **transport}
        self.project.policy({"db": {"transport": transport, "tools": ALLOW_ALL}})

    def call(self, *flags, **options):
        return self.project.cli("call", "db", "which", "--json", *flags, **options)

    def which(self, *flags, **options):
        """The labels of the code that runs."""
        done = self.call(*flags, **options)
        assert done.returncode == 0, done.stderr
        return text(json.loads(done.stdout))

    def refusal(self, *flags, code=3, **options):
        done = self.call(*flags, **options)
        assert done.returncode == code, done.stderr
        return done.stderr

    def move_to_another_machine(self):
        """Keeps only what is committed."""
        for folder in (self.project.state, self.project.folder / "home"):
            shutil.rmtree(folder, ignore_errors=True)

    @property
    def trace(self):
        return self.trace_path.read_text() if self.trace_path.exists() else ""

    @property
    def installations(self):
        return list(self.project.state.glob("packages/*/install-*"))
