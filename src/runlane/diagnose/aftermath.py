"""What came after a failure: whether its program went on to other work, and whether the call was made again."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import chain, compress

from runlane.model.rules import ERROR, OK, TOTAL
from runlane.model.times import ROUNDING_NS
from runlane.run.sessions import Session, keep_written_order
from runlane.run.table import RunTable

#: A time, and a row to break ties.
Moment = tuple[int, int]


class Aftermath:
    """Answers for the `broken` rows of a table, and for the `causes` with which processes ended."""

    def __init__(
        self, table: RunTable, run_of: Mapping[Session, object], broken: Sequence[int], causes: Iterable[int]
    ) -> None:
        self._table, self._run_of, self._asked_about = table, run_of, [*broken, *causes]
        self._times = _times_as_written(table, {table.session_of[row] for row in broken})
        self._work: dict[tuple[Session, int | None, bool], list[Moment]] = {}
        self._last_rows: dict[Session, int] = {}

    def follows(self, later: int, row: int) -> bool:
        """Whether `later` began once `row` was over."""
        time, over = self._times[later], self._over(row)
        return time > over or (time == over and self._was_written_after(later, row))

    def _was_written_after(self, later: int, row: int) -> bool:
        """`merge` keeps the order only of rows that began together. Others were written as they ended."""
        return later > row if self._times[later] == self._times[row] else self._end(later) >= self._end(row)

    def _over(self, row: int) -> int:
        """When a row was over, on the clock that orders rows."""
        table = self._table
        lasted = table.ends[row] - table.starts[row] - ROUNDING_NS if table.shapes[row].has_exact_start else 0
        return self._times[row] + max(0, lasted)

    def _after(self, row: int, moments: Sequence[Moment]) -> Iterator[int]:
        """The rows of those of `moments`, which are in order, that began once `row` was over."""
        over, file = self._over(row), self._table.text.file
        for at in range(bisect_left(moments, (over, 0)), len(moments)):
            time, other = moments[at]
            # Of rows with one time, only one file's own order tells which came later.
            if time > over or (self._was_written_after(other, row) and file(other) == file(row)):
                yield other

    def carried_on(self, row: int, by_a_call: bool = False) -> bool:
        """Whether other work began beside it, in its own session, once it was over."""
        session = self._table.session_of[row]
        if (key := (session, self._home(row), by_a_call)) not in self._work:
            self._work[key] = self._last_work(*key)
        return row != session.ending and next(self._after(row, self._work[key]), None) is not None

    def _last_work(self, session: Session, home: int | None, by_a_call: bool) -> list[Moment]:
        """The work that began last under `home`, which is several rows if they tie."""
        table = self._table
        found: list[Moment] = []
        for row in reversed(
            sorted(session.rows, key=self._times.__getitem__) if home is None else table.children[home]
        ):
            if found and self._times[row] < found[0][0]:
                break
            shape = table.shapes[row]
            # One more error line is no sign of going on.
            is_work = table.calls[row] or shape.is_step or not (by_a_call or shape.status == ERROR)
            is_work = is_work and shape.kind != TOTAL
            if is_work and not shape.is_ending and table.session_of[row] is session and self._home(row) == home:
                found.append((self._times[row], row))
        return found[::-1]

    def _home(self, row: int) -> int | None:
        """Its parent, if that is in the same session."""
        table = self._table
        parent = table.parent(row)
        return parent if parent is not None and table.session_of[parent] is table.session_of[row] else None

    def last_row(self, session: Session) -> int:
        """Of a session's outermost rows, the one that ended last."""
        if session not in self._last_rows:
            tops = self._table.top_rows(session)
            if session in self._table.first_called_rows:
                tops = [row for row in session.rows if self._home(row) is None]
            tops = [row for row in tops if self._table.shapes[row].kind != TOTAL]
            self._last_rows[session] = max(reversed(tops), key=self._end)
        return self._last_rows[session]

    def _end(self, row: int) -> int:
        """When a row ended, on the clock that orders rows."""
        table = self._table
        return (
            table.ends[row] if table.shapes[row].is_ending else self._times[row] + table.ends[row] - table.starts[row]
        )

    def retry(self, row: int, in_another_session: bool = False) -> int | None:
        """The first later call in its run and lane, of the same tool with the same arguments, that succeeded."""
        table, session = self._table, self._table.session_of[row]
        for later in self._after(row, self._successes.get(self._call(row, table.calls[row]), ())):
            other = table.session_of[later]
            # Workers that share a log make calls of one name side by side. Without arguments those are not the same.
            is_restart = other is not session and (table.has_arguments[row] or other.start >= table.starts[row])
            if is_restart or (other is session and not in_another_session):
                return later
        return None

    def _call(self, row: int, digest: int) -> tuple[object, str, int]:
        return self._run_of[self._table.session_of[row]], self._table.shapes[row].lane, digest

    @cached_property
    def _successes(self) -> dict[tuple[object, str, int], list[Moment]]:
        """The calls that succeeded and are the same as one that did not, in time order."""
        table = self._table
        wanted = {table.calls[row] for row in self._asked_about} - {0}
        if not wanted:
            return {}
        alike: Iterable[tuple[int, int]] = chain(
            ((row, table.calls[row]) for row in compress(range(len(table)), map(wanted.__contains__, table.calls))),
            compress(
                zip(table.unfinished_rows, table.unfinished_calls), map(wanted.__contains__, table.unfinished_calls)
            ),
        )
        found: dict[tuple[object, str, int], list[Moment]] = {}
        for row, digest in alike:
            if table.shapes[row].status == OK:
                found.setdefault(self._call(row, digest), []).append((self._times[row], row))
        return {key: sorted(moments) for key, moments in found.items()}


def _times_as_written(table: RunTable, sessions: set[Session]) -> Sequence[int]:
    """The table's times, with the top rows of recorded `sessions` that have no mark in their written order too.

    Views draw such rows by time, but a clock that stepped back must not hide that the last one failed.
    """
    unmarked = list(filter(table.is_one_recording, sessions - table.marked_sessions))
    times = table.times[:] if unmarked else table.times
    for session in unmarked:
        keep_written_order(table.top_rows(session) or session.rows, times, table.starts, table.ends)
    return times
