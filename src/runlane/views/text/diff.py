"""What changed between two runs."""

from collections.abc import Iterator
from typing import Any

import msgspec

from runlane.compare.comparison import RunComparison
from runlane.compare.listing import Entry
from runlane.compare.load import ComparedRun
from runlane.run.step import Step
from runlane.views.style import Style
from runlane.views.text.ci_text import inert
from runlane.views.text.diff_lines import DiffText, Figure, figure_rows, headline
from runlane.views.view import View


class Diff(View):
    """A comparison, with its parts at hand under their own names. With `all`, its text folds and cuts nothing."""

    def __init__(self, comparison: RunComparison, all: bool = False) -> None:
        self.comparison, self._all = comparison, all
        self.same, self.first, self.counts = comparison.same, comparison.first, comparison.counts
        self.entries, self.changes = comparison.entries, comparison.changes
        self.old, self.new, self.shares = comparison.old, comparison.new, comparison.shares
        self.headline = headline(comparison)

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
        yield from map(inert, text.heading(self.comparison))
        if self.changes or self._all:
            yield ""
            yield from map(inert, text.listing(self.entries))

    def data(self) -> dict[str, Any]:
        old, new = self.comparison.runs
        return {
            "same": self.same,
            "counts": self.counts,
            "first_divergence": self.first and _change_data(self.first),
            "changes": list(map(_change_data, self.changes)),
            "old": {"name": old.name} | msgspec.structs.asdict(self.old),
            "new": {"name": new.name} | msgspec.structs.asdict(self.new),
            "shares": msgspec.to_builtins(self.shares),
            "ignored": self.comparison.options.ignore,
            "damaged_lines": {"old": old.damaged_lines, "new": new.damaged_lines},
            "lost_rows": {"old": old.lost_rows, "new": new.lost_rows},
        }


def _change_data(entry: Entry) -> dict[str, Any]:
    data = {"op": entry.op, "lane": entry.lane, "tool": entry.name, "path": entry.path(), "depth": entry.depth}
    data |= {"moved": entry.moved, "new_denial": entry.is_new_denial}
    data |= {"old": _place(entry.runs[0], entry.old_step), "new": _place(entry.runs[1], entry.new_step)}
    return data | ({"fields": msgspec.to_builtins(list(entry.fields))} if entry.fields else {"step": entry.facts})


def _place(run: ComparedRun, step: Step | None) -> dict[str, Any] | None:
    return None if step is None else {"file": run.mask(step.file), "line": step.line}
