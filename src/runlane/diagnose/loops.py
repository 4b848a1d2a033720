"""Finds where a session makes the same call, or nearly the same, again and again."""

import re
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import compress
from typing import Any

from runlane.conversation.threads import Thread, Threads
from runlane.diagnose.findings import LOOP
from runlane.diagnose.warnings import WarningFinding
from runlane.model.calls import arguments
from runlane.model.rules import ERROR, OK
from runlane.model.values import pick_ascending
from runlane.run import wording
from runlane.run.sessions import Session
from runlane.run.step import Step
from runlane.run.table import RunTable

FEWEST_CALLS, FEWEST_ALIKE = 3, 4
MOST_CALLS_BETWEEN = 3
#: The share of their words that two phrases, and two results, must have in common to be nearly the same.
_PHRASE_SHARE, _RESULT_SHARE = 0.6, 0.8
_LONGEST_RESULT = 20_000
_FILLER = frozenset(["a", "an", "and", "for", "in", "is", "of", "on", "the", "to", "what"])

#: A tool call's arguments and its result.
_Use = tuple[Any, Any]


def loops(threads: Threads) -> Iterator[WarningFinding]:
    table = threads.table
    found = [(streak, True) for session in table.sessions for streak in _same_calls(table, session)]
    if threads.thread_of:
        found = _with_alike(found, _alike_calls(threads))
    for streak, is_exact in found:
        spent = [*streak[1:], *_drivers(threads, streak)]
        yield _loop(table, streak, is_exact, spent)
    for thread in threads.all:
        yield from _loops_in_history(threads, thread)


def _loop(table: RunTable, streak: list[int], is_exact: bool, spent: list[int], tool: str = "") -> WarningFinding:
    """`tool` is given where the rows are the model calls that asked for it."""
    call = f"call of {tool}" if tool else "call"
    reason = f"the same {call} each time" if is_exact else f"nearly the same {call}, and result, each time"
    loop = WarningFinding(table, streak[0], LOOP, reason, spent, partial(_arguments, table, streak[0], bool(tool)))
    loop.repeats = streak
    return loop


def _arguments(table: RunTable, row: int, is_asked: bool) -> Any:
    if not is_asked:
        return None if row in table.conversations.exchanges else Step(table, row).args
    from runlane.run.said import answer_of

    return answer_of(Step(table, row).event).message.tool_calls[0].arguments


def _same_calls(table: RunTable, session: Session) -> Iterator[list[int]]:
    # Only a call that says what it was given, and that really ran, can show that work was repeated.
    calls = pick_ascending(table.calls, session.rows)
    has_arguments = pick_ascending(table.has_arguments, session.rows)
    told = list(filter(None, compress(calls, has_arguments)))
    if len(told) - len(set(told)) < FEWEST_CALLS - 1:  # a set is much quicker than a count, and mostly enough
        return
    if not (frequent := {call for call, times in Counter(told).items() if times >= FEWEST_CALLS}):
        return
    rows = [
        row for row in compress(session.rows, has_arguments) if table.calls[row] and not table.shapes[row].is_reused
    ]
    keyed = ((row, table.calls[row] if table.calls[row] in frequent else 0) for row in table.in_time_order(rows))
    yield from (streak for streak in _streaks(table, keyed, FEWEST_CALLS) if not _is_retry(table, streak))


def _streaks(table: RunTable, calls: Iterable[tuple[int, int]], fewest: int) -> list[list[int]]:
    """Of some rows in order, each with a key, those with one key that lie close together. A key of 0 joins none."""
    streaks: list[list[int]] = []
    latest: dict[int, tuple[int, list[int]]] = {}
    for turn, (row, key) in enumerate(calls):
        if key:
            before, streak = latest.get(key, (0, []))
            if not streak or turn - before > MOST_CALLS_BETWEEN + 1 or _together(table, streak[-1], row):
                streaks.append(streak := [])
            streak.append(row)
            latest[key] = turn, streak
    return [streak for streak in streaks if len(streak) >= fewest]


def _together(table: RunTable, first: int, second: int) -> bool:
    """Equal steps that run side by side, such as samples of one prompt, are no loop."""
    return table.shapes[first].has_exact_start and 2 * table.starts[second] < table.starts[first] + table.ends[first]


def _is_retry(table: RunTable, streak: list[int]) -> bool:
    return table.shapes[streak[-1]].status == OK and all(table.shapes[row].status == ERROR for row in streak[:-1])


def _drivers(threads: Threads, streak: Sequence[int]) -> list[int]:
    """The model calls that asked for a loop's calls after its first: the last one before each, in its lane."""
    table = threads.table
    if table.shapes[streak[0]].model or not (calls := threads.model_calls(streak[0])):
        return []
    places = [bisect_right(calls, threads.moment(row), key=threads.moment) for row in streak]
    return [calls[at - 1] for at in dict.fromkeys(places) if at > places[0]]


