"""The chain of steps that a run waited for, found by walking back from its end."""

from collections.abc import Iterator, Sequence
from itertools import compress, repeat
from operator import gt, sub

import msgspec

from runlane.diagnose.findings import Step
from runlane.diagnose.spans import Span, Spans
from runlane.model.rules import OPENING
from runlane.model.times import MS
from runlane.model.values import pick
from runlane.run.table import ENDINGS, ROUNDING_NS, Strand, Table

#: A span, its depth, and its guests: the sessions that it encloses, and so is taken to wait on.
_Visit = tuple[Span, int, Sequence[Span]]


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
    """Its steps, in time order and each before its children. In here, a session's row is `~` its number."""

    def __init__(self, table: Table, strands: Sequence[Strand]) -> None:
        self._table, self._strands = table, [strand for strand in strands if strand.is_timed]
        #: The legs and the gaps as columns, since there can be a million.
        self.rows: list[int] = []
        self.depths: list[int] = []
        self.self_ns: list[int] = []
        self.waiting_ns: list[int] = []
        self.gap_rows: list[int] = []
        self.gap_ns: list[int] = []
        self.waits: list[Wait] = []
        self._children: dict[int, list[int]] = {}
        if self._strands:
            self._walk()

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, at: int) -> Leg:  # type: ignore[override]
        return Leg(self._table, self.rows[at], self.depths[at], self.self_ns[at], self.waiting_ns[at])

    @property
    def gaps(self) -> Iterator[Gap]:
        return map(Gap, self.gap_rows, self.gap_ns)

    def _walk(self) -> None:
        self._adopt()
        sessions = [self._session_span(~number) for number in range(len(self._strands))]
        loose = [span for span in sessions if not self._is_called(span.row)]
        whole = Span(min(span.start for span in sessions), max(span.end for span in sessions), 0)
        chosen = self._spans(whole, (), loose).waited_for()
        guests = chosen.enclosing(loose)
        waiting: list[Iterator[_Visit]] = [((chosen[at], 0, guests.get(at, ())) for at in range(len(chosen.rows)))]
        while waiting:
            if visit := next(waiting[-1], None):
                waiting.append(self._enter(*visit))
            else:
                waiting.pop()

    def _enter(self, span: Span, depth: int, guests: Sequence[Span]) -> Iterator[_Visit]:
        """Note a step or a session and its children on the path, but give the caller those that have more inside."""
        lane, children = self._lane(span.row), self._children.get(span.row, [])
        guests = [guest for guest in guests if self._lane(guest.row) != lane]
        inside = self._spans(span, children if span.row >= 0 else [*children, *self._own_rows(span.row)], guests)
        idle, places = inside.idle()
        if span.row >= 0:
            self._add([span.row], depth, [own := sum(idle)], span.end - span.start - own)
            depth += 1
        else:
            self._add_gaps(self._strands[~span.row], inside, idle, places)
        chosen = inside.waited_for()
        rows, lengths = chosen.rows, list(map(sub, chosen.ends, chosen.starts))
        held = chosen.enclosing(guests)
        deeper = set(held)
        if self._children:
            deeper.update(compress(range(len(rows)), map(self._children.__contains__, rows)))
        if guests or children:
            for at, row in enumerate(rows):
                if (other := self._lane(row)) != lane:
                    self.waits.append(Wait(lane, other, lengths[at], inferred=row < 0))
                    deeper.add(at)
        done = 0
        for at in sorted(deeper):
            if done < at:
                self._add(rows[done:at], depth, lengths[done:at])
            if rows[at] < 0 or at in held or not self._add_series(rows[at], chosen.starts[at], chosen.ends[at], depth):
                # Of two workers, one often encloses the other by chance. So a guest has none of its own.
                yield chosen[at], depth, held.get(at, ()) if rows[at] >= 0 else ()
            done = at + 1
        self._add(rows[done:], depth, lengths[done:])

    def _add_series(self, row: int, start: int, end: int, depth: int) -> bool:
        """Note a step if it just made calls one after another, as most do. There is then nothing to choose."""
        starts, ends, strand_of = self._table.starts, self._table.ends, self._table.strand_of
        calls, reached, lengths = self._children.get(row, ()), start, []
        for call in calls:
            began = starts[call]
            if began < reached or call in self._children or strand_of[call] is not strand_of[row]:
                return False
            reached = ends[call]
            lengths.append(reached - began)
        if reached > end:
            return False
        waiting = sum(lengths)
        self.rows += (row, *calls)
        self.depths += [depth] + [depth + 1] * len(calls)
        self.self_ns += (end - start - waiting, *lengths)
        self.waiting_ns += [waiting] + [0] * len(calls)
        return True

    def _spans(self, holder: Span, rows: Sequence[int], guests: Sequence[Span]) -> Spans:
        starts, ends = pick(self._table.starts, rows), pick(self._table.ends, rows)
        if guests:
            starts, ends, rows = ([*own, *more] for own, more in zip((starts, ends, rows), zip(*guests)))
        return Spans(rows, starts, ends, holder.start, holder.end)

    def _add(self, rows: Sequence[int], depth: int, self_ns: Sequence[int], waiting_ns: int = 0) -> None:
        if rows:
            self.rows += rows
            self.depths += repeat(depth, len(rows))
            self.self_ns += self_ns
            self.waiting_ns += repeat(waiting_ns, len(rows))

    def _add_gaps(self, strand: Strand, inside: Spans, idle: list[int], places: list[int]) -> None:
        rows = pick([*inside.rows, -1 if strand.ending is None else strand.ending], places)
        if strand.is_opened or min(rows, default=0) < 0:
            # A closing row's duration can reach back past the opening one.
            kept = [row >= 0 and self._table.traits[row].kind != OPENING for row in rows]
            rows, idle = list(compress(rows, kept)), list(compress(idle, kept))
        self.gap_rows += rows
        self.gap_ns += idle

    def _adopt(self) -> None:
        """A child that mostly runs after its parent has ended, as a spawned worker does, goes to an elder."""
        table, starts, ends = self._table, self._table.starts, self._table.ends
        if not table.parents:
            return
        sessions = {strand: ~number for number, strand in enumerate(self._strands)}
        parents = table.parents
        if len(self._strands) < len(table.strands):
            parents = {row: parents[row] for each in self._strands for row in each.rows if row in parents}
        outlasting = compress(parents, map(gt, pick(ends, list(parents)), pick(ends, list(parents.values()))))
        late = [row for row in outlasting if starts[row] + ends[row] > 2 * (ends[parents[row]] + ROUNDING_NS)]
        if parents is table.parents and not late:
            self._children = table.children
            return
        holders = parents.copy()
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
        return Span(strand.start, max(strand.end, max(adopted, default=strand.end)), session)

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
