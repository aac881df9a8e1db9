from os import PathLike
from typing import final

VERSION: str

def main(args: list[str], program: str) -> int: ...

@final
class Origin:
    @staticmethod
    def stdio(command: str, args: list[str], env: dict[str, str], cwd: str | PathLike[str] | None) -> Origin: ...
    @staticmethod
    def remote(url: str, headers: dict[str, str], pin_dns: bool, sse: bool) -> Origin: ...

@final
class Port:
    def fileno(self) -> int:
        """A socket that becomes readable once `receive`, having given None, has more to say."""
    def send(self, message: bytes) -> bool:
        """False if there is no room yet. Raises EOFError once the session is over."""
    def receive(self) -> bytes | None:
        """None if there is no message yet. Raises EOFError after the last one."""

@final
class Failure:
    def get(self) -> tuple[str, str] | None:
        """The class name and the message of the error that ended the session."""

def start(settings: object, origin: Origin | None, detached: bool) -> tuple[Failure, Port, Port, Port]:
    """Begins to open `origin`. If `detached`, nothing is opened, and the caller plays the server.

    The first port gives one message when the session is open, and ends when the server is gone; a message closes
    it. The second is the client's, and the third the server's, if detached.
    """
