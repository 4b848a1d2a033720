"""The two things that differ between systems: locking a file, and reading or writing at an offset."""

import os
import sys
import time
from contextlib import suppress

# Without this, Windows rewrites line ends.
BINARY: int = getattr(os, "O_BINARY", 0)

if sys.platform == "win32":
    import msvcrt

    APPENDS_ATOMICALLY = False
    _LOCKED_BYTE = 2**40  # Windows locks forbid reading, so lock a byte far past the data

    def try_lock(fd: int, shared: bool = False) -> bool:
        os.lseek(fd, _LOCKED_BYTE, os.SEEK_SET)
        try:
            msvcrt.locking(fd, msvcrt.LK_NBLCK, 1)
        except PermissionError:
            return False
        return True

    def unlock(fd: int) -> None:
        os.lseek(fd, _LOCKED_BYTE, os.SEEK_SET)
        msvcrt.locking(fd, msvcrt.LK_UNLCK, 1)

    def write_at(fd: int, data: bytes, offset: int, /) -> int:
        os.lseek(fd, offset, os.SEEK_SET)
        return os.write(fd, data)

else:
    import fcntl

    APPENDS_ATOMICALLY = True
    write_at = os.pwrite

    def try_lock(fd: int, shared: bool = False) -> bool:
        """False if someone else holds the lock; OSError if the file system has none."""
        try:
            fcntl.flock(fd, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        return True

    def unlock(fd: int) -> None:
        fcntl.flock(fd, fcntl.LOCK_UN)


def lock_patiently(fd: int) -> bool:
    """Wait up to two seconds: a stopped process that holds the lock must not hang the agent."""
    deadline = time.monotonic() + 2
    try:
        while not try_lock(fd):
            if time.monotonic() > deadline:
                return False
            time.sleep(0.0005)
    except OSError:
        return False
    return True


def sync(fd: int) -> None:
    os.fsync(fd)
    if sys.platform == "darwin":
        # There, fsync leaves the data in the drive's cache. A network share refuses to do more.
        with suppress(OSError):
            fcntl.fcntl(fd, fcntl.F_FULLFSYNC)
