"""Runs the crate's `features` example, which is the only code that turns text into the model's input."""

import json
import subprocess
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

CRATE = Path(__file__).resolve().parent.parent
MODEL = CRATE / "model"
# As in src/scorer.rs.
MIN_TOKENS = 3


@dataclass
class Request:
    """Some texts, and the definition and listing that they belong to."""

    texts: list[str]
    definition: Any = None
    siblings: list[str] = field(default_factory=list)


def ask(mode: str, requests: Sequence[Request]) -> list[list[Any]]:
    """For each request, the answer for each of its texts. The example describes the modes."""
    command = ["cargo", "run", "--quiet", "--package=moorline-classifier", "--example=features", mode]
    lines = "".join(json.dumps(vars(request)) + "\n" for request in requests)
    output = subprocess.run(command, cwd=CRATE, input=lines.encode(), stdout=subprocess.PIPE, check=True).stdout
    return [json.loads(line) for line in output.splitlines()]


def strings(value: Any) -> Iterator[str]:
    """Every string in a JSON value, object keys included."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, list):
        for item in value:
            yield from strings(item)
    elif isinstance(value, dict):
        for key, member in value.items():
            yield key
            yield from strings(member)
