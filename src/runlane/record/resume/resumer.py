"""Hands the finished steps of earlier attempts to the calls of this one."""

import sys
import time
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Hashable, Iterator
from typing import TYPE_CHECKING, Any

from runlane.model import aliases, endings
from runlane.record.context import Nested, find_parent
from runlane.record.fields import RESERVED, RESUME_KEY, Frozen
from runlane.record.open_steps import Row
from runlane.record.recorder import Recorder, new_id, warn
from runlane.record.resume import format1
from runlane.record.resume.attempts import MISSING, EarlierStep, read_attempts, scope_inside
from runlane.record.resume.digests import DigestKey
from runlane.record.resume.errors import NotRestorable, ResumeError
from runlane.record.resume.fingerprint import Fingerprint
from runlane.record.resume.finished_step import FinishedStep, altered_fields
from runlane.record.resume.lost_changes import LostChanges
from runlane.record.resume.matching import SAME, CallMatcher, Match, outline_of
from runlane.record.resume.notes import KEYWORD, VERSION, Notes
from runlane.record.values import plain
from runlane.secrets.masker import MASK

if TYPE_CHECKING:
    from runlane.record.call import Call
    from runlane.record.step_state import StepState

_TOKENS = (*aliases.INPUT_TOKENS, *aliases.PROMPT_TOKENS, *aliases.OUTPUT_TOKENS, *aliases.CACHE_READ_TOKENS)
_SPEND = (*aliases.COST, *(key.partition(".")[0] for key in (*_TOKENS, *aliases.CACHE_WRITE_TOKENS)))
_NOT_REUSED = RESERVED.union(_SPEND, [endings.KEY])
_RERUN = "declare the step with rerun=True if it is safe to run again, or start a new log"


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


