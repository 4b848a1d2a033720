"""Sums over the rows that are alike in every way that a question tells apart."""

import struct
from collections import defaultdict
from collections.abc import Iterable, Sequence
from math import fsum
from operator import itemgetter
from typing import Any

import msgspec

from runlane.engine.select.names import CONCEPTS, values_of
from runlane.model import jsontext, rules
from runlane.model.columns import TOKEN_COUNTS
from runlane.model.disputes import Reported, add_reports, reported_by
from runlane.model.event import Rows
from runlane.model.totals import Totals, add_up, totals_of_alike
from runlane.model.values import Column, grouped, pick

#: Every cell's key starts with these. They decide what its sums stand for, and they have few values.
KEY_CONCEPTS = ("lane", "kind", "tool", "model", "status")

Key = tuple[Any, ...]


class Cell(msgspec.Struct, array_like=True, gc=False):
    """The sums over the rows that have the same `key`."""

    key: Key
    events: int
    #: As logged, whether spent, attempted or a session's total.
    amount_usd: float
    #: Its calls' durations, as doubles.
    durations: bytes = b""
    estimated_usd: float = 0.0
    unpriced_calls: int = 0
    tokens: tuple[int, ...] = ()
    #: For rows that state their sessions' totals, the sum of those.
    reported: Reported | None = None


def cells_of(names: Sequence[str], rows: Rows) -> list[Cell]:
    """One block's cells. `names` are `KEY_CONCEPTS`, and then any other concepts or fields."""
    columns = [_hashable(values_of(rows, name), name) for name in names]
    alike = [rows.nothing, *([rows.lane] if rows.own_lane is rows.nothing else [])]
    varying = [column for column in columns if not any(column is each for each in alike)]
    tokens = [getattr(rows, name) for name in TOKEN_COUNTS]
    has_tokens = any(column is not rows.nothing for column in tokens)

    def total(column: Column, members: list[int]) -> Any:
        return 0 if column is rows.nothing else sum(filter(None, pick(column, members)))

    cells, stating = [], []
    for members in grouped(varying):
        key = tuple([column[members[0]] for column in columns])
        cell = Cell(key, len(members), total(rows.amount_usd, members))
        if rules.is_call(*key[1:5]):
            cell.durations = _packed(pick(rows.duration_ms, members))
        cell.unpriced_calls = total(rows.unpriced, members)
        if has_tokens:
            cell.tokens = tuple([total(column, members) for column in tokens])
            cell.estimated_usd = total(rows.estimated_usd, members)
        cells.append(cell)
        if key[1] in rules.REPORTING:
            stating.append((cell, members))
    reports = iter(reported_by(rows, [row for _, members in stating for row in members]))
    for cell, members in stating:
        cell.reported = add_reports(next(reports) for _ in members)
    return cells


def totals_of(cells: Iterable[Cell]) -> Totals:
    """What some cells add up to, without percentiles."""
    return add_up(
        totals_of_alike(
            outcome,
            sum([cell.events for cell in alike]),
            fsum([cell.amount_usd for cell in alike]),
            fsum([cell.estimated_usd for cell in alike]),
            sum([cell.unpriced_calls for cell in alike]),
            list(map(sum, zip(*[cell.tokens for cell in alike if cell.tokens]))),
        )
        for outcome, alike in by_key(cells, range(1, 5)).items()
    )


def by_key(cells: Iterable[Cell], places: Sequence[int]) -> dict[Key, list[Cell]]:
    """The cells that agree in some places of their keys."""
    groups, part_of = defaultdict(list), itemgetter(*places)
    for cell in cells:
        groups[part_of(cell.key)].append(cell)
    return groups if len(places) > 1 else {(value,): alike for value, alike in groups.items()}


def restored(value: object) -> object:
    """A part of a key as the row had it."""
    return jsontext.parse(value) if isinstance(value, bytes) else value


def _hashable(column: Column, name: str) -> Column:
    """Values other than text as JSON, which also keeps 1 apart from true."""
    if name in CONCEPTS:
        return column
    return [value if value is None or type(value) is str else jsontext.encode(value) for value in column]


def _packed(durations: Sequence[float | None]) -> bytes:
    try:
        return struct.pack(f"{len(durations)}d", *durations)
    except struct.error:
        return _packed([ms for ms in durations if ms is not None])
