"""Threads as a person reads them: each message once, and each tool call with its result and its subagents."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence

import msgspec

from runlane.conversation.changes import Change, news
from runlane.conversation.threads import COMPACTION, MESSAGE, Thread, Threads
from runlane.messages.message import Message, Reply, ToolCall, ToolResult
from runlane.messages.turns import last_reply, paired
from runlane.model import rules
from runlane.model.calls import arguments
from runlane.model.event import Event
from runlane.model.values import as_text
from runlane.run.said import answer_of, message_of, request_of, speaker_of
from runlane.run.sessions import Session
from runlane.run.step import Step


class Said(msgspec.Struct):
    """A message that is no reply of a logged call. `step` is its own row, or the call that was first given it."""

    step: Step
    message: Message
    #: Its role, or the log's own word, such as `context` or `compaction`.
    speaker: str


class Edited(msgspec.Struct):
    """The history that `step` was given is not what the call before it had."""

    step: Step
    changed: int
    dropped: int


class ToolUse(msgspec.Struct):
    call: ToolCall
    #: None if the log holds none.
    result: ToolResult | None = None
    #: The row that ran the tool, if there is one.
    step: Step | None = None
    subagents: "list[Dialogue]" = []


class Turn(msgspec.Struct):
    """A model call. Where a log has tool calls and no row for the reply that made them, `step` is None."""

    step: Step | None
    number: int | None
    reply: Reply
    uses: list[ToolUse] = []


Entry = Said | Edited | Turn


class Dialogue(msgspec.Struct):
    """One thread, or what a selection leaves of it."""

    thread: Thread
    #: Its first row.
    step: Step
    entries: list[Entry]
    #: The rows whose money is the whole thread's, whatever is selected.
    spending_rows: list[int]
    #: The number of the call that it branches off from. What that one was given is not told again.
    branches_from: int | None = None


def dialogues(threads: Threads) -> list[Dialogue]:
    """The threads that have a selected row, in order, with each subagent's under the call that started it."""
    return _Reader(threads, threads.all).read()


def shared_dialogues(threads: Threads, sessions: Collection[Session]) -> list[Dialogue]:
    """The `dialogues` of some sessions, for passing on: they hold nothing that an unselected row said."""
    return _Reader(threads, threads.within(sessions), set(sessions)).read()


def own_messages(messages: Sequence[Message]) -> list[Message]:
    """A request's messages, less all that may be another step's: the replies, what led to them, and tool results."""
    end = last_reply(messages)[1]
    kept = (each for at, each in enumerate(messages) if at >= end or (each.role == "system" and not at))
    bare = (msgspec.structs.replace(each, tool_results=[]) for each in kept if each.role != "tool")
    return [each for each in bare if each.text or each.attachments]


def tool_use(event: Event, step: Step) -> ToolUse:
    """The call and the result that a tool's row holds."""
    said = [as_text(each) for each in (step.error, event.output) if each is not None]
    # A command's error often just quotes the end of its output.
    text = "\n".join(said[:1] if len(said) == 2 and said[1].strip() in said[0] else said)
    result = ToolResult(text, is_error=event.failed) if said else None
    return ToolUse(ToolCall(step.name, arguments(event.args)).written_as(event.args), result, step)


