"""What keeps runlane from knowing how a run went. A run with a doubt is never `ok`."""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cached_property
from itertools import takewhile
from typing import Literal, NamedTuple

import msgspec

from runlane.diagnose.rowless import Rowless
from runlane.diagnose.warnings import WarningFinding
from runlane.engine.open.inputs import Inputs
from runlane.engine.open.options import Options
from runlane.engine.open.prepare import EMPTY
from runlane.engine.open.unread import unread_logs
from runlane.engine.scan.blocks import Log
from runlane.model import aliases, figures, rules
from runlane.run.sessions import Session
from runlane.run.shape import Shape
from runlane.run.step import Step
from runlane.run.table import RunTable

#: The kind of row by which an export says that its logs were not read whole.
INCOMPLETE = "incomplete_export"
_SERVICE = re.compile(r"(server|service|daemon|listener|scheduler|application|(?<![a-z])app)$")
_AGENT_WORK = re.compile(r"(agent|call|chain|episode|job|llm|model|run|session|step|task|tool|turn|workflow)$")
#: In rows. Without a limit, a long log of messages with no model call would be read again whole.
_LONGEST_TURN = 200
_KILLED_OR_CUT = "if its program is not still running, it was killed or the log was cut short"
_FIND_THE_END = "if it is not still running, it was killed; read the log where it was written, beside its hidden files"


class Doubt(msgspec.Struct, frozen=True):
    """A reason for the verdict `unknown`, and what to do about it."""

    kind: Literal["not_understood", "rows_lost", "status", "end_missing"]
    reason: str
    hint: str
    file: str
    line: int | None = None

    @property
    def hides_rows(self) -> bool:
        """Whether the run may have made calls, and spent money, that no total shows."""
        return self.kind != "status"


class QuotingDoubt(Doubt, frozen=True):
    """One whose reason or hint may hold logged text."""


class DoubtedInputs(Inputs):
    """The logs of one run, with the doubts that were found about it among all the others."""

    #: Gives its warnings in a table of these logs, where they rest on another run's rows too.
    warnings: Callable[[RunTable], Iterator[WarningFinding]] | None = None

    def __init__(self, options: Options, logs: Sequence[Log], doubts: Sequence[Doubt]) -> None:
        super().__init__(options, logs)
        self.doubts = doubts


class StepEnds(NamedTuple):
    """What the kinds of some rows are about, such as `tool` for `tool_end`."""

    #: Of the kinds that start nothing.
    logged: set[str]
    #: Of the kinds that start something in a session that never closed, less those in `logged`.
    lacking: set[str]


def step_ends(sessions: Collection[Session]) -> StepEnds:
    shapes = set().union(*(session.shapes for session in sessions))
    unclosed = set().union(*(session.shapes for session in sessions if session.ending is None))
    logged = {_stem(shape) for shape in shapes if not _is_starting(shape)}
    return StepEnds(logged, set(map(_stem, filter(_is_starting, unclosed))) - logged)


