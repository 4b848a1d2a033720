"""Which steps a report holds, and where each lies in its log and on the timeline."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain, repeat

from runlane.model import rules
from runlane.model.times import MS
from runlane.model.values import pick
from runlane.run import tree
from runlane.run.sessions import Session
from runlane.run.table import RunTable
from runlane.run.tree import Node
from runlane.views.html.names import Files
from runlane.views.html.tracks import Bar


class Listing:
    """The selected rows of some sessions, their ancestors and those sessions, in tree order.

    A step is an index into `places`.
    """

    def __init__(self, table: RunTable, other_files: Iterable[str], sessions: Sequence[Session]) -> None:
        self.table, self.sessions = table, sessions
        self.selected = sorted(chain.from_iterable(table.selected_among(each.rows) for each in sessions))
        kept = tree.with_ancestors(table, self.selected) if table.has_selection else None
        self.places: list[int | Node] = []
        #: The step above each step, and -1 for a session.
        self.parents: list[int] = []
        self.step_of: dict[int, int] = {}
        #: The steps that are no rows.
        self.nodes: dict[int, Node] = {}
        last_at_depth = {-1: -1}
        for step, (place, depth) in enumerate(tree.walk(table, kept, sessions)):
            self.places.append(place)
            self.parents.append(last_at_depth[depth - 1])
            last_at_depth[depth] = step
            if isinstance(place, int):
                self.step_of[place] = step
            else:
                self.nodes[step] = place
        #: The row of each step, for picking from the table's columns. A node has another step's, which means nothing.
        self.rows = [place if isinstance(place, int) else self.selected[0] for place in self.places]
        self.files = Files([*(table.text.file(rows[0]) for rows in self._by_block), *other_files])

        timed = [session for session in set(pick(table.session_of, self.rows)) if session.has_time]
        self.start_ns = min((session.start for session in timed), default=0)
        self.end_ns = max((session.end for session in timed), default=0)

    @cached_property
    def bars(self) -> list[Bar | None]:
        table, zero = self.table, self.start_ns
        bars = [
            # A closing row's duration is its session's, which has a bar already.
            (((end if shape.kind == rules.CLOSING else start) - zero) / MS, (end - zero) / MS)
            if shape.has_time
            else None
            for shape, start, end in zip(*(pick(each, self.rows) for each in (table.shapes, table.starts, table.ends)))
        ]
        for step, node in self.nodes.items():
            is_drawn = node.missing_id is None and node.session.has_time
            bars[step] = ((node.session.start - zero) / MS, (node.session.end - zero) / MS) if is_drawn else None
        return bars

    @cached_property
    def lines(self) -> list[int]:
        """Each step's line in its file, and 0 for a node."""
        text, lines = self.table.text, [0] * len(self.places)
        for rows in self._by_block:
            for row, line in zip(rows, text.lines(rows)):
                lines[self.step_of[row]] = line
        return lines

    @cached_property
    def step_files(self) -> list[str]:
        """Each step's file, as `files` spells it, and "" for a node."""
        file_of: dict[int | Node, str] = dict.fromkeys(self.nodes.values(), "")
        for rows in self._by_block:
            file_of.update(zip(rows, repeat(self.files.relative[self.table.text.file(rows[0])])))
        return list(map(file_of.__getitem__, self.places))

    @cached_property
    def _by_block(self) -> list[list[int]]:
        return list(_by_block(self.table, sorted(self.step_of)))


def _by_block(table: RunTable, rows: list[int]) -> Iterator[list[int]]:
    at = 0
    while at < len(rows):
        end = bisect_left(rows, table.text.block_of(rows[at]).stop, at)
        yield rows[at:end]
        at = end
