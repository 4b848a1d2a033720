"""Two runs side by side, as one offline page."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

from runlane.compare.content import FACTS
from runlane.compare.listing import Entry
from runlane.compare.words import FieldChange
from runlane.model import figures
from runlane.model.event import Event
from runlane.model.memory import no_collections
from runlane.views.html import page
from runlane.views.html.fitting import Fitter, fair_share
from runlane.views.html.limits import PAGE_ROOM, STEP_ROOM, refuse_too_many
from runlane.views.html.names import Files, PageNames
from runlane.views.text.diff_lines import summary

if TYPE_CHECKING:
    from runlane.views.text.diff import Diff

_LONGEST_PREVIEW = 120
_NEAREST_PARENTS = 4


class DiffPage:
    """Secrets are masked. With `content=False`, the page says which steps differ, but not what they held."""

    def __init__(self, diff: "Diff", content: bool = True) -> None:
        refuse_too_many(len(diff.entries))
        self._diff, self._content, self._runs = diff, content, diff.comparison.runs
        sharing = self._runs[0].sharing
        self._fitter = Fitter(sharing.value)
        self._files = [Files(run.table.text.files()) for run in self._runs]
        file_lanes = {run.mask(log.lane) for run in self._runs for log in run.table.inputs.logs}
        self._names = PageNames(sharing.name, content, file_lanes)
        self._room = min(STEP_ROOM, PAGE_ROOM // max(1, len(diff.changes)))

    def html(self) -> str:
        return self._html

    @property
    def masked(self) -> int:
        """How many secrets were masked."""
        self.html()
        return self._masked_so_far()

    def _masked_so_far(self) -> int:
        return sum(run.masks for run in self._runs) + self._fitter.masks

    @cached_property
    def _html(self) -> str:
        diff, names = self._diff, self._names
        relative = Files(run.name for run in self._runs).relative
        old, new = (names.name(relative[run.name]) for run in self._runs)
        with no_collections():
            rows = list(map(self._row, diff.entries))
        data = {
            "old": old,
            "new": new,
            "same": diff.same,
            "headline": diff.headline,
            "first": diff.entries.index(diff.first) if diff.first else None,
            "figures": [[*figure[:4], figure.steps * self._content] for figure in diff.figures],
            "with_lanes": len({entry.lane for entry in diff.entries}) > 1,
            "rows": rows,
            "notes": self._notes(),
        }
        return page.offline_page(f"{old} → {new}", [("compare/old/new", page.packed(data))], "compare=old,new")

    def _notes(self) -> list[str]:
        notes = [f"{figures.count(self._masked_so_far(), 'secret')} masked."]
        if not self._content:
            notes.append("Prompts, arguments, outputs, messages and errors are left out.")
        if not self._diff.comparison.options.outputs:
            notes.append("Outputs were not compared.")
        if ignored := self._diff.comparison.options.ignore:
            notes.append(f"Ignored: {self._names.name(', '.join(ignored))}.")
        gaps = zip(("old", "new"), (run.gaps for run in self._runs))
        return notes + [f"The {side} run has {gap}, which could not be compared." for side, gap in gaps if gap]

    def _row(self, entry: Entry) -> dict[str, Any]:
        step = entry.new_step or entry.old_step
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
                row["preview"] = self._fitter.cut(summary(same), _LONGEST_PREVIEW)
        return row

    def _side(self, event: Event | None, files: Files) -> dict[str, Any]:
        if event is None:
            return {}
        took = [] if event.duration_ms is None else [figures.duration(event.duration_ms)]
        return {
            "status": event.status,
            "figures": ", ".join(figures.event_money(event) + took),
            "place": f"{self._names.name(files.relative[event.file])}:{event.line}",
        }

    def _fields(self, entry: Entry) -> list[tuple[str, list[tuple[str, str]]]]:
        if self._content:
            return [(self._names.name(each.field), self._words(each, entry)) for each in entry.fields]
        # Below the top, a field's name is a key of the arguments, which can be content too.
        shown = [each for each in entry.fields if each.field in ("status", "model")]
        tops = (each.field.partition(".")[0] for each in entry.fields if each not in shown)
        hidden = dict.fromkeys(top if top in (*FACTS, "lane") else "fields" for top in tops)
        return [*((each.field, self._words(each, entry)) for each in shown), *((top, []) for top in hidden)]

    def _words(self, change: FieldChange, entry: Entry) -> list[tuple[str, str]]:
        words = change.words
        share = fair_share([len(text) for _, text in words], self._room // len(entry.fields))
        return [(op, self._fitter.cut(text, share)) for op, text in words]
