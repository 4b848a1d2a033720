"""StepLogger: one JSON line for each step of an agent."""

import os
import re
import time
import weakref
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any, overload

from runlane.model import jsontext
from runlane.model.errors import RunlaneError
from runlane.record import context, lifetime
from runlane.record.context import Function
from runlane.record.fields import Cleaner, move_to_extra
from runlane.record.recorder import Recorder, new_id
from runlane.record.resume.digests import DigestKey
from runlane.record.step import OpenStep, handle_of
from runlane.record.step_state import StepState
from runlane.record.values import as_name, plain
from runlane.secrets.masker import Masker

if TYPE_CHECKING:
    from runlane.record.ledger import Ledger
    from runlane.record.resume.resumer import Resumer
    from runlane.record.resume.watcher import VariableWatcher

_TRACEPARENT = r"(?!ff)[0-9a-f]{2}-(?!0{32})([0-9a-f]{32})-(?!0{16})([0-9a-f]{16})-[0-9a-f]{2}"
_MOST_TAG_BYTES = 2000  # they must fit the writer's state in its hidden file


class LoggerState:
    """What a logger shares with its steps and guards. The log is closed once none of them is left."""

    def __init__(self, recorder: Recorder, resume: bool) -> None:
        self.recorder = recorder
        weakref.finalize(self, lifetime.close, recorder).atexit = False
        inherited = os.environ.get("TRACEPARENT")
        match = re.match(_TRACEPARENT, inherited) if inherited else None
        self.trace_id = match[1] if match else os.urandom(16).hex()
        #: The step of another process that this one was started under.
        self.root_id = match[2] if match else None
        self.digest_key = DigestKey(recorder.log)
        self.watcher: VariableWatcher | None = None  # made by the first decorator
        self.ledger: Ledger | None = None  # made by the first guard
        self.resumer: Resumer | None = None
        if resume:
            from runlane.record.resume import resumer  # a program that only records need not load it

            self.resumer = resumer.Resumer(recorder, self.digest_key)


