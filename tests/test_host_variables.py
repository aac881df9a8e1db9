"""Variables and layers of settings are read as each host reads them."""

import json
import os

import pytest
from support.hosts import CODEX, VS_CODE, check, init, servers, session, shared, status, stdio, unwrap, write


def table(name, **keys):
    return f"[mcp_servers.{name}]\n" + "".join(f"{key} = {json.dumps(value)}\n" for key, value in keys.items())


def test_vs_code(project):
    mock = project.mock()
    write(project, ".env", 'COLON: a b\nQUOTED="x # y" # why\nTICKS=`it\'s`\n')
    keys = {"envFile": "${workspaceFolder}/.env", "env": {"PATH": "/more", "GONE": None}}
    file = write(project, VS_CODE, {"a": stdio(mock, "~", **keys)})
    (project.folder / "home").mkdir()
    init(project, env={"GONE": "here"})
    seen = mock.started["env"]
    assert (seen["COLON"], seen["QUOTED"], seen["TICKS"]) == ("a b", "x # y", "it's")
    assert seen["PATH"] == f"{os.environ['PATH']}:/more" and "GONE" not in seen
    entry = servers(file)["a"] | {"env": {}}
    assert session(project, entry, variables={"~": project.env["HOME"]}).tools() == ["echo"]


@pytest.mark.parametrize(
    ("path", "variable", "env_file"),
    [
        (".gemini/settings.json", "$TOKEN", ".gemini/.env"),
        (".qwen/settings.json", "${TOKEN}", "home/.env"),
        (".continue/mcpServers/a.json", "${{ secrets.TOKEN }}", ".env"),
    ],
)
def test_a_variable_comes_from_the_hosts_env_file(project, path, variable, env_file):
    mock = project.mock()
    write(project, env_file, "TOKEN=hunter2\n")
    write(project, path, {"a": stdio(mock, env={"KEY": variable})})
    init(project)
    assert mock.started["env"]["KEY"] == "hunter2" and "hunter2" not in shared(project)


@pytest.mark.parametrize("path", [".github/mcp.json", ".mcp.json"])
def test_copilot_expands_a_bare_variable_and_looks_in_the_folders_above(project, path):
    write(project, ".git/HEAD", "")
    file = write(project, f"app/{path}", {"a": stdio(project.mock(), "--team=$TEAM", tools=["*"])})
    init(project, env={"TEAM": "blue"}, cwd=write(project, "app/src/x", "").parent)
    assert session(project, servers(file)["a"], variables={"$TEAM": "green"}).tools() == ["echo"]


def test_opencode_expands_its_own_syntax(project):
    mock = project.mock()
    write(project, "key.txt", "hunter2\n")
    entry = {"type": "local", "command": mock.command, "environment": {"A": "{env:TEAM}", "B": "{file:key.txt}"}}
    write(project, "opencode.json", json.dumps({"mcp": {"a": entry}}))
    init(project, env={"TEAM": "blue"})
    assert (mock.started["env"]["A"], mock.started["env"]["B"]) == ("blue", "hunter2")


def test_codex_passes_a_listed_variable_if_it_has_it(project):
    mock = project.mock()
    file = write(project, CODEX, table("a", **stdio(mock, env_vars=["PYTHONPATH"])))
    init(project, env={"XDG_STATE_HOME": str(project.folder / "xdg")})
    entry = servers(file)["a"]
    assert entry["env_vars"] == ["PYTHONPATH", "MOORLINE_STATE_DIR", "XDG_STATE_HOME"]
    assert session(project, entry).tools() == ["echo"] and not mock.started["env"].get("PYTHONPATH")
    session(project, entry, env={"PYTHONPATH": "/lib"})
    assert mock.started["env"]["PYTHONPATH"] == "/lib"
    file.write_text(file.read_text() + "\n")
    unwrap(project)
    assert servers(file)["a"] == stdio(mock, env_vars=["PYTHONPATH"])


def test_a_layer_of_codex_that_overrides_only_args_is_guarded_too(project):
    usual, here = project.mock("usual"), project.mock("here")
    user = write(project, CODEX, table("a", **stdio(usual)) + 'env = { KEY = "hunter2" }\n')
    layer = write(project, ".codex/config.toml", table("a", args=here.command[1:]))
    init(project)
    assert session(project, servers(user)["a"]).tools() == ["echo"]
    assert session(project, servers(user)["a"] | servers(layer)["a"]).tools() == ["echo"]
    assert here.started["env"]["KEY"] == "hunter2" and "hunter2" not in layer.read_text()
    assert check(project) == 0
    layer.write_text(layer.read_text() + "\n")
    unwrap(project)
    assert servers(layer)["a"] == {"args": here.command[1:]}


def test_an_entry_is_left_while_another_project_overrides_part_of_it(project):
    mock = project.mock()
    layer = write(project, "app/.codex/config.toml", table("a", args=[*mock.command[1:], "more"]))
    original = table("a", **stdio(mock)) + f'[projects."{project.folder}/app"]\ntrust_level = "trusted"\n'
    user = write(project, CODEX, original)
    assert "app/.codex/config.toml overrides" in init(project)
    assert user.read_text() == original
    init(project, cwd=layer.parents[1])
    assert check(project) == 0


def test_a_layer_that_is_added_later_shows_as_broken_until_init(project):
    mock = project.mock()
    write(project, CODEX, table("a", **stdio(mock)))
    init(project)
    write(project, ".codex/config.toml", table("a", startup_timeout_sec=30))
    assert check(project) == 0 and "nothing to change" in init(project)
    write(project, ".codex/config.toml", table("a", args=[*mock.command[1:], "more"]))
    assert status(project)["a"]["status"] == "broken"
    init(project)
    assert check(project) == 0


def test_a_disabled_entry_that_a_project_enables_is_guarded(project):
    mock = project.mock()
    user = write(project, CODEX, table("a", **stdio(mock), enabled=False))
    assert "nothing to change" in init(project) and mock.started is None
    layer = write(project, ".codex/config.toml", table("a", enabled=True))
    assert check(project) == 3
    init(project)
    assert check(project) == 0 and servers(layer)["a"] == {"enabled": True}
    assert servers(user)["a"]["enabled"] is False and servers(user)["a"]["args"][0] == "run"
