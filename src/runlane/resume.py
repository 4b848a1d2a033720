"""Reads a log back for the recorder, so that a job goes on where it stopped."""

import sys
import time
from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterator
from contextlib import suppress
from typing import Any

from runlane.engine.query import Query
from runlane.model import aliases, rules
from runlane.model.errors import RunlaneError
from runlane.model.event import Event
from runlane.record.call import RUN, Decorated
from runlane.record.context import Nested, find_parent
from runlane.record.fields import RESERVED, RESUME_KEY
from runlane.record.open_steps import Row
from runlane.record.recorder import Recorder, new_id, warn
from runlane.record.resume.fingerprint import Incomparable, fingerprint
from runlane.record.resume.results import NotRestorable
from runlane.record.step_state import StepState
from runlane.record.values import plain
from runlane.secrets.masker import MASK

_TOKENS = (*aliases.INPUT_TOKENS, *aliases.PROMPT_TOKENS, *aliases.OUTPUT_TOKENS, *aliases.CACHE_READ_TOKENS)
_NOT_REUSED = RESERVED.union(aliases.COST, (key.partition(".")[0] for key in (*_TOKENS, *aliases.CACHE_WRITE_TOKENS)))
_RERUN = "declare the step with rerun=True if it is safe to run again, or start a new log"


class ResumeError(RunlaneError):
    """A step finished before, but the log cannot give its result back exactly."""


class _Earlier:
    """A step of an earlier attempt."""

    def __init__(self, event: Event) -> None:
        self.row, self.line, self.parent_id = event.row, event.line, event.parent
        self.name, self.run, self.start = self.row["name"], str(self.row.get("run_id")), event.time_ns or 0
        self.ok = event.status == rules.OK
        self.notes: Row = self.row.get(RESUME_KEY) or {}
        self.scope = ""
        self.children: list[_Earlier] = []
        self.original = self  # for a reused step, the one that did the work
        self.claimed = False

    def claim(self) -> None:
        """Its children are handed out with it, since their calls will not be made again."""
        waiting, seen = [self], set()
        while waiting:
            step = waiting.pop().original
            if step not in seen:
                seen.add(step)
                step.claimed = True
                waiting += step.children

    def field(self, key: str) -> Any:
        holder = self.row.get("extra") if key in RESERVED else self.row
        return holder.get(key, _MISSING) if isinstance(holder, dict) else _MISSING


_MISSING = object()


class _Queue:
    """Finished steps that answer equal calls, in the order in which they started."""

    def __init__(self) -> None:
        self.by_scope: defaultdict[str | None, deque[_Earlier]] = defaultdict(deque)

    def add(self, step: _Earlier) -> None:
        self.by_scope[step.scope].append(step)
        self.by_scope[None].append(step)

    def unclaimed(self, scope: str | None) -> Iterator[_Earlier]:
        steps = self.by_scope.get(scope, deque())
        while steps and steps[0].original.claimed:
            steps.popleft()
        return (step for step in steps if not step.original.claimed)


