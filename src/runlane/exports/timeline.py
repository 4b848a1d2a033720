"""What Perfetto and OpenTelemetry both need: the selected rows in time order, each with a usable time, masked."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import TypeVar

from runlane.model import figures
from runlane.model.errors import RunlaneError
from runlane.model.event import Event, Rows
from runlane.run.compact import LATEST_NS
from runlane.run.sharing import Sharing
from runlane.run.table import RunTable

R = TypeVar("R")


class TimedRows:
    def __init__(self, table: RunTable, mask: bool) -> None:
        self.table, self.rows = table, table.in_time_order(table.selected_rows())
        usable = [start for row in self.rows if 0 <= (start := table.starts[row]) < LATEST_NS]
        if self.rows and not usable:
            hint = "name the time's field with --ts-key, or export to parquet or csv, which need no times"
            first = self.rows[0]
            raise RunlaneError("no row has a usable time", table.text.file(first), table.text.line(first), hint)
        self._first, self._last = min(usable, default=0), max(usable, default=0)
        if lost := sum(not (table.shapes[row].has_time and 0 <= table.starts[row] < LATEST_NS) for row in self.rows):
            table.inputs.notices.say(f"{figures.count(lost, 'row')} with no usable time: placed at the row before")
        self.sharing = Sharing(table.inputs, mask)
        #: How many secrets the latest call of `spread` has masked.
        self.secrets = 0

    def interval(self, row: int) -> tuple[int, int]:
        """A row's start and end in nanoseconds. A time that these formats cannot hold becomes the nearest row's."""
        start = self.table.starts[row]
        if self._first <= start <= self._last:
            return start, self.table.ends[row]
        return (self._first, self._first) if start < self._first else (self._last, self._last)

    def spread(self, work: Callable[[list[int], Iterator[Event]], R], rows: Iterable[int]) -> Iterator[R]:
        """The result of `work` on each stretch of `rows` and their masked events. See `RowText.spread`."""
        self.secrets = 0
        for result, secrets in self.table.text.spread(partial(self._on_masked, work), rows):
            self.secrets += secrets
            yield result

    def _on_masked(self, work: Callable[[list[int], Iterator[Event]], R], rows: list[int]) -> tuple[R, int]:
        counts = []

        def masked(block: Rows) -> Rows:
            safe, secrets = self.sharing.rows(block)
            counts.append(secrets)
            return safe

        return work(rows, self.table.text.events(rows, masked)), sum(counts)
