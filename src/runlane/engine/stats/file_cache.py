"""Totals of files that have not changed at all, found without opening one of them."""

import os
import time
from collections.abc import Sequence
from itertools import compress
from types import SimpleNamespace
from typing import Any

from runlane.engine.open.inputs import Inputs
from runlane.engine.open.understanding import NotUnderstood
from runlane.engine.scan import blocks
from runlane.engine.select.conditions import Condition, Failed, Like
from runlane.engine.stats.cells import Cell
from runlane.model.rules import FAILED
from runlane.sources.find import Source

#: A file that changed this recently could change again within one tick of a coarse file system's clock.
SETTLED_NS = 2 * 10**9

_Entry = tuple[list[Cell], list[NotUnderstood], list[str]]


class FileCache:
    """Keyed by each file's identity, size and change time. No program can set that time, except on Windows."""

    def __init__(self, inputs: Inputs) -> None:
        sources = inputs.sources
        # Compressed and foreign logs are slow at a fraction of the size.
        is_slow = sum(source.size or 0 for source in sources) >= blocks.LARGE_BYTES / 4
        self._cache = inputs.cache if is_slow and os.name == "posix" and all(map(_is_settled, sources)) else None
        self._files = (
            [(s.name, s.path, s.named, s.identity, s.size, s.stamp) for s in sources],
            inputs.options.lane_names,
        )
        self._inputs, self._notices = inputs, inputs.notices
        #: Notices are kept with the totals, and only a first question hears all of them.
        self._first_notice = None if inputs.is_prepared else len(inputs.notices.said)

    def cells(self, names: Sequence[str], condition: Condition | None) -> list[Cell] | None:
        """The cells that meet `condition`, if they are kept and it tests nothing but `names`."""
        tests = list(condition.parts()) if condition else []
        if self._cache is None or not all(
            isinstance(t, Failed) or (isinstance(t, Like) and t.name in names) for t in tests
        ):
            return None
        if (found := self._cache.get((names, self._files), _Entry)) is None:
            return None
        cells, not_understood, notices = found
        if condition:
            columns: Any = SimpleNamespace(**{name: [cell.key[at] for cell in cells] for at, name in enumerate(names)})
            columns.failed = [status in FAILED for status in columns.status]
            if not all(any(test.test(columns)) for test in tests if isinstance(test, Like) and test.name == "lane"):
                return None  # a full read says which lane may have been meant
            cells = compress(cells, condition.test(columns))
        for notice in notices:
            self._notices.say(notice)
        self._inputs.judged = not_understood
        return list(cells)

    def keep(self, names: Sequence[str], cells: list[Cell]) -> None:
        if self._cache and self._first_notice is not None and not self._notices.quotes_rows:
            entry = cells, self._inputs.not_understood(), self._notices.said[self._first_notice :]
            self._cache.put((names, self._files), entry)
            self._cache.trim()


def _is_settled(source: Source) -> bool:
    # A database's newest rows may be in a file beside it.
    is_whole = not source.open_rows and not os.path.exists(f"{source.path}-wal")
    return source.stamp is not None and time.time_ns() - source.stamp[1] > SETTLED_NS and is_whole
