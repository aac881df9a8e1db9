"""The secure sessions and transports: identity, the policy and errors."""

import pickle

import mcp
import moorline
import pytest
from mcp import ClientSession, StdioServerParameters, types
from moorline import errors, secure_stdio_session, secure_stdio_transport
from moorline.core import api
from sdk import ECHO_ONLY, TWO_TOOLS, V2, McpError, blocked, everything, names, only_v1, only_v2, parameters, text, wire
from support import ALLOW_ALL, EVERYTHING, PYTHON, ROOT, free_port, is_running, tool

pytestmark = pytest.mark.anyio


async def test_an_allowed_call_runs_and_a_blocked_one_does_not(project):
    mock = project.guard(project.mock(tools=TWO_TOOLS), ECHO_ONLY)
    async with api.secure_stdio_session(parameters(mock), project.policy_path, "strict", "agent-7") as session:
        assert isinstance(session, ClientSession)
        assert wire(await session.initialize())["serverInfo"]["name"] == "mock"
        assert await names(session) == ["echo"]
        assert text(await session.call_tool("echo", {"a": None, "é": 2**70})) == f'{{"a": null, "\\u00e9": {2**70}}}'
        assert blocked(await session.call_tool("wipe"))
    assert mock.calls == ["echo"]
    assert len(mock.received("initialize")) == 1
    assert project.audit(tool="wipe", agent_id="agent-7")
    assert not is_running(mock.started["pid"])


async def test_an_impostor_is_never_started(project):
    project.guard(project.mock("db"))
    impostor = project.mock("impostor", name="db")
    with pytest.raises(errors.TransportSpoofingError) as raised:
        async with secure_stdio_session(parameters(impostor)):
            pytest.fail("the body ran")
    assert isinstance(raised.value, errors.DeconvoluteError)
    assert impostor.started is None


async def test_a_wrong_version_is_refused_before_the_body(project):
    mock = project.guard(project.mock(), version=">=2")
    with pytest.raises(errors.ServerIdentityError, match=r"1\.0\.0") as raised:
        async with secure_stdio_session(parameters(mock)):
            pytest.fail("the body ran")
    assert type(pickle.loads(pickle.dumps(raised.value))) is errors.ServerIdentityError
    assert not is_running(mock.started["pid"])


async def test_a_changed_tool_is_hidden_until_approved(project):
    mock = project.guard(project.mock())
    async with secure_stdio_session(parameters(mock), integrity="strict") as session:
        assert not blocked(await session.call_tool("echo"))
        mock.update(tools=[tool("echo", "Does another thing.")])
        assert blocked(await session.call_tool("echo"))
    async with secure_stdio_session(parameters(mock)) as session:
        assert await names(session) == []
    assert mock.calls == ["echo"]
    assert project.cli("approve", "mock", "--yes").returncode == 0
    async with secure_stdio_session(parameters(mock)) as session:
        assert await names(session) == ["echo"]


async def test_the_lock_can_be_moved_and_frozen(project):
    mock, lock = project.guard(project.mock()), project.folder / "other.lock"
    async with secure_stdio_session(parameters(mock), server="mock", lock_path=lock) as session:
        assert await names(session) == ["echo"]
    assert lock.exists() and not project.lock_path.exists()
    mock.update(tools=TWO_TOOLS)
    project.guard(mock, [{"name": name, "action": "allow"} for name in ("echo", "wipe")])
    async with secure_stdio_session(parameters(mock), lock_path=lock, locked=True) as session:
        assert await names(session) == ["echo"]


async def test_the_child_gets_the_environment_that_the_sdk_would_give(project, monkeypatch):
    monkeypatch.setenv("PARENT_SECRET", "x")
    mock = project.guard(project.mock())
    async with secure_stdio_session(parameters(mock, env={"TOKEN": "t"})):
        env = mock.started["env"]
    assert (env["TOKEN"], env["HOME"], env.get("PARENT_SECRET")) == ("t", project.env["HOME"], None)
    for more in ({"env": {"PYTHONPATH": "/elsewhere"}}, {"cwd": "/"}):
        with pytest.raises(errors.TransportSpoofingError):
            await secure_stdio_session(parameters(mock, **more)).__aenter__()


@pytest.mark.parametrize(
    ("options", "kind", "cause"),
    [
        ({"policy_path": "absent.yaml"}, errors.ConfigurationError, "absent.yaml"),
        ({"policy_path": "typo.yaml"}, errors.PolicyValidationError, "default_action"),
        ({"integrity": "Strict"}, errors.ConfigurationError, "Strict"),
        ({"server": "nobody"}, errors.ConfigurationError, "nobody"),
    ],
)
async def test_bad_settings_name_their_cause(project, monkeypatch, options, kind, cause):
    mock = project.guard(project.mock())
    monkeypatch.chdir(project.folder)
    (project.folder / "typo.yaml").write_text('version: "2.0"\ndefault_acton: allow\n')
    with pytest.raises(kind, match=cause):
        await secure_stdio_session(parameters(mock), **options).__aenter__()
    assert mock.started is None


async def test_a_server_that_dies_at_the_start(project):
    mock = project.guard(project.mock(start="sys.exit(7)"))
    with pytest.raises(errors.ServerConnectionError, match="7"):
        await secure_stdio_session(parameters(mock)).__aenter__()


async def test_a_server_that_dies_later_raises_our_error_and_the_sdks_in_one(project):
    mock = project.guard(project.mock(scripts={"echo": "sys.exit(7)"}))
    async with secure_stdio_session(parameters(mock)) as session:
        for _ in range(3):
            with pytest.raises(errors.ServerConnectionError, match="7") as raised:
                await session.call_tool("echo")
            assert isinstance(raised.value, McpError)


