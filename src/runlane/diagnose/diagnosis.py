"""What happened in each run: its verdict, what went wrong, and what it waited for."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from itertools import chain, takewhile
from operator import attrgetter

from runlane.conversation.threads import Threads
from runlane.diagnose.clocks import OffClock, off_clocks
from runlane.diagnose.critical_path import CriticalPath
from runlane.diagnose.doubts import Doubt, Doubts
from runlane.diagnose.failures import Failures
from runlane.diagnose.findings import FAILED, HANDLED, Finding
from runlane.diagnose.open_rows import open_rows
from runlane.diagnose.warning_rules import warnings
from runlane.diagnose.warnings import WarningFinding
from runlane.model.memory import no_collections
from runlane.model.rules import INTERRUPTED, OK, OPENING, RUNNING, UNKNOWN
from runlane.model.totals import Totals, add_up
from runlane.model.values import pick
from runlane.run import timing
from runlane.run.runs import captures_made_again, earlier_attempts, runs_of
from runlane.run.scores import scores
from runlane.run.sessions import Session
from runlane.run.shape import Shape
from runlane.run.step import Step
from runlane.run.table import RunTable
from runlane.run.totals import regrouped, totals, totals_by_shape

#: The first that applies is the verdict.
VERDICTS = (RUNNING, INTERRUPTED, FAILED, UNKNOWN, OK)


class Run:
    """Sessions that belong together. A selection narrows `findings`, but never hides a fatal one."""

    def __init__(self, table: RunTable, sessions: Sequence[Session], off_clock: Mapping[Session, OffClock]) -> None:
        self.table, self.sessions = table, sessions
        #: What keeps its outcome from being known.
        self.doubts: list[Doubt] = []
        #: The lanes whose clock is off, and the other sessions, from which its times are taken.
        self.off_clocks = list(dict.fromkeys(off_clock[session] for session in sessions if session in off_clock))
        self.on_clock = [session for session in sessions if session not in off_clock] or sessions
        #: The cause first, then any other fatal ones, then the rest; each of those in time order.
        self.findings: list[Finding] = []
        #: The steps that are open now, parents too, in the order in which they began.
        self.running: list[Step] = []
        timed = [session for session in self.on_clock if session.has_time]
        self.start_ns = min((session.start for session in timed), default=None)
        self.end_ns = max((session.end for session in timed), default=None)

    @cached_property
    def verdict(self) -> str:
        fatal = [finding.kind for finding in takewhile(attrgetter("fatal"), self.findings)]
        return RUNNING if self.running else worst([*fatal, UNKNOWN if self.doubts else OK])

    @property
    def is_incomplete(self) -> bool:
        """Whether it may have made calls, and spent money, that its totals lack."""
        return any(doubt.hides_rows for doubt in self.doubts)

    @property
    def cause(self) -> Finding | None:
        """The deepest, earliest fatal failure."""
        return self.findings[0] if self.findings and self.findings[0].fatal else None

    @cached_property
    def warnings(self) -> list[WarningFinding]:
        return [finding for finding in self.findings if isinstance(finding, WarningFinding)]

    @cached_property
    def never_redone(self) -> list[Finding]:
        """The failures in the cause's lane that came before it, and that the program went past without a retry."""
        if (cause := self.cause) is None:
            return []
        ends, handled = self.table.ends, (each for each in self.findings if each.kind == HANDLED)
        return [
            each
            for each in handled
            if each.lane == cause.lane and (ends[each.row], each.row) < (ends[cause.row], cause.row)
        ]

    @cached_property
    def scores(self) -> dict[str, float]:
        """What its logs state, by scorer."""
        return scores(self.table, self.sessions)

    @property
    def score(self) -> float | None:
        """That of the first scorer."""
        return next(iter(self.scores.values()), None)

    @cached_property
    def lanes(self) -> list[str]:
        return list(dict.fromkeys(session.lane for session in self.sessions))

    @property
    def wall_ms(self) -> float | None:
        # A lane that seems to begin long after its parent may really have waited that long in a queue.
        return None if any(each.offset_ns > 0 for each in self.off_clocks) else timing.wall_ms(self.on_clock)

    @cached_property
    def totals_by_shape(self) -> dict[Shape, Totals]:
        """The totals of its selected rows, in parts."""
        rows = (self.table.selected_among(session.rows) for session in self.sessions)
        return totals_by_shape(self.table, chain.from_iterable(rows))

    @cached_property
    def totals(self) -> Totals:
        return add_up(self.totals_by_shape.values())

    @cached_property
    def money(self) -> dict[str, dict[str, Totals]]:
        """By lane, by model and by tool, the totals of each name that has money, costliest first."""
        return {by: _costliest(regrouped(self.totals_by_shape, attrgetter(by))) for by in ("lane", "model", "tool")}

    @property
    def calls_by_tool(self) -> Counter[str]:
        """How often each tool was called, and "model" for the calls that name none."""
        groups = regrouped(self.totals_by_shape, lambda shape: (shape.tool or "model") if shape.is_call else None)
        return Counter({name: each.calls for name, each in groups.items()})

    @property
    def unclosed(self) -> list[Step]:
        """The last row of each session that opened and never closed. The log does not say if its writer lives."""
        sessions = (session for session in self.sessions if session.ending is None and session.has_kind(OPENING))
        return [Step(self.table, session.rows[-1]) for session in sessions]

    @cached_property
    def critical_path(self) -> CriticalPath:
        with no_collections():
            return CriticalPath(self.table, self.on_clock)


