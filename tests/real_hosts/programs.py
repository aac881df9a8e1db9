"""How each real host is set up and run: in a new home, with a clean environment and a dummy key."""

import json
import os
import subprocess
from pathlib import Path

from support import BINARY, ROOT

MODULES = ROOT / ".peers/hosts/node_modules"
SERVER = "shop"
TIMEOUT = 600

# Runs a command that sees the files of the folder $0 in /etc. The real /etc is not written.
WITH_ETC = 'mount -t overlay overlay -o "ro,lowerdir=$0:/etc" /etc && exec "$@"'


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content, indent=2))


def merge(path, **members):
    write(path, (json.loads(path.read_text()) if path.exists() else {}) | members)


class Host:
    # Whether the model gets a changed list of tools in the middle of a task.
    lists_again = True

    def __init__(self, project, model):
        self.model = model
        self.home, self.work, self.etc = (project.folder / name for name in ("home", "work", "etc"))
        for folder in (self.home, self.work, self.etc):
            folder.mkdir()
        self.policy_path = self.work / "policy.yaml"
        self.env = {"PATH": f"{Path(BINARY).parent}:{os.environ['PATH']}", "HOME": str(self.home), "LANG": "C.UTF-8"}
        self.set_up()

    def inside(self, *command):
        return ["unshare", "--mount", "sh", "-c", WITH_ETC, str(self.etc), *map(str, command)]

    def run(self, *command, cwd=None):
        options = {"stdin": subprocess.DEVNULL, "capture_output": True, "text": True, "timeout": TIMEOUT}
        return subprocess.run(self.inside(*command), env=self.env, cwd=cwd or self.work, **options)

    def moorline(self, *args, code=0, cwd=None):
        done = self.run(BINARY, *args, cwd=cwd)
        assert code in (None, done.returncode), done.stdout + done.stderr
        return done.stdout

    def play(self, script, cwd=None):
        """Gives the host one task, on which the model follows `script` to its end."""
        self.model.load(script)
        done = self.run(*self.command, cwd=cwd)
        self.model.check(done.stdout + done.stderr)
        assert done.returncode == 0, done.stdout + done.stderr


class ClaudeCode(Host):
    program = ("node", MODULES / "@anthropic-ai/claude-code/cli-wrapper.cjs")
    command = (*program, "-p", "go", "--allowedTools", f"mcp__{SERVER}")

    def set_up(self):
        self.env |= {
            "ANTHROPIC_BASE_URL": self.model.url,
            "ANTHROPIC_API_KEY": "dummy",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "ENABLE_TOOL_SEARCH": "false",
            "MCP_CONNECTION_NONBLOCKING": "0",
            "MCP_TIMEOUT": "120000",
            "MCP_CONNECT_TIMEOUT_MS": "120000",
        }
        self.settings = self.home / ".claude.json"

    def add(self, command):
        merge(self.settings, mcpServers={SERVER: {"command": command[0], "args": command[1:]}})

    def add_to_project(self, command):
        write(self.work / ".mcp.json", {"mcpServers": {SERVER: {"command": command[0], "args": command[1:]}}})

    def trust(self, folder):
        merge(self.home / ".claude/settings.json", enableAllProjectMcpServers=True)

    def deny(self, command):
        write(self.etc / "claude-code/managed-settings.json", {"deniedMcpServers": [{"serverCommand": command}]})

    def allow_only(self, command):
        write(self.etc / "claude-code/managed-settings.json", {"allowedMcpServers": [{"serverCommand": command}]})

    def play_with_person(self, script, answers):
        """Like `play`, with a person who gives these answers in turn. Returns the questions."""
        questions, replies = self.home / "questions.jsonl", self.home / "replies.json"
        write(replies, [{"hookSpecificOutput": {"hookEventName": "Elicitation", **answer}} for answer in answers])
        hook = {"type": "command", "command": f"python3 {Path(__file__).with_name('hook.py')} {questions} {replies}"}
        merge(self.home / ".claude/settings.json", hooks={"Elicitation": [{"hooks": [hook]}]})
        self.play(script)
        return [json.loads(line)["message"] for line in questions.read_text().splitlines()]


