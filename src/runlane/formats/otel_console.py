"""Spans as the OpenTelemetry Python SDK prints them, and as any-agent and Monocle save them."""

from collections.abc import Iterator

from runlane.formats.otel_attributes import span_error, span_fields
from runlane.formats.rows import Records, Row, known, other
from runlane.formats.spans import nanosecond_times, settle, span_row
from runlane.formats.values import Record, elapsed_ms, mapping, objects, string


def translate(records: Records, path: str) -> Iterator[Row]:
    spans = []
    for line, record in records:
        for span in objects(record.get("spans")) or [record]:
            if "span_id" in mapping(span, "context"):
                spans.append(_span(span, line))
            else:
                yield other(span, line)
    yield from settle(spans)


def _span(span: Record, line: int) -> Row:
    attributes, status, context = mapping(span, "attributes"), mapping(span, "status"), mapping(span, "context")
    events = [(str(event.get("name")), mapping(event, "attributes")) for event in objects(span.get("events"))]
    failed = str(status.get("status_code")).upper().endswith("ERROR")
    start, end = span.get("start_time"), span.get("end_time")
    return span_row(
        span_fields(string(span.get("name")) or "span", attributes, events),
        _hex(context.get("trace_id"), 32),
        _hex(context.get("span_id"), 16),
        _hex(span.get("parent_id") or mapping(span, "parent").get("span_id"), 16),
        line,
        **(nanosecond_times(start, end) or known(started_at=string(start), duration_ms=elapsed_ms(start, end))),
        error=span_error(string(status.get("description")), attributes, events) if failed else None,
        service=string(mapping(span, "resource", "attributes").get("service.name")),
    )


def _hex(value: object, digits: int) -> str | None:
    if type(value) is int:
        return f"{value:0{digits}x}" if value else None
    return value.lower().removeprefix("0x") if isinstance(value, str) and value not in ("", "None") else None
