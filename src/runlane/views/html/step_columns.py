"""What the tree and the timeline draw of each step."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

from runlane.model import figures, rules
from runlane.model.event import Event
from runlane.run.forest import Node
from runlane.views.html.names import Names
from runlane.views.html.steps import Steps
from runlane.views.html.tracks import tracks


class _Numbers(dict[Any, int]):
    """Gives each new value the next number."""

    def __missing__(self, value: Any) -> int:
        self[value] = len(self)
        return self[value]


class StepColumns:
    """A column of text holds places in `words`."""

    def __init__(self, steps: Steps, names: Names) -> None:
        self._steps, self._names = steps, names
        self._words, lanes = _Numbers({"": 0}), _Numbers()
        places = {node: step for step, node in enumerate(steps.nodes) if node.children}
        parents = [places[node.parent] if node.parent else -1 for node in steps.nodes]
        lane_of = [lanes[node.session.lane] for node in steps.nodes]
        # The bar of a session that one step fills would only repeat that step's.
        spans = [
            None if node.event is None and len(node.children) == 1 and node.children[0].children else span
            for node, span in zip(steps.nodes, steps.spans)
        ]
        track_of = tracks(parents, lane_of, spans)
        heights = [0] * len(lanes)
        for lane, track, span in zip(lane_of, track_of, spans):
            if span and track >= heights[lane]:
                heights[lane] = track + 1
        self.lanes = [{"name": names.lane(lane), "tracks": height} for lane, height in zip(lanes, heights)]
        self.columns: dict[str, Sequence[Any]] = {
            "parent": parents,
            "lane": lane_of,
            "track": track_of,
            "start": [span and span[0] for span in spans],
            "end": [span and span[1] for span in spans],
            "line": [event.rows.line_number(event.index) if event else 0 for event in steps.events],
            **self._text_columns(),
        }
        self.words = list(self._words)

    def _text_columns(self) -> dict[str, list[int]]:
        steps, names, words = self._steps, self._names, self._words
        kind, tool, model, name = map(steps.column, ("kind", "tool", "model", "name"))
        columns = {
            "name": self._spelled(names.step, kind, tool, model, name),
            "kind": self._spelled(lambda kind: names.name(names.kind(kind) or ""), kind),
            "model": self._spelled(lambda model: names.name(model or ""), model),
            "role": self._spelled(_role, kind, tool, model),
            "status": self._spelled(lambda status: status or rules.OK, steps.column("status")),
            "took": self._spelled(_duration, steps.column("duration_ms")),
            "own": self._spelled(_duration, [event and steps.own_ms.get(event) for event in steps.events]),
            "file": self._spelled(lambda file: names.name(steps.files.relative.get(file, "")), steps.file_of),
            "cost": self._costs(),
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

    def _spelled(self, spell: Callable[..., str], *columns: Sequence[Any]) -> list[int]:
        return list(map(cache(lambda *values: self._words[spell(*values)]), *columns))

    def _costs(self) -> list[int]:
        """Spelled once for all the steps that say the same about money."""
        said = list(zip(*map(self._steps.column, ("amount_usd", "spend", "estimated_usd", "reused", "unpriced"))))
        keys = [(amount, spend, estimate, not reused, unpriced) for amount, spend, estimate, reused, unpriced in said]
        places = {key: self._words[_cost(event)] for key, event in dict(zip(keys, self._steps.events)).items()}
        return list(map(places.__getitem__, keys))

    def _rowless(self, node: Node) -> dict[str, str]:
        if node.missing_id:
            return {"name": f"(missing parent {self._names.name(node.missing_id)})"}
        session = node.session
        return {"name": self._names.session(session), "kind": "session", "took": _duration(session.duration_ms)}


def _role(kind: str | None, tool: str | None, model: str | None) -> str:
    if kind == "span":  # it may name the model whose calls it totals
        return "other"
    return "model" if model else "tool" if tool else "other"


def _duration(ms: float | None) -> str:
    return "" if ms is None else figures.duration(ms)


def _cost(event: Event | None) -> str:
    return "" if event is None else "".join(figures.event_money(event)) or ("unpriced" if event.unpriced else "")
