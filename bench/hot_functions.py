"""Prints the functions that each call through `run` executes, for crates/moorline-layout.

Those for a local server come first, and then those that a remote one adds.
"""

import os
import re
import subprocess
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

from harness import MOORLINE, Host, guarded, remote_server, server, stdio, write_policy

CALLS = 1000
# All copies of a generic function have one name. If they take more than this, they would spread out the others.
MAX_BYTES_OF_COPIES = 20_000


def without_hash(symbol: str) -> str:
    """Rust's symbols end in a hash that changes with the toolchain and the dependencies."""
    return re.sub(r"(?<=17h)[0-9a-f]{16}E.*", "", symbol)


def sizes() -> tuple[Counter[str], Counter[str]]:
    """For each name, how many functions have it and how many bytes they take."""
    copies: Counter[str] = Counter()
    size: Counter[str] = Counter()
    symbols = subprocess.run(["nm", "--print-size", MOORLINE], capture_output=True, text=True, check=True).stdout
    for length, symbol in re.findall(r"^\w+ (\w+) [tT] (_ZN\S+)$", symbols, re.MULTILINE):
        copies[without_hash(symbol)] += 1
        size[without_hash(symbol)] += int(length, 16)
    return copies, size


def executed(folder: Path, transport: dict[str, Any]) -> set[str]:
    """The functions that ran in at least half of the calls."""
    command, report = guarded(write_policy(folder, transport)), folder / "report"
    # The first session pins the tools.
    Host(command).close()
    options = ["--demangle=no", "--compress-strings=no", "--instr-atstart=no", f"--callgrind-out-file={report}"]
    host = Host(["valgrind", "--tool=callgrind", *options, *command])
    host.calls(1)
    subprocess.run(["callgrind_control", "--instr=on", str(host.child.pid)], capture_output=True, check=True)
    host.calls(CALLS)
    host.close()
    calls: Counter[str] = Counter()
    for symbol, count in re.findall(r"^cfn=(.*)\ncalls=(\d+)", report.read_text(), re.MULTILINE):
        calls[without_hash(symbol)] += int(count)
    return {name for name, count in calls.items() if count >= CALLS / 2}


def main(folder: Path) -> None:
    os.environ.update(HOME=str(folder), MOORLINE_STATE_DIR=str(folder / "state"))
    local = executed(folder / "local", stdio(server()))
    with remote_server() as transport:
        remote = executed(folder / "remote", transport)
    copies, size = sizes()
    for group in (local, remote - local):
        names = [name for name in group if copies[name] == 1 or 0 < size[name] <= MAX_BYTES_OF_COPIES]
        print(*sorted(names, key=lambda name: (copies[name] > 1, name)), sep="\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))
