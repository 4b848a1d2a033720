"""One step: a context manager, a decorator, and a bag of fields."""

import os
import sys
from contextlib import suppress
from datetime import datetime
from time import monotonic, time
from types import TracebackType
from typing import TYPE_CHECKING, Any

from runlane.model.errors import RunlaneError
from runlane.record import context
from runlane.record.context import ENTERING, GENERATOR_FLAGS, Function, Nested, current, in_generators
from runlane.record.fields import RESUME_KEY, Frozen, move_to_extra
from runlane.record.open_steps import Row
from runlane.record.recorder import new_id
from runlane.record.values import as_name

if TYPE_CHECKING:
    from runlane.record.logger import StepLogger

_IMMUTABLE = frozenset((str, int, float, bool, type(None)))
_LOST = {"blocked": "its fields could not be recorded"}
_CANCELLATIONS = frozenset(("CancelledError", "Cancelled"))  # asyncio's, concurrent.futures' and trio's


def _input_field(key: str) -> Any:
    """A field that is copied when it is assigned, because the program tends to change it afterwards."""

    def read(step: "Step") -> Any:
        if key not in step.__dict__:
            raise AttributeError(key)
        return step.__dict__[key]

    def assign(step: "Step", value: Any) -> None:
        step.__dict__[key] = value
        if type(value) not in _IMMUTABLE:
            step._frozen = {**(step._frozen or {}), key: Frozen(value)}

    def delete(step: "Step") -> None:
        read(step)
        del step.__dict__[key]

    return property(read, assign, delete)


