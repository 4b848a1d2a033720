"""Writes the hidden file of open steps, whose format `open_records` describes, and clears away those of the dead."""

import os
import time
from collections import Counter, defaultdict
from collections.abc import Callable
from contextlib import suppress

from msgspec import convert
from msgspec.json import encode
from msgspec.structs import replace

from runlane.model.endings import KEY, Mark, mark_on
from runlane.record import locks
from runlane.record.log_identity import FoundLog, log_start
from runlane.record.logfile import LogFile
from runlane.record.marks import mark_row
from runlane.record.open_records import SUFFIX, WriterState, encode_record, read_writer
from runlane.record.open_steps import Row, hidden_files, unlogged_rows

_STATE_BYTES = 4096

Slot = tuple[int, int]  # offset, and size as a power of two

#: By the log's path, how many hidden files this process holds.
_held: Counter[str] = Counter()


class OpenFile:
    """Not thread-safe. It is written with system calls: through a memory map, a full disk would be a fatal signal."""

    def __init__(self, log: LogFile, state: WriterState, mark: Mark) -> None:
        folder, log_name = os.path.split(os.path.realpath(log.path))
        self._path = os.path.join(folder, f".{log_name}.{state.span_id}{SUFFIX}")
        self._log, self._state = log, state
        self._end = _STATE_BYTES
        self._wiped: defaultdict[int, list[Slot]] = defaultdict(list)
        # Slots whose steps have ended. The next step usually overwrites one, which saves a write to wipe it.
        self.released: defaultdict[int, list[Slot]] = defaultdict(list)
        self._fd = os.open(self._path, os.O_RDWR | os.O_CREAT | os.O_EXCL | locks.BINARY, 0o600)
        _held[log.path] += 1
        try:
            #: Without the lock, only a steady heartbeat shows that the writer is alive.
            self.is_locked = locks.lock_patiently(self._fd)
            self.beat(mark)
        except OSError:
            self.remove()
            raise

    def put(self, step: tuple[object, ...]) -> Slot:
        record = encode_record(step)
        size = (len(record) | 255).bit_length()
        if free := self.released[size] or self._wiped[size]:
            slot = free.pop()
        else:
            slot = self._end, size
            self._end += 1 << size
        try:
            locks.write_at(self._fd, record, slot[0])
        except OSError:
            self.released[size].append(slot)
            raise
        return slot

    def beat(self, mark: Mark, is_owed: bool = False) -> None:
        """Note that the writer is alive, its latest mark, and that no step listed here is in the log so far."""
        for size, slots in list(self.released.items()):
            while slots:
                slot = slots.pop()
                locks.write_at(self._fd, b" ", slot[0])
                self._wiped[size].append(slot)
        state = self._state
        state.alive, state.mark, state.owes_mark = time.time(), mark, is_owed
        if self._log.fd >= 0:
            state.logged_to, state.log_start = self._log.size(), log_start(self._log.fd)
        locks.write_at(self._fd, encode_record(state), 0)

    def remove(self) -> None:
        with suppress(OSError):
            os.ftruncate(self._fd, 0)  # a reader that has it open must not take the released lock for a death
        self.let_go()
        with suppress(OSError):
            os.unlink(self._path)

    def let_go(self) -> None:
        _held[self._log.path] -= 1
        if _held[self._log.path] <= 0:
            del _held[self._log.path]
        with suppress(OSError):
            os.close(self._fd)


def join_log(log: LogFile) -> None:
    """Before writing to a log that was there already, put into it what it does not yet show of its other writers.

    Finding them means listing the folder. That is spared if the log ends cleanly, or this process has been there.
    """
    with suppress(OSError):
        if log.created or not log.regular:
            return
        last = mark_on(log.last_line())
        if not log.size() or not ((last and last.ending) or _held[log.path]):
            take_in_other_writers(log)


def leave_log(log: LogFile) -> None:
    """After writing to a shared log, put into it what those who died meanwhile left behind."""
    if log.is_shared and not _held[log.path]:
        take_in_other_writers(log)


def take_in_other_writers(log: LogFile, revise: Callable[[list[Row]], list[Row]] = list) -> None:
    """Put into a log the rows that its dead writers' hidden files stand for, each one's as `revise` gives them."""
    log_name = os.path.basename(os.path.realpath(log.path))
    for path in hidden_files(log.path):
        with suppress(OSError), log.locked():
            found, writer = FoundLog(log.path), read_writer(path)
            if writer is None or not found.owns(writer, log_name):
                continue
            state = writer.state
            if not writer.running:
                rows = unlogged_rows(found, [writer])[1]
                unwritten = revise(rows).copy()
                is_revised = unwritten != rows
                try:
                    while unwritten:
                        log.append_locked(encode(unwritten[0]) + b"\n")
                        del unwritten[0]
                except OSError:
                    if is_revised:
                        _keep_only_end(path, state, unwritten)
                    raise
                os.unlink(path)
            elif state.mark and not log.size():
                # It took itself for the only writer. If it died now, the rows of others would hide that.
                log.append_locked(encode(mark_row(state.mark, state.alive, state.every_row)) + b"\n")


def _keep_only_end(path: str, state: WriterState, rows: list[Row]) -> None:
    """Have a hidden file give the mark that ends `rows`, for which its log has no room. The others are lost."""
    mark = convert(rows[-1][KEY], Mark)
    state.mark, state.owes_mark = replace(mark, alone=False, lost_rows=mark.lost_rows + len(rows) - 1), True
    with open(path, "r+b") as file:  # in place, which takes no more room
        file.write(encode_record(state))
        file.truncate()
