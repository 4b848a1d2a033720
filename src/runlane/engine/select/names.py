"""What a name in `--where` or `--by` stands for."""

from runlane.model.columns import TOKEN_COUNTS, Columns
from runlane.model.values import Column, overlay

#: Always the concept, under whichever key a row spells it.
CONCEPTS = ("lane", "session", "kind", "tool", "model", "status", "day")
#: The row's own field of that name, and on a row without one, this concept.
MEASURES = {
    **{name: name for name in ("duration_ms", "error", "text", "output", "id", "parent", *TOKEN_COUNTS)},
    "cost": "amount_usd",
    "cost_usd": "amount_usd",
    "duration": "duration_ms",
}


def values_of(rows: Columns, name: str) -> Column:
    """The column for a concept or a dotted field. A leading dot always means the field."""
    if name in CONCEPTS:
        concept: Column = getattr(rows, name)
        return concept
    own = rows.field(name.removeprefix("."))
    if name not in MEASURES or (own is not rows.nothing and (all(own) or None not in own)):
        return own
    return overlay(own, getattr(rows, MEASURES[name]))


def is_field(name: str) -> bool:
    return name not in CONCEPTS and name not in MEASURES
