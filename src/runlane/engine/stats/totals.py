"""Totals by group."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

import msgspec

from runlane.engine.query import Query
from runlane.engine.scan.pool import load_numpy
from runlane.engine.select.names import CONCEPTS
from runlane.engine.stats.cells import KEY_CONCEPTS, Cell, Key, cells_of, restored, totals_of
from runlane.engine.stats.disputes import disputes_in, may_be_disputed
from runlane.engine.stats.kept_cells import cells_part, derived_cells
from runlane.engine.stats.percentiles import MANY, histogram, quantiles
from runlane.model.disputes import Dispute, add_reports
from runlane.model.totals import Group, Totals

_BY_SESSION: tuple[str, ...] = (*KEY_CONCEPTS, "session")


def totals(query: Query, by: Sequence[str]) -> tuple[Totals, list[Group], list[Dispute]]:
    """The total of the selected rows, and of each group: days in order, anything else costliest first.

    If all rows are selected, also the sessions that report other totals than their rows.
    """
    names = (*KEY_CONCEPTS, *sorted(set(by).difference(KEY_CONCEPTS)))
    cells = _cells(query, names)
    places = [names.index(name) for name in by]
    groups = [
        Group(key=dict(zip(by, map(restored, key))), **_figures(members))
        for key, members in (_by_key(cells, places).items() if by else ())
    ]
    groups.sort(key=lambda g: (g.key.get("day") or "", -g.cost_usd - g.estimated_usd, -g.events, repr(g.key)))
    disputes = []
    if query.compiled is None and may_be_disputed(cells):
        names, by_session = (names, cells) if "session" in names else (_BY_SESSION, _cells(query, _BY_SESSION))
        disputes = disputes_in(by_session, names.index("session"))
    return Totals(**_figures(cells)), groups, disputes


def _cells(query: Query, names: Sequence[str]) -> list[Cell]:
    """The cells of the selected rows, from the index where it has them."""
    inputs = query.inputs
    query.check_names(fields=names)
    # Only concepts are kept, since a field can hold anything.
    if not set(names) <= set(CONCEPTS):
        blocks = inputs.scan(partial(cells_of, names), query.condition)
    elif query.condition is None:
        blocks = inputs.kept(cells_part(names), known=derived_cells(inputs, names, None))
    else:
        known = derived_cells(inputs, names, query.condition)
        blocks = inputs.scan(partial(cells_of, names), query.condition, known=known)
    cells, durations = [], 0
    for _, _, found in blocks:
        cells += found
        durations += _durations(found)
        if durations >= MANY:
            load_numpy()
    return _merged(cells)


def _durations(cells: Iterable[Cell]) -> int:
    return sum(len(cell.durations) for cell in cells) // 8


def _by_key(cells: Iterable[Cell], places: Sequence[int]) -> dict[Key, list[Cell]]:
    groups = defaultdict(list)
    for cell in cells:
        groups[tuple(map(cell.key.__getitem__, places))].append(cell)
    return groups


def _merged(cells: Sequence[Cell]) -> list[Cell]:
    """One cell for each key."""
    groups = defaultdict(list)
    for cell in cells:
        groups[cell.key].append(cell)
    return [
        alike[0]
        if len(alike) == 1
        else Cell(
            key,
            sum(cell.events for cell in alike),
            math.fsum(cell.amount_usd for cell in alike),
            *histogram(alike),
            math.fsum(cell.estimated_usd for cell in alike),
            sum(cell.unpriced_calls for cell in alike),
            _tokens(alike),
            add_reports(cell.reported for cell in alike if cell.reported) or None,
        )
        for key, alike in groups.items()
    ]


def _tokens(cells: Sequence[Cell]) -> tuple[int, ...]:
    return tuple(map(sum, zip(*(cell.tokens for cell in cells if cell.tokens))))


def _figures(cells: Sequence[Cell]) -> dict[str, Any]:
    total = totals_of(cells)
    total.p50_ms, total.p95_ms, total.max_ms = quantiles(cells, (0.5, 0.95, 1))
    return msgspec.structs.asdict(total)
