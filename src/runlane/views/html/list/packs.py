"""The packs of a list of runs."""

from collections import Counter
from collections.abc import Collection, Sequence
from datetime import tzinfo
from math import fsum
from typing import Any

from runlane.diagnose.diagnosis import VERDICTS
from runlane.model import figures
from runlane.model.totals import money
from runlane.model.values import as_text
from runlane.run.sharing import Sharing
from runlane.trends.entries import RunEntry
from runlane.views.html.list.shown_entries import ShownEntries
from runlane.views.runs.listing import MARKS, minute, seconds, spelled_measure

_MOST_FIELDS = 3


class ListPacks:
    """The data of the list and its trends, masked.

    `in_part` has the ids of the runs of which a selection leaves something out. As with `content=False`, no prompt,
    label or error of theirs is shown.
    """

    def __init__(
        self,
        entries: Sequence[RunEntry],
        zone: tzinfo | None,
        sharing: Sharing,
        content: bool = True,
        in_part: Collection[str] = (),
    ) -> None:
        self._zone, self._content, self._in_part = zone, content, in_part
        self._shown = ShownEntries(entries, sharing, in_part if content else {entry.id for entry in entries})

    def titles(self) -> dict[str, str]:
        """What the list calls each run, by its id."""
        return {entry.id: self._shown.title(entry) for entry in self._shown.entries}

    def runs(self, title: str = "Runs", notes: Sequence[str] = ()) -> dict[str, Any]:
        """The pack `runs`. `title` and `notes` are shown as they are given."""
        entries = self._shown.entries
        fields = _telling_fields([entry for entry in entries if entry.id not in self._shown.withheld])
        rows = [self._row(entry, fields) for entry in entries]
        verdicts = Counter(entry.verdict for entry in entries)
        return {
            "title": title,
            "headline": self._headline(),
            "verdicts": [verdict for verdict in VERDICTS if verdicts[verdict]],
            "runs": rows,
            "notes": [*notes, *self._notes(rows)],
        }

    def trends(self, by: str | None = None) -> dict[str, Any]:
        """The pack `trends`, grouped by one of its own `choices`. A label that no run has is a `RunlaneError`."""
        from runlane.views.html.list.trend_charts import TrendCharts

        whole = [entry for entry in self._shown.entries if entry.id not in self._in_part]
        pack = TrendCharts(whole, by, self._shown, self._zone).pack()
        if self._in_part:
            pack["notes"].append(f"{figures.count(len(self._in_part), 'run')} of which only a part is selected.")
        return pack

    def _row(self, entry: RunEntry, fields: Sequence[str]) -> dict[str, Any]:
        shown = self._shown
        labels = entry.tags | {name: entry.labels[name] for name in fields if name in entry.labels}
        tags = [f"{name}={as_text(value)}" for name, value in labels.items() if value != entry.title]
        return {
            "id": entry.id,
            "title": shown.title(entry),
            "verdict": entry.verdict,
            "start": seconds(entry.start_ns),
            "when": minute(entry.start_ns, self._zone),
            "cause": shown.cause(entry),
            "warnings": figures.count(warnings, "warning") if (warnings := sum(entry.warnings.values())) else "",
            "tags": [] if entry.id in shown.withheld else tags,
            "files": shown.files(entry),
            "figures": {
                name: (
                    None if measure.gap and not measure.seen else measure.seen,
                    spelled_measure(entry, name),
                    measure.gap,
                )
                for name, measure in entry.measures.items()
            },
        }

    def _headline(self) -> list[tuple[str, str | None]]:
        entries = self._shown.entries
        costs = [entry.measures["cost_usd"] for entry in entries]
        spent = figures.usd(total) if (total := money(fsum(cost.seen for cost in costs))) else None
        if spent:
            spent = (
                "at least " * any(cost.gap for cost in costs) + "~" * any(cost.is_estimate for cost in costs) + spent
            )
        starts = [entry.start_ns for entry in entries if entry.start_ns is not None]
        days = dict.fromkeys(minute(end(starts), self._zone)[:10] for end in (min, max) if starts)
        return [("Runs", f"{len(entries):,}"), ("Started", " to ".join(days)), ("Cost", spent)]

    def _notes(self, rows: Sequence[dict[str, Any]]) -> list[str]:
        notes = []
        if not self._content:
            notes.append("Prompts, arguments, outputs, messages and errors are left out.")
        if self._in_part:
            some = figures.count(len(self._in_part), "run")
            notes.append(f"Of {some}, only a part is selected. The list gives the verdict and figures of the whole.")
        starts = (entry.start_ns for entry in self._shown.entries if entry.start_ns is not None)
        if zones := dict.fromkeys(figures.moment(start, self._zone).rpartition(" ")[2] for start in starts):
            notes.append(f"Times are in {' or '.join(zones)}.")
        used = set("".join(text for row in rows for _, text, _ in row["figures"].values()))
        return notes + [f"{mark} {meaning}." for mark, meaning in MARKS.items() if mark in used]


def _telling_fields(entries: Sequence[RunEntry]) -> list[str]:
    """The texts among the fields of root steps that most runs have and that vary, those with fewest values first."""
    values: dict[str, list[object]] = {}
    for entry in entries:
        for name, value in entry.fields.items():
            if isinstance(value, str):
                values.setdefault(name, []).append(value)
    kinds = {name: len(set(found)) for name, found in values.items() if 2 * len(found) >= len(entries)}
    return sorted((name for name in kinds if kinds[name] > 1), key=kinds.__getitem__)[:_MOST_FIELDS]
