"""Reads what objects and functions hold, without running any of their code."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property, lru_cache
from struct import calcsize
from types import CodeType, FunctionType, MemberDescriptorType, ModuleType
from typing import Any, NamedTuple

from runlane.record.resume.digests import digest

UNBOUND = object()  # a variable that has no value yet


def module_of(kind: Any) -> str:
    """The module of a class or function, which is the same in a program and in the workers that it spawns."""
    return "__main__" if kind.__module__ == "__mp_main__" else str(kind.__module__)


def full_name(kind: Any) -> str:
    return f"{module_of(kind)}:{kind.__qualname__}"


def is_recorders(kind: type) -> bool:
    """Whether a class is that of a logger, a step or a guard. Those are new in every attempt, and decide no result."""
    return str(kind.__module__).startswith("runlane.record.")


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


class Variable(NamedTuple):
    """A variable from outside a function that the function uses: one that it closes over, or a global."""

    name: str
    #: A closure's cell, or a module's namespace.
    holder: Any
    #: Whether the function gives the variable a new value.
    is_assigned: bool

    def read(self) -> Any:
        if type(self.holder) is dict:
            return self.holder.get(self.name, UNBOUND)
        try:
            return self.holder.cell_contents
        except ValueError:
            return UNBOUND


def closed_over(function: FunctionType) -> list[Variable]:
    cells = zip(function.__code__.co_freevars, function.__closure__ or ())
    return [Variable(name, cell, name in _names_in(function.__code__)[1]) for name, cell in cells]


def global_data(function: FunctionType) -> list[Variable]:
    """The globals that a function uses, other than modules, classes and functions."""
    used, assigned = _names_in(function.__code__)
    space = function.__globals__
    return [
        Variable(name, space, name in assigned)
        for name in used
        if name in space and not issubclass(type(space[name]), (ModuleType, type, FunctionType))
    ]


def outer_names(function: FunctionType) -> list[str]:
    return [*function.__code__.co_freevars, *_names_in(function.__code__)[0]]


def without_recorder(function: Any) -> Any:
    """The user's own function, if this is the wrapper that `log.step` or `carry` put around it."""
    while type(function) is FunctionType and function.__globals__.get("__package__") == "runlane.record":
        if "__wrapped__" not in vars(function):
            break
        function = vars(function)["__wrapped__"]
    return function


@lru_cache(maxsize=1024)
def body_of(code: CodeType) -> str:
    """A digest of a function's code, which stays the same when only its line numbers move."""
    return digest(repr([(one.co_code, one.co_names, list(map(_constant, one.co_consts))) for one in _nested(code)]))


def _constant(value: Any) -> str:
    if type(value) is frozenset:  # whose order differs from process to process
        return repr(sorted(map(repr, value)))
    return "code" if type(value) is CodeType else hex(value) if type(value) is int else repr(value)


@lru_cache(maxsize=1024)
def _names_in(code: CodeType) -> tuple[list[str], set[str]]:
    """The globals that some code uses, and the outer variables that it assigns."""
    from dis import get_instructions

    steps = [step for one in _nested(code) for step in get_instructions(one)]
    used = {step.argval for step in steps if step.opname in ("LOAD_GLOBAL", "STORE_GLOBAL")}
    return sorted(used), {step.argval for step in steps if step.opname in ("STORE_DEREF", "STORE_GLOBAL")}


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if type(constant) is CodeType:
            yield from _nested(constant)
