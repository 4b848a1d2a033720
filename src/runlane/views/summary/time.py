"""The part of a summary about where the time went."""

from collections import Counter
from collections.abc import Iterator

import msgspec

from runlane.diagnose.diagnosis import Run
from runlane.diagnose.time_shares import TimeShare, largest_shares
from runlane.model.activity import Activity
from runlane.model.names import UNNAMED
from runlane.run.step import Step
from runlane.views.style import Style
from runlane.views.summary import parts as text
from runlane.views.text.gantt import Gantt

_MOST_LANES = 6
_MOST_WAITS = 2
_MOST_SHARES = 3
#: A smaller share of the wall time is not worth a line.
_LEAST_SHARE = 0.02


def clock_lines(run: Run, style: Style) -> Iterator[str]:
    for step, parent, offset_ns in run.off_clocks[:_MOST_WAITS]:
        side = "ahead of" if offset_ns > 0 else "behind"
        said = f"{step.lane}'s clock seems about {text.lasted(abs(offset_ns))} {side} {parent.lane}'s"
        yield from text.labelled("clock", f"{said}, so its steps are left out of these times", style, 2, "yellow")


def wait_lines(run: Run, style: Style) -> Iterator[str]:
    if not (wall := _wall_ns(run)):
        return
    waited: Counter[tuple[str, str, bool]] = Counter()
    for wait in run.critical_path.waits:
        waited[wait.lane, wait.on, wait.inferred] += wait.ns
    for (lane, on, inferred), ns in waited.most_common(_MOST_WAITS):
        if ns >= _LEAST_SHARE * wall:
            lane, on = style.cut_names([lane, on], style.width // 3)
            said = f"{lane} waited on {on} for {text.lasted(ns)} ({ns / wall:.0%}{', inferred' * inferred})"
            yield f"  {style.cut(said, style.width - 2)}"


def share_lines(run: Run, style: Style) -> Iterator[str]:
    if not (wall := _wall_ns(run)):
        return
    largest = largest_shares(run.table, run.critical_path, wall, _MOST_SHARES)
    yield from _table_lines(run, [share for share in largest if share.self_ns >= _LEAST_SHARE * wall], wall, style)


def _wall_ns(run: Run) -> int:
    return (run.end_ns or 0) - (run.start_ns or 0)


def _table_lines(run: Run, shares: list[TimeShare], wall: int, style: Style) -> Iterator[str]:
    if not shares:
        return
    has_waiting = any(share.waiting_ns > 0 for share in shares)
    head = f"  {'self':>8}{'':5}{'  waiting' * has_waiting}  "
    yield style.paint(style.cut(f"{head}most on the critical path", style.width), "dim")
    room = max(8, style.width - len(head))
    for share in shares:
        step, with_lane = Step(run.table, share.row), len(run.lanes) > 1 and share.is_one_lane
        times = text.times(share.count)
        if share.is_unrecorded:
            said = share.name
        elif share.is_gap:
            name = text.route(step, style, room, with_lane=False) if share.name == UNNAMED else share.name
            said = f"{step.lane}: " * with_lane + f"gap before {name}"
        elif times:
            said = f"{step.lane}: " * with_lane + step.name
        else:
            said = text.route(step, style, room, with_lane)
        waiting = f"{text.lasted(share.waiting_ns) if share.waiting_ns > 0 else '':>9}" * has_waiting
        figures = f"{text.lasted(share.self_ns):>8}{share.self_ns / wall:>5.0%}{waiting}"
        yield f"  {figures}  {style.cut(said, room - len(times))}{times}"


def gantt_lines(run: Run, style: Style) -> Iterator[str]:
    lanes = _activities(run)
    if len(lanes) < 2 or not run.wall_ms:
        return
    first = {step.lane for step in (*run.findings[:1], *run.running[:1])}
    kept = set(sorted(lanes, key=lambda name: (name not in first, -(lanes[name].end_ns or 0)))[:_MOST_LANES])
    gantt = Gantt([activity for name, activity in lanes.items() if name in kept])
    gantt.start_ns, gantt.end_ns = run.start_ns or 0, run.end_ns or 0
    yield from (f"  {line}" for line in gantt.chart(msgspec.structs.replace(style, width=style.width - 2)))
    if len(lanes) > len(kept):
        yield style.paint(f"  {len(kept)} of {len(lanes):,} lanes are drawn", "dim")


def _activities(run: Run) -> dict[str, Activity]:
    """Of the lanes that have a time and a selected row."""
    table = run.table
    lanes: dict[str, Activity] = {}
    for session in run.on_clock:
        if session.has_time and table.selected_among(session.rows):
            found = Activity(session.lane, len(session.rows), session.start, session.end)
            lanes.setdefault(session.lane, Activity(session.lane)).add(found)
    own = set(run.on_clock)
    for row in table.troubled:
        if table.session_of[row] in own and (shape := table.shapes[row]).lane in lanes and table.selected[row]:
            lanes[shape.lane].marks.setdefault(shape.status, []).append(table.ends[row])
    return lanes
