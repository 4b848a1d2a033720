"""Totals by group."""

import math
from array import array
from collections import defaultdict, deque
from collections.abc import Sequence
from functools import partial
from typing import Any

import msgspec

from runlane.engine.names import CONCEPTS, values_of
from runlane.engine.query import Query
from runlane.model import jsontext, rules
from runlane.model.columns import TOKEN_COUNTS, Columns
from runlane.model.totals import MONEY, Totals, money
from runlane.model.values import Column, pick

_TRAITS = ("kind", "tool", "model", "status")
_COUNTS = ("events", "calls", "errors", "denied", "unpriced_calls", *TOKEN_COUNTS)
_MANY_DURATIONS = 50_000

Key = tuple[Any, ...]


class Group(Totals, kw_only=True):
    #: The value of each name in `by`.
    key: dict[str, Any]


class Tally(Totals):
    """Totals that can still be added to."""

    durations: "array[float]" = msgspec.field(default_factory=lambda: array("d"))

    def add(self, other: "Tally") -> None:
        for name in (*_COUNTS, *MONEY):
            setattr(self, name, getattr(self, name) + getattr(other, name))
        self.durations += other.durations

    def finished(self) -> dict[str, Any]:
        figures = {name: getattr(self, name) for name in _COUNTS} | {name: money(getattr(self, name)) for name in MONEY}
        if self.durations:
            figures["p50_ms"], figures["p95_ms"], figures["max_ms"] = _quantiles(self.durations, (0.5, 0.95, 1))
        return figures


def totals(query: Query, by: Sequence[str]) -> tuple[Totals, list[Group]]:
    """The total of the selected rows, and of each group: days in order, anything else costliest first."""
    query.check_spelling(fields=by)
    tallies: dict[Key, Tally] = defaultdict(Tally)
    for _, _, block in query.run(partial(tally, by)):
        for key, each in block.items():
            tallies[key].add(each)
    total = Tally()
    for each in tallies.values():
        total.add(each)
    groups = [Group(key=dict(zip(by, map(_restored, key))), **each.finished()) for key, each in tallies.items() if by]
    groups.sort(key=lambda g: (g.key.get("day") or "", -g.cost_usd - g.estimated_usd, -g.events, repr(g.key)))
    return Totals(**total.finished()), groups


def tally(by: Sequence[str], rows: Columns) -> dict[Key, Tally]:
    """One block's totals. Rows that are alike in kind, tool, model and status are judged once, together."""
    columns = {name: _hashable(values_of(rows, name), name) for name in (*by, *_TRAITS)}
    tallies: dict[Key, Tally] = defaultdict(Tally)
    for members in grouped([column for column in columns.values() if column is not rows.nothing]):
        first = members[0]
        kind, tool, model, status = (columns[name][first] for name in _TRAITS)
        each = tallies[tuple(columns[name][first] for name in by)]
        each.events += len(members)
        each.errors += len(members) * (status in rules.FAILED)
        each.denied += len(members) * (status == rules.DENIED)
        if (spend := rules.spend(kind, status)) == "spent":
            each.cost_usd += math.fsum(_stated(rows, "amount_usd", members))
            each.estimated_usd += math.fsum(_stated(rows, "estimated_usd", members))
            each.unpriced_calls += sum(_stated(rows, "unpriced", members))
            for name in TOKEN_COUNTS:
                setattr(each, name, getattr(each, name) + sum(_stated(rows, name, members)))
        elif spend == "attempted":
            each.attempted_usd += math.fsum(_stated(rows, "amount_usd", members))
        if rules.is_call(kind, tool, model, status):
            each.calls += len(members)
            each.durations.fromlist([ms for ms in pick(rows.duration_ms, members) if ms is not None])
    return dict(tallies)


def grouped(columns: Sequence[Column]) -> list[list[int]]:
    """The indices of the rows that agree in every column."""
    members: dict[Key, list[int]] = defaultdict(list)
    deque(map(list.append, map(members.__getitem__, zip(*columns)), range(len(columns[0]))), maxlen=0)
    return list(members.values())


def _stated(rows: Columns, concept: str, members: list[int]) -> Any:
    column = getattr(rows, concept)
    return () if column is rows.nothing else filter(None, pick(column, members))


def _hashable(column: Column, name: str) -> Column:
    """Values other than text as JSON, which also keeps 1 apart from true."""
    if name in CONCEPTS:
        return column
    return [value if value is None or type(value) is str else jsontext.encode(value) for value in column]


def _restored(value: object) -> object:
    return jsontext.parse(value) if isinstance(value, bytes) else value


def _quantiles(values: "array[float]", fractions: Sequence[float]) -> list[float]:
    """Interpolated linearly between the two nearest values."""
    if len(values) < _MANY_DURATIONS:
        ordered: Any = sorted(values)
    else:
        import numpy

        ordered = numpy.sort(numpy.frombuffer(values))
    found = []
    for fraction in fractions:
        rank = fraction * (len(values) - 1)
        low, high = float(ordered[math.floor(rank)]), float(ordered[math.ceil(rank)])
        found.append(round(low + (high - low) * (rank % 1), 9))
    return found
