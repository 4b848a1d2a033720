"""Who was busy when."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from runlane.model import figures, rules
from runlane.model.activity import Activity
from runlane.model.times import MS, SECOND
from runlane.views.style import STATUS_COLOURS, Style, cells, pad, table
from runlane.views.view import View

#: A later one is drawn over an earlier one.
MARKS = {
    rules.CANCELLED: "c",
    rules.UNKNOWN: "?",
    rules.DENIED: "!",
    rules.ERROR: "x",
    rules.RUNNING: "*",
    rules.INTERRUPTED: "#",
}

_ARTICLE_BAR = 58
_TICK_STEPS_MS = (
    *(step * 10**power for power in range(-3, 4) for step in (1, 2, 5)),
    *(seconds * 1000 for seconds in (10, 15, 30, 60, 120, 300, 600, 900, 1800)),
    *(hours * 3_600_000 for hours in (1, 2, 3, 6, 12, 24)),
    *(step * 10**power * 86_400_000 for power in range(9) for step in (2, 5, 10)),
)


class Scale:
    """Maps a stretch of time to the columns of a bar."""

    def __init__(self, start_ns: int, end_ns: int, width: int) -> None:
        self.start_ns, self.span_ns, self.width = start_ns, end_ns - start_ns, width

    def column(self, time_ns: int) -> int:
        share = (time_ns - self.start_ns) / self.span_ns if self.span_ns else 0
        return min(self.width - 1, max(0, round(share * (self.width - 1))))

    def axis(self) -> tuple[str, str]:
        """A ruler, and the labels of its ticks."""
        span_ms = self.span_ns / MS
        step = next((step for step in _TICK_STEPS_MS if step * self.width >= 10 * span_ms), span_ms)
        ruler, labels = ["-"] * self.width, ""
        for tick in range(int(span_ms / step) + 1):
            column = self.column(self.start_ns + round(tick * step * MS))
            label = figures.duration(tick * step) if tick else "0"
            ruler[column] = "+"
            if not labels or len(labels) < column <= self.width - len(label) + 1:
                labels = labels.ljust(column) + label
        return "".join(ruler), labels


class Gantt(View):
    """A bar for each lane, from its first start to its last end. `bare` leaves out the axis and the marks."""

    def __init__(self, lanes: Sequence[Activity], bare: bool = False) -> None:
        self.lanes, self._bare = lanes, bare
        self.start_ns = min((lane.start_ns or 0 for lane in lanes), default=0)
        self.end_ns = max((lane.end_ns or 0 for lane in lanes), default=0)

    def lines(self, style: Style) -> Iterator[str]:
        if not self.lanes:
            yield "no rows to draw"
            return
        yield from self.chart(style)
        yield ""
        names = style.cut_names([lane.lane for lane in self.lanes], 40)
        yield from _flowed("events: ", [f"{name}={lane.events}" for name, lane in zip(names, self.lanes)], style.width)
        yield f"total wall clock: {figures.duration((self.end_ns - self.start_ns) / MS).replace(' s', 's')}"

    def chart(self, style: Style) -> Iterator[str]:
        """The bars, with their axis and legend."""
        names = style.cut_names([lane.lane for lane in self.lanes], max(12, style.width // 4))
        indent = max(map(cells, names))
        scale = Scale(self.start_ns, self.end_ns, _ARTICLE_BAR if self._bare else max(10, style.width - indent - 3))
        for name, lane in zip(names, self.lanes):
            yield f"{pad(name, indent)} |{self._bar(lane, scale, style)}|"
        if self._bare:
            return
        ruler, labels = scale.axis()
        yield style.paint(f"{' ' * indent}  {ruler}", "dim")
        yield style.paint(f"{' ' * indent}  {labels}", "dim")
        counts = {status: sum(len(lane.marks.get(status, ())) for lane in self.lanes) for status in MARKS}
        if any(counts.values()):
            yield f"{' ' * indent}  {legend(counts, style)}"

    def _bar(self, lane: Activity, scale: Scale, style: Style) -> str:
        first, last = scale.column(lane.start_ns or 0), scale.column(lane.end_ns or 0)
        bar = list(f"{' ' * first}{'=' * (last - first)}>".ljust(scale.width))
        for status, mark in () if self._bare else MARKS.items():
            for column in {last if time is None else scale.column(time) for time in lane.marks.get(status, ())}:
                bar[column] = style.paint(mark, f"bold {STATUS_COLOURS[status]}")
        return "".join(bar)

    def data(self) -> dict[str, Any]:
        lanes = [
            {
                "lane": lane.lane,
                "events": lane.events,
                "start": (lane.start_ns or 0) / SECOND,
                "end": (lane.end_ns or 0) / SECOND,
                "duration_ms": ((lane.end_ns or 0) - (lane.start_ns or 0)) / MS,
                "errors": _errors(lane),
                "marks": {status: [time and time / SECOND for time in times] for status, times in lane.marks.items()},
            }
            for lane in self.lanes
        ]
        return {"wall_ms": (self.end_ns - self.start_ns) / MS, "lanes": lanes}


class LaneSummary(Gantt):
    """The gantt's figures as a table."""

    def lines(self, style: Style) -> Iterator[str]:
        def row(name: str, events: int, errors: int, start: int, end: int) -> list[str]:
            offsets = (f"+{figures.duration((time - self.start_ns) / MS)}" for time in (start, end))
            return [name, f"{events:,}", f"{errors:,}", *offsets, figures.duration((end - start) / MS)]

        rows = [row(lane.lane, lane.events, _errors(lane), lane.start_ns or 0, lane.end_ns or 0) for lane in self.lanes]
        events, errors = sum(lane.events for lane in self.lanes), sum(map(_errors, self.lanes))
        rows.append(row("total", events, errors, self.start_ns, self.end_ns))
        yield from table(("lane", "events", "errors", "first", "last", "duration"), rows, style)


def legend(counts: Mapping[str, int], style: Style) -> str:
    marks = (
        (style.paint(MARKS[status], f"bold {STATUS_COLOURS[status]}"), status) for status in counts if counts[status]
    )
    return "   ".join(f"{mark} {status} ({counts[status]:,})" for mark, status in marks)


def _errors(lane: Activity) -> int:
    return sum(len(times) for status, times in lane.marks.items() if status in rules.FAILED)


def _flowed(heading: str, items: Sequence[str], width: int) -> Iterator[str]:
    line = heading + items[0]
    for item in items[1:]:
        if cells(line) + cells(item) + 3 > width:
            yield f"{line},"
            line = " " * len(heading) + item
        else:
            line += f", {item}"
    yield line
