"""Which step of one run is which step of the other, among the children of two steps that correspond."""

from bisect import bisect_left
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import partial
from itertools import chain, compress, count, filterfalse
from operator import attrgetter

from runlane.compare.lcs import common, numbered
from runlane.compare.order import batches_of, fitting, out_of_order, rising
from runlane.compare.ordered_tree import Item, settled
from runlane.compare.similarity import Likeness, best_pairs, best_pairs_in_order, kin

Key = Callable[[Item], Hashable]

_whole, _own, _name = attrgetter("whole"), attrgetter("name", "content"), attrgetter("name")
_place, _size, _identity = attrgetter("place"), attrgetter("size"), attrgetter("identity")
_RECOGNISABLE = 0.5
_MOST_TO_TRY_TWICE, _FEW = 10_000, 60


class Alignment:
    def __init__(self, old: Sequence[Item], new: Sequence[Item]) -> None:
        self.old, self.new = old, new
        #: The new step for each old one that has one.
        self.partner: dict[Item, Item] = {}
        #: The old steps whose partners stand elsewhere in the order.
        self.moved: set[Item] = set()

    def left(self) -> tuple[list[Item], list[Item]]:
        """The steps of each side that have no partner."""
        return _unpaired(self.old, self.new, self.partner)

    def edits(self, likeness: Likeness, strict: bool) -> float:
        """About how many changes it reports. If `strict`, a step changed beyond recognition counts as two."""
        changed = [(old, new) for old, new in self.partner.items() if old.whole != new.whole]
        alone = sum(step.size for side in self.left() for step in side)
        strangers = sum(likeness(*pair) <= _RECOGNISABLE for pair in changed) if strict else 0
        return alone + len(self.moved) + strangers + sum(likeness.edits(*pair) for pair in changed)


def align(old: Sequence[Item], new: Sequence[Item], likeness: Likeness) -> Alignment:
    if len(old) * len(new) < 2:
        plain = Alignment(old, new)
        plain.partner = dict(best_pairs_in_order(old, new, likeness))
        return plain
    if len(old) == len(new) and (same := _unchanged(old, new)):
        return same
    batches = batches_of(old), batches_of(new)
    ordered = list(old), list(new)
    for steps, side in zip(ordered, batches):
        for start, batch in side.items():
            steps[start : start + len(batch)] = batch
    repeats = sum(len(side) - len(set(map(_whole, side))) for side in ordered)
    total = len(old) + len(new)

    def attempt(way: Callable[[_Aligner], _Aligner]) -> _Aligner:
        found = way(_Aligner(*ordered, likeness, any(batches)))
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
    if total > _MOST_TO_TRY_TWICE:
        return best
    removed, added = best.left()
    if not (best.moved or set(map(_name, removed)).intersection(map(_name, added)) or (repeats and removed + added)):
        return best
    rivals = [attempt(ways[1]), *rivals, *([attempt(_Aligner.by_likeness)] if repeats and total <= _FEW else [])]
    return min(best, *rivals, key=lambda each: each.edits(likeness, strict=not repeats))


def _unchanged(old: Sequence[Item], new: Sequence[Item]) -> Alignment | None:
    """The same steps in an order that both runs allow."""
    if sum(map(_whole, old)) != sum(map(_whole, new)):
        return None
    alignment = Alignment(old, new)
    alignment.partner = dict(_in_turn(settled(old), settled(new), _whole))
    if len(alignment.partner) < len(old) or out_of_order(alignment.partner):
        return None
    return alignment


