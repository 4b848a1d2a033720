"""Works out which steps in a log belong to the job that is being resumed, and how they nest."""

import math
import re
from dataclasses import dataclass, field
from typing import Any

import msgspec

from runlane.messages.results import flagged_error
from runlane.model import endings, rules
from runlane.record.fields import RESERVED, RESUME_KEY
from runlane.record.logfile import LogFile
from runlane.record.open_steps import Row
from runlane.record.own_log import read_own_log
from runlane.record.resume.digests import DigestKey, digest, is_keyed
from runlane.record.resume.notes import Notes

MISSING = object()


@dataclass(eq=False)
class LoggedRun:
    """The rows of one logger."""

    id: str
    start: float = math.inf
    end: float = -math.inf
    last_line: int = 0
    lost_rows: int = 0
    last_finished_line: int = 0
    #: False for a logger that only noted events, which is no attempt at the job.
    does_work: bool = False
    #: Whether the logger had `resume=True`.
    resumes: bool = False
    #: Runs that overlap in time are the workers of one attempt. Attempts are numbered in the order of the log.
    attempt: int = 0
    has_coworkers: bool = False


class EarlierStep:
    def __init__(self, row: Row, line: int | None, run: LoggedRun, notes: Notes) -> None:
        self.row, self.line, self.run, self.notes = row, line, run, notes
        self.name: str = row["name"]
        # Only what the recorder saw decides this, and never the step's name or a field such as `level`.
        self.finished = rules.stated_status(row["status"]) == rules.OK if "status" in row else not row.get("error")
        if "kind" not in row and not row.keys() & {"status", "error"} and flagged_error(row.get("output")):
            self.finished = False  # a log of format 1 does not note this as an error
        #: Stands for the names and arguments of the step's parents.
        self.scope = ""
        self.children: list[EarlierStep] = []
        #: For a reused step, the one that did the work.
        self.original = self
        self.claimed = False

    def claim(self) -> None:
        """Mark the step as handed out. Its children go with it, since their calls will not be made again."""
        for step in self.family():
            step.claimed = True

    def family(self) -> list["EarlierStep"]:
        """The step that did this one's work, and the steps inside it at any depth."""
        waiting, seen = [self], dict[EarlierStep, None]()
        while waiting:
            step = waiting.pop().original
            if step not in seen:
                seen[step] = None
                waiting += step.children
        return list(seen)

    def field(self, key: str) -> Any:
        holder = self.row.get("extra") if key in RESERVED else self.row
        return holder.get(key, MISSING) if isinstance(holder, dict) else MISSING


@dataclass
class DamagedRow:
    """A line that is no whole row, with as much as can still be read from it."""

    line: int
    name: str | None
    call: str | None
    run: LoggedRun | None
    is_cut_short: bool

    @property
    def is_torn(self) -> bool:
        """Whether its writer died while writing it. The step then counts as interrupted."""
        return self.is_cut_short and (self.run is None or self.run.last_finished_line < self.line)


@dataclass
class Attempts:
    """A log's last attempt, and those that it resumed. Digests are in the form that `comparable` gives."""

    key: DigestKey
    #: In the order in which they started.
    steps: list[EarlierStep] = field(default_factory=list)
    #: The steps from before the job last started afresh.
    superseded: list[EarlierStep] = field(default_factory=list)
    damaged: list[DamagedRow] = field(default_factory=list)
    #: How many rows could not be written, as on a full disk.
    lost_rows: int = 0
    last_run_id: str | None = None
    #: Each run, with each scope that it had.
    scopes: set[tuple[LoggedRun, str]] = field(default_factory=set)
    has_keyed_digests: bool = False

    def comparable(self, notes: Notes) -> Notes:
        """What counts as a secret can differ between attempts, so digests are compared keyed if any in the log is."""
        return notes.rewritten(self.key.keyed) if self.has_keyed_digests else notes


def read_attempts(log: LogFile, key: DigestKey) -> Attempts:
    attempts = Attempts(key)
    runs, steps = _read(log, attempts)
    for step in steps:
        attempts.has_keyed_digests |= any(map(is_keyed, step.notes.digests()))
    for step in steps:
        step.notes = attempts.comparable(step.notes)
    _number_attempts(runs)
    resuming = {run.attempt for run in runs if run.resumes}
    first = max((run.attempt for run in runs if run.does_work and run.attempt not in resuming), default=0)
    steps.sort(key=lambda step: (step.run.attempt, step.row["started_at"]))
    attempts.steps = [step for step in steps if step.run.attempt >= first]
    attempts.superseded = [step for step in steps if step.run.attempt < first]
    superseded_to = max((run.last_line for run in runs if run.attempt < first), default=0)
    attempts.damaged = [row for row in attempts.damaged if row.line > superseded_to]
    attempts.lost_rows = sum(run.lost_rows for run in runs if run.attempt >= first)
    _nest(attempts)
    _drop_redone(attempts.steps)
    return attempts


