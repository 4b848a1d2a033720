"""Phoenix's spans: from its API or client, or the records of `get_spans_dataframe()`, whose keys have dots."""

from collections.abc import Iterator
from typing import Any

from runlane.formats.otel_attributes import span_error
from runlane.formats.otel_rows import carried_row
from runlane.formats.rows import Records, Row, other
from runlane.formats.spans import span_row
from runlane.formats.trace_exports import exported_fields, settled, utc_times
from runlane.formats.values import Record, first, mapping, objects, string

#: Attributes whose value is an object or a list of objects in OpenInference itself.
_WHOLE = (
    "metadata",
    "input.value",
    "output.value",
    "llm.invocation_parameters",
    "tool.parameters",
    "json_schema",
    "arguments",
)


def translate(records: Records, path: str) -> Iterator[Row]:
    spans = []
    for line, record in records:
        for span in objects(first(record, "data", "spans")) or [record]:
            if "span_kind" not in span:
                yield other(span, line)
                continue
            columns = {key.removeprefix("attributes."): span[key] for key in span if key.startswith("attributes.")}
            attributes = dict(_flattened("", mapping(span, "attributes") | columns))
            trace, id = (
                string(mapping(span, "context").get(key) or span.get(f"context.{key}"))
                for key in ("trace_id", "span_id")
            )
            if own := carried_row(attributes, trace, id, line):
                yield own
            else:
                spans.append(_span(span, attributes, trace, id, line))
    yield from settled(spans, [])


def _span(span: Record, attributes: Record, trace: str | None, id: str | None, line: int) -> Row:
    events = [(str(event.get("name")), mapping(event, "attributes")) for event in objects(span.get("events"))]
    failed = span.get("status_code") == "ERROR"
    return span_row(
        exported_fields(string(span.get("name")) or "span", string(span["span_kind"]), attributes, None, None, events),
        trace,
        id,
        string(span.get("parent_id")),
        line,
        **utc_times(span.get("start_time"), span.get("end_time")),
        error=span_error(string(span.get("status_message")), attributes, events) if failed else None,
    )


def _flattened(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    """The attributes as they were sent. Phoenix nests them at their dots, and pandas makes floats of counts."""
    if isinstance(value, list) and objects(value) and not name.endswith(_WHOLE):
        value = dict(enumerate(value))
    if isinstance(value, dict) and not name.endswith(_WHOLE):
        for key, inner in value.items():
            yield from _flattened(f"{name}.{key}" if name else key, inner)
    elif value is not None:
        yield name, int(value) if isinstance(value, float) and value.is_integer() else value
