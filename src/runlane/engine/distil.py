"""Keeping a few columns of every row, and going back to the log for the rest."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from typing import Any, TypeVar

from xxhash import xxh3_64_intdigest

from runlane.engine.open.inputs import Inputs
from runlane.engine.query import Query
from runlane.engine.scan.blocks import Block, Log
from runlane.engine.scan.decoder_plan import Plan
from runlane.engine.scan.scan import Scan
from runlane.model.errors import RunlaneError
from runlane.model.event import Origin, Rows
from runlane.model.fields import Fields
from runlane.model.values import Column

R = TypeVar("R")


def distilled(query: Query, concepts: Sequence[str], job: Callable[[Rows], R]) -> Iterator[tuple[Rows, R]]:
    """Each block's rows, selected or not, and the result of `job` on them. The job must pickle.

    Of a large input, only `concepts` are held in memory until something else is asked of a block.
    """
    inputs = query.inputs
    if not inputs.is_large:
        yield from ((rows, job(rows)) for rows in query.blocks(everything=True))
        return
    for log, block, (columns, places, digest, result) in inputs.scan(partial(_distil, concepts, job)):
        stored = _Stored(inputs, log, block, len(places), digest)
        rows = Rows(stored, stored, places, Origin(block.file, block.lane, block.renamed, inputs.reading))
        rows.origin.locate = partial(log.line, block.number)
        vars(rows).update((name, column or rows.nothing) for name, column in zip(concepts, columns))
        yield rows, result


def read_again(inputs: Inputs, log: Log, block: Block, count: int, digest: int | None = None) -> Rows:
    """The rows of a block that had `count` of them when it was scanned."""
    rows: Rows | None = Scan(lambda rows: rows, inputs.reading, None, False, b"").one(block, Plan())[0]
    if rows is None or rows.count != count or (digest is not None and digest != _digest(rows)):
        raise RunlaneError("this log was rewritten while it was being read", log.name, hint="read it again")
    rows.origin.locate = partial(log.line, block.number)
    return rows


def _distil(
    concepts: Sequence[str], job: Callable[[Rows], R], rows: Rows
) -> tuple[list[Column | None], Sequence[int], int, R]:
    columns = [None if (column := getattr(rows, name)) is rows.nothing else column for name in concepts]
    return columns, rows.places, _digest(rows), job(rows)


def _digest(rows: Rows) -> int:
    return xxh3_64_intdigest(b"".join(rows.lines))


class _Stored(Sequence[bytes]):
    """The lines and the fields of a block, read on first use."""

    def __init__(self, inputs: Inputs, log: Log, block: Block, count: int, digest: int) -> None:
        self._read, self._count = partial(read_again, inputs, log, block, count, digest), count

    @cached_property
    def _rows(self) -> Rows:
        return self._read()

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, index: Any) -> Any:
        return self._rows.lines[index]

    def column(self, key: str) -> Column | None:
        return self._rows.fields.column(key)

    def within(self, key: str) -> Fields | None:
        return self._rows.fields.within(key)