def _alike_calls(threads: Threads) -> Iterator[list[int]]:
    """Tool calls that a model asked for in turn, in nearly the same words, and that had nearly the same result."""
    table, likeness = threads.table, threads.table.conversations.likeness
    by_session: dict[Session, list[int]] = defaultdict(list)
    for row, digest in likeness.items():
        by_session[table.session_of[row]].append(digest)
    streaks = []
    for session, digests in by_session.items():
        if len(digests) - len(set(digests)) >= FEWEST_ALIKE - 1:
            tools = (row for row in session.rows if table.calls[row] and row not in threads.thread_of)
            keyed = ((row, likeness.get(row, 0)) for row in table.in_time_order(tools))
            streaks += _streaks(table, keyed, FEWEST_ALIKE)
    streaks = [streak for streak in streaks if len(_drivers(threads, streak)) >= FEWEST_ALIKE - 1]
    rows = [row for streak in streaks for row in streak]
    uses = {row: (arguments(event.args), event.output) for row, event in zip(rows, table.text.events(rows))}
    for streak in streaks:
        yield from (each for each in _in_like_words(streak, uses) if len(_drivers(threads, each)) >= FEWEST_ALIKE - 1)


def _in_like_words(streak: Sequence[int], uses: dict[int, _Use]) -> list[list[int]]:
    parts: list[list[int]] = []
    for row in streak:
        if not (parts and any(_are_alike(uses[other], uses[row]) for other in (parts[-1][0], parts[-1][-1]))):
            parts.append([])
        parts[-1].append(row)
    return [part for part in parts if len(part) >= FEWEST_ALIKE]


def _are_alike(one: _Use, other: _Use) -> bool:
    ours, theirs = wording.phrases(one[0]), wording.phrases(other[0])
    if any(_shared(text, theirs.get(key, "")) < _PHRASE_SHARE for key, text in ours.items()):
        return False
    pairs = ((one[1], ours), (other[1], theirs))
    return (
        _shared(*(wording.without_echo(result, said.values(), _LONGEST_RESULT) for result, said in pairs))
        >= _RESULT_SHARE
    )


def _shared(one: str, other: str) -> float:
    """The share of two texts' words that both have. A path or an address is one word."""
    ours, theirs = (set(re.findall(r"\w(?:\S*\w)?", text.lower())) - _FILLER for text in (one, other))
    return len(ours & theirs) / len(ours | theirs) if ours or theirs else 1.0


def _with_alike(same: list[tuple[list[int], bool]], alike: Iterable[list[int]]) -> list[tuple[list[int], bool]]:
    """Each call is in one loop at most, and a longer loop of like calls takes in the equal ones among them."""
    length = {row: len(streak) for streak, _ in same for row in streak}
    longer = [streak for streak in alike if all(length.get(row, 0) < len(streak) for row in streak)]
    taken = {row for streak in longer for row in streak}
    return [*(each for each in same if taken.isdisjoint(each[0])), *((streak, False) for streak in longer)]


def _loops_in_history(threads: Threads, thread: Thread) -> Iterator[WarningFinding]:
    """Where tools have no rows, a loop shows in the model calls that asked for them."""
    table, exchanges = threads.table, threads.table.conversations.exchanges
    asking = [row for row in thread.calls if row in exchanges and len(exchanges[row].asked) == 1]
    if len(asking) < FEWEST_CALLS or not (asking := [row for row in asking if threads.tool_rows[row] == [None]]):
        return
    from runlane.messages.turns import last_results
    from runlane.run.said import request_of

    answers = {threads.before[row]: row for row in thread.calls[1:] if row in exchanges and exchanges[row].answered}
    same = _streaks(table, ((row, exchanges[row].asked[0][1]) for row in asking), FEWEST_CALLS)
    keyed = ((row, exchanges[answers[row]].answered[0][0] if row in answers else 0) for row in asking)
    streaks = _streaks(table, keyed, FEWEST_ALIKE)
    rows = [row for streak in streaks for row in streak]
    uses = {}
    for row, event in zip(rows, table.text.events(map(answers.__getitem__, rows))):
        request = request_of(event)
        call, result = last_results(request.messages if request else [])[0]
        uses[row] = call and call.arguments, result.text
    alike = (each for streak in streaks for each in _in_like_words(streak, uses))
    for streak, is_exact in _with_alike([(each, True) for each in same], alike):
        yield _loop(table, streak, is_exact, streak[1:], exchanges[streak[0]].asked[0][0])
