"""What became of each failure. Nothing here recurses, as a chain can be 100,000 deep."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from functools import cache, cached_property
from itertools import chain, compress

from runlane.diagnose.findings import FAILED, HANDLED, RECOVERED, Finding
from runlane.model.rules import CANCELLED, DENIED, ERROR, INTERRUPTED, OK, RUNNING
from runlane.model.times import ROUNDING_NS
from runlane.run.sessions import Session
from runlane.run.table import RunTable

#: A time, and a row to break ties.
Moment = tuple[int, int]
_NEVER: Moment = (-(2**63), 0)


class Failures:
    """A failure either stops at whatever holds it (its parent, or else its session), or is passed up to that."""

    def __init__(self, table: RunTable, superseded: set[Session]) -> None:
        """`superseded` are the sessions that a resumed job has taken over from."""
        self._table, self._superseded = table, superseded
        self._broken = [row for row in table.troubled if table.shapes[row].status in (ERROR, INTERRUPTED)]
        self._last_work: dict[tuple[Session, int | None, bool], Moment] = {}
        self._last_rows: dict[Session, int] = {}
        self._callers: dict[Session, int | None] = {}

    def findings(self) -> Iterator[Finding]:
        """One for each failure that no other was passed up to, and each denial and cancellation."""
        table, shapes = self._table, self._table.shapes
        retries = {row: retry for row in self._broken if (retry := self._retry(row)) is not None}
        passed_to = {row: to for row in self._broken if (to := self._passed_to(row, retries.get(row))) is not None}
        receivers = set(passed_to.values())
        tops: dict[int, int] = {}
        for row in self._broken:
            if row not in receivers:
                top = _top(row, passed_to, tops) if row in passed_to else row
                yield self._finding(row, top, self._own_fate(top, top in retries), retries.get(row))
        cancelled = {row for row in table.troubled if shapes[row].status == CANCELLED}
        cancelled -= set(map(table.parent, cancelled))
        yield from (Finding(table, row, CANCELLED) for row in cancelled)
        yield from (Finding(table, row, DENIED) for row in table.troubled if shapes[row].status == DENIED)

    def _finding(self, row: int, top: int, fate: str, retry: int | None) -> Finding:
        """A failure shares the `fate` of the row that it was last passed up to."""
        table = self._table
        is_interrupted = table.shapes[row].status == INTERRUPTED
        is_resumed = not self._superseded.isdisjoint((table.session_of[row], table.session_of[top]))
        if (is_resumed and (fate == FAILED or is_interrupted)) or (fate == HANDLED and retry is not None):
            fate = RECOVERED
        # A parent can catch an error, but only doing the work again makes up for a death.
        fatal = fate == FAILED or (fate == HANDLED and is_interrupted)
        finding = Finding(table, row, INTERRUPTED if fatal and is_interrupted else fate, fatal)
        finding.retry = None if fatal else retry
        # What an earlier attempt finished was not lost with it.
        finding.top = row if is_resumed else top
        return finding

    def _passed_to(self, row: int, retry: int | None) -> int | None:
        table = self._table
        holder = self._holder(row)
        if holder is None or (retry is not None and table.ends[retry] <= table.ends[holder]):
            return None
        status = table.shapes[holder].status
        if table.shapes[row].status == INTERRUPTED:
            return holder if status in (INTERRUPTED, ERROR) else None
        return holder if status == ERROR and (not self._carried_on(row) or self._ends_with_it(holder, row)) else None

    def _own_fate(self, row: int, is_retried: bool) -> str:
        """The fate of a failure that was not passed up."""
        table = self._table
        session, holder = table.session_of[row], self._holder(row)
        if is_retried:
            return RECOVERED
        if table.shapes[row].status == INTERRUPTED:
            return FAILED
        if holder is not None and (table.session_of[holder] is session or table.shapes[holder].status == OK):
            return HANDLED
        # After a fatal line a program still logs that it is shutting down, so only a call shows that it went on.
        if not self._carried_on(row, by_a_call=row in table.grave):
            return FAILED
        # A session that never closed ends as its last row does.
        last = self._last_row(session)
        return FAILED if last != row and self._is_failed_again(row, last) else HANDLED

    def _holder(self, row: int) -> int | None:
        """Its parent in its session, else the row that ends the session, else the step that started the session."""
        table = self._table
        session, parent = table.session_of[row], table.parent(row)
        if parent is not None and table.session_of[parent] is session:
            return parent
        ending = session.ending
        if ending is not None and ending != row and table.ends[ending] >= table.starts[row]:
            return ending
        return self._caller(session) if parent is None and row == session.ending else parent

    def _caller(self, session: Session) -> int | None:
        if session not in self._callers:
            parents = (parent for parent in map(self._table.parent, session.rows) if parent is not None)
            self._callers[session] = next((row for row in parents if self._table.session_of[row] is not session), None)
        return self._callers[session]

    def _over(self, row: int) -> Moment:
        """When a row was over."""
        table = self._table
        start = table.starts[row]
        return max(start, table.ends[row] - ROUNDING_NS) if table.shapes[row].has_exact_start else start, row

    def _carried_on(self, row: int, by_a_call: bool = False) -> bool:
        """Whether other work began beside it, in its own session, once it was over."""
        session = self._table.session_of[row]
        if (key := (session, self._home(row), by_a_call)) not in self._last_work:
            self._last_work[key] = self._find_last_work(*key)
        return row != session.ending and self._last_work[key] > self._over(row)

    def _find_last_work(self, session: Session, home: int | None, by_a_call: bool) -> Moment:
        table = self._table
        for row in reversed(table.in_time_order(session.rows if home is None else sorted(table.children[home]))):
            shape = table.shapes[row]
            # One more error line is no sign of going on.
            is_work = table.calls[row] or shape.is_step or not (by_a_call or shape.status == ERROR)
            if is_work and not shape.is_ending and table.session_of[row] is session and self._home(row) == home:
                return table.starts[row], row
        return _NEVER

    def _home(self, row: int) -> int | None:
        """Its parent, if that is in the same session."""
        table = self._table
        parent = table.parent(row)
        return parent if parent is not None and table.session_of[parent] is table.session_of[row] else None

    def _last_row(self, session: Session) -> int:
        if session not in self._last_rows:
            tops = [row for row in session.rows if self._home(row) is None]
            self._last_rows[session] = max(reversed(tops), key=self._table.ends.__getitem__)
        return self._last_rows[session]

    def _ends_with_it(self, holder: int, row: int) -> bool:
        """Whether `holder` has this row's error, and no later call of another kind accounts for that."""
        table = self._table
        error = table.troubled[row]
        if not error or (error != table.troubled[holder] and str(table.error(row)) not in (table.error(holder) or "")):
            return False
        last = self._last_alike[holder, error]
        return self._is_failed_again(row, last) or (self._table.starts[last], last) <= self._over(row)

    def _is_failed_again(self, row: int, later: int) -> bool:
        table = self._table
        is_same_call = table.calls[row] == table.calls[later] != 0
        return is_same_call and table.shapes[later].status == ERROR and table.troubled[row] == table.troubled[later]

    @cached_property
    def _last_alike(self) -> dict[tuple[int | None, int], int]:
        return {(self._holder(row), self._table.troubled[row]): row for row in self._table.in_time_order(self._broken)}

    def _retry(self, row: int) -> int | None:
        """The first later call in its lane, of the same tool with the same arguments, that succeeded."""
        table = self._table
        successes = self._successes.get((table.shapes[row].lane, table.calls[row]), ())
        at = bisect_right(successes, self._over(row))
        return successes[at][1] if at < len(successes) else None

    @cached_property
    def _successes(self) -> dict[tuple[str, int], list[Moment]]:
        table = self._table
        wanted = {table.calls[row] for row in self._broken} - {0}
        if not wanted:
            return {}
        alike: Iterable[tuple[int, int]] = chain(
            ((row, table.calls[row]) for row in compress(range(len(table)), map(wanted.__contains__, table.calls))),
            compress(
                zip(table.unfinished_rows, table.unfinished_calls), map(wanted.__contains__, table.unfinished_calls)
            ),
        )
        found: dict[tuple[str, int], list[Moment]] = {}
        for row, call in alike:
            if (shape := table.shapes[row]).status == OK:
                found.setdefault((shape.lane, call), []).append((table.starts[row], row))
        return {key: sorted(moments) for key, moments in found.items()}


