"""Chrome's JSON trace format, which Perfetto and DevTools open.

A viewer takes a slice inside another on the same track for its child, and drops one that only partly overlaps. So a
step shares its parent's track only where it fits there, and otherwise gets a track that is free at the time.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache
from heapq import heappop, heappush
from itertools import accumulate, count
from typing import Any

from runlane.exports.timeline import TimedRows
from runlane.model import jsontext, rules
from runlane.model.columns import TOKEN_COUNTS
from runlane.model.event import Event
from runlane.model.names import step_title
from runlane.model.times import ROUNDING_NS
from runlane.run import tree
from runlane.views.view import event_data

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
    drawing = _Drawing(timed)
    yield b'{"displayTimeUnit":"ms","traceEvents":[' + _listed(drawing.thread_names())
    for events in timed.spread(lambda rows, events: _listed(drawing.steps(rows, events)), drawing.slices):
        yield b"," + events
    yield b"]}\n"


def _listed(events: Iterable[dict[str, Any]]) -> bytes:
    return b",".join(map(jsontext.encode, events))


class _Drawing:
    """Where each selected row goes, which takes no text to work out."""

    def __init__(self, timed: TimedRows) -> None:
        self._timed, self._table = timed, timed.table
        self._numbers = dict(zip(timed.rows, count(1)))
        self._lanes: dict[str, _LaneTracks] = defaultdict(_LaneTracks)
        #: In the order in which they are written.
        self.slices: dict[int, _Slice] = {}
        #: For each parent, the children that are not drawn inside it, and get an arrow instead.
        self._apart: dict[int, dict[int, None]] = defaultdict(dict)
        self._place_rows()
        # A thread's id is unique in the whole trace, as on a real machine.
        self._process_ids = dict(zip(self._lanes, accumulate((len(x.tracks) for x in self._lanes.values()), initial=1)))

    def _place_rows(self) -> None:
        table, slices, rows = self._table, self.slices, self._timed.rows
        depths = dict(tree.walk(table, tree.selected_with_ancestors(table))) if table.children else {}
        timed = zip(map(self._timed.interval, rows), count(), rows)
        outermost_first = sorted((start // 1000, depths.get(row, 0), -end, at, row) for (start, end), at, row in timed)
        for start, _, minus_end_ns, _, row in outermost_first:
            end, parent, lane = -minus_end_ns // 1000, table.parents[row], table.shapes[row].lane
            inside = slices[parent].fit(start, end) if parent in slices and table.shapes[parent].lane == lane else None
            slices[row] = inside or self._lanes[lane].place(start, end)
            if parent in self._numbers and not inside:
                self._apart[parent][row] = None

    def thread_names(self) -> Iterator[dict[str, Any]]:
        for lane, pid in self._process_ids.items():
            name = self._timed.sharing.name(lane)
            yield {"ph": "M", "name": "process_name", "pid": pid, "tid": pid, "ts": 0, "args": {"name": name}}
            for track in range(len(self._lanes[lane].tracks)):
                args = {"name": f"{name} ({track + 1})" if track else name}
                yield {"ph": "M", "name": "thread_name", "pid": pid, "tid": pid + track, "ts": 0, "args": args}

    def steps(self, rows: list[int], events: Iterator[Event]) -> Iterator[dict[str, Any]]:
        table, numbers, arrow = self._table, self._numbers, {"name": "child", "cat": "runlane"}
        for row, event in zip(rows, events):
            drawn, parent, pid = self.slices[row], table.parents[row], self._process_ids[table.shapes[row].lane]
            where = {"ts": drawn.start, "pid": pid, "tid": pid + drawn.track}
            shape = {"ph": "X", "dur": drawn.end - drawn.start} if drawn.end > drawn.start else {"ph": "I", "s": "t"}
            details = _details(event, numbers[row], numbers.get(parent), table.shapes[row].has_tokens)
            title = _title(event.kind, details["name"], details["status"])
            yield {"name": title, "cat": "runlane", **shape, **where, "args": details}
            if row in self._apart.get(parent, ()):
                yield {**arrow, "ph": "f", "bp": "e", "id": numbers[row], **where}
            for child in self._apart.get(row, ()):
                yield {**arrow, "ph": "s", "id": numbers[child], **where}


@lru_cache(maxsize=4096)
def _title(kind: str | None, name: str, status: str) -> str:
    label = step_title(kind, name)
    return label if status == rules.kind_status(kind) else f"{label} [{status}]"


def _details(event: Event, number: int, parent_number: int | None, has_tokens: bool | None) -> dict[str, Any]:
    details = {"step": number, "parent_step": parent_number} if parent_number else {"step": number}
    details |= event_data(event)
    if has_tokens:
        details |= {name: tokens for name in TOKEN_COUNTS if (tokens := getattr(event, name)) is not None}
    return details | {"row": event.row}
