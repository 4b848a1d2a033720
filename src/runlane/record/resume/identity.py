"""What tells one call of a decorated function from another, and what the call changed."""

from collections.abc import Collection
from typing import Any, NamedTuple

from runlane.record.resume.closures import Surroundings
from runlane.record.resume.digests import digest
from runlane.record.resume.fingerprint import Fingerprint
from runlane.record.resume.notes import CODE, CREDENTIALS, KEYWORD, PARTIAL, RECEIVER, VERSION, Notes
from runlane.record.resume.watcher import Sample, VariableWatcher, Watch, changed_objects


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

    def __init__(self, inputs: CallInputs, surroundings: Surroundings, watcher: VariableWatcher) -> None:
        self._inputs, self._watcher = inputs, watcher
        self.reading = reading = inputs.read()
        self.variables = surroundings.variables
        self.notes = notes = Notes(VERSION, variables={CODE: surroundings.code})
        texts = reading.texts
        entries = sorted([f"{len(name)}'{name}:{texts[name][0]}" for name in inputs.arguments])
        #: The outline of the arguments alone, as log format 1 has it.
        self.arguments_digest = digest(f"dict({','.join(entries)})")
        notes.given = {name: reading.digests(name) for name in texts}
        others = [(name, found) for name, found in notes.given.items() if name not in inputs.arguments or " " in found]
        notes.call = digest(repr((self.arguments_digest, others))) if others else self.arguments_digest
        if reading.key_orders:
            notes.order = digest(repr(reading.key_orders))
        if reading.credentials:
            notes.variables[CREDENTIALS] = watcher.secrets.key.keyed(digest(repr(reading.credentials)))
        #: Whether a digest covers a secret that the row does not show.
        self.hides_secret = reading.may_hide_secret and any(
            watcher.secrets.are_in(reading, *item) for item in notes.given.items()
        )
        #: The variables that the call may change, as they were when it began.
        self.samples: dict[str, Sample] = {}
        self._watches: dict[str, Watch] = {}
        for name, variable in self.variables.items():
            sample = watcher.read(variable, variable.read())
            notes.variables[name] = sample.digest
            if sample.can_change or variable.use.is_assigned:
                self.samples[name] = sample
                watch = self._watches[name] = watcher.begin(variable, sample.digest)
                if watch.as_set != sample.digest:
                    notes.as_set[name] = watch.as_set

    def place_of(self, result: Any) -> tuple[str, int] | None:
        """The variable that a result is a part of, and its place among that one's parts."""
        for name, sample in self.samples.items():
            for number, part in enumerate(sample.parts):
                if part is result:
                    return name, number
        return None

    def changed_inputs(self) -> list[str]:
        """The names of the inputs that are no longer as they were when the call began."""
        if not self.reading.can_change:
            return []
        after = self._inputs.read().texts
        return [name for name, before in self.reading.texts.items() if after[name] != before]

    def close(self, has_run: bool) -> None:
        watches, self._watches = self._watches, {}
        for name, watch in watches.items():
            if not has_run:
                watch.close(watch.latest)
                continue
            variable, before = self.variables[name], self.samples[name]
            # If the step does not assign the variable, a new value in it is the doing of code that ran meanwhile.
            after = self._watcher.read(variable, variable.read() if variable.use.is_assigned else before.value)
            watch.close(after.digest)
            if after.digest != before.digest:
                self.notes.changed[name] = "" if after.is_tool else after.digest
                if not (after.is_tool or variable.use.only_notes_calls):
                    self.notes.changed_state.append(name)
                if type(after.value).__weakrefoffset__:
                    changed_objects[id(after.value)] = after.value
