"""The sandbox's files, variables and processes. What fails inside is shown to work outside."""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from support import ALLOW_ALL, BINARY, Project, wait_for
from support.sandbox import NO_LANDLOCK, NO_NAMESPACES, Probe, needs_sandbox, site, transport

pytestmark = needs_sandbox
NOBODY = 65534


def write(project, *names):
    for name in names:
        (project.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (project.folder / name).write_text("{}")


def assert_only_outside(inside, outside, attempts):
    assert [code for code in attempts if inside.can(code)] == []
    for code in attempts:
        outside.run(code)


def processes_with(word):
    """The ids of this machine's processes whose command line has `word`."""
    return subprocess.run(["pgrep", "-f", word], capture_output=True, text=True).stdout.split()


def test_an_empty_sandbox_has_the_system_and_nothing_of_the_users(project):
    write(project, "secret", "home/.ssh/key", "probe/.env")
    outside, inside = Probe(project, None), Probe(project, {})
    inside.run("open('/etc/passwd').read(); subprocess.run(['ls', '/usr'], check=True, capture_output=True)")
    inside.run("import ssl, sqlite3, multiprocessing; multiprocessing.Lock(); os.openpty()")
    reads = ["secret", "home/.ssh/key", "probe/.env", "policy.yaml", "state/audit.jsonl"]
    assert_only_outside(
        inside,
        outside,
        [
            *(f"open('{project.folder / name}').read()" for name in reads),
            f"open('/proc/self/root{project.folder}/secret').read()",
            "open('new', 'w')",
            "open('probe/server.py', 'a')",
            f"open('{project.folder}/home/.bashrc', 'w')",
        ],
    )


def test_home_and_the_temporary_folder_are_private(project):
    write(project, "home/notes/a", "home/other")
    inside = Probe(project, {"read": ["~/notes"]})
    inside.run("import tempfile; (Path.home() / 'cache').write_text('x')")
    made = inside.value("[tempfile.mkstemp()[1], tempfile.mkstemp(dir='/tmp')[1]]")
    assert not any(map(os.path.exists, made))
    assert inside.value("sorted(it for it in os.listdir(Path.home()))") == ["cache", "notes"]
    assert inside.value("(Path.home() / 'notes/a').read_text()") == "{}"
    assert not (project.folder / "home/cache").exists()
    assert not Probe(project, {}).can("open(Path.home() / 'cache')")


def test_read_and_write_grant_what_they_name(project):
    write(project, "in/a", "in/out/b", "work/c", "one.txt", "real/d", "secret")
    (project.folder / "link").symlink_to("real")
    (project.folder / "work/escape").symlink_to("../secret")
    grants = {"read": ["in", "link"], "write": ["work", "in/out", "one.txt", "made/later", "made/db.json"]}
    outside, inside = Probe(project, None), Probe(project, grants)
    inside.run("open('in/a').read(); open('link/d').read(); os.mkdir('work/x'); os.rename('work/c', 'work/x/c')")
    for name in ["work/new", "in/out/new", "one.txt", "made/later/new", "made/db.json"]:
        inside.run(f"Path('{name}').write_text('saved')")
        assert (project.folder / name).read_text() == "saved"
    assert_only_outside(
        inside,
        outside,
        [
            "open('in/a', 'a')",
            "open('in/new', 'w')",
            "os.chmod('in/a', 0o666)",
            "os.link('in/a', 'work/hard')",
            "open('work/escape').read()",
            "open('work/../secret').read()",
        ],
    )


def test_a_write_folder_leaves_the_guards_files_and_hosts_settings_alone(project):
    settings = ["work/a/.mcp.json", "work/b/c/.vscode/mcp.json", "work/.claude/settings.json", "home/.claude.json"]
    write(project, *settings, "work/a/notes", "code/pinned.py", "code/other", "lib/x.py", "dotfiles/cursor.json")
    settings += ["work/other/policy.yaml", "work/other/policy.lock"]
    write(project, *settings[-2:], "policy.yaml.tmp")
    (project.folder / "home/.cursor").mkdir()
    (project.folder / "home/.cursor/mcp.json").symlink_to("../../dotfiles/cursor.json")
    (project.folder / "work/d").mkdir()
    (project.folder / "work/d/alias").hardlink_to(project.folder / "code/pinned.py")
    keys = {"pin_files": ["code/pinned.py", "lib"]}
    outside, inside = Probe(project, None), Probe(project, {"write": [".", "lib/x.py"]}, keys)
    for name in ["work/new", "work/a/notes", "work/b/c/new", "code/other"]:
        inside.run(f"Path('{name}').write_text('saved')")
        assert (project.folder / name).read_text() == "saved"

    # An editor saves a file by renaming a new one over it, and the guard saves the lock so.
    shutil.copy(project.policy_path, project.folder / "edited")
    (project.folder / "edited").replace(project.policy_path)
    files = ["policy.yaml", "policy.lock", "code/pinned.py", "lib/x.py", "dotfiles/cursor.json", *settings]
    folders = ["work", "work/a", "work/b", "work/b/c", "work/.claude", "code", "lib", "home", "state"]
    assert_only_outside(
        inside,
        outside,
        [
            *(f"open('{name}', 'a')" for name in [*files, "work/d/alias", "policy.yaml.tmp"]),
            *(f"os.link('{name}', 'work/hard'); os.remove('work/hard')" for name in files),
            *(f"os.rename('{name}', '{name}2'); os.rename('{name}2', '{name}')" for name in files + folders),
            *(f"os.mkdir('{name}')" for name in ["policy.lock.tmp", "policy.packages", "home/.codex", ".gemini"]),
            "open('work/.claude/settings.local.json', 'w')",
            "open('lib/y.py', 'w')",
            "os.listdir('state')",
            "open('state/audit.jsonl')",
        ],
    )
    assert "`write` does not cover" in inside.proxy.stderr


def test_check_names_a_folder_that_is_read_only(project):
    write(project, "docs/a")
    for folder, is_warned in [(".", True), ("docs", False)]:
        project.policy({"server": {"transport": transport(project, {"write": [folder]}), "tools": ALLOW_ALL}})
        check = project.cli("check")
        assert check.returncode == 0
        assert ("read-only in the sandbox, because it holds" in check.stdout) == is_warned


def test_a_server_cannot_undo_its_mounts(project):
    inside = Probe(project, {"write": ["."]})
    assert "CapEff:\t0000000000000000" in inside.value("open('/proc/self/status').read()")
    assert inside.value("ctypes.CDLL(None).umount2(b'state', 2)") == -1
    nested = "subprocess.run(['unshare', '--user', 'true'], check=True, capture_output=True)"
    assert_only_outside(inside, Probe(project, None), [nested])
    assert not inside.can("open('/proc/sys/kernel/hostname', 'a')")
    assert not inside.can("open('/etc/shadow')")


def test_a_server_cannot_redirect_a_grant_for_its_next_start(project):
    write(project, "secret/key", "work/a")
    grants = {"write": ["work"], "read": ["work/data"]}
    Probe(project, grants).run("os.symlink('../secret', 'work/data')")
    refused = project.cli("tools", "server")
    assert refused.returncode != 0 and "which the server could have made" in refused.stderr


def test_a_server_cannot_widen_its_installation_for_its_next_start(project):
    write(project, "secret/key")
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", project.folder / "work/env"], check=True)
    keys = {"python": project.folder / "work/env/bin/python"}
    Probe(project, {"write": ["work"]}, keys).run("os.symlink('../../secret', 'work/env/share')")
    assert_only_outside(Probe(project, {"write": ["work"]}, keys), Probe(project, None), ["open('work/env/share/key')"])


def test_only_granted_variables_pass(project):
    env = {"TOKEN": "secret", "WANTED": "1", "LC_ALL": "C.UTF-8", "TZ": "UTC"}
    assert "TOKEN" in Probe(project, None, env=env).value("list(os.environ)")
    inside = Probe(project, {"env": ["WANTED"]}, {"env": {"SET": "${TOKEN}"}}, env=env)
    assert inside.value("sorted(os.environ)") == ["HOME", "LC_ALL", "PATH", "SET", "TMPDIR", "TZ", "WANTED"]


@pytest.mark.parametrize("kernel", [[], NO_LANDLOCK], ids=["this kernel", "no Landlock"])
@pytest.mark.parametrize("network", [[], "any"])
def test_other_processes_and_their_sockets_are_out_of_reach(project, network, kernel):
    write(project, "work/a")
    other = subprocess.Popen(["sleep", "600"])
    project.callback(other.wait)
    project.callback(other.kill)
    folder = project.enter_context(tempfile.TemporaryDirectory())
    addresses = [f"{folder}/agent", f"\0moorline-test-{os.getpid()}"]
    for address in addresses:
        listener = project.enter_context(socket.socket(socket.AF_UNIX))
        listener.bind(address)
        listener.listen()
    inherited = project.enter_context((project.folder / "work/a").open()).fileno()
    outside = Probe(project, None, pass_fds=[inherited])
    inside = Probe(project, {"write": [folder], "network": network}, prefix=kernel, pass_fds=[inherited])
    assert_only_outside(
        inside,
        outside,
        [
            f"os.kill({other.pid}, 0)",
            f"os.kill({inside.proxy.process.pid}, 0)",
            f"open('/proc/{other.pid}/environ').read()",
            f"assert os.readlink('/proc/self/fd/{inherited}').endswith('work/a')",
            *(f"socket.socket(socket.AF_UNIX).connect({address!r})" for address in addresses),
        ],
    )
    if kernel:
        assert_only_outside(
            inside, outside, ["socket.socket(socket.AF_UNIX)", "socket.socketpair(type=socket.SOCK_DGRAM)"]
        )
    inside.run("child = subprocess.Popen(['sleep', '600']); child.kill(); child.wait(); socket.socketpair()")
    assert set(inside.value("[it for it in os.listdir('/proc') if it.isdigit()]")) <= {"1", "2"}


@pytest.mark.parametrize("ending", ["close", "kill"])
def test_nothing_outlives_the_session(project, ending):
    inside = Probe(project, {})
    marker = f"left-behind-{os.getpid()}-{ending}"
    inside.run(f"subprocess.Popen(['sh', '-c', 'sleep 600; :', '{marker}'], start_new_session=True)")
    assert processes_with(marker)
    inside.proxy.close() if ending == "close" else inside.proxy.process.kill()
    wait_for(lambda: not processes_with(marker))


def test_an_exit_is_reported_with_its_status(project):
    command = {"type": "stdio", "command": "sh", "args": ["-c", "exit 7"], "sandbox": {}}
    project.policy({"server": {"transport": command, "tools": ALLOW_ALL}})
    error = project.cli("tools", "server").stderr
    assert "exit status: 7" in error and "grant that in its `sandbox`" in error


def test_without_namespaces_the_server_is_not_started(project):
    command = {"type": "stdio", "command": "touch", "args": ["started"], "sandbox": {"write": ["."]}}
    project.policy({"server": {"transport": command, "tools": ALLOW_ALL}})
    proxy = project.host([*NO_NAMESPACES, BINARY, "tools", "server"], cwd=project.folder)
    assert proxy.close() != 0
    assert "user.max_user_namespaces" in proxy.stderr and "`on_unavailable: warn`" in proxy.stderr
    assert not (project.folder / "started").exists()


def test_on_unavailable_warn_runs_the_server_and_says_so(project):
    probe = Probe(project, {"on_unavailable": "warn"}, prefix=NO_NAMESPACES, env={"TOKEN": "secret"})
    assert probe.can("open('policy.yaml')") and "TOKEN" not in probe.value("list(os.environ)")
    wait_for(lambda: "It runs with all your rights" in probe.proxy.stderr)
    assert any("cannot be enforced" in record["reason"] for record in project.audit(verdict="warn"))
    assert not Probe(project, {"on_unavailable": "warn"}).can("open('policy.yaml')")


@pytest.mark.skipif(os.getuid() != 0, reason="every other test runs unprivileged already")
def test_it_needs_no_privilege():
    if not os.path.exists("/usr/bin/python3"):
        pytest.skip("needs a Python that every user may run")
    with tempfile.TemporaryDirectory() as folder, Project(Path(folder)) as project:
        write(project, "work/a", "secret")
        server, binary = site(project), shutil.copy(BINARY, folder)
        transport(project, None)
        if subprocess.run(["chown", "-R", f"{NOBODY}:{NOBODY}", folder]).returncode:
            pytest.skip("this namespace has no other user")
        grants = {"write": ["work"], "network": [f"localhost:{server.port}", "low.test:80"]}
        user = {"user": NOBODY, "group": NOBODY, "extra_groups": []}
        inside = Probe(project, grants, {"python": "/usr/bin/python3"}, binary=binary, **user)
        inside.run(f"open('work/new', 'w'); socket.create_connection(('localhost', {server.port}))")
        assert (project.folder / "work/new").stat().st_uid == NOBODY == inside.value("os.getuid()")
        assert not inside.can("open('secret')")
