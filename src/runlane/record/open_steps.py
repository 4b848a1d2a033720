"""Reads the hidden files in which writers keep their open steps. Nothing here changes a file.

A hidden file is named `.LOG.WRITER.open` and is locked while its writer lives. It holds records in reusable
slots, each a marker byte, a CRC-32, a space, JSON and a newline; anything else is left over from older records.
The first record is the writer's state, and the others are steps. A step that has ended may linger for a moment,
in which case its row is in the log, past the state's `logged_to`.
"""

import os
import time
from collections.abc import Collection, Iterator
from typing import Any, BinaryIO

import msgspec

Row = dict[str, Any]
MARKER = b"\x1e"  # never occurs in JSON text
SUFFIX = ".open"


class WriterState(msgspec.Struct):
    alive: float  # when the writer last showed life
    logged_to: int
    span_id: str  # for the row about the process itself
    every_row: Row  # `run_id` and the like
    is_worker: bool  # pools end their idle workers with a signal, which is no failure


class StepRecord(msgspec.Struct, array_like=True):
    name: str
    started_at: float
    span_id: str
    parent_span_id: str | None
    fields: Row
    revision: int = 0


class Writer(msgspec.Struct):
    """What one hidden file holds."""

    state: WriterState
    steps: dict[str, StepRecord]
    running: bool


def log_name_of(name: str) -> str | None:
    """The name of the log that a hidden file belongs to, or None if `name` is no hidden file."""
    if not (name.startswith(".") and name.endswith(SUFFIX)):
        return None
    log_name, _, writer = name[1 : -len(SUFFIX)].rpartition(".")
    return log_name if len(writer) == 16 and not writer.strip("0123456789abcdef") else None


def is_hidden_file_of(name: str, log_name: str) -> bool:
    return log_name_of(name) == log_name


def hidden_rows(data: bytes, running: bool = False) -> list[Row]:
    """The rows that a hidden file's bytes stand for. Drop those whose `span_id` is already in the log."""
    writer = _parse(data, running)
    return _rows(writer) if writer else []


def open_rows(log_path: str, names: Collection[str] | None = None) -> tuple[int | None, list[Row]]:
    """How many bytes of the log to read (None: all), and the rows to add to them, so that each step appears once.

    `names` lists the log's folder. Pass the same object for each log in it, and it is indexed only once.
    """
    writers = [writer for path in hidden_files(log_path, names) if (writer := read_writer(path))]
    if not writers:
        return None, []
    try:
        return unlogged_rows(log_path, writers)
    except OSError:
        return None, []  # the reader meets the same error when it opens the log, and reports it


_indexed: tuple[object, int, dict[str | None, list[str]]] = (None, 0, {})


def hidden_files(log_path: str, names: Collection[str] | None = None) -> list[str]:
    global _indexed
    if os.path.islink(log_path):
        log_path, names = os.path.realpath(log_path), None
    folder, log_name = os.path.split(log_path)
    if names is None:
        try:
            names = os.listdir(folder or ".")
        except OSError:
            return []
    listing, length, index = _indexed
    if listing is not names or length != len(names):
        index = {}
        for name in names:
            if name.endswith(SUFFIX):
                index.setdefault(log_name_of(name), []).append(name)
        _indexed = names, len(names), index
    return [os.path.join(folder, name) for name in sorted(index.get(log_name, ()))]


def read_writer(path: str) -> Writer | None:
    from runlane.record.locks import try_lock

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
    return _parse(data, running)


def unlogged_rows(log_path: str, writers: list[Writer]) -> tuple[int, list[Row]]:
    """The log is measured after the hidden files were read, so a step that has left them is inside that size."""
    owners = {id_: one for one in writers for id_ in (one.state.span_id, *one.steps)}
    with open(log_path, "rb") as log:
        size = log.seek(0, os.SEEK_END)
        if any(one.running for one in writers):
            size = _last_line_end(log, size)
        start = min(one.state.logged_to if one.state.logged_to <= size else 0 for one in writers)
        for row in _rows_between(log, log.seek(start), size):
            if owner := owners.pop(row.span_id, None):
                owner.steps.pop(row.span_id, None)
                owner.state.alive = max(owner.state.alive, row.started_at + row.duration_ms / 1000)
                owner.state.is_worker |= row.span_id == owner.state.span_id  # that row is there already
    return size, [row for writer in writers for row in _rows(writer)]


class _Logged(msgspec.Struct):
    span_id: str
    started_at: float
    duration_ms: float = 0


def _rows_between(log: BinaryIO, position: int, size: int) -> Iterator[_Logged]:
    decode = msgspec.json.Decoder(_Logged).decode
    while position < size and (line := log.readline(size - position)):
        position += len(line)
        try:
            yield decode(line)
        except (ValueError, RecursionError):
            continue  # a torn row is not in the log


def _last_line_end(log: BinaryIO, size: int) -> int:
    while size:
        start = log.seek(max(size - 65536, 0))
        if end := log.read(size - start).rfind(b"\n") + 1:
            return start + end
        size = start
    return 0


def _parse(data: bytes, running: bool) -> Writer | None:
    from zlib import crc32

    state, steps = None, dict[str, StepRecord]()
    for slot in data.split(MARKER):
        checksum, body = slot.partition(b"\n")[0].partition(b" ")[::2]
        if checksum != b"%d" % crc32(body):
            continue
        try:
            if body.startswith(b"{"):
                state = state or msgspec.json.decode(body, type=WriterState)
                continue
            step = msgspec.json.decode(body, type=StepRecord)
        except (ValueError, RecursionError):
            continue
        if step.revision >= steps.get(step.span_id, step).revision:
            steps[step.span_id] = step
    if state is None:
        return None
    state.alive = max([time.time() if running else state.alive, *(step.started_at for step in steps.values())])
    return Writer(state, steps, running)


def _rows(writer: Writer) -> list[Row]:
    state, status = writer.state, "running" if writer.running else "interrupted"
    if not writer.steps and not state.is_worker:
        process = {"kind": f"process_{status}", "status": status, "started_at": round(state.alive, 6)}
        return [{**process, **state.every_row, "span_id": state.span_id}]
    return [
        {
            "name": step.name,
            "started_at": step.started_at,
            "duration_ms": round((state.alive - step.started_at) * 1000, 3),
            **state.every_row,
            **step.fields,
            "span_id": step.span_id,
            **({"parent_span_id": step.parent_span_id} if step.parent_span_id else {}),
            "status": status,
        }
        for step in sorted(writer.steps.values(), key=lambda step: step.started_at)
    ]
