"""What a set of rows adds up to. Every total that runlane shows is made here."""

from collections.abc import Iterable, Sequence
from math import fsum
from typing import Any

import msgspec

from runlane.model import rules
from runlane.model.columns import TOKEN_COUNTS

MONEY = ("cost_usd", "attempted_usd", "estimated_usd")
_ADDED = ("events", "calls", "errors", "denied", *MONEY, "unpriced_calls", *TOKEN_COUNTS)


class Totals(msgspec.Struct, gc=False):
    """Logged, attempted and estimated money are kept apart. Percentiles are over calls, and only `stats` has them."""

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

    @property
    def has_money(self) -> bool:
        return any((self.cost_usd, self.attempted_usd, self.estimated_usd, self.unpriced_calls))


class Group(Totals, kw_only=True):
    """The totals of the rows that have the values in `key`."""

    key: dict[str, Any]


def totals_of_alike(
    outcome: tuple[str | None, str | None, str | None, str],
    events: int,
    amount_usd: float,
    estimated_usd: float,
    unpriced_calls: int,
    tokens: Sequence[int],
) -> Totals:
    """The totals of rows that share one `outcome` (kind, tool, model and status), from the sums of what they log."""
    kind, _, _, status = outcome
    spend = rules.spend(kind, status)
    return Totals(
        events,
        events * rules.is_call(*outcome),
        events * (status in rules.FAILED),
        events * (status == rules.DENIED),
        amount_usd if spend == "spent" else 0.0,
        amount_usd if spend == "attempted" else 0.0,
        estimated_usd,
        unpriced_calls,
        *tokens,
    )


def add_up(parts: Iterable[Totals]) -> Totals:
    """The sum of some totals, without percentiles."""
    columns = zip(_ADDED, zip(*map(msgspec.structs.astuple, parts)))
    sums: dict[str, Any] = {name: money(fsum(values)) if name in MONEY else sum(values) for name, values in columns}
    return Totals(**sums)


def money(usd: float) -> float:
    """A sum without the dust of binary fractions: 0.1 + 0.2 is 0.3."""
    return usd and round(float(f"{usd:.12g}"), 10)
