"""A table as trees: each session is a root, and a parent that is in no log gets a stand-in."""

from collections.abc import Container, Iterable, Iterator, Sequence

from runlane.model.event import Event
from runlane.model.totals import Totals, add_up
from runlane.run.parents import NO_ROW
from runlane.run.sessions import Session
from runlane.run.step import Step
from runlane.run.table import RunTable
from runlane.run.totals import totals_by_shape


class Node:
    """A place in a tree that is no row: a session's root or, with a `missing_id`, the stand-in for a parent."""

    event = None

    def __init__(self, table: RunTable, session: Session, missing_id: str | None = None) -> None:
        self.table, self.session, self.missing_id = table, session, missing_id
        #: The rows and stand-ins straight under it, in time order.
        self.members: list[int | Node] = []

    @property
    def children(self) -> "list[Step | Node]":
        return [Step(self.table, each) if isinstance(each, int) else each for each in self.members]

    def walk(self) -> "Iterator[Step | Node]":
        """This node and all below it, each before its children."""
        yield self
        for child in self.children:
            yield from child.walk()

    def events(self) -> list[Event]:
        """The whole rows of the steps that `walk` gives."""
        return list(self.table.text.events([each.row for each in self.walk() if isinstance(each, Step)]))


def roots(table: RunTable, kept: Container[int] | None = None, sessions: Iterable[Session] | None = None) -> list[Node]:
    """A node for each session that has a row with no parent, in the order in which the sessions began.

    Given `kept`, only the sessions in which one of those rows has no parent. Given `sessions`, only those.
    """
    began: dict[Node, tuple[int, int]] = {}
    for session in table.sessions if sessions is None else sessions:
        tops = table.top_rows(session)
        if tops and (kept is None or any(map(kept.__contains__, tops))):
            first = min(session.rows, key=table.times.__getitem__)
            began[_root(table, session, tops)] = table.times[first], first
    return sorted(began, key=began.__getitem__)


def members(table: RunTable, place: int | Node) -> Sequence[int | Node]:
    """What lies straight under a row or a node, in time order."""
    return table.children.get(place, ()) if isinstance(place, int) else place.members


def walk(
    table: RunTable, kept: Container[int] | None = None, sessions: Iterable[Session] | None = None
) -> Iterator[tuple[int | Node, int]]:
    """Each root, stand-in and row, from the top of the tree down, with its depth. Given `kept`, only those rows."""
    children = table.children
    waiting: list[Iterator[int | Node]] = [iter(roots(table, kept, sessions))]
    while waiting:
        depth = len(waiting) - 1
        for place in waiting[-1]:
            yield place, depth
            if place in children or isinstance(place, Node):
                waiting.append(iter(among(members(table, place), kept)))
                break
        else:
            waiting.pop()


def rows_in(table: RunTable, places: Iterable[int | Node]) -> list[int]:
    """The rows among `places`, and all the rows below them, level by level."""
    rows: list[int] = []
    children = table.children
    for place in places:
        rows += [place] if isinstance(place, int) else _rows_of(place)
    for row in rows if children else ():
        rows += children.get(row, ())
    return rows


def spent_below(table: RunTable, places: Sequence[int | Node]) -> dict[int | Node, Totals]:
    """For each of `places` that has children, the totals of the rows that have money, from it down.

    Parents must come before their children, and then no row is added up twice.
    """
    shapes = table.shapes
    found: dict[int | Node, Totals] = {}
    for place in reversed(places):
        if below := members(table, place):
            rest = rows_in(table, [each for each in below if each not in found])
            rest += [place] if isinstance(place, int) else []
            parts = totals_by_shape(table, [row for row in rest if shapes[row].has_money])
            found[place] = add_up([*parts.values(), *(found[each] for each in below if each in found)])
    return found


def _rows_of(node: Node) -> Iterator[int]:
    """The rows straight under a node, or under a stand-in there."""
    for member in node.members:
        yield from [member] if isinstance(member, int) else _rows_of(member)


def with_ancestors(table: RunTable, rows: Iterable[int]) -> set[int]:
    kept: set[int] = set()
    for row in rows:
        while row != NO_ROW and row not in kept:
            kept.add(row)
            row = table.parents[row]
    return kept


def selected_with_ancestors(table: RunTable) -> set[int] | None:
    """The rows that a tree of the selection shows. None if there is no selection."""
    return with_ancestors(table, table.selected_rows()) if table.has_selection else None


def among(places: Sequence[int | Node], kept: Container[int] | None) -> Sequence[int | Node]:
    """Those of `places` that are `kept` rows, or stand-ins above one. With no `kept`, all of them."""
    if kept is None:
        return places
    return [each for each in places if (each in kept if isinstance(each, int) else among(each.members, kept))]


def _root(table: RunTable, session: Session, tops: Sequence[int]) -> Node:
    root = Node(table, session)
    stand_ins: dict[str, Node] = {}
    for row in table.in_time_order(tops):
        if (missing_id := table.missing_parents.get(row)) is None:
            root.members.append(row)
            continue
        if missing_id not in stand_ins:
            # A stand-in takes its place among its siblings when its first child does.
            stand_ins[missing_id] = Node(table, session, missing_id)
            root.members.append(stand_ins[missing_id])
        stand_ins[missing_id].members.append(row)
    return root
