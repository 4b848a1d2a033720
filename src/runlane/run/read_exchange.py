"""Boils a model call's request and reply down to an `Exchange`."""

from array import array
from collections.abc import Sequence
from typing import Any

from xxhash import xxh3_64_intdigest

from runlane.messages.message import Message, Request, ToolCall, ToolResult
from runlane.messages.turns import last_reply, last_results
from runlane.model import jsontext, rules
from runlane.model.aliases import CAPTURED, WIRE
from runlane.model.calls import call_digest, holds_history
from runlane.model.event import Event
from runlane.run import wording
from runlane.run.exchange import Exchange
from runlane.run.said import reply_of, request_of

_DISTINCT_LENGTH = 200


def exchange(event: Event) -> Exchange | None:
    """None if the row holds neither a request nor a reply."""
    reply = reply_of(event)
    # Any step may be given messages. Without a reply or a model, only one that never ended well can be a model call.
    may_be_call = (
        reply or event.model or (event.status != rules.OK and (event.args is None or holds_history(event.args)))
    )
    request = request_of(event) if may_be_call else None
    if not (reply or request):
        return None
    is_captured = event.rows.field(WIRE)[event.index] or event.rows.field(CAPTURED)[event.index]
    found = Exchange(captured_id=_digest(event.id) if is_captured else 0)
    if request:
        _add_request(found, request)
    if reply:
        reply_id, message = reply.id or event.rows.field("response_id")[event.index], reply.message
        found.reply_id, found.reply = _digest(reply_id) if reply_id else 0, message_digest(message)
        found.finish = reply.finish
        found.malformed = next((call.name for call in message.tool_calls if call.is_malformed), None)
        found.asked = tuple((call.name, call_digest(call.name, call.arguments)) for call in message.tool_calls)
        found.keys = (*_keys_of_reply(message, found.given or ()), *found.keys)
    return found


def message_digest(message: Message) -> int:
    """Thinking is left out, as programs drop it from a history at will."""
    return _digest((message.role, message.text, message.tool_calls, message.tool_results, message.attachments))


def _add_request(found: Exchange, request: Request) -> None:
    messages = request.messages
    found.given = given = array("Q", map(message_digest, messages))
    found.has_system = bool(messages) and messages[0].role == "system"
    if request.tools is not None:
        found.offered, found.tools = tuple(tool.name for tool in request.tools), _digest(request.tools)
    found.answered = tuple(_answered(call, result) for call, result in last_results(messages))
    if request.continues:
        found.continues, found.drops = _digest(request.continues), request.drops
        return
    found.keys = (xxh3_64_intdigest(given.tobytes()),)
    start, end = last_reply(messages)
    if end:
        clues = [key for message in messages[start:end] for key in _keys_of_reply(message, given[:start])]
        found.clues = (*clues, xxh3_64_intdigest(given[:start].tobytes()))


def _answered(call: ToolCall | None, result: ToolResult) -> tuple[int, bool]:
    likeness = wording.likeness(call.name, call.arguments, result.text) if call else 0
    return likeness, result.is_error or wording.reads_as_error(result.text)


def _keys_of_reply(reply: Message, before: Sequence[int]) -> list[int]:
    """What a reply is known by in a later history, even one that was edited: a call's id, or what it followed.

    A short reply such as "Yes." proves nothing by itself, as a prompt may hold it as an example.
    """
    calls = [(call.id, call.name) for call in reply.tool_calls]
    keys = [_digest(calls[0])] if calls and calls[0][0] else []
    if before:
        keys.append(_digest((before[-1], reply.text, calls)))
    return [*keys, _digest(reply.text)] if len(reply.text) >= _DISTINCT_LENGTH else keys


def _digest(value: Any) -> int:
    return xxh3_64_intdigest(jsontext.encode(value))
