"""A server on the official 2.x SDK that uses the whole protocol, in both eras.

It appends a line to the file in argv[1] for each thing that it does.
"""

import sys
from typing import Annotated

from mcp import types
from mcp.server.mcpserver import Elicit, ListRoots, MCPServer, Resolve, Sample
from pydantic import BaseModel

server = MCPServer("notes", version="1.0.0", log_level="CRITICAL")
READ_ONLY = types.ToolAnnotations(read_only_hint=True)


def did(what):
    with open(sys.argv[1], "a") as log:
        print(what, file=log)
    return what


class Title(BaseModel):
    title: str


def ask_for_title():
    return Elicit("Which title?", Title)


def ask_for_roots():
    return ListRoots()


def ask_the_model():
    return Sample([types.SamplingMessage(role="user", content=types.TextContent(text="Sum up."))], max_tokens=5)


@server.tool(annotations=READ_ONLY)
def count() -> str:
    """Counts the notes."""
    return did("count")


@server.tool(annotations=READ_ONLY)
def settings() -> str:
    """Shows the settings."""
    return "key: ghp_" + "a1B2c3D4e5F6" * 3


@server.tool(annotations=READ_ONLY)
def folders(found: Annotated[types.ListRootsResult, Resolve(ask_for_roots)]) -> str:
    """Shows the roots."""
    return " ".join(str(root.uri) for root in found.roots)


@server.tool(annotations=READ_ONLY)
def summary(reply: Annotated[types.CreateMessageResult, Resolve(ask_the_model)]) -> str:
    """Sums the notes up."""
    return did(f"summary {reply.content.text}")


@server.tool()
def write(path: str, answer: Annotated[Title, Resolve(ask_for_title)]) -> str:
    """Writes a note."""
    return did(f"write {answer.title}")


@server.tool()
def erase() -> str:
    """Erases the notes."""
    return did("erase")


@server.resource("notes://public/a")
def public() -> str:
    return did("public")


@server.resource("notes://private/a")
def private() -> str:
    return did("private")


@server.prompt()
def review() -> str:
    """Starts a review."""
    return did("review")


@server.prompt()
def purge() -> str:
    """Starts a purge."""
    return did("purge")


server.run()
