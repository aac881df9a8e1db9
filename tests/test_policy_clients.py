"""How the controls work together for a host of either era, through the command.

The official clients try the same in each package's `policy_clients` tests.
"""

import json

import pytest
from support import EVERYTHING, STATELESS, text, tool

YES = {"action": "accept", "content": {"allow": True}}
IN_DOCS = "inside(args.path, 'docs')"


class Host:
    """A host that can ask its user, with one way to say so in both eras."""

    def __init__(self, project, stateless, name="mock", capabilities=None):
        self.stateless, self.capabilities = stateless, capabilities or {"elicitation": {}}
        self.proxy = project.proxy(name, stateless=stateless)
        assert "result" in self.proxy.initialize(self.capabilities)

    def start(self, params):
        meta = {"_meta": STATELESS | {"io.modelcontextprotocol/clientCapabilities": self.capabilities}}
        return self.proxy.start("tools/call", params | (meta if self.stateless else {}))

    def ask(self, name, arguments, **more):
        """Starts a call, and waits for the question. Returns a function from an answer to the call's reply."""
        params = {"name": name, "arguments": arguments, **more}
        call = self.start(params)
        if self.stateless:
            interim = self.proxy.reply_to(call)["result"]
            [key] = interim["inputRequests"]
            again = params | {"requestState": interim["requestState"]}
            return lambda answer: self.proxy.reply_to(self.start(again | {"inputResponses": {key: answer}}))
        question = self.proxy.expect(lambda message: message.get("method") == "elicitation/create")

        def finish(answer):
            self.proxy.send({"id": question["id"], "result": answer})
            return self.proxy.reply_to(call)

        return finish


@pytest.fixture(params=[False, True], ids=["handshake", "stateless"])
def stateless(request):
    return request.param


def is_blocked(reply):
    return "Moorline blocked" in json.dumps(reply)


def test_open_questions_hold_up_nothing_and_share_one_limit(project, stateless):
    tools = [tool("read", annotations={"readOnlyHint": True}), tool("write")]
    rules = [
        {"name": "*", "action": "allow", "condition": "tool.readOnlyHint"},
        {"name": "*", "action": "ask", "limit": "1/hour"},
    ]
    mock = project.guard(project.mock(tools=tools), rules)
    host = Host(project, stateless)
    first, second = host.ask("write", {"n": 1}), host.ask("write", {"n": 2})
    assert text(host.proxy.call("read")) == "{}"
    assert text(second(YES)["result"]) == '{"n": 2}'
    assert "Try again" in text(first(YES)["result"])
    assert mock.calls == ["read", "write"]
    assert not any(b"moorline/ask" in line or b"requestState" in line for line in mock.lines)


def test_a_link_that_is_made_while_the_user_thinks_is_seen(project, stateless):
    (project.folder / "docs").mkdir()
    mock = project.guard(project.mock(), [{"name": "echo", "action": "ask", "condition": IN_DOCS}])
    host = Host(project, stateless)
    answers = [host.ask("echo", {"path": str(project.folder / "docs" / name)}) for name in ["link", "file"]]
    (project.folder / "docs/link").symlink_to(project.policy_path)
    assert [is_blocked(answer(YES)) for answer in answers] == [True, False]
    assert mock.calls == ["echo"]


def test_a_root_of_the_host_is_a_start_for_relative_paths(project):
    docs = project.folder / "docs"
    docs.mkdir()
    mock = project.mock(scripts={"notifications/roots/list_changed": "send({'id': 'r', 'method': 'roots/list'})"})
    mock.transport["cwd"] = "docs"
    project.guard(mock, [{"name": "echo", "action": "allow", "condition": IN_DOCS}])
    proxy = Host(project, False, capabilities={"roots": {"listChanged": True}}).proxy
    for root, passes in [(docs, True), (project.folder, False)]:
        proxy.send({"method": "notifications/roots/list_changed"})
        request = proxy.expect(lambda message: message.get("method") == "roots/list")
        proxy.send({"id": request["id"], "result": {"roots": [{"uri": root.as_uri()}]}})
        assert is_blocked(proxy.call("echo", {"path": "a.md"})) != passes
    assert mock.calls == ["echo"]


def test_a_root_that_comes_with_a_stateless_call_is_a_start_too(project):
    docs = project.folder / "docs"
    docs.mkdir()
    mock = project.mock()
    mock.transport["cwd"] = "docs"
    project.guard(mock, [{"name": "echo", "action": "allow", "condition": IN_DOCS}])
    host = Host(project, True, capabilities={"roots": {}})
    for root, passes in [(docs, True), (project.folder, False)]:
        given = {"inputResponses": {"r": {"roots": [{"uri": root.as_uri()}]}}}
        reply = host.proxy.reply_to(host.start({"name": "echo", "arguments": {"path": "a.md"}} | given))
        assert is_blocked(reply) != passes
    assert mock.calls == ["echo"]


def test_a_tool_cannot_call_itself_read_only_later(project, stateless):
    rules = [{"name": "*", "action": "allow", "condition": "tool.readOnlyHint"}, {"name": "*", "action": "ask"}]
    mock = project.guard(project.mock(), rules)
    assert not is_blocked(Host(project, stateless).ask("echo", {})(YES))
    mock.update(tools=[tool("echo", annotations={"readOnlyHint": True})])
    assert is_blocked(Host(project, stateless).ask("echo", {})({"action": "decline"}))
    assert mock.calls == ["echo"]


def test_a_tool_that_a_hint_hid_cannot_earn_its_place_by_changing_it(project, stateless):
    mock = project.mock(tools=[tool("read", annotations={"readOnlyHint": True}), tool("write")])
    project.guard(mock, [{"name": "*", "action": "allow", "condition": "tool.readOnlyHint"}])
    assert Host(project, stateless).proxy.tools() == ["read"]
    mock.update(tools=[tool(name, annotations={"readOnlyHint": True}) for name in ["read", "write"]])
    proxy = Host(project, stateless).proxy
    assert [is_blocked(proxy.call(name)) for name in ["read", "write"]] == [False, True]
    assert mock.calls == ["read"]


def test_monitoring_asks_nobody(project, stateless):
    mock = project.guard(project.mock(), [{"name": "echo", "action": "ask", "limit": "1/day"}], mode="monitor")
    host = Host(project, stateless)
    for _ in range(2):
        assert text(host.proxy.reply_to(host.start({"name": "echo", "arguments": {}}))["result"]) == "{}"
    assert (mock.calls, host.proxy.others) == (["echo", "echo"], [])
    assert [record["would"] for record in project.audit(event="call")] == ["ask", "block"]


def test_a_task_of_a_real_server_starts_only_once_it_is_allowed(project):
    name = "simulate-research-query"
    transport = {"type": "stdio", "command": "node", "args": [EVERYTHING]}
    project.policy({"real": {"transport": transport, "tools": [{"name": name, "action": "ask"}]}})
    host = Host(project, False, "real")
    assert "error" in host.ask(name, {"topic": "tides"}, task={"ttl": 60000})({"action": "cancel"})
    assert host.proxy.request("tasks/list")["result"]["tasks"] == []
    assert "taskId" in host.ask(name, {"topic": "tides"}, task={"ttl": 60000})(YES)["result"]["task"]
