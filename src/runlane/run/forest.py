"""How rows nest. Nothing here recurses, as a chain can be 100,000 deep."""

from collections.abc import Iterable, Iterator, Sequence

from runlane.model.event import Event
from runlane.run.forest_parents import parents_of
from runlane.run.forest_sessions import TOTALLED, Session, sessions_of

#: The concepts that building a tree and totalling it read.
NESTED = ("lane", "session", "id", "parent", "kind", "start_ns", "end_ns", "amount_usd", *TOTALLED)


class Node:
    """A row, a session's root, or the stand-in for a parent that no row is. Children are in time order."""

    __slots__ = ("children", "event", "in_cycle", "missing_id", "parent", "session")

    def __init__(self, session: Session, event: Event | None = None, missing_id: str | None = None) -> None:
        self.session, self.event, self.missing_id = session, event, missing_id
        self.parent: Node | None = None
        self.children: list[Node] = []
        #: Its parent link led back to itself, and was cut.
        self.in_cycle = False

    def walk(self) -> "Iterator[Node]":
        """This node and all below it, each before its children."""
        waiting = [self]
        while waiting:
            node = waiting.pop()
            yield node
            if node.children:
                waiting.extend(reversed(node.children))

    def ancestors(self) -> "Iterator[Node]":
        """From its parent up to its root."""
        node = self.parent
        while node is not None:
            yield node
            node = node.parent

    def events(self) -> list[Event]:
        return [node.event for node in self.walk() if node.event is not None]


class Forest:
    """`roots` has one node for each session that has a row with no parent elsewhere."""

    def __init__(self, events: Sequence[Event], flat: bool = False) -> None:
        self.nodes = list(map(Node, sessions_of(events), events))
        self.sessions = list(dict.fromkeys(node.session for node in self.nodes))
        self.roots: list[Node] = []
        if not flat:
            _link(self.nodes, events)
        self._hang()

    def _hang(self) -> None:
        roots: dict[Session, Node] = {}
        for node in self.nodes:
            # A stand-in takes its place among its siblings when its first child does.
            stand_in = node.parent if node.parent and node.parent.event is None and not node.parent.children else None
            top = stand_in or (node if node.parent is None else None)
            if top is not None:
                if top.session not in roots:
                    roots[top.session] = Node(top.session)
                top.parent = roots[top.session]
            if stand_in and stand_in.parent:
                stand_in.parent.children.append(stand_in)
            if node.parent:
                node.parent.children.append(node)
        self.roots = [roots[session] for session in self.sessions if session in roots]


def _link(nodes: Sequence[Node], events: Sequence[Event]) -> None:
    parent_ids = [event.parent for event in events]
    if not any(parent_ids):
        return
    ids, starts = [event.id for event in events], [event.start_ns or 0 for event in events]
    parents, cut = parents_of(ids, parent_ids, [node.session for node in nodes], starts)
    stand_ins: dict[tuple[Session, str], Node] = {}
    for row, (node, parent_id) in enumerate(zip(nodes, parent_ids)):
        if row in parents:
            node.parent = nodes[parents[row]]
        elif row in cut:
            node.in_cycle = True
        elif parent_id is not None:
            key = node.session, parent_id
            node.parent = stand_ins.get(key) or stand_ins.setdefault(key, Node(node.session, missing_id=parent_id))


def with_ancestors(nodes: Iterable[Node]) -> set[Node]:
    kept: set[Node] = set()
    for first in nodes:
        node: Node | None = first
        while node is not None and node not in kept:
            kept.add(node)
            node = node.parent
    return kept


def covered(intervals: Iterable[tuple[int, int]]) -> int:
    """The length of the union of `intervals`, so that parallel work counts once."""
    total, reached = 0, None
    for start, end in sorted(intervals):
        if reached is None or end > reached:
            total += end - (start if reached is None else max(start, reached))
            reached = end
    return total


def self_time_ns(node: Node) -> int | None:
    """The part of a step's duration that no child covers."""
    if node.event is None or node.event.start_ns is None or node.event.end_ns is None:
        return None
    start, end = node.event.start_ns, node.event.end_ns
    spans = [(child.event.start_ns, child.event.end_ns) for child in node.children if child.event]
    inside = [
        (max(a, start), min(b, end)) for a, b in spans if a is not None and b is not None and a < end and b > start
    ]
    return end - start - covered(inside)
