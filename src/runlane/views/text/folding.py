"""Which siblings are too routine for a line each."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from itertools import groupby

from runlane.model import rules
from runlane.run.tree import Node

#: A kind of step is routine once this many siblings are like it.
_ROUTINE = 8
_SHORTEST_FOLD = 3


class Fold:
    """Successful siblings in a row, shown as one line."""

    def __init__(self, nodes: list[Node]) -> None:
        self.nodes = nodes


def folded(siblings: Sequence[Node], troubled: Collection[Node]) -> Iterator[Node | Fold]:
    """`siblings`, with each run of routine ones as a fold. A `troubled` node is never folded."""
    if len(siblings) < _ROUTINE:
        yield from siblings
        return
    likenesses = [_likeness(node) for node in siblings]
    counts = Counter(likenesses)

    def run_key(each: tuple[Node, tuple[str | None, ...] | None]) -> object:
        node, likeness = each
        if likeness is None or counts[likeness] < _ROUTINE or node in troubled:
            return None
        # An agent's routine calls alternate, so they share a fold. What was said is kept apart from what was done.
        return likeness[0], likeness[1] == "message"

    for key, run in groupby(zip(siblings, likenesses), run_key):
        nodes = [node for node, _ in run]
        if key is not None and len(nodes) >= _SHORTEST_FOLD:
            yield Fold(nodes)
        else:
            yield from nodes


def _likeness(node: Node) -> tuple[str | None, ...] | None:
    event = node.event
    if event is None or event.kind in (rules.OPENING, rules.CLOSING):
        return None
    return event.lane, event.kind, event.tool, event.model
