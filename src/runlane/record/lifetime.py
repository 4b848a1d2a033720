"""Ties recorders to the life of the process: a heartbeat while it runs, care at a fork, and word of how it ends."""

import atexit
import os
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from inspect import CO_COROUTINE, CO_GENERATOR
from weakref import WeakSet

from runlane.record import children
from runlane.record.exit_hook import watch_exit
from runlane.record.recorder import BEAT_SECONDS, Recorder, spare_ids

_live: set[Recorder] = set()
#: A program can fail after `close()`. Once it opens another logger it has moved on, and these are done with.
_just_closed: set[Recorder] = set()
_all: WeakSet[Recorder] = WeakSet()  # a closed one can still be written to, so a fork must renew its lock too
_lock = threading.RLock()
_heart: threading.Thread | None = None
_watches_exit = _is_exiting = False


def start(recorder: Recorder) -> None:
    global _watches_exit
    with _lock:
        _just_closed.clear()
        _live.add(recorder)
        _all.add(recorder)
        if not _watches_exit:
            _watches_exit = True
            watch_exit(_on_system_exit)
        if getattr(threading.excepthook, "func", None) is not _on_thread_error:
            threading.excepthook = partial(_on_thread_error, threading.excepthook)
    children.call_at_exit(_on_exit)
    recorder.on_start = _goes_to_work
    if not (children.is_importing() or children.is_daemon() or _is_exiting):
        recorder.wake()


def close(recorder: Recorder, error: BaseException | None = None) -> None:
    """Close `recorder`. `error` is what ended the `with` statement of its logger."""
    if error is not None:
        recorder.note_end(error)
    recorder.close()
    _retire(recorder)


def live() -> set[Recorder]:
    """The recorders of this process that are not done with. No lock is taken."""
    return _live.copy()


def _goes_to_work(recorder: Recorder) -> None:
    global _heart
    # No exit handler runs in a daemon that its pool terminates, or in a forked child that calls `os._exit`.
    by_fork = recorder.is_inherited and not children.is_child()
    recorder.is_worker = by_fork or children.is_daemon() or children.is_importing() or _is_exiting
    _live.add(recorder)
    with _lock:
        if _heart is None:
            with suppress(RuntimeError):  # no thread can start while Python shuts down
                heart = threading.Thread(target=_beat, name="runlane-heartbeat", daemon=True)
                heart.start()
                _heart = heart


def _retire(recorder: Recorder) -> None:
    if recorder.closed and not recorder.at_work and recorder in _live:
        _live.discard(recorder)
        _just_closed.add(recorder)


def _beat() -> None:
    global _heart
    while True:
        time.sleep(BEAT_SECONDS)
        with _lock:
            if not _live:
                _heart = None
                return
        for recorder in _live.copy():
            if not recorder.resting:
                with suppress(Exception):
                    recorder.beat()
            if recorder.closed:
                with recorder.lock:
                    _retire(recorder)


def _tell_all(error: BaseException) -> None:
    for recorder in _live | _just_closed:
        recorder.note_end(error, is_uncaught=True)


def _on_system_exit(error: SystemExit) -> None:
    # pytest's status is about all of its tests, and says nothing of a logger that one of them used.
    if type(error.code).__module__.partition(".")[0] not in ("pytest", "_pytest"):
        _tell_all(error)


def _on_thread_error(hook: Callable[[threading.ExceptHookArgs], object], told: threading.ExceptHookArgs) -> None:
    if told.exc_value is not None and not isinstance(told.exc_value, SystemExit):
        _tell_all(told.exc_value)
    hook(told)


def _on_exit(error: BaseException | None) -> None:
    global _is_exiting
    _is_exiting = True
    if error is not None:
        _tell_all(error)
    for recorder in _live.copy():
        recorder.exit()


def uncaught() -> BaseException | None:
    """The exception that is ending the program. Python keeps it where pytest and prompts keep those they survived."""
    error: BaseException | None = getattr(sys, "last_value", None)
    if error is None or error.__traceback__ is None:
        return None
    reached = error.__traceback__.tb_frame
    # `sys.ps1` alone is no proof of a prompt, since it stays set once a program has opened a console.
    if hasattr(sys, "ps1") and (sys.flags.inspect or reached.f_code.co_filename.startswith("<stdin")):
        return None
    was_outermost = reached.f_back is None and not reached.f_code.co_flags & (CO_GENERATOR | CO_COROUTINE)
    return error if was_outermost else None


def _after_fork() -> None:
    global _heart, _lock, _is_exiting
    _heart, _lock, _is_exiting = None, threading.RLock(), False
    spare_ids.clear()
    _just_closed.clear()
    for recorder in _all:
        recorder.forget_parent_process()
    _live.difference_update([recorder for recorder in _live if recorder.closed])
    if _live:
        children.call_at_exit(_on_exit)


atexit.register(lambda: _on_exit(uncaught()))
if sys.platform != "win32":
    os.register_at_fork(after_in_child=_after_fork)
