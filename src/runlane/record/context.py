"""Which step is the parent of the next one.

A context variable follows threads and asyncio tasks. It does not follow generators, which share their consumer's
context: a step opened in one would adopt the consumer's steps while it is paused. So such a step remembers its
generator's frame, and counts only while that frame runs.
"""

import sys
from collections.abc import Callable
from contextvars import ContextVar
from functools import update_wrapper, wraps
from inspect import CO_ASYNC_GENERATOR, CO_GENERATOR, iscoroutinefunction
from types import FrameType, MethodType
from typing import Any, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., Any])

GENERATOR_FLAGS = CO_GENERATOR | CO_ASYNC_GENERATOR
ENTERING = frozenset(("__enter__", "__aenter__", "enter_context", "enter_async_context"))


class Nested:
    """A step's place among the others."""

    __slots__ = ("frame", "outer", "parent", "scope", "span_id")

    span_id: str
    parent: "Nested | None"
    outer: "Nested | None"  # what was current before it, and is again after it
    frame: FrameType | None  # the generator that it was opened in
    scope: str  # for resume: stands for its name and arguments, and those of its parents


current: ContextVar[Nested | None] = ContextVar("runlane_step", default=None)
# Bound once: Python would otherwise make a method object at each call from another module.
get_current, set_current = current.get, current.set
in_generators: dict[FrameType, list[Nested]] = {}


def carry(function: Function) -> Function:
    """Wrap `function` so that its steps nest under the step that is open now, whichever thread or process runs it."""
    parent = find_parent()[1]
    if parent is not None and parent.frame is not None:
        parent = _stand_in(parent, parent)  # it holds while the generator is paused

    @wraps(function)
    async def carried_coroutine(*args: Any, **kwargs: Any) -> Any:
        token = current.set(parent)
        try:
            return await function(*args, **kwargs)
        finally:
            current.reset(token)

    return cast(Function, carried_coroutine if iscoroutinefunction(function) else _Carried(function, parent))


class _Carried:
    """A function with the parent of its steps. Unlike a closure, it can be pickled for a process pool."""

    def __init__(self, function: Callable[..., Any], parent: Nested | None) -> None:
        update_wrapper(self, function)
        self._function, self._parent = function, parent

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        token = current.set(self._parent)
        try:
            return self._function(*args, **kwargs)
        finally:
            current.reset(token)

    def __get__(self, instance: object, owner: object = None) -> Any:
        return self if instance is None else MethodType(self, instance)

    def __reduce__(self) -> tuple[Any, ...]:
        return _Carried, (self._function, self._parent and _stand_in(self._parent, None))


def _stand_in(step: Nested, parent: Nested | None) -> Nested:
    """A bare copy of a step's place, which belongs to no generator and to no logger."""
    copy = Nested()
    copy.span_id, copy.scope, copy.parent = step.span_id, step.scope, parent
    copy.frame = copy.outer = None
    return copy


def find_parent() -> tuple[Nested | None, Nested | None]:
    """The innermost step of this context, and the parent for a new step. Only generators make them differ."""
    outer = current.get()
    while outer is not None and outer.frame is not None and not _is_at_work(outer):
        outer = outer.outer
    frame: FrameType | None = sys._getframe(1) if in_generators else None
    while frame is not None:
        if steps := in_generators.get(frame):
            return outer, outer if _descends(outer, steps[-1]) else steps[-1]
        frame = frame.f_back
    return outer, outer


def owning_generator(frame: FrameType | None) -> FrameType | None:
    """The generator whose `with` statement this is, seen through context managers that wrap the step."""
    while frame is not None:
        caller = frame.f_back
        is_generator = frame.f_code.co_flags & GENERATOR_FLAGS
        if frame.f_code.co_name not in ENTERING:
            if not is_generator:
                return None
            if caller is None or caller.f_code.co_name not in ENTERING:  # else it is a @contextmanager
                return frame
        frame = caller
    return None


def leave_generator(step: Nested) -> None:
    assert step.frame is not None
    steps = in_generators[step.frame]
    steps.remove(step)
    if not steps:
        del in_generators[step.frame]


def _descends(step: Nested | None, ancestor: Nested) -> bool:
    while step is not None and step is not ancestor:
        step = step.parent
    return step is ancestor


def _is_at_work(step: Nested) -> bool:
    """Whether a generator's step is open and the generator is running. Only a running frame has a caller."""
    assert step.frame is not None
    return step.frame.f_back is not None and step in in_generators.get(step.frame, ())
