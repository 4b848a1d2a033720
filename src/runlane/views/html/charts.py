"""The figures behind a report's charts. Sizes are fractions of the largest."""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping
from itertools import accumulate
from operator import attrgetter
from typing import Any

from runlane.model import figures, rules
from runlane.model.totals import Totals, money
from runlane.run import timing
from runlane.run.shape import Shape
from runlane.run.totals import regrouped
from runlane.views.html.listing import Listing
from runlane.views.html.names import PageNames

_POINTS = 500
_MOST_ROWS = 12
_SERIES = (("amount_usd", "tool", "{} logged"), ("estimated_usd", "model", "~{} estimated from tokens"))


def charts_data(listing: Listing, parts: Mapping[Shape, Totals], names: PageNames) -> dict[str, Any]:
    """The spend over time, and the tables by tool, model and lane. `parts` are the totals of the selected rows."""
    table = listing.table
    own_ms: dict[Shape, float] = defaultdict(float)
    for row in listing.selected:
        if table.shapes[row].is_call:
            own_ms[table.shapes[row]] += timing.self_ms(table, row) or 0
    tables = [_table("tool", parts, own_ms, names.name), _table("model", parts, own_ms, names.name)]
    if len({shape.lane for shape in parts}) > 1:
        tables.append(_table("lane", parts, own_ms, names.lane))
    return {"spend": _spend(listing, parts), "tables": [each for each in tables if each["rows"]]}


def _spend(listing: Listing, parts: Mapping[Shape, Totals]) -> dict[str, Any]:
    table, length = listing.table, listing.end_ns - listing.start_ns
    spending = {shape for shape in parts if shape.has_time and rules.spend(shape.kind, shape.status) == "spent"}
    rows = [row for row in listing.selected if table.shapes[row] in spending]
    curves = []
    for figure, role, label in _SERIES:
        spent = [0.0] * (_POINTS + 1)
        for row in rows if figure in table.figures else ():
            spent[(table.ends[row] - listing.start_ns) * _POINTS // (length or 1)] += table.figures[figure][row]
        if any(spent):
            sums = list(accumulate(spent))
            curves.append((role, label.format(figures.usd(money(sums[-1]))), sums))
    if not curves:
        return {"series": []}
    lowest, highest = min(0, *(min(sums) for *_, sums in curves)), max(0, *(max(sums) for *_, sums in curves))
    step = _round_step((highest - lowest) / 4)
    first, last = math.floor(lowest / step), math.ceil(highest / step)
    return {
        "series": [
            {
                "role": role,
                "label": label,
                "points": [
                    (at / _POINTS, round((usd / step - first) / (last - first), 4)) for at, usd in enumerate(sums)
                ],
            }
            for role, label, sums in curves
        ],
        "amounts": [((n - first) / (last - first), figures.usd(money(n * step))) for n in range(first, last + 1)],
    }


def _round_step(least: float) -> float:
    power = 10.0 ** math.floor(math.log10(least))
    return next(power * times for times in (1, 2, 5, 10, 20) if power * times >= least)


def _table(
    subject: str, parts: Mapping[Shape, Totals], own_ms: Mapping[Shape, float], spell: Callable[[str], str]
) -> dict[str, Any]:
    groups: dict[str, Totals] = regrouped(parts, attrgetter(subject))
    times = dict.fromkeys(groups, 0.0)
    for shape, ms in own_ms.items():
        if (name := getattr(shape, subject)) is not None:
            times[name] += ms
    costs = {name: max(0, totals.cost_usd + totals.estimated_usd) for name, totals in groups.items()}
    dearest, longest = max(costs.values(), default=0) or 1, max(times.values(), default=0) or 1
    ranked = sorted(groups, key=lambda name: (-costs[name] / dearest - times[name] / longest, name))
    rows = []
    for name in ranked[:_MOST_ROWS]:
        totals, ms = groups[name], times[name]
        rows.append(
            {
                "name": spell(name),
                "calls": f"{totals.calls:,}",
                "errors": f"{totals.errors:,}" if totals.errors else "–",
                "time": figures.duration(ms) if ms else "–",
                "time_share": ms / longest,
                "cost": " + ".join(figures.spending(totals)) or "–",
                "cost_share": costs[name] / dearest,
            }
        )
    hidden = len(ranked) - len(rows)
    note = f"{hidden:,} more are left out; runlane stats --by {subject} lists them all." if hidden else None
    role = "other" if subject == "lane" else subject
    return {"title": f"By {subject}", "subject": subject.title(), "role": role, "rows": rows, "note": note}