def scope_inside(scope: str, name: str, notes: Notes) -> str:
    return digest(repr((scope, name, notes.call or sorted(notes.given.items()))))


def _read(log: LogFile, attempts: Attempts) -> tuple[list[LoggedRun], list[EarlierStep]]:
    runs: dict[str, LoggedRun] = {}
    lost_by_run: dict[str, int] = {}
    steps, run = [], None
    for line, row in read_own_log(log):
        if isinstance(row, bytes):
            attempts.damaged.append(_damaged(line or 0, row, runs, run))
            continue
        if isinstance(mark := row.get(endings.KEY), dict):
            if type(lost := mark.get("lost_rows")) is int:
                lost_by_run[str(row.get("run_id"))] = lost
            if mark.get("alone"):
                continue
        start, duration = row.get("started_at", row.get("ts")), row.get("duration_ms")
        is_step = type(row.get("name")) is str and "started_at" in row and "duration_ms" in row
        if "run_id" not in row or (row.get("status") == rules.RUNNING and not is_step):
            continue
        run = runs.setdefault(run_id := str(row["run_id"]), LoggedRun(run_id))
        run.resumes |= "resumed_from" in row
        run.does_work |= is_step or str(row.get("kind")).startswith("process_")
        run.last_line = line or run.last_line
        if row.get("status") != rules.RUNNING:
            attempts.last_run_id = run_id
        if not is_step:
            if isinstance(start, (int, float)) and run.start == math.inf:
                run.start = run.end = start
            continue
        try:
            notes = msgspec.convert(row.get(RESUME_KEY, {}), Notes)
            start, duration = msgspec.convert((start, duration), tuple[float, float])
        except msgspec.ValidationError:
            attempts.damaged.append(DamagedRow(line or 0, row["name"], None, run, is_cut_short=False))
            continue
        run.resumes |= notes.first_attempt
        run.start, run.end = min(run.start, start), max(run.end, start + duration / 1000)
        if row.get("status") != rules.INTERRUPTED:
            run.last_finished_line = line or run.last_finished_line
        steps.append(EarlierStep(row, line, run, notes))
    for run in runs.values():
        run.lost_rows = lost_by_run.get(run.id, 0)
    return list(runs.values()), steps


def _damaged(line: int, data: bytes, runs: dict[str, LoggedRun], previous: LoggedRun | None) -> DamagedRow:
    text = data.decode(errors="replace").strip()
    name, run_id, call = (
        (match := re.search(pattern, text)) and match[1]
        for pattern in (r'^\{"name":"([^"\\]*)"', r'"run_id":"(\w+)"', r'"_resume":\{[^{}]*"call":"([0-9a-f:]+)"')
    )
    is_cut_short = text.startswith("{") and not text.endswith("}")
    run = runs.setdefault(run_id, LoggedRun(run_id, resumes=True)) if run_id else previous
    return DamagedRow(line, name, call, run, is_cut_short)


def _number_attempts(runs: list[LoggedRun]) -> None:
    groups: list[list[LoggedRun]] = []
    end = -math.inf
    for run in sorted(runs, key=lambda run: run.start):
        if run.start >= end:
            groups.append([])
        groups[-1].append(run)
        end = max(end, run.end)
    # A clock can be set back between attempts, but the order of the log holds.
    position = {run: number for number, run in enumerate(runs)}
    for number, group in enumerate(sorted(groups, key=lambda group: min(map(position.__getitem__, group)))):
        for run in group:
            run.attempt, run.has_coworkers = number, len(group) > 1


def _drop_redone(steps: list[EarlierStep]) -> None:
    """A call that a later attempt made with `rerun=True` has that attempt's result, and not the older one."""
    redone_in = {(step.name, step.notes.call): step.run.attempt for step in steps if step.notes.rerun and step.finished}
    for step in steps:
        if step.run.attempt < redone_in.get((step.name, step.notes.call), 0):
            step.claimed = True


def _nest(attempts: Attempts) -> None:
    by_id = {str(step.row.get("span_id")): step for step in (*attempts.superseded, *attempts.steps)}
    roots: list[EarlierStep] = []
    for step in attempts.steps:
        parent = by_id.get(str(step.row.get("parent_span_id")))
        (parent.children if parent else roots).append(step)
        if step.row.get("reused"):
            step.original = by_id.get(step.notes.source, step)
        attempts.scopes.add((step.run, ""))
    while roots:
        step = roots.pop()
        inside = scope_inside(step.scope, step.name, step.notes)
        attempts.scopes.add((step.run, inside))
        for child in step.children:
            child.scope = inside
        roots += step.children
