"""`ask`, limits, roots, resources, prompts, secrets and `mode: monitor`, by each way of putting the guard on."""

import json
import sys
from contextlib import asynccontextmanager, suppress

import anyio
import pytest
from mcp import ClientSession, StdioServerParameters, types
from mcp.client.stdio import stdio_client
from moorline import mcp_guard, secure_stdio_session
from sdk import V2, McpError, blocked, text, until
from support import PATIENCE, ROOT

pytestmark = pytest.mark.anyio

POLICY = (ROOT / "tests/fixtures/controls.yaml").read_text()
WAYS = ["secure session", "mcp_guard before the handshake", "mcp_guard after the handshake"]
ERAS = ["handshake", "stateless"] if V2 else ["handshake"]
every_way = pytest.mark.parametrize("app", [(way, era) for era in ERAS for way in WAYS], indirect=True, ids=", ".join)


class Application:
    """Its user gives the guard's questions the `answers`, and then hesitates for ever."""

    def __init__(self, project, way, era):
        self.project, self.way, self.era = project, way, era
        self.answers, self.questions, self.asked, self.withdrawn = [], [], [], 0
        self.log = project.folder / "server.log"

    async def elicit(self, context, params):
        if not params.message.startswith("Moorline asks"):
            self.asked.append("form")
            return types.ElicitResult(action="accept", content={})
        self.questions.append(params.message)
        if not self.answers:
            try:
                await anyio.sleep_forever()
            finally:
                self.withdrawn += 1
        if isinstance(answer := self.answers.pop(0), Exception):
            raise answer
        return types.ElicitResult(action="accept", content={"allow": answer})

    async def sample(self, context, params):
        self.asked.append("sample")
        return types.CreateMessageResult(role="assistant", content={"type": "text", "text": "sampled"}, model="m")

    async def roots(self, context):
        return types.ListRootsResult(roots=[types.Root(uri="file:///of-the-host")])

    @asynccontextmanager
    async def session(self, mode="enforce", can_ask=True):
        self.project.policy_path.write_text(f"{POLICY}mode: {mode}\n")
        args = ["-S", str(ROOT / "tests/support/controls_server.py"), str(self.log), self.era]
        server = StdioServerParameters(command=sys.executable, args=args)
        options = {
            "client_info": types.Implementation(name="application", version="3"),
            "sampling_callback": self.sample,
            "list_roots_callback": self.roots,
            "elicitation_callback": self.elicit if can_ask else None,
        }
        with anyio.fail_after(PATIENCE):
            if self.way == "secure session":
                async with secure_stdio_session(server, server="controls", **options) as session:
                    yield session
                return
            async with stdio_client(server) as streams, ClientSession(*streams, **options) as session:
                if "before" in self.way:
                    session = mcp_guard(session)
                await (session.initialize() if self.era == "handshake" else session.discover())
                yield session if "before" in self.way else mcp_guard(session)

    def received(self, method):
        messages = map(json.loads, self.log.read_text().splitlines())
        return [message.get("params", {}) for message in messages if message.get("method") == method]

    @property
    def calls(self):
        return [params["name"] for params in self.received("tools/call")]


@pytest.fixture
def app(project, request):
    (project.folder / "docs").mkdir()
    return Application(project, *request.param)


async def answer_in(call):
    """The client's answer to the server's request, or None if the server got none."""
    result = await call
    return None if blocked(result) else json.loads(text(result)).get("result")


@every_way
async def test_only_a_call_that_the_user_allows_is_sent(project, app):
    app.answers = [True, False]
    async with app.session() as session:
        assert text(await session.call_tool("write", {"path": "first"})) == "done"
        assert blocked(await session.call_tool("write", {"path": "second"}))
        app.answers = [KeyError("a bug in the callback")]
        with suppress(Exception):
            await session.call_tool("write", {"path": "third"})
        assert text(await session.call_tool("count")) == "done"
    assert app.calls == ["write", "count"] and "first" in app.questions[0] and len(app.questions) == 3
    assert "allow" not in app.log.read_text()
    assert [record["verdict"] for record in project.audit(event="call", tool="write")][:4] == [
        *["ask", "allow"],
        *["ask", "block"],
    ]
    assert project.audit(event="call")[0]["client"] == {"name": "application", "version": "3"}


