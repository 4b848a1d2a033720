"""Workers that are forks of this process, and so already hold the task and its items.

`ProcessPoolExecutor` would do, but importing it takes a sixth of the time of filtering a million rows, and it cannot
be stopped at once.
"""

import fcntl
import os
import pickle
import select
import signal
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from typing import Any, BinaryIO, NoReturn, TypeVar

T = TypeVar("T")
R = TypeVar("R")

_NUMBER_BYTES = 8  # a pipe never splits so short a write, so each number goes to one worker
_PIPE_BYTES = 1 << 20
_AHEAD_PER_WORKER = 4


def forked_map(task: Callable[[T], R], items: Sequence[T], workers: int, prepare: Callable[[], None]) -> Iterator[R]:
    """`map(task, items)` in `workers` processes, which each call `prepare` first. Raises EOFError if one dies."""
    with ExitStack() as cleanup:
        todo, offer = (cleanup.enter_context(end) for end in _pipe())
        replies, arrivals = {}, select.poll()
        for _ in range(workers):
            reply, sending = _pipe()
            replies[reply.fileno()] = cleanup.enter_context(reply)
            arrivals.register(reply, select.POLLIN)
            with sending:
                # A Ctrl-C must not reach a worker before it is at work, where it would run on as its parent.
                blocked = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
                try:
                    if (worker := os.fork()) == 0:
                        _work(task, items, todo, sending, prepare)
                    cleanup.callback(_end, worker)
                finally:
                    signal.pthread_sigmask(signal.SIG_SETMASK, blocked)
        done: dict[int, tuple[R, Exception | None]] = {}
        offered = 0
        for wanted in range(len(items)):
            while offered < min(len(items), wanted + _AHEAD_PER_WORKER * workers):
                offer.write(offered.to_bytes(_NUMBER_BYTES, "little"))
                offered += 1
            while wanted not in done:
                for ready, _ in arrivals.poll():
                    size = int.from_bytes(_read(replies[ready], _NUMBER_BYTES), "little")
                    number, done[number] = pickle.loads(_read(replies[ready], size))
            result, error = done.pop(wanted)
            if error is not None:
                raise error
            yield result


def _work(
    task: Callable[[T], Any], items: Sequence[T], todo: BinaryIO, replies: BinaryIO, prepare: Callable[[], None]
) -> NoReturn:
    try:
        prepare()
        with open(replies.fileno(), "wb") as out:
            while True:
                number = int.from_bytes(_read(todo, _NUMBER_BYTES), "little")
                try:
                    reply = pickle.dumps((number, (task(items[number]), None)), pickle.HIGHEST_PROTOCOL)
                except Exception as error:
                    reply = pickle.dumps((number, (None, error)))
                out.writelines((len(reply).to_bytes(_NUMBER_BYTES, "little"), reply))
                out.flush()
    finally:
        os._exit(1)  # the rest of the caller's program is the parent's to run


def _pipe() -> tuple[BinaryIO, BinaryIO]:
    reading, writing = os.pipe()
    with suppress(OSError):  # a larger pipe lets a worker go on while the parent is busy
        fcntl.fcntl(writing, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)
    return open(reading, "rb", buffering=0), open(writing, "wb", buffering=0)


def _read(pipe: Any, size: int) -> bytearray:
    data = bytearray(size)
    rest = memoryview(data)
    while rest:
        if not (count := pipe.readinto(rest)):
            raise EOFError
        rest = rest[count:]
    return data


def _end(worker: int) -> None:
    with suppress(ProcessLookupError, ChildProcessError):
        os.kill(worker, signal.SIGKILL)
        os.waitpid(worker, 0)
