"""A host's own lists decide before `init` does, and `status` knows them."""

import json

import pytest
from support.hosts import CODEX, CONFIG, VS_CODE, check, cli_with_etc, init, servers, session, status, stdio, write

CLAUDE = "home/.claude/settings.json"
MANAGED = "claude-code/managed-settings.json"
GEMINI = "home/.gemini/settings.json"


def two_servers(project, path):
    off, on = project.mock("off"), project.mock("on")
    entries = {"off": stdio(off), "on": stdio(on)}
    content = json.dumps({"amp.mcpServers": entries}) if "amp" in path else entries
    return off, on, write(project, path, content)


@pytest.mark.parametrize(
    ("path", "list_path", "lists"),
    [
        (".mcp.json", CLAUDE, {"deniedMcpServers": [{"serverName": "off"}]}),
        ("home/.claude.json", ".claude/settings.local.json", {"deniedMcpServers": [{"serverCommand": "WORDS"}]}),
        (".mcp.json", CLAUDE, {"allowedMcpServers": [{"serverName": "on"}]}),
        (".mcp.json", CLAUDE, {"disabledMcpjsonServers": ["off"]}),
        (".gemini/settings.json", GEMINI, {"mcp": {"allowed": ["on"]}}),
        (GEMINI, "system.json", {"mcp": {"excluded": ["off"]}}),
        (".qwen/settings.json", "home/.qwen/settings.json", {"mcp": {"excluded": ["off"]}}),
        (".qwen/settings.json", "home/.qwen/settings.json", {"mcp": {"excluded": ["*f?"]}}),
        (".qwen/settings.json", "home/.qwen/settings.json", {"mcp": {"allowed": ["o?"]}}),
        (VS_CODE, f"{CONFIG}/Code/User/settings.json", {"chat.mcp.deniedServers": [{"serverCommand": "WORDS"}]}),
        (VS_CODE, f"{CONFIG}/Code/User/settings.json", {"chat.mcp.allowedServers": [{"serverName": "on"}]}),
        (".github/mcp.json", "home/.copilot/settings.json", {"disabledMcpServers": ["off"]}),
        (
            ".amp/settings.json",
            "home/.config/amp/settings.json",
            {"amp.mcpPermissions": [{"matches": {"args": "*/off.json"}, "action": "reject"}]},
        ),
    ],
)
def test_a_server_that_a_list_stops_is_never_started(project, path, list_path, lists):
    project.env["GEMINI_CLI_SYSTEM_SETTINGS_PATH"] = str(project.folder / "system.json")
    off, on, _ = two_servers(project, path)
    listing = write(project, list_path, json.dumps(lists).replace('"WORDS"', json.dumps(off.command)))
    init(project)
    rows = status(project)
    assert off.started is None and on.started and "off.json" not in project.policy_path.read_text()
    assert (rows["off"]["guarded"], rows["on"]["status"], check(project)) == (False, "guarded", 0)
    assert listing.name in rows["off"]["reason"]


def test_a_denied_url_is_never_dialled(project, web):
    denied, other = web(), web()
    write(project, ".mcp.json", {"a": {"type": "http", "url": denied.url()}, "b": {"type": "http", "url": other.url()}})
    write(project, CLAUDE, json.dumps({"deniedMcpServers": [{"serverUrl": f"{denied.origin()}/*"}]}))
    init(project)
    assert denied.seen == [] and [row["guarded"] for row in status(project).values()] == [False, True]


def test_a_list_that_cannot_be_read_stops_its_hosts_servers(project):
    off, _, _ = two_servers(project, ".mcp.json")
    write(project, CLAUDE, '{"deniedMcpServers": [')
    assert "settings.json: line 1" in init(project, code=1)
    assert off.started is None and check(project) == 3


def test_a_server_that_wrapping_would_cut_off_is_left_with_the_line_to_add(project):
    mock = project.mock()
    file = write(project, ".mcp.json", {"a": stdio(mock)})
    allowed = [{"serverCommand": mock.command}]
    write(project, CLAUDE, json.dumps({"allowedMcpServers": allowed}))
    [line] = [line for line in init(project).splitlines() if "serverCommand" in line]
    assert (servers(file), mock.started, check(project)) == ({"a": stdio(mock)}, None, 3)

    write(project, CLAUDE, json.dumps({"allowedMcpServers": [*allowed, json.loads(line)]}))
    init(project)
    assert check(project) == 0 and session(project, servers(file)["a"]).tools() == ["echo"]

    write(project, CLAUDE, json.dumps({"allowedMcpServers": allowed}))
    row = status(project)["a"]
    assert (row["status"], row["guarded"]) == ("broken", False) and line.strip() in row["reason"]


