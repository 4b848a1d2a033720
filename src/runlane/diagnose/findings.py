"""The rows that a diagnosis points at."""

from collections.abc import Sequence
from typing import Any

from runlane.engine.signatures import given_fields
from runlane.model.event import Event
from runlane.model.times import MS
from runlane.run.table import Table

#: With `interrupted`, `denied` and `cancelled`, which are statuses too, these are the kinds of finding.
FAILED, HANDLED, RECOVERED, LOOP = "failed", "handled", "recovered", "loop"

_LONGEST_PATH = 40


class Step:
    """One row. What the table does not hold is read when it is asked for."""

    __slots__ = ("row", "table")

    def __init__(self, table: Table, row: int) -> None:
        self.table, self.row = table, row

    @property
    def lane(self) -> str:
        return self.table.traits[self.row].lane

    @property
    def session(self) -> str | None:
        return self.table.traits[self.row].session

    @property
    def name(self) -> str:
        return self.table.label(self.row)

    @property
    def status(self) -> str:
        return self.table.traits[self.row].status

    @property
    def id(self) -> str | None:
        return self.table.id(self.row)

    @property
    def error(self) -> str | None:
        return self.table.errors.get(self.row)

    @property
    def file(self) -> str:
        return self.table.file(self.row)

    @property
    def line(self) -> int:
        return self.table.line(self.row)

    @property
    def start_ns(self) -> int | None:
        return None if self.table.traits[self.row].untimed else self.table.starts[self.row]

    @property
    def end_ns(self) -> int | None:
        return None if self.table.traits[self.row].untimed else self.table.ends[self.row]

    @property
    def duration_ms(self) -> float | None:
        """None for a row that is a point in time, or has none."""
        return (self.table.ends[self.row] - self.table.starts[self.row]) / MS or None

    @property
    def path(self) -> list[str]:
        """The names of its parents in its own lane, then its own. A very long one begins with `...`."""
        table, row, names = self.table, self.row, [self.name]
        lane = self.lane
        while row in table.parents and table.traits[row := table.parents[row]].lane == lane:
            if len(names) == _LONGEST_PATH:
                return ["...", *reversed(names)]
            names.append(table.label(row))
        return names[::-1]

    @property
    def event(self) -> Event:
        return self.table.event(self.row)

    @property
    def args(self) -> Any:
        """Its arguments or else, for a step, its own fields. None if it has neither."""
        event = self.event
        if event.args is not None:
            return event.args
        return (given_fields(event.row) if event.is_step else event.url) or None

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.lane}: {' > '.join(self.path)}, {self.file}:{self.line})"


class Finding(Step):
    """Something that went wrong, at the deepest step that shows it."""

    __slots__ = ("fatal", "kind", "repeats", "retry", "top")

    def __init__(self, table: Table, row: int, kind: str, fatal: bool = False) -> None:
        self.table, self.row, self.kind, self.fatal = table, row, kind, fatal
        #: The last row that it was passed up to, or else its own.
        self.top = row
        #: The row of the call that made up for a recovered failure.
        self.retry: int | None = None
        #: The rows of a loop's calls, this one first.
        self.repeats: Sequence[int] = ()