class History:
    """The finished steps of a log's earlier attempts. Each is handed out once.

    A step's scope stands for the names and arguments of its parents. A call gets a result from its own scope. If
    its parents are new to an attempt, as when their arguments changed, it can have any equal call's from that one.
    """

    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._scopes: set[tuple[str, str]] = set()
        self._receivers: set[tuple[str, str | None]] = set()
        self._finished: defaultdict[str, list[_Earlier]] = defaultdict(list)
        self._indexes: dict[Hashable, dict[Hashable, _Queue]] = {}
        self._warned: set[str] = set()
        steps, last_run = [], None
        for event in _events(recorder):
            if event.status != rules.RUNNING:
                last_run = event.get("run_id", last_run)
            if event.is_step and isinstance(event.name, str):
                steps.append(_Earlier(event))
        self._arrange(steps)
        recorder.watchers.append(self._warn_of_altered_output)
        if last_run is not None:
            recorder.every_row["resumed_from"] = str(last_run)[:64]
            count = sum(step.ok and not step.row.get("reused") for step in steps)
            plural = "" if count == 1 else "s"
            print(f"runlane: resuming {recorder.log.path}, which holds {count} finished step{plural}", file=sys.stderr)

    def place(self, step: StepState) -> None:
        """Give a beginning step its scope, and note what a later attempt needs to work that out."""
        if step.fields and "call" not in _notes(step):
            step.note_for_resume(given={plain(key): self._given(key, value) for key, value in step.fields.items()})
        step.scope = _scope_inside(_scope_of(step.parent), self._recorder.cleaner.value(step.name), _notes(step))

    def reuse(self, step: StepState, decorated: Decorated) -> Any:
        """The recorded result of a decorated call, or RUN."""
        notes, parent, sealer = _notes(step), find_parent()[1], self._recorder.sealer
        name, receiver = self._recorder.cleaner.value(step.name), notes.get("receiver")
        with self._recorder.lock:
            calls = self._index(name, "call", lambda one: one.notes.get("call"))
            found = doubt = None
            for equal in self._candidates(calls.get(notes["call"]), parent):
                if decorated.ignores_receiver or equal.original.notes.get("receiver") == receiver:
                    found = equal
                    break
                if (equal.original.run, receiver) not in self._receivers:
                    # An object that holds a time or a random id differs in every attempt, and would repeat every call.
                    doubt = doubt or equal.original
            if found is None and doubt:
                hint = f'if the object does not decide the result, declare ignore_args="self"; or {_RERUN}'
                raise self._error(doubt, "it ran on an object whose attributes differ from this one's", hint)
            if found is None:
                unreadable = self._index(name, "foreign", lambda one: sealer.is_foreign(one.notes.get("call", "")))
                for equal in unreadable.get(True, _Queue()).unclaimed(None):
                    raise self._key_is_gone(equal.original)
                return RUN
            earlier = found.original
            result = earlier.row.get("output")
            try:
                if "blocked" in earlier.notes:
                    raise NotRestorable(earlier.notes["blocked"])
                if "result" in earlier.notes:
                    result = decorated.result_type.restore(result, earlier.notes["result"])
            except NotRestorable as error:
                raise self._error(earlier, str(error), _RERUN) from None
            self._hand_out(earlier, parent, step.log.root_id)
        return result

    def done(self, name: str, fields: Row, root_id: str | None) -> "FinishedStep | None":
        cleaner, parent = self._recorder.cleaner, find_parent()[1]
        name, logged = cleaner.value(name), cleaner.value(fields)
        with self._recorder.lock:
            alike = self._index(name, tuple(fields), lambda one: _digest([one.field(key) for key in fields]))
            for found in self._candidates(alike.get(_digest(list(logged.values()))), parent):
                earlier = found.original
                given = earlier.notes.get("given", {})
                compared = _altered(earlier).intersection(fields, given)
                if any(self._recorder.sealer.is_foreign(given[key]) for key in compared):
                    raise self._key_is_gone(earlier)
                if any(given[key] != self._given(key, fields[key]) for key in compared):
                    continue  # alike only once masked
                if hidden := [key for key in fields if key not in given and MASK in str(logged.get(key))]:
                    hint = f"pass {hidden[0]} to log.step() as a keyword, or leave it out of log.done()"
                    raise self._error(earlier, f"its {hidden[0]} is masked, so it cannot be compared", hint)
                self._hand_out(earlier, parent, root_id)
                return FinishedStep(earlier, self._recorder.log.path)
        return None

    def _given(self, key: str, value: Any) -> str:
        try:
            return self._recorder.digest(value, plain({key: value}))
        except Incomparable:
            return ""

    def _arrange(self, steps: list[_Earlier]) -> None:
        attempts = {run: number for number, run in enumerate(dict.fromkeys(step.run for step in steps))}
        steps.sort(key=lambda step: (attempts[step.run], step.start))
        by_id = {str(step.row.get("span_id")): step for step in steps}
        roots: list[_Earlier] = []
        for step in steps:
            parent = by_id.get(step.parent_id or "")
            (parent.children if parent else roots).append(step)
            if step.row.get("reused"):
                step.original = by_id.get(step.notes.get("from", ""), step)
            if step.ok and not step.original.row.get("reused"):
                self._finished[step.name].append(step)
            self._receivers.add((step.run, step.notes.get("receiver")))
            self._scopes.add((step.run, ""))
            for digest in (step.notes.get("call"), step.notes.get("receiver"), *step.notes.get("given", {}).values()):
                self._recorder.sealer.remember(digest or "")
        while roots:
            step = roots.pop()
            inside = _scope_inside(step.scope, step.name, step.notes)
            self._scopes.add((step.run, inside))
            for child in step.children:
                child.scope = inside
            roots += step.children

    def _index(self, name: str, purpose: Hashable, key: Callable[[_Earlier], Hashable]) -> dict[Hashable, _Queue]:
        if (name, purpose) not in self._indexes:
            index = self._indexes[name, purpose] = defaultdict(_Queue)
            for step in self._finished.get(name, ()):
                index[key(step.original)].add(step)
        return self._indexes[name, purpose]

    def _candidates(self, queue: _Queue | None, parent: Nested | None) -> Iterator[_Earlier]:
        if queue is not None:
            scope = _scope_of(parent)
            yield from queue.unclaimed(scope)
            yield from (step for step in queue.unclaimed(None) if (step.run, scope) not in self._scopes)

    def _hand_out(self, earlier: _Earlier, parent: Nested | None, root_id: str | None) -> None:
        earlier.claim()
        row = {
            "name": earlier.name,
            "started_at": round(time.time(), 6),
            "duration_ms": 0,
            **self._recorder.every_row,
            **{key: value for key, value in earlier.row.items() if key not in _NOT_REUSED},
            "reused": True,
            RESUME_KEY: {"from": earlier.row.get("span_id", "")},
            "span_id": new_id(),
        }
        if parent_id := parent.span_id if parent else root_id:
            row["parent_span_id"] = parent_id
        self._recorder.write(row)

    def _error(self, earlier: _Earlier, cause: str, hint: str) -> ResumeError:
        message = f"step {earlier.name!r} finished before, but cannot be reused: {cause}"
        return ResumeError(message, self._recorder.log.path, earlier.line, hint)

    def _key_is_gone(self, earlier: _Earlier) -> ResumeError:
        hint = f"copy {self._recorder.sealer.path} from where the log was written; or {_RERUN}"
        return self._error(earlier, "it was given a secret, which cannot be compared without the log's key", hint)

    def _warn_of_altered_output(self, row: Row) -> None:
        if "output" in row.get(RESUME_KEY, {}).get("altered", ()) and row["name"] not in self._warned:
            self._warned.add(row["name"])
            warn(f"the log cannot hold the output of step {row['name']!r} exactly, so log.done() will not return it")


