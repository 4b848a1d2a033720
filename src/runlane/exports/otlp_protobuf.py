"""OTLP's binary encoding, through the official classes. Importing this needs the `otel` extra."""

import json
import re
from functools import cache
from typing import Any

from google.protobuf.message import DecodeError
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import (
    ExportTracePartialSuccess,
    ExportTraceServiceRequest,
    ExportTraceServiceResponse,
)

# OTLP/JSON spells ids in hex, and 64-bit numbers as text.
_FROM_TEXT: dict[str, Any] = {
    **dict.fromkeys(("traceId", "spanId", "parentSpanId"), bytes.fromhex),
    **dict.fromkeys(("startTimeUnixNano", "endTimeUnixNano", "intValue"), int),
}


def encode_request(json_request: bytes) -> bytes:
    """The same request as protobuf."""
    body: bytes = ExportTraceServiceRequest(**json.loads(json_request, object_hook=_fields)).SerializeToString()
    return body


def decode_reply(body: bytes, is_success: bool) -> dict[str, Any]:
    """A collector's reply as OTLP/JSON would have it, or nothing if `body` is no such reply."""
    try:
        if is_success:
            partial = ExportTraceServiceResponse.FromString(body).partial_success
            return {"partialSuccess": {"rejectedSpans": partial.rejected_spans, "errorMessage": partial.error_message}}
        # A refusal is a google.rpc.Status, whose class is in another package. Its first two fields are as these.
        return {"message": ExportTracePartialSuccess.FromString(body).error_message}
    except DecodeError:
        return {}


def _fields(spelled: dict[str, Any]) -> dict[str, Any]:
    return {_field_name(key): _FROM_TEXT[key](value) if key in _FROM_TEXT else value for key, value in spelled.items()}


@cache
def _field_name(json_name: str) -> str:
    return re.sub("[A-Z]", r"_\g<0>", json_name).lower()
