"""The format of the hidden file in which a writer keeps its open steps.

A hidden file is named `.LOG.ID.open` and is locked while its writer lives. It holds records in reusable slots, each a
marker byte, a CRC-32, a space, JSON and a newline; anything else is left over from older records. The first record is
the writer's state, and the others are steps. A step that has ended may linger for a moment, in which case its row is
in the log, past the state's `logged_to`.
"""

import os
import time
from typing import Any
from zlib import crc32

import msgspec
from msgspec.json import decode, encode

from runlane.model.endings import Mark
from runlane.record.locks import try_lock

MARKER = b"\x1e"  # never occurs in JSON text
SUFFIX = ".open"
_RECORD = MARKER + b"%d %b\n"


class LogStart(msgspec.Struct, array_like=True):
    """Tells a log from any other, whatever it is called by now: its first bytes, or its inode while it has none."""

    length: int
    checksum: int
    inode: int


class WriterState(msgspec.Struct):
    alive: float  # when the writer last showed life
    logged_to: int
    span_id: str  # for the row about the process itself
    every_row: dict[str, Any]  # `run_id` and the like
    is_worker: bool = False  # format 1 only: such a writer may be ended by a signal while it is idle
    mark: Mark | None = None  # the writer's latest; None in format 1
    log_start: LogStart | None = None
    owes_mark: bool = False  # `mark` is the writer's end, which the log had no room for


class StepRecord(msgspec.Struct, array_like=True):
    name: str
    started_at: float
    span_id: str
    parent_span_id: str | None
    fields: dict[str, Any]
    revision: int = 0


class HiddenFile(msgspec.Struct):
    """What one hidden file holds."""

    state: WriterState
    steps: dict[str, StepRecord]
    running: bool


def encode_record(value: object) -> bytes:
    body = encode(value)
    return _RECORD % (crc32(body), body)


def read_writer(path: str) -> HiddenFile | None:
    """What the hidden file at `path` holds, or None if it is gone or holds no state."""
    try:
        with open(path, "rb", buffering=0) as file:
            # The lock is asked first: a writer that closes empties the file before it lets go.
            try:
                running = not try_lock(file.fileno(), shared=True)
            except OSError:
                running = time.time() - os.fstat(file.fileno()).st_mtime < 5  # no locks here; go by the heartbeat
            file.seek(0)
            data = file.read()
            if running:
                file.seek(0)
                data += file.read()  # a record that was being written during one read is whole in the other
    except OSError:
        return None
    return parse_writer(data, running)


def parse_writer(data: bytes, running: bool) -> HiddenFile | None:
    state, steps = None, dict[str, StepRecord]()
    for slot in data.split(MARKER):
        checksum, body = slot.partition(b"\n")[0].partition(b" ")[::2]
        if checksum != b"%d" % crc32(body):
            continue
        try:
            if body.startswith(b"{"):
                state = state or decode(body, type=WriterState)
                continue
            step = decode(body, type=StepRecord)
        except (ValueError, RecursionError):
            continue
        if step.revision >= steps.get(step.span_id, step).revision:
            steps[step.span_id] = step
    if state is None:
        return None
    state.alive = max([time.time() if running else state.alive, *(step.started_at for step in steps.values())])
    return HiddenFile(state, steps, running)
