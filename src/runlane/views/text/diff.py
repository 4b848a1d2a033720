"""What changed between two runs."""

from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any

import msgspec

from runlane.compare.diff import Entry, first_divergence, listing
from runlane.compare.expense import MEASURES, Expense, Share, expenses, shares
from runlane.compare.load import read_sides
from runlane.engine.query import Query
from runlane.model.event import Event
from runlane.model.memory import no_collections
from runlane.views.style import Style
from runlane.views.text.ci_text import inert
from runlane.views.text.diff_lines import DiffText, Figure, figure_rows, headline
from runlane.views.view import View


def compare(
    old: Query, new: Query, *, ignore: str | Iterable[str] = (), outputs: bool = False, all: bool = False
) -> "Diff":
    """`ignore` names fields to leave out, `outputs` compares results too, and `all` folds and cuts nothing."""
    with no_collections():
        return Diff(old, new, ignore, outputs, all)


class Diff(View):
    """Two runs, aligned. Every text here is masked, except what is read from an entry's `old` or `new` event."""

    def __init__(self, before: Query, after: Query, ignore: str | Iterable[str], outputs: bool, all: bool) -> None:
        (old, new), self.terms = read_sides((before, after), ignore, outputs)
        self._all = all
        self.old_name, self.new_name = old.name, new.name
        #: Every step of both runs, equal ones too, each before the steps under it.
        self.entries: list[Entry] = listing(old.run, new.run, self.terms)
        #: The entries that are added, removed, moved or changed.
        self.changes = [entry for entry in self.entries if entry.op != "equal"]
        #: How many lines of each run could not be read, and so were not compared.
        self.damaged_lines = old.damaged_lines, new.damaged_lines
        self.damaged = [file for side in (old, new) for file in side.query.inputs.notices.damaged]
        #: Each run's cost, tokens, calls and wall time.
        (self.old, self._old_steps), (self.new, self._new_steps) = expenses(old), expenses(new)

    @property
    def same(self) -> bool:
        """Whether the runs behaved alike. Cost and time do not count; a line lost from only one of them does."""
        return not self.changes and self.damaged_lines[0] == self.damaged_lines[1]

    @cached_property
    def first(self) -> Entry | None:
        """The first divergence."""
        return first_divergence(self.entries)

    @property
    def counts(self) -> dict[str, int]:
        found = Counter(entry.op for entry in self.changes)
        counts: dict[str, int] = {op: found[op] for op in ("changed", "added", "removed", "moved")}
        new_denials = sum(entry.is_new_denial for entry in self.changes)
        return counts | {"equal": len(self.entries) - len(self.changes), "new_denials": new_denials}

    @property
    def headline(self) -> str:
        if not (self.changes or self.same):
            return "Cannot tell: damaged lines went from {:,} to {:,}".format(*self.damaged_lines)
        return headline(self.counts)

    @cached_property
    def shares(self) -> dict[str, list[Share]]:
        """For each measure that both runs hold, the steps that changed it most."""
        known = [name for name in MEASURES if None not in (getattr(self.old, name), getattr(self.new, name))]
        return {measure: shares(measure, self._old_steps, self._new_steps) for measure in known}

    @property
    def figures(self) -> list[Figure]:
        """The totals in words: each one's label, old value, new value, change, and the steps that account for it."""
        return figure_rows(self.old, self.new, self.shares)

    def lines(self, style: Style) -> Iterator[str]:
        yield from self.change_lines(style)
        yield ""
        yield from map(inert, DiffText(style, self._all).footer(self.figures))

    def change_lines(self, style: Style) -> Iterator[str]:
        """The text without its totals."""
        text = DiffText(style, self._all)
        yield from map(inert, text.heading(self.old_name, self.new_name, self.headline, self.same, self.first))
        if self.changes or self._all:
            yield ""
            yield from map(inert, text.listing(self.entries))

    def data(self) -> dict[str, Any]:
        return {
            "same": self.same,
            "counts": self.counts,
            "first_divergence": self.first and _change_data(self.first),
            "changes": list(map(_change_data, self.changes)),
            "old": _run_data(self.old_name, self.old),
            "new": _run_data(self.new_name, self.new),
            "shares": msgspec.to_builtins(self.shares),
            "ignored": self.terms.ignore,
            "damaged_lines": dict(zip(("old", "new"), self.damaged_lines)),
        }


def _run_data(name: str, expense: Expense) -> dict[str, Any]:
    return {"name": name} | msgspec.structs.asdict(expense)


def _change_data(entry: Entry) -> dict[str, Any]:
    data = {"op": entry.op, "lane": entry.lane, "tool": entry.name, "path": entry.path(), "depth": entry.depth}
    data |= {"moved": entry.moved, "new_denial": entry.is_new_denial}
    data |= {"old": _place(entry.old), "new": _place(entry.new)}
    return data | ({"fields": msgspec.to_builtins(list(entry.fields))} if entry.fields else {"step": entry.facts})


def _place(event: Event | None) -> dict[str, Any] | None:
    return None if event is None else {"file": event.file, "line": event.line}
