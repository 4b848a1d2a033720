"""What became of each failure. Nothing here recurses, as a chain can be 100,000 deep."""

from collections.abc import Iterator, Mapping
from functools import cached_property

from runlane.diagnose.aftermath import Aftermath
from runlane.diagnose.findings import FAILED, HANDLED, RECOVERED, Finding
from runlane.model.endings import Mark
from runlane.model.rules import CANCELLED, DENIED, ERROR, INTERRUPTED, OK
from runlane.run.sessions import Session
from runlane.run.table import RunTable


class Failures:
    """A failure either stops at whatever holds it (its parent, or else its session), or is passed up to that."""

    def __init__(
        self, table: RunTable, run_of: Mapping[Session, object], superseded: set[Session], made_again: set[Session]
    ) -> None:
        """`superseded` are the sessions that a resumed job has taken over from.

        `made_again` are those that captured the command of such a session, where a later command resumed the job.
        """
        self._table, self._superseded, self._made_again = table, superseded, made_again
        self._run_of = run_of
        #: The rows that ended a process, with the mark that says so. Nothing that it did next makes up for one.
        self._endings = {
            table.causes[each.mark.writer]: each.mark
            for each in table.writers
            if each.mark.ending in ("failed", "stopped") and each.mark.writer in table.causes
        }
        self._broken = [row for row in table.troubled if table.shapes[row].status in (ERROR, INTERRUPTED)]
        self._aftermath = Aftermath(table, run_of, self._broken, self._endings)

    def findings(self) -> Iterator[Finding]:
        """One for each failure that no other was passed up to, and each denial and cancellation."""
        table, shapes = self._table, self._table.shapes
        retries = {row: retry for row in self._broken if (retry := self._aftermath.retry(row)) is not None}
        passed_to = {row: to for row in self._broken if (to := self._passed_to(row, retries.get(row))) is not None}
        receivers = set(passed_to.values())
        tops: dict[int, int] = {}
        endings = {_top(row, passed_to, tops): mark for row, mark in self._endings.items()}
        # A process that was stopped in a step also writes a row about itself, which is no second finding.
        told = {table.session_of[row].ending for row in self._endings if shapes[row].status == CANCELLED}
        failed = []
        for row in self._broken:
            if row not in receivers and not (row in told and shapes[row].status == INTERRUPTED):
                top = _top(row, passed_to, tops) if row in passed_to else row
                failed.append(self._finding(row, top, retries, endings.get(top)))
        yield from self._each_crash_once(failed, passed_to)

        stopped = list(map(self._stopped_at, self._endings.keys() - self._broken))
        yield from stopped
        cancelled = {row for row in table.troubled if shapes[row].status == CANCELLED}
        cancelled -= {*map(table.parent, cancelled), *(each.row for each in stopped)}
        yield from (Finding(table, row, CANCELLED) for row in cancelled)
        yield from (Finding(table, row, DENIED) for row in table.troubled if shapes[row].status == DENIED)

    def _each_crash_once(self, found: list[Finding], passed_to: Mapping[int, int]) -> list[Finding]:
        """Every logger of a process tells of the exception that ends it. A row that names no step adds nothing."""
        ids = {row: mark.crash for row, mark in self._endings.items() if mark.crash}
        if len(ids) == len(set(ids.values())):
            return found
        in_process = {row: to for row, to in passed_to.items() if row not in ids}
        tops: dict[int, int] = {}
        crashes: dict[object, list[Finding]] = {}
        for each in found:
            if crash := ids.get(_top(each.row, in_process, tops)):
                run = self._run_of[self._table.session_of[each.row]]
                crashes.setdefault((crash, run, each.kind), []).append(each)
        repeats = set()
        for alike in crashes.values():
            bare = [each.row for each in alike if each.shape.is_ending]
            repeats.update(bare if len(bare) < len(alike) else bare[1:])
        return [each for each in found if each.row not in repeats]

    def _finding(self, row: int, top: int, retries: Mapping[int, int], ending: Mark | None) -> Finding:
        """A failure shares the fate of `top`, the row that it was last passed up to."""
        table = self._table
        is_interrupted = table.shapes[row].status == INTERRUPTED
        is_resumed = not self._superseded.isdisjoint((table.session_of[row], table.session_of[top]))
        if top in retries and (not ending or self._aftermath.retry(top, in_another_session=True) is not None):
            fate = RECOVERED
        elif is_resumed and (row in retries or table.shapes[row].is_ending):
            fate = RECOVERED  # starting the job again is all that makes up for a death between steps
        elif self._made_again.issuperset((table.session_of[row], table.session_of[top])) and (ending or is_interrupted):
            fate = RECOVERED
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
        if (
            table.session_of[cause] in self._made_again
            or self._aftermath.retry(cause, in_another_session=True) is not None
        ):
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
        if status != ERROR:
            return None
        is_last = row in self._endings or not self._aftermath.carried_on(row)
        return holder if is_last or self._ends_with_it(holder, row) else None

    def _own_fate(self, row: int) -> str:
        """The fate of a failure that was neither passed up nor done again."""
        table = self._table
        session, holder = table.session_of[row], self._holder(row)
        if table.shapes[row].status == INTERRUPTED:
            return FAILED
        if holder is not None and self._can_catch(holder, row):
            return HANDLED
        # After a fatal line a program still logs that it is shutting down, so only a call shows that it went on.
        if not self._aftermath.carried_on(row, by_a_call=row in table.grave):
            return FAILED
        # A session that never closed ends as its last row does.
        last = self._aftermath.last_row(session)
        return FAILED if last != row and self._is_failed_again(row, last) else HANDLED

    def _can_catch(self, holder: int, row: int) -> bool:
        """Whether `holder` went on after this row's failure. A supervisor that ends well says nothing of a worker."""
        table = self._table
        above, session = table.session_of[holder], table.session_of[row]
        if above is session:
            died_next = (
                table.shapes[holder].is_ending and session in self._superseded and not self._aftermath.carried_on(row)
            )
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

    def _ends_with_it(self, holder: int, row: int) -> bool:
        """Whether `holder` has this row's error, and no later call of another kind accounts for that."""
        table = self._table
        error = table.troubled[row]
        if not error or (error != table.troubled[holder] and str(table.error(row)) not in (table.error(holder) or "")):
            return False
        last = self._last_alike[holder, error]
        return self._is_failed_again(row, last) or not self._aftermath.follows(last, row)

    def _is_failed_again(self, row: int, later: int) -> bool:
        table = self._table
        is_same_call = table.calls[row] == table.calls[later] != 0
        return is_same_call and table.shapes[later].status == ERROR and table.troubled[row] == table.troubled[later]

    @cached_property
    def _last_alike(self) -> dict[tuple[int | None, int], int]:
        return {(self._holder(row), self._table.troubled[row]): row for row in self._table.in_time_order(self._broken)}


def _top(row: int, passed_to: dict[int, int], known: dict[int, int]) -> int:
    """The row that a failure was last passed up to."""
    climbed = set()
    while row in passed_to and row not in known and row not in climbed:
        climbed.add(row)
        row = passed_to[row]
    top = known.get(row, row)
    known.update(dict.fromkeys(climbed, top))
    return top
