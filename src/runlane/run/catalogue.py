"""Which sessions lie in which blocks, known from the index without loading any row."""

from collections.abc import Collection, Iterable, Iterator
from functools import cached_property
from itertools import compress, groupby
from typing import NamedTuple

import msgspec

from runlane.engine.open.inputs import Inputs
from runlane.engine.order import inherited
from runlane.engine.query import Query
from runlane.engine.scan.blocks import Block, Log
from runlane.model.memory import no_collections
from runlane.run.build import COLUMNS, BlockMark
from runlane.run.selecting import Selector
from runlane.run.sessions import SessionKey
from runlane.run.synopsis import SYNOPSIS, SessionSynopsis, Synopsis


class Extent(msgspec.Struct):
    """What an input holds."""

    #: The lanes of each file that has a row.
    files: dict[str, set[str]] = {}
    rows: int = 0

    @property
    def lanes(self) -> set[str]:
        return set().union(*self.files.values())


class CatalogueEntry(NamedTuple):
    log: Log
    block: Block
    synopsis: Synopsis


class Excerpt(NamedTuple):
    """Some sessions, and the writers that bear on them, for a table of their own."""

    catalogue: "Catalogue"
    sessions: Collection[SessionKey]
    writers: Collection[str]

    def entries(self) -> list[CatalogueEntry]:
        """The blocks that hold one of their rows or marks, in input order."""
        catalogue = self.catalogue
        wanted = set(compress(catalogue.homes, map(self.sessions.__contains__, catalogue.keys)))
        wanted.update(home for home, each in catalogue.marks if each.mark.writer in self.writers)
        return [catalogue.entries[home] for home in sorted(wanted)]


class Catalogue:
    """The synopsis of every block. Making one gives the notices that a scan of the inputs would."""

    def __init__(self, inputs: Inputs) -> None:
        self.inputs = inputs
        with no_collections():
            self.entries = list(map(CatalogueEntry._make, inputs.kept(SYNOPSIS, along=[COLUMNS])))
        #: Each session's rows in each block, in input order; and side by side with those, their keys and the index
        #: of their block in `entries`.
        self.parts: list[SessionSynopsis] = []
        self.homes: list[int] = []
        for home, entry in enumerate(self.entries):
            self.parts += entry.synopsis.sessions
            self.homes += [home] * len(entry.synopsis.sessions)
        self.keys = [part.key for part in self.parts]

    @cached_property
    def marks(self) -> list[tuple[int, BlockMark]]:
        """Every mark, with the index of its block."""
        return [(home, each) for home, entry in enumerate(self.entries) for each in entry.synopsis.marks]

    @cached_property
    def extent(self) -> Extent:
        files: dict[str, set[str]] = {}
        for log, _, found in self.entries:
            if found.sessions:
                files.setdefault(log.name, set()).update([each.key[0] for each in found.sessions])
        return Extent(files, sum(entry.synopsis.rows for entry in self.entries))

    def in_logs(self) -> Iterator[tuple[Log, SessionSynopsis]]:
        """Each of `parts`, with its log."""
        return ((log, part) for log, _, found in self.entries for part in found.sessions)

    def times_before(self, logs: Collection[Log]) -> dict[tuple[Log, int], int]:
        """For each block of some logs, by its number, the time of the untimed rows that it begins with."""
        found = {}
        for log, entries in groupby((each for each in self.entries if each.log in logs), key=lambda each: each.log):
            times = inherited([each.synopsis.edges for each in entries])
            found.update({(log, number): time for number, time in enumerate(times)})
        return found

    def selecting(self, query: Query) -> set[SessionKey]:
        """The sessions that have a row which the query selects."""
        selector = Selector(self.inputs, query.condition)
        candidates = selector.candidates(self.parts)
        if selector.goes_by_names:
            return {self.keys[at] for at in candidates}
        blocks = self._blocks(self.homes[at] for at in candidates)
        found: set[SessionKey] = set()
        for _, _, columns, selected in selector.with_selected(blocks, self.inputs.kept(COLUMNS, blocks)):
            codes = set(compress(columns.sessions.codes, selected))
            found.update(columns.sessions.values[code][:2] for code in codes)
        return found

    def _blocks(self, homes: Iterable[int]) -> list[tuple[Log, Block]]:
        return [self.entries[home][:2] for home in dict.fromkeys(homes)]