def test_wrapping_does_not_let_a_url_in_by_its_name(project, web):
    server = web()
    write(project, ".mcp.json", {"a": {"type": "http", "url": server.url()}})
    allowed = [{"serverName": "a"}, {"serverUrl": "https://mcp.example.com/*"}]
    write(project, CLAUDE, json.dumps({"allowedMcpServers": allowed}))
    assert "lacks it" in init(project) and server.seen == []


def test_status_tells_of_a_wrapped_server_that_is_denied_later(project):
    off, _, _ = two_servers(project, ".mcp.json")
    init(project)
    write(project, CLAUDE, json.dumps({"deniedMcpServers": [{"serverCommand": off.command}, {"serverName": "on"}]}))
    assert {name: row["status"] for name, row in status(project).items()} == {"off": "denied", "on": "disabled"}
    assert check(project) == 3 and "0 of 2" in project.cli("status").stdout


@pytest.mark.parametrize(
    "managed",
    [
        {"deniedMcpServers": [{"serverName": "off"}]},
        {"allowManagedMcpServersOnly": True, "allowedMcpServers": [{"serverName": "on"}]},
    ],
)
@pytest.mark.parametrize("path", [MANAGED, "claude-code/managed-settings.d/10-mcp.json"])
def test_the_administrators_lists_count(project, managed, path):
    off, on, _ = two_servers(project, ".mcp.json")
    write(project, CLAUDE, json.dumps({"allowedMcpServers": [{"serverName": "off"}, {"serverName": "on"}]}))
    done = cli_with_etc(project, {path: json.dumps(managed)}, "init", "--yes")
    assert (done.returncode, off.started, bool(on.started)) == (0, None, True), done.stdout + done.stderr


def test_the_administrators_lists_for_copilot_count(project):
    off, on, _ = two_servers(project, ".github/mcp.json")
    denied = json.dumps({"deniedMcpServers": [{"serverCommand": off.command}]})
    done = cli_with_etc(project, {"github-copilot/managed-settings.json": denied}, "init", "--yes")
    assert (done.returncode, off.started, bool(on.started)) == (0, None, True)


def test_the_administrators_servers_are_reported_and_exclude_the_others(project):
    off, on, _ = two_servers(project, ".mcp.json")
    files = {"claude-code/managed-mcp.json": {"company": stdio(on)}}
    assert cli_with_etc(project, files, "init", "--yes").returncode == 0
    assert (off.started, on.started) == (None, None)
    done = cli_with_etc(project, files, "status", "--check", "--json")
    assert done.returncode == 3 and "administrator" in json.loads(done.stdout)[-1]["reason"]


def test_the_requirements_of_codex(project):
    listed, other = project.mock("listed"), project.mock("other")
    tables = [
        f"[mcp_servers.{mock.path.stem}]\ncommand = {json.dumps(mock.command[0])}\nargs = {json.dumps(mock.command[1:])}\n"
        for mock in (listed, other)
    ]
    file = write(project, CODEX, "".join(tables))
    requirement = f"[mcp_servers.listed.identity]\ncommand = {json.dumps(listed.command[0])}\n"
    said = cli_with_etc(project, {"codex/requirements.toml": requirement}, "init", "--yes").stdout
    assert (listed.started, other.started, file.read_text()) == (None, None, "".join(tables))

    lines = "\n".join(line for line in said.splitlines() if ".identity]" in line or "executable" in line)
    done = cli_with_etc(project, {"codex/requirements.toml": lines}, "init", "--yes")
    assert (done.returncode, bool(listed.started), other.started) == (0, True, None)
    assert cli_with_etc(project, {"codex/requirements.toml": lines}, "status", "--check").returncode == 0


def test_the_servers_of_plugins_are_reported_and_a_twin_is_named(project, web):
    entry = {"type": "http", "url": web().url()}
    write(project, ".mcp.json", {"mine": entry})
    plugin = write(project, "plugins/on/.mcp.json", json.dumps({"twin": entry}))
    write(project, "plugins/on/.claude-plugin/plugin.json", '{"mcpServers": "./more.json"}')
    write(project, "plugins/on/more.json", {"named": entry})
    unused = write(project, "plugins/off/.mcp.json", {"unused": entry})
    index = {"on@m": [{"installPath": str(plugin.parent)}], "off@m": [{"installPath": str(unused.parent)}]}
    write(project, "home/.claude/plugins/installed_plugins.json", json.dumps({"version": 2, "plugins": index}))
    write(project, CLAUDE, '{"enabledPlugins": {"off@m": false}}')
    write(project, "home/.gemini/extensions/x/gemini-extension.json", {"extension": entry})
    assert "has the same server" in init(project)
    statuses = {name: row["status"] for name, row in status(project).items()}
    assert statuses == {"mine": "guarded"} | dict.fromkeys(["twin", "named", "extension"], "unguarded")
    assert json.loads(plugin.read_text()) == {"twin": entry} and check(project) == 3
