"""Which runs are repeats of one job, and so can be compared."""

import os
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import pairwise

from runlane.trends.entries import Label, RunEntry, label_name
from runlane.trends.rises import FEWEST

NO_GROUPS = "none"
_BUILT_IN = ("title", "file")


class Cohort:
    """The runs that have the values in `key`, oldest first."""

    def __init__(self, key: dict[str, Label | None], runs: list[RunEntry]) -> None:
        self.key, self.runs = key, runs


def grouping(runs: Sequence[RunEntry], asked: Sequence[str]) -> list[str]:
    """The names to group by: those that were `asked` for or, if none were, one that tells recurring jobs apart."""
    if list(asked) == [NO_GROUPS]:
        return []
    if asked:
        return [name if name in _BUILT_IN else label_name(runs, name, [*_BUILT_IN, NO_GROUPS]) for name in asked]
    words = dict.fromkeys(name for entry in runs for name, value in entry.labels.items() if isinstance(value, str))
    jobs = {name: _recurring_values(runs, name) for name in (*words, *_BUILT_IN)}
    best = max(jobs, key=jobs.__getitem__)
    return [best] if jobs[best] > 1 else []


def cohorts(runs: Sequence[RunEntry], names: Sequence[str]) -> list[Cohort]:
    members = defaultdict(list)
    for entry in runs:
        members[tuple(_value(entry, name) for name in names)].append(entry)
    return [Cohort(dict(zip(names, values)), alike) for values, alike in members.items()]


def _value(entry: RunEntry, name: str) -> Label | None:
    if name in (labels := entry.labels) or name not in _BUILT_IN:
        return labels.get(name)
    return entry.title if name == "title" else os.path.basename(entry.files[0])


def _recurring_values(runs: Sequence[RunEntry], name: str) -> int:
    """How many jobs a label names, or 0 if it names none.

    A job's runs go on beside the others' from first to last. A version's come in one stretch, and grouping by a version
    or by an outcome would hide the very change that is looked for.
    """
    values = [_value(entry, name) for entry in runs]
    recurring = {value for value, count in Counter(values).items() if count >= FEWEST and value is not None}
    quarter = len(values) // 4
    lasting = recurring.intersection(values[: quarter + 1], values[-quarter - 1 :])
    turns = sum(one != other for one, other in pairwise(values))
    is_usual = sum(value in lasting for value in values) >= 0.75 * len(values)
    verdicts = {(value, entry.verdict) for value, entry in zip(values, runs)}
    is_outcome = len(verdicts) == len(set(values)) and len({verdict for _, verdict in verdicts}) > 1
    return len(lasting) if is_usual and turns >= 3 * len(lasting) and not (is_outcome and len(lasting) < 3) else 0
