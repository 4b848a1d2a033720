"""What the processes of one run share, in a temporary folder that only its user can read."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import msgspec

from runlane.capturing.early.state import NOTES
from runlane.record import locks

_TALLY_BYTES = 2048


class Tally(msgspec.Struct):
    #: The requests that a replay has met, and those of any run that a limit has let through.
    met: int = 0
    sent: int = 0
    spent_usd: float = 0.0
    #: The part of that which is for requests whose reply never ended.
    assumed_usd: float = 0.0
    #: Why the spend is not known, once a model has answered at a cost that nothing tells.
    unpriced: str | None = None


class Shared:
    """Each method raises OSError once the run has ended."""

    def __init__(self, folder: str) -> None:
        self.folder = folder

    def path(self, name: str) -> str:
        return os.path.join(self.folder, name)

    @contextmanager
    def tally(self) -> Iterator[Tally]:
        """The run's tally, to read and change while no other process can."""
        fd = os.open(self.path("tally"), os.O_RDWR | os.O_CREAT | locks.BINARY, 0o600)
        try:
            if not locks.lock_patiently(fd):
                raise OSError("the run's tally stays locked")
            os.lseek(fd, 0, os.SEEK_SET)
            tally = msgspec.json.decode(os.read(fd, _TALLY_BYTES) or b"{}", type=Tally)
            yield tally
            locks.write_at(fd, msgspec.json.encode(tally).ljust(_TALLY_BYTES), 0)  # one write, so no kill can tear it
        finally:
            with suppress(OSError):
                locks.unlock(fd)  # closing would not, if a child was forked meanwhile
            os.close(fd)

    def put(self, name: str, data: bytes = b"") -> bool:
        """Make a file. False if another thread or process has made it first."""
        try:
            with open(self.path(name), "xb") as file:
                file.write(data)
        except FileExistsError:
            return False
        return True

    def remove(self, name: str) -> None:
        with suppress(FileNotFoundError):
            os.unlink(self.path(name))

    def marked(self, kind: str) -> set[str]:
        """What follows `kind-` in the names of files. An empty file can be made on a full disk.

        `taken`: a recorded call that was answered. `lost`: a writer that lost rows. `left`: one that ended well, but
        with no exit hook. `stopped`: one that a signal's handler ended so. `worker`: one that a pool may end.
        """
        return {name.partition("-")[2] for name in os.listdir(self.folder) if name.startswith(f"{kind}-")}

    def get(self, name: str) -> bytes | None:
        try:
            with open(self.path(name), "rb") as file:
                return file.read()
        except FileNotFoundError:
            return None

    def notes(self, kind: str) -> list[str]:
        """The notes of a kind, in order.

        `log`: the path of a process's log. `own`: the size at its opening, and the path, of a log of the program's own.
        `blind`: a Python that lacks runlane. `sent`, `refused`: why a request was not recorded. `call`: a first call.
        `left`: the log of a writer that ended with no exit hook.
        """
        notes = []
        for line in (self.get(NOTES) or b"").split(b"\n")[:-1]:
            with suppress(ValueError):  # torn by a full disk
                notes.append(msgspec.json.decode(line))
        return [text for its_kind, text in notes if its_kind == kind]