class Doubts:
    """Finds the doubts about a table. `superseded` are the sessions that a resumed job has taken over from."""

    def __init__(self, table: RunTable, superseded: Collection[Session]) -> None:
        self._table, self._superseded = table, superseded
        self._rowless = Rowless(table)

    def __iter__(self) -> Iterator[tuple[Doubt, Collection[Session]]]:
        """Each doubt, with the sessions that it bears on."""
        if isinstance(inputs := self._table.inputs, DoubtedInputs):
            yield from ((doubt, self._table.sessions) for doubt in inputs.doubts)
            return
        elsewhere = self._table.extent.files.keys() - self._files.keys()
        yield from (each for each in (*self._unread(), *self._damaged()) if each[0].file not in elsewhere)
        yield from self._of_exports()
        yield from self._of_writers()
        yield from self._unknown_statuses()
        yield from self._started_and_never_ended()
        yield from self._cut_off()
        yield from self._left_without_reply()

    def need_other_sessions(self) -> bool:
        """Whether the doubts about a table of only some sessions may depend on the rest: on which of them a file with
        no row belongs to, or on what they log an end for."""
        table = self._table
        lacking = step_ends(table.sessions).lacking
        return bool(lacking) or any(doubt.file not in table.extent.files for doubt, _ in self)

    def _unread(self) -> Iterator[tuple[Doubt, Collection[Session]]]:
        inputs = self._table.inputs
        for each in inputs.not_understood():
            doubt = QuotingDoubt("not_understood", each.reason, each.hint, each.file, each.line)
            yield doubt, self._sessions_of(each.file)
        for file, why in unread_logs(inputs):
            hint = "its writer may have died before its first row; if it is no log, move it away"
            yield (Doubt if why == EMPTY else QuotingDoubt)("rows_lost", why, hint, file), self._sessions_of(file)

    def _damaged(self) -> Iterator[tuple[Doubt, Collection[Session]]]:
        table = self._table
        for file, (count, line, what) in table.inputs.notices.damaged.items():
            # Only the first damaged line is known. It may have been a row of the session before it or after it.
            rows = self._files.get(file, range(0))
            after = len(rows) if line is None else bisect_left(rows, line, key=table.text.line)
            near = rows[max(0, after - 1) : None if count > 1 else after + 1]
            reason = f"{what} ({figures.count(count, 'damaged line')})"
            doubt = Doubt("rows_lost", reason, "look at that line, and repair or delete it", file, line)
            yield doubt, {table.session_of[row] for row in near} or self._sessions_of(file)

    def _of_exports(self) -> Iterator[tuple[Doubt, Collection[Session]]]:
        table = self._table
        for session in (each for each in table.sessions if each.has_kind(INCOMPLETE)):
            step = next(Step(table, row) for row in session.rows if table.shapes[row].kind == INCOMPLETE)
            reason = f"the logs that this was exported from were not read whole: {step.event.text}"
            yield QuotingDoubt("rows_lost", reason, "look at those logs", step.file, step.line), [session]

    def _of_writers(self) -> Iterator[tuple[Doubt, Collection[Session]]]:
        for mark, _, file, line, sessions, late_start, _ in self._table.writers:
            sessions = sessions or list(self._sessions_of(file))
            if mark.lost_rows:
                reason = f"its writer could not write {figures.count(mark.lost_rows, 'row')}"
                yield Doubt("rows_lost", reason, "check that the disk has room, and run it again", file, line), sessions
            if late_start:
                reason = "the process that wrote here began earlier, and its first rows are missing"
                hint = "if the log was rotated, give its older parts too"
                yield Doubt("rows_lost", reason, hint, late_start.file, late_start.line), sessions
            unresumed = [session for session in sessions if session not in self._superseded]
            if mark.ending is None and (unresumed or not sessions):
                reason = "the process that began to write here never wrote its end"
                yield Doubt("end_missing", reason, _FIND_THE_END, file, line), unresumed
            elif mark.ending in ("failed", "stopped") and mark.writer not in self._table.causes and unresumed:
                reason = f"its process {mark.ending}, and the row that says why is not here"
                yield Doubt("end_missing", reason, "give the whole log, not a part of it", file, line), unresumed

    def _unknown_statuses(self) -> Iterator[tuple[Doubt, Collection[Session]]]:
        table = self._table
        rows = [row for row in table.troubled if table.shapes[row].status == rules.UNKNOWN]
        hint = f"log one of {', '.join(rules.STATUSES[:-1])}, or keep that word under another key"
        for session, row in {table.session_of[row]: row for row in reversed(rows)}.items():
            reason = "this row's status is a word that runlane cannot place"
            yield Doubt("status", reason, hint, table.text.file(row), table.text.line(row)), [session]

    def _started_and_never_ended(self) -> Iterator[tuple[Doubt, Collection[Session]]]:
        table = self._table
        starting = set(filter(_is_starting, set().union(*(session.shapes for session in table.sessions))))
        ended_kinds = step_ends(table.sessions).logged if starting else set()
        for session in table.sessions:
            if session.ending is None and not starting.isdisjoint(session.shapes):
                rows = table.in_time_order(session.rows)
                for row in _unended(table, rows, starting, ended_kinds)[-1:]:
                    reason = "something started here, and neither it nor its session ended"
                    hint = "if its program is not still running, it died there"
                    yield Doubt("end_missing", reason, hint, table.text.file(row), table.text.line(row)), [session]

    def _cut_off(self) -> Iterator[tuple[Doubt, Collection[Session]]]:
        """Another tool's log lacks the last record that its format promises."""
        table = self._table
        sessions = (session for session in table.sessions if session.has_kind(rules.END_MISSING))
        rows = [row for each in sessions for row in each.rows if table.shapes[row].kind == rules.END_MISSING]
        for row, event in zip(rows, table.text.events(rows)):
            is_ours = event.text == rules.UNANSWERED or not table.text.log(row).content.has_foreign_fields
            place = table.text.file(row), table.text.line(row)
            reason = event.text or "its end is missing"
            doubt = (Doubt if is_ours else QuotingDoubt)("end_missing", reason, _KILLED_OR_CUT, *place)
            yield doubt, [table.session_of[row]]

    def _left_without_reply(self) -> Iterator[tuple[Doubt, Collection[Session]]]:
        """A transcript stops at a prompt or a tool's result."""
        table = self._table
        unended = (each for each in _latest_transcripts(table) if not _is_end_told(table, each))
        rows = [row for session in unended for row in _since_last_reply(table, session)]
        owed = (row for row, event in zip(rows, table.text.events(rows)) if event.get(aliases.AWAITS_REPLY))
        for session, row in {table.session_of[row]: row for row in owed}.items():
            reason = "the log stops before the model's reply"
            yield Doubt("end_missing", reason, _KILLED_OR_CUT, table.text.file(row), table.text.line(row)), [session]

    def _sessions_of(self, file: str) -> Collection[Session]:
        """The sessions in a file or, if it gave no row, those that it may belong to."""
        if file in self._files:
            return {self._table.session_of[row] for row in self._files[file]}
        return self._rowless.suspects(file)

    @cached_property
    def _files(self) -> dict[str, range]:
        return self._table.text.files()


