"""Where tasks run: inline, on this machine's cores, or on the user's executor."""

import gc
import os
import signal
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, TypeVar

from runlane.model.errors import RunlaneError

if TYPE_CHECKING:
    from concurrent.futures import Executor, Future

T = TypeVar("T")
R = TypeVar("R")

_MOST_WORKERS = 16
_TASK_BYTES = 8 << 20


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
    elif parallel and cores() > 1 and _may_have_children():
        with _processes() as pool:
            yield from _in_order(pool, task, items, 4 * cores(), deque())
    else:
        yield from map(task, items)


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


def _may_have_children() -> bool:
    import multiprocessing

    return not multiprocessing.current_process().daemon


@contextmanager
def _processes() -> "Iterator[Executor]":
    import multiprocessing
    from concurrent.futures import BrokenExecutor

    pool = _new_pool(multiprocessing.get_start_method(allow_none=True))
    try:
        yield pool
    except BaseException as error:
        _abort(pool)
        if isinstance(error, BrokenExecutor):
            raise RunlaneError("a worker process was killed", hint="check that there is free memory") from error
        raise
    finally:
        pool.shutdown()


def _abort(pool: Any) -> None:
    """Stop the tasks that have begun. Before Python 3.14 there is no public way to."""
    for worker in list(pool._processes.values()):
        worker.terminate()
    # A worker may have died halfway through a message. While we hold its end of the pipe, the pool waits for the rest.
    pool._result_queue._writer.close()
    pool._call_queue._reader.close()


def _new_pool(start_method: str | None) -> "Executor":
    # A fork starts in a millisecond, but is safe only on Linux and with no other thread. The standard library's
    # other ways run the caller's script again, which loky's does not.
    if sys.platform == "linux" and threading.active_count() == 1 and start_method in (None, "fork"):
        from concurrent.futures import ProcessPoolExecutor
        from multiprocessing import get_context

        return ProcessPoolExecutor(cores(), get_context("fork"), _start_worker, (os.getpid(),))
    import loky

    pool: Executor = loky.ProcessPoolExecutor(cores(), initializer=_start_worker, initargs=(os.getpid(),))
    return pool


def _start_worker(parent: int) -> None:
    def leave_with_parent() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    threading.Thread(target=leave_with_parent, daemon=True).start()
    gc.freeze()
    gc.set_threshold(100_000)


@contextmanager
def no_collections() -> Iterator[None]:
    """Pause the cycle collector, which would walk a million new objects again and again to free none."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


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
