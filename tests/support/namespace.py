"""Runs a test where it owns /etc/hosts and no packet can leave: in a mount and network namespace."""

import functools
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

HOSTS = "MOORLINE_TEST_HOSTS"
UNSHARE = ["unshare", "--mount", "--net", "--map-root-user"]
SET_UP = f"""
set -e
ip link set lo up
mount --bind "${HOSTS}" /etc/hosts
[ ! -e /etc/nsswitch.conf ] || mount --bind "${HOSTS}.nsswitch" /etc/nsswitch.conf
exec "$@"
"""


def inside(*command):
    with tempfile.TemporaryDirectory() as folder:
        hosts = Path(folder, "hosts")
        hosts.write_text("127.0.0.1 localhost\n")
        hosts.with_suffix(".nsswitch").write_text("hosts: files\npasswd: files\ngroup: files\n")
        env = {**os.environ, HOSTS: str(hosts)}
        return subprocess.run(
            [*UNSHARE, "sh", "-c", SET_UP, "sh", *command], env=env, capture_output=True, text=True, check=False
        )


@functools.cache
def permitted():
    try:
        return inside("true").returncode == 0
    except FileNotFoundError:
        return False


def isolated(test):
    """Makes `test` run itself again, under pytest, in the namespaces."""

    @functools.wraps(test)
    def run(*args, **kwargs):
        if HOSTS in os.environ:
            return test(*args, **kwargs)
        if not permitted():
            pytest.skip("this needs `unshare --mount --net` and `ip`, to change what a name resolves to")
        name = os.environ["PYTEST_CURRENT_TEST"].rsplit(" ", 1)[0].split("::", 1)[1]
        result = inside(sys.executable, "-m", "pytest", "-q", f"{test.__code__.co_filename}::{name}")
        assert result.returncode == 0 and "1 passed" in result.stdout, result.stdout + result.stderr
        return None

    return run


def point(name, *addresses):
    """Makes the system's resolver answer `name` with `addresses`."""
    hosts = Path(os.environ[HOSTS])
    others = [line for line in hosts.read_text().splitlines() if line.split()[1] != name]
    hosts.write_text("".join(f"{line}\n" for line in [*others, *(f"{address} {name}" for address in addresses)]))
