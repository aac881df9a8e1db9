"""Editing a policy during a session, a managed policy, and what only the whole program shows of the other controls."""

import json

import pytest
from support import ALLOW_ALL, text, tool, wait_for

BLOCK_WRITE = [{"name": "write", "action": "block"}, *ALLOW_ALL]


@pytest.fixture
def mock(project):
    return project.guard(project.mock(tools=[tool("read"), tool("write")]))


@pytest.fixture
def managed(project):
    path = project.folder / "managed.yaml"
    project.env["MOORLINE_MANAGED_POLICY"] = str(path)

    def write(transport, **entry):
        servers = {"theirs": {"transport": transport, "tools": ALLOW_ALL, **entry}}
        path.write_text(json.dumps({"version": "2.0", "servers": servers}))
        return path

    return write


def test_run_takes_an_edited_policy_and_keeps_the_old_one_while_that_is_broken(project, mock):
    session = project.session("mock")
    assert session.tools() == ["read", "write"]
    session.call("write")

    project.guard(mock, BLOCK_WRITE)
    session.expect(lambda message: message.get("method") == "notifications/tools/list_changed")
    assert session.call("write")["isError"]
    first, second = project.audit(event="call")
    assert first["policy"]["digest"] != second["policy"]["digest"]

    project.policy_path.write_text("version: '2.0'\nservers: [")
    wait_for(lambda: "old policy stays in force" in session.stderr)
    assert session.call("write")["isError"]
    session.call("read")
    assert mock.calls == ["write", "read"]


@pytest.mark.parametrize("servers", [{}, {"mock": {"transport": {"type": "stdio", "command": "other"}}}])
def test_a_removed_entry_or_a_changed_transport_ends_the_session(project, mock, servers):
    session = project.session("mock")
    project.policy(servers)
    assert session.process.wait(60) == 3
    assert "the session has ended" in session.stderr


def test_a_managed_policy_is_a_ceiling_whatever_the_user_writes(project, mock, managed):
    managed(mock.transport, tools=BLOCK_WRITE)
    project.guard(mock, mode="monitor")
    session = project.session("mock")
    assert session.tools() == ["read"]
    assert "managed policy" in text(session.call("write"))
    session.call("read")
    assert mock.calls == ["read"]

    managed(mock.transport).write_text("version: [")
    assert session.process.wait(60) == 2


def test_a_server_that_the_managed_policy_does_not_admit_never_starts(project, mock, managed):
    path = managed(mock.transport | {"args": ["other.py"]})
    refused = project.cli("tools", "mock")
    assert refused.returncode == 3 and "does not admit" in refused.stderr
    path.unlink()
    assert "does not load" in project.cli("tools", "mock").stderr
    assert mock.started is None

    managed(mock.transport)
    assert project.cli("tools", "mock").returncode == 0


def test_a_relative_path_is_tried_against_the_roots_that_the_host_gave(project, mock):
    for name in ("docs", "other"):
        (project.folder / name).mkdir()
    rules = [{"name": "read", "action": "allow", "condition": "inside(args.path, 'docs')"}]
    project.policy({"mock": {"transport": mock.transport | {"cwd": "docs"}, "tools": rules}})
    mock.update(scripts={"ping": 'send({"id": "r", "method": "roots/list"}); reply()'})
    session = project.session("mock")
    assert "isError" not in session.call("read", {"path": "a.txt"})

    session.request("ping")
    session.send({"id": "r", "result": {"roots": [{"uri": (project.folder / "other").as_uri()}]}})
    assert session.call("read", {"path": "a.txt"})["isError"]
    assert mock.calls == ["read"]


@pytest.mark.parametrize(("target", "calls"), [("docs/b.txt", ["read"]), ("private.txt", [])])
def test_a_link_that_changes_while_the_user_is_asked_is_judged_again(project, mock, target, calls):
    link = project.folder / "docs/link"
    link.parent.mkdir()
    for name in ("docs/a.txt", target):
        (project.folder / name).touch()
    link.symlink_to(project.folder / "docs/a.txt")
    rules = [{"name": "read", "action": "ask", "condition": "inside(args.path, 'docs')"}]
    project.policy({"mock": {"transport": mock.transport, "tools": rules}})
    session = project.proxy("mock")
    session.initialize({"elicitation": {}})
    call = session.start("tools/call", {"name": "read", "arguments": {"path": str(link)}})
    question = session.expect(lambda message: message.get("method") == "elicitation/create")

    link.unlink()
    link.symlink_to(project.folder / target)
    session.send({"id": question["id"], "result": {"action": "accept", "content": {"allow": True}}})
    assert session.reply_to(call)["result"].get("isError", False) == (not calls)
    assert mock.calls == calls


def test_on_secret_knows_what_the_entry_was_given_and_leaves_its_settings_alone(project, mock):
    env = {"API_KEY": "${KEY}", "DATA": "/srv/data/notes.json", "REGION": "eu-central-1"}
    project.policy({"mock": {"transport": mock.transport | {"env": env}, "tools": ALLOW_ALL, "on_secret": "redact"}})
    leak = "hunter2hunter2 /srv/data/notes.json eu-central-1"
    mock.update(results={"read": {"content": [{"type": "text", "text": leak}]}})
    session = project.session("mock", env={"KEY": "hunter2hunter2"})
    assert text(session.call("read")) == "[redacted] /srv/data/notes.json eu-central-1"
    assert session.call("write", {"body": "hunter2hunter2"})["isError"]
    assert mock.calls == ["read"]
    assert "hunter2" not in json.dumps(project.audit()) + session.stderr
