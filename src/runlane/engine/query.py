"""Some logs and a selection of their rows: what every question starts from."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from typing import Any, TypeVar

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

    def blocks(self, concepts: Sequence[str] = (), everything: bool = False) -> Iterator[Rows]:
        """The selected rows, or `everything`, here in this process. Naming the concepts to be read saves memory."""
        condition = self.condition
        if everything or condition is None or not self.inputs.is_large:
            found = self.inputs.scan(partial(_worked_out, concepts), None if everything else condition, here=True)
        else:
            found = self._selected_by_workers(concepts)
        for log, block, rows in found:
            rows.origin.locate = partial(log.line, block.number)
            rows.origin.keeps = self.inputs.scratch
            yield rows

    def events(self) -> Iterator[Event]:
        """The selected events in input order, a block in memory at a time."""
        for rows in self.blocks():
            yield from rows.events()

    def load(self, concepts: Sequence[str] = (), everything: bool = False) -> list[Event]:
        """The selected events, or `everything`, in time order. A row with no time stays behind the row before it."""
        with no_collections():
            return time_order(list(self.blocks(("time_ns", *concepts), everything)))

    def matches(self, events: Sequence[Event]) -> list[Event] | None:
        """Those of `events` that are selected, or None if there is no selection."""
        if self.condition is None:
            return None
        tests = {id(rows): self.condition.test(rows) for rows in {event.rows for event in events}}
        return [event for event in events if tests[id(event.rows)][event.index]]

    def _selected_by_workers(self, concepts: Sequence[str]) -> Iterator[tuple[Log, Block, Rows]]:
        plan = Plan()
        for log, block, (lines, places) in self.run(_lines):
            origin = Origin(block.file, block.lane, block.renamed, self.inputs.reading)
            yield log, block, _worked_out(concepts, BlockRows(DecodedLines(lines, places, plan, block.file), origin))

    def _run_start(self) -> int:
        return min((start for _, _, start in self.inputs.scan(earliest) if start is not None), default=0)


def _worked_out(concepts: Sequence[str], rows: Rows) -> Rows:
    for concept in concepts:
        getattr(rows, concept)
    if len(concepts) > 1 and isinstance(rows, BlockRows):
        rows.release()
    return rows


def _lines(rows: Rows) -> tuple[list[bytes], list[int]]:
    return list(rows.lines), [rows.places[index] for index in range(rows.count)]


def earliest(rows: Rows) -> int | None:
    return min((time for time in rows.time_ns if time is not None), default=None)
