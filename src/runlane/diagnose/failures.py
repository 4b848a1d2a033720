"""What became of each failure. Nothing here recurses, as a chain can be 100,000 deep."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import chain, compress

from runlane.diagnose.findings import FAILED, HANDLED, RECOVERED, Finding
from runlane.model.endings import Mark
from runlane.model.rules import CANCELLED, DENIED, ERROR, INTERRUPTED, OK, TOTAL
from runlane.model.times import ROUNDING_NS
from runlane.run.sessions import Session, keep_written_order
from runlane.run.table import RunTable

#: A time, and a row to break ties.
Moment = tuple[int, int]


class Failures:
    """A failure either stops at whatever holds it (its parent, or else its session), or is passed up to that."""

    def __init__(self, table: RunTable, run_of: Mapping[Session, object], superseded: set[Session]) -> None:
        """`superseded` are the sessions that a resumed job has taken over from."""
        self._table, self._run_of, self._superseded = table, run_of, superseded
        #: The rows that ended a process, with the mark that says so. Nothing that it did next makes up for one.
        self._endings = {
            table.causes[each.mark.cause]: each.mark
            for each in table.writers
            if each.mark.ending in ("failed", "stopped") and each.mark.cause in table.causes
        }
        self._broken = [row for row in table.troubled if table.shapes[row].status in (ERROR, INTERRUPTED)]
        self._times = _times_as_written(table, {table.session_of[row] for row in self._broken})
        self._work: dict[tuple[Session, int | None, bool], list[Moment]] = {}
        self._last_rows: dict[Session, int] = {}

    def findings(self) -> Iterator[Finding]:
        """One for each failure that no other was passed up to, and each denial and cancellation."""
        table, shapes = self._table, self._table.shapes
        retries = {row: retry for row in self._broken if (retry := self._retry(row)) is not None}
        passed_to = {row: to for row in self._broken if (to := self._passed_to(row, retries.get(row))) is not None}
        receivers = set(passed_to.values())
        tops: dict[int, int] = {}
        endings = {_top(row, passed_to, tops): mark for row, mark in self._endings.items()}
        for row in self._broken:
            if row not in receivers:
                top = _top(row, passed_to, tops) if row in passed_to else row
                yield self._finding(row, top, retries, endings.get(top))

        stopped = list(map(self._stopped_at, self._endings.keys() - self._broken))
        yield from stopped
        cancelled = {row for row in table.troubled if shapes[row].status == CANCELLED}
        cancelled -= {*map(table.parent, cancelled), *(each.row for each in stopped)}
        yield from (Finding(table, row, CANCELLED) for row in cancelled)
        yield from (Finding(table, row, DENIED) for row in table.troubled if shapes[row].status == DENIED)

    def _finding(self, row: int, top: int, retries: Mapping[int, int], ending: Mark | None) -> Finding:
        """A failure shares the fate of `top`, the row that it was last passed up to."""
        table = self._table
        is_interrupted = table.shapes[row].status == INTERRUPTED
        is_resumed = not self._superseded.isdisjoint((table.session_of[row], table.session_of[top]))
        if top in retries and (not ending or self._retry(top, in_another_session=True) is not None):
            fate = RECOVERED
        elif is_resumed and (row in retries or table.shapes[row].is_ending):
            fate = RECOVERED  # starting the job again is all that makes up for a death between steps
        else:
            fate = FAILED if ending else self._own_fate(top)
        if fate == HANDLED and row in retries:
            fate = RECOVERED
        # A parent can catch an error, but only doing the work again makes up for a death.
        fatal = fate == FAILED or (fate == HANDLED and is_interrupted)
        finding = Finding(table, row, INTERRUPTED if fatal and is_interrupted else fate, fatal)
        finding.retry, finding.ending = None if fatal else retries.get(row), ending
        # What an earlier attempt finished was not lost with it.
        finding.top = row if is_resumed else top
        return finding

    def _stopped_at(self, cause: int) -> Finding:
        """The finding for a process that ended in a step which did not fail itself, as one that was cancelled."""
        table, row, ending = self._table, cause, self._endings[cause]
        while inner := [each for each in table.children.get(row, ()) if table.shapes[each].status == CANCELLED]:
            row = max(inner, key=table.ends.__getitem__)
        if self._retry(cause, in_another_session=True) is not None:
            return Finding(table, row, RECOVERED)
        finding = Finding(table, row, FAILED if ending.ending == "failed" else INTERRUPTED, fatal=True)
        finding.top, finding.ending = cause, ending
        return finding

    def _passed_to(self, row: int, retry: int | None) -> int | None:
        table = self._table
        holder = self._holder(row)
        if holder is None or (retry is not None and table.ends[retry] <= table.ends[holder]):
            return None
        if table.shapes[holder].is_ending and table.session_of[holder] in self._superseded:
            return None  # the resumed job answers for each failure by itself
        status = table.shapes[holder].status
        if table.shapes[row].status == INTERRUPTED:
            return holder if status in (INTERRUPTED, ERROR) else None
        return holder if status == ERROR and (not self._carried_on(row) or self._ends_with_it(holder, row)) else None

    def _own_fate(self, row: int) -> str:
        """The fate of a failure that was neither passed up nor done again."""
        table = self._table
        session, holder = table.session_of[row], self._holder(row)
        if table.shapes[row].status == INTERRUPTED:
            return FAILED
        if holder is not None and self._can_catch(holder, row):
            return HANDLED
        # After a fatal line a program still logs that it is shutting down, so only a call shows that it went on.
        if not self._carried_on(row, by_a_call=row in table.grave):
            return FAILED
        # A session that never closed ends as its last row does.
        last = self._last_row(session)
        return FAILED if last != row and self._is_failed_again(row, last) else HANDLED

    def _can_catch(self, holder: int, row: int) -> bool:
        """Whether `holder` went on after this row's failure. A supervisor that ends well says nothing of a worker."""
        table = self._table
        above, session = table.session_of[holder], table.session_of[row]
        if above is session:
            died_next = table.shapes[holder].is_ending and session in self._superseded and not self._carried_on(row)
            return not died_next
        # One process can have several lanes, as where each agent of a trace has its own.
        return above.id == session.id and table.shapes[holder].status == OK

    def _holder(self, row: int) -> int | None:
        """Its parent in its session, else the row that ends the session, else the step that started the session."""
        table = self._table
        session, parent = table.session_of[row], table.parent(row)
        if parent is not None and table.session_of[parent] is session:
            return parent
        ending = session.ending
        if ending is not None and ending != row and table.ends[ending] >= table.starts[row]:
            return ending
        if parent is None and row == ending and session in table.first_called_rows:
            return table.parent(table.first_called_rows[session])
        return parent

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
            if time > over or (other > row and file(other) == file(row)):
                yield other

    def _carried_on(self, row: int, by_a_call: bool = False) -> bool:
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

    def _last_row(self, session: Session) -> int:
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

    def _ends_with_it(self, holder: int, row: int) -> bool:
        """Whether `holder` has this row's error, and no later call of another kind accounts for that."""
        table = self._table
        error = table.troubled[row]
        if not error or (error != table.troubled[holder] and str(table.error(row)) not in (table.error(holder) or "")):
            return False
        last = self._last_alike[holder, error]
        return self._is_failed_again(row, last) or (self._times[last], last) <= (self._over(row), row)

    def _is_failed_again(self, row: int, later: int) -> bool:
        table = self._table
        is_same_call = table.calls[row] == table.calls[later] != 0
        return is_same_call and table.shapes[later].status == ERROR and table.troubled[row] == table.troubled[later]

    @cached_property
    def _last_alike(self) -> dict[tuple[int | None, int], int]:
        return {(self._holder(row), self._table.troubled[row]): row for row in self._table.in_time_order(self._broken)}

    def _retry(self, row: int, in_another_session: bool = False) -> int | None:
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
        wanted = {table.calls[row] for row in (*self._broken, *self._endings)} - {0}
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


def _top(row: int, passed_to: dict[int, int], known: dict[int, int]) -> int:
    """The row that a failure was last passed up to."""
    climbed = set()
    while row in passed_to and row not in known and row not in climbed:
        climbed.add(row)
        row = passed_to[row]
    top = known.get(row, row)
    known.update(dict.fromkeys(climbed, top))
    return top
