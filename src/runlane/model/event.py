"""One row of a log, with what it means."""

from collections.abc import Callable, Sequence
from operator import attrgetter
from typing import Any

from runlane.model import aliases, jsontext
from runlane.model.columns import Columns, Reading
from runlane.model.fields import Fields, PickedFields, lookup
from runlane.model.times import SECOND
from runlane.model.values import pick


class Origin:
    """Where a block's rows came from."""

    def __init__(self, file: str, lane: str, renamed: bool, reading: Reading) -> None:
        self.file, self.lane, self.renamed, self.reading = file, lane, renamed, reading
        #: Turns a line's index in the block into its number in the file. A worker cannot know that.
        self.locate: Callable[[int], int] | None = None
        #: Whatever must outlive the rows for `locate` to work.
        self.keeps: object = None
        #: The block's rows that hold nothing but a writer's mark, if a scan left some out.
        self.mark_rows: Rows | None = None
        #: The bytes that a scan read for the block.
        self.data = b""


class Rows(Columns):
    """A block's columns, with the bytes and the place of each row."""

    #: Where the lines lie in the block's store, if that is at hand and they lie there end to end and unchanged.
    offset: int | None = None

    def __init__(self, fields: Fields, lines: Sequence[bytes], places: Sequence[int], origin: Origin) -> None:
        super().__init__(fields, len(lines), origin.reading, origin.lane, origin.renamed)
        self.lines, self.places, self.origin = lines, places, origin

    def take(self, indices: Sequence[int]) -> "Rows":
        places = pick(self.places, indices) if isinstance(self.places, (list, tuple)) else _Picked(self.places, indices)
        return Rows(PickedFields(self.fields, indices), pick(self.lines, indices), places, self.origin)

    def unnoticed(self) -> "Rows":
        """A copy whose columns can be read with no notice to the user, who is told only of those a question reads."""
        other = Rows(self.fields, self.lines, self.places, self.origin)
        vars(other).update({name: value for name, value in vars(self).items() if name not in vars(other)})
        other.nothing = self.nothing
        return other

    def events(self) -> "list[Event]":
        return [Event(self, index) for index in range(self.count)]

    def line_number(self, index: int) -> int | None:
        return self.origin.locate(self.places[index]) if self.origin.locate else None


class _Picked(Sequence[int]):
    """Picks on demand, as places can be costly to work out and are seldom needed."""

    def __init__(self, places: Sequence[int], indices: Sequence[int]) -> None:
        self._places, self._indices = places, indices

    def __len__(self) -> int:
        return len(self._indices)

    def __getitem__(self, index: Any) -> Any:
        return self._places[self._indices[index]]


def _concept(name: str) -> Any:
    column = attrgetter(name)
    return property(lambda event: column(event.rows)[event.index], doc=getattr(Columns, name).__doc__)


class Event:
    """A view of one row. Concepts are attributes, None where the row has none; `event["key"]` reads the row itself."""

    __slots__ = ("index", "rows")

    lane: str = _concept("lane")
    session: str | None = _concept("session")
    kind: str | None = _concept("kind")
    name: str | None = _concept("name")
    tool: str | None = _concept("tool")
    model: str | None = _concept("model")
    id: str | None = _concept("id")
    parent: str | None = _concept("parent")
    time_ns: int | None = _concept("time_ns")
    start_ns: int | None = _concept("start_ns")
    end_ns: int | None = _concept("end_ns")
    duration_ms: float | None = _concept("duration_ms")
    status: str = _concept("status")
    failed: bool = _concept("failed")
    error: str | None = _concept("error")
    is_call: bool = _concept("is_call")
    is_step: bool | None = _concept("is_step")
    spend: str = _concept("spend")
    amount_usd: float | None = _concept("amount_usd")
    cost_usd: float | None = _concept("cost_usd")
    attempted_usd: float | None = _concept("attempted_usd")
    estimated_usd: float | None = _concept("estimated_usd")
    unpriced: bool | None = _concept("unpriced")
    reused: bool | None = _concept("reused")
    input_tokens: int | None = _concept("input_tokens")
    output_tokens: int | None = _concept("output_tokens")
    cache_read_tokens: int | None = _concept("cache_read_tokens")
    cache_write_tokens: int | None = _concept("cache_write_tokens")
    text: Any = _concept("text")
    output: Any = _concept("output")
    args: Any = _concept("args")
    args_hash: Any = _concept("args_hash")
    url: str | None = _concept("url")

    def __init__(self, rows: Rows, index: int) -> None:
        self.rows, self.index = rows, index

    @property
    def ts(self) -> float | None:
        """The time in epoch seconds."""
        return None if self.time_ns is None else self.time_ns / SECOND

    @property
    def file(self) -> str:
        return self.rows.origin.file

    @property
    def line(self) -> int | None:
        return self.rows.line_number(self.index)

    @property
    def raw(self) -> bytes:
        """The row as it was written."""
        return self.rows.lines[self.index].rstrip()

    @property
    def row(self) -> dict[str, Any]:
        """The row as a new dict."""
        line = self.rows.lines[self.index]
        if jsontext.is_too_deep(line):
            raise jsontext.row_too_deep(self.file, self.line)
        row: dict[str, Any] = jsontext.parse(line)
        return row

    @property
    def fields(self) -> dict[str, Any]:
        """The user's own fields: those that stand for no concept."""
        return {key: value for key, value in self.row.items() if key not in aliases.KNOWN and value is not None}

    def get(self, path: str, default: Any = None) -> Any:
        """The row's value at a dotted path."""
        value = lookup(self.row, path)
        return default if value is None else value

    def __getitem__(self, key: str) -> Any:
        return self.row[key]

    def __repr__(self) -> str:
        return f"Event({self.file}:{self.line}, lane={self.lane!r}, kind={self.kind!r}, status={self.status!r})"
