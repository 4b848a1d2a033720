"""Reads what objects and functions hold, without running any of their code."""

import os
import sys
from collections import deque
from contextlib import suppress
from functools import cached_property, lru_cache
from struct import calcsize
from types import FunctionType, MemberDescriptorType, ModuleType
from typing import Any, NamedTuple

from runlane.record.resume.bytecode import Use, globals_in, uses_in

PLAIN_DATA = (str, int, float, type(None), tuple, list, dict, set, deque)
UNBOUND = object()  # a variable that has no value yet


def module_of(kind: Any) -> str:
    """The module of a class or function, which is the same in a program and in the workers that it spawns."""
    return "__main__" if kind.__module__ == "__mp_main__" else str(kind.__module__)


def full_name(kind: Any) -> str:
    return f"{module_of(kind)}:{kind.__qualname__}"


def is_recorders(kind: type) -> bool:
    """Whether a class is that of a logger, a step or a guard. Those are new in every attempt, and decide no result."""
    return str(kind.__module__).startswith("runlane.record.")


def is_library(module: str) -> bool:
    """Whether a module comes with Python or was installed, and so is not the user's own."""
    folders = str(getattr(sys.modules.get(module), "__file__", "")).split(os.sep)
    is_installed = module != "__main__" and not {"site-packages", "dist-packages"}.isdisjoint(folders)
    return is_installed or str(module).partition(".")[0] in sys.stdlib_module_names


def attributes(value: object) -> dict[str, Any]:
    """The attributes that an object stores, in its `__dict__` or in slots, less its cached properties."""
    slots, cached = _layout(type(value))  # type: ignore[arg-type]
    found = dict(object.__getattribute__(value, "__dict__")) if type(value).__dictoffset__ else {}
    for name in cached:
        found.pop(name, None)
    for slot in slots:
        with suppress(AttributeError):  # not assigned
            found[slot.__name__] = slot.__get__(value)
    return found


def has_only_attributes(kind: type) -> bool:
    """False for a class whose instances keep data in C, where `attributes` cannot see it."""
    pointers = len(_layout(kind)[0]) + (kind.__dictoffset__ > 0) + (kind.__weakrefoffset__ > 0)
    return kind is not object and kind.__basicsize__ <= object.__basicsize__ + pointers * calcsize("P")


@lru_cache(maxsize=1024)
def _layout(kind: type) -> tuple[list[MemberDescriptorType], list[str]]:
    """The slots of a class, and the names of its cached properties."""
    slots, cached = [], []
    for base in kind.__mro__:
        for name, member in vars(base).items():
            if type(member) is MemberDescriptorType and "__slots__" in vars(base):
                slots.append(member)
            elif issubclass(type(member), cached_property):
                cached.append(name)
    return slots, cached


def class_data(kind: type) -> dict[str, Any]:
    """The public class attributes that hold data, such as a default model's name."""
    if hasattr(kind, "__pydantic_fields__"):
        return {}
    return {
        name: value
        for base in reversed(kind.__mro__[:-1])
        for name, value in vars(base).items()
        if name[0] != "_" and type(value) in (str, int, float, bool, tuple, list, dict)
    }


def schema_of(kind: type) -> str:
    """The fields that a class declares, which decide a model's reply when the class is given as its format."""
    fields = vars(kind).get("__pydantic_fields__") or vars(kind).get("__dataclass_fields__") or {}
    return ",".join(f"{name} {getattr(one, 'description', '')}" for name, one in fields.items())


class Variable(NamedTuple):
    """A variable from outside a function that the function uses: one that it closes over, or a global."""

    name: str
    #: A closure's cell, or a module's namespace.
    holder: Any
    use: Use

    @property
    def is_global(self) -> bool:
        return type(self.holder) is dict

    @property
    def place(self) -> tuple[int, str]:
        """Equal for two functions that share the variable."""
        return id(self.holder), self.name

    def read(self) -> Any:
        if type(self.holder) is dict:
            return self.holder.get(self.name, UNBOUND)
        try:
            return self.holder.cell_contents
        except ValueError:
            return UNBOUND


def closed_over(function: FunctionType) -> list[Variable]:
    code = function.__code__
    cells, uses = zip(code.co_freevars, function.__closure__ or ()), uses_in(code)
    return [Variable(name, cell, uses.get(name, Use(is_read=True))) for name, cell in cells]


def globals_of(function: FunctionType) -> list[Variable]:
    """The globals that a function's code names, whether or not they exist yet."""
    uses = uses_in(function.__code__)
    return [Variable(name, function.__globals__, uses[name]) for name in globals_in(function.__code__)]


def is_data(value: Any) -> bool:
    return value is not UNBOUND and not issubclass(type(value), (ModuleType, type, FunctionType))


def without_recorder(function: Any) -> Any:
    """The user's own function, if this is the wrapper that `log.step` or `carry` put around it."""
    while type(function) is FunctionType and function.__globals__.get("__package__") == "runlane.record":
        if "__wrapped__" not in vars(function):
            break
        function = vars(function)["__wrapped__"]
    return function