class FinishedStep:
    """What `log.done` found. Its fields are attributes; one that the log could not hold exactly raises ResumeError."""

    def __init__(self, earlier: _Earlier, path: str) -> None:
        self._earlier, self._path = earlier, path

    def __getattr__(self, key: str) -> Any:
        if key.startswith("_"):
            raise AttributeError(key)
        earlier = self._earlier
        if key in _altered(earlier):
            cause = f"the {key} of step {earlier.name!r} was masked or was not plain JSON, so the log holds a stand-in"
            hint = "record plain JSON values, or decorate a function that has a return annotation"
            raise ResumeError(cause, self._path, earlier.line, hint)
        value = earlier.field(key)
        if value is _MISSING and key not in earlier.row:
            raise AttributeError(f"step {earlier.name!r} has no field {key!r}")
        return earlier.row[key] if value is _MISSING else value

    def __repr__(self) -> str:
        return f"<FinishedStep {self._earlier.name!r} at {self._path}:{self._earlier.line}>"


def earlier_use(recorder: Recorder, resumed: bool) -> tuple[list[float], int]:
    """For a new guard: the costs that the log already holds, and how many calls earlier attempts made."""
    amounts, calls = [], 0
    for event in _events(recorder):
        row = event.row
        is_own = row.get("run_id") == recorder.every_row["run_id"]
        if event.status != rules.RUNNING and (resumed or is_own):
            amounts.append(max(event.cost_usd or 0, 0))
            calls += not is_own and row.get("guarded") is True
    return amounts, calls


def _events(recorder: Recorder) -> Iterator[Event]:
    query = open_own_log(recorder.log.path, quiet=True) if recorder.log.regular else None
    return query.events() if query else iter(())


def open_own_log(path: str, quiet: bool) -> Query | None:
    """A recorder's log, or None if it has no whole row yet, which for such a log is no error."""
    try:
        query = Query.open([path], format="jsonl", quiet=quiet)
        return query if query.inputs.logs else None
    except RunlaneError:
        with suppress(OSError), open(path, "rb") as file:
            if all(line.startswith(b"{") and not line.rstrip().endswith(b"}") for line in file):
                return None
        raise


def _notes(step: StepState) -> Row:
    notes: Row = (step.marks or {}).get(RESUME_KEY, {})
    return notes


def _altered(earlier: _Earlier) -> set[str]:
    notes = earlier.notes
    if "call" in notes:
        return {"args", "output"} if "result" in notes or "blocked" in notes else {"args"}
    return set(notes.get("altered", ()))


def _scope_of(parent: Nested | None) -> str:
    return parent.scope if parent else ""


def _scope_inside(scope: str, name: str, notes: Row) -> str:
    return fingerprint([scope, name, notes.get("call"), notes.get("receiver"), notes.get("given")])


def _digest(value: Any) -> str:
    try:
        return fingerprint(value)
    except Incomparable:
        return ""
