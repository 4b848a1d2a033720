"""A message's content: text, or a list of typed parts. Providers and frameworks borrow each other's parts freely."""

from typing import Any
from zlib import crc32

import msgspec

from runlane.messages.message import HIDDEN_THINKING, Attachment, Message, Role, ToolCall, ToolResult
from runlane.messages.results import flagged_error
from runlane.model.loose import Record, first, identifier, mapping, objects, string
from runlane.model.values import as_text

ROLES: dict[str | None, Role] = {
    "system": "system",
    "developer": "system",
    "user": "user",
    "human": "user",
    "assistant": "assistant",
    "model": "assistant",
    "ai": "assistant",
    "tool": "tool",
    "function": "tool",
}
_TEXTS = ("text", "input_text", "output_text", "summary_text", "reasoning_text", "refusal")
_THOUGHTS = ("thinking", "reasoning", "redacted_thinking")
_CALLS = ("tool_use", "tool_call", "tool-call", "toolCall", "function_call", "invalid_tool_call")
_RESULTS = ("tool_result", "tool_call_response", "tool-result")
_MEDIA = {
    **dict.fromkeys(("image", "image_url", "input_image", "image-url", "computer_screenshot"), "image"),
    **dict.fromkeys(("audio", "input_audio", "output_audio", "audio-url"), "audio"),
    **dict.fromkeys(("file", "input_file", "document", "document-url", "container_upload"), "file"),
}
_LABELS = ("filename", "title", "name", "url", "uri", "image_url", "file_url", "file_id")
_MEDIA_TYPES = ("media_type", "mime_type", "mimeType", "mediaType", "format")
_LONGEST_LABEL = 300


def read_content(role: Role, content: Any) -> Message:
    """A message with this content, which is text, a part or a list of parts."""
    message = Message(role)
    for part in content if isinstance(content, list) else [content]:
        if isinstance(part, dict):
            add_part(message, part)
        elif part is not None:
            message.text = joined(message.text, as_text(part))
    return with_settled_role(message)


def with_settled_role(message: Message) -> Message:
    """The same message. Tool results that a provider sends in the user's name get the role `tool`."""
    if message.role == "user" and message.tool_results and not message.text:
        message.role = "tool"
    return message


def add_part(message: Message, part: Record) -> None:
    """Add one part to a message. A part of an unknown type leaves a mark."""
    kind = string(part.get("type"))
    if kind in _TEXTS or (kind is None and isinstance(part.get("text"), str)):
        message.text = joined(message.text, string(first(part, "text", "content", "refusal")))
    elif kind in _THOUGHTS:
        said = (text_of(part.get(key)) for key in ("thinking", "reasoning", "text", "content", "summary"))
        message.thinking = joined_thinking(message.thinking, next(filter(None, said), None))
    elif kind in _CALLS:
        message.tool_calls.append(read_tool_call(part))
    elif kind in _RESULTS:
        call_id = first(part, "tool_use_id", "toolCallId", "id")
        content, flag = first(part, "content", "result", "response", "output"), first(part, "is_error", "isError")
        add_result(message, content, call_id, first(part, "name", "toolName"), flag)
    elif kind is None:
        message.text = joined(message.text, as_text(part))
    else:
        message.attachments.append(attachment(kind, part))


def joined_thinking(thinking: str, more: str | None) -> str:
    """Thinking with more added. Where the provider withholds all the words, the mark for that."""
    said = [text for text in (thinking, more) if text and text != HIDDEN_THINKING]
    return "\n".join(said) or HIDDEN_THINKING


def add_result(message: Message, content: Any, call_id: object, name: object = None, flag: object = None) -> None:
    """Add a tool's result. `flag` is what the sender says of an error; if None, the result speaks for itself."""
    if is_parts(content):
        inner = read_content("tool", content)
        text = inner.text
        message.attachments += inner.attachments
    else:
        text = "" if content is None else as_text(content)
    is_error = flagged_error(text) is not None if flag is None else bool(flag)
    message.tool_results.append(ToolResult(text, identifier(call_id), string(name), is_error))


def attachments_of(content: object) -> list[Attachment]:
    """The marks for the parts of some content that are neither words nor calls."""
    return read_content("user", objects(content)).attachments if isinstance(content, list) else []


def is_parts(content: object) -> bool:
    """Whether this is content, and not a tool's own list of things that happen to have a `type`."""
    if not isinstance(content, list) or not content or len(objects(content)) < len(content):
        return False
    return all(part.get("type") in _TEXTS or string(part.get("type")) in _MEDIA for part in content)


def is_tool_call(record: Record) -> bool:
    """Whether a record that stands alone is a model's call of a tool."""
    if record.get("type") == "function":
        return "arguments" in mapping(record, "function")
    return record.get("type") in _CALLS and "name" in record


def read_tool_call(call: Record) -> ToolCall:
    """One call, as any provider but Gemini writes it."""
    custom = mapping(call, "custom") or (call if call.get("type") == "custom_tool_call" else {})
    function = mapping(call, "function") or custom or call
    name = string(first(function, "name", "toolName")) or "unknown"
    id, given = identifier(first(call, "call_id", "toolCallId", "id")), first(function, "arguments", "input", "args")
    if custom:  # such a tool takes free text
        return ToolCall(name, given, id)
    if isinstance(given, str) and given.strip():
        try:
            return ToolCall(name, msgspec.json.decode(given), id).written_as(given)
        except (ValueError, RecursionError):
            return ToolCall(name, given, id, is_malformed=True)
    return ToolCall(name, {} if given is None or isinstance(given, str) else given, id)


def attachment(kind: str, part: Record) -> Attachment:
    """The mark for a part of this type."""
    about = part | mapping(part, "source") | (mapping(part, kind, kind) or mapping(part, kind))
    label = next(filter(None, (string(about.get(key)) for key in (*_LABELS, *_MEDIA_TYPES))), None)
    data = first(about, "data", "file_data", "base64", "content")
    if label is not None and label.startswith("data:"):
        data = label
        label = label[5:_LONGEST_LABEL].partition(",")[0].partition(";")[0]
    if kind in ("blob", "uri", "binary", "media"):
        kind = media_kind(first(about, "modality", *_MEDIA_TYPES))
    return Attachment(_MEDIA.get(kind, kind), label[:_LONGEST_LABEL] if label else None, digest(data))


def digest(data: object) -> str | None:
    return f"{crc32(data.encode(errors='replace')):08x}" if isinstance(data, str) else None


def media_kind(media_type: object) -> str:
    family = (string(media_type) or "").partition("/")[0]
    return family if family in ("image", "audio", "video") else "file"


def text_of(content: object) -> str | None:
    """The words of a message, given as a string or as a list of parts."""
    if isinstance(content, list):
        parts = (part.get("text") if isinstance(part, dict) else part for part in content)
        content = "\n".join(part for part in parts if isinstance(part, str) and part)
    return string(content)


def joined(text: str, more: str | None) -> str:
    return f"{text}\n{more}" if text and more else text or more or ""
