"""Goes back to the logs for what the table does not hold: the whole of a row, a block at a time."""

import io
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, islice, repeat
from typing import NamedTuple, TypeVar

from xxhash import xxh3_64_intdigest

from runlane.engine.open.inputs import Inputs
from runlane.engine.scan.blocks import Block, Log
from runlane.engine.scan.decode import DecodedLines
from runlane.engine.scan.decoder_plan import Plan
from runlane.model.endings import is_mark_alone
from runlane.model.errors import RunlaneError
from runlane.model.event import Event, Origin, Rows
from runlane.model.values import pick
from runlane.run.build import BlockColumns, Ids

R = TypeVar("R")

_ROWS_AT_ONCE = 20_000


class _Home(NamedTuple):
    """Where one block's rows lie."""

    log: Log
    block: Block
    places: Sequence[int]
    is_verbatim: bool
    ids: Ids | None


class RowText:
    """The file, line, id and whole text of each row of a table."""

    def __init__(self, inputs: Inputs) -> None:
        self._inputs, self._plan = inputs, Plan()
        self._homes: list[_Home] = []
        #: The first row of each block, and last the number of rows.
        self._firsts = [0]
        #: Of each block's bytes, by its log and number, to tell when a log has been rewritten.
        self._digests: dict[tuple[Log, int], int] = {}

    def add(self, log: Log, block: Block, found: BlockColumns) -> None:
        self._digests[log, block.number] = found.digest
        if found.places:
            self._homes.append(_Home(log, block, found.places, found.is_verbatim, found.ids))
            self._firsts.append(self._firsts[-1] + len(found.places))

    def log(self, row: int) -> Log:
        return self._find(row)[0].log

    def file(self, row: int) -> str:
        return self._find(row)[0].log.name

    def format(self, row: int) -> str | None:
        """The format that a row was translated from, if any."""
        return self._find(row)[0].log.content.format

    def line(self, row: int) -> int:
        home, index = self._find(row)
        return home.log.line(home.block.number, home.places[index])

    def lines(self, rows: Sequence[int]) -> Iterable[int]:
        """The `line` of each of some rows that lie in one block."""
        (log, block, places, *_), index = self._find(rows[0])
        wanted = pick(places, list(map((index - rows[0]).__add__, rows)))
        line = partial(log.line, block.number)
        return map(line if log.content.source_lines else line(0).__add__, wanted)

    def id(self, row: int) -> str | None:
        home, index = self._find(row)
        return (home.ids and home.ids[index]) or None

    def ids(self) -> Iterator[str]:
        """The id of every row, and "" for a row with none."""
        return chain.from_iterable(home.ids or repeat("", len(home.places)) for home in self._homes)

    def files(self) -> dict[str, range]:
        """The rows of each file."""
        found: dict[str, range] = {}
        for home, first, end in zip(self._homes, self._firsts, self._firsts[1:]):
            found[home.log.name] = range(found.get(home.log.name, [first])[0], end)
        return found

    def block_of(self, row: int) -> range:
        """The rows that lie in one block with `row`."""
        at = bisect_right(self._firsts, row)
        return range(self._firsts[at - 1], self._firsts[at])

    def blocks(self, rows: Iterable[int]) -> Iterator[tuple[list[int], Rows]]:
        """For each block that holds some of `rows`: which those are, in input order, and all that they say."""
        wanted = defaultdict(list)
        for row in sorted(set(rows)):
            wanted[bisect_right(self._firsts, row) - 1].append(row)
        for at, members in wanted.items():
            yield members, self._read(self._homes[at], [row - self._firsts[at] for row in members])

    def events(self, rows: Iterable[int], through: Callable[[Rows], Rows] | None = None) -> Iterator[Event]:
        """The event of each of `rows`, in their order. Ask for many at once, as each request reads whole blocks.

        `through` can change what is fetched, as masking does.
        """
        rest = iter(rows)
        while batch := list(islice(rest, _ROWS_AT_ONCE)):
            found: dict[int, Event] = {}
            for members, block in self.blocks(batch):
                found.update(zip(members, (through(block) if through else block).events()))
            yield from map(found.__getitem__, batch)

    def scan(self, job: Callable[[Rows], R]) -> Iterator[R]:
        """The result of `job` on the rows of each block, in the table's order. Workers run it, so it must pickle."""
        for log, block, (digest, result) in self._inputs.scan(partial(_with_digest, job)):
            if digest != self._digests[log, block.number]:
                raise _rewritten(log)
            yield result

    def _find(self, row: int) -> tuple[_Home, int]:
        at = bisect_right(self._firsts, row) - 1
        return self._homes[at], row - self._firsts[at]

    def _read(self, home: _Home, indices: list[int]) -> Rows:
        log, block = home.log, home.block
        data = block.read()[1]
        if xxh3_64_intdigest(data) != self._digests[log, block.number]:
            raise _rewritten(log)
        lines = io.BytesIO(data).readlines()
        if not home.is_verbatim:
            lines = DecodedLines(lines, range(len(lines)), Plan(), block.file, has_cr=True).lines
        if len(lines) > len(home.places):  # the scan left out the rows that hold only a mark
            lines = [line for line in lines if not is_mark_alone(line)]
        origin = Origin(block.file, block.lane, block.renamed, self._inputs.reading)
        origin.locate, origin.keeps = partial(log.line, block.number), self._inputs.scratch
        decoded = DecodedLines(list(pick(lines, indices)), pick(home.places, indices), self._plan, block.file)
        return Rows(decoded, decoded.lines, decoded.places, origin)


def _with_digest(job: Callable[[Rows], R], rows: Rows) -> tuple[int, R]:
    return xxh3_64_intdigest(rows.origin.data), job(rows)


def _rewritten(log: Log) -> RunlaneError:
    return RunlaneError("this log was rewritten while it was being read", log.name, hint="read it again")
