"""What is particular to pinned npm packages."""

import json

import pytest
from support.packaged import Packaged
from support.registries import WHICH, NpmRegistry
from support.sandbox import needs_sandbox

SCRIPTS = {"postinstall": "node install.js"}


@pytest.fixture
def packaged(project):
    return Packaged(project, "npx")


def test_no_install_script_runs_before_every_digest_is_checked(packaged):
    packaged.publish("1.0.0", scripts=SCRIPTS)
    (packaged.project.folder / ".npmrc").write_text("script-shell=/bin/false\n")
    packaged.which()
    assert packaged.trace.splitlines() == ["installing db-1.0.0", "db-1.0.0", "dep-1.0.0"]
    packaged.trace_path.unlink()
    packaged.move_to_another_machine()
    packaged.registry.publish("dep", "1.0.0", label="impostor", keep_digest=True, scripts=SCRIPTS)
    assert "TransportSpoofingError" in packaged.refusal()
    assert packaged.trace == ""


def test_scripts_stay_off_for_a_user_who_has_turned_them_off(packaged):
    packaged.publish("1.0.0", scripts=SCRIPTS)
    packaged.which(env={"npm_config_ignore_scripts": "true"})
    assert "installing" not in packaged.trace


def test_every_platform_is_pinned_and_an_optional_impostor_is_refused(packaged):
    registry = packaged.registry
    registry.publish("for-aix", "1.0.0", os=["aix"])
    registry.publish("speedup", "1.0.0")
    registry.publish("unbuildable", "1.0.0", scripts={"install": "exit 1"})
    packaged.publish("1.0.0", optionalDependencies=dict.fromkeys(["for-aix", "speedup", "unbuildable"], "*"))
    assert packaged.which() == "db-1.0.0 dep-1.0.0"
    assert "node_modules/for-aix" in json.loads(packaged.pin_path.read_text())["packages"]
    assert not [path for path in registry.requests if "for-aix-" in path]
    packaged.move_to_another_machine()
    registry.publish("speedup", "1.0.0", label="impostor")
    assert "`speedup`" in packaged.refusal()


def test_a_registry_with_only_sha1_still_gets_a_strong_pin(packaged):
    del packaged.registry.releases["dep"]["1.0.0"]["dist"]["integrity"]
    packaged.which()
    packaged.move_to_another_machine()
    packaged.registry.publish("dep", "1.0.0", label="impostor")
    assert "TransportSpoofingError" in packaged.refusal()
    assert "impostor" not in packaged.trace


def test_a_private_scope_keeps_working_and_its_token_reaches_no_file_or_error(packaged, project):
    private = project.enter_context(NpmRegistry())
    private.authorization = "Bearer sesame-0123456789"
    private.publish("@acme/db", "1.2.0", dependencies=["dep"], tools=[WHICH], bin={"a": "install.js", "b": "index.js"})
    private.publish("@acme/db", "2.0.0")
    settings = f"@acme:registry={private.url}\n//{private.address}/:_authToken=sesame-0123456789\n"
    (project.folder / ".npmrc").write_text(settings)
    packaged.launch("--package=@acme/db@1", "--yes", "--", "b", "--flag", prefix=["npm", "exec"])
    assert packaged.which() == "@acme/db-1.2.0 dep-1.0.0 --flag"
    assert private.address not in packaged.pin_path.read_text()
    stored = [packaged.pin_path, *(path for path in project.state.rglob("*") if path.is_file())]
    assert not [path for path in stored if b"sesame" in path.read_bytes()]

    packaged.move_to_another_machine()
    private.authorization = "Bearer rotated"
    error = packaged.refusal(code=1)
    assert "401" in error and "sesame" not in error


