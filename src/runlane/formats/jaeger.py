"""Traces as Jaeger's page downloads them and its query API gives them: spans with tags, logs and microseconds."""

from collections.abc import Iterator

from runlane.formats.otel_attributes import span_error, span_fields
from runlane.formats.otel_rows import carried_row
from runlane.formats.rows import Records, Row, other
from runlane.formats.spans import nanosecond_times, settle, span_row
from runlane.formats.values import Record, count, mapping, objects, string


def translate(records: Records, path: str) -> Iterator[Row]:
    spans = []
    for line, record in records:
        for trace in objects(record.get("data")) or [record]:
            if "spans" not in trace:
                yield other(trace, line)
            for span in objects(trace.get("spans")):
                tags = _tags(span.get("tags"))
                if own := carried_row(tags, span.get("traceID"), span.get("spanID"), line):
                    yield own
                else:
                    process = mapping(span, "process") or mapping(trace, "processes", str(span.get("processID")))
                    spans.append(_span(span, tags, string(process.get("serviceName")), line))
    yield from settle(spans)


def _span(span: Record, tags: Record, service: str | None, line: int) -> Row:
    events = [
        (str(fields.get("event")), fields) for log in objects(span.get("logs")) if (fields := _tags(log.get("fields")))
    ]
    failed = tags.pop("error", None) in (True, "true") or tags.get("otel.status_code") == "ERROR"
    # A reference to another trace is a link, and no parent.
    references = [each for each in objects(span.get("references")) if each.get("traceID") == span.get("traceID")]
    parent = min(references, key=lambda each: each.get("refType") != "CHILD_OF", default={})
    start, lasted = count(span.get("startTime")) or 0, count(span.get("duration"))
    return span_row(
        span_fields(string(span.get("operationName")) or "span", tags, events),
        string(span.get("traceID")),
        string(span.get("spanID")),
        string(parent.get("spanID")),
        line,
        **nanosecond_times(start * 1000, None if lasted is None else (start + lasted) * 1000),
        error=span_error(string(tags.get("otel.status_description")), tags, events) if failed else None,
        service=service,
    )


def _tags(pairs: object) -> Record:
    return {str(pair.get("key")): pair.get("value") for pair in objects(pairs)}
