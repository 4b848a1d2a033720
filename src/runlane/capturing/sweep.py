"""At the end of a run, puts into its `.jsonl` files all that a reader needs, so that they can be copied alone."""

import os
from collections.abc import Iterable
from functools import partial

from runlane.capturing.process_log import new_log
from runlane.capturing.shared import Shared
from runlane.capturing.tools import UNANSWERED
from runlane.model import endings, jsontext, rules
from runlane.model.aliases import WIRE
from runlane.model.loose import mapping
from runlane.record.logfile import LogFile
from runlane.record.open_file import take_in_other_writers
from runlane.record.open_steps import Row, open_rows

_LEFT_BY_IDLE_WORKERS = ("tool_call", "process_interrupted")


def sweep(shared: Shared, folder: str, ended_well: bool, command_pid: int | None) -> None:
    """Move the open steps of dead processes from their hidden files into their logs, and copy in the program's own."""
    left, lost, stopped, workers = map(shared.marked, ("left", "lost", "stopped", "worker"))
    command_log = os.fsdecode(shared.get(f"log-{command_pid}") or b"")

    def revised(path: str, rows: list[Row]) -> list[Row]:
        writer = mapping(rows[-1], endings.KEY).get("writer") if rows else None
        if writer is None or writer in stopped:
            return rows
        # A pool ends its idle workers with a signal. A tool call that one never answered is then no failure.
        # The signal may also come as the worker exits, between that call's row and the mark of its end.
        is_let_go = writer in workers and all(row.get("kind") in _LEFT_BY_IDLE_WORKERS for row in rows[:-1])
        if writer in left or (ended_well and (path == command_log or is_let_go)):
            return _as_exited(rows, has_lost_rows=writer in lost)
        return rows

    own = _starts(shared.notes("own"))
    inside = [path for path in own if _is_inside(path, folder)]
    for path in filter(os.path.isfile, dict.fromkeys([*shared.notes("log"), *shared.notes("left"), *inside])):
        log = LogFile(path, fsync=False)
        take_in_other_writers(log, partial(revised, path))
        log.close()
    for path, start in own.items():
        if path not in inside and os.path.isfile(path):
            _copy_in(path, start, folder)


def _as_exited(rows: list[Row], has_lost_rows: bool) -> list[Row]:
    """The rows of a writer that ended well, but ran no exit hook. A step of the program's own was still cut off."""
    *steps, last = [row for row in rows if row.get("kind") != "process_interrupted"]
    mark = last[endings.KEY]
    if has_lost_rows:  # a step that seems open may have ended
        steps, mark = [], mark | {"lost_rows": mark.get("lost_rows") or 1}
    if not all(WIRE in row or row.get("time_inferred") for row in steps):
        return rows
    if mark.get("cause") in {row["span_id"] for row in rows} and "exception" not in mark:
        mark = {key: value for key, value in mark.items() if key != "cause"} | {"ending": "normal"}
    return [*map(_let_be, steps), last | {endings.KEY: mark}]


def _let_be(row: Row) -> Row:
    """A captured step that was open, as an ordinary exit ends it."""
    if row.get("kind") == "tool_call":
        return row | UNANSWERED
    if "error" in row:  # it waited for a retry
        return {key: value for key, value in row.items() if key != "status"}
    return row | {"status": rules.CANCELLED, "abandoned": True}


def _starts(notes: Iterable[str]) -> dict[str, int]:
    """Where this run's part begins in each log of the program's own."""
    starts: dict[str, int] = {}
    for note in notes:
        start, _, path = note.partition(" ")
        starts[path] = min(int(start), starts.get(path, int(start)))
    return starts


def _is_inside(path: str, folder: str) -> bool:
    return os.path.realpath(path).startswith(os.path.join(os.path.realpath(folder), ""))


def _copy_in(path: str, start: int, folder: str) -> None:
    end, rows = open_rows(path)
    # A logger that is still at work, as around `capture`, has promised an end that a copy would never get.
    if not any(row.get("status") == rules.RUNNING for row in rows):
        copy = new_log(folder, os.path.splitext(os.path.basename(path))[0])
        with open(path, "rb") as source, open(copy, "ab") as target:
            source.seek(start)
            target.write(source.read(-1 if end is None else max(end - start, 0)) + jsontext.encode_lines(rows))
