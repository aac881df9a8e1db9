"""The table of quirks, by id. Each module of this package holds the rows on one subject."""

import importlib
import os

QUIRKS = {}
for file in sorted(os.listdir(os.path.dirname(__file__))):
    if file.endswith(".py") and file != "__init__.py":
        for row in importlib.import_module(f"{__name__}.{file.removesuffix('.py')}").ROWS:
            assert row.id not in QUIRKS, f"two quirks have the id {row.id}"
            QUIRKS[row.id] = row
