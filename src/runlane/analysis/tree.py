"""How rows nest. Nothing here recurses, as a chain can be 100,000 deep."""

from collections.abc import Iterable, Iterator, Sequence

from runlane.analysis.sessions import Session, sessions_of
from runlane.model.event import Event
from runlane.model.totals import TOTALLED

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
            _link(self.nodes)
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


def _link(nodes: Sequence[Node]) -> None:
    holders: dict[str, list[Node]] = {}
    children = []
    for node in nodes:
        assert node.event is not None
        if (own := node.event.id) is not None:
            holders.setdefault(own, []).append(node)
        if (parent := node.event.parent) is not None:
            children.append((node, parent))
    finder = _ParentFinder(holders)
    for node, parent in children:
        node.parent = finder.find(node, parent)
    _cut_cycles(node for node, _ in children)


class _ParentFinder:
    """Seeks a parent in the row's session, then its lane, then in the one other lane that has the id."""

    def __init__(self, holders: dict[str, list[Node]]) -> None:
        self._holders = holders
        self._scopes: dict[str, dict[Session | str, list[Node]]] = {}
        self._stand_ins: dict[tuple[Session, str], Node] = {}

    def find(self, child: Node, parent_id: str) -> Node:
        holders = self._holders.get(parent_id, ())
        if len(holders) > 1:
            scopes = self._scopes.get(parent_id) or self._index(parent_id)
            nearest = scopes.get(child.session) or scopes.get(child.session.lane) or scopes.get("")
            holders = [_latest_before(child, nearest)] if nearest else []
        if holders:
            return holders[0]
        key = child.session, parent_id
        if key not in self._stand_ins:
            self._stand_ins[key] = Node(child.session, missing_id=parent_id)
        return self._stand_ins[key]

    def _index(self, parent_id: str) -> dict[Session | str, list[Node]]:
        holders = self._holders[parent_id]
        scopes = self._scopes[parent_id] = {}
        for node in holders:
            scopes.setdefault(node.session, []).append(node)
            scopes.setdefault(node.session.lane, []).append(node)
        if len(scopes[holders[0].session.lane]) == len(holders):
            scopes[""] = holders
        return scopes


def _latest_before(child: Node, holders: list[Node]) -> Node:
    """Of several rows with one id, the last to have started when the child did."""
    from bisect import bisect_right

    def start(node: Node) -> int:
        return (node.event.start_ns if node.event else None) or 0

    index = max(0, bisect_right(holders, start(child), key=start) - 1)
    return holders[index - 1] if holders[index] is child and index else holders[index]


def _cut_cycles(nodes: Iterable[Node]) -> None:
    reached_from: dict[Node, Node] = {}
    for first in nodes:
        node = first
        while node.parent is not None and node not in reached_from:
            reached_from[node] = first
            node = node.parent
        if node.parent is not None and reached_from[node] is first:
            node.parent, node.in_cycle = None, True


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
