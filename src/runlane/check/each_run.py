"""A limit that each run must keep to by itself."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from runlane.diagnose.diagnosis import Run
from runlane.diagnose.measures import Measure
from runlane.model import figures


class Judgement(NamedTuple):
    message: str
    #: The largest figure of any run. None if it is not known, unless the part that is known breaks the limit.
    largest: float | None
    #: The runs that are over the limit, the largest first, and then those that may be, each with what to say of it.
    offenders: list[tuple[Run, str]]


def judge_each(
    runs: Sequence[Run], measure: Callable[[Run], Measure], limit: float, spell: Callable[[float], str]
) -> Judgement:
    def told(each: Measure) -> str:
        return "~" * each.is_estimate + spell(each.seen)

    measured = sorted(((run, measure(run)) for run in runs), key=lambda pair: -pair[1].seen)
    over = [(run, "at least " * bool(each.gap) + told(each)) for run, each in measured if each.seen > limit]
    unknown = [(run, f"unknown: {each.gap}") for run, each in measured if each.gap and each.seen <= limit]
    largest, total = measured[0][1].seen, figures.count(len(runs), "run")
    if over:
        message = f"{len(over):,} of {total} over the limit of {spell(limit)}"
        return Judgement(message + f", and {len(unknown):,} unknown" * bool(unknown), largest, over + unknown)
    if unknown:
        return Judgement(f"unknown in {len(unknown):,} of {total}", None, unknown)
    return Judgement(f"{told(measured[0][1])} at most in {total}, within {spell(limit)}", largest, [])
