"""Which rows repeat a model's response that another log has counted, as when a step and a span both record it."""

from collections import defaultdict
from typing import NamedTuple

from runlane.engine.open.inputs import Inputs
from runlane.engine.scan.blocks import Log
from runlane.messages.rows import is_unique_id
from runlane.model.aliases import WIRE
from runlane.model.event import Rows


class _Response(NamedTuple):
    place: int
    response_id: str | None
    span_id: str | None
    parent_id: str | None
    #: The whole input, and the output.
    tokens: tuple[int, int]
    #: Of the rows for one response, the least is kept: one with a cost, and then the innermost.
    rank: tuple[bool, float]
    #: It was captured on the wire, so it is a request of its own even if a provider repeats its ids.
    is_captured: bool


def repeated_responses(inputs: Inputs) -> dict[Log, list[int]]:
    """The positions of the rows whose tokens a row of another log holds too."""
    calls = [
        (log, call._replace(place=log.position(block.number, call.place)))
        for log, block, found in inputs.scan(_calls)
        for call in found
    ]
    by_span = {call.span_id: (log, call) for log, call in calls if call.span_id}
    alike: dict[tuple[object, ...], list[tuple[Log, _Response]]] = defaultdict(list)
    for log, call in calls:
        if call.response_id is None or not (is_unique_id(call.response_id) or call.span_id):
            continue
        key = call.response_id, call.tokens, None if is_unique_id(call.response_id) else call.span_id
        alike[key].append((log, call))
        # A step that was given the usage by hand has no response id, but the span inside it does.
        around = by_span.get(call.parent_id or "")
        if around and around[1].tokens == call.tokens and around[1].response_id in (None, call.response_id):
            alike[key].append(around)
    repeats: dict[Log, set[int]] = defaultdict(set)
    for group in alike.values():
        kept, _ = min(group, key=lambda member: (not member[1].is_captured, member[1].rank))
        for log, call in group:
            if log is not kept and not call.is_captured:
                repeats[log].add(call.place)
    return {log: sorted(places) for log, places in repeats.items()}


def _calls(rows: Rows) -> list[_Response]:
    ids, wires = rows.field("response_id"), rows.field(WIRE)
    inputs = rows.input_tokens, rows.cache_read_tokens, rows.cache_write_tokens
    return [
        _Response(
            rows.places[row],
            ids[row] if isinstance(ids[row], str) else None,
            rows.id[row],
            rows.parent[row],
            (sum(column[row] or 0 for column in inputs), output_tokens),
            (rows.cost_usd[row] is None, rows.duration_ms[row] or 0),
            bool(wires[row]),
        )
        for row, output_tokens in enumerate(rows.output_tokens)
        if output_tokens and rows.model[row]
    ]
