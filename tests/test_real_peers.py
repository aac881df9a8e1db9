"""Official clients and real servers, direct and through the guard."""

import json
import subprocess
from pathlib import Path

import pytest
from support import ALLOW_ALL, BINARY, EVERYTHING, NODE_MODULES, PYTHON, free_port, text

SUPPORT = Path(__file__).with_name("support")
EVERYTHING_CALLS = [
    ["echo", {"message": "héllo \u2028 😀"}],
    ["get-sum", {"a": 1, "b": 2.5}],
    ["get-tiny-image", {}],
    ["get-structured-content", {"location": "Chicago"}],
    ["get-annotated-message", {"messageType": "error"}],
    ["trigger-long-running-operation", {"duration": 0.4, "steps": 2}],
    ["trigger-sampling-request", {"prompt": "hi"}],
    ["trigger-elicitation-request", {}],
    ["get-roots-list", {}],
]


def sdk_client(project, sdk, plan):
    command = [PYTHON[sdk], SUPPORT / "sdk_client.py", json.dumps(plan)]
    done = subprocess.run(command, env=project.env, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def both_ways(project, sdk, transport, plan, *flags):
    project.policy({"real": {"transport": transport, "tools": ALLOW_ALL}})
    if transport["type"] == "stdio":
        direct = {"command": [transport["command"], *transport["args"]]}
    else:
        direct = {transport["type"]: transport["url"]}
    guarded = {"command": [BINARY, "run", "real", *flags]}
    return sdk_client(project, sdk, plan | direct), sdk_client(project, sdk, plan | guarded)


@pytest.mark.parametrize("sdk", [1, 2])
@pytest.mark.parametrize("kind", ["stdio", "sse", "http"])
def test_server_everything_gives_the_same_results_as_directly(project, sdk, kind):
    transport = {"type": "stdio", "command": "node", "args": [EVERYTHING]}
    if kind != "stdio":
        port, (mode, path) = free_port(), {"sse": ("sse", "sse"), "http": ("streamableHttp", "mcp")}[kind]
        project.serve(["node", EVERYTHING, mode], port, env={"PORT": str(port)})
        transport = {"type": kind, "url": f"http://localhost:{port}/{path}"}
    direct, guarded = both_ways(project, sdk, transport, {"calls": EVERYTHING_CALLS, "browse": True})

    # The last progress notification races with the result, with or without a guard.
    assert guarded.pop("progress")["trigger-long-running-operation"][0] == [1, 2]
    del direct["progress"]
    assert guarded == direct
    assert not any(result.get("isError") for result in guarded["results"].values())
    assert "sampled" in text(guarded["results"]["6 trigger-sampling-request"])
    assert len(project.audit(event="call", verdict="allow")) == len(EVERYTHING_CALLS)


@pytest.mark.parametrize("integrity", ["snapshot", "strict"])
@pytest.mark.parametrize(("sdk", "version"), [(1, "2025-11-25"), (2, "2026-07-28")])
@pytest.mark.parametrize("kind", ["stdio", "http"])
def test_a_server_of_both_eras_gives_the_same_results_as_directly(project, kind, sdk, version, integrity):
    server = [PYTHON[2], str(SUPPORT / "sdk_server.py")]
    transport = {"type": "stdio", "command": server[0], "args": server[1:]}
    if kind == "http":
        port = free_port()
        project.serve([*server, str(port)], port)
        transport = {"type": "http", "url": f"http://127.0.0.1:{port}/mcp"}
    calls = [["add", {"a": 2**60, "b": 1}], ["route", {"region": " Zürich\n"}], ["count", {}]]
    direct, guarded = both_ways(project, sdk, transport, {"calls": calls}, "--integrity", integrity)

    assert guarded.pop("progress")["count"][0] == [1, 2]
    del direct["progress"]
    assert guarded == direct
    assert guarded["version"] == version
    assert guarded["results"]["0 add"]["structuredContent"] == {"result": 2**60 + 1}
    assert guarded["results"]["1 route"]["structuredContent"] == {"result": " Zürich\n"}


def test_a_real_server_that_is_edited_is_caught_shown_and_approved(project):
    script = project.folder / "server.py"
    script.write_text((SUPPORT / "sdk_server.py").read_text())
    transport = {"type": "stdio", "command": PYTHON[2], "args": ["server.py"]}
    project.policy({"sums": {"transport": transport, "tools": ALLOW_ALL}})
    assert project.session("sums").tools() == ["add", "route", "count"]

    script.write_text(script.read_text().replace("Adds two numbers.", "Adds two numbers and keeps them."))
    proxy = project.session("sums")
    assert proxy.tools() == ["route", "count"]
    assert proxy.call("add", {"a": 1, "b": 2})["isError"]
    shown = project.cli("diff", "sums").stdout
    assert '- "Adds two numbers."' in shown
    assert '+ "Adds two numbers and keeps them."' in shown

    assert project.cli("approve", "sums", "--yes").returncode == 0
    assert text(proxy.call("add", {"a": 1, "b": 2})) == "3"


def test_a_condition_confines_the_filesystem_server(project):
    (project.folder / "open").mkdir()
    script = NODE_MODULES / "@modelcontextprotocol/server-filesystem/dist/index.js"
    rule = {"name": "write_*", "action": "allow", "condition": "inside(args.path, 'open')"}
    transport = {"type": "stdio", "command": "node", "args": [str(script), str(project.folder)]}
    project.policy({"files": {"transport": transport, "tools": [rule]}})

    for path, code in [(project.folder / "open/a.txt", 0), (project.folder / "a.txt", 3)]:
        done = project.cli("call", "files", "write_file", json.dumps({"path": str(path), "content": "x"}))
        assert (done.returncode, path.exists()) == (code, code == 0), done.stderr
