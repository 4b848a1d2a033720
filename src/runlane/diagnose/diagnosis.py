"""What happened in each run: its verdict, what went wrong, and what it waited for."""

from collections.abc import Iterable, Sequence
from functools import cached_property

from runlane.diagnose.critical_path import CriticalPath
from runlane.diagnose.failures import Failures, open_rows
from runlane.diagnose.findings import FAILED, Finding, Step
from runlane.diagnose.loops import loops
from runlane.engine.query import Query
from runlane.engine.scan.pool import no_collections
from runlane.model.rules import INTERRUPTED, OK, RUNNING
from runlane.run.runs import attempts, runs_of
from runlane.run.sessions import span_ms
from runlane.run.table import Strand, Table

#: The first that applies is the verdict.
VERDICTS = (RUNNING, INTERRUPTED, FAILED, OK)


class Run:
    """Sessions that belong together. A selection narrows `findings`, but never hides a fatal one."""

    def __init__(self, table: Table, strands: Sequence[Strand]) -> None:
        self.table, self.strands = table, strands
        #: The cause first, then any other fatal ones, then the rest; each of those in time order.
        self.findings: list[Finding] = []
        #: The steps that are open now, parents too, in the order in which they began.
        self.running: list[Step] = []
        timed = [strand for strand in strands if strand.is_timed]
        self.start_ns = min((strand.start for strand in timed), default=None)
        self.end_ns = max((strand.end for strand in timed), default=None)

    @cached_property
    def verdict(self) -> str:
        return RUNNING if self.running else _worst(finding.kind for finding in self.findings if finding.fatal)

    @property
    def cause(self) -> Finding | None:
        """The deepest, earliest fatal failure."""
        return self.findings[0] if self.findings and self.findings[0].fatal else None

    @cached_property
    def lanes(self) -> list[str]:
        return list(dict.fromkeys(strand.lane for strand in self.strands))

    @property
    def wall_ms(self) -> float | None:
        return span_ms(self.start_ns, self.end_ns, (trait.untimed for each in self.strands for trait in each.traits))

    @property
    def unclosed(self) -> list[Step]:
        """The last row of each session that opened and never closed. The log does not say if its writer lives."""
        strands = (strand for strand in self.strands if strand.is_opened and strand.ending is None)
        return [Step(self.table, strand.rows[-1]) for strand in strands]

    @cached_property
    def critical_path(self) -> CriticalPath:
        with no_collections():
            return CriticalPath(self.table, self.strands)


class Diagnosis:
    def __init__(self, runs: Sequence[Run]) -> None:
        #: Newest first. Those with no selected row are left out.
        self.runs = runs

    @cached_property
    def verdict(self) -> str:
        return _worst(run.verdict for run in self.runs)

    @cached_property
    def findings(self) -> list[Finding]:
        """Those of every run, the fatal ones first."""
        return sorted((finding for run in self.runs for finding in run.findings), key=lambda finding: not finding.fatal)

    @property
    def running(self) -> list[Step]:
        return [step for run in self.runs for step in run.running]


def diagnose(query: Query, thorough: bool = False) -> Diagnosis:
    """If `thorough`, no damaged line goes uncounted."""
    with no_collections():
        table = Table(query, thorough)
        resumed, running = attempts(table), table.in_time_order(open_rows(table))
        runs = [Run(table, each) for each in runs_of(table, resumed, {table.strand_of[row] for row in running})]
        run_of = {strand: run for run in runs for strand in run.strands}
        found = list(Failures(table, {earlier for _, earlier in resumed}).findings())
        found += (loop for strand in table.strands for loop in loops(table, strand))
        found.sort(key=lambda finding: (not finding.fatal, table.ends[finding.row], finding.row))
        for finding in found:
            if finding.fatal or not table.traits[finding.row].unselected:
                run_of[table.strand_of[finding.row]].findings.append(finding)
        for row in running:
            run_of[table.strand_of[row]].running.append(Step(table, row))
        runs = [run for run in runs if any(not trait.unselected for each in run.strands for trait in each.traits)]
        return Diagnosis(sorted(runs, key=lambda run: (bool(run.running), run.end_ns or 0))[::-1])


def _worst(verdicts: Iterable[str]) -> str:
    return min(verdicts, key=VERDICTS.index, default=OK)
