"""What a run's other lanes were doing at some moment."""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from runlane.diagnose.findings import Step
from runlane.run.table import ENDINGS, Strand, Table


class Doing(NamedTuple):
    lane: str
    state: Literal["in", "after", "ended", "not started"]
    #: The step that it was in, or the one that it had last logged.
    step: Step | None = None


def meanwhile(table: Table, strands: Sequence[Strand], step: Step) -> Iterator[Doing]:
    """At the moment when `step` ended."""
    if (now := step.end_ns) is None:
        return
    lanes: dict[str, list[Strand]] = {}
    for strand in strands:
        if strand.is_timed and strand.lane != step.lane:
            lanes.setdefault(strand.lane, []).append(strand)
    starts, ends = table.starts, table.ends
    for lane, sessions in lanes.items():
        alive = (strand for strand in sessions if strand.start <= now < strand.end)
        rows = [
            row for each in alive for row in each.rows if starts[row] <= now and table.traits[row].kind not in ENDINGS
        ]
        if open_then := [row for row in rows if ends[row] > now]:
            yield Doing(lane, "in", Step(table, max(open_then, key=lambda row: (starts[row], -ends[row]))))
        elif rows:
            yield Doing(lane, "after", Step(table, max(reversed(rows), key=ends.__getitem__)))
        else:
            yield Doing(lane, "ended" if any(strand.end <= now for strand in sessions) else "not started")
