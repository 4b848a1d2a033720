"""Exact percentiles, from how often each duration occurs."""

import math
import sys
from array import array
from bisect import bisect_right
from collections import Counter
from collections.abc import Sequence
from itertools import accumulate

from runlane.engine.stats.cells import Cell

#: From this many durations on, numpy saves more than its import costs.
MANY = 150_000
_FEW = 128


def histogram(cells: Sequence[Cell]) -> tuple[bytes, bytes]:
    """The distinct durations of `cells` in order, and how often each occurs."""
    single = b"".join([cell.durations for cell in cells if not cell.weights])
    weighted = [cell for cell in cells if cell.weights]
    if sum(len(cell.durations) for cell in cells) // 8 >= (_FEW if "numpy" in sys.modules else MANY):
        return _by_numpy(single, weighted)
    counts = Counter(memoryview(single).cast("d"))
    for cell in weighted:
        for value, weight in zip(memoryview(cell.durations).cast("d"), memoryview(cell.weights).cast("q")):
            counts[value] = counts.get(value, 0) + weight
    values = sorted(counts)
    return array("d", values).tobytes(), array("q", map(counts.__getitem__, values)).tobytes()


def quantiles(cells: Sequence[Cell], fractions: Sequence[float]) -> list[float | None]:
    """Interpolated linearly between the two nearest values."""
    durations, weights = histogram(cells)
    if not durations:
        return [None] * len(fractions)
    values, reached = memoryview(durations).cast("d"), list(accumulate(memoryview(weights).cast("q")))
    found: list[float | None] = []
    for fraction in fractions:
        rank = fraction * (reached[-1] - 1)
        low, high = (values[bisect_right(reached, whole)] for whole in (math.floor(rank), math.ceil(rank)))
        found.append(round(low + (high - low) * (rank % 1), 9))
    return found


def _by_numpy(single: bytes, weighted: Sequence[Cell]) -> tuple[bytes, bytes]:
    import numpy as np

    if weighted:
        values = np.frombuffer(b"".join([single, *(cell.durations for cell in weighted)]))
        ones = np.ones(len(single) // 8, np.int64)
        order = np.argsort(values, kind="stable")  # quick on runs that are already sorted
        weights = np.concatenate([ones, *(np.frombuffer(cell.weights, np.int64) for cell in weighted)])[order]
        values = values[order]
    else:
        values = np.sort(np.frombuffer(single))
    # np.unique would do, but its first call imports numpy.ma, which takes longer than all of this.
    firsts = np.flatnonzero(np.diff(values, prepend=-1.0))
    counts = np.add.reduceat(weights, firsts) if weighted else np.diff(firsts, append=len(values))
    return values[firsts].tobytes(), counts.astype(np.int64).tobytes()
