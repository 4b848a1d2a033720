"""Takes digests of outer variables, and tells what steps do to them from what the program does between steps."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from types import FunctionType
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

from runlane.record.resume import objects
from runlane.record.resume.digests import digest
from runlane.record.resume.fingerprint import SCALARS, Fingerprint
from runlane.record.resume.notes import UNREAD
from runlane.record.resume.objects import Variable
from runlane.record.resume.secret_check import SecretCheck

#: These values are read for every call, though the program passed none of them, so the limit is low.
MAX_ITEMS = 1000
_MAX_WATCHES = 10_000
_SALT = os.urandom(16).hex()
#: By id, the objects that steps have changed in this process. Lists and dicts allow no weak reference.
changed_objects: WeakValueDictionary[int, Any] = WeakValueDictionary()


class Sample(NamedTuple):
    """A variable's value at one moment."""

    value: Any
    digest: str
    can_change: bool = False
    #: The lists, dicts and objects that the value holds.
    parts: Sequence[Any] = ()
    #: The value is a library's client, connection, progress bar or the like, whose state is not the job's.
    is_tool: bool = False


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
    """One logger's view of the variables that its steps use."""

    def __init__(self, secrets: SecretCheck) -> None:
        self.secrets = secrets
        self._watches: dict[tuple[int, str], Watch] = {}
        self._scalars: dict[str, Sample] = {}  # the latest of each name

    def read(self, variable: Variable, value: Any) -> Sample:
        if value is objects.UNBOUND:
            value = None
        elif type(value) is FunctionType:  # whose own variables are read one by one
            value = value.__qualname__
        if type(value) not in SCALARS:
            return self._sample(variable.name, value)
        known = self._scalars.get(variable.name)
        if known is None or known.value is not value:
            known = self._scalars[variable.name] = self._sample(variable.name, value)
        return known

    def _sample(self, name: str, value: Any) -> Sample:
        reading = Fingerprint(MAX_ITEMS).add(name, value, is_logged=False)
        outline, detail = reading.texts[name]
        is_tool = bool(reading.unread or reading.credentials) and _is_library_object(type(value))
        if reading.unread:
            # What can be read of it still shows whether it varies. The salt keeps secrets in it from being guessed.
            found = UNREAD + digest(f"{_SALT} {id(value)} {outline} {detail}")
            return Sample(value, found, can_change=True, is_tool=is_tool)
        found = digest(f"{name} {outline} {detail}")
        if self.secrets.are_in(reading, name, found):
            found = self.secrets.key.keyed(found)
        return Sample(value, found, reading.can_change, reading.parts[name], is_tool)

    def begin(self, variable: Variable, now: str) -> Watch:
        """Note that a call begins while a variable's digest is `now`. Close the watch when that call ends."""
        if len(self._watches) > _MAX_WATCHES:
            self._watches = dict(list(self._watches.items())[_MAX_WATCHES // 2 :])  # the most recently used
        place = variable.place
        watch = self._watches[place] = self._watches.pop(place, Watch(now, now))
        if not watch.open_calls and now != watch.latest:
            watch.as_set = watch.latest = now
        watch.open_calls += 1
        return watch


def _is_library_object(kind: type) -> bool:
    is_built_in = kind.__module__ == "builtins" or issubclass(kind, objects.PLAIN_DATA)
    return not is_built_in and objects.is_library(kind.__module__)
