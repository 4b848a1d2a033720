"""Every row of the input as a few columns. A row is its index in them, so a million rows make no million objects."""

from array import array
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from functools import cached_property, partial
from itertools import compress, groupby, repeat
from operator import attrgetter
from typing import Any

from runlane.engine.distil import read_again
from runlane.engine.query import Query
from runlane.engine.scan.blocks import Block, Log
from runlane.model import rules
from runlane.model.event import Event, Rows
from runlane.model.times import MS
from runlane.model.values import pick
from runlane.run.build import Extract, Trait, extract
from runlane.run.parents import parents_of
from runlane.run.sessions import starts_session

#: Kinds of row that tell how a session ended, or that it has not. The recorder writes those about a process.
ENDINGS = frozenset({rules.CLOSING, "process_failed", "process_interrupted", "process_running"})
#: Durations are often rounded to this, so a step can seem to end after the next one began.
ROUNDING_NS = MS


class Strand:
    """A session's rows, in input order."""

    __slots__ = ("end", "ending", "id", "is_opened", "is_timed", "lane", "resumed_from", "rows", "start", "traits")

    def __init__(self, lane: str, id: str | None) -> None:
        self.lane, self.id = lane, id
        self.rows: list[int] = []
        self.traits: list[Trait] = []
        self.start = self.end = 0
        self.is_timed = self.is_opened = False
        self.ending: int | None = None
        self.resumed_from: str | None = None