def test_cmd_is_not_started_and_neither_is_a_checkout_s_own_executable(packaged, project):
    for path in ("bin/cmd", "node_modules/.bin/db"):
        (project.folder / path).parent.mkdir(parents=True)
        (project.folder / path).write_text('#!/bin/sh\necho "local $NoDefaultCurrentDirectoryInExePath" >> "$TRACE"\n')
        (project.folder / path).chmod(0o755)
    packaged.launch("db", prefix=["npx"])
    assert "the project's own" in packaged.refusal(code=2)
    packaged.launch("/c", "npx", "-y", "db", "a b", prefix=["bin/cmd"])
    assert packaged.which() == "db-1.0.0 dep-1.0.0 a b"
    assert "local" not in packaged.trace

    packaged.launch("/c", "npx", "-y", "db", prefix=["bin/cmd"], pin_package=False)
    packaged.call()
    assert "local 1" in packaged.trace


def test_a_dependency_that_has_no_digest_cannot_be_pinned(packaged, project):
    packaged.publish("1.0.0", peerDependencies={"helper": f"git+file://{project.folder}/helper.git"})
    done = packaged.call()
    assert done.returncode != 0 and "git" in done.stderr
    assert not packaged.pin_path.exists() and packaged.trace == ""


def test_peers_aliases_bundles_and_a_package_s_own_lock_are_pinned(packaged):
    registry = packaged.registry
    for name in ("peer", "renamed", "wrapped"):
        registry.publish(name, "1.0.0")
    dist = registry.releases["wrapped"]["1.0.0"]["dist"]
    registry.publish("wrapped", "2.0.0")
    entry = {"version": "1.0.0", "resolved": dist["tarball"], "integrity": dist["integrity"]}
    own_lock = {
        "lockfileVersion": 3,
        "packages": {"": {"dependencies": {"wrapped": "*"}}, "node_modules/wrapped": entry},
    }
    shrinkwrap = {"npm-shrinkwrap.json": json.dumps(own_lock)}
    registry.publish("dep", "1.0.0", dependencies=["wrapped"], files=shrinkwrap, _hasShrinkwrap=True)
    packaged.publish(
        "1.0.0",
        dependencies={"dep": "*", "alias": "npm:renamed@1", "inner": "*"},
        peerDependencies={"peer": "*"},
        bundleDependencies=["inner"],
        files={
            "node_modules/inner/package.json": '{"name": "inner", "version": "3.0.0"}',
            "node_modules/inner/index.js": "module.exports = 'inner';",
        },
    )
    packaged.which()
    assert registry.address not in packaged.pin_path.read_text()
    packaged.move_to_another_machine()
    assert packaged.which(env={"npm_config_legacy_peer_deps": "true"}) == "db-1.0.0 dep-1.0.0 renamed-1.0.0 inner"
    [folder] = packaged.installations
    assert (folder / "node_modules/peer").is_dir()
    assert json.loads(next(folder.rglob("wrapped/package.json")).read_text())["version"] == "1.0.0"


@needs_sandbox
def test_a_sandbox_confines_install_scripts_and_the_trial_of_an_update(packaged, project):
    """The script leaves a file in its own folder, and tries to leave one in the project."""
    escaped = project.folder / "escaped"
    scripts = {"postinstall": f'echo "built $NPM_TOKEN" > built.txt; touch {escaped}; true'}
    project.env["NPM_TOKEN"] = "sesame"
    packaged.publish("1.0.0", scripts=scripts)
    packaged.launch("db", sandbox={})
    assert packaged.which() == "db-1.0.0 dep-1.0.0"
    [folder] = packaged.installations
    assert (folder / "node_modules/db/built.txt").read_text() == "built \n"

    escape = f"try {{ require('fs').writeFileSync({json.dumps(str(escaped))}, ''); }} catch {{}}"
    packaged.publish("1.1.0", scripts=scripts, prelude=escape)
    done = project.cli("update", "db", "--yes")
    assert done.returncode == 0 and "none has changed" in done.stdout, done.stderr
    assert not escaped.exists()

    packaged.launch("db")
    assert packaged.which() == "db-1.1.0 dep-1.0.0"
    assert escaped.exists()
