"""The pack that opens a run: its headline, findings, lanes, steps and charts, with none of the steps' content."""

from collections.abc import Mapping
from typing import Any

import msgspec

from runlane.diagnose import measures
from runlane.model import figures, rules
from runlane.model.times import MS
from runlane.model.totals import Totals, add_up
from runlane.run import timing
from runlane.run.shape import Shape
from runlane.run.table import RunTable
from runlane.run.totals import totals_by_shape
from runlane.views.html.charts import charts_data
from runlane.views.html.chunks import STEPS_PER_CHUNK
from runlane.views.html.findings import critical_data, findings_data
from runlane.views.html.idle import idle_data
from runlane.views.html.names import Files, PageNames
from runlane.views.html.selection import selection_flags
from runlane.views.html.shown_run import ShownRun
from runlane.views.html.step_columns import steps_data

_MOST_NAMED = 3


def outline(shown: ShownRun, title: str, has_chat: bool) -> dict[str, Any]:
    listing, names, diagnosis, selected = shown.listing, shown.names, shown.diagnosis, shown.table.selected
    steps, parts = steps_data(listing, names), totals_by_shape(listing.table, listing.selected)
    span_ms, statuses = (listing.end_ns - listing.start_ns) / MS, {shape.status for shape in parts}
    is_narrowed = len(listing.selected) < len(listing.step_of)
    return {
        "title": title,
        "content": names.content,
        "has_chat": has_chat,
        "headline": _headline(shown, parts, len(steps["lanes"])),
        "selection": _selection(shown),
        "start_ms": listing.start_ns / MS,
        "span_ms": span_ms,
        "idle": idle_data(listing, span_ms),
        **steps,
        "outside": [step for row, step in listing.step_of.items() if not selected[row]] if is_narrowed else [],
        "open": [listing.step_of[each.row] for each in diagnosis.running if each.row in listing.step_of],
        "steps_per_chunk": STEPS_PER_CHUNK,
        "statuses": [status for status in rules.STATUSES if status in statuses],
        "charts": charts_data(listing, parts, names),
        **findings_data(diagnosis, listing, names),
        **critical_data(diagnosis, listing),
        "notes": _notes(shown, parts),
    }


def _selection(shown: ShownRun) -> str | None:
    selected, rows = len(shown.listing.selected), sum(len(session.rows) for session in shown.sessions)
    if not shown.table.has_selection:
        return None
    counted = f"{selection_flags(shown.table, shown.names)} gives {selected:,} of {figures.count(rows, 'step')}."
    rest = " Their ancestors are in outline. The verdict and each parent's cost are those of the whole run."
    return counted + rest * (selected < rows)


def _notes(shown: ShownRun, parts: Mapping[Shape, Totals]) -> list[str]:
    table, listing, names = shown.table, shown.listing, shown.names
    notes = []
    if not names.content:
        notes.append("Prompts, arguments, outputs, messages and errors are left out.")
    if untimed := sum(totals.events for shape, totals in parts.items() if not shape.has_time):
        notes.append(f"Not on the timeline: {figures.count(untimed, 'step')} with no time.")
    return notes + damage_notes(table, listing.files, names)


def damage_notes(table: RunTable, files: Files, names: PageNames) -> list[str]:
    # The reader's own notices can quote rows and name folders, so they are not copied.
    damaged = [names.name(files.relative[file]) for file in table.inputs.notices.damaged if file in files.relative]
    listed = f": {', '.join(damaged)}" if len(damaged) <= _MOST_NAMED else ""
    return [f"Damaged lines were skipped in {figures.count(len(damaged), 'file')}{listed}."] if damaged else []


def _headline(shown: ShownRun, parts: Mapping[Shape, Totals], lanes: int) -> list[tuple[str, str | None]]:
    diagnosis, total = shown.diagnosis, add_up(parts.values())
    runs, sessions = len(diagnosis.runs), [session for run in diagnosis.runs for session in run.on_clock]
    span_ms = diagnosis.runs[0].wall_ms if runs == 1 else timing.wall_ms(sessions)
    return [
        ("Runs", f"{runs:,}" if runs > 1 else None),
        ("First to last" if runs > 1 else "Wall time", None if span_ms is None else figures.duration(span_ms)),
        ("Lanes", f"{lanes:,}"),
        ("Steps", f"{total.events:,}"),
        ("Tokens", _tokens(shown, total)),
        ("Cost", _cost(shown, parts, total)),
        ("Attempted", figures.usd(total.attempted_usd) if total.attempted_usd else None),
        ("Totals", "incomplete" if any(doubt.hides_rows for doubt in diagnosis.doubts) else None),
    ]


def _tokens(shown: ShownRun, total: Totals) -> str | None:
    if not (counted := ", ".join(figures.tokens(total))):
        return None
    return "at least " * any(measures.tokens(run).gap for run in shown.diagnosis.runs) + counted


def _cost(shown: ShownRun, parts: Mapping[Shape, Totals], total: Totals) -> str:
    """As the list has it: with what a session reports beyond its rows, and with the rows that have no usable cost."""
    uncounted = sum(parts[shape].events for shape in measures.uncounted_shapes(parts))
    total = msgspec.structs.replace(total, unpriced_calls=total.unpriced_calls + uncounted)
    spent = measures.spending(total, list(map(measures.cost, shown.diagnosis.runs)))
    return " + ".join(spent)
