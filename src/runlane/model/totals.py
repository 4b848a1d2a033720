"""What a set of rows adds up to."""

from collections.abc import Sequence
from math import fsum
from operator import attrgetter

import msgspec

from runlane.model.columns import TOKEN_COUNTS
from runlane.model.event import Event
from runlane.model.rules import DENIED

MONEY = ("cost_usd", "attempted_usd", "estimated_usd")
#: The concepts that `Totals.of` reads.
TOTALLED = ("is_call", "failed", "status", "unpriced", *MONEY, *TOKEN_COUNTS)


class Totals(msgspec.Struct):
    """Logged, attempted and estimated money are kept apart. Percentiles are over calls, and None if none is timed."""

    events: int = 0
    calls: int = 0
    errors: int = 0
    denied: int = 0
    cost_usd: float = 0.0
    attempted_usd: float = 0.0
    estimated_usd: float = 0.0
    unpriced_calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    p50_ms: float | None = None
    p95_ms: float | None = None
    max_ms: float | None = None

    @classmethod
    def of(cls, events: Sequence[Event]) -> "Totals":
        """The counts and sums of `events`, without percentiles."""

        def stated(concept: str) -> list[float]:
            return list(filter(None, map(attrgetter(concept), events)))

        totals = cls(len(events), len(stated("is_call")), len(stated("failed")))
        totals.denied = [event.status for event in events].count(DENIED)
        totals.unpriced_calls = len(stated("unpriced"))
        for name in MONEY:
            setattr(totals, name, money(fsum(stated(name))))
        for name in TOKEN_COUNTS:
            setattr(totals, name, sum(stated(name)))
        return totals


def money(usd: float) -> float:
    """A sum without the dust of binary fractions: 0.1 + 0.2 is 0.3."""
    return round(float(f"{usd:.12g}"), 10)
