"""A large merge: index each block, sort the index, and copy each line from where it lies."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import groupby, pairwise
from struct import error as PackError
from struct import pack
from typing import Any

import msgspec

from runlane.engine.merge.lines import Render, common_opening, keeps_marks, with_lane
from runlane.engine.merge.timed_lines import TimedLines, starting_times, timed_lines
from runlane.engine.order import carried, edges
from runlane.engine.query import Query
from runlane.engine.scan.pool import cores, keep_freed_memory, load_numpy, run_tasks
from runlane.engine.scan.scan import BlockRows
from runlane.engine.select.conditions import Condition
from runlane.sources.spool import Spool
from runlane.sources.storage import Store, read_into

_CHUNK_BYTES = 4 << 20
_LOGS_PER_CHUNK = 128
_MOST_THREADS = 4

Array = Any


class PackedBlock(msgspec.Struct):
    """A block's selected rows, with their times packed and their lines left in their file where possible."""

    untimed: int
    #: Of the other rows, as int64; a list if one lies past the year 2262.
    times: bytes | list[int]
    lengths: bytes
    edges: tuple[int, int] | None
    #: The lines themselves, or their offset in the block's store.
    lines: bytes | int
    #: What takes the place of each line's first byte, if anything.
    opening: bytes | None = None
    #: Whether each line has a carriage return in its store, which `lengths` leaves out.
    is_crlf: bool = False


