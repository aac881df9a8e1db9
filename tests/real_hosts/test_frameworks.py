"""The programs in examples/, each with its real framework and the packages as they are in the checkout."""

import shutil
import subprocess

import pytest
from programs import MODULES, TIMEOUT
from support import ROOT

pytestmark = pytest.mark.timeout(900)

EXAMPLES = {
    "with_openai_agents.py": ROOT / ".peers/frameworks2/bin/python",
    "with_pydantic_ai.py": ROOT / ".peers/frameworks2/bin/python",
    "with_langchain.py": ROOT / ".peers/frameworks1/bin/python",
    "with_vercel_ai.mjs": "node",
}


@pytest.fixture
def examples(project):
    """A copy of the examples, beside which both packages are installed."""
    folder = shutil.copytree(ROOT / "examples", project.folder / "examples", ignore=shutil.ignore_patterns("*.lock"))
    for name in ("moorline", "_moorline"):
        shutil.copytree(ROOT / "bindings/python" / name, folder / name)
    (folder / "_moorline/native.abi3.so").symlink_to(ROOT / "target/debug/libmoorline_python.so")
    (folder / "node_modules").mkdir()
    for name, package in {"moorline": ROOT, "ai": MODULES / "ai", "@ai-sdk": MODULES / "@ai-sdk"}.items():
        (folder / "node_modules" / name).symlink_to(package)
    return folder


def run(project, examples, name):
    command = [EXAMPLES[name], examples / name]
    return subprocess.run(command, env=project.env, cwd=project.folder, capture_output=True, text=True, timeout=TIMEOUT)


def test_every_example_is_run():
    assert {path.name for path in (ROOT / "examples").glob("with_*")} == set(EXAMPLES)


@pytest.mark.parametrize("name", EXAMPLES)
def test_the_model_reads_a_refusal_and_a_result(project, examples, name):
    done = run(project, examples, name)
    assert done.returncode == 0, done.stderr
    blocked, allowed = done.stdout.split("The model read:")[1:]
    assert "Read only" in blocked
    # The server would have deleted its three orders, had it been asked to.
    assert "[[3]]" in allowed
    assert [record["verdict"] for record in project.audit(event="call")] == ["block", "allow"]


@pytest.mark.parametrize("name", EXAMPLES)
def test_another_command_is_not_started(project, examples, name):
    (examples / "impostor.py").write_text(f"open({str(examples / 'started')!r}, 'w')")
    (examples / name).write_text((examples / name).read_text().replace("server.py", "impostor.py"))
    done = run(project, examples, name)
    assert done.returncode != 0 and "TransportSpoofingError" in done.stderr, done.stderr
    assert not (examples / "started").exists()


FASTMCP_CLIENT = """
import asyncio, sys
import fastmcp, moorline, moorline.fastmcp

async def main():
    secure = getattr(moorline, f"secure_{sys.argv[1]}_transport")
    first = fastmcp.Client(moorline.fastmcp.GuardedTransport(secure(sys.argv[2])))
    async with first:
        async with first.new() as second:
            print((await second.call_tool("where")).content[0].text)
        print((await first.call_tool("where")).content[0].text)

asyncio.run(main())
"""


@pytest.mark.parametrize(("kind", "path"), [("http", "/mcp"), ("sse", "/sse")])
def test_fastmcp_opens_overlapping_sessions_with_a_url(project, examples, server, remote, kind, path):
    url = server.origin() + path
    remote(url)
    command = [EXAMPLES["with_pydantic_ai.py"], "-c", FASTMCP_CLIENT, kind, url]
    done = subprocess.run(command, env=project.env, cwd=examples, capture_output=True, text=True, timeout=TIMEOUT)
    assert done.stdout.split() == [server.address] * 2, done.stderr
    assert len({record["session"] for record in project.audit(event="call")}) == 2
