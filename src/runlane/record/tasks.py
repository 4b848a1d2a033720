"""Tells an asyncio task that its own program cancelled from one that was cut off as the program was stopped."""

import signal
import sys
from collections.abc import Callable
from types import FrameType
from typing import Any

from runlane.record.exceptions import is_stop

_STOP_SIGNALS = ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGBREAK")


def is_cancelled_by_its_program(error: BaseException, if_stopped: Callable[[], object]) -> bool:
    """Whether `error` cancels a task other than the main one, with no sign that the program is being stopped.

    The sign may come only as the loop goes on. Then `if_stopped` is called.
    """
    asyncio, main = sys.modules.get("asyncio"), _main_future()
    if asyncio is None or main is None or not isinstance(error, asyncio.CancelledError):
        return False
    is_cancelling = getattr(main, "cancelling", bool)  # only a task has it, from Python 3.11
    if main is asyncio.current_task() or is_cancelling() or _handles_stop_signals():
        return False

    def main_ended(_: object) -> None:
        if main.cancelled() or is_stop(main.exception()):
            if_stopped()

    def look_outside_the_loop() -> None:
        # `asyncio.run` cancels the tasks that are left while it handles whatever ended the main one.
        if is_stop(handled := sys.exc_info()[1]) or isinstance(handled, SystemExit):
            if_stopped()

    main.get_loop().call_soon(look_outside_the_loop)
    main.add_done_callback(main_ended)
    return True


def _main_future() -> Any:
    """What this thread's loop runs until, or None. asyncio has no public way to ask."""
    frame: FrameType | None = sys._getframe()
    while frame is not None:
        if (frame.f_globals.get("__name__"), frame.f_code.co_name) == ("asyncio.base_events", "run_until_complete"):
            return frame.f_locals.get("future")
        frame = frame.f_back
    return None


def _handles_stop_signals() -> bool:
    """Whether the program has a handler of its own, which could be behind any cancellation."""
    handlers = (signal.getsignal(getattr(signal, name)) for name in _STOP_SIGNALS if hasattr(signal, name))
    return any(
        callable(handler)
        and handler is not signal.default_int_handler
        and getattr(getattr(handler, "func", None), "__module__", None) != "asyncio.runners"
        for handler in handlers
    )
