"""pi's sessions: a header, then a record per message, with its usage and cost."""

from collections.abc import Iterator
from functools import partial
from itertools import chain, islice

from runlane.formats.lanes import session_lane
from runlane.formats.outcomes import finished
from runlane.formats.pi_print import translate_events
from runlane.formats.rows import Records, Row, known, tokens, tool_call
from runlane.formats.transcript import Time, Transcript, attach
from runlane.formats.values import Record, elapsed_ms, instant, mapping, non_negative, objects, string, text_of
from runlane.messages.content import attachments_of, read_content
from runlane.messages.replies import reply_of
from runlane.messages.rows import message_fields, reply_fields

_HEAD_RECORDS = 20
_SETTINGS = ("model_change", "thinking_level_change", "label", "session_info")


def translate(records: Records, path: str) -> Iterator[Row]:
    # What pi prints begins with the same header as a session.
    records = iter(records)
    head = list(islice(records, _HEAD_RECORDS))
    if any(record.get("type") == "agent_start" for _, record in head):
        return translate_events(chain(head, records), partial(_session, path=path))
    return _session(chain(head, records), path)


def _session(records: Records, path: str) -> Iterator[Row]:
    transcript = Transcript()
    forked_at: Time = None
    for line, record in records:
        kind, time, message = record.get("type"), instant(record.get("timestamp")), mapping(record, "message")
        role = message.get("role")
        # A fork copies its parent's records unchanged. Ids are short, and the first versions have none.
        key = f"pi {record.get('id')} {time} {role} {message.get('timestamp')}" if time else None
        transcript.is_inherited = bool(forked_at and elapsed_ms(time, forked_at))
        if kind == "session":
            forked_at = time if record.get("parentSession") or record.get("branchedFrom") else None
            session = string(record.get("id"))
            transcript.shared = known(run_id=session, lane=session_lane(path, session, string(record.get("cwd"))))
        elif role == "assistant":
            _read_response(transcript, message, line, time, key)
        elif role == "toolResult":
            _read_result(transcript, message, line, time, key)
        elif kind == "usage":
            call = transcript.aside(string(record.get("model")), string(record.get("kind")), line, time, key)
            call |= _model_spend(record)
        elif role == "user":
            transcript.tell("user", read_content("user", message.get("content")), line, time, key)
        elif kind in ("compaction", "branch_summary"):
            text = string(record.get("summary"))
            if kind == "compaction":
                summary = transcript.compact(text, line, time, key)
            else:
                summary = transcript.say("system", text, line, time, key)
            summary |= _spend(mapping(record, "usage"))
        elif kind not in _SETTINGS:
            transcript.keep(record, line, time)
        yield from transcript.settled()
    yield from finished(transcript)


def _read_response(transcript: Transcript, message: Record, line: int, time: Time, key: str | None) -> None:
    reply = transcript.reply(string(message.get("model")), line, time, key)
    said = read_content("assistant", message.get("content"))
    reply |= reply_fields(reply_of(said, message.get("responseId"), None, message.get("stopReason"), None))
    reply |= message_fields(said) | _model_spend(message)
    if (asked_at := instant(message.get("timestamp"))) and (took := elapsed_ms(asked_at, time)) is not None:
        reply |= {"started_at": asked_at, "duration_ms": took}
    for index, call in enumerate(said.tool_calls):
        transcript.ask(call, line, time, key and f"{key} {index}")
    if message.get("stopReason") == "aborted":
        reply["status"] = "cancelled"
        transcript.cancel_waiting()
    elif message.get("stopReason") == "error":
        reply["error"] = string(message.get("errorMessage")) or "the request failed"
        transcript.cancel_waiting()


def _read_result(transcript: Transcript, message: Record, line: int, time: Time, key: str | None) -> None:
    call = transcript.answer(string(message.get("toolCallId")), text_of(message.get("content")), line, time)
    attach(call, attachments_of(message.get("content")))
    call |= _spend(mapping(message, "usage"))  # of the models that the tool itself called
    if message.get("isError"):
        call["error"] = call.pop("output", "the tool failed")
    for index, nested in enumerate(objects(mapping(message, "nestedCalls").get("calls"))):
        status = nested.get("status")
        row = tool_call(
            string(nested.get("name")),
            line,
            args=nested.get("arguments"),
            duration_ms=non_negative(nested.get("durationMs")),
            error=(string(nested.get("error")) or "the tool failed") if status == "error" else None,
            status="cancelled" if status == "unfinished" else None,
            parent_span_id=call.get("span_id"),
        )
        transcript.add(row, line, call.get("started_at"), key and f"{key} {index}")


def _model_spend(record: Record) -> Row:
    """A model call's tokens and its cost, or else the provider, by which runlane may price it."""
    spend = _spend(mapping(record, "usage"))
    return spend if "cost_usd" in spend else spend | known(provider=string(record.get("provider")))


def _spend(usage: Record) -> Row:
    # pi writes a cost of 0 for a model that it has no price for.
    cost = known(cost_usd=non_negative(mapping(usage, "cost").get("total")) or None)
    return cost | tokens(usage.get("input"), usage.get("output"), usage.get("cacheRead"), usage.get("cacheWrite"))
