"""Rules for formats that are trees of spans: nothing counts twice, and an agent inside another gets a lane."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

from msgspec import Struct

from runlane.formats.otel_attributes import ending_fields, requested_calls
from runlane.formats.otel_rows import RUN_VERDICT
from runlane.formats.rows import Row, known, tool_call
from runlane.formats.values import count, elapsed_ms, string

_TOKENS = ("input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens")
_RECENT_RESPONSES = 4096
#: How the OpenAI Agents SDK begins the error of an agent's span, when the agent raises to its caller.
_AGENT_RAISED = ("Error in agent run", "Max turns exceeded", "Guardrail tripwire triggered")


def span_row(fields: Row, trace: str | None, span: str | None, parent: str | None, line: int, **more: Any) -> Row:
    more |= ending_fields(more.pop("error", None))
    row = fields | known(run_id=trace, span_id=span, parent_span_id=parent, **more)
    # An exporter that retries sends a span twice.
    return row | known(call_key=span and f"{trace} {span} {row.get('started_at')}", source_line=line)


def nanosecond_times(start: object, end: object) -> Row:
    began, ended = count(start), count(end)
    if not began:
        return {}
    # A number below 1e18 would be taken for a coarser unit.
    times: Row = {"started_at": began if began >= 10**18 else began / 1e9}
    return times | known(duration_ms=(ended - began) / 1e6 if ended and ended >= began else None)


def settle(spans: list[Row], lane_of: Callable[[Row], str] | None = None) -> Iterator[Row]:
    """Takes the spans of a whole file, since a parent may come anywhere in it.

    `lane_of` gives the lane of a span that is in no inner agent. By default that is its file's.
    """
    spans = [span for span in spans if RUN_VERDICT not in span.get("attributes", ())]
    spans = list({span.get("call_key", index): span for index, span in enumerate(spans)}.values())
    by_id = {(span.get("run_id"), span["span_id"]): span for span in spans if "span_id" in span}
    children: dict[int, list[Row]] = defaultdict(list)
    downwards: list[Row] = []
    for span in spans:
        parent = by_id.get((span.get("run_id"), span.get("parent_span_id")))
        (downwards if parent is None else children[id(parent)]).append(span)

    in_agent = {id(span) for span in downwards if "agent" in span}
    for span in downwards:  # grows as it goes
        for child in children[id(span)]:
            nested = id(span) in in_agent
            lane = child["agent"] if nested and "agent" in child else span.get("lane")
            child |= known(lane=child.get("lane") or lane)
            if nested or "agent" in child:
                in_agent.add(id(child))
            downwards.append(child)

    if lane_of:
        for span in spans:
            span["lane"] = span.get("lane") or lane_of(span)

    _fail_silent_wrappers(downwards, children)

    inner: dict[int, Inside] = {}
    for span in reversed(downwards):
        inner[id(span)] = count_once(span, [inner.pop(id(child)) for child in children[id(span)]])

    for siblings in (*children.values(), [span for span in spans if "parent_span_id" not in span]):
        _count_siblings_once(siblings)

    responses = Responses()
    has_tools = any(span["kind"] == "tool_call" for span in spans)
    for span in spans:
        responses.count_once(span, span.get("started_at"), span.get("duration_ms", 0))
        yield span
        if span["kind"] == "model_call" and not has_tools:  # where only the model is traced, its replies tell of tools
            yield from _requested(span)


def _fail_silent_wrappers(downwards: list[Row], children: dict[int, list[Row]]) -> None:
    """The OpenAI Agents SDK puts no error on a turn, a task or a workflow, though an agent raised in them."""

    def last_inside(span: Row) -> Row:
        start = span.get("started_at")
        return max(children[id(span)], key=lambda child: elapsed_ms(start, child.get("started_at")) or 0, default={})

    def is_silent(span: Row) -> bool:
        return span.get("kind") == "span" and not ("error" in span or "status" in span)

    def is_instrumented(span: Row) -> bool:
        return "openinference.span.kind" in span.get("attributes", ())

    if not any(_ends_agent(span) for span in downwards):
        return
    for span in reversed(downwards):
        last = last_inside(span)
        if _ends_agent(span) and is_silent(last):
            errors = (each.get("error", "") for each in children[id(last)])
            last |= known(error=next((error for error in errors if error and "(non-fatal)" not in error), None))
        # A span of the program's own, around the SDK's, does say how it ended.
        elif is_silent(span) and _ends_agent(last) and is_instrumented(span) == is_instrumented(last):
            span["error"] = last["error"]


def _ends_agent(span: Row) -> bool:
    return span.get("kind") == "span" and str(span.get("error")).startswith(_AGENT_RAISED)


def _count_siblings_once(siblings: list[Row]) -> None:
    """Some frameworks put an agent's span, with the total of its model calls, beside those and not around them."""
    calls = [span for span in siblings if span["kind"] == "model_call" and "agent" not in span]
    for agent in (span for span in siblings if calls and "agent" in span and _has_tokens(span)):
        start, length = agent.get("started_at"), agent.get("duration_ms", 0)
        during = [
            c for c in calls if c.get("run_id") == agent.get("run_id") and _within(c.get("started_at"), start, length)
        ]
        response = agent.get("attributes", {}).get("gen_ai.response.id")
        is_named = response is not None and any(call.get("response_id") == response for call in during)
        if is_named or _token_sum(during) == _token_sum([agent]):
            agent["kind"] = "span"
            agent.pop("model", None)
            counted = (*_TOKENS, *(["cost_usd"] if any("cost_usd" in call for call in during) else ()))
            agent |= {f"total_{name}": agent.pop(name) for name in counted if name in agent}
            for call in during if "cost_usd" in agent else ():
                call["priced_in_total"] = True


