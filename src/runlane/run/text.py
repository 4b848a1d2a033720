"""Goes back to the logs for what the table does not hold: the whole of a row, a block at a time."""

import io
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, islice, repeat
from typing import NamedTuple, TypeVar

from msgspec.structs import replace
from xxhash import xxh3_64_intdigest

from runlane.engine.open.inputs import Inputs
from runlane.engine.scan import blocks
from runlane.engine.scan.blocks import Block, Log
from runlane.engine.scan.decode import DecodedLines
from runlane.engine.scan.decoder_plan import Plan
from runlane.engine.scan.pool import run_in_forks
from runlane.model.columns import Columns
from runlane.model.endings import Mark, is_mark_alone
from runlane.model.errors import RunlaneError
from runlane.model.event import Event, Origin, Rows
from runlane.model.values import pick
from runlane.run.compact import Ids
from runlane.run.pieces import TablePiece

T = TypeVar("T")
R = TypeVar("R")

_ROWS_AT_ONCE = 20_000
#: These teach the decoder which keys the caller reads, so that the others are decoded only once.
_ROWS_AT_FIRST = 200
_RECENT_BLOCKS = 8
_LONGEST_STRETCH, _STRETCHES_AT_ONCE = 10_000, 32


class _Home(NamedTuple):
    """Where one block's rows lie."""

    log: Log
    block: Block
    #: The line of each row that the table has, its index among all the block's rows, and how many those are.
    places: Sequence[int]
    held: Sequence[int]
    size: int
    is_verbatim: bool
    ids: Ids | None


