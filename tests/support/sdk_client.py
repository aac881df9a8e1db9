"""The official client, 1.x or 2.x: does the steps in argv[1] and prints what came back, as JSON.

The argument is {"command": [...]} or {"sse": URL} or {"http": URL}, with "calls": [[tool, arguments], ...],
and for 2.x "mode": "auto" or "legacy".
"""

import json
import os
import sys

import anyio
import mcp
from mcp import types
from mcp.client import streamable_http
from mcp.client.sse import sse_client
from mcp.client.stdio import stdio_client

plan = json.loads(sys.argv[1])


def dump(model):
    return model.model_dump(mode="json", by_alias=True, exclude_none=True)


async def sample(context, params):
    return types.CreateMessageResult(role="assistant", content={"type": "text", "text": "sampled"}, model="test")


async def elicit(context, params):
    return types.ElicitResult(action="accept", content={"name": "Test"})


async def roots(context):
    return types.ListRootsResult(roots=[{"uri": "file:///srv/root"}])


async def exercise(client):
    seen = {"tools": dump(await client.list_tools())["tools"], "results": {}, "progress": {}}

    async def call(index, name, arguments):
        async def progress(done, total, message):
            seen["progress"].setdefault(name, []).append([done, total])

        seen["results"][f"{index} {name}"] = dump(await client.call_tool(name, arguments, progress_callback=progress))

    async with anyio.create_task_group() as calls:
        for index, (name, arguments) in enumerate(plan["calls"]):
            calls.start_soon(call, index, name, arguments)
    if plan.get("browse"):
        seen["prompts"] = dump(await client.list_prompts())
        seen["resources"] = dump(await client.list_resources())
        seen["read"] = dump(await client.read_resource(seen["resources"]["resources"][0]["uri"]))
    return seen


async def main():
    if "command" in plan:
        program, *args = plan["command"]
        transport = stdio_client(mcp.StdioServerParameters(command=program, args=args, env=dict(os.environ)))
    elif "sse" in plan:
        transport = sse_client(plan["sse"])
    else:
        transport = streamable_http.streamable_http_client(plan["http"])
    callbacks = {"sampling_callback": sample, "elicitation_callback": elicit, "list_roots_callback": roots}
    if hasattr(mcp, "Client"):
        async with mcp.Client(transport, mode=plan.get("mode", "auto"), **callbacks) as client:
            return {"version": client.protocol_version, "instructions": client.instructions, **await exercise(client)}
    async with transport as streams, mcp.ClientSession(*streams[:2], **callbacks) as session:
        hello = await session.initialize()
        return {"version": hello.protocolVersion, "instructions": hello.instructions, **await exercise(session)}


print(json.dumps(anyio.run(main)))
