"""A merge cut by time range, so that no process holds more than one part's rows, and none the whole index."""

import os
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from itertools import pairwise

import msgspec

from runlane.engine.merge.lines import Render, as_written, keeps_marks
from runlane.engine.merge.timed_lines import TimedLines, in_time_order, starting_times, timed_lines
from runlane.engine.order import NEVER
from runlane.engine.query import Query
from runlane.engine.scan.blocks import Block
from runlane.engine.scan.pool import run_tasks
from runlane.engine.scan.scan import BlockRows, Scan
from runlane.engine.select.conditions import Condition
from runlane.model.values import pick
from runlane.sources.output import folder_of_parts, write_chunks

FILE_BYTES = 64 << 20
#: Smaller, as several of these wait in the client.
STREAMED_BYTES = 8 << 20
_STREAMED_AHEAD = 8
_SAMPLES_PER_BLOCK = 4

#: A time, and then a block's place in the input, so that even a million ties can be cut apart.
Bound = tuple[int, int]


class Profile(msgspec.Struct):
    """What the client needs to know of a block: far less than its index."""

    edges: tuple[int, int] | None
    has_untimed_start: bool
    #: Evenly spaced from the earliest of its selected rows to the latest.
    samples: list[int]
    size: int


class TimeRange(msgspec.Struct):
    """One worker's task: the rows from `low` up to `high`, to be returned or written to `path`."""

    scan: Scan
    low: Bound
    high: Bound
    #: Each block that may hold rows of this range, with its place and the time of its untimed first rows.
    blocks: list[tuple[Block, int, int]]
    path: str | None = None


def merged_by_range(query: Query, render: Render) -> Iterator[bytes]:
    """The selected rows in time order, a part at a time."""
    inputs = query.inputs
    parts = _plan(query, render, STREAMED_BYTES)
    return run_tasks(_merge_part, parts, inputs.is_large, inputs.options.executor, _STREAMED_AHEAD)


def write_parts(query: Query, render: Render, folder: str) -> None:
    """Have the workers write the merge as files whose names are in its order, and say how many there must be."""
    inputs = query.inputs
    parts = _plan(query, render, FILE_BYTES)
    names = [f"part-{number:05}-of-{len(parts):05}.jsonl" for number in range(1, len(parts) + 1)]
    with folder_of_parts(folder, names) as paths:
        for part, path in zip(parts, paths):
            part.path = path
        with closing(run_tasks(_merge_part, parts, inputs.is_large, inputs.options.executor)) as written:
            for _ in written:
                pass


def _plan(query: Query, render: Render, part_bytes: int) -> list[TimeRange]:
    inputs = query.inputs
    found = list(inputs.scan(partial(_profile, query.condition), every_row=keeps_marks(render)))
    starts = starting_times(inputs, [(log, profile.edges) for log, _, profile in found])
    times = [[start] * profile.has_untimed_start + profile.samples for (_, _, profile), start in zip(found, starts)]
    weights = [profile.size / max(1, len(each)) for (_, _, profile), each in zip(found, times)]

    bounds, filled = [(-NEVER, 0)], 0.0
    for time, place in sorted((time, place) for place, each in enumerate(times) for time in each):
        if filled >= part_bytes and (time, place) > bounds[-1]:
            bounds.append((time, place))
            filled = 0
        filled += weights[place]

    scan = Scan(partial(timed_lines, query.condition, render), inputs.reading, None, False, os.urandom(8))
    scan.every_row = keeps_marks(render)
    parts = [TimeRange(scan, low, high, []) for low, high in pairwise([*bounds, (NEVER + 1, 0)])]
    for place, ((_, block, _), each) in enumerate(zip(found, times)):
        if each:
            [shipped] = inputs.runner.shipped([block])
            for part in parts[bisect_right(bounds, (min(each), place)) - 1 : bisect_right(bounds, (max(each), place))]:
                part.blocks.append((shipped, place, starts[place]))
    return parts


def _profile(condition: Condition | None, rows: BlockRows) -> Profile:
    block = timed_lines(condition, as_written, rows)
    times = sorted(time for time in block.times if time is not None)
    places = {step * (len(times) - 1) // (_SAMPLES_PER_BLOCK - 1) for step in range(_SAMPLES_PER_BLOCK) if times}
    return Profile(block.edges, len(times) < len(block.times), [times[at] for at in places], sum(map(len, block.lines)))


def _merge_part(part: TimeRange) -> bytes:
    kept = []
    for block, place, start in part.blocks:
        [(found, notes)] = part.scan([block])
        if notes.refusal:
            raise notes.refusal
        times = [start if time is None else time for time in found.times]
        low, high = (time + (place < bound) for time, bound in (part.low, part.high))
        inside = [index for index, time in enumerate(times) if low <= time < high]
        kept.append(TimedLines(list(pick(times, inside)), pick(found.lines, inside), None))
    data = in_time_order(kept, [0] * len(kept))
    if part.path is None:
        return data
    write_chunks(part.path, [data])
    return b""
