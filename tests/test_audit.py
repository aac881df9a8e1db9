"""The audit log and `moorline audit`."""

import fcntl
import hashlib
import itertools
import json
import os
import pwd
import shlex
import shutil
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from support import ALLOW_ALL, BINARY, CLIENT_INFO, tool, wait_for

RULES = [{"name": "echo", "action": "allow"}, {"name": "*", "action": "block", "reason": "No"}]


def records(project, *filters):
    done = project.cli("audit", "--json", *filters)
    assert done.returncode == 0, done.stderr
    return [json.loads(line) for line in done.stdout.splitlines()]


def test_a_record_holds_the_whole_decision_and_no_secret(project):
    mock = project.mock(tools=[tool("echo"), tool("drop")])
    mock.transport["env"] = {"KEY": "${SECRET}"}
    mock.transport["args"] = [*mock.command[1:], "--token", "hunter2"]
    project.guard(mock, RULES)
    proxy = project.session("mock", "--agent-id", "nightly", env={"SECRET": "hunter2"})
    proxy.call("echo", {"password": "hunter2"})
    proxy.call("drop\x1b[2J", {"password": "hunter2"})
    refused = project.cli("run", "mock", "--", *mock.command, "--token", "hunter3")

    [allowed] = records(project, "--tool", "echo", "--event", "call")
    released = "version time entry origin peer event tool verdict rule reason agent_id"
    assert list(allowed) == f"{released} session seq user machine client policy request".split()
    assert [allowed[key] for key in ["entry", "verdict", "rule", "agent_id"]] == ["mock", "allow", "echo", "nightly"]
    assert [record["event"] for record in records(project, "--verdict", "block")] == ["call", "connect"]
    written = [(project.state / "audit.jsonl").read_text(), project.lock_path.read_text(), refused.stderr]
    assert "hunter" not in "".join(written)
    assert "\x1b" not in project.cli("audit").stdout
    assert (project.state / "audit.jsonl").stat().st_mode & 0o077 == 0


def test_a_record_says_whose_session_it_is(project):
    project.guard(project.mock())
    for _ in range(2):
        project.cli("call", "mock", "echo")
    sessions = [list(group) for _, group in itertools.groupby(project.audit(), lambda record: record["session"])]

    assert len(sessions) == 2
    for session in sessions:
        assert [record["seq"] for record in session] == list(range(1, len(session) + 1))
    digest = "sha256:" + hashlib.sha256(project.policy_path.read_bytes()).hexdigest()
    for record in project.audit():
        assert (record["user"], record["machine"]) == (pwd.getpwuid(os.geteuid()).pw_name, socket.gethostname())
        assert record["policy"] == {"path": str(project.policy_path), "digest": digest}


def test_a_call_is_logged_with_its_arguments_and_then_with_its_outcome(project):
    failure = {"content": [], "isError": True}
    mock = project.mock(tools=[tool("echo"), tool("fail"), tool("hang")], results={"fail": failure})
    mock.update(scripts={"hang": "pass"})
    project.policy({"mock": {"transport": mock.transport, "tools": ALLOW_ALL}}, audit={"arguments": True})
    proxy = project.session("mock")
    proxy.call("echo", {"version": 1, "path": "notes.txt", "key": "ghp_" + "a1B2" * 9})
    proxy.call("fail", {"path": "large.txt", "content": "x" * (1 << 20)})
    proxy.send({"id": "slow", "method": "tools/call", "params": {"name": "hang"}})
    wait_for(lambda: "hang" in mock.calls)
    proxy.send({"method": "notifications/cancelled", "params": {"requestId": "slow"}})
    proxy.close()

    results = records(project, "--event", "result")
    assert [(record["request"], record["outcome"]) for record in results] == [
        (2, "ok"),
        (3, "error"),
        ("slow", "cancelled"),
    ]
    assert all(record["client"] == CLIENT_INFO for record in project.audit())
    small, large, _ = (json.dumps(record["arguments"]) for record in records(project, "--event", "call"))
    assert "notes.txt" in small and "a1B2" not in small
    assert "large.txt" in large and len(large) < 100_000
    assert [line.split("-> ")[1].split(",")[0] for line in project.cli("audit").stdout.splitlines()[1:]] == [
        record["outcome"] for record in results
    ]


def test_a_log_that_is_deleted_starts_again(project):
    project.guard(project.mock())
    proxy = project.session("mock")
    proxy.call("echo")
    (project.state / "audit.jsonl").unlink()
    proxy.call("echo")
    assert len(project.audit(event="call")) == 1


def test_a_log_of_format_1_is_read_whole_and_filtered(project):
    project.state.mkdir()
    sample = Path(__file__).with_name("fixtures") / "format-1.audit.jsonl"
    shutil.copy(sample, project.state / "audit.jsonl")
    assert records(project) == [json.loads(line) for line in sample.read_text().splitlines()]
    for filters, count in [
        (["--server", "billing"], 1),
        (["--server", "orders_db", "--verdict", "block"], 1),
        (["--since", "2026-01-02"], 2),
        (["--until", "2026-01-01T11:00:01+01:00"], 1),
        (["--since", "1h"], 0),
    ]:
        assert len(records(project, *filters)) == count, filters
    assert project.cli("audit", "--since", "lately").returncode == 2


