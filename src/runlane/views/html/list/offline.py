"""The list of an offline report, with every pack that it can ask for."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from runlane.diagnose.diagnosis import Diagnosis, Run
from runlane.diagnose.run_ids import run_ids
from runlane.model import figures
from runlane.run.sharing import Sharing
from runlane.run.table import RunTable
from runlane.trends.entries import RunEntry
from runlane.views.html import page
from runlane.views.html.findings import doubt_data
from runlane.views.html.list.packs import ListPacks
from runlane.views.html.names import Files, PageNames
from runlane.views.html.outline import damage_notes
from runlane.views.html.run_packs import RunPacks
from runlane.views.html.selection import selection_flags

#: Runs times groupings. Each grouping is a search for regressions, which takes seconds among thousands of runs.
_MOST_COMPARED = 3000


class OfflineList:
    """`runs` has the packs of each run in `diagnosis`, which all name a file alike."""

    def __init__(
        self,
        table: RunTable,
        diagnosis: Diagnosis,
        entries: Sequence[RunEntry],
        sharing: Sharing,
        content: bool,
        title: str | None,
    ) -> None:
        self._table, self._diagnosis, self._names = table, diagnosis, PageNames(sharing.name, content, ())
        by_id = {run_ids(run)[0]: run for run in diagnosis.runs}
        in_part = {id for id, run in by_id.items() if is_in_part(run)}
        self._packs = ListPacks(entries, table.inputs.reading.zone, sharing, content, in_part)
        titles = self._packs.titles()
        self.runs = [
            RunPacks(id, table, Diagnosis([run], run.doubts), sharing, content, titles[id]) for id, run in by_id.items()
        ]
        own_files = [run.shown.listing.files for run in self.runs]
        held = (file for files in own_files for file in files.relative)
        self._files = Files([*held, *(doubt.file for doubt in diagnosis.doubts)])
        for files in own_files:
            files.relative = {file: self._files.relative[file] for file in files.relative}
        # A folder such as Codex's `05/23` says nothing.
        folder = self._files.title if any(map(str.isalpha, self._files.title)) else "Runs"
        self.title = self._names.name(title or folder)

    def packed(self, masked: int) -> dict[str, str]:
        """The list's own packs by their names, as `page.packed` gives them. `masked` counts the page's secrets."""
        table, trends = self._table, self._packs.trends()
        listed = self._packs.runs(self.title, self._notes(masked))
        if (selected := table.selected.count(1)) < (rows := table.extent.rows):
            flags = selection_flags(table, self._names)
            listed["selection"] = f"This page holds only the {selected:,} of {rows:,} steps selected by {flags}."
        choices = trends["choices"] = trends["choices"][: max(1, _MOST_COMPARED // len(self.runs))]
        packs = {"runs": listed, "trends": trends, "places": self._places()}
        for by in choices:
            grouped = trends if by == trends["by"] else self._packs.trends(by)
            packs[f"trends?by={by}"] = grouped | {"choices": choices}
        return {name: page.packed(pack) for name, pack in packs.items()}

    def _notes(self, masked: int) -> list[str]:
        diagnosis, files, names = self._diagnosis, self._files, self._names
        of_runs = {doubt for run in diagnosis.runs for doubt in run.doubts}
        loose = (doubt_data(doubt, self._table, files, names) for doubt in diagnosis.doubts if doubt not in of_runs)
        return [
            f"{figures.count(masked, 'secret')} masked.",
            *damage_notes(self._table, files, names),
            *(f"In no run: {each['place']}: {each['reason']}." for each in loose),
        ]

    def _places(self) -> dict[str, list[dict[str, Any]]]:
        """For a link that names a step but no run: each file's runs and, if it has several, their lines in it."""
        text = self._table.text
        rows: dict[str, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
        for run in self.runs:
            for row in run.shown.listing.step_of:
                rows[text.file(row)][run.shown.id].append(row)
        return {
            self._names.name(self._files.relative[file]): [
                {"run": id, "lines": sorted(map(text.line, own)) if len(runs) > 1 else None} for id, own in runs.items()
            ]
            for file, runs in rows.items()
        }


def is_in_part(run: Run) -> bool:
    """Whether the selection leaves out some row of a run."""
    return any(len(run.table.selected_among(each.rows)) < len(each.rows) for each in run.sessions)
