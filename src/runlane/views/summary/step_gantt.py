"""A bar for each step, with the critical path marked."""

from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import tzinfo
from typing import Any

from runlane.diagnose.diagnosis import Run
from runlane.model import figures
from runlane.model.times import MS, SECOND
from runlane.run.step import Step
from runlane.views.style import STATUS_COLOURS, Style, cells, pad, printable
from runlane.views.summary.trouble import doubt_lines
from runlane.views.text.gantt import MARKS, Scale, legend
from runlane.views.view import View

_DEEPEST_INDENT = 8
_DURATION_WIDTH = 8


class StepGantt(View):
    """A chart for each run, oldest first. Each step is drawn under its parent."""

    def __init__(self, runs: Sequence[Run], zone: tzinfo | None, max_depth: int | None = None) -> None:
        self.runs = [run for run in reversed(runs) if run.start_ns is not None]
        self._zone, self._max_depth = zone, max_depth

    def lines(self, style: Style) -> Iterator[str]:
        if not self.runs:
            yield "no rows to draw"
        for number, run in enumerate(self.runs):
            if len(self.runs) > 1:
                yield from [""] if number else []
                yield style.paint(f"run of {figures.moment(run.start_ns or 0, self._zone)}: {run.verdict}", "bold")
            yield from self._chart(run, style)
            yield from doubt_lines(run.doubts, style)

    def _chart(self, run: Run, style: Style) -> Iterator[str]:
        table, steps = run.table, list(self._steps(run))
        critical = set(run.critical_path.rows)
        lanes = dict(zip(run.lanes, style.cut_names(run.lanes, max(8, style.width // 8))))
        lane_width = max(map(cells, lanes.values())) + 2 if len(lanes) > 1 else 0
        names = ["  " * min(depth, _DEEPEST_INDENT) + table.shapes[row].name for row, depth in steps]
        name_width = min(max((cells(printable(name)) for name in set(names)), default=0), style.width // 3)
        margin = lane_width + name_width + _DURATION_WIDTH + 2
        scale = Scale(run.start_ns or 0, run.end_ns or 0, max(10, style.width - margin - 1))
        on_path, off_path = style.sign("█", "@"), style.sign("░", "=")
        for (row, _), name in zip(steps, names):
            shape, ns = table.shapes[row], table.ends[row] - table.starts[row]
            first, last = scale.column(table.starts[row]), scale.column(table.ends[row])
            mark = MARKS.get(shape.status, "")
            bar = (on_path if row in critical else off_path) * (last - first + 1 - len(mark))
            bar = style.paint(bar, "blue" if row in critical else "dim")
            bar += style.paint(mark, f"bold {STATUS_COLOURS[shape.status]}")
            label = (pad(lanes[shape.lane], lane_width) if lane_width else "") + pad(
                style.cut(name, name_width), name_width
            )
            took = figures.duration(ns / MS) if ns else ""
            yield f"{label}{took:>{_DURATION_WIDTH}} |{' ' * first}{bar}{' ' * (scale.width - last - 1)}|"
        yield from (style.paint(" " * margin + line, "dim") for line in scale.axis())
        statuses = Counter(table.shapes[row].status for row, _ in steps)
        yield f"{style.paint(on_path, 'blue')} critical path"
        for status in filter(statuses.get, MARKS):
            yield legend({status: statuses[status]}, style)

    def _steps(self, run: Run) -> Iterator[tuple[int, int]]:
        """Each selected row that has a time, and its depth."""
        table = run.table
        for session in sorted(run.sessions, key=lambda session: session.start):
            waiting = [(row, 0) for row in reversed(table.in_time_order(table.top_rows(session)))]
            while waiting:
                row, depth = waiting.pop()
                if self._max_depth is not None and depth >= self._max_depth:
                    continue
                if table.selected[row] and table.shapes[row].has_time:
                    yield row, depth
                waiting += ((child, depth + 1) for child in reversed(table.children.get(row, ())))

    def data(self) -> dict[str, Any]:
        steps = []
        for number, run in enumerate(self.runs):
            critical = set(run.critical_path.rows)
            for row, depth in self._steps(run):
                step = Step(run.table, row)
                facts = {name: getattr(step, name) for name in ("lane", "name", "id", "status", "file", "line")}
                times = {"start": run.table.starts[row] / SECOND, "duration_ms": step.duration_ms}
                steps.append({"run": number, **facts, "depth": depth, **times, "critical": row in critical})
        return {"steps": steps}
