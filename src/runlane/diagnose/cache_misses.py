"""Finds where a thread stops reading from the provider's prompt cache."""

from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from math import fsum

from runlane.conversation.changes import changes
from runlane.conversation.threads import Thread, Threads
from runlane.diagnose.warnings import CACHE_MISS, WarningFinding
from runlane.model import figures
from runlane.model.times import MS, SECOND
from runlane.run.table import RunTable

#: Providers cache no prompt shorter than about this, and cache in pieces that can leave as much over.
_FEWEST_TOKENS = 1024
_MANY_TOKENS = 16_000
#: The shortest time for which the providers keep an unused entry.
_LIFETIME_NS = 300 * SECOND


def cache_misses(threads: Threads) -> Iterator[WarningFinding]:
    if not threads.table.figures.keys() & {"cache_read_tokens", "cache_write_tokens"}:
        return
    for thread in threads.all:
        for before, lost in _misses(threads, thread) if thread.is_certain else ():
            if not _is_more_than_chance(threads, thread, lost):
                continue
            row = next(iter(lost))
            found = WarningFinding(threads.table, row, CACHE_MISS, partial(_detail, threads, before, lost), spent=())
            found.repeats, found.evidence, found.extra_usd = list(lost), [before], _extra_usd(threads.table, lost)
            yield found


def _misses(threads: Threads, thread: Thread) -> list[tuple[int, dict[int, int]]]:
    """Each stretch of calls that missed: the call before them, and how many cached tokens each did not read."""
    table = threads.table
    compactions = [table.starts[row] for row in threads.compactions(thread)]
    calls = [row for row in thread.calls if threads.prompt_tokens(row)]
    found: list[tuple[int, dict[int, int]]] = []
    cached = 0
    for before, row in pairwise(calls):
        if not found or before not in found[-1][1]:
            cached = 0
        cached = max(cached, table.figure("cache_read_tokens", before) + table.figure("cache_write_tokens", before))
        lost = cached - table.figure("cache_read_tokens", row)
        if lost < max(_FEWEST_TOKENS, cached / 2):
            continue
        # Another model, or a history that was made shorter on purpose, has no cache to read.
        is_new_start = (
            table.shapes[row].model != table.shapes[before].model
            or threads.prompt_tokens(row) < cached
            or any(table.starts[before] <= time <= table.starts[row] for time in compactions)
        )
        if not is_new_start:
            if not found or before not in found[-1][1]:
                found.append((before, {}))
            found[-1][1][row] = lost
    return found


def _is_more_than_chance(threads: Threads, thread: Thread, lost: dict[int, int]) -> bool:
    """A provider may miss now and then. It counts if that is dear, if it lasts, or if the prompt was the reason."""
    table, rows = threads.table, list(lost)
    if sum(lost.values()) >= _MANY_TOKENS:
        return True
    if rows[-1] == thread.calls[-1] and not table.figure("cache_read_tokens", rows[-1]):
        return True
    if not threads.holds_request(rows[0]):
        return False
    listings = (threads.tools_from.get(row) for row in (threads.before[rows[0]], rows[0]))
    tools = {None if row is None else table.conversations.exchanges[row].tools for row in listings}
    earlier = changes(threads, rows[0])[: len(threads.given(threads.before[rows[0]]))]
    return len(tools) > 1 or any(each.how != "same" for each in earlier)


def _extra_usd(table: RunTable, lost: dict[int, int]) -> float | None:
    """How much less the calls would have cost, had they read those tokens. None if a model has no price."""
    extras = []
    for row, tokens in lost.items():
        shape, names = table.shapes[row], ("input_tokens", "cache_read_tokens", "cache_write_tokens")
        fresh, read, written = (table.figure(name, row) for name in names)
        price = partial(table.inputs.reading.prices.estimate, shape.model or "", table.starts[row] or None)
        unwritten = min(written, tokens)
        paid, fair = (
            price(fresh, 0, read, written),
            price(fresh - tokens + unwritten, 0, read + tokens, written - unwritten),
        )
        if paid is None or fair is None:
            return None
        extras.append(paid - fair)
    return fsum(extras)


def _detail(threads: Threads, before: int, lost: dict[int, int]) -> str:
    table, row = threads.table, next(iter(lost))
    read = table.figure("cache_read_tokens", row)
    said = f"call #{threads.numbers[row]} read {read:,} of {read + lost[row]:,} cached tokens"
    return "; ".join(filter(None, (said, _reason(threads, before, row))))


def _reason(threads: Threads, before: int, row: int) -> str | None:
    from runlane.conversation.context import context

    table, is_exact = threads.table, threads.holds_request(row)
    if is_exact and (difference := context(threads, row).first_difference()):
        return difference
    if (idle := table.starts[row] - table.starts[before]) > _LIFETIME_NS:
        return f"the call before was {figures.duration(idle / MS)} earlier, and a cache expires"
    return "the logged prompt had only grown" if is_exact else None
