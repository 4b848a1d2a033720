"""Reads exported spans with the official protobuf classes."""

import base64
import json

import pytest


def official():
    return pytest.importorskip("opentelemetry.proto.collector.trace.v1.trace_service_pb2")


def parsed_spans(body):
    """The spans of one request, JSON or binary, as the official protobuf classes read them."""
    request = official().ExportTraceServiceRequest()
    from google.protobuf.json_format import ParseDict

    def as_protobuf_json(fields):
        # That parser is laxer than OTLP/JSON about names and enums, and takes ids for base64.
        assert not any("_" in key for key in fields)
        assert all(type(fields[key]) is int for key in ("kind", "code") if key in fields)
        ids = {key: base64.b64encode(bytes.fromhex(fields[key])).decode() for key in fields if key.endswith("Id")}
        return fields | ids

    if body[:1] in ("{", b"{"):
        ParseDict(json.loads(body, object_hook=as_protobuf_json), request)
    else:
        request.ParseFromString(body)
    spans = [span for each in request.resource_spans for scope in each.scope_spans for span in scope.spans]
    assert all((len(span.trace_id), len(span.span_id)) == (16, 8) for span in spans)
    return spans


def attributes(span):
    return {pair.key: getattr(pair.value, pair.value.WhichOneof("value")) for pair in span.attributes}
