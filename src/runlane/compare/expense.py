"""What each of two runs took in money, tokens, calls and time, and which steps account for the difference."""

from collections import defaultdict
from itertools import chain
from math import fsum
from operator import attrgetter

import msgspec

from runlane.compare.content import Terms
from runlane.compare.load import Side
from runlane.model.columns import TOKEN_COUNTS
from runlane.model.event import Rows
from runlane.model.totals import money
from runlane.model.values import pick
from runlane.run.forest_sessions import span_ms

MEASURES = ("cost_usd", "estimated_usd", "tokens", "calls", "time_ms")
_MOST_NAMED = 5


class Expense(msgspec.Struct):
    """None stands for a figure that the log does not hold."""

    cost_usd: float | None = None
    estimated_usd: float | None = None
    tokens: int | None = None
    calls: int | None = 0
    #: For a run, from its first start to its last end. For a step, the time that no step under it covers.
    time_ms: float | None = None
    unpriced_calls: int = 0
    #: The sum of the steps' own times, which exceeds the wall time where they overlap.
    steps_ms: float | None = None


class Share(msgspec.Struct):
    """By how much the steps of one name changed a measure."""

    name: str
    change: float


def expenses(side: Side) -> tuple[Expense, dict[str, Expense]]:
    """The run's, and that of the steps of each name."""
    members: dict[tuple[str, Rows], list[int]] = defaultdict(list)
    covered: dict[str, float] = defaultdict(float)
    for step in side.run.walk():
        if (event := step.event) is not None and step.is_selected:
            members[step.name, event.rows].append(event.index)
            if step.covered_ms:
                covered[step.name] += step.covered_ms
    by_name: dict[str, Expense] = defaultdict(Expense)
    total = Expense()
    for (name, rows), indices in members.items():
        for measure, concept in _SOURCES:
            if (column := getattr(rows, concept)) is rows.nothing or (side.header and measure != "calls"):
                continue
            if stated := [value for value in pick(column, indices) if value is not None]:
                amount = fsum(stated) if measure.endswith(("usd", "ms")) else sum(stated)
                for expense in (by_name[name], total):
                    setattr(expense, measure, (getattr(expense, measure) or 0) + amount)
    for name, ms in covered.items():
        by_name[name].time_ms = (by_name[name].time_ms or 0) - ms
    total.cost_usd, total.estimated_usd = (usd and money(usd) for usd in (total.cost_usd, total.estimated_usd))
    total.steps_ms = total.time_ms and total.time_ms - fsum(covered.values())
    total.time_ms = wall_ms(side)
    # These decide whether a row is a call.
    if side.header and any(map(Terms(side.header.ignore).ignores, ("kind", "model", "status"))):
        total.calls = None
    return total, by_name


_SOURCES = (
    *(("cost_usd", "cost_usd"), ("estimated_usd", "estimated_usd"), ("unpriced_calls", "unpriced")),
    *(("calls", "is_call"), ("time_ms", "duration_ms"), *(("tokens", name) for name in TOKEN_COUNTS)),
)


def wall_ms(side: Side) -> float | None:
    if side.selected is None:
        starts, ends = (list(chain(*map(attrgetter(edge), side.blocks))) for edge in ("start_ns", "end_ns"))
    else:
        starts, ends = [event.start_ns for event in side.selected], [event.end_ns for event in side.selected]
    if has_untimed := None in starts:
        starts, ends = ([time for time in times if time is not None] for times in (starts, ends))
    return span_ms(min(starts, default=None), max(ends, default=None), [has_untimed])


def shares(measure: str, old: dict[str, Expense], new: dict[str, Expense]) -> list[Share]:
    """The names whose steps changed `measure` most, largest first."""
    nothing = Expense()
    changes = {
        name: round(
            (getattr(new.get(name, nothing), measure) or 0) - (getattr(old.get(name, nothing), measure) or 0), 10
        )
        for name in {**old, **new}
    }
    largest = sorted(changes, key=lambda name: -abs(changes[name]))[:_MOST_NAMED]
    return [Share(name, changes[name]) for name in largest if changes[name]]
