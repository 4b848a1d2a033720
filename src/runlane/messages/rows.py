"""What a log's row says of a message or of a reply."""

from runlane.messages.message import Attachment, Message, Reply
from runlane.messages.usage import usage_fields
from runlane.model import aliases
from runlane.model.loose import Record

_TOKEN_KEYS = frozenset(
    {*(key.partition(".")[0] for key in aliases.TOKENS), "cache_write_1h_tokens", aliases.SIDE_CALLS}
)


def message_fields(message: Message) -> Record:
    """A transcript row's `msg`, `thinking` and `attachments`, where the message has them."""
    return _filled(msg=message.text, thinking=message.thinking, attachments=marks(message.attachments))


def marks(attachments: list[Attachment]) -> list[Record]:
    return [_filled(kind=each.kind, label=each.label) for each in attachments]


def reply_fields(reply: Reply) -> Record:
    """A model call's `model`, tokens, `finish_reason`, `response_id` and `thinking`, where the reply has them."""
    ending = _filled(finish_reason=reply.finish, response_id=reply.id, thinking=reply.message.thinking)
    return _filled(model=reply.model) | usage_fields(reply.usage) | ending


def _filled(**fields: object) -> Record:
    return {key: value for key, value in fields.items() if value}


def is_unique_id(response_id: object) -> bool:
    """Whether this can stand for one response. A provider's ids are long; mocks and local servers reuse short ones."""
    return isinstance(response_id, str) and len(response_id) >= 20


def without_call(row: Record) -> Record:
    """A row whose call another row has counted. Its model goes; its tokens stay, under names that count for nothing."""
    return {f"total_{key}" if key in _TOKEN_KEYS else key: row[key] for key in row if key not in aliases.MODEL}
