"""The chain of steps that a run waited for.

Inside a step, the path is whatever finished last, then whatever finished last before that began, and so on back
(`Spans.waited_for`). Each of those is entered in the same way. The candidates inside a step are:

- its children, apart from those that outlive it;
- the deeper steps that outlive their parents inside it (see `Outliving`);
- the sessions of other lanes that no parent id links and that it encloses in time. That wait is only inferred.

A session is entered like a step, with its top rows for children. Nothing recurses, as a chain can be 100,000 deep.
"""

from collections.abc import Iterator, Sequence
from itertools import repeat
from operator import sub
from typing import NamedTuple, cast

import msgspec

from runlane.diagnose.spans import Owner, Span, Spans
from runlane.model.rules import OPENING
from runlane.model.times import MS
from runlane.model.values import pick
from runlane.run.sessions import Session
from runlane.run.step import Step
from runlane.run.table import RunTable
from runlane.run.timing import inner_rows, uncovered


class Leg(NamedTuple):
    """A step on the critical path. Its times count only the part of it that lies on the path."""

    step: Step
    depth: int
    self_ns: int
    waiting_ns: int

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


class _Visit(NamedTuple):
    """A step or a session that is yet to be entered, and the unlinked sessions that it encloses."""

    span: Span
    depth: int
    enclosed: Sequence[Span]


