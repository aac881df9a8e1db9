"""Prints the functions that `run` executes all the time, for crates/moorline-layout.

Those of a call to a local server come first, then those that a remote one adds, and last those of an idle proxy.
"""

import os
import re
import subprocess
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

from harness import MOORLINE, Host, guarded, remote_server, server, stdio, write_policy

CALLS = 1000
IDLE_SECONDS = 3
# All copies of a generic function have one name. If they take more than this, they would spread out the others.
MAX_BYTES_OF_COPIES = 20_000


def without_hash(symbol: str) -> str:
    """Most symbols end in a hash that changes with the toolchain and the dependencies. Callgrind marks recursion."""
    return re.sub(r"(?<=17h)[0-9a-f]{16}E.*|\.llvm\..*|'\d+$", "", symbol)


def sizes() -> tuple[Counter[str], Counter[str]]:
    """For each name, how many functions have it and how many bytes they take."""
    copies: Counter[str] = Counter()
    size: Counter[str] = Counter()
    symbols = subprocess.run(["nm", "--print-size", MOORLINE], capture_output=True, text=True, check=True).stdout
    for length, symbol in re.findall(r"^\w+ (\w+) [tT] (_(?:ZN|R)\S+)$", symbols, re.MULTILINE):
        copies[without_hash(symbol)] += 1
        size[without_hash(symbol)] += int(length, 16)
    return copies, size


def executed(folder: Path, transport: dict[str, Any], work: Callable[[Host], object], times: int) -> set[str]:
    """The functions that ran at least `times` during `work`."""
    command, report = guarded(write_policy(folder, transport)), folder / "report"
    # The first session pins the tools.
    Host(command).close()
    options = ["--demangle=no", "--compress-strings=no", "--instr-atstart=no", f"--callgrind-out-file={report}"]
    host = Host(["valgrind", "--tool=callgrind", *options, *command])
    host.calls(1)
    control = ["callgrind_control", str(host.child.pid)]
    subprocess.run([*control, "--instr=on"], capture_output=True, check=True)
    work(host)
    subprocess.run([*control, "--instr=off"], capture_output=True, check=True)
    host.close()
    calls: Counter[str] = Counter()
    for symbol, count in re.findall(r"^cfn=(.*)\ncalls=(\d+)", report.read_text(), re.MULTILINE):
        calls[without_hash(symbol)] += int(count)
    # A function that was running already was not called.
    calls.update(without_hash(symbol) for symbol in re.findall(r"^fn=(.*)", report.read_text(), re.MULTILINE))
    return {name for name, count in calls.items() if count >= times}


def make_calls(host: Host) -> None:
    host.calls(CALLS)


def fall_idle(host: Host) -> None:
    host.calls(1)
    time.sleep(IDLE_SECONDS)


def main(folder: Path) -> None:
    os.environ.update(HOME=str(folder), MOORLINE_STATE_DIR=str(folder / "state"))
    local = executed(folder / "local", stdio(server()), make_calls, CALLS // 2)
    with remote_server() as transport:
        remote = executed(folder / "remote", transport, make_calls, CALLS // 2)
    idle = executed(folder / "idle", stdio(server()), fall_idle, 1)
    copies, size = sizes()
    for group in (local, remote - local, idle - remote - local):
        names = [name for name in group if copies[name] == 1 or 0 < size[name] <= MAX_BYTES_OF_COPIES]
        print(*sorted(names, key=lambda name: (copies[name] > 1, name)), sep="\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))
