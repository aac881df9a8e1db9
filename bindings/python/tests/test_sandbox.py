"""A sandbox that is started from a process with threads."""

import asyncio
import json
from concurrent.futures import ThreadPoolExecutor

from mcp import StdioServerParameters
from moorline import secure_stdio_session
from sdk import text
from support import ALLOW_ALL
from support.sandbox import needs_sandbox, site, transport


@needs_sandbox
def test_many_threads_start_confined_servers_at_once(project):
    web = site(project)
    server = transport(project, {"write": ["work"], "network": [f"localhost:{web.port}"]})
    project.policy({"server": {"transport": server, "tools": ALLOW_ALL}})
    parameters = StdioServerParameters(command=server["command"], args=server["args"])
    attempts = [
        f"open('{project.folder}/work/a', 'a')",
        f"import urllib.request; urllib.request.urlopen('http://localhost:{web.port}').read()",
        f"open('{project.policy_path}')",
    ]

    async def outcomes():
        async with secure_stdio_session(parameters) as session:
            results = [await session.call_tool("attempt", {"code": code}) for code in attempts]
            return [json.loads(text(result))["worked"] for result in results]

    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(lambda _: asyncio.run(outcomes()), range(4))) == [[True, True, False]] * 4
