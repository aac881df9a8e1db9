"""`init --project`: settings and a policy that work in every clone."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support import MOCK, tool
from support.hosts import (
    CURSOR,
    VS_CODE,
    check,
    edit,
    init,
    on_path,
    refusal,
    servers,
    session,
    status,
    stdio,
    unwrap,
    write,
)

FILES = [".mcp.json", ".cursor/mcp.json", VS_CODE, ".codex/config.toml"]


def git(project, *args):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    subprocess.run(["git", *identity, *map(str, args)], env=project.env, check=True, capture_output=True)


def entry(folder=""):
    return {"command": "python3", "args": [f"{folder}server.py", f"{folder}data/mock.json", f"--out={folder}data"]}


@pytest.fixture
def repository(project):
    on_path(project)
    root = write(project, "first/src/main.py", "").parents[1]
    (root / "data").mkdir()
    shutil.copy(MOCK, root / "server.py")
    project.mock("first/data/mock", tools=[tool("read"), tool("write")])
    write(project, "first/.gitignore", "*.log\n*.started\n")
    git(project, "init", root)
    return root


def clone(project, repository):
    git(project, "-C", repository, "add", "-A")
    git(project, "-C", repository, "commit", "-m", "Guard the servers")
    git(project, "clone", repository, project.folder / "second")
    shutil.rmtree(repository)
    shutil.rmtree(project.state)
    return project.folder / "second"


def test_every_host_works_in_a_second_clone_from_a_subfolder(project, repository):
    write(project, "first/.mcp.json", {"app": entry(f"{repository}/")})
    write(project, "first/.cursor/mcp.json", {"app": entry("${workspaceFolder}/")})
    write(project, f"first/{VS_CODE}", f'{{"servers": {{"app": {entry("./")}}}}}'.replace("'", '"'))
    write(project, "first/.codex/config.toml", f'[mcp_servers.app]\ncommand = "python3"\nargs = {entry("./")["args"]}')
    personal = write(project, CURSOR, {"mine": {"command": "false", "disabled": True}}).read_text()
    said = init(project, "--project", "--locked", "--agent-id", "team", cwd=repository / "src")
    assert "warning" not in said and (project.folder / CURSOR).read_text() == personal
    for name in [*FILES, "policy.yaml", "policy.lock"]:
        assert str(project.folder) not in (repository / name).read_text()

    second = clone(project, repository)
    for name in FILES:
        options = {"variables": {"${workspaceFolder}": second}, "cwd": second / "src"}
        assert session(project, servers(second / name)["app"], **options).tools() == ["read", "write"]
    assert check(project, cwd=second / "src") == 0
    assert "nothing to change" in init(project, "--project", cwd=second)
    assert {row["entry"] for row in status(project, cwd=second).values()} <= {"app", None}
    assert project.audit()[-1]["agent_id"] == "team"

    edit(second / ".mcp.json", "./data/mock.json", "../data/mock.json")
    assert "TransportSpoofingError" in refusal(project, servers(second / ".mcp.json")["app"], cwd=second / "src")


def test_a_policy_in_a_subfolder_or_outside_is_not_taken(project, repository):
    file = write(project, "first/.mcp.json", {"app": entry()})
    original = file.read_text()
    init(project, "--project", cwd=repository)
    write(project, "first/src/policy.yaml", "not: a policy")
    assert session(project, servers(file)["app"], cwd=repository / "src").tools() == ["read", "write"]
    (repository / "policy.yaml").rename(project.policy_path)
    assert "has no policy.yaml" in refusal(project, servers(file)["app"], cwd=repository / "src")
    assert status(project, cwd=repository)["app"]["status"] == "broken"
    assert "does not belong" in init(project, "--project", "--policy", project.policy_path, cwd=repository, code=2)
    unwrap(project)
    assert file.read_text() == original


def test_a_server_that_is_added_again_in_a_clone_keeps_its_rules(project, repository):
    write(project, "first/.mcp.json", {"app": entry()})
    init(project, "--project", "--locked", cwd=repository)
    edit(repository / "policy.yaml", "name: write, action: allow", "name: write, action: block")
    second = clone(project, repository)
    file = write(project, "second/.mcp.json", {"app": {"command": "python3", "args": entry()["args"][:2]}})
    init(project, cwd=second / "src")
    wrapped = servers(file)["app"]
    assert wrapped["args"][:5] == ["run", "--project-policy", "policy.yaml", "app", "--locked"]
    assert session(project, wrapped, cwd=second / "src").tools() == ["read"]


def test_what_plain_init_wrapped_is_made_portable(project, repository):
    del project.env["MOORLINE_POLICY"]
    write(project, "first/.mcp.json", {"app": entry(f"{repository}/")})
    init(project, cwd=repository)
    assert "{path: data/mock.json}" in (repository / "policy.yaml").read_text()
    edit(repository / "policy.yaml", "name: write, action: allow", "name: write, action: block")
    init(project, "--project", cwd=repository)
    second = clone(project, repository)
    assert session(project, servers(second / ".mcp.json")["app"], cwd=second / "src").tools() == ["read"]


def test_a_path_outside_the_project_is_pointed_out(project, repository):
    notes = Path(project.env["HOME"], "notes")
    notes.mkdir(parents=True)
    write(project, "first/.mcp.json", {"app": {"command": "python3", "args": [*entry()["args"], str(notes)]}})
    assert "argument 4 is a path of this machine" in init(project, "--project", cwd=repository)
    assert '{path: "~/notes"}' in (repository / "policy.yaml").read_text()


def test_plain_init_keeps_the_users_servers_out_of_the_shared_policy(project, repository):
    del project.env["MOORLINE_POLICY"]
    write(project, "first/.mcp.json", {"app": entry()})
    init(project, "--project", cwd=repository)
    write(project, CURSOR, {"mine": stdio(project.mock())})
    shared = write(project, "first/.gemini/settings.json", {"app": entry()})
    init(project, cwd=repository)
    assert "mine" not in (repository / "policy.yaml").read_text() and str(project.folder) not in shared.read_text()
    assert check(project, cwd=repository) == 0


def test_a_variable_for_the_home_folder_works_for_another_user(project, repository):
    shutil.copy(MOCK, write(project, "home/server.py", ""))
    args = ["${HOME}/server.py", "data/mock.json", "--dir=${HOME}/notes", "-v", "${HOME}/notes:/notes"]
    write(
        project, "first/.mcp.json", {"app": {"command": "python3", "args": args, "env": {"PYTHONPATH": "${HOME}/lib"}}}
    )
    assert "~/server.py is not pinned" in init(project, "--project", cwd=repository)
    assert "nothing to change" in init(project, "--project", cwd=repository)
    for name in ["policy.yaml", "policy.lock"]:
        assert str(project.folder) not in (repository / name).read_text()
    second = clone(project, repository)
    home = project.env["HOME"] = str((project.folder / "home").rename(project.folder / "other"))
    wrapped = servers(second / ".mcp.json")["app"]
    assert session(project, wrapped, variables={"${HOME}": home}, cwd=second).tools() == ["read", "write"]
    assert check(project, cwd=second) == 0


def test_a_command_in_the_home_folder_is_pointed_out(project, repository):
    (project.folder / "home/bin").mkdir(parents=True)
    (project.folder / "home/bin/py").symlink_to(Path(sys.executable).resolve())
    write(project, "first/.mcp.json", {"app": entry() | {"command": "${HOME}/bin/py"}})
    assert "its command as it is for you, so it will not work for another" in init(project, "--project", cwd=repository)
