"""Finds a log's hidden files, and gives the rows that they stand for. Nothing here changes a file."""

import os
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from typing import Any, BinaryIO

import msgspec
from msgspec.structs import replace

from runlane.model import endings
from runlane.model.endings import Mark
from runlane.record import marks
from runlane.record.log_identity import FoundLog, Unpack
from runlane.record.open_records import SUFFIX, HiddenFile, parse_writer, read_writer

Row = dict[str, Any]


def log_name_of(name: str) -> str | None:
    """The name of the log that a hidden file was made for, or None if `name` is no hidden file."""
    if not (name.startswith(".") and name.endswith(SUFFIX)):
        return None
    log_name, _, writer = name[1 : -len(SUFFIX)].rpartition(".")
    return log_name if len(writer) == 16 and not writer.strip("0123456789abcdef") else None


def is_hidden_file_of(name: str, log_name: str) -> bool:
    return log_name_of(name) == log_name


def hidden_rows(data: bytes, running: bool = False) -> list[Row]:
    """The rows that a hidden file's bytes stand for. Drop those whose `span_id` is already in the log."""
    writer = parse_writer(data, running)
    return _rows(writer) if writer else []


def open_rows(
    log_path: str, names: Collection[str] | None = None, unpack: Unpack | None = None
) -> tuple[int | None, list[Row]]:
    """How many bytes of the log to read (None: all), and the rows to add to them, so that each step appears once.

    `names` lists the hidden files in the log's folder. Pass the same object for each log there, and it is indexed once.
    """
    folder, log_name = _locate(log_path, names)
    log = FoundLog(log_path, unpack)
    try:
        own = [writer for path in folder.named(log_name) if (writer := read_writer(path))]
        writers = [writer for writer in own if log.owns(writer, log_name)]
        for path, name, seen in folder.strays:
            if name != log_name and log.owns(seen, name) and (writer := read_writer(path)):
                writers.append(writer)
        return unlogged_rows(log, writers) if writers else (None, [])
    except OSError:
        return None, []  # the reader meets the same error when it opens the log, and reports it


def hidden_files(log_path: str) -> list[str]:
    """The paths of the hidden files that bear a log's name."""
    folder, log_name = _locate(log_path, None)
    return folder.named(log_name)


class _Folder:
    """The hidden files in one listing of a folder."""

    def __init__(self, path: str, names: Collection[str]) -> None:
        self.path, self.names = path, names
        self._by_log: dict[str, list[str]] = {}
        for name in sorted(name for name in names if name.endswith(SUFFIX)):
            if log_name := log_name_of(name):
                self._by_log.setdefault(log_name, []).append(os.path.join(path, name))

    def named(self, log_name: str) -> list[str]:
        return self._by_log.get(log_name, [])

    @cached_property
    def strays(self) -> list[tuple[str, str, HiddenFile]]:
        """The hidden files whose log no longer has the name that they bear: each one's path, that name and content."""
        strays = []
        for log_name, paths in self._by_log.items():
            log = FoundLog(os.path.join(self.path, log_name))
            for path in paths:
                with suppress(OSError):
                    if (writer := read_writer(path)) and not (os.path.isfile(log.path) and log.owns(writer, log_name)):
                        strays.append((path, log_name, writer))
        return strays


_last_folder = _Folder("", ())


def _locate(log_path: str, names: Collection[str] | None) -> tuple[_Folder, str]:
    """A log's folder and name. Logs come a folder at a time, so the last folder is kept."""
    global _last_folder
    if os.path.islink(log_path):
        log_path, names = os.path.realpath(log_path), None
    path, log_name = os.path.split(os.path.abspath(log_path))
    folder = _last_folder
    if names is None:
        names = []
        with suppress(OSError):
            names = os.listdir(path)
        is_same = names == folder.names
    else:
        is_same = names is folder.names
    if not (is_same and path == folder.path):
        folder = _last_folder = _Folder(path, names)
    return folder, log_name


def unlogged_rows(log: FoundLog, writers: list[HiddenFile]) -> tuple[int | None, list[Row]]:
    """The size of `log` (None if it is compressed), and the rows of `writers` that are not within that size.

    The log is measured after the hidden files were read, so a step that has left them is inside that size.
    """
    size = None
    if (lines := log.unpacked()) is not None:
        _catch_up(writers, lines)
    else:
        with open(log.path, "rb") as file:
            size = file.seek(0, os.SEEK_END)
            if any(writer.running for writer in writers):
                size = _last_line_end(file, size)
            start = min(writer.state.logged_to if writer.state.logged_to <= size else 0 for writer in writers)
            _catch_up(writers, _lines_between(file, start, size))
    return size, [row for writer in writers for row in _rows(writer)]


class _Logged(msgspec.Struct):
    span_id: str
    started_at: float | None = None
    duration_ms: float = 0
    mark: Mark | None = msgspec.field(name=endings.KEY, default=None)


def _catch_up(writers: list[HiddenFile], lines: Iterable[bytes]) -> None:
    """Bring `writers` up to date with the lines that were logged since they wrote their hidden files."""
    by_span = {id_: writer for writer in writers for id_ in (writer.state.span_id, *writer.steps)}
    by_mark = {writer.state.mark.writer: writer.state for writer in writers if writer.state.mark}
    decode = msgspec.json.Decoder(_Logged).decode
    for line in lines:
        try:
            row = decode(line)
        except (ValueError, RecursionError):
            continue  # a torn row is not in the log
        if row.started_at is not None and (owner := by_span.pop(row.span_id, None)):
            owner.steps.pop(row.span_id, None)
            owner.state.alive = max(owner.state.alive, row.started_at + row.duration_ms / 1000)
            owner.state.is_worker |= row.span_id == owner.state.span_id  # that row is there already
        if row.mark and (state := by_mark.get(row.mark.writer)) and state.mark and row.mark.number > state.mark.number:
            state.mark, state.owes_mark = row.mark, False


def _lines_between(log: BinaryIO, position: int, size: int) -> Iterator[bytes]:
    log.seek(position)
    while position < size and (line := log.readline(size - position)):
        position += len(line)
        yield line


def _last_line_end(log: BinaryIO, size: int) -> int:
    while size:
        start = log.seek(max(size - 65536, 0))
        if end := log.read(size - start).rfind(b"\n") + 1:
            return start + end
        size = start
    return 0


def _rows(writer: HiddenFile) -> list[Row]:
    """A row for each open step, or else for the process, and then the mark that says how the writer stands."""
    state, mark, status = writer.state, writer.state.mark, "running" if writer.running else "interrupted"
    rows = [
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
    if not rows:
        if mark and state.owes_mark:
            return [marks.mark_row(mark, state.alive, state.every_row)]
        if state.is_worker or (mark and mark.ending):
            return []
        process = {"kind": f"process_{status}", "status": status, "started_at": round(state.alive, 6)}
        rows = [{**process, **state.every_row, "span_id": state.span_id}]
    if mark is None:
        return rows
    if writer.running:
        mark = replace(mark, number=mark.number + marks.IF_RUNNING, ending="running", cause=None)
    elif mark.cause:  # it had said why it failed or stopped
        mark = replace(mark, number=mark.number + marks.IF_DEAD)
    else:
        mark = replace(mark, number=mark.number + marks.IF_DEAD, ending="stopped", cause=rows[-1]["span_id"])
    return [*rows, marks.mark_row(mark, state.alive, state.every_row)]