def _token_sum(spans: list[Row]) -> int:
    return sum(span.get(name, 0) for span in spans for name in _TOKENS)


class Responses:
    """An SDK's own span and an instrumentation's may both report a response, with neither the other's parent."""

    def __init__(self) -> None:
        # The attributes' names, start and duration, by response id and output tokens.
        self._seen: dict[tuple[str, object], tuple[int, object, float]] = {}

    def count_once(self, span: Row, start: object, duration_ms: float) -> None:
        attributes = span.get("attributes", {})
        response = string(span.get("response_id"))
        if not (response and span["kind"] == "model_call" and _has_tokens(span)):
            return
        key, tracer = (response, span.get("output_tokens")), hash(frozenset(attributes))
        other_tracer, other_start, other_ms = self._seen.get(key, (tracer, None, 0))
        # Mock servers and some proxies give every response one id, so the tracers and times must bear it out.
        if tracer != other_tracer and (
            _within(start, other_start, other_ms) or _within(other_start, start, duration_ms)
        ):
            span["kind"] = "span"
            span |= {f"total_{name}": span.pop(name) for name in (*_TOKENS, "cost_usd") if name in span}
            return
        self._seen[key] = tracer, start, duration_ms
        if len(self._seen) > _RECENT_RESPONSES:
            del self._seen[next(iter(self._seen))]


def _within(time: object, start: object, duration_ms: float) -> bool:
    return (elapsed := elapsed_ms(start, time)) is not None and elapsed < duration_ms


class Inside(Struct):
    """What a span and those below it have counted."""

    tokens: bool
    cost: bool
    #: The model calls that lie behind no tool call, and the tool that the span is a call of.
    model_calls: list[Row]
    tool: str | None


def count_once(span: Row, below: list[Inside]) -> Inside:
    """Stacked instrumentations report one call on nested spans, and a parent may restate its children's total."""
    calls = [call for inside in below for call in inside.model_calls]
    tokens_below, cost_below = any(inside.tokens for inside in below), any(inside.cost for inside in below)
    if span["kind"] == "model_call":
        if not any(map(_has_tokens, calls)) and _has_tokens(span):
            for call in calls:
                call["kind"] = "span"
            calls, tokens_below, cost_below = [], False, any("cost_usd" in call for call in calls)
        if len(calls) == 1:
            _hand_down(span, calls[0])
        span["kind"], calls = ("span", calls) if calls else ("model_call", [span])
    elif span["kind"] == "tool_call" and len(below) == 1 and below[0].tool == span["tool"]:
        span["kind"] = "span"
    elif span["kind"] == "span" and "model" in span and _has_tokens(span) and not (calls or tokens_below):
        # An agent whose model calls are not traced stands for them, or their tokens would have no price.
        span["kind"], calls = "model_call", [span]
    for key in (*(_TOKENS if tokens_below else ()), *(["cost_usd"] if cost_below else ())):
        if key in span:
            span[f"total_{key}"] = span.pop(key)
    if span["kind"] == "span" and tokens_below:  # views would show the model in place of the span's own name
        span.pop("model", None)
    return Inside(
        tokens=_has_tokens(span) or any(inside.tokens for inside in below),
        cost=any("cost_usd" in row for row in (span, *calls[:1])) or any(inside.cost for inside in below),
        model_calls=[] if "tool" in span else calls,
        tool=span.get("tool"),
    )


def _has_tokens(span: Row) -> bool:
    return any(span.get(key) for key in _TOKENS)


def _hand_down(wrapper: Row, call: Row) -> None:
    """Give a call what only the span around it knew."""
    if call["model"] == "unknown":
        call["name"] = call["model"] = wrapper["model"]
    if "cost_usd" in wrapper and "cost_usd" not in call:
        call["cost_usd"] = wrapper.pop("cost_usd")


def _requested(call: Row) -> Iterator[Row]:
    for index, asked in enumerate(requested_calls(call)):
        yield tool_call(
            asked.name,
            call["source_line"],
            args=asked.for_a_row,
            msg="asked for by the model; not traced",
            parent_span_id=call.get("span_id"),
            call_key=call.get("call_key") and f"{call['call_key']} {index}",
            **{key: call.get(key) for key in ("run_id", "lane")},
        )
