"""check, tools, call and the small commands."""

import json

import pytest
from support import ROOT, tool

POLICY = """\
version: "2.0"
servers:
  db:
    transport: {type: stdio, command: node, args: [db.js], cwd: .}
    tools:
      - {name: query, action: allow}
"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_policy_reads_the_same_however_it_was_saved(project, encoding):
    project.policy_path.write_text(f"# Café\n{POLICY}", encoding=encoding, newline="\r\n")
    report = json.loads(project.cli("check", "--json").stdout)
    assert (report["servers"], report["warnings"]) == (["db"], [])


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (POLICY.replace("action", "acton").encode(), ["policy.yaml:6:23", "^^^^^", "did you mean `action`?"]),
        (POLICY.replace("db.js", "café").encode("latin-1"), ["policy.yaml:4 is not UTF-8"]),
        (b"", ["the policy is empty"]),
        (POLICY.encode() + b"#" * (4 << 20), ["4 MiB"]),
    ],
    ids=["typo", "latin-1", "empty", "huge"],
)
def test_a_broken_policy_exits_2_with_the_place_and_the_fix(project, content, words):
    project.policy_path.write_bytes(content)
    for command in [["check"], ["run", "db"], ["tools", "db"]]:
        done = project.cli(*command)
        assert (done.returncode, done.stdout) == (2, "")
        assert all(word in done.stderr for word in words), done.stderr


def test_check_warns_and_still_exits_0(project):
    project.policy_path.write_text(POLICY.replace("node", "npx").replace("db.js", "some-server"))
    done = project.cli("check")
    assert done.returncode == 0
    assert "policy.yaml:3: `db`: the package `some-server` has no version" in done.stdout


@pytest.mark.parametrize("era", ["handshake", "stateless"])
def test_tools_and_call_work_in_either_era_and_exit_by_outcome(project, era):
    results = {"fail": {"content": [{"type": "text", "text": "no\x1b[2J"}], "isError": True}}
    mock = project.mock(era=era, tools=[tool("echo"), tool("fail"), tool("drop\x1b[2J")], results=results)
    project.guard(mock, [{"name": "drop*", "action": "block", "reason": "Too risky"}, {"name": "*", "action": "allow"}])

    listed = project.cli("tools", "mock").stdout
    assert "block  drop\\u{1b}[2J  Too risky" in listed
    assert [tool["hidden"] for tool in json.loads(project.cli("tools", "mock", "--json").stdout)["tools"]] == [0, 0, 1]
    for arguments, code, shown in [
        (["echo", '{"n":\n123456789012345678901234567890}'], 0, '{"n": 123456789012345678901234567890}\n'),
        (["fail"], 1, "no\\u{1b}[2J\n"),
        (["echo", "[1]"], 2, ""),
        (["drop"], 3, "Moorline blocked the call to `drop`: Too risky\n"),
    ]:
        done = project.cli("call", "mock", *arguments)
        assert (done.returncode, done.stdout) == (code, shown)
    assert mock.calls == ["echo", "fail"]
    assert "Did you mean `mock`?" in project.cli("tools", "mokc").stderr


def test_the_committed_schema_is_the_generated_one(project):
    assert project.cli("schema").stdout == (ROOT / "policy.schema.json").read_text(), "run `moorline schema`"


@pytest.mark.parametrize("shell", ["bash", "zsh", "fish", "powershell"])
def test_completions_know_the_commands(project, shell):
    assert "approve" in project.cli("completions", shell).stdout
