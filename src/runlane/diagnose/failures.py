"""What became of each failure. Nothing here recurses, as a chain can be 100,000 deep."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from functools import cache, cached_property
from itertools import chain, compress

from runlane.diagnose.findings import FAILED, HANDLED, RECOVERED, Finding
from runlane.model.rules import CANCELLED, DENIED, ERROR, INTERRUPTED, OK, RUNNING
from runlane.run.table import ENDINGS, ROUNDING_NS, Strand, Table

#: A time, and a row to break ties.
Moment = tuple[int, int]
_NEVER: Moment = (-(2**63), 0)


class Failures:
    """A failure either stops at whatever holds it (its parent, or else its session), or is passed up to that."""

    def __init__(self, table: Table, superseded: set[Strand]) -> None:
        """`superseded` are the sessions that a resumed job has taken over from."""
        self._table, self._superseded = table, superseded
        self._broken = [row for row in table.troubled if table.traits[row].status in (ERROR, INTERRUPTED)]
        self._last_work: dict[tuple[Strand, int | None, bool], Moment] = {}
        self._last_rows: dict[Strand, int] = {}
        self._callers: dict[Strand, int | None] = {}

    def findings(self) -> Iterator[Finding]:
        """One for each failure that no other was passed up to, and each denial and cancellation."""
        table, traits = self._table, self._table.traits
        retries = {row: retry for row in self._broken if (retry := self._retry(row)) is not None}
        passed_to = {row: to for row in self._broken if (to := self._passed_to(row, retries.get(row))) is not None}
        receivers = set(passed_to.values())
        tops: dict[int, int] = {}
        for row in self._broken:
            if row not in receivers:
                top = _top(row, passed_to, tops) if row in passed_to else row
                yield self._finding(row, top, self._own_fate(top, top in retries), retries.get(row))
        cancelled = {row for row in table.troubled if traits[row].status == CANCELLED}
        cancelled -= set(map(table.parents.get, cancelled))
        yield from (Finding(table, row, CANCELLED) for row in cancelled)
        yield from (Finding(table, row, DENIED) for row in table.troubled if traits[row].status == DENIED)

    def _finding(self, row: int, top: int, fate: str, retry: int | None) -> Finding:
        """A failure shares the `fate` of the row that it was last passed up to."""
        table = self._table
        is_interrupted = table.traits[row].status == INTERRUPTED
        is_resumed = not self._superseded.isdisjoint((table.strand_of[row], table.strand_of[top]))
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
        status = table.traits[holder].status
        if table.traits[row].status == INTERRUPTED:
            return holder if status in (INTERRUPTED, ERROR) else None
        return holder if status == ERROR and (not self._carried_on(row) or self._ends_with_it(holder, row)) else None

    def _own_fate(self, row: int, is_retried: bool) -> str:
        """The fate of a failure that was not passed up."""
        table = self._table
        strand, holder = table.strand_of[row], self._holder(row)
        if is_retried:
            return RECOVERED
        if table.traits[row].status == INTERRUPTED:
            return FAILED
        if holder is not None and (table.strand_of[holder] is strand or table.traits[holder].status == OK):
            return HANDLED
        # After a fatal line a program still logs that it is shutting down, so only a call shows that it went on.
        if not self._carried_on(row, by_a_call=row in table.grave):
            return FAILED
        # A session that never closed ends as its last row does.
        last = self._last_row(strand)
        return FAILED if last != row and self._is_failed_again(row, last) else HANDLED

    def _holder(self, row: int) -> int | None:
        """Its parent in its session, else the row that ends the session, else the step that started the session."""
        table = self._table
        strand, parent = table.strand_of[row], table.parents.get(row)
        if parent is not None and table.strand_of[parent] is strand:
            return parent
        ending = strand.ending
        if ending is not None and ending != row and table.ends[ending] >= table.starts[row]:
            return ending
        return self._caller(strand) if parent is None and row == strand.ending else parent

    def _caller(self, strand: Strand) -> int | None:
        if strand not in self._callers:
            parents = (parent for parent in map(self._table.parents.get, strand.rows) if parent is not None)
            self._callers[strand] = next((row for row in parents if self._table.strand_of[row] is not strand), None)
        return self._callers[strand]

    def _over(self, row: int) -> Moment:
        """When a row was over. One with no id may be stamped at its end, whatever its duration says."""
        table = self._table
        start = table.starts[row]
        return max(start, table.ends[row] - ROUNDING_NS) if table.traits[row].is_step or table.id(row) else start, row

    def _carried_on(self, row: int, by_a_call: bool = False) -> bool:
        """Whether other work began beside it, in its own session, once it was over."""
        strand = self._table.strand_of[row]
        if (key := (strand, self._home(row), by_a_call)) not in self._last_work:
            self._last_work[key] = self._find_last_work(*key)
        return row != strand.ending and self._last_work[key] > self._over(row)

    def _find_last_work(self, strand: Strand, home: int | None, by_a_call: bool) -> Moment:
        table = self._table
        for row in reversed(table.in_time_order(strand.rows if home is None else sorted(table.children[home]))):
            trait = table.traits[row]
            # One more error line is no sign of going on.
            is_work = table.calls[row] or trait.is_step or not (by_a_call or trait.status == ERROR)
            if is_work and trait.kind not in ENDINGS and table.strand_of[row] is strand and self._home(row) == home:
                return table.starts[row], row
        return _NEVER

    def _home(self, row: int) -> int | None:
        """Its parent, if that is in the same session."""
        table = self._table
        parent = table.parents.get(row)
        return parent if parent is not None and table.strand_of[parent] is table.strand_of[row] else None

    def _last_row(self, strand: Strand) -> int:
        if strand not in self._last_rows:
            tops = [row for row in strand.rows if self._home(row) is None] if self._table.parents else strand.rows
            self._last_rows[strand] = max(reversed(tops), key=self._table.ends.__getitem__)
        return self._last_rows[strand]

    def _ends_with_it(self, holder: int, row: int) -> bool:
        """Whether `holder` has this row's error, and no later call of another kind accounts for that."""
        errors = self._table.errors
        if row not in errors or errors[row] not in errors.get(holder, ""):
            return False
        last = self._last_alike[holder, errors[row]]
        return self._is_failed_again(row, last) or (self._table.starts[last], last) <= self._over(row)

    def _is_failed_again(self, row: int, later: int) -> bool:
        table = self._table
        is_same_call = table.calls[row] == table.calls[later] != 0
        return is_same_call and table.traits[later].status == ERROR and table.errors.get(row) == table.errors.get(later)

    @cached_property
    def _last_alike(self) -> dict[tuple[int | None, str | None], int]:
        return {
            (self._holder(row), self._table.errors.get(row)): row for row in self._table.in_time_order(self._broken)
        }

    def _retry(self, row: int) -> int | None:
        """The first later call in its lane, of the same tool with the same arguments, that succeeded."""
        table = self._table
        successes = self._successes.get((table.traits[row].lane, abs(table.calls[row])), ())
        at = bisect_right(successes, self._over(row))
        return successes[at][1] if at < len(successes) else None

    @cached_property
    def _successes(self) -> dict[tuple[str, int], list[Moment]]:
        table = self._table
        wanted = {sign * table.calls[row] for row in self._broken for sign in (1, -1)} - {0}
        if not wanted:
            return {}
        alike: Iterable[tuple[int, int]] = chain(
            ((row, table.calls[row]) for row in compress(range(len(table)), map(wanted.__contains__, table.calls))),
            compress(zip(table.stem_rows, table.stems), map(wanted.__contains__, table.stems)),
        )
        found: dict[tuple[str, int], list[Moment]] = {}
        for row, call in alike:
            if (trait := table.traits[row]).status == OK:
                found.setdefault((trait.lane, abs(call)), []).append((table.starts[row], row))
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


def open_rows(table: Table) -> list[int]:
    """The rows that are running now. Some logs write a row as a step starts, and another as it ends."""
    running = [row for row in table.troubled if table.traits[row].status == RUNNING]
    wanted = {table.id(row) for row in running} - {None}
    named = compress(range(len(table.ids)), map(wanted.__contains__, table.ids)) if wanted else ()
    ended = {(table.strand_of[row], table.ids[row]) for row in named if table.traits[row].status != RUNNING}

    @cache
    def last_of_tools(strand: Strand) -> dict[str | None, int]:
        return {table.traits[row].tool: row for row in strand.rows}

    def is_open(row: int) -> bool:
        strand = table.strand_of[row]
        if table.id(row) is not None and table.traits[row].is_step:
            return (strand, table.id(row)) not in ended
        if strand.ending is not None and table.traits[strand.ending].status != RUNNING:
            return row > strand.ending
        if table.id(row) is not None:
            return (strand, table.id(row)) not in ended
        tool = table.traits[row].tool
        return row == (last_of_tools(strand)[tool] if tool else strand.rows[-1])

    return list(filter(is_open, running))
