"""Claude Code, Codex and Gemini CLI, each after `moorline init`, with a scripted model."""

import json
import re
import shutil
import time

import pytest
from programs import SERVER, ClaudeCode, Codex, GeminiCli
from support import PATIENCE, tool

pytestmark = pytest.mark.timeout(900)

TOOLS = [tool("browse"), tool("refund"), tool("ship"), tool("track")]
CHANGED = [*TOOLS[:3], tool("track", "Finds a parcel by its number.")]
NOTICE = "moorline_notice"


@pytest.fixture(params=[ClaudeCode, Codex, GeminiCli])
def host(request, project, model):
    return request.param(project, model)


@pytest.fixture
def shop(project):
    results = {item["name"]: {"content": [{"type": "text", "text": f"{item['name']} ran"}]} for item in TOOLS}
    return project.mock(SERVER, tools=TOOLS, results=results)


def set_rule(host, name, rule):
    """Edits the rule that `init` wrote for a tool."""
    policy, count = re.subn(rf"(name: {name},?\s+)action: allow", rf"\1{rule}", host.policy_path.read_text())
    assert count == 1, policy
    host.policy_path.write_text(policy)


def status(host):
    return {row["server"]: row for row in json.loads(host.moorline("status", "--json", code=None))}


def browsing(turn):
    turn = yield "browse", {}
    assert "browse ran" in turn.result


def test_calls_a_held_tool_and_its_approval(host, shop):
    host.add(shop.command)
    host.moorline("init", "--yes")
    set_rule(host, "refund", "action: block")
    set_rule(host, "ship", 'action: allow, condition: "args.boxes < 10"')
    shop.update(tools=CHANGED)

    def script(turn):
        assert not turn.find("refund") and not turn.find("track")
        turn = yield "ship", {"boxes": 2}
        assert "ship ran" in turn.result
        turn = yield "ship", {"boxes": 500}
        assert "Moorline" in turn.result and "ship ran" not in turn.result

        assert "moorline status" in turn.description(NOTICE) and "parcel" not in json.dumps(turn.tools)
        assert status(host)[SERVER]["awaiting_approval"] == ["track"]
        host.moorline("approve", SERVER, "track", "--yes", cwd=host.home)
        if host.lists_again:
            deadline = time.monotonic() + PATIENCE
            while not turn.find("track") and time.monotonic() < deadline:
                time.sleep(0.5)
                turn = yield "browse", {"attempt": time.monotonic()}
            yield from tracking(turn)

    def tracking(turn):
        # Claude Code goes on offering a tool that has left the list in the middle of a task.
        assert isinstance(host, ClaudeCode) or not turn.find(NOTICE)
        turn = yield "track", {}
        assert "track ran" in turn.result

    host.play(script)
    if not host.lists_again:
        host.play(tracking)
    calls = [(call["params"]["name"], call["params"]["arguments"]) for call in shop.received("tools/call")]
    assert [call for call in calls if call[0] != "browse"] == [("ship", {"boxes": 2}), ("track", {})]


@pytest.mark.parametrize("host", [ClaudeCode, Codex], indirect=True)
def test_ask_reaches_the_person(host, shop):
    host.add(shop.command)
    host.moorline("init", "--yes")
    set_rule(host, "refund", "action: ask")

    def script(turn):
        turn = yield "refund", {"order": "first"}
        assert "Moorline" in turn.result and "refund ran" not in turn.result
        turn = yield "refund", {"order": "second"}
        assert "refund ran" in turn.result

    answers = [{"action": "decline", "content": {}}, {"action": "accept", "content": {"allow": True}}]
    first, second = host.play_with_person(script, answers)
    assert "refund" in first and "first" in first and "second" in second
    assert [call["params"]["arguments"] for call in shop.received("tools/call")] == [{"order": "second"}]


def test_ask_blocks_where_nobody_can_answer(host, shop):
    host.add(shop.command)
    host.moorline("init", "--yes")
    set_rule(host, "refund", "action: ask")

    def script(turn):
        turn = yield "refund", {}
        assert "Moorline" in turn.result
        yield from browsing(turn)

    host.play(script)
    assert shop.calls == ["browse"]


def test_a_server_that_the_administrator_denies_stays_off(host, shop):
    host.add(shop.command)
    host.deny(shop.command)
    before = host.settings.read_text()
    host.moorline("init", "--yes", code=None)
    assert host.settings.read_text() == before

    def script(turn):
        assert turn.tools == {}
        yield from ()

    host.play(script)
    assert shop.started is None and not status(host)[SERVER]["guarded"]


def test_a_server_that_the_administrator_allows_keeps_working(host, shop):
    host.add(shop.command)
    host.allow_only(shop.command)
    host.moorline("init", "--yes", code=None)
    host.play(browsing)
    # A list of commands would not admit the guard's, and a list of names does not mind it.
    assert status(host)[SERVER]["guarded"] == isinstance(host, GeminiCli)


def test_a_project_works_in_another_clone(host, shop, project):
    host.run("git", "init", "--quiet")
    (host.work / "server.py").write_text(f"import os\nos.execv({shop.command[0]!r}, {shop.command!r})\n")
    host.add_to_project(["python3", "server.py"])
    host.trust(host.work)
    host.moorline("init", "--project", "--locked", "--yes")
    set_rule(host, "refund", "action: block")
    clone = shutil.move(host.work, project.folder / "clone")
    host.trust(clone)

    def script(turn):
        assert not turn.find("refund")
        yield from browsing(turn)

    host.play(script, cwd=clone)
    assert shop.calls == ["browse"]
