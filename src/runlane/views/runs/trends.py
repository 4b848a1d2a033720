"""What got worse and since when, and the failures in groups."""

from collections.abc import Iterator, Sequence
from datetime import tzinfo
from statistics import fmean
from typing import Any

import msgspec

from runlane.diagnose.findings import FAILED
from runlane.model import figures
from runlane.model.rules import OK, UNKNOWN
from runlane.model.values import as_text
from runlane.trends.failures import FailureGroup
from runlane.trends.groups import Cohort
from runlane.trends.regressions import FAILURE_RATE, METRICS, Regression, Trends
from runlane.trends.rises import FEWEST, Rise, Series, known
from runlane.views.runs.listing import SPELLINGS, minute, seconds
from runlane.views.style import Style, printable, wrap
from runlane.views.summary import parts
from runlane.views.summary.data import finding_data
from runlane.views.view import View

METRIC_WORDS = {FAILURE_RATE: "failures", "cost_usd": "cost", "tokens": "tokens", "calls": "calls", "wall_ms": "time"}
_MOST_FAILURES = 10
_FIGURES_WIDTH = 33


class TrendsView(View):
    def __init__(self, trends: Trends, zone: tzinfo | None) -> None:
        self._trends, self._zone = trends, zone
        self.regressions, self.failures = trends.regressions, trends.failures

    def lines(self, style: Style) -> Iterator[str]:
        if not (self._trends.runs or self._trends.replays):
            yield "no rows are selected"
            return
        style = msgspec.structs.replace(style, width=min(style.width, parts.WIDEST))
        yield from self._headline(style)
        for regression in self.regressions:
            yield from ("", *self._regression_lines(regression, style))
        if self.failures:
            yield from ("", style.paint("Failures", "bold"))
        for group in self.failures[:_MOST_FAILURES]:
            yield from self._failure_lines(group, style)
        if (more := len(self.failures) - _MOST_FAILURES) > 0:
            yield style.paint(f"  and {figures.count(more, 'more group')}; --json has them all", "dim")
        if notes := list(self.notes()):
            yield from ("", style.paint("Not compared", "bold"))
            yield from (f"  {line}" for note in notes for line in wrap(printable(note), style.width - 2))

    def outcome(self) -> tuple[str, str]:
        """What was found, in words, and the verdict whose colour goes with that."""
        if self.regressions:
            return figures.count(len(self.regressions), "regression"), FAILED
        if len(self._trends.unjudged) == len(self._trends.cohorts):
            return "too few runs", UNKNOWN
        return "no regression found", OK

    def scope(self) -> str:
        """How many runs were looked at, in which groups, and from when."""
        trends = self._trends
        facts = figures.count(len(trends.runs), "run")
        if trends.by:
            facts += f" in {figures.count(len(trends.cohorts), 'group')} by {', '.join(trends.by)}"
        if trends.timed:
            days = (minute(trends.timed[at].start_ns, self._zone)[:10] for at in (0, -1))
            facts += f", {' to '.join(dict.fromkeys(days))}"
        return facts

    def _headline(self, style: Style) -> Iterator[str]:
        word, verdict = self.outcome()
        painted = style.paint(word.upper(), f"bold {parts.COLOURS[verdict]}")
        yield f"{painted}  {style.cut(self.scope(), style.width - len(word) - 2)}"

    def _regression_lines(self, regression: Regression, style: Style) -> Iterator[str]:
        since = f"since {minute(regression.first.start_ns, self._zone)}"
        since += f", {figures.count(len(regression.cohort.runs) - regression.rises[0].after.start, 'run')}"
        yield f"{style.paint(style.cut(cohort_name(regression.cohort), style.width - len(since) - 2), 'bold')}  {since}"
        for rise in regression.rises:
            said = spelled_rise(regression, rise).ljust(_FIGURES_WIDTH)
            chart = _chart(regression.series[rise.name], rise, parts.room_beside_label(style) - len(said) - 1, style)
            yield parts.beside(METRIC_WORDS[rise.name], f"{said} {chart}".rstrip(), style)
        for at, reason in enumerate(regression.why or ["nothing else that the logs show"]):
            yield from parts.labelled("with it" * (at == 0), printable(reason), style, most=2)
        yield parts.beside("first in", style.paint(printable(regression.first.files[0]), "dim"), style)

    def _failure_lines(self, group: FailureGroup, style: Style) -> Iterator[str]:
        yield from parts.labelled(figures.count(len(group.runs), "run"), group.signature, style, most=2, look="red")
        starts = [minute(entry.start_ns, self._zone) for entry in group.runs if entry.start_ns is not None]
        when = " to ".join(dict.fromkeys([*starts[:1], *starts[-1:]]))
        yield from parts.cited("NEW" * group.is_new, when, group.example, style, "bold yellow")

    def notes(self) -> Iterator[str]:
        trends = self._trends
        if trends.replays:
            yield f"{figures.count(trends.replays, 'replay')}."
        if untimed := len(trends.runs) - len(trends.timed):
            yield f"{figures.count(untimed, 'run')} with no time."
        if unjudged := trends.unjudged:
            which = f" in a group. These have fewer: {_some(unjudged)}" if trends.by else ""
            yield f"A trend needs at least {FEWEST} finished runs{which}."
        named = set(unjudged)
        for metric in METRICS:
            lacking = [cohort for cohort in trends.too_few[metric] if cohort not in named]
            word, unknown = "the outcome" if metric == FAILURE_RATE else METRIC_WORDS[metric], trends.unknown[metric]
            said = [f"unknown in {figures.count(unknown, 'run')}"] if unknown else []
            if metric != FAILURE_RATE and unknown and unknown == sum(each.verdict == OK for each in trends.timed):
                said = ["no ok run shows it in full"]
            elif lacking:
                which = f" in {_some(lacking)}" if len(lacking) < len(trends.cohorts) else ""
                said.append(f"too few ok runs show it{which}")
            if said:
                yield f"{word.capitalize()}: {'; '.join(said)}."
        if trends.mixed:
            mixed = ", ".join(trends.mixed[:3])
            yield f"Some runs hold several values of {mixed}. If those are separate jobs, give --run-key file."

    def data(self) -> dict[str, Any]:
        trends = self._trends
        return {
            "regressions": list(map(_regression_data, self.regressions)),
            "failures": list(map(_failure_data, self.failures)),
            "runs": len(trends.runs),
            "by": trends.by,
            "groups": len(trends.cohorts),
            "too_few": {
                metric: [each.key for each in cohorts] for metric, cohorts in trends.too_few.items() if cohorts
            },
            "unknown": {metric: count for metric, count in trends.unknown.items() if count},
            "replays": trends.replays,
            "untimed": len(trends.runs) - len(trends.timed),
        }


