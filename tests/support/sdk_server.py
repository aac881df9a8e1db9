"""A server on the official 2.x SDK, which speaks both eras: over stdio, or over HTTP on the port in argv[1]."""

import sys
from typing import Annotated

from mcp.server.mcpserver import Context, MCPServer
from pydantic import Field

server = MCPServer("sums", version="1.0.0", instructions="Use add for sums.")


@server.tool()
def add(a: int, b: int) -> int:
    """Adds two numbers."""
    return a + b


@server.tool()
def route(region: Annotated[str, Field(json_schema_extra={"x-mcp-header": "Region"})]) -> str:
    """Says which region was asked for."""
    return region


@server.tool()
async def count(ctx: Context) -> str:
    """Reports progress."""
    for step in (1, 2):
        await ctx.report_progress(step, 2)
    return "counted"


if sys.argv[1:]:
    server.run("streamable-http", host="127.0.0.1", port=int(sys.argv[1]))
else:
    server.run()
