"""Decides whether a job can do without what its reused steps did to outer variables."""

from itertools import chain
from typing import Any, NamedTuple

from runlane.record.resume.attempts import EarlierStep
from runlane.record.resume.identity import CallIdentity
from runlane.record.resume.notes import Notes
from runlane.record.resume.objects import Variable
from runlane.record.resume.watcher import changed_objects


class _Loss(NamedTuple):
    step: EarlierStep
    # These two are kept so that no other object gets their ids.
    variable: Variable
    value: Any


class LostChanges:
    """A step that only notes its calls in a variable can be reused, as long as no step that runs looks at them."""

    def __init__(self, steps: list[EarlierStep]) -> None:
        self._left_by_steps = {found for step in steps for found in step.notes.changed.values()}
        self._changed_before = changed_objects.copy()
        self._by_place: dict[tuple[int, str], _Loss] = {}
        self._by_value: dict[int, _Loss] = {}

    def leave_out(self, call: CallIdentity, notes: Notes, earlier: EarlierStep) -> list[str]:
        """Note that `earlier` answers a call. Gives the variables whose changes cannot be left out."""
        needed = []
        for name, after in earlier.notes.changed.items():
            variable = call.variables.get(name)
            if not after or variable is None or self._still_holds(variable, name, notes, earlier.notes):
                continue
            if name in earlier.notes.changed_state:
                needed.append(name)
            loss = self._by_place[variable.place] = _Loss(earlier, variable, variable.read())
            self._by_value[id(loss.value)] = loss
        return needed

    def seen_by(self, call: CallIdentity) -> tuple[EarlierStep, str] | None:
        """A reused step and the variable that it changed, if a call is given that variable or reads it."""
        if not self._by_place:
            return None
        read = {name: one for name, one in call.variables.items() if one.use.is_read}
        parts = chain(*call.reading.parts.values(), *(one.parts for name, one in call.samples.items() if name in read))
        losses = chain(
            (self._by_place.get(one.place) for one in read.values()), map(self._by_value.get, map(id, parts))
        )
        return next(((loss.step, loss.variable.name) for loss in losses if loss), None)

    def _still_holds(self, variable: Variable, name: str, now: Notes, then: Notes) -> bool:
        """Whether a variable kept its value from an earlier attempt, as when both run in one process."""
        began_as = now.variable_as_set(name)
        if began_as in (then.variables[name], then.variable_as_set(name)):
            return False
        return began_as in self._left_by_steps or id(variable.read()) in self._changed_before
