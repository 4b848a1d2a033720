"""The trouble in a conversation that raises nothing. The rules read the table; text is fetched only to show one."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from runlane.conversation.threads import Threads
from runlane.diagnose.cache_misses import cache_misses
from runlane.diagnose.doubts import DoubtedInputs
from runlane.diagnose.full_contexts import full_contexts
from runlane.diagnose.loops import loops
from runlane.diagnose.warnings import BAD_CALL, CUT, SUSPECT_RESULT, WarningFinding
from runlane.model.rules import OK
from runlane.run.step import Step
from runlane.run.table import RunTable


def warnings(threads: Threads) -> Iterator[WarningFinding]:
    if isinstance(inputs := threads.table.inputs, DoubtedInputs) and inputs.warnings:
        yield from inputs.warnings(threads.table)
        return
    yield from _cuts(threads)
    yield from _bad_calls(threads)
    yield from _suspect_results(threads)
    yield from cache_misses(threads)
    yield from full_contexts(threads)
    yield from loops(threads)


def _cuts(threads: Threads) -> Iterator[WarningFinding]:
    table = threads.table
    for row, finish in table.conversations.cut.items():
        tokens = table.figure("output_tokens", row)
        # A program that asks for a single token, as a classifier does, means its reply to stop there.
        if row in threads.thread_of and (finish, tokens) != ("length", 1):
            said = "stopped at the token limit" if finish == "length" else "was stopped by a content filter"
            yield WarningFinding(
                table, row, CUT, f"the reply {said}" + (f", after {tokens:,} tokens" if tokens else "")
            )


def _bad_calls(threads: Threads) -> Iterator[WarningFinding]:
    table, exchanges = threads.table, threads.table.conversations.exchanges
    for row, exchange in exchanges.items():
        if not exchange.asked or row not in threads.thread_of:
            continue
        names = [name for name, _ in exchange.asked]
        offered = exchanges[threads.tools_from[row]].offered if row in threads.tools_from else None
        is_cut = table.conversations.cut.get(row) == "length"
        if offered and (unknown := [name for name in names if name not in offered]):
            yield WarningFinding(
                table, row, BAD_CALL, f"it called {unknown[0]}, but was offered only {', '.join(offered)}"
            )
        elif is_cut:
            yield WarningFinding(table, row, BAD_CALL, f"the token limit cut off the arguments of {names[-1]}")
        elif exchange.malformed:
            yield WarningFinding(table, row, BAD_CALL, f"the arguments of {exchange.malformed} are not JSON")
    for row in table.conversations.malformed:
        # Elsewhere, as in a span, it may be the logger that cut the text short.
        if table.session_of[row].has_kind("message"):
            yield WarningFinding(table, row, BAD_CALL, f"the arguments of {table.shapes[row].name} are not JSON")


def _suspect_results(threads: Threads) -> Iterator[WarningFinding]:
    table = threads.table
    # A step that only hands its child's result up is no further finding.
    passed_up = {table.parents[row] for row in table.conversations.suspects}
    for row in table.conversations.suspects:
        if row not in passed_up:
            reason = "its result reads as an error"
            yield WarningFinding(table, row, SUSPECT_RESULT, reason, quote=partial(_result, table, row))

    # Where a tool has no row, or its row does not show it, the error is in what the model was told next.
    known = set(table.conversations.suspects)
    for row, exchange in table.conversations.exchanges.items():
        if any(is_suspect for _, is_suspect in exchange.answered) and row in threads.before:
            before = threads.before[row]
            ran = [each for each in threads.tool_rows.get(before, ()) if each is not None]
            if before not in known and not any(each in known or table.shapes[each].status != OK for each in ran):
                known.add(before)
                names = (
                    " or ".join(dict.fromkeys(name for name, _ in table.conversations.exchanges[before].asked))
                    or "a tool"
                )
                reason, quote = f"the result of {names} reads as an error", partial(_told_result, table, row)
                yield WarningFinding(table, before, SUSPECT_RESULT, reason, quote=quote, evidence=[row])


def _result(table: RunTable, row: int) -> Any:
    return Step(table, row).event.output


def _told_result(table: RunTable, row: int) -> str:
    from runlane.messages.turns import last_results
    from runlane.run.said import request_of

    request = request_of(Step(table, row).event)
    results = zip(last_results(request.messages if request else []), table.conversations.exchanges[row].answered)
    return next(result.text for (_, result), (_, is_suspect) in results if is_suspect)
