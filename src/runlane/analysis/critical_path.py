"""The chain of steps that a run waited for, found by walking back from its end."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence

import msgspec

from runlane.analysis.findings import Step
from runlane.analysis.table import ENDINGS, Strand, Table
from runlane.analysis.tree import covered
from runlane.model.times import MS

#: A step or a whole session, cut to its parent's time: (end, -start, row). A session is the negative of its number.
Span = tuple[int, int, int]


class Leg(Step):
    """A step on the critical path."""

    __slots__ = ("depth", "self_ns", "waiting_ns")

    def __init__(self, table: Table, row: int, depth: int, self_ns: int, waiting_ns: int) -> None:
        self.table, self.row, self.depth = table, row, depth
        #: Of its time on the path: what none of its children covers, and what they do.
        self.self_ns, self.waiting_ns = self_ns, waiting_ns

    @property
    def self_ms(self) -> float:
        return self.self_ns / MS

    @property
    def waiting_ms(self) -> float:
        return self.waiting_ns / MS


class Wait(msgspec.Struct, gc=False):
    """A stretch of the path in which one lane waited on another."""

    lane: str
    on: str
    ns: int
    #: No parent id links them: the one just encloses the other in time.
    inferred: bool


class Gap(msgspec.Struct, gc=False):
    """A stretch of the path in which a session logged no step, and the row that ended it."""

    row: int
    ns: int


class CriticalPath(Sequence[Leg]):
    """Its steps, in time order and each before its children."""

    def __init__(self, table: Table, strands: Sequence[Strand]) -> None:
        self._table, self._strands = table, [strand for strand in strands if strand.is_timed]
        #: The arguments of each `Leg`.
        self.legs: list[tuple[int, int, int, int]] = []
        self.waits: list[Wait] = []
        self.gaps: list[Gap] = []
        if self._strands:
            self._walk()

    def __len__(self) -> int:
        return len(self.legs)

    def __getitem__(self, index: int) -> Leg:  # type: ignore[override]
        return Leg(self._table, *self.legs[index])

    def _walk(self) -> None:
        table, parents = self._table, self._table.parents
        loose = [
            (strand.end, -strand.start, ~number)
            for number, strand in enumerate(self._strands)
            if not all(map(parents.__contains__, strand.rows)) and not self._is_called(strand)
        ]
        start, end = min(strand.start for strand in self._strands), max(strand.end for strand in self._strands)
        waiting = [(span, 0, guests) for span, guests in _with_guests(_last_to_finish(loose, start, end), loose)]
        while waiting:
            (end, start, row), depth, guests = waiting.pop()
            start = -start
            if row >= 0 and not guests and row not in table.children:
                self.legs.append((row, depth, end - start, 0))
                continue
            lane = self._lane(row)
            guests = [guest for guest in guests if self._lane(guest[2]) != lane]
            inside = self._spans(table.children.get(row, ()) if row >= 0 else self._own_rows(row), start, end) + guests
            chosen = _last_to_finish(inside, start, end)
            if row >= 0:
                busy = covered((-span[1], span[0]) for span in inside)
                self.legs.append((row, depth, end - start - busy, busy))
            else:
                self._note_gaps(self._strands[~row], chosen, inside, start, end)
            if guests or parents:
                others = (span for span in chosen if self._lane(span[2]) != lane)
                self.waits += (Wait(lane, self._lane(on), to + since, on < 0) for to, since, on in others)
            depth += row >= 0
            waiting += ((span, depth, held) for span, held in _with_guests(chosen, guests))

    def _is_called(self, strand: Strand) -> bool:
        """Whether a step elsewhere is the parent of all its work. The path then reaches it through that step."""
        table = self._table
        tops = table.top_rows(strand)
        return len(tops) < len(strand.rows) and all(table.traits[row].kind in ENDINGS for row in tops)

    def _lane(self, row: int) -> str:
        return self._table.traits[row].lane if row >= 0 else self._strands[~row].lane

    def _own_rows(self, session: int) -> Sequence[int]:
        strand = self._strands[~session]
        rows = self._table.top_rows(strand)
        # A closing row's duration is the whole session's.
        return rows if strand.ending is None else [row for row in rows if self._table.traits[row].kind not in ENDINGS]

    def _spans(self, rows: Sequence[int], start: int, end: int) -> list[Span]:
        starts, ends = self._table.starts, self._table.ends
        return [
            (b if b < end else end, -a if a > start else -start, row)
            for row in rows
            if (a := starts[row]) <= end and (b := ends[row]) >= start
        ]

    def _note_gaps(self, strand: Strand, chosen: list[Span], inside: list[Span], start: int, end: int) -> None:
        """Between two steps of the path, the time since anything last ran."""
        befores = [span[0] for span in chosen] + [start]
        afters = [(end, strand.ending), *((-since, row) for _, since, row in chosen)]
        earliest = _earliest_starts(inside)
        for before, (after, row) in zip(befores, afters):
            # A step that is off the path may have been running all the while.
            at = bisect_left(inside, (after,))
            until = min(after, earliest[at])
            if until > before and row is not None and row >= 0:
                self.gaps.append(Gap(row, until - before))


def _earliest_starts(spans: list[Span]) -> list[int]:
    """For each place in `spans`, the earliest start from there on."""
    from itertools import accumulate

    return list(accumulate((-span[1] for span in reversed(spans)), min, initial=2**63))[::-1]


def _last_to_finish(spans: list[Span], start: int, end: int) -> list[Span]:
    """Latest first: the span that finished last, then the one that finished last before that began, and so on.

    One that overlaps its successor is taken instead, and cut, if most of it lies in the gap between those two.
    """
    spans.sort()
    chosen: list[Span] = []
    cursor, at = end, len(spans) - 1
    while at >= 0:
        first = at
        while at >= 0 and spans[at][0] > cursor:
            at -= 1
        best, gap_start = None, spans[at][0] if at >= 0 else start
        for overlapping in range(first, at, -1):
            to, since, row = spans[overlapping]
            if 2 * (cursor - max(gap_start, -since)) > to + since:
                best, at = (cursor, since, row), overlapping
                break
        if at < 0:
            break
        chosen.append(best or spans[at])
        cursor, at = -chosen[-1][1], at - 1
    return chosen


def _with_guests(chosen: list[Span], guests: list[Span]) -> Iterator[tuple[Span, list[Span]]]:
    """Each span, with the other sessions that it encloses and so is taken to wait on."""
    guests = sorted(guests)
    for span in chosen:
        end, since, row = span
        ending_inside = guests[bisect_left(guests, (-since,)) : bisect_left(guests, (end + 1,))] if guests else guests
        yield span, [guest for guest in ending_inside if guest[1] <= since and guest[2] != row]
