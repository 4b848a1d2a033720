"""Which step of one run is which step of the other, among the children of two steps that correspond.

Two pairs are out of order only if one ended before the other began in the old run, and the reverse in the new.
"""

from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Hashable, Iterable, Sequence
from heapq import heappop, heappush
from itertools import accumulate, chain, compress, pairwise
from operator import attrgetter

from runlane.analysis.likeness import Likeness, best_pairs, best_pairs_in_order, kin
from runlane.analysis.outline import Step, by_content, settled
from runlane.analysis.sequences import common, numbered

Key = Callable[[Step], Hashable]

_whole, _own, _name = attrgetter("whole"), attrgetter("name", "content"), attrgetter("name")
_place, _reach, _size, _identity = map(attrgetter, ("place", "reach", "size", "identity"))
_MOST_TO_TRY_TWICE, _FEW = 10_000, 60


class Alignment:
    def __init__(self, old: Sequence[Step], new: Sequence[Step]) -> None:
        self.old, self.new = old, new
        #: The new step for each old one that has one.
        self.partner: dict[Step, Step] = {}
        #: The old steps whose partners stand elsewhere in the order.
        self.moved: set[Step] = set()

    def left(self) -> tuple[list[Step], list[Step]]:
        taken = set(self.partner.values())
        return [step for step in self.old if step not in self.partner], [s for s in self.new if s not in taken]

    def edits(self, likeness: Likeness, strict: bool) -> float:
        """About how many changes it reports. If `strict`, a step changed beyond recognition counts as two."""
        changed = [(old, new) for old, new in self.partner.items() if old.whole != new.whole]
        alone = sum(step.size for side in self.left() for step in side)
        strangers = sum(likeness(*pair) < 0.5 for pair in changed) if strict else 0
        return alone + len(self.moved) + strangers + sum(likeness.edits(*pair) for pair in changed)


def align(old: Sequence[Step], new: Sequence[Step], likeness: Likeness) -> Alignment:
    if len(old) * len(new) < 2:
        plain = Alignment(old, new)
        plain.partner = dict(best_pairs_in_order(old, new, likeness))
        return plain
    if len(old) == len(new) and (same := _unchanged(old, new)):
        return same
    batches = _batches(old), _batches(new)
    ordered = list(old), list(new)
    for steps, side in zip(ordered, batches):
        for start, batch in side.items():
            steps[start : start + len(batch)] = batch
    repeats = sum(len(side) - len(set(map(_whole, side))) for side in ordered)
    total = len(old) + len(new)

    def attempt(way: Callable[[_Aligner], _Aligner]) -> _Aligner:
        found = way(_Aligner(*ordered, likeness))
        found.repartner(batches[0].values(), batches[1].values())
        return found

    # The shortest list of edits with moves is a hard problem, so a few ways are tried where that is cheap.
    ways = [_Aligner.by_position, _Aligner.by_identity]
    if 2 * repeats < total:
        ways.reverse()
    related = kin(old, new, likeness) if max(map(_size, chain(old, new))) > 1 else []
    rivals = [attempt(_Aligner.by_position)] if related and total <= _MOST_TO_TRY_TWICE else []
    for one, other in related:
        other.identity = one.identity
    best = attempt(ways[0])
    if total > _MOST_TO_TRY_TWICE or not (best.moved or any(best.left())):
        return best
    rivals = [attempt(ways[1]), *rivals, *([attempt(_Aligner.by_likeness)] if repeats and total <= _FEW else [])]
    return min(best, *rivals, key=lambda each: each.edits(likeness, strict=not repeats))


def _unchanged(old: Sequence[Step], new: Sequence[Step]) -> Alignment | None:
    """The same steps in an order that both runs allow."""
    if sum(map(_whole, old)) != sum(map(_whole, new)):
        return None
    alignment = Alignment(old, new)
    alignment.partner = dict(_in_turn(settled(old), settled(new), _whole))
    if len(alignment.partner) < len(old) or _out_of_order(alignment.partner):
        return None
    return alignment


