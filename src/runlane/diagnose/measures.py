"""A run's cost, tokens, calls and length, each with whether the log shows all of it."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from math import fsum
from typing import NamedTuple

from runlane.diagnose.diagnosis import Run
from runlane.model import figures, rules
from runlane.model.columns import TOKEN_COUNTS
from runlane.model.totals import Totals, money
from runlane.run.sessions import Session
from runlane.run.shape import Shape
from runlane.run.table import RunTable
from runlane.run.totals import disputes

UNTIMED = "its rows lack times, or its clocks disagree"
UNCLOSED = "a session never closed"
NOTHING_CAPTURED = "nothing was captured of a command, which may use a client that runlane does not see"
_ROUNDING_USD = 1e-6


class Measure(NamedTuple):
    #: As much as the log shows.
    seen: int | float
    #: Why there may be more, if so.
    gap: str | None = None
    is_estimate: bool = False

    @property
    def whole(self) -> float | None:
        return None if self.gap else self.seen


def cost(run: Run) -> Measure:
    """In USD: what was logged, what is estimated from tokens, and what sessions report beyond their rows."""
    total = run.totals
    spent = money(total.cost_usd + total.estimated_usd + unitemised_usd(run.table, run.sessions))
    parts = run.totals_by_shape
    if unpriced := total.unpriced_calls + sum(parts[shape].events for shape in uncounted_shapes(parts)):
        return Measure(spent, figures.count(unpriced, "unpriced call"), bool(total.estimated_usd))
    gap = _unfinished(run) if is_metered(run) else "no row states a cost or tokens"
    return Measure(spent, gap, bool(total.estimated_usd))


def spending(totals: Totals, costs: Sequence[Measure]) -> list[str]:
    """What some runs spent, as phrases. `totals` are those of their rows, and `costs` has the `cost` of each."""
    phrases = figures.spending(totals)
    beyond = money(fsum(each.seen for each in costs) - totals.cost_usd - totals.estimated_usd)
    if beyond > _ROUNDING_USD:
        phrases.append(f"{figures.usd(beyond)} in no step")
    if phrases and not totals.unpriced_calls and any(each.gap for each in costs):
        phrases[0] = f"at least {phrases[0]}"
    return phrases


def tokens(run: Run) -> Measure:
    """All that models read and wrote, cached or not."""
    counted, shapes = sum(getattr(run.totals, name) for name in TOKEN_COUNTS), run.totals_by_shape
    if not any(shape.has_tokens for shape in shapes):
        return Measure(0, "no row states tokens")
    # Some formats give one total in place of each call's tokens.
    has_total = any(shape.has_tokens and not shape.is_call for shape in shapes)
    answered = (shape for shape in shapes if shape.is_model_call and shape.status == rules.OK and not shape.is_reused)
    if not has_total and not all(shape.has_tokens for shape in answered):
        return Measure(counted, "a model call states no tokens")
    for dispute in disputes(run.table, run.sessions).values():
        if any(dispute.reported.get(name, 0) > getattr(dispute.totals, name) for name in TOKEN_COUNTS):
            return Measure(counted, "a session reports more tokens than its rows hold")
    return Measure(counted, _unfinished(run))


def calls(run: Run) -> Measure:
    if any(session.lacks_model_calls for session in run.sessions):
        return Measure(run.totals.calls, "a log lists no model calls")
    return Measure(run.totals.calls, NOTHING_CAPTURED if saw_nothing(run) else _unfinished(run))


def length(run: Run) -> Measure:
    """In milliseconds."""
    if run.wall_ms is None:
        return Measure(0, UNTIMED)
    return Measure(run.wall_ms, _unfinished(run))


#: Under their keys in JSON.
MEASURES: dict[str, Callable[[Run], Measure]] = {"cost_usd": cost, "tokens": tokens, "calls": calls, "wall_ms": length}


def saw_nothing(run: Run) -> bool:
    """Whether the run is a captured command with no step inside, as one that is not Python is."""
    steps = [shape for session in run.sessions for shape in session.shapes if not shape.is_ending]
    return bool(steps) and all(shape.is_whole_run for shape in steps)


def replayed_calls(table: RunTable, rows: Iterable[int], parts: Mapping[Shape, Totals]) -> int:
    """How many of `rows`, whose totals are `parts`, are model calls that a recording answered."""
    # Such a call states a cost of 0, so few rows have to be read.
    free = {shape for shape, part in parts.items() if shape.is_recorded and shape.has_cost and not part.cost_usd}
    free = {shape for shape in free if shape.is_model_call}
    found = table.text.blocks(row for row in rows if table.shapes[row] in free) if free else ()
    return sum(sum(map(bool, block.field("replayed"))) for _, block in found)


def is_metered(run: Run) -> bool:
    return any(shape.has_cost or shape.has_tokens for session in run.sessions for shape in session.shapes)


def unitemised_usd(table: RunTable, sessions: Sequence[Session]) -> float:
    """What sessions say that they spent beyond their rows."""
    return money(fsum(each.unitemised_usd for row, each in disputes(table, sessions).items() if table.selected[row]))


def uncounted_shapes(parts: Mapping[Shape, Totals]) -> dict[Shape, str]:
    """The shapes of the rows that cost something and yet count as neither priced nor unpriced, with the reason."""
    found = {}
    for shape, part in parts.items():
        if shape.has_unusable_cost and not shape.unpriced:
            found[shape] = "its cost is not a number"
        elif (part.input_tokens or part.output_tokens) and shape.model is None and not shape.has_cost:
            found[shape] = "has tokens, but neither a model nor a cost"
    return found


def _unfinished(run: Run) -> str | None:
    if run.running:
        return "it is still running"
    if run.is_incomplete:
        return "rows are missing or were not understood"
    return UNCLOSED if run.unclosed else None
