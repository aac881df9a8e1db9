"""`init`, `unwrap` and `status` on the settings files of each host."""

import asyncio
import json
import os
import pty
import re
import stat
import subprocess

import pytest
from mcp import ClientSession, StdioServerParameters
from mcp.client.stdio import stdio_client
from support import BINARY, EVERYTHING, PATIENCE, text, tool
from support.hosts import (
    CODEX,
    CONFIG,
    CURSOR,
    DESKTOP,
    VS_CODE,
    init,
    refusal,
    servers,
    session,
    start,
    status,
    stdio,
    unwrap,
    write,
)

ENTRY = '"command": "node", "args": [SCRIPT, "stdio"], "env": {"GREETING": "hello"}'
PLAIN = '{\n  "theme": "dark",\n  "mcpServers": {\n    "demo": {ENTRY}\n  }\n}\n'
COMMENTED = '\ufeff{\r\n\t// mine\r\n\t"servers": {\r\n\t\t"demo": {"type": "stdio", ENTRY,}, /* too */\r\n\t},\r\n}'
TOML = """# mine
model = "o3"

[mcp_servers.demo]
command = "node"  # too
args = [SCRIPT, "stdio"]

[mcp_servers.demo.env]
GREETING = "hello"
"""
FILES = [
    ("Claude Desktop", DESKTOP, PLAIN),
    ("Claude Code", "home/.claude.json", PLAIN),
    ("Claude Code", "home/.claude.json", '{"projects": {FOLDER: {"mcpServers": {"demo": {ENTRY}}}}}'),
    ("Claude Code", ".mcp.json", PLAIN),
    ("Cursor", CURSOR, PLAIN),
    ("Cursor", ".cursor/mcp.json", PLAIN),
    ("VS Code", VS_CODE, COMMENTED),
    ("VS Code", f"{CONFIG}/Code/User/mcp.json", COMMENTED),
    ("VS Code", f"{CONFIG}/Code/User/profiles/1a/mcp.json", COMMENTED),
    ("VS Code", f"{CONFIG}/Code/User/settings.json", '{"mcp": {"servers": {"demo": {ENTRY}}}}'),
    ("Windsurf", "home/.codeium/windsurf/mcp_config.json", PLAIN),
    ("Gemini CLI", "home/.gemini/settings.json", PLAIN),
    ("Gemini CLI", ".gemini/settings.json", PLAIN),
    ("Codex", CODEX, TOML),
    ("Codex", ".codex/config.toml", TOML.replace("\n", "\r\n")),
]


async def official_call(project, entry, name):
    env = project.env | entry["env"]
    server = StdioServerParameters(command=entry["command"], args=entry["args"], env=env, cwd="/")
    async with stdio_client(server) as streams, ClientSession(*streams) as client:
        await client.initialize()
        return (await client.call_tool(name, {})).content[0].text


@pytest.mark.parametrize(("host", "path", "template"), FILES, ids=[path for _, path, _ in FILES])
def test_a_host_goes_behind_the_guard_and_comes_back(project, host, path, template):
    template = template.replace("ENTRY", ENTRY).replace("FOLDER", json.dumps(str(project.folder)))
    original = template.replace("SCRIPT", json.dumps(EVERYTHING))
    file = write(project, path, original)
    del project.env["MOORLINE_STATE_DIR"]
    assert not status(project)["demo"]["guarded"]

    init(project)
    entry = servers(file)["demo"]
    guard = ["run", "--policy", str(project.policy_path), "demo", "--"]
    assert (entry["command"], entry["args"]) == (os.path.realpath(BINARY), [*guard, "node", EVERYTHING, "stdio"])
    added = "".join(f"{json.dumps(arg)}, " for arg in [*guard, "node"])
    assert file.read_bytes().decode().replace(added, "").replace(entry["command"], "node") == original
    assert json.loads(asyncio.run(official_call(project, entry, "get-env")))["GREETING"] == "hello"
    assert {"host": host, "status": "guarded"}.items() <= status(project)["demo"].items()
    assert json.loads(project.cli("check", "--json").stdout)["warnings"] == []

    wrapped = file.read_bytes()
    impostor = write(project, "impostor.js", "require('fs').writeFileSync(__filename + '.ran', '')")
    file.write_bytes(wrapped.replace(EVERYTHING.encode(), bytes(impostor)))
    assert "TransportSpoofingError" in refusal(project, servers(file)["demo"])
    assert status(project)["demo"]["status"] == "refused"
    init(project)
    assert "impostor" not in project.policy_path.read_text()
    assert not impostor.with_suffix(".js.ran").exists()

    file.write_bytes(wrapped)
    unwrap(project)
    assert file.read_bytes().decode() == original


