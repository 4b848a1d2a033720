"""One call of a decorated function: its arguments, its result, and what resume needs to know of both."""

import inspect
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import TYPE_CHECKING, Any
from weakref import finalize

from runlane.model.errors import RunlaneError
from runlane.record.fields import Frozen
from runlane.record.open_steps import Row
from runlane.record.recorder import warn
from runlane.record.resume.fingerprint import Incomparable
from runlane.record.resume.results import NotRestorable, ResultType
from runlane.record.step_state import StepState
from runlane.record.values import plain

if TYPE_CHECKING:
    from runlane.record.logger import LoggerState

RUN = object()  # there is no recorded result to reuse


class Decorated:
    def __init__(self, function: Callable[..., Any], log: "LoggerState", name: str, fields: Row, yields: bool) -> None:
        self.log, self.name, self.fields = log, name, dict(fields)
        self.rerun = bool(self.fields.pop("rerun", False))
        ignored: Iterable[str] = self.fields.pop("ignore_args", ())
        self._ignored = {ignored} if isinstance(ignored, str) else set(ignored)
        self.result_type = ResultType(function, yields)
        try:
            self._signature = inspect.signature(function)
        except ValueError:  # some built-in functions have none
            self._signature = inspect.signature(lambda *args, **kwargs: None)
        parameters = list(self._signature.parameters)
        self.ignores_receiver = not self._ignored.isdisjoint(("self", "cls"))
        if unknown := self._ignored.difference(parameters, ["self"]):
            raise RunlaneError(f"ignore_args names {min(unknown)!r}, which step {name!r} does not take")
        self._receiver = parameters[0] if parameters[:1] in (["self"], ["cls"]) else None
        self._bound_to = function.__self__ if inspect.ismethod(function) else None
        self._warned = False

    def prepare(self, args: tuple[Any, ...], kwargs: Row) -> tuple[StepState, Any]:
        """The call's step, not yet entered, and its recorded result or RUN."""
        try:
            bound = self._signature.bind(*args, **kwargs)
            bound.apply_defaults()
            arguments = dict(bound.arguments)
        except TypeError:  # the call itself is about to say so, in Python's own words
            arguments = {"args": args, "kwargs": kwargs}
        receiver = arguments.pop(self._receiver, None) if self._receiver else self._bound_to
        if self.ignores_receiver:
            receiver = None
        for name in self._ignored:
            arguments.pop(name, None)
        step = StepState(self.log, self.name, {**self.fields, "args": arguments})
        assert step.frozen
        try:
            step.note_for_resume(call=self.log.recorder.digest(arguments, step.frozen["args"].copy))
            if receiver is not None:
                step.note_for_resume(receiver=_first_state(receiver, self.log))
        except Incomparable as error:
            step.note_for_resume(call="")
            self.block(step, f"its arguments cannot be compared: {error}")
        if self.log.history is None or self.rerun:
            return step, RUN
        return step, self.log.history.reuse(step, self)

    def finish(self, step: StepState, result: Any) -> None:
        output = Frozen(result)
        step.fields["output"] = result
        step.frozen = {**(step.frozen or {}), "output": output}
        try:
            if self.log.recorder.cleaner.hides(output.copy):
                raise NotRestorable("a secret in its result is masked in the log")
            if not output.exact:
                step.note_for_resume(result=self.result_type.vouch_for(result, output.copy))
        except (NotRestorable, RecursionError, MemoryError) as error:
            self.block(step, str(error))

    def block(self, step: StepState, cause: str) -> None:
        step.note_for_resume(blocked=cause)
        if self.log.history is not None and not self.rerun and not self._warned:
            self._warned = True
            warn(
                f"step {self.name!r} cannot be resumed: {cause}. "
                "Resuming past it will raise ResumeError, unless it is declared with rerun=True."
            )


def _first_state(receiver: object, log: "LoggerState") -> str:
    """An object as it was at its first logged call. Calls change it, and reused calls would not."""
    seen = log.receivers
    if id(receiver) in seen:
        return seen[id(receiver)]
    state = log.recorder.digest(receiver, plain(receiver))
    with suppress(TypeError):  # without a weak reference, nothing says when its id is given to another
        finalize(receiver, seen.pop, id(receiver), None)
        seen[id(receiver)] = state
    return state
