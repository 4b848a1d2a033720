"""Which step of one run is which step of the other, among the children of two steps that correspond."""

from bisect import bisect_left
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Hashable, Iterable, Sequence
from itertools import chain, compress, count, filterfalse
from operator import attrgetter

from runlane.compare.lcs import common, numbered
from runlane.compare.order import batches_of, out_of_order, pairs_in_order, uncrossed_pairs
from runlane.compare.ordered_tree import Branch, in_stable_order
from runlane.compare.similarity import Similarity, best_pairs, best_pairs_in_order, clear_versions

#: The new branch for each old one that has one.
Pairs = dict[Branch, Branch]
_Property = Callable[[Branch], Hashable]

_key, _key_and_content, _size = attrgetter("key"), attrgetter("key", "content"), attrgetter("size")
_digest, _ordered_digest, _place = attrgetter("digest"), attrgetter("ordered_digest"), attrgetter("place")
_RECOGNISABLE = 0.5


def align(old: Sequence[Branch], new: Sequence[Branch], similarity: Similarity) -> tuple[Pairs, set[Branch]]:
    """Pair two lists of siblings. Gives the pairs, and the old steps whose partners stand elsewhere in the order."""
    if len(old) * len(new) < 2:
        return dict(best_pairs_in_order(old, new, similarity)), set()
    if len(old) == len(new) and sum(map(_digest, old)) == sum(map(_digest, new)):
        same = dict(_in_turn(in_stable_order(old), in_stable_order(new), _digest))
        if len(same) == len(old) and not out_of_order(same):
            return same, set()
    found = _Alignment(old, new, similarity)
    found.pair_in_place()
    found.pair_moved(found.is_accounted_for)
    found.pair_changed()
    found.pair_moved(lambda step: True)
    found.pair_moved_and_changed()
    found.settle_parallel_steps()
    return found.partner, found.moved


def align_lanes(old: Sequence[Branch], new: Sequence[Branch], similarity: Similarity) -> Pairs:
    """Pair lanes, which have no order: equal ones, then those of one name, then any that did some of the same work."""
    partner: Pairs = {}
    for shared in (_ordered_digest, _digest, _key):
        before, after = (_by(shared, lanes) for lanes in _unpaired(old, new, partner))
        for value, lanes in before.items():
            partner.update(best_pairs(lanes, after[value], similarity))
    for one, other in best_pairs(*_unpaired(old, new, partner), similarity):
        if len(old) == len(new) == 1 or similarity.below(one, other) > 0:
            partner[one] = other
    return partner


