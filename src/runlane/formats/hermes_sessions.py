"""Hermes Agent's sessions, as `state.db` and `hermes sessions export` both hold them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from runlane.formats.hermes_results import judge
from runlane.formats.lanes import lane_name
from runlane.formats.openai_chat import read_message
from runlane.formats.outcomes import finished
from runlane.formats.rows import Row, known, tokens
from runlane.formats.transcript import Transcript, priced_in_total
from runlane.formats.values import Record, elapsed_ms, mapping, non_negative, objects, parsed, string, text_of

#: A session's line, its columns, and its messages with their lines.
Session = tuple[int, Record, list[tuple[int, Record]]]

# Copies are written in one burst, faster than any model answers.
_BURST_SECONDS = 0.05
_SUMMARIES = ("[CONTEXT COMPACTION", "[CONTEXT SUMMARY")


def translate_sessions(sessions: Iterable[Session]) -> Iterator[Row]:
    """The rows of sessions that come oldest first."""
    delegations: dict[str | None, list[Row]] = defaultdict(list)
    histories: dict[str | None, set[int]] = {}
    for line, session, messages in sessions:
        own_id, parent = string(session.get("id")) or f"session-{line}", string(session.get("parent_session_id"))
        delegator = string(mapping(parsed(session.get("model_config"))).get("_delegate_from"))
        about = string(session.get("title")) or string(session.get("source"))
        transcript = Transcript(run_id=own_id, lane=lane_name(about, own_id[-6:]))
        history = histories[own_id] = set()
        if delegator or session.get("source") == "subagent":
            _open_subagent(transcript, session, messages, delegations[delegator or parent], line)
        elif parent:
            history |= histories.get(parent, set())

        model, time = string(session.get("model")), non_negative(session.get("started_at"))
        for message_line, message in _originals(messages, history, time):
            time = non_negative(message.get("timestamp"))
            if message.get("role") == "session_meta":
                continue
            if (text := text_of(message.get("content"))) and text.startswith(_SUMMARIES):
                transcript.compact(text, message_line, time)
                message = message | {"content": None}
                if not message.get("tool_calls"):
                    continue
            row = read_message(transcript, message, model, message_line, time)
            if row is not None and message.get("role") == "tool":
                judge(row)
        for usage in objects(session.get("model_usage")) or [session]:
            if spend := _spend(usage):
                name = f"{string(usage.get('task')) or 'session'} total"
                transcript.add(
                    known(kind="span", name="total", msg=name, model=string(usage.get("model")), **spend), line, time
                )

        if session.get("ended_at"):
            transcript.owed_a_reply = None
        rows = priced_in_total(finished(transcript))
        for row in rows:
            if row.get("tool") == "delegate_task":
                # Some providers number their calls anew in every session.
                row["span_id"] = f"{own_id}.{len(delegations[own_id]) + 1}"
                delegations[own_id].append({key: row.get(key) for key in ("span_id", "started_at", "args")})
        yield from rows


def _open_subagent(
    transcript: Transcript, session: Record, messages: list[tuple[int, Record]], calls: list[Row], line: int
) -> None:
    """Name the lane for its goal, and put it under the last call before it that set this goal."""
    goal = next((text_of(message.get("content")) for _, message in messages if message.get("role") == "user"), None)
    own_id, started = transcript.shared["run_id"], non_negative(session.get("started_at"))
    earlier = [call for call in calls if elapsed_ms(call["started_at"], started) is not None]
    matching = [call for call in earlier or calls if goal in _goals(mapping(call["args"]))] or earlier
    transcript.shared["lane"] = lane_name(goal, own_id[-4:])
    span = known(kind="span", name="subagent", span_id=own_id)
    span |= known(duration_ms=elapsed_ms(started, session.get("ended_at")))
    transcript.add(span | known(parent_span_id=matching[-1]["span_id"] if matching else None), line, started)
    transcript.shared["parent_span_id"] = own_id


def _goals(arguments: Record) -> list[object]:
    return [task.get("goal") for task in (arguments, *objects(parsed(arguments.get("tasks"))))]


def _originals(
    messages: list[tuple[int, Record]], history: set[int], latest: float | None
) -> Iterator[tuple[int, Record]]:
    """Leave out the messages that a branch or a compaction wrote a second time."""
    has_copies = bool(history) or any(message.get("compacted") for _, message in messages)
    copying = False
    for index, (line, message) in enumerate(messages):
        role, time = message.get("role"), non_negative(message.get("timestamp"))
        call_ids = [call.get("id") for call in objects(message.get("tool_calls"))] or message.get("tool_call_id")
        mark = hash(repr((role, call_ids or message.get("content"))))
        in_burst = time is None or latest is None or time - latest < _BURST_SECONDS
        if role == "assistant":
            copying = in_burst
        elif role != "tool":  # a result shares the fate of its call; the first message of a burst follows a pause
            following = non_negative(messages[index + 1][1].get("timestamp")) if index + 1 < len(messages) else None
            copying = in_burst or (following is not None and following - (time or 0) < _BURST_SECONDS)
        copying = copying and has_copies and mark in history
        history.add(mark)
        latest = max(time or 0, latest or 0)
        if not copying:
            yield line, message


def _spend(usage: Record) -> Row:
    """Hermes keeps tokens and cost for a whole session, never for one call."""
    used = tokens(*(usage.get(f"{kind}_tokens") for kind in ("input", "output", "cache_read", "cache_write")))
    cost = non_negative(usage.get("actual_cost_usd")) or non_negative(usage.get("estimated_cost_usd"))
    if not any(used.values()) and not cost:
        return {}
    included = 0 if usage.get("cost_status") == "included" else None
    return used | known(cost_usd=cost or included)
