"""Cancellation, signals, exit, threads and load."""

import asyncio
import json
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack

import anyio
import pytest
from moorline import secure_stdio_session, secure_stdio_transport
from sdk import McpError, parameters, seconds, text, until
from support import PATIENCE, is_running, tool, wait_for

pytestmark = pytest.mark.anyio

STUBBORN = "import signal, time; signal.signal(signal.SIGTERM, signal.SIG_IGN); time.sleep(600)"
OPEN = """
import asyncio, sys, mcp, moorline
opening = moorline.secure_stdio_session(mcp.StdioServerParameters(command=sys.argv[1], args=sys.argv[2:]))
"""
COMMAND = [sys.executable, "-c", "import sys, _moorline; sys.exit(_moorline.main())"]


async def call_echo(mock, arguments=None):
    async with secure_stdio_session(parameters(mock)) as session:
        return text(await session.call_tool("echo", arguments))


@pytest.mark.parametrize("error", [KeyError("mine"), SystemExit(3)])
async def test_an_exception_from_the_body_comes_out_as_it_is(project, error):
    mock = project.guard(project.mock())
    with pytest.raises(type(error)) as raised:
        async with secure_stdio_session(parameters(mock)):
            raise error
    assert raised.value is error
    assert not is_running(mock.started["pid"])


@pytest.mark.skipif(sys.version_info < (3, 11), reason="needs asyncio.TaskGroup")
async def test_the_failure_of_a_task_group_in_the_body_comes_out(project):
    async def fail():
        raise KeyError("mine")

    async def body():
        async with secure_stdio_session(parameters(project.guard(project.mock()))), asyncio.TaskGroup() as tasks:
            tasks.create_task(fail())

    [outcome] = await asyncio.gather(body(), return_exceptions=True)
    assert "mine" in repr(outcome)


async def test_a_closed_session_holds_no_descriptor(project):
    mock, kept = project.guard(project.mock()), []
    await call_echo(mock)
    before = len(os.listdir("/dev/fd"))
    for _ in range(5):
        async with secure_stdio_session(parameters(mock)) as session:
            kept.append(session)
    await until(lambda: len(os.listdir("/dev/fd")) < before + len(kept))


@pytest.mark.skipif(sys.platform != "linux", reason="other systems have no eventfd")
async def test_an_open_session_holds_seven_descriptors(project):
    mock = project.guard(project.mock())
    async with AsyncExitStack() as sessions:

        async def open_one():
            session = await sessions.enter_async_context(secure_stdio_session(parameters(mock)))
            await session.call_tool("echo")

        await open_one()
        before = len(os.listdir("/dev/fd"))
        for _ in range(4):
            await open_one()
        await until(lambda: len(os.listdir("/dev/fd")) <= before + 4 * 7)


async def test_a_client_that_does_not_read_holds_the_server_back(project):
    progress = project.folder / "progress"
    flood = f"""
for n in range(100):
    send({{"method": "note", "params": {{"text": "x" * (200 << 10)}}}})
    open({str(progress)!r}, "a").write(".")"""
    async with secure_stdio_transport(parameters(project.guard(project.mock(start=flood)))) as (incoming, _):
        await until(progress.exists)
        await anyio.sleep(1)
        assert len(progress.read_text()) < 50
        for _ in range(100):
            await incoming.receive()


@pytest.mark.parametrize("stuck_in", ["initialize", "tools/call"])
@pytest.mark.parametrize("by", ["asyncio", "anyio"])
async def test_cancellation_leaves_no_child(project, stuck_in, by):
    mock = project.guard(project.mock(scripts={stuck_in: STUBBORN}))
    if by == "asyncio":
        task = asyncio.create_task(call_echo(mock))
        await until(lambda: mock.received(stuck_in))
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task
    else:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(call_echo, mock)
            await until(lambda: mock.received(stuck_in))
            tasks.cancel_scope.cancel()
    assert not is_running(mock.started["pid"])


async def test_cancellation_at_any_moment_of_the_opening(project):
    mock = project.guard(project.mock(start=STUBBORN))
    for delay in (0, 0.001, 0.003, 0.01, 0.03):
        with pytest.raises(asyncio.TimeoutError):
            await asyncio.wait_for(call_echo(mock), delay)
    await until(lambda: subprocess.run(["pgrep", "-f", str(mock.path)], check=False).returncode == 1)


async def test_a_timeout_leaves_the_session_usable(project):
    mock = project.guard(project.mock(tools=[tool("echo"), tool("hang")], scripts={"hang": "pass"}))
    async with secure_stdio_session(parameters(mock)) as session:
        with pytest.raises(McpError, match=r"(?i)timed out"):
            await session.call_tool("hang", {}, seconds(0.1))
        assert text(await session.call_tool("echo", {})) == "{}"


async def test_many_calls_at_once_and_a_large_one(project):
    async with secure_stdio_session(parameters(project.guard(project.mock()))) as session:
        arguments = [{"n": n} for n in range(500)] + [{"large": "x" * (5 << 20)}]
        results = await asyncio.gather(*(session.call_tool("echo", each) for each in arguments))
    assert [json.loads(text(result)) for result in results] == arguments


def test_several_loops_in_several_threads(project):
    mock = project.guard(project.mock())
    with ThreadPoolExecutor(3) as threads:
        results = threads.map(lambda n: asyncio.run(call_echo(mock, {"n": n})), range(6))
        assert [json.loads(result)["n"] for result in results] == list(range(6))


def test_ctrl_c_leaves_no_child(project):
    mock = project.guard(project.mock(scripts={"echo": STUBBORN}))
    script = """
import signal
signal.signal(signal.SIGINT, signal.default_int_handler)
async def main():
    async with opening as session:
        await session.call_tool("echo")
asyncio.run(main())
"""
    host = project.host([sys.executable, "-c", OPEN + script, *mock.command])
    wait_for(lambda: mock.calls)
    host.process.send_signal(signal.SIGINT)
    assert host.process.wait(PATIENCE) == -signal.SIGINT
    assert host.stderr.endswith("KeyboardInterrupt\n")
    assert not is_running(mock.started["pid"])


def test_the_interpreter_exits_with_a_session_left_open(project):
    mock = project.guard(project.mock(scripts={"notifications/initialized": STUBBORN}))
    script = "asyncio.new_event_loop().run_until_complete(opening.__aenter__())"
    host = project.host([sys.executable, "-c", OPEN + script, *mock.command])
    assert host.process.wait(PATIENCE) == 0
    wait_for(lambda: not is_running(mock.started["pid"]))


def test_the_command_guards_a_server(project):
    project.guard(project.mock())
    host = project.host([*COMMAND, "run", "mock"])
    host.initialize()
    assert host.tools() == ["echo"]
    assert host.close() == 0
    assert project.host([*COMMAND, "nonsense"]).close() == 2
