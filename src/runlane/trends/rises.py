"""Lasting rises in series of figures. Only statistics: nothing here knows what a run is.

A series is cut where its two parts differ most. That counts only if the same figures in a random order seldom give so
sharp a cut, which assumes nothing about how they are spread. Series that are tested together share that chance, and
most of it is spent on rises that are large enough to matter.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from math import log
from statistics import fmean, median
from typing import Any, NamedTuple

import numpy as np

#: In time order, with None where the figure is not known.
Series = Sequence[float | None]
Array = np.ndarray[Any, Any]

FEWEST_BEFORE, FEWEST_AFTER = 5, 3
FEWEST = FEWEST_BEFORE + FEWEST_AFTER

#: The chance that noise alone passes for a rise, in any of the amounts and in a rate.
_AMOUNTS_CHANCE, _RATE_CHANCE = 0.035, 0.01
#: A smaller rise in an amount is not worth reporting, however sure.
_LEAST_FACTOR = 1.2
#: The logarithm of the factor from which a rise needs no more proof than a larger one.
_LARGE_STEP = log(1.4)
_SHUFFLES, _CELLS_AT_ONCE = 2000, 2000
#: In standard errors: how far the last figures must have come down for a rise to be over.
_RECOVERY = 3


class Rise(NamedTuple):
    name: str
    #: The places of the figures before it and of those since.
    before: range
    after: range
    #: The median of an amount, or the mean of a rate.
    was: float
    now: float


def rises_in_amounts(amounts: Mapping[str, Series]) -> list[Rise]:
    """The rises in series of costs, counts or times of the same runs, each relative to its size."""
    found = []
    for name, before, after in _rises(amounts, _AMOUNTS_CHANCE, _tamed, _LARGE_STEP):
        was, now = (median(known(amounts[name], part)) for part in (before, after))
        if now > was and now >= _LEAST_FACTOR * was:
            found.append(Rise(name, before, after, was, now))
    return found


def rises_in_rate(name: str, outcomes: Series) -> list[Rise]:
    """The rises in how often a series of zeros and ones has a one."""
    return [
        Rise(name, before, after, fmean(known(outcomes, before)), fmean(known(outcomes, after)))
        for _, before, after in _rises({name: outcomes}, _RATE_CHANCE, lambda ones: [ones], 0)
        if sum(known(outcomes, after)) >= FEWEST_AFTER
    ]


def known(series: Series, places: range | None = None) -> list[float]:
    return [value for value in (series[places.start : places.stop] if places else series) if value is not None]


def _rises(
    series: Mapping[str, Series],
    chance: float,
    versions_of: Callable[[Array], list[Array]],
    large: float,
    start: int = 0,
) -> Iterator[tuple[str, range, range]]:
    """The rises from `start` on. What follows a change is searched again, so that an old one hides no new one."""
    levels = []
    for name, values in series.items():
        figures = np.array(values[start:], float)
        if np.isfinite(figures).sum() >= FEWEST and _varies(figures):
            levels += [(name, version) for version in versions_of(figures) if _varies(version)]
    up = _sharp_cuts(levels, chance, large)
    down = _sharp_cuts([(name, -version) for name, version in levels if name not in up], chance, large)
    for name, (version, at) in (up | down).items():
        cut = start + at
        later = list(_rises({name: series[name]}, chance / len(series), versions_of, large, cut))
        end = next((after.start for _, before, after in later if before.start == cut), len(series[name]))
        if name in up and not _is_over(version, at):
            yield name, range(start, cut), range(cut, end)
        yield from later


def _varies(figures: Array) -> bool:
    return bool(np.nanmax(figures) > np.nanmin(figures))


def _tamed(amounts: Array) -> list[Array]:
    """Two versions of the logarithms with their extremes drawn in, as a few odd runs would drown a real change.

    The first leaves enough to show the shortest change that counts. The second withstands many odd runs.
    """
    levels = np.log(amounts + np.nanmean(amounts) / 1000)
    ordered = np.sort(levels[np.isfinite(levels)])
    spread = np.median(np.abs(ordered - np.median(ordered)))
    bounds = ((FEWEST_AFTER, 2 * spread), (max(FEWEST_AFTER, len(ordered) // 5), spread / 2))
    return [np.clip(levels, ordered[rank - 1] - margin, ordered[-rank] + margin) for rank, margin in bounds]


def _sharp_cuts(levels: Sequence[tuple[str, Array]], chance: float, large: float) -> dict[str, tuple[Array, int]]:
    """For each name that steps up more sharply than shuffling explains: its sharpest version, and where that does."""
    if not levels:
        return {}
    table = np.column_stack([version for _, version in levels])
    is_known = np.isfinite(table)
    spread = np.nanstd(table, axis=0)
    scores = np.nan_to_num((table - np.nanmean(table, axis=0)) / spread)
    sharpest, beaten = _evidence(scores, is_known, large / spread).max(axis=0), np.zeros(len(levels))
    # A fixed seed gives the same answer to the same question.
    random, batch, done = np.random.default_rng(0), max(1, min(200, _CELLS_AT_ONCE // len(table))), 0
    # Most series are plainly noise, which the first few shuffles show.
    while done < _SHUFFLES and beaten.min() <= min(chance * _SHUFFLES, 10 + 2 * chance * done):
        orders = random.random((batch, len(table))).argsort(axis=1)
        by_chance = _evidence(scores[orders], is_known[orders], large / spread).max(axis=(1, 2))
        beaten += (by_chance[:, None] >= sharpest - 1e-9).sum(axis=0)
        done += batch
    cuts, steps = {}, _evidence(scores, is_known, 0)
    for at in sharpest.argsort():
        if done >= _SHUFFLES and beaten[at] <= chance * _SHUFFLES:
            (name, version), cut = levels[at], int(steps[:, at].argmax()) + 1
            cuts[name] = version, cut + int(is_known[cut:, at].argmax())
    return cuts


def _evidence(scores: Array, is_known: Array, large: Array | float) -> Array:
    """After each place, how much better a step up of `large` or more fits the scores than no step. Their mean is 0."""
    before = is_known.cumsum(axis=-2)
    after = before[..., -1:, :] - before
    error = np.sqrt(np.maximum(1, before + after) / np.maximum(1, before * after))
    # In standard errors: how far the rest lies above what came before, and by how much that falls short of `large`.
    height = -scores.cumsum(axis=-2) * error
    shortfall = np.maximum(0, large / error - height)
    return np.where((before >= FEWEST_BEFORE) & (after >= FEWEST_AFTER), height**2 - shortfall**2, -np.inf)


def _is_over(levels: Array, cut: int) -> bool:
    """Whether the last two or more figures are clearly back near where they were before `cut`."""
    before, after = (part[np.isfinite(part)] for part in (levels[:cut], levels[cut:]))
    raised = np.arange(1, len(after) - 1)
    rest = len(after) - raised
    high = after.cumsum()[:-2] / raised
    low = (after.sum() - high * raised) / rest
    squares = before.var() * len(before) + (after**2).sum() - raised * high**2 - rest * low**2
    noise = np.sqrt(np.maximum(squares, 0) / (len(before) + len(after) - 3) * (1 / raised + 1 / rest))
    is_back = low - before.mean() < (high - before.mean()) / 3
    # A first figure that happens to be high is no level to have come down from.
    return bool((is_back & (high - low > _RECOVERY * noise) & (raised >= 2)).any())
