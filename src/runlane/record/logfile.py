"""Appends whole lines to a file that other processes may be appending to as well."""

import os
import stat
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from runlane.record import locks
from runlane.record.movable import open_movable

_TAIL_BYTES = 4096


class LogFile:
    """Not thread-safe. Writes are unbuffered, so a line is safe from a kill once `append` returns."""

    def __init__(self, path: str, fsync: bool) -> None:
        self.path = path
        self._fsync = fsync
        self.is_shared = not locks.APPENDS_ATOMICALLY
        self._waits_for_lock = True
        self.open()

    def open(self) -> None:
        folder = os.path.dirname(self.path)
        self.created = not os.path.exists(self.path)
        if self.created:  # a device of Windows's has no folder
            os.makedirs(folder, exist_ok=True)
        self.regular = self.created or stat.S_ISREG(os.stat(self.path).st_mode)
        access = os.O_RDWR if self.regular else os.O_WRONLY
        self.fd = open_movable(self.path, access | os.O_APPEND | os.O_CREAT, 0o600)
        self._own_end = 0
        self._was_emptied = False
        self.size_at_open = self.size() if self.regular else 0
        if self._fsync and self.created:
            with suppress(OSError):  # Windows cannot open a folder
                folder_fd = os.open(folder, os.O_RDONLY)
                try:
                    os.fsync(folder_fd)
                finally:
                    os.close(folder_fd)

    def close(self) -> None:
        fd, self.fd = self.fd, -1
        with suppress(OSError):
            os.close(fd)

    def size(self) -> int:
        return os.lseek(self.fd, 0, os.SEEK_END)

    def last_line(self) -> bytes:
        """The last line, or only the end of a long one."""
        os.lseek(self.fd, max(self.size() - _TAIL_BYTES, 0), os.SEEK_SET)
        return os.read(self.fd, _TAIL_BYTES).rstrip().rpartition(b"\n")[2]

    def follow_rotation(self) -> bool:
        """If the file was renamed, deleted or emptied, let go of it and give True. The next line opens the path."""
        if self.fd < 0:
            return False
        with suppress(FileNotFoundError):
            own = os.fstat(self.fd)
            if os.path.samestat(os.stat(self.path), own) and own.st_size >= self._own_end and not self._was_emptied:
                return False
        self.close()
        return True

    def append(self, line: bytes) -> None:
        if self.fd < 0:
            self.open()
        if not self.regular:
            self._write(line)
        elif not self.is_shared and os.lseek(self.fd, 0, os.SEEK_END) == self._own_end:
            # The file still ends with our own last line, so there is no torn tail and nobody to wait for.
            written = os.write(self.fd, line)
            self._own_end += written if written == len(line) and not self._fsync else self._write(line, written)
        else:
            with self.locked():
                self.append_locked(line)

    def append_locked(self, line: bytes) -> None:
        size = self.size()
        self._was_emptied |= size < self._own_end
        self.is_shared |= size != (self._own_end or self.size_at_open)
        if self._is_torn(size):
            line = b"\n" + line
        self._own_end = size + self._write(line)

    @contextmanager
    def locked(self) -> Iterator[None]:
        # After one wait in vain, go on without: a wait for every row would stall the agent.
        held = self._waits_for_lock = self._waits_for_lock and locks.lock_patiently(self.fd)
        try:
            yield
        finally:
            if held:
                locks.unlock(self.fd)

    def _is_torn(self, size: int) -> bool:
        while size:
            os.lseek(self.fd, size - 1, os.SEEK_SET)
            if os.read(self.fd, 1) == b"\n":
                break
            time.sleep(0.02)  # a writer that has not noticed us yet takes no lock, and may be in mid-line
            before, size = size, self.size()
            if size == before:
                return True
        return False

    def _write(self, line: bytes, written: int = 0) -> int:
        """Write what is left of `line` after its first `written` bytes, and give its length."""
        while written < len(line):
            written += os.write(self.fd, line[written:])
        if self._fsync and self.regular:
            locks.sync(self.fd)
        return written
