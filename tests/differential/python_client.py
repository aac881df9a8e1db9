"""The official Python client, 1.x or 2.x. Takes the jobs in the file argv[1], and prints a line of JSON for each.

runner.py describes jobs and outcomes. typescript_client.mjs does the same for the other two clients.
"""

import contextlib
import json
import logging
import sys
import warnings
from pathlib import Path

import anyio
import mcp
from mcp import types
from mcp.client.sse import sse_client
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client

IS_VERSION_2 = hasattr(mcp, "Client")


def dump(model):
    return model.model_dump(mode="json", by_alias=True, exclude_none=True)


def describe(error):
    while isinstance(error, BaseExceptionGroup):  # noqa: F821
        error = error.exceptions[0]
    return {"error": f"{type(error).__name__}: {error}"[:600]}


async def sample(context, params):
    return types.CreateMessageResult(role="assistant", content={"type": "text", "text": "sampled"}, model="test")


async def elicit(context, params):
    return types.ElicitResult(action="accept", content={"name": "elicited"})


async def roots(context):
    return types.ListRootsResult(roots=[{"uri": "file:///srv/root"}])


@contextlib.asynccontextmanager
async def connect(job, start, stderr, notifications):
    async def on_message(message):
        if not isinstance(message, Exception):
            notifications.append(getattr(getattr(message, "root", message), "method", None))

    if "command" in job:
        program, *args = job["command"]
        transport = stdio_client(mcp.StdioServerParameters(command=program, args=args, env=job["env"]), stderr)
    elif job["transport"] == "sse":
        transport = sse_client(job["url"], timeout=job["timeout"])
    else:
        transport = streamable_http_client(job["url"])
    options = {
        "client_info": types.Implementation(name="differential", version=str(start)),
        "sampling_callback": sample,
        "elicitation_callback": elicit,
        "list_roots_callback": roots,
        "message_handler": on_message,
    }
    if IS_VERSION_2:
        async with mcp.Client(transport, mode="legacy" if job["era"] == "handshake" else "auto", **options) as client:
            yield client
    else:
        async with transport as streams, mcp.ClientSession(*streams[:2], **options) as session:
            await session.initialize()
            yield session


async def list_tools(client):
    """Follows cursors as a host does: until one is empty or comes again."""
    tools, cursors = [], [None]
    while True:
        page = dump(await client.list_tools(cursor=cursors[-1]))
        tools += page["tools"]
        if not page.get("nextCursor") or page["nextCursor"] in cursors:
            return tools
        cursors.append(page["nextCursor"])


async def ignore_progress(done, total, message):
    pass


async def take(client, step, notifications):
    match step["action"]:
        case "list":
            return await list_tools(client)
        case "first page":
            return dump(await client.list_tools())["tools"]
        case "call":
            progress = ignore_progress if step.get("progress") else None
            return dump(await client.call_tool(step["name"], step["arguments"], progress_callback=progress))
        case "resources":
            return dump(await client.list_resources())["resources"]
        case "read":
            return dump(await client.read_resource(step["uri"]))["contents"]
        case "prompts":
            return dump(await client.list_prompts())["prompts"]
        case "ping":
            await client.send_ping()
            return "answered"
        case "subscribe":
            async with client.listen(tools_list_changed=True):
                return "acknowledged"
        case "pause":
            await anyio.sleep(1)
            return "paused"
        case "notification":
            while step["expect"] not in notifications:
                await anyio.sleep(0.05)
            return step["expect"]
    raise ValueError(f"unknown action {step['action']}")


async def run(job, slots):
    outcomes = []
    async with slots:
        with anyio.move_on_after(job["timeout"]), open(job["stderr"], "w") as stderr:  # noqa: ASYNC230
            for start in range(1, job["starts"] + 1):
                notifications = []
                try:
                    async with connect(job, start, stderr, notifications) as client:
                        for step in job["steps"]:
                            try:
                                outcomes.append({"value": await take(client, step, notifications)})
                            except Exception as error:  # noqa: BLE001
                                outcomes.append(describe(error))
                except Exception as error:  # noqa: BLE001
                    outcomes += [describe(error)] * (start * len(job["steps"]) - len(outcomes))
    print(json.dumps({"key": job["key"], "outcomes": outcomes}), flush=True)


async def main():
    plan = json.loads(Path(sys.argv[1]).read_text())
    slots = anyio.Semaphore(plan["concurrency"])
    async with anyio.create_task_group() as tasks:
        for job in plan["jobs"]:
            tasks.start_soon(run, job, slots)


logging.disable()
warnings.simplefilter("ignore")
anyio.run(main)
