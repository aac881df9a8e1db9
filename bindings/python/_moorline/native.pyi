from os import PathLike
from typing import TypeAlias, final

VERSION: str

# The name of a class in `moorline.errors`, and a message.
_Failure: TypeAlias = tuple[str, str]

def main(args: list[str], program: str) -> int: ...

@final
class Origin:
    @staticmethod
    def stdio(command: str, args: list[str], env: dict[str, str], cwd: str | PathLike[str] | None) -> Origin: ...
    @staticmethod
    def remote(url: str, headers: dict[str, str], pin_dns: bool, sse: bool) -> Origin: ...

@final
class Decisions:
    """The queue of one session's audit records. It does not keep the session alive."""

    def fileno(self) -> int:
        """A descriptor that becomes readable once `receive` may have another answer."""
    def receive(self) -> str | None:
        """The next record as JSON, or None if there is none yet. After the last, it raises EOFError."""

@final
class Session:
    """No method blocks. Those that need a running session raise EOFError once it is over, and in a forked child."""

    def __new__(
        cls,
        settings: object,
        origin: Origin | None,
        attached: bool,
        stateless_needs: str | None,
        decisions: Decisions | None,
    ) -> Session:
        """Begins to open `origin`. If `attached`, nothing is opened, and the caller has the server's transport."""
    def fileno(self) -> int:
        """A descriptor that becomes readable once `is_open` or `receive` may have another answer."""
    def is_open(self) -> bool:
        """Whether the origin has been checked, and the server started or resolved."""
    def receive(self) -> tuple[bool, bytes] | None:
        """Whether the next message is for the server, and that message. None if there is none yet."""
    def send(self, message: bytes) -> bool:
        """Queues a message from the client. False if there is no room yet."""
    def feed(self, message: bytes) -> bool:
        """Queues a message from an attached server. False if there is no room yet."""
    def adopt(self, handshake: bytes) -> None:
        """Shows the guard a handshake that is over. Its reply comes as a message for the client."""
    def tries_stateless(self) -> bool:
        """Whether the era to try now is the stateless one."""
    def fall_back(self, client_error: str) -> _Failure | None:
        """After a failed handshake: the error to raise, or None if there is another era to try."""
    def failure(self) -> _Failure | None:
        """The error that ended the session."""
    def close(self) -> None: ...
    def is_closed(self) -> bool:
        """Whether the server's processes are gone."""

def guard_error(error: str) -> _Failure | None:
    """The guard's error that the `error` member of a reply reports, unless it is the server's own."""

def before_fork() -> None: ...
def after_fork_in_parent() -> None: ...
def after_fork_in_child() -> None: ...
