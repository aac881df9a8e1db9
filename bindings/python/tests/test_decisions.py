"""`on_decision`."""

import threading

import anyio
import pytest
from moorline import errors, mcp_guard, mcp_guard_async, secure_stdio_session
from sdk import ECHO_ONLY, TWO_TOOLS, bare_session, blocked, parameters, until

pytestmark = pytest.mark.anyio


@pytest.fixture
def mock(project):
    return project.guard(project.mock(tools=TWO_TOOLS), ECHO_ONLY)


async def call_both(session):
    assert [blocked(await session.call_tool(name)) for name in ["echo", "wipe"]] == [False, True]


def calls(records):
    return [(record["tool"], record["verdict"]) for record in records if record["event"] == "call"]


async def test_it_gets_the_records_of_the_log(project, mock):
    seen = []
    async with secure_stdio_session(parameters(mock), on_decision=seen.append) as session:
        await call_both(session)
    await until(lambda: seen == project.audit())
    assert calls(seen) == [("echo", "allow"), ("wipe", "block")]
    await until(lambda: all(thread.name != "moorline-decisions" for thread in threading.enumerate()))


@pytest.mark.parametrize("is_async", [False, True])
async def test_an_async_one_runs_on_the_loop_of_mcp_guard(project, mock, is_async):
    seen, threads = [], set()

    async def on_decision(record):
        await anyio.sleep(0.001)
        threads.add(threading.current_thread())
        seen.append(record)

    async with bare_session(mock) as session:
        await session.initialize()
        options = {"server": "mock", "on_decision": on_decision}
        await call_both(await mcp_guard_async(session, **options) if is_async else mcp_guard(session, **options))
        await until(lambda: len(calls(seen)) == 2)
    assert seen == project.audit()[: len(seen)]
    assert threads == {threading.current_thread()}


async def test_it_gets_a_refusal_at_opening(project, mock):
    seen = []
    with pytest.raises(errors.TransportSpoofingError):
        async with secure_stdio_session(parameters(project.mock("other")), on_decision=seen.append):
            pass
    async with bare_session(mock) as session:
        await session.initialize()
        with pytest.raises(errors.TransportSpoofingError):
            mcp_guard(session, on_decision=seen.append)
    await until(lambda: len(seen) == 2)
    assert [(record["verdict"], record["rule"]) for record in seen] == [("block", "TransportSpoofingError")] * 2


async def test_one_that_raises_changes_nothing(project, mock, caplog):
    seen = []

    def on_decision(record):
        seen.append(record)
        raise SystemExit("no")

    async with secure_stdio_session(parameters(mock), on_decision=on_decision) as session:
        await call_both(session)
    await until(lambda: seen == project.audit())
    assert mock.calls == ["echo"]
    assert "on_decision raised" in caplog.text


async def test_one_that_is_stuck_holds_up_nothing_and_misses_what_does_not_fit(project, capfd):
    mock = project.guard(project.mock(), [{"name": "*", "action": "block", "reason": "x" * 100}])
    seen, released = [], threading.Event()

    def on_decision(record):
        released.wait()
        seen.append(record)

    try:
        async with secure_stdio_session(parameters(mock), agent_id="x" * 100_000, on_decision=on_decision) as session:
            for _ in range(60):
                assert blocked(await session.call_tool("echo"))
    finally:
        released.set()
    await until(lambda: all(thread.name != "moorline-decisions" for thread in threading.enumerate()))
    assert 30 < len(seen) < 50 and len(calls(project.audit())) == 60
    assert capfd.readouterr().err.count("does not keep up") == 1


async def test_it_must_be_a_function(mock):
    with pytest.raises(errors.ConfigurationError, match="must be a function"):
        secure_stdio_session(parameters(mock), on_decision=[])
