"""Which rows ran the tools that a reply asked for."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Mapping, Sequence

from runlane.model.times import ROUNDING_NS
from runlane.run.table import RunTable

_MOST_TRIED = 200


def tool_rows(table: RunTable, calls: Mapping[int, object], before: Mapping[int, int]) -> dict[int, list[int | None]]:
    """For each model call whose reply asks for tools, the row of each of those calls, or None where there is none.

    `calls` are the model calls in order, and `before` gives the call that each continues.
    """
    exchanges = table.conversations.exchanges
    asking = [row for row in calls if row in exchanges and exchanges[row].asked]
    if not asking:
        return {}
    names = {name for row in asking for name, _ in exchanges[row].asked}
    shapes = {shape for session in table.sessions for shape in session.shapes if shape.tool in names}
    by_name: dict[tuple[str, str | None], list[int]] = defaultdict(list)
    for row in sorted((row for row, shape in enumerate(table.shapes) if shape in shapes), key=table.starts.__getitem__):
        if row not in calls:
            by_name[table.text.file(row), table.shapes[row].tool].append(row)

    # A tool has begun by the time that its result goes to the model.
    deadlines = {before[row]: table.starts[row] for row in calls if row in before}
    taken: set[int] = set()

    def candidates(call: int, name: str) -> Sequence[int]:
        rows = by_name.get((table.text.file(call), name), [])
        first = bisect_left(rows, table.starts[call] - ROUNDING_NS, key=table.starts.__getitem__)
        last = deadlines.get(call)
        later = (row for row in rows[first : first + _MOST_TRIED] if row not in taken)
        return [row for row in later if last is None or table.starts[row] <= last]

    found: dict[int, list[int | None]] = {row: [None] * len(exchanges[row].asked) for row in asking}
    # First by their arguments. A function may add defaults to those, so then by name within the lane.
    for is_exact in (True, False):
        for call, rows in found.items():
            for at, (name, digest) in enumerate(exchanges[call].asked):
                for row in candidates(call, name) if rows[at] is None else ():
                    if table.calls[row] == digest if is_exact else table.shapes[row].lane == table.shapes[call].lane:
                        rows[at] = row
                        taken.add(row)
                        break
    return found
