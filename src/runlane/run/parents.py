"""Which row is each row's parent. Rows are indices into columns, and nothing recurses: a chain can be 100,000 deep."""

from array import array
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import compress, count

from runlane.model.times import ROUNDING_NS
from runlane.run.sessions import Session
from runlane.run.shape import Shape

NO_ROW = -1


class Outliving:
    """The steps that run mostly after their parent has ended, as a worker does after the step that spawned it.

    Such a step keeps its parent. What waits for it is the nearest ancestor that is still open, or else a session.
    """

    def __init__(
        self, parents: Sequence[int], session_of: Sequence[Session], starts: Sequence[int], ends: Sequence[int]
    ) -> None:
        #: What waits for each such step, and the other way round.
        self.waiter: dict[int, int | Session] = {}
        self.awaited: dict[int | Session, list[int]] = {}
        late = [
            row
            for row, (parent, end) in enumerate(zip(parents, ends))
            if parent != NO_ROW and end > ends[parent] and starts[row] + end > 2 * (ends[parent] + ROUNDING_NS)
        ]
        for row in sorted(late, key=starts.__getitem__):
            waiter: int | Session = parents[row]
            while isinstance(waiter, int) and starts[row] + ends[row] > 2 * ends[waiter]:
                waiter = self.waiter.get(waiter, session_of[waiter] if parents[waiter] == NO_ROW else parents[waiter])
            self.waiter[row] = waiter
            self.awaited.setdefault(waiter, []).append(row)


def parents_by_id(
    ids: Iterable[str], parent_ids: Sequence[str | None], session_of: Sequence[Session], starts: Sequence[int]
) -> "array[int]":
    """The row that each parent id means, or `NO_ROW`.

    A parent is sought in the row's session, then in its lane, then in the one other lane that has the id.
    """
    wanted = set(parent_ids)
    holder: dict[str | None, int] = dict.fromkeys(wanted, NO_ROW)
    repeated: dict[str | None, list[int]] = {}
    for row, id in enumerate(ids):
        if id in wanted:
            if holder[id] != NO_ROW:
                repeated.setdefault(id, [holder[id]]).append(row)
            holder[id] = row
    parents = array("i", map(holder.__getitem__, parent_ids))

    scopes = {id: _by_scope(sorted(rows, key=starts.__getitem__), session_of) for id, rows in repeated.items()}
    for row in compress(count(), map(scopes.__contains__, parent_ids)) if scopes else ():
        within, session = scopes[parent_ids[row]], session_of[row]
        nearest = within.get(session) or within.get(session.lane) or within.get(None)
        parents[row] = _latest_before(row, nearest, starts) if nearest else NO_ROW
    return parents


def cut_cycles(parents: "array[int]") -> set[int]:
    """Cut one link of each cycle in `parents`, and give the rows that lost their parent."""
    reached_from: dict[int, int] = {}
    cut = set()
    # Only a row that is both a parent and a child can be on a cycle.
    for first in sorted(row for row in set(parents) if row != NO_ROW and parents[row] != NO_ROW):
        row = first
        while parents[row] != NO_ROW and row not in reached_from:
            reached_from[row] = first
            row = parents[row]
        if parents[row] != NO_ROW and reached_from[row] == first:
            parents[row] = NO_ROW
            cut.add(row)
    return cut


def nests_by_time(session: Session) -> bool:
    """Whether a session has steps and no ids, so that only their times show which lies inside which."""
    shapes = session.shapes
    return any(shape.is_step for shape in shapes) and not any(shape.has_id or shape.has_parent_id for shape in shapes)


def parents_by_time(
    session: Session, shapes: Sequence[Shape], starts: Sequence[int], ends: Sequence[int]
) -> Iterator[tuple[int, int]]:
    """Each child and its parent, which is the first step to end of those that enclose it.

    The order of the rows counts only among steps that began together, since that is all of it that `merge` keeps.
    """

    def encloses(outer: int, inner: int) -> bool:
        if ends[inner] > ends[outer] + ROUNDING_NS or not starts[outer] <= starts[inner] < ends[outer]:
            return False
        if starts[inner] == starts[outer]:
            return inner < outer  # a step is written as it ends
        # A step that mostly lies past a rounded end came next.
        return starts[inner] + ends[inner] < 2 * ends[outer]

    steps = (row for row in session.rows if shapes[row].is_step and shapes[row].has_time)
    as_ended: list[int] = []
    for row in sorted(steps, key=lambda row: (ends[row], -starts[row])):
        # With rounded durations, a step can seem to end just after the one around it.
        place = len(as_ended)
        while place and encloses(as_ended[place - 1], row):
            place -= 1
        as_ended.insert(place, row)

    without_parent: list[int] = []
    for row in as_ended:
        while without_parent and encloses(row, without_parent[-1]):
            yield without_parent.pop(), row
        without_parent.append(row)


def _by_scope(rows: list[int], session_of: Sequence[Session]) -> dict[object, list[int]]:
    """The rows that have one id, by session, by lane and, if they are all in one lane, under None."""
    within: dict[object, list[int]] = defaultdict(list)
    for row in rows:
        within[session_of[row]].append(row)
        within[session_of[row].lane].append(row)
    if len(within[session_of[rows[0]].lane]) == len(rows):
        within[None] = rows
    return within


def _latest_before(child: int, holders: list[int], starts: Sequence[int]) -> int:
    """Of several rows with one id, the last to have started when the child did."""
    index = max(0, bisect_right(holders, starts[child], key=starts.__getitem__) - 1)
    return holders[index - 1] if holders[index] == child and index else holders[index]
