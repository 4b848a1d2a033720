"""Makes one run of a capture and the traces that its program exported, in which each call counts once."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from xxhash import xxh3_64_intdigest

from runlane.engine.cache.parts import Part
from runlane.engine.open.edits import Edits
from runlane.engine.open.inputs import Inputs
from runlane.engine.scan.blocks import Log
from runlane.model import rules
from runlane.model.aliases import WIRE
from runlane.model.calls import arguments, call_digest
from runlane.model.event import Rows
from runlane.model.loose import mapping, string

_OTHER, _WHOLE_RUN, _MODEL_CALL, _TOOL_CALL = range(4)
_NO_TOOL: dict[str, object] = {"kind": "span", "tool": None}


class _Step(NamedTuple):
    place: int
    role: int
    #: The capture's run id, or the trace's id.
    session: str | None
    id: str | None
    parent_id: str | None
    start: int | None
    end: int | None
    #: Digests of a tool's name, of that with its arguments, and of a model's response id. 0 where there is none.
    tool: int
    call: int
    response: int
    #: The span that was open when a captured request was made.
    in_span: str | None
    is_failed: bool
    #: A captured tool call that an exception or a death ended, so that its process may name it as the cause.
    is_cut_off: bool
    has_spend: bool


_Placed = tuple[Log, _Step]


def joining_edits(inputs: Inputs) -> dict[Log, Edits]:
    """For captures' logs and logs of spans: the edits that join them, as the span processor would have."""
    captures: dict[str | None, list[_Placed]] = defaultdict(list)
    traces: dict[str | None, list[_Placed]] = defaultdict(list)
    for log, block, steps in inputs.kept(Part("captures and traces", _steps, list[_Step])):
        for step in steps:
            placed = log, step._replace(place=log.position(block.number, step.place))
            (captures if log.is_recorded else traces)[step.session].append(placed)
    spans = [span for trace in traces.values() for _, span in trace if span.id]
    by_id, by_response = {span.id: span for span in spans}, defaultdict(list)
    for span in spans:
        by_response[span.response].append(span)

    edits: dict[Log, Edits] = defaultdict(dict)
    for captured in captures.values():
        around: set[_Step] = set()
        for call in (step for _, step in captured if step.role == _MODEL_CALL):
            # A replay repeats the response ids of its recording.
            around.update(span for span in by_response[call.response or -1] if _overlap(span, call))
            around.update([by_id[call.in_span]] if call.in_span in by_id else ())
        traced = [each for trace in sorted({span.session for span in around}, key=str) for each in traces[trace]]
        changes = *_links(captured, traced), *_retold(traced, around), *_tools_once(captured, traced)
        for (log, step), change in changes:
            before = edits[log].get(step.place, {})
            edits[log][step.place] = None if change is None or before is None else before | change
    return edits


_Changes = Iterator[tuple[_Placed, dict[str, object] | None]]


def _links(captured: Sequence[_Placed], traced: Sequence[_Placed]) -> _Changes:
    """A trace goes under the step of the whole run, unless the capture began inside the trace."""
    root = next((each for each in captured if each[1].role == _WHOLE_RUN), None)
    if root is None:
        return
    ids = {span.id for _, span in traced if span.id}
    for log, span in traced:
        if span.id and span.parent_id not in ids:
            if (span.start or 0) >= (root[1].start or 0):
                yield (log, span), {"parent_span_id": root[1].id}
            elif root[1].parent_id is None:
                yield root, {"parent_span_id": span.id}


def _retold(traced: Sequence[_Placed], around: set[_Step]) -> _Changes:
    """What spans say of captured requests, which no equal tokens show to be a repeat."""
    ids = {span.id for span in around}
    for log, span in traced:
        if span.role == _MODEL_CALL and not span.has_spend and span in around:
            yield (log, span), {"kind": "span", "model": None}
        elif span.role == _TOOL_CALL and span.id is None and span.parent_id in ids:
            yield (log, span), None  # it was read from the model's reply, as the captured one was


def _tools_once(captured: Sequence[_Placed], traced: Sequence[_Placed]) -> _Changes:
    """A tool's span takes the place of the call that the wire showed, unless that tells more of a failure."""
    waiting: dict[int, list[_Placed]] = defaultdict(list)
    for each in sorted(captured, key=lambda each: each[1].start or 0):
        if each[1].role == _TOOL_CALL:
            waiting[each[1].tool].append(each)
    spans = sorted((each for each in traced if each[1].role == _TOOL_CALL), key=lambda each: each[1].start or 0)
    replaced = {}
    for log, span in spans:
        calls = waiting[span.tool]
        if span.id is None or not (fitting := [each for each in calls if _overlap(span, each[1])]):
            continue
        calls.remove(found := next((each for each in fitting if each[1].call == span.call), fitting[0]))
        if found[1].is_cut_off or (found[1].is_failed and not span.is_failed):
            yield (log, span), _NO_TOOL
            yield found, {"parent_span_id": span.id}
        else:
            replaced[found[1].id] = span.id
            yield found, None
    for log, step in captured:
        if step.parent_id in replaced:
            yield (log, step), {"parent_span_id": replaced[step.parent_id]}


def _overlap(one: _Step, other: _Step) -> bool:
    if one.start is None or one.end is None or other.start is None or other.end is None:
        return False
    return one.start <= other.end and other.start <= one.end


def _steps(rows: Rows) -> list[_Step]:
    """Every span, and of a recorder's rows those that a capture wrote."""
    found = []
    wires, inferred, unanswered = rows.field(WIRE), rows.field("time_inferred"), rows.field("unanswered")
    responses, lines = rows.field("response_id"), rows.field("source_line")
    for row, kind in enumerate(rows.kind):
        is_captured = wires[row] is not None or bool(inferred[row])
        is_root = lines[row] is None and (kind, rows.name[row]) == ("span", "run")
        if not is_root and is_captured != (lines[row] is None):
            continue
        role = _WHOLE_RUN if is_root else {"model_call": _MODEL_CALL, "tool_call": _TOOL_CALL}.get(kind, _OTHER)
        tool, status = rows.tool[row] if role == _TOOL_CALL else None, rows.status[row]
        step = _Step(
            *(rows.places[row], role, rows.session[row], rows.id[row], rows.parent[row]),
            *(rows.start_ns[row], rows.end_ns[row]),
            tool=_digest(tool),
            call=call_digest(tool, arguments(rows.args[row])) if tool else 0,
            response=_digest(string(responses[row])),
            in_span=string(mapping(wires[row]).get("in_span")),
            is_failed=status == rules.ERROR,
            is_cut_off=bool(tool) and status != rules.OK and not unanswered[row] and rows.output[row] is None,
            has_spend=bool(rows.input_tokens[row] or rows.output_tokens[row] or rows.cost_usd[row]),
        )
        found.append(step)
    return found


def _digest(text: str | None) -> int:
    return xxh3_64_intdigest(text.encode(errors="replace")) if text else 0
