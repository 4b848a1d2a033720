"""Finding, without a pass over them, the logs that may hold each other's rows.

A copy begins with a row of its original, and a log is in the order in which its rows ended. So each log's first row is
looked for at the start and end of the others, and where a binary search by time leads.
"""

import math
import os
import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache, partial

import msgspec

from runlane.engine.open.inputs import Inputs
from runlane.engine.scan.blocks import Block, Log, digest
from runlane.model import aliases, jsontext
from runlane.model.loose import first, non_negative
from runlane.model.times import MS, Clock
from runlane.sources.output import is_stamped
from runlane.sources.storage import read_range
from runlane.sources.urls import is_url

WINDOW_BYTES = 1 << 14

_SPAN_ID = re.compile(rb'"span_id": ?("[^"]*"|\d+)')
_LANE_IN_FRONT = re.compile(rb'^\{"lane":"[^"\\]*(?:\\.[^"\\]*)*",')
_ID_KEYS = frozenset({"run_id", "span_id"})
_START, _END = 0, 1


class _ProbedRow(msgspec.Struct, array_like=True):
    """A row, with digests in place of all that it says."""

    #: Of the row's span id, or else of its whole line, as `_marks` finds them.
    mark: bytes
    has_span_id: bool
    line: bytes
    run: bytes | None
    lane: bytes
    #: Its start and its end, if it has a time.
    times: tuple[int, int] | None


class EndRows:
    """The first and the last row of logs, each read once."""

    def __init__(self, inputs: Inputs) -> None:
        def read(log: Log) -> tuple[_ProbedRow | None, _ProbedRow | None]:
            return inputs.fact(log, "end rows", _Ends, lambda: (_row_at(log), _last_row(log)))

        self._ends = cache(read)

    def first(self, log: Log) -> _ProbedRow | None:
        return self._ends(log)[0]

    def last(self, log: Log) -> _ProbedRow | None:
        return self._ends(log)[1]


_Ends = tuple[_ProbedRow | None, _ProbedRow | None]


def unlabelled(line: bytes) -> bytes:
    """A row as it was before `merge` put a lane in front."""
    return _LANE_IN_FRONT.sub(b"{", line)


def may_be_result(log: Log) -> bool:
    """Whether `merge` or `filter` may have written the log."""
    return "lane" in log.content.keys or is_stamped(log.source)


def backups(logs: Sequence[Log], ends: EndRows) -> dict[Log, Log]:
    """Each log that is named after another, as `a.jsonl.gz` and `a.jsonl.bak` are, and begins with its first row."""
    by_path = {log.source.path: log for log in logs}
    found = {}
    for path, log in by_path.items():
        original = by_path.get(path[:-1] if path.endswith("~") else os.path.splitext(path)[0], log)
        row = None if original is log else ends.first(log)
        # Each part of a rotated log, such as `a.jsonl.1`, may begin with the same untimed header.
        may_be_rotated = re.fullmatch(r"\.[\d_-]+", os.path.splitext(path)[1])
        if row and (row.times or not may_be_rotated) and row == ends.first(original):
            found[log] = original
    return found


def sharing_rows(inputs: Inputs, ends: EndRows) -> set[Log]:
    """The logs that were seen to have a row, or a span id, in common with another."""
    logs = inputs.logs
    results = set(filter(may_be_result, logs))
    traced = {log for log in logs if log.open_rows or _ID_KEYS.issubset(log.content.keys)}
    translated = {log for log in logs if log.content.format}
    if not inputs.is_large:
        return results | _sharing_ids(inputs, traced | translated) if traced else results
    if not (results or traced):
        return set()
    firsts = {log: row for log in (logs if results else traced) if (row := ends.first(log))}
    unlabelled_lanes = {_name(log.lane) for log in logs if log not in results}
    found = {log for log in results & firsts.keys() if firsts[log].lane in unlabelled_lanes}
    any_row = _Search(firsts)
    # Two agents can write the very same row, so without ids only a result can be a copy.
    copied_row = _Search({log: row for log, row in firsts.items() if log in results or log in traced})
    for log in logs if results else traced | translated:
        if others := (any_row if log in results else copied_row).found_in(inputs, log, ends):
            found |= others | {log}
    return found


def at_same_time(logs: Sequence[Log], ends: EndRows) -> list[list[Log]]:
    """The groups of logs that were written while another was, where one of them is a recorder's."""
    recorded = {log for log in logs if log.is_recorded}
    if not recorded:
        return []
    spans = []
    for log in logs:
        if log in recorded or log.content.format:
            times = [row.times for row in (ends.first(log), ends.last(log)) if row and row.times]
            if times:
                spans.append((times[0][_START], times[-1][_END] if len(times) == 2 else math.inf, log))
    groups: list[list[Log]] = []
    reached = -math.inf
    for start, end, log in sorted(spans, key=lambda span: span[0]):
        if start > reached:
            groups.append([])
        groups[-1].append(log)
        reached = max(reached, end)
    return [group for group in groups if len(group) > 1 and not recorded.isdisjoint(group)]


def _sharing_ids(inputs: Inputs, logs: set[Log]) -> set[Log]:
    holders: dict[bytes, Log] = {}
    found: set[Log] = set()
    for log in logs if len(logs) > 1 else ():
        ids = inputs.fact(log, "span ids", set[bytes], partial(_span_ids, log))
        found.update(other for each in ids & holders.keys() for other in (log, holders[each]))
        holders.update(dict.fromkeys(ids, log))
    return found


