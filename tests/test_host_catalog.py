"""Each host's own files and spelling: a command and a URL go behind the guard, work, and come back."""

import json
import re

import pytest
import tomllib
import yaml
from support import ROOT
from support.hosts import (
    CONFIG,
    check,
    demanding,
    init,
    on_path,
    servers,
    session,
    shared,
    status,
    stdio,
    unwrap,
    write,
)
from support.issuer import Issuer
from support.remote import BROWSER

LOCAL = '"command": COMMAND, "args": ARGS, "env": {"NOTE": "hello"}'
REMOTE = '"url": URL, "headers": {"X-Key": "hunter2"}'
EDITOR = f"{CONFIG}/Code/User/globalStorage"


def table(key="mcpServers", local=LOCAL, remote=REMOTE):
    return f'{{\n  // mine\n  "{key}": {{\n    "a": {{{local}}},\n    "r": {{{remote}}}\n  }}\n}}\n'


USUAL = table()
SERVER_URL = table(remote=REMOTE.replace('"url"', '"serverUrl"'))
ROO = table(remote=f'"type": "streamable-http", {REMOTE}')
ZED = table("context_servers")
ZED_NESTED = table("context_servers", '"command": {"path": COMMAND, "args": ARGS, "env": {"NOTE": "hello"}}')
CLINE_NESTED = table(
    local=f'"transport": {{"type": "stdio", {LOCAL}}}, "disabled": false',
    remote=f'"transport": {{"type": "streamableHttp", {REMOTE}}}',
)
OPENCODE = table(
    "mcp", '"type": "local", "command": WORDS, "environment": {"NOTE": "hello"}', f'"type": "remote", {REMOTE}'
)
TOML = """[mcp_servers.a]
command = COMMAND
args = ARGS
env = { NOTE = "hello" }

[mcp_servers.r]
url = URL
http_headers = { X-Key = "hunter2" }
"""
GOOSE = """# mine
extensions:
  developer: {type: builtin, name: developer, enabled: true}
  a:
    type: stdio
    cmd: COMMAND  # why
    args: ARGS
    envs:
      NOTE: hello
  r:
    type: streamable_http
    uri: URL
    headers:
      X-Key: hunter2
    envs: {}
    timeout: 300
"""
CONTINUE = """name: mine
mcpServers:
  - name: a
    command: COMMAND
    args:
      - ITEMS
    env:
      NOTE: hello
  # remote
  - url: URL
    name: r
    type: streamable-http
    requestOptions:
      headers:
        X-Key: hunter2
"""
CASES = [
    ("Claude Desktop", f"{CONFIG}/Claude/claude_desktop_config.json", USUAL),
    ("Claude Code", ".mcp.json", USUAL),
    ("Cursor", ".cursor/mcp.json", USUAL),
    ("Devin Desktop", "home/.config/devin/mcp_config.json", table(remote=f'"transport": "http", {REMOTE}')),
    ("Windsurf", "home/.codeium/windsurf/mcp_config.json", SERVER_URL),
    ("Gemini CLI", ".gemini/settings.json", table(remote=REMOTE.replace('"url"', '"httpUrl"'))),
    ("Codex", ".codex/config.toml", TOML),
    ("VS Code", "team.code-workspace", f'{{"folders": [{{"path": "."}}], "settings": {{"mcp": {table("servers")}}}}}'),
    ("Copilot CLI", ".github/mcp.json", USUAL),
    ("Copilot CLI", ".mcp.json", f'{{"a": {{"type": "local", {LOCAL}}}, "r": {{"type": "http", {REMOTE}}}}}'),
    ("Zed", "home/.config/zed/settings.json", ZED),
    ("Zed", ".zed/settings.json", ZED_NESTED),
    ("Cline", f"{EDITOR}/saoudrizwan.claude-dev/settings/cline_mcp_settings.json", USUAL),
    ("Cline", "home/.cline/data/settings/cline_mcp_settings.json", CLINE_NESTED),
    ("Roo Code", f"{EDITOR}/rooveterinaryinc.roo-cline/settings/mcp_settings.json", ROO),
    ("Kiro", "home/.kiro/settings/mcp.json", USUAL),
    ("Amazon Q", "home/.aws/amazonq/cli-agents/default.json", USUAL),
    ("Junie", ".junie/mcp/mcp.json", USUAL),
    ("Antigravity", "home/.gemini/config/mcp_config.json", SERVER_URL),
    ("Continue", "home/.continue/config.yaml", CONTINUE),
    ("Continue", ".continue/mcpServers/team.json", USUAL),
    ("LM Studio", "home/.lmstudio/mcp.json", USUAL),
    ("Amp", "home/.config/amp/settings.json", table("amp.mcpServers")),
    ("opencode", "opencode.jsonc", OPENCODE),
    ("Qwen Code", "home/.qwen/settings.json", table(remote=REMOTE.replace('"url"', '"httpUrl"'))),
    ("Goose", "home/.config/goose/config.yaml", GOOSE),
]


