"""`@log.step(name)` for functions, coroutines and both kinds of generator."""

import inspect
import sys
from collections import deque
from collections.abc import AsyncGenerator, Awaitable, Callable, Generator
from functools import wraps
from typing import TYPE_CHECKING, Any, cast

from runlane.record.awaitables import as_first_returned, follow, is_pending
from runlane.record.call import Call, Decorated
from runlane.record.context import Function, Nested, current, find_parent
from runlane.record.fields import Frozen
from runlane.record.open_steps import Row
from runlane.record.resume.errors import NotRestorable

if TYPE_CHECKING:
    from runlane.record.logger import LoggerState

MAX_YIELDS = 10_000  # an endless generator must not fill the memory

Wrapped = Callable[..., Any]


def decorate(function: Function, log: "LoggerState", name: str, fields: Row) -> Function:
    if isinstance(function, (staticmethod, classmethod)):
        return cast(Function, type(function)(decorate(function.__func__, log, name, fields)))
    if inspect.isasyncgenfunction(function):
        wrap = _async_generator
    elif inspect.isgeneratorfunction(function):
        wrap = _generator
    elif inspect.iscoroutinefunction(function) or inspect.iscoroutinefunction(type(function).__call__):
        wrap = _coroutine
    else:
        wrap = _function
    decorated = Decorated(function, log, name, fields, yields=wrap in (_generator, _async_generator))
    return cast(Function, wraps(function)(wrap(function, decorated)))


def _function(function: Wrapped, decorated: Decorated) -> Wrapped:
    def logged(*args: Any, **kwargs: Any) -> Any:
        call = decorated.prepare(args, kwargs)
        if call.is_reused:
            return as_first_returned(call)
        with call:
            result = function(*args, **kwargs)
            if not is_pending(result):
                call.finish(result)
                return result
            call.goes_on = True
        return follow(call, result)

    return logged


def _coroutine(function: Wrapped, decorated: Decorated) -> Wrapped:
    async def logged(*args: Any, **kwargs: Any) -> Any:
        call = decorated.prepare(args, kwargs)
        if call.is_reused:
            return call.result
        with call:
            result = await function(*args, **kwargs)
            call.finish(result)
        return result

    return logged


class _Iteration:
    """A generator's step, which is the current one only inside `with`: while the generator has control."""

    def __init__(self, step: Call) -> None:
        self._step = step
        self._inside: Nested | None = step
        self._yielded: list[Any] = []
        self._packed: list[Any] = []
        self._last: deque[Any] = deque(maxlen=3)  # a model's stream ends with its usage
        self._obstacle = ""
        self._count = 0
        self.two_way = False
        step.pausable = True
        step.begin_under(find_parent()[1])

    def __enter__(self) -> None:
        self._outside = current.get()
        current.set(self._inside)

    def __exit__(self, *error: object) -> None:
        self._inside = current.get()
        current.set(self._outside)

    def add(self, item: Any) -> None:
        self._count += 1
        if self._count <= MAX_YIELDS:
            frozen = Frozen(item)  # now, since a stream may go on changing what it has yielded
            self._yielded.append(frozen.copy)
            try:
                self._packed.append(None if self._obstacle else self._step.pack(frozen))
            except NotRestorable as error:
                self._obstacle = str(error)
        else:
            self._last.append(item)

    def end(self, error: BaseException | None) -> None:
        step = self._step
        if error is None and not self.two_way and self._count <= MAX_YIELDS:
            output = Frozen(self._yielded)
            if self._obstacle or not output.exact:
                step.block(self._obstacle or "what it yielded is too large for a row")
            step.finish_packed(output, self._packed if any(one is not None for one in self._packed) else None)
        else:
            step.fields["output"] = self._yielded
            if self._count > MAX_YIELDS:
                step.fields["items_yielded"] = self._count
                step.fields["last_items"] = list(self._last)
            if error is None:
                cause = "takes or returns values" if self.two_way else f"yields more than {MAX_YIELDS:,} items"
                step.block(f"it is a generator that {cause}")
        step.end(None if error is None else step.outcome(error))


def _generator(function: Wrapped, decorated: Decorated) -> Wrapped:
    def logged(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
        call = decorated.prepare(args, kwargs)
        if call.is_reused:
            yield from call.result
            return None
        inner = function(*args, **kwargs)
        iteration = _Iteration(call)
        advance, value = inner.send, None
        while True:
            try:
                with iteration:
                    item = advance(value)
            except StopIteration as stop:
                iteration.two_way |= stop.value is not None
                iteration.end(value if isinstance(value, GeneratorExit) else None)
                return stop.value
            except BaseException as error:
                iteration.end(error)
                raise
            iteration.add(item)
            try:
                advance, value = inner.send, (yield item)
            except BaseException as error:
                advance, value = inner.throw, error
            iteration.two_way |= value is not None

    return logged


def _start_untracked(generator: AsyncGenerator[Any, Any]) -> Awaitable[Any]:
    """Its wrapper closes it. An event loop that knew of it would close it too, at the same time, and fail."""
    hooks = sys.get_asyncgen_hooks()
    sys.set_asyncgen_hooks(firstiter=None, finalizer=lambda _: None)
    try:
        return generator.asend(None)
    finally:
        sys.set_asyncgen_hooks(*hooks)


def _async_generator(function: Wrapped, decorated: Decorated) -> Wrapped:
    async def logged(*args: Any, **kwargs: Any) -> AsyncGenerator[Any, Any]:
        call = decorated.prepare(args, kwargs)
        if call.is_reused:
            for item in call.result:
                yield item
            return
        inner = function(*args, **kwargs)
        iteration = _Iteration(call)
        resumption, value = _start_untracked(inner), None
        while True:
            try:
                with iteration:
                    item = await resumption
            except StopAsyncIteration:
                iteration.end(value if isinstance(value, GeneratorExit) else None)
                return
            except BaseException as error:
                iteration.end(error)
                raise
            iteration.add(item)
            try:
                value = yield item
                resumption = inner.asend(value)
            except BaseException as error:
                resumption, value = inner.athrow(error), error
            iteration.two_way |= value is not None

    return logged
