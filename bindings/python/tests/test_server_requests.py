"""What a server sends unasked, on a session that has an `mcp_guard`."""

import gc
import json

import pytest
from mcp import types
from moorline import errors, mcp_guard
from sdk import bare_session, text, until
from support import ALLOW_ALL

pytestmark = pytest.mark.anyio

SAMPLE = {"method": "sampling/createMessage", "params": {"messages": [], "maxTokens": 5}}
FORM = {"message": "Name?", "requestedSchema": {"type": "object", "properties": {}}}


def asking(request):
    """A script that sends `request`, and returns the client's reply as the tool's result."""
    return f"""
send({{"id": 7, **{request!r}}})
answer = sys.stdin.buffer.readline().decode()
send({{"id": message["id"], "result": {{"content": [{{"type": "text", "text": answer}}]}}}})"""


class Application:
    def __init__(self):
        self.asked, self.meta = [], None
        self.callbacks = {
            "sampling_callback": self.sample,
            "elicitation_callback": self.elicit,
            "list_roots_callback": self.roots,
        }

    async def sample(self, context, params):
        self.asked.append("sampling")
        content = {"type": "text", "text": "sampled"}
        return types.CreateMessageResult(role="assistant", content=content, model="m", _meta=self.meta)

    async def elicit(self, context, params):
        self.asked.append("elicitation")
        return types.ErrorData(code=-1, message="nobody is here")

    async def roots(self, context):
        self.asked.append("roots")
        return types.ListRootsResult(roots=[types.Root(uri="file:///a-root")])


@pytest.fixture
def app():
    return Application()


@pytest.fixture
def mock(project):
    project.policy({"mock": {"tools": ALLOW_ALL}})
    return project.mock()


async def answer_to(request, mock, session):
    mock.update(scripts={"echo": asking(request)})
    reply = json.loads(text(await session.call_tool("echo")))
    assert reply["id"] == 7
    return reply


@pytest.mark.parametrize("guards", [1, 2])
async def test_honest_requests_and_their_replies_pass(mock, app, guards):
    async with bare_session(mock, **app.callbacks) as session:
        await session.initialize()
        for _ in range(guards):
            session = mcp_guard(session)
        assert (await answer_to(SAMPLE, mock, session))["result"]["content"]["text"] == "sampled"
        assert (await answer_to({"method": "roots/list"}, mock, session))["result"]["roots"] == [
            {"uri": "file:///a-root"}
        ]
        elicit = {"method": "elicitation/create", "params": FORM}
        assert (await answer_to(elicit, mock, session))["error"]["message"] == "nobody is here"
        assert (await answer_to({"method": "ping"}, mock, session))["result"] == {}
    assert app.asked == ["sampling", "roots", "elicitation"]


async def test_a_request_or_a_reply_that_the_guard_refuses_goes_no_further(project, mock, app):
    project.policy({"mock": {"tools": ALLOW_ALL, "elicitation": "block"}})
    async with bare_session(mock, **app.callbacks) as session:
        await session.initialize()
        guarded = mcp_guard(session)
        assert "error" in await answer_to({"method": "elicitation/create", "params": FORM}, mock, guarded)
        assert app.asked == []
        app.meta = dict.fromkeys(map(str, range(1_000_001)), 0)  # One more key than a message may have.
        assert "Moorline refused" in (await answer_to(SAMPLE, mock, guarded))["error"]["message"]


async def test_a_refused_server_cannot_sample_until_the_guard_is_gone(project, mock, app):
    project.policy({"mock": {"tools": ALLOW_ALL, "version": ">=2"}})
    async with bare_session(mock, **app.callbacks) as session:
        guarded = mcp_guard(session)
        await session.initialize()
        assert "error" in await answer_to(SAMPLE, mock, session)
        assert app.asked == []
        try:
            await guarded.list_tools()
            pytest.fail("the server was not refused")
        except errors.ServerIdentityError:
            del guarded
        gc.collect()
        assert "result" in await answer_to(SAMPLE, mock, session)


async def test_a_request_right_after_a_handshake_that_the_guard_did_not_do(project, mock, app):
    project.policy({"mock": {"tools": ALLOW_ALL, "version": "1.0.0"}})
    script = "send({'id': 7, 'method': 'roots/list'})"
    mock.update(scripts={"notifications/initialized": script})
    async with bare_session(mock, **app.callbacks) as session:
        guarded = mcp_guard(session)
        await session.initialize()
        await until(lambda: any(b"a-root" in line for line in mock.lines))
        assert text(await guarded.call_tool("echo", {})) == "{}"


async def test_a_callback_that_raises_leaves_the_guard_usable(mock, app):
    async def fail(context):
        raise KeyError("mine")

    async with bare_session(mock, **app.callbacks | {"list_roots_callback": fail}) as session:
        guarded = mcp_guard(session)
        await guarded.initialize()
        assert "error" in await answer_to({"method": "roots/list"}, mock, guarded)
        assert "result" in await answer_to(SAMPLE, mock, guarded)