class _Aligner(Alignment):
    def __init__(self, old: Sequence[Step], new: Sequence[Step], likeness: Likeness) -> None:
        super().__init__(old, new)
        self._likeness = likeness
        self._is_parallel = any(list(map(_place, side)) != list(map(_reach, side)) for side in (old, new))

    def by_identity(self) -> "_Aligner":
        """Pair equal steps wherever they are, and only then those that changed."""
        shared = set(map(_identity, self.old)).intersection(map(_identity, self.new))
        old, new = (
            list(compress(side, map(shared.__contains__, map(_identity, side)))) for side in (self.old, self.new)
        )
        self.partner = {
            old[a]: new[b] for a, b in common(*numbered(list(map(_identity, old)), list(map(_identity, new))))
        }
        self._pair_overlapping(_identity)
        self._pair_moved(_identity)
        self._pair_changed()
        return self._finished()

    def by_position(self) -> "_Aligner":
        """Where calls repeat, one that is equal to a far-off call is more likely changed than moved."""
        # With each step as its name and then its content, a change costs as much as an addition or a removal.
        old, new = ([part for step in side for part in (step.name, step.identity)] for side in (self.old, self.new))
        self.partner = {self.old[a // 2]: self.new[b // 2] for a, b in common(*numbered(old, new)) if a % 2}
        self._pair_overlapping(_identity)
        self._pair_changed()
        self._pair_moved(_identity)
        return self._finished()

    def by_likeness(self) -> "_Aligner":
        """Where steps nest, two that are equal may be a worse pair than two large ones that nearly are."""
        self._pair_changed()
        self._pair_moved(_identity)
        return self._finished()

    def repartner(self, old_batches: Iterable[list[Step]], new_batches: Iterable[list[Step]]) -> None:
        """Among steps that ran together, order says nothing of which became which. Likeness does."""
        if self._is_parallel:
            self.partner = self._rematched(self.partner, old_batches, self.moved)
            back = {new: old for old, new in self.partner.items()}
            back = self._rematched(back, new_batches, {self.partner[step] for step in self.moved})
            self.partner = {old: new for new, old in back.items()}

    def _rematched(
        self, partner: dict[Step, Step], batches: Iterable[list[Step]], moved: set[Step]
    ) -> dict[Step, Step]:
        for batch in batches:
            loose = [s for s in batch if s not in moved and (s not in partner or partner[s].identity != s.identity)]
            for steps in _by(_name, loose).values():
                partner.update(best_pairs(steps, [partner.pop(s) for s in steps if s in partner], self._likeness))
        return partner

    def _finished(self) -> "_Aligner":
        old, new = self.left()
        if old and new:
            # A step that both moved and changed is known by its arguments or its name, if no other shares them.
            for key in (_own, _name):
                counts = Counter(map(key, self.old)), Counter(map(key, self.new))
                self._pair_moved(key, lambda step: counts[0][key(step)] == counts[1][key(step)] == 1)  # noqa: B023
        if self.moved and self._is_parallel:
            self._untangle()
        return self

    def _in_place(self) -> dict[Step, Step]:
        return {old: new for old, new in self.partner.items() if old not in self.moved} if self.moved else self.partner

    def _pair_moved(self, key: Key, is_eligible: Callable[[Step], bool] = bool) -> None:
        old, new = self.left()
        for one, other in _in_turn(filter(is_eligible, old), new, key):
            self.partner[one] = other
            self.moved.add(one)

    def _pair_changed(self) -> None:
        """Pair steps of one name that lie between the same two pairs."""
        old, new = self.left()
        if not (old and new):
            return
        index = [dict(zip(side, range(len(side)))) for side in (self.old, self.new)]
        fixed = _rising(sorted((index[0][a], index[1][b]) for a, b in self._in_place().items()))
        gaps = []
        for side, steps in enumerate((old, new)):
            edges = [pair[side] for pair in fixed]
            gaps.append(_by(lambda step: bisect_left(edges, index[side][step]), steps))  # noqa: B023
        for gap, steps in gaps[0].items():
            self.partner.update(best_pairs_in_order(steps, gaps[1].get(gap, []), self._likeness))
        self._pair_overlapping(_name)

    def _pair_overlapping(self, key: Key) -> None:
        """Pair steps that are alike in `key` and seem to have moved only because some steps overlap."""
        if not self._is_parallel:
            return
        old, new = self.left()
        candidates = {name: deque(steps) for name, steps in _by(key, sorted(new, key=_place)).items()}
        old = sorted((step for step in old if key(step) in candidates), key=_place)
        if not old:
            return
        fixed = self._in_place()
        by_end, by_start = sorted(fixed, key=_reach), sorted(fixed, key=_place)
        ends, starts = list(map(_reach, by_end)), list(map(_place, by_start))
        begun = list(accumulate((fixed[step].place for step in by_end), max, initial=-1))
        ended = list(accumulate((fixed[step].reach for step in reversed(by_start)), min, initial=len(self.new)))[::-1]
        added = _Finished()
        for step in old:
            floor = max(begun[bisect_left(ends, step.place)], added.latest_before(step))
            ceiling = ended[bisect_right(starts, step.reach)]
            waiting = candidates[key(step)]
            while waiting and waiting[0].reach < floor:
                waiting.popleft()
            if waiting and waiting[0].place <= ceiling:
                self.partner[step] = waiting.popleft()
                added.add(step, self.partner[step])

    def _untangle(self) -> None:
        """Equal steps that overlap can be paired crosswise, which looks like a move. Try them in turn instead."""
        equal = {old: new for old, new in self.partner.items() if old.identity == new.identity}
        retried = self.partner | dict(
            _in_turn(sorted(equal, key=_place), sorted(equal.values(), key=_place), _identity)
        )
        if len(moved := _out_of_order(retried)) < len(self.moved):
            self.partner, self.moved = retried, moved


class _Finished:
    """Of pairs given in old order, the latest new place among those that ended before some old step began."""

    def __init__(self) -> None:
        self._open: list[tuple[int, int]] = []
        self._latest = -1

    def add(self, old: Step, new: Step) -> None:
        heappush(self._open, (old.reach, new.place))

    def latest_before(self, old: Step) -> int:
        while self._open and self._open[0][0] < old.place:
            self._latest = max(self._latest, heappop(self._open)[1])
        return self._latest


def _out_of_order(partner: dict[Step, Step]) -> set[Step]:
    """Old steps without which the rest are in order."""
    if list(map(_place, partner)) == list(map(_place, partner.values())):
        return set()
    finished, found = _Finished(), set()
    for step in sorted(partner, key=_place):
        if partner[step].reach < finished.latest_before(step):
            found.add(step)
        else:
            finished.add(step, partner[step])
    return found


def _batches(siblings: Sequence[Step]) -> dict[int, list[Step]]:
    """Runs of siblings in which every two overlap, each sorted, by the place where it starts."""
    cuts, reach = [], -1
    for step in siblings:
        if step.place > reach:
            cuts.append(step.place)
            reach = step.reach
        elif step.reach < reach:
            reach = step.reach
    spans = pairwise([*cuts, len(siblings)])
    return {start: sorted(siblings[start:end], key=by_content) for start, end in spans if end - start > 1}


def _rising(pairs: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """Those of `pairs` that cross no other."""
    news = [new for _, new in pairs]
    highest, lowest = accumulate(news, max), list(accumulate(reversed(news), min))[::-1]
    return [pair for pair, high, low in zip(pairs, highest, lowest) if high == low]


def _by(key: Key, steps: Iterable[Step]) -> dict[Hashable, list[Step]]:
    found = defaultdict(list)
    for step in steps:
        found[key(step)].append(step)
    return found


def _in_turn(old: Iterable[Step], new: Sequence[Step], key: Key) -> list[tuple[Step, Step]]:
    """The first of each key with the first, the second with the second."""
    waiting = _by(key, reversed(new))
    return [(step, found.pop()) for step in old if (found := waiting.get(key(step)))]
