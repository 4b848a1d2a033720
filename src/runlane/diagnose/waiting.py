"""When a watch is over: its runs have ended, or something in them has stalled."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from runlane.conversation.threads import MESSAGE
from runlane.diagnose.diagnosis import VERDICTS, Run
from runlane.model import figures
from runlane.model.rules import CANCELLED, END_MISSING, OK, RUNNING, UNKNOWN
from runlane.model.times import MS, SECOND
from runlane.run.sessions import Session
from runlane.run.step import Step
from runlane.run.table import RunTable
from runlane.run.tree import rows_in, with_ancestors

#: A log and its open steps are read one after the other, so an end counts only if a later look still sees it.
_SETTLING_NS = SECOND
#: How long a log that never states its end must be silent to count as done, unless the user gives a time.
_SILENCE_NS = 10 * SECOND

#: A session, in any reading of the same logs.
_Name = tuple[str, str | None, int, str | None]


class Stall(NamedTuple):
    #: The step that hangs, or else the last row of a silent lane. None if there is no row at all.
    step: Step | None
    is_lane: bool
    silent_ms: float


class Conclusion(NamedTuple):
    #: The worst among the runs that were waited for, and one run that has it.
    verdict: str
    run: Run | None
    stalls: Sequence[Stall] = ()
    #: What was assumed, if anything.
    note: str | None = None

    @property
    def passed(self) -> bool:
        return self.verdict == OK and not self.stalls


class RunWaiter:
    """Is shown the runs again and again. It waits for the newest, and for any that runs or changes meanwhile."""

    def __init__(self, until_done: bool, stalled_ns: int | None, now: int) -> None:
        self._until_done, self._stalled_ns, self._began = until_done, stalled_ns, now
        #: For each session, what it had done at the last look, and when that last changed.
        self._progress: dict[_Name, tuple[object, int]] = {}
        self._awaited: set[_Name] = set()
        self._runs: Sequence[Run] | None = None
        self._done_since: int | None = None

    def look(self, runs: Sequence[Run], now: int) -> Conclusion | None:
        """The conclusion, if there is one by `now`. `runs` are a diagnosis's, and the same object if nothing is new."""
        if runs is not self._runs:
            self._note_progress(runs, now)
        if not runs:
            is_late = self._stalled_ns is not None and now - self._began >= self._stalled_ns
            return Conclusion(UNKNOWN, None, [Stall(None, True, (now - self._began) / MS)]) if is_late else None
        awaited = [run for run in runs if any(_name(run.table, each) in self._awaited for each in run.sessions)]
        if stalls := [stall for run in awaited for stall in self._stalls(run, now)]:
            stalled = next(run for run in awaited if any(self._stalls(run, now)))
            return Conclusion(stalled.verdict, stalled, sorted(stalls, key=lambda stall: -stall.silent_ms))
        return self._end(awaited, now) if self._until_done else None

    def _note_progress(self, runs: Sequence[Run], now: int) -> None:
        is_first, self._runs = self._runs is None, runs
        logs = runs[0].table.inputs.logs if runs and is_first else ()
        written = {log.name: log.source.stamp[0] for log in logs if log.source.stamp}
        for run in runs:
            table = run.table
            for session in run.sessions:
                name, progress = _name(table, session), _progress(table, session)
                if name not in self._progress or self._progress[name][0] != progress:
                    self._progress[name] = progress, min(now, written.get(table.text.file(session.rows[-1]), now))
                    if not is_first or run is runs[0] or run.running:
                        self._awaited.add(name)
                    self._done_since = None

    def _end(self, runs: Sequence[Run], now: int) -> Conclusion | None:
        silence = self._stalled_ns or _SILENCE_NS
        endless = [run for run in runs if not _states_its_end(run)]
        changed = (self._progress[_name(run.table, each)][1] for run in endless for each in run.sessions)
        if (
            not runs
            or any(run.running or _open_sessions(run) for run in runs)
            or now - max(changed, default=0) < silence
        ):
            self._done_since = None
            return None
        self._done_since = self._done_since or now
        if now - self._done_since < _SETTLING_NS:
            return None
        worst = min(runs, key=lambda run: VERDICTS.index(run.verdict))
        note = f"The log states no end, and is taken as done after {figures.duration(silence / MS)} of silence."
        return Conclusion(worst.verdict, worst, note=note if endless else None)

    def _stalls(self, run: Run, now: int) -> Iterator[Stall]:
        if self._stalled_ns is not None:
            for step, is_lane, since in self._silences(run):
                if now - since >= self._stalled_ns:
                    yield Stall(step, is_lane, (now - since) / MS)

    def _silences(self, run: Run) -> Iterator[tuple[Step, bool, int]]:
        """Each innermost open step, and each lane that is open between steps, with when it last did anything."""
        table, active = run.table, self._last_activity(run)
        steps = [step for step in run.running if not step.shape.is_ending]
        holders = with_ancestors(table, (table.parents[step.row] for step in steps))
        for step in steps:
            if step.row in holders:
                continue
            # Only the recorder's times are known to be this machine's.
            if step.shape.is_recorded and step.start_ns is not None:
                inner = (table.ends[row] for row in rows_in(table, table.children.get(step.row, ())))
                yield step, False, max([step.start_ns, *inner])
            else:
                yield step, False, active[table.session_of[step.row]]
        busy = {table.session_of[step.row] for step in steps}
        for session in dict.fromkeys([*(table.session_of[step.row] for step in run.running), *_open_sessions(run)]):
            if session not in busy:
                written = (row for row in session.rows if table.shapes[row].kind != END_MISSING)
                done = [row for row in written if table.shapes[row].status != RUNNING]
                yield Step(table, (done or session.rows)[-1]), True, active[session]

    def _last_activity(self, run: Run) -> dict[Session, int]:
        """When each session last changed, or any that it called."""
        table = run.table
        found = {session: self._progress[_name(table, session)][1] for session in run.sessions}
        for session in run.sessions:
            while (row := table.first_called_rows.get(session)) is not None:
                caller = table.session_of[table.parents[row]]
                if found[caller] >= found[session]:
                    break
                found[caller], session = found[session], caller
        return found


