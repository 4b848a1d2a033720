"""When each lane was busy."""

from itertools import compress

from runlane.engine.merge.timed_lines import require_times
from runlane.engine.query import Query
from runlane.model.activity import Activity
from runlane.model.event import Rows
from runlane.model.rules import OK
from runlane.model.values import grouped, pick


def activities(query: Query) -> list[Activity]:
    """One for each lane with a time, in input order."""
    lanes: dict[str, Activity] = {}
    timed = set()
    for log, _, block in query.run(activity):
        for each in block:
            lanes.setdefault(each.lane, Activity(each.lane)).add(each)
            if each.start_ns is not None:
                timed.add(log)
    # A selection may have left out a log's timed rows.
    untimed = [log for log in query.inputs.logs if log.size and log not in timed and query.condition is None]
    require_times(query.inputs, untimed, "they are not drawn")
    return [each for each in lanes.values() if each.start_ns is not None]


def activity(rows: Rows) -> list[Activity]:
    """One for each lane in a block."""
    if not rows.count:
        return []
    if rows.own_lane is rows.nothing:
        return [_of_one_lane(rows)]
    return [_of_one_lane(rows, members) for members in grouped([rows.lane])]


def _of_one_lane(rows: Rows, members: list[int] | None = None) -> Activity:
    starts, ends, statuses = (pick(c, members) if members else c for c in (rows.start_ns, rows.end_ns, rows.status))
    found = Activity(rows.lane[members[0] if members else 0], len(statuses))
    for status, end in compress(zip(statuses, ends), map(OK.__ne__, statuses)):
        found.marks.setdefault(status, []).append(end)
    if not all(starts):
        starts, ends = ([time for time in column if time is not None] for column in (starts, ends))
    found.start_ns, found.end_ns = min(starts, default=None), max(ends, default=None)
    return found
