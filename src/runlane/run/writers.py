"""The processes that wrote a table's rows, and what their logs say of how each ended (see `model/endings.py`)."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple, Protocol, TypeVar

from runlane.model.endings import FIRST_NUMBER, Mark
from runlane.run.sessions import Session


class PlacedMark(NamedTuple):
    mark: Mark
    lane: str
    session_id: str | None
    file: str
    line: int
    #: The row that carries the mark or, for a mark that stands alone, the row after it.
    row: int


class Writer(NamedTuple):
    """One logger in one process, with the mark of it that stands."""

    mark: Mark
    lane: str
    file: str
    line: int
    #: The sessions whose outcome depends on how it ended. None if its log holds no other row.
    sessions: list[Session]
    #: Its earliest mark, if that is not the first that it wrote: the log was rotated, or its head was cut off.
    late_start: PlacedMark | None
    #: The session that its mark names, if that has rows.
    own: Session | None


class _HasMark(Protocol):
    @property
    def mark(self) -> Mark: ...


M = TypeVar("M", bound=_HasMark)


def standing_marks(marks: Iterable[M]) -> dict[str, M]:
    """For each writer, the one of `marks` that stands."""
    standing: dict[str, M] = {}
    for each in marks:
        if each.mark.number >= standing.get(each.mark.writer, each).mark.number:
            standing[each.mark.writer] = each
    return standing


def is_unsettled(standing: Mark, has_session: bool) -> bool:
    """Whether a writer's mark does not tell all the sessions that it bears on, so that its file's rows must."""
    return not has_session or standing.ending is None


def writers_of(
    marks: Sequence[PlacedMark],
    sessions: Sequence[Session],
    session_of: Sequence[Session],
    files: Mapping[str, range],
) -> Iterator[Writer]:
    """The writers that left `marks`, which are in input order."""
    named = {(session.lane, session.id): session for session in sessions} if marks else {}
    first: dict[str, PlacedMark] = {}
    earliest: dict[str, PlacedMark] = {}
    for each in marks:
        if each.mark.number <= earliest.get(each.mark.writer, each).mark.number:
            earliest[each.mark.writer] = each
        first.setdefault(each.mark.writer, each)
    beginnings: dict[tuple[str, str], list[int]] = {}
    for each in first.values():
        beginnings.setdefault((each.file, each.lane), []).append(each.row)

    for writer, last in standing_marks(marks).items():
        own = named.get((last.lane, last.session_id))
        affected = [own] if own else []
        if is_unsettled(last.mark, has_session=own is not None):
            # A logger can write rows for many sessions, or none. The last before the next writer began is its latest.
            began, rows = first[writer], files.get(first[writer].file, range(0))
            later = beginnings[began.file, began.lane]
            following = later[bisect_right(later, began.row) :]
            before = reversed(range(rows.start, following[0] if following else rows.stop))
            latest = next((session_of[row] for row in before if session_of[row].lane == began.lane), None)
            affected += [latest] if latest and latest is not own else []
        oldest = earliest[writer].mark
        # An OTLP export puts a writer's end on its first row.
        is_late = oldest.number > FIRST_NUMBER and (oldest.alone or oldest.ending is None)
        yield Writer(last.mark, last.lane, last.file, last.line, affected, earliest[writer] if is_late else None, own)
