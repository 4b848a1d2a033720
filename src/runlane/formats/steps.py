"""A run as one object, with its steps in a `steps` list. The steps keep their fields, and may have steps too."""

from collections.abc import Iterator

from runlane.formats.detect import is_ours, lists_objects
from runlane.formats.rows import Records, Row, known, reported_cost, unchanged
from runlane.formats.values import Record, first, identifier, string

_KIND_KEYS = ("kind", "event", "type", "step")
_COST_KEYS = ("usd", "cost_usd", "cost", "price_usd")
_TOKEN_KEYS = (
    "usage",
    "input_tokens",
    "output_tokens",
    "cache_read_tokens",
    "cache_write_tokens",
    "prompt_tokens",
    "completion_tokens",
)


def translate(records: Records, path: str) -> Iterator[Row]:
    for position, (line, record) in enumerate(records, 1):
        if is_ours(record) or not lists_objects(record.get("steps")):
            yield unchanged(record, line)
            continue
        session = identifier(first(record, "session_id", "run_id", "trace_id", "session", "id")) or f"run-{position}"
        shared = known(run_id=session, lane=string(record.get("lane")), source_line=line)
        run, *steps = rows = _flatten(record, f"run-{position}", shared)
        yield from rows
        yield from reported_cost(run, steps, line)


def _flatten(step: Record, place: str, shared: Row) -> list[Row]:
    """The step, then everything under it. `place` is its id if it has none."""
    own = {**shared, **step, "span_id": identifier(step.get("span_id")) or place}
    own["source_line"] = shared["source_line"]
    kind, name = string(first(step, *_KIND_KEYS)), string(step.get("name"))
    if not lists_objects(step.get("steps")):
        if kind is None and (model := string(first(step, "model", "model_name"))):
            own |= {"kind": "model_call", "name": name or model}
        elif kind is None and (tool := string(first(step, "tool", "tool_name", "function", "name"))):
            own |= {"kind": "tool_call", "tool": tool}
        return [own]

    below = []
    for position, child in enumerate(own.pop("steps"), 1):
        below += _flatten(child, f"{place}.{position}", shared | {"parent_span_id": own["span_id"]})
    if not any(key in step for key in ("tool", "tool_name", "function")):
        own |= {"kind": "span", "name": name or kind or "run"}
    # A figure on both a parent and its steps is their total, which must not be added to them.
    for keys in (_COST_KEYS, _TOKEN_KEYS):
        if any(child.get(key) is not None for child in below for key in keys):
            own |= {f"total_{key}": own.pop(key) for key in keys if key in own}
    return [own, *below]
