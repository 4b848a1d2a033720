"""Two runs side by side: the pack of their comparison, and an offline page of it."""

import re
from functools import cached_property
from typing import TYPE_CHECKING, Any

from runlane.compare.content import FACTS
from runlane.compare.listing import Entry
from runlane.model import figures
from runlane.model.event import Event
from runlane.model.memory import no_collections
from runlane.run.table import RunTable
from runlane.views.html import page
from runlane.views.html.diff_fields import by_item, field_data
from runlane.views.html.fitting import Fitter
from runlane.views.html.limits import PAGE_ROOM, STEP_ROOM, refuse_too_many
from runlane.views.html.names import Files, PageNames
from runlane.views.html.selection import selection_flags
from runlane.views.text.diff_lines import summary

if TYPE_CHECKING:
    from runlane.views.text.diff import Diff

_LONGEST_PREVIEW = 120
_LONG_PATH = re.compile(r"(?<=[=\s\"])[~.]*(?:/[^/\s\"]+){2,}(?=(?:/[^/\s\"]+){2})")


class DiffPage:
    """Secrets are masked. With `content=False`, the page says which steps differ, but not what they held.

    `titles` are what to call the old run and the new one, in place of their files.
    """

    def __init__(self, diff: "Diff", content: bool = True, titles: tuple[str, str] | None = None) -> None:
        refuse_too_many(len(diff.entries))
        self._diff, self._content, self._runs = diff, content, diff.comparison.runs
        sharing = self._runs[0].sharing
        self._fitter, self._titles, self._cut = Fitter(sharing.value), titles, 0
        self._files = [Files(run.table.text.files()) for run in self._runs]
        file_lanes = {run.mask(log.lane) for run in self._runs for log in run.table.inputs.logs}
        self._names = PageNames(sharing.name, content, file_lanes)
        self._room = min(STEP_ROOM, PAGE_ROOM // max(1, len(diff.changes)))

    def html(self) -> str:
        data = self.pack()
        packs = {"compare/old/new": page.packed(data)}
        return page.offline_page(f"{data['old']} → {data['new']}", packs, "compare=old,new")

    def pack(self) -> dict[str, Any]:
        return self._pack

    @property
    def cut(self) -> int:
        """How many steps had content cut for size."""
        self.pack()
        return self._cut

    @property
    def masked(self) -> int:
        """How many secrets were masked."""
        self.pack()
        return self._masked_so_far()

    def _masked_so_far(self) -> int:
        return sum(run.masks for run in self._runs) + self._fitter.masks

    @cached_property
    def _pack(self) -> dict[str, Any]:
        diff, (old, new) = self._diff, self._captions()
        with no_collections():
            rows = list(map(self._row, diff.entries))
        return {
            "old": old,
            "new": new,
            "same": diff.same,
            "can_tell": diff.same or bool(diff.changes),
            "selection": self._selection(),
            "headline": diff.headline,
            "first": diff.entries.index(diff.first) if diff.first else None,
            "figures": [[*figure[:4], figure.steps * self._content] for figure in diff.figures],
            "with_lanes": len({entry.lane for entry in diff.entries}) > 1,
            "rows": rows,
            "notes": self._notes(),
        }

    def _captions(self) -> list[str]:
        relative = Files(run.name for run in self._runs).relative
        names = [self._names.name(each) for each in self._titles or (relative[run.name] for run in self._runs)]
        if not self._titles or names[0] != names[1]:
            return names
        return [f"{name} ({_start(run.table)})" for name, run in zip(names, self._runs)]

    def _selection(self) -> str | None:
        old, new = (selection_flags(run.table, self._names) for run in self._runs)
        flags = old if old == new else f"{old or 'everything'} in the old run and {new or 'everything'} in the new"
        return f"Only the steps selected by {flags} were compared. The runs may differ elsewhere." if flags else None

    def _notes(self) -> list[str]:
        notes = [f"{figures.count(self._masked_so_far(), 'secret')} masked."]
        if not self._content:
            notes.append("Prompts, arguments, outputs, messages and errors are left out.")
        if self._cut:
            notes.append(f"Long content is cut in {figures.count(self._cut, 'step')}.")
        if not self._diff.comparison.options.outputs:
            notes.append("Outputs were not compared.")
        if ignored := self._diff.comparison.options.ignore:
            notes.append(f"Ignored: {self._names.name(', '.join(ignored))}.")
        gaps = zip(("old", "new"), (run.gaps for run in self._runs))
        return notes + [f"The {side} run has {gap}, which could not be compared." for side, gap in gaps if gap]

    def _row(self, entry: Entry) -> dict[str, Any]:
        step, cuts = entry.new_step or entry.old_step, self._fitter.cuts
        row: dict[str, Any] = {
            "op": entry.op,
            "depth": entry.depth,
            "lane": self._names.lane(entry.lane),
            "name": self._names.name(entry.name) if self._content or step is None else self._names.step(step.shape),
            "old": self._side(entry.old, self._files[0]) if entry.before else None,
            "new": self._side(entry.new, self._files[1]) if entry.after else None,
        }
        if entry.op != "equal":
            row["notes"] = ["moved"] * (entry.moved and entry.op != "moved") + ["new denial"] * entry.is_new_denial
            row["fields"] = self._fields(entry)
        if self._content and step:
            facts = entry.facts
            facts.pop("status", None)
            if entry.op in ("added", "removed"):
                args = facts.pop("args") if isinstance(facts.get("args"), dict) else {}
                named = {f"args.{key}": value for key, value in args.items()} | facts.pop("fields", {})
                row["facts"] = self._fitter.fit(named | facts, self._room)
            else:
                changed = {change.field.partition(".")[0] for change in entry.fields}
                same = {key: value for key, value in facts.items() if key not in changed}
                if not changed <= set(FACTS):
                    same.pop("fields", None)
                row["preview"] = self._preview(summary(same))
        self._cut += self._fitter.cuts > cuts
        return row

    def _preview(self, text: str) -> str:
        """A path gives up its first folders, as its end says most."""
        text = _LONG_PATH.sub("…", self._fitter.cut(text, len(text))[: 10 * _LONGEST_PREVIEW])
        return text if len(text) <= _LONGEST_PREVIEW else f"{text[:_LONGEST_PREVIEW]}…"

    def _side(self, event: Event | None, files: Files) -> dict[str, Any]:
        if event is None:
            return {}
        took = [] if event.duration_ms is None else [figures.duration(event.duration_ms)]
        return {
            "status": event.status,
            "figures": ", ".join(figures.event_money(event) + took),
            "place": f"{self._names.name(files.relative[event.file])}:{event.line}",
        }

    def _fields(self, entry: Entry) -> list[dict[str, Any]]:
        shown = list(by_item(each for each in entry.fields if self._content or each.field in ("status", "model")))
        room = self._room // max(1, len(shown))
        told = [{"name": self._names.name(each.field), **field_data(each, self._fitter, room)} for each in shown]
        if self._content:
            return told
        # Below the top, a field's name is a key of the arguments, which can be content too.
        tops = (each.field.partition(".")[0] for each in entry.fields if each not in shown)
        hidden = dict.fromkeys(top if top in (*FACTS, "lane") else "fields" for top in tops)
        return told + [{"name": top} for top in hidden]


def _start(table: RunTable) -> str:
    starts = (each.start for each in table.sessions if each.has_time and table.selected_among(each.rows))
    start = min(starts, default=None)
    return "no time" if start is None else figures.moment(start, table.inputs.reading.zone)[:19]
