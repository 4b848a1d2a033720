"""What each of two runs took in money, tokens, calls and time, and which steps account for the difference."""

from collections import defaultdict
from collections.abc import Iterable
from math import fsum

import msgspec

from runlane.compare.content import DiffOptions
from runlane.compare.load import ComparedRun
from runlane.model import rules
from runlane.model.columns import TOKEN_COUNTS
from runlane.model.times import MS
from runlane.model.totals import add_up
from runlane.run import timing
from runlane.run.table import RunTable
from runlane.run.totals import totals_by_shape

MEASURES = ("cost_usd", "estimated_usd", "tokens", "calls", "time_ms")
_MOST_NAMED = 5


class Expense(msgspec.Struct):
    """None stands for a figure that the log does not hold."""

    cost_usd: float | None = None
    estimated_usd: float | None = None
    tokens: int | None = None
    calls: int | None = 0
    #: For a run, from its first start to its last end. For a step, its self time.
    time_ms: float | None = None
    unpriced_calls: int = 0
    #: The sum of the steps' self times, which exceeds the wall time where they overlap.
    steps_ms: float | None = None


class Contribution(msgspec.Struct):
    """By how much the steps of one name changed a measure."""

    name: str
    change: float


def expenses(run: ComparedRun) -> tuple[Expense, dict[str, Expense]]:
    """The expense of a run's selected rows, and that of its steps of each name."""
    table = run.table
    rows_of: dict[str, list[int]] = defaultdict(list)
    for step in run.tree.walk():
        if step.row is not None and table.selected[step.row]:
            rows_of[step.name].append(step.row)
    by_name = {name: _expense(table, rows) for name, rows in rows_of.items()}
    for name, rows in rows_of.items():
        times = [ms for row in rows if (ms := timing.self_ms(table, row)) is not None]
        by_name[name].time_ms = fsum(times) if times else None

    total = _expense(table, table.selected_rows())
    times = [each.time_ms for each in by_name.values() if each.time_ms is not None]
    total.steps_ms = fsum(times) if times else None
    total.time_ms = timing.wall_ms(table.sessions)
    if table.has_selection and total.time_ms is not None:
        bounds = timing.bounds(table, table.selected_rows())
        total.time_ms = bounds and (bounds[1] - bounds[0]) / MS
    if run.header:
        # A snapshot holds only its calls, and not even those if it ignores what makes a row a call.
        is_blind = any(map(DiffOptions(run.header.ignore).ignores, ("kind", "model", "status")))
        total = Expense(calls=None if is_blind else total.calls)
    return total, by_name


def _expense(table: RunTable, rows: Iterable[int]) -> Expense:
    """The money, tokens and calls of some rows."""
    parts = totals_by_shape(table, rows)
    total = add_up(parts.values())
    spending = [shape for shape in parts if rules.spend(shape.kind, shape.status) == "spent"]
    return Expense(
        cost_usd=total.cost_usd if any(shape.has_cost for shape in spending) else None,
        estimated_usd=total.estimated_usd or None,
        tokens=sum(getattr(total, name) for name in TOKEN_COUNTS) if any(each.has_tokens for each in parts) else None,
        calls=total.calls,
        unpriced_calls=total.unpriced_calls,
    )


def contributions(measure: str, old: dict[str, Expense], new: dict[str, Expense]) -> list[Contribution]:
    """The names whose steps changed `measure` most, largest first."""
    before, after = ({name: getattr(each, measure) or 0 for name, each in side.items()} for side in (old, new))
    changes = {name: round(after.get(name, 0) - before.get(name, 0), 10) for name in before | after}
    largest = sorted(changes, key=lambda name: -abs(changes[name]))[:_MOST_NAMED]
    return [Contribution(name, changes[name]) for name in largest if changes[name]]
