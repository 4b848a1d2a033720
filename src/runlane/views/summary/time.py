"""The part of a summary about where the time went."""

from collections import Counter
from collections.abc import Iterator, Sequence
from heapq import nlargest

import msgspec

from runlane.diagnose.critical_path import CriticalPath
from runlane.diagnose.diagnosis import Run
from runlane.diagnose.findings import Step
from runlane.engine.stats.activity import Activity
from runlane.engine.stats.cells import grouped
from runlane.model.values import pick
from runlane.run.table import Table
from runlane.views.style import Style
from runlane.views.summary import parts as text
from runlane.views.text.gantt import Gantt

_MOST_LANES = 6
_MOST_WAITS = 2
_MOST_SHARES = 3
#: A smaller share of the wall time is not worth a line.
_LEAST_SHARE = 0.02
#: Where no step of any one lane takes this much, steps are added up across the lanes.
_LEAST_LARGEST_SHARE = 0.1


class Share(msgspec.Struct):
    """The time on the critical path of the steps with one lane and name, or of the gaps before such rows."""

    row: int
    is_gap: bool
    count: int = 0
    self_ns: int = 0
    waiting_ns: int = 0
    is_one_lane: bool = True

    def add(self, other: "Share") -> None:
        self.count += other.count
        self.self_ns += other.self_ns
        self.waiting_ns += other.waiting_ns


def wait_lines(run: Run, style: Style) -> Iterator[str]:
    if not (wall := _wall_ns(run)):
        return
    waited: Counter[tuple[str, str, bool]] = Counter()
    for wait in run.critical_path.waits:
        waited[wait.lane, wait.on, wait.inferred] += wait.ns
    for (lane, on, inferred), ns in waited.most_common(_MOST_WAITS):
        if ns >= _LEAST_SHARE * wall:
            lane, on = (style.cut(name, style.width // 4) for name in (lane, on))
            said = f"{lane} waited on {on} for {text.lasted(ns)} ({ns / wall:.0%}{', inferred' * inferred})"
            yield f"  {style.cut(said, style.width - 2)}"


def share_lines(run: Run, style: Style) -> Iterator[str]:
    if not (wall := _wall_ns(run)):
        return
    largest = sorted(_shares(run), key=lambda share: -share.self_ns)
    if largest and largest[0].self_ns < _LEAST_LARGEST_SHARE * wall:
        largest = sorted(_across_lanes(run.table, largest), key=lambda share: -share.self_ns)
    shown = [share for share in largest[:_MOST_SHARES] if share.self_ns >= _LEAST_SHARE * wall]
    yield from _table_lines(run, shown, wall, style)


def _wall_ns(run: Run) -> int:
    return (run.end_ns or 0) - (run.start_ns or 0)


def _shares(run: Run) -> list[Share]:
    table, path = run.table, run.critical_path
    shares: dict[tuple[str, str, bool], Share] = {}
    steps = _alike(table, path.rows, path.self_ns, _waiting_once(table, path), is_gap=False)
    for each in (*steps, *_alike(table, path.gap_rows, path.gap_ns, (), is_gap=True)):
        name = _row_name(table, each.row) if each.is_gap else table.label(each.row)
        if (share := shares.setdefault((table.traits[each.row].lane, name, each.is_gap), each)) is not each:
            share.add(each)
    named = [share for (_, name, is_gap), share in shares.items() if not (is_gap and name == Table.UNNAMED)]
    if len(named) == len(shares):
        return named
    # A plain logger's lines differ only in their text, so each of its longest gaps stands alone.
    longest = nlargest(_MOST_SHARES, range(len(path.gap_rows)), key=path.gap_ns.__getitem__)
    gaps = (Share(path.gap_rows[at], True, 1, path.gap_ns[at]) for at in longest)
    return named + [
        gap for gap in gaps if table.label(gap.row) == Table.UNNAMED and not table.traits[gap.row].unselected
    ]


def _waiting_once(table: Table, path: CriticalPath) -> list[int]:
    """Each leg's waiting, such that it adds up rightly where a step lies inside another of its own name."""
    if not any(path.waiting_ns):
        return path.waiting_ns
    alike = dict(zip(zip(pick(table.traits, path.rows), path.depths), path.rows))
    levels = {(trait.lane, table.label(row), depth) for (trait, depth), row in alike.items()}
    if len(levels) == len({level[:2] for level in levels}):
        return path.waiting_ns
    waiting = path.waiting_ns.copy()
    above: list[tuple[str, str]] = []
    depths: dict[tuple[str, str], int] = {}
    for at, (row, depth) in enumerate(zip(path.rows, path.depths)):
        above[depth:] = [name := (table.traits[row].lane, table.label(row))]
        if (outer := depths.get(name, depth)) < depth and above[outer] == name:
            waiting[at] = -path.self_ns[at]
        else:
            depths[name] = depth
    return waiting


def _alike(
    table: Table, rows: list[int], self_ns: Sequence[int], waiting_ns: Sequence[int], is_gap: bool
) -> list[Share]:
    """A share for the selected rows of each trait."""
    traits = pick(table.traits, rows)
    return [
        Share(rows[at[0]], is_gap, len(at), sum(pick(self_ns, at)), sum(pick(waiting_ns, at)) if waiting_ns else 0)
        for at in grouped([list(traits)])
        if not traits[at[0]].unselected
    ]


def _across_lanes(table: Table, shares: list[Share]) -> list[Share]:
    merged: dict[object, Share] = {}
    for each in shares:
        name = _row_name(table, each.row) if each.is_gap else table.label(each.row)
        if (share := merged.setdefault(each.row if name == Table.UNNAMED else (name, each.is_gap), each)) is not each:
            share.add(each)
            share.is_one_lane = False
    return list(merged.values())


def _row_name(table: Table, row: int) -> str:
    trait, label = table.traits[row], table.label(row)
    if trait.kind == "message" != label:
        return f"{label} message"
    return label if trait.is_step or trait.kind in (None, label) else f"{trait.kind} {label}"


def _table_lines(run: Run, shares: list[Share], wall: int, style: Style) -> Iterator[str]:
    if not shares:
        return
    has_waiting = any(share.waiting_ns > 0 for share in shares)
    head = f"  {'self':>8}{'':5}{'  waiting' * has_waiting}  "
    yield style.paint(style.cut(f"{head}most on the critical path", style.width), "dim")
    room = max(8, style.width - len(head))
    for share in shares:
        step, with_lane = Step(run.table, share.row), len(run.lanes) > 1 and share.is_one_lane
        times = text.times(share.count)
        if share.is_gap:
            name = _row_name(run.table, share.row)
            name = text.route(step, style, room, with_lane=False) if name == Table.UNNAMED else name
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
    for strand in run.strands:
        if strand.is_timed and not all(trait.unselected for trait in strand.traits):
            found = Activity(strand.lane, len(strand.rows), strand.start, strand.end)
            lanes.setdefault(strand.lane, Activity(strand.lane)).add(found)
    own = set(run.strands)
    for row in table.troubled:
        if table.strand_of[row] in own and (trait := table.traits[row]).lane in lanes and not trait.unselected:
            lanes[trait.lane].marks.setdefault(trait.status, []).append(table.ends[row])
    return lanes
