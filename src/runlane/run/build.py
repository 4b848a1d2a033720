"""Boils a block's rows down to the table's columns, which hold no free text. This is what a worker does."""

from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, chain, compress, count, repeat
from typing import Any

import msgspec
from xxhash import xxh3_64_intdigest

from runlane.engine.order import carried, edges
from runlane.engine.scan.scan import BlockRows
from runlane.engine.select.conditions import Condition
from runlane.model import rules
from runlane.model.calls import CallDigests, call_digests
from runlane.model.columns import TOKEN_COUNTS
from runlane.model.disputes import Reported, reported_by
from runlane.model.endings import Mark
from runlane.model.event import Rows
from runlane.model.values import Column, as_text, overlay
from runlane.run.conversation_facts import ConversationFacts, conversation_facts

#: The columns that hold 0 where a row has no value, with the type of each.
FIGURES = {**dict.fromkeys(("duration_ms", "amount_usd", "estimated_usd"), "d"), **dict.fromkeys(TOKEN_COUNTS, "q")}

#: A later time is held as this one, and so is that of a row whose file states none.
LATEST_NS = 2**62
_GRAVE_LEVELS = frozenset({"fatal", "critical", "crit", "panic", "emerg", "emergency", "60"})  # 60 is pino's


class Coded(msgspec.Struct):
    """A column with few values: each of those once, and for each row the place of its own."""

    values: list[tuple[Any, ...]]
    codes: "array[int]"


class Ids(msgspec.Struct):
    """A column of ids, end to end in one string. That takes a quarter of the memory of a list."""

    text: str
    bounds: "array[int]"

    def __getitem__(self, index: int) -> str:
        return self.text[self.bounds[index] : self.bounds[index + 1]]

    def __iter__(self) -> Iterator[str]:
        return map(self.text.__getitem__, map(slice, self.bounds, self.bounds[1:]))


class Times(msgspec.Struct):
    """In nanoseconds. A row with no time has that of the row before it."""

    stated: "array[int]"
    starts: "array[int]"
    ends: "array[int]"
    #: How many rows at the start of the block have no time, and so need one from another block.
    untimed_first: int
    #: The first and the last time that the block states.
    edges: tuple[int, int] | None


class BlockMark(msgspec.Struct):
    mark: Mark
    lane: str
    session_id: str | None
    #: Its line in the block.
    place: int


class BlockColumns(msgspec.Struct):
    """One block's part of the table. A row is its index in the block."""

    #: The fields of `Shape`.
    shapes: Coded
    #: The lane, the session's id, and the id of the session that it resumes.
    sessions: Coded
    parent_ids: Coded
    ids: Ids | None
    times: Times
    #: Those of `FIGURES` that some row has.
    figures: "dict[str, array[Any]]"
    #: None unless asked for.
    calls: tuple[CallDigests, ConversationFacts] | None
    selected: bytes
    #: For each row whose status is not ok, the digest of its error, or 0 if it has none.
    troubled: dict[int, int]
    #: Those of them that a logger called fatal.
    grave: list[int]
    #: What each row that states a session's totals reports.
    reported: dict[int, Reported]
    marks: list[BlockMark]
    #: Each row's line in the block, whether the lines are the rows byte for byte, and the digest of the block.
    places: Sequence[int]
    is_verbatim: bool
    digest: int


def block_columns(condition: Condition | None, with_calls: bool, rows: BlockRows) -> BlockColumns:
    """The columns of all of a block's rows. `condition` decides which of them are marked as selected."""
    troubled = list(compress(range(rows.count), map(rules.OK.__ne__, rows.status)))
    flawed = rows.take(troubled)
    said = error_texts(flawed)
    errors = [xxh3_64_intdigest(error.encode(errors="replace")) if error else 0 for error in said]
    figures = {name: column for name in FIGURES if (column := getattr(rows, name)) is not rows.nothing}
    return BlockColumns(
        shapes=_coded(rows, _shape_columns(rows)),
        sessions=_coded(rows, [rows.lane, rows.session, _resumed_from(rows)]),
        parent_ids=_coded(rows, [rows.parent]),
        ids=None if rows.id is rows.nothing else _packed(rows.id),
        times=_times(rows),
        figures={name: array(FIGURES[name], [value or 0 for value in column]) for name, column in figures.items()},
        calls=(call_digests(rows), conversation_facts(rows, troubled, said)) if with_calls else None,
        selected=b"\1" * rows.count if condition is None else bytes(map(bool, condition.test(rows))),
        troubled=dict(zip(troubled, errors)),
        grave=list(_grave(troubled, flawed.level)),
        reported=_reported(rows),
        marks=sorted([*_marks(rows), *_marks(rows.origin.mark_rows)], key=lambda each: each.place),
        places=rows.places if isinstance(rows.places, range) else list(rows.places),
        is_verbatim=rows.offset is not None,
        digest=xxh3_64_intdigest(rows.origin.data),
    )


