"""How each format is told from its records. This runs for every file, so it imports no translator."""

from collections.abc import Callable, Sequence
from typing import Any

Record = dict[str, Any]

_ROLES = ("system", "developer", "user", "assistant", "tool", "function")
_EVENT_KEYS = frozenset({"kind", "event", "step", "level", "levelname"})
_CALL_KEYS = _EVENT_KEYS | {"ts", "tool", "tool_name", "usd", "cost_usd", "latency_ms", "duration_ms", "elapsed_ms"}


def recognise(records: Sequence[Record]) -> str | None:
    """The format of a file that begins with these records, or None for plain rows."""
    for record in records:
        if "runlane_snapshot" in record:
            return None
        if not is_ours(record):
            for name, shows in SIGNS.items():
                if shows(record):
                    return name
    return None


def is_result(record: Record) -> bool:
    """Whether a file that begins so is a snapshot or an export that runlane made from other logs."""
    try:
        return "runlane_snapshot" in record or record["resourceSpans"][0]["scopeSpans"][0]["scope"]["name"] == "runlane"
    except (LookupError, TypeError):
        return False


def is_ours(record: Record) -> bool:
    """Whether this is a recorded step, an audit row or a translated row, whatever other fields it has."""
    return (
        ("name" in record and "started_at" in record and "duration_ms" in record)
        or ("ts" in record and "kind" in record and "args_hash" in record)
        or ("source_line" in record and "kind" in record)
    )


def lists_objects(value: object) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(item, dict) for item in value)


def is_chat_message(record: Record) -> bool:
    return record.get("role") in _ROLES and ("content" in record or "tool_calls" in record)


def chat_messages(record: Record) -> list[Any] | None:
    """The conversation that a record holds, under whatever key."""
    for value in record.values():
        if isinstance(value, list) and value and isinstance(value[0], dict) and is_chat_message(value[0]):
            return value
    return None


def is_chat(record: Record) -> bool:
    # A log of calls may quote each request's messages, and is still a log of calls.
    if is_chat_message(record):
        return _EVENT_KEYS.isdisjoint(record)
    return _CALL_KEYS.isdisjoint(record) and chat_messages(record) is not None


def _has(*keys: str) -> Callable[[Record], bool]:
    wanted = frozenset(keys)
    return lambda record: wanted <= record.keys()


def _is_hermes(record: Record) -> bool:
    if "conversations" in record:
        turns = record["conversations"]
        return lists_objects(turns) and "from" in turns[0] and "value" in turns[0]
    if "parentUuid" in record:
        return record.get("version") == "hermes-agent"
    return "messages" in record and "end_reason" in record and "tool_call_count" in record


def _is_claude_code(record: Record) -> bool:
    if "sessionId" in record:
        spoken = record.get("type") in ("user", "assistant") and isinstance(record.get("message"), dict)
        return spoken or ("uuid" in record and "parentUuid" in record) or record.get("type") == "queue-operation"
    return "type" in record and ("leafUuid" in record or record["type"] == "file-history-snapshot")


def _is_codex(record: Record) -> bool:
    if "payload" in record:
        return record.get("type") in ("session_meta", "response_item", "turn_context", "event_msg")
    return record == {"record_type": "state"} or record.keys() - {"git"} == {"id", "timestamp", "instructions"}


def _is_pi(record: Record) -> bool:
    return record.get("type") == "session" and "id" in record and "cwd" in record and "timestamp" in record


def _is_otlp(record: Record) -> bool:
    if "batches" in record:
        batches = record["batches"]
        return lists_objects(batches) and not {"scopeSpans", "instrumentationLibrarySpans"}.isdisjoint(batches[0])
    return "resourceSpans" in record or "resource_spans" in record


def _is_console_span(record: Record) -> bool:
    if "spans" in record and lists_objects(record["spans"]):
        record = record["spans"][0]
    return "start_time" in record and isinstance(context := record.get("context"), dict) and "span_id" in context


def _is_swe_agent(record: Record) -> bool:
    if "trajectory_format" in record:
        return "messages" in record
    return "info" in record and "history" in record and isinstance(record.get("trajectory"), list)


def _is_loguru(record: Record) -> bool:
    return "text" in record and isinstance(inner := record.get("record"), dict) and {"time", "level"} <= inner.keys()


# The first sign that a record shows decides, so the loosest come last.
SIGNS: dict[str, Callable[[Record], bool]] = {
    "hermes": _is_hermes,
    "claude-code": _is_claude_code,
    "codex": _is_codex,
    "gemini": _has("sessionId", "projectHash"),
    "pi": _is_pi,
    "otlp": _is_otlp,
    "otel-console": _is_console_span,
    "openai-agents": lambda record: record.get("object") in ("trace", "trace.span"),
    "atif": lambda record: isinstance(version := record.get("schema_version"), str) and version.startswith("ATIF"),
    "swe-agent": _is_swe_agent,
    "agentsnap": lambda record: "fingerprint" in record and isinstance(record.get("tools"), list),
    "agenttrace": _has("totalUsage", "latencyMs", "steps"),
    "eliot": _has("task_uuid", "task_level"),
    "loguru": _is_loguru,
    "steps": lambda record: lists_objects(record.get("steps")),
    "openai-chat": is_chat,
}
