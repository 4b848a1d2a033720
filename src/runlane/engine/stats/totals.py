"""Totals by group."""

from collections.abc import Sequence
from functools import partial

import msgspec

from runlane.engine.open.inputs import Inputs
from runlane.engine.query import Query
from runlane.engine.scan.blocks import digest
from runlane.engine.scan.pool import load_numpy
from runlane.engine.select.names import CONCEPTS
from runlane.engine.stats.cells import KEY_CONCEPTS, Cell, by_key, cells_of, restored, totals_of
from runlane.engine.stats.disputes import disputes_in, may_be_disputed
from runlane.engine.stats.kept_cells import cells_part, derived_cells
from runlane.engine.stats.percentiles import MANY, quantiles
from runlane.model.disputes import Dispute
from runlane.model.totals import Group, Totals

_BY_SESSION: tuple[str, ...] = (*KEY_CONCEPTS, "session")


def totals(query: Query, by: Sequence[str]) -> tuple[Totals, list[Group], list[Dispute]]:
    """The total of the selected rows, and of each group: days in order, anything else costliest first.

    If all rows are selected, also the sessions that report other totals than their rows.
    """
    names = (*KEY_CONCEPTS, *sorted(set(by).difference(KEY_CONCEPTS)))
    cells = _cells(query, names)
    members = by_key(cells, [names.index(name) for name in by]) if by else {}
    total, *figures = _figures(query.inputs, by, [cells, *members.values()])
    groups = [
        Group(key=dict(zip(by, map(restored, key))), **msgspec.structs.asdict(each))
        for key, each in zip(members, figures)
    ]
    groups.sort(key=lambda g: (g.key.get("day") or "", -g.cost_usd - g.estimated_usd, -g.events, repr(g.key)))
    disputes = []
    if query.compiled is None and may_be_disputed(cells):
        names, by_session = (names, cells) if "session" in names else (_BY_SESSION, _cells(query, _BY_SESSION))
        disputes = disputes_in(by_session, names.index("session"))
    return total, groups, disputes


def _cells(query: Query, names: Sequence[str]) -> list[Cell]:
    """The cells of the selected rows, from the index where it has them."""
    inputs = query.inputs
    query.check_names(fields=names)
    # Only concepts are kept, since a field can hold anything.
    if not set(names) <= set(CONCEPTS):
        blocks = inputs.scan(partial(cells_of, names), query.condition)
    elif query.condition is None:
        # Sessions can be very many, so a later question should not have to add up their cells.
        along = [cells_part(KEY_CONCEPTS)] if names == _BY_SESSION else []
        blocks = inputs.kept(cells_part(names), known=derived_cells(inputs, names, None), along=along)
    else:
        known = derived_cells(inputs, names, query.condition)
        blocks = inputs.scan(partial(cells_of, names), query.condition, known=known)
    return [cell for _, _, found in blocks for cell in found]


def _figures(inputs: Inputs, by: Sequence[str], groups: Sequence[Sequence[Cell]]) -> list[Totals]:
    """What each group of cells adds up to, with its percentiles. The first group holds the cells of all the others."""

    def percentiles() -> list[list[float | None]]:
        if sum([len(cell.durations) for cell in groups[0]]) // 8 >= MANY:
            load_numpy()
        return [quantiles(_durations(cells), (0.5, 0.95, 1)) for cells in groups]

    # Sorting them, with the import of numpy, would be half of a repeated question's time.
    if inputs.index:
        key = ("percentiles", by, inputs.logs[0].source.path)
        version = [digest(_durations(cells)) for cells in groups]
        found = inputs.index.remembered(key, list[list[float | None]], percentiles, version)
    else:
        found = percentiles()
    figures = list(map(totals_of, groups))
    for each, values in zip(figures, found):
        each.p50_ms, each.p95_ms, each.max_ms = values
    return figures


def _durations(cells: Sequence[Cell]) -> bytearray:
    return bytearray().join([cell.durations for cell in cells])
