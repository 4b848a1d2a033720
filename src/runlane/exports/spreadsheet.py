"""CSV whose cells a spreadsheet shows as they are, and never runs."""

import re
from collections.abc import Iterator
from datetime import timezone

import msgspec

from runlane.exports.columns import COLUMNS, MaskedBlocks, column, file_name, step_names
from runlane.model import figures
from runlane.model.event import Rows
from runlane.model.times import SECOND, to_datetime
from runlane.model.values import Column

# Excel holds 32,767 UTF-16 units, and spills the rest into new cells, where it could pass for a formula.
_LONGEST_CELL = 32_000
_FORMULA = re.compile(r"[\t\r\n]|[\s\ufeff]*[=+\-@＝＋－＠]")
_CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f]")
# Without the byte order mark, Excel takes UTF-8 for the system's code page.
_HEADER = ",".join([*COLUMNS, "file", "line", "raw", "step"]).encode("utf-8-sig") + b"\r\n"


def csv_chunks(blocks: MaskedBlocks) -> Iterator[bytes]:
    yield _HEADER
    shortened = 0
    for (template, cut), lines in blocks.converted(_template):
        shortened += cut
        yield template % tuple(lines)
    if shortened:
        cells = figures.count(shortened, "cell")
        blocks.query.inputs.notices.say(f"cut {cells} to the size that a spreadsheet holds; Parquet keeps all")


class _Cells:
    """Text as quoted cells, with each % doubled."""

    def __init__(self) -> None:
        self.cut = 0

    def one(self, text: str | None) -> bytes:
        if text is None:
            return b""
        if not text.isprintable():
            text = _CONTROL.sub(lambda match: f"\\x{ord(match[0]):02x}", text)
        data = ("'" + text if _FORMULA.match(text) else text).encode(errors="replace")
        return b'"%b"' % _escaped(self._fitted(data))

    def many(self, values: Column) -> list[bytes]:
        return list(map({value: self.one(value) for value in set(values)}.__getitem__, values))

    def rows(self, rows: Rows) -> list[bytes]:
        """Not yet quoted. A row begins with a brace and holds no line end, so all can be escaped at once."""
        lines = rows.lines
        if max(map(len, lines)) > _LONGEST_CELL:
            lines = [self._fitted(line[:-1]) + b"\n" for line in lines]
        data = b"".join(lines)
        if "\ufffd" in (text := data.decode(errors="replace")):
            data = text.encode()
        return _escaped(data).split(b"\n")[:-1]

    def _fitted(self, data: bytes) -> bytes:
        if len(data) <= _LONGEST_CELL:
            return data
        units = data[: 4 * _LONGEST_CELL].decode(errors="replace").encode("utf-16-le")
        if len(units) <= 2 * _LONGEST_CELL:
            return data
        self.cut += 1
        return (units[: 2 * _LONGEST_CELL].decode("utf-16-le", "ignore") + "…").encode()


def _escaped(data: bytes) -> bytes:
    return data.replace(b'"', b'""').replace(b"%", b"%%")


def _template(rows: Rows) -> tuple[bytes, int]:
    """A block's records with `%d` for each line number, and how many cells were cut."""
    cells, blank = _Cells(), [b""] * rows.count
    columns = []
    for name, kind in COLUMNS.items():
        values = column(rows, name)
        if values is rows.nothing:
            columns.append(blank)
        elif kind in ("name", "text"):
            columns.append(cells.many(values))
        else:
            columns.append(_times(values) if kind == "time" else _figures(values))
    place = cells.one(file_name(rows)) + b',%d,"'
    columns += [b'%b%b"' % (place, raw) for raw in cells.rows(rows)], cells.many(step_names(rows))
    return b"\r\n".join([*map(b",".join, zip(*columns)), b""]), cells.cut


def _figures(values: Column) -> list[bytes]:
    return msgspec.json.encode(values)[1:-1].replace(b"null", b"").split(b",")


def _times(times: Column) -> list[bytes]:
    """ISO 8601 in UTC, to the microsecond."""
    spelt = {}
    for second in {time // SECOND for time in times if time is not None}:
        if moment := to_datetime(second * SECOND, timezone.utc):
            spelt[second] = moment.isoformat()[:19].encode() + b".%06dZ"
    return [
        form % (time % SECOND // 1000) if time is not None and (form := spelt.get(time // SECOND)) else b""
        for time in times
    ]
