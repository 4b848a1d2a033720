"""What one row holds of a conversation. The providers' forms are read in `messages`."""

from typing import Any, get_args

import msgspec

from runlane.messages.message import Attachment, Finish, Message, Reply, Request
from runlane.messages.read import read_messages, read_replies, read_request
from runlane.messages.replies import as_one
from runlane.model.calls import arguments
from runlane.model.event import Event
from runlane.model.values import as_text

#: A `message` row's speaker. Any other is something that the agent's program put in.
_ROLES = {"user": "user", "assistant": "assistant", "tool result": "tool"}


def request_of(event: Event) -> Request | None:
    """What a model call was given: its arguments, or a step's own fields."""
    args = arguments(event.args)
    if isinstance(args, dict):
        return read_request(args)
    if isinstance(args, list) or event.rows.field("messages")[event.index]:
        return read_request(event.row) or read_request(args)
    return None


def reply_of(event: Event) -> Reply | None:
    """A model call's reply, if its output is in a provider's form."""
    output = arguments(event.output)
    if not isinstance(output, (dict, list)):
        return None
    if replies := read_replies(output):
        return as_one(replies)
    answers = [each for each in read_messages(output) or () if each.role == "assistant"]
    return Reply(answers[-1]) if answers and event.model else None


def answer_of(event: Event) -> Reply:
    """A model call's reply in whatever form the row has, down to plain text or nothing."""
    reply = reply_of(event)
    if reply is None:
        reply = Reply(_plain("assistant", event.output if event.text is None else event.text, event))
    stated = event.rows.field("finish_reason")[event.index]
    reply.finish = stated if stated in get_args(Finish) else reply.finish
    if isinstance(thinking := event.rows.field("thinking")[event.index], str):
        reply.message.thinking = reply.message.thinking or thinking
    return reply


def message_of(event: Event) -> Message:
    """What a `message` or `compaction` row says."""
    return _plain(_ROLES.get(speaker_of(event), "system"), event.output if event.text is None else event.text, event)


def speaker_of(event: Event) -> str:
    """Whose message a row is: its name, or else its role, or nothing."""
    return event.name or as_text(event.rows.field("role")[event.index] or "")


def _plain(role: Any, text: Any, event: Event) -> Message:
    try:
        attachments = msgspec.convert(event.rows.field("attachments")[event.index] or [], list[Attachment])
    except msgspec.ValidationError:
        attachments = [Attachment("attachment")]
    return Message(role, "" if text is None else as_text(text), attachments=attachments)
