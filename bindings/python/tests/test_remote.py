"""Headers, DNS pinning and the errors of remote servers."""

import asyncio
import contextlib

import moorline
import pytest
from sdk import McpError, text
from support import ALLOW_ALL
from support.namespace import isolated, point
from support.web import Web

NAME = "mcp.test"

pytestmark = pytest.mark.parametrize("kind", ["sse", "http"])


def bind(project, kind, url):
    project.policy({"web": {"transport": {"type": kind, "url": url}, "tools": ALLOW_ALL}})


def run(kind, url, steps=None, **options):
    async def main():
        async with getattr(moorline, f"secure_{kind}_session")(url, **options) as session:
            return await (steps or where)(session)

    return asyncio.run(main())


async def where(session):
    return text(await session.call_tool("where"))


async def reconnect(session):
    """This may cross the close of a connection. After it, the session knows that it needs a new one."""
    with contextlib.suppress(McpError):
        await session.send_ping()


def two_servers(project, kind):
    first = project.enter_context(Web("127.0.0.2"))
    point(NAME, first.address)
    bind(project, kind, first.url(kind, NAME))
    return first, project.enter_context(Web("127.0.0.3", first.port))


def test_headers_reach_the_bound_server_and_no_other(project, kind):
    real, impostor = project.enter_context(Web()), project.enter_context(Web())
    bind(project, kind, real.url(kind))
    run(kind, real.url(kind), headers={"X-Token": "t"})
    assert {seen.headers["X-Token"] for seen in real.seen} == {"t"}
    with pytest.raises(moorline.TransportSpoofingError):
        run(kind, impostor.url(kind), headers={"X-Token": "t"})
    assert impostor.connections == []


def test_a_server_that_is_down(project, kind):
    with Web() as web:
        bind(project, kind, web.url(kind))
    with pytest.raises(moorline.PinnedConnectionError) as raised:
        run(kind, web.url(kind))
    assert type(raised.value) is moorline.PinnedConnectionError


@isolated
def test_a_name_that_does_not_resolve(project, kind):
    bind(project, kind, f"http://{NAME}/")
    with pytest.raises(moorline.DNSResolutionError, match=NAME):
        run(kind, f"http://{NAME}/")


@pytest.mark.parametrize("pin_dns", [True, False])
@isolated
def test_a_moved_record_moves_the_traffic_only_without_the_pin(project, kind, pin_dns):
    first, second = two_servers(project, kind)

    async def steps(session):
        assert await where(session) == first.address
        point(NAME, second.address)
        first.drop_connections()
        await reconnect(session)
        return await where(session)

    assert run(kind, first.url(kind, NAME), steps, pin_dns=pin_dns) == (first if pin_dns else second).address
    assert (second.connections == []) == pin_dns


@isolated
def test_a_dead_pin_is_not_given_up(project, kind):
    first, second = two_servers(project, kind)

    async def steps(session):
        await where(session)
        point(NAME, second.address)
        first.stop()
        await reconnect(session)
        await where(session)

    with pytest.raises(moorline.PinnedConnectionError):
        run(kind, first.url(kind, NAME), steps)
    assert second.connections == []
