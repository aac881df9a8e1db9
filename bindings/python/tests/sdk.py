"""One way to say things in both versions of the SDK."""

from contextlib import asynccontextmanager
from datetime import timedelta

import anyio
import mcp
import pytest
import support
from mcp import ClientSession, StdioServerParameters, types
from mcp.client.stdio import stdio_client

V2 = hasattr(mcp, "Client")
McpError = mcp.MCPError if V2 else mcp.McpError
only_v1 = pytest.mark.skipif(V2, reason="needs mcp 1.x")
only_v2 = pytest.mark.skipif(not V2, reason="needs mcp 2.x")

ECHO_ONLY = [{"name": "echo", "action": "allow"}]
TWO_TOOLS = [support.tool("echo"), support.tool("wipe")]
CHANGED = {"method": "notifications/tools/list_changed"}


def parameters(mock, **more):
    return StdioServerParameters(command=mock.command[0], args=mock.command[1:], **more)


def seconds(value):
    return value if V2 else timedelta(seconds=value)


def wire(model):
    return model.model_dump(by_alias=True, mode="json", exclude_none=True)


def text(result):
    return support.text(wire(result))


def blocked(result):
    return wire(result)["isError"] and text(result).startswith("Moorline blocked")


def call_request(name):
    request = types.CallToolRequest(params=types.CallToolRequestParams(name=name, arguments={}))
    return request if V2 else types.ClientRequest(request)


async def names(session):
    return [tool.name for tool in (await session.list_tools()).tools]


async def until(condition):
    await anyio.to_thread.run_sync(support.wait_for, condition)


@asynccontextmanager
async def bare_session(mock, **options):
    async with stdio_client(parameters(mock)) as streams, ClientSession(*streams, **options) as session:
        yield session


def everything(project, kind):
    """Starts server-everything, and returns its URL."""
    port = support.free_port()
    mode, path = {"sse": ("sse", "sse"), "http": ("streamableHttp", "mcp")}[kind]
    project.serve(["node", support.EVERYTHING, mode], port, {"PORT": str(port)})
    return f"http://127.0.0.1:{port}/{path}"
