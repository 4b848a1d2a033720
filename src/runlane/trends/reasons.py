"""What else changed when a group of runs got worse."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TypeVar

from runlane.model import figures
from runlane.model.times import MS
from runlane.model.values import as_text
from runlane.trends.entries import RunEntry
from runlane.trends.failures import signature

T = TypeVar("T")
Runs = Sequence[RunEntry]

#: So many runs on each side of a change are looked at for a label, which may have changed at other times too.
_NEAR = 3
#: By how much of the runs, or of the tokens, a share must move to be named.
_LEAST_SHIFT = 0.25
_VERSION = re.compile(r"(?i)(^|[\W_])(sha|commit|rev|revision|version)$")


def reasons(before: Runs, after: Runs, metrics: Sequence[str]) -> list[str]:
    """Phrases for how the runs `after` a change differ from those `before` it, the most telling first."""
    found = [*_failure(after)] if "failure_rate" in metrics else []
    found += [*_warnings(before, after), *_models(before, after), *_cache(before, after)]
    found += _tool_calls(before, after) or (_step_time(before, after) if "wall_ms" in metrics else [])
    return [*found, *_labels(before, after)]


def _failure(after: Runs) -> Iterator[str]:
    causes = Counter(signature(entry.cause) for entry in after if entry.cause)
    for commonest, count in causes.most_common(1):
        yield f"{figures.count(count, 'run')} failed with {commonest}"


def _warnings(before: Runs, after: Runs) -> Iterator[str]:
    was, now = (_shares(entry.warnings for entry in runs) for runs in (before, after))
    for kind in _gained(was, now):
        yield (
            f"{kind} warnings in {now[kind]:.0%} of runs, from {was[kind]:.0%}"
            if kind in was
            else f"new warning: {kind}"
        )


def _models(before: Runs, after: Runs) -> Iterator[str]:
    was, now = (_shares(entry.models for entry in runs) for runs in (before, after))
    if gained := _gained(was, now):
        lost = _gained(now, was)
        yield f"model {', '.join(lost)} -> {', '.join(gained)}" if lost else f"new model: {', '.join(gained)}"


def _cache(before: Runs, after: Runs) -> Iterator[str]:
    def share(runs: Runs) -> float | None:
        totals = [entry.totals for entry in runs]
        read = sum(each.input_tokens + each.cache_read_tokens + each.cache_write_tokens for each in totals)
        return sum(each.cache_read_tokens for each in totals) / read if read else None

    was, now = share(before), share(after)
    if was is not None and now is not None and was - now >= _LEAST_SHIFT:
        yield f"prompt tokens read from the cache {was:.0%} -> {now:.0%}"


def _tool_calls(before: Runs, after: Runs) -> list[str]:
    """The tool that gained most calls, if that is much."""
    was, now = (_means([entry.calls_by_tool for entry in runs]) for runs in (before, after))
    tool = max(now, key=lambda name: (now[name] - was.get(name, 0), name != "model"), default=None)
    if tool is None or now[tool] < max(1.3 * was.get(tool, 0), was.get(tool, 0) + 0.5):
        return []
    share_was, share_now = (each.get(tool, 0) / (sum(each.values()) or 1) for each in (was, now))
    shares = f" ({share_was:.0%} -> {share_now:.0%} of all calls)" * (abs(share_now - share_was) >= 0.05)
    return [f"{tool} {round(was.get(tool, 0), 1):g} -> {round(now[tool], 1):g} calls a run{shares}"]


def _step_time(before: Runs, after: Runs) -> list[str]:
    """The step that gained most time on the critical path, if that is much."""

    def times(entry: RunEntry) -> Counter[str]:
        spent: Counter[str] = Counter()
        for leg in entry.open_run().critical_path:
            spent[leg.step.name] += round(leg.self_ms * MS)
        return spent

    was, now = (_means(list(map(times, runs))) for runs in (before, after))
    name = max(now, key=lambda name: now[name] - was.get(name, 0), default=None)
    if name is None or now[name] <= 1.3 * was.get(name, 0):
        return []
    return [f"time in {name} {figures.duration(was.get(name, 0) / MS)} -> {figures.duration(now[name] / MS)} a run"]


def _labels(before: Runs, after: Runs) -> Iterator[str]:
    """The labels that were steady on each side, and versions that differ across the change."""
    sides = [entry.labels for entry in before[-_NEAR:]], [entry.labels for entry in after[:_NEAR]]
    for name in dict.fromkeys(name for side in sides for labels in side for name in labels):
        values = [[labels.get(name) for labels in side] for side in sides]
        (was, was_count), (now, now_count) = (Counter(side).most_common(1)[0] for side in values)
        # A label with few values, such as a worker's name, will look steady now and then.
        is_new = sum(entry.labels.get(name) == now for entry in before) <= 0.2 * len(before)
        if min(was_count, now_count) < 2 or was == now:
            was, now, is_new = values[0][-1], values[1][0], bool(_VERSION.search(name))
        if is_new and was != now:
            yield f"{name} {' -> '.join('(none)' if each is None else as_text(each) for each in (was, now))}"


def _shares(runs: Iterable[Iterable[T]]) -> dict[T, float]:
    """For each thing, the share of the runs that have it."""
    return _means([dict.fromkeys(things, 1) for things in runs])


def _means(runs: Sequence[Mapping[T, int]]) -> dict[T, float]:
    total: Counter[T] = Counter()
    for counts in runs:
        total.update(counts)
    return {thing: count / len(runs) for thing, count in total.items()}


def _gained(was: dict[T, float], now: dict[T, float]) -> list[T]:
    return [thing for thing, share in now.items() if share - was.get(thing, 0) >= 2 * _LEAST_SHIFT]
