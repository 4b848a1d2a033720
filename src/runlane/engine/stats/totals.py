"""Totals by group."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import msgspec

from runlane.engine.cache.by_block import BlockCache
from runlane.engine.query import Query
from runlane.engine.scan.pool import load_numpy
from runlane.engine.scan.scan import BlockNotes
from runlane.engine.select.names import CONCEPTS
from runlane.engine.stats.cells import KEY_CONCEPTS, Cell, Key, cells_of, restored, totals_of
from runlane.engine.stats.disputes import disputes_in, may_be_disputed
from runlane.engine.stats.file_cache import FileCache
from runlane.engine.stats.percentiles import MANY, histogram, quantiles
from runlane.model.disputes import Dispute, add_reports
from runlane.model.totals import Group, Totals

_BY_SESSION: tuple[str, ...] = (*KEY_CONCEPTS, "session")


def totals(query: Query, by: Sequence[str]) -> tuple[Totals, list[Group], list[Dispute]]:
    """The total of the selected rows, and of each group: days in order, anything else costliest first.

    If all rows are selected, also the sessions that report other totals than their rows.
    """
    names = (*KEY_CONCEPTS, *sorted(set(by).difference(KEY_CONCEPTS)))
    by_file = FileCache(query.inputs)
    cells = _cells(query, names, by_file)
    places = [names.index(name) for name in by]
    groups = [
        Group(key=dict(zip(by, map(restored, key))), **_figures(members))
        for key, members in (_by_key(cells, places).items() if by else ())
    ]
    groups.sort(key=lambda g: (g.key.get("day") or "", -g.cost_usd - g.estimated_usd, -g.events, repr(g.key)))
    disputes = []
    if query.compiled is None and may_be_disputed(cells):
        names, by_session = (names, cells) if "session" in names else (_BY_SESSION, _cells(query, _BY_SESSION, by_file))
        disputes = disputes_in(by_session, names.index("session"))
    return Totals(**_figures(cells)), groups, disputes


def _cells(query: Query, names: Sequence[str], cache: FileCache) -> list[Cell]:
    """The cells of the selected rows, from the cache if it has them."""
    inputs = query.inputs
    # Only concepts are cached, since a field can hold anything.
    by_file = cache if set(names) <= set(CONCEPTS) else None
    if by_file and (cells := by_file.cells(names, query.compiled)) is not None:
        return cells
    query.check_names(fields=names)
    by_block = None
    if by_file and query.condition is None and inputs.is_large and inputs.cache:
        decode = msgspec.msgpack.Decoder(tuple[list[Cell], BlockNotes]).decode
        # A smaller log is decoded as quickly as its entry is found.
        by_block = BlockCache(inputs.cache, names, _encoded, decode, fewest_blocks=3)
    cells, durations = [], 0
    for _, _, found in inputs.scan(partial(cells_of, names), query.condition, by_block=by_block):
        cells += found
        durations += _durations(found)
        if durations >= MANY:
            load_numpy()
    cells = _merged(cells, len(names))
    if by_file and query.condition is None and _is_lasting(cells):
        by_file.keep(names, cells)
        if len(names) > len(KEY_CONCEPTS):
            by_file.keep(KEY_CONCEPTS, _merged(cells, len(KEY_CONCEPTS)))
    if by_block and inputs.cache:
        inputs.cache.trim()
    return cells


def _encoded(scanned: tuple[list[Cell], BlockNotes]) -> bytes | None:
    cells, notes = scanned
    # A note of an unusable value quotes it, and the cache holds no free text.
    if _is_lasting(cells) and notes.flaws.keys() <= {"damage"}:
        with suppress(OverflowError, ValueError):
            return msgspec.msgpack.encode(scanned)
    return None


def _is_lasting(cells: list[Cell]) -> bool:
    return not any(cell.priced_today for cell in cells)


def _durations(cells: Iterable[Cell]) -> int:
    return sum(len(cell.durations) for cell in cells) // 8


def _by_key(cells: Iterable[Cell], places: Sequence[int]) -> dict[Key, list[Cell]]:
    groups = defaultdict(list)
    for cell in cells:
        groups[tuple(map(cell.key.__getitem__, places))].append(cell)
    return groups


def _merged(cells: Sequence[Cell], key_length: int) -> list[Cell]:
    """One cell for each start of a key."""
    groups = defaultdict(list)
    for cell in cells:
        groups[cell.key[:key_length]].append(cell)
    return [
        alike[0]
        if len(alike) == 1 and alike[0].key == key
        else Cell(
            key,
            sum(cell.events for cell in alike),
            math.fsum(cell.amount_usd for cell in alike),
            *histogram(alike),
            math.fsum(cell.estimated_usd for cell in alike),
            sum(cell.unpriced_calls for cell in alike),
            _tokens(alike),
            not _is_lasting(alike),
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