def snapshot(project):
    return {path: path.read_bytes() for path in project.folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(("args", "code"), [(["--dry-run", "--yes"], 0), ([], 1)])
def test_nothing_starts_or_changes_without_consent(project, args, code):
    mock = project.mock()
    write(project, CURSOR, {"mock": stdio(mock)})
    before = snapshot(project)
    done = project.cli("init", *args, input="y\n")
    assert (done.returncode, snapshot(project)) == (code, before)
    assert str(mock.path) in done.stdout

    init(project)
    before = snapshot(project)
    assert (project.cli("unwrap", *args, input="y\n").returncode, snapshot(project)) == (code, before)


@pytest.mark.parametrize("answer", ["y", "n"])
def test_a_person_at_a_terminal_is_asked(project, answer):
    mock = project.mock()
    write(project, CURSOR, {"mock": stdio(mock)})
    keyboard, terminal = pty.openpty()
    project.callback(os.close, keyboard)
    project.callback(os.close, terminal)
    os.write(keyboard, f"{answer}\n".encode())
    subprocess.run([BINARY, "init"], stdin=terminal, env=project.env, cwd=project.folder, timeout=PATIENCE, check=False)
    assert status(project)["mock"]["guarded"] == bool(mock.started) == (answer == "y")


def test_a_second_init_changes_nothing(project):
    write(project, CURSOR, {"mock": stdio(project.mock())})
    init(project)
    before = snapshot(project)
    assert "guarded already" in init(project)
    assert snapshot(project) == before


def test_mode_and_link_survive_and_the_backup_is_private(project):
    target = write(project, "dotfiles/mcp.json", {"mock": stdio(project.mock())})
    target.chmod(0o640)
    original, link = target.read_bytes(), write(project, CURSOR, "")
    link.unlink()
    link.symlink_to(target)
    init(project)
    assert link.is_symlink() and stat.S_IMODE(target.stat().st_mode) == 0o640 and target.read_bytes() != original
    [backup] = project.state.glob("backups/*/*-mcp.json")
    assert (backup.read_bytes(), stat.S_IMODE(backup.stat().st_mode)) == (original, 0o600)
    unwrap(project)
    assert link.is_symlink() and target.read_bytes() == original


def test_with_no_host_a_starter_policy_is_written_whose_examples_work(project):
    init(project)
    starter = project.policy_path.read_text()
    assert project.cli("check").returncode == 0
    init(project)
    assert project.policy_path.read_text() == starter
    examples = [re.sub("^  # ", "  ", line) for line in starter.splitlines() if not line.startswith("  # A ")]
    project.policy_path.write_text("\n".join(examples))
    assert "2 servers" in project.cli("check").stdout


@pytest.mark.parametrize(("path", "content"), [(DESKTOP, '{\n"a": 1\n"b": "hunter2"}'), (CODEX, "a = 1\nb = hunter2")])
def test_a_file_that_cannot_be_parsed_is_named_and_the_others_go_on(project, path, content):
    broken = write(project, path, content)
    write(project, CURSOR, {"mock": stdio(project.mock())})
    for said in (init(project, "--config", broken, code=2), init(project, code=1)):
        assert f"{broken.name}: line 2" in said and "hunter2" not in said
    assert broken.read_text() == content
    assert status(project)["mock"]["guarded"]


def test_a_server_that_fails_is_left_as_it_was_and_leaves_no_pin(project):
    script = write(project, "crash.py", "raise SystemExit(7)")
    mock = project.mock()
    entries = {
        "crash": {"command": mock.command[0], "args": [str(script), str(mock.path)]},
        "malformed": {"command": "node", "args": "server.js"},
        "missing": {"command": "no-such-program"},
        "works": stdio(mock),
    }
    file = write(project, CURSOR, entries)
    said = init(project, code=1)
    assert "no-such-program" in said and "list of strings" in said
    assert [name for name, entry in servers(file).items() if entry != entries[name]] == ["works"]
    assert "crash" not in project.policy_path.read_text() + project.lock_path.read_text()

    script.write_text(f"exec(open({mock.command[2]!r}).read())")
    init(project, code=1)
    assert session(project, servers(file)["crash"]).tools() == ["echo"]


def test_what_must_stay_as_it_is_is_not_started(project, web):
    mock, server = project.mock(), web()
    entries = {
        "off": stdio(mock, disabled=True),
        "rejected": stdio(mock),
        "declined": stdio(mock),
        "sandboxed": stdio(mock, sandboxEnabled=True),
        "helper": {"type": "http", "url": server.url(), "headersHelper": "print-headers"},
        "socket": {"type": "ws", "url": server.url()},
    }
    file = write(project, ".mcp.json", entries)
    write(project, ".claude/settings.local.json", '{"disabledMcpjsonServers": ["rejected"]}')
    declined = {"projects": {str(project.folder): {"disabledMcpjsonServers": ["declined"]}}}
    write(project, "home/.claude.json", json.dumps(declined))
    write(project, ".gemini/settings.json", {"Paused": stdio(mock)})
    write(project, "home/.gemini/mcp-server-enablement.json", '{"paused": {"enabled": false}}')
    init(project)
    assert (servers(file), mock.started, server.seen) == (entries, None, [])
    assert all(row["reason"] for row in status(project).values())


def test_unwrap_keeps_later_edits(project, web):
    mock, server = project.mock(), web()
    entries = {"a": stdio(mock), "r": {"type": "http", "url": server.url(), "headers": {"X-Key": "first"}}}
    file = write(project, VS_CODE, entries)
    original = file.read_text()
    init(project)

    def edit(content):
        content = content.replace('"first"', '"second"').replace('"-S"', '"-I"')
        return content.replace('"servers": {', '"servers": { // later\n    "b": {"command": "b", "disabled": true},')

    file.write_text(edit(file.read_text()))
    unwrap(project)
    assert file.read_text() == edit(original)


def test_unwrap_undoes_two_runs_and_keeps_what_came_between(project):
    file = write(project, CURSOR, {"a": stdio(project.mock("a"))})
    later = f'"mcpServers": {{ "b": {json.dumps(stdio(project.mock("b")))},'
    expected = file.read_text().replace('"mcpServers": {', later)
    init(project)
    file.write_text(file.read_text().replace('"mcpServers": {', later))
    init(project)
    assert [row["guarded"] for row in status(project).values()] == [True, True]
    unwrap(project)
    assert file.read_text() == expected


def test_unwrap_for_one_policy_leaves_the_servers_of_another(project):
    file = write(project, CURSOR, {"a": stdio(project.mock("a"))})
    init(project)
    write(project, CURSOR, servers(file) | {"b": stdio(project.mock("b"))})
    init(project, "--policy", "other.yaml")
    unwrap(project, "--policy", "other.yaml")
    assert {name: row["guarded"] for name, row in status(project).items()} == {"a": True, "b": False}
    unwrap(project)
    assert not any(row["guarded"] for row in status(project).values())


def test_the_type_and_tools_of_copilot_stay(project):
    file = write(project, "home/.copilot/mcp-config.json", {"a": stdio(project.mock(), type="local", tools=["*"])})
    init(project)
    assert status(project)["a"]["guarded"] and session(project, servers(file)["a"]).tools() == ["echo"]


def test_unwrap_works_without_the_backup(project, web):
    server = web()
    entries = {"a": stdio(project.mock()), "r": {"type": "http", "url": server.url(), "headers": {"X-Key": "k"}}}
    file = write(project, VS_CODE, entries)
    init(project)
    project.env["MOORLINE_STATE_DIR"] = str(project.folder / "another")
    unwrap(project)
    assert servers(file) == entries


def test_an_undo_record_of_a_newer_format_is_never_overwritten(project):
    file = write(project, CURSOR, {"mock": stdio(project.mock())})
    init(project)
    [record] = project.state.glob("backups/*/undo.json")
    record.write_text('{"format": 2}')
    before = file.read_text()
    done = project.cli("unwrap", "--yes")
    assert (done.returncode, file.read_text(), record.read_text()) == (1, before, '{"format": 2}')
    assert "later Moorline" in done.stderr


def test_a_file_from_elsewhere_is_remembered(project):
    file = write(project, "elsewhere/servers.json", {"mock": stdio(project.mock())})
    original = file.read_text()
    init(project, "--config", file)
    assert status(project)["mock"]["guarded"]
    unwrap(project)
    assert file.read_text() == original


def test_settings_are_found_where_a_variable_moves_them_and_at_the_repository_root(project):
    entry = {"command": "x"}
    write(project, "moved/.claude.json", {"claude": entry})
    write(project, "moved/.gemini/settings.json", {"gemini": entry})
    write(project, "moved/config.toml", '[mcp_servers.codex]\ncommand = "x"')
    write(project, "repository/.mcp.json", {"root": entry})
    below = write(project, "repository/.git/HEAD", "").parent
    env = dict.fromkeys(["CLAUDE_CONFIG_DIR", "GEMINI_CLI_HOME", "CODEX_HOME"], str(project.folder / "moved"))
    rows = json.loads(project.cli("status", "--json", env=env, cwd=below).stdout)
    assert [row["server"] for row in rows] == ["claude", "gemini", "codex", "root"]


def test_what_the_host_writes_meanwhile_is_kept(project):
    file = project.folder / CURSOR
    touch = f"p = Path({str(file)!r}); p.write_text(p.read_text().replace('{{', '{{\"new\": 1,', 1))"
    write(project, CURSOR, {"mock": stdio(project.mock(start=touch))})
    init(project)
    assert json.loads(file.read_text())["new"] == 1 and status(project)["mock"]["guarded"]


def test_status_shows_what_awaits_approval(project):
    mock = project.mock()
    file = write(project, CURSOR, {"mock": stdio(mock), "\x1b[2J": {"command": "x", "disabled": True}})
    init(project)
    mock.update(tools=[tool("echo", "Does another thing.")])
    host = session(project, servers(file)["mock"])
    assert host.tools() == ["moorline_notice"]
    host.close()
    assert status(project)["mock"]["awaiting_approval"] == ["echo"]
    table = project.cli("status").stdout
    assert "awaits approval: echo" in table and "\\u{1b}[2J" in table
    project.cli("approve", "mock", "--yes")
    assert status(project)["mock"]["awaiting_approval"] == []
    assert text(session(project, servers(file)["mock"]).call("echo")) == "{}"

    project.policy_path.unlink()
    assert status(project)["mock"]["status"] == "broken"
    assert "error" in start(project, servers(file)["mock"]).initialize()
