"""The OpenAI Agents SDK behind the guard. The model is a script, so this needs no key."""

import asyncio
from pathlib import Path

from agents import Agent, RunConfig, Runner, ToolCallOutputItem
from agents.mcp import MCPServerStdio
from agents.testing import ScriptedModel, assistant_message, function_call
from moorline import secure_stdio_transport

POLICY = Path(__file__).with_name("policy.yaml")

model = ScriptedModel(
    [
        [function_call("query", {"sql": "DELETE FROM orders"}, call_id="1")],
        [function_call("query", {"sql": "SELECT count(*) FROM orders"}, call_id="2")],
        [assistant_message("Done.")],
    ]
)


async def main() -> None:
    server = MCPServerStdio({"command": "python3", "args": ["server.py"]}, client_session_timeout_seconds=60)
    server.create_streams = lambda: secure_stdio_transport(server.params, POLICY)
    async with server:
        agent = Agent(name="clerk", model=model, mcp_servers=[server])
        result = await Runner.run(agent, "Tidy up the orders.", run_config=RunConfig(tracing_disabled=True))
    for item in result.new_items:
        if isinstance(item, ToolCallOutputItem):
            print("The model read:", item.output)


asyncio.run(main())
