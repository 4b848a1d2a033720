"""Requests in OTLP's binary encoding, and replies in either encoding."""

import math
from base64 import b64encode
from collections.abc import Iterable
from typing import Any

from google.protobuf import json_format
from google.protobuf.message import DecodeError
from opentelemetry.proto.collector.logs.v1 import logs_service_pb2 as logs
from opentelemetry.proto.collector.metrics.v1 import metrics_service_pb2 as metrics
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2 as traces

from runlane.serve.otlp.request import KeyValue, OtlpSpan, Refusal, ResourceSpans

#: The request and the response of each signal, and the field of the response that counts what was not stored.
_SIGNALS: dict[str, tuple[Any, Any, str]] = {
    "traces": (traces.ExportTraceServiceRequest, traces.ExportTraceServiceResponse, "rejected_spans"),
    "metrics": (metrics.ExportMetricsServiceRequest, metrics.ExportMetricsServiceResponse, "rejected_data_points"),
    "logs": (logs.ExportLogsServiceRequest, logs.ExportLogsServiceResponse, "rejected_log_records"),
}


def spans_from_protobuf(body: bytes) -> list[ResourceSpans]:
    """Protobuf's own `MessageToDict` would take more time than all else that a span needs, and spells ids wrongly."""
    return [
        {
            "resource": {"attributes": _pairs(batch.resource.attributes)},
            "scopeSpans": [
                {
                    "scope": {
                        "name": each.scope.name,
                        "version": each.scope.version,
                        "attributes": _pairs(each.scope.attributes),
                    },
                    "spans": list(map(_span, each.spans)),
                }
                for each in batch.scope_spans
            ],
        }
        for batch in _request("traces", body, is_json=False).resource_spans
    ]


def count_items(signal: str, body: bytes, is_json: bool) -> int:
    """How many log records, or data points, a request for "logs" or "metrics" holds."""
    request = _request(signal, body, is_json)
    if signal == "logs":
        return sum(len(scope.log_records) for batch in request.resource_logs for scope in batch.scope_logs)
    found = (metric for batch in request.resource_metrics for scope in batch.scope_metrics for metric in scope.metrics)
    return sum(len(getattr(metric, kind).data_points) for metric in found if (kind := metric.WhichOneof("data")))


def success(signal: str, rejected: int, why: str, is_json: bool) -> bytes:
    """The reply to a request that was taken, all but `rejected` items."""
    _, response, count = _SIGNALS[signal]
    reply = response(partial_success={count: rejected, "error_message": why} if rejected else None)
    body: bytes = json_format.MessageToJson(reply, indent=None).encode() if is_json else reply.SerializeToString()
    return body


def status(message: str) -> bytes:
    """A google.rpc.Status. Its class is in another package, and its message has the same field number as this one."""
    body: bytes = traces.ExportTracePartialSuccess(error_message=message).SerializeToString()
    return body


def _request(signal: str, body: bytes, is_json: bool) -> Any:
    kind = _SIGNALS[signal][0]
    try:
        return json_format.Parse(body, kind(), ignore_unknown_fields=True) if is_json else kind.FromString(body)
    except (DecodeError, json_format.ParseError, UnicodeDecodeError) as error:
        raise Refusal(400, f"the body is not an {kind.__name__} in {'JSON' if is_json else 'protobuf'}") from error


def _span(span: Any) -> OtlpSpan:
    found: OtlpSpan = {
        "traceId": span.trace_id.hex(),
        "spanId": span.span_id.hex(),
        "parentSpanId": span.parent_span_id.hex(),
        "flags": span.flags,
        "name": span.name,
        "kind": span.kind,
        "startTimeUnixNano": str(span.start_time_unix_nano),
        "endTimeUnixNano": str(span.end_time_unix_nano),
        "attributes": _pairs(span.attributes),
    }
    if span.events:
        found["events"] = [
            {"name": event.name, "timeUnixNano": str(event.time_unix_nano), "attributes": _pairs(event.attributes)}
            for event in span.events
        ]
    if span.links:
        found["links"] = [
            {"traceId": link.trace_id.hex(), "spanId": link.span_id.hex(), "attributes": _pairs(link.attributes)}
            for link in span.links
        ]
    if (ending := span.status).code:
        found["status"] = {"code": ending.code, "message": ending.message}
    return found


def _pairs(attributes: Iterable[Any]) -> list[KeyValue]:
    return [{"key": each.key, "value": _value(each.value)} for each in attributes]


def _value(value: Any) -> dict[str, Any]:
    match value.WhichOneof("value"):
        case "string_value":
            return {"stringValue": value.string_value}
        case "int_value":
            return {"intValue": str(value.int_value)}
        case "double_value":
            number = value.double_value
            spelled = "NaN" if math.isnan(number) else "Infinity" if number > 0 else "-Infinity"
            return {"doubleValue": number if math.isfinite(number) else spelled}
        case "bool_value":
            return {"boolValue": value.bool_value}
        case "array_value":
            return {"arrayValue": {"values": list(map(_value, value.array_value.values))}}
        case "kvlist_value":
            return {"kvlistValue": {"values": _pairs(value.kvlist_value.values)}}
        case "bytes_value":
            return {"bytesValue": b64encode(value.bytes_value).decode()}
    return {}
