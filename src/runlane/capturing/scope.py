"""`runlane.capture`: the same as `runlane run` and `runlane replay`, for a block of Python."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager

import msgspec

from runlane.capturing import process
from runlane.capturing.early import patches, state
from runlane.capturing.job import Job, Plan
from runlane.capturing.settings import Replay, Settings
from runlane.capturing.shared import Shared
from runlane.capturing.tap import Tap
from runlane.capturing.tape import STOP_FILE
from runlane.model.errors import RunlaneError
from runlane.record.recorder import warn

Path = str | os.PathLike[str]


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
) -> Iterator[str]:
    """Record the model requests of this process, and of the Python processes that it starts, into `folder`.

    Gives the folder, which by default is a new one under `runs`. With `replay`, the requests are answered from those
    logs, and a request that they cannot answer ends the block with a RunlaneError. The rest are the commands' flags.
    """
    logs = [replay] if isinstance(replay, (str, os.PathLike)) else list(replay or ())
    how = Replay(live, live_from, [ignore] if isinstance(ignore, str) else list(ignore))
    place = None if folder is None else os.path.expanduser(folder)
    plan = Plan(place, tags or {}, max_usd, max_calls, prices or {}, [os.fspath(log) for log in logs], how)
    if outer := enclosing_run(plan):
        yield outer.folder
        return
    job, error = Job(plan, warn), None
    try:
        with _in_force(job):
            yield job.folder
    except BaseException as raised:
        error = raised
        if not job.has_stopped():
            raise
    finally:
        process.leave(job.settings, error)
        job.end(error)
        for notice in job.notices:
            warn(notice)
    if job.stop:
        raise RunlaneError(job.stop) from None


def has_stopped() -> bool:
    """Whether this process is part of a replay that has met a request which it cannot answer."""
    settings = state.settings and msgspec.json.decode(state.settings, type=Settings)
    return isinstance(settings, Settings) and Shared(settings.shared).get(STOP_FILE) is not None


def enclosing_run(plan: Plan) -> Settings | None:
    """The replay or limited run that this process is part of, if any. No run inside one may get round it."""
    if state.settings is None or not state.is_strict():
        return None
    outer = msgspec.json.decode(state.settings, type=Settings)
    if plan.logs and not plan.replay.may_send:
        return None
    if plan.is_strict and (plan.logs or not outer.replay or outer.replay.may_send):
        raise RunlaneError("this is already inside a replay or a run with a limit", hint="set limits in one place")
    return outer


@contextmanager
def _in_force(job: Job) -> Iterator[None]:
    added = job.variables()
    before = {name: os.environ.get(name) for name in (*added, state.PID_VARIABLE)}
    outer = state.settings, state.parent_pid
    os.environ.update(added)
    state.settings = job.settings
    os.environ[state.PID_VARIABLE], state.parent_pid = str(os.getpid()), None
    patches.install(lambda: Tap)
    try:
        yield
    finally:
        state.settings, state.parent_pid = outer
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value