class Diagnosis:
    def __init__(self, runs: Sequence[Run], doubts: Sequence[Doubt]) -> None:
        #: Newest first. Those with no selected row are left out.
        self.runs = runs
        #: Those of every run, and those that bear on no session.
        self.doubts = doubts

    @cached_property
    def verdict(self) -> str:
        """The worst of any run. Without a run, nothing is known."""
        return worst([*(run.verdict for run in self.runs), UNKNOWN if self.doubts or not self.runs else OK])

    @cached_property
    def findings(self) -> list[Finding]:
        """Those of every run, the fatal ones first."""
        return sorted((finding for run in self.runs for finding in run.findings), key=lambda finding: not finding.fatal)

    @property
    def running(self) -> list[Step]:
        return [step for run in self.runs for step in run.running]


def diagnose(table: RunTable, with_warnings: bool = True) -> Diagnosis:
    with no_collections():
        running = table.in_time_order(open_rows(table))
        off_clock, attempts = off_clocks(table), earlier_attempts(table)
        runs = [Run(table, each, off_clock) for each in runs_of(table, {table.session_of[row] for row in running})]
        run_of = {session: run for run in runs for session in run.sessions}
        superseded = set(attempts.values())
        made_again = {session for run in runs for session in captures_made_again(table, run.sessions, attempts)}
        found = list(Failures(table, run_of, superseded, made_again).findings())
        found += warnings(Threads(table)) if with_warnings else ()
        found.sort(key=lambda finding: (not finding.fatal, table.ends[finding.row], finding.row))
        for finding in found:
            if finding.fatal or table.selected[finding.row]:
                run_of[table.session_of[finding.row]].findings.append(finding)
        for row in running:
            run_of[table.session_of[row]].running.append(Step(table, row))
        loose = []
        for doubt, sessions in Doubts(table, superseded | made_again):
            loose += [] if sessions else [doubt]
            for run in {run_of[session] for session in sessions}:
                run.doubts.append(doubt)

        runs = [run for run in runs if any(table.selected_among(session.rows) for session in run.sessions)]
        runs = sorted(runs, key=lambda run: (bool(run.running), run.end_ns or 0))[::-1]
        return Diagnosis(runs, list(dict.fromkeys([*(doubt for run in runs for doubt in run.doubts), *loose])))


def known_to_be_ok(diagnosis: Diagnosis) -> Diagnosis:
    """For rows that lack the ids and times to show it, such as a snapshot's: the run survived each failure."""
    for run in diagnosis.runs:
        run.running, run.doubts = [], []
        for finding in run.findings:
            if finding.fatal:
                finding.kind, finding.fatal = HANDLED, False
    return Diagnosis(diagnosis.runs, [])


def took(table: RunTable, findings: Sequence[Finding]) -> tuple[int, Totals]:
    """The time and the money that went into some findings: whole failed tries, and what each warning spent."""
    warned = [each for each in findings if isinstance(each, WarningFinding)]
    tops = {each.top for each in findings if not isinstance(each, WarningFinding)}.union(
        *(each.spent for each in warned)
    )
    below: set[int] = set()
    waiting = [child for row in tops & table.children.keys() for child in table.children[row]]
    while waiting:
        if (row := waiting.pop()) not in below:
            below.add(row)
            waiting += table.children.get(row, ())
    extras = (
        Totals(estimated_usd=each.extra_usd or 0.0, unpriced_calls=len(each.repeats) * (each.extra_usd is None))
        for each in warned
    )
    outermost = list(tops - below)
    ns = sum(pick(table.ends, outermost)) - sum(pick(table.starts, outermost))
    return ns, add_up([totals(table, chain(outermost, below)), *extras])


def _costliest(groups: dict[str, Totals]) -> dict[str, Totals]:
    ordered = sorted(groups.items(), key=lambda item: (-item[1].cost_usd - item[1].estimated_usd, item[0]))
    return {name: each for name, each in ordered if each.has_money}


def worst(verdicts: Iterable[str]) -> str:
    return min(verdicts, key=VERDICTS.index)
