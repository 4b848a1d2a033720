"""Chat message lists, a message per record or a list per record, with OpenAI's or Anthropic's tool calls."""

from collections.abc import Iterator

from runlane.formats.detect import chat_messages, is_chat, is_chat_message, is_ours
from runlane.formats.rows import Records, Row, known, unchanged, usage_tokens
from runlane.formats.transcript import Time, Transcript, priced_in_total
from runlane.formats.values import Record, first, identifier, instant, mapping, objects, parsed, string, text_of
from runlane.model import aliases

_READ = {"role", "content", "tool_calls", "function_call", "tool_call_id", "usage", "type", "name", *aliases.TIME}


def translate(records: Records, path: str) -> Iterator[Row]:
    loose = Transcript()
    for position, (line, record) in enumerate(records, 1):
        session = identifier(first(record, *aliases.SESSION))
        if is_chat_message(record) and not is_ours(record):
            loose.shared = known(run_id=session, lane=string(record.get("lane")))
            _read_with_own_fields(loose, record, None, line)
            yield from loose.settled()
        elif record.get("type") in ("function_call", "function_call_output") and "call_id" in record:
            read_message(loose, record, None, line, None)
        elif is_ours(record) or not is_chat(record):
            loose.add(unchanged(record, line), line, None)
        else:
            yield from _conversation(record, session or f"conversation-{position}", line)
    yield from loose.finish()


def _conversation(record: Record, session: str, line: int) -> list[Row]:
    """A record that holds messages. Its other fields, which may be a time or a total, go on a row above them."""
    messages = chat_messages(record)
    transcript = Transcript(run_id=session, lane=string(record.get("lane")))
    if about := {key: value for key, value in record.items() if value is not messages}:
        transcript.add(about | {"kind": "span", "name": "conversation", "span_id": session}, line, None)
        transcript.shared["parent_span_id"] = session
    for message in objects(messages):
        _read_with_own_fields(transcript, message, string(record.get("model")), line)
    top, *rest = rows = transcript.finish()
    for keys in (aliases.COST, ("usage", "input_tokens", "output_tokens", "prompt_tokens", "completion_tokens")):
        if about and any(key in row for row in rest for key in keys):
            top |= {f"total_{key}": top.pop(key) for key in keys if key in top}
    return priced_in_total(rows)


def _read_with_own_fields(transcript: Transcript, message: Record, model: str | None, line: int) -> None:
    """People add fields to the messages that they log, such as a cost or a latency, and those should count."""
    row = read_message(transcript, message, model, line, instant(first(message, *aliases.TIME)))
    if row is not None:
        row |= {key: value for key, value in message.items() if key not in _READ and key not in row}
        row |= known(duration_ms=first(message, *aliases.DURATION))


def read_message(transcript: Transcript, message: Record, model: str | None, line: int, time: Time) -> Row | None:
    """Add one chat message. Returns its row: for a tool's result, the call that it answers."""
    role, content, kind = string(message.get("role")), message.get("content"), message.get("type")
    if role == "assistant":
        reply = transcript.reply(string(message.get("model")) or model, line, time)
        reply |= known(msg=text_of(content)) | usage_tokens(mapping(message, "usage"))
        calls = objects(message.get("tool_calls")) or objects([message.get("function_call")])
        for call in calls or [block for block in objects(content) if block.get("type") == "tool_use"]:
            read_call(transcript, call, line, time)
        return reply
    if kind == "function_call":
        return read_call(transcript, message, line, time)
    if role in ("tool", "function") or kind == "function_call_output":
        output = first(message, "content", "output")
        call_id = identifier(first(message, "tool_call_id", "call_id"))
        return transcript.answer(call_id, text_of(output) or output, line, time)
    if role is None:
        transcript.keep(message, line, time)
        return None
    answered = None
    for block in objects(content):
        if block.get("type") == "tool_result":
            output = text_of(block.get("content"))
            answered = transcript.answer(identifier(block.get("tool_use_id")), output, line, time)
            answered |= known(error=(output or "the tool failed") if block.get("is_error") else None)
    text = text_of(content)
    return transcript.say(role, text, line, time) if text or answered is None else answered


def read_call(transcript: Transcript, call: Record, line: int, time: Time) -> Row:
    function = mapping(call, "function") or mapping(call, "custom") or call
    args = parsed(first(function, "arguments", "input", "args"))
    return transcript.call(identifier(first(call, "call_id", "id")), string(function.get("name")), args, line, time)