class _Reader:
    def __init__(self, threads: Threads, among: Sequence[Thread], shared: Collection[Session] | None = None) -> None:
        self._threads, self._table, self._among, self._shared = threads, threads.table, among, shared
        self._is_strict = shared is not None and self._table.has_selection
        self._tool_rows = threads.tool_rows
        asked = (self._tool_rows.get(call, ()) for thread in among for call in thread.calls)
        self._claimed = {row for rows in asked for row in rows if row is not None}
        self._news: dict[int, list[Change]] = {}
        #: What was fetched: the messages that are new in each request, each reply, tool call and message row.
        self._given: dict[int, list[tuple[Change, Message]]] = {}
        self._replies: dict[int, Reply] = {}
        self._uses: dict[int, ToolUse] = {}
        self._said: dict[int, Said] = {}

    def read(self) -> list[Dialogue]:
        among, selected = self._among, self._table.selected
        rows = {thread: self._rows(thread) for thread in among}
        tools = {row: thread for thread, own in rows.items() for row in own if self._is_tool(row)}
        callers = {thread: self._caller(thread, tools) for thread in among}
        wanted = {thread for thread, own in rows.items() if any(selected[row] for row in own)}
        for thread in list(wanted):
            while (caller := callers[thread]) is not None and (thread := tools[caller]) not in wanted:
                wanted.add(thread)
        self._fetch([row for thread in wanted for row in rows[thread]])

        made = {each: self._dialogue(each, rows[each]) for each in among if each in wanted}
        tops: list[Dialogue] = []
        for thread, dialogue in made.items():
            caller = callers[thread]
            (tops if caller is None else self._uses[caller].subagents).append(dialogue)
        # A subagent begins after its caller, so going backwards narrows each before the one that holds it.
        for dialogue in reversed(made.values()) if self._table.has_selection or self._shared else ():
            dialogue.entries = [each for each in dialogue.entries if self._narrowed(each)]
        return [each for each in tops if any(map(_says_something, each.entries))]

    def _is_tool(self, row: int) -> bool:
        shape = self._table.shapes[row]
        return row not in self._threads.thread_of and (shape.kind == "tool_call" or row in self._claimed)

    def _rows(self, thread: Thread) -> list[int]:
        if thread.session is None:
            asked = ((call, *self._tool_rows.get(call, ())) for call in thread.calls)
            return [row for rows in asked for row in rows if row is not None]
        return self._threads.transcript_rows(thread)

    def _caller(self, thread: Thread, tools: dict[int, Thread]) -> int | None:
        """The tool call of an earlier thread that this one ran under."""
        threads, first = self._threads, self._threads.first_row(thread)
        row = next((step.row for step in Step(self._table, first).ancestors() if step.row in tools), None)
        return (
            row if row is not None and threads.moment(threads.first_row(tools[row])) < threads.moment(first) else None
        )

    def _fetch(self, rows: list[int]) -> None:
        """Read each row once, and keep of a request only what is new in it."""
        threads = self._threads
        for members, block in self._table.text.blocks(rows):
            for row, event in zip(members, block.events()):
                step = Step(self._table, row)
                if row in threads.thread_of:
                    self._replies[row] = answer_of(event)
                    if threads.holds_request(row) and (request := request_of(event)):
                        self._news[row] = found = news(threads, row)
                        self._given[row] = [(each, request.messages[each.new.at]) for each in found if each.new]
                    elif isinstance(event.args, str):
                        self._given[row] = [(Change("added", None, None), Message("user", event.args))]
                elif self._is_tool(row):
                    self._uses[row] = tool_use(event, step)
                else:
                    speaker = COMPACTION if event.kind == COMPACTION else speaker_of(event) or MESSAGE
                    self._said[row] = Said(step, message_of(event), speaker)

    def _dialogue(self, thread: Thread, rows: Sequence[int]) -> Dialogue:
        threads = self._threads
        entries = list(self._from_rows(rows) if thread.session else self._from_requests(thread))
        base = threads.before.get(thread.calls[0]) if thread.calls else None
        first = Step(self._table, rows[0] if rows else threads.first_row(thread))
        return Dialogue(
            thread, first, entries, threads.spending_rows(thread), None if base is None else threads.numbers[base]
        )

    def _turn(self, row: int) -> Turn:
        reply = self._replies[row]
        uses = []
        for call, ran in zip(reply.message.tool_calls, self._tool_rows.get(row, ())):
            uses.append(ToolUse(call) if ran is None else self._uses.get(ran) or ToolUse(call))
            uses[-1].call = call
        return Turn(Step(self._table, row), self._threads.numbers[row], reply, uses)

    def _from_rows(self, rows: Sequence[int]) -> Iterator[Entry]:
        turn = None
        for row in rows:
            if row in self._said:
                yield self._said[row]
                turn = None
            elif row in self._replies:
                yield (turn := self._turn(row))
            elif row not in self._claimed:
                if turn is None:
                    yield (turn := Turn(None, None, Reply(Message("assistant"))))
                turn.uses.append(self._uses[row])

    def _from_requests(self, thread: Thread) -> Iterator[Entry]:
        turns: dict[int | None, Turn] = {}
        told: set[tuple[int | None, int]] = set()
        for row in thread.calls:
            step, before = Step(self._table, row), self._threads.before.get(row)
            counts = Counter(each.how for each in self._news.get(row, ()))
            if counts["changed"] or counts["dropped"]:
                yield Edited(step, counts["changed"], counts["dropped"])
            # A request that is sent again after a failure has the same news as the first try.
            fresh = [
                pair for pair in self._given.get(row, ()) if not (pair[0].new and (before, pair[0].new.digest) in told)
            ]
            told.update((before, change.new.digest) for change, _ in fresh if change.new)
            if self._table.selected[row] or not self._is_strict:
                said = list(self._new_messages(step, fresh, turns.get(before), self._has_reply(row, before)))
                if self._is_strict:
                    said = [Said(step, each, each.role) for each in own_messages(list(map(_message, said)))]
                yield from said
            turns[row] = self._turn(row)
            yield turns[row]

    def _has_reply(self, row: int, before: int | None) -> bool:
        """Whether a request repeats a reply that the transcript has told already."""
        exchanges = self._table.conversations.exchanges
        if before is None or row not in exchanges or exchanges[row].continues:
            return False
        return bool(exchanges[before].reply or (before in self._replies and self._replies[before].message.text))

    def _new_messages(
        self, step: Step, given: list[tuple[Change, Message]], last: Turn | None, repeats_reply: bool
    ) -> Iterator[Said | Turn]:
        messages = [message for change, message in given if change.how == "added" or message.role == "system"]
        if repeats_reply:
            end = max((at + 1 for at, each in enumerate(messages) if each.role == "assistant"), default=0)
            start = max((at + 1 for at, each in enumerate(messages[:end]) if each.role != "assistant"), default=0)
            del messages[start:end]
        for message in messages:
            if message.role == "assistant":
                last = Turn(None, None, Reply(message), [ToolUse(call) for call in message.tool_calls])
                yield last
                continue
            strays = _answer(last.uses if last else [], message.tool_results)
            if strays or message.text or message.attachments:
                yield Said(step, msgspec.structs.replace(message, tool_results=strays), message.role)

    def _narrowed(self, entry: Entry) -> bool:
        """Whether a selection shows an entry. A turn loses the tool calls that the selection leaves out."""
        selected = self._table.selected
        is_selected = self._is_selected(entry.step)
        if not isinstance(entry, Turn):
            return is_selected
        for use in entry.uses:
            use.subagents = [each for each in use.subagents if each.entries]
        entry.uses = [
            use for use in entry.uses if use.subagents or (selected[use.step.row] if use.step else is_selected)
        ]
        if self._is_strict:
            for use in entry.uses:
                if use.step and not selected[use.step.row]:  # it only leads to a subagent
                    use.call, use.result = ToolCall(use.step.name), None
            if not is_selected:
                entry.step, entry.number, entry.reply = None, None, Reply(Message("assistant"))
        return is_selected or bool(entry.uses)

    def _is_selected(self, step: Step | None) -> bool:
        if step is None:  # a reply that only a history holds
            return not self._table.has_selection
        is_within = self._shared is None or self._table.session_of[step.row] in self._shared
        return is_within and bool(self._table.selected[step.row])


def _message(entry: Said | Turn) -> Message:
    return entry.message if isinstance(entry, Said) else entry.reply.message


def _answer(uses: Sequence[ToolUse], results: Sequence[ToolResult]) -> list[ToolResult]:
    """Give each use the result that the model saw. Returns the results that answer none of them."""
    by_call = {id(use.call): use for use in uses}
    strays = []
    # Only a result that was set here has a name.
    for call, result in paired([use.call for use in uses if not (use.result and use.result.name)], results):
        if call is None:
            strays.append(result)
        else:
            use = by_call[id(call)]
            is_error = result.is_error or (use.step is not None and use.step.status in rules.FAILED)
            use.result = msgspec.structs.replace(result, name=call.name, is_error=is_error)
    return strays


def _says_something(entry: Entry) -> bool:
    """A log may count a model's tokens, and hold no word of what was said."""
    return not isinstance(entry, Turn) or bool(entry.uses) or entry.reply.message != Message("assistant")
