"""What is compared of a conversation: its messages without the provider's ids, and of a call only what it adds."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

import msgspec

from runlane.compare.mentions import HOLDERS, LEFT_OUT
from runlane.formats.otel_messages import exchange_fields
from runlane.messages.content import is_tool_call, read_tool_call
from runlane.messages.message import Attachment, Message
from runlane.messages.read import read_messages, read_reply, split_request, without_omitted
from runlane.model.loose import Record, mapping, parsed

_ABOUT_THE_REPLY = ("finish_reason", "thinking")
_CALL_ID = re.compile(r"(call|toolu|fc)_[\w-]{16,}")
# What frameworks note on their spans: ids, counts, and copies of what the row holds already.
_FRAMEWORK_ATTRIBUTE = re.compile(
    r"(gen_ai(?!\.request\.)|llm|embedding|openinference|input|output|tool|graph|session|server|ai|traceloop"
    r"|pydantic_ai|logfire|operation)\..*|metadata|model_request_parameters|all_messages_events|events"
)
_SETTING = re.compile(r"temperature|top_[pk]|max_\w*tokens|seed|stop|tool_choice|reasoning.*|\w+_penalty|\w+_format")


def by_meaning(facts: Record) -> Record:
    """A step's facts with each request, reply, message and tool call in them in one plain form.

    A request has `messages`, and perhaps `system`, `tools` and `continues`. Doing this twice changes nothing more.
    """
    facts, fields = dict(facts), dict(mapping(facts, "fields"))
    attributes = dict(fields.pop("attributes")) if isinstance(fields.get("attributes"), dict) else {}
    if "model" in facts:
        # Release 0.1.0 left parts of a span's request among its attributes.
        facts |= _filled(args=exchange_fields(facts.get("args"), None, attributes).get("args"))
        fields = {key: value for key, value in fields.items() if key not in _ABOUT_THE_REPLY}
    fields |= _filled(attributes=_own_attributes(attributes))
    facts.pop("fields", None)
    if fields:
        facts["fields"] = fields
    for key in facts.keys() & HOLDERS:
        facts[key] = _request(facts[key]) or _plain(facts[key])
    if "output" in facts:
        facts["output"] = _plain(facts["output"])
    return facts


def _own_attributes(attributes: Record) -> Record:
    """The program's own attributes, and the settings of a model call."""
    sent = mapping(parsed(attributes.get("llm.invocation_parameters")))
    settings = {key: value for key, value in sent.items() if value is not None and _SETTING.fullmatch(key)}
    return settings | {key: value for key, value in attributes.items() if not _FRAMEWORK_ATTRIBUTE.fullmatch(key)}


def _request(given: Any) -> Record | None:
    """None also for a bare prompt, which has no ids and reads best as it was given."""
    found = split_request(given)
    if found is None or not (found[0].continues or _holds_messages(given)):
        return None
    request, rest = found
    leading = next((index for index, each in enumerate(request.messages) if each.role != "system"), None)
    system, history = request.messages[:leading], request.messages[leading:] if leading is not None else []
    tools = {
        tool.name: _filled(description=tool.description, schema=tool.schema) or True for tool in request.tools or ()
    }
    return {key: _plain(value) for key, value in rest.items()} | _filled(
        model=request.model,
        system="\n".join(map(_content, system)),
        tools=tools,
        messages=_messages(history),
        continues=LEFT_OUT if request.continues == LEFT_OUT else bool(request.continues),
    )


def _holds_messages(value: Any) -> bool:
    if isinstance(value, dict):
        return any(map(_holds_messages, value.values()))
    return isinstance(value, list) and read_messages(value) is not None


def _plain(value: Any) -> Any:
    if isinstance(value, str):
        return "*" if _CALL_ID.fullmatch(value) else value
    if not isinstance(value, (dict, list)):
        return value
    if reply := read_reply(value):
        return _messages([reply.message])
    if (isinstance(value, list) or _has_provider_s_keys(value)) and (messages := read_messages(value)):
        return _messages(messages)
    if isinstance(value, list):
        return list(map(_plain, value))
    if is_tool_call(value):
        call = read_tool_call(value)
        return {"name": call.name, "arguments": call.arguments}
    return {
        key: _plain(item) for key, item in without_omitted(value).items() if key not in ("tool_call_id", "tool_use_id")
    }


def _has_provider_s_keys(record: Record) -> bool:
    """Whether a lone object is a library's message, and not the program's own data with a `role` and a `content`."""
    return not {"lc", "tool_calls", "tool_call_id", "response_metadata"}.isdisjoint(record | mapping(record, "data"))


def _messages(messages: Sequence[Message]) -> list[Record]:
    return [plain for message in messages for plain in _plain_messages(message)]


def _plain_messages(message: Message) -> Iterator[Record]:
    for result in message.tool_results:
        yield {"role": "tool", "content": result.text} | _filled(is_error=result.is_error)
    if _content(message) or not message.tool_results:
        calls = [{"name": call.name, "arguments": call.arguments} for call in message.tool_calls]
        said = {"role": message.role, "content": _content(message)}
        yield said | _filled(thinking=message.thinking, tool_calls=calls)


def _content(message: Message) -> str:
    return "\n".join(filter(None, (message.text, *map(_mark, message.attachments))))


def _mark(attachment: Attachment) -> str:
    return f"[{' '.join(filter(None, msgspec.structs.astuple(attachment)))}]"


def _filled(**fields: Any) -> Record:
    return {key: value for key, value in fields.items() if value}