class _Alignment:
    """The passes of `align`. Each pairs some of the steps that those before it left."""

    def __init__(self, old: Sequence[Branch], new: Sequence[Branch], similarity: Similarity) -> None:
        self.partner: Pairs = {}
        self.moved: set[Branch] = set()
        self._similarity = similarity
        self._batches = batches_of(old), batches_of(new)
        self._is_parallel = any(self._batches)
        # Steps that ran together are put in the order of their contents, which is the same in both runs.
        self._old, self._new = self._left = list(old), list(new)
        for steps, batches in zip(self._left, self._batches):
            for start, batch in batches.items():
                steps[start : start + len(batch)] = batch
        #: Equal steps have one identity. So have two that are clearly one step, with a few changes under it.
        self._identity: _Property = _digest
        if max(map(_size, chain(old, new))) > 1:
            versions = {other: one.digest for one, other in clear_versions(old, new, similarity)}
            self._identity = lambda step: versions.get(step, step.digest)
        in_old, in_new = Counter(map(self._identity, old)), Counter(map(self._identity, new))
        self._shared = in_old.keys() & in_new.keys()
        #: The identities that both runs have, but not equally often.
        has_repeats = len(in_old) + len(in_new) < len(old) + len(new)
        self._uneven = {each for each in self._shared if in_old[each] != in_new[each]} if has_repeats else set()

    def is_accounted_for(self, step: Branch) -> bool:
        """Whether the other run has a step equally often, if at all. An equal step there is then its partner."""
        return self._identity(step) not in self._uneven

    def pair_in_place(self) -> None:
        """Pair the longest series of equal steps that both runs have in one order."""
        identity, old, new = self._identity, self._old, self._new
        if self._uneven:
            # Of several equal calls, one came, went or changed. With each step as its key and then its identity,
            # a changed step still matches by half, and so shows which of them that was.
            halves = (chain.from_iterable(zip(map(_key, side), map(identity, side))) for side in (old, new))
            self._pair({old[a // 2]: new[b // 2] for a, b in common(*numbered(*halves)) if a % 2})
        else:
            old, new = (
                list(compress(side, map(self._shared.__contains__, map(identity, side)))) for side in (old, new)
            )
            self._pair({old[a]: new[b] for a, b in common(*numbered(map(identity, old), map(identity, new)))})
        self._pair_overlapping(identity)

    def pair_moved(self, may_move: Callable[[Branch], bool]) -> None:
        """Pair equal steps wherever they stand."""
        old, new = self._left
        self._pair(dict(_in_turn(filter(may_move, old), new, self._identity)), moved=True)

    def pair_changed(self) -> None:
        """Pair steps of one key that lie between the same two pairs."""
        if not all(self._left):
            return
        index = (
            dict(chain(zip(self._old, count()), zip(self._new, count()))).__getitem__ if self._is_parallel else _place
        )
        fixed = self._in_place()
        olds = sorted(fixed, key=index)
        old_edges, new_edges = uncrossed_pairs(list(map(index, olds)), [index(fixed[step]) for step in olds])
        old_gaps = _by(lambda step: bisect_left(old_edges, index(step)), self._left[0])
        new_gaps = _by(lambda step: bisect_left(new_edges, index(step)), self._left[1])
        between = (best_pairs_in_order(steps, new_gaps[gap], self._similarity) for gap, steps in old_gaps.items())
        self._pair(dict(chain.from_iterable(between)))
        self._pair_overlapping(_key)

    def pair_moved_and_changed(self) -> None:
        """Pair similar steps wherever they stand, if no other step has their arguments, or else their key."""
        for shared in (_key_and_content, _key):
            pairs = {shared(old): (old, new) for old, new in _in_turn(*self._left, shared)}
            if alike := {value: pair for value, pair in pairs.items() if self._similarity(*pair) > _RECOGNISABLE}:
                counts = Counter(filter(alike.__contains__, map(shared, chain(self._old, self._new))))
                self._pair(dict(pair for value, pair in alike.items() if counts[value] == 2), moved=True)

    def settle_parallel_steps(self) -> None:
        """Among steps that ran together, order says nothing of which became which, so some swap partners."""
        if not self._is_parallel:
            return
        if self.moved:
            # Equal steps that overlap can be paired crosswise, which looks like a move.
            equal = {old: new for old, new in self.partner.items() if self._identity(old) == self._identity(new)}
            in_turn = _in_turn(sorted(equal, key=_place), sorted(equal.values(), key=_place), self._identity)
            retried = self.partner | dict(in_turn)
            if len(moved := out_of_order(retried)) < len(self.moved):
                self.partner, self.moved = retried, moved
        self._give_to_most_similar(self.partner, self._batches[0].values(), self.moved)
        origin = {new: old for old, new in self.partner.items()}
        self._give_to_most_similar(origin, self._batches[1].values(), {self.partner[step] for step in self.moved})
        self.partner = {old: new for new, old in origin.items()}
        self.moved |= out_of_order(self._in_place())

    def _give_to_most_similar(self, partner: Pairs, batches: Iterable[list[Branch]], moved: set[Branch]) -> None:
        """Within each batch, deal the partners of its changed steps out again."""
        identity = self._identity
        for batch in batches:
            loose = [s for s in batch if s not in moved and (s not in partner or identity(partner[s]) != identity(s))]
            for steps in _by(_key, loose).values():
                partner.update(best_pairs(steps, [partner.pop(s) for s in steps if s in partner], self._similarity))

    def _pair_overlapping(self, shared: _Property) -> None:
        """Pair steps that have `shared` in common and seem to have moved only because some steps overlap."""
        if not self._is_parallel:
            return
        old, new = (sorted(steps, key=_place) for steps in self._left)
        candidates = {value: deque(steps) for value, steps in _by(shared, new).items()}
        if choices := [(step, candidates[shared(step)]) for step in old if shared(step) in candidates]:
            self._pair(pairs_in_order(choices, self._in_place()))

    def _pair(self, pairs: Pairs, moved: bool = False) -> None:
        self.partner |= pairs
        self.moved.update(pairs if moved else ())
        self._left = _unpaired(*self._left, pairs)

    def _in_place(self) -> Pairs:
        return {old: new for old, new in self.partner.items() if old not in self.moved} if self.moved else self.partner


def _unpaired(old: Iterable[Branch], new: Iterable[Branch], pairs: Pairs) -> tuple[list[Branch], list[Branch]]:
    return list(filterfalse(pairs.__contains__, old)), list(filterfalse(set(pairs.values()).__contains__, new))


def _by(shared: _Property, steps: Iterable[Branch]) -> dict[Hashable, list[Branch]]:
    found = defaultdict(list)
    for step in steps:
        found[shared(step)].append(step)
    return found


def _in_turn(old: Iterable[Branch], new: Sequence[Branch], shared: _Property) -> list[tuple[Branch, Branch]]:
    """Of the steps that have `shared` in common, the first with the first, and the second with the second."""
    waiting = _by(shared, reversed(new))
    return [(step, found.pop()) for step in old if (found := waiting.get(shared(step)))]
