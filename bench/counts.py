"""The instructions and system calls of one call through `run`. Unlike times, they barely vary.

Each is the difference between a long and a short session, so the start and the end do not count.
"""

import re
from collections import Counter
from pathlib import Path

from harness import Host, guarded, server, stdio, table, write_policy

SHORT, LONG = 200, 2200


def run(command: list[str], calls: int) -> None:
    host = Host(command)
    host.calls(calls)
    host.close()


def instructions(command: list[str], calls: int, report: Path) -> int:
    run(["valgrind", "--tool=callgrind", f"--callgrind-out-file={report}", *command], calls)
    return int(re.findall(r"^summary: (\d+)", report.read_text(), re.MULTILINE)[0])


def system_calls(command: list[str], calls: int, report: Path) -> Counter[str]:
    """Those of all the guard's threads. The server is let go when it starts."""
    run(["strace", "--follow-forks", "--detach-on=execve", "-o", str(report), *command], calls)
    return Counter(re.findall(r"^\d+ +(\w+)\(", report.read_text(), re.MULTILINE))


def counts(folder: Path) -> None:
    command, report = guarded(write_policy(folder, stdio(server()))), folder / "report"
    # The first session pins the tools.
    run(command, 1)
    calls = LONG - SHORT
    more_instructions = instructions(command, LONG, report) - instructions(command, SHORT, report)
    more_system_calls = system_calls(command, LONG, report) - system_calls(command, SHORT, report)
    rows = [["Instructions outside the kernel", f"{more_instructions / calls:,.0f}"]]
    rows += [
        [f"`{name}`", f"{count / calls:.1f}"] for name, count in more_system_calls.most_common() if count > calls / 20
    ]
    table("The work of one call", ["What", "Count"], rows)
