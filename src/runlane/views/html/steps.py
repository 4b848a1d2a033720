"""The steps that a report holds, as columns in the order of the tree."""

from collections.abc import Callable, Sequence
from functools import cache
from itertools import accumulate
from operator import attrgetter
from typing import Any

from runlane.analysis.tree import NESTED, Forest, Node, self_time_ns, with_ancestors
from runlane.engine.order import time_order
from runlane.engine.query import Query
from runlane.model import rules
from runlane.model.event import Event, Rows
from runlane.model.times import MS
from runlane.model.totals import Totals, money
from runlane.views import figures
from runlane.views.html.limits import refuse_too_many
from runlane.views.html.names import Files, Names
from runlane.views.html.tracks import Span, tracks

_READ = ("time_ns", *NESTED, "tool", "model", "name", "duration_ms", "spend", "reused")


class Steps:
    """The selected rows and their ancestors. A step's number is its place in `nodes`."""

    def __init__(self, query: Query) -> None:
        # Counting takes a fraction of the time and memory of loading.
        if query.inputs.is_large:
            refuse_too_many(sum(count for _, _, count in query.run(len)))
        blocks = list(query.blocks(_READ, everything=True))
        every = time_order(blocks)
        matches = query.matches(every)
        self.selected, self.row_count = every if matches is None else matches, len(every)
        refuse_too_many(len(self.selected))

        forest = Forest(every)
        self._whole = self.nodes = [node for root in forest.roots for node in root.walk()]
        if matches is not None:
            wanted = set(matches)
            kept = with_ancestors(node for node in forest.nodes if node.event in wanted)
            self.nodes = [node for node in self.nodes if node in kept]
        self.events: list[Event | None] = list(map(attrgetter("event"), self.nodes))
        firsts = dict(zip(blocks, accumulate(map(len, blocks), initial=0)))
        #: A step's number, by the index of its row in the whole input.
        self.of_row = {firsts[event.rows] + event.index: step for step, event in enumerate(self.events) if event}
        self.files = Files({event.file for event in self.events if event})

        spans = list(map(_span_ns, self.nodes))
        self.start_ns = min((span[0] for span in spans if span), default=None)
        self.end_ns = max((span[1] for span in spans if span), default=None)
        zero = self.start_ns or 0
        self.spans: list[Span | None] = [span and ((span[0] - zero) / MS, (span[1] - zero) / MS) for span in spans]
        #: For each step with children, the time that none of them covers.
        self.own_ms = {
            node.event: own / MS
            for node in self.nodes
            if node.children and node.event and (own := self_time_ns(node)) is not None
        }

    def totals_below(self) -> dict[Node, Totals]:
        """What each step with children spent, with all that is under it, selected or not."""
        found = {node: Totals() for node in self._whole if node.children}
        for node in reversed(self._whole):
            holder = found.get(node) or found[node.parent or node]
            if event := node.event:
                holder.cost_usd += event.cost_usd or 0
                holder.estimated_usd += event.estimated_usd or 0
                holder.unpriced_calls += bool(event.unpriced)
            if node.children and node.parent:
                above = found[node.parent]
                above.cost_usd += holder.cost_usd
                above.estimated_usd += holder.estimated_usd
                above.unpriced_calls += holder.unpriced_calls
                holder.cost_usd = money(holder.cost_usd)
        return found


def _span_ns(node: Node) -> tuple[int, int] | None:
    timed = node.event or (None if node.missing_id else node.session)
    if timed is None or (start := timed.start_ns) is None or (end := timed.end_ns) is None:
        return None
    # A closing row's duration is its session's, which has a bar already.
    return end if node.event and node.event.kind == rules.CLOSING else start, end


class _Numbers(dict[Any, int]):
    """Gives each new value the next number."""

    def __missing__(self, value: Any) -> int:
        self[value] = len(self)
        return self[value]


class StepColumns:
    """What the tree and the timeline draw. A column of text holds places in `words`."""

    def __init__(self, steps: Steps, names: Names) -> None:
        self._steps, self._names = steps, names
        self._words, lanes = _Numbers({"": 0}), _Numbers()
        places = {node: step for step, node in enumerate(steps.nodes)}
        parents = [places[node.parent] if node.parent else -1 for node in steps.nodes]
        lane_of = [lanes[node.session.lane] for node in steps.nodes]
        # The bar of a session with one step would only repeat that step's.
        spans = [
            None if node.event is None and len(node.children) == 1 and node.children[0].children else span
            for node, span in zip(steps.nodes, steps.spans)
        ]
        track_of = tracks(parents, lane_of, spans)
        heights = dict.fromkeys(lanes.values(), 0)
        for lane, track, span in zip(lane_of, track_of, spans):
            if span and track >= heights[lane]:
                heights[lane] = track + 1
        self.lanes = [{"name": names.lane(lane), "tracks": heights[number]} for lane, number in lanes.items()]
        self.columns: dict[str, Sequence[Any]] = {
            "parent": parents,
            "lane": lane_of,
            "track": track_of,
            "start": [span and span[0] for span in spans],
            "end": [span and span[1] for span in spans],
            "line": [event.line if event else 0 for event in steps.events],
            **self._text_columns(),
        }
        self.words = list(self._words)

    def _text_columns(self) -> dict[str, list[int]]:
        steps, names, words = self._steps, self._names, self._words
        columns = {
            "name": self._column(names.step, "kind", "tool", "model", "name"),
            "kind": self._column(lambda kind: names.name(names.kind(kind) or ""), "kind"),
            "model": self._column(lambda model: names.name(model or ""), "model"),
            "role": self._column(_role, "tool", "model"),
            "status": self._column(str, "status"),
            "took": self._column(_duration, "duration_ms"),
            "file": self._column(lambda file: names.name(steps.files.relative[file]), "file"),
            "cost": [words[_cost(event)] if event else 0 for event in steps.events],
            "own": [words[_duration(steps.own_ms[event])] if event in steps.own_ms else 0 for event in steps.events],
            "total": [0] * len(steps.nodes),
        }
        totals = steps.totals_below()
        for step, node in enumerate(steps.nodes):
            if node.children:
                columns["total"][step] = words[" + ".join(figures.spending(totals[node]))]
            if node.event is None:
                for column, word in self._rowless(node).items():
                    columns[column][step] = words[word]
        return columns

    def _column(self, spell: Callable[..., str], *concepts: str) -> list[int]:
        @cache
        def place(*values: Any) -> int:
            return self._words[spell(*values)]

        @cache
        def of_block(rows: Rows) -> list[tuple[Any, ...]]:
            return list(zip(*([rows.origin.file] * rows.count if c == "file" else getattr(rows, c) for c in concepts)))

        return [place(*of_block(event.rows)[event.index]) if event else 0 for event in self._steps.events]

    def _rowless(self, node: Node) -> dict[str, str]:
        shared = {"role": "other", "status": rules.OK}
        if node.missing_id:
            return shared | {"name": f"(missing parent {self._names.name(node.missing_id)})"}
        name = self._names.session(node.session)
        return shared | {"name": name, "kind": "session", "took": _duration(node.session.duration_ms)}


def _role(tool: str | None, model: str | None) -> str:
    return "model" if model else "tool" if tool else "other"


def _duration(ms: float | None) -> str:
    return "" if ms is None else figures.duration(ms)


def _cost(event: Event) -> str:
    return "".join(figures.event_money(event)) or ("unpriced" if event.unpriced else "")
