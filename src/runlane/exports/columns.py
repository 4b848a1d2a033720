"""The columns that Parquet, Arrow and CSV share, and the scan that feeds them."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from typing import Any, Literal, TypeVar

from runlane.engine.query import Query
from runlane.model.columns import TOKEN_COUNTS
from runlane.model.event import Rows
from runlane.model.names import step_name
from runlane.model.totals import MONEY
from runlane.model.values import Column, as_text
from runlane.run.sharing import Sharing

R = TypeVar("R")
ColumnType = Literal["time", "name", "text", "float", "integer", "flag"]

#: Attributes of `Event`, which `file`, `line`, `raw` and `step` follow. A name is text that many rows share.
COLUMNS: dict[str, ColumnType] = {
    "time": "time",
    "duration_ms": "float",
    **dict.fromkeys(("lane", "session", "kind", "name", "tool", "model", "status"), "name"),
    **dict.fromkeys(("is_call", "failed"), "flag"),
    **dict.fromkeys(MONEY, "float"),
    "unpriced": "flag",
    **dict.fromkeys(TOKEN_COUNTS, "integer"),
    **dict.fromkeys(("id", "parent", "error", "text"), "text"),
}


def column(rows: Rows, name: str) -> Column:
    """A column's values. It is `rows.nothing` where that is known without a look at each row."""
    values: Column = getattr(rows, "time_ns" if name == "time" else name)
    if name == "text" and values is not rows.nothing:
        return [None if value is None else as_text(value) for value in values]
    if name == "unpriced":
        return [False] * rows.count if values is rows.nothing else list(map(bool, values))
    return values


def step_names(rows: Rows) -> Column:
    """The `step` column: what each row is called in every view."""
    return list(map(cache(step_name), rows.kind, rows.name, rows.tool, rows.model, rows.is_step))


def file_name(rows: Rows) -> str:
    return rows.origin.file.encode(errors="replace").decode()


class MaskedBlocks:
    """The selected rows in input order, masked and converted a block at a time, in workers if there are many."""

    def __init__(self, query: Query, mask: bool) -> None:
        self.query, self._sharing = query, Sharing(query.inputs, mask)
        #: How many secrets have been masked so far.
        self.secrets = 0

    def converted(self, convert: Callable[[Rows], R]) -> Iterator[tuple[R, Sequence[int]]]:
        """What `convert` makes of each block that has rows, with their line numbers, which no worker can know."""
        for log, block, (converted, places, secrets) in self.query.run(partial(_converted, self._sharing, convert)):
            self.secrets += secrets
            if not places:
                continue
            if isinstance(places, range) and not log.content.source_lines:
                first = log.line(block.number, places[0])
                yield converted, range(first, first + len(places))
            else:
                yield converted, [log.line(block.number, place) for place in places]


def _converted(sharing: Sharing, convert: Callable[[Rows], Any], rows: Rows) -> tuple[Any, Sequence[int], int]:
    if not rows.count:
        return None, (), 0
    safe, secrets = sharing.rows(rows)
    places = rows.places if isinstance(rows.places, range) else [rows.places[index] for index in range(rows.count)]
    return convert(safe), places, secrets
