"""How each format is told from its records. This runs for every file, so it imports no translator."""

from collections.abc import Callable, Sequence
from typing import Any

from runlane.model import aliases

Record = dict[str, Any]

_ROLES = ("system", "developer", "user", "assistant", "tool", "function")
_EVENT_KEYS = frozenset({"kind", "event", "step", "level", "levelname"})
_CALL_KEYS = _EVENT_KEYS | {"ts", "tool", "tool_name", "usd", "cost_usd", "latency_ms", "duration_ms", "elapsed_ms"}
_TIME_KEYS = frozenset(aliases.TIME)
_FIGURE_KEYS = _TIME_KEYS.union(aliases.COST, aliases.DURATION, ["usage"])
_REPLY_KEYS = frozenset({"response", "completion", "output", "usage", "cost", "input_tokens", "prompt_tokens"})
_DURATION_KEYS = frozenset(aliases.DURATION)
_LOG_KEYS = _TIME_KEYS | {"kind", "event", "step"}
_LINE_KEYS = _DURATION_KEYS.union(
    aliases.TOOL, aliases.MODEL, aliases.COST, aliases.ERROR, aliases.LEVEL, aliases.ID[:1], ["type", "status"]
)
_ITEM_KEYS = frozenset({"name", "type", "kind", "model", "status", "created_at", "price_usd", "cost"})
_RESULT_KEYS = (
    {"runlane_snapshot"},
    {"total", "groups"},
    {"verdict", "findings", "critical_path"},
    {"passed", "failures", "rules"},
    {"same", "first_divergence"},
    {"wall_ms", "lanes"},
    {"displayTimeUnit", "traceEvents"},
    {"file", "line", "parents", "row"},
)


def recognise(records: Sequence[Record]) -> str | None:
    """The format of a file that begins with these records, or None for plain rows."""
    tried = set()
    for record in records:
        if "runlane_snapshot" in record:
            return None
        # Most logs repeat a few shapes of record, and one of each tells as much as all.
        if (shape := (str(record.get("type")), *record)) not in tried and not is_ours(record):
            tried.add(shape)
            # Only Eliot writes the caller's fields beside its own.
            has_callers_fields = "ts" in record or "event" in record
            for name, shows in BY_ONE_RECORD.items():
                if (name == "eliot" or not has_callers_fields) and shows(record):
                    return name
    return next((name for name, shows in BY_FIRST_RECORDS.items() if records and shows(records)), None)


def is_result(record: Record) -> bool:
    """Whether a file that begins so is a snapshot, an export or a `--json` result that runlane made from other logs."""
    if any(map(record.keys().__ge__, _RESULT_KEYS)):
        return True
    try:
        return bool(record["resourceSpans"][0]["scopeSpans"][0]["scope"]["name"] == "runlane")
    except (LookupError, TypeError):
        return False


def is_log_row(record: Record, is_document: bool) -> bool:
    """Whether a record shows that a file found in a folder is a log, as against settings or data.

    A `.json` file, for which `is_document` is true, has to show more: settings name models and tools too.
    """
    # A thing for sale has a name, a type and a price, and may say when it was listed.
    is_item = "price_usd" in record or ("name" in record and "cost" in record)
    keys = record.keys() - _ITEM_KEYS if is_item else record.keys()
    if not _LOG_KEYS.isdisjoint(keys) or ("name" in keys and not _DURATION_KEYS.isdisjoint(keys)):
        return True
    return not is_document and not _LINE_KEYS.isdisjoint(keys)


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


def _are_chat(records: Sequence[Record]) -> bool:
    """A role and content do not make a conversation: people's own logs of events have them too."""
    messages = [record for record in records if is_chat_message(record)]
    if any(map(_asks_for_tools, messages)) or (messages and any(map(_is_call_item, records))):
        return all(_EVENT_KEYS.isdisjoint(message) and not is_ours(message) for message in messages)
    typed = any(message.get("type") not in (None, "message") for message in messages)
    if typed or not all(_CALL_KEYS.isdisjoint(record) for record in records):
        return False
    # A log of requests quotes the same history again and again, and each row has the figures of one call.
    marks = _REPLY_KEYS | _TIME_KEYS if len(records) > 1 else _REPLY_KEYS
    held = [(record, history[-1]) for record in records if (history := chat_messages(record))]
    requests = (not marks.isdisjoint(record) and not _is_reply(last) for record, last in held)
    return bool(messages) or not all(requests)


def _asks_for_tools(message: Record) -> bool:
    if lists_objects(blocks := message.get("content", [])) and any(block.get("type") == "tool_use" for block in blocks):
        return True
    return lists_objects(calls := message.get("tool_calls", [])) and ("function" in calls[0] or "id" in calls[0])


