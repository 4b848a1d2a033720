"""The names and the times that occur in a block, which show that a selection has no row there."""

import msgspec

from runlane.engine.cache.packing import has_sentence
from runlane.engine.select.conditions import All, Between, Compare, Condition, Either, Failed, Grep, Like
from runlane.engine.select.selection import NAMED
from runlane.model.event import Rows
from runlane.model.rules import FAILED

_MOST_NAMES = 1024

#: The values of each of `NAMED`, less the concepts that have too many, or sentences, or an unusable one.
Names = dict[str, list[str]]


class BlockTimes(msgspec.Struct, array_like=True, gc=False):
    """Each is None if no row has a time."""

    #: The earliest time, but for the rows that hold only a writer's mark.
    start: int | None
    #: The earliest and the latest time of any row.
    edges: tuple[int, int] | None


def names_in(rows: Rows) -> Names:
    parts = [each.unnoticed() for each in (rows, rows.origin.mark_rows) if each is not None]
    found = {}
    for concept in NAMED:
        columns = [column for part in parts if (column := getattr(part, concept)) is not part.nothing]
        names = set().union(*columns) - {None}
        if len(names) <= _MOST_NAMES and not has_sentence(names - {rows.origin.lane}):
            found[concept] = list(names)
    return {} if any(part.unusable for part in parts) else found


def span_of(rows: Rows) -> BlockTimes:
    times = rows.time_ns if all(rows.time_ns) else [time for time in rows.time_ns if time is not None]
    ends = [min(times), max(times)] if times else []
    start = ends[0] if ends else None
    if (marks := rows.origin.mark_rows) is not None:
        ends += [time for time in marks.time_ns if time is not None]
    return BlockTimes(start, (min(ends), max(ends)) if ends else None)


def can_narrow(condition: Condition) -> bool:
    """Whether outlines may rule a block out. Any other test could meet an unusable value there, and give a notice."""
    tests = list(condition.parts())
    if not all(isinstance(t, (Like, Failed, Between, Grep)) or _names_one(t) for t in tests):
        return False
    return not all(isinstance(test, Grep) for test in tests)


def may_match(condition: Condition, names: Names, span: BlockTimes | None) -> bool:
    """False only if no row of a block with these outlines meets `condition`."""
    if isinstance(condition, All):
        combine = any if isinstance(condition, Either) else all
        return combine(may_match(term, names, span) for term in condition.terms)
    if isinstance(condition, Between) and span:
        return condition.overlaps(span.edges)
    if isinstance(condition, Failed) and "status" in names:
        return any(status in FAILED for status in names["status"])
    if isinstance(condition, Like) and condition.name in names:
        return condition.fits_any(names[condition.name])
    if isinstance(condition, Compare) and _names_one(condition) and condition.name in names:
        return condition.value in names[condition.name]
    return True


def _names_one(test: Condition) -> bool:
    return isinstance(test, Compare) and test.name in NAMED and test.operator == "=" and isinstance(test.value, str)
