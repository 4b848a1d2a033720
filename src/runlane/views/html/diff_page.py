"""Two runs side by side, as one offline page."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

from runlane.compare.content import FACTS, Facts
from runlane.compare.diff import Entry
from runlane.compare.words import FieldChange
from runlane.model import figures
from runlane.model.event import Event
from runlane.model.memory import no_collections
from runlane.views.html import page
from runlane.views.html.fitting import Fitter, fair_share
from runlane.views.html.limits import PAGE_ROOM, STEP_ROOM, refuse_too_many
from runlane.views.html.masking import PageMasker
from runlane.views.html.names import Files, Names
from runlane.views.text.diff_lines import summary

if TYPE_CHECKING:
    from runlane.views.text.diff import Diff

_STYLES = ("base", "values", "diff")
_SCRIPTS = ("dom", "packs", "theme", "marks", "values", "diff-rows", "diff")
_LONGEST_PREVIEW = 120
_NEAREST_PARENTS = 4


class DiffPage:
    """Secrets are masked. With `content=False`, the page says which steps differ, but not what they held."""

    def __init__(self, diff: "Diff", content: bool = True) -> None:
        refuse_too_many(len(diff.entries))
        self._diff, self._content, self._masker = diff, content, PageMasker()
        self._fitter, self._error_masker = Fitter(self._masker.mask), PageMasker()
        self._error_secrets = 0
        events = [entry.old for entry in diff.entries], [entry.new for entry in diff.entries]
        origins = [{event.rows.origin for event in side if event} for side in events]
        self._files = [Files({origin.file for origin in side}) for side in origins]
        self._names = Names(self._masker.mask, content, {origin.lane for side in origins for origin in side})
        self._room = min(STEP_ROOM, PAGE_ROOM // max(1, len(diff.changes)))

    def html(self) -> str:
        return self._html

    @property
    def masked(self) -> int:
        """How many secrets were masked."""
        self.html()
        return self._masked_so_far()

    def _masked_so_far(self) -> int:
        return self._masker.count + self._error_secrets + self._diff.terms.masker.count * self._content

    @cached_property
    def _html(self) -> str:
        diff, names = self._diff, self._names
        runs = Files([diff.old_name, diff.new_name]).relative
        old, new = names.name(runs[diff.old_name]), names.name(runs[diff.new_name])
        with no_collections():
            # Children first, as a parent's error can quote a secret that only a child's arguments name.
            rows = list(map(self._row, reversed(diff.entries)))[::-1]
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
        return page.page("diff", f"{old} → {new}", _STYLES, _SCRIPTS, [page.packed(data)])

    def _notes(self) -> list[str]:
        notes = [f"{figures.count(self._masked_so_far(), 'secret')} masked."]
        if not self._content:
            notes.append("Prompts, arguments, outputs, messages and errors are left out.")
        if not self._diff.terms.outputs:
            notes.append("Outputs were not compared.")
        if ignored := self._diff.terms.ignore:
            notes.append(f"Ignored: {self._names.name(', '.join(ignored))}.")
        if damaged := len(self._diff.damaged):
            notes.append(f"Damaged lines in {figures.count(damaged, 'file')} could not be compared.")
        return notes

    def _row(self, entry: Entry) -> dict[str, Any]:
        event = entry.new or entry.old
        if self._content and any(each and each.error for each in (entry.old, entry.new)):
            self._learn_secrets(entry)
        row: dict[str, Any] = {
            "op": entry.op,
            "depth": entry.depth,
            "lane": self._names.lane(entry.lane),
            "name": self._names.name(entry.name) if self._content or event is None else self._names.event(event),
            "old": self._side(entry.old, self._files[0]) if entry.before else None,
            "new": self._side(entry.new, self._files[1]) if entry.after else None,
        }
        if entry.op != "equal":
            row["notes"] = ["moved"] * (entry.moved and entry.op != "moved") + ["new denial"] * entry.is_new_denial
            row["fields"] = self._fields(entry)
        if self._content and event:
            facts = self._facts(entry, event)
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

    def _learn_secrets(self, entry: Entry) -> None:
        """Show the masker the rows whose values an error may quote: its own, and those of its nearest parents."""
        holder: Entry | None = entry
        while holder and entry.depth - holder.depth <= _NEAREST_PARENTS:
            self._error_masker.mask([event.row for event in (holder.old, holder.new) if event])
            holder = holder.parent

    def _facts(self, entry: Entry, event: Event) -> Facts:
        facts = entry.facts
        facts.pop("status", None)
        if "value" in facts.get("fields", {}):
            facts["fields"]["value"] = self._masked("value", facts["fields"]["value"], event)
        return {key: self._masked(key, value, event) for key, value in facts.items()}

    def _masked(self, field: str, value: Any, event: Event | None) -> Any:
        """A comparison masks its facts alone, but the rest of their row can show more of them to be secrets."""
        if field == "error" and isinstance(value, str):
            before = self._error_masker.count
            value = self._error_masker.mask_error(value)
            self._error_secrets += self._error_masker.count - before
        if event and field == "value":
            return self._masker.mask({"name": event.name, "value": value})["value"]
        return self._masker.mask(value)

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
        old, new = self._masked(change.field, change.old, entry.old), self._masked(change.field, change.new, entry.new)
        words = FieldChange(change.field, old, new).words
        share = fair_share([len(text) for _, text in words], self._room // len(entry.fields))
        return [(op, self._fitter.cut(text, share)) for op, text in words]