def _is_call_item(record: Record) -> bool:
    return record.get("type") == "function_call" and "call_id" in record


def _is_reply(message: object) -> bool:
    return isinstance(message, dict) and message.get("role") == "assistant"


def _are_runs(records: Sequence[Record]) -> bool:
    return all(lists_objects(record.get("steps")) and not is_ours(record) and _took_steps(record) for record in records)


def _took_steps(record: Record) -> bool:
    """An event may list steps that it only plans. Those that were taken have times or costs."""
    is_event = "ts" in record or "type" in record or not _EVENT_KEYS.isdisjoint(record)
    return not is_event or any(not _FIGURE_KEYS.isdisjoint(step) for step in record["steps"])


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
        if record.get("type") in ("user", "assistant"):
            return isinstance(message := record.get("message"), dict) and ("role" in message or "usage" in message)
        return ("parentUuid" in record and "isSidechain" in record) or record.get("type") == "queue-operation"
    return "type" in record and ("leafUuid" in record or record["type"] == "file-history-snapshot")


def _is_codex(record: Record) -> bool:
    if "payload" in record:
        return record.get("type") in ("session_meta", "response_item", "turn_context", "event_msg")
    return record == {"record_type": "state"} or record.keys() - {"git"} == {"id", "timestamp", "instructions"}


def _is_claude_stream(record: Record) -> bool:
    if "session_id" not in record:
        return False
    if record.get("type") == "result":
        return "num_turns" in record and "is_error" in record and "subtype" in record
    if record.get("type") == "system":
        return record.get("subtype") == "init" and "tools" in record and ("mcp_servers" in record or "uuid" in record)
    return record.get("type") in ("assistant", "user", "stream_event") and "parent_tool_use_id" in record


def _is_cursor_stream(record: Record) -> bool:
    if "session_id" not in record or "subtype" not in record:
        return False
    if record.get("type") == "tool_call":
        return "call_id" in record and isinstance(record.get("tool_call"), dict)
    return record.get("type") in ("system", "result") and ("apiKeySource" in record or "duration_api_ms" in record)


def _is_cursor(record: Record) -> bool:
    if record.get("type") == "turn_ended":
        return record.keys() - {"error"} == {"type", "status"}
    is_turn = len(record) == 2 and record.get("role") in ("user", "assistant")
    return is_turn and isinstance(message := record.get("message"), dict) and lists_objects(message.get("content"))


def _is_codex_exec(record: Record) -> bool:
    if record.get("type") == "thread.started":
        return "thread_id" in record
    is_item = record.get("type") in ("item.started", "item.completed") and isinstance(record.get("item"), dict)
    return is_item and str(record["item"].get("id")).startswith("item_")


def _is_copilot(record: Record) -> bool:
    is_event = "parentId" in record and "id" in record and isinstance(record.get("data"), dict)
    return is_event and str(record.get("type")).startswith(
        ("session.", "assistant.", "user.message", "tool.execution_")
    )


def _is_qwen(record: Record) -> bool:
    if "parentUuid" not in record or "sessionId" not in record:
        return False
    return "systemPayload" in record or (isinstance(message := record.get("message"), dict) and "parts" in message)


def _is_opencode(record: Record) -> bool:
    if "sessionID" in record:
        body = record.get("part") or record.get("error")
        return "type" in record and isinstance(body, dict) and ("messageID" in body or {"name", "data"} <= body.keys())
    return "info" in record and lists_objects(record.get("messages")) and "parts" in record["messages"][0]


def _is_openhands(record: Record) -> bool:
    if "history" in record:
        return "instance_id" in record and "test_result" in record
    if record.get("source") not in ("agent", "user", "environment") or "id" not in record:
        return False
    if "kind" in record:
        return record["kind"] in ("SystemPromptEvent", "MessageEvent", "ActionEvent", "ObservationEvent")
    return "message" in record and ({"action", "args"} <= record.keys() or {"observation", "extras"} <= record.keys())


def _is_inspect(record: Record) -> bool:
    return isinstance(about := record.get("eval"), dict) and "plan" in record and "task" in about and "model" in about


def _first_of(record: Record, *keys: str) -> Record:
    """The first of the objects that a record lists under one of `keys`, as a page of an API does; else the record."""
    for key in keys:
        if isinstance(listed := record.get(key), list) and listed and isinstance(listed[0], dict):
            return listed[0]
    return record


def _is_langsmith(record: Record) -> bool:
    run = _first_of(record, "runs")
    return (
        "run_type" in run
        and "start_time" in run
        and ("dotted_order" in run or {"inputs", "parent_run_id"} <= run.keys())
    )


