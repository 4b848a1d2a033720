"""Which step is the parent of the next one.

A context variable follows threads and asyncio tasks. It does not follow generators, which share their consumer's
context: a step opened in one would adopt the consumer's steps while it is paused. So such a step remembers its
generator's frame, and counts only while that frame runs.
"""

import sys
from collections.abc import Callable
from contextvars import ContextVar
from functools import lru_cache, wraps
from inspect import CO_ASYNC_GENERATOR, CO_GENERATOR, iscoroutinefunction
from types import CodeType, FrameType
from typing import Any, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., Any])

GENERATOR_FLAGS = CO_GENERATOR | CO_ASYNC_GENERATOR
ENTERING = frozenset(("__enter__", "__aenter__", "enter_context", "enter_async_context"))


class Nested:
    """A step's place among the others."""

    __slots__ = ("_frame", "_outer", "_parent", "_scope", "_span_id")

    _span_id: str
    _parent: "Nested | None"
    _outer: "Nested | None"  # what was current before it, and is again after it
    _frame: FrameType | None  # the generator that it was opened in
    _scope: str  # for resume: stands for its name and arguments, and those of its parents


current: ContextVar[Nested | None] = ContextVar("runlane_step", default=None)
in_generators: dict[FrameType, list[Nested]] = {}


def carry(function: Function) -> Function:
    """Wrap `function` so that its steps nest under the step that is open now, whichever thread runs it."""
    parent = find_parent()[1]
    if parent is not None and parent._frame is not None:
        # A copy that belongs to no generator, and so holds while that one is paused.
        original, parent = parent, Nested()
        parent._span_id, parent._scope, parent._parent = original._span_id, original._scope, original
        parent._frame = parent._outer = None

    @wraps(function)
    def carried(*args: Any, **kwargs: Any) -> Any:
        token = current.set(parent)
        try:
            return function(*args, **kwargs)
        finally:
            current.reset(token)

    @wraps(function)
    async def carried_coroutine(*args: Any, **kwargs: Any) -> Any:
        token = current.set(parent)
        try:
            return await function(*args, **kwargs)
        finally:
            current.reset(token)

    return cast(Function, carried_coroutine if iscoroutinefunction(function) else carried)


def find_parent() -> tuple[Nested | None, Nested | None]:
    """The innermost step of this context, and the parent for a new step. Only generators make them differ."""
    outer = current.get()
    while outer is not None and outer._frame is not None and not _is_at_work(outer):
        outer = outer._outer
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
    assert step._frame is not None
    steps = in_generators[step._frame]
    steps.remove(step)
    if not steps:
        del in_generators[step._frame]


def _descends(step: Nested | None, ancestor: Nested) -> bool:
    while step is not None and step is not ancestor:
        step = step._parent
    return step is ancestor


def _is_at_work(step: Nested) -> bool:
    frame = step._frame
    assert frame is not None
    if step not in in_generators.get(frame, ()):
        return False
    if frame.f_back is not None:
        return True
    if frame.f_lasti not in _await_offsets(frame.f_code):
        return False
    # The generator awaits something, and this is another task or thread. If nobody waits for this task, it is
    # not what the generator awaits: the consumer started it in the background.
    try:
        task = sys.modules["asyncio"].current_task()
    except (KeyError, RuntimeError):
        return True
    return bool(getattr(task, "_callbacks", True))


@lru_cache(maxsize=256)
def _await_offsets(code: CodeType) -> frozenset[int]:
    """Where a frame stands while it awaits, as opposed to having yielded."""
    from dis import get_instructions

    if not code.co_flags & CO_ASYNC_GENERATOR:
        return frozenset()
    return frozenset(
        offset
        for op in get_instructions(code)
        if op.opname == "YIELD_FROM" or (op.opname == "RESUME" and (op.arg or 0) & 3 == 3)
        for offset in (op.offset - 2, op.offset)
    )
