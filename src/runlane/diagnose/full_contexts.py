"""Finds where a thread overflowed, came near its model's window, was compacted or dropped history."""

from collections.abc import Iterator
from functools import partial

from runlane.conversation.changes import news
from runlane.conversation.threads import Thread, Threads
from runlane.diagnose.warnings import CONTEXT, WarningFinding
from runlane.model import figures
from runlane.model.prices import context_window

_NEAR = 0.9
#: No model in use has a smaller window, so a shorter prompt needs no look at the list.
_SMALLEST_WINDOW = 8000
_MOST_PARTS, _LEAST_SHARE = 3, 0.02


def full_contexts(threads: Threads) -> Iterator[WarningFinding]:
    table = threads.table

    def found(row: int, what: str, filled: int | None, spent: list[int] | None = None) -> WarningFinding:
        reason = partial(_detail, threads, what, filled)
        return WarningFinding(table, row, CONTEXT, reason, spent, evidence=() if filled is None else [filled])

    overflows = {row for row in table.conversations.overflows if row in threads.thread_of}
    for thread in threads.all:
        refused = [row for row in thread.calls if row in overflows] if overflows else []
        if refused:
            yield found(refused[0], "the context overflowed", refused[0], refused)
        compactions = threads.compactions(thread)
        for row in compactions:
            earlier = (call for call in reversed(thread.calls) if threads.moment(call) < threads.moment(row))
            yield found(row, "the history was compacted", next(earlier, None))
        if dropping := _dropping(threads, thread):
            row, dropped = dropping[0]
            later = f", and {figures.count(len(dropping) - 1, 'later call')} lost more" if dropping[1:] else ""
            yield found(row, f"{figures.count(dropped, 'message')} left the history{later}", threads.before[row], [])
        if not (refused or compactions) and (near := _near_window(threads, thread)):
            fullest = max(near, key=near.__getitem__)
            yield found(next(iter(near)), f"the context reached {near[fullest]:.0%} of its window", fullest, list(near))


def _dropping(threads: Threads, thread: Thread) -> list[tuple[int, int]]:
    """The calls that lost messages, each with how many."""
    continuing = (row for row in thread.calls[1:] if threads.holds_request(row))
    counts = ((row, sum(each.how == "dropped" for each in news(threads, row))) for row in continuing)
    # A single message is often a reminder that the program puts at the end of each request, and takes away again.
    return [(row, count) for row, count in counts if count > 1]


def _near_window(threads: Threads, thread: Thread) -> dict[int, float]:
    """The calls that nearly filled their model's window, each with its share."""
    shares = {}
    for row in thread.calls:
        model, tokens = threads.table.shapes[row].model, threads.prompt_tokens(row)
        if model and tokens >= _NEAR * _SMALLEST_WINDOW and (window := context_window(model)):
            if tokens > window:  # so this account has a larger window than the list says, or the row adds calls up
                return {}
            if tokens >= _NEAR * window:
                shares[row] = tokens / window
    return shares


def _detail(threads: Threads, what: str, row: int | None) -> str:
    """What happened, and what had filled the context of the call at `row`."""
    from runlane.conversation.context import UNACCOUNTED, context

    if row is None:
        return what
    calls = threads.thread_of[row].calls
    sizes = [size for size in map(threads.prompt_tokens, calls[: calls.index(row) + 1]) if size]
    parts = [what]
    if sizes:
        # Only since the history was last made shorter.
        start = max((at for at in range(1, len(sizes)) if sizes[at] < sizes[at - 1]), default=0)
        growth = (sizes[-1] - sizes[start]) // max(1, len(sizes) - 1 - start)
        parts.append(f"a call was given {sizes[-1]:,} tokens" + (f", +{growth:,} a turn" if growth else ""))
    fill = context(threads, row).fill()
    least = _LEAST_SHARE * sum(fill.values())
    if largest := [f"{name} ~{tokens:,}" for name, tokens in fill.items() if name != UNACCOUNTED and tokens >= least]:
        parts.append(f"most tokens in the log: {', '.join(largest[:_MOST_PARTS])}")
    return "; ".join(parts)
