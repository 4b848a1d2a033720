"""Many logs as one stream in time order, by the way that suits their size and the executor."""

from collections.abc import Iterator
from functools import partial

from runlane.engine.merge.lines import Render, keeps_marks
from runlane.engine.merge.timed_lines import in_time_order, starting_times, timed_lines
from runlane.engine.query import Query


def merged(query: Query, render: Render) -> Iterator[bytes]:
    """The selected rows in time order, as chunks of whole lines."""
    inputs = query.inputs
    if inputs.options.executor is not None:
        from runlane.engine.merge.by_range import merged_by_range

        yield from merged_by_range(query, render)
    elif inputs.is_large:
        from runlane.engine.merge.large import merged_large

        yield from merged_large(query, render)
    else:
        blocks = inputs.scan(partial(timed_lines, query.condition, render), every_row=keeps_marks(render))
        found = [(log, each) for log, _, each in blocks]
        starts = starting_times(inputs, [(log, each.edges) for log, each in found])
        yield in_time_order([each for _, each in found], starts)
