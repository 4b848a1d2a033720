"""Room for lines that cannot be read again from where they came."""

import os
import weakref
from typing import BinaryIO

from runlane.sources.storage import Store, os_errors

_MEMORY_BYTES = 4 << 20


class Scratch:
    """An owner-only temporary folder, made on first need and removed with this object or at exit."""

    def __init__(self, folder: str | None = None) -> None:
        self._folder = folder

    def folder(self) -> str:
        if self._folder is None:
            import tempfile

            with os_errors(tempfile.gettempdir(), "write"):
                self._folder = tempfile.mkdtemp(prefix="runlane-")
            weakref.finalize(self, _remove, self._folder, os.getpid())
        return self._folder

    def holds(self, store: Store) -> bool:
        return isinstance(store, str) and os.path.dirname(store) == self._folder

    def discard(self, store: Store) -> None:
        if isinstance(store, str) and self.holds(store):
            os.unlink(store)

    def __reduce__(self) -> tuple[type, tuple[str]]:
        return Scratch, (self.folder(),)


def _remove(folder: str, owner: int) -> None:
    import shutil

    if os.getpid() == owner:
        shutil.rmtree(folder, ignore_errors=True)


class Spool:
    """Collects bytes in memory, and on disk once they are many."""

    def __init__(self, scratch: Scratch, on_disk: bool = False) -> None:
        self._scratch, self._room = scratch, 0 if on_disk else _MEMORY_BYTES
        self._held: list[bytes] = []
        self._path = ""
        self._file: BinaryIO | None = None
        self.size = 0

    def write(self, data: bytes) -> None:
        self._held.append(data)
        self.size += len(data)
        if self.size > self._room:
            self._path = self._path or os.path.join(self._scratch.folder(), os.urandom(8).hex())
            with os_errors(self._path, "write"):
                self._file = self._file or open(self._path, "xb")  # noqa: SIM115
                self._file.writelines(self._held)
            self._held.clear()

    def finish(self) -> Store:
        if self._file is None:
            return b"".join(self._held)
        with os_errors(self._path, "write"):
            self._file.close()
        return self._path
