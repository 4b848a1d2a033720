"""What ran inside one step or session, as columns, and which of it was waited for."""

from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate, chain, compress
from operator import gt, le, sub
from typing import NamedTuple

from runlane.model.values import pick
from runlane.run.sessions import Session

#: What takes a stretch of time: a row of the table, or a whole session.
Owner = int | Session


class Span(NamedTuple):
    start: int
    end: int
    owner: Owner


class Spans:
    """Stretches of time, cut to the one that holds them, in order of their ends. Of a tie, the longest is last."""

    __slots__ = ("end", "ends", "owners", "start", "starts")

    def __init__(
        self, owners: Sequence[Owner], starts: Sequence[int], ends: Sequence[int], start: int, end: int
    ) -> None:
        if owners and (min(starts) < start or max(ends) > end):
            inside = [at for at, (since, until) in enumerate(zip(starts, ends)) if since <= end and until >= start]
            owners = pick(owners, inside)
            starts = [since if since > start else start for since in pick(starts, inside)]
            ends = [until if until < end else end for until in pick(ends, inside)]
        if not all(map(le, ends, starts[1:])):
            order = sorted(range(len(owners)), key=starts.__getitem__, reverse=True)
            order.sort(key=ends.__getitem__)
            owners, starts, ends = pick(owners, order), pick(starts, order), pick(ends, order)
        self.owners, self.starts, self.ends, self.start, self.end = owners, starts, ends, start, end

    def __getitem__(self, at: int) -> Span:
        return Span(self.starts[at], self.ends[at], self.owners[at])

    def idle(self) -> tuple[list[int], list[int]]:
        """The length of each stretch in which nothing ran, and the place of the span that ended it.

        The stretch after the last span has the place past the last.
        """
        starts = [*self.starts, self.end]
        earliest = starts
        if not all(map(le, starts, starts[1:])):
            earliest = list(accumulate(reversed(starts), min))[::-1]
        lengths = list(map(sub, earliest, chain([self.start], self.ends)))
        places = [at for at, length in enumerate(lengths) if length > 0]
        lengths = list(pick(lengths, places))
        return lengths, places if earliest is starts else [starts.index(earliest[at], at) for at in places]

    def waited_for(self) -> "Spans":
        """The span that finished last, the one that finished last before that began, and so on back.

        One that overlaps its successor is taken instead, and cut, if most of it lies in the gap between those two.
        """
        overlapped = list(compress(range(1, len(self.owners)), map(gt, self.ends, self.starts[1:])))
        if not overlapped:
            return self
        overlapped.insert(0, 0)
        ends, stretches, last = list(self.ends), [], len(self.owners) - 1
        while last >= 0:
            first = overlapped[bisect_right(overlapped, last) - 1]
            stretches.append(range(first, last + 1))
            if (last := self._before(first)) >= 0 and ends[last] > self.starts[first]:
                ends[last] = self.starts[first]
        chosen = list(chain.from_iterable(reversed(stretches)))
        return Spans(pick(self.owners, chosen), pick(self.starts, chosen), pick(ends, chosen), self.start, self.end)

    def _before(self, successor: int) -> int:
        starts, ends, cursor = self.starts, self.ends, self.starts[successor]
        finished = lasting = bisect_right(ends, cursor, 0, successor) - 1
        # A row that is a point in time does not shorten the gap.
        while lasting >= 0 and starts[lasting] == ends[lasting]:
            lasting -= 1
        gap_start = ends[lasting] if lasting >= 0 else self.start
        for at in range(successor - 1, finished, -1):
            if 2 * (cursor - max(gap_start, starts[at])) > ends[at] - starts[at]:
                return at
        return finished

    def enclosing(self, sessions: Sequence[Span]) -> dict[int, list[Span]]:
        """By place, those of `sessions` that each span encloses. The spans must not overlap."""
        found: dict[int, list[Span]] = {}
        for session in sessions:
            at = bisect_right(self.starts, session.start) - 1
            if at >= 0 and session.end <= self.ends[at] and session.owner != self.owners[at]:
                found.setdefault(at, []).append(session)
        return found