class Codex(Host):
    lists_again = False
    program = (MODULES / ".bin/codex",)
    command = (*program, "exec", "--skip-git-repo-check", "go")

    def set_up(self):
        self.env["SCRIPT_KEY"] = "dummy"
        self.settings = self.home / ".codex/config.toml"
        write(
            self.settings,
            f"""
model = "script"
model_provider = "script"

[model_providers.script]
name = "script"
base_url = "{self.model.url}/v1"
wire_api = "responses"
env_key = "SCRIPT_KEY"
""",
        )

    @staticmethod
    def entry(command):
        return f"""
[mcp_servers.{SERVER}]
command = {json.dumps(command[0])}
args = {json.dumps(command[1:])}
required = true
startup_timeout_sec = 120
default_tools_approval_mode = "approve"
"""

    def add(self, command):
        write(self.settings, self.settings.read_text() + self.entry(command))

    def add_to_project(self, command):
        write(self.work / ".codex/config.toml", self.entry(command))

    def trust(self, folder):
        write(self.settings, f'{self.settings.read_text()}\n[projects."{folder}"]\ntrust_level = "trusted"\n')

    def deny(self, command):
        """Codex has only a list of what is allowed."""
        write(self.etc / "codex/requirements.toml", '[mcp_servers.other]\nidentity = { command = "other" }\n')

    def allow_only(self, command):
        allowed = f"[mcp_servers.{SERVER}]\nidentity = {{ command = {json.dumps(command[0])} }}\n"
        write(self.etc / "codex/requirements.toml", allowed)

    def play_with_person(self, script, answers):
        """`codex exec` has nobody to ask, so this drives the server that Codex's own interfaces use."""
        self.model.load(script)
        questions, answers = [], list(answers)
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with subprocess.Popen(self.inside(*self.program, "app-server"), env=self.env, cwd=self.work, **pipes) as codex:

            def send(**message):
                print(json.dumps(message), file=codex.stdin, flush=True)

            send(id="hello", method="initialize", params={"clientInfo": {"name": "test", "version": "1"}})
            for message in map(json.loads, codex.stdout):
                assert "error" not in message, message
                if message.get("id") == "hello":
                    send(method="initialized")
                    send(id="thread", method="thread/start", params={"approvalPolicy": "on-request"})
                elif message.get("id") == "thread":
                    task = {"threadId": message["result"]["thread"]["id"], "input": [{"type": "text", "text": "go"}]}
                    send(id="turn", method="turn/start", params=task)
                elif message.get("method") == "mcpServer/elicitation/request":
                    questions.append(message["params"]["message"])
                    send(id=message["id"], result=answers.pop(0))
                elif message.get("method") == "turn/completed":
                    codex.stdin.close()
        self.model.check("")
        return questions


class GeminiCli(Host):
    command = (MODULES / ".bin/gemini", "--yolo", "--model", "gemini-2.5-flash", "-p", "go")

    def set_up(self):
        self.env |= {
            "GOOGLE_GEMINI_BASE_URL": self.model.url,
            "GEMINI_API_KEY": "dummy",
            "GEMINI_CLI_TRUST_WORKSPACE": "true",
            "GEMINI_CLI_NO_RELAUNCH": "true",
        }
        self.settings = self.home / ".gemini/settings.json"
        merge(
            self.settings,
            security={"auth": {"selectedType": "gemini-api-key"}},
            privacy={"usageStatisticsEnabled": False},
            model={"disableLoopDetection": True},
        )

    def add(self, command):
        merge(self.settings, mcpServers={SERVER: {"command": command[0], "args": command[1:]}})

    def add_to_project(self, command):
        entry = {"command": command[0], "args": command[1:]}
        write(self.work / ".gemini/settings.json", {"mcpServers": {SERVER: entry}})

    def trust(self, folder):
        """The environment trusts every folder."""

    def deny(self, command):
        write(self.etc / "gemini-cli/settings.json", {"mcp": {"excluded": [SERVER]}})

    def allow_only(self, command):
        write(self.etc / "gemini-cli/settings.json", {"mcp": {"allowed": [SERVER]}})
