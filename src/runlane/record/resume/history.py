"""The finished steps of earlier attempts, each of which is handed out once."""

import sys
import time
from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterator
from typing import Any

from runlane.model import aliases, endings
from runlane.record.context import Nested
from runlane.record.fields import RESERVED, RESUME_KEY
from runlane.record.open_steps import Row
from runlane.record.recorder import Recorder, new_id, warn
from runlane.record.resume.attempts import EarlierStep, read_attempts
from runlane.record.resume.digests import DigestKey
from runlane.record.resume.errors import ResumeError
from runlane.record.resume.notes import Notes

_TOKENS = (*aliases.INPUT_TOKENS, *aliases.PROMPT_TOKENS, *aliases.OUTPUT_TOKENS, *aliases.CACHE_READ_TOKENS)
_SPEND = (*aliases.COST, *(key.partition(".")[0] for key in (*_TOKENS, *aliases.CACHE_WRITE_TOKENS)))
_NOT_REUSED = RESERVED.union(_SPEND, [endings.KEY])
RERUN = "declare the step with rerun=True if it is safe to run again, or start a new log"


class _Queue:
    """Finished steps that may answer equal calls, in the order in which they are handed out."""

    def __init__(self) -> None:
        self._by_scope: defaultdict[str | None, deque[EarlierStep]] = defaultdict(deque)

    def add(self, step: EarlierStep) -> None:
        self._by_scope[step.scope].append(step)
        self._by_scope[None].append(step)

    def unclaimed(self, scope: str | None) -> Iterator[EarlierStep]:
        steps = self._by_scope.get(scope, deque())
        while steps and steps[0].original.claimed:
            steps.popleft()
        return (step for step in steps if not step.original.claimed)


class History:
    """Finds finished steps, and writes the rows of those that are reused.

    A step's scope stands for the names and arguments of its parents. A call gets a result from its own scope. If
    its parents are new to an attempt, as when their arguments changed, it can have any equal call's from that one.
    """

    def __init__(self, recorder: Recorder, key: DigestKey) -> None:
        self._recorder, self._key, self.path = recorder, key, recorder.log.path
        self.attempts = attempts = read_attempts(recorder.log, key)
        self.by_name: defaultdict[str, list[EarlierStep]] = defaultdict(list)
        for step in attempts.steps:
            self.by_name[step.name].append(step)
        self._superseded = {(step.name, step.notes.call): step for step in attempts.superseded if step.finished}
        self._without_original = {step.name: step for step in attempts.steps if step.original.row.get("reused")}
        self._indexes: dict[Hashable, dict[Hashable, _Queue]] = {}
        self._said: set[Hashable] = set()
        if attempts.last_run_id is not None:
            recorder.every_row["resumed_from"] = attempts.last_run_id[:64]
            count = sum(step.finished and not step.row.get("reused") for step in attempts.steps)
            plural = "" if count == 1 else "s"
            print(f"runlane: resuming {self.path}, which holds {count} finished step{plural}", file=sys.stderr)
        if damaged := attempts.damaged:
            more = f" (and {len(damaged) - 1} more)" if damaged[1:] else ""
            warn(f"{self.path}:{damaged[0].line}: a damaged row{more}, whose step cannot be reused")
        if attempts.lost_rows:
            warn(f"{self.path}: an earlier attempt lost {attempts.lost_rows} of its rows, whose steps run again")

    def warn_once(self, topic: Hashable, message: str) -> None:
        if topic not in self._said:
            self._said.add(topic)
            warn(message)

    def index(self, name: str, purpose: Hashable, key: Callable[[EarlierStep], Hashable]) -> dict[Any, _Queue]:
        """The finished steps of a name, by `key`. Those for which it gives None are left out."""
        if (name, purpose) not in self._indexes:
            index = self._indexes[name, purpose] = defaultdict(_Queue)
            for step in self.by_name[name]:
                if step.finished and not step.original.row.get("reused") and (found := key(step.original)) is not None:
                    index[found].add(step)
        return self._indexes[name, purpose]

    def candidates(self, queue: _Queue | None, parent: Nested | None) -> Iterator[EarlierStep]:
        if queue is not None:
            scope = scope_of(parent)
            yield from queue.unclaimed(scope)
            yield from (step for step in queue.unclaimed(None) if (step.run, scope) not in self.attempts.scopes)

    def hand_out(self, earlier: EarlierStep, parent: Nested | None, root_id: str | None, notes: Row) -> None:
        earlier.claim()
        row = {
            "name": earlier.name,
            "started_at": round(time.time(), 6),
            "duration_ms": 0,
            **{key: value for key, value in earlier.row.items() if key not in _NOT_REUSED},
            **self._recorder.every_row,
            "reused": True,
            RESUME_KEY: {"from": earlier.row.get("span_id", ""), **notes},
            "span_id": new_id(),
        }
        if parent_id := parent.span_id if parent else root_id:
            row["parent_span_id"] = parent_id
        self._recorder.write(row)

    def error(self, earlier: EarlierStep, cause: str, hint: str) -> ResumeError:
        message = f"step {earlier.name!r} finished before, but cannot be reused: {cause}"
        return ResumeError(message, self.path, earlier.line, hint)

    def key_is_gone(self, earlier: EarlierStep) -> ResumeError:
        hint = f"copy {self._key.path} from where the log was written; or {RERUN}"
        return self.error(earlier, "it was given a secret, which cannot be compared without the log's key", hint)

    def check_that_it_is_new(self, name: str, call: str | None) -> None:
        """Raise if a step that found no equal may yet have finished, in a row that cannot be compared."""
        if call is not None:
            foreign = self.index(name, "foreign", lambda one: self._key.is_foreign(one.notes.call or ""))
            for step in foreign.get(True, _Queue()).unclaimed(None):
                raise self.key_is_gone(step.original)
        if copy := self._without_original.get(name):
            cause = f"step {name!r} finished before, but the row that this one was reused from is gone"
            hint = "put the earlier part of the log back, or delete this line to let its step run again"
            raise ResumeError(cause, self.path, copy.line, hint)
        for row in self.attempts.damaged:
            logged = row.call and self.attempts.comparable(Notes(call=row.call)).call
            if not row.is_torn and (logged == call if logged else row.name in (None, name)):
                cause = f"step {name!r} may have finished before, but this row is damaged"
                hint = "restore the line, or delete it to let its step run again"
                raise ResumeError(cause, self.path, row.line, hint)
        if call is not None and (older := self._superseded.get((name, call))):
            self.warn_once(
                "superseded",
                f"{self.path}:{older.line}: step {name!r} finished in run {older.run.id}, but runs again, "
                "since a later logger started afresh. Workers that share a log should all have resume=True.",
            )


def scope_of(parent: Nested | None) -> str:
    return parent.scope if parent else ""