class RowText:
    """The file, line, id and whole text of each row of a table."""

    def __init__(self, inputs: Inputs, is_whole: bool) -> None:
        self._inputs, self._is_whole, self._plan = inputs, is_whole, Plan()
        self._homes: list[_Home] = []
        #: The first row of each block, and last the number of rows.
        self._firsts = [0]
        #: Of each block's bytes, by its log and number, to tell when a log has been rewritten.
        self._digests: dict[tuple[Log, int], int] = {}
        #: The line of each mark that names an exception.
        self._exceptions: dict[Mark, tuple[Log, Block, int]] = {}
        #: The lines of the blocks that were read last. Work that goes run by run asks for one block once for each run.
        self._recent: dict[tuple[Log, int], list[bytes]] = {}

    def add(self, piece: TablePiece) -> None:
        log, block, found = piece.log, piece.block, piece.columns
        self._digests[log, block.number] = found.digest
        self._exceptions.update((each.mark, (log, block, each.place)) for each in found.marks if each.has_exception)
        if piece.held:
            self._homes.append(_Home(log, block, found.places, piece.held, piece.size, found.is_verbatim, found.ids))
            self._firsts.append(self._firsts[-1] + len(piece.held))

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

    def origin(self, row: int) -> tuple[Log, int, int]:
        """A row's log, its block's number, and its index among all the rows of that block."""
        home, index = self._find(row)
        return home.log, home.block.number, home.held[index]

    def lines(self, rows: Sequence[int]) -> Iterable[int]:
        """The `line` of each of some rows that lie in one block."""
        (log, block, places, *_), index = self._find(rows[0])
        wanted = pick(places, list(map((index - rows[0]).__add__, rows)))
        line = partial(log.line, block.number)
        return map(line if log.content.source_lines else line(0).__add__, wanted)

    def is_last(self, row: int) -> bool:
        """Whether a row ends the last block of its log."""
        home, index = self._find(row)
        return home.block.is_last and home.held[index] == len(home.places) - 1

    def id(self, row: int) -> str | None:
        home, index = self._find(row)
        return (home.ids and home.ids[index]) or None

    def ids(self) -> Iterator[str]:
        """The id of every row, and "" for a row with none."""
        return chain.from_iterable(home.ids or repeat("", len(home.held)) for home in self._homes)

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
        self._inputs.runner.translate([self._homes[at].block for at in wanted])
        for at, members in wanted.items():
            indices = [row - self._firsts[at] for row in members]
            yield members, self._read(self._homes[at], indices)

    def events(self, rows: Iterable[int], through: Callable[[Rows], Rows] | None = None) -> Iterator[Event]:
        """The event of each of `rows`, in their order. Ask for many at once, as each request reads whole blocks.

        `through` can change what is fetched, as masking does.
        """
        rest, size = iter(rows), _ROWS_AT_FIRST
        while batch := list(islice(rest, size)):
            size = _ROWS_AT_ONCE
            found: dict[int, Event] = {}
            for members, block in self.blocks(batch):
                found.update(zip(members, (through(block) if through else block).events()))
            yield from map(found.__getitem__, batch)

    def spread(self, work: Callable[[list[T]], R], items: Iterable[T]) -> Iterator[R]:
        """The result of `work` on each stretch of `items`, which stand for about a row each, in their order.

        Several stretches are given to forks of this process, so whatever `work` changes may be lost.
        """
        all_blocks, rest = [home.block for home in self._homes], iter(items)
        row_bytes = sum(block.end - block.start for block in all_blocks) / (sum(h.size for h in self._homes) or 1)
        length = min(_LONGEST_STRETCH, 1 + int(blocks.LARGE_BYTES / (row_bytes or 1)))
        stretches = iter(lambda: list(islice(rest, length)), [])
        while some := list(islice(stretches, _STRETCHES_AT_ONCE)):
            if len(some) > 1:
                self._inputs.runner.translate(all_blocks)  # or else each fork would
            yield from run_in_forks(work, some)

    def scan(self, job: Callable[[Rows], R]) -> Iterator[R]:
        """The result of `job` on the rows of each block, in the table's order. Workers run it, so it must pickle."""
        if not self._is_whole:
            yield from (job(rows) for _, rows in self.blocks(range(self._firsts[-1])))
            return
        for log, block, (digest, result) in self._inputs.scan(partial(_with_digest, job)):
            if digest != self._digests[log, block.number]:
                raise _rewritten(log)
            yield result

    def scan_logs(self, job: Callable[[Rows], R], logs: Collection[Log]) -> Iterator[tuple[int, R]]:
        """Like `scan`, on only some `logs` of a whole table. Gives each block's first row with its result."""
        firsts = {(home.log, home.block.number): first for home, first in zip(self._homes, self._firsts)}
        wanted = [(home.log, home.block) for home in self._homes if home.log in logs]
        for log, block, (digest, result) in self._inputs.scan(partial(_with_digest, job), blocks=wanted):
            if digest != self._digests[log, block.number]:
                raise _rewritten(log)
            yield firsts[log, block.number], result

    def whole_mark(self, mark: Mark) -> Mark:
        """One of the table's marks as the log has it, with its exception."""
        if mark not in self._exceptions:
            return mark
        log, block, place = self._exceptions[mark]
        decoded = DecodedLines([self._lines(log, block)[place]], [place], Plan(), block.file, has_cr=True)
        marks: list[Mark | None] = Columns(decoded, len(decoded.lines), self._inputs.reading, block.lane).mark
        return next(each for each in marks if each and replace(each, exception=None) == mark)

    def _find(self, row: int) -> tuple[_Home, int]:
        at = bisect_right(self._firsts, row) - 1
        return self._homes[at], row - self._firsts[at]

    def _lines(self, log: Log, block: Block) -> list[bytes]:
        data = block.read()[1]
        if xxh3_64_intdigest(data) != self._digests[log, block.number]:
            raise _rewritten(log)
        return io.BytesIO(data).readlines()

    def _row_lines(self, home: _Home) -> list[bytes]:
        """A line for each of a block's rows."""
        log, block, recent = home.log, home.block, self._recent
        if (log, block.number) in recent:
            return recent[log, block.number]
        lines = self._lines(log, block)
        if not home.is_verbatim:
            lines = DecodedLines(lines, range(len(lines)), Plan(), block.file, has_cr=True).lines
        if len(lines) > home.size:  # the scan left out the rows that hold only a mark
            lines = [line for line in lines if not is_mark_alone(line)]
        # A new dict, as another thread may be reading the old.
        self._recent = dict([*recent.items(), ((log, block.number), lines)][-_RECENT_BLOCKS:])
        return lines

    def _read(self, home: _Home, indices: Sequence[int]) -> Rows:
        log, block, lines = home.log, home.block, self._row_lines(home)
        origin = Origin(block.file, block.lane, block.renamed, self._inputs.reading)
        origin.locate, origin.keeps = partial(log.line, block.number), self._inputs.scratch
        wanted = list(pick(lines, pick(home.held, indices)))
        decoded = DecodedLines(wanted, pick(home.places, indices), self._plan, block.file)
        return Rows(decoded, decoded.lines, decoded.places, origin)


def _with_digest(job: Callable[[Rows], R], rows: Rows) -> tuple[int, R]:
    return xxh3_64_intdigest(rows.origin.data), job(rows)


def _rewritten(log: Log) -> RunlaneError:
    return RunlaneError("this log was rewritten while it was being read", log.name, hint="read it again")
