"""Whether the worst inputs fit in 1 GiB, and what it costs when many proxies share a lock."""

import contextlib
import json
import queue
import statistics
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness import HERE, MOORLINE, Host, guarded, megabytes, request, server, stdio, table, write_policy
from worst_cases import Case, all_cases

MEMORY_CAP = 1 << 30
TIMEOUT = 600
# A guard that has done next to no work for this long is waiting, as it does for a server that floods it.
IDLE_SECONDS = 10
INITIALIZE = {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}, "roots": {}}}
INFO = {"name": "bench", "version": "1"}


class CappedHost:
    """A host whose guard has a cap on its address space, and may end or stop answering."""

    def __init__(self, command: list[str]) -> None:
        capped = ["prlimit", f"--as={MEMORY_CAP}", "--core=0", *command]
        self.child = subprocess.Popen(capped, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
        self.replies: queue.Queue[bytes] = queue.Queue()
        threading.Thread(target=self.read_replies, daemon=True).start()

    def read_replies(self) -> None:
        assert self.child.stdout
        for line in self.child.stdout:
            if b'"method"' not in line[:100] + line[-100:]:
                self.replies.put(line[:2000])
        self.replies.put(b"")

    def ask(self, line: bytes) -> bytes:
        """The start of the reply. It raises EOFError if the guard has ended, and TimeoutError if it is idle."""
        assert self.child.stdin
        with contextlib.suppress(BrokenPipeError):
            self.child.stdin.write(line)
            self.child.stdin.flush()
        for _ in range(TIMEOUT // IDLE_SECONDS):
            worked = cpu_seconds(self.child.pid)
            with contextlib.suppress(queue.Empty):
                if reply := self.replies.get(timeout=IDLE_SECONDS):
                    return reply
                raise EOFError
            if cpu_seconds(self.child.pid) - worked < 0.1:
                break
        raise TimeoutError


def converse(host: CappedHost, case: Case) -> str:
    host.ask(request(0, "initialize", INITIALIZE | {"clientInfo": INFO}))
    host.ask(b'{"jsonrpc":"2.0","method":"notifications/initialized"}\n' + request(1, "tools/list", {}))
    outcome = "passed"
    for number in range(case.calls):
        params = f'{{"name":"tool_{number}","arguments":{case.arguments}}}'
        line = f'{{"jsonrpc":"2.0","id":{number + 2},"method":"tools/call","params":{params}}}\n'
        reply = host.ask(line.encode())
        if b'"structuredContent":' not in reply:
            outcome = "WRONGLY REFUSED" if case.honest else "refused"
    return outcome


def run_case(folder: Path, case: Case) -> list[str]:
    """A row of the table. An outcome in capitals is a failure."""
    command = [sys.executable, "-S", str(HERE / "heavy_server.py"), *([case.flood] if case.flood else [])]
    rule = {"name": "*", "action": "allow"} | ({"condition": case.condition} if case.condition else {})
    policy = write_policy(folder, stdio(command) | {"cwd": str(folder)}, [rule])
    listing = f'{{"tools":[{",".join(case.tools)}]}}'
    (folder / "initialize.json").write_text(json.dumps(INITIALIZE | {"serverInfo": INFO}))
    (folder / "listing.json").write_text(listing)
    (folder / "result.json").write_text(f'{{"content":[],"structuredContent":{case.content}}}')

    host, began = CappedHost(guarded(policy)), time.perf_counter()
    try:
        outcome = converse(host, case)
    except TimeoutError:
        outcome = "the server waits" if case.flood else "NO ANSWER"
    except EOFError:
        # The guard may end a session with an error of its own, which is exit code 1 or 3.
        ended = "ended" if host.child.wait() in (1, 3) and not case.honest else "ABORTED"
        return [case.title, ended, "", "", ""]
    seconds, peak = time.perf_counter() - began, megabytes(host.child.pid)
    host.child.terminate()
    host.child.wait()
    (folder / "result.json").unlink()
    size = max(len(listing), len(case.arguments), len(case.content)) / (1 << 20)
    multiple = f"{peak / size:.1f}x" if size > 10 else ""
    return [case.title, outcome, f"{peak:.0f} MB", multiple, f"{seconds:.1f} s"]


def cpu_seconds(pid: int) -> float:
    """The CPU time of all of a process's threads, without its children. The clock is `clock_getcpuclockid`'s."""
    return time.clock_gettime(~pid << 3 | 2)


def first_start(folder: Path, count: int) -> float:
    """The CPU time of `count` proxies that start together, until the one lock has all their pins."""
    names = [f"server_{number}_" for number in range(count)]
    entry = {"transport": stdio(server(30)), "tools": [{"name": "*", "action": "allow"}]}
    folder.mkdir()
    policy, lock = folder / "policy.yaml", folder / "policy.lock"
    policy.write_text(json.dumps({"version": "2.0", "servers": dict.fromkeys(names, entry)}))
    with ThreadPoolExecutor(count) as pool:
        hosts = list(pool.map(Host, [[MOORLINE, "run", "--policy", str(policy), name] for name in names]))
    deadline = time.monotonic() + TIMEOUT
    while not lock.exists() or not all(name in lock.read_text() for name in names):
        assert time.monotonic() < deadline, "the lock did not get every server's pins"
        time.sleep(0.1)
    seconds = sum(cpu_seconds(host.child.pid) for host in hosts)
    for host in hosts:
        host.close()
    return seconds


def shared_lock(folder: Path) -> None:
    times: dict[int, list[float]] = {3: [], 30: []}
    for number, count in enumerate([*times] * 3):
        times[count].append(first_start(folder / f"lock-{number}", count))
    few, many = map(statistics.median, times.values())
    row = [f"{few:.2f} s", f"{many:.2f} s", f"{many / few:.1f}x"]
    table("CPU of proxies that first start on one lock, 30 tools each", ["3 proxies", "30 proxies", "Ratio"], [row])


def limits(folder: Path) -> None:
    rows = [run_case(folder / f"case-{number}", case) for number, case in enumerate(all_cases())]
    header = ["Input", "Outcome", "Peak memory", "Of the message", "Time"]
    table("The worst inputs, under a cap of 1 GiB; messages are 64 MiB unless stated", header, rows)
    shared_lock(folder)
    if failed := [title for title, outcome, *_ in rows if outcome.isupper()]:
        sys.exit(f"These inputs were not handled: {'; '.join(failed)}")
