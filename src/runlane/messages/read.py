"""Reads requests, replies and messages from any JSON value, or from JSON text. None means "this is not one"."""

import re
from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar

import msgspec

from runlane.messages import anthropic, gemini, langchain, openai_chat, openai_responses
from runlane.messages.content import ROLES, read_content
from runlane.messages.message import Message, Reply, Request, ToolCall, ToolDefinition
from runlane.messages.replies import reply_of
from runlane.model.loose import Record, first, mapping, objects, parsed, parsed_exactly, string

T = TypeVar("T")

#: The fields of a call that may hold the rest of its request.
_WRAPPERS = ("args", "input", "kwargs", "request", "body", "params", "config")
#: Where the body of a provider's request has its messages, and where it may have a system prompt apart from them.
HISTORY_KEYS = ("messages", "input", "contents", "prompt")
SYSTEM_KEYS = (
    "system",
    "instructions",
    "system_instruction",
    "systemInstruction",
    "system_instructions",
    "system_prompt",
)
_SCHEMA = ("parameters", "input_schema", "inputSchema", "parameters_json_schema", "format")
_BODY_KEYS = ("content", "parts", "tool_calls", "function_call", "refusal", "audio")
_OWN_KEYS = frozenset(Message.__struct_fields__)
_OWN_CALL_KEYS = frozenset(ToolCall.__struct_fields__)
#: How many of a stream's events may lie from its finish reason to its end.
_LAST_EVENTS = 8
_OMITTED = re.compile(r"NOT_GIVEN|<[\w.]+\.Omit object at \w+>")
_PROVIDERS = (openai_chat, openai_responses, anthropic, gemini, langchain)


def _on_any_value(reader: Callable[[Any], T | None]) -> Callable[[Any], T | None]:
    @wraps(reader)
    def read(value: Any) -> T | None:
        try:
            return reader(parsed(value))
        except RecursionError:
            return None

    return read


@_on_any_value
def read_reply(value: Any) -> Reply | None:
    """A model's reply: whole, or the list of a stream's chunks or events, however far that got."""
    if isinstance(value, dict):
        return next(filter(None, (each.reply(value) for each in _PROVIDERS)), None) or _own_reply(value)
    if not (events := objects(value)):
        return None
    if "finish_reason" in events[0] and (said := _message(events[0])) and said.role == "assistant":  # OpenTelemetry's
        return reply_of(said, None, None, events[0]["finish_reason"], None)
    return next(filter(None, (each.streamed_reply(events) for each in _PROVIDERS)), None)


def read_replies(value: Any) -> list[Reply]:
    """Every reply in a value: one, several streams in a row, or the whole replies among the items of a list."""
    items = objects(value) if isinstance(value, list) else []
    # LangChain's messages are left out, as a list of them is a history. Gemini's chunks look like whole replies.
    readers = openai_chat.reply, openai_responses.reply, anthropic.reply, _own_reply
    whole = [reply for item in items for reader in readers if (reply := reader(item))]
    return whole or [reply for part in (_streams(items) if items else [value]) if (reply := read_reply(part))]


def _streams(events: list[Record]) -> list[list[Record]]:
    """A new stream begins with another id, once a reply is over. Some servers give each chunk an id of its own."""
    streams: list[list[Record]] = [[]]
    current = None
    for event in events:
        body = mapping(event, "chunk") or mapping(event, "message") or mapping(event, "response") or event
        id = string(body.get("id") or gemini.field(body, "response_id")) or current
        if current and id != current and _is_over(streams[-1]):
            streams.append([])
        streams[-1].append(event)
        current = id
    return streams


def _is_over(events: list[Record]) -> bool:
    if events[-1].get("type") == "message_stop":
        return True
    reply = read_reply(events[-_LAST_EVENTS:])
    return reply is not None and reply.finish is not None


@_on_any_value
def read_messages(value: Any) -> list[Message] | None:
    """One message, or a list that holds only messages. The items of one turn of the model become one message."""
    records = value if isinstance(value, list) else [value]
    if len(records) == 1 and isinstance(records[0], list) and not _is_pair(records[0]):
        records = records[0]  # LangChain's batch of one
    found: list[Message] = []
    previous: Record = {}
    for record in records:
        record = {"role": record[0], "content": record[1]} if _is_pair(record) else mapping(record)
        message = _message(record)
        if message is None and found and string(record.get("type")):  # an item of a type that is new to us
            message = openai_responses.item_message(record)
        if message is None:
            return None
        if not (found and found[-1].role == message.role == "assistant"):
            found.append(message)
        elif gemini.is_content(record) and gemini.is_content(previous):  # the SDK's chat keeps a stream's chunks apart
            record = {"parts": previous["parts"] + record["parts"]}
            found[-1] = gemini.message("assistant", record["parts"])
        elif _is_item(record) or _is_item(previous):
            openai_responses.extend(found[-1], message)
        else:
            found.append(message)
        previous = record
    return found or None


@_on_any_value
def read_request(value: Any) -> Request | None:
    """All that a model was given: from a request's body, a step's arguments or fields, or a list of messages."""
    found = split_request(value)
    return found and found[0]


