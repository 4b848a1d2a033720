"""An export request, in the shape of OTLP/JSON, whichever way it was encoded. Other fields are dropped."""

import zlib
from gzip import GzipFile
from io import BytesIO
from typing import Any, TypedDict

import msgspec

from runlane.model import jsontext

#: For a body as it is sent, and again once it is decompressed. Python's SDK sends up to this size.
MOST_BYTES = 64 << 20


class Refusal(Exception):
    """A request of which nothing is stored, with its HTTP status."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status, self.message = status, message


class KeyValue(TypedDict, total=False):
    key: str
    value: dict[str, Any]


class SpanEvent(TypedDict, total=False):
    name: str
    timeUnixNano: int | float | str
    attributes: list[KeyValue]


class SpanLink(TypedDict, total=False):
    traceId: str
    spanId: str
    attributes: list[KeyValue]


class SpanStatus(TypedDict, total=False):
    code: int | str
    message: str


class OtlpSpan(TypedDict, total=False):
    traceId: str
    spanId: str
    parentSpanId: str
    flags: int | str
    name: str
    kind: int | str
    startTimeUnixNano: int | float | str
    endTimeUnixNano: int | float | str
    attributes: list[KeyValue]
    events: list[SpanEvent]
    links: list[SpanLink]
    status: SpanStatus


class Emitter(TypedDict, total=False):
    """A resource, or an instrumentation scope."""

    name: str
    version: str
    attributes: list[KeyValue]


class ScopeSpans(TypedDict, total=False):
    scope: Emitter
    spans: list[OtlpSpan]


class ResourceSpans(TypedDict, total=False):
    """A field of the type None is refused. To drop it as unknown would acknowledge its spans and store none."""

    resource: Emitter
    scopeSpans: list[ScopeSpans]
    scope_spans: None
    instrumentationLibrarySpans: None


class _Export(TypedDict, total=False):
    resourceSpans: list[ResourceSpans]
    resource_spans: None


def too_large() -> Refusal:
    limit = f"the limit of {MOST_BYTES >> 20} MiB, compressed or not"
    return Refusal(413, f"the request is larger than {limit}; lower OTEL_BSP_MAX_EXPORT_BATCH_SIZE")


def decompressed(body: bytes, encoding: str) -> bytes:
    """A request's body without its `Content-Encoding`."""
    if encoding in ("", "identity"):
        return body
    if encoding != "gzip":
        raise Refusal(415, "the only Content-Encoding that runlane takes is gzip")
    try:
        data = GzipFile(fileobj=BytesIO(body)).read(MOST_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise Refusal(400, "the body is not whole gzip") from error
    if len(data) > MOST_BYTES:
        raise too_large()
    return data


def spans_from_json(body: bytes) -> list[ResourceSpans]:
    if jsontext.is_too_deep(body):
        raise Refusal(400, f"the body nests deeper than the limit of {jsontext.NESTING_LIMIT} levels")
    try:
        return msgspec.json.decode(body, type=_Export).get("resourceSpans", [])
    except ValueError:
        pass
    # Protobuf's JSON allows null for any field, and JavaScript writes half a character where it has cut a text.
    try:
        request = _without_nulls(jsontext.parse(jsontext.strict_form(body)))
        return msgspec.convert(request, _Export).get("resourceSpans", [])
    except (ValueError, RecursionError) as error:
        raise Refusal(400, f"the body is not an ExportTraceServiceRequest in JSON: {error}") from error


def _without_nulls(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_nulls(item) for key, item in value.items() if item is not None}
    return list(map(_without_nulls, value)) if isinstance(value, list) else value
