"""Hands the finished steps of earlier attempts to the calls of this one."""

from collections import Counter
from collections.abc import Hashable, Iterator
from typing import TYPE_CHECKING, Any, cast

from runlane.record.context import Nested, find_parent
from runlane.record.open_steps import Row
from runlane.record.recorder import Recorder
from runlane.record.resume import format1
from runlane.record.resume.attempts import EarlierStep, scope_inside
from runlane.record.resume.digests import DigestKey
from runlane.record.resume.errors import NotRestorable, ResumeError
from runlane.record.resume.history import RERUN, History, scope_of
from runlane.record.resume.lost_changes import LostChanges
from runlane.record.resume.matching import SAME, CallMatcher, Match, outline_of
from runlane.record.resume.notes import KEYWORD, VERSION, Notes, bare_name
from runlane.record.resume.with_steps import WithSteps
from runlane.secrets.masker import MASK

if TYPE_CHECKING:
    from runlane.record.call import Call
    from runlane.record.step_state import StepState


class Resumer:
    """Answers decorated calls. `with_steps` answers `log.done`."""

    def __init__(self, recorder: Recorder, key: DigestKey) -> None:
        self._recorder, self._key = recorder, key
        self._history = History(recorder, key)
        self._attempts = attempts = self._history.attempts
        self.warn_once = self._history.warn_once
        self.with_steps = WithSteps(recorder, self._history)
        self._changed = {bare_name(name) for step in attempts.steps for name in step.notes.changed}
        self._lost = LostChanges(attempts.steps)
        self._matchers: dict[str, CallMatcher] = {}
        self._call_counts: dict[str, Counter[Hashable]] = {}

    def place(self, step: "StepState") -> None:
        """Give a beginning step its scope, and note what a later attempt needs."""
        if (notes := step.call_notes) is None:
            notes = Notes(VERSION, given=self.with_steps.given(step) if step.fields else {})
            if notes.given:
                step.note_for_resume(version=VERSION, given=notes.given)
        if self._attempts.last_run_id is None:
            step.note_for_resume(first_attempt=True)
        name = self._recorder.cleaner.value(step.name)
        step.scope = scope_inside(scope_of(step.parent), name, self._attempts.comparable(notes))

    def reuse(self, call: "Call") -> tuple[Any, Notes] | None:
        """The recorded result of a call, with the notes of its row. None if the call has to run."""
        name, parent = self._recorder.cleaner.value(call.name), find_parent()[1]
        notes = self._attempts.comparable(call.identity.notes)
        with self._recorder.lock:
            if name not in self._matchers:
                self._matchers[name] = CallMatcher(self._attempts, self._history.by_name[name], self._changed)
            self._matchers[name].observe(notes)
            found = self._find(call, name, notes, parent)
            if found is None:
                self._history.check_that_it_is_new(name, notes.call)
                self.check_that_it_can_run(call)
                return None
            earlier = found.original
            self._check_changes(call, notes, earlier)
            self._check_open_calls(parent)
            result = self._result(call, notes, earlier)
            for notice in self._matchers[name].notices(notes, found):
                where = f"{self._history.path}:{earlier.line}"
                self.warn_once((name, notice), f"{where}: step {name!r} is reused, though {notice}")
            own = call.notes_to_log(has_secret=MASK in str(earlier.row.get("args")))
            kept: Row = {key: own[key] for key in ("version", "variables", "as_set") if key in own}
            self._history.hand_out(earlier, parent, call.log.root_id, kept)
        return result, earlier.notes

    def check_that_it_can_run(self, call: "Call") -> None:
        """Raise if a call would see a value that lacks what a reused step did to it."""
        if lost := self._lost.seen_by(call.identity):
            raise self._change_is_lost(*lost, f"and step {call.name!r} needs that change")

    def _check_changes(self, call: "Call", notes: Notes, earlier: EarlierStep) -> None:
        """Raise if the job needs a change that `earlier` made, and that reusing it would not make."""
        changed = [one.lstrip(KEYWORD) for one in earlier.notes.changed_inputs if one in notes.given]
        if changed := changed or self._lost.leave_out(call.identity, notes, earlier):
            raise self._change_is_lost(earlier, changed[0], "and reusing it would leave that out")
        # A step that it reached through an object has variables that the call itself does not show.
        known = {*map(bare_name, notes.variables), *call.decorated.ignored}
        for inner in earlier.family()[1:]:
            if unseen := [name for name in map(bare_name, inner.notes.changed_state) if name not in known]:
                cause = f"step {inner.name!r} inside it changed `{unseen[0]}`, and reusing it would leave that out"
                raise self._history.error(earlier, cause, RERUN)

    def _check_open_calls(self, step: Nested | None) -> None:
        """The calls that a reused step is inside go on running, and may yet look at what it left out."""
        while step is not None:
            if hasattr(step, "identity"):
                self.check_that_it_can_run(cast("Call", step))
            step = step.parent

    def _result(self, call: "Call", notes: Notes, earlier: EarlierStep) -> Any:
        try:
            result = call.restore(earlier.row.get("output"), earlier.notes)
        except NotRestorable as error:
            raise self._history.error(earlier, str(error), RERUN) from None
        if earlier.notes.part_of:
            name, number = earlier.notes.part_of
            if name in call.identity.samples and notes.variables[name] == earlier.notes.variables[name]:
                return call.identity.samples[name].parts[number]
        return result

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
                hint = f"give each worker its own log, or an argument that names it; or {RERUN}"
                raise self._history.error(step.original, "two workers made this call, and got different results", hint)
        if found is None and doubt:
            earlier, comparison = doubt
            raise self._history.error(earlier, comparison.doubt, _hint(comparison.ignore))
        return found

    def _compared(
        self, call: "Call", name: str, notes: Notes, parent: Nested | None
    ) -> Iterator[tuple[EarlierStep, Match]]:
        """The unclaimed steps that a call may be, each with how it compares."""
        ignored = frozenset(call.decorated.ignored)
        calls = self._history.index(
            name, ignored, lambda one: outline_of(one.notes, ignored) if _is_call(one, VERSION) else None
        )
        for step in self._history.candidates(calls.get(outline_of(notes, ignored)), parent):
            yield step, self._matchers[name].compare(call.identity, notes, step)
        if older := self._history.index(name, "format 1", _logged_arguments):
            shown = self._recorder.cleaner.fields(call.fields, call.frozen)[0]
            arguments = self._attempts.comparable(Notes(call=call.identity.arguments_digest)).call
            # By digest as well, since that runlane may have masked the arguments in another way.
            equal = self._history.index(
                name, "format 1 digest", lambda one: one.notes.call if _is_call(one, 1) else None
            )
            queues = equal.get(arguments), older.get(format1.as_logged(shown.pop("args")))
            for step in (step for queue in queues for step in self._history.candidates(queue, parent)):
                if not self._key.is_foreign(step.original.notes.call or ""):
                    is_repeated = self._count_equal(step.original) > 1
                    yield step, format1.compare(call.identity, arguments, shown, step.original, is_repeated)

    def _count_equal(self, step: EarlierStep) -> int:
        if step.name not in self._call_counts:
            self._call_counts[step.name] = Counter(
                (one.run, one.notes.call) for one in self._history.by_name[step.name]
            )
        return self._call_counts[step.name][step.run, step.notes.call]

    def _change_is_lost(self, earlier: EarlierStep, name: str, consequence: str) -> ResumeError:
        name = bare_name(name)
        hint = f"let the step return what is new, and make the change outside it; or {_hint(name)}"
        return self._history.error(earlier, f"`{name}` changed while it ran, {consequence}", hint)


def _hint(name: str) -> str:
    """What to do about a value that changed in a step, or that cannot be compared."""
    return f'if that does not matter, declare ignore_args="{name}"; or {RERUN}' if name.isidentifier() else RERUN


def _is_call(step: EarlierStep, version: int) -> bool:
    return step.notes.call is not None and step.notes.version == version


def _logged_arguments(step: EarlierStep) -> Hashable:
    return format1.as_logged(step.row.get("args")) if _is_call(step, 1) else None


def _are_rivals(one: EarlierStep, other: EarlierStep) -> bool:
    """Whether two workers of one attempt got different results. Nothing says which worker is asking now."""
    are_coworkers = one.run is not other.run and one.run.attempt == other.run.attempt
    return are_coworkers and one.row.get("output") != other.row.get("output")
