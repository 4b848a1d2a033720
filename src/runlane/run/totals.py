"""What any set of a table's rows adds up to."""

from array import array
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from math import fsum
from typing import NamedTuple, TypeVar

from runlane.model import rules
from runlane.model.columns import TOKEN_COUNTS
from runlane.model.totals import Totals, add_up, money, totals_of_alike
from runlane.model.values import pick
from runlane.run.sessions import Session
from runlane.run.shape import Shape
from runlane.run.table import RunTable

K = TypeVar("K")

_CENT_DUST = 1e-6


class Dispute(NamedTuple):
    """A session whose closing row reports another cost than its rows add up to."""

    row: int
    reported_usd: float
    totals: Totals

    @property
    def unitemised_usd(self) -> float:
        """What the session spent that no row accounts for."""
        return max(0.0, money(self.reported_usd - self.totals.cost_usd - self.totals.estimated_usd))


def totals(table: RunTable, rows: Iterable[int]) -> Totals:
    return add_up(totals_by_shape(table, rows).values())


def totals_by_shape(table: RunTable, rows: Iterable[int]) -> dict[Shape, Totals]:
    """The totals of `rows`, in parts that `regrouped` can add up by any name."""
    alike: dict[Shape, array[int]] = defaultdict(partial(array, "i"))
    shapes = table.shapes
    for row in rows:
        alike[shapes[row]].append(row)
    return {shape: _totals_of(table, shape, members) for shape, members in alike.items()}


def regrouped(parts: Mapping[Shape, Totals], key: Callable[[Shape], K | None]) -> dict[K, Totals]:
    """The totals for each value of `key`. Shapes for which it gives None are left out."""
    groups = defaultdict(list)
    for shape, part in parts.items():
        if (value := key(shape)) is not None:
            groups[value].append(part)
    return {value: add_up(members) for value, members in groups.items()}


def reported_usd(table: RunTable, session: Session) -> float | None:
    """What a session's closing rows say that it cost. A session that was opened again has several."""
    closings = {shape for shape in session.shapes if shape.kind == rules.CLOSING and shape.has_cost}
    if not closings:
        return None
    return money(fsum(table.figure("amount_usd", row) for row in session.rows if table.shapes[row] in closings))


def dispute(table: RunTable, session: Session) -> Dispute | None:
    if (reported := reported_usd(table, session)) is None or session.ending is None:
        return None
    added = totals(table, session.rows)
    return Dispute(session.ending, reported, added) if abs(reported - added.cost_usd) > _CENT_DUST else None


def _totals_of(table: RunTable, shape: Shape, rows: "array[int]") -> Totals:
    figures = table.figures
    amount = fsum(pick(figures["amount_usd"], rows)) if shape.has_cost else 0.0
    estimate, tokens = 0.0, []
    if shape.has_tokens:
        estimate = fsum(pick(figures["estimated_usd"], rows)) if "estimated_usd" in figures else 0.0
        tokens = [sum(pick(figures[name], rows)) if name in figures else 0 for name in TOKEN_COUNTS]
    return totals_of_alike(shape.outcome, len(rows), amount, estimate, len(rows) if shape.unpriced else 0, tokens)
