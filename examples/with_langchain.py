"""LangChain's MCP adapters behind the guard. The model is a script, so this needs no key."""

import asyncio
from pathlib import Path
from typing import Any

from langchain.agents import create_agent
from langchain_core.language_models import FakeMessagesListChatModel
from langchain_core.messages import AIMessage, ToolMessage
from langchain_mcp_adapters.tools import load_mcp_tools
from mcp import StdioServerParameters
from moorline import secure_stdio_session

POLICY = Path(__file__).with_name("policy.yaml")


class ScriptedModel(FakeMessagesListChatModel):
    def bind_tools(self, tools: Any, **options: Any) -> "ScriptedModel":
        return self


model = ScriptedModel(
    responses=[
        AIMessage("", tool_calls=[{"id": "1", "name": "query", "args": {"sql": "DELETE FROM orders"}}]),
        AIMessage("", tool_calls=[{"id": "2", "name": "query", "args": {"sql": "SELECT count(*) FROM orders"}}]),
        AIMessage("Done."),
    ]
)


async def main() -> None:
    server = StdioServerParameters(command="python3", args=["server.py"])
    async with secure_stdio_session(server, POLICY) as session:
        agent = create_agent(model, await load_mcp_tools(session))
        result = await agent.ainvoke({"messages": [{"role": "user", "content": "Tidy up the orders."}]})
    for message in result["messages"]:
        if isinstance(message, ToolMessage):
            print("The model read:", message.text)


asyncio.run(main())
