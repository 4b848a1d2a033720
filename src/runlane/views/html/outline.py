"""The pack that opens a run: its headline, findings, lanes, steps and charts, with none of the steps' content."""

from collections import Counter
from typing import Any

from runlane.diagnose.diagnosis import Diagnosis
from runlane.model import figures, rules
from runlane.model.times import MS
from runlane.model.totals import Totals, add_up
from runlane.run import timing
from runlane.run.table import RunTable
from runlane.run.totals import totals_by_shape
from runlane.views.html.charts import charts_data
from runlane.views.html.details import STEPS_PER_CHUNK
from runlane.views.html.findings import critical_data, findings_data
from runlane.views.html.names import Files, PageNames
from runlane.views.html.shown_run import ShownRun
from runlane.views.html.step_columns import steps_data

_MOST_NAMED = 3


def outline(shown: ShownRun, title: str) -> dict[str, Any]:
    listing, names, diagnosis = shown.listing, shown.names, shown.diagnosis
    steps, parts = steps_data(listing, names), totals_by_shape(listing.table, listing.selected)
    statuses = Counter(listing.table.shapes[row].status for row in listing.step_of)
    return {
        "title": title,
        "content": names.content,
        "headline": _headline(add_up(parts.values()), len(steps["lanes"]), diagnosis),
        "span_ms": (listing.end_ns - listing.start_ns) / MS,
        **steps,
        "steps_per_chunk": STEPS_PER_CHUNK,
        "statuses": [(status, f"{statuses[status]:,}") for status in rules.STATUSES if statuses[status]],
        "charts": charts_data(listing, parts, names),
        **findings_data(diagnosis, listing, names),
        **critical_data(diagnosis, listing),
        "notes": _notes(shown),
    }


def _notes(shown: ShownRun) -> list[str]:
    table, listing, names = shown.table, shown.listing, shown.names
    notes = []
    if len(listing.selected) < (rows := sum(len(session.rows) for session in shown.sessions)):
        notes.append(f"A selection: {len(listing.selected):,} of {rows:,} steps, with their ancestors.")
    if not names.content:
        notes.append("Prompts, arguments, outputs, messages and errors are left out.")
    if untimed := sum(not table.shapes[row].has_time for row in listing.selected):
        notes.append(f"Not on the timeline: {figures.count(untimed, 'step')} with no time.")
    return notes + damage_notes(table, listing.files, names)


def damage_notes(table: RunTable, files: Files, names: PageNames) -> list[str]:
    # The reader's own notices can quote rows and name folders, so they are not copied.
    damaged = [names.name(files.relative[file]) for file in table.inputs.notices.damaged if file in files.relative]
    listed = f": {', '.join(damaged)}" if len(damaged) <= _MOST_NAMED else ""
    return [f"Damaged lines were skipped in {figures.count(len(damaged), 'file')}{listed}."] if damaged else []


def _headline(total: Totals, lanes: int, diagnosis: Diagnosis) -> list[tuple[str, str | None]]:
    runs, sessions = len(diagnosis.runs), [session for run in diagnosis.runs for session in run.on_clock]
    span_ms = diagnosis.runs[0].wall_ms if runs == 1 else timing.wall_ms(sessions)
    return [
        ("Runs", f"{runs:,}" if runs > 1 else None),
        ("First to last" if runs > 1 else "Wall time", None if span_ms is None else figures.duration(span_ms)),
        ("Lanes", f"{lanes:,}"),
        ("Steps", f"{total.events:,}"),
        ("Tokens", ", ".join(figures.tokens(total)) or None),
        ("Cost", " + ".join(figures.spending(total))),
        ("Attempted", figures.usd(total.attempted_usd) if total.attempted_usd else None),
        ("Totals", "incomplete" if any(doubt.hides_rows for doubt in diagnosis.doubts) else None),
    ]
