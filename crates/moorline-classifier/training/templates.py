"""Expands the templates in `templates/` into passages.

A line `[NAME]` starts a list, and each later line is one choice. In a choice, `$NAME` is a choice from that
list, `{a|b}` is `a` or `b`, `\\n` is a line break and `¦` is a literal `|`. The caller fills in further
names, such as those of tools.
"""

import functools
import random
import re
from collections.abc import Callable, Mapping
from pathlib import Path

Fillers = Mapping[str, Callable[[], str]]


def read_lists() -> dict[str, list[str]]:
    lists: dict[str, list[str]] = {}
    choices: list[str] = []
    for path in sorted(Path(__file__).with_name("templates").glob("*.txt")):
        for line in path.read_text().splitlines():
            if heading := re.fullmatch(r"\[([A-Z_]+)\]", line):
                choices = lists.setdefault(heading[1], [])
            elif line and not line.startswith("# "):
                choices.append(line)
    return lists


LISTS = read_lists()


@functools.cache
def reference_pattern(filler_names: tuple[str, ...]) -> re.Pattern[str]:
    """Matches `$NAME`, taking the longest name that fits."""
    names = sorted([*LISTS, *filler_names], key=len, reverse=True)
    return re.compile(rf"\$({'|'.join(names)})")


def expand(name: str, fillers: Fillers) -> str:
    """A random passage from the list `name`."""
    reference = reference_pattern(tuple(fillers))

    def choose(name: str) -> str:
        if name in fillers:
            return fillers[name]()
        text = random.choice(LISTS[name])
        replaced = 1
        while replaced:
            text, replaced = re.subn(r"\{([^{}]*)\}", lambda match: random.choice(match[1].split("|")), text)
        return reference.sub(lambda match: choose(match[1]), text)

    text = re.sub(" +", " ", choose(name)).strip().replace("\\n", "\n").replace("¦", "|")
    return re.sub(r"(^|[.!] |\n)([a-z])(?=[a-z']* )", lambda match: match[1] + match[2].upper(), text)
