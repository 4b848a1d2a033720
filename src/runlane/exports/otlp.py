"""OTLP/JSON: a span for each row and a trace for each tree, described in the GenAI conventions."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

import msgspec
from xxhash import xxh3_64_hexdigest, xxh3_128_hexdigest

import runlane
from runlane.exports.timeline import TimedRows
from runlane.formats.otel_rows import row_attributes
from runlane.model import aliases, endings, jsontext
from runlane.model.event import Event
from runlane.model.names import event_name, event_title
from runlane.model.times import SECOND
from runlane.run import tree
from runlane.run.parents import NO_ROW
from runlane.run.sessions import Session
from runlane.run.sharing import Sharing

# Below the defaults of the Collector's receivers, of gRPC behind them, and of nginx in front.
_BATCH_BYTES = 1_000_000
_SPAN_ID, _TRACE_ID = re.compile(r"(?!0{16})[0-9a-f]{16}"), re.compile(r"(?!0{32})[0-9a-f]{32}")
_INTERNAL, _CLIENT, _STATUS_ERROR = 1, 3, 2
_OWN = ("lane", "kind", "status", "attempted_usd", "estimated_usd")


def batches(timed: TimedRows) -> Iterator[tuple[bytes, int]]:
    """Export requests of one line each, with how many spans each holds. There is always one."""
    resource = {"attributes": _pairs({"service.name": os.environ.get("OTEL_SERVICE_NAME") or "runlane"})}
    scope = {"name": "runlane", "version": runlane.__version__}
    opening = b'{"resourceSpans":[{"resource":%b,"scopeSpans":[{"scope":%b,"spans":['
    opening %= jsontext.encode(resource), jsontext.encode(scope)
    for spans in _grouped(map(jsontext.encode, _spans(timed)), _BATCH_BYTES - len(opening)):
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


def _spans(timed: TimedRows) -> Iterator[dict[str, Any]]:
    table, sharing, trace_ids, taken = timed.table, timed.sharing, _trace_ids(timed), Counter[str]()
    ends = {each.mark.writer: msgspec.structs.replace(each.mark, alone=False) for each in table.writers}
    # A child can come before its parent, and a parent that is not selected still has its id.
    parents = table.in_time_order(sorted({table.parents[row] for row in timed.rows} - {NO_ROW}))
    parent_ids = {row: _span_id(event, taken) for row, event in zip(parents, timed.events(parents))}
    for row, event in zip(timed.rows, timed.events(timed.rows)):
        (name, operation), (start, end), parent = _operation(event), timed.interval(row), table.parents[row]
        span: dict[str, Any] = {"traceId": trace_ids[row], "spanId": parent_ids.get(row) or _span_id(event, taken)}
        carried = _self_contained(event)
        # The row that tells how a writer ended is no span, so the row that promised it carries what it says.
        if endings.KEY in carried and (mark := endings.parse_mark(carried[endings.KEY])) and mark.writer in ends:
            carried[endings.KEY] = sharing.value(msgspec.to_builtins(ends[mark.writer]))
        if parent != NO_ROW:
            span["parentSpanId"] = parent_ids[parent]
        elif row in table.missing_parents:
            lost = sharing.name(table.missing_parents[row])
            span["parentSpanId"] = lost if _SPAN_ID.fullmatch(lost) else xxh3_64_hexdigest(jsontext.encode(lost))
        # Steps with no ids are nested by the order of their rows, which an export does not keep.
        if row in parent_ids and not event.id:
            carried["span_id"] = span["spanId"]
        if parent != NO_ROW and not event.parent and table.selected[parent]:
            carried["parent_span_id"] = span["parentSpanId"]
        span |= {
            "name": name,
            "kind": _CLIENT if operation == "chat" else _INTERNAL,
            "startTimeUnixNano": str(start),
            "endTimeUnixNano": str(end),
            "attributes": _pairs(_attributes(event, operation, carried)),
        }
        if event.failed:
            span["status"] = {"code": _STATUS_ERROR, "message": event.error or event.status}
        yield span


def _trace_ids(timed: TimedRows) -> dict[int | tree.Node, str]:
    """For each selected row, the id of the tree that it is in."""
    found = {}
    for place, depth in tree.walk(timed.table, tree.selected_with_ancestors(timed.table)):
        if depth == 0 and isinstance(place, tree.Node):
            trace_id = _trace_id(place.session, timed.sharing)
        found[place] = trace_id
    return found


def _trace_id(session: Session, sharing: Sharing) -> str:
    """Ids follow from the rows, so that exporting a run again makes no second trace of it."""
    own = session.id and sharing.name(session.id)
    if own and _TRACE_ID.fullmatch(own):
        return own
    return xxh3_128_hexdigest(jsontext.encode([sharing.name(session.lane), own, session.ordinal, str(session.start)]))


def _span_id(event: Event, taken: Counter[str]) -> str:
    """A row keeps its id if that has the right form and is not `taken`, to which it is then added."""
    own = event.id
    if not (own and _SPAN_ID.fullmatch(own)):
        own = xxh3_64_hexdigest(jsontext.encode([event.lane, event.session, own]) + (b"" if own else event.raw))
    earlier = taken.get(own, 0)
    taken[own] = earlier + 1
    return xxh3_64_hexdigest(f"{own} {earlier}".encode()) if earlier else own


def _operation(event: Event) -> tuple[str, str | None]:
    """The span's name, and its GenAI operation if it is a call."""
    if not event.is_call:
        return event_title(event), None
    operation = "chat" if event.model and event.kind != "tool_call" else "execute_tool"
    return f"{operation} {event_name(event)}", operation


def _attributes(event: Event, operation: str | None, row: dict[str, Any]) -> dict[str, Any]:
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
    return attributes | row_attributes(row, content)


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
