"""OTLP/JSON: a span for each row and a trace for each tree, described in the GenAI conventions."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import Any

from xxhash import xxh3_64_hexdigest, xxh3_128_hexdigest

import runlane
from runlane.exports.timeline import Placed
from runlane.formats.otel_rows import row_attributes
from runlane.model import aliases, jsontext
from runlane.model.event import Event
from runlane.model.names import event_title
from runlane.model.times import SECOND
from runlane.run.forest import Node

# Below the defaults of the Collector's receivers, of gRPC behind them, and of nginx in front.
_BATCH_BYTES = 1_000_000
_SPAN_ID, _TRACE_ID = re.compile(r"(?!0{16})[0-9a-f]{16}"), re.compile(r"(?!0{32})[0-9a-f]{32}")
_INTERNAL, _CLIENT, _STATUS_ERROR = 1, 3, 2
_OWN = ("lane", "kind", "status", "attempted_usd", "estimated_usd")


def batches(steps: Sequence[Placed]) -> Iterator[tuple[bytes, int]]:
    """Export requests of one line each, with how many spans each holds. There is always one."""
    resource = {"attributes": _pairs({"service.name": os.environ.get("OTEL_SERVICE_NAME") or "runlane"})}
    scope = {"name": "runlane", "version": runlane.__version__}
    opening = b'{"resourceSpans":[{"resource":%b,"scopeSpans":[{"scope":%b,"spans":['
    opening %= jsontext.encode(resource), jsontext.encode(scope)
    for spans in _grouped(map(jsontext.encode, _spans(steps)), _BATCH_BYTES - len(opening)):
        yield b"%b%b]}]}]}\n" % (opening, b",".join(spans)), len(spans)


def _grouped(spans: Iterable[bytes], room: int) -> Iterator[list[bytes]]:
    group: list[bytes] = []
    size = 0
    for span in spans:
        if group and size + len(span) > room:
            yield group
            group, size = [], 0
        group.append(span)
        size += len(span) + 1
    yield group


def _spans(steps: Sequence[Placed]) -> Iterator[dict[str, Any]]:
    trace_id, ids = cache(_trace_id), _span_ids(steps)
    for step in steps:
        event, above = step.event, step.node.parent
        name, operation = _operation(event)
        span: dict[str, Any] = {"traceId": trace_id(step.root), "spanId": ids[step]}
        if step.parent:
            span["parentSpanId"] = ids[step.parent]
        elif above and above.missing_id:
            known = _SPAN_ID.fullmatch(above.missing_id)
            span["parentSpanId"] = above.missing_id if known else xxh3_64_hexdigest(jsontext.encode(above.missing_id))
        span |= {
            "name": name,
            "kind": _CLIENT if operation == "chat" else _INTERNAL,
            "startTimeUnixNano": str(step.start_ns),
            "endTimeUnixNano": str(step.end_ns),
            "attributes": _pairs(_attributes(event, operation)),
        }
        if event.failed:
            span["status"] = {"code": _STATUS_ERROR, "message": event.error or event.status}
        yield span


def _trace_id(root: Node) -> str:
    """Ids follow from the rows, so that exporting a run again makes no second trace of it."""
    session = root.session
    if session.id and _TRACE_ID.fullmatch(session.id):
        return session.id
    return xxh3_128_hexdigest(jsontext.encode([session.lane, session.id, session.ordinal, str(session.start_ns)]))


def _span_ids(steps: Sequence[Placed]) -> dict[Placed, str]:
    """A row keeps its id if that has the right form and is not taken."""
    ids, seen = {}, Counter[str]()
    for step in steps:
        event = step.event
        own = event.id
        if not (own and _SPAN_ID.fullmatch(own)):
            own = xxh3_64_hexdigest(jsontext.encode([event.lane, event.session, own]) + (b"" if own else event.raw))
        ids[step] = xxh3_64_hexdigest(f"{own} {seen[own]}".encode()) if own in seen else own
        seen[own] += 1
    return ids


def _operation(event: Event) -> tuple[str, str | None]:
    """The span's name, and its GenAI operation if it is a call."""
    if not event.is_call:
        return event_title(event), None
    if event.model and event.kind != "tool_call":
        return f"chat {event.model}", "chat"
    return f"execute_tool {event.tool or event.model}", "execute_tool"


def _attributes(event: Event, operation: str | None) -> dict[str, Any]:
    inputs = [event.input_tokens, event.cache_read_tokens, event.cache_write_tokens]
    attributes = {
        "gen_ai.operation.name": operation,
        "gen_ai.conversation.id": event.session,
        "gen_ai.tool.name": event.tool,
        "gen_ai.request.model": event.model,
        # The conventions count cached tokens as input.
        "gen_ai.usage.input_tokens": None if inputs == [None] * 3 else min(sum(filter(None, inputs)), 2**63 - 1),
        "gen_ai.usage.output_tokens": event.output_tokens,
        "gen_ai.usage.cache_read.input_tokens": event.cache_read_tokens,
        "gen_ai.usage.cache_creation.input_tokens": event.cache_write_tokens,
        "gen_ai.usage.cost": event.cost_usd,
        "error.type": event.status if event.failed else None,
        **{f"runlane.{name}": getattr(event, name) for name in _OWN},
    }
    is_tool = operation == "execute_tool"
    content = ("gen_ai.tool.call.arguments", "gen_ai.tool.call.result") if is_tool else ("input.value", "output.value")
    return attributes | row_attributes(_self_contained(event), content)


def _self_contained(event: Event) -> dict[str, Any]:
    """The row, changed to mean the same without its file's name, this machine's zone and the flags it was read with."""
    row, reading, time = event.row | {"lane": event.lane}, event.rows.reading, event.time_ns
    if time is not None:
        # A number below 1e18 would be taken for a coarser unit than nanoseconds.
        row["started_at" if event.is_step else "ts"] = time if time >= 10**18 else time / SECOND
    pins = (reading.session_key, aliases.SESSION, event.session), (reading.parent_key, aliases.PARENT, event.parent)
    for pinned, usual, value in pins:
        if pinned:
            row = {key: each for key, each in row.items() if key not in usual} | {usual[0]: value}
    return row


def _pairs(attributes: dict[str, Any]) -> list[dict[str, Any]]:
    return [{"key": key, "value": _typed(value)} for key, value in attributes.items() if value is not None]


def _typed(value: str | float) -> dict[str, Any]:
    if isinstance(value, str):
        return {"stringValue": value}
    return {"intValue": str(value)} if isinstance(value, int) else {"doubleValue": value}
