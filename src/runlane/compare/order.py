"""The order of paired steps.

Two pairs are out of order only if one ended before the other began in the old run, and the reverse in the new.
"""

from bisect import bisect_left, bisect_right
from collections import deque
from collections.abc import Iterable, Sequence
from heapq import heappop, heappush
from itertools import accumulate, compress, pairwise
from operator import attrgetter, eq
from sys import maxsize

from runlane.compare.ordered_tree import Branch, by_content, in_series

_place, _last_overlap = attrgetter("place"), attrgetter("last_overlap")


class _Finished:
    """Of pairs given in old order, the latest new place among those that ended before some old step began."""

    def __init__(self) -> None:
        self._open: list[tuple[int, int]] = []
        self._latest = -1

    def add(self, old: Branch, new: Branch) -> None:
        heappush(self._open, (old.last_overlap, new.place))

    def latest_before(self, old: Branch) -> int:
        while self._open and self._open[0][0] < old.place:
            self._latest = max(self._latest, heappop(self._open)[1])
        return self._latest


def out_of_order(partner: dict[Branch, Branch]) -> set[Branch]:
    """Old steps without which the rest are in order."""
    if list(map(_place, partner)) == list(map(_place, partner.values())):
        return set()
    finished, found = _Finished(), set()
    for step in sorted(partner, key=_place):
        if partner[step].last_overlap < finished.latest_before(step):
            found.add(step)
        else:
            finished.add(step, partner[step])
    return found


def batches_of(siblings: Sequence[Branch]) -> dict[int, list[Branch]]:
    """Runs of siblings in which every two overlap, each sorted, by the place where it starts."""
    if in_series(siblings):
        return {}
    cuts, last = [], -1
    for step in siblings:
        if step.place > last:
            cuts.append(step.place)
            last = step.last_overlap
        elif step.last_overlap < last:
            last = step.last_overlap
    spans = pairwise([*cuts, len(siblings)])
    return {start: sorted(siblings[start:end], key=by_content) for start, end in spans if end - start > 1}


def uncrossed_pairs(olds: list[int], news: list[int]) -> tuple[list[int], list[int]]:
    """Of pairs in the order of `olds`, those that cross no other."""
    if news == sorted(news):
        return olds, news
    uncrossed = list(map(eq, accumulate(news, max), reversed(list(accumulate(reversed(news), min)))))
    return list(compress(olds, uncrossed)), list(compress(news, uncrossed))


def pairs_in_order(
    choices: Iterable[tuple[Branch, deque[Branch]]], fixed: dict[Branch, Branch]
) -> dict[Branch, Branch]:
    """Give each old step the first of its candidates that is in order with the `fixed` pairs and with those before.

    Both the old steps and the candidates come in the order of their places. Candidates are used up.
    """
    by_end, by_start = sorted(fixed, key=_last_overlap), sorted(fixed, key=_place)
    ends, starts = list(map(_last_overlap, by_end)), list(map(_place, by_start))
    begun = list(accumulate((fixed[step].place for step in by_end), max, initial=-1))
    ended = list(accumulate((fixed[step].last_overlap for step in reversed(by_start)), min, initial=maxsize))[::-1]
    found, finished = {}, _Finished()
    for step, candidates in choices:
        floor = max(begun[bisect_left(ends, step.place)], finished.latest_before(step))
        while candidates and candidates[0].last_overlap < floor:
            candidates.popleft()
        if candidates and candidates[0].place <= ended[bisect_right(starts, step.last_overlap)]:
            found[step] = candidates.popleft()
            finished.add(step, found[step])
    return found