class StepLogger:
    """Appends a row to `path` as each step ends. Once constructed, no value or disk fault makes it raise.

    `fsync` makes each row survive a power cut. `resume` reuses the results that the log already holds.
    `control_flow` names exceptions that are not failures. `mask=False` writes secrets in clear, and
    `secret_patterns` are more regular expressions to mask. `tags` go on every row, as text.
    """

    _is_captured = False

    def __init__(
        self,
        path: str | os.PathLike[str],
        fsync: bool = False,
        *,
        resume: bool = False,
        control_flow: type[BaseException] | Iterable[type[BaseException]] = (),
        mask: bool = True,
        secret_patterns: Iterable[str | re.Pattern[str]] = (),
        tags: Mapping[str, object] | None = None,
    ) -> None:
        self.path = os.path.abspath(os.path.expanduser(path))
        control_flow = (control_flow,) if isinstance(control_flow, type) else tuple(control_flow)
        if not all(isinstance(kind, type) and issubclass(kind, BaseException) for kind in control_flow):
            raise RunlaneError("control_flow takes exception classes", hint="for example control_flow=[NeedsApproval]")
        cleaner = Cleaner(Masker(secret_patterns) if mask else None)
        tags = _checked_tags(tags or {}, cleaner)
        try:
            recorder = Recorder(self.path, fsync, cleaner, control_flow)
        except (OSError, ValueError) as error:
            hint = "give the path of a file, in a folder that you can write to"
            cause = getattr(error, "strerror", error)
            raise RunlaneError(f"cannot open the log: {cause}", os.fspath(path), hint=hint) from error
        recorder.is_captured = self._is_captured
        if tags:
            recorder.every_row["tags"] = tags
        self._state = LoggerState(recorder, resume)
        lifetime.start(recorder)

    @property
    def run_id(self) -> str:
        return str(self._state.recorder.every_row["run_id"])

    @property
    def tags(self) -> dict[str, str]:
        """The tags on every row, as they are written."""
        return dict(self._state.recorder.every_row.get("tags", {}))

    @property
    def lost_rows(self) -> int:
        """How many rows could not be written."""
        return self._state.recorder.lost_rows

    @property
    def current(self) -> OpenStep | None:
        """The innermost open step here: how a decorated function sets fields such as its cost."""
        step = context.find_parent()[1]
        while step is not None and not isinstance(step, StepState):
            step = step.parent
        return None if step is None else step.handle or handle_of(step)

    @overload
    def step(self, name: str, /, **fields: Any) -> OpenStep: ...
    @overload
    def step(self, name: Function, /) -> Function: ...
    def step(self, name: Any = None, /, **fields: Any) -> Any:
        """A step, for `with`, `async with` or `@`. As a decorator it also takes `rerun=` and `ignore_args=`."""
        if type(name) is str:
            return handle_of(StepState(self._state, name, fields))
        if callable(name):
            return handle_of(StepState(self._state, getattr(name, "__name__", type(name).__name__), fields))(name)
        if name is None:
            name = fields.pop("name", "step")
        return handle_of(StepState(self._state, as_name(name), fields))

    def begin(
        self,
        name: str,
        /,
        *,
        span_id: str | None = None,
        parent_span_id: str | None = None,
        run_id: str | None = None,
        started_at: float | None = None,
        **fields: Any,
    ) -> OpenStep:
        """Open a step from a callback, for `step.end()` to close. It neither reads nor changes the current step.

        `started_at` is in epoch seconds. The step's id is in `step.span_id`.
        """
        state = StepState(self._state, as_name(name), fields)
        state.begin_alone(span_id, parent_span_id, run_id, started_at)
        return handle_of(state)

    def event(self, kind: str, /, **fields: Any) -> None:
        """Record a point in time, under the current step. `run_id`, `parent_span_id` and `ts` may be given."""
        recorder = self._state.recorder
        if recorder.resting:
            recorder.wake()
        parent = context.find_parent()[1]
        parent_id = plain(fields.pop("parent_span_id", parent.span_id if parent else self._state.root_id))
        ts = plain(fields.pop("ts", None))
        if not (ts and type(ts) in (int, float, str)):
            if ts:
                fields["ts"] = ts
            ts = round(time.time(), 6)
        own = {"kind": as_name(kind), "ts": ts, **recorder.every_row}
        if (run_id := fields.pop("run_id", None)) is not None:
            own["run_id"] = run_id
        row = recorder.cleaner.fields(fields)[0]
        for key in ("kind", "ts"):
            if key in row:
                move_to_extra(row, key)
        row = {**recorder.cleaner.value(own), **row, "span_id": new_id()}
        if parent_id:
            row["parent_span_id"] = as_name(parent_id)
        if recorder.may_repeat_call(row):
            with suppress(Exception):
                row = recorder.loaded_model_calls().describe_event(row)
        recorder.write(row)

    def done(self, name: str, /, **fields: Any) -> Any:
        """The step with this name and these fields that an earlier attempt finished, or None.

        Each finished step is handed out once, so that equal steps in a loop are counted.
        """
        resumer = self._state.resumer
        return None if resumer is None else resumer.with_steps.done(as_name(name), fields, self._state.root_id)

    def close(self) -> None:
        """Write the end of the log, once the steps that are still open have finished."""
        lifetime.close(self._state.recorder)

    def __enter__(self) -> "StepLogger":
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        lifetime.close(self._state.recorder, error)

    def __repr__(self) -> str:
        return f"<StepLogger {self.path!r} run {self.run_id}>"


def _checked_tags(tags: Mapping[str, object], cleaner: Cleaner) -> dict[str, str]:
    if not isinstance(tags, Mapping):
        raise RunlaneError("tags takes a mapping", hint='for example tags={"version": "3"}')
    if not tags:
        return {}
    written: dict[str, str] = cleaner.value({as_name(key): as_name(value) for key, value in tags.items()})
    if len(jsontext.encode(written)) > _MOST_TAG_BYTES:
        raise RunlaneError(f"the tags take more than {_MOST_TAG_BYTES:,} bytes", hint="they go on every row")
    cleaner.reserved |= {"tags"}
    return written


def guest_logger(path: str | os.PathLike[str], tags: Mapping[str, object] | None = None) -> StepLogger:
    """A logger for one test or one request, which does not record how the process around that ends."""
    log = StepLogger(path, tags=tags)
    log._state.recorder.answers_for_process = False
    return log
