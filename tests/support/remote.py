"""A policy whose one entry, `web`, is a remote server, and the commands that use it."""

import shlex
import sys
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from . import ALLOW_ALL, text

BROWSER = shlex.join([sys.executable, str(Path(__file__).with_name("browser.py"))])

both_transports = pytest.mark.parametrize("kind", ["http", "sse"])


class Remote:
    """Writes the policy, in place of any earlier one. The methods take variables as keywords."""

    def __init__(self, project, url, entry=None, **keys):
        self.project, self.state = project, project.state
        kind = "sse" if urlsplit(url).path.endswith("/sse") else "http"
        project.policy({"web": {"transport": {"type": kind, "url": url, **keys}, "tools": ALLOW_ALL, **(entry or {})}})

    def cli(self, *args, **env):
        return self.project.cli(*args, env=env)

    def call(self, **env):
        return self.cli("call", "web", "where", **env)

    def session(self, *args, **env):
        return self.project.session("web", *args, env=env)


def where(session):
    """The address of the server that answers a call."""
    result = session.call("where")
    assert not result.get("isError"), result
    return text(result)


def where_at_once(session, count):
    calls = [session.start("tools/call", {"name": "where"}) for _ in range(count)]
    return [text(session.reply_to(call)["result"]) for call in calls]


def failure(session):
    """Why a call fails: as an error, or as a result if the guard could not list the tools for it."""
    reply = session.request("tools/call", {"name": "where"})
    if "error" in reply:
        return reply["error"]["message"]
    assert reply["result"].get("isError"), reply
    return text(reply["result"])
