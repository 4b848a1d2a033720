"""Which rows belong together."""

from array import array
from collections.abc import Iterable, Sequence
from itertools import pairwise
from operator import lt

from runlane.model import rules
from runlane.model.times import ROUNDING_NS
from runlane.model.values import pick_ascending
from runlane.run.build import instant
from runlane.run.shape import Shape


class Session:
    """A lane's rows with one session value. Where they have none, each `session_open` starts one."""

    __slots__ = ("end", "ending", "id", "lane", "ordinal", "resumed_from", "rows", "shapes", "start")

    def __init__(self, lane: str, id: str | None, resumed_from: str | None = None, ordinal: int = 1) -> None:
        self.lane, self.id = lane, id
        #: The id of the earlier attempt that a resumed job goes on from.
        self.resumed_from = resumed_from
        #: Counts the sessions of its lane that have no id, from 1.
        self.ordinal = ordinal
        #: In input order.
        self.rows = array("i")
        #: The distinct shapes of those rows.
        self.shapes: Sequence[Shape] = ()
        #: From the first start to the last end among its rows that have a time. Both are 0 if none has.
        self.start = self.end = 0
        #: The last row that tells how it ended, or that it has not.
        self.ending: int | None = None

    @property
    def name(self) -> str:
        return session_name(self.lane, self.id, self.ordinal)

    @property
    def has_time(self) -> bool:
        return any(shape.has_time for shape in self.shapes)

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


def split_at_openings(session: Session, shapes: Sequence[Shape], times: Sequence[int]) -> list[Session]:
    """The sessions that a lane's rows with no session value make. One that has an id stays whole."""
    if session.id is not None or all(each.kind != rules.OPENING for each in _distinct(shapes, session.rows)):
        return [session]
    parts: list[list[int]] = []
    for row in sorted(session.rows, key=times.__getitem__):
        if not parts or shapes[row].kind == rules.OPENING:
            parts.append([])
        parts[-1].append(row)
    sessions = [Session(session.lane, None, ordinal=number) for number in range(1, len(parts) + 1)]
    for each, rows in zip(sessions, parts):
        each.rows.extend(sorted(rows))
    return sessions


def measure(session: Session, shapes: Sequence[Shape], starts: Sequence[int], ends: Sequence[int]) -> None:
    """Fill in a session's shapes, start, end and ending from the table's columns."""
    session.shapes = tuple(_distinct(shapes, session.rows))
    timed: Sequence[int] = session.rows
    if not all(shape.has_time for shape in session.shapes):
        timed = [row for row in session.rows if shapes[row].has_time]
    if timed:
        session.start, session.end = min(pick_ascending(starts, timed)), max(pick_ascending(ends, timed))
    if endings := {shape for shape in session.shapes if shape.is_ending}:
        session.ending = max((row for row in session.rows if shapes[row] in endings), key=lambda row: (ends[row], row))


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


def _distinct(shapes: Sequence[Shape], rows: Sequence[int]) -> Iterable[Shape]:
    return dict.fromkeys(pick_ascending(shapes, rows))
