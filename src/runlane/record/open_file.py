"""Writes the hidden file of open steps, whose format `open_steps` describes."""

import os
import time
from collections import defaultdict
from contextlib import suppress
from zlib import crc32

from msgspec.json import encode

from runlane.record import locks
from runlane.record.logfile import LogFile
from runlane.record.open_steps import MARKER, SUFFIX, WriterState, hidden_files, read_writer, unlogged_rows

_STATE_BYTES = 1024

Slot = tuple[int, int]  # offset, and size as a power of two


def _record(value: object) -> bytes:
    body = encode(value)
    return b"".join((MARKER, encode(crc32(body)), b" ", body, b"\n"))


class OpenFile:
    """Not thread-safe. It is written with system calls: through a memory map, a full disk would be a fatal signal."""

    def __init__(self, log: LogFile, state: WriterState) -> None:
        folder, log_name = os.path.split(os.path.realpath(log.path))
        self._path = os.path.join(folder, f".{log_name}.{state.span_id}{SUFFIX}")
        self._state = state
        self._end = _STATE_BYTES
        self._wiped: defaultdict[int, list[Slot]] = defaultdict(list)
        # Slots whose steps have ended. The next step usually overwrites one, which saves a write to wipe it.
        self.released: defaultdict[int, list[Slot]] = defaultdict(list)
        self.fd = os.open(self._path, os.O_RDWR | os.O_CREAT | os.O_EXCL | locks.BINARY, 0o600)
        try:
            locks.lock_patiently(self.fd)
            self.beat(log.size())
        except OSError:
            self.remove()
            raise

    def put(self, step: tuple[object, ...]) -> Slot:
        record = _record(step)
        size = (len(record) | 255).bit_length()
        if free := self.released[size] or self._wiped[size]:
            slot = free.pop()
        else:
            slot = self._end, size
            self._end += 1 << size
        try:
            locks.write_at(self.fd, record, slot[0])
        except OSError:
            self.released[size].append(slot)
            raise
        return slot

    def beat(self, log_size: int) -> None:
        """Note that the writer is alive, and that no step listed here ended before `log_size`."""
        for size, slots in list(self.released.items()):
            while slots:
                slot = slots.pop()
                locks.write_at(self.fd, b" ", slot[0])
                self._wiped[size].append(slot)
        self._state.alive, self._state.logged_to = time.time(), log_size
        locks.write_at(self.fd, _record(self._state), 0)

    def remove(self) -> None:
        with suppress(OSError):
            os.ftruncate(self.fd, 0)  # a reader that has it open must not take the released lock for a death
        with suppress(OSError):
            os.close(self.fd)
        with suppress(OSError):
            os.unlink(self._path)


def adopt_leftovers(log: LogFile) -> None:
    """Move what dead writers left in their hidden files into the log itself."""
    for path in hidden_files(log.path):
        with suppress(OSError), log.locked():
            writer = read_writer(path)
            if writer is None or writer.running:
                continue
            if not log.created:  # whoever deleted the log meant to start afresh
                for row in unlogged_rows(log.path, [writer])[1]:
                    log.append_locked(encode(row) + b"\n")
            os.unlink(path)
