"""What a page may show of each run in a list."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from copy import copy
from functools import cache, lru_cache

from runlane.model.values import as_text
from runlane.run.sharing import Sharing
from runlane.trends.entries import Label, Labels, RunEntry
from runlane.views.html.names import Files
from runlane.views.style import printable

_LONGEST, _LONGEST_PHRASE = 200, 60
_LAST_WORD = re.compile(r"[!-~]{1,100}\Z")


class ShownEntries:
    """Runs with their secrets masked. `withheld` has the ids of those whose prompts, labels and errors may not show."""

    def __init__(self, entries: Sequence[RunEntry], sharing: Sharing, withheld: Collection[str]) -> None:
        self._sharing, self.withheld = sharing, withheld
        self._relative = Files(file for entry in entries for file in entry.files).relative
        self.masked = cache(sharing.value)
        #: A sentence that was taken from a log, masked, on one line and not too long.
        self.sentence = cache(self._sentence)
        self._label = lru_cache(maxsize=None, typed=True)(self._masked_label)
        self._numbers: dict[tuple[str, Label | None], str] = {}
        self._alike: dict[tuple[str, Label], dict[Label, int]] = defaultdict(dict)
        self._counts: Counter[str] = Counter()
        #: Copies with a title and labels that can be shown. Those of a withheld run are numbers that still group it.
        self.entries = list(map(self._copy, entries))

    def files(self, entry: RunEntry) -> list[str]:
        return [printable(self._sharing.name(self._relative[file])) for file in entry.files]

    def title(self, entry: RunEntry) -> str:
        return self.files(entry)[0] if entry.id in self.withheld else entry.title

    def cause(self, entry: RunEntry) -> str:
        return "" if entry.id in self.withheld else self.sentence(entry.trouble)

    def _copy(self, entry: RunEntry) -> RunEntry:
        shown = copy(entry)
        if entry.id in self.withheld:
            shown.title, shown.mixed = self._numbered("title", entry.title), set()
            shown.tags, shown.fields = {}, dict(self._numbered_label(*label) for label in entry.labels.items())
        else:
            shown.title, shown.mixed = self._title(entry.title), set(map(self._sharing.name, entry.mixed))
            shown.tags, shown.fields = self._labels(entry.tags), self._labels(entry.fields)
        return shown

    def _title(self, title: str) -> str:
        return str(self._kept_apart("", title, self.sentence(title)))

    def _kept_apart(self, label: str, logged: Label, shown: Label) -> Label:
        """Values that differ only where they are masked or cut get numbers, or their runs would form one group."""
        alike = self._alike[label, shown]
        number = alike.setdefault(logged, len(alike) + 1)
        return shown if number == 1 else f"{shown} ({number})"

    def _sentence(self, text: str) -> str:
        masked = printable(self.masked(text))
        if max(len(text), len(masked)) < _LONGEST:
            return masked
        # A title is cut before it is masked, so its last words may be the start of a secret that no rule knows.
        kept = masked[: max(0, len(masked) - _LONGEST_PHRASE)][:_LONGEST]
        return f"{_LAST_WORD.sub('', kept).rstrip()}…"

    def _labels(self, labels: Labels) -> Labels:
        return dict(self._label(name, value) for name, value in labels.items())

    def _masked_label(self, name: str, value: Label) -> tuple[str, Label]:
        """The name counts, as in `password`."""
        [(name, masked)] = self._sharing.value({name: value}).items()
        shown = self._kept_apart(name, value, self.sentence(masked)) if isinstance(masked, str) else masked
        return printable(name), shown

    def _numbered_label(self, name: str, value: Label) -> tuple[str, Label]:
        return f"label {self._numbered('', name)}", self._numbered(f"label {name}", as_text(value))

    def _numbered(self, kind: str, value: str) -> str:
        if (kind, value) not in self._numbers:
            self._counts[kind] += 1
            self._numbers[kind, value] = f"#{self._counts[kind]}"
        return self._numbers[kind, value]