def content(file):
    text = file.read_text()
    if file.suffix == ".yaml":
        return yaml.safe_load(text)
    return tomllib.loads(text) if file.suffix == ".toml" else json.loads(text.replace("// mine", ""))


def entry_in(value, name):
    """The entry `name`, wherever it is in a file."""
    if isinstance(value, dict) and (name in value or value.get("name") == name):
        return value.get(name, value)
    inner = value.values() if isinstance(value, dict) else value if isinstance(value, list) else []
    return next(filter(None, (entry_in(item, name) for item in inner)), None)


def as_started(host, entry):
    """What the host makes of an entry. Each reads only its own spelling."""
    if host == "opencode":
        assert entry["type"] == "local"
        return {"command": entry["command"][0], "args": entry["command"][1:], "env": entry["environment"]}
    if host == "Cline":
        entry = entry.get("transport", entry)
    assert {entry.get("type"), entry.get("transport")} <= {None, "stdio", "local"}
    assert not {"url", "uri", "httpUrl", "serverUrl", "headers", "http_headers", "requestOptions"} & entry.keys()
    if host == "Goose":
        return {"command": entry["cmd"], "args": entry["args"], "env": entry["envs"]}
    if host == "Zed" and isinstance(entry["command"], dict):
        return entry["command"] | {"command": entry["command"]["path"]}
    return entry


def filled(template, mock, url):
    values = {"COMMAND": mock.command[0], "ARGS": mock.command[1:], "WORDS": mock.command, "URL": url}
    template = template.replace("ITEMS", "\n      - ".join(mock.command[1:]))
    return re.sub("|".join(values), lambda found: json.dumps(values[found[0]]), template)


@pytest.mark.parametrize(("host", "path", "template"), CASES, ids=[f"{host} {path}" for host, path, _ in CASES])
def test_a_hosts_servers_are_guarded_and_restored(project, web, host, path, template):
    mock, server = project.mock(), demanding(web(), X_Key="hunter2")
    original = filled(template, mock, server.url())
    file = write(project, path, original)
    before = content(file)
    init(project)
    assert [(row["host"], row["status"]) for row in status(project).values()] == [(host, "guarded")] * 2
    local, remote = (as_started(host, entry_in(content(file), name)) for name in "ar")
    assert session(project, local).tools() == ["echo"] and mock.started["env"]["NOTE"] == "hello"
    assert session(project, remote).tools() == ["where"] and "hunter2" not in shared(project)
    assert all(comment in file.read_text() for comment in re.findall(r"(?:#|//) \w+", original))

    wrapped = file.read_text()
    unwrap(project)
    assert file.read_text() == original
    init(project)
    file.write_text(wrapped + "\n")
    unwrap(project)
    assert content(file) == before


def test_each_host_of_the_catalog_has_a_case_and_a_row_in_the_manual():
    sources = "".join(file.read_text() for file in (ROOT / "crates/moorline-cli/src/hosts/catalog").glob("*.rs"))
    names = set(re.findall(r'^    name: "(.+)",', sources, re.MULTILINE)) - {"Other host"}
    assert names == {host for host, _, _ in CASES} and len(names) >= 20
    manual = (ROOT / "docs/hosts.md").read_text()
    assert [name for name in names if f"| {name} |" not in manual] == []


@pytest.mark.parametrize(
    ("host", "name", "template"),
    [
        ("Zed", "settings.json", ZED),
        ("opencode", "copy.json", OPENCODE),
        ("Amp", "copy.json", table("amp.mcpServers")),
        ("Goose", "copy.yaml", GOOSE),
        ("Other host", "copy.json", USUAL),
    ],
)
def test_a_file_from_elsewhere_is_known_by_its_content(project, host, name, template):
    file = write(project, f"elsewhere/{name}", filled(template, project.mock(), "http://127.0.0.1:1/mcp"))
    assert {name: row["host"] for name, row in status(project, "--config", file).items()} == {"a": host, "r": host}


def test_a_server_that_an_extension_supplies_is_reported(project):
    write(project, ".zed/settings.json", '{"context_servers": {"postgres": {"settings": {}}}}')
    assert "extension" in init(project)
    assert check(project) == 3


def test_a_header_of_goose_takes_its_variable_from_the_entry(project, web):
    server = demanding(web(), Authorization="Bearer hunter2")
    entry = {"type": "streamable_http", "uri": server.url(), "headers": {"Authorization": "Bearer $TOKEN"}}
    extensions = {"extensions": {"r": entry | {"env_keys": ["TOKEN"]}}}
    file = write(project, "home/.config/goose/config.yaml", yaml.safe_dump(extensions))
    init(project, env={"TOKEN": "hunter2"})
    wrapped = content(file)["extensions"]["r"]
    started = {"command": wrapped["cmd"], "args": wrapped["args"]}
    assert session(project, started, env={"TOKEN": "hunter2"}).tools() == ["where"]
    assert wrapped["env_keys"] == ["TOKEN"] and "hunter2" not in shared(project) + file.read_text()


