"""Ties recorders to the life of the process: a heartbeat while it runs, and care at fork and at exit."""

import atexit
import os
import sys
import threading
import time
from contextlib import suppress
from functools import partial
from weakref import WeakSet

from runlane.record.recorder import Recorder, new_id, spare_ids

BEAT_SECONDS = 0.4

_live: set[Recorder] = set()
_all: WeakSet[Recorder] = WeakSet()  # a closed one can still be written to, so a fork must renew its lock too
_heart_lock = threading.RLock()
_heart: threading.Thread | None = None


def start(recorder: Recorder, forked: bool = False) -> None:
    global _heart
    module = sys.modules.get("multiprocessing.process")
    process = module.current_process() if module and module.parent_process() else None
    # A spawned child imports the main script again before it knows whether it is a pool's worker.
    importing = module is not None and hasattr(module.current_process(), "_inheriting")
    recorder.start(is_worker=forked or importing or bool(process and process.daemon))
    if process:
        from multiprocessing.util import Finalize

        Finalize(recorder, _exit, (recorder,), exitpriority=0)  # such a child skips atexit
    with _heart_lock:
        _live.add(recorder)
        _all.add(recorder)
        if _heart is None:
            with suppress(RuntimeError):  # no thread can start while Python shuts down
                heart = threading.Thread(target=_beat, name="runlane-heartbeat", daemon=True)
                heart.start()
                _heart = heart


def close(recorder: Recorder, error: BaseException | None = None) -> None:
    """Close it, noting an `error` that ends the program unless a step has recorded that."""
    if error is not None and not recorder.closed and not isinstance(error, recorder.control_flow):
        row = {"ts": round(time.time(), 6), **recorder.every_row, "span_id": new_id()}
        if isinstance(error, KeyboardInterrupt):
            recorder.write({"kind": "process_interrupted", "status": "interrupted", **row})
        elif isinstance(error, Exception):
            text = recorder.cleaner.error(error)
            if text != recorder.last_error:
                recorder.write({"kind": "process_failed", **row, "error": text})
    recorder.close()
    if not recorder.open_steps:
        _live.discard(recorder)


def _beat() -> None:
    global _heart
    while True:
        time.sleep(BEAT_SECONDS)
        with _heart_lock:
            if not _live:
                _heart = None
                return
        for recorder in _live.copy():
            with suppress(Exception):
                recorder.beat()
            if recorder.closed and not recorder.open_steps:
                _live.discard(recorder)


def _exit(recorder: Recorder, error: BaseException | None = None) -> None:
    """A thread or a later exit handler may yet end an open step. If not, it stays behind as interrupted."""
    close(recorder, error)
    for step in reversed(recorder.open_steps.copy()):
        if step.pausable:
            step.end({"status": "cancelled"})
    recorder.beat()


@atexit.register
def _at_exit() -> None:
    # Python keeps an uncaught exception here. So do pytest and the prompt, which survived theirs.
    survived = hasattr(sys, "ps1") or "pytest" in sys.modules
    for recorder in _live.copy():
        _exit(recorder, None if survived else getattr(sys, "last_value", None))


def _after_fork() -> None:
    global _heart, _heart_lock
    _heart, _heart_lock = None, threading.RLock()
    spare_ids.clear()
    _live.clear()
    for recorder in _all:
        recorder.forget_parent_process()
        if not recorder.closed:
            recorder.on_first_step_after_fork = partial(start, recorder, forked=True)


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_after_fork)
