"""Which model calls another row accounts for: a span in another log, or a later step that states their spend."""

from array import array
from collections import defaultdict
from collections.abc import Iterable
from itertools import compress
from typing import NamedTuple

from xxhash import xxh3_64_intdigest

from runlane.engine.cache.packing import Ints
from runlane.engine.cache.parts import Part
from runlane.engine.open.edits import NO_CALL, Edits
from runlane.engine.open.inputs import Inputs
from runlane.engine.scan.blocks import Log
from runlane.messages.rows import is_unique_id
from runlane.model import rules
from runlane.model.aliases import CAPTURED, PAYS_FOR, STANDS_FOR, WIRE
from runlane.model.event import Rows
from runlane.model.loose import mapping, string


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
    #: Its cost is that of another row's tokens.
    pays: bool


class _Payments(NamedTuple):
    """The ids of the rows that a block's rows account for, and the id, response id and place of each of its calls."""

    paid_for: list[str]
    counted_for: list[str]
    calls: list[tuple[str | None, str, int]]
    #: By the id of a step, the captured calls whose tokens it repeats.
    stands_for: dict[str, list[str]]
    #: The place of each row that has an id, and a digest of that id.
    places: Ints
    ids: Ints


class _Replays(NamedTuple):
    #: The ids of a block's captured calls, of the steps around them and of their responses.
    replayed: list[str]
    sent: list[str]
    #: The place of each row that pays for calls, and their ids.
    payers: list[tuple[int, list[str]]]


def repeated_responses(inputs: Inputs) -> dict[Log, dict[int, bool]]:
    """The positions of the rows whose tokens a row of another log holds too, and whether each pays for that row."""
    calls = [
        (log, call._replace(place=log.position(block.number, call.place)))
        for log, block, found in inputs.kept(Part("responses", _calls, list[_Response]))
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
    repeats: dict[Log, dict[int, bool]] = defaultdict(dict)
    for group in alike.values():
        kept, stays = min(group, key=lambda member: (not member[1].is_captured, member[1].rank))
        for log, call in group:
            if log is not kept and not call.is_captured:
                repeats[log][call.place] = call.pays and stays.is_captured
    return repeats


def accounted_rows(inputs: Inputs) -> dict[Log, Edits]:
    """By position, the fields to change in the rows whose cost or tokens a later row states.

    A call that is paid for gets no estimate, in any log that holds its response.
    """
    blocks = list(inputs.kept(_PAYMENTS))
    counted = {span_id for _, _, found in blocks for span_id in found.counted_for}
    span_ids = {span_id for _, _, found in blocks for span_id in found.paid_for}
    calls = [(log, block, call) for log, block, found in blocks for call in found.calls]
    call_ids = {span_id for _, _, (span_id, _, _) in calls}
    for step_id, captured in (each for _, _, found in blocks for each in found.stands_for.items()):
        if call_ids.issuperset(captured):
            counted.add(step_id)
            span_ids.update(captured if step_id in span_ids else ())
    responses = {response for _, _, (span_id, response, _) in calls if span_id in span_ids and is_unique_id(response)}
    changes: dict[Log, Edits] = defaultdict(dict)
    for log, block, (span_id, response, place) in calls:
        if span_id in span_ids or response in responses:
            changes[log][log.position(block.number, place)] = {"priced_in_total": True}
    wanted = set(_digests(counted))
    for log, block, found in blocks if wanted else ():
        for place in compress(found.places, map(wanted.__contains__, found.ids)):
            changes[log][log.position(block.number, place)] = NO_CALL
    return changes


def payers_of_replayed(inputs: Inputs) -> dict[Log, dict[int, list[str]]]:
    """By position, the rows that state the cost of calls of which any was replayed, with the ids of those that were.

    Such a cost was not spent in full. The other calls are left to be priced from their tokens.
    """
    blocks = list(inputs.kept(Part("replays", _replays, _Replays)))
    replayed = {key for _, _, found in blocks for key in found.replayed}
    if not replayed:
        return {}
    sent = {key for _, _, found in blocks for key in found.sent}
    for _, _, (_, _, calls, stands_for, *_) in inputs.kept(_PAYMENTS):  # the program's own rows for the same calls
        replayed |= {each for each, response, _ in calls if each and is_unique_id(response) and response in replayed}
        replayed |= {span_id for span_id, captured in stands_for.items() if not replayed.isdisjoint(captured)}
        sent |= {span_id for span_id, captured in stands_for.items() if not sent.isdisjoint(captured)}
    payers: dict[Log, dict[int, list[str]]] = defaultdict(dict)
    for log, block, found in blocks:
        for place, paid_for in found.payers:
            if not replayed.isdisjoint(paid_for):
                free = [each for each in paid_for if each in replayed and each not in sent]
                payers[log][log.position(block.number, place)] = free
    return payers


def _replays(rows: Rows) -> _Replays:
    paying = zip(rows.places, rows.field(PAYS_FOR))
    found = _Replays([], [], [(place, list(map(str, ids))) for place, ids in paying if ids and type(ids) is list])
    is_captured = map(any, zip(rows.field(WIRE), rows.field(CAPTURED)))
    ids = zip(rows.id, rows.parent, rows.field("response_id"))
    calls = compress(zip(ids, rows.field("replayed"), rows.model, rows.status), is_captured)
    for keys, is_replayed, model, status in calls:
        if model and status in (rules.OK, rules.CANCELLED):  # nobody pays for a refused try, or for counting tokens
            (found.replayed if is_replayed else found.sent).extend(key for key in keys if isinstance(key, str))
    return found


def _payments(rows: Rows) -> _Payments:
    calls = compress(zip(rows.id, map(str, rows.field("response_id")), rows.places), rows.model)
    standing = zip(rows.id, rows.field(STANDS_FOR))
    stands_for = {span_id: list(map(str, ids)) for span_id, ids in standing if span_id and type(ids) is list}
    return _Payments(
        rows.paid_for,
        rows.counted_for,
        list(calls),
        stands_for,
        array("i", compress(rows.places, rows.id)),
        _digests(rows.id),
    )


_PAYMENTS = Part("payments", _payments, _Payments)


def _digests(ids: Iterable[str | None]) -> Ints:
    return array("Q", [xxh3_64_intdigest(each.encode(errors="replace")) for each in ids if each])


def _calls(rows: Rows) -> list[_Response]:
    ids, wires, marks = rows.field("response_id"), rows.field(WIRE), rows.field(CAPTURED)
    paid_for = rows.field(PAYS_FOR)
    inputs = rows.input_tokens, rows.cache_read_tokens, rows.cache_write_tokens
    return [
        _Response(
            rows.places[row],
            ids[row] if isinstance(ids[row], str) else None,
            rows.id[row],
            string(mapping(wires[row]).get("in_span")) or rows.parent[row],
            (sum(column[row] or 0 for column in inputs), output_tokens),
            (rows.cost_usd[row] is None, rows.duration_ms[row] or 0),
            bool(wires[row] or marks[row]),
            bool(paid_for[row]),
        )
        for row, output_tokens in enumerate(rows.output_tokens)
        if output_tokens and rows.model[row]
    ]