def cohort_name(cohort: Cohort) -> str:
    named = (f"no {name}" if value is None else f"{name}={as_text(value)}" for name, value in cohort.key.items())
    return ", ".join(named) or "all runs"


def _some(cohorts: Sequence[Cohort]) -> str:
    more = f" and {len(cohorts) - 3:,} more" if len(cohorts) > 3 else ""
    return "; ".join(cohort_name(cohort)[:60] for cohort in cohorts[:3]) + more


def spelled_rise(regression: Regression, rise: Rise) -> str:
    if rise.name == FAILURE_RATE:
        return f"{rise.was:.0%} -> {rise.now:.0%} of runs"
    runs = regression.cohort.runs
    was, now = (
        "~" * any(runs[at].measures[rise.name].is_estimate for at in part) + SPELLINGS[rise.name](value)
        for part, value in ((rise.before, rise.was), (rise.after, rise.now))
    )
    factor = rise.now / rise.was if rise.was else None
    growth = "" if factor is None else f"  +{factor - 1:.0%}" if factor < 2 else f"  x{factor:,.1f}"
    return f"{was} -> {now}{' USD' * (rise.name == 'cost_usd')}{growth}"


def _chart(series: Series, rise: Rise, width: int, style: Style) -> str:
    """A bar for each run, or for each few if room is short, with a line where the rise began."""
    if width < FEWEST:
        return ""
    cut = rise.after.start
    size = next(
        size
        for size in range(1, len(series) + 1)
        if len(range(0, cut, size)) + len(range(cut, len(series), size)) < width
    )
    sides = [
        [known(series, range(at, min(at + size, end))) for at in range(start, end, size)]
        for start, end in ((0, cut), (cut, len(series)))
    ]
    # One odd run must not flatten the rest.
    top = min(max(fmean(each) for side in sides for each in side if each), 2 * rise.now)
    bars = style.sign("▁▂▃▄▅▆▇█", "_.-=+*#")

    def bar(values: list[float]) -> str:
        return bars[round(min(1, fmean(values) / top) * (len(bars) - 1))] if values else " "

    before, after = ("".join(map(bar, side)) for side in sides)
    return before + style.paint(style.sign("│", "|"), "dim") + style.paint(after, "red")


def _regression_data(regression: Regression) -> dict[str, Any]:
    lead, *others = ({"metric": rise.name, "before": rise.was, "after": rise.now} for rise in regression.rises)
    return {
        "key": regression.cohort.key,
        **lead,
        "since": seconds(regression.first.start_ns),
        "why": "; ".join(regression.why),
        "also": others,
        "file": regression.first.files[0],
    }


def _failure_data(group: FailureGroup) -> dict[str, Any]:
    starts = [entry.start_ns for entry in group.runs if entry.start_ns is not None]
    return {
        "signature": group.signature,
        "runs": len(group.runs),
        "first": seconds(min(starts, default=None)),
        "last": seconds(max(starts, default=None)),
        "example": finding_data(group.example),
        "new": group.is_new,
    }
