"""StepLogger: one JSON line for each step of an agent."""

import os
import re
import time
import weakref
from collections.abc import Iterable
from importlib import import_module
from typing import TYPE_CHECKING, Any, overload

from runlane.model.errors import RunlaneError
from runlane.record import context, lifetime
from runlane.record.context import Function
from runlane.record.fields import Cleaner, move_to_extra
from runlane.record.recorder import Recorder, new_id
from runlane.record.step import Step
from runlane.record.values import as_name
from runlane.secrets.masker import Masker

if TYPE_CHECKING:
    from runlane.record.ledger import Ledger

_TRACEPARENT = r"(?!ff)[0-9a-f]{2}-(?!0{32})([0-9a-f]{32})-(?!0{16})([0-9a-f]{16})-[0-9a-f]{2}"


class StepLogger:
    """Appends a row to `path` as each step ends. Once constructed, no value or disk fault makes it raise.

    `fsync` makes each row survive a power cut. `resume` reuses the results that the log already holds.
    `control_flow` names exceptions that are not failures. `mask=False` writes secrets in clear, and
    `secret_patterns` are more regular expressions to mask.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        fsync: bool = False,
        *,
        resume: bool = False,
        control_flow: type[BaseException] | Iterable[type[BaseException]] = (),
        mask: bool = True,
        secret_patterns: Iterable[str | re.Pattern[str]] = (),
    ) -> None:
        self.path = os.path.abspath(os.path.expanduser(path))
        control_flow = (control_flow,) if isinstance(control_flow, type) else tuple(control_flow)
        if not all(isinstance(kind, type) and issubclass(kind, BaseException) for kind in control_flow):
            raise RunlaneError("control_flow takes exception classes", hint="for example control_flow=[NeedsApproval]")
        cleaner = Cleaner(Masker(secret_patterns) if mask else None)
        try:
            self._recorder = Recorder(self.path, fsync, cleaner)
        except (OSError, ValueError) as error:
            hint = "give the path of a file, in a folder that you can write to"
            cause = getattr(error, "strerror", error)
            raise RunlaneError(f"cannot open the log: {cause}", os.fspath(path), hint=hint) from error
        self._recorder.control_flow = control_flow
        weakref.finalize(self, lifetime.close, self._recorder).atexit = False
        inherited = os.environ.get("TRACEPARENT")
        match = re.match(_TRACEPARENT, inherited) if inherited else None
        self._trace_id = match[1] if match else os.urandom(16).hex()
        self._root_id = match[2] if match else None
        self._receivers: dict[int, str] = {}  # the fingerprints of objects whose methods were logged
        self._ledger: Ledger | None = None  # made by the first guard
        # A runlane.resume.History. It reads through the engine, which a program that only records never loads.
        self._history: Any = import_module("runlane.resume").History(self._recorder) if resume else None
        lifetime.start(self._recorder)

    @property
    def run_id(self) -> str:
        return str(self._recorder.every_row["run_id"])

    @property
    def lost_rows(self) -> int:
        """How many rows could not be written."""
        return self._recorder.lost_rows

    @property
    def current(self) -> Step | None:
        """The innermost open step here: how a decorated function sets fields such as its cost."""
        step = context.find_parent()[1]
        while step is not None and not isinstance(step, Step):
            step = step._parent
        return step

    @overload
    def step(self, name: str, /, **fields: Any) -> Step: ...
    @overload
    def step(self, name: Function, /) -> Function: ...
    def step(self, name: Any = None, /, **fields: Any) -> Any:
        """A step, for `with`, `async with` or `@`. As a decorator it also takes `rerun=` and `ignore_args=`."""
        if type(name) is str:
            return Step(self, name, fields)
        if callable(name):
            return Step(self, getattr(name, "__name__", type(name).__name__), fields)(name)
        if name is None:
            name = fields.pop("name", "step")
        return Step(self, as_name(name), fields)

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
    ) -> Step:
        """Open a step from a callback, for `step.end()` to close. It neither reads nor changes the current step.

        `started_at` is in epoch seconds. The step's id is in `step.span_id`.
        """
        step = Step(self, as_name(name), fields)
        step._begin_alone(span_id, parent_span_id, run_id, started_at)
        return step

    def event(self, kind: str, /, **fields: Any) -> None:
        """Record a point in time, under the current step. `run_id`, `parent_span_id` and `ts` may be given."""
        recorder = self._recorder
        parent = context.find_parent()[1]
        parent_id = fields.pop("parent_span_id", parent._span_id if parent else self._root_id)
        own = {"kind": as_name(kind), "ts": fields.pop("ts", None) or round(time.time(), 6), **recorder.every_row}
        if (run_id := fields.pop("run_id", None)) is not None:
            own["run_id"] = run_id
        row = recorder.cleaner.fields(fields)[0]
        if "kind" in row:
            move_to_extra(row, "kind")
        row = {**recorder.cleaner.value(own), **row, "span_id": new_id()}
        recorder.write({**row, "parent_span_id": as_name(parent_id)} if parent_id else row)

    def done(self, name: str, /, **fields: Any) -> Any:
        """The step with this name and these fields that an earlier attempt finished, or None.

        Each finished step is handed out once, so that equal steps in a loop are counted.
        """
        return None if self._history is None else self._history.done(as_name(name), fields, self._root_id)

    def close(self) -> None:
        """Mark a clean end, as a normal exit does. Steps that are still open can finish."""
        lifetime.close(self._recorder)

    def __enter__(self) -> "StepLogger":
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        lifetime.close(self._recorder, error)

    def __repr__(self) -> str:
        return f"<StepLogger {self.path!r} run {self.run_id}>"
