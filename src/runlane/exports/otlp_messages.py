"""What each model call was told and what it answered, as the GenAI conventions spell messages."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any, NamedTuple

from runlane.conversation.threads import Threads
from runlane.conversation.transcript import tool_use
from runlane.exports.timeline import TimedRows
from runlane.messages.message import Message, ToolCall, ToolResult
from runlane.model import jsontext
from runlane.model.calls import arguments
from runlane.model.event import Event
from runlane.model.names import event_name
from runlane.run.said import answer_of, message_of, request_of
from runlane.run.step import Step

_FINISH_REASONS = {"tool_calls": "tool_call", "filter": "content_filter"}


class _Neighbours(NamedTuple):
    """The rows around a model call of a transcript, whose own row holds neither its prompt nor its tool calls."""

    #: The messages and tool calls since the call before. The whole history on every span would grow as its square.
    told: list[int]
    asked: list[int]


class MessageAttributes:
    def __init__(self, threads: Threads, timed: TimedRows) -> None:
        self._timed, self._around = timed, _neighbours(threads)

    def of(self, rows: list[int], events: Iterable[Event]) -> Iterator[tuple[int, Event, dict[str, str]]]:
        """Each of `rows` with its masked event, taken from `events`, and with the attributes for its messages."""
        timed, around = self._timed, self._around
        wanted = (each for row in rows if row in around for side in around[row] for each in side)
        fetched = timed.table.text.events(wanted, lambda block: timed.sharing.rows(block)[0])
        for row, event in zip(rows, events):
            if row in around:
                told = [_told(timed, *each) for each in zip(around[row].told, fetched)]
                asked = [_call(each) for each in islice(fetched, len(around[row].asked))]
                yield row, event, _attributes(timed, event, told, asked)
            elif row in timed.table.conversations.exchanges:
                yield row, event, _attributes(timed, event, [], [])
            else:
                yield row, event, {}


def _neighbours(threads: Threads) -> dict[int, _Neighbours]:
    """Only selected rows are among them, as the others are not to be shared."""
    table, found = threads.table, {}
    for thread in threads.all:
        told: list[int] = []
        asked: list[int] = []
        for row in threads.transcript_rows(thread):
            if row in threads.thread_of:
                asked = []
                found[row], told = _Neighbours(told, asked), []
            elif table.selected[row]:
                told.append(row)
                if table.shapes[row].kind == "tool_call":
                    asked.append(row)
    return found


def _told(timed: TimedRows, row: int, event: Event) -> Message:
    if event.kind != "tool_call":
        return message_of(event)
    result = tool_use(event, Step(timed.table, row)).result
    # The step gives its error as the log has it.
    text = timed.sharing.value(result.text) if result else ""
    return Message("tool", tool_results=[ToolResult(text, _call(event).id)])


def _call(event: Event) -> ToolCall:
    return ToolCall(
        event_name(event), arguments(event.args), event.id or f"line-{event.get('source_line', event.line)}"
    )


def _attributes(timed: TimedRows, event: Event, told: list[Message], asked: list[ToolCall]) -> dict[str, str]:
    request, reply = request_of(event), answer_of(event)
    reply.message.tool_calls = reply.message.tool_calls or asked
    finish = _FINISH_REASONS.get(reply.finish or "", reply.finish or "")
    tools = (request.tools if request else None) or ()
    lists = {
        "gen_ai.input.messages": [
            each for message in (request.messages if request else told) for each in _spelled(message)
        ],
        "gen_ai.output.messages": [each | {"finish_reason": finish} for each in _spelled(reply.message)],
        "gen_ai.tool.definitions": [
            {"type": "function", "name": tool.name, "description": tool.description, "parameters": tool.schema}
            for tool in tools
        ],
    }
    if isinstance(event.output, list):  # a secret can lie across the chunks of a stream
        lists["gen_ai.output.messages"] = timed.sharing.value(lists["gen_ai.output.messages"])
    return {name: jsontext.encode(items).decode() for name, items in lists.items() if items}


def _spelled(message: Message) -> Iterator[dict[str, Any]]:
    """Each tool result gets a message of its own, since Phoenix draws nothing else of a message that holds one."""
    for result in message.tool_results:
        yield {"role": "tool", "parts": [{"type": "tool_call_response", "id": result.call_id, "response": result.text}]}
    marks = [f"[{each.kind}: {each.label}]" if each.label else f"[{each.kind}]" for each in message.attachments]
    parts: list[dict[str, Any]] = [{"type": "reasoning", "content": message.thinking}] if message.thinking else []
    parts += [{"type": "text", "content": text} for text in (message.text, *marks) if text]
    parts += [
        {"type": "tool_call", "id": call.id, "name": call.name, "arguments": call.arguments}
        for call in message.tool_calls
    ]
    if parts:
        yield {"role": message.role, "parts": parts}
