"""What any set of a table's rows adds up to."""

from array import array
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from math import fsum
from typing import TypeVar

from runlane.model import rules
from runlane.model.columns import TOKEN_COUNTS
from runlane.model.disputes import Account, Dispute, Reported, add_reports, disputes_among
from runlane.model.totals import Totals, add_up, totals_of_alike
from runlane.model.values import pick
from runlane.run.sessions import Session
from runlane.run.shape import Shape
from runlane.run.table import RunTable

K = TypeVar("K")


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


def reported(table: RunTable, session: Session) -> Reported:
    """What a session says that it spent. One that was opened again says so in several rows."""
    if not any(shape.kind in rules.REPORTING for shape in session.shapes):
        return {}
    return add_reports(table.reported[row] for row in session.rows if row in table.reported)


def disputes(table: RunTable, sessions: Sequence[Session]) -> dict[int, Dispute]:
    """The disputes among `sessions`, each under the last row that reports its session's totals."""
    if not table.reported:
        return {}
    accounts = [
        Account(
            each.lane, each.id, reported(table, each), each.has_kind(rules.TOTAL), partial(totals, table, each.rows)
        )
        for each in sessions
    ]
    return {
        next(filter(table.reported.__contains__, reversed(sessions[place].rows))): dispute
        for place, dispute in disputes_among(accounts)
    }


def _totals_of(table: RunTable, shape: Shape, rows: "array[int]") -> Totals:
    figures = table.figures
    amount = fsum(pick(figures["amount_usd"], rows)) if shape.has_cost else 0.0
    estimate, tokens = 0.0, []
    if shape.has_tokens:
        estimate = fsum(pick(figures["estimated_usd"], rows)) if "estimated_usd" in figures else 0.0
        tokens = [sum(pick(figures[name], rows)) if name in figures else 0 for name in TOKEN_COUNTS]
    return totals_of_alike(shape.outcome, len(rows), amount, estimate, len(rows) if shape.unpriced else 0, tokens)
