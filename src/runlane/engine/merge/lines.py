"""Rows as output lines. A row is never encoded again: a lane is put in front of its own bytes."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

from runlane.engine.open.inputs import Inputs
from runlane.engine.select.conditions import Condition
from runlane.model import jsontext
from runlane.model.event import Rows

#: Gives each row as one line of bytes, with its line end.
Render = Callable[[Rows], Sequence[bytes]]


def as_written(rows: Rows) -> Sequence[bytes]:
    return rows.lines


def with_lane(rows: Rows) -> Sequence[bytes]:
    """Each row's line, with its file's lane in front unless the row names its own."""
    opening = lane_opening(rows.file_lane)
    if rows.own_lane is rows.nothing:
        return [opening + line[1:] for line in rows.lines]
    kept = rows.nothing if rows.renamed else rows.own_lane
    return [line if own else _relabelled(line, opening) for line, own in zip(rows.lines, kept)]


def keeps_marks(render: Render) -> bool:
    """JSON output is a log again, so it keeps the rows that say how each writer ended."""
    return render in (as_written, with_lane)


def common_opening(rows: Rows) -> bytes | None:
    """What `with_lane` puts in place of every row's `{`, if that is all that it does."""
    if rows.own_lane is rows.nothing:
        return lane_opening(rows.file_lane)
    return b"{" if not rows.renamed and all(rows.own_lane) else None


def lane_opening(lane: str) -> bytes:
    return b'{"lane":%b,' % jsontext.encode(lane)


def _relabelled(line: bytes, opening: bytes) -> bytes:
    rest = jsontext.without_key(line, "lane")[1:]
    return (opening[:-1] if rest.lstrip().startswith(b"}") else opening) + rest


def in_input_order(inputs: Inputs, condition: Condition | None, render: Render) -> Iterator[bytes]:
    """The rendered rows that meet `condition`, a block at a time."""
    for _, _, data in inputs.scan(partial(_joined, render), condition, every_row=keeps_marks(render)):
        yield data


def _joined(render: Render, rows: Rows) -> bytes:
    return b"".join(render(rows))