def test_many_writers_and_a_rotation_lose_nothing_and_a_follower_sees_it_all(project):
    project.guard(project.mock())
    project.state.mkdir()
    (project.state / "audit.jsonl").write_text(" " * ((16 << 20) - 50_000) + "\n")
    follower = project.host([BINARY, "audit", "--follow", "--json", "--event", "call"])

    def work(agent):
        proxy = project.session("mock", "--agent-id", agent)
        for _ in range(100):
            proxy.call("echo")

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(work, "abcdef"))
    expected = sorted("abcdef" * 100)
    assert sorted(record["agent_id"] for record in records(project, "--event", "call")) == expected
    assert sorted(follower.receive()["agent_id"] for _ in expected) == expected
    assert sorted(path.name for path in project.state.iterdir()) == ["audit.1.jsonl", "audit.jsonl"]


def test_a_full_disk_changes_no_decision_and_the_gap_is_recorded(project):
    mock = project.guard(project.mock(tools=[tool("echo"), tool("drop")]), RULES)
    project.state.mkdir()
    (project.state / "audit.jsonl").symlink_to("/dev/full")
    proxy = project.session("mock")
    assert [proxy.call(name).get("isError") for name in ["echo", "drop"]] == [None, True]

    (project.state / "audit.jsonl").unlink()
    proxy.call("echo")
    proxy.close()
    assert mock.calls == ["echo", "echo"]
    assert proxy.stderr.count("cannot be written: No space left") == 1
    gap, call, _ = records(project)
    assert (gap["reason"], call["tool"]) == ("4 records of this session could not be written", "echo")
    assert [record["seq"] for record in records(project)] == [5, 6, 7]


@pytest.mark.parametrize("ending", ["close", "terminate"])
def test_a_gap_that_no_record_follows_is_recorded_when_the_session_ends(project, ending):
    project.guard(project.mock())
    project.state.mkdir()
    (project.state / "audit.jsonl").symlink_to("/dev/full")
    proxy = project.session("mock")
    proxy.call("echo")
    proxy.request("ping")

    (project.state / "audit.jsonl").unlink()
    if ending == "terminate":
        proxy.process.terminate()
        proxy.process.wait()
    assert proxy.close() == 0
    [gap] = records(project)
    assert (gap["entry"], gap["reason"]) == ("mock", "3 records of this session could not be written")


def test_a_gap_that_cannot_be_recorded_is_counted_on_stderr(project):
    project.guard(project.mock())
    project.state.mkdir()
    (project.state / "audit.jsonl").symlink_to("/dev/full")
    assert "lacks 3 records" in project.cli("call", "mock", "echo").stderr


def test_a_writer_does_not_wait_for_the_process_that_holds_the_rotation(project):
    project.guard(project.mock())
    project.state.mkdir()
    (project.state / "audit.jsonl").write_text(" " * (16 << 20) + "\n")
    with (project.state / "audit.jsonl.tmp").open("w") as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        proxy = project.session("mock")
        proxy.call("echo")
        wait_for(lambda: b'"echo"' in (project.state / "audit.jsonl").read_bytes())
        assert not (project.state / "audit.1.jsonl").exists()
    proxy.call("echo")
    proxy.close()
    assert [record["event"] for record in records(project)] == ["connect", "call", "result", "call", "result"]
    assert (project.state / "audit.1.jsonl").exists()


@pytest.mark.parametrize(("rotations", "lost"), [(2, []), (4, []), (7, [1, 2])])
def test_a_paused_follower_prints_all_that_is_on_disk(project, rotations, lost):
    sample = json.loads((Path(__file__).with_name("fixtures") / "format-1.audit.jsonl").read_text().splitlines()[0])
    paths = [project.state / f"audit{age}.jsonl" for age in (".4", ".3", ".2", ".1", "")]
    project.state.mkdir()

    def write(file):
        """Writes more than a pipe holds."""
        paths[-1].write_text("".join(json.dumps(sample | {"reason": f"{file}.{n}"}) + "\n" for n in range(1000)))

    write(0)
    stderr = project.folder / "stderr.txt"
    with stderr.open("w") as file:
        command = [BINARY, "audit", "--follow", "--json"]
        follower = subprocess.Popen(command, env=project.env, stdout=subprocess.PIPE, stderr=file)
    project.enter_context(follower)
    project.callback(follower.terminate)
    follower.stdout.peek()
    for file in range(1, rotations + 1):
        for older, newer in itertools.pairwise(paths):
            if newer.exists():
                newer.replace(older)
        write(file)

    for reason in (f"{file}.{n}" for file in range(rotations + 1) if file not in lost for n in range(1000)):
        assert json.loads(follower.stdout.readline())["reason"] == reason
    wait_for(lambda: ("records may be missing" in stderr.read_text()) == bool(lost))


@pytest.mark.parametrize("args", [["--pwd", "dummydummy"], ["-p", "dummydummy", "-u", "me"], ["me/dummydummy@db"]])
def test_a_password_in_a_command_reaches_no_log_lock_or_error(project, args):
    server = project.folder / "srv"
    server.write_text(f"#!/bin/sh\nexec {shlex.join(project.mock().command)}\n")
    server.chmod(0o755)
    project.policy({}, default_action="allow")
    opened = project.session("--", server, *args)
    assert opened.tools() == ["echo"] and opened.close() == 0
    project.policy({"other": {"transport": {"type": "stdio", "command": str(server), "args": []}}})
    refused = project.cli("run", "--", server, *args)

    assert refused.returncode == 3
    assert "unlisted-srv-" in project.lock_path.read_text()
    written = [json.dumps(project.audit()), project.lock_path.read_text(), opened.stderr, refused.stderr]
    assert "dummy" not in "".join(written)
