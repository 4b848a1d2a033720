"""What tells one call of a decorated function from another, and what the call changed."""

from collections.abc import Collection
from types import FunctionType
from typing import Any, NamedTuple

from runlane.record.resume.closures import CODE, CREDENTIALS, VariableWatcher, Watch, code_and_variables
from runlane.record.resume.digests import digest
from runlane.record.resume.fingerprint import Fingerprint
from runlane.record.resume.notes import KEYWORD, PARTIAL, RECEIVER, VERSION, Notes
from runlane.record.resume.objects import Variable


class CallInputs(NamedTuple):
    """All that a call is given."""

    arguments: dict[str, Any]
    #: The name of the function's `**` parameter, if it has one.
    rest: str | None
    keywords: dict[str, Any]
    partial_args: tuple[Any, ...]
    #: The object that a method is called on, or None.
    receiver: Any
    ignored_attributes: Collection[str]

    def read(self) -> Fingerprint:
        reading = Fingerprint()
        for name in sorted(self.arguments):
            (reading.add_keywords if name == self.rest else reading.add)(name, self.arguments[name])
        for name in sorted(self.keywords):
            reading.add(KEYWORD + name, self.keywords[name], is_logged=False)
        if self.partial_args:
            reading.add(PARTIAL, self.partial_args, is_logged=False)
        if self.receiver is not None:
            reading.add(RECEIVER, self.receiver, is_logged=False, without=self.ignored_attributes)
        return reading


class CallIdentity:
    """Made as a call begins. Call `close` when it ends, or when it is not made after all."""

    def __init__(self, function: Any, inputs: CallInputs, ignored: Collection[str], watcher: VariableWatcher) -> None:
        self._inputs, self._watcher = inputs, watcher
        self.reading = reading = inputs.read()
        code, self.variables = code_and_variables(function, ignored)
        self.notes = notes = Notes(VERSION, variables={CODE: code})
        texts = reading.texts
        entries = sorted([f"{len(name)}'{name}:{texts[name][0]}" for name in inputs.arguments])
        #: The outline of the arguments alone, as log format 1 has it.
        self.arguments_digest = digest(f"dict({','.join(entries)})")
        notes.given = {name: reading.digests(name) for name in texts}
        others = [(name, found) for name, found in notes.given.items() if name not in inputs.arguments or " " in found]
        notes.call = digest(repr((self.arguments_digest, others))) if others else self.arguments_digest
        if reading.credentials:
            notes.variables[CREDENTIALS] = watcher.secrets.key.keyed(digest(repr(reading.credentials)))
        #: Whether a digest covers a secret that the row does not show.
        self.hides_secret = reading.may_hide_secret and any(
            watcher.secrets.are_in(reading, *item) for item in notes.given.items()
        )
        self._watches: list[tuple[str, Variable, Watch]] = []
        for name, variable in self.variables.items():
            notes.variables[name], can_change = watcher.read(variable)
            if can_change:
                watch = watcher.begin(variable, notes.variables[name])
                self._watches.append((name, variable, watch))
                if watch.as_set != notes.variables[name]:
                    notes.as_set[name] = watch.as_set

    @property
    def closes_over_data(self) -> bool:
        return any(type(one.holder) is not dict and not _is_code(one.read()) for one in self.variables.values())

    @property
    def uses_global_data(self) -> bool:
        return any(type(one.holder) is dict for one in self.variables.values())

    def changed_inputs(self) -> list[str]:
        """The names of the inputs that are no longer as they were when the call began."""
        if not self.reading.can_change:
            return []
        after = self._inputs.read().texts
        return [name for name, before in self.reading.texts.items() if after[name] != before]

    def close(self, has_run: bool) -> None:
        watches, self._watches = self._watches, []
        for name, variable, watch in watches:
            now = self._watcher.read(variable)[0] if has_run else watch.latest
            watch.close(now)
            if has_run and now != self.notes.variables[name]:
                self.notes.changed.append(name)


def _is_code(value: Any) -> bool:
    return issubclass(type(value), (FunctionType, type))
