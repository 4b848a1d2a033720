"""LangChain's messages and results: as their fields, as `messages_to_dict` gives them, or as `lc` constructors."""

from runlane.messages import openai_chat
from runlane.messages.content import ROLES
from runlane.messages.message import Message, Reply, Role
from runlane.messages.replies import reply_of
from runlane.messages.usage import read_usage
from runlane.model.loose import Record, first, mapping, objects, string


def message(record: Record) -> Message | None:
    role, fields = _opened(record)
    if role is None:
        return None
    calls = objects(fields.get("tool_calls")) + objects(fields.get("invalid_tool_calls"))
    found = openai_chat.message(role, fields | {"tool_calls": calls})
    found.thinking = found.thinking or string(mapping(fields, "additional_kwargs").get("reasoning_content")) or ""
    return found


def _opened(record: Record) -> tuple[Role | None, Record]:
    """A message's role and fields. The role is None if the record is no message."""
    kind, fields = record.get("type"), mapping(record, "data") or record
    if kind == "constructor" and isinstance(path := record.get("id"), list) and path:
        kind, fields = path[-1], mapping(record, "kwargs")
    name = (string(kind) or "").removesuffix("Chunk").removesuffix("Message").lower()
    role = ROLES.get(string(fields.get("role")) if name == "chat" else name)
    return role if "content" in fields else None, fields


def reply(body: Record) -> Reply | None:
    """An `AIMessage` that came from a model, or the first one of an `LLMResult`."""
    generations = body.get("generations")
    if isinstance(generations, list) and generations:
        generation = next(iter(objects(generations[0])), mapping(generations[0]))
        body = mapping(generation, "message") or mapping(generation, "kwargs", "message")
    role, fields = _opened(body)
    about = mapping(fields, "response_metadata")
    if role != "assistant" or not (about or fields.get("usage_metadata") or generations):
        return None
    stated = about.get("usage"), fields.get("usage_metadata") or about.get("token_usage")
    usage = next(filter(None, (read_usage(each, about.get("service_tier")) for each in stated)), None)
    finish = mapping(about, "incomplete_details").get("reason")
    finish = finish or first(about, "finish_reason", "stop_reason", "done_reason", "status")
    said = message(body) or Message("assistant")
    return reply_of(said, about.get("id") or fields.get("id"), first(about, "model_name", "model"), finish, usage)


def streamed_reply(events: list[Record]) -> Reply | None:
    """The sum of `AIMessageChunk`s."""
    if not events or any(event.get("type") != "AIMessageChunk" for event in events):
        return None
    about: Record = {}
    used: Record = {}
    chunks = []
    for event in events:
        about |= {key: value for key, value in mapping(event, "response_metadata").items() if value}
        used = _added(used, mapping(event, "usage_metadata"))
        said = message(event) or Message("assistant")
        delta = {"content": said.text, "reasoning": said.thinking}
        pieces = [piece | {"arguments": piece.get("args")} for piece in objects(event.get("tool_call_chunks"))]
        chunks.append({"choices": [{"delta": delta | {"tool_calls": pieces}}]})
    whole = reply(
        {"type": "ai", "content": "", "id": events[0].get("id"), "response_metadata": about | {"usage": used}}
    )
    if whole is None or (summed := openai_chat.streamed_reply(chunks)) is None:
        return None
    return reply_of(summed.message, whole.id, whole.model, whole.finish, whole.usage)


def _added(total: Record, more: Record) -> Record:
    added = dict(total)
    for key, value in more.items():
        if isinstance(value, dict):
            added[key] = _added(mapping(total, key), value)
        elif type(value) is int:
            added[key] = value + (total[key] if type(total.get(key)) is int else 0)
    return added
