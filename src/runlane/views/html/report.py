"""A whole run as one offline page."""

import os
from collections import Counter
from functools import cached_property
from html import escape
from typing import Any, BinaryIO, NamedTuple

from runlane.diagnose.diagnosis import Diagnosis, diagnose
from runlane.engine.open.output_guard import check_output
from runlane.engine.query import Query
from runlane.model import figures, rules
from runlane.model.memory import no_collections
from runlane.model.times import MS
from runlane.model.totals import Totals
from runlane.run.table import RunTable
from runlane.sources.output import write_chunks
from runlane.views.html import page
from runlane.views.html.charts import Groups, charts_data
from runlane.views.html.details import STEPS_PER_CHUNK, details
from runlane.views.html.findings import critical_data, findings_data
from runlane.views.html.fitting import fair_share
from runlane.views.html.limits import PAGE_ROOM, STEP_ROOM, NoPage
from runlane.views.html.masking import PageMasker
from runlane.views.html.names import Names
from runlane.views.html.step_columns import StepColumns
from runlane.views.html.steps import Steps

_STYLES = ("base", "values", "report", "steps", "charts")
_SCRIPTS = (
    *("dom", "packs", "theme", "marks", "values", "run", "tree", "detail", "filters"),
    *("bars", "axis", "painter", "timeline", "summary", "charts", "links", "keys", "report"),
)
_MOST_NAMED = 3


class _Made(NamedTuple):
    html: str
    masked: int
    cut: int


class Report:
    """Secrets are masked. With `content=False`, prompts, arguments, outputs, messages and errors are left out."""

    def __init__(self, query: Query, content: bool = True, title: str | None = None) -> None:
        self._query, self._content, self._title = query, content, title

    def html(self) -> str:
        return self._made.html

    def write(self, target: "str | os.PathLike[str] | BinaryIO") -> None:
        if isinstance(target, (str, os.PathLike)):
            check_output(self._query.inputs, os.fspath(target))
        write_chunks(target, [self.html().encode()])

    @property
    def masked(self) -> int:
        """How many secrets were masked."""
        return self._made.masked

    @property
    def cut(self) -> int:
        """How many steps had content cut for size."""
        return self._made.cut

    def _repr_html_(self) -> str:
        try:
            return page.framed(self.html(), "runlane report")
        except NoPage as error:
            return f"<pre>{escape(str(error))}</pre>"

    @cached_property
    def _made(self) -> _Made:
        with no_collections():
            steps = Steps(self._query)
            masker = PageMasker()
            names = Names(masker, self._content, {log.lane for log in self._query.inputs.logs})
            data = self._data(steps, diagnose(RunTable(self._query)), names)
            lines = [line or b"{}" for line in steps.column("lines")]
            rooms = [min(STEP_ROOM, fair_share(list(map(len, lines)), PAGE_ROOM))] * len(lines)
            for finding in (data["cause"], *data["findings"]):
                if finding and "step" in finding:
                    rooms[finding["step"]] = STEP_ROOM
            chunks = list(details(lines, rooms, self._query.inputs, self._content))
        damage = self._damage(steps, names)
        masked, cut = masker.count + sum(each.masked for each in chunks), sum(each.cut_steps for each in chunks)
        data["notes"] = [*self._notes(steps, masked, cut), *damage]
        packs = [page.packed(data), *(chunk.packed for chunk in chunks)]
        return _Made(page.page("report", data["title"], _STYLES, _SCRIPTS, packs), masked, cut)

    def _data(self, steps: Steps, diagnosis: Diagnosis, names: Names) -> dict[str, Any]:
        columns, groups = StepColumns(steps, names), Groups(steps)
        statuses = Counter(steps.column("status"))
        span_ms = None if steps.start_ns is None or steps.end_ns is None else (steps.end_ns - steps.start_ns) / MS
        return {
            "title": names.name(self._title or steps.files.title),
            "content": self._content,
            "headline": _headline(groups.total, len(columns.lanes), len(diagnosis.runs), span_ms),
            "span_ms": span_ms or 0,
            "steps": columns.columns,
            "words": columns.words,
            "lanes": columns.lanes,
            "steps_per_chunk": STEPS_PER_CHUNK,
            "statuses": [(status, f"{statuses[status]:,}") for status in rules.STATUSES if statuses[status]],
            "charts": charts_data(steps, groups, names),
            **findings_data(diagnosis, steps, names),
            **critical_data(diagnosis, steps),
        }

    def _notes(self, steps: Steps, masked: int, cut: int) -> list[str]:
        notes = [f"{figures.count(masked, 'secret')} masked."]
        if len(steps.selected) < steps.row_count:
            notes.append(f"A selection: {len(steps.selected):,} of {steps.row_count:,} steps, with their ancestors.")
        if not self._content:
            notes.append("Prompts, arguments, outputs, messages and errors are left out.")
        if cut:
            notes.append(f"Long content is cut in {figures.count(cut, 'step')}, and search does not find what was cut.")
        if untimed := sum(event.time_ns is None for event in steps.selected):
            notes.append(f"Not on the timeline: {figures.count(untimed, 'step')} with no time.")
        return notes

    def _damage(self, steps: Steps, names: Names) -> list[str]:
        """The reader's own notices can quote rows and name folders, so they are not copied."""
        damaged = self._query.inputs.notices.damaged
        named = [names.name(steps.files.relative[file]) for file in damaged if file in steps.files.relative]
        listed = f": {', '.join(named)}" if len(named) == len(damaged) <= _MOST_NAMED else ""
        return [f"Damaged lines were skipped in {figures.count(len(damaged), 'file')}{listed}."] if damaged else []


def _headline(total: Totals, lanes: int, runs: int, span_ms: float | None) -> list[tuple[str, str | None]]:
    tokens = f"{total.input_tokens:,} in, {total.output_tokens:,} out"
    if cached := total.cache_read_tokens + total.cache_write_tokens:
        tokens += f", {cached:,} cache"
    return [
        ("Runs", f"{runs:,}" if runs > 1 else None),
        ("First to last" if runs > 1 else "Wall time", None if span_ms is None else figures.duration(span_ms)),
        ("Lanes", f"{lanes:,}"),
        ("Steps", f"{total.events:,}"),
        ("Tokens", tokens if total.input_tokens or total.output_tokens else None),
        ("Cost", " + ".join(figures.spending(total))),
        ("Attempted", figures.usd(total.attempted_usd) if total.attempted_usd else None),
    ]
