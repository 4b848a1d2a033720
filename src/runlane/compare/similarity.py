"""Pairing steps that are not equal by how alike they are."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import chain, filterfalse, islice, pairwise, product
from operator import attrgetter

import msgspec

from runlane.compare.lcs import common, distances, numbered
from runlane.compare.ordered_tree import Branch

_ALWAYS_AFFORDED, _MOST_PAIRS = 25, 50_000
#: How far a long stretch of changed steps may drift, beyond the difference in its lengths.
_DRIFT = 25
# Beyond this many comparisons in one diff, steps pair by position, so that two unrelated runs still finish.
_BUDGET = 300_000
_MOST_BYTES = 2000
_MOST_BELOW = 200

_own = attrgetter("key", "content")


class _Sample(msgspec.Struct):
    """The first steps under a step, level by level."""

    steps: set[object]
    #: With their keys alone, and each with its neighbour.
    features: set[object]


class Similarity:
    """Measures how alike two branches are. A diff has one, which rations its comparisons."""

    def __init__(self) -> None:
        self._budget = _BUDGET
        self._sample, self._values = cache(_sample), cache(_values)

    def affords(self, pairs: int) -> bool:
        """Whether so many more pairs may be measured. If so, they are taken from the budget."""
        if pairs > max(_ALWAYS_AFFORDED, min(_MOST_PAIRS, self._budget)):
            return False
        self._budget -= pairs
        return True

    def __call__(self, old: Branch, new: Branch) -> float:
        """From 0 to 1: for the steps themselves, and for what is under them."""
        own: float = distances().Indel.normalized_similarity(self._values(old.content), self._values(new.content))
        return own if old.size == new.size == 1 and old.row is not None else (own + 2 * self.below(old, new)) / 3

    def below(self, old: Branch, new: Branch) -> float:
        """From 0 to 1, for what is under them alone."""
        before, after = self._sample(old).features, self._sample(new).features
        shared = len(before & after)
        return shared / (len(before) + len(after) - shared or 1)

    def unique_below(self, steps: Sequence[Branch]) -> dict[object, Branch]:
        """What lies under only one of `steps`, with that one."""
        found = [(below, step) for step in steps if step.children or step.lanes for below in self._sample(step).steps]
        counts = Counter(below for below, _ in found)
        return {below: step for below, step in found if counts[below] == 1}

    def edits(self, old: Branch, new: Branch) -> float:
        """About how many changes lie between two steps of one key."""
        if old.digest == new.digest:
            return 0
        if old.size == new.size == 1:
            return 1
        before, after = self._sample(old).steps, self._sample(new).steps
        differing = 1 - len(before & after) / max(len(before), len(after), 1)
        return max(1, (old.content != new.content) + differing * (max(old.size, new.size) - (old.row is not None)))


def _values(content: bytes) -> bytes:
    """Without the keys and punctuation, which would make any two short rows look alike."""
    return re.sub(rb'"\w+":|[]{}",[]', b"", content[:_MOST_BYTES])


def _sample(step: Branch) -> _Sample:
    found = [(step, 0)]
    for each, depth in found:
        room = _MOST_BELOW - len(found)
        found += [(below, depth + 1) for below in islice(chain(each.children, each.lanes), room)]
    rows = [(depth, each.key, each.content) for each, depth in found[1:] if each.row is not None]
    steps: set[object] = {(row, copy) for row, count in Counter(rows).items() for copy in range(count)}
    return _Sample(steps, {*steps, *(key for _, key, _ in rows), *pairwise(rows)})


def clear_versions(old: Sequence[Branch], new: Sequence[Branch], similarity: Similarity) -> list[tuple[Branch, Branch]]:
    """Pairs of steps that differ, and yet have so much in common under them that they are one wherever they stand."""
    old, new = _unmatched(old, new), _unmatched(new, old)
    if not similarity.affords(len(old) * len(new)):
        counts = Counter(map(_own, old)), Counter(map(_own, new))
        sole = {_own(step): step for step in new if counts[0][_own(step)] == counts[1][_own(step)] == 1}
        return [(step, sole[_own(step)]) for step in old if _own(step) in sole]
    scored = []
    for one, other in product(old, new):
        if one.key == other.key and (one.size > 1 or other.size > 1):
            edits = similarity.edits(one, other)
            if edits + 1 < one.size + other.size and (one.content == other.content or 2 * edits <= one.size + 1):
                scored.append((edits - one.size - other.size, abs(one.place - other.place), one, other))
    return _first_come((one, other) for _, _, one, other in sorted(scored, key=lambda score: score[:2]))


def _unmatched(steps: Sequence[Branch], others: Sequence[Branch]) -> list[Branch]:
    digests = set(map(attrgetter("digest"), others))
    return [step for step in steps if step.digest not in digests]


def _first_come(wanted: Iterable[tuple[Branch, Branch]]) -> list[tuple[Branch, Branch]]:
    pairs, taken = [], set()
    for one, other in wanted:
        if one not in taken and other not in taken:
            taken |= {one, other}
            pairs.append((one, other))
    return pairs


def best_pairs(old: Sequence[Branch], new: Sequence[Branch], similarity: Similarity) -> list[tuple[Branch, Branch]]:
    """As many pairs as there can be, the most alike first."""
    if len(old) * len(new) < 2:
        return list(zip(old, new))
    if similarity.affords(len(old) * len(new)):
        return _first_come(sorted(product(old, new), key=lambda pair: -similarity(*pair)))
    before, after = similarity.unique_below(old), similarity.unique_below(new)
    votes = Counter((step, after[below]) for below, step in before.items() if below in after)
    pairs = _first_come(pair for pair, _ in votes.most_common())
    taken = set(chain.from_iterable(pairs))
    return [*pairs, *zip(filterfalse(taken.__contains__, old), filterfalse(taken.__contains__, new))]


def best_pairs_in_order(
    old: Sequence[Branch], new: Sequence[Branch], similarity: Similarity
) -> list[tuple[Branch, Branch]]:
    """The pairs of one key that keep the order and leave the fewest edits; of several such ways, the most alike."""
    if len(old) * len(new) < 2:
        return [(one, other) for one, other in zip(old, new) if one.key == other.key]
    behind, ahead = _DRIFT + max(0, len(old) - len(new)), _DRIFT + max(0, len(new) - len(old))
    if not similarity.affords(len(old) * min(len(new), behind + ahead)):
        return [(old[a], new[b]) for a, b in common(*numbered([s.key for s in old], [s.key for s in new]))]
    # scores[a, b] is the best for old[a:] and new[b:].
    scores: dict[tuple[int, int], float] = defaultdict(float)
    paired = set()
    for a in reversed(range(len(old))):
        for b in reversed(range(max(0, a - behind), min(len(new), a + ahead))):
            scores[a, b] = max(scores[a + 1, b], scores[a, b + 1])
            if old[a].key == new[b].key:
                saved = old[a].size + new[b].size - similarity.edits(old[a], new[b])
                score = scores[a + 1, b + 1] + saved + similarity(old[a], new[b]) / (len(old) + 1)
                if score >= scores[a, b]:
                    scores[a, b] = score
                    paired.add((a, b))
    pairs, a, b = [], 0, 0
    while a < len(old) and b < len(new):
        if (a, b) in paired:
            pairs.append((old[a], new[b]))
            a, b = a + 1, b + 1
        elif scores[a + 1, b] >= scores[a, b + 1]:
            a += 1
        else:
            b += 1
    return pairs
