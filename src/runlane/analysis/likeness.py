"""Pairing steps that are not equal by how alike they are."""

from collections.abc import Sequence

from rapidfuzz.distance import Indel

from runlane.analysis.outline import Step
from runlane.analysis.sequences import common, numbered

_MOST_PAIRS = 2500
# Beyond this many comparisons in one diff, steps pair by position, so that two unrelated runs still finish.
_BUDGET = 300_000
_MOST_BYTES = 2000
_MOST_BELOW = 200


class Likeness:
    def __init__(self) -> None:
        self._budget = _BUDGET
        self._below: dict[Step, set[tuple[str, bytes]]] = {}

    def affords(self, pairs: int) -> bool:
        if pairs > min(_MOST_PAIRS, self._budget):
            return False
        self._budget -= pairs
        return True

    def __call__(self, old: Step, new: Step) -> float:
        """From 0 to 1: half for the steps themselves, and half for what is under them."""
        own = Indel.normalized_similarity(old.content[:_MOST_BYTES], new.content[:_MOST_BYTES])
        return (own + self.below(old, new)) / 2

    def below(self, old: Step, new: Step) -> float:
        if not (old.children or old.lanes or new.children or new.lanes):
            return 1
        before, after = self._sample(old), self._sample(new)
        return len(before & after) / (len(before | after) or 1)

    def _sample(self, step: Step) -> set[tuple[str, bytes]]:
        if step not in self._below:
            found = [step]
            for each in found:
                found += (*each.children[:_MOST_BELOW], *each.lanes[:_MOST_BELOW])[: _MOST_BELOW - len(found)]
            rows = [each for each in found[1:] if each.event]
            self._below[step] = {(each.name, content) for each in rows for content in (each.content, b"")}
        return self._below[step]


def best_pairs(old: Sequence[Step], new: Sequence[Step], likeness: Likeness) -> list[tuple[Step, Step]]:
    """As many pairs as there can be, the most alike first."""
    if len(old) * len(new) < 2 or not likeness.affords(len(old) * len(new)):
        return list(zip(old, new))
    pairs, taken = [], set()
    for one, other in sorted(((a, b) for a in old for b in new), key=lambda pair: -likeness(*pair)):
        if one not in taken and other not in taken:
            taken |= {one, other}
            pairs.append((one, other))
    return pairs


def best_pairs_in_order(old: Sequence[Step], new: Sequence[Step], likeness: Likeness) -> list[tuple[Step, Step]]:
    """As many pairs of one name as keep the order and, of the ways to have that many, the most alike."""
    if len(old) * len(new) < 2:
        return [(one, other) for one, other in zip(old, new) if one.name == other.name]
    if not likeness.affords(len(old) * len(new)):
        return [(old[a], new[b]) for a, b in common(*numbered([s.name for s in old], [s.name for s in new]))]
    # scores[a][b] is the best for old[a:] and new[b:].
    scores = [[0.0] * (len(new) + 1) for _ in range(len(old) + 1)]
    paired = set()
    for a in reversed(range(len(old))):
        for b in reversed(range(len(new))):
            scores[a][b] = max(scores[a + 1][b], scores[a][b + 1])
            if old[a].name == new[b].name:
                score = scores[a + 1][b + 1] + _MOST_PAIRS + likeness(old[a], new[b])
                if score >= scores[a][b]:
                    scores[a][b] = score
                    paired.add((a, b))
    pairs, a, b = [], 0, 0
    while a < len(old) and b < len(new):
        if (a, b) in paired:
            pairs.append((old[a], new[b]))
            a, b = a + 1, b + 1
        elif scores[a + 1][b] >= scores[a][b + 1]:
            a += 1
        else:
            b += 1
    return pairs