def _name(table: RunTable, session: Session) -> _Name:
    return session.lane, session.id, session.ordinal, table.run_keys.get(session)


def _progress(table: RunTable, session: Session) -> object:
    """What changes when a session does something, and not as its open steps grow older."""
    running = [row for row in session.rows if table.shapes[row].status == RUNNING]
    ends = [table.ends[row] for row in session.rows if table.shapes[row].status != RUNNING]
    return (
        len(ends),
        max(ends, default=0),
        sum(row in table.troubled for row in session.rows),
        list(map(table.text.id, running)),
    )


def _open_sessions(run: Run) -> list[Session]:
    """Those that promise an end which has not come, and whose writer may be alive. The recorder's would say so."""
    table = run.table
    unended = {doubt.file for doubt in run.doubts if doubt.kind == "end_missing"}
    unclosed = {table.session_of[step.row] for step in run.unclosed}

    def is_expecting(session: Session) -> bool:
        return table.text.file(session.rows[-1]) in unended or _awaits_reply(table, session)

    return [
        session
        for session in run.sessions
        if session not in table.marked_sessions
        and (session in unclosed or (session.ending is None and is_expecting(session)))
    ]


def _awaits_reply(table: RunTable, session: Session) -> bool:
    """Whether a transcript stops at a tool's result, so that its model may still be thinking."""
    last = table.shapes[session.rows[-1]]
    is_answer = last.tool == "StructuredOutput"  # Claude Code gives a structured answer as a call
    is_main = session.has_kind(MESSAGE) and session not in table.first_called_rows
    return is_main and last.kind == "tool_call" and last.status != CANCELLED and not is_answer


def _states_its_end(run: Run) -> bool:
    table = run.table
    outermost = (session for session in run.sessions if session not in table.first_called_rows)
    return all(session.ending is not None or session in table.marked_sessions for session in outermost)