def error_texts(rows: Rows) -> Column:
    """Each row's error. A plain logger's error has only its message."""
    if all(rows.error):
        return rows.error
    messages = [as_text(text) if text and failed else None for text, failed in zip(rows.text, rows.failed)]
    return overlay(rows.error, messages)


def instant(time_ns: int) -> int:
    """The nearest time that the table can hold."""
    return max(-LATEST_NS, min(LATEST_NS, time_ns))


def _shape_columns(rows: Rows) -> list[Column]:
    def has(*columns: Column) -> Column:
        stated = [column for column in columns if column is not rows.nothing]
        if any(all(column) or None not in column for column in stated):
            return [True] * rows.count
        flags = [[value is not None for value in column] for column in stated]
        return list(map(any, zip(*flags))) if len(flags) > 1 else flags[0] if flags else rows.nothing

    has_cost = has(rows.amount_usd)
    unusable = rows.unusable.get("cost")
    return [
        *(rows.lane, rows.kind, rows.name, rows.tool, rows.model, rows.status, rows.is_step, rows.unpriced),
        has(rows.time_ns),
        has(rows.duration_ms),
        has_cost,
        [row in unusable for row in range(rows.count)] if unusable else rows.nothing,
        has(*(getattr(rows, name) for name in TOKEN_COUNTS)),
        has(rows.id),
        has(rows.parent),
        has(rows.reused),
        rows.recorded,
    ]


def _reported(rows: Rows) -> dict[int, Reported]:
    if rules.REPORTING.isdisjoint(rows.kind):
        return {}
    stating = list(compress(count(), map(rules.REPORTING.__contains__, rows.kind)))
    return {row: report for row, report in zip(stating, reported_by(rows, stating)) if report}


def _marks(rows: Rows | None) -> Iterator[BlockMark]:
    if rows is None or rows.mark is rows.nothing:
        return
    for row in compress(count(), rows.mark):
        yield BlockMark(rows.mark[row], rows.lane[row], rows.session[row], rows.places[row])


def _resumed_from(rows: Rows) -> Column:
    earlier = rows.field("resumed_from")
    return earlier if earlier is rows.nothing else [value if isinstance(value, str) else None for value in earlier]


def _grave(rows: list[int], levels: Column) -> Iterable[int]:
    return compress(rows, (str(level).lower() in _GRAVE_LEVELS for level in levels))


def _coded(rows: Rows, columns: Sequence[Column]) -> Coded:
    """`columns` as one column of tuples. Those that have a single value are not hashed, which halves the time."""
    varying = [at for at, column in enumerate(columns) if column is not rows.nothing and _varies(column)]
    keys: Iterable[tuple[Any, ...]] = zip(*(columns[at] for at in varying)) if varying else repeat((), rows.count)
    places: dict[tuple[Any, ...], int] = defaultdict(count().__next__)
    codes = array("i", list(map(places.__getitem__, keys)))
    values = []
    for key in places:
        value = [column[0] for column in columns]
        for at, part in zip(varying, key):
            value[at] = part
        values.append(tuple(value))
    return Coded(values, codes)


def _varies(column: Column) -> bool:
    return bool(column) and (column[0] != column[-1] or column.count(column[0]) < len(column))


def _packed(ids: Column) -> Ids:
    texts = ids if all(ids) else [each or "" for each in ids]
    return Ids("".join(texts), array("I", list(accumulate(chain([0], map(len, texts))))))


def _times(rows: Rows) -> Times:
    stated = carried(rows.time_ns)
    columns = [stated, rows.start_ns, rows.end_ns]
    if not all(rows.time_ns):
        columns = [[time or 0 for time in overlay(column, stated)] for column in columns]
    times = _instants(columns[0])
    starts, ends = (times[:] if column is stated else _instants(column) for column in columns[1:])
    return Times(times, starts, ends, stated.count(None) if None in stated[:1] else 0, edges(stated))


def _instants(times: Column) -> "array[int]":
    try:
        return array("q", times)
    except OverflowError:
        return array("q", map(instant, times))
