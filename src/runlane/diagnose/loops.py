"""Finds where a session makes the same call with the same arguments, again and again."""

from collections import Counter
from collections.abc import Iterator
from itertools import compress

from runlane.diagnose.findings import LOOP, Finding
from runlane.model.rules import ERROR, OK
from runlane.model.values import pick_ascending
from runlane.run.sessions import Session
from runlane.run.table import RunTable

FEWEST_CALLS = 3
MOST_CALLS_BETWEEN = 3


def loops(table: RunTable, session: Session) -> Iterator[Finding]:
    # Only a call that says what it was given, and that really ran, can show that work was repeated.
    calls = pick_ascending(table.calls, session.rows)
    has_arguments = pick_ascending(table.has_arguments, session.rows)
    frequent = {call for call, times in Counter(compress(calls, has_arguments)).items() if times >= FEWEST_CALLS} - {0}
    if not frequent:
        return
    rows = [
        row for row in compress(session.rows, has_arguments) if table.calls[row] and not table.shapes[row].is_reused
    ]
    streaks: list[list[int]] = []
    latest: dict[int, tuple[int, list[int]]] = {}
    for turn, row in enumerate(table.in_time_order(rows)):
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


def _together(table: RunTable, first: int, second: int) -> bool:
    """Equal steps that run side by side, such as samples of one prompt, are no loop."""
    return table.shapes[first].has_exact_start and 2 * table.starts[second] < table.starts[first] + table.ends[first]


def _is_retry(table: RunTable, streak: list[int]) -> bool:
    return table.shapes[streak[-1]].status == OK and all(table.shapes[row].status == ERROR for row in streak[:-1])
