"""One row of a table, as an object."""

from collections.abc import Iterator
from typing import Any

from runlane.model.calls import arguments, given_fields
from runlane.model.event import Event
from runlane.model.totals import Totals
from runlane.run import timing
from runlane.run.shape import Shape
from runlane.run.table import RunTable
from runlane.run.totals import totals

_LONGEST_PATH = 40


class Step:
    """A handle on one row. `error`, `args` and `event` are fetched from the log when they are asked for."""

    __slots__ = ("row", "table")
    #: Only the stand-in for a missing parent has one.
    missing_id = None

    def __init__(self, table: RunTable, row: int) -> None:
        self.table, self.row = table, row

    @property
    def shape(self) -> Shape:
        return self.table.shapes[self.row]

    @property
    def lane(self) -> str:
        return self.shape.lane

    @property
    def session(self) -> str | None:
        return self.table.session_of[self.row].id

    @property
    def name(self) -> str:
        return self.shape.name

    @property
    def status(self) -> str:
        return self.shape.status

    @property
    def id(self) -> str | None:
        return self.table.text.id(self.row)

    @property
    def file(self) -> str:
        return self.table.text.file(self.row)

    @property
    def line(self) -> int:
        return self.table.text.line(self.row)

    @property
    def start_ns(self) -> int | None:
        return self.table.starts[self.row] if self.shape.has_time else None

    @property
    def end_ns(self) -> int | None:
        return self.table.ends[self.row] if self.shape.has_time else None

    @property
    def duration_ms(self) -> float | None:
        return timing.duration_ms(self.table, self.row)

    @property
    def self_ms(self) -> float | None:
        return timing.self_ms(self.table, self.row)

    @property
    def totals(self) -> Totals:
        """Of this row alone."""
        return totals(self.table, [self.row])

    @property
    def parent(self) -> "Step | None":
        parent = self.table.parent(self.row)
        return None if parent is None else Step(self.table, parent)

    @property
    def children(self) -> "list[Step]":
        return [Step(self.table, row) for row in self.table.children.get(self.row, ())]

    def walk(self) -> "Iterator[Step]":
        """This step and all below it, each before its children."""
        waiting = [self]
        while waiting:
            yield (step := waiting.pop())
            waiting += reversed(step.children)

    def events(self) -> list[Event]:
        """The whole rows of the steps that `walk` gives."""
        return list(self.table.text.events([step.row for step in self.walk()]))

    def ancestors(self) -> "Iterator[Step]":
        """From its parent upwards."""
        step = self.parent
        while step is not None:
            yield step
            step = step.parent

    @property
    def path(self) -> list[str]:
        """The names of its ancestors in its own lane, then its own. A very long path begins with `...`."""
        shapes, row = self.table.shapes, self.table.parent(self.row)
        lane, names = self.lane, [self.name]
        while row is not None and shapes[row].lane == lane:
            if len(names) == _LONGEST_PATH:
                return ["...", *reversed(names)]
            names.append(shapes[row].name)
            row = self.table.parent(row)
        return names[::-1]

    @property
    def error(self) -> str | None:
        return self.table.error(self.row)

    @property
    def event(self) -> Event:
        return next(self.table.text.events([self.row]))

    @property
    def args(self) -> Any:
        """Its arguments or else, for a step, its own fields. None if it has neither."""
        event = self.event
        if event.args is not None:
            return arguments(event.args)
        return (given_fields(event.row) if event.is_step else event.url) or None

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.lane}: {' > '.join(self.path)}, {self.file}:{self.line})"
