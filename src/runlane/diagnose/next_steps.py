"""The commands that a summary suggests."""

import os
from collections.abc import Iterator, Sequence
from operator import countOf

from runlane.diagnose.briefs import Overview, RunBrief
from runlane.diagnose.diagnosis import Run
from runlane.engine.open.inputs import Inputs
from runlane.model.aliases import REPLAY_OF, WIRE
from runlane.model.rules import INTERRUPTED, OK
from runlane.model.shell import command_line
from runlane.run.compact import AFTER_ID
from runlane.run.step import Step
from runlane.run.table import RunTable
from runlane.sources.urls import is_url

#: Stands for the command that a replay runs. One that a log states is never offered, as a log can come from anyone.
ANY_COMMAND = "YOUR_COMMAND"
_MOST_PATHS = 4


def next_commands(overview: Overview, inputs: Inputs, paths: Sequence[str]) -> Iterator[str]:
    """Each is ready to paste, but for `ANY_COMMAND`. There are none for a pipe, which cannot be read again."""
    if (run := overview.newest) is None or any(log.source.size is None for log in inputs.logs):
        return
    (newest, *others), flags = overview.runs, _reading_flags(inputs)
    only_newest = _only(newest) if others else []

    def command(name: str, about: RunBrief | None, *words: str) -> str:
        return command_line(["runlane", *name.split(), *_places(about, inputs, paths), *words, *flags])

    def show(step: Step, about: RunBrief) -> str:
        places, file = _places(about, inputs, paths), step.file
        # In another tool's format, one line can hold every step.
        is_translated = any(log.content.format for log in inputs.logs)
        if is_translated and step.id and step.id[0].isalnum() and _rows_with(step.table, step.id) == 1:
            return command("show", about, step.id)
        if places == [_plain(file)] and not is_url(file):
            return command_line(["runlane", "show", f"{_plain(file)}:{step.line}", *flags])
        name = os.path.basename(file)
        if not is_url(file) and sum(os.path.basename(log.name) == name for log in inputs.logs) == 1:
            file = name
        return command("show", about, f"{_plain(file)}:{step.line}")

    if run.running:
        yield command("watch", None)
    if run.findings:
        yield show(run.findings[0], newest)
    elif not run.running:
        yield command("tree", newest, *only_newest)
    talking = {run.table.session_of[row] for row in run.table.conversations.exchanges}
    if any(session in talking or session.has_kind("message") for session in run.sessions):
        yield command("chat", newest, *only_newest)
    if not run.running and (words := _what_to_replay(run)):
        yield command_line(["runlane", "replay", *words, "--", ANY_COMMAND])
    if (bad := next((each for each in others if each.verdict != OK), None)) is not None:
        yield command("", bad, *_only(bad))


def _rows_with(table: RunTable, id: str) -> int:
    """How many rows of the whole input have an id."""
    if table.excerpt is None:
        return countOf(table.text.ids(), id)
    return sum(part.ids.split(AFTER_ID).count(id) for part in table.excerpt.catalogue.parts if id in part.ids)


def _what_to_replay(run: Run) -> list[str]:
    """The logs and flags for `replay`. A replay that stopped or failed may hold only part of its recording."""
    table = run.table
    roots = [row for session in run.sessions for row in session.rows[:1] if table.shapes[row].is_whole_run]
    for root in table.text.events(roots) if run.verdict != OK else ():
        if isinstance(originals := root.get(REPLAY_OF), list) and not _sent_a_request(run):
            has_stopped = run.verdict == INTERRUPTED or any(each.has_kind("replay_denied") for each in run.sessions)
            are_here = originals and all(isinstance(path, str) and os.path.exists(path) for path in originals)
            return [*map(_plain, originals), "--live"] if has_stopped and are_here else []
    folder = _captured_folder(run)
    return [folder, *["--live"] * (run.verdict == INTERRUPTED)] if folder else []


def _sent_a_request(run: Run) -> bool:
    table = run.table
    calls = (row for session in run.sessions for row in session.rows if table.shapes[row].is_model_call)
    fields = (zip(block.field(WIRE), block.field("replayed"), block.status) for _, block in table.text.blocks(calls))
    return any(wire and not is_replayed and status == OK for rows in fields for wire, is_replayed, status in rows)


def _captured_folder(run: Run) -> str | None:
    """Where the run's model calls lie, if they were captured: their folder, or else the one file that has them all."""
    table = run.table
    for session in run.sessions:
        shapes = {shape for shape in session.shapes if shape.is_recorded and shape.kind == "model_call"}
        row = next((row for row in session.rows if table.shapes[row] in shapes), None) if shapes else None
        if row is not None and (step := Step(table, row)).event.get(WIRE) and not is_url(step.file):
            is_merged = len({table.text.file(each.rows[0]) for each in run.sessions}) == 1
            return _plain(step.file if is_merged else os.path.dirname(step.file) or ".")
    return None


def _places(run: RunBrief | None, inputs: Inputs, paths: Sequence[str]) -> list[str]:
    """What the user typed or, where a shell made that many files, just the run's own or their folder."""
    # A URL may hold a credential, which a log's name leaves out.
    places = [log.name for log in inputs.logs] if any(map(is_url, paths)) else list(paths)
    if len(places) > _MOST_PATHS and not inputs.options.lane_names:
        if run:
            places = run.files
        if len(places) > _MOST_PATHS and len(folders := set(map(os.path.dirname, places))) == 1:
            places = [folders.pop() or "."]
    return list(map(_plain, places))


def _only(run: RunBrief) -> list[str]:
    """Flags that select this run's rows."""
    names = list(dict.fromkeys(id for _, id in run.sessions))
    if None not in names and len(names) <= _MOST_PATHS:
        return [f"--session={name}" for name in names]
    if run.start_ns is None or run.end_ns is None:
        return [f"--lane={lane}" for lane in run.lanes]
    return [f"--since={run.start_ns}", f"--until={run.end_ns}"]


def _reading_flags(inputs: Inputs) -> list[str]:
    options = inputs.options
    names = options.lane_names
    flags = ("ts_key", "parent_key", "session_key", "run_key", "tz", "format", "prices")
    given = {name: getattr(options, name) for name in flags}
    given["lane_names"] = names if names is None or isinstance(names, str) else ",".join(names)
    return [f"--{name.replace('_', '-')}={value}" for name, value in given.items() if isinstance(value, str)]


def _plain(path: str) -> str:
    """A path that no command takes for a flag."""
    return os.path.join(".", path) if path.startswith("-") else path
