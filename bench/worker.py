"""One contestant of the Python benchmark: `worker.py PACKAGE [INTEGRITY] POLICY COMMAND...`.

For each number on stdin, it makes that many calls and prints their times.
"""

import asyncio
import importlib
import json
import sys
import time
from contextlib import AsyncExitStack

from mcp import ClientSession, StdioServerParameters, stdio_client


async def main(package: str, args: list[str]) -> None:
    integrity = None if package == "unguarded" else args.pop(0)
    policy, command, *rest = args
    parameters = StdioServerParameters(command=command, args=rest)
    async with AsyncExitStack() as stack:
        if integrity:
            secure = importlib.import_module(f"{package}.core.api").secure_stdio_session
            session = await stack.enter_async_context(secure(parameters, policy_path=policy, integrity=integrity))
        else:
            read, write = await stack.enter_async_context(stdio_client(parameters))
            session = await stack.enter_async_context(ClientSession(read, write))
        await session.initialize()
        await session.list_tools()
        print("ready", flush=True)
        for line in sys.stdin:
            times = []
            for _ in range(int(line)):
                began = time.perf_counter()
                result = await session.call_tool("tool_0", {"text": "hello", "n": 1})
                times.append(time.perf_counter() - began)
                assert getattr(result.content[0], "text", None) == "hello", result
            print(json.dumps(times), flush=True)


asyncio.run(main(sys.argv[1], sys.argv[2:]))