class Table:
    """Holds the rows that a selection leaves out too, as they decide what became of the others."""

    UNNAMED = "row"

    def __init__(self, query: Query, thorough: bool = False) -> None:
        self._inputs = query.inputs
        self.traits: list[Trait] = []
        self.strand_of: list[Strand] = []
        self.starts, self.ends, self.calls = array("q"), array("q"), array("q")
        self.stem_rows, self.stems = array("q"), array("q")
        self.amounts, self.estimates = array("d"), array("d")
        self.ids: list[str | None] = []
        self.parent_ids: list[str | None] = []
        #: These columns stay empty if no row has a value.
        self._sparse: list[tuple[Any, Any]] = [
            (self.amounts, 0),
            (self.estimates, 0),
            (self.ids, None),
            (self.parent_ids, None),
        ]
        self.errors: dict[int, str] = {}
        #: The rows whose status is not ok.
        self.troubled: list[int] = []
        #: Those of them that a logger called fatal.
        self.grave: set[int] = set()
        self._named: dict[tuple[str, str | None], Strand] = {}
        self._firsts: list[int] = []
        self._blocks: list[tuple[Log, Block, Sequence[int]]] = []
        self._read: dict[int, Rows] = {}
        self._timeless_from: int | None = None
        for log, block, found in query.inputs.scan(partial(extract, query.condition), None, thorough):
            if found.traits:
                self._add(log, block, found)
        self._pad_sparse_columns()
        self.strands = [part for strand in self._named.values() for part in self._split(strand)]
        for strand in self.strands:
            self._measure(strand)

    def __len__(self) -> int:
        return len(self.traits)

    def file(self, row: int) -> str:
        return self._blocks[self._block_of(row)][0].name

    def line(self, row: int) -> int:
        at = self._block_of(row)
        log, block, places = self._blocks[at]
        return log.line(block.number, places[row - self._firsts[at]])

    def event(self, row: int) -> Event:
        """The whole row, for which its block is read again."""
        at = self._block_of(row)
        if at not in self._read:
            log, block, places = self._blocks[at]
            self._read = {at: read_again(self._inputs, log, block, len(places))}
        return Event(self._read[at], row - self._firsts[at])

    def id(self, row: int) -> str | None:
        return self.ids[row] if self.ids else None

    def label(self, row: int) -> str:
        trait = self.traits[row]
        name = trait.tool or trait.model or trait.name
        # Translators call a model that the log does not name "unknown".
        return name if name and name != "unknown" else trait.kind or name or self.UNNAMED

    def in_time_order(self, rows: Iterable[int]) -> list[int]:
        return sorted(rows, key=self.starts.__getitem__)

    @cached_property
    def parents(self) -> dict[int, int]:
        """The parent of each row that has one. Steps that log no ids nest by time."""
        found: dict[int, int] = {}
        if self.ids and self.parent_ids:
            found = parents_of(self.ids, self.parent_ids, self.strand_of, self.starts)[0]
        for strand in self.strands:
            if any(trait.is_step for trait in strand.traits) and not self._has_ids(strand):
                found.update(self._nested_by_time(strand))
        return found

    @cached_property
    def children(self) -> dict[int, list[int]]:
        found: dict[int, list[int]] = {}
        for child, parent in self.parents.items():
            found.setdefault(parent, []).append(child)
        return found

    def top_rows(self, strand: Strand) -> list[int]:
        """The rows of a session that have no parent."""
        parents = self.parents
        return [row for row in strand.rows if row not in parents] if parents else strand.rows

    def _pad_sparse_columns(self) -> None:
        for column, blank in self._sparse:
            column.extend(repeat(blank, len(self) - len(column) if column else 0))

    def _block_of(self, row: int) -> int:
        return bisect_right(self._firsts, row) - 1

    def _add(self, log: Log, block: Block, found: Extract) -> None:
        first = len(self)
        self._fill_times(log, found)
        self._firsts.append(first)
        self._blocks.append((log, block, found.places))
        traits = [Trait(*values) for values in found.traits]
        strands = [self._strand(trait) for trait in traits]
        self.traits += pick(traits, found.codes)
        self.strand_of += (owners := pick(strands, found.codes))
        at = first
        for strand, stretch in groupby(owners):
            strand.rows += range(at, at := at + len(list(stretch)))
        self.troubled += (troubled := list(map(first.__add__, found.troubled)))
        self.errors.update(compress(zip(troubled, found.errors), found.errors))
        self.grave.update(map(first.__add__, found.grave))
        self.starts += found.starts
        self.ends += found.ends
        self.calls += found.calls
        self.stem_rows.extend(map(first.__add__, found.stems[0]))
        self.stems += found.stems[1]
        for (column, blank), values in zip(self._sparse, (found.amounts, found.estimates, found.ids, found.parents)):
            if values:
                column.extend(repeat(blank, first - len(column)))
                column += values

    def _fill_times(self, log: Log, found: Extract) -> None:
        """Rows with no time take that of the row before them or, at the start of a file, of its first timed row."""
        if not self._blocks or self._blocks[-1][0] is not log:
            self._timeless_from = len(self)
        if self._timeless_from is None:
            found.starts[: found.waiting] = found.ends[: found.waiting] = array("q", self.starts[-1:] * found.waiting)
        elif found.waiting < len(found.codes):
            time = found.starts[found.waiting : found.waiting + 1]
            found.starts[: found.waiting] = found.ends[: found.waiting] = time * found.waiting
            since = self._timeless_from
            self.starts[since:] = self.ends[since:] = time * (len(self) - since)
            self._timeless_from = None

    def _strand(self, trait: Trait) -> Strand:
        key = trait.lane, trait.session
        strand = self._named.get(key) or self._named.setdefault(key, Strand(*key))
        strand.traits.append(trait)
        return strand

    def _split(self, strand: Strand) -> list[Strand]:
        if not any(starts_session(strand.id, trait.kind) for trait in strand.traits):
            return [strand]
        parts: list[Strand] = []
        for row in self.in_time_order(strand.rows):
            if not parts or starts_session(strand.id, self.traits[row].kind):
                parts.append(Strand(strand.lane, None))
            parts[-1].rows.append(row)
            self.strand_of[row] = parts[-1]
        for part in parts:
            part.rows.sort()
            part.traits = list(dict.fromkeys(pick(self.traits, part.rows)))
        return parts

    def _measure(self, strand: Strand) -> None:
        strand.start, strand.end = min(gather(self.starts, strand.rows)), max(gather(self.ends, strand.rows))
        strand.is_timed = not all(map(attrgetter("untimed"), strand.traits))
        strand.resumed_from = strand.traits[0].resumed_from
        kinds = set(map(attrgetter("kind"), strand.traits))
        strand.is_opened = rules.OPENING in kinds
        if not ENDINGS.isdisjoint(kinds):
            endings = [row for row in strand.rows if self.traits[row].kind in ENDINGS]
            strand.ending = max(endings, key=lambda row: (self.ends[row], row))

    def _has_ids(self, strand: Strand) -> bool:
        return any(column and any(gather(column, strand.rows)) for column in (self.ids, self.parent_ids))

    def _nested_by_time(self, strand: Strand) -> Iterable[tuple[int, int]]:
        """A step is written as it ends, so it encloses the steps just before it that began after it did."""
        starts, ends = self.starts, self.ends
        loose: list[int] = []
        for row in strand.rows:
            if self.traits[row].is_step:
                start, end = starts[row], ends[row] + ROUNDING_NS
                while loose and start < ends[row] and starts[loose[-1]] >= start and ends[loose[-1]] <= end:
                    yield loose.pop(), row
                loose.append(row)


def gather(column: Sequence[Any], rows: Sequence[int]) -> Sequence[Any]:
    """A column's values for some rows in input order, which mostly lie side by side."""
    return column[rows[0] : rows[-1] + 1] if rows and rows[-1] - rows[0] + 1 == len(rows) else pick(column, rows)
