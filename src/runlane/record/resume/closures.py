"""The values that a step's function takes from around it: those that it closes over, and the globals that it uses."""

from collections.abc import Collection
from functools import partial
from types import FunctionType, MethodType
from typing import Any

from runlane.record.resume import objects
from runlane.record.resume.bytecode import body_of
from runlane.record.resume.digests import digest
from runlane.record.resume.objects import Variable


class Surroundings:
    """A callable's code and outer variables.

    The functions that it closes over count as its own code, and so do the steps that it calls. Of the other functions
    that it calls in its module, only the plain data counts: their objects are mostly tools.
    """

    def __init__(self, function: Any, ignored: Collection[str]) -> None:
        #: By name. Those of a function that it calls are named like `helper.history`.
        self.variables: dict[str, Variable] = {}
        #: Every name that the functions take from around them, ignored or not.
        self.names: set[str] = set()
        self._ignored = ignored
        self._bodies: list[str] = []
        self._seen: set[FunctionType] = set()
        self._kinds: list[tuple[Variable, Any]] = []
        self._add(function, "", is_own=True)
        #: A digest of the code.
        self.code = digest("".join(self._bodies))

    def are_current(self) -> bool:
        """False once a variable holds another function, or a value of another type."""
        return all(_kind_of(variable.read()) is kind for variable, kind in self._kinds)

    def _add(self, function: Any, prefix: str, is_own: bool) -> None:
        function = plain_function(function)
        if type(function) is not FunctionType:
            self._bodies.append(str(getattr(function, "__qualname__", "")))
            return
        if function in self._seen:
            return
        self._seen.add(function)
        self._bodies += (function.__qualname__, body_of(function.__code__))
        for variable in (*objects.closed_over(function), *objects.globals_of(function)):
            name, value = variable.name, variable.read()
            self.names.add(name)
            if name in self._ignored:
                continue
            self._kinds.append((variable, _kind_of(value)))
            if _counts(variable, value, is_own):
                self.variables[prefix + name] = variable
            if type(value) is FunctionType:
                if not variable.is_global or objects.without_recorder(value) is not value:
                    self._add(value, f"{prefix}{name}.", is_own)
                elif value.__globals__ is function.__globals__ and not objects.is_library(value.__module__):
                    self._add(value, f"{prefix}{name}.", is_own=False)


def _counts(variable: Variable, value: Any, is_own: bool) -> bool:
    if not is_own:
        return issubclass(type(value), objects.PLAIN_DATA)
    if variable.is_global and issubclass(type(value), type):  # such as a class of settings
        return not objects.is_library(value.__module__) and bool(objects.class_data(value))
    return not objects.is_recorders(type(value)) and (objects.is_data(value) or not variable.is_global)


def _kind_of(value: Any) -> Any:
    return value if type(value) is FunctionType or value is objects.UNBOUND else type(value)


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
