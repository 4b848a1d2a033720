"""Chrome's JSON trace format, which Perfetto and DevTools open.

A viewer takes a slice inside another on the same track for its child, and drops one that only partly overlaps. So a
step shares its parent's track only where it fits there, and otherwise gets a track that is free at the time.
"""

from collections import defaultdict
from collections.abc import Iterator
from heapq import heappop, heappush
from itertools import islice
from typing import Any

from runlane.exports.timeline import TimedRows
from runlane.model import jsontext, rules
from runlane.model.columns import TOKEN_COUNTS
from runlane.model.event import Event
from runlane.model.names import step_title
from runlane.model.times import ROUNDING_NS
from runlane.run import tree
from runlane.views.view import event_data

_EVENTS_PER_WRITE = 2000
# Times and durations are rounded apart, so a step may stick out of its parent by this many microseconds, and fit.
_LEAST_SLACK, _MOST_SLACK = 2, ROUNDING_NS // 1000


class _Slice:
    """An interval in microseconds on one track, and the room that is left inside it."""

    __slots__ = ("end", "free_from", "last_point", "start", "track")

    def __init__(self, track: int, start: int, end: int) -> None:
        self.track, self.start, self.end = track, start, end
        self.free_from, self.last_point = start, -1

    def fit(self, start: int, end: int) -> "_Slice | None":
        if start == end:
            first = last = min(max(start, self.free_from), self.end - 1)
            fits = first >= self.free_from
        else:
            first, last = max(start, self.free_from, self.last_point + 1), min(end, self.end)
            fits = first < last
        if not fits or abs(first - start) + abs(end - last) > min(_MOST_SLACK, _LEAST_SLACK + (end - start) // 10):
            return None
        self.free_from, self.last_point = last, last if first == last else self.last_point
        return _Slice(self.track, first, last)


class _LaneTracks:
    def __init__(self) -> None:
        self.tracks: list[_Slice] = []
        self._busy: list[tuple[int, int]] = []
        self._free: list[int] = []

    def place(self, start: int, end: int) -> _Slice:
        """On the first track that is free. Steps must come in the order of their starts."""
        while self._busy and self._busy[0][0] <= start:
            heappush(self._free, heappop(self._busy)[1])
        placed = self.tracks[self._free[0]].fit(start, end) if self._free else None
        if placed:
            heappop(self._free)
        else:
            self.tracks.append(_Slice(len(self.tracks), start, 2**63))
            placed = self.tracks[-1].fit(start, end)
            assert placed
        heappush(self._busy, (placed.end, placed.track))
        return placed


def trace_chunks(timed: TimedRows) -> Iterator[bytes]:
    """All on one line: with an event on each, the file would pass for a log if it were left among logs."""
    yield b'{"displayTimeUnit":"ms","traceEvents":['
    events, separator = map(jsontext.encode, _trace_events(timed)), b""
    while batch := list(islice(events, _EVENTS_PER_WRITE)):
        yield separator + b",".join(batch)
        separator = b","
    yield b"]}\n"


def _trace_events(timed: TimedRows) -> Iterator[dict[str, Any]]:
    table = timed.table
    numbers = {row: number for number, row in enumerate(timed.rows, 1)}
    depths = dict(tree.walk(table, tree.selected_with_ancestors(table)))
    lanes: dict[str, _LaneTracks] = defaultdict(_LaneTracks)
    slices: dict[int, _Slice] = {}
    # For each parent, the children that are not drawn inside it, and get an arrow instead.
    apart: dict[int, dict[int, None]] = defaultdict(dict)

    def outermost_first(row: int) -> tuple[int, int, int]:
        start, end = timed.interval(row)
        return start // 1000, depths[row], -end

    for row in sorted(timed.rows, key=outermost_first):
        (start_ns, end_ns), parent, lane = timed.interval(row), table.parents[row], table.shapes[row].lane
        start, end = start_ns // 1000, end_ns // 1000
        inside = slices[parent].fit(start, end) if parent in slices and table.shapes[parent].lane == lane else None
        slices[row] = inside or lanes[lane].place(start, end)
        if parent in numbers and not inside:
            apart[parent][row] = None

    # A thread's id is unique in the whole trace, as on a real machine.
    threads: dict[tuple[str, int], dict[str, int]] = {}
    for lane, each in lanes.items():
        name, pid = timed.sharing.name(lane), len(threads) + 1
        yield {"ph": "M", "name": "process_name", "pid": pid, "tid": pid, "ts": 0, "args": {"name": name}}
        for track in range(len(each.tracks)):
            thread = threads[lane, track] = {"pid": pid, "tid": pid + track}
            title = f"{name} ({track + 1})" if track else name
            yield {"ph": "M", "name": "thread_name", **thread, "ts": 0, "args": {"name": title}}

    for (row, drawn), event in zip(slices.items(), timed.events(slices)):
        parent, where = table.parents[row], {"ts": drawn.start, **threads[table.shapes[row].lane, drawn.track]}
        shape = {"ph": "X", "dur": drawn.end - drawn.start} if drawn.end > drawn.start else {"ph": "I", "s": "t"}
        details = _details(event, numbers[row], numbers.get(parent))
        title = _title(event.kind, details["name"], details["status"])
        yield {"name": title, "cat": "runlane", **shape, **where, "args": details}
        arrow = {"name": "child", "cat": "runlane"}
        if row in apart.get(parent, ()):
            yield {**arrow, "ph": "f", "bp": "e", "id": numbers[row], **where}
        for child in apart.get(row, ()):
            yield {**arrow, "ph": "s", "id": numbers[child], **where}


def _title(kind: str | None, name: str, status: str) -> str:
    label = step_title(kind, name)
    return label if status == rules.kind_status(kind) else f"{label} [{status}]"


def _details(event: Event, number: int, parent_number: int | None) -> dict[str, Any]:
    tokens = {name: count for name in TOKEN_COUNTS if (count := getattr(event, name)) is not None}
    parent = {"parent_step": parent_number} if parent_number else {}
    return {"step": number, **parent, **event_data(event), **tokens, "row": event.row}