def _top(row: int, passed_to: dict[int, int], known: dict[int, int]) -> int:
    """The row that a failure was last passed up to."""
    climbed = set()
    while row in passed_to and row not in known and row not in climbed:
        climbed.add(row)
        row = passed_to[row]
    top = known.get(row, row)
    known.update(dict.fromkeys(climbed, top))
    return top


def open_rows(table: RunTable) -> list[int]:
    """The rows that are running now. Some logs write a row as a step starts, and another as it ends."""
    running = [row for row in table.troubled if table.shapes[row].status == RUNNING]
    wanted = {table.text.id(row) for row in running} - {None}
    named = compress(range(len(table)), map(wanted.__contains__, table.text.ids())) if wanted else ()
    ended = {(table.session_of[row], table.text.id(row)) for row in named if table.shapes[row].status != RUNNING}

    @cache
    def last_of_tools(session: Session) -> dict[str | None, int]:
        return {table.shapes[row].tool: row for row in session.rows}

    def is_open(row: int) -> bool:
        session = table.session_of[row]
        if table.text.id(row) is not None and table.shapes[row].is_step:
            return (session, table.text.id(row)) not in ended
        if session.ending is not None and table.shapes[session.ending].status != RUNNING:
            return row > session.ending
        if table.text.id(row) is not None:
            return (session, table.text.id(row)) not in ended
        tool = table.shapes[row].tool
        return row == (last_of_tools(session)[tool] if tool else session.rows[-1])

    return list(filter(is_open, running))
