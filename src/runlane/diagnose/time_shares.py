"""Which steps took most of a run's time: its critical path, added up by name."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from heapq import nlargest

import msgspec

from runlane.diagnose.critical_path import CriticalPath
from runlane.model.names import UNNAMED, step_title
from runlane.model.values import pick
from runlane.run.shape import Shape
from runlane.run.table import RunTable
from runlane.run.timing import inner_rows

#: Where no step of any one lane takes this much of the wall time, steps are added up across the lanes.
_LEAST_LARGEST_SHARE = 0.1


class TimeShare(msgspec.Struct):
    """The time on the path of the steps with one name, or of the gaps before such rows. `row` is the first of them."""

    row: int
    name: str
    is_gap: bool
    count: int
    self_ns: int
    waiting_ns: int = 0
    is_one_lane: bool = True
    #: It is time in which a captured program made no call, and `name` says when.
    is_unrecorded: bool = False


def largest_shares(table: RunTable, path: CriticalPath, wall_ns: int, most: int) -> list[TimeShare]:
    """The `most` largest shares among the selected rows, largest first."""
    steps = _by_shape(table, path.rows, path.self_ns, _waiting_once(table, path), is_gap=False)
    gaps = _by_shape(table, path.gap_rows, path.gap_ns, (), is_gap=True)
    wrappers = [share for share in steps if table.shapes[share.row].is_whole_run and share.count == 1]
    named = [*(step for step in steps if step not in wrappers), *(gap for gap in gaps if gap.name != UNNAMED)]
    shares = _merged(named, lambda share: (table.shapes[share.row].lane, share.name, share.is_gap))
    if max((share.self_ns for share in shares), default=0) < _LEAST_LARGEST_SHARE * wall_ns:
        shares = _merged(shares, lambda share: (share.name, share.is_gap), is_one_lane=False)
    shares += (part for wrapper in wrappers for part in _unrecorded(table, wrapper))
    if any(gap.name == UNNAMED for gap in gaps):
        # A plain logger's lines differ only in their text, so each of its longest gaps stands alone.
        for length, row in nlargest(most, zip(path.gap_ns, path.gap_rows), key=lambda gap: gap[0]):
            if table.shapes[row].name == UNNAMED and table.selected[row]:
                shares.append(TimeShare(row, UNNAMED, True, 1, length))
    return nlargest(most, shares, key=lambda share: share.self_ns)


def _unrecorded(table: RunTable, whole: TimeShare) -> list[TimeShare]:
    """The self time of the step around a captured program: before, between and after what was recorded."""
    parts = {"the program, which recorded no step": whole.self_ns}
    if inner := inner_rows(table, whole.row):
        before = min(whole.self_ns, max(0, min(pick(table.starts, inner)) - table.starts[whole.row]))
        after = min(whole.self_ns - before, max(0, table.ends[whole.row] - max(pick(table.ends, inner))))
        parts = {
            "start-up, before the first step": before,
            "the program's own code, between steps": whole.self_ns - before - after,
            "finishing, after the last step": after,
        }
    return [TimeShare(whole.row, name, False, 1, ns, is_unrecorded=True) for name, ns in parts.items()]


def _by_shape(
    table: RunTable, rows: Sequence[int], self_ns: Sequence[int], waiting_ns: Sequence[int], is_gap: bool
) -> list[TimeShare]:
    places: dict[Shape, list[int]] = defaultdict(list)
    for at, (shape, is_selected) in enumerate(zip(pick(table.shapes, rows), pick(table.selected, rows))):
        if is_selected:
            places[shape].append(at)
    return [
        TimeShare(
            rows[members[0]],
            _gap_name(shape) if is_gap else shape.name,
            is_gap,
            len(members),
            sum(pick(self_ns, members)),
            sum(pick(waiting_ns, members)) if waiting_ns else 0,
        )
        for shape, members in places.items()
    ]


def _gap_name(shape: Shape) -> str:
    """What to call the row that ended a gap."""
    if shape.kind == "message" != shape.name:
        return f"{shape.name} message"
    return shape.name if shape.is_step else step_title(shape.kind, shape.name)


def _merged(
    shares: Iterable[TimeShare], key: Callable[[TimeShare], Hashable], is_one_lane: bool = True
) -> list[TimeShare]:
    merged: dict[Hashable, TimeShare] = {}
    for each in shares:
        if (share := merged.setdefault(key(each), each)) is not each:
            share.count += each.count
            share.self_ns += each.self_ns
            share.waiting_ns += each.waiting_ns
            share.is_one_lane = is_one_lane
    return list(merged.values())


def _waiting_once(table: RunTable, path: CriticalPath) -> list[int]:
    """Each leg's waiting, such that it adds up rightly where a step lies inside another of its own name."""
    if not any(path.waiting_ns):
        return path.waiting_ns
    shapes = pick(table.shapes, path.rows)
    levels = {(shape.lane, shape.name, depth) for shape, depth in set(zip(shapes, path.depths))}
    if len(levels) == len({level[:2] for level in levels}):
        return path.waiting_ns
    waiting = path.waiting_ns.copy()
    above: list[tuple[str, str]] = []
    depths: dict[tuple[str, str], int] = {}
    for at, (shape, depth) in enumerate(zip(shapes, path.depths)):
        above[depth:] = [name := (shape.lane, shape.name)]
        if (outer := depths.get(name, depth)) < depth and above[outer] == name:
            waiting[at] = -path.self_ns[at]
        else:
            depths[name] = depth
    return waiting
