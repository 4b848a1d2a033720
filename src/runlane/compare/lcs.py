"""What two sequences of numbers have in common, quickly and in little memory at any length."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import count, pairwise
from math import isqrt
from typing import Any

Match = tuple[int, int]

# Indel is exact, but its memory grows with the product of the lengths.
_MOST_CELLS = 1 << 22
_PIECE = 500
_MOST_WORK = 10**10


@cache
def distances() -> Any:
    """rapidfuzz's measures. Runs that are the same never need them, and the import costs more than their diff."""
    from rapidfuzz import distance

    return distance


def common(old: Sequence[int], new: Sequence[int]) -> list[Match]:
    """The indices of a longest common subsequence. Where they are long, it is the longest within each piece."""
    found: list[Match] = []
    for (old_from, new_from), (old_to, new_to) in pairwise(_cuts(old, new)):
        for a, b, size in distances().Indel.opcodes(old[old_from:old_to], new[new_from:new_to]).as_matching_blocks():
            found += zip(range(old_from + a, old_from + a + size), range(new_from + b, new_from + b + size))
    return found


def _cuts(old: Sequence[int], new: Sequence[int]) -> Iterator[Match]:
    """Points at which both can be cut: the middles of stretches that Levenshtein, which is lean, finds equal."""
    last = 0, 0
    yield last
    if len(old) * len(new) > _MOST_CELLS and _are_near(old, new):
        for a, b, size in distances().Levenshtein.opcodes(old, new, score_hint=1000).as_matching_blocks():
            cut = a + size // 2, b + size // 2
            since = cut[0] - last[0] + cut[1] - last[1]
            if (since > _PIECE and size >= 16) or since > 6 * _PIECE:
                yield from _evenly(last, cut)
                last = cut
    yield from _evenly(last, (len(old), len(new)))


def _are_near(old: Sequence[int], new: Sequence[int]) -> bool:
    """Levenshtein takes time in proportion to length times distance."""
    most = _MOST_WORK // len(old) + abs(len(old) - len(new))
    return most >= len(old) or distances().Levenshtein.distance(old, new, score_cutoff=most, score_hint=1000) <= most


def _evenly(start: Match, end: Match) -> Iterator[Match]:
    tall, wide = end[0] - start[0], end[1] - start[1]
    parts = 1 + isqrt(tall * wide // (64 * _MOST_CELLS))
    for part in range(1, parts + 1):
        yield start[0] + tall * part // parts, start[1] + wide * part // parts


def numbered(old: Iterable[object], new: Iterable[object]) -> tuple[list[int], list[int]]:
    """Small numbers for the items, as rapidfuzz would compare their hashes."""
    numbers: dict[object, int] = defaultdict(count().__next__)
    return list(map(numbers.__getitem__, old)), list(map(numbers.__getitem__, new))
