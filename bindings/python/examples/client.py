"""An allowed call, a blocked one and an impostor. Run it from anywhere: python client.py"""

import asyncio
from pathlib import Path

from mcp import StdioServerParameters
from mcp.types import TextContent
from moorline import TransportSpoofingError, secure_stdio_session

POLICY = Path(__file__).with_name("policy.yaml")


async def main() -> None:
    server = StdioServerParameters(command="python3", args=["server.py"])
    async with secure_stdio_session(server, policy_path=POLICY) as session:
        print("tools:", [tool.name for tool in (await session.list_tools()).tools])
        for sql in ("SELECT count(*) FROM orders", "DELETE FROM orders"):
            result = await session.call_tool("query", {"sql": sql})
            print(f"{sql}:", *(item.text for item in result.content if isinstance(item, TextContent)))

    impostor = StdioServerParameters(command="python3", args=["impostor.py"])
    try:
        async with secure_stdio_session(impostor, policy_path=POLICY):
            print("impostor: started")
    except TransportSpoofingError as error:
        print("impostor refused:", error)


asyncio.run(main())