async def test_a_reply_that_the_sdk_cannot_read_is_an_error_and_not_a_hang(project):
    script = "send({'id': message['id'], 'error': {'code': 'seven', 'message': 'odd'}})"
    async with secure_stdio_session(parameters(project.guard(project.mock(scripts={"ping": script})))) as session:
        with pytest.raises(McpError):
            await session.send_ping()


async def test_the_servers_own_errors_stay_the_sdks(project):
    async with secure_stdio_session(parameters(project.guard(project.mock()))) as session:
        with pytest.raises(McpError) as raised:
            await session.list_prompts()
    assert (type(raised.value), raised.value.error.code) == (McpError, -32601)


@pytest.mark.parametrize("kind", ["stdio", "sse", "http"])
async def test_a_real_server_with_callbacks(project, kind):
    async def sample(context, params):
        return types.CreateMessageResult(role="assistant", content={"type": "text", "text": "sampled"}, model="m")

    async def on_progress(done, total, message):
        progress.append(done)

    if kind == "stdio":
        transport = {"command": "node", "args": [EVERYTHING]}
        origin = StdioServerParameters(**transport)
    else:
        origin = everything(project, kind)
        transport = {"url": origin}
    project.policy({"all": {"transport": {"type": kind, **transport}, "tools": ALLOW_ALL, "on_new_tool": "allow"}})
    progress = []
    async with getattr(moorline, f"secure_{kind}_session")(origin, sampling_callback=sample) as session:
        assert text(await session.call_tool("echo", {"message": "hello"})) == "Echo: hello"
        await session.call_tool("trigger-long-running-operation", {"duration": 0.2, "steps": 2}, None, on_progress)
        assert "sampled" in text(await session.call_tool("trigger-sampling-request", {"prompt": "p"}))
        assert (await session.list_prompts()).prompts
    assert progress[0] == 1


@only_v2
async def test_a_server_of_the_stateless_era_alone(project):
    mock = project.guard(project.mock(era="stateless", tools=TWO_TOOLS), ECHO_ONLY, server_name="mock")
    async with secure_stdio_session(parameters(mock)) as session:
        greeting = await session.initialize()
        assert (greeting.protocol_version, greeting.server_info.name) == ("2026-07-28", "mock")
        assert not blocked(await session.call_tool("echo"))
        assert blocked(await session.call_tool("wipe"))


async def test_a_server_that_declines_both_eras_is_reported_in_its_first_words(project):
    script = "send({'id': message['id'], 'error': {'code': -32000, 'message': 'ServerIdentityError: no licence'}})"
    mock = project.guard(project.mock(era="handshake", scripts={"initialize": script}))
    with pytest.raises(errors.ServerConnectionError, match="no licence"):
        await secure_stdio_session(parameters(mock)).__aenter__()
    assert (len(mock.received("initialize")), len(mock.received("server/discover"))) == (1, int(V2))


@only_v1
async def test_version_1_is_told_why_a_stateless_server_is_out_of_reach(project):
    with pytest.raises(errors.ServerConnectionError, match=r"mcp 2\.x"):
        await secure_stdio_session(parameters(project.guard(project.mock(era="stateless")))).__aenter__()


@only_v2
@pytest.mark.parametrize("mode", ["auto", "legacy", "2026-07-28"])
class TestClient:
    async def test_a_real_server_over_http(self, project, mode):
        port = free_port()
        project.serve([PYTHON[2], str(ROOT / "tests/support/sdk_server.py"), str(port)], port)
        url, tools = f"http://127.0.0.1:{port}/mcp", [{"name": "route", "action": "allow"}]
        project.policy({"sums": {"transport": {"type": "http", "url": url}, "tools": tools}})
        async with mcp.Client(moorline.secure_http_transport(url), mode=mode) as client:
            assert await names(client) == ["route"]
            assert text(await client.call_tool("route", {"region": "eu"})) == "eu"
            assert blocked(await client.call_tool("add", {"a": 1, "b": 2}))

    async def test_refusals_are_not_in_groups(self, project, mode):
        mock, impostor = project.guard(project.mock(), version=">=2"), project.mock("impostor")
        for server, kind in ((impostor, errors.TransportSpoofingError), (mock, errors.ServerIdentityError)):
            with pytest.raises(kind):
                async with mcp.Client(secure_stdio_transport(parameters(server)), mode=mode) as client:
                    await client.call_tool("echo")
        assert (impostor.started, mock.calls) == (None, [])


@only_v2
async def test_the_cache_does_not_show_a_tool_that_has_since_been_hidden(project):
    cached = "send({'id': message['id'], 'result': {'resultType': 'complete', 'ttlMs': 600000, 'cacheScope': 'private',"
    scripts = {"tools/list": cached + " 'tools': json.loads(path.read_text())['tools']}})"}
    mock = project.guard(project.mock(scripts=scripts))
    async with mcp.Client(secure_stdio_transport(parameters(mock), integrity="strict")) as client:
        assert await names(client) == ["echo"]
        mock.update(tools=[tool("echo", "Does another thing.")])
        assert blocked(await client.call_tool("echo"))
        assert await names(client) == []
    assert mock.calls == []


async def test_the_transport_suits_a_bare_session(project):
    mock = project.guard(project.mock(tools=TWO_TOOLS), ECHO_ONLY)
    async with secure_stdio_transport(parameters(mock)) as streams, ClientSession(*streams) as session:
        await (session.discover() if V2 else session.initialize())
        assert await names(session) == ["echo"]