def merged_large(query: Query, render: Render) -> Iterator[bytes]:
    """The selected rows in time order, as chunks of whole lines. Only the index is held in memory."""
    inputs = query.inputs
    spool = Spool(inputs.scratch)
    logs, indexes = [], []
    homes: list[tuple[Store | None, int]] = []
    for log, block, index in inputs.scan(partial(_index, query.condition, render), every_row=keeps_marks(render)):
        load_numpy()
        if isinstance(index.lines, int):
            homes.append((block.store, index.lines))
        else:
            homes.append((None, spool.size))
            spool.write(index.lines)
            index.lines = b""
        logs.append(log)
        indexes.append(index)
    starts = starting_times(inputs, [(log, index.edges) for log, index in zip(logs, indexes)])
    spooled = spool.finish()
    lines = _Lines(indexes, [(spooled if store is None else store, offset) for store, offset in homes])
    # A chunk takes a read from each log, so with many logs it is larger, and one thread does those small reads best.
    chunk_bytes = _CHUNK_BYTES * min(1 + len(inputs.logs) // _LOGS_PER_CHUNK, 4)
    threads = min(cores(), _MOST_THREADS) if chunk_bytes == _CHUNK_BYTES else 1
    keep_freed_memory(chunk_bytes)
    # Reading and numpy's copying let go of the GIL, so threads serve, and no chunk has to cross between processes.
    with ThreadPoolExecutor(threads) as pool:
        chunks = lines.chunks(_order(indexes, starts), chunk_bytes)
        yield from run_tasks(lines.joined, chunks, True, pool, 2 * threads)


def _index(condition: Condition | None, render: Render, rows: BlockRows) -> PackedBlock:
    opening = common_opening(rows) if render is with_lane and condition is None else None
    if opening is not None and (offset := rows.crlf_offset if rows.offset is None else rows.offset) is not None:
        times = carried(rows.time_ns)
        index = _packed(TimedLines(times, rows.lines, edges(times)), offset, None if opening == b"{" else opening)
        index.is_crlf = rows.offset is None
        return index
    block = timed_lines(condition, render, rows)
    return _packed(block, b"".join(block.lines), None)


def _packed(block: TimedLines, lines: bytes | int, opening: bytes | None) -> PackedBlock:
    untimed = block.times.count(None) if block.times and block.times[0] is None else 0
    times: bytes | list[int] = block.times[untimed:] if untimed else block.times
    try:
        times = pack(f"{len(times)}q", *times)
    except PackError:
        times = list(times)
    return PackedBlock(
        untimed, times, pack(f"{len(block.lines)}I", *map(len, block.lines)), block.edges, lines, opening
    )


def _order(indexes: list[PackedBlock], starts: list[int]) -> Array:
    import numpy as np

    parts = []
    for index, start in zip(indexes, starts):
        if index.untimed:
            parts.append(np.full(index.untimed, start, np.int64 if abs(start) < 2**63 else object))
        times, index.times = index.times, b""
        parts.append(np.frombuffer(times, np.int64) if isinstance(times, bytes) else np.array(times, object))
    every = np.concatenate(parts)
    parts.clear()
    return np.argsort(every, kind="stable")


class _Lines:
    """Every line to be written, numbered in input order."""

    def __init__(self, indexes: list[PackedBlock], homes: list[tuple[Store, int]]) -> None:
        import numpy as np

        self._lengths = np.frombuffer(b"".join(index.lengths for index in indexes), np.uint32)
        counts = [len(index.lengths) // 4 for index in indexes]
        self._returns = np.array([index.is_crlf for index in indexes], np.uint8)
        self._starts = np.concatenate([[0], self._lengths], dtype=np.int64)
        self._starts[1:] += np.repeat(self._returns, counts)
        np.cumsum(self._starts, out=self._starts)
        self._first_lines = np.cumsum([0, *counts[:-1]])
        self._stores = [store for store, _ in homes]
        self._shifts = np.array([offset for _, offset in homes]) - self._starts[self._first_lines]
        openings = [index.opening or b"" for index in indexes]
        places: dict[bytes, int] = {}
        self._openings = b""
        for opening in dict.fromkeys(openings):
            places[opening] = len(self._openings)
            self._openings += opening
        self._opening_starts = np.array([places[opening] for opening in openings])
        self._opening_lengths = np.array(list(map(len, openings)))

    def chunks(self, order: Array, chunk_bytes: int) -> Iterator[Array]:
        import numpy as np

        ends = self._lengths[order].astype(np.int64)
        np.cumsum(ends, out=ends)
        cuts = np.searchsorted(ends, np.arange(0, self._starts[-1], chunk_bytes), side="right")
        return (order[start:end] for start, end in pairwise([*cuts.tolist(), len(order)]) if start < end)

    def joined(self, wanted: Array) -> bytes:
        """The lines with these numbers, in this order, each with its opening."""
        import numpy as np

        by_input = np.argsort(wanted)
        numbers = wanted[by_input]
        blocks = np.searchsorted(self._first_lines, numbers, side="right") - 1
        lengths, opening_lengths = self._lengths[numbers].astype(np.int64), self._opening_lengths[blocks]
        returns = self._returns[blocks]
        ends = np.cumsum(lengths + returns)
        source = self._read(numbers, blocks, ends)

        tails = lengths - (opening_lengths > 0)
        sizes = np.empty_like(tails)
        sizes[by_input] = tails + opening_lengths
        written = np.cumsum(sizes)
        target, tail_starts = np.empty(written[-1], np.uint8), written[by_input] - tails
        _copy(source, ends - returns - tails, target, tail_starts, tails)
        if returns.any():
            target[written - 1] = ord("\n")  # such a line was copied up to its carriage return
        _copy(self._openings, self._opening_starts[blocks], target, tail_starts - opening_lengths, opening_lengths)
        return target.data  # type: ignore[return-value]

    def _read(self, numbers: Array, blocks: Array, ends: Array) -> Array:
        """The lines with these rising numbers, end to end. Neighbours in a block take one read."""
        import numpy as np

        breaks = np.flatnonzero((np.diff(numbers) != 1) | (np.diff(blocks) != 0)) + 1
        firsts, cuts = np.concatenate([[0], breaks]), [0, *ends[breaks - 1].tolist(), int(ends[-1])]
        offsets = self._starts[numbers[firsts]] + self._shifts[blocks[firsts]]
        source = np.empty(cuts[-1], np.uint8)
        view = source.data
        reads = zip(blocks[firsts].tolist(), offsets.tolist(), pairwise(cuts))
        for store, of_one_store in groupby(reads, key=lambda read: self._stores[read[0]]):
            read_into(store, ((offset, view[start:end]) for _, offset, (start, end) in of_one_store))
        return source


def _copy(source: Array, source_starts: Array, target: Array, target_starts: Array, lengths: Array) -> None:
    """Copy many spans of bytes without a Python step for each.

    numpy moves items of one width at a time. Spans within a factor of two of each other are each covered by two
    overlapping items as wide as the shortest.
    """
    import numpy as np

    def items(buffer: Array, width: int) -> Array:
        return np.ndarray((len(buffer) - width + 1,), f"V{width}", buffer, strides=(1,))

    sizes = np.frexp(lengths)[1]
    for size in np.flatnonzero(np.bincount(sizes)[1:]) + 1:
        chosen = np.flatnonzero(sizes == size)
        origins, destinations, spans = source_starts[chosen], target_starts[chosen], lengths[chosen]
        width = spans.min()
        taken, put, beyond = items(source, width), items(target, width), spans - width
        put[destinations] = taken[origins]
        if beyond.any():
            put[destinations + beyond] = taken[origins + beyond]
