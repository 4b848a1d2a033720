"""The new whole lines of files that are still being written, rotated or emptied."""

import io
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress

from runlane.model import jsontext
from runlane.model.errors import RunlaneError
from runlane.record.movable import open_movable
from runlane.sources.find import OnUnlisted, Source, find
from runlane.sources.pieces import Piece
from runlane.sources.storage import STDIN, os_errors
from runlane.sources.urls import is_url

_READ_BYTES = 1 << 20
_MARK_BYTES = 256


class Tail:
    """How far one file has been read."""

    def __init__(self, source: Source) -> None:
        self.source = source
        #: Where the whole lines end, how many they are, and their last bytes.
        self._offset, self._lines, self._mark = 0, 0, b""
        self._unended = b""
        self._stamp: tuple[int, int] | None = None
        self._file: io.FileIO | None = None
        self._was_read = False

    def is_stale_for(self, source: Source) -> bool:
        """Whether `source` is a new file that was given the number of this one, now deleted."""
        return self._file is None and source.path != self.source.path and not self._is_at(source.path)

    def has_changed(self, is_present: bool) -> bool:
        """Whether the file's size or time differs from when this was last asked."""
        if not (is_present or self._file):
            return False
        try:
            status = os.fstat(self._file.fileno()) if self._file else os.stat(self.source.path)
        except FileNotFoundError:
            return False
        before, self._stamp = self._stamp, (status.st_size, status.st_mtime_ns)
        return before != self._stamp

    def has_grown(self) -> bool:
        return self._file is not None and os.fstat(self._file.fileno()).st_size > self._offset + len(self._unended)

    def read(self, on_emptied: Callable[[], None]) -> Iterator[Piece]:
        """The lines that have been completed since the last read. The file stays open, to be followed if renamed."""
        is_first_read, self._was_read = not self._was_read, True
        with os_errors(self.source.name):
            file = self._file = self._file or io.FileIO(self.source.path, opener=open_movable)
            if not _holds(file, self._offset + len(self._unended), (self._mark + self._unended)[-_MARK_BYTES:]):
                if not _holds(file, self._offset, self._mark):
                    on_emptied()
                    self._offset, self._lines, self._mark = 0, 0, b""
                self._unended = b""
            file.seek(self._offset + len(self._unended))
            while data := file.read(max(_READ_BYTES, len(self._unended) // 4)):
                whole, newline, self._unended = (self._unended + data).rpartition(b"\n")
                if len(self._unended) > jsontext.ROW_LIMIT:
                    raise jsontext.row_too_large(self.source.name, self._lines + 1)
                if newline:
                    yield self._advance(whole + newline)
            if _is_whole_row(self._unended):
                row, self._unended = self._unended, b""
                yield Piece(self._advance(row).data + b"\n", [self._lines + 1])
        # Windows refuses to replace an open file, and one that has not yet grown in place may be saved that way.
        if is_first_read and sys.platform == "win32":
            self.close()

    def close(self) -> None:
        if self._file:
            self._file.close()
            self._file = None

    def _is_at(self, path: str) -> bool:
        with suppress(OSError), io.FileIO(path) as file:
            if _holds(file, self._offset, self._mark):
                self.source.path = path
                return True
        return False

    def _advance(self, data: bytes) -> Piece:
        first = self._lines + 1
        self._offset += len(data)
        self._lines += data.count(b"\n")
        self._mark = (self._mark + data[-_MARK_BYTES:])[-_MARK_BYTES:]
        return Piece(data, range(first, self._lines + 1))


def _is_whole_row(line: bytes) -> bool:
    """Some writers end a line only when they begin the next."""
    return line.rstrip().endswith(b"}") and jsontext.salvage(line)[1] is None


def _holds(file: io.FileIO, offset: int, last_bytes: bytes) -> bool:
    file.seek(offset - len(last_bytes))
    return file.read(len(last_bytes)) == last_bytes


def find_now(paths: Sequence[str], first_time: bool, on_unlisted: OnUnlisted = None) -> list[Source]:
    """The files there now. After the first time, a path may be missing, as it is in the middle of a rotation."""
    sources = []
    for path in paths:
        if path == STDIN or is_url(path):
            raise RunlaneError("only local files and folders can be followed", hint="pipe it to `runlane filter -`")
        try:
            sources += find([path], on_unlisted)
        except RunlaneError:
            if first_time and not any(sign in path for sign in "*?["):
                raise
    return [source for source in sources if source.size is not None]
