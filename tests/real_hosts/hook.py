"""Claude Code's hook for a question to the person: logs it to one file, and takes the next answer from another."""

import json
import sys
from pathlib import Path

questions, replies = map(Path, sys.argv[1:])
with questions.open("a") as log:
    print(json.dumps(json.load(sys.stdin)), file=log)
print(json.dumps(json.loads(replies.read_text())[len(questions.read_text().splitlines()) - 1]))
