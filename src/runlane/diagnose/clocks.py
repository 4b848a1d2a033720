"""Sessions whose clock is plainly not that of the step that started them."""

from typing import NamedTuple

from runlane.model.times import SECOND
from runlane.run.sessions import Session
from runlane.run.step import Step
from runlane.run.table import RunTable

_EARLY_NS, _LATE_NS = SECOND, 60 * SECOND


class OffClock(NamedTuple):
    """A session's first step, which began `offset_ns` after its parent did. Below 0, it began before."""

    step: Step
    parent: Step
    offset_ns: int


def off_clocks(table: RunTable) -> dict[Session, OffClock]:
    """Each session that began before its parent, or long after a parent that could have held it and whose own session
    was over. The sessions that it started in turn share its clock."""
    callers = {session: row for session, row in table.first_called_rows.items() if table.shapes[row].has_time}
    found: dict[Session, OffClock] = {}
    for session in sorted(callers, key=lambda each: each.start):
        row, parent = callers[session], table.parents[callers[session]]
        start, end, above = table.starts[parent], table.ends[parent], table.session_of[parent]
        if not table.shapes[parent].has_exact_start or not table.shapes[parent].has_time or session.lane == above.lane:
            continue
        is_early = table.starts[row] < start - _EARLY_NS
        is_late = session.start > above.end + _LATE_NS and session.end - session.start <= end - start
        if is_early or is_late:
            found[session] = OffClock(Step(table, row), Step(table, parent), table.starts[row] - start)
        elif above in found:
            found[session] = found[above]
    return found
