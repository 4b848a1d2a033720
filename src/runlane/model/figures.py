"""How runlane spells money, time and counts."""

import math
from datetime import tzinfo
from functools import lru_cache

from runlane.model.event import Event
from runlane.model.times import SECOND, to_datetime
from runlane.model.totals import Totals


@lru_cache(maxsize=4096)
def amount(usd: float) -> str:
    """Cents for ordinary sums, and enough decimals that a small one never reads as zero."""
    size = abs(usd)
    if size >= 1 or abs(round(usd, 2) - usd) < 1e-12:
        return f"{usd or 0:,.2f}"  # never -0.00
    return f"{usd:.{max(4, min(12, 1 - math.floor(math.log10(size))))}f}"


def usd(value: float) -> str:
    return f"{amount(value)} USD"


@lru_cache(maxsize=4096)
def duration(ms: float) -> str:
    if ms < 999.5:
        return f"{ms:.0f} ms" if ms >= 10 else f"{round(ms, 3) or 0:.2g} ms"
    if ms < 59_950:
        return f"{ms / 1000:.3g} s"
    minutes, seconds = divmod(round(ms / 1000), 60)
    if minutes < 60:
        return f"{minutes}m {seconds:02}s"
    hours, minutes = divmod(round(ms / 60_000), 60)
    return f"{hours}h {minutes:02}m" if hours < 48 else f"{hours // 24}d {hours % 24:02}h"


def count(number: int, noun: str, plural: str | None = None) -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def place(file: str | None, line: int | None) -> str:
    """`file:line`, or as much of that as is known."""
    return ":".join(str(part) for part in (file, line) if part is not None)


def epoch(time_ns: int, decimals: int) -> str:
    """Seconds since the epoch, cut exactly rather than through a float."""
    seconds, rest = divmod(abs(time_ns), SECOND)
    return f"{'-' * (time_ns < 0)}{seconds}.{f'{rest:09}'[:decimals]}"


def moment(time_ns: int, zone: tzinfo | None = None) -> str:
    if (found := to_datetime(time_ns, zone)) is None:
        return epoch(time_ns, 3)
    name = f"{found:%Z}"
    short = f"{found:UTC%z}" if " " in name else name  # Windows spells a zone's name out
    return f"{found:%Y-%m-%d %H:%M:%S}.{found.microsecond // 1000:03} {short}"


def event_money(event: Event) -> list[str]:
    return row_money(event.amount_usd, event.spend, event.estimated_usd, event.reused)


def row_money(logged: float | None, spend: str, estimate: float | None, is_reused: bool | None) -> list[str]:
    """What one row says about money, as phrases."""
    if logged:
        return [usd(logged) + {"attempted": " attempted", "none": " not counted"}.get(spend, "")]
    if estimate:
        return [f"~{usd(estimate)}"]
    return ["reused"] if is_reused else []


def tokens_read(counted: Event | Totals) -> int:
    """All that a model read, cached or not."""
    return (counted.input_tokens or 0) + (counted.cache_read_tokens or 0) + (counted.cache_write_tokens or 0)


def tokens(counted: Event | Totals) -> list[str]:
    """All that a model read, how much of that came from the cache, and what it wrote, as phrases."""
    cached, read = counted.cache_read_tokens or 0, tokens_read(counted)
    # Some logs give only one of the two for a call, and 0 would be a claim.
    given = [f"{read:,} in" + (f" ({cached:,} cached)" if cached else "")] if read else []
    return given + ([f"{counted.output_tokens:,} out"] if counted.output_tokens else [])


def spending(totals: Totals) -> list[str]:
    """What was spent, as phrases. Logged, estimated and unknown costs are never added together."""
    parts = [usd(totals.cost_usd)] if totals.cost_usd else []
    if totals.estimated_usd:
        parts.append(f"~{usd(totals.estimated_usd)}")
    if totals.unpriced_calls:
        parts.append(f"{totals.unpriced_calls:,} unpriced")
    return parts
