"""Follows docs/rolling-out.md from top to bottom, with the commands and files that the page shows."""

import json
import re
import subprocess
import textwrap
from pathlib import Path

import pytest
from support import BINARY, ROOT, text, tool
from support.registries import NpmRegistry

PACKAGE = "@example/orders-mcp"
SQL = {"type": "object", "properties": {"sql": {"type": "string"}}}
FIRST = [tool("query", "Runs a query.", inputSchema=SQL), tool("drop_table")]
SECOND = [tool("query", "Runs a query on the orders.", inputSchema=SQL), tool("drop_table"), tool("refund")]
SELECT = {"sql": "SELECT 1"}


class Page:
    """Hands out the page's code blocks in their order."""

    def __init__(self):
        source = (ROOT / "docs/rolling-out.md").read_text()
        self.blocks = re.findall(r"^```(\w+)\n(.*?)^```", source, re.DOTALL | re.MULTILINE)

    def next(self, language):
        found, content = self.blocks.pop(0)
        assert found == language, content
        return content


class Machine:
    """A home, a state folder and a clone of its own."""

    def __init__(self, project, name, **env):
        self.project, self.home = project, project.folder / name
        self.clone = self.home / "shop"
        self.home.mkdir()
        (self.home / ".gitconfig").write_text(f"[user]\nname = {name}\nemail = {name}@example.com\n")
        path = f"{Path(BINARY).parent}:{project.env['PATH']}"
        self.env = {"PATH": path, "HOME": str(self.home), "MOORLINE_STATE_DIR": str(self.home / "state"), **env}

    def run(self, script, code=0, cwd=None):
        options = {"stdin": subprocess.DEVNULL, "capture_output": True, "text": True}
        done = subprocess.run(["bash", "-ec", script], env=self.env, cwd=cwd or self.clone, **options)
        assert done.returncode == code, script + done.stdout + done.stderr
        return done.stdout

    def host(self, **env):
        """Starts the server as a host does, in a subfolder."""
        entry = json.loads((self.clone / ".mcp.json").read_text())["mcpServers"]["orders"]
        (self.clone / "src").mkdir(exist_ok=True)
        command = ["env", "-u", "MOORLINE_POLICY", entry["command"], *entry["args"]]
        host = self.project.host(command, env=self.env | env, cwd=self.clone / "src")
        assert "result" in host.initialize(), host.stderr
        return host


@pytest.mark.timeout(900)
def test_the_page(project, server):
    page, registry = Page(), project.enter_context(NpmRegistry())
    registry.publish(PACKAGE, "1.0.0", "first", tools=FIRST)
    shared = {**registry.env, "REPOSITORY": str(project.folder / "author/shop"), "COLLECTOR": server.origin()}
    author, colleague, ci = (Machine(project, name, **shared) for name in ("author", "colleague", "ci"))

    # Guard the project.
    author.run("git init --initial-branch main shop", cwd=author.home)
    (author.clone / ".mcp.json").write_text(page.next("json"))
    author.run(page.next("sh"))

    # Review and commit.
    policy = author.clone / "policy.yaml"
    rules = textwrap.indent(textwrap.dedent(page.next("yaml")), "    ")
    edited, count = re.subn(r"^    tools:\n(?:     .*\n)+", lambda _: rules, policy.read_text(), flags=re.MULTILINE)
    assert count == 1, edited
    policy.write_text(edited)
    author.run(page.next("sh"))
    assert author.run("git status --porcelain") == ""
    committed = author.run("git show")
    assert str(project.folder) not in committed and BINARY not in committed and registry.address not in committed

    # A second clone gets the reviewed release, although there is a newer one by now.
    registry.publish(PACKAGE, "1.1.0", "second", tools=SECOND)
    assert colleague.run(page.next("sh"), cwd=colleague.home).endswith("first\n")
    host = colleague.host()
    assert host.tools() == ["query"] and text(host.call("query", SELECT)) == "first"
    assert host.call("query", {"sql": "DELETE FROM orders"})["isError"]
    host.close()

    # CI passes, and fails for a server that is added without the guard.
    job = page.next("sh")
    ci.run('git clone "$REPOSITORY" shop', cwd=ci.home)
    ci.run(job)
    assert ci.run("git status --porcelain") == ""
    settings = json.loads((ci.clone / ".mcp.json").read_text())
    settings["mcpServers"]["other"] = {"command": "cat"}
    (ci.clone / ".mcp.json").write_text(json.dumps(settings))
    ci.run(job, code=3)

    # The upgrade fails in CI without its lock, and passes whole.
    author.run(page.next("sh"))
    ci.run("git fetch && git checkout --force upgrade-orders && git checkout origin/main policy.lock")
    assert "`query` has changed" in ci.run(job, code=3)
    ci.run("git reset --hard")
    ci.run(job)
    colleague.run("git pull origin upgrade-orders")
    host = colleague.host()
    assert text(host.call("refund")) == "second"
    host.close()

    # The managed policy takes away what the project's policy allows.
    (colleague.clone / "managed.yaml").write_text(page.next("yaml"))
    assert re.search(r"block +refund", colleague.run(page.next("sh")))
    host = colleague.host(MOORLINE_MANAGED_POLICY=str(colleague.clone / "managed.yaml"))
    assert "Refunds go through the till" in text(host.call("refund"))
    assert text(host.call("query", SELECT)) == "second"
    host.close()

    # The collector gets each record of the colleague's log once.
    records = []

    @server.intercept
    def collect(exchange):
        for resource in json.loads(exchange.body)["resourceLogs"]:
            logs = [log for scope in resource["scopeLogs"] for log in scope["logRecords"]]
            records.extend(json.loads(log["body"]["stringValue"]) for log in logs)
        exchange.send(200, {})

    colleague.run(page.next("sh") * 2)
    assert records == list(map(json.loads, (colleague.home / "state/audit.jsonl").read_text().splitlines()))
    refunds = [record for record in records if (record["event"], record.get("tool")) == ("call", "refund")]
    assert [record["verdict"] for record in refunds] == ["allow", "block"]
    assert all(record["user"] and record["machine"] and record["policy"] for record in refunds)

    assert page.blocks == []
