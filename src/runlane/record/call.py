"""One call of a decorated function: its arguments, its result, and what resume needs to know of both."""

import inspect
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from types import BuiltinFunctionType, FunctionType, MethodType, ModuleType
from typing import TYPE_CHECKING, Any

import msgspec

from runlane.model.errors import RunlaneError
from runlane.record.fields import RESUME_KEY, Frozen
from runlane.record.open_steps import Row
from runlane.record.resume import format1, results
from runlane.record.resume.closures import Surroundings
from runlane.record.resume.errors import NotRestorable
from runlane.record.resume.identity import CallIdentity, CallInputs
from runlane.record.resume.notes import RECEIVER, Notes
from runlane.record.resume.objects import without_recorder
from runlane.record.resume.secret_check import SecretCheck
from runlane.record.resume.watcher import VariableWatcher
from runlane.record.step_state import StepState
from runlane.record.values import MAX_ARGUMENT_ITEMS, Copier

if TYPE_CHECKING:
    from runlane.record.logger import LoggerState
    from runlane.record.resume.resumer import Resumer

_MASKED = "a secret in its result is masked in the log"


class Decorated:
    """A decorated function, with the decorator's options."""

    def __init__(self, function: Callable[..., Any], log: "LoggerState", name: str, fields: Row, yields: bool) -> None:
        self.function, self.log, self.name, self.fields, self.yields = function, log, name, dict(fields), yields
        self.rerun = bool(self.fields.pop("rerun", False))
        ignored: Iterable[str] = self.fields.pop("ignore_args", ())
        self.ignored = {ignored} if isinstance(ignored, str) else set(ignored)
        if "cls" in self.ignored:
            self.ignored.add(RECEIVER)
        self._ignored_attributes = {name[len("self.") :] for name in self.ignored if name.startswith("self.")}
        self._compared_fields = {key: value for key, value in self.fields.items() if key not in self.ignored}
        try:
            self._signature = inspect.signature(function)
        except ValueError:  # some built-in functions have none
            self._signature = inspect.signature(lambda *args, **kwargs: None)
        parameters = self._signature.parameters
        self._receiver = next((name for name in list(parameters)[:1] if name in ("self", "cls")), None)
        are_positional = all(one.kind <= one.POSITIONAL_OR_KEYWORD for one in parameters.values())
        self._positional = list(parameters) if are_positional else None
        self._rest = next((name for name, one in parameters.items() if one.kind is one.VAR_KEYWORD), None)
        self._sentinels = {name: one.default for name, one in parameters.items() if type(one.default) is object}
        self._bound_to, self._partial_args = _bound_values(function)
        self._surroundings = Surroundings(function, self.ignored)
        if self.ignored:
            self._check_ignored()
        self.watcher = log.watcher = log.watcher or VariableWatcher(SecretCheck(log.recorder.cleaner, log.digest_key))

    def _check_ignored(self) -> None:
        known = {"self", *self._signature.parameters, *self.fields, *Surroundings(self.function, ()).names}
        if unknown := [name for name in self.ignored - known if not name.startswith("self.")]:
            raise RunlaneError(f"ignore_args names {min(unknown)!r}, which step {self.name!r} does not take")

    def _bind(self, args: tuple[Any, ...], kwargs: Row) -> Row:
        if self._positional is not None and not kwargs and len(args) == len(self._positional):
            return dict(zip(self._positional, args))  # the usual call, for which `bind` is slow
        bound = self._signature.bind(*args, **kwargs)
        bound.apply_defaults()
        return dict(bound.arguments)

    def prepare(self, args: tuple[Any, ...], kwargs: Row) -> "Call":
        """A call that has not begun. If an earlier attempt finished it, it has `is_reused` and its `result`."""
        try:
            arguments, rest = self._bind(args, kwargs), self._rest
        except TypeError:  # the call itself is about to say so, in Python's own words
            arguments, rest = {"args": args, "kwargs": kwargs}, "kwargs"
        receiver = arguments.pop(self._receiver, None) if self._receiver else self._bound_to
        for name in self.ignored:
            arguments.pop(name, None)
        if RECEIVER in self.ignored:
            receiver = None
        # A bare object() cannot be compared, but as a default it only says that nothing was passed.
        not_passed = {name: ... for name, default in self._sentinels.items() if arguments.get(name) is default}
        inputs = CallInputs(
            arguments | not_passed, rest, self._compared_fields, self._partial_args, receiver, self._ignored_attributes
        )
        if not self._surroundings.are_current():
            self._surroundings = Surroundings(self.function, self.ignored)
        call = Call(self, arguments, CallIdentity(inputs, self._surroundings, self.watcher))
        if self.log.resumer is not None:
            call.look_up(self.log.resumer)
        return call


def _bound_values(function: Any) -> tuple[Any, tuple[Any, ...]]:
    """The object that a callable works on, or None, and the positional arguments that a `partial` supplies."""
    function = without_recorder(function)
    if isinstance(function, partial):
        receiver, args = _bound_values(function.func)
        return receiver, (*args, *function.args)
    if isinstance(function, (MethodType, BuiltinFunctionType)):
        return None if isinstance(function.__self__, ModuleType) else function.__self__, ()
    if type(function) is FunctionType:
        return None, ()
    wrapped = getattr(function, "__dict__", {}).get("__wrapped__")
    return (function, ()) if wrapped is None else _bound_values(wrapped)


