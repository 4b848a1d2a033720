"""The rows as typed Arrow columns, for data frames and for Parquet."""

import io
from collections.abc import Iterator
from functools import cache
from typing import Any

from runlane.engine.query import Query
from runlane.exports.columns import COLUMNS, MaskedBlocks, column, file_name, step_names
from runlane.model.errors import import_extra
from runlane.model.event import Rows

_ROW_GROUP_BYTES = 48 << 20
_INT64 = range(-(2**63), 2**63)

pa: Any = import_extra("pyarrow", "arrow")


@cache
def schema() -> Any:
    # Microseconds, as many readers of Parquet do not take nanoseconds with a zone.
    types = {"time": pa.timestamp("us", "UTC"), "float": pa.float64(), "integer": pa.int64(), "flag": pa.bool_()}
    concepts = [(name, types.get(kind, pa.string())) for name, kind in COLUMNS.items()]
    place = [("file", pa.string()), ("line", pa.int64())]
    return pa.schema([*concepts, *place, ("raw", pa.string()), ("step", pa.string())])


def batch_reader(query: Query, mask: bool = True) -> Any:
    """A `pyarrow.RecordBatchReader` of the selected rows. It reads the logs as it is read."""
    return pa.RecordBatchReader.from_batches(schema(), _batches(MaskedBlocks(query, mask)))


def parquet_chunks(blocks: MaskedBlocks) -> Iterator[bytes]:
    """The file, a row group at a time. The footer that makes it readable comes only once every row is in."""
    parquet, sink = import_extra("pyarrow.parquet", "arrow"), _Sink()
    # Free text seldom repeats, and its least and greatest value help no query.
    brief = [name for name in schema().names if COLUMNS.get(name) != "text" and name != "raw"]
    names = [name for name in brief if COLUMNS.get(name, name) in ("name", "file", "step")]
    with parquet.ParquetWriter(sink, schema(), use_dictionary=names, write_statistics=brief) as writer:
        group, size = [], 0
        for batch in _batches(blocks):
            group.append(batch)
            size += batch.nbytes
            if size >= _ROW_GROUP_BYTES:
                writer.write_table(pa.Table.from_batches(group))
                group, size = [], 0
                yield sink.drained()
        if group:
            writer.write_table(pa.Table.from_batches(group))
    yield sink.drained()


class _Sink(io.BytesIO):
    def drained(self) -> bytes:
        data = self.getvalue()
        self.truncate(self.seek(0))
        return data


def _batches(blocks: MaskedBlocks) -> Iterator[Any]:
    for (*arrays, raw, step), lines in blocks.converted(_arrays):
        yield pa.RecordBatch.from_arrays([*arrays, pa.array(list(lines), pa.int64()), raw, step], schema=schema())


def _arrays(rows: Rows) -> list[Any]:
    arrays = [_array(rows, name) for name in COLUMNS]
    raw = _text([line[:-1] for line in rows.lines])
    return [*arrays, pa.repeat(file_name(rows), rows.count), raw, pa.array(step_names(rows), pa.string())]


def _array(rows: Rows, name: str) -> Any:
    values, kind = column(rows, name), schema().field(name).type
    if values is rows.nothing:
        return pa.nulls(rows.count, kind)
    if name == "time":
        values = [None if time is None else time // 1000 for time in values]
    try:
        return pa.array(values, kind)
    except OverflowError:  # a time that no calendar reaches
        return pa.array([value if value is not None and value in _INT64 else None for value in values], kind)
    except UnicodeEncodeError:  # a lane named after a file whose name is not UTF-8
        return _text([value and value.encode(errors="replace") for value in values])


def _text(values: list[bytes]) -> Any:
    try:
        return pa.array(values, pa.string())
    except pa.ArrowInvalid:
        return pa.array([value and value.decode(errors="replace") for value in values], pa.string())
