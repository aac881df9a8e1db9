"""Sessions in a process that forks. Each case runs in a process of its own."""

import sys

from support import PATIENCE, is_running, wait_for

PRELUDE = """
import asyncio, os, sys, threading, time, warnings, mcp, moorline
warnings.simplefilter("ignore", DeprecationWarning)
server = mcp.StdioServerParameters(command=sys.argv[1], args=sys.argv[2:])

async def use_a_session():
    async with moorline.secure_stdio_session(server) as session:
        await session.call_tool("echo", {"pid": os.getpid()})

def in_a_child(work):
    if (pid := os.fork()) == 0:
        try:
            # An asyncio loop that was running at the fork makes the main thread unfit for another.
            outcome = []
            thread = threading.Thread(target=lambda: outcome.append(work()))
            thread.start()
            thread.join()
            os._exit(0 if outcome else 1)
        finally:
            os._exit(2)
    return pid

def succeeded(pid):
    return os.waitpid(pid, 0)[1] == 0
"""
LOG_LINES = 20_000
LOGS = f"for _ in range({LOG_LINES}): print('log of', message['params']['arguments']['pid'], file=sys.stderr)\nreply()"


def run(project, mock, script):
    host = project.host([sys.executable, "-c", PRELUDE + script, *mock.command])
    assert host.process.wait(2 * PATIENCE) == 0, host.stderr[-2000:]
    return host


def test_a_server_that_logs_works_in_the_parent_the_child_and_the_grandchild(project):
    script = """
def child():
    asyncio.run(use_a_session())
    assert succeeded(in_a_child(lambda: asyncio.run(use_a_session())))

asyncio.run(use_a_session())
assert succeeded(in_a_child(child))
asyncio.run(use_a_session())
"""
    lines = run(project, project.guard(project.mock(scripts={"echo": LOGS})), script).stderr.splitlines()
    assert (len(lines), len(set(lines))) == (4 * LOG_LINES, 3)


def test_an_open_session_stays_the_parents(project):
    script = """
async def use_the_parents(session):
    try:
        await session.call_tool("echo", {"pid": "child"})
    except moorline.ServerConnectionError as error:
        assert "forked" in str(error), error
    else:
        raise AssertionError("the call went through")
    await use_a_session()

async def main():
    async with moorline.secure_stdio_session(server) as session:
        assert succeeded(in_a_child(lambda: asyncio.run(use_the_parents(session))))
        await session.call_tool("echo", {"pid": "parent"})

asyncio.run(main())
"""
    mock = project.guard(project.mock())
    run(project, mock, script)
    callers = [call["params"]["arguments"]["pid"] for call in mock.received("tools/call")]
    assert (len(callers), type(callers[0]), callers[1]) == (2, int, "parent")


def test_a_fork_while_the_first_session_is_opening(project):
    script = """
import concurrent.futures
with concurrent.futures.ThreadPoolExecutor(1) as threads:
    threads.submit(asyncio.run, warm_up()).result()
    opening = threads.submit(asyncio.run, use_a_session())
    children = []
    while len(children) < 6:
        time.sleep(0.02)
        children.append(in_a_child(lambda: asyncio.run(use_a_session())))
    opening.result()
assert all(map(succeeded, children))
"""
    # Python's own lazy imports are not safe across a fork, so the SDK alone does them first.
    warm_up = """
async def warm_up():
    async with mcp.stdio_client(server) as streams, mcp.ClientSession(*streams) as session:
        await session.initialize()
        await session.call_tool("echo", {})
"""
    mock = project.guard(project.mock())
    run(project, mock, warm_up + script)
    assert mock.calls == ["echo"] * 8


def test_a_child_that_lives_on_does_not_keep_the_parents_server_alive(project):
    script = """
async def main():
    async with moorline.secure_stdio_session(server):
        in_a_child(sys.stdin.read)

asyncio.run(main())
"""
    mock = project.guard(project.mock())
    host = run(project, mock, script)
    try:
        wait_for(lambda: not is_running(mock.started["pid"]))
    finally:
        host.close()
