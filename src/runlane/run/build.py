"""A block's rows, boiled down to the few numbers that explaining a run takes. This is what a worker does."""

from array import array
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import compress, count, repeat
from typing import Any

import msgspec

from runlane.engine.order import carried
from runlane.engine.select.conditions import Condition
from runlane.engine.signatures import Stems, signatures
from runlane.model import aliases, rules
from runlane.model.event import Rows
from runlane.model.values import Column, as_text, overlay

_LATEST_NS = 2**62
_GRAVE_LEVELS = frozenset({"fatal", "critical", "crit", "panic", "emerg", "emergency", "60"})  # 60 is pino's


class Trait(msgspec.Struct, array_like=True, eq=False, gc=False):
    """What many rows have in common."""

    lane: str
    session: str | None
    kind: str | None
    name: str | None
    tool: str | None
    model: str | None
    status: str
    is_step: bool | None
    unpriced: bool | None
    untimed: bool | None
    unselected: bool | None
    #: The session of the earlier attempt that a resumed job goes on from.
    resumed_from: str | None


class Extract(msgspec.Struct):
    """Each array has a value for every row. A row with no time has that of the row before it."""

    traits: list[tuple[Any, ...]]
    codes: "array[int]"
    starts: "array[int]"
    ends: "array[int]"
    #: How many rows at the start have no time, and so need one from another block.
    waiting: int
    amounts: "array[float] | None"
    estimates: "array[float] | None"
    calls: "array[int]"
    stems: Stems
    ids: Column | None
    parents: Column | None
    #: The rows whose status is not ok, and the error of each.
    troubled: list[int]
    errors: Column
    #: Those of them that a logger called fatal.
    grave: list[int]
    places: Sequence[int]


def extract(condition: Condition | None, rows: Rows) -> Extract:
    starts, ends, untimed, waiting = _times(rows)
    unselected = rows.nothing if condition is None else [not chosen for chosen in condition.test(rows)]
    earlier = rows.field("resumed_from")
    if earlier is not rows.nothing:
        earlier = [value if isinstance(value, str) else None for value in earlier]
    concepts = (rows.lane, rows.session, rows.kind, rows.name, rows.tool, rows.model, rows.status, rows.is_step)
    traits, codes = _coded(rows, (*concepts, rows.unpriced, untimed, unselected, earlier))
    troubled = list(compress(range(rows.count), map(rules.OK.__ne__, rows.status)))
    flawed = rows.take(troubled)
    calls, stems = signatures(rows)
    return Extract(
        traits,
        codes,
        starts,
        ends,
        waiting,
        None if rows.amount_usd is rows.nothing else _amounts(rows.amount_usd),
        None if rows.estimated_usd is rows.nothing else _amounts(rows.estimated_usd),
        calls,
        stems,
        None if rows.id is rows.nothing else rows.id,
        None if rows.parent is rows.nothing else rows.parent,
        troubled,
        _errors(flawed),
        [row for levels in map(flawed.field, aliases.LEVEL) if any(levels) for row in _grave(troubled, levels)],
        rows.places,
    )


def _errors(rows: Rows) -> Column:
    """A plain logger's error has only its message."""
    if all(rows.error):
        return rows.error
    told = (as_text(text) if text and failed else None for text, failed in zip(rows.text, rows.failed))
    return overlay(rows.error, list(told))


def _grave(rows: list[int], levels: Column) -> Iterable[int]:
    return compress(rows, (str(level).lower() in _GRAVE_LEVELS for level in levels))


def _coded(rows: Rows, columns: Sequence[Column]) -> "tuple[list[tuple[Any, ...]], array[int]]":
    """The distinct rows of `columns`, and which of them each row is. Columns with one value are not hashed."""
    varying = [at for at, column in enumerate(columns) if column is not rows.nothing and _varies(column)]
    known: dict[tuple[Any, ...], int] = defaultdict(count().__next__)
    keys: Iterable[tuple[Any, ...]] = zip(*(columns[at] for at in varying)) if varying else repeat((), rows.count)
    codes = array("i", list(map(known.__getitem__, keys)))
    traits = []
    for key in known:
        trait = [column[0] for column in columns]
        for at, value in zip(varying, key):
            trait[at] = value
        traits.append(tuple(trait))
    return traits, codes


def _varies(column: Column) -> bool:
    return bool(column) and (column[0] != column[-1] or column.count(column[0]) < len(column))


def _times(rows: Rows) -> "tuple[array[int], array[int], Column, int]":
    starts, ends, untimed, waiting = rows.start_ns, rows.end_ns, rows.nothing, 0
    if not all(starts):
        untimed, stated = [start is None for start in starts], carried(rows.time_ns)
        waiting = stated.count(None)
        starts, ends = ([before or 0 if own is None else own for own, before in zip(c, stated)] for c in (starts, ends))
    return _instants(starts), _instants(ends), untimed, waiting


def _instants(times: Column) -> "array[int]":
    try:
        return array("q", times)
    except OverflowError:
        return array("q", [max(-_LATEST_NS, min(_LATEST_NS, time)) for time in times])


def _amounts(column: Column) -> "array[float]":
    return array("d", [usd or 0.0 for usd in column])
