"""Which steps a report holds, and where each lies on its timeline."""

from collections.abc import Iterable, Sequence
from itertools import chain

from runlane.model import rules
from runlane.model.times import MS
from runlane.run import tree
from runlane.run.sessions import Session
from runlane.run.table import RunTable
from runlane.run.tree import Node
from runlane.views.html.names import Files
from runlane.views.html.tracks import Bar


class Listing:
    """The selected rows, their ancestors and their sessions, in tree order. A step is an index into `places`."""

    def __init__(self, table: RunTable, other_files: Iterable[str], sessions: Sequence[Session] | None = None) -> None:
        self.table, self.sessions = table, table.sessions if sessions is None else sessions
        self.selected = sorted(chain.from_iterable(table.selected_among(each.rows) for each in self.sessions))
        kept = tree.with_ancestors(table, self.selected) if table.has_selection else None
        self.places: list[int | Node] = []
        #: The step above each step, and -1 for a session.
        self.parents: list[int] = []
        last_at_depth = {-1: -1}
        for step, (place, depth) in enumerate(tree.walk(table, kept, self.sessions)):
            self.places.append(place)
            self.parents.append(last_at_depth[depth - 1])
            last_at_depth[depth] = step
        self.step_of = {place: step for step, place in enumerate(self.places) if isinstance(place, int)}
        files = [file for file, rows in table.text.files().items() if any(map(self.step_of.__contains__, rows))]
        self.files = Files([*files, *other_files])

        timed = [session for session in {table.session_of[row] for row in self.step_of} if session.has_time]
        self.start_ns = min((session.start for session in timed), default=0)
        self.end_ns = max((session.end for session in timed), default=0)
        self.bars = list(map(self._bar, self.places))

    def _bar(self, place: int | Node) -> Bar | None:
        if isinstance(place, Node):
            is_drawn = place.missing_id is None and place.session.has_time
            start, end = place.session.start, place.session.end
        else:
            shape, end = self.table.shapes[place], self.table.ends[place]
            is_drawn = bool(shape.has_time)
            # A closing row's duration is its session's, which has a bar already.
            start = end if shape.kind == rules.CLOSING else self.table.starts[place]
        return ((start - self.start_ns) / MS, (end - self.start_ns) / MS) if is_drawn else None
