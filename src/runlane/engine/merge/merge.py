"""Many logs as one stream in time order: index each block, sort the index, copy the lines."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain, groupby
from struct import error as PackError
from struct import pack

import msgspec

from runlane.engine.merge.lines import Render, common_opening, with_lane
from runlane.engine.merge.order import carried, edges, inherited
from runlane.engine.open.inputs import Inputs
from runlane.engine.open.notices import listed
from runlane.engine.query import Query
from runlane.engine.scan.blocks import Log
from runlane.engine.scan.scan import BlockRows, matching
from runlane.engine.select.conditions import Condition
from runlane.engine.select.typos import sample_keys
from runlane.model import aliases
from runlane.model.errors import RunlaneError
from runlane.model.times import SECOND, Clock
from runlane.model.values import Column, pick


class Timed(msgspec.Struct):
    """A block's selected rows, as output lines with the times that order them."""

    #: None for the rows before the block's first timed one.
    times: Column
    lines: Sequence[bytes]
    edges: tuple[int, int] | None


class Index(msgspec.Struct):
    """The same for a large input: the times are packed, and the lines are left in their file where possible."""

    untimed: int
    #: Of the other rows, as int64; a list if one lies past the year 2262.
    times: bytes | list[int]
    lengths: bytes
    edges: tuple[int, int] | None
    #: The lines themselves, or their offset in the block's store.
    lines: bytes | int
    #: What takes the place of each line's first byte, if anything.
    opening: bytes | None = None


def merged(query: Query, render: Render) -> Iterator[bytes]:
    """The selected rows in time order, as chunks of whole lines."""
    inputs = query.inputs
    if inputs.options.executor is not None:
        from runlane.engine.merge.by_range import merged_by_range

        yield from merged_by_range(query, render)
    elif inputs.is_large:
        from runlane.engine.merge.large import gathered

        yield from gathered(inputs, inputs.scan(partial(_index, query.condition, render)))
    else:
        found = [(log, each) for log, _, each in inputs.scan(partial(timed, query.condition, render))]
        starts = starting_times(inputs, [(log, each.edges) for log, each in found])
        yield in_time_order([each for _, each in found], starts)


def timed(condition: Condition | None, render: Render, rows: BlockRows) -> Timed:
    # An untimed row keeps its place even if the row before it is not selected.
    times = carried(rows.time_ns)
    if condition is None:
        return Timed(times, render(rows), edges(times))
    chosen = matching(condition, rows)
    return Timed(list(pick(times, chosen)), render(rows.take(chosen)), edges(times))


def in_time_order(blocks: Sequence[Timed], starts: Sequence[int]) -> bytes:
    times = [start if time is None else time for block, start in zip(blocks, starts) for time in block.times]
    lines = list(chain.from_iterable(block.lines for block in blocks))
    return b"".join(pick(lines, sorted(range(len(times)), key=times.__getitem__)))


def starting_times(inputs: Inputs, blocks: Sequence[tuple[Log, tuple[int, int] | None]]) -> list[int]:
    """For each block, given with its `edges`, the time of the untimed rows that it begins with."""
    starts: list[int] = []
    untimed = []
    for log, of_one_log in groupby(blocks, key=lambda each: each[0]):
        spans = [span for _, span in of_one_log]
        starts += inherited(spans)
        if not any(spans):
            untimed.append(log)
    require_times(inputs, untimed, "their rows come last")
    return starts


def require_times(inputs: Inputs, untimed: Sequence[Log], consequence: str) -> None:
    """Refuse to put on a timeline a named log with no time at all. One found in a folder earns a notice."""
    for log in untimed:
        if log.source.named or len(untimed) == len(inputs.logs):
            raise _no_time(inputs, log)
    if untimed:
        inputs.notices.say(f"no times in {listed([log.name for log in untimed])}: {consequence}")


def _no_time(inputs: Inputs, log: Log) -> RunlaneError:
    if log.content.format:
        return RunlaneError(f"this {log.content.format} log has no times", log.name, hint="try tree, stats or filter")
    keys = sample_keys([log])
    first = next(Query(Inputs(msgspec.structs.replace(inputs.options, ts_key=None), [log], inputs.notices)).events())
    times = Clock().read([first.get(key) for key in keys])
    likely = [key for key, time in zip(keys, times) if time and time > 10**8 * SECOND]
    looked_for = ", ".join(filter(None, (inputs.reading.ts_key, *aliases.TIME)))
    hint = f"its keys are {listed(keys, 12)}; if one is the time, rerun with --ts-key {likely[0] if likely else 'KEY'}"
    if stated := [key for key in keys if key in aliases.TIME and first.get(key) is not None]:
        hint = f'"{stated[0]}" is {first.get(stated[0])!r}; write times as ISO 8601 or since the epoch, or use --ts-key'
    return RunlaneError(f"no row has a usable time (looked for {looked_for})", log.name, first.line, hint)


def _index(condition: Condition | None, render: Render, rows: BlockRows) -> Index:
    opening = common_opening(rows) if render is with_lane and condition is None else None
    if opening is not None and rows.offset is not None:
        times = carried(rows.time_ns)
        return _packed(Timed(times, rows.lines, edges(times)), rows.offset, None if opening == b"{" else opening)
    block = timed(condition, render, rows)
    return _packed(block, b"".join(block.lines), None)


def _packed(block: Timed, lines: bytes | int, opening: bytes | None) -> Index:
    untimed = block.times.count(None) if block.times and block.times[0] is None else 0
    times: bytes | list[int] = block.times[untimed:] if untimed else block.times
    try:
        times = pack(f"{len(times)}q", *times)
    except PackError:
        times = list(times)
    return Index(untimed, times, pack(f"{len(block.lines)}I", *map(len, block.lines)), block.edges, lines, opening)
