"""pydantic-ai, whose MCP client is FastMCP's, behind the guard. The model is a script, so this needs no key."""

import asyncio
from pathlib import Path

from mcp import StdioServerParameters
from moorline import secure_stdio_transport
from moorline.fastmcp import GuardedTransport
from pydantic_ai import Agent, ModelResponse, RetryPromptPart, TextPart, ToolCallPart, ToolReturnPart
from pydantic_ai.mcp import MCPToolset
from pydantic_ai.models.function import FunctionModel

POLICY = Path(__file__).with_name("policy.yaml")

script = [
    ModelResponse([ToolCallPart("query", {"sql": "DELETE FROM orders"})]),
    ModelResponse([ToolCallPart("query", {"sql": "SELECT count(*) FROM orders"})]),
    ModelResponse([TextPart("Done.")]),
]
model = FunctionModel(lambda _messages, _info: script.pop(0))


async def main() -> None:
    server = StdioServerParameters(command="python3", args=["server.py"])
    toolset = MCPToolset(GuardedTransport(secure_stdio_transport(server, POLICY)), init_timeout=60)
    result = await Agent(model, toolsets=[toolset]).run("Tidy up the orders.")
    for message in result.all_messages():
        for part in message.parts:
            if isinstance(part, ToolReturnPart | RetryPromptPart):
                print("The model read:", part.content)


asyncio.run(main())
