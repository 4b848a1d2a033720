"""OpenAI's Chat Completions, and the many APIs that imitate it."""

from runlane.messages.content import ROLES, add_result, joined, read_content, read_tool_call
from runlane.messages.message import Attachment, Message, Reply, Role
from runlane.messages.replies import reply_of
from runlane.messages.usage import read_usage
from runlane.model.loose import Record, count, first, mapping, objects, string

_STREAMED_TEXTS = ("content", "refusal", "reasoning_content", "reasoning")


def message(role: Role, record: Record) -> Message:
    """One message with a `content`. Anthropic's messages, and OpenTelemetry's with `parts`, read the same way."""
    content = first(record, "content", "parts")
    parts = objects(content)
    if role == "tool" and not any(str(part.get("type")).startswith("tool") for part in parts):
        found = Message("tool")
        flag = True if record.get("status") == "error" else first(record, "is_error", "isError")
        add_result(found, content, first(record, "tool_call_id", "toolCallId"), record.get("name"), flag)
        return found
    found = read_content(role, content)
    found.text = joined(found.text, string(record.get("refusal")))
    found.thinking = found.thinking or string(first(record, "reasoning_content", "reasoning", "thinking")) or ""
    if calls := objects(record.get("tool_calls")) or objects([record.get("function_call")]):
        found.tool_calls = list(map(read_tool_call, calls))
    if record.get("audio"):
        found.attachments.append(Attachment("audio"))
    return found


def reply(body: Record) -> Reply | None:
    """The first choice of a completion."""
    choices = objects(body.get("choices"))
    if choices and ROLES.get(string(mapping(choices[0], "message").get("role"))) == "assistant":
        said = mapping(choices[0], "message")
    elif choices and body.get("object") in ("chat.completion", "text_completion"):
        said = mapping(choices[0], "message") or {"content": choices[0].get("text")}
    else:
        return None
    finish = "refusal" if said.get("refusal") else choices[0].get("finish_reason")
    return reply_of(
        message("assistant", said),
        body.get("id"),
        body.get("model"),
        finish,
        read_usage(body.get("usage"), body.get("service_tier")),
    )


def streamed_reply(events: list[Record]) -> Reply | None:
    # The SDK's `stream()` helper wraps each chunk in an event.
    chunks = [mapping(event, "chunk") or event for event in events]
    choices = [choice for chunk in chunks for choice in objects(chunk.get("choices")) if not choice.get("index")]
    deltas = [choice["delta"] for choice in choices if isinstance(choice.get("delta"), dict)]
    if not deltas and not any(chunk.get("object") == "chat.completion.chunk" for chunk in chunks):
        return None
    said: Record = {key: "".join(string(delta.get(key)) or "" for delta in deltas) or None for key in _STREAMED_TEXTS}
    said |= {"role": "assistant", "tool_calls": _calls(deltas), "audio": any(delta.get("audio") for delta in deltas)}
    finish = "error" if any(chunk.get("error") for chunk in chunks) else _last(choices, "finish_reason")
    whole = {key: _last(chunks, key) for key in ("id", "model", "usage", "service_tier")}
    return reply(whole | {"choices": [{"message": said, "finish_reason": finish}]})


def _calls(deltas: list[Record]) -> list[Record]:
    calls: list[Record] = []
    latest: dict[int | None, Record] = {}
    for delta in deltas:
        for piece in objects(delta.get("tool_calls")) or objects([delta.get("function_call")]):
            index, id, function = count(piece.get("index")), piece.get("id"), mapping(piece, "function") or piece
            # Some imitators give every call the same index.
            if index not in latest or (id and function.get("name") and id != latest[index]["id"]):
                latest[index] = {"id": id, "name": None, "arguments": ""}
                calls.append(latest[index])
            latest[index]["name"] = latest[index]["name"] or function.get("name")
            latest[index]["arguments"] += string(function.get("arguments")) or ""
    return calls


def _last(records: list[Record], key: str) -> object:
    return next((record[key] for record in reversed(records) if record.get(key)), None)
