"""Which row of its lane each bar takes: children under their parent, and parallel calls on rows of their own."""

from collections import defaultdict
from collections.abc import Sequence
from heapq import heappop, heappush
from itertools import accumulate, pairwise

from runlane.model.times import MS, ROUNDING_NS

#: A start and an end, in milliseconds from the start of the timeline.
Bar = tuple[float, float]


def tracks(parents: Sequence[int], lanes: Sequence[int], bars: Sequence[Bar | None]) -> list[int]:
    """The row of each step. Steps come before their children, and a root's parent is -1."""
    # A lane is the parent of its topmost steps, under a negative number.
    holders = [up if up >= 0 and lanes[up] == lane else -1 - lane for up, lane in zip(parents, lanes)]
    children: dict[int, list[int]] = defaultdict(list)
    for step, holder in enumerate(holders):
        children[holder].append(step)

    extents, heights, rows = list(bars), [int(bar is not None) for bar in bars], [0] * len(bars)
    for holder in sorted(children, reverse=True):
        timed = sorted([(extent, step) for step in children[holder] if (extent := extents[step])])
        if not timed:
            continue
        own = bars[holder] if holder >= 0 else None
        height = _shelve(timed, heights, rows, first_row=int(own is not None))
        if holder >= 0:
            start, end = timed[0][0][0], max([extent[1] for extent, _ in timed])
            extents[holder] = (min(start, own[0]), max(end, own[1])) if own else (start, end)
            heights[holder] = height
    for step, holder in enumerate(holders):
        if holder >= 0:
            rows[step] += rows[holder]
    return rows


def _shelve(siblings: list[tuple[Bar, int]], heights: list[int], rows: list[int], first_row: int) -> int:
    """Put each sibling on the first shelf that is free when it starts. Returns the row below the last shelf."""
    if all(before[1] <= after[0] for (before, _), (after, _) in pairwise(siblings)):  # as most are: one after another
        for _, step in siblings:
            rows[step] = first_row
        return first_row + max([heights[step] for _, step in siblings])
    busy: list[tuple[float, int]] = []
    free: list[int] = []
    shelf_heights: list[int] = []
    for (start, end), step in siblings:
        while busy and busy[0][0] <= start:
            heappush(free, heappop(busy)[1])
        if not free:
            free.append(len(shelf_heights))
            shelf_heights.append(0)
        shelf = rows[step] = heappop(free)
        shelf_heights[shelf] = max(shelf_heights[shelf], heights[step])
        # A log that rounds its durations makes neighbours seem to overlap.
        heappush(busy, (end - min(ROUNDING_NS / MS, (end - start) / 2), shelf))
    tops = list(accumulate(shelf_heights, initial=first_row))
    for _, step in siblings:
        rows[step] = tops[rows[step]]
    return tops[-1]
