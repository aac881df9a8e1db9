"""Runs cases with the official clients, directly or through the guard.

Each client is one process that takes all its jobs. A job says where the server is and which steps to take. The
client reports an outcome for each step, {"value": ...} or {"error": ...}. A report that is short is a hang.
"""

import json
import os
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from scripted_http import Site
from support import ALLOW_ALL, BINARY, PYTHON
from table import QUIRKS

HERE = Path(__file__).parent
CLIENTS = {
    "py1": [PYTHON[1], HERE / "python_client.py"],
    "py2": [PYTHON[2], HERE / "python_client.py"],
    "ts1": ["node", HERE / "typescript_client.mjs"],
    "ts2": ["node", HERE / "typescript_client.mjs"],
}
# How many jobs a client runs at once.
CONCURRENCY = 8


class Case(NamedTuple):
    id: str
    transport: str
    era: str

    @property
    def quirk(self):
        return QUIRKS[self.id]

    @property
    def clients(self):
        return list(CLIENTS) if self.era == "handshake" else ["py2", "ts2"]

    def __str__(self):
        return "/".join(self)


class Run(NamedTuple):
    case: Case
    client: str
    guarded: bool


class Report(NamedTuple):
    steps: list
    outcomes: list
    stderr: str

    @property
    def hangs(self):
        return len(self.outcomes) < len(self.steps)

    @property
    def problem(self):
        """What went wrong first, or None if each step had the expected outcome."""
        for step, outcome in zip(self.steps, self.outcomes, strict=False):
            is_right_kind = step.get("may_fail") or ("error" in outcome) == step.get("fails", False)
            if not is_right_kind or step["expect"] not in json.dumps(outcome):
                return f"{step['action']} gave {json.dumps(outcome)[:400]}"
        return f"it hangs before the end of {self.steps[len(self.outcomes)]['action']}" if self.hangs else None


def all_cases():
    cases = []
    for quirk in QUIRKS.values():
        for transport in quirk.transports:
            for era in quirk.eras:
                if (transport, era) != ("sse", "stateless"):
                    cases.append(Case(quirk.id, transport, era))
    return cases


def create_job(run, site, folder):
    case, quirk = run.case, run.case.quirk
    folder.mkdir()
    job = {"era": case.era, "steps": quirk.steps, "starts": quirk.starts, "stderr": str(folder / "stderr")}
    job["env"] = {"PATH": os.environ["PATH"], "HOME": str(folder), "MOORLINE_STATE_DIR": str(folder / "state")}
    if case.transport == "stdio":
        args = ["-S", str(HERE / "scripted_server.py"), case.id, case.era]
        transport = {"type": "stdio", "command": sys.executable, "args": args}
        direct = {"command": [sys.executable, *args]}
    else:
        url = site.add(quirk, case.era, case.transport)
        transport = {"type": "sse" if case.transport == "sse" else "http", "url": url}
        direct = {"transport": case.transport, "url": url}
    if not run.guarded:
        return job | direct
    policy = folder / "policy.yaml"
    entry = {"transport": transport, "tools": ALLOW_ALL, **quirk.policy}
    policy.write_text(json.dumps({"version": "2.0", "servers": {"quirky": entry}}))
    return job | {"command": [BINARY, "run", "--policy", str(policy), "quirky"]}


def run_all(runs, folder, timeout):
    """Returns the report of each run. `timeout` is in seconds, for one run."""
    with Site() as site:
        jobs = {client: [] for client in CLIENTS}
        for key, run in enumerate(runs):
            jobs[run.client].append({"key": key, "timeout": timeout, **create_job(run, site, folder / str(key))})
        # Loading the system's certificates would take most of a Python client's time, and none is needed.
        env = {"PATH": os.environ["PATH"], "HOME": str(folder), "SSL_CERT_DIR": str(folder)}
        processes = {}
        for client, command in CLIENTS.items():
            if jobs[client]:
                plan = folder / f"{client}.json"
                plan.write_text(json.dumps({"concurrency": CONCURRENCY, "jobs": jobs[client]}))
                with (folder / f"{client}.out").open("w") as out:
                    processes[client] = subprocess.Popen([*command, plan, client[-1]], stdout=out, env=env)
        try:
            exit_codes = {client: process.wait() for client, process in processes.items()}
        finally:
            for process in processes.values():
                process.kill()
    assert not site.errors, f"a hook crashed: {site.errors[0]}"
    assert not any(exit_codes.values()), f"a client crashed: {exit_codes}"

    reports = {}
    for client in processes:
        for line in (folder / f"{client}.out").read_bytes().splitlines():
            report = json.loads(line)
            run = runs[report["key"]]
            stderr = (folder / str(report["key"]) / "stderr").read_text(errors="replace")
            assert run.guarded or "Traceback" not in stderr, f"a hook of {run.case} crashed: {stderr}"
            reports[run] = Report(list(run.case.quirk.steps) * run.case.quirk.starts, report["outcomes"], stderr[-600:])
    return reports
