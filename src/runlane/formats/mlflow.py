"""MLflow's traces, as `Trace.to_json()` writes them: `info`, and spans whose attributes are each JSON text."""

from collections.abc import Iterator
from typing import Any

import msgspec

from runlane.formats.otel_attributes import span_error
from runlane.formats.otlp import hex_id
from runlane.formats.outcomes import missing_end, score_rows
from runlane.formats.rows import Records, Row, inclusive_tokens, known, other
from runlane.formats.spans import nanosecond_times, span_row
from runlane.formats.trace_exports import NOT_ENDED, account, exported_fields, settled
from runlane.formats.values import Record, first, mapping, objects, string

_ROLES = {
    "LLM": "llm",
    "CHAT_MODEL": "llm",
    "EMBEDDING": "embedding",
    "TOOL": "tool",
    "AGENT": "agent",
    "CHAIN": "chain",
}
_COUNTS = ("input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")


def translate(records: Records, path: str) -> Iterator[Row]:
    spans, notes = [], []
    for line, record in records:
        for trace in objects(record.get("traces")) or [record]:
            found, info = objects((mapping(trace, "data") or trace).get("spans")), mapping(trace, "info")
            if not found:
                yield other(trace, line)
                continue
            own = [_span(span, line) for span in found]
            spans += own
            # Its root is stored last, so a trace that is under way may have only spans that have ended.
            if first(info, "state", "status") == "IN_PROGRESS" and all("parent_span_id" in span for span in own):
                notes.append(missing_end(NOT_ENDED, line, run_id=own[0].get("run_id")))
            assessments = [each for each in objects(info.get("assessments")) if each.get("valid") is not False]
            stated = {
                str(first(each, "assessment_name", "name")): mapping(each, "feedback").get("value")
                for each in assessments
            }
            notes += score_rows(stated, line, run_id=own[0].get("run_id"))
    yield from settled(spans, notes)


def _span(span: Record, line: int) -> Row:
    attributes = {key: _decoded(value) for key, value in mapping(span, "attributes").items()}
    events = [(str(event.get("name")), mapping(event, "attributes")) for event in objects(span.get("events"))]
    own = {key.removeprefix("mlflow."): attributes.pop(key) for key in list(attributes) if key.startswith("mlflow.")}
    used = inclusive_tokens(*map(mapping(own, "chat.tokenUsage").get, _COUNTS))
    role = _ROLES.get(str(own.get("spanType"))) or ("llm" if used else None)
    attributes |= known(**{"gen_ai.tool.definitions": own.get("chat.tools")})
    name = string(span.get("name")) or "span"
    fields = exported_fields(name, role, attributes, own.get("spanInputs"), own.get("spanOutputs"), events)
    model = string(own.get("llm.model") or mapping(own, "spanInputs").get("model"))
    account(fields, model, used, mapping(own, "llm.cost").get("total_cost"))
    status, context = mapping(span, "status"), mapping(span, "context")  # MLflow 2 has a context, and a flat status
    failed = str(status.get("code") or span.get("status_code")).endswith("ERROR")
    return span_row(
        fields,
        string(own.get("traceRequestId")) or hex_id((span | context).get("trace_id")),
        hex_id((span | context).get("span_id")),
        hex_id(first(span, "parent_span_id", "parent_id")),
        line,
        **nanosecond_times(*(first(span, f"{edge}_time_unix_nano", f"{edge}_time") for edge in ("start", "end"))),
        error=span_error(string(status.get("message") or span.get("status_message")), attributes, events)
        if failed
        else None,
    )


def _decoded(value: Any) -> Any:
    try:
        return msgspec.json.decode(value) if isinstance(value, str) else value
    except (ValueError, RecursionError):
        return value
