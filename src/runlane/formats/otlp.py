"""OTLP in JSON, as the Collector's file exporter, the SDKs and Tempo write it."""

import binascii
import re
from collections.abc import Iterator
from typing import Any

from runlane.formats.detect import otlp_request
from runlane.formats.otel_attributes import span_error, span_fields
from runlane.formats.otel_rows import carried_row
from runlane.formats.outcomes import missing_end
from runlane.formats.rows import Records, Row, other
from runlane.formats.spans import nanosecond_times, settle, span_row
from runlane.formats.values import Record, count, first, mapping, objects, string

#: Marks a line of a file that holds all that has come of its traces, as those of `runlane serve --otlp` do.
WHOLE_TRACES = "runlaneWholeTraces"

_KNOWS_REMOTE, _IS_REMOTE = 0x100, 0x200
_CALLED_KINDS = (2, 5, "SPAN_KIND_SERVER", "SPAN_KIND_CONSUMER")
_BASE64_ID = re.compile(r"[A-Za-z0-9+/]{11}=|[A-Za-z0-9+/]{22}==")


def translate(records: Records, path: str) -> Iterator[Row]:
    spans, roots, is_received = [], _Roots(), False
    for line, record in records:
        batches = first(otlp_request(record), "resourceSpans", "resource_spans", "batches")
        is_received |= WHOLE_TRACES in record
        if not isinstance(batches, list):
            yield other(record, line)
        for batch in objects(batches):
            service = string(plain_attributes(mapping(batch, "resource").get("attributes")).get("service.name"))
            for scope in objects(first(batch, "scopeSpans", "scope_spans", "instrumentationLibrarySpans")):
                for span in objects(scope.get("spans")):
                    if is_received:
                        roots.add(span)
                    attributes = plain_attributes(span.get("attributes"))
                    if own := carried_row(attributes, span.get("traceId"), span.get("spanId"), line):
                        yield own
                    else:
                        spans.append(_span(span, attributes, service, line))
    yield from settle(spans, _service_of if is_received else None)
    yield from roots.missing(spans)


def _service_of(span: Row) -> str:
    """The receiver names a file for a moment. As a lane, that name would tell two runs of one program apart."""
    return (span.get("service") or "").removeprefix("unknown_service:") or "spans"


class _Roots:
    """A span is sent as it ends, so a trace whose root has not come is still going, or was killed."""

    def __init__(self) -> None:
        self._rooted: set[object] = set()
        self._ids: set[tuple[object, object]] = set()
        self._local_parents: set[tuple[object, object]] = set()

    def add(self, span: Record) -> None:
        trace, parent = hex_id(span.get("traceId")), hex_id(span.get("parentSpanId"))
        self._ids.add((trace, hex_id(span.get("spanId"))))
        flags = count(span.get("flags")) or 0
        if parent is None:
            self._rooted.add(trace)
        # The caller in another process may send its spans elsewhere.
        elif not (flags & _IS_REMOTE if flags & _KNOWS_REMOTE else span.get("kind") in _CALLED_KINDS):
            self._local_parents.add((trace, parent))

    def missing(self, spans: list[Row]) -> Iterator[Row]:
        """A row for each trace that has no root, beside its last span."""
        waiting = {trace for trace, _ in self._local_parents - self._ids} - self._rooted
        for trace, last in {span["run_id"]: span for span in spans if span.get("run_id") in waiting}.items():
            beside = {key: last.get(key) for key in ("started_at", "lane")}
            yield missing_end("its root span has not come yet", last["source_line"], run_id=trace, **beside)


def _span(span: Record, attributes: Record, service: str | None, line: int) -> Row:
    status = mapping(span, "status")
    events = [
        (str(event.get("name")), plain_attributes(event.get("attributes"))) for event in objects(span.get("events"))
    ]
    failed = status.get("code") in (2, "2", "STATUS_CODE_ERROR", "ERROR")
    start, end = (first(span, f"{edge}TimeUnixNano", f"{edge}_time_unix_nano") for edge in ("start", "end"))
    return span_row(
        span_fields(string(span.get("name")) or "span", attributes, events),
        hex_id(first(span, "traceId", "trace_id")),
        hex_id(first(span, "spanId", "span_id")),
        hex_id(first(span, "parentSpanId", "parent_span_id")),
        line,
        **nanosecond_times(start, end),
        error=span_error(string(status.get("message")), attributes, events) if failed else None,
        service=service,
    )


def hex_id(value: object) -> str | None:
    """An id in lower-case hex. The specification asks for hex, but protobuf's own JSON writes base64."""
    text = string(value) or ""
    text = binascii.a2b_base64(text).hex() if _BASE64_ID.fullmatch(text) else text.lower()
    return text if text.strip("0") else None


def plain_attributes(pairs: object) -> Record:
    """A list of OTLP's keys and wrapped values, as a dict of plain values."""
    return {str(pair.get("key")): _value(pair.get("value")) for pair in objects(pairs)}


def _value(wrapped: object) -> Any:
    for kind, value in mapping(wrapped).items():
        if kind.startswith("array"):
            return list(map(_value, objects(mapping(value).get("values"))))
        if kind.startswith("kvlist"):
            return plain_attributes(mapping(value).get("values"))
        if kind.startswith("int") and isinstance(value, str) and re.fullmatch(r"-?\d{1,20}", value):
            return int(value)
        return value
    return None
