"""The chain of steps that a run waited for, found by walking back from its end."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import accumulate

import msgspec

from runlane.analysis.findings import Step
from runlane.analysis.table import ENDINGS, ROUNDING_NS, Strand, Table
from runlane.analysis.tree import covered
from runlane.model.rules import OPENING
from runlane.model.times import MS

#: A step or a whole session, cut to its parent's time: (end, -start, row). A session's row is `~` its number.
Span = tuple[int, int, int]
#: A span, its depth, and the sessions that it is taken to wait on: its guests.
_Visit = tuple[Span, int, list[Span]]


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
        self._children: dict[int, list[int]] = {}
        if self._strands:
            self._walk()

    def __len__(self) -> int:
        return len(self.legs)

    def __getitem__(self, index: int) -> Leg:  # type: ignore[override]
        return Leg(self._table, *self.legs[index])

    def _walk(self) -> None:
        self._adopt()
        sessions = [self._session_span(~number) for number in range(len(self._strands))]
        loose = [span for span in sessions if not self._is_called(span[2])]
        start = min(strand.start for strand in self._strands)
        chosen = _last_to_finish(loose, start, max(sessions)[0])
        waiting = [(span, 0, guests) for span, guests in _with_guests(chosen, loose)]
        children, legs = self._children, self.legs
        while waiting:
            (end, since, row), depth, guests = waiting.pop()
            if row >= 0 and not guests and row not in children:
                legs.append((row, depth, end + since, 0))
            else:
                waiting += self._enter(row, depth, -since, end, guests)

    def _enter(self, row: int, depth: int, start: int, end: int, guests: list[Span]) -> Iterator[_Visit]:
        """Note a step or a session, and give those of its children that are on the path, latest first."""
        lane = self._lane(row)
        guests = [guest for guest in guests if self._lane(guest[2]) != lane]
        inside = self._spans(self._children.get(row, ()), start, end) + guests
        if row < 0:
            inside += self._spans(self._own_rows(row), start, end)
        chosen = _last_to_finish(inside, start, end)
        if row >= 0:
            busy = covered((-span[1], span[0]) for span in inside)
            self.legs.append((row, depth, end - start - busy, busy))
        else:
            self._note_gaps(self._strands[~row], chosen, inside, start, end)
        if guests or row in self._children:
            others = (span for span in chosen if self._lane(span[2]) != lane)
            self.waits += (Wait(lane, self._lane(on), to + since, on < 0) for to, since, on in others)
        for span, held in _with_guests(chosen, guests):
            # Of two workers, one often encloses the other by chance. So a guest has none of its own.
            yield span, depth + (row >= 0), held if span[2] >= 0 else []

    def _adopt(self) -> None:
        """A child that mostly runs after its parent has ended, as a spawned worker does, goes to an elder."""
        table, starts, ends = self._table, self._table.starts, self._table.ends
        if not table.parents:
            return
        sessions = {strand: ~number for number, strand in enumerate(self._strands)}
        holders = {row: table.parents[row] for each in self._strands for row in each.rows if row in table.parents}
        late = [row for row, parent in holders.items() if starts[row] + ends[row] > 2 * (ends[parent] + ROUNDING_NS)]
        for row in table.in_time_order(late):
            elder = holders[row]
            while elder >= 0 and starts[row] + ends[row] > 2 * ends[elder]:
                elder = holders[elder] if elder in holders else sessions.get(table.strand_of[elder], -1)
            holders[row] = elder
        for row, holder in holders.items():
            self._children.setdefault(holder, []).append(row)

    def _session_span(self, session: int) -> Span:
        strand = self._strands[~session]
        adopted = map(self._table.ends.__getitem__, self._children.get(session, ()))
        return max(strand.end, max(adopted, default=strand.end)), -strand.start, session

    def _is_called(self, session: int) -> bool:
        """Whether a step elsewhere is the parent of all its work. The path then reaches it through that step."""
        table, strand = self._table, self._strands[~session]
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
            if until > before and row is not None and row >= 0 and self._table.traits[row].kind != OPENING:
                self.gaps.append(Gap(row, until - before))


def _earliest_starts(spans: list[Span]) -> list[int]:
    """For each place in `spans`, the earliest start from there on."""
    return list(accumulate((-span[1] for span in reversed(spans)), min, initial=2**63))[::-1]


def _last_to_finish(spans: list[Span], start: int, end: int) -> list[Span]:
    """Latest first: the span that finished last, then the one that finished last before that began, and so on.

    One that overlaps its successor is taken instead, and cut, if most of it lies in the gap between those two.
    """
    spans.sort()
    chosen: list[Span] = []
    cursor, at = end, len(spans) - 1
    while at >= 0:
        span = spans[at]
        if span[0] > cursor:
            at, span = _before(spans, at, cursor, start)
            if at < 0:
                break
        chosen.append(span)
        cursor, at = -span[1], at - 1
    return chosen


def _before(spans: list[Span], last: int, cursor: int, start: int) -> tuple[int, Span]:
    """The place and the span of what came before `cursor`, where the spans from `last` down run past that."""
    finished = bisect_left(spans, (cursor + 1,), 0, last) - 1
    # A row that is a point in time does not shorten the gap.
    lasting = finished
    while lasting >= 0 and spans[lasting][0] == -spans[lasting][1]:
        lasting -= 1
    gap_start = spans[lasting][0] if lasting >= 0 else start
    for at in range(last, finished, -1):
        to, since, row = spans[at]
        if 2 * (cursor - max(gap_start, -since)) > to + since:
            return at, (cursor, since, row)
    return finished, spans[finished]


def _with_guests(chosen: list[Span], guests: list[Span]) -> Iterator[tuple[Span, list[Span]]]:
    """Each span, with the other sessions that it encloses and so is taken to wait on."""
    guests = sorted(guests)
    for span in chosen:
        end, since, row = span
        ending_inside = guests[bisect_left(guests, (-since,)) : bisect_left(guests, (end + 1,))] if guests else guests
        yield span, [guest for guest in ending_inside if guest[1] <= since and guest[2] != row]
