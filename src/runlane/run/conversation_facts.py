"""What the table keeps about conversations: flags and digests, for only the rows that have any."""

from collections.abc import Mapping
from itertools import compress
from operator import not_
from typing import Any

import msgspec

from runlane.model import aliases, jsontext, rules
from runlane.model.calls import arguments, holds_history
from runlane.model.event import Event, Rows
from runlane.model.values import Column
from runlane.run import wording
from runlane.run.exchange import Exchange

_NULLS = (None, msgspec.Raw(b"null"))


class ConversationFacts(msgspec.Struct):
    """Rows are the keys of each mapping, and the items of each list."""

    #: The rows that hold a request or a reply.
    exchanges: dict[int, Exchange] = {}
    #: The replies that were cut short, with their finish reason.
    cut: dict[int, str] = {}
    #: Whether any reply says why it ended.
    states_finish: bool = False
    #: The calls that a provider refused as too long.
    overflows: list[int] = []
    #: The successful tool calls whose result reads as an error, and those whose arguments are broken JSON.
    suspects: list[int] = []
    malformed: list[int] = []
    #: See `wording.likeness`.
    likeness: dict[int, int] = {}

    def add(self, block: "ConversationFacts", first: int) -> None:
        """Take in a block's part, whose first row is `first` here."""
        self.states_finish |= block.states_finish
        for mine, theirs in zip(msgspec.structs.astuple(self), msgspec.structs.astuple(block)):
            if isinstance(mine, dict):
                mine.update(zip(map(first.__add__, theirs), theirs.values()))
            elif isinstance(mine, list):
                mine.extend(map(first.__add__, theirs))

    def take(self, moved: Mapping[int, int]) -> "ConversationFacts":
        """The facts of the rows in `moved`, each under its new row."""

        def narrowed(facts: Any) -> Any:
            if isinstance(facts, dict):
                return {moved[row]: fact for row, fact in facts.items() if row in moved}
            return [moved[row] for row in facts if row in moved] if isinstance(facts, list) else facts

        return ConversationFacts(*map(narrowed, msgspec.structs.astuple(self)))


def conversation_facts(rows: Rows, troubled: list[int], errors: Column) -> ConversationFacts:
    """`troubled` are the rows whose status is not ok, and `errors` their errors."""
    facts, kinds = ConversationFacts(), set(rows.kind)
    # Outputs are most of a log, and few need a closer look, so they are left as bytes.
    outputs = [column for column in map(rows.fields.undecoded, aliases.OUTPUT) if column]
    if wanted := _may_hold_messages(rows, outputs, "model_call" in kinds):
        from runlane.run.read_exchange import exchange

        facts.exchanges = {row: found for row in sorted(wanted) if (found := exchange(Event(rows, row)))}
        facts.cut = {row: each.finish for row, each in facts.exchanges.items() if each.finish in rules.CUT_FINISHES}
        facts.states_finish = any(each.finish for each in facts.exchanges.values())
    if (finishes := rows.field("finish_reason")) is not rows.nothing:
        facts.cut |= {row: finish for row, finish in enumerate(finishes) if finish in rules.CUT_FINISHES}
        facts.states_finish |= any(finishes)
    if rows.model is not rows.nothing or facts.exchanges:
        asked = ((row, error) for row, error in zip(troubled, errors) if rows.model[row] or row in facts.exchanges)
        too_long = set(filter(wording.is_overflow, filter(None, set(errors))))
        facts.overflows = [row for row, error in asked if error in too_long] if too_long else []
    if outputs:
        _read_results(rows, outputs, facts)
    if "tool_call" in kinds:
        texts = ((row, args) for row, args in enumerate(rows.args) if type(args) is str and args.startswith('{"'))
        facts.malformed = [row for row, args in texts if rows.kind[row] == "tool_call" and arguments(args) is args]
    return facts


def _may_hold_messages(rows: Rows, outputs: list[Column], has_model_calls: bool) -> list[int]:
    """A quick first look, so that a log with no conversation costs next to nothing."""
    every, kind, args = range(rows.count), rows.kind, rows.args
    found = set(compress(every, own)) if (own := rows.field("messages")) is not rows.nothing else set()
    if args is not rows.nothing and not {dict, list}.isdisjoint(map(type, args)):
        nested = (row for row in every if kind[row] != "tool_call" and type(args[row]) in (dict, list))
        found.update(row for row in nested if rows.model[row] or holds_history(args[row]))
    for column in outputs if has_model_calls else ():
        found.update(row for row in every if kind[row] == "model_call" and column[row] not in _NULLS)
    return [row for row in found if kind[row] not in ("tool_call", "span", "message")]


def _read_results(rows: Rows, outputs: list[Column], facts: ConversationFacts) -> None:
    tools, given, status = rows.tool, rows.args, rows.status
    results: Column = (
        outputs[0]
        if len(outputs) == 1
        else [next((each for each in both if each not in _NULLS), None) for both in zip(*outputs)]
    )
    may_read_as_error = wording.may_read_as_error()
    for row in compress(range(rows.count), map(not_, rows.model)):
        args, result = given[row], results[row]
        is_document = type(args) is str and len(args) > wording.LONGEST_PHRASE and args[0] != "{"
        is_worded = not is_document and wording.phrases(arguments(args))
        is_raw = type(result) is msgspec.Raw
        if is_raw and not (is_worded or may_read_as_error(result)):
            continue
        if not tools[row] or status[row] != rules.OK or row in facts.exchanges:
            continue
        result = jsontext.parse(bytes(result)) if is_raw else result
        if wording.reads_as_error(result):
            facts.suspects.append(row)
        if is_worded and result is not None and (digest := wording.likeness(tools[row], args, result)):
            facts.likeness[row] = digest
