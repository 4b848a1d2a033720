"""Which rows belong together."""

from array import array
from collections.abc import Collection, Sequence
from itertools import pairwise
from operator import lt

import msgspec

from runlane.engine.cache.packing import Places
from runlane.model import rules
from runlane.model.times import ROUNDING_NS
from runlane.model.values import pick_ascending
from runlane.run.compact import compact_rows, instant
from runlane.run.shape import Shape

#: A lane and a session id. Openings, or a run key, may split the rows that have one into several sessions.
SessionKey = tuple[str, str | None]


class SessionPart(msgspec.Struct, array_like=True, gc=False):
    """Some rows of one session, measured. A session is the sum of its parts, of which each block has one."""

    rows: Places
    #: One row of each shape, in the order in which the shapes first occur.
    examples: list[int]
    #: The first start and the last end of the rows that have a time.
    span: tuple[int, int] | None
    #: The rows that tell how a session ended, or that it has not.
    endings: list[int]


class Session:
    """A lane's rows with one session value. Where they have none, each `session_open` starts one."""

    __slots__ = ("_shapes", "end", "ending", "has_time", "id", "lane", "ordinal", "resumed_from", "rows", "start")

    def __init__(self, lane: str, id: str | None, resumed_from: str | None = None, ordinal: int = 1) -> None:
        self.lane, self.id = lane, id
        #: The id of the earlier attempt that a resumed job goes on from.
        self.resumed_from = resumed_from
        #: Counts the sessions of its lane that have no id, from 1.
        self.ordinal = ordinal
        #: In input order.
        self.rows: Sequence[int] = range(0)
        self._shapes: dict[Shape, None] = {}
        self.has_time = False
        #: From the first start to the last end among its rows that have a time. Both are 0 if none has.
        self.start = self.end = 0
        #: The last row that tells how it ended, or that it has not.
        self.ending: int | None = None

    def add(self, part: SessionPart, first: int, shapes: Sequence[Shape], ends: Sequence[int]) -> None:
        """Take in a part that follows the others. Its row 0 is row `first` of the table's `shapes` and `ends`."""
        self.rows = _followed_by(self.rows, part.rows, first)
        self._shapes.update(dict.fromkeys([shapes[first + row] for row in part.examples]))
        if part.span:
            start, end = part.span
            self.start, self.end = (min(self.start, start), max(self.end, end)) if self.has_time else (start, end)
            self.has_time = True
        for row in part.endings:
            if self.ending is None or ends[first + row] >= ends[self.ending]:
                self.ending = first + row

    @property
    def shapes(self) -> Collection[Shape]:
        """The distinct shapes of its rows."""
        return self._shapes.keys()

    @property
    def name(self) -> str:
        return session_name(self.lane, self.id, self.ordinal)

    @property
    def lacks_model_calls(self) -> bool:
        """Whether its log states what a model spent in all, and none of that model's responses."""
        has_total = any(shape.kind == "span" and shape.logged_name == "total" for shape in self.shapes)
        return has_total and not any(shape.kind == "model_call" and shape.status == rules.OK for shape in self.shapes)

    def has_kind(self, kind: str) -> bool:
        return any(shape.kind == kind for shape in self.shapes)

    def __repr__(self) -> str:
        return f"Session({self.lane}: {self.name})"


def session_name(lane: str, id: str | None, ordinal: int) -> str:
    name = id or (lane if ordinal == 1 else f"{lane} #{ordinal}")
    return name if name.startswith("session-") else f"session-{name}"


def split_at_openings(session: Session, shapes: Sequence[Shape], times: Sequence[int]) -> list[Sequence[int]]:
    """The rows of each session that a lane's rows with no session value make. One that has an id stays whole."""
    if session.id is not None or not session.has_kind(rules.OPENING):
        return [session.rows]
    parts: list[list[int]] = []
    for row in sorted(session.rows, key=times.__getitem__):
        if not parts or shapes[row].kind == rules.OPENING:
            parts.append([])
        parts[-1].append(row)
    return list(map(sorted, parts))


def measured(rows: Sequence[int], shapes: Sequence[Shape], starts: Sequence[int], ends: Sequence[int]) -> SessionPart:
    """Some rows of one session, in rising order. The columns are those of a block or of a table."""
    examples = dict(zip(pick_ascending(shapes, rows), rows))
    timed = rows if all(shape.has_time for shape in examples) else [row for row in rows if shapes[row].has_time]
    span = (min(pick_ascending(starts, timed)), max(pick_ascending(ends, timed))) if timed else None
    ending = {shape for shape in examples if shape.is_ending}
    endings = [row for row in rows if shapes[row] in ending] if ending else []
    return SessionPart(compact_rows(rows), list(examples.values()), span, endings)


def keep_written_order(rows: Sequence[int], times: "array[int]", starts: Sequence[int], ends: Sequence[int]) -> None:
    """Where a writer's clock was set back, move the `times` of its later `rows` on, so that they still come later.

    A row is written as it ends. Only a clock that stepped lets it end before the row ahead of it in the file began.
    """
    if not any(map(lt, pick_ascending(ends, rows)[1:], pick_ascending(starts, rows))):
        return
    offset = 0
    for before, row in pairwise(rows):
        if ends[row] + ROUNDING_NS < starts[before]:
            offset += ends[before] - starts[row]
        times[row] = instant(times[row] + offset)


def _followed_by(rows: Sequence[int], more: Sequence[int], first: int) -> Sequence[int]:
    """`rows` and then `more`, which count from `first`. Rows that lie side by side stay a range."""
    if isinstance(rows, range) and isinstance(more, range) and (not rows or rows.stop == first + more.start):
        return range(rows.start if rows else first + more.start, first + more.stop)
    joined = rows if isinstance(rows, array) else array("i", rows)
    joined.extend(map(first.__add__, more))
    return joined
