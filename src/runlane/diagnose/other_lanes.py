"""What a run's other lanes were doing at some moment."""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from runlane.run.sessions import Session
from runlane.run.step import Step
from runlane.run.table import RunTable


class Doing(NamedTuple):
    lane: str
    state: Literal["in", "after", "ended", "not started"]
    #: The step that it was in, or the one that it had last logged.
    step: Step | None = None


def meanwhile(table: RunTable, sessions: Sequence[Session], step: Step) -> Iterator[Doing]:
    """At the moment when `step` ended."""
    if (now := step.end_ns) is None:
        return
    lanes: dict[str, list[Session]] = {}
    for session in sessions:
        is_wrapper = any(shape.is_whole_run for shape in session.shapes)
        if session.has_time and session.lane != step.lane and not is_wrapper:
            lanes.setdefault(session.lane, []).append(session)
    starts, ends = table.starts, table.ends
    for lane, sessions in lanes.items():
        alive = (session for session in sessions if session.start <= now < session.end)
        rows = [row for each in alive for row in each.rows if starts[row] <= now and not table.shapes[row].is_ending]
        if open_then := [row for row in rows if ends[row] > now]:
            yield Doing(lane, "in", Step(table, max(open_then, key=lambda row: (starts[row], -ends[row]))))
        elif rows:
            yield Doing(lane, "after", Step(table, max(reversed(rows), key=ends.__getitem__)))
        else:
            yield Doing(lane, "ended" if any(session.end <= now for session in sessions) else "not started")
