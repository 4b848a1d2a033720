"""What the exports of tracing back ends share: each says in its own fields what a span's attributes would."""

from collections.abc import Iterator
from typing import Any

from runlane.formats.otel_attributes import Events, span_fields
from runlane.formats.outcomes import missing_end
from runlane.formats.rows import Row, known
from runlane.formats.spans import settle
from runlane.formats.values import Record, elapsed_ms, instant, non_negative
from runlane.model.columns import TOKEN_COUNTS

NOT_ENDED = "this trace had not ended when it was exported"
_ROLE = "openinference.span.kind"


def exported_fields(
    name: str, role: str | None, attributes: Record, given: Any, output: Any, events: Events = ()
) -> Row:
    """As `span_fields`, for a span that its back end calls an `llm`, a `tool`, an `agent` or a `chain`."""
    stated = known(**{_ROLE: role, "input.value": given, "output.value": output})
    fields = span_fields(name, stated | attributes, events)
    rest = {key: value for key, value in fields.pop("attributes", {}).items() if key not in stated}
    return fields | known(attributes=rest or None)


def account(fields: Row, model: str | None, used: Row, cost: object) -> None:
    """Give a model call what the back end has worked out for it. On other spans, those figures are sums."""
    if fields["kind"] != "model_call":
        return
    if model and fields["model"] == "unknown":
        fields["name"] = fields["model"] = model
    if any(used.values()):
        for name in TOKEN_COUNTS:
            fields.pop(name, None)
        fields |= used
    fields |= known(cost_usd=non_negative(cost) or None)


def utc_times(start: object, end: object) -> Row:
    """`started_at` and `duration_ms`, from times that are in UTC even where they do not say so."""
    began, ended = _in_utc(start), _in_utc(end)
    return known(started_at=began, duration_ms=elapsed_ms(began, ended))


def _in_utc(time: object) -> str | float | None:
    if isinstance(time, str) and ":" in time and not any(sign in time[10:] for sign in "Z+-"):
        return f"{time}Z"
    return instant(time)


def settled(spans: list[Row], notes: list[Row]) -> Iterator[Row]:
    """The rows of a whole export, with `notes` on its traces, such as scores.

    A trace whose root was exported before it ended has no known outcome.
    """
    roots: dict[object, Row] = {}
    for span in settle(spans):
        yield span
        if "parent_span_id" not in span:
            roots[span.get("run_id")] = span
            if "started_at" in span and "duration_ms" not in span and "error" not in span:
                yield missing_end(NOT_ENDED, span["source_line"]) | _place(span)
    # A score lies at the start, so that it is not taken for work that went on after a failure.
    yield from (note | _place(roots.get(note.get("run_id"), {})) for note in notes)


def _place(root: Row) -> Row:
    return {key: root[key] for key in ("run_id", "lane", "started_at") if key in root}