def split_request(value: Any) -> tuple[Request, Record] | None:
    """As `read_request`, with the fields that are no part of the `Request`, such as `temperature`."""
    fields = _unwrapped(value) if isinstance(value, dict) else {"messages": value}
    system_key = next((key for key in SYSTEM_KEYS if fields.get(key)), "")
    history = _history(fields, is_surely_request=bool(system_key or fields.get("model") or fields.get("tools")))
    if history is None:
        return None
    history_key, messages = history
    if system_key:
        messages.insert(0, _system_message(parsed(fields[system_key])))
    tools = _tools(parsed(first(fields, "tools", "functions")))
    continues = string(first(fields, "continues", "previous_response_id"))
    read = {history_key, system_key, "previous_response_id", "continues", *(("tools", "functions") if tools else ())}
    if model := string(fields.get("model")):
        read.add("model")
    span = fields.get("drops") if continues else None
    drops = (span[0], span[1]) if isinstance(span, list) and list(map(type, span)) == [int, int] else None
    rest = {key: setting for key, setting in fields.items() if key not in read and setting is not None}
    return Request(messages, model, tools, continues, drops), rest


def without_omitted(arguments: Record) -> Record:
    """Less the SDKs' stand-ins for an argument that was not given, which a log holds as their `repr`."""
    return {key: value for key, value in arguments.items() if not (type(value) is str and _OMITTED.fullmatch(value))}


def _unwrapped(record: Record) -> Record:
    fields = without_omitted(record)
    for key in _WRAPPERS:
        if isinstance(inner := record.get(key), dict) and _message(inner) is None:
            del fields[key]
            fields |= {name: value for name, value in _unwrapped(inner).items() if value is not None}
    return fields


def _history(fields: Record, is_surely_request: bool) -> tuple[str, list[Message]] | None:
    """The key that holds the messages, and the messages."""
    for key in (
        *HISTORY_KEYS,
        "history",
        "args",
        *(key for key, value in fields.items() if isinstance(value, list) and key != "output"),
    ):
        if fields.get(key) and key not in SYSTEM_KEYS and (messages := read_messages(fields[key])):
            return key, messages
    # Bare text or parts are a prompt only where something else shows that they went to a model.
    for key in ("prompt", "input", "contents") if is_surely_request else ("prompt",):
        if string(fields.get(key)) or (key == "contents" and isinstance(fields.get(key), list)):
            return key, [gemini.message("user", fields[key])]
    return None


def _system_message(prompt: Any) -> Message:
    if isinstance(prompt, dict) and gemini.is_content(prompt):
        return gemini.message("system", prompt["parts"])
    return read_content("system", prompt)


def _tools(offered: Any) -> list[ToolDefinition] | None:
    """None unless every tool can be read, as a partial list would make a sound call look like a bad one."""
    if not isinstance(offered, list):
        return None
    tools = []
    for entry in map(parsed, offered):
        tool = mapping(entry, "function") or mapping(entry, "custom") or mapping(entry)
        if name := string(tool.get("name")) or string(tool.get("type")):
            name = "computer" if name == "computer_use_preview" else name
            tools.append(ToolDefinition(name, string(tool.get("description")) or "", first(tool, *_SCHEMA, "schema")))
        elif declared := gemini.declared_tools(tool):
            tools += declared
        else:
            return None
    return tools


def _message(record: Record) -> Message | None:
    role = ROLES.get(string(record.get("role")))
    if gemini.is_content(record) and (role or (record.get("role") is None and record.keys() <= {"role", "parts"})):
        return gemini.message(role or "user", record["parts"])
    if role is None:
        return openai_responses.item_message(record) if openai_responses.is_item(record) else langchain.message(record)
    if record.keys() <= _OWN_KEYS and all(call.keys() <= _OWN_CALL_KEYS for call in objects(record.get("tool_calls"))):
        try:
            return _opened(msgspec.convert(record, Message))
        except msgspec.ValidationError:
            pass  # another's message, with keys like ours
    return openai_chat.message(role, record) if any(key in record for key in _BODY_KEYS) else None


def _own_reply(record: Record) -> Reply | None:
    if mapping(record, "message").get("role") != "assistant" or not record.keys() <= set(Reply.__struct_fields__):
        return None
    if not record["message"].keys() <= _OWN_KEYS:
        return None
    try:
        reply = msgspec.convert(record, Reply)
    except msgspec.ValidationError:
        return None
    _opened(reply.message)
    return reply


def _opened(message: Message) -> Message:
    """One of runlane's own, with the arguments parsed that `ToolCall.for_a_row` left as text."""
    for call in message.tool_calls:
        if isinstance(text := call.arguments, str) and parsed_exactly(text) is text:
            call.written_as(text).arguments = parsed(text)
    return message


def _is_pair(value: object) -> bool:
    """Whether this is LangChain's shorthand, as in `("user", "Hello")`."""
    return isinstance(value, list) and len(value) == 2 and string(value[0]) in ROLES


def _is_item(record: Record) -> bool:
    """Whether a record is one of the Responses API's items."""
    return record.get("type") == "message" or openai_responses.is_item(record)