class Resumer:
    """Hands out each finished step once.

    A step's scope stands for the names and arguments of its parents. A call gets a result from its own scope. If
    its parents are new to an attempt, as when their arguments changed, it can have any equal call's from that one.
    """

    def __init__(self, recorder: Recorder, key: DigestKey) -> None:
        self._recorder, self._key, self._path = recorder, key, recorder.log.path
        self._attempts = attempts = read_attempts(recorder.log, key)
        self._by_name: defaultdict[str, list[EarlierStep]] = defaultdict(list)
        for step in attempts.steps:
            self._by_name[step.name].append(step)
        self._changed = {name.rpartition(".")[2] for step in attempts.steps for name in step.notes.changed}
        self._superseded = {(step.name, step.notes.call): step for step in attempts.superseded if step.finished}
        self._lost = LostChanges(attempts.steps)
        self._matchers: dict[str, CallMatcher] = {}
        self._indexes: dict[Hashable, dict[Hashable, _Queue]] = {}
        self._call_counts: dict[str, Counter[Hashable]] = {}
        self._said: set[Hashable] = set()
        recorder.watchers.append(self._before_writing)
        if attempts.last_run_id is not None:
            recorder.every_row["resumed_from"] = attempts.last_run_id[:64]
            count = sum(step.finished and not step.row.get("reused") for step in attempts.steps)
            plural = "" if count == 1 else "s"
            print(f"runlane: resuming {self._path}, which holds {count} finished step{plural}", file=sys.stderr)
        if damaged := attempts.damaged:
            more = f" (and {len(damaged) - 1} more)" if damaged[1:] else ""
            warn(f"{self._path}:{damaged[0].line}: a damaged row{more}, whose step cannot be reused")
        if attempts.lost_rows:
            warn(f"{self._path}: an earlier attempt lost {attempts.lost_rows} of its rows, whose steps run again")

    def place(self, step: "StepState") -> None:
        """Give a beginning step its scope, and note what a later attempt needs."""
        if (notes := step.call_notes) is None:
            notes = Notes(VERSION, given=self._given(step) if step.fields else {})
            if notes.given:
                step.note_for_resume(version=VERSION, given=notes.given)
        if self._attempts.last_run_id is None:
            step.note_for_resume(first_attempt=True)
        name = self._recorder.cleaner.value(step.name)
        step.scope = scope_inside(_scope_of(step.parent), name, self._attempts.comparable(notes))

    def warn_once(self, topic: Hashable, message: str) -> None:
        if topic not in self._said:
            self._said.add(topic)
            warn(message)

    # Decorated calls

    def reuse(self, call: "Call") -> tuple[Any, Notes] | None:
        """The recorded result of a call, with the notes of its row. None if the call has to run."""
        name, parent = self._recorder.cleaner.value(call.name), find_parent()[1]
        notes = self._attempts.comparable(call.identity.notes)
        with self._recorder.lock:
            if name not in self._matchers:
                self._matchers[name] = CallMatcher(self._attempts, self._by_name[name], self._changed)
            self._matchers[name].observe(notes)
            found = self._find(call, name, notes, parent)
            if found is None:
                self._check_that_it_is_new(name, notes.call)
                self.check_that_it_can_run(call)
                return None
            earlier = found.original
            changed = [one.lstrip(KEYWORD) for one in earlier.notes.changed_inputs if one in notes.given]
            if changed := changed or self._lost.leave_out(call.identity, notes, earlier):
                raise self._change_is_lost(earlier, changed[0], "and reusing it would leave that out")
            try:
                result = call.restore(earlier.row.get("output"), earlier.notes)
            except NotRestorable as error:
                raise self._error(earlier, str(error), _RERUN) from None
            if earlier.notes.part_of:
                variable, number = earlier.notes.part_of
                if (
                    variable in call.identity.snapshots
                    and notes.variables[variable] == earlier.notes.variables[variable]
                ):
                    result = call.identity.snapshots[variable].parts[number]
            for notice in self._matchers[name].notices(notes, found):
                self.warn_once((name, notice), f"{self._path}:{earlier.line}: step {name!r} is reused, though {notice}")
            own = call.notes_to_log(has_secret=MASK in str(earlier.row.get("args")))
            kept: Row = {key: own[key] for key in ("version", "variables", "as_set") if key in own}
            self._hand_out(earlier, parent, call.log.root_id, kept)
        return result, earlier.notes

    def check_that_it_can_run(self, call: "Call") -> None:
        """Raise if a call would see a value that lacks what a reused step did to it."""
        if lost := self._lost.seen_by(call.identity):
            raise self._change_is_lost(*lost, f"and step {call.name!r} needs that change")

    def _find(self, call: "Call", name: str, notes: Notes, parent: Nested | None) -> EarlierStep | None:
        found, doubt = None, None
        for step, comparison in self._compared(call, name, notes, parent):
            if comparison != SAME:
                doubt = doubt or (comparison.doubt and (step.original, comparison))
            elif found is None:
                found = step
                if not step.original.run.has_coworkers:
                    break
            elif _are_rivals(found.original, step.original):
                hint = f"give each worker its own log, or an argument that names it; or {_RERUN}"
                raise self._error(step.original, "two workers made this call, and got different results", hint)
        if found is None and doubt:
            earlier, comparison = doubt
            raise self._error(earlier, comparison.doubt, _hint(comparison.ignore))
        return found

    def _compared(
        self, call: "Call", name: str, notes: Notes, parent: Nested | None
    ) -> Iterator[tuple[EarlierStep, Match]]:
        """The unclaimed steps that a call may be, each with how it compares."""
        ignored = frozenset(call.decorated.ignored)
        calls = self._index(
            name, ignored, lambda one: outline_of(one.notes, ignored) if _is_call(one, VERSION) else None
        )
        for step in self._candidates(calls.get(outline_of(notes, ignored)), parent):
            yield step, self._matchers[name].compare(call.identity, notes, step)
        if older := self._index(name, "format 1", _logged_arguments):
            shown = self._recorder.cleaner.fields(call.fields, call.frozen)[0]
            arguments = self._attempts.comparable(Notes(call=call.identity.arguments_digest)).call
            # By digest as well, since that runlane may have masked the arguments in another way.
            equal = self._index(name, "format 1 digest", lambda one: one.notes.call if _is_call(one, 1) else None)
            queues = equal.get(arguments), older.get(format1.as_logged(shown.pop("args")))
            for step in (step for queue in queues for step in self._candidates(queue, parent)):
                if not self._key.is_foreign(step.original.notes.call or ""):
                    is_repeated = self._count_equal(step.original) > 1
                    yield step, format1.compare(call.identity, arguments, shown, step.original, is_repeated)

    def _count_equal(self, step: EarlierStep) -> int:
        if step.name not in self._call_counts:
            self._call_counts[step.name] = Counter((one.run, one.notes.call) for one in self._by_name[step.name])
        return self._call_counts[step.name][step.run, step.notes.call]

    def _check_that_it_is_new(self, name: str, call: str | None) -> None:
        """Raise if a step that found no equal may yet have finished, in a row that cannot be compared."""
        if call is not None:
            foreign = self._index(name, "foreign", lambda one: self._key.is_foreign(one.notes.call or ""))
            for step in foreign.get(True, _Queue()).unclaimed(None):
                raise self._key_is_gone(step.original)
        for row in self._attempts.damaged:
            logged = row.call and self._attempts.comparable(Notes(call=row.call)).call
            if not row.is_torn and (logged == call if logged else row.name in (None, name)):
                cause = f"step {name!r} may have finished before, but this row is damaged"
                hint = "restore the line, or delete it to let its step run again"
                raise ResumeError(cause, self._path, row.line, hint)
        if call is not None and (older := self._superseded.get((name, call))):
            self.warn_once(
                "superseded",
                f"{self._path}:{older.line}: step {name!r} finished in run {older.run.id}, but runs again, "
                "since a later logger started afresh. Workers that share a log should all have resume=True.",
            )

    # `with` steps

    def done(self, name: str, fields: Row, root_id: str | None) -> FinishedStep | None:
        cleaner, parent = self._recorder.cleaner, find_parent()[1]
        copies = {key: Frozen(value) for key, value in fields.items()}
        name, logged = cleaner.value(name), cleaner.value({key: one.copy for key, one in copies.items()})
        with self._recorder.lock:
            for found in self._alike(name, fields, logged, parent):
                if all(self._is_same_field(found.original, key, copies[key]) for key in fields):
                    self._hand_out(found.original, parent, root_id, {})
                    return FinishedStep(found.original, self._path)
            self._check_that_it_is_new(name, None)
        return None

    def _alike(self, name: str, fields: Row, logged: Row, parent: Nested | None) -> Iterator[EarlierStep]:
        """The unclaimed steps whose fields look like these, and then those whose masked fields may be these."""
        keys = tuple(fields)
        alike = self._index(name, keys, lambda one: _as_logged([one.field(key) for key in keys]))
        yield from self._candidates(alike.get(_as_logged(list(logged.values()))), parent)
        # What is masked in a field depends on the rest of its row, so the same value can look different.
        masked = self._index(name, ("masked", keys), lambda one: _masked_keys(one, keys) or None)
        for hidden, queue in masked.items():
            shown = [key for key in keys if key not in hidden]
            wanted = _as_logged([logged.get(key) for key in shown])
            for step in self._candidates(queue, parent):
                if _as_logged([step.original.field(key) for key in shown]) == wanted:
                    yield step

    def _is_same_field(self, earlier: EarlierStep, key: str, value: Frozen) -> bool:
        """Whether a field that `_alike` let through is the same."""
        if value.exact and key not in altered_fields(earlier):
            return bool(earlier.field(key) == value.copy)
        reading = Fingerprint().add(key, value.value)
        has_detail = bool(reading.texts[key][1])
        given = earlier.notes.given.get(key)
        if reading.unread:
            cause = f"its {key} holds a {reading.unread[key]}, so it cannot be compared"
        elif given is None and MASK in str(earlier.field(key)):
            cause = f"its {key} is masked, so it cannot be compared"
        elif given is None or (has_detail and earlier.notes.version < VERSION):
            if not has_detail or " at 0x" not in str(earlier.field(key)):
                return True
            cause = f"the log does not show what its {key} held"
        elif self._key.is_foreign(given):
            raise self._key_is_gone(earlier)
        else:
            now = self._attempts.comparable(Notes(given={key: reading.digests(key)})).given[key]
            if now == given or now.split()[0] != given.partition(" ")[0]:
                return now == given
            cause = f"the private attributes of its {key} differ"
        hint = f"pass {key} to log.step() as a keyword, in plain data; or leave it out of log.done()"
        raise self._error(earlier, cause, hint)

    def _given(self, step: "StepState") -> dict[str, str]:
        """The digests of a `with` step's keywords."""
        cleaner, frozen = self._recorder.cleaner, step.frozen or {}
        copies = {plain(key): frozen[key].copy if key in frozen else plain(one) for key, one in step.fields.items()}
        masked, given = cleaner.value(copies), {}
        for key, value in zip(copies, step.fields.values()):
            reading = Fingerprint().add(key, value)
            is_secret = masked.get(key) != copies[key] or reading.hides_secret(key, cleaner.hides)
            given[key] = self._keyed(reading.digests(key)) if is_secret else reading.digests(key)
        return given

    def _keyed(self, digests: str) -> str:
        return " ".join(map(self._key.keyed, digests.split()))

    def _before_writing(self, row: Row) -> None:
        """Deal with the fields of a `with` step that its row does not hold exactly."""
        notes = row.get(RESUME_KEY, {})
        for key in notes.get("altered", ()):
            if key in notes.get("given", ()) and MASK in str(row.get(key)):  # a later field showed it to be a secret
                notes["given"][key] = self._keyed(notes["given"][key])
            if key == "output":
                cause = f"the log cannot hold the output of step {row['name']!r} exactly"
                self.warn_once((row["name"], "altered"), f"{cause}, so log.done() will not return it")

    # Both

    def _index(self, name: str, purpose: Hashable, key: Callable[[EarlierStep], Hashable]) -> dict[Any, _Queue]:
        """The finished steps of a name, by `key`. Those for which it gives None are left out."""
        if (name, purpose) not in self._indexes:
            index = self._indexes[name, purpose] = defaultdict(_Queue)
            for step in self._by_name[name]:
                if step.finished and not step.original.row.get("reused") and (found := key(step.original)) is not None:
                    index[found].add(step)
        return self._indexes[name, purpose]

    def _candidates(self, queue: _Queue | None, parent: Nested | None) -> Iterator[EarlierStep]:
        if queue is not None:
            scope = _scope_of(parent)
            yield from queue.unclaimed(scope)
            yield from (step for step in queue.unclaimed(None) if (step.run, scope) not in self._attempts.scopes)

    def _hand_out(self, earlier: EarlierStep, parent: Nested | None, root_id: str | None, notes: Row) -> None:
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

    def _error(self, earlier: EarlierStep, cause: str, hint: str) -> ResumeError:
        message = f"step {earlier.name!r} finished before, but cannot be reused: {cause}"
        return ResumeError(message, self._path, earlier.line, hint)

    def _change_is_lost(self, earlier: EarlierStep, name: str, consequence: str) -> ResumeError:
        name = name.rpartition(".")[2]
        hint = f"let the step return what is new, and make the change outside it; or {_hint(name)}"
        return self._error(earlier, f"`{name}` changed while it ran, {consequence}", hint)

    def _key_is_gone(self, earlier: EarlierStep) -> ResumeError:
        hint = f"copy {self._key.path} from where the log was written; or {_RERUN}"
        return self._error(earlier, "it was given a secret, which cannot be compared without the log's key", hint)


def _hint(name: str) -> str:
    """What to do about a value that changed in a step, or that cannot be compared."""
    return f'if that does not matter, declare ignore_args="{name}"; or {_RERUN}' if name.isidentifier() else _RERUN


def _scope_of(parent: Nested | None) -> str:
    return parent.scope if parent else ""


def _is_call(step: EarlierStep, version: int) -> bool:
    return step.notes.call is not None and step.notes.version == version


def _logged_arguments(step: EarlierStep) -> Hashable:
    return format1.as_logged(step.row.get("args")) if _is_call(step, 1) else None


def _masked_keys(step: EarlierStep, keys: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(key for key in keys if key in step.notes.altered and MASK in str(step.field(key)))


def _as_logged(values: list[Any]) -> Hashable:
    return None if MISSING in values else format1.as_logged(values)


def _are_rivals(one: EarlierStep, other: EarlierStep) -> bool:
    """Whether two workers of one attempt got different results. Nothing says which worker is asking now."""
    are_coworkers = one.run is not other.run and one.run.attempt == other.run.attempt
    return are_coworkers and one.row.get("output") != other.row.get("output")
