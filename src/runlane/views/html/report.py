"""A whole run as one offline page."""

import os
from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any, BinaryIO

from runlane.diagnose.diagnosis import Diagnosis
from runlane.model import figures, rules
from runlane.model.times import MS
from runlane.model.totals import Totals, add_up
from runlane.run import timing
from runlane.run.sharing import Sharing
from runlane.run.table import RunTable
from runlane.run.totals import totals_by_shape
from runlane.views.html import page
from runlane.views.html.charts import charts_data
from runlane.views.html.details import STEPS_PER_CHUNK, Spread, details
from runlane.views.html.findings import critical_data, findings_data
from runlane.views.html.fitting import fair_share
from runlane.views.html.limits import PAGE_ROOM, STEP_ROOM, NoPage, refuse_too_many
from runlane.views.html.listing import Listing
from runlane.views.html.names import PageNames
from runlane.views.html.step_columns import steps_data

_MOST_NAMED = 3


class Report:
    """Secrets are masked. With `content=False`, prompts, arguments, outputs, messages and errors are left out."""

    def __init__(
        self,
        table: RunTable,
        diagnosis: Diagnosis,
        sharing: Sharing,
        spread: Spread,
        write: Callable[[Any, Iterable[bytes]], None],
        content: bool = True,
        title: str | None = None,
    ) -> None:
        refuse_too_many(selected := table.selected.count(1))
        if not selected:
            raise NoPage("no step is selected, so there is nothing to show", hint="widen the selection")
        listing = Listing(table, (doubt.file for doubt in diagnosis.doubts))
        names = PageNames(sharing.name, content, {log.lane for log in table.inputs.logs})
        data = _data(listing, diagnosis, names, title)
        lines, masked = _masked_rows(listing, sharing)
        rooms = [min(STEP_ROOM, fair_share(list(map(len, lines)), PAGE_ROOM))] * len(lines)
        for finding in (data["cause"], *data["findings"]):
            if finding and "step" in finding:
                rooms[finding["step"]] = STEP_ROOM
        chunks = list(details(lines, rooms, table.inputs.reading, sharing, content, spread))
        #: How many secrets were masked, and how many steps had content cut for size.
        self.masked = masked + sum(each.masked for each in chunks)
        self.cut = sum(each.cut_steps for each in chunks)
        data["notes"] = _notes(listing, names, self.masked, self.cut)
        packs = [
            ("run/all", page.packed(data)),
            *((f"run/all/steps/{n}", each.packed) for n, each in enumerate(chunks)),
        ]
        self._html, self._write = page.offline_page(data["title"], packs, "run=all"), write

    def html(self) -> str:
        return self._html

    def write(self, target: "str | os.PathLike[str] | BinaryIO") -> None:
        self._write(target, [self._html.encode()])

    def _repr_html_(self) -> str:
        return page.framed(self._html, "runlane report")


def _data(listing: Listing, diagnosis: Diagnosis, names: PageNames, title: str | None) -> dict[str, Any]:
    steps, parts = steps_data(listing, names), totals_by_shape(listing.table, listing.selected)
    shown = Counter(listing.table.shapes[row].status for row in listing.step_of)
    return {
        "title": names.name(title or listing.files.title),
        "content": names.content,
        "headline": _headline(add_up(parts.values()), len(steps["lanes"]), diagnosis),
        "span_ms": (listing.end_ns - listing.start_ns) / MS,
        **steps,
        "steps_per_chunk": STEPS_PER_CHUNK,
        "statuses": [(status, f"{shown[status]:,}") for status in rules.STATUSES if shown[status]],
        "charts": charts_data(listing, parts, names),
        **findings_data(diagnosis, listing, names),
        **critical_data(diagnosis, listing),
    }


def _masked_rows(listing: Listing, sharing: Sharing) -> tuple[list[bytes], int]:
    """Each step's row without its secrets, and how many those were. A session has an empty row."""
    lines, masked = [b"{}"] * len(listing.places), 0
    for rows, block in listing.table.text.blocks(listing.step_of):
        safe, secrets = sharing.rows(block)
        masked += secrets
        for row, line in zip(rows, safe.lines):
            lines[listing.step_of[row]] = line
    return lines, masked


def _notes(listing: Listing, names: PageNames, masked: int, cut: int) -> list[str]:
    table, files = listing.table, listing.files.relative
    notes = [f"{figures.count(masked, 'secret')} masked."]
    if len(listing.selected) < len(table):
        notes.append(f"A selection: {len(listing.selected):,} of {len(table):,} steps, with their ancestors.")
    if not names.content:
        notes.append("Prompts, arguments, outputs, messages and errors are left out.")
    if cut:
        notes.append(f"Long content is cut in {figures.count(cut, 'step')}, and search does not find what was cut.")
    if untimed := sum(not table.shapes[row].has_time for row in listing.selected):
        notes.append(f"Not on the timeline: {figures.count(untimed, 'step')} with no time.")
    # The reader's own notices can quote rows and name folders, so they are not copied.
    if damaged := table.inputs.notices.damaged:
        named = [names.name(files[file]) for file in damaged if file in files]
        listed = f": {', '.join(named)}" if len(named) == len(damaged) <= _MOST_NAMED else ""
        notes.append(f"Damaged lines were skipped in {figures.count(len(damaged), 'file')}{listed}.")
    return notes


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
