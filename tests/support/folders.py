"""Folders whose symbolic links give a file many paths."""

import os


def ladder(root, levels):
    """Each level links twice to the next, so the last has 2**levels paths. Returns its file."""
    for level in range(levels + 1):
        (root / f"{level:02}").mkdir(parents=True)
        (root / f"{level:02}/code.js").write_text(str(level))
    for level in range(levels):
        for name in "ab":
            (root / f"{level:02}/{name}").symlink_to(f"../{level + 1:02}")
    return root / f"{levels:02}/code.js"


def knot(root, count):
    """Each folder links twice to every other. Returns a file."""
    for one in range(count):
        (root / str(one)).mkdir(parents=True)
        (root / f"{one}/code.js").write_text(str(one))
        for other in set(range(count)) - {one}:
            for name in "ab":
                (root / f"{one}/{name}{other}").symlink_to(f"../{other}")
    return root / "0/code.js"


def oddments(root):
    """A few links of every kind. Returns a file."""
    (root / "lib/deep").mkdir(parents=True)
    (root / "empty").mkdir()
    for name in ("lib/a.js", "lib/deep/b.js", "lib.js", "Lib.js", "é.js"):
        (root / name).write_text(name, encoding="utf-8")
    links = {"lib64": "lib", "alias.js": "lib/a.js", "dangling": "nowhere", "self": "self", "lib/deep/up": "../.."}
    for name, target in links.items():
        (root / name).symlink_to(target)
    os.mkfifo(root / "pipe")
    return root / "lib/deep/b.js"
