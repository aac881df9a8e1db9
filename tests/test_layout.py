"""The list by which the linker groups the functions of a call."""

import re
from pathlib import Path

import pytest
from support import BINARY, ROOT


def test_the_hot_functions_still_exist():
    listed = (ROOT / "crates/moorline-layout/hot-functions.txt").read_text().split()
    own = {name.encode() for name in listed if re.match(r"_ZN\d+moorline", name)}
    built = set(re.findall(rb"_ZN\d+moorline[\w$.]+?17h(?=[0-9a-f]{16}E)", Path(BINARY).read_bytes()))
    if not built:
        pytest.skip("The command has no symbols in the form that the list has.")
    assert len(own & built) > 0.9 * len(own) > 100, "Run scripts/list-hot-functions."