def _span_ids(log: Log) -> set[bytes]:
    return set(map(digest, _SPAN_ID.findall(read_range(log.content.store, 0, log.content.size) + log.open_rows)))


class _Search:
    """Looks for the given first rows of some logs."""

    def __init__(self, firsts: dict[Log, _ProbedRow]) -> None:
        self._logs: dict[bytes, set[Log]] = defaultdict(set)
        self._logs_of_run: dict[bytes | None, set[Log]] = defaultdict(set)
        for log, row in firsts.items():
            self._logs[row.mark].add(log)
            self._logs_of_run[row.run].add(log)
        self._has_lines = not all(row.has_span_id for row in firsts.values())
        self._version = digest(ascii(sorted((log.name, row.line) for log, row in firsts.items())).encode())
        timed = [(row.times, log) for log, row in firsts.items() if row.times]
        self._by_time = [sorted(((times[at], log) for times, log in timed), key=_time) for at in (_START, _END)]

    def found_in(self, inputs: Inputs, log: Log, ends: EndRows) -> set[Log]:
        """The other logs whose first row was found in `log`."""
        first_row, last_row = ends.first(log), ends.last(log)
        run = first_row.run if first_row else None
        is_one_run = run and last_row and last_row.run == run and not may_be_result(log)
        if is_one_run and self._logs_of_run[run] <= {log}:
            return set()
        look = partial(self._marks_in, log, first_row)
        marks = inputs.fact(log, "first rows of others", set[bytes], look, self._version, may_be_result(log))
        return {other for mark in marks for other in self._logs[mark]} - {log}

    def _marks_in(self, log: Log, first_row: _ProbedRow | None) -> set[bytes]:
        size = log.content.size
        starts = {0, max(0, size - WINDOW_BYTES)}
        if first_row and first_row.times and not is_url(log.content.store):
            for order in (_START, _END) if may_be_result(log) else (_END,):  # a merge is in the order of starts
                times = self._by_time[order]
                since = bisect_left(times, first_row.times[order], key=_time)
                starts.update(self._places(log, order, range(since, len(times)), 0, size))
        marks = self._marks(log.open_rows)
        for start in starts:
            marks |= self._marks(_window(log, max(0, start - WINDOW_BYTES // 2), start + 3 * WINDOW_BYTES // 2))
        return marks & self._logs.keys()

    def _places(self, log: Log, order: int, wanted: range, low: int, high: int) -> Iterator[int]:
        """The offsets from `low` to `high` near which the rows with the `wanted` ranks in time would lie."""
        times = self._by_time[order]
        if not wanted or (len(wanted) == 1 and times[wanted[0]][1] is log):
            return
        middle = (low + high) // 2
        row = _row_at(log, middle) if high - low > WINDOW_BYTES else None
        if row is None or row.times is None:
            yield low
            return
        ranks = wanted.start, wanted.stop
        before, after = (cut(times, row.times[order], *ranks, key=_time) for cut in (bisect_right, bisect_left))
        yield from self._places(log, order, range(wanted.start, before), low, middle)
        yield from self._places(log, order, range(after, wanted.stop), middle, high)

    def _marks(self, data: bytes) -> set[bytes]:
        lines = map(unlabelled, data.splitlines()) if self._has_lines else ()
        return set(map(digest, (*_SPAN_ID.findall(data), *lines)))


def _time(entry: tuple[int, Log]) -> int:
    return entry[0]


def _window(log: Log, start: int, end: int) -> bytes:
    """The lines that begin in a range of the log's content."""
    size = log.content.size
    return Block(log.content.store, start, min(end, size), size, 0, log.name, log.lane, False).read()[1]


def _row_at(log: Log, offset: int = 0) -> _ProbedRow | None:
    """The first whole row from an offset on, if there is one nearby."""
    for length in (1 << 11, 16 * WINDOW_BYTES):
        lines = _window(log, offset, offset + length).splitlines() or log.open_rows.splitlines()[: not offset]
        if row := next(filter(None, map(_parsed, lines)), None):
            return row
    return None


def _last_row(log: Log) -> _ProbedRow | None:
    size = log.content.size
    return _parsed(read_range(log.content.store, max(0, size - WINDOW_BYTES), size).rstrip().rpartition(b"\n")[2])


def _parsed(line: bytes) -> _ProbedRow | None:
    try:
        fields = jsontext.parse(line)
    except (ValueError, RecursionError):
        return None
    if not isinstance(fields, dict):
        return None
    span = _SPAN_ID.search(line) if fields.keys() >= _ID_KEYS else None
    [start] = Clock().read([first(fields, "started_at", *aliases.TIME)])
    took = round((non_negative(fields.get("duration_ms")) or 0) * MS) if "started_at" in fields else 0
    return _ProbedRow(
        mark=digest(span[1] if span else unlabelled(line)),
        has_span_id=span is not None,
        line=digest(line.strip()),
        run=_name(fields["run_id"]) if fields.get("run_id") else None,
        lane=_name(fields.get("lane")),
        times=None if start is None else (start, start + took),
    )


def _name(value: object) -> bytes:
    return digest(ascii(str(value)).encode())
