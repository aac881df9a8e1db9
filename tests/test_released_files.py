"""Every kind of file that release 0.1.0 stored still opens whole.

That release wrote the files in fixtures/release-0.1.0, apart from `server.sh`, `open.yaml` and
`empty.yaml`. A word such as `@FOLDER@` stands for what differs between machines. Never write them again
with a later release.
"""

import hashlib
import json
import shutil
import sys
from pathlib import Path

import pytest
from support import BINARY, MOCK, folders, hosts, tool
from support.issuer import Issuer

FIXTURES = Path(__file__).with_name("fixtures") / "release-0.1.0"
KEY = "Zk81sampleQm4xT7aa90"
SHAPES = {
    "odd": folders.oddments,
    "ladder": lambda root: folders.ladder(root, 13),
    "knot": lambda root: folders.knot(root, 6),
}


def digest(text, digits=64):
    return hashlib.sha256(str(text).encode()).hexdigest()[:digits]


class Released:
    """The servers that the release met, and the names that it gave to their files."""

    def __init__(self, project, web):
        self.project, self.server = project, web()
        self.issuer = Issuer(web(), self.server)
        self.url = f"{self.server.origin()}/t/{KEY}/mcp"
        self.orders = project.mock("orders", tools=[tool("query"), tool("report")], instructions="Be brief.")
        self.settings = project.folder / "settings.json"
        self.open_policy = ["--policy", project.folder / "open.yaml"]
        shutil.copy(MOCK, project.folder)
        (project.folder / "python").symlink_to(sys.executable)

        @self.server.intercept
        def below_the_key(exchange):
            exchange.route = exchange.route.removeprefix(f"/t/{KEY}")

        origin, unlisted = self.server.origin(), digest(self.url, 12)
        self.values = {
            "@BINARY@": BINARY,
            "@FOLDER@": str(project.folder),
            "@SERVER@": origin,
            "@HOST@": "localhost",
            "@ISSUER@": self.issuer.url,
            "@HELD@": digest(project.lock_path, 24),
            "@BACKUPS@": digest(self.settings, 12),
            "@ORIGIN@": digest(origin, 32),
            "@PLAIN@": digest(f"{origin}/mcp web", 32),
            "@KEYED@": digest(f"{origin}/t/.../mcp keyed", 32),
            "@UNLISTED@": digest(f" unlisted-mcp-{unlisted}", 32),
        }

    def fill(self, text):
        for word, value in self.values.items():
            text = text.replace(word, value)
        return text

    def copy_files(self):
        self.values["@WRITTEN@"] = digest(self.fill((FIXTURES / "project/settings.json").read_text()))
        for fixture in (path for path in (FIXTURES / "project").rglob("*") if path.is_file()):
            file = self.project.folder / self.fill(str(fixture.relative_to(FIXTURES / "project")))
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(self.fill(fixture.read_text()))
        (self.project.folder / "server.sh").chmod(0o755)
        for file in self.project.state.glob("oauth/*/*.json"):
            tokens = json.loads(file.read_text())["grant"]["credentials"]["token_response"]
            self.issuer.refresh[tokens["refresh_token"]] = "read"


@pytest.fixture
def released(project, web):
    released = Released(project, web)
    released.copy_files()
    return released


def test_the_policy_and_the_lock_guard_the_wrapped_entry(project, released):
    assert project.cli("check").returncode == 0
    entry = hosts.servers(released.settings)["orders"]
    host = hosts.start(project, entry, env={"MOORLINE_STATE_DIR": str(project.state)})
    assert host.initialize()["result"]["instructions"] == "Be brief."
    assert host.tools() == ["query", "report"]

    released.orders.update(tools=[tool("query", "Does another thing."), tool("report")])
    assert host.tools() == ["report"]
    with (project.folder / "server.sh").open("a") as script:
        script.write("# changed\n")
    assert "has changed" in hosts.refusal(project, entry)


def test_the_pins_of_an_unlisted_server_are_found(project, released):
    lock = project.folder / "open.lock"
    assert "unlisted-dummydummy-" in lock.read_text()
    command = [*released.open_policy, "--", "./server.sh", "--pwd", "dummydummy"]
    assert project.session("--locked", *command, cwd=project.folder).tools() == ["query", "report"]

    released.orders.update(tools=[tool("query", "Does another thing."), tool("report")])
    assert project.session(*command, cwd=project.folder).tools() == ["report"]


@pytest.mark.parametrize("name", SHAPES)
def test_the_digest_of_a_folder_with_links_matches(project, released, name):
    file = SHAPES[name](project.folder / name)
    assert project.session(*released.open_policy, name, "--locked").tools() == ["query", "report"]
    file.write_text("changed")
    assert "has changed" in project.cli("tools", *released.open_policy, name).stderr


def test_the_audit_log_is_read_whole(project, released):
    stored = project.audit()
    assert {record["event"] for record in stored} >= {"connect", "list", "call"}
    assert list(map(json.loads, project.cli("audit", "--json").stdout.splitlines())) == stored


def test_a_held_definition_is_shown_and_approved(project, released):
    assert "Writes a report." in project.cli("diff").stdout
    assert project.cli("approve", "orders", "report", "--yes").returncode == 0
    released.orders.update(tools=[tool("query"), tool("report", "Writes a report.")])
    assert hosts.session(project, hosts.servers(released.settings)["orders"]).tools() == ["query", "report"]


@pytest.mark.parametrize("name", ["web", "keyed", "unlisted"])
def test_tokens_are_found_and_refreshed_without_a_login(project, released, name):
    args = {"web": ["web"], "keyed": [*released.open_policy, "keyed"]}
    args["unlisted"] = ["--policy", project.folder / "empty.yaml", "--url", released.url]
    for _ in range(2):
        assert not project.session(*args[name], env={"BROWSER": "false"}).call("where").get("isError")
    assert released.issuer.logins == [] and len(released.issuer.refreshes()) == 1


def test_urls_that_are_logged_alike_no_longer_share_their_tokens(project, released):
    assert project.session(*released.open_policy, "keyed").tools() == ["where"]
    other_key, policy = KEY.replace("sample", "second"), project.folder / "open.yaml"
    policy.write_text(policy.read_text().replace(KEY, other_key))
    assert "moorline login" in project.cli("tools", *released.open_policy, "keyed").stderr
    sent = [seen for seen in released.server.seen if other_key in seen.path]
    assert sent and not any("Authorization" in seen.headers for seen in sent)


def test_a_logout_finds_the_tokens(project, released):
    before = len(list(project.state.glob("oauth/*/*.json")))
    assert project.cli("logout", *released.open_policy, "keyed").returncode == 0
    assert len(list(project.state.glob("oauth/*/*.json"))) == before - 1


def test_a_remembered_address_class_holds(released, remote, web):
    server = web()
    refused = remote(server.url(host="localhost")).call()
    assert refused.returncode == 3 and "was private in an earlier session" in refused.stderr
    assert server.connections == []
    assert remote(server.url()).call().returncode == 0


def test_a_backup_leads_to_the_settings_and_restores_their_bytes(project, released):
    [backup] = project.state.glob("backups/*/*-settings.json")
    original = backup.read_text()
    assert released.settings.read_text() != original
    hosts.unwrap(project)
    assert released.settings.read_text() == original
