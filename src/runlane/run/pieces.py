"""What a table is built from: each block's columns, from a scan or from the index, whole or for some sessions."""

from array import array
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import chain, count, groupby
from typing import Any, NamedTuple

from msgspec.structs import replace

from runlane.engine.order import inherited
from runlane.engine.query import Query
from runlane.engine.scan.blocks import Block, Log
from runlane.engine.select.conditions import Condition
from runlane.model.calls import CallDigests
from runlane.model.event import Rows
from runlane.model.values import pick
from runlane.run.build import COLUMNS, BlockColumns, Times, block_columns, session_parts
from runlane.run.catalogue import Excerpt
from runlane.run.compact import Ids, taken
from runlane.run.selecting import Selector, selected
from runlane.run.synopsis import SYNOPSIS

_Found = Iterator[tuple[Log, Block, BlockColumns, bytes]]


class SideJob:
    """Work to do on each block's rows as a table is built, which spares reading and decoding them again.

    Workers run `job`, so it must pickle. `take` is given each result, in the table's order.
    """

    def __init__(self, job: Callable[[Rows], Any], take: Callable[[Any], object]) -> None:
        self.job, self.take = job, take


class TablePiece(NamedTuple):
    """The rows that a table has of one block."""

    log: Log
    block: Block
    columns: BlockColumns
    selected: bytes
    #: The time of the untimed rows that the block begins with.
    time_before: int
    #: How many rows the whole block has, and which of them these are.
    size: int
    held: Sequence[int]


def pieces(query: Query, only: Excerpt | None, side_job: SideJob | None, with_calls: bool) -> Iterator[TablePiece]:
    """In input order. With `only`, the other two are not heeded."""
    if only:
        return _of_excerpt(query, only)
    is_kept = query.inputs.index is not None and side_job is None and with_calls
    return _whole(_kept(query) if is_kept else _scanned(query, side_job, with_calls))


def _whole(found: _Found) -> Iterator[TablePiece]:
    for _, group in groupby(found, key=lambda each: each[0]):
        of_file = list(group)
        times = inherited([columns.times.edges for _, _, columns, _ in of_file])
        for (log, block, columns, chosen), time in zip(of_file, times):
            yield TablePiece(log, block, columns, chosen, time, len(columns.places), range(len(columns.places)))


def _kept(query: Query) -> _Found:
    inputs, selector = query.inputs, Selector(query.inputs, query.condition)
    # The synopses are for the next question.
    return selector.with_selected(inputs.blocks(), inputs.kept(COLUMNS, along=[SYNOPSIS]))


def _scanned(query: Query, side_job: SideJob | None, with_calls: bool) -> _Found:
    job = partial(_all_at_once, query.condition, with_calls, side_job and side_job.job)
    for log, block, (columns, chosen, result) in query.inputs.scan(job):
        if side_job:
            side_job.take(result)
        yield log, block, columns, chosen


def _all_at_once(condition: Condition | None, with_calls: bool, side_job: Any, rows: Rows) -> tuple[Any, ...]:
    return block_columns(rows, with_calls), selected(condition, rows), side_job and side_job(rows)


def _of_excerpt(query: Query, only: Excerpt) -> Iterator[TablePiece]:
    blocks = [(log, block) for log, block, _ in only.entries()]
    times = only.catalogue.times_before({log for log, _ in blocks})
    found = Selector(query.inputs, query.condition).with_selected(blocks, query.inputs.kept(COLUMNS, blocks))
    for log, block, columns, chosen in found:
        size, held = len(columns.places), _rows_of(columns, only)
        columns = replace(columns, marks=[each for each in columns.marks if each.mark.writer in only.writers])
        if len(held) < size:
            columns, chosen = _narrowed(columns, held), bytes(pick(chosen, held))
        yield TablePiece(log, block, columns, chosen, times[log, block.number], size, held)


def _rows_of(columns: BlockColumns, only: Excerpt) -> Sequence[int]:
    named = zip(columns.sessions.values, columns.session_parts)
    parts = [part.rows for (lane, id, _), part in named if (lane, id) in only.sessions]
    return range(len(columns.places)) if len(parts) == len(columns.session_parts) else sorted(chain(*parts))


def _narrowed(found: BlockColumns, rows: Sequence[int]) -> BlockColumns:
    """The columns of just `rows`, which are in rising order."""
    assert found.calls
    moved = dict(zip(rows, count()))
    shapes, sessions = found.shapes.take(rows), found.sessions.take(rows)
    stated, starts, ends = (taken(column, rows) for column in found.times.columns())
    times = Times(stated, starts, ends, bisect_left(rows, found.times.untimed_first), found.times.edges)
    return replace(
        found,
        shapes=shapes,
        sessions=sessions,
        session_parts=session_parts(sessions, shapes, times),
        parent_ids=found.parent_ids and found.parent_ids.take(rows),
        ids=found.ids and Ids.of([found.ids[row] for row in rows]),
        times=times,
        figures={name: taken(column, rows) for name, column in found.figures.items()},
        calls=(_narrowed_calls(found.calls[0], moved), found.calls[1].take(moved)),
        troubled={moved[row]: error for row, error in found.troubled.items() if row in moved},
        grave=[moved[row] for row in found.grave if row in moved],
        reported={moved[row]: report for row, report in found.reported.items() if row in moved},
        places=pick(found.places, rows),
    )


def _narrowed_calls(calls: CallDigests, moved: dict[int, int]) -> CallDigests:
    rows, unfinished = list(moved), [at for at, row in enumerate(calls.unfinished_rows) if row in moved]
    return CallDigests(
        taken(calls.digests, rows),
        bytearray(pick(calls.has_arguments, rows)),
        array("i", [moved[calls.unfinished_rows[at]] for at in unfinished]),
        taken(calls.unfinished_digests, unfinished),
    )
