"""Chat message lists, a message per record or a list per record, with OpenAI's or Anthropic's tool calls."""

from collections.abc import Iterator

from runlane.formats.detect import chat_messages, is_chat, is_chat_message, is_ours
from runlane.formats.outcomes import rewarded
from runlane.formats.rows import Records, Row, known, reported_cost, unchanged, usage_tokens
from runlane.formats.transcript import Time, Transcript, attach, priced_in_total
from runlane.formats.values import Record, first, identifier, instant, objects, string
from runlane.messages import openai_chat, openai_responses
from runlane.messages.content import ROLES, is_parts
from runlane.messages.message import Message
from runlane.messages.replies import read_finish
from runlane.messages.results import flagged_error
from runlane.messages.rows import message_fields
from runlane.model import aliases

_READ = {"role", "content", "tool_calls", "function_call", "tool_call_id", "usage", "type", "name", *aliases.TIME}
_READ |= {"reasoning", "reasoning_content", "stop_reason"}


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
    rewards = {key: record.get(key) for key in ("reward", "resolved")}
    shared = known(run_id=session, lane=string(record.get("lane")))
    return priced_in_total(rows) + reported_cost(top, rest, line) + rewarded(rewards, line, rows, shared)


def _read_with_own_fields(transcript: Transcript, message: Record, model: str | None, line: int) -> None:
    """People add fields to the messages that they log, such as a cost or a latency, and those should count."""
    row = read_message(transcript, message, model, line, instant(first(message, *aliases.TIME)))
    if row is not None:
        row |= {key: value for key, value in message.items() if key not in _READ and key not in row}
        row |= known(duration_ms=first(message, *aliases.DURATION))


def read_message(transcript: Transcript, message: Record, model: str | None, line: int, time: Time) -> Row | None:
    """Add one chat message. Returns its row: for a tool's result, the call that it answers."""
    role = string(message.get("role"))
    if role is None and not openai_responses.is_item(message):
        transcript.keep(message, line, time)
        return None
    said = openai_chat.message(ROLES.get(role, "user"), message) if role else openai_responses.item_message(message)
    if said.role == "assistant":
        return _read_turn(transcript, message, said, model, line, time)
    answered = None
    for result in said.tool_results:
        output = first(message, "content", "output")
        is_data = role != "user" and not isinstance(output, str) and not is_parts(output)
        answered = transcript.answer(result.call_id, output if is_data else result.text or None, line, time)
        if result.is_error:
            answered["error"] = flagged_error(result.text) or result.text or "the tool failed"
    if answered is None or said.text:
        return transcript.tell(role or "user", said, line, time)
    attach(answered, said.attachments)
    return answered


def _read_turn(transcript: Transcript, record: Record, said: Message, model: str | None, line: int, time: Time) -> Row:
    if "role" not in record and said.tool_calls:  # an item of the Responses API is only a part of a turn
        return transcript.ask(said.tool_calls[0], line, time)
    if "role" not in record:
        row = transcript.add({"kind": "message", "name": "assistant", "msg": ""}, line, time)
    else:
        row = transcript.reply(string(record.get("model")) or model, line, time)
        row |= usage_tokens(record.get("usage"))
        row |= known(finish_reason=read_finish(first(record, "finish_reason", "stop_reason")))
    row |= message_fields(said)
    for call in said.tool_calls:
        transcript.ask(call, line, time)
    return row
