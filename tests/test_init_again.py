"""`init` on a machine where it has run before, and `status` on what has gone wrong since."""

import json
import os
import pty
import re
import shutil
import subprocess
import sys

import pytest
from support import BINARY, MOCK, PATIENCE, tool
from support.hosts import (
    CODEX,
    CURSOR,
    DESKTOP,
    VS_CODE,
    check,
    edit,
    init,
    refusal,
    servers,
    session,
    status,
    stdio,
    unwrap,
    verdicts,
    write,
)

TOOLS = [tool("read"), tool("write_file", annotations={"destructiveHint": True})]
GUARD = os.path.realpath(BINARY)


@pytest.fixture
def blocked(project):
    """A guarded server whose `write_file` the user has blocked."""
    mock = project.mock("files", tools=TOOLS)
    write(project, CURSOR, {"files": stdio(mock)})
    init(project, "--locked")
    edit(project.policy_path, 'action: warn, reason: "Marked destructive"}', "action: block}  # never")
    return mock


def keys(project):
    return [row["entry"] for row in json.loads(project.cli("status", "--json").stdout)]


def at_a_terminal(project, *args):
    keyboard, terminal = pty.openpty()
    project.callback(os.close, keyboard)
    project.callback(os.close, terminal)
    os.write(keyboard, b"y\n")
    options = {"env": project.env, "cwd": project.folder, "timeout": PATIENCE, "capture_output": True, "text": True}
    return subprocess.run([BINARY, *args], stdin=terminal, check=True, **options).stdout


def test_a_server_that_is_added_again_keeps_its_rules_pins_and_options(project, blocked):
    blocked.update(tools=[*TOOLS, tool("later")])
    file = write(project, CURSOR, {"files": stdio(blocked, "--new")})
    original = file.read_text()
    assert "keeps its rules and pins" in init(project)
    entry = servers(file)["files"]
    assert keys(project) == ["files"] and "--locked" in entry["args"] and "# never" in project.policy_path.read_text()
    assert session(project, entry).tools() == ["read", "moorline_notice"]
    blocked.update(tools=[tool("read", "Does another thing.")])
    assert session(project, entry).tools() == ["moorline_notice"]
    unwrap(project)
    assert file.read_text() == original


def test_that_holds_for_a_file_that_the_release_wrapped(project, blocked):
    [record] = project.state.glob("backups/*/undo.json")
    record.write_text(
        json.dumps({key: value for key, value in json.loads(record.read_text()).items() if key != "text"})
    )
    write(project, CURSOR, {"files": stdio(blocked, "--new")})
    init(project)
    assert keys(project) == ["files"] and verdicts(project, "files")["write_file"] == "block"


def test_an_entry_that_another_host_needs_is_copied(project, blocked):
    desktop = write(project, DESKTOP, {"files": stdio(blocked)})
    init(project)
    blocked.update(tools=[*TOOLS, tool("later")])
    cursor = write(project, CURSOR, {"files": stdio(blocked, "--new")})
    init(project)
    assert keys(project) == ["files", "files-cursor"]
    for file in (desktop, cursor):
        assert session(project, servers(file)["files"]).tools() == ["read", "moorline_notice"]


def test_another_file_does_not_take_an_entry_over_and_is_no_looser(project, blocked):
    (project.folder / CURSOR).unlink()
    file = write(project, ".mcp.json", {"files": stdio(blocked, "--new")})
    before = project.policy_path.read_text()
    init(project)
    assert project.policy_path.read_text().startswith(before) and keys(project) == ["files-claude-code"]
    assert session(project, servers(file)["files"]).tools() == ["read"]


def test_another_server_of_the_same_name_gets_its_own_rules(project, blocked):
    file = write(project, ".mcp.json", {"files": stdio(project.mock("other", tools=[tool("search")]))})
    init(project)
    assert session(project, servers(file)["files"]).tools() == ["search"]


def test_an_update_keeps_the_restrictions_of_a_url(project, web):
    first, second = web(), web()
    write(project, CURSOR, {"r": {"url": first.url()}})
    init(project)
    edit(project.policy_path, "type: http\n", "type: http\n      allow_addresses: [127.0.0.0/8]\n")
    file = write(project, CURSOR, {"r": {"url": second.url()}})
    init(project)
    assert "allow_addresses" in project.policy_path.read_text() and keys(project) == ["r"]
    assert session(project, servers(file)["r"]).tools() == ["where"]


def test_an_update_keeps_a_pattern_that_the_user_has_narrowed(project):
    mock, env = project.mock(), {"TEAM": "blue"}
    write(project, ".mcp.json", {"a": stdio(mock, "${TEAM}")})
    init(project, env=env)
    project.policy_path.write_text(re.sub("{matches: .*?}", '{matches: "blue|red"}', project.policy_path.read_text()))
    file = write(project, ".mcp.json", {"a": stdio(mock, "--new", "${TEAM}")})
    init(project, env=env)
    assert session(project, servers(file)["a"], variables={"${TEAM}": "red"}).tools() == ["echo"]
    assert "TransportSpoofingError" in refusal(project, servers(file)["a"], variables={"${TEAM}": "green"})


