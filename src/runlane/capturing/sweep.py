"""At the end of a run, puts into its `.jsonl` files all that a reader needs, so that they can be copied alone."""

import os
from collections.abc import Iterable

from runlane.capturing.process_log import new_log
from runlane.capturing.tools import UNANSWERED
from runlane.model import endings, jsontext, rules
from runlane.model.aliases import WIRE
from runlane.model.loose import mapping
from runlane.record.logfile import LogFile
from runlane.record.open_file import take_in_other_writers
from runlane.record.open_steps import Row, open_rows


def take_in_dead_writers(paths: Iterable[str], ended_well: bool, command_log: str | None = None) -> None:
    """Move the open steps of killed processes from their hidden files into their logs.

    `command_log` is the log of the process whose exit status the run has.
    """
    for path in filter(os.path.isfile, paths):
        log = LogFile(path, fsync=False)
        revise = _as_exited if path == command_log else _as_let_go
        take_in_other_writers(log, revise if ended_well else list)
        log.close()


def _as_let_go(rows: list[Row]) -> list[Row]:
    """A pool ends its idle workers with a signal. A tool call that one never answered is then no failure."""
    steps = rows[:-1]
    return _as_exited(rows) if steps and all(mapping(row, WIRE).get("worker") for row in steps) else rows


def _as_exited(rows: list[Row]) -> list[Row]:
    """`os._exit(0)` and `exec` skip the exit hooks, and are no death. A model call left open may be a lost row."""
    *steps, last = [row for row in rows if row.get("kind") != "process_interrupted"] or [{}]
    if endings.KEY not in last or any(row.get("kind") != "tool_call" for row in steps):
        return rows
    mark = {key: value for key, value in last[endings.KEY].items() if key != "cause"}
    return [*(row | UNANSWERED for row in steps), last | {endings.KEY: mark | {"ending": "normal"}}]


def take_in_own_logs(notes: Iterable[str], folder: str) -> None:
    """Copy in this run's part of each log of the program's own that lies outside `folder`."""
    starts: dict[str, int] = {}
    for note in notes:
        start, _, path = note.partition(" ")
        starts[path] = min(int(start), starts.get(path, int(start)))
    for path, begin in starts.items():
        if not os.path.isfile(path):
            continue
        if os.path.realpath(path).startswith(os.path.join(os.path.realpath(folder), "")):
            take_in_dead_writers([path], ended_well=False)
            continue
        end, rows = open_rows(path)
        # A logger that is still at work, as around `capture`, has promised an end that a copy would never get.
        is_running = any(row.get("status") == rules.RUNNING for row in rows)
        if not is_running:
            copy = new_log(folder, os.path.splitext(os.path.basename(path))[0])
            with open(path, "rb") as source, open(copy, "ab") as target:
                source.seek(begin)
                target.write(source.read(-1 if end is None else max(end - begin, 0)) + jsontext.encode_lines(rows))
