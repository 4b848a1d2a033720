"""Keeps a step open until the awaitable that its function returned has an outcome."""

import sys
from collections.abc import Awaitable, Generator
from inspect import isawaitable
from types import CoroutineType, GeneratorType
from typing import Any
from weakref import finalize

from runlane.record.call import Call
from runlane.record.context import current

_USED_IN_OTHER_WAYS = ("__call__", "__enter__", "__getitem__", "__iter__", "__len__")


def is_pending(result: Any) -> bool:
    """Whether a function's result is work that is still to be awaited."""
    kind = type(result)
    if kind is GeneratorType:
        return isawaitable(result)
    if not hasattr(kind, "__await__"):
        return False
    # Some clients and containers can be awaited as well, but are results in their own right.
    return _is_future(kind) or not any(name in vars(base) for base in kind.__mro__ for name in _USED_IN_OTHER_WAYS)


def follow(call: Call, pending: Any) -> Any:
    """What to return in place of an awaitable, so that its outcome ends the call's step."""
    call.pausable = True
    if _is_future(type(pending)):
        call.call_notes.returned = "future"
        if pending.done():
            _end_with_future(call, pending)
        else:
            pending.add_done_callback(lambda future: _end_with_future(call, future))
        return pending
    call.call_notes.returned = "awaitable"
    if type(pending) in (CoroutineType, GeneratorType):
        followed: Any = _awaited(call, pending)
        finalize(followed, _abandon, call, pending).atexit = False
    else:
        followed = _AwaitableProxy(call, pending)
        finalize(followed, _end_unawaited, call, pending).atexit = False
    return followed


def as_first_returned(call: Call) -> Any:
    """A reused call's result, in an awaitable if the function had returned one."""

    async def ready() -> Any:
        return call.result

    if call.call_notes.returned == "future" and "asyncio" in sys.modules:
        return sys.modules["asyncio"].ensure_future(ready())
    return ready() if call.call_notes.returned else call.result


def _is_future(kind: type) -> bool:
    return hasattr(kind, "_asyncio_future_blocking")  # the mark that `asyncio.isfuture` goes by


def _end_with_future(call: Call, future: Any) -> None:
    if future.cancelled():
        call.end({"status": "cancelled"})
    elif (error := future.exception()) is not None:
        call.end(call.outcome(error))
    else:
        call.finish(future.result())
        call.end()


async def _awaited(call: Call, pending: Awaitable[Any], is_result: bool = True) -> Any:
    outer = current.get()
    current.set(call)
    try:
        result = await pending
    except BaseException as error:
        call.end(call.outcome(error))
        raise
    finally:
        if current.get() is call:  # not so when the collector closes this in another context
            current.set(outer)
    if not is_result:
        call.block("its result was used in `async with`")
    call.finish(result)
    call.end()
    return result


def _abandon(call: Call, coroutine: Any) -> None:
    """Ends the step of a coroutine that was dropped, or cancelled before it started."""
    call.end({"status": "cancelled"})
    coroutine.close()


def _end_unawaited(call: Call, pending: Any) -> None:
    if call in call.recorder.open_steps:
        call.finish(pending)
        call.end()


class _AwaitableProxy:
    """Stands in for an awaitable that may have other uses, as an HTTP request has in `async with`."""

    __slots__ = ("__weakref__", "_call", "_driver", "_pending")
    _call: Call
    _driver: Any
    _pending: Any

    def __init__(self, call: Call, pending: Any) -> None:
        object.__setattr__(self, "_call", call)
        object.__setattr__(self, "_pending", pending)
        object.__setattr__(self, "_driver", None)

    def __await__(self) -> Generator[Any, None, Any]:
        return self._keeping_self(self._pending, is_result=True).__await__()

    def __aenter__(self) -> Awaitable[Any]:
        return self._keeping_self(self._pending.__aenter__(), is_result=False)

    async def _keeping_self(self, pending: Awaitable[Any], is_result: bool) -> Any:
        """A method, so that the proxy is not collected, and its step ended, while it is awaited."""
        return await _awaited(self._call, pending, is_result)

    def __aexit__(self, *error: object) -> Any:
        return self._pending.__aexit__(*error)

    def __aiter__(self) -> Any:
        return self._as_result().__aiter__()

    def __getattr__(self, name: str) -> Any:
        if name in ("send", "throw"):  # asyncio runs an object that is a coroutine through these
            if self._driver is None:
                object.__setattr__(self, "_driver", _awaited(self._call, self._pending))
            return getattr(self._driver, name)
        return getattr(self._pending if name.startswith("_") else self._as_result(), name)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self._pending, name, value)

    def __repr__(self) -> str:
        return repr(self._pending)

    @property  # type: ignore[misc]
    def __class__(self) -> Any:
        return type(self._pending)

    def _as_result(self) -> Any:
        """The program uses the object itself, which is therefore the step's result."""
        _end_unawaited(self._call, self._pending)
        return self._pending
