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
class Engine:
    def __new__(cls, settings: object, origin: Origin | None, detached: bool) -> Engine:
        """Begins to open `origin`. If `detached`, nothing is opened, and the caller plays the server."""
    @property
    def life(self) -> Port:
        """Gives one message when the session is open, and ends when the server is gone. A message closes it."""
    @property
    def client(self) -> Port:
        """Messages from and to the client."""
    @property
    def server(self) -> Port:
        """Messages from and to the server, if detached."""
    def failure(self) -> tuple[str, str] | None:
        """The class name and the message of the error that ended the session."""
