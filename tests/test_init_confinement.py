"""`init` pins the packages that launchers run, and with `--sandbox` confines local servers."""

import json
import shutil
import sqlite3
import subprocess

import pytest
from support import BINARY, MOCK, PATIENCE, text, tool
from support.hosts import CURSOR, check, edit, init, refusal, servers, session, status, stdio, write
from support.packaged import Packaged
from support.sandbox import NO_NAMESPACES, Probe, needs_sandbox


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
    assert "Commit that file" not in init(project, "--locked")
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


SAVE = """
import sqlite3
with sqlite3.connect(sys.argv[-1]) as database:
    database.execute("insert into notes values (1)")
Path(os.environ["MEMORY_FILE_PATH"] + ".new").write_text("saved")
os.replace(os.environ["MEMORY_FILE_PATH"] + ".new", os.environ["MEMORY_FILE_PATH"])
beside_key = os.path.exists(os.environ["DB_KEY_FILE"] + ".other")
send({"id": message["id"], "result": {"content": [{"type": "text", "text": str(beside_key)}]}})
"""


@needs_sandbox
def test_a_data_file_gets_its_folder_and_a_key_does_not(project, local):
    mock, entry = local
    mock.update(scripts={"read": SAVE})
    database, memory = write(project, "db/app.db", ""), write(project, "memory/memory.json", "")
    sqlite3.connect(database).execute("create table notes (a)").connection.close()
    write(project, "keys/id.other", "")
    entry["args"] += ["--db-path", str(database)]
    entry["env"] = {"MEMORY_FILE_PATH": str(memory), "DB_KEY_FILE": str(write(project, "keys/id", ""))}
    file = write(project, CURSOR, {"a": entry})
    init(project, "--sandbox")
    assert text(session(project, servers(file)["a"]).call("read")) == "False"
    assert memory.read_text() == "saved"


@needs_sandbox
def test_a_data_file_in_the_home_folder_gets_a_warning(project, local):
    local[1]["args"].append(str(write(project, "home/app.db", "")))
    write(project, CURSOR, {"a": local[1]})
    assert "does not grant the folder of ~/app.db" in init(project, "--sandbox")
    assert "write: [data, home/app.db]" in project.policy_path.read_text()


@needs_sandbox
def test_a_sandbox_protects_each_file_that_init_has_wrapped(project):
    file = write(project, "work/app/servers.json", {"a": stdio(project.mock())})
    other = write(project, "work/other/servers.json", "{}")
    init(project, "--config", file)
    project.policy_path.unlink()
    probe = Probe(project, {"write": ["work"]})
    assert probe.can(f"open({str(other)!r}, 'a')") and not probe.can(f"open({str(file)!r}, 'a')")


def test_status_knows_a_changed_installation(project):
    file = write(project, CURSOR, entry(packaged(project, "npx"), "db"))
    init(project)
    [code] = project.state.glob("packages/**/dep/index.js")
    code.chmod(0o644)
    code.write_text("changed")
    assert "not as it was installed" in status(project)["db"]["reason"] and check(project) == 3
    shutil.rmtree(project.state / "packages")
    assert check(project) == 0 and "1.0.0" in which(project, file)


def test_status_knows_a_refused_version_until_a_start_succeeds_or_the_policy_changes(project):
    mock = project.mock()
    file = write(project, CURSOR, {"a": stdio(mock)})
    init(project)
    edit(project.policy_path, "    transport:", "    version: '<2'\n    transport:")
    wrapped = servers(file)["a"]
    assert "TransportSpoofingError" in refusal(project, wrapped | {"args": [*wrapped["args"], "more"]})
    assert check(project) == 0

    def refuse():
        mock.update(version="2.0.0")
        assert "2.0.0" in refusal(project, wrapped)
        assert "2.0.0" in status(project)["a"]["reason"] and check(project) == 3

    refuse()
    mock.update(version="1.5.0")
    assert project.cli("verify").returncode == 0 and check(project) == 0
    refuse()
    edit(project.policy_path, "'<2'", "'<3'")
    assert check(project) == 0


@needs_sandbox
@pytest.mark.parametrize("on_unavailable", ["block", "warn"])
def test_status_knows_a_sandbox_that_could_not_be_made(project, local, on_unavailable):
    file = write(project, CURSOR, {"a": local[1]})
    init(project, "--sandbox")
    edit(project.policy_path, "sandbox:\n", f"sandbox:\n        on_unavailable: {on_unavailable}\n")
    command = [*NO_NAMESPACES, BINARY, "tools", "a", "--", local[1]["command"], *local[1]["args"]]
    subprocess.run(command, env=project.env, cwd=project.folder, capture_output=True, timeout=PATIENCE, check=False)
    row = status(project)["a"]
    if on_unavailable == "block":
        assert (row["status"], check(project)) == ("refused", 3) and "cannot be enforced" in row["reason"]
    else:
        assert row["status"] == "guarded" and "all your rights" in row["warnings"][0]
    assert session(project, servers(file)["a"]).tools() == ["read"]
    assert (status(project)["a"]["warnings"], check(project)) == ([], 0)


@needs_sandbox
def test_status_knows_a_grant_that_is_an_error(project, local):
    file = write(project, CURSOR, {"a": local[1]})
    init(project, "--sandbox")
    (project.folder / "data/link").symlink_to(project.folder / "private")
    edit(project.policy_path, "write: [data]", "write: [data, data/link]")
    assert "link" in refusal(project, servers(file)["a"])
    assert "link" in status(project)["a"]["reason"] and check(project) == 3