def test_an_update_that_fails_changes_nothing(project, blocked):
    before = project.policy_path.read_text(), project.lock_path.read_text()
    write(project, CURSOR, {"files": {"command": "false"}})
    init(project, code=1)
    assert (project.policy_path.read_text(), project.lock_path.read_text()) == before
    assert list(project.folder.glob(".moorline*")) == []


def test_an_edit_of_a_wrapped_entry_takes_a_person_unless_the_same_code_runs(project, blocked):
    file = project.folder / CURSOR
    edit(file, f'"{blocked.path}"', f'"{blocked.path}", "--new"')
    init(project)
    assert session(project, servers(file)["files"]).tools() == ["read"]

    edit(file, MOCK, str(shutil.copy(MOCK, project.folder / "other.py")))
    assert "At a terminal" in init(project)
    assert "TransportSpoofingError" in refusal(project, servers(file)["files"])
    at_a_terminal(project, "init")
    assert session(project, servers(file)["files"]).tools() == ["read"]


def test_a_moved_binary_is_repaired_and_the_policy_in_use_is_kept(project):
    del project.env["MOORLINE_POLICY"]
    mock = project.mock()
    file = write(project, CURSOR, {"a": stdio(mock)})
    out_of_sight = write(project, ".mcp.json", {"c": stdio(project.mock("c"))})
    init(project)
    for settings in (file, out_of_sight):
        edit(settings, GUARD, str(project.folder / "old/moorline"))
    assert (status(project)["a"]["status"], check(project)) == ("broken", 3)
    desktop = write(project, DESKTOP, {"b": stdio(project.mock("b"))})
    elsewhere = write(project, "elsewhere/x", "").parent
    init(project, cwd=elsewhere)
    assert not (elsewhere / "policy.yaml").exists() and str(project.policy_path) in servers(desktop)["b"]["args"]
    assert check(project) == 0 and session(project, servers(file)["a"]).tools() == ["echo"]
    unwrap(project)
    assert servers(file) == {"a": stdio(mock)}


def test_options_are_added_to_a_wrapped_entry(project):
    file = write(project, CURSOR, {"a": stdio(project.mock())})
    init(project, "--agent-id", "first")
    init(project, "--agent-id", "second", "--locked")
    assert servers(file)["a"]["args"][3:8] == ["a", "--agent-id", "second", "--locked", "--"]
    session(project, servers(file)["a"]).call("echo")
    assert project.audit(event="call")[-1]["agent_id"] == "second"


def test_one_server_in_four_hosts_is_one_entry(project):
    mock = project.mock()
    write(project, DESKTOP, {"db": stdio(mock, env={"TOKEN": "hunter2"})})
    write(project, ".mcp.json", {"db": stdio(mock, env={"TOKEN": "${TOKEN}"})})
    write(project, VS_CODE, {"database": stdio(mock, env={"TOKEN": "${env:TOKEN}"})})
    toml = "".join(f"{key} = {json.dumps(value)}\n" for key, value in stdio(mock, env_vars=["TOKEN"]).items())
    write(project, CODEX, f"[mcp_servers.db]\n{toml}")
    init(project, env={"TOKEN": "hunter2"})
    assert keys(project) == ["db"] * 4


def test_status_knows_why_a_server_would_not_work(project):
    script, program = project.folder / "server.py", project.folder / "python"
    shutil.copy(MOCK, script)
    program.symlink_to(sys.executable)
    file = write(project, CURSOR, {"a": {"command": str(program), "args": [str(script), str(project.mock().path)]}})
    init(project, "--locked")
    policy = f'"--policy", "{project.policy_path}"'
    file.write_text(json.dumps(json.loads(file.read_text())))
    del project.env["MOORLINE_POLICY"]
    for path, old, new, expected, reason in [
        (file, policy, f'"-p{project.policy_path}"', "guarded", ""),
        (file, f"{policy}, ", "", "broken", "names no policy"),
        (file, '"--locked"', '"--lokced"', "broken", "does not take"),
        (file, GUARD, "moorline", "broken", "not on PATH"),
        (script, "import os", "import os  # edited", "refused", "has changed"),
        (project.lock_path, '"a"', '"b"', "refused", "no pin"),
    ]:
        before = path.read_text()
        edit(path, old, new)
        row = status(project, env={"PATH": "/nowhere"})["a"]
        assert row["status"] == expected and reason in (row["reason"] or ""), row
        path.write_text(before)
    assert check(project) == 0
    program.unlink()
    assert check(project) == 3 and "0 of 1" in project.cli("status").stdout


def test_check_fails_while_something_is_unguarded_or_held(project):
    mock = project.mock()
    file = write(project, CURSOR, {"a": stdio(mock)})
    assert check(project) == 3
    init(project)
    assert check(project) == 0
    mock.update(tools=[tool("echo", "Does another thing.")])
    host = session(project, servers(file)["a"])
    host.tools()
    host.close()
    assert (check(project), project.cli("status").returncode) == (3, 0)