class Step(Nested):
    """Made by `StepLogger.step` or `StepLogger.begin`. Every attribute that you assign becomes a field of its row."""

    __slots__ = (
        *("__dict__", "_log", "_name", "_frozen", "_marks", "_parent_id", "_pausable"),
        *("_started_at", "_started_tick", "_shown", "_revision"),
    )

    _parent_id: str | None
    _started_at: float
    _started_tick: float  # by the monotonic clock
    _shown: Row  # the fields as the hidden file has them
    _revision: int

    input = _input_field("input")
    inputs = _input_field("inputs")
    args = _input_field("args")
    arguments = _input_field("arguments")
    params = _input_field("params")
    prompt = _input_field("prompt")
    messages = _input_field("messages")
    history = _input_field("history")
    request = _input_field("request")
    query = _input_field("query")

    if TYPE_CHECKING:

        def __getattr__(self, key: str) -> Any: ...
        def __setattr__(self, key: str, value: Any) -> None: ...

    def __init__(self, log: "StepLogger", name: str, fields: Row) -> None:
        self._log = log
        self._name = name
        self._marks: Row | None = None  # what the recorder adds to the row
        self._frozen: dict[str, Frozen] | None = None
        self._pausable = False
        self._frame = self._parent = self._outer = None
        self._scope = self._span_id = ""
        self.__dict__ = fields
        if fields:
            self._frozen = {key: Frozen(value) for key, value in fields.items() if type(value) not in _IMMUTABLE}

    def __enter__(self) -> "Step":
        if self._span_id and self in self._log._recorder.open_steps:
            raise RunlaneError(f"step {self._name!r} is already open", hint="call log.step() again for each `with`")
        outer = parent = current.get()
        if in_generators or (outer is not None and outer._frame is not None):
            outer, parent = context.find_parent()
        self._outer = outer
        self._begin_under(parent)
        frame = sys._getframe(1)
        code = frame.f_code
        if (code.co_flags & GENERATOR_FLAGS or code.co_name in ENTERING) and (owner := context.owning_generator(frame)):
            self._frame, self._pausable = owner, True
            in_generators.setdefault(owner, []).append(self)
        current.set(self)
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        if self._frame is not None:
            context.leave_generator(self)
        inner = current.get()
        while inner is not self and inner is not None:
            inner = inner._outer
        if inner is self:  # not so when another task closes a generator
            current.set(self._outer)
        self._end(monotonic() - self._started_tick, None if error is None else self._outcome(error))

    async def __aenter__(self) -> "Step":
        return self.__enter__()

    async def __aexit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        self.__exit__(kind, error, traceback)

    def __call__(self, function: Function) -> Function:
        from runlane.record.decorator import decorate

        return decorate(function, self._log, self._name, self.__dict__)

    def __repr__(self) -> str:
        return f"<Step {self._name!r} {self._span_id}>"

    @property
    def span_id(self) -> str:
        return self._span_id

    @span_id.setter
    def span_id(self, value: Any) -> None:
        self.__dict__["span_id"] = value  # a field like any other, kept under `extra`

    def env(self) -> dict[str, str]:
        """This process's environment, plus a W3C `TRACEPARENT` that nests a child process's steps under this one."""
        return {**os.environ, "TRACEPARENT": f"00-{self._log._trace_id}-{self._span_id}-01"}

    def end(
        self,
        *,
        name: str | None = None,
        ended_at: float | None = None,
        error: str | BaseException | None = None,
        status: str | None = None,
        **fields: Any,
    ) -> None:
        """End a step from `StepLogger.begin`, on any thread, perhaps under a new name. Only the first call counts."""
        if name is not None:
            self._name = as_name(name)
        self.__dict__.update(fields)
        cleaner = self._log._recorder.cleaner
        outcome = {}
        if isinstance(error, BaseException):
            outcome = self._outcome(error)
        elif error:
            outcome = {"error": cleaner.error(error)}
        if status:
            outcome["status"] = cleaner.value(status)
        end = _epoch_seconds(ended_at)
        seconds = monotonic() - self._started_tick if end is None else end - self._started_at
        self._end(max(seconds, 0), outcome)

    def _begin_under(self, parent: Nested | None) -> None:
        self._parent = parent
        log = self._log
        if log._history is not None:
            log._history.place(self)
        self._begin(new_id(), log._root_id if parent is None else parent._span_id, time())

    def _begin_alone(self, span_id: object, parent_id: object, run_id: object, started_at: float | None) -> None:
        if run_id is not None:
            self._marks = {**(self._marks or {}), "run_id": as_name(run_id)}
        now = time()
        given = _epoch_seconds(started_at)
        start = now if given is None else given
        self._begin(as_name(span_id or new_id()), as_name(parent_id) if parent_id else None, round(start, 6))
        self._started_tick -= now - start

    def _begin(self, span_id: str, parent_id: str | None, started_at: float) -> None:
        self._started_tick = monotonic()
        self._span_id, self._parent_id, self._started_at = span_id, parent_id, started_at
        self._revision = 0
        recorder = self._log._recorder
        name = self._name
        fields: Row = {}
        if self.__dict__ or self._marks or name not in recorder.cleaner.ordinary_names:
            name, fields = self._cleaned()
            recorder.cleaner.remember(self._name)
        self._shown = fields
        recorder.opened(self, (name, started_at, span_id, parent_id, fields))

    def _revise(self) -> None:
        """Show readers the fields that were assigned since the step began."""
        name, fields = self._cleaned()
        if fields != self._shown:
            self._shown, self._revision = fields, self._revision + 1
            entry = name, self._started_at, self._span_id, self._parent_id, fields, self._revision
            self._log._recorder.revised(self, entry)

    def _cleaned(self) -> tuple[str, Row]:
        name, fields, marks = self._name, self.__dict__.copy(), self._marks
        cleaner = self._log._recorder.cleaner
        if not cleaner.is_clean(name, fields):
            try:
                name = cleaner.value(name)
                row, altered = cleaner.fields(fields, self._frozen)
            except Exception as error:  # no stack or no memory left
                name = self._name if self._name in cleaner.ordinary_names else "step"
                lost = {"fields_lost": type(error).__name__}
                return name, {**(marks or {}), **lost, RESUME_KEY: {**(marks or {}).get(RESUME_KEY, {}), **_LOST}}
            if altered and not (marks and "call" in marks.get(RESUME_KEY, ())):
                notes = {**(marks or {}).get(RESUME_KEY, {}), "altered": cleaner.value(altered)}
                marks = {**(marks or {}), RESUME_KEY: notes}
            fields = row
        return name, {**fields, **marks} if marks else fields

    def _end(self, seconds: float, outcome: Row | None) -> None:
        recorder = self._log._recorder
        name, fields = self._cleaned()
        row = {
            "name": name,
            "started_at": self._started_at,
            "duration_ms": int(seconds * 1e6 + 0.5) / 1000,
            **recorder.every_row,
            **fields,
            "span_id": self._span_id,
        }
        if self._parent_id:
            row["parent_span_id"] = self._parent_id
        if outcome:
            if "error" in outcome and "error" in row:
                move_to_extra(row, "error")
            row |= outcome
            if "error" in outcome and self.__dict__:  # masking the fields may have shown what the error quotes
                row["error"] = recorder.last_error = recorder.cleaner.error(row["error"])
        recorder.write(row, self)

    def _note_for_resume(self, **notes: Any) -> None:
        marks = self._marks or {}
        self._marks = {**marks, RESUME_KEY: {**marks.get(RESUME_KEY, {}), **notes}}

    def _outcome(self, error: BaseException) -> Row:
        recorder = self._log._recorder
        if (isinstance(error, SystemExit) and not error.code) or _is_cancellation(error, recorder.control_flow):
            return {"status": "cancelled"}
        outcome = {"error": type(error).__name__}
        with suppress(Exception):
            outcome["error"] = recorder.last_error = recorder.cleaner.error(error)
            if place := _raised_at(error.__traceback__):
                outcome["raised_at"] = recorder.cleaner.value(place)
        return outcome


def _epoch_seconds(given: Any) -> float | None:
    """None for what is no time, so that the clock's is used."""
    with suppress(Exception):
        if abs(seconds := float(given.timestamp() if isinstance(given, datetime) else given)) < 1e19:
            return seconds
    return None


def _is_cancellation(error: BaseException, control_flow: tuple[type[BaseException], ...]) -> bool:
    if isinstance(error, (GeneratorExit, KeyboardInterrupt, *control_flow)) or type(error).__name__ in _CANCELLATIONS:
        return True
    grouped = _grouped(error)
    return bool(grouped) and all(_is_cancellation(inner, control_flow) for inner in grouped)


def _grouped(error: Any) -> tuple[BaseException, ...]:
    return tuple(error.exceptions) if type(error).__name__ in ("ExceptionGroup", "BaseExceptionGroup") else ()


def _raised_at(traceback: TracebackType | None) -> str | None:
    """The innermost line outside the recorder."""
    place = None
    while traceback is not None:
        code = traceback.tb_frame.f_code
        if os.path.dirname(code.co_filename) != os.path.dirname(__file__):
            place = f"{code.co_filename}:{traceback.tb_lineno} in {code.co_name}"
        traceback = traceback.tb_next
    return place
