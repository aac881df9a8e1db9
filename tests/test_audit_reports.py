"""What `moorline audit` makes of a log: its filters, its lines and its summary."""

import datetime
import json
import shutil
from pathlib import Path

import pytest

FIXTURES = Path(__file__).with_name("fixtures")


@pytest.fixture
def audit(project):
    """Runs the command on a log of two sessions."""
    project.state.mkdir()
    shutil.copy(FIXTURES / "format-1.sessions.audit.jsonl", project.state / "audit.jsonl")

    def run(*args):
        done = project.cli("audit", *args)
        assert (done.returncode, "skipped" in done.stderr) == (0, False), done.stderr
        return done.stdout

    return run


def numbers(output):
    return [f"{record['session'][0]}{record['seq']}" for record in map(json.loads, output.splitlines())]


@pytest.mark.parametrize(
    ("filters", "expected"),
    [
        ("--session b7", "b1 b2 b3 b4 b5 b6"),
        ("--session 7", ""),
        ("--user dev --event call", "a2 a3 a6 a7 a8"),
        ("--outcome error", "a4"),
        ("--outcome ok --agent nightly", "a5"),
        ("--outcome cancelled --agent-id nightly", "a9"),
        ("--verdict ask", "a7"),
        ("--day 2026-02-02 --tool run", "b3 b4 b5 b6"),
        ("--day 2026-02-01 --server shell", ""),
    ],
)
def test_filters(audit, filters, expected):
    assert numbers(audit("--json", *filters.split())) == expected.split()


def test_yesterday_is_the_whole_day_before_in_utc(project, audit):
    record = project.audit()[0]
    # Should midnight pass meanwhile, it starts over.
    while True:
        now = datetime.datetime.now(datetime.timezone.utc)
        midnight = now.replace(hour=0, minute=0, second=0, microsecond=0)
        times = [midnight + datetime.timedelta(seconds=seconds) for seconds in [-86401, -86400, -1, 0]]
        lines = [json.dumps(record | {"seq": seq, "time": time.isoformat()}) for seq, time in enumerate(times)]
        (project.state / "audit.jsonl").write_text("\n".join(lines))
        found = [numbers(audit("--json", *filters.split())) for filters in ["--day yesterday", "--since yesterday"]]
        if datetime.datetime.now(datetime.timezone.utc).date() == now.date():
            break
    assert found == [["a1", "a2"], ["a1", "a2", "a3"]]


def test_a_call_and_its_outcome_share_a_line(audit):
    assert [line.split("  ", 1)[1] for line in audit("--user", "dev").splitlines()] == [
        "allow  files [nightly]  connect  the server passed its checks  (session a41c09e2d3f6b857 of dev)",
        'allow  files [nightly]  call read  allowed  {"version":1,"path":"a\\u001b[2J"}  -> ok, 12 ms',
        "allow  files [nightly]  call read  allowed  -> error, 3 ms",
        "block  files [nightly]  call delete  not allowed",
        "ask    files [nightly]  call write  the user is asked",
        "allow  files [nightly]  call write  the user agreed  -> cancelled, 5000 ms",
    ]
    assert audit("--outcome", "error").endswith("result read  it ended  -> error, 3 ms\n")


def test_the_summary_counts_calls_and_lists_what_monitor_let_through(audit):
    assert audit("--summary").splitlines() == [
        "15 records of 2 sessions, from 2026-02-01T09:00:01Z to 2026-02-02T09:00:06Z.",
        "",
        "SERVER  TOOL                    CALLS  OK  ERROR  CANCELLED  BLOCKED  ASKED",
        "files   delete                  1      0   0      0          1        0",
        "files   read                    2      1   1      0          0        0",
        "files   write                   1      0   0      1          0        1",
        "shell   run                     2      2   0      0          0        0",
        "shell   resource file:///notes  1      0   0      0          0        0",
        "",
        "What `mode: monitor` let through:",
        "",
        "SERVER  TOOL  WOULD  TIMES  REASON",
        "shell   run   block  2      it would be blocked",
    ]
    summary = json.loads(audit("--summary", "--json", "--server", "shell"))
    subject = {"server": "shell", "event": "call", "tool": "run"}
    assert (summary["records"], summary["sessions"]) == (6, 1)
    assert summary["tools"][0] == subject | {"calls": 2, "ok": 2, "error": 0, "cancelled": 0, "blocked": 0, "asked": 0}
    assert summary["monitor"] == [
        subject | {"would": "block", "rule": "*", "count": 2, "reason": "it would be blocked"}
    ]


def test_the_summary_takes_records_without_sessions_and_an_empty_log(project, audit):
    shutil.copy(FIXTURES / "format-1.audit.jsonl", project.state / "audit.jsonl")
    assert audit("--summary").splitlines()[-1].split() == ["orders_db", "query", "1", "0", "0", "0", "0", "0"]
    assert json.loads(audit("--summary", "--json", "--user", "nobody"))["tools"] == []
