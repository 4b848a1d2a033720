"""Some logs and a selection of their rows: what every question starts from."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from typing import Any, TypeVar

from runlane.engine.cache.parts import SPAN
from runlane.engine.open.inputs import Inputs
from runlane.engine.open.opening import open_inputs
from runlane.engine.open.options import Options
from runlane.engine.open.typos import TypoCheck
from runlane.engine.order import time_order
from runlane.engine.scan.blocks import Block, Log
from runlane.engine.scan.decode import DecodedLines
from runlane.engine.scan.decoder_plan import Plan
from runlane.engine.scan.scan import BlockRows
from runlane.engine.select.conditions import All, Condition, joined
from runlane.engine.select.selection import Selection
from runlane.model.event import Event, Origin, Rows
from runlane.model.memory import no_collections

R = TypeVar("R")


class Query:
    def __init__(self, inputs: Inputs, selections: Sequence[Selection] = ()) -> None:
        self.inputs, self.selections = inputs, selections

    @classmethod
    def open(cls, paths: Sequence[str], **options: Any) -> "Query":
        return cls(open_inputs(paths, Options(**options)))

    @cached_property
    def condition(self) -> Condition | None:
        self.check_names(self.compiled)
        return self.compiled

    @cached_property
    def compiled(self) -> Condition | None:
        """The condition, without the look for misspelt names. A time such as `+1s` takes a scan to work out."""
        terms = [each.condition(self.inputs.reading.zone, self._run_start) for each in self.selections]
        return joined(All, list(filter(None, terms))) if any(terms) else None

    def check_names(self, condition: Condition | None = None, fields: Sequence[str] = ()) -> None:
        TypoCheck(self.inputs.reading, condition, fields).look(self.inputs).tell(self.inputs.notices)

    def run(self, job: Callable[[Rows], R], thorough: bool = False) -> Iterator[tuple[Log, Block, R]]:
        """Each block's result of `job` on its selected rows, in input order. The job must pickle.

        `log.line(block.number, rows.places[index])` is a row's line. If `thorough`, no damaged line goes uncounted.
        """
        return self.inputs.scan(job, self.condition, thorough)

    def blocks(self, everything: bool = False) -> Iterator[Rows]:
        """The selected rows, or `everything`, here in this process."""
        condition = self.condition
        if everything or condition is None or not self.inputs.is_large:
            found = self.inputs.scan(lambda rows: rows, None if everything else condition, here=True)
        else:
            found = self._selected_by_workers()
        for log, block, rows in found:
            rows.origin.locate = partial(log.line, block.number)
            rows.origin.keeps = self.inputs.scratch
            yield rows

    def events(self) -> Iterator[Event]:
        """The selected events in input order, a block in memory at a time."""
        for rows in self.blocks():
            yield from rows.events()

    def events_in_time_order(self) -> list[Event]:
        """The selected events. One with no time stays behind the row before it, whether that is selected or not."""
        with no_collections():
            blocks = list(self.blocks(everything=True))
            events = time_order(blocks)
        if self.condition is None:
            return events
        tests = {rows: self.condition.test(rows) for rows in blocks}
        return [event for event in events if tests[event.rows][event.index]]

    def _selected_by_workers(self) -> Iterator[tuple[Log, Block, Rows]]:
        plan = Plan()
        for log, block, (lines, places) in self.run(_lines):
            origin = Origin(block.file, block.lane, block.renamed, self.inputs.reading)
            yield log, block, BlockRows(DecodedLines(lines, places, plan, block.file), origin)

    def _run_start(self) -> int:
        return min((span.start for _, _, span in self.inputs.kept(SPAN) if span.start is not None), default=0)


def _lines(rows: Rows) -> tuple[list[bytes], list[int]]:
    return list(rows.lines), [rows.places[index] for index in range(rows.count)]
