"""Finds where a session makes the same call with the same arguments, again and again."""

from collections import Counter
from collections.abc import Iterator

from runlane.diagnose.findings import LOOP, Finding
from runlane.model.rules import ERROR, OK
from runlane.run.table import Strand, Table, gather

FEWEST_CALLS = 3
MOST_CALLS_BETWEEN = 3


def loops(table: Table, strand: Strand) -> Iterator[Finding]:
    calls = gather(table.calls, strand.rows)
    if len(calls) - len(set(calls)) < FEWEST_CALLS - 1:
        return
    frequent = {call for call, times in Counter(calls).items() if times >= FEWEST_CALLS and call > 0}
    if not frequent:
        return
    streaks: list[list[int]] = []
    latest: dict[int, tuple[int, list[int]]] = {}
    for turn, row in enumerate(table.in_time_order(row for row, call in zip(strand.rows, calls) if call > 0)):
        if (call := table.calls[row]) in frequent:
            before, streak = latest.get(call, (0, []))
            if not streak or turn - before > MOST_CALLS_BETWEEN + 1 or _together(table, streak[-1], row):
                streaks.append(streak := [])
            streak.append(row)
            latest[call] = turn, streak
    for streak in streaks:
        if len(streak) >= FEWEST_CALLS and not _is_retry(table, streak):
            loop = Finding(table, streak[0], LOOP)
            loop.repeats = streak
            yield loop


def _together(table: Table, first: int, second: int) -> bool:
    """Equal steps that run side by side, such as samples of one prompt, are no loop."""
    is_exact = table.traits[first].is_step or table.id(first)
    return bool(is_exact) and 2 * table.starts[second] < table.starts[first] + table.ends[first]


def _is_retry(table: Table, streak: list[int]) -> bool:
    return table.traits[streak[-1]].status == OK and all(table.traits[row].status == ERROR for row in streak[:-1])
