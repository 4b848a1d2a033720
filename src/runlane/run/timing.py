"""How long rows took, and how much of a step's time was its own."""

from collections.abc import Iterable, Sequence

from runlane.model import rules
from runlane.model.times import MS
from runlane.model.values import pick
from runlane.run.sessions import Session
from runlane.run.table import RunTable


def inner_rows(table: RunTable, row: int) -> Sequence[int]:
    """The rows that take time from a step: its children, and the deeper steps that outlive their parents inside it."""
    if row not in table.children:
        return ()
    deeper = table.outliving.awaited.get(row)
    return [*table.children[row], *deeper] if deeper else table.children[row]


def self_ns(table: RunTable, row: int) -> int | None:
    """A step's self time: the part of it that none of its `inner_rows` covers. None if the step has no time."""
    if not table.shapes[row].has_time:
        return None
    inner = inner_rows(table, row)
    return uncovered(table.starts[row], table.ends[row], zip(pick(table.starts, inner), pick(table.ends, inner)))


def self_ms(table: RunTable, row: int) -> float | None:
    """The same in milliseconds. A step with a duration and no children has a self time even if it has no time."""
    if row in table.children and (own := self_ns(table, row)) is not None:
        return own / MS
    return duration_ms(table, row)


def uncovered(start: int, end: int, intervals: Iterable[tuple[int, int]]) -> int:
    """How much of the time from `start` to `end` lies in none of `intervals`, so that parallel work counts once."""
    idle, reached = 0, start
    for since, until in sorted(intervals):
        if since >= end:
            break
        if since > reached:
            idle += since - reached
        if until > reached:
            reached = until
    return idle + max(0, end - reached)


def duration_ms(table: RunTable, row: int) -> float | None:
    """The duration that a row states."""
    return table.figures["duration_ms"][row] if table.shapes[row].has_duration else None


def bounds(table: RunTable, rows: Iterable[int]) -> tuple[int, int] | None:
    """The first start and the last end of some rows. None if none of them has a time."""
    timed = [row for row in rows if table.shapes[row].has_time]
    return (min(pick(table.starts, timed)), max(pick(table.ends, timed))) if timed else None


def wall_ms(sessions: Sequence[Session]) -> float | None:
    """From the first start to the last end of some sessions. Never a sum, as rows overlap and nest."""
    timed = [session for session in sessions if session.has_time]
    if not timed:
        return None
    wall = max(session.end for session in timed) - min(session.start for session in timed)
    # One time among rows that have none says when, and not how long.
    return wall / MS if wall or all(shape.has_time for session in sessions for shape in session.shapes) else None


def session_ms(table: RunTable, session: Session) -> float | None:
    """How long a session took: what its closing row says, or else its wall time."""
    ending = session.ending
    stated = duration_ms(table, ending) if ending is not None and table.shapes[ending].kind == rules.CLOSING else None
    return wall_ms([session]) if stated is None else stated
