"""What a process that `multiprocessing` started knows of itself. Nothing here imports that package needlessly."""

import os
import sys
import threading
from collections.abc import Callable
from types import FrameType

AtExit = Callable[[BaseException | None], None]

_watched_pid = 0


def is_child() -> bool:
    module = sys.modules.get("multiprocessing.process")
    return module is not None and module.parent_process() is not None


def is_daemon() -> bool:
    """Whether this is a child that its parent ends with a signal, as `Pool` does its workers."""
    return is_child() and sys.modules["multiprocessing.process"].current_process().daemon


def is_importing() -> bool:
    """Whether this is a spawned child that imports the main script again, and does not yet know what it is for."""
    module = sys.modules.get("multiprocessing.process")
    return module is not None and hasattr(module.current_process(), "_inheriting")


def call_at_exit(at_exit: AtExit) -> None:
    """If this process is or becomes a child, call `at_exit` at its end, with the exception that ended it or None.

    A child catches its own exception, and may leave by `os._exit`, which runs no `atexit` handler.
    """
    global _watched_pid
    if _watched_pid != os.getpid() and "multiprocessing.util" in sys.modules:
        from multiprocessing.util import register_after_fork

        _watched_pid = os.getpid()
        register_after_fork(at_exit, _finalize)  # a child that has yet to begin will drop its finalizers
        if is_child() or is_importing():
            _finalize(at_exit)


def _finalize(at_exit: AtExit) -> None:
    from multiprocessing.util import Finalize

    runner = _runner()
    Finalize(None, lambda: at_exit(_ended_by(runner or _runner())), exitpriority=0)


def _runner() -> FrameType | None:
    """The frame in which `multiprocessing` runs the child's target."""
    frame = sys._current_frames().get(threading.main_thread().ident or 0)
    while frame is not None:
        if (frame.f_globals.get("__name__"), frame.f_code.co_name) == ("multiprocessing.process", "_bootstrap"):
            return frame
        frame = frame.f_back
    return None


def _ended_by(runner: FrameType | None) -> BaseException | None:
    if runner is None:
        return None
    error = sys.exc_info()[1]
    if error is not None and error.__traceback__ is not None and error.__traceback__.tb_frame is runner:
        return error
    # On Python 3.13, finalizers run after the exception was printed and dropped. Only the status is left.
    status = runner.f_locals.get("exitcode")
    return SystemExit(status) if status else None
