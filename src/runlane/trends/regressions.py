"""What got worse in each group of runs, since when, and with what."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from runlane.diagnose.measures import MEASURES
from runlane.model.aliases import REPLAY_OF
from runlane.model.rules import OK, RUNNING, UNKNOWN
from runlane.trends.entries import RunEntry
from runlane.trends.failures import FailureGroup, failure_groups
from runlane.trends.groups import Cohort, cohorts, grouping
from runlane.trends.reasons import reasons
from runlane.trends.rises import FEWEST, Rise, Series, known, rises_in_amounts, rises_in_rate

FAILURE_RATE = "failure_rate"
#: The first that rose leads a regression.
METRICS = (FAILURE_RATE, *MEASURES)

#: A run that is slower by less shows the load on its machine.
_LEAST_MS = 250
#: Rises that begin this many runs apart, or fewer, are one change.
_SAME_CHANGE = 2


class Regression(NamedTuple):
    """One change for the worse, which may show in several metrics."""

    cohort: Cohort
    rises: list[Rise]
    series: dict[str, Series]
    why: list[str]

    @property
    def first(self) -> RunEntry:
        return self.cohort.runs[self.rises[0].after.start]


class Trends:
    """Compares runs in the order in which they began. `by` names labels to group them by; see `grouping`."""

    def __init__(self, runs: Sequence[RunEntry], by: Sequence[str]) -> None:
        # A replay is free and quick and repeats a recorded outcome, so it would hide a rise or fake one.
        own = [entry for entry in runs if REPLAY_OF not in entry.fields]
        self.replays = len(runs) - len(own)
        self.runs = sorted(own, key=lambda entry: entry.start_ns or 0)
        #: Those that can be put in order.
        self.timed = [entry for entry in self.runs if entry.start_ns is not None]
        #: The labels on which some run's own sessions disagree.
        self.mixed = sorted({name for entry in self.runs for name in entry.mixed})
        self.by = grouping(self.timed or self.runs, by)
        self.cohorts = cohorts(self.timed, self.by)
        self.failures: list[FailureGroup] = failure_groups(self.runs)
        #: Newest first.
        self.regressions: list[Regression] = []
        #: For each metric, the cohorts in which too few runs show it.
        self.too_few: dict[str, list[Cohort]] = {metric: [] for metric in METRICS}
        for cohort in self.cohorts:
            series = series_of(cohort)
            self.regressions += _regressions(cohort, series)
            for metric in METRICS:
                self.too_few[metric] += [cohort] if len(known(series[metric])) < FEWEST else []
        self.regressions.sort(key=lambda each: -(each.first.start_ns or 0))

    @property
    def unjudged(self) -> list[Cohort]:
        """The cohorts in which too few runs show any metric at all."""
        return self.too_few[FAILURE_RATE]

    @property
    def unknown(self) -> dict[str, int]:
        """For each metric, how many runs were left out as their logs do not show it whole."""
        ok = [entry for entry in self.timed if entry.verdict == OK]
        counts = {name: sum(entry.measures[name].whole is None for entry in ok) for name in MEASURES}
        return {FAILURE_RATE: sum(entry.verdict in (RUNNING, UNKNOWN) for entry in self.timed), **counts}


def series_of(cohort: Cohort) -> dict[str, Series]:
    """For each metric, the figure of each run."""
    return {name: [_figure(entry, name) for entry in cohort.runs] for name in METRICS}


def _figure(entry: RunEntry, metric: str) -> float | None:
    """A run that failed stopped early, so its amounts would make it look cheap."""
    if metric == FAILURE_RATE:
        return None if entry.verdict in (RUNNING, UNKNOWN) else float(entry.verdict != OK)
    return entry.measures[metric].whole if entry.verdict == OK else None


def _regressions(cohort: Cohort, series: dict[str, Series]) -> Iterator[Regression]:
    amounts = rises_in_amounts({name: series[name] for name in MEASURES})
    rises = rises_in_rate(FAILURE_RATE, series[FAILURE_RATE])
    rises += [rise for rise in amounts if rise.name != "wall_ms" or rise.now - rise.was >= _LEAST_MS]
    changes: list[list[Rise]] = []
    for rise in sorted(rises, key=lambda rise: METRICS.index(rise.name)):
        near = (each for each in changes if abs(each[0].after.start - rise.after.start) <= _SAME_CHANGE)
        if (change := next(near, None)) is None:
            changes.append(change := [])
        change.append(rise)
    for change in changes:
        lead = change[0]
        before, after = (
            [cohort.runs[at] for at in part if series[lead.name][at] is not None] for part in (lead.before, lead.after)
        )
        yield Regression(cohort, change, series, reasons(before, after, [rise.name for rise in change]))
