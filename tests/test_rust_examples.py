"""The Rust examples, against server-everything."""

import json
import subprocess

import pytest
from support import EVERYTHING, ROOT, free_port, text

ECHO_ONLY = [{"name": "echo", "action": "allow"}]


def example(project, name, *args):
    command = [ROOT / "target/debug/examples" / name, project.policy_path, *args]
    return subprocess.run(command, env=project.env, capture_output=True, text=True, timeout=60)


def test_the_stdio_example(project):
    project.policy(
        {"real": {"transport": {"type": "stdio", "command": "node", "args": [EVERYTHING]}, "tools": ECHO_ONLY}}
    )
    assert example(project, "stdio", "node", EVERYTHING).stdout == "echo\n"
    assert "refused" in example(project, "stdio", "node", "other.js").stderr


@pytest.mark.parametrize(("kind", "mode", "path"), [("sse", "sse", "sse"), ("http", "streamableHttp", "mcp")])
def test_the_remote_example(project, kind, mode, path):
    port = free_port()
    project.serve(["node", EVERYTHING, mode], port, env={"PORT": str(port)})
    url = f"http://localhost:{port}/{path}"
    project.policy({"real": {"transport": {"type": kind, "url": url}, "tools": ECHO_ONLY}})
    assert text(json.loads(example(project, "remote", url, "echo", '{"message": "hi"}').stdout)) == "Echo: hi"
    assert json.loads(example(project, "remote", url, "get-env", "{}").stdout)["isError"]
