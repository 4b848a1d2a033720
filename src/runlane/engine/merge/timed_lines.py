"""Output lines with the times that order them, which every way of merging starts from."""

from collections.abc import Sequence
from itertools import chain, groupby

import msgspec

from runlane.engine.merge.lines import Render
from runlane.engine.open.inputs import Inputs
from runlane.engine.open.notices import listed
from runlane.engine.open.typos import sample_keys
from runlane.engine.order import carried, edges, inherited
from runlane.engine.query import Query
from runlane.engine.scan.blocks import Log
from runlane.engine.scan.scan import BlockRows, matching
from runlane.engine.select.conditions import Condition
from runlane.model import aliases
from runlane.model.errors import RunlaneError
from runlane.model.times import SECOND, Clock
from runlane.model.values import Column, pick


class TimedLines(msgspec.Struct):
    """A block's selected rows, as output lines with the times that order them."""

    #: None for the rows before the block's first timed one.
    times: Column
    lines: Sequence[bytes]
    edges: tuple[int, int] | None


def timed_lines(condition: Condition | None, render: Render, rows: BlockRows) -> TimedLines:
    """The rendered rows of a block that meet `condition`, with their times."""
    # An untimed row keeps its place even if the row before it is not selected.
    times = carried(rows.time_ns)
    if condition is None:
        return TimedLines(times, render(rows), edges(times))
    chosen = matching(condition, rows)
    return TimedLines(list(pick(times, chosen)), render(rows.take(chosen)), edges(times))


def in_time_order(blocks: Sequence[TimedLines], starts: Sequence[int]) -> bytes:
    """The blocks' lines sorted by time. `starts` has the time of each block's untimed first rows."""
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
