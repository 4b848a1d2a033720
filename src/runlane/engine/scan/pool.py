"""Where tasks run: inline, on this machine's cores, or on the user's executor."""

import gc
import os
import signal
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar
from weakref import WeakSet

from runlane.model.errors import RunlaneError

if TYPE_CHECKING:
    from concurrent.futures import Executor, Future

T = TypeVar("T")
R = TypeVar("R")

_BLAS_SPIN = "OPENBLAS_THREAD_TIMEOUT"
_MOST_WORKERS = 16
_TASK_BYTES = 8 << 20
#: The pools of spawned workers that are at work now, each with a sign that its thread has shut it down.
_SPAWNED: dict[Any, threading.Event] = {}
#: Those whose semaphores may still be tracked.
_TRACKED: "WeakSet[Any]" = WeakSet()
_TRACKED_LOCK = threading.Lock()
_IS_EXITING = threading.Event()


def cores() -> int:
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(usable or 1, _MOST_WORKERS)


def run_tasks(
    task: Callable[[T], R], items: Iterable[T], parallel: bool, executor: "Executor | None", ahead: int = 64
) -> Generator[R, None, None]:
    """`map(task, items)`, on `executor` if there is one, or else in worker processes if `parallel`."""
    if executor is not None:
        waiting: deque[Future[R]] = deque()
        try:
            yield from _in_order(executor, task, items, ahead, waiting)
        finally:
            for future in waiting:
                future.cancel()
    elif not parallel or cores() == 1:
        yield from map(task, items)
    elif _may_fork():
        from runlane.engine.scan.forked import forked_map

        try:
            yield from forked_map(task, list(items), cores(), partial(_start_worker, os.getpid()))
        except EOFError as error:
            raise _worker_killed() from error
    else:
        yield from _spawned_map(task, items)


def run_in_forks(task: Callable[[T], R], items: Sequence[T]) -> Iterator[R]:
    """`map(task, items)`, for a task that rests on too much of this process's memory to be sent to a fresh worker."""
    yield from run_tasks(task, items, len(items) > 1 and _may_fork(), None)


def _in_order(
    executor: "Executor", task: Callable[[T], R], items: Iterable[T], ahead: int, waiting: "deque[Future[R]]"
) -> Iterator[R]:
    """Like `Executor.map`, but never more than `ahead` results wait, however slowly they are used."""
    for item in items:
        waiting.append(executor.submit(task, item))
        if len(waiting) >= ahead:
            yield waiting.popleft().result()
    while waiting:
        yield waiting.popleft().result()


def _may_fork() -> bool:
    """A fork starts in a millisecond, but is safe only on Linux and with no other thread."""
    multiprocessing = sys.modules.get("multiprocessing")
    chosen = multiprocessing and multiprocessing.get_start_method(allow_none=True)
    return sys.platform == "linux" and threading.active_count() == 1 and chosen in (None, "fork")


def _spawned_map(task: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """The standard library's fresh workers run the caller's script again. loky's do not."""
    import multiprocessing

    import loky

    if multiprocessing.current_process().daemon:  # such a process may have no children
        yield from map(task, items)
        return
    with _TRACKED_LOCK:
        if _IS_EXITING.is_set():
            raise _worker_killed()
        _TRACKED.add(pool := loky.ProcessPoolExecutor(cores(), initializer=_start_worker, initargs=(os.getpid(),)))
        _SPAWNED[pool] = threading.Event()
    if threading.current_thread() is not threading.main_thread() and sys.platform != "win32":
        from multiprocessing import resource_tracker

        # Workers inherit this, or a Ctrl-C while they start would have each print a traceback.
        resource_tracker.ensure_running()  # which would undo it
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield from _in_order(pool, task, items, 2 * cores(), deque())
    except loky.BrokenProcessPool as error:
        raise _worker_killed() from error
    except (KeyboardInterrupt, SystemExit):
        _kill(pool)
        raise
    finally:
        try:
            pool.shutdown()
        finally:
            _SPAWNED.pop(pool).set()


def kill_workers() -> None:
    """End the workers of every thread, for good. A program that is about to exit would else wait for their tasks."""
    with _TRACKED_LOCK:
        _IS_EXITING.set()
    for pool, is_shut_down in _SPAWNED.copy().items():
        _kill(pool)
        # Its thread frees its semaphores. An exit halfway through that would have them reported as leaked.
        is_shut_down.wait(1)


def end_trackers() -> None:
    """End the two processes, of 30 MB, that outlast spawned workers. Only for a program that is all runlane's own."""
    with _TRACKED_LOCK:
        if "loky" in sys.modules and not _TRACKED and os.name == "posix":
            from multiprocessing import resource_tracker

            from loky.backend import resource_tracker as loky_tracker

            # Neither has a public way to stop. The next pool starts them again.
            modules: tuple[Any, ...] = loky_tracker, resource_tracker
            for module in modules:
                module._resource_tracker._stop()


def _kill(pool: Any) -> None:
    # A worker may die halfway through a message. While we hold its end of the pipe, the pool waits for the rest.
    # loky has no public way to close that end.
    if results := pool._result_queue:
        results._writer.close()
    pool.shutdown(kill_workers=True)


def _worker_killed() -> RunlaneError:
    return RunlaneError("a worker process was killed", hint="check that there is free memory")


def _start_worker(parent: int) -> None:
    def leave_with_parent() -> None:
        _await_end(parent)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    threading.Thread(target=leave_with_parent, daemon=True).start()
    gc.freeze()
    gc.set_threshold(100_000)
    keep_freed_memory()


def _await_end(parent: int) -> None:
    if sys.platform == "win32":  # there, an orphan keeps its parent's id
        import _winapi

        with suppress(OSError):
            _winapi.WaitForSingleObject(_winapi.OpenProcess(_winapi.SYNCHRONIZE, False, parent), _winapi.INFINITE)
    else:
        while os.getppid() == parent:
            time.sleep(0.2)


def keep_freed_memory(piece_bytes: int = 4 << 20) -> None:
    """Have glibc keep a freed block's memory for the next block, which saves a tenth of a large merge.

    `piece_bytes` is about how much is worked on at a time. glibc hands freed memory back to the system, but keeps as
    much as the largest allocation under 32 MiB that it has seen freed.
    """
    bytes(min(4 * piece_bytes, 31 << 20))


def batches(items: Sequence[T], sizes: Sequence[int]) -> list[list[T]]:
    """Tasks large enough to be worth sending, and ever smaller toward the end, so that the cores finish together."""
    tasks: list[list[T]] = []
    left, room = sum(sizes), 0
    for item, size in zip(items, sizes):
        if room <= 0:
            tasks.append([])
            room = min(_TASK_BYTES, left // (4 * cores()))
        tasks[-1].append(item)
        left, room = left - size, room - size
    return tasks


def load_numpy() -> None:
    """Import numpy while the workers are busy, without its idle BLAS threads spinning long on their cores."""
    if "numpy" not in sys.modules:
        is_ours = _BLAS_SPIN not in os.environ
        os.environ.setdefault(_BLAS_SPIN, "22")  # as a power of two of cycles
        try:
            import numpy  # noqa: F401
        finally:
            if is_ours:
                os.environ.pop(_BLAS_SPIN, None)
