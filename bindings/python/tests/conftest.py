"""Tests the package as it is in the checkout, with the extension that `cargo build --workspace` made."""

import os
import shutil
import sys
import tempfile
from pathlib import Path

import pytest

PACKAGE = Path(__file__).resolve().parents[1]
ROOT = PACKAGE.parents[1]

site = tempfile.TemporaryDirectory()
for name in ("moorline", "_moorline"):
    shutil.copytree(PACKAGE / name, Path(site.name, name))
library = "libmoorline_python.dylib" if sys.platform == "darwin" else "libmoorline_python.so"
Path(site.name, "_moorline/native.abi3.so").symlink_to(ROOT / "target/debug" / library)
sys.path[:0] = [site.name, str(ROOT / "tests")]

from support import Project


def pytest_unconfigure():
    site.cleanup()


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
def project(tmp_path, monkeypatch):
    with Project(tmp_path) as project:
        for name, value in project.env.items():
            monkeypatch.setenv(name, value)
        project.env["PYTHONPATH"] = os.pathsep.join([site.name, str(ROOT / "tests"), str(PACKAGE / "tests")])
        yield project