class _Aligner(Alignment):
    def __init__(self, old: Sequence[Item], new: Sequence[Item], likeness: Likeness, is_parallel: bool) -> None:
        super().__init__(old, new)
        self._likeness, self._is_parallel = likeness, is_parallel
        self._waiting: tuple[Sequence[Item], Sequence[Item]] = old, new

    def by_identity(self) -> "_Aligner":
        """Pair equal steps wherever they are, and only then those that changed."""
        # Steps that only one side has would slow the search, and cannot be found by it.
        olds, news = list(map(_identity, self.old)), list(map(_identity, self.new))
        shared = set(olds).intersection(news).__contains__
        old, new = list(compress(self.old, map(shared, olds))), list(compress(self.new, map(shared, news)))
        matches = common(*numbered(list(filter(shared, olds)), list(filter(shared, news))))
        self._pair({old[a]: new[b] for a, b in matches})
        self._pair_overlapping(_identity)
        self._pair_moved()
        self._pair_changed()
        return self._finished()

    def by_position(self) -> "_Aligner":
        """Where calls repeat, one that is equal to a far-off call is more likely changed than moved."""
        # With each step as its name and then its content, a change costs as much as an addition or a removal.
        old, new = ([part for step in side for part in (step.name, step.identity)] for side in (self.old, self.new))
        self._pair({self.old[a // 2]: self.new[b // 2] for a, b in common(*numbered(old, new)) if a % 2})
        self._pair_overlapping(_identity)
        self._pair_changed()
        self._pair_moved()
        return self._finished()

    def by_likeness(self) -> "_Aligner":
        """Where steps nest, two that are equal may be a worse pair than two large ones that nearly are."""
        self._pair_changed()
        self._pair_moved()
        return self._finished()

    def repartner(self, old_batches: Iterable[list[Item]], new_batches: Iterable[list[Item]]) -> None:
        """Among steps that ran together, order says nothing of which became which. Likeness does."""
        if self._is_parallel:
            self.partner = self._rematched(self.partner, old_batches, self.moved)
            back = {new: old for old, new in self.partner.items()}
            back = self._rematched(back, new_batches, {self.partner[step] for step in self.moved})
            self.partner = {old: new for new, old in back.items()}
            self.moved |= out_of_order(self._in_place())

    def _rematched(
        self, partner: dict[Item, Item], batches: Iterable[list[Item]], moved: set[Item]
    ) -> dict[Item, Item]:
        for batch in batches:
            loose = [s for s in batch if s not in moved and (s not in partner or partner[s].identity != s.identity)]
            for steps in _by(_name, loose).values():
                partner.update(best_pairs(steps, [partner.pop(s) for s in steps if s in partner], self._likeness))
        return partner

    def _finished(self) -> "_Aligner":
        # A step that both moved and changed is known by its arguments or its name, if no other shares them.
        for key in (_own, _name):
            pairs = {key(old): (old, new) for old, new in _in_turn(*self._waiting, key)}
            if alike := {value: pair for value, pair in pairs.items() if self._likeness(*pair) > _RECOGNISABLE}:
                counts = Counter(filter(alike.__contains__, map(key, chain(self.old, self.new))))
                self._pair(dict(pair for value, pair in alike.items() if counts[value] == 2), moved=True)
        if self.moved and self._is_parallel:
            self._untangle()
        return self

    def _pair(self, pairs: dict[Item, Item], moved: bool = False) -> None:
        self.partner |= pairs
        self.moved.update(pairs if moved else ())
        self._waiting = _unpaired(*self._waiting, pairs)

    def _in_place(self) -> dict[Item, Item]:
        return {old: new for old, new in self.partner.items() if old not in self.moved} if self.moved else self.partner

    def _pair_moved(self) -> None:
        self._pair(dict(_in_turn(*self._waiting, _identity)), moved=True)

    def _pair_changed(self) -> None:
        """Pair steps of one name that lie between the same two pairs."""
        old, new = self._waiting
        if not (old and new):
            return
        index = dict(chain(zip(self.old, count()), zip(self.new, count()))) if self._is_parallel else None
        position = _place if index is None else index.__getitem__
        fixed = self._in_place()
        firsts = sorted(fixed, key=position)
        edges = rising(list(map(position, firsts)), list(map(position, map(fixed.__getitem__, firsts))))
        gaps = [_by(partial(_gap, position, cuts), steps) for cuts, steps in zip(edges, (old, new))]
        between = (best_pairs_in_order(steps, gaps[1].get(gap, []), self._likeness) for gap, steps in gaps[0].items())
        self._pair(dict(chain.from_iterable(between)))
        self._pair_overlapping(_name)

    def _pair_overlapping(self, key: Key) -> None:
        """Pair steps that are alike in `key` and seem to have moved only because some steps overlap."""
        if not self._is_parallel:
            return
        old, new = self._waiting
        candidates = {name: deque(steps) for name, steps in _by(key, sorted(new, key=_place)).items()}
        old = sorted((step for step in old if key(step) in candidates), key=_place)
        if old:
            self._pair(fitting(((step, candidates[key(step)]) for step in old), self._in_place()))

    def _untangle(self) -> None:
        """Equal steps that overlap can be paired crosswise, which looks like a move. Try them in turn instead."""
        equal = {old: new for old, new in self.partner.items() if old.identity == new.identity}
        retried = self.partner | dict(
            _in_turn(sorted(equal, key=_place), sorted(equal.values(), key=_place), _identity)
        )
        if len(moved := out_of_order(retried)) < len(self.moved):
            self.partner, self.moved = retried, moved


def _unpaired(old: Iterable[Item], new: Iterable[Item], pairs: dict[Item, Item]) -> tuple[list[Item], list[Item]]:
    return list(filterfalse(pairs.__contains__, old)), list(filterfalse(set(pairs.values()).__contains__, new))


def _gap(position: Callable[[Item], int], edges: list[int], step: Item) -> int:
    return bisect_left(edges, position(step))


def _by(key: Key, steps: Iterable[Item]) -> dict[Hashable, list[Item]]:
    found = defaultdict(list)
    for step in steps:
        found[key(step)].append(step)
    return found


def _in_turn(old: Iterable[Item], new: Sequence[Item], key: Key) -> list[tuple[Item, Item]]:
    """The first of each key with the first, the second with the second."""
    waiting = _by(key, reversed(new))
    return [(step, found.pop()) for step in old if (found := waiting.get(key(step)))]
