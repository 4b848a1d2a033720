"""The trends pack: a chart of each figure for each group of runs, what got worse, and the failures in groups."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import tzinfo
from typing import Any

from runlane.model import figures
from runlane.model.rules import OK
from runlane.model.values import error_gist
from runlane.trends.entries import RunEntry
from runlane.trends.failures import FailureGroup, generalised
from runlane.trends.groups import NO_GROUPS, Cohort
from runlane.trends.regressions import FAILURE_RATE, Regression, Trends, series_of
from runlane.trends.rises import FEWEST, Rise, Series, known
from runlane.views.html.list.shown_entries import ShownEntries
from runlane.views.runs.listing import SPELLINGS, minute, spelled_measure
from runlane.views.runs.trends import METRIC_WORDS, TrendsView, cohort_name, spelled_rise
from runlane.views.style import printable

_MOST_GROUPS, _MOST_FAILURES, _MOST_CHOICES = 20, 50, 6


def groupings(runs: Sequence[RunEntry]) -> list[str]:
    """The names worth grouping by: those that part the runs into groups of which one is large enough for a trend."""
    values: dict[str, list[object]] = defaultdict(list)
    for entry in runs:
        for name, value in ({"title": entry.title} | entry.labels).items():
            values[name].append(value)

    def in_large_groups(name: str) -> int:
        sizes = Counter(values[name]).values()
        return 0 if max(sizes) == len(runs) else sum(size for size in sizes if size >= FEWEST)

    tags = {name for entry in runs for name in entry.tags}
    useful = sorted(filter(in_large_groups, values), key=lambda name: (name not in tags, -in_large_groups(name)))
    return [*useful[:_MOST_CHOICES], NO_GROUPS]


class TrendCharts:
    """`runs` are some of `shown.entries`. With no `by`, they are grouped as `runlane trends` would."""

    def __init__(self, runs: Sequence[RunEntry], by: str | None, shown: ShownEntries, zone: tzinfo | None) -> None:
        self._trends, self._shown, self._zone = Trends(runs, [by] if by else []), shown, zone
        self._has_content = not any(entry.id in shown.withheld for entry in runs)

    def pack(self) -> dict[str, Any]:
        trends, view = self._trends, TrendsView(self._trends, self._zone)
        regressions = defaultdict(list)
        for regression in trends.regressions:
            regressions[regression.cohort].append(regression)
        others = [each for each in trends.cohorts if each not in regressions and len(each.runs) > 1]
        others.sort(key=lambda each: -len(each.runs))
        charted = [*regressions, *others[: max(0, _MOST_GROUPS - len(regressions))]]
        notes = [printable(self._shown.masked(note)) for note in view.notes()]
        if hidden := len(regressions) + len(others) - len(charted):
            notes.append(f"Not drawn: {figures.count(hidden, 'smaller group')} with no regression.")
        failures = trends.failures if self._has_content else []
        if (more := len(failures) - _MOST_FAILURES) > 0:
            notes.append(f"Not listed: {figures.count(more, 'smaller group')} of failures.")
        outcome, tone = view.outcome()
        by = trends.by[0] if trends.by else NO_GROUPS
        return {
            "outcome": outcome,
            "tone": tone,
            "scope": view.scope(),
            "by": by,
            "choices": list(dict.fromkeys([by, *groupings(trends.timed)])),
            "groups": [self._group(cohort, regressions[cohort]) for cohort in charted],
            "failures": list(map(self._failure, failures[:_MOST_FAILURES])),
            "notes": notes,
        }

    def _group(self, cohort: Cohort, regressions: list[Regression]) -> dict[str, Any]:
        rises = [rise for regression in regressions for rise in regression.rises]
        return {
            "name": printable(self._shown.masked(cohort_name(cohort))),
            "runs": [entry.id for entry in cohort.runs],
            "starts": [minute(entry.start_ns, self._zone) for entry in cohort.runs],
            "charts": [
                _chart(cohort.runs, metric, series, [rise for rise in rises if rise.name == metric])
                for metric, series in series_of(cohort).items()
                if any(series)
            ],
            "regressions": list(map(self._regression, regressions)),
        }

    def _regression(self, regression: Regression) -> dict[str, Any]:
        runs = regression.cohort.runs
        why = [self._reason(reason, runs) for reason in regression.why] or ["nothing else that the logs show"]
        return {
            "first": regression.first.id,
            "since": minute(regression.first.start_ns, self._zone),
            "runs": figures.count(len(runs) - regression.rises[0].after.start, "run"),
            "rises": [(METRIC_WORDS[rise.name], _arrows(spelled_rise(regression, rise))) for rise in regression.rises],
            "why": why if self._has_content else [],
        }

    def _reason(self, reason: str, runs: Sequence[RunEntry]) -> str:
        # A signature has lost its digits, after which a secret in it would no longer be recognised.
        for trouble in {entry.trouble for entry in runs}:
            if (masked := self._shown.masked(trouble)) != trouble:
                reason = reason.replace(generalised(trouble), generalised(masked))
        return self._shown.sentence(_arrows(reason))

    def _failure(self, group: FailureGroup) -> dict[str, Any]:
        example, shown = group.example, self._shown
        said = shown.sentence(f"{example.name}: {error_gist(example.error or example.status)}")
        starts = [minute(entry.start_ns, self._zone) for entry in group.runs if entry.start_ns is not None]
        return {
            "signature": generalised(said) if len(group.runs) > 1 else said,
            "example": said,
            "runs": [entry.id for entry in group.runs],
            "when": " to ".join(dict.fromkeys([*starts[:1], *starts[-1:]])),
            "is_new": group.is_new,
        }


def _chart(runs: Sequence[RunEntry], metric: str, series: Series, rises: list[Rise]) -> dict[str, Any]:
    """Heights are fractions of the chart's, and places are indexes into the group's runs."""
    values = sorted(known(series))
    # One odd run must not flatten the rest.
    top = min(values[-1], 3 * max([values[len(values) * 9 // 10], *(rise.now for rise in rises)])) or values[-1]
    if metric == FAILURE_RATE:
        top, top_text, texts = 1, "", [entry.verdict for entry in runs]
    else:
        unit = " USD" * (metric == "cost_usd")
        about = "~" * any(entry.measures[metric].is_estimate for entry in runs)
        top_text = f"{about}{SPELLINGS[metric](top)}{unit}{' or more' * (top < values[-1])}"
        texts = [spelled_measure(entry, metric) + unit if entry.verdict == OK else entry.verdict for entry in runs]
    return {
        "metric": metric,
        "title": METRIC_WORDS[metric],
        "top": top_text,
        "heights": [None if value is None else round(min(1, value / top), 3) for value in series],
        "texts": texts,
        "rises": [
            {"from": rise.before.start, "at": rise.after.start, "to": rise.after.stop}
            | {"was": min(1, rise.was / top), "now": min(1, rise.now / top)}
            for rise in rises
        ],
    }


def _arrows(text: str) -> str:
    return text.replace(" -> ", " → ")
