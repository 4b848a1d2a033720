"""Exact percentiles of the durations of calls."""

import math
import sys
from collections.abc import Sequence
from typing import Any

#: From this many durations on, numpy saves more than its import costs.
MANY = 150_000
_FEW = 128


def quantiles(durations: bytearray, fractions: Sequence[float]) -> list[float | None]:
    """Of some doubles, which it may reorder. Each is interpolated linearly between the two nearest values."""
    if not durations:
        return [None] * len(fractions)
    values = _sorted(durations)
    found: list[float | None] = []
    for fraction in fractions:
        rank = fraction * (len(values) - 1)
        low, high = float(values[math.floor(rank)]), float(values[math.ceil(rank)])
        found.append(round(low + (high - low) * (rank % 1), 9))
    return found


def _sorted(durations: bytearray) -> Any:
    if len(durations) // 8 < (_FEW if "numpy" in sys.modules else MANY):
        return sorted(memoryview(durations).cast("d"))
    import numpy as np

    values = np.frombuffer(durations)
    values.sort()
    return values
