"""Traces of the OpenAI Agents SDK, as each trace's and span's `export()` gives them."""

from collections.abc import Iterator

from runlane.formats.otel_messages import exchange_fields
from runlane.formats.rows import Records, Row, known, other, result_error, usage_tokens
from runlane.formats.spans import settle, span_row
from runlane.formats.values import Record, elapsed_ms, error_message, instant, mapping, parsed, string
from runlane.model.loose import parsed_exactly


def translate(records: Records, path: str) -> Iterator[Row]:
    spans, workflows = [], {}
    for line, record in records:
        if record.get("object") == "trace":
            workflows[string(record.get("id"))] = string(record.get("workflow_name"))
        elif record.get("object") == "trace.span":
            spans.append(_span(record, line))
        else:
            yield other(record, line)
    for span in settle(spans):
        yield span if "parent_span_id" in span else span | known(workflow=workflows.get(span.get("run_id")))


def _span(span: Record, line: int) -> Row:
    cause = string(mapping(span, "error", "data").get("error"))
    return span_row(
        _fields(mapping(span, "span_data")),
        string(span.get("trace_id")),
        string(span.get("id")),
        string(span.get("parent_id")),
        line,
        started_at=instant(span.get("started_at")),
        duration_ms=elapsed_ms(span.get("started_at"), span.get("ended_at")),
        error=": ".join(filter(None, (error_message(span.get("error")), cause))) or None,
    )


def _fields(data: Record) -> Row:
    kind, name, custom = string(data.get("type")) or "span", string(data.get("name")), mapping(data, "data")
    exchange = known(
        args=(parsed_exactly if kind == "function" else parsed)(data.get("input")), output=data.get("output")
    )
    if kind == "function":
        return {
            "kind": "tool_call",
            "name": name or "unknown",
            "tool": name or "unknown",
            **exchange,
            **result_error(data.get("output")),
        }
    if kind in ("generation", "response"):
        model = string(data.get("model")) or string(mapping(data, "response").get("model")) or "unknown"
        usage = mapping(data, "usage") or mapping(data, "response", "usage")
        exchange = exchange_fields(exchange.get("args"), data.get("response") or data.get("output"), {})
        if data.get("tools") and isinstance(exchange.get("args"), list):
            exchange["args"] = {"messages": exchange["args"], "tools": data["tools"]}
        exchange |= known(response_id=string(data.get("response_id")))
        return {"kind": "model_call", "name": model, **exchange, "model": model, **usage_tokens(usage)}
    if kind == "agent":
        return {"kind": "span", "name": name or kind, "agent": name or kind}
    if kind == "handoff":
        return {"kind": "span", "name": f"handoff to {data.get('to_agent')}"}
    if "sdk_span_type" in custom:  # a turn or the whole task, which restates the usage below it
        title = string(custom.get("name")) or f"{name} {custom.get('turn', '')}".strip()
        return {"kind": "span", "name": title, **usage_tokens(mapping(custom, "usage"))}
    return {"kind": "span", "name": name or kind, "data": custom or data}
