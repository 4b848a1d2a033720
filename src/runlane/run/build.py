"""Boils a block's rows down to the table's columns, which hold no free text. This is what a worker does."""

from array import array
from collections.abc import Iterable, Iterator
from itertools import compress, count, groupby
from weakref import WeakKeyDictionary

import msgspec
from msgspec.structs import replace
from xxhash import xxh3_64_intdigest

from runlane.engine.cache.packing import Ints, Numbers, Places
from runlane.engine.cache.parts import Part
from runlane.engine.order import carried, edges
from runlane.model import rules
from runlane.model.calls import CallDigests, call_digests
from runlane.model.columns import TOKEN_COUNTS
from runlane.model.disputes import Reported, reported_by
from runlane.model.endings import Mark
from runlane.model.event import Rows
from runlane.model.values import Column, as_text, overlay
from runlane.run.compact import Coded, Ids, coded, compact_rows, instants
from runlane.run.conversation_facts import ConversationFacts, conversation_facts
from runlane.run.sessions import SessionPart, measured
from runlane.run.shape import Shape

#: The columns that hold 0 where a row has no value, with the type of each.
FIGURES = {**dict.fromkeys(("duration_ms", "amount_usd", "estimated_usd"), "d"), **dict.fromkeys(TOKEN_COUNTS, "q")}

_GRAVE_LEVELS = frozenset({"fatal", "critical", "crit", "panic", "emerg", "emergency", "60"})  # 60 is pino's
_latest: "WeakKeyDictionary[Rows, BlockColumns]" = WeakKeyDictionary()


class Times(msgspec.Struct, array_like=True):
    """In nanoseconds. A row with no time has that of the row before it."""

    stated: Ints
    #: Empty where they are the same as `stated`.
    starts: Ints
    ends: Ints
    #: How many rows at the start of the block have no time, and so need one from another block.
    untimed_first: int
    #: The first and the last time that the block states.
    edges: tuple[int, int] | None

    def columns(self) -> tuple[Ints, Ints, Ints]:
        """The stated times, the starts and the ends."""
        return self.stated, self.starts or self.stated, self.ends or self.stated


class BlockMark(msgspec.Struct, array_like=True):
    #: Without its exception, which is logged text.
    mark: Mark
    has_exception: bool
    lane: str
    session_id: str | None
    #: Its line in the block.
    place: int


class BlockColumns(msgspec.Struct, array_like=True):
    """One block's part of the table. A row is its index in the block."""

    #: The fields of `Shape`.
    shapes: Coded
    #: The lane, the session's id, and the id of the session that its first row resumes.
    sessions: Coded
    #: One for each value of `sessions`.
    session_parts: list[SessionPart]
    parent_ids: Coded | None
    ids: Ids | None
    times: Times
    #: Those of `FIGURES` that some row has.
    figures: dict[str, Numbers]
    #: None unless asked for.
    calls: tuple[CallDigests, ConversationFacts] | None
    #: For each row whose status is not ok, the digest of its error, or 0 if it has none.
    troubled: dict[int, int]
    #: Those of them that a logger called fatal.
    grave: list[int]
    #: What each row that states a session's totals reports.
    reported: dict[int, Reported]
    marks: list[BlockMark]
    #: Each row's line in the block, whether the lines are the rows byte for byte, and the digest of the block.
    places: Places
    is_verbatim: bool
    digest: int


def block_columns(rows: Rows, with_calls: bool = True) -> BlockColumns:
    """The columns of all of a block's rows."""
    troubled = list(compress(range(rows.count), map(rules.OK.__ne__, rows.status)))
    flawed = rows.take(troubled)
    said = error_texts(flawed)
    errors = [xxh3_64_intdigest(error.encode(errors="replace")) if error else 0 for error in said]
    figures = {name: column for name in FIGURES if (column := getattr(rows, name)) is not rows.nothing}
    shapes, sessions, times = coded(rows, _shape_columns(rows)), coded(rows, [rows.lane, rows.session]), _times(rows)
    parts, resumed = session_parts(sessions, shapes, times), _resumed_from(rows)
    sessions.values = [(*key, resumed[part.rows[0]]) for key, part in zip(sessions.values, parts)]
    return BlockColumns(
        shapes=shapes,
        sessions=sessions,
        session_parts=parts,
        parent_ids=coded(rows, [rows.parent]) if any(rows.parent) else None,
        ids=Ids.of(rows.id) if any(rows.id) else None,
        times=times,
        figures={name: array(FIGURES[name], [value or 0 for value in column]) for name, column in figures.items()},
        calls=(call_digests(rows), conversation_facts(rows, troubled, said)) if with_calls else None,
        troubled=dict(zip(troubled, errors)),
        grave=list(_grave(troubled, flawed.level)),
        reported=_reported(rows),
        marks=sorted([*_marks(rows), *_marks(rows.origin.mark_rows)], key=lambda each: each.place),
        places=rows.places if isinstance(rows.places, range) else array("i", rows.places),
        is_verbatim=rows.offset is not None,
        digest=xxh3_64_intdigest(rows.origin.data),
    )


def shared_columns(rows: Rows) -> BlockColumns:
    """`block_columns`, worked out once for all the parts that one scan fills."""
    if rows not in _latest:
        _latest[rows] = block_columns(rows)
    return _latest[rows]


COLUMNS = Part("columns", shared_columns, BlockColumns)


def session_parts(sessions: Coded, shapes: Coded, times: Times) -> list[SessionPart]:
    """A part for each value of `sessions`."""
    members: list[list[int]] = [[] for _ in sessions.values]
    for code, stretch in groupby(range(len(sessions.codes)), key=sessions.codes.__getitem__):
        members[code] += stretch
    column = shapes.spread([Shape(*values) for values in shapes.values])
    return [measured(compact_rows(rows), column, *times.columns()[1:]) for rows in members]


def error_texts(rows: Rows) -> Column:
    """Each row's error. A plain logger's error has only its message."""
    if all(rows.error):
        return rows.error
    messages = [as_text(text) if text and failed else None for text, failed in zip(rows.text, rows.failed)]
    return overlay(rows.error, messages)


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
        mark, has_exception = replace(rows.mark[row], exception=None), rows.mark[row].exception is not None
        yield BlockMark(mark, has_exception, rows.lane[row], rows.session[row], rows.places[row])


def _resumed_from(rows: Rows) -> Column:
    earlier = rows.field("resumed_from")
    return earlier if earlier is rows.nothing else [value if isinstance(value, str) else None for value in earlier]


def _grave(rows: list[int], levels: Column) -> Iterable[int]:
    return compress(rows, (str(level).lower() in _GRAVE_LEVELS for level in levels))


def _times(rows: Rows) -> Times:
    stated = carried(rows.time_ns)
    columns = [stated, rows.start_ns, rows.end_ns]
    if not all(rows.time_ns):
        columns = [[time or 0 for time in overlay(column, stated)] for column in columns]
    starts, ends = (array("q") if column == columns[0] else instants(column) for column in columns[1:])
    return Times(instants(columns[0]), starts, ends, stated.count(None) if None in stated[:1] else 0, edges(stated))