class CriticalPath:
    """The path through some sessions. Iterating gives its legs, in time order and each before its children."""

    def __init__(self, table: RunTable, sessions: Sequence[Session]) -> None:
        self._table, self._sessions = table, set(sessions)
        #: The legs as columns, since there can be a million.
        self.rows: list[int] = []
        self.depths: list[int] = []
        self.self_ns: list[int] = []
        self.waiting_ns: list[int] = []
        #: Each stretch of the path in which a session logged no step: the row that ended it, and its length.
        self.gap_rows: list[int] = []
        self.gap_ns: list[int] = []
        self.waits: list[Wait] = []
        if timed := [self._span_of(session) for session in sessions if session.has_time]:
            self._walk(timed)

    def __len__(self) -> int:
        return len(self.rows)

    def __iter__(self) -> Iterator[Leg]:
        return map(Leg, map(Step, repeat(self._table), self.rows), self.depths, self.self_ns, self.waiting_ns)

    def _walk(self, sessions: list[Span]) -> None:
        start, end = min(span.start for span in sessions), max(span.end for span in sessions)
        unlinked = [span for span in sessions if not self._is_started_by_a_step(cast(Session, span.owner))]
        chosen = self._spans(start, end, (), unlinked).waited_for()
        enclosed = chosen.enclosing(unlinked)
        levels = [iter([_Visit(chosen[at], 0, enclosed.get(at, ())) for at in range(len(chosen.owners))])]
        while levels:
            if visit := next(levels[-1], None):
                levels.append(self._enter(*visit))
            else:
                levels.pop()

    def _enter(self, span: Span, depth: int, enclosed: Sequence[Span]) -> Iterator[_Visit]:
        """Add a step or a session, and what it waited for. Yields those of that which have more inside them."""
        table, owner, lane = self._table, span.owner, self._lane(span.owner)
        enclosed = [session for session in enclosed if self._lane(session.owner) != lane]
        inside = self._spans(span.start, span.end, self._candidates(owner), enclosed)
        if isinstance(owner, Session):
            self._add_gaps(owner, inside)
        else:
            self._add_step(owner, span.start, span.end, depth, enclosed)
            depth += 1

        chosen = inside.waited_for()
        lengths = list(map(sub, chosen.ends, chosen.starts))
        enclosed_by = chosen.enclosing(enclosed)
        # Most rows have nothing inside them, and those are added a stretch at a time.
        leaves = cast(Sequence[int], chosen.owners)
        added = 0
        is_wrapper = isinstance(owner, int) and table.shapes[owner].is_whole_run  # it is the program, and waits on none
        for at, inner in enumerate(chosen.owners) if enclosed or table.children else ():
            if (other := self._lane(inner)) != lane and not is_wrapper:
                self.waits.append(Wait(lane, other, lengths[at], inferred=isinstance(inner, Session)))
            if isinstance(inner, int) and inner not in table.children and at not in enclosed_by:
                continue
            self._add(leaves[added:at], depth, lengths[added:at])
            added = at + 1
            if isinstance(inner, Session):
                # Of two workers, one often encloses the other by chance. So an inferred wait leads to no further one.
                yield _Visit(chosen[at], depth, ())
            elif at in enclosed_by:
                yield _Visit(chosen[at], depth, enclosed_by[at])
            elif self._waits_for_none(inner):
                self._add_step(inner, chosen.starts[at], chosen.ends[at], depth)
            elif not self._add_series(inner, chosen.starts[at], chosen.ends[at], depth):
                yield _Visit(chosen[at], depth, ())
        self._add(leaves[added:], depth, lengths[added:])

    def _candidates(self, owner: Owner) -> Sequence[int]:
        """The rows that a step or a session may have waited for."""
        table, outliving = self._table, self._table.outliving
        if isinstance(owner, int):
            return [
                row
                for row in inner_rows(table, owner)
                if outliving.waiter.get(row, owner) == owner and table.session_of[row] in self._sessions
            ]
        rows = table.top_rows(owner)
        if owner.ending is not None:  # a closing row's duration is the whole session's
            rows = [row for row in rows if not table.shapes[row].is_ending]
        return [*workers, *rows] if (workers := self._workers_of(owner)) else rows

    def _waits_for_none(self, row: int) -> bool:
        """Whether all that a step started outlives it, so that it has no candidates."""
        outliving = self._table.outliving
        return all(map(outliving.waiter.__contains__, self._table.children[row])) and row not in outliving.awaited

    def _add_step(self, row: int, start: int, end: int, depth: int, enclosed: Sequence[Span] = ()) -> None:
        """Add a step alone, without what it waited for."""
        table = self._table
        busy = [(table.starts[inner], table.ends[inner]) for inner in inner_rows(table, row)]
        own = uncovered(start, end, [*busy, *(each[:2] for each in enclosed)] if enclosed else busy)
        self.rows.append(row)
        self.depths.append(depth)
        self.self_ns.append(own)
        self.waiting_ns.append(end - start - own)

    def _add_series(self, row: int, start: int, end: int, depth: int) -> bool:
        """Add a step and its children if it just made calls one after another, as most do. False if it did not."""
        table, reached, lengths = self._table, start, []
        calls, session = table.children[row], table.session_of[row]
        for call in calls:
            began = table.starts[call]
            if began < reached or call in table.children or table.session_of[call] is not session:
                return False
            reached = table.ends[call]
            lengths.append(reached - began)
        if reached > end:
            return False
        waiting = sum(lengths)
        self.rows += (row, *calls)
        self.depths += [depth] + [depth + 1] * len(calls)
        self.self_ns += (end - start - waiting, *lengths)
        self.waiting_ns += [waiting] + [0] * len(calls)
        return True

    def _add(self, rows: Sequence[int], depth: int, self_ns: Sequence[int]) -> None:
        if rows:
            self.rows += rows
            self.depths += [depth] * len(rows)
            self.self_ns += self_ns
            self.waiting_ns += [0] * len(rows)

    def _add_gaps(self, session: Session, inside: Spans) -> None:
        lengths, places = inside.idle()
        for length, row in zip(lengths, pick([*inside.owners, session.ending], places)):
            # A closing row's duration can reach back past the opening one, which then ends no gap.
            if isinstance(row, int) and self._table.shapes[row].kind != OPENING:
                self.gap_rows.append(row)
                self.gap_ns.append(length)

    def _spans(self, start: int, end: int, rows: Sequence[int], sessions: Sequence[Span]) -> Spans:
        starts, ends = pick(self._table.starts, rows), pick(self._table.ends, rows)
        if not sessions:
            return Spans(rows, starts, ends, start, end)
        more_starts, more_ends, owners = zip(*sessions)
        return Spans([*rows, *owners], [*starts, *more_starts], [*ends, *more_ends], start, end)

    def _span_of(self, session: Session) -> Span:
        """A session lasts until the last worker that it spawned has ended."""
        return Span(session.start, max([session.end, *pick(self._table.ends, self._workers_of(session))]), session)

    def _workers_of(self, session: Session) -> list[int]:
        """The steps that outlive all of their ancestors in `session`."""
        workers = self._table.outliving.awaited.get(session, ())
        return [row for row in workers if self._table.session_of[row] in self._sessions]

    def _is_started_by_a_step(self, session: Session) -> bool:
        """Whether a step elsewhere is the parent of all its work. The path then reaches it through that step."""
        tops = self._table.top_rows(session)
        return len(tops) < len(session.rows) and all(self._table.shapes[row].is_ending for row in tops)

    def _lane(self, owner: Owner) -> str:
        return owner.lane if isinstance(owner, Session) else self._table.shapes[owner].lane