class Call(StepState):
    __slots__ = ("_arguments", "_has_ended", "_notes", "decorated", "goes_on", "identity", "is_reused", "result")

    def __init__(self, decorated: Decorated, arguments: Row, identity: CallIdentity) -> None:
        super().__init__(decorated.log, decorated.name, dict(decorated.fields))
        self.decorated, self.identity, self._notes = decorated, identity, identity.notes
        self._notes.yields, self._notes.rerun = decorated.yields, decorated.rerun
        self._arguments = Frozen(arguments, Copier(MAX_ARGUMENT_ITEMS))
        self._set_field("args", self._arguments)
        self.note_for_resume(call="")  # `_cleaned` fills the notes in, once it is known what the row masks
        self.is_reused = self._has_ended = False
        self.result: Any = None
        #: Set this to keep the step open past its `with` block, for an awaitable that the function returned.
        self.goes_on = False

    @property
    def call_notes(self) -> Notes:
        return self._notes

    def _set_field(self, key: str, value: Frozen) -> None:
        self.frozen = {**(self.frozen or {}), key: value}
        self.fields[key] = value.value

    def look_up(self, resumer: "Resumer") -> None:
        is_to_run = False
        try:
            if self.decorated.rerun:
                resumer.check_that_it_can_run(self)
            elif found := resumer.reuse(self):
                self.is_reused, self.result, self._notes.returned = True, found[0], found[1].returned
            is_to_run = not self.is_reused
        finally:
            if not is_to_run:
                self.identity.close(has_run=False)

    def finish(self, result: Any) -> None:
        """Record what the function returned."""
        output = Frozen(result)
        self._notes.part_of = self.identity.place_of(result)
        try:
            packed = self.pack(output)
        except NotRestorable as error:
            packed = None
            self.block(str(error))
        self.finish_packed(output, packed)

    def pack(self, output: Frozen) -> Any:
        """The packed form of a result or a yielded item. None if its plain copy is all of it."""
        parts = {} if self.decorated.yields else self.identity.reading.parts
        try:
            if output.exact and not results.shares_parts(output.value, parts):
                return None
            packer = results.Packer(output.copy, parts)
            packed = Frozen(packer.pack(output.value))
            unlogged = Copier(describe=lambda _: None).copy(packer.unlogged)
        except NotRestorable:
            raise
        except Exception as error:
            raise NotRestorable(f"its result cannot be read ({type(error).__name__})") from None
        if not packed.exact:
            raise NotRestorable("its result is too large for a row, or holds text that is not valid Unicode")
        if self.recorder.cleaner.hides(unlogged):
            raise NotRestorable("its result holds a secret, which is not written to the log")
        return packed.copy

    def finish_packed(self, output: Frozen, packed: Any) -> None:
        self._set_field("output", output)
        self._notes.changed_inputs = self.identity.changed_inputs()
        for name in self._notes.changed_inputs:
            self._warn(f"it changes `{name}`")
        for name, cause in self.identity.reading.unread.items():
            self._warn(f"`{name}` holds a {cause}")
        if not self._notes.blocked:
            self._notes.packed, self._notes.check = packed, results.checksum(output.copy, packed)

    def block(self, cause: str) -> None:
        """Note why the result cannot be reused."""
        self._notes.blocked = self._notes.blocked or self.recorder.cleaner.value(cause)
        self._warn(cause)

    def restore(self, output: Any, notes: Notes) -> Any:
        """The result that an earlier row's output and notes stand for."""
        if notes.blocked:
            raise NotRestorable(notes.blocked)
        if notes.result:
            return format1.restore(self.decorated.function, self.decorated.yields, output, notes.result)
        if notes.check is not None and notes.check != results.checksum(output, notes.packed):
            raise NotRestorable("its row is damaged: the output is not the one that was written")
        if notes.check is not None and notes.yields != self.decorated.yields:
            raise NotRestorable("only one of it and this function is a generator")
        if notes.packed is None:
            return output
        if not self.decorated.yields:
            return results.unpack(notes.packed, output, self.identity.reading.parts, self._values_nearby)
        return [
            item if packed is None else results.unpack(packed, item, {}, self._values_nearby)
            for item, packed in zip(output, notes.packed)
        ]

    def _values_nearby(self) -> Iterator[Any]:
        yield from (variable.read() for variable in self.identity.variables.values())
        yield from self._arguments.value.values()
        yield from (part for parts in self.identity.reading.parts.values() for part in parts)
        yield getattr(self.decorated.function, "__annotations__", {}).get("return")

    def end(self, outcome: Row | None = None, ended_at: object = None) -> None:
        if self.goes_on:
            self.goes_on = False
        elif not self._has_ended:
            self._has_ended = True
            self.identity.close(has_run=True)
            super().end(outcome, ended_at)

    def notes_to_log(self, has_secret: bool) -> Row:
        """`has_secret` says whether the row masks something in the arguments."""
        notes = self._notes
        if has_secret or self.identity.hides_secret:
            notes = notes.rewritten(self.log.digest_key.keyed)
        logged: Row = msgspec.to_builtins(notes)
        return logged

    def _cleaned(self) -> tuple[str, Row]:
        name, row = super()._cleaned()
        notes = row[RESUME_KEY] | self.notes_to_log(has_secret=row.get("args") != self._arguments.copy)
        if "check" in notes and self.frozen and row.get("output") != self.frozen["output"].copy:
            del notes["check"]  # with it, or with the packed form, the log would give the secret away
            notes.pop("packed", None)
            notes.setdefault("blocked", _MASKED)
            if self._has_ended:
                self._warn(notes["blocked"])
        return name, {**row, RESUME_KEY: notes}

    def _warn(self, cause: str) -> None:
        if self.log.resumer is not None and not self.decorated.rerun:
            self.log.resumer.warn_once(
                (self.name, "blocked"),
                f"step {self.name!r} cannot be resumed: {cause}. "
                "Resuming past it will raise ResumeError, unless it is declared with rerun=True.",
            )
