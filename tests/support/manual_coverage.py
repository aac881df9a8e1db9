"""Says what runs each command of the manual: the reader of test_manual_commands.py, a step of CI, or nothing."""

import re
from typing import NamedTuple

from . import ROOT

# The reader runs `moorline`, and the shell commands that a page needs around it.
READERS_PROGRAMS = {"moorline", "cat", "cd", "export", "git", "mkdir", "source"}


class Step(NamedTuple):
    """CI reaches `script`, and `line` is the text in `file` that does what the manual's command does."""

    script: str
    line: str
    file: str | None = None


INSTALL_PAGE = Step("scripts/test-release", 'PAGES["install.md"]', "tests/release/test_install_page.py")

# Each key is a pattern for a whole command. A script that CI runs needs no row.
RUN_BY_CI = {
    "moorline demo": Step("scripts/test", 'project.cli("demo"', "tests/test_demo.py"),
    "cargo install --locked --path (PATH/)?crates/moorline-cli": Step(
        "scripts/test-install", "--path crates/moorline-cli"
    ),
    "cargo install --locked --git URL moorline-cli": Step(
        "scripts/test-install", '--git "file://$checkout" moorline-cli'
    ),
    "(sha256sum --check|tar -xzf|install -D|npm install --global) .*": INSTALL_PAGE,
    r"pip install moorline-\S+\.whl": Step("scripts/test-release", 'package("*.whl")', "tests/release/conftest.py"),
    r"npm install \./moorline-\S+\.tgz": Step("scripts/test-release", 'package("*.tgz")', "tests/release/conftest.py"),
    "pip install PATH": Step("scripts/test-install-python", 'pip wheel --no-deps "$checkout"'),
    r"pip install git\+\S+": Step("scripts/test-install-python", 'pip install "git+file://'),
    "python bindings/python/examples/client.py": Step("scripts/test-install-python", "examples/client.py"),
    r"npm install git\+\S+( @modelcontextprotocol/client)?": Step(
        "bindings/node/test/install", '"git+file://$checkout" client'
    ),
    "python examples/with_openai_agents.py": Step(
        "scripts/test-hosts", "with_openai_agents.py", "tests/real_hosts/test_frameworks.py"
    ),
    "(cargo build && )?.peers/py2/bin/pytest tests/.*": Step("scripts/test", ".peers/py2/bin/pytest tests"),
    "cargo test --workspace --test properties": Step("scripts/test", "cargo test --locked --workspace"),
}

# Each value is the reason.
NOT_RUN = {
    "scripts/bench.*": "A benchmark needs an optimised build and an idle machine.",
    "scripts/list-hot-functions.*": "It needs an optimised build and valgrind, and rewrites the list.",
    "scripts/measure-poisoning .*": "It needs the corpus, which is not in the repository.",
    "(pip|python) .*crates/moorline-classifier/training/.*": "Training needs that corpus too, and rewrites the model.",
    "scripts/fuzz.*|PROPTEST_CASES=.*": "A search for new failures takes minutes or hours.",
    "cargo add .*|npm install --install-links PATH": "Each would cost CI one more build of the whole workspace.",
    "npm version .*": "It changes the project's version.",
    "RECORD_QUIRKS=1 .*": "It rewrites the record that the suite compares with.",
}


def program_of(command):
    return next(word for word in command.text.split() if not re.match(r"\w+=", word))


def is_run_by_reader(command):
    return program_of(command) in READERS_PROGRAMS and not rows_for(command)


def rows_for(command):
    return [pattern for pattern in RUN_BY_CI | NOT_RUN if re.fullmatch(pattern, command.text)]


def code_of(path):
    return re.sub(r"(?m)^\s*#.*", "", (ROOT / path).read_text())


def scripts_of_ci():
    """`.ci/run`, and each script that it reaches."""
    found = [".ci/run"]
    for script in found:
        named = re.findall(r"(?:scripts|bindings/node/test)/[\w-]+(?![\w./-])", code_of(script))
        found.extend(path for path in dict.fromkeys(named) if path not in found and (ROOT / path).is_file())
    return found


def is_covered(command):
    return is_run_by_reader(command) or program_of(command) in scripts_of_ci() or bool(rows_for(command))
