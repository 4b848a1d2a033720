"""Which siblings are too routine for a line each."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple, cast

from runlane.model import rules
from runlane.run.table import RunTable
from runlane.run.tree import Node

#: A kind of step is routine once this many siblings are like it.
_ROUTINE = 8
_SHORTEST_FOLD = 3


class Fold(NamedTuple):
    """Successful siblings in a row, shown as one line."""

    rows: list[int]


def folded(table: RunTable, siblings: Sequence[int | Node], troubled: Collection[int]) -> Iterator[int | Node | Fold]:
    """`siblings`, with each run of routine ones as a fold. A `troubled` row is never folded."""
    if len(siblings) < _ROUTINE:
        yield from siblings
        return
    sorts = [_sort_of(table, each) for each in siblings]
    counts = Counter(sorts)

    def run_key(each: tuple[int | Node, tuple[str | None, ...] | None]) -> object:
        row, sort = each
        if sort is None or counts[sort] < _ROUTINE or row in troubled:
            return None
        # An agent's routine calls alternate, so they share a fold. What was said is kept apart from what was done.
        return sort[0], sort[1] == "message"

    for key, run in groupby(zip(siblings, sorts), run_key):
        places = [place for place, _ in run]
        if key is not None and len(places) >= _SHORTEST_FOLD:
            yield Fold(cast(list[int], places))
        else:
            yield from places


def _sort_of(table: RunTable, place: int | Node) -> tuple[str | None, ...] | None:
    """What steps must share to count as alike. None for what is never folded."""
    if not isinstance(place, int) or (shape := table.shapes[place]).kind in (rules.OPENING, rules.CLOSING):
        return None
    return shape.lane, shape.kind, shape.tool, shape.model
