"""`runlane.capture`: the same as `runlane run` and `runlane replay`, for a block of Python."""

import os
import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import NamedTuple

import msgspec

from runlane.capturing import process
from runlane.capturing.early import patches, state
from runlane.capturing.job import Job, RunOptions
from runlane.capturing.settings import ProcessSettings, Replay
from runlane.capturing.tap import load_tap
from runlane.model.errors import RunlaneError
from runlane.record.recorder import warn

Path = str | os.PathLike[str]


class _Scope(NamedTuple):
    settings: str | None
    parent_pid: str | None
    variables: dict[str, str | None]
    job: Job | None = None


#: The open blocks, after the state of the process before the first.
_scopes: list[_Scope] = []
_lock = threading.RLock()


@contextmanager
def capture(
    folder: Path | None = None,
    *,
    tags: Mapping[str, object] | None = None,
    max_usd: float | None = None,
    max_calls: int | None = None,
    prices: Mapping[str, Mapping[str, float]] | None = None,
    replay: Path | Iterable[Path] | None = None,
    live: bool = False,
    live_from: int | None = None,
    ignore: str | Iterable[str] = (),
    allow_fewer: bool = False,
) -> Iterator[str]:
    """Record the model requests of this process, and of the Python processes that it starts, into `folder`.

    Gives the folder, which by default is a new one under `runs`. With `replay`, the requests are answered from those
    logs, and the block ends with a RunlaneError if it makes another request, or not all of those. The rest are the
    commands' flags.
    """
    logs = [replay] if isinstance(replay, (str, os.PathLike)) else list(replay or ())
    how = Replay(live, live_from, [ignore] if isinstance(ignore, str) else list(ignore), allow_fewer)
    place = None if folder is None else os.path.expanduser(folder)
    plan = RunOptions(place, tags or {}, max_usd, max_calls, prices or {}, [os.fspath(log) for log in logs], how)
    if outer := enclosing_run(plan):
        yield outer.folder
        return
    job, error, pid = Job(plan, warn), None, os.getpid()
    try:
        with _in_force(job):
            yield job.folder
    except BaseException as raised:
        error = raised
        raise
    finally:
        process.leave(job.settings, error)
        if os.getpid() == pid:  # a forked child may leave through the block too
            job.end(error)
        for notice in job.notices:
            warn(notice)
        if job.stop:  # also in place of a `sys.exit(0)`
            raise RunlaneError(job.stop) from None


def job_of(folder: str) -> Job:
    """The run of the open block that has given `folder`."""
    return next(scope.job for scope in reversed(_scopes) if scope.job and scope.job.folder == folder)


def enclosing_run(plan: RunOptions) -> ProcessSettings | None:
    """The replay or limited run that this process is part of, if any. No run inside one may get round it."""
    if state.settings is None or not state.is_strict():
        return None
    outer = msgspec.json.decode(state.settings, type=ProcessSettings)
    if plan.logs and not plan.replay.may_send:
        return None
    if plan.is_strict and (plan.logs or not outer.replay or outer.replay.may_send):
        raise RunlaneError("this is already inside a replay or a run with a limit", hint="set limits in one place")
    return outer


@contextmanager
def _in_force(job: Job) -> Iterator[None]:
    """Blocks in several threads can end in any order. The latest that is still open is in force."""
    variables = job.variables() | {state.PID_VARIABLE: str(os.getpid())}
    with _lock:
        if not _scopes:
            _scopes.append(_Scope(state.settings, state.parent_pid, {}))
        for name in variables:
            _scopes[0].variables.setdefault(name, os.environ.get(name))
        _scopes.append(scope := _Scope(job.settings, None, dict(variables), job))
        _apply_latest()
    patches.install(load_tap)
    try:
        yield
    finally:
        with _lock:
            _scopes.remove(scope)
            _apply_latest()
            if len(_scopes) == 1:
                _scopes.clear()


def _apply_latest() -> None:
    state.settings, state.parent_pid = _scopes[-1][:2]
    for name, value in {name: value for scope in _scopes for name, value in scope.variables.items()}.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value