def _latest_transcripts(table: RunTable) -> Collection[Session]:
    """Each conversation's last part. An earlier copy of a file has the first rows, and may have another lane."""
    parts = [each for each in table.sessions if each.has_kind("message")]
    if ids := {each.id for each in parts} - {None}:
        parts += [each for each in table.sessions if each.id in ids and each.has_kind("model_call")]
    found: dict[object, Session] = {}
    for session in sorted(parts, key=lambda each: each.end):
        is_subagent = table.shapes[session.rows[0]].has_parent_id
        found[session if is_subagent or session.id is None else session.id] = session
    return found.values()


def _is_end_told(table: RunTable, session: Session) -> bool:
    """By a row of the session, or by the call that started it, unless that only sent it into the background."""
    if session.ending is not None or session.has_kind(rules.END_MISSING):
        return True
    if (first := table.first_called_rows.get(session)) is None:
        return False
    call = table.parents[first]
    return table.shapes[call].status != rules.OK or table.ends[call] >= session.end


def _since_last_reply(table: RunTable, session: Session) -> list[int]:
    """The prompts, calls and results of a transcript that come after its last reply."""
    shapes = table.shapes
    rows = takewhile(lambda row: not shapes[row].is_turn, reversed(session.rows[-_LONGEST_TURN:]))
    return [
        row for row in rows if shapes[row].kind == "tool_call" or shapes[row].logged_name in ("user", "tool result")
    ]


def _unended(table: RunTable, rows: Sequence[int], starting: set[Shape], ended_kinds: set[str]) -> list[int]:
    """Those of `rows` that start something which no later one ends.

    A line expects an end if it names a call, if the logs end such a thing elsewhere, or if it is an agent's `*_start`
    with nothing after it. A service is meant to stay up, so `server_start` never does.
    """
    ends: Counter[str | None] = Counter()
    found = []
    for row in reversed(rows):
        shape = table.shapes[row]
        subject, stem = shape.tool or shape.model, _stem(shape)
        if shape not in starting:
            ends[subject] += 1
            ends[stem] += subject is None
        elif ends[key := subject if subject and ends[subject] else stem]:
            ends[key] -= 1
        elif subject:
            found.append(row)
        elif not _SERVICE.search(stem.lower()):
            is_last = row == rows[-1] and str(shape.kind).endswith("_start")
            if stem in ended_kinds or (is_last and _is_of_an_agent(stem, table.session_of[row])):
                found.append(row)
    return found[::-1]


def _is_starting(shape: Shape) -> bool:
    return rules.is_starting(shape.kind) and not shape.is_recorded


def _is_of_an_agent(stem: str, session: Session) -> bool:
    return _AGENT_WORK.search(stem.lower()) is not None or any(shape.is_call for shape in session.shapes)


def _stem(shape: Shape) -> str:
    """`tool` for the kinds `tool_start`, `tool_end` and `tool_error`."""
    return (shape.kind or "").rpartition("_")[0]
