"""Whether a hidden file belongs to a log. The name does not settle it: logs are renamed, compressed and replaced."""

import os
from collections.abc import Callable, Iterator
from functools import cached_property
from zlib import crc32

import msgspec

from runlane.model.endings import mark_on
from runlane.model.jsontext import ROW_LIMIT
from runlane.record.open_records import HiddenFile, LogStart

#: Enough to hold a time in microseconds or a random id.
START_BYTES = 256

#: Takes a path, and gives the lines inside if the file is compressed, or else None.
Unpack = Callable[[str], Iterator[bytes] | None]


def log_start(fd: int) -> LogStart:
    os.lseek(fd, 0, os.SEEK_SET)
    start = os.read(fd, START_BYTES)
    return LogStart(len(start), crc32(start), os.fstat(fd).st_ino)


class _Timed(msgspec.Struct):
    started_at: float = 0
    ts: float = 0


class FoundLog:
    """A file that may be the log of a hidden file. It is read only as far as needed, and may raise OSError."""

    def __init__(self, path: str, unpack: Unpack | None = None) -> None:
        self.path, self._unpack = path, unpack

    def unpacked(self) -> Iterator[bytes] | None:
        return self._unpack(self.path) if self._unpack else None

    def owns(self, writer: HiddenFile, written_as: str) -> bool:
        """Whether `writer` wrote to this file, which it knew by the name `written_as`."""
        start, mark = writer.state.log_start, writer.state.mark
        name = os.path.basename(os.path.realpath(self.path))
        if start is None or mark is None:
            return name == written_as and not self._began_after(writer.state.alive)
        if writer.running and name == written_as:
            return True  # its next row goes to whichever file has that name
        if start.length:
            return crc32(self._start[: start.length]) == start.checksum
        if self._start:
            first = mark_on(self._first_line)
            # A kill can tear the first row, and then only the name is left to go by.
            return first.writer == mark.writer if first else name == written_as and not self._first_line.endswith(b"\n")
        return written_as in (name, os.path.splitext(name)[0]) or os.stat(self.path).st_ino == start.inode

    def _began_after(self, time: float) -> bool:
        """Whether this is a format 2 log whose first row is later than `time`."""
        if mark_on(self._first_line) is None:
            return False
        try:
            first = msgspec.json.decode(self._first_line, type=_Timed)
        except ValueError:
            return False
        return (first.started_at or first.ts) > time

    @cached_property
    def _start(self) -> bytes:
        if (lines := self.unpacked()) is None:
            with open(self.path, "rb") as file:
                return file.read(START_BYTES)
        start = b""
        while len(start) < START_BYTES and (line := next(lines, b"")):
            start += line
        return start

    @cached_property
    def _first_line(self) -> bytes:
        if (lines := self.unpacked()) is not None:
            return next(lines, b"")
        with open(self.path, "rb") as file:
            return file.readline(ROW_LIMIT)
