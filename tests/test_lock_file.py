"""The lock loses nothing, whoever writes it and however that ends."""

import json
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from support import ALLOW_ALL, tool

FIXTURES = Path(__file__).with_name("fixtures")


def test_twenty_processes_that_record_at_once_keep_every_entry(project):
    mocks = [project.mock(f"server{n}", tools=[tool(f"tool{n}")]) for n in range(20)]
    project.policy({mock.path.stem: {"transport": mock.transport, "tools": ALLOW_ALL} for mock in mocks})
    proxies = [project.proxy(mock.path.stem) for mock in mocks]
    with ThreadPoolExecutor(20) as pool:
        list(pool.map(lambda proxy: (proxy.initialize(), proxy.tools()), proxies))
    servers = json.loads(project.lock_path.read_text())["servers"]
    assert {key: list(pins["tools"]) for key, pins in servers.items()} == {
        f"server{n}": [f"tool{n}"] for n in range(20)
    }
    assert list(project.folder.glob("policy.lock?*")) == []


def test_of_two_sessions_with_different_definitions_the_first_to_record_wins(project):
    mock = project.guard(project.mock())
    first, second = project.session("mock"), project.session("mock")
    assert first.tools() == ["echo"]
    mock.update(tools=[tool("echo", "Something else.")])
    assert second.tools() == []


def test_a_kill_during_the_write_leaves_the_old_lock_or_the_new(project):
    project.guard(project.mock(tools=[tool(f"t{n}", "word " * 100) for n in range(500)]), on_poisoning="allow")
    project.session("mock").close()
    old, draft = project.lock_path.read_bytes(), project.folder / "policy.lock.tmp"
    for delay in [0, 0.005, 0.02, 0.05, 0.1]:
        project.lock_path.write_bytes(old)
        proxy = project.session("mock")
        proxy.start("tools/list")
        while not draft.exists() and proxy.lines.empty():
            pass
        time.sleep(delay)
        proxy.process.kill()
        proxy.process.wait()
        assert len(json.loads(project.lock_path.read_text())["servers"]["mock"].get("tools", [])) in (0, 500)
    assert len(project.session("mock").tools()) == 500


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("", "is corrupt"),
        ('{"version": 1, "servers": {"mock": {"too', "is corrupt"),
        ('{"version": 1, "servers": {}, "servers": {}}', "is corrupt"),
        ('{"version": 1, "servers": {"mock": {"extra": 1}}}', "is corrupt"),
        ('{"version": 2, "entries": []}', "newer format 2"),
    ],
)
def test_a_corrupt_or_newer_lock_is_an_error_and_is_never_overwritten(project, content, words):
    mock = project.guard(project.mock())
    running = project.session("mock")
    first_run = mock.started
    project.lock_path.write_text(content)
    assert words in running.request("tools/list")["error"]["message"]
    for command in [["tools", "mock"], ["approve", "mock", "--yes"], ["check"]]:
        done = project.cli(*command)
        assert (done.returncode, words in done.stderr) == (2, True), done.stderr
    assert (project.lock_path.read_text(), mock.started) == (content, first_run)


def test_a_lock_that_cannot_be_written_names_both_flags(project):
    mock = project.guard(project.mock())
    proxy = project.proxy("mock", "--lock", project.folder / "missing/policy.lock")
    message = proxy.initialize()["error"]["message"]
    assert "--lock FILE" in message
    assert "--locked" in message
    assert (proxy.close(), mock.calls) == (2, [])


def test_a_linked_lock_stays_linked_and_keeps_its_mode(project):
    project.guard(project.mock())
    real = project.folder / "real.lock"
    real.write_bytes(b'\xef\xbb\xbf{"version": 1,\r\n"servers": {}}\r\n')
    real.chmod(0o640)
    project.lock_path.symlink_to(real)
    project.session("mock").tools()
    assert project.lock_path.is_symlink()
    assert ("echo" in real.read_text(), real.stat().st_mode & 0o777) == (True, 0o640)


def test_a_link_to_a_lock_that_is_yet_to_be_written_stays_a_link(project):
    project.guard(project.mock())
    project.lock_path.symlink_to("real.lock")
    project.session("mock").tools()
    assert project.lock_path.is_symlink() and "echo" in (project.folder / "real.lock").read_text()


def test_a_lock_of_format_1_opens_whole(project):
    shutil.copy(FIXTURES / "format-1.lock", project.lock_path)
    before = json.loads(project.lock_path.read_text())["servers"]["mock"]
    (project.folder / "script.txt").write_text("pinned\n")
    tools = [tool("echo"), tool("send", "Sends mail."), tool("later"), tool("new")]
    mock, other = project.mock(tools=tools, instructions="Be brief."), project.mock("other")
    mock.transport["pin_files"] = ["script.txt"]
    project.policy({m.path.stem: {"transport": m.transport, "tools": ALLOW_ALL} for m in (mock, other)})

    proxy = project.proxy("mock", "--locked")
    assert proxy.initialize()["result"]["instructions"] == "Be brief."
    assert proxy.tools() == ["echo", "send"]
    project.session("other").tools()
    assert json.loads(project.lock_path.read_text())["servers"]["mock"] == before
    assert project.session("mock").tools() == ["echo", "send", "later"]
