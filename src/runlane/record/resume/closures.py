"""The values that a step's function takes from around it: those that it closes over, and the globals that it uses."""

import os
from collections.abc import Collection
from dataclasses import dataclass
from functools import partial
from types import FunctionType, MethodType
from typing import Any

from runlane.record.resume import objects
from runlane.record.resume.digests import digest
from runlane.record.resume.fingerprint import SCALARS, Fingerprint
from runlane.record.resume.objects import Variable
from runlane.record.resume.secret_check import SecretCheck

#: These values are read for every call, though the program passed none of them, so the limit is low.
MAX_ITEMS = 1000
#: Stands among the variables for the function itself, since two functions can share a step's name.
CODE = "<code>"
#: Stands among the variables for what the call's SDK clients log in with, which may be renewed between attempts.
CREDENTIALS = "<credentials>"
#: Starts the digest of a value that could not be read in full. Such a digest holds only within one process.
UNREAD = "?"
_MAX_WATCHES = 10_000
_SALT = os.urandom(16).hex()


def code_and_variables(function: Any, ignored: Collection[str]) -> tuple[str, dict[str, Variable]]:
    """A digest of a callable's code, and its variables by name. The functions that it closes over count as its own."""
    bodies, variables = [], {}
    waiting, seen = [("", function)], set()
    while waiting:
        prefix, function = waiting.pop()
        function = plain_function(function)
        if type(function) is not FunctionType:
            bodies.append(str(getattr(function, "__qualname__", "")))
        elif function not in seen:
            seen.add(function)
            bodies += (function.__qualname__, objects.body_of(function.__code__))
            for variable in (*objects.closed_over(function), *objects.global_data(function)):
                kind = type(value := variable.read())
                if variable.name in ignored or objects.is_recorders(kind):
                    continue
                variables[prefix + variable.name] = variable
                if kind is FunctionType:
                    waiting.append((f"{prefix}{variable.name}.", value))
    return digest("".join(bodies)), variables


def plain_function(function: Any) -> Any:
    """The Python function that does a callable's work, or the callable itself if it has none."""
    function = objects.without_recorder(function)
    if isinstance(function, partial):
        return plain_function(function.func)
    if isinstance(function, MethodType):
        return plain_function(function.__func__)
    if type(function) is FunctionType:
        return function
    if "__wrapped__" in getattr(function, "__dict__", ()):
        return plain_function(function.__wrapped__)
    return call if type(call := type(function).__call__) is FunctionType else function


@dataclass(slots=True)
class Watch:
    """A variable that steps may change."""

    #: The digest of its value as the program last set it. What steps did to it since does not count.
    as_set: str
    latest: str
    open_calls: int = 0

    def close(self, now: str) -> None:
        self.latest = now
        self.open_calls -= 1


class VariableWatcher:
    """Tells what steps do to variables, as when they append to a list, from what the program does between steps."""

    def __init__(self, secrets: SecretCheck) -> None:
        self.secrets = secrets
        self._watches: dict[tuple[int, str], Watch] = {}
        self._scalars: dict[str, tuple[Any, str]] = {}  # by name, the latest value and its digest

    def read(self, variable: Variable) -> tuple[str, bool]:
        """The digest of a variable's value, and whether a call can change that value."""
        value = variable.read()
        if value is objects.UNBOUND:
            value = None
        elif type(value) is FunctionType:  # whose own variables are read one by one
            value = value.__qualname__
        if type(value) in SCALARS:
            known = self._scalars.get(variable.name)
            if known is None or known[0] is not value:
                known = self._scalars[variable.name] = value, self._digest(variable, value)[0]
            return known[1], variable.is_assigned
        return self._digest(variable, value)

    def _digest(self, variable: Variable, value: Any) -> tuple[str, bool]:
        reading = Fingerprint(MAX_ITEMS).add(variable.name, value, is_logged=False)
        outline, detail = reading.texts[variable.name]
        if reading.unread:
            # What can be read of it still shows whether it varies. The salt keeps secrets in it from being guessed.
            size = len(value) if type(value) in (list, dict, set, str) else 0
            return UNREAD + digest(f"{_SALT} {id(value)} {size} {outline} {detail}"), True
        found = digest(f"{variable.name} {outline} {detail}")
        if self.secrets.are_in(reading, variable.name, found):
            found = self.secrets.key.keyed(found)
        return found, reading.can_change or variable.is_assigned

    def begin(self, variable: Variable, now: str) -> Watch:
        """Note that a call begins while a variable's digest is `now`. Close the watch when that call ends."""
        if len(self._watches) > _MAX_WATCHES:
            self._watches = dict(list(self._watches.items())[_MAX_WATCHES // 2 :])  # the most recently used
        place = id(variable.holder), variable.name
        watch = self._watches[place] = self._watches.pop(place, Watch(now, now))
        if not watch.open_calls and now != watch.latest:
            watch.as_set = watch.latest = now
        watch.open_calls += 1
        return watch
