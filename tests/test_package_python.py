"""What is particular to pinned Python packages."""

import base64
import json

import pytest
from support.packaged import Packaged
from support.sandbox import needs_sandbox


@pytest.fixture
def packaged(project):
    return Packaged(project, "uvx")


def pinned(packaged):
    return {package["name"]: package for package in json.loads(packaged.pin_path.read_text())["packages"]}


def test_extras_from_with_and_every_platform_are_pinned(packaged):
    index = packaged.registry
    for name in ("bonus", "plugin", "for-windows"):
        index.publish(name, "1.0.0")
    index.publish("dep", "1.0.0", tag="cp311-cp311-win_amd64")
    requires = ["bonus; extra == 'more'", "for-windows; sys_platform == 'win32'"]
    packaged.publish("1.5.0", script="serve", requires=requires)
    packaged.publish("2.0.0")
    packaged.launch("--from", "db[more]<2", "--with", "plugin", "serve", "-v", prefix=["uv", "tool", "run"])
    assert packaged.which() == "db-1.5.0 dep-1.0.0 -v"
    assert set(packaged.trace.split()) == {"bonus-1.0.0", "db-1.5.0", "dep-1.0.0", "plugin-1.0.0"}
    assert pinned(packaged)["for-windows"]["marker"] == "sys_platform == 'win32'"
    assert len(pinned(packaged)["dep"]["hashes"]) == 2


def test_an_index_that_serves_only_this_platform_gives_a_pin_that_says_so(packaged):
    packaged.publish("1.0.0", requires=["absent; sys_platform == 'win32'"])
    assert "holds only for" in packaged.call().stderr
    assert packaged.which() == "db-1.0.0 dep-1.0.0"
    pin = json.loads(packaged.pin_path.read_text())
    packaged.pin_path.write_text(json.dumps(pin | {"platform": "windows-x86_64"}))
    assert "holds only for `windows-x86_64`" in packaged.refusal(code=2)


def test_a_source_distribution_is_never_built(packaged):
    packaged.registry.publish_source("legacy", "1.0.0")
    packaged.publish("1.0.0", requires=["legacy"])
    error = packaged.refusal(code=2)
    assert "source distribution" in error and "legacy" in error
    assert packaged.trace == "" and not packaged.pin_path.exists()


def test_installing_runs_no_code_of_a_package(packaged):
    packaged.launch("--from", "db", "absent")
    assert "which has `db`" in packaged.refusal(code=2)
    assert len(packaged.installations) == 1 and packaged.trace == ""


@pytest.mark.parametrize("launcher", ["uvx", "pipx"])
def test_a_private_index_keeps_working_and_its_password_reaches_no_file_or_error(project, launcher):
    packaged = Packaged(project, launcher)
    index = packaged.registry
    index.authorization = "Basic " + base64.b64encode(b"me:sesame-0123").decode()
    url = f"http://me:sesame-0123@{index.address}/"
    del project.env["UV_INDEX_URL"], project.env["PIP_INDEX_URL"]
    if launcher == "uvx":
        project.env["UV_INDEX_URL"] = url
        # As for `uvx`, the settings of the project that it starts in do not count.
        (project.folder / "uv.toml").write_text("no-index = true\n")
    else:
        (project.folder / "pip.conf").write_text(f"[global]\nindex-url = {url}\n")
        project.env["PIP_CONFIG_FILE"] = str(project.folder / "pip.conf")
    assert packaged.which() == "db-1.0.0 dep-1.0.0"
    assert "platform" not in json.loads(packaged.pin_path.read_text())
    stored = [packaged.pin_path, *(path for path in project.state.rglob("*") if path.is_file())]
    assert not [path for path in stored if b"sesame" in path.read_bytes()]

    packaged.move_to_another_machine()
    index.authorization = "Basic rotated"
    assert "sesame" not in packaged.refusal(code=1)


@needs_sandbox
def test_a_pinned_package_runs_in_a_sandbox(packaged):
    packaged.launch("db", sandbox={})
    assert packaged.which() == "db-1.0.0 dep-1.0.0"
    assert packaged.trace == ""
