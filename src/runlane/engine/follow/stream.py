"""Selecting rows as they arrive, from a pipe or from files being followed."""

from array import array
from collections.abc import Iterable, Iterator, Sequence
from functools import partial

from runlane.engine.merge.lines import Render, in_input_order, keeps_marks
from runlane.engine.merge.merge import merged
from runlane.engine.merge.timed_lines import in_time_order, timed_lines
from runlane.engine.open.duplicates import drop_repeats
from runlane.engine.open.inputs import Inputs
from runlane.engine.open.opening import WHAT_A_LOG_IS
from runlane.engine.open.options import Options
from runlane.engine.open.prepare import Opened
from runlane.engine.open.typos import TypoCheck
from runlane.engine.order import NEVER
from runlane.engine.query import Query
from runlane.engine.scan.blocks import Content, Log, count_lines
from runlane.engine.select.conditions import Condition
from runlane.engine.select.selection import Selection
from runlane.model.errors import RunlaneError
from runlane.sources.find import Source
from runlane.sources.lanes import lane_names
from runlane.sources.pieces import PieceReader
from runlane.sources.storage import open_stream, os_errors


def piped(source: Source, options: Options, selections: Sequence[Selection], render: Render) -> Iterator[bytes]:
    """The selected rows of a pipe, each as soon as its line is whole."""
    condition: Condition | None = None
    typos = None
    for batch in _pieces(source, options):
        if typos is None:
            batch.not_understood()
            condition = Query(batch, selections).compiled
            typos = TypoCheck(batch.reading, condition)
        typos.look(batch)
        yield from in_input_order(batch, condition, render)
    if typos:
        typos.tell(batch.notices)


def followed(
    batches: Iterable[Inputs], selections: Sequence[Selection], render: Render, merge: bool
) -> Iterator[bytes]:
    """The selected rows of each batch. With `merge`, those that arrive together are in time order."""
    first = None
    files: set[str] = set()
    for batch in batches:
        # A few later rows tell too little, so a log is judged on the first that come.
        batch.only([log for log in batch.logs if log.name not in files]).not_understood()
        files.update(log.name for log in batch.logs)
        if first is None:
            drop_repeats(batch, {})
            first = Query(batch, selections)
            yield from merged(first, render) if merge else in_input_order(batch, first.condition, render)
        elif merge:
            found = batch.scan(partial(timed_lines, first.condition, render), every_row=keeps_marks(render))
            blocks = [block for _, _, block in found]
            yield in_time_order(blocks, [-NEVER] * len(blocks))
        else:
            yield from in_input_order(batch, first.condition, render)


def _pieces(source: Source, options: Options) -> Iterator[Inputs]:
    inputs = Inputs(options)
    [lane] = options.lanes_for([source.name]) or lane_names([source.name])
    with os_errors(source.name), open_stream(source.path) as stream:
        reader = PieceReader(stream, source.name)
        opened = Opened(reader, source, options.format)
        if not opened.sample:
            raise RunlaneError(opened.unfit, source.name, hint=WHAT_A_LOG_IS)
        seen = 0
        for data, source_lines in opened.pieces():
            count = count_lines(data)
            numbers = array("q", source_lines or range(seen + 1, seen + count + 1))
            content = Content(data, len(data), opened.format, numbers, tuple(opened.sample[0]))
            inputs.logs[:] = [Log(source, content, lane, options.lane_names is not None)]
            seen += count
            yield inputs
    if damage := opened.lost:
        inputs.notices.damage(source.name, *damage)
