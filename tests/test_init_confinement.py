"""`init` pins the packages that launchers run, and with `--sandbox` confines local servers."""

import json
import shutil

import pytest
from support import MOCK, text, tool
from support.hosts import CURSOR, check, edit, init, servers, session, status, stdio, write
from support.packaged import Packaged


def packaged(project, launcher):
    db = Packaged(project, launcher)
    project.policy_path.unlink()
    return db


def entry(db, package):
    return {"db": {"command": db.prefix[0], "args": [*db.prefix[1:], package]}}


def which(project, file):
    return text(session(project, servers(file)["db"]).call("which"))


@pytest.mark.parametrize("launcher", ["npx", "uvx"])
def test_a_package_is_pinned(project, launcher):
    db = packaged(project, launcher)
    file = write(project, CURSOR, entry(db, "db"))
    init(project, "--locked")
    assert "pin_package: true" in project.policy_path.read_text() and check(project) == 0
    db.publish("1.0.1")
    assert "1.0.0" in which(project, file) and "1.0.1" not in which(project, file)
    edit(file, '"db"\n', '"db@1.0.1"\n')
    edit(project.policy_path, "db]", '"db@1.0.1"]')
    assert "pins another" in status(project)["db"]["reason"]
    db.pin_path.unlink()
    assert status(project)["db"]["status"] == "refused"


def test_a_changed_command_keeps_the_package_pin_unless_it_asks_for_another_version(project):
    db = packaged(project, "npx")
    file = write(project, CURSOR, entry(db, "db"))
    init(project)
    db.publish("1.0.1")
    edit(file, '"db"\n', '"db", "--more"\n')
    init(project)
    assert "1.0.1" not in which(project, file)
    edit(file, '"db", "--more"', '"db@1.0.1"')
    init(project)
    assert "1.0.1" in which(project, file) and "pin_package: true" in project.policy_path.read_text()


def test_a_package_that_cannot_be_pinned_is_guarded_without(project):
    mock = project.mock()
    npx = write(project, "bin/npx", f"#!/bin/sh\nexec {' '.join(mock.command)}\n")
    npx.chmod(0o755)
    file = write(project, CURSOR, {"db": {"command": str(npx), "args": ["-y", "github:acme/db"]}})
    assert "not pinned" in init(project)
    assert "pin_package" not in project.policy_path.read_text()
    assert session(project, servers(file)["db"]).tools() == ["echo"]


READ = """
try:
    content = Path(message["params"]["arguments"]["path"]).read_text()
except OSError:
    content = "denied"
send({"id": message["id"], "result": {"content": [{"type": "text", "text": content + os.environ["KEY"]}]}})
"""


@pytest.fixture
def local(project):
    """An entry whose server reads the file that it is asked for."""
    script = write(project, "code/server.py", "")
    shutil.copy(MOCK, script)
    write(project, "code/.env", "private")
    write(project, "data/note", "granted")
    write(project, "private/note", "private")
    mock = project.mock("data/mock", tools=[tool("read")], scripts={"read": READ})
    env = {"KEY": "!", "API": "https://api.example.com/v1"}
    return mock, {"command": mock.command[0], "args": [str(script), str(mock.path), str(mock.path.parent)], "env": env}


@pytest.mark.parametrize("is_guarded_already", [False, True])
def test_a_first_sandbox_grants_what_the_entry_names(project, local, is_guarded_already):
    file = write(project, CURSOR, {"a": local[1]})

    def read(name):
        return text(session(project, servers(file)["a"]).call("read", {"path": str(project.folder / name)}))

    if is_guarded_already:
        init(project)
        assert read("private/note") == "private!"
    said = init(project, "--sandbox")
    assert (read("data/note"), read("private/note")) == ("granted!", "denied!"), said
    assert read("code/.env") == "denied!"
    assert "api.example.com:443" in project.policy_path.read_text()
    assert "nothing to change" in init(project, "--sandbox")


def test_a_sandbox_in_which_the_server_fails_is_not_kept(project, local):
    mock, entry = local
    mock.update(start=f"Path({str(project.folder / 'private/note')!r}).read_text()")
    file = write(project, CURSOR, {"a": entry})
    assert "it has no sandbox" in init(project, "--sandbox")
    assert "sandbox" not in project.policy_path.read_text() and session(project, servers(file)["a"]).tools() == ["read"]


def test_status_knows_a_managed_policy_and_monitoring(project):
    mock = project.mock()
    write(project, CURSOR, {"a": stdio(mock)})
    managed = write(project, "managed.yaml", "")
    env = {"MOORLINE_MANAGED_POLICY": str(managed)}
    rules = [{"name": "echo", "action": "block"}]
    managed.write_text(json.dumps({"version": "2.0", "servers": {"m": {"transport": mock.transport, "tools": rules}}}))
    init(project, env=env)
    assert "{name: echo, action: allow}" in project.policy_path.read_text()
    managed.write_text('{"version": "2.0", "servers": {}}')
    assert status(project, env=env)["a"]["status"] == "refused"
    edit(project.policy_path, "announce: true", "mode: monitor")
    assert (status(project)["a"]["status"], check(project)) == ("monitored", 3)
