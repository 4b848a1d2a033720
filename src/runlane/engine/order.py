"""Time order: by time, then file, then line, with a row that has no time staying behind the row before it."""

from collections.abc import Sequence
from itertools import accumulate, chain, groupby

from runlane.model.event import Event, Rows
from runlane.model.values import Column

#: Sorts after any time that a row can state. A file with no time at all goes there.
NEVER = 10**22


def carried(times: Column) -> Column:
    """`times` with each gap filled from the row before. Gaps at the start stay, as that row is in another block."""
    return times if all(times) else list(accumulate(times, lambda before, time: before if time is None else time))


def edges(times: Column) -> tuple[int, int] | None:
    """The first and the last time of a block whose gaps have been carried."""
    return None if not times or times[-1] is None else (next(time for time in times if time is not None), times[-1])


def inherited(blocks: Sequence[tuple[int, int] | None]) -> list[int]:
    """For the blocks of one file, given their `edges`, the time of the untimed rows that each begins with.

    Those that begin the file stay ahead of its first timed row.
    """
    first = next((each[0] for each in blocks if each), NEVER)
    return list(accumulate(blocks[:-1], lambda before, each: each[1] if each else before, initial=first))


def time_order(blocks: Sequence[Rows]) -> list[Event]:
    """The events of blocks that are given in input order."""
    times: list[int] = []
    for _, of_one_file in groupby(blocks, key=lambda rows: rows.origin.file):
        columns = [carried(rows.time_ns) for rows in of_one_file]
        for column, start in zip(columns, inherited(list(map(edges, columns)))):
            times += [start if time is None else time for time in column] if column and column[0] is None else column
    events = list(chain.from_iterable(rows.events() for rows in blocks))
    return [events[index] for index in sorted(range(len(events)), key=times.__getitem__)]
