"""Which steps a report holds, and where each lies on its timeline."""

from collections.abc import Iterable

from runlane.model import rules
from runlane.model.times import MS
from runlane.run import tree
from runlane.run.table import RunTable
from runlane.run.tree import Node
from runlane.views.html.names import Files
from runlane.views.html.tracks import Bar


class Listing:
    """The selected rows, their ancestors and their sessions, in tree order. A step is an index into `places`."""

    def __init__(self, table: RunTable, other_files: Iterable[str]) -> None:
        self.table, self.selected = table, list(table.selected_rows())
        self.places: list[int | Node] = []
        #: The step above each step, and -1 for a session.
        self.parents: list[int] = []
        last_at_depth = {-1: -1}
        for step, (place, depth) in enumerate(tree.walk(table, tree.selected_with_ancestors(table))):
            self.places.append(place)
            self.parents.append(last_at_depth[depth - 1])
            last_at_depth[depth] = step
        self.step_of = {place: step for step, place in enumerate(self.places) if isinstance(place, int)}
        files = [file for file, rows in table.text.files().items() if any(map(self.step_of.__contains__, rows))]
        self.files = Files([*files, *other_files])

        sessions = {table.session_of[row] for row in self.step_of}
        self.start_ns = min((session.start for session in sessions if session.has_time), default=0)
        self.end_ns = max((session.end for session in sessions if session.has_time), default=0)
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