@every_way
async def test_a_client_that_cannot_be_asked_is_blocked(app):
    async with app.session(can_ask=False) as session:
        assert "cannot be asked" in text(await session.call_tool("write"))
    assert app.calls == []


@every_way
async def test_other_calls_go_on_and_cancelling_withdraws_the_question(app):
    if app.way == "secure session" and not V2:
        pytest.skip("mcp 1.x reads no message while a callback runs, and sends no cancellation")
    async with app.session() as session:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(session.call_tool, "write")
            await until(lambda: app.questions)
            assert text(await session.call_tool("count")) == "done"
            tasks.cancel_scope.cancel()
        await until(lambda: app.withdrawn == 1)
    assert app.calls == ["count"]


@every_way
async def test_the_policy_is_enforced(project, app):
    async with app.session() as session:
        assert [blocked(await session.call_tool("count")) for _ in range(2)] == [False, False]
        assert "Try again in" in text(await session.call_tool("count"))
        assert text(await session.call_tool("token")) == "[redacted]"
        assert blocked(await session.call_tool("token", {"key": "ghp_" + "a1B2" * 9}))
        assert app.calls == ["count", "count", "token"]

        roots = await answer_in(session.call_tool("roots"))
        assert [root["uri"] for root in roots["roots"]] == [(project.folder / "docs").as_uri()]
        app.answers = [False, True]
        assert await answer_in(session.call_tool("form")) is None
        assert await answer_in(session.call_tool("sample")) is None
        assert app.asked == []
        assert (await answer_in(session.call_tool("sample")))["content"]["text"] == "sampled"

        assert [resource.name for resource in (await session.list_resources()).resources] == ["open"]
        assert (await session.read_resource("note://all/open")).contents[0].text == "a note"
        assert (await session.get_prompt("open")).messages == []
        assert [prompt.name for prompt in (await session.list_prompts()).prompts] == ["open"]
        await session.call_tool("reword")
        for refused in [
            lambda: session.read_resource("note://all/closed"),
            lambda: session.get_prompt("closed"),
            lambda: session.get_prompt("open"),
        ]:
            with pytest.raises(McpError, match="Moorline blocked"):
                await refused()
    assert (len(app.received("resources/read")), len(app.received("prompts/get"))) == (1, 1)
    assert bool(app.received("notifications/roots/list_changed")) == ("after" in app.way and app.era == "handshake")


@every_way
async def test_monitor_changes_nothing_and_logs_what_it_would_have(project, app):
    async with app.session(mode="monitor") as session:
        assert [text(await session.call_tool(name)) for name in ["write", "count", "count", "count"]] == ["done"] * 4
        assert text(await session.call_tool("token")).startswith("ghp_")
        assert (await answer_in(session.call_tool("roots")))["roots"][0]["uri"] == "file:///of-the-host"
        assert await answer_in(session.call_tool("form")) and await answer_in(session.call_tool("sample"))
        assert (await session.read_resource("note://all/closed")).contents[0].text == "a note"
        assert (await session.get_prompt("closed")).messages == []
    assert (app.questions, app.asked) == ([], ["form", "sample"])
    assert [(record["event"], record["would"]) for record in project.audit() if "would" in record] == [
        ("call", "ask"),
        ("call", "block"),
        ("elicitation", "block"),
        ("sampling", "ask"),
        ("resource", "block"),
        ("text", "block"),
        ("prompt", "block"),
    ]


@pytest.mark.parametrize("app", [("mcp_guard after the handshake", "handshake")], indirect=True)
async def test_a_call_that_its_caller_leaves_is_logged_as_cancelled(project, app):
    async with app.session() as session:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(session.call_tool, "sample")
            await until(lambda: app.questions)
            tasks.cancel_scope.cancel()
        await until(lambda: project.audit(event="result"))
    assert [record["outcome"] for record in project.audit(event="result")] == ["cancelled"]
