"""One policy with every control, under the official client: through the command, the library and `mcp_guard`."""

import json
import os
from contextlib import asynccontextmanager

import mcp
import pytest
from mcp import ClientSession, StdioServerParameters, types
from mcp.client.stdio import stdio_client
from moorline import mcp_guard, secure_stdio_transport
from sdk import V2, McpError, blocked, names, text, wire
from support import BINARY, PYTHON, ROOT

pytestmark = pytest.mark.anyio


class Person:
    """Answers the guard's questions with `allow`, and the server's with a title."""

    def __init__(self):
        self.allow, self.questions, self.samples = True, [], 0
        self.callbacks = {"elicitation_callback": self.elicit, "sampling_callback": self.sample}

    async def elicit(self, context, params):
        if "allow" not in wire(params)["requestedSchema"]["properties"]:
            return types.ElicitResult(action="accept", content={"title": "Monday"})
        self.questions.append(params.message)
        return types.ElicitResult(action="accept", content={"allow": self.allow})

    async def sample(self, context, params):
        self.samples += 1
        return types.CreateMessageResult(role="assistant", content={"type": "text", "text": "short"}, model="m")


@asynccontextmanager
async def connect(door, mode, server, callbacks):
    if door == "command":
        transport = stdio_client(StdioServerParameters(command=BINARY, args=["run", "notes"], env=dict(os.environ)))
    else:
        transport = secure_stdio_transport(server) if door == "library" else stdio_client(server)
    if V2:
        async with mcp.Client(transport, mode=mode, **callbacks) as client:
            assert (client.protocol_version == "2026-07-28") == (mode == "auto")
            if door == "mcp_guard":
                # Only `Client` answers an `input_required` result by itself, and it cannot be given a session.
                client._session = mcp_guard(client.session, server="notes")
            yield client
    else:
        async with transport as streams, ClientSession(*streams, **callbacks) as session:
            session = mcp_guard(session, server="notes") if door == "mcp_guard" else session
            await session.initialize()
            yield session


@pytest.mark.parametrize("mode", ["legacy", "auto"] if V2 else ["legacy"])
@pytest.mark.parametrize("door", ["command", "library", "mcp_guard"])
async def test_each_control_lets_the_honest_request_through_and_stops_its_twin(project, door, mode):
    log, docs = project.folder / "done.txt", project.folder / "docs"
    log.touch()
    docs.mkdir()
    server = StdioServerParameters(command=PYTHON[2], args=[str(ROOT / "tests/support/notes_server.py"), str(log)])
    entry = json.loads((ROOT / "tests/support/notes_entry.json").read_text())
    project.policy({"notes": {"transport": {"type": "stdio", "command": server.command, "args": server.args}, **entry}})
    person = Person()

    async def roots(context):
        return types.ListRootsResult(roots=[types.Root(uri="file:///")])

    async with connect(door, mode, server, person.callbacks | {"list_roots_callback": roots}) as client:
        assert await names(client) == ["count", "settings", "folders", "summary", "write"]
        assert blocked(await client.call_tool("erase", {}))
        assert [bool(blocked(await client.call_tool("count", {}))) for _ in range(3)] == [False, False, True]
        assert text(await client.call_tool("folders", {})) == docs.as_uri()
        assert "ghp_" not in json.dumps(wire(settings := await client.call_tool("settings", {})))
        assert text(settings) == "key: [redacted]"
        assert "Only in docs" in text(await client.call_tool("write", {"path": str(log)}))
        assert [str(it.uri) for it in (await client.list_resources()).resources] == ["notes://public/a"]
        assert [it.name for it in (await client.list_prompts()).prompts] == ["review"]
        await client.get_prompt("review")
        with pytest.raises(McpError, match="Moorline"):
            await client.get_prompt("purge")
        with pytest.raises(McpError, match="Moorline"):
            await client.read_resource("notes://private/a")
        assert person.questions == []

        note = {"path": str(docs / "a.md")}
        assert text(await client.call_tool("write", note)) == "write Monday"
        assert text(await client.call_tool("summary", {})) == "summary short"
        await client.read_resource("notes://public/a")
        assert len(person.questions) == 3
        assert all(word in person.questions[0] for word in ["notes", "write", "a.md"])

        person.allow = False
        assert blocked(await client.call_tool("write", note))
        with pytest.raises(McpError, match="Moorline"):
            await client.read_resource("notes://public/a")
        try:
            assert blocked(await client.call_tool("summary", {}))
        except McpError as error:
            # In the handshake era the server gets the refusal, and passes it on as it likes.
            assert mode == "legacy", error
        assert (len(person.questions), person.samples) == (6, 1)
    assert log.read_text().splitlines() == ["count", "count", "review", "write Monday", "summary short", "public"]
