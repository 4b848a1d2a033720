"""Which sessions make one run."""

import os
from collections.abc import Hashable, Iterator, Mapping, Sequence

from runlane import formats
from runlane.model import aliases
from runlane.model.times import SECOND
from runlane.run.joining import Joined, alike
from runlane.run.sessions import Session
from runlane.run.table import RunTable


def earlier_attempts(table: RunTable) -> dict[Session, Session]:
    """For each session that a resumed job wrote, the one that it went on from."""
    resumed = [session for session in table.sessions if session.resumed_from]
    named = {(session.lane, session.id): session for session in table.sessions} if resumed else {}
    pairs = ((session, named.get((session.lane, session.resumed_from))) for session in resumed)
    return {session: earlier for session, earlier in pairs if earlier and earlier is not session}


def captures_made_again(table: RunTable, run: Sequence[Session], attempts: Mapping[Session, Session]) -> set[Session]:
    """The sessions of each captured command in a run whose job a later captured command resumed."""
    if attempts.keys().isdisjoint(run):
        return set()
    alone = {session: table.shapes[session.rows[0]] for session in run if len(session.rows) == 1}
    roots = [each for each, shape in alone.items() if shape.is_whole_run]
    ids = set()
    for later in attempts.keys() & run:
        old, new = ([each for each in roots if each.start <= at.start <= each.end] for at in (attempts[later], later))
        if len(old) == len(new) == 1 and old != new:
            ids.add(old[0].id)
    return {session for session in run if session.id in ids}


def runs_of(table: RunTable, running: set[Session]) -> list[list[Session]]:
    """The sessions that parents link, that are attempts at one job, or that `_side_by_side` pairs."""
    owner = table.session_of
    linked = {(owner[table.parents[row]], owner[row]) for row in table.called_rows}
    return Joined((*linked, *earlier_attempts(table).items(), *_side_by_side(table, running))).sets(table.sessions)


def goes_by_time(format: str | None) -> bool:
    """Whether a format's sessions are one run if they overlap in time. The others link their own subagents."""
    return format is None or format in formats.UNLINKED


def _side_by_side(table: RunTable, running: set[Session]) -> Iterator[tuple[Session, Session]]:
    """The sessions that share the user's run key. Without one, plain logs go by time and other formats by id."""
    if table.inputs.options.run_key:
        yield from alike(table.run_keys.items())
        return
    plain: list[Session] = []
    ids: dict[Session, Hashable] = {}
    traces = _exported_traces(table)
    for session in table.sessions:
        format = table.text.format(session.rows[0])
        if session in traces:
            ids[session] = traces[session]
        elif goes_by_time(format):
            plain.append(session)
        elif session.id or format not in formats.UNIQUE_IDS:
            ids[session] = session.id, format if format in formats.UNIQUE_IDS else table.text.file(session.rows[0])
    yield from alike(ids.items())
    yield from alike(_unrotated(table, plain).items())
    timed = {session: session.start for session in plain if session.has_time}
    yield from _overlapping(table, timed, running)
    # A worker can come and go between the start of its parent's logger and that logger's first row.
    began = {each.own: each.mark.since * SECOND for each in table.writers if each.own and each.mark.since}
    yield from _overlapping(table, {each: min(timed[each], began[each]) for each in timed if each in began}, running)


def _unrotated(table: RunTable, sessions: Sequence[Session]) -> dict[Session, Hashable]:
    """A key that one logger's sessions share in the parts of a rotated log, such as `a.jsonl` and `a.jsonl.1`."""
    marked = {session.id for session in table.marked_sessions} - {None}
    paths = {session: os.path.split(table.text.file(session.rows[0])) for session in sessions if session.id in marked}
    return {session: (folder, name.partition(".")[0], session.id) for session, (folder, name) in paths.items()}


def _exported_traces(table: RunTable) -> dict[Session, str]:
    """The trace of each session that was read back from runlane's own export, which has one for each run."""
    spanned = [each for each in table.sessions if table.text.format(each.rows[0]) in formats.CARRY_ROWS]
    firsts = table.text.events(session.rows[0] for session in spanned)
    return {session: str(trace) for session, event in zip(spanned, firsts) if (trace := event.get(aliases.TRACE))}


def _overlapping(
    table: RunTable, starts: Mapping[Session, float], running: set[Session]
) -> Iterator[tuple[Session, Session]]:
    """The sessions that overlap in time within one folder, if they began at `starts`."""
    # Each running session ends at the moment when its file was read, and those moments differ a little.
    now = max((session.end for session in running), default=0)
    reaching: dict[str, tuple[Session, int]] = {}
    for session, start in sorted(starts.items(), key=lambda item: item[1]):
        folder = os.path.dirname(table.text.file(session.rows[0]))
        end = now if session in running else session.end
        last, reached = reaching.setdefault(folder, (session, end))
        if start < reached or (start == reached and session.lane != last.lane):
            yield session, last
        if end >= reached:
            reaching[folder] = session, end
