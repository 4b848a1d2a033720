"""The figures behind a report's charts. Sizes are fractions of the largest."""

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from itertools import accumulate
from typing import Any, NamedTuple

from runlane.model import figures, rules
from runlane.model.totals import Totals, add_up, money
from runlane.run import timing
from runlane.run.shape import Shape
from runlane.run.totals import regrouped
from runlane.views.html.listing import Listing
from runlane.views.html.names import PageNames

_POINTS = 500
_MOST_ROWS = 12
_DUST = 1e-6
_SERIES = (
    ("amount_usd", "cost_usd", "tool", "{} logged"),
    ("estimated_usd", "estimated_usd", "model", "~{} estimated from tokens"),
)
#: The key of the rows that name no tool, or no model.
_NONE = ""


class _Line(NamedTuple):
    label: str
    totals: Totals
    ms: float


def charts_data(listing: Listing, parts: Mapping[Shape, Totals], names: PageNames) -> dict[str, Any]:
    """The spend over time, and the tables by tool, model and lane. `parts` are the totals of the selected rows."""
    table = listing.table
    own_ms: dict[Shape, float] = defaultdict(float)
    timed_calls = {shape for shape in parts if shape.is_call and (shape.has_duration or table.children)}
    for row in listing.selected if timed_calls else ():
        if table.shapes[row] in timed_calls:
            own_ms[table.shapes[row]] += timing.self_ms(table, row) or 0
    tables = [_table("tool", parts, own_ms, names.name), _table("model", parts, own_ms, names.name)]
    if len({shape.lane for shape in parts}) > 1:
        tables.append(_table("lane", parts, own_ms, names.lane))
    return {"spend": _spend(listing, parts), "tables": [each for each in tables if each]}


def _spend(listing: Listing, parts: Mapping[Shape, Totals]) -> dict[str, Any]:
    table, length = listing.table, listing.end_ns - listing.start_ns
    spending = {shape for shape in parts if shape.has_time and rules.spend(shape.kind, shape.status) == "spent"}
    rows = [row for row in listing.selected if table.shapes[row] in spending]
    curves = []
    for figure, total, role, label in _SERIES:
        spent = [0.0] * (_POINTS + 1)
        for row in rows if figure in table.figures else ():
            spent[(table.ends[row] - listing.start_ns) * _POINTS // (length or 1)] += table.figures[figure][row]
        if any(spent):
            sums = list(accumulate(spent))
            whole = getattr(add_up(parts.values()), total)
            untimed = f", and {figures.usd(rest)} at no known time" if abs(rest := whole - sums[-1]) > _DUST else ""
            curves.append((role, label.format(figures.usd(money(sums[-1]))) + untimed, sums))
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
                    (at / _POINTS, round((usd / step - first) / (last - first), 4))
                    for at, usd in enumerate(sums)
                    if at == 0 or usd != sums[at - 1]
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
) -> dict[str, Any] | None:
    """Every selected row counts in exactly one line, so the lines add up to the total. None if no row has a name."""
    totals: dict[str, Totals] = regrouped(parts, lambda shape: getattr(shape, subject) or _NONE)
    times = dict.fromkeys(totals, 0.0)
    for shape, ms in own_ms.items():
        times[getattr(shape, subject) or _NONE] += ms
    if not (named := [name for name in totals if name != _NONE]):
        return None

    def line(label: str, names: Collection[str]) -> _Line:
        return _Line(label, add_up(totals[name] for name in names), math.fsum(times[name] for name in names))

    dearest, longest = max(_cost(totals[name]) for name in named) or 1, max(times[name] for name in named) or 1
    named.sort(key=lambda name: (-_cost(totals[name]) / dearest - times[name] / longest, name))
    listed, rest = (named, []) if len(named) <= _MOST_ROWS + 1 else (named[:_MOST_ROWS], named[_MOST_ROWS:])
    lines = [line(spell(name), [name]) for name in listed]
    lines += [line(f"({len(rest):,} others)", rest)] if rest else []
    if (nameless := totals.get(_NONE)) and (nameless.has_money or nameless.calls or nameless.errors):
        lines.append(line("(none)", [_NONE]))
    dearest, longest = max(_cost(each.totals) for each in lines) or 1, max(each.ms for each in lines) or 1
    return {
        "title": f"By {subject}",
        "subject": subject.title(),
        "role": "other" if subject == "lane" else subject,
        "rows": [
            _cells(each) | {"time_share": each.ms / longest, "cost_share": _cost(each.totals) / dearest}
            for each in lines
        ],
        "total": _cells(line("Total", totals)),
        "note": f"runlane stats --by {subject} lists the others." if rest else None,
    }


def _cost(totals: Totals) -> float:
    return max(0, totals.cost_usd + totals.estimated_usd)


def _cells(line: _Line) -> dict[str, Any]:
    totals = line.totals
    # Totals count a denial among the errors too.
    errors = totals.errors - totals.denied
    attempted = f", {figures.usd(totals.attempted_usd)} attempted" if totals.attempted_usd else ""
    return {
        "name": line.label,
        "calls": f"{totals.calls:,}",
        "errors": f"{errors:,}" if errors else "–",
        "denied": f"{totals.denied:,} denied{attempted}" if totals.denied else None,
        "time": figures.duration(line.ms) if line.ms else "–",
        "cost": " + ".join(figures.spending(totals)) or "–",
    }
