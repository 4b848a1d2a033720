"""The figures behind a report's charts. Sizes are fractions of the largest."""

import math
from collections import defaultdict
from collections.abc import Callable
from itertools import accumulate
from operator import attrgetter
from typing import Any

from runlane.model import figures
from runlane.model.event import Event
from runlane.model.totals import MONEY, Totals, money
from runlane.run.forest_sessions import totals_of
from runlane.views.html.names import Names
from runlane.views.html.steps import Steps

_POINTS = 500
_MOST_ROWS = 12
_SERIES = (("cost_usd", "tool", "{} logged"), ("estimated_usd", "model", "~{} estimated from tokens"))


class Groups:
    """The selected rows, totalled once for each lane, tool and model that occur together."""

    def __init__(self, steps: Steps) -> None:
        members: dict[tuple[Any, ...], list[Event]] = defaultdict(list)
        for event, key in zip(steps.selected, map(attrgetter("lane", "tool", "model"), steps.selected)):
            members[key].append(event)
        self._totals = {key: totals_of(events) for key, events in members.items()}
        self._own_ms = {
            key: math.fsum(steps.own_ms.get(event, event.duration_ms) or 0 for event in events if event.is_call)
            for key, events in members.items()
        }
        self.total = _sum(list(self._totals.values()))

    def by(self, part: int) -> dict[str, tuple[Totals, float]]:
        """The totals, and the calls' own time, for each lane (0), tool (1) or model (2)."""
        keys = defaultdict(list)
        for key in self._totals:
            if key[part] is not None:
                keys[key[part]].append(key)
        return {
            name: (_sum([self._totals[key] for key in found]), math.fsum(self._own_ms[key] for key in found))
            for name, found in keys.items()
        }


def _sum(parts: list[Totals]) -> Totals:
    total = Totals()
    for name in Totals.__struct_fields__:
        if getattr(total, name) is not None:
            added = sum(map(attrgetter(name), parts))
            setattr(total, name, money(added) if name in MONEY else added)
    return total


def charts_data(steps: Steps, groups: Groups, names: Names) -> dict[str, Any]:
    tables = [
        _table("tool", groups.by(1), names.name),
        _table("model", groups.by(2), names.name),
        _table("lane", lanes if len(lanes := groups.by(0)) > 1 else {}, names.lane),
    ]
    return {"spend": _spend(steps), "tables": [table for table in tables if table["rows"]]}


def _spend(steps: Steps) -> dict[str, Any]:
    start, length = steps.start_ns or 0, (steps.end_ns or 0) - (steps.start_ns or 0)
    curves = []
    for concept, role, label in _SERIES:
        spent = [0.0] * (_POINTS + 1)
        for event, usd in zip(steps.selected, map(attrgetter(concept), steps.selected)):
            if usd and (end := event.end_ns) is not None:
                spent[(end - start) * _POINTS // (length or 1)] += usd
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


def _table(subject: str, groups: dict[str, tuple[Totals, float]], spell: Callable[[str], str]) -> dict[str, Any]:
    costs = {name: max(0, totals.cost_usd + totals.estimated_usd) for name, (totals, _) in groups.items()}
    dearest, longest = max(costs.values(), default=0) or 1, max((ms for _, ms in groups.values()), default=0) or 1
    ranked = sorted(groups, key=lambda name: (-costs[name] / dearest - groups[name][1] / longest, name))
    rows = []
    for name in ranked[:_MOST_ROWS]:
        totals, ms = groups[name]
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