def _is_langfuse(record: Record) -> bool:
    found = _first_of(record, "observations", "data")
    if "traceId" in found:
        return "startTime" in found and "type" in found and ("parentObservationId" in found or "projectId" in found)
    return "parent_observation_id" in found and "start_time" in found


def _is_mlflow(record: Record) -> bool:
    trace = _first_of(record, "traces")
    attributes = _first_of(trace["data"] if isinstance(trace.get("data"), dict) else trace, "spans").get("attributes")
    return (
        isinstance(attributes, dict) and "mlflow.traceRequestId" in attributes and ("info" in trace or "spans" in trace)
    )


def _is_phoenix(record: Record) -> bool:
    span = _first_of(record, "data", "spans")
    return "span_kind" in span and "status_code" in span and ("context" in span or "context.span_id" in span)


def _is_jaeger(record: Record) -> bool:
    trace = _first_of(record, "data")
    return "spans" in trace and {"traceID", "spanID", "operationName"} <= _first_of(trace, "spans").keys()


def _is_pi(record: Record) -> bool:
    if record == {"type": "agent_start"}:  # early versions print no header
        return True
    return record.get("type") == "session" and "id" in record and "cwd" in record and "timestamp" in record


def otlp_request(record: Record) -> Record:
    """The object that lists the spans. Tempo's newer API wraps it in `trace`, and Jaeger's in `result`."""
    inner = record.get("trace") or record.get("result")
    return inner if isinstance(inner, dict) and _TIME_KEYS.isdisjoint(record) else record


def _is_otlp(record: Record) -> bool:
    record = otlp_request(record)
    if "batches" in record:
        batches = record["batches"]
        return lists_objects(batches) and not {"scopeSpans", "instrumentationLibrarySpans"}.isdisjoint(batches[0])
    return "resourceSpans" in record or "resource_spans" in record


def _is_console_span(record: Record) -> bool:
    if "spans" in record and lists_objects(record["spans"]):
        record = record["spans"][0]
    context = record.get("context")
    return "start_time" in record and "attributes" in record and isinstance(context, dict) and "span_id" in context


def _is_swe_agent(record: Record) -> bool:
    if "trajectory_format" in record:
        return "messages" in record
    return "info" in record and "history" in record and isinstance(record.get("trajectory"), list)


def _is_agentsnap(record: Record) -> bool:
    return isinstance(record.get("fingerprint"), dict) and isinstance(record.get("tools"), list)


def _is_loguru(record: Record) -> bool:
    return "text" in record and isinstance(inner := record.get("record"), dict) and {"time", "level"} <= inner.keys()


# One record is enough, and the first test that it passes decides.
BY_ONE_RECORD: dict[str, Callable[[Record], bool]] = {
    "hermes": _is_hermes,
    "qwen": _is_qwen,
    "claude-code": _is_claude_code,
    "claude-stream": _is_claude_stream,
    "cursor-stream": _is_cursor_stream,
    "cursor": _is_cursor,
    "codex": _is_codex,
    "codex-exec": _is_codex_exec,
    "copilot": _is_copilot,
    "opencode": _is_opencode,
    "openhands": _is_openhands,
    "inspect": _is_inspect,
    "gemini": _has("sessionId", "projectHash"),
    "pi": _is_pi,
    "otlp": _is_otlp,
    "langsmith": _is_langsmith,
    "langfuse": _is_langfuse,
    "mlflow": _is_mlflow,
    "phoenix": _is_phoenix,
    "jaeger": _is_jaeger,
    "otel-console": _is_console_span,
    "openai-agents": lambda record: record.get("object") in ("trace", "trace.span"),
    "atif": lambda record: isinstance(version := record.get("schema_version"), str) and version.startswith("ATIF"),
    "swe-agent": _is_swe_agent,
    "agentsnap": _is_agentsnap,
    "agenttrace": _has("totalUsage", "latencyMs", "steps"),
    "eliot": _has("task_uuid", "task_level"),
    "loguru": _is_loguru,
}
# Formats with no mark of their own, which are told from all the first records together.
BY_FIRST_RECORDS: dict[str, Callable[[Sequence[Record]], bool]] = {"steps": _are_runs, "openai-chat": _are_chat}
#: The formats that are also SQLite databases, and the tables and columns that tell each.
BY_COLUMNS = {
    "hermes": (("sessions", "end_reason"), ("messages", "tool_calls")),
    "opencode": (("session", "parent_id"), ("message", "data"), ("part", "message_id")),
}
NAMES = tuple(sorted((*BY_ONE_RECORD, *BY_FIRST_RECORDS)))
