"""The steps that a report holds, in the order of the tree."""

from collections.abc import Sequence
from itertools import accumulate, chain
from operator import attrgetter
from typing import Any

from runlane.engine.order import time_order
from runlane.engine.query import Query
from runlane.model import rules
from runlane.model.event import Event, Rows
from runlane.model.times import MS
from runlane.model.totals import Totals, money
from runlane.model.values import pick
from runlane.run.forest import NESTED, Forest, Node, self_time_ns, with_ancestors
from runlane.views.html.limits import NoPage, refuse_too_many
from runlane.views.html.names import Files
from runlane.views.html.tracks import Span

_READ = ("time_ns", *NESTED, "tool", "model", "name", "duration_ms", "spend", "reused")


class Steps:
    """The selected rows, their ancestors and their sessions. A step's number is its place in `nodes`."""

    def __init__(self, query: Query) -> None:
        self._blocks = _blocks(query)
        every = time_order(self._blocks)
        matches = query.matches(every)
        self.selected, self.row_count = every if matches is None else matches, len(every)

        forest = Forest(every)
        self._whole = self.nodes = [node for root in forest.roots for node in root.walk()]
        if matches is not None:
            wanted = set(matches)
            kept = with_ancestors(node for node in forest.nodes if node.event in wanted)
            self.nodes = [node for node in self.nodes if node in kept]
        self.events: list[Event | None] = list(map(attrgetter("event"), self.nodes))
        firsts = dict(zip(self._blocks, accumulate(map(len, self._blocks), initial=0)))
        self._rows = [firsts[event.rows] + event.index if event else -1 for event in self.events]
        #: A step's number, by the index of its row in the whole input.
        self.of_row = dict(zip(self._rows, range(len(self._rows))))
        self.file_of = self._gathered([[rows.origin.file] * rows.count for rows in self._blocks])
        self.files = Files(filter(None, dict.fromkeys(self.file_of)))

        spans = self._spans_ns()
        self.start_ns = min((start for start, _ in spans if start is not None), default=None)
        self.end_ns = max((end for _, end in spans if end is not None), default=None)
        zero = self.start_ns or 0
        self.spans: list[Span | None] = [None if a is None else ((a - zero) / MS, (b - zero) / MS) for a, b in spans]
        #: For each step with children, the time that none of them covers.
        self.own_ms = {
            node.event: own / MS
            for node in self.nodes
            if node.children and node.event and (own := self_time_ns(node)) is not None
        }

    def column(self, attribute: str) -> Sequence[Any]:
        """Each step's value in a column of `Rows`. A session has None."""
        return self._gathered([getattr(rows, attribute) for rows in self._blocks])

    def totals_below(self) -> dict[Node, Totals]:
        """What each step with children spent, with all that is under it, selected or not."""
        found: dict[Node, Totals] = {}
        for node in reversed(self._whole):
            if node.children:
                total = found[node] = Totals()
                for part in (node, *node.children):
                    if part is not node and part.children:
                        total.cost_usd += found[part].cost_usd
                        total.estimated_usd += found[part].estimated_usd
                        total.unpriced_calls += found[part].unpriced_calls
                    elif event := part.event:
                        total.cost_usd += event.rows.cost_usd[event.index] or 0
                        total.estimated_usd += event.rows.estimated_usd[event.index] or 0
                        total.unpriced_calls += event.rows.unpriced[event.index] or 0
                total.cost_usd = money(total.cost_usd)
        return found

    def _gathered(self, by_block: list[Sequence[Any]]) -> Sequence[Any]:
        return pick([*chain.from_iterable(by_block), None], self._rows)

    def _spans_ns(self) -> list[tuple[Any, Any]]:
        spans = list(zip(self.column("start_ns"), self.column("end_ns")))
        for step, (node, kind) in enumerate(zip(self.nodes, self.column("kind"))):
            if node.event is None and not node.missing_id:
                spans[step] = node.session.start_ns, node.session.end_ns
            elif kind == rules.CLOSING:
                # Its duration is its session's, which has a bar already.
                spans[step] = spans[step][1], spans[step][1]
        return spans


def _blocks(query: Query) -> list[Rows]:
    blocks, selected = [], 0
    for rows in query.blocks(_READ, everything=True):
        selected += rows.count if query.condition is None else sum(map(bool, query.condition.test(rows)))
        refuse_too_many(selected)
        blocks.append(rows)
    if not selected:
        raise NoPage("no step is selected, so there is nothing to show", hint="widen the selection")
    return blocks