@pytest.mark.parametrize(
    ("host", "path"),
    [
        ("Codex", ".codex/plugins/cache/market/p/1.0.0/.mcp.json"),
        ("Codex", ".codex/plugins/cache/market/p/1.0.0/mcp.json"),
        ("Codex", ".codex/plugins/cache/market/p/local/.codex-plugin/plugin.json"),
        ("Copilot CLI", ".copilot/installed-plugins/market/p/mcp.json"),
        ("Copilot CLI", ".copilot/installed-plugins/market/p/.github/mcp.json"),
        ("Copilot CLI", ".copilot/installed-plugins/_direct/p/plugin.json"),
        ("Gemini CLI", ".gemini/extensions/p/gemini-extension.json"),
        ("Qwen Code", ".qwen/extensions/p/mcp.json"),
    ],
)
def test_the_server_of_a_plugin_is_reported(project, host, path):
    write(project, f"home/{path}", {"a": stdio(project.mock())})
    row = status(project)["a"]
    assert (row["host"], row["status"]) == (host, "unguarded") and "plugin" in row["reason"]


def test_a_variable_moves_the_plugins_of_claude_code(project):
    plugin = write(project, "moved/p/.mcp.json", {"a": stdio(project.mock())}).parent
    write(project, "moved/installed_plugins.json", json.dumps({"plugins": {"p@m": [{"installPath": str(plugin)}]}}))
    assert status(project) == {}
    assert status(project, env={"CLAUDE_CODE_PLUGIN_CACHE_DIR": str(plugin.parent)})["a"]["host"] == "Claude Code"


@pytest.mark.parametrize(("host", "path"), [("Kiro", "settings/mcp.json"), ("Junie", "mcp/mcp.json")])
def test_a_second_home_is_read_beside_the_usual_one(project, host, path):
    entry = stdio(project.mock())
    write(project, f"home/.{host.lower()}/{path}", {"usual": entry})
    write(project, f"second/{path}", {"second": entry})
    assert list(status(project)) == ["usual"]
    rows = status(project, env={f"{host.upper()}_HOME": str(project.folder / "second")})
    assert {name: row["host"] for name, row in rows.items()} == {"usual": host, "second": host}


def test_the_system_defaults_of_qwen_have_servers_and_lists(project):
    mock = project.mock()
    defaults = {"mcpServers": {"theirs": stdio(mock)}, "mcp": {"excluded": ["mine"]}}
    env = {"QWEN_CODE_SYSTEM_DEFAULTS_PATH": str(write(project, "defaults.json", json.dumps(defaults)))}
    write(project, "home/.qwen/settings.json", {"mine": stdio(mock)})
    rows = status(project, env=env)
    assert "administrator" in rows["theirs"]["reason"] and "disabled" in rows["mine"]["reason"]


def test_a_server_that_zed_may_run_elsewhere_is_left(project):
    entries = {"here": stdio(project.mock(), remote=False), "there": stdio(project.mock(), remote=True)}
    write(project, ".zed/settings.json", json.dumps({"context_servers": entries}))
    assert "another machine" in init(project)
    assert {name: row["status"] for name, row in status(project).items()} == {"here": "guarded", "there": "unguarded"}


def test_roo_finds_a_projects_policy_by_its_workspace(project):
    (project.folder / ".git").mkdir(exist_ok=True)
    on_path(project)
    file = write(project, ".roo/mcp.json", {"a": stdio(project.mock())})
    init(project, "--project")
    assert session(project, servers(file)["a"], variables={"${workspaceFolder}": project.folder}).tools() == ["echo"]


CLIENT = {"clientId": "mine", "clientSecret": "hunter2"}


@pytest.mark.parametrize(
    ("path", "keys"),
    [
        (".devin/mcp_config.json", {"oauthClientId": "mine", "oauthClientSecret": "hunter2"}),
        (".kiro/settings/mcp.json", {"oauth": CLIENT, "oauthScopes": ["read", "more"]}),
        (".kiro/settings/mcp.json", {"oauth": CLIENT | {"oauthScopes": ["read", "more"]}, "oauthScopes": ["less"]}),
    ],
)
def test_a_hosts_own_oauth_keys_are_carried_over(project, web, path, keys):
    server = web()
    issuer = Issuer(web(), server)
    entries = {"r": {"url": server.url(), **keys}}
    file = write(project, path, entries)
    init(project, env={"BROWSER": BROWSER})
    assert issuer.token_requests[0]["basic"] == "mine:hunter2" and "hunter2" not in shared(project)
    if "oauthScopes" in keys:
        assert issuer.logins[0]["scope"] == "read more"
    assert not keys.keys() & servers(file)["r"].keys()
    assert session(project, servers(file)["r"]).tools() == ["where"]
    file.write_text(file.read_text().replace("hunter2", "hunter3"))
    unwrap(project)
    assert servers(file) == json.loads(json.dumps(entries).replace("hunter2", "hunter3"))
