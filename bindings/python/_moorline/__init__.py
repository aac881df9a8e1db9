"""The extension module and the `moorline` command.

They stand apart from the package `moorline` so that the command starts without importing the MCP SDK.
"""

import os
import signal
import sys

from . import native

if sys.platform != "win32":
    os.register_at_fork(
        before=native.before_fork,
        after_in_parent=native.after_fork_in_parent,
        after_in_child=native.after_fork_in_child,
    )


def main() -> int:
    # Python's handler would only set a flag, which nothing reads until the command returns.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    program = os.path.abspath(sys.argv[0])
    # The launcher on Windows takes `.exe` off its own name.
    if sys.platform == "win32" and not program.endswith(".exe"):
        program += ".exe"
    return native.main(["moorline", *sys.argv[1:]], program)
