"""All that a model was given at one call, and what fills that context."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import msgspec

from runlane.conversation.changes import How, changes, same_start
from runlane.conversation.threads import COMPACTION, MESSAGE, REPLY, Place, Threads
from runlane.conversation.transcript import tool_use
from runlane.messages.message import Message, Request, ToolDefinition
from runlane.model import jsontext
from runlane.model.errors import RunlaneError
from runlane.model.values import as_text
from runlane.run.lookup import find_steps
from runlane.run.said import answer_of, message_of, request_of
from runlane.run.step import Step

SYSTEM, TOOLS, UNACCOUNTED = "system prompt", "tool definitions", "unaccounted"
_CHARACTERS_PER_TOKEN = 4
_PARTS = {"system": SYSTEM, "user": "user's messages", "assistant": "model's replies", "tool": "tool results"}


class Marked(NamedTuple):
    """A message, marked against the call before. `was` is the earlier form of one that changed."""

    how: How
    message: Message
    was: Message | None = None


class Context(msgspec.Struct):
    step: Step
    number: int
    #: The call that this one continues.
    before: Step | None
    #: With the messages that were dropped, where they stood.
    messages: list[Marked]
    #: None if the log does not show them.
    tools: list[tuple[How, ToolDefinition]] | None
    #: What the provider counted, or 0 if the log does not say.
    tokens: int
    #: False if the messages were put together from the rows before the call, as the log does not hold the request.
    is_exact: bool
    #: True if the request adds to a conversation that the provider keeps, and whose start is not in the log.
    lacks_start: bool = False

    def first_difference(self) -> str | None:
        """Where the prompt first departs from that of the call before. None if it has only grown."""
        if changed := [tool.name for how, tool in self.tools or () if how != "same"]:
            return f"the tools changed: {', '.join(changed)}"
        last_kept = max((at for at, each in enumerate(self.messages) if each.how != "added"), default=-1)
        for at, (how, message, was) in enumerate(self.messages[: last_kept + 1]):
            if how != "same":
                name = (
                    f"the {SYSTEM}" if message.role == "system" and not at else f"message {at + 1:,} ({message.role})"
                )
                if was is None:
                    return f"{name} was {how}"
                return f"{name} changed at character {same_start(whole_text(was), whole_text(message)) + 1:,}"
        return None

    def fill(self) -> dict[str, int]:
        """Tokens by part, the largest first. They are estimated from lengths, and the rest is `UNACCOUNTED`."""
        sizes = _sizes((each.message for each in self.messages if each.how != "dropped"), self.is_exact)
        sizes[TOOLS] = sum(len(jsontext.encode(tool)) for how, tool in self.tools or () if how != "dropped")
        scale = 1 / _CHARACTERS_PER_TOKEN
        if self.tokens and sizes.total():
            scale = min(scale, self.tokens / sizes.total())
        parts = Counter({name: max(1, int(size * scale)) for name, size in sizes.items() if size})
        if (rest := self.tokens - parts.total()) > 0:
            parts[UNACCOUNTED] = rest
        return dict(parts.most_common())


def whole_text(message: Message) -> str:
    calls = (f"{call.name}({as_text(call.arguments)})" for call in message.tool_calls)
    return " ".join(filter(None, (message.text, *calls, *(result.text for result in message.tool_results))))


def find_call(threads: Threads, wanted: str) -> int:
    """The row of the model call with this number, or else of the one that `find_steps` finds."""
    calls, number = list(threads.numbers), wanted.removeprefix("#")
    if not calls:
        raise RunlaneError("these logs hold no model call", hint="`runlane chat` without --at says what would give one")
    hint = f"give a number from 1 to {len(calls)}, as `runlane chat` shows it, or the FILE:LINE of a model call"
    if number.isdecimal() and len(number) <= len(str(len(calls))) + 1:
        if not 1 <= int(number) <= len(calls):
            raise RunlaneError(f"there is no call #{number}", hint=hint)
        return calls[int(number) - 1]
    steps = find_steps(threads.table, wanted)
    rows = [step.row for step in steps if step.row in threads.numbers]
    if len(rows) == 1:
        return rows[0]
    told = f"holds {len(rows):,} model calls" if rows else f"is {steps[0].name}, which is no model call"
    raise RunlaneError(f'"{wanted}" {told}', hint=hint)


def context(threads: Threads, row: int) -> Context:
    table, before = threads.table, threads.before.get(row)
    is_exact = threads.holds_request(row)
    messages, tools = _from_requests(threads, row) if is_exact else (list(_from_rows(threads, row)), None)
    earlier = None if before is None else Step(table, before)
    lacks_start = is_exact and bool(table.conversations.exchanges[threads.chain(row)[0]].continues)
    number, tokens = threads.numbers[row], threads.prompt_tokens(row)
    return Context(Step(table, row), number, earlier, messages, tools, tokens, is_exact, lacks_start)


def _from_requests(threads: Threads, row: int) -> tuple[list[Marked], list[tuple[How, ToolDefinition]] | None]:
    found = changes(threads, row)
    listing = [threads.tools_from.get(each) for each in (threads.before.get(row, -1), row)]
    places = [place for each in found for place in (each.new, None if each.how == "same" else each.old) if place]
    rows = sorted({place.row for place in places} | {each for each in listing if each is not None})
    events = dict(zip(rows, threads.table.text.events(rows)))
    requests = {row: request_of(event) or Request([]) for row, event in events.items()}

    def message(place: Place | None) -> Message:
        assert place
        return answer_of(events[place.row]).message if place.at == REPLY else requests[place.row].messages[place.at]

    marked = [Marked(how, message(new or old), message(old) if how == "changed" else None) for how, old, new in found]
    old_tools, new_tools = (None if each is None else requests[each].tools for each in listing)
    if new_tools is None:
        return marked, None
    return marked, list(_marked_tools(old_tools or (), new_tools))


def _marked_tools(old: Sequence[ToolDefinition], new: Sequence[ToolDefinition]) -> Iterator[tuple[How, ToolDefinition]]:
    earlier = {tool.name: tool for tool in old}
    for tool in new:
        was = earlier.pop(tool.name, None)
        yield "added" if was is None else "same" if was == tool else "changed", tool
    for tool in earlier.values():
        yield "dropped", tool


def _from_rows(threads: Threads, row: int) -> Iterator[Marked]:
    """A transcript's rows before a call. A compaction drops what came before it."""
    table, session = threads.table, threads.thread_of[row].session
    if session is None:
        return
    rows = threads.transcript_rows(threads.thread_of[row])
    rows = rows[: rows.index(row)]
    added = rows.index(threads.before[row]) if threads.before.get(row) in rows else 0
    compactions = [at for at, each in enumerate(rows) if table.shapes[each].kind == COMPACTION]
    kept = max(compactions, default=0)
    first = max((at for at in compactions if at < added), default=0)
    for at, (each, event) in enumerate(zip(rows[first:], table.text.events(rows[first:])), first):
        how: How = "dropped" if at < kept else "same" if at < added else "added"
        if event.kind in (MESSAGE, COMPACTION):
            said = [message_of(event)]
        elif each in threads.thread_of:
            said = [answer_of(event).message]
        else:
            use = tool_use(event, Step(table, each))
            results = [msgspec.structs.replace(use.result, name=use.call.name)] if use.result else []
            said = [Message("assistant", tool_calls=[use.call]), Message("tool", tool_results=results)]
        yield from (Marked(how, message) for message in said if message != Message(message.role))


def _sizes(messages: Iterable[Message], is_exact: bool) -> Counter[str]:
    """Characters by part."""
    sizes: Counter[str] = Counter()
    names: dict[str | None, str] = {}
    for message in messages:
        # A transcript leaves out the system prompt itself.
        part = "added context" if message.role == "system" and not is_exact else _PARTS[message.role]
        sizes[part] += len(message.text) + len(message.thinking)
        for call in message.tool_calls:
            names[call.id] = call.name
            sizes[_PARTS["assistant"]] += len(call.name) + len(as_text(call.arguments))
        for result in message.tool_results:
            name = result.name or names.get(result.call_id)
            sizes[f"results of {name}" if name else _PARTS["tool"]] += len(result.text)
    return sizes
