"""A step as the recorder keeps it, from its beginning to its row."""

import sys
from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar
from datetime import datetime
from math import floor
from time import get_clock_info, monotonic, time
from types import FrameType, TracebackType
from typing import TYPE_CHECKING, Any
from weakref import ref

from runlane.messages.results import FLAGS
from runlane.model.errors import RunlaneError
from runlane.record import context
from runlane.record.context import ENTERING, GENERATOR_FLAGS, Nested, get_current, in_generators, set_current
from runlane.record.fields import RESERVED, RESUME_KEY, Frozen, may_be_stream, move_to_extra
from runlane.record.open_steps import Row
from runlane.record.recorder import new_id
from runlane.record.values import as_name, plain

if TYPE_CHECKING:
    from runlane.record.logger import LoggerState
    from runlane.record.resume.notes import Notes
    from runlane.record.step import OpenStep

IMMUTABLE = frozenset((str, int, float, bool, type(None)))
#: A reply that names its model or its usage has one of these at its top, and so has a result that flags an error.
_TELLING_KEYS = frozenset(
    {"model", "usage", "model_version", "modelVersion", "usage_metadata", "usageMetadata", "response_metadata"}
    | {"generations", "data", "kwargs", *FLAGS}
)
_LOST = {"blocked": "its fields could not be recorded"}
#: In seconds. Before Python 3.13, the clocks of Windows tick only 64 times a second, and not together.
_TICK = get_clock_info("monotonic").resolution

#: Told of each step that begins, while the process is captured.
on_begin: "Callable[[StepState], None] | None" = None
#: Weak, since a step keeps its log open.
_begun_alone: "ContextVar[tuple[ref[StepState], ...]]" = ContextVar("runlane_callback_steps", default=())
_MOST_BEGUN_ALONE = 32


class StepState(Nested):
    """All that the recorder knows of a step. The user sees an `OpenStep`, whose attributes are `fields`.

    `with state:` begins the step, makes it the current one, and ends it.
    """

    __slots__ = (
        *("log", "recorder", "name", "fields", "frozen", "marks", "handle", "pausable", "parent_id", "started_at"),
        *("_started_tick", "_shown", "_revision", "_error", "_holds_model_call", "__weakref__"),
    )

    parent_id: str | None
    started_at: float
    _started_tick: float  # by the monotonic clock
    _shown: Row  # the fields as the hidden file has them
    _revision: int
    _error: BaseException | None  # what ends the step, if anything does
    _holds_model_call: bool

    def __init__(self, log: "LoggerState", name: str, fields: Row) -> None:
        self.log = log
        self.recorder = log.recorder
        self.name = name
        self.fields = fields
        #: Copies of fields, as they were when they were given.
        self.frozen: dict[str, Frozen] | None = None
        #: What the recorder adds to the row.
        self.marks: Row | None = None
        #: What `log.current` gives while the step is open.
        self.handle: OpenStep | None = None
        #: Whether the step is a generator's, which may never be asked to finish.
        self.pausable = False
        self.frame = self.parent = self.outer = None
        self.scope = self.span_id = ""
        if fields:
            self.frozen = {key: Frozen(value) for key, value in fields.items() if type(value) not in IMMUTABLE}

    @property
    def call_notes(self) -> "Notes | None":
        """For a decorated call, what resume compares."""
        return None

    def __enter__(self) -> "StepState":
        self.enter(sys._getframe(1))
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        if self.frame is not None:
            context.leave_generator(self)
        inner = get_current()
        while inner is not self and inner is not None:
            inner = inner.outer
        if inner is self:  # not so when another task closes a generator
            set_current(self.outer)
        self.end(None if error is None else self.outcome(error))

    def enter(self, frame: FrameType) -> None:
        """Begin under the current step, and take its place. `frame` holds the `with` statement."""
        if self.span_id and self in self.recorder.open_steps:
            raise RunlaneError(f"step {self.name!r} is already open", hint="call log.step() again for each `with`")
        outer = parent = get_current()
        if in_generators or (outer is not None and outer.frame is not None):
            outer, parent = context.find_parent()
        self.outer = outer
        self.begin_under(parent)
        code = frame.f_code
        if (code.co_flags & GENERATOR_FLAGS or code.co_name in ENTERING) and (owner := context.owning_generator(frame)):
            self.frame, self.pausable = owner, True
            in_generators.setdefault(owner, []).append(self)
        set_current(self)

    def begin_under(self, parent: Nested | None) -> None:
        """Begin now, without becoming the current step."""
        self.parent = parent
        if parent is not None and isinstance(parent, StepState) and parent._has_new_fields():
            parent.revise()  # this step may repeat a secret that was assigned to its parent
        log = self.log
        if log.resumer is not None:
            log.resumer.place(self)
        self.begin(new_id(), log.root_id if parent is None else parent.span_id, time())

    def _has_new_fields(self) -> bool:
        return bool(self.fields and self.fields.keys() - self._shown.keys() - RESERVED)

    def begin_alone(self, span_id: object, parent_id: object, run_id: object, started_at: float | None) -> None:
        """Begin with the ids and the time that a callback was given, whatever step is current."""
        if run_id is not None:
            self.marks = {**(self.marks or {}), "run_id": as_name(run_id)}
        if not self.recorder.is_captured:
            _begun_alone.set(tuple(map(ref, [*callback_steps()[-_MOST_BEGUN_ALONE:], self])))
        now = time()
        given = _epoch_seconds(started_at)
        start = now if given is None else given
        span_id, parent_id = plain(span_id), plain(parent_id)
        self.begin(str(span_id or new_id()), str(parent_id) if parent_id else None, round(start, 6))
        self._started_tick -= max(now - start, 0)

    def begin(self, span_id: str, parent_id: str | None, started_at: float) -> None:
        self._started_tick = monotonic()
        self.span_id, self.parent_id, self.started_at = span_id, parent_id, started_at
        self._revision = 0
        recorder = self.recorder
        if recorder.resting:
            recorder.wake()
        name = self.name
        fields: Row = {}
        if self.fields or self.marks or name not in recorder.cleaner.ordinary_names:
            name, fields = self._cleaned()
            recorder.cleaner.remember(self.name)
        self._shown = fields
        recorder.opened(self, (name, started_at, span_id, parent_id, fields))
        if on_begin:
            on_begin(self)
        if self.log.ledger:
            self.reprice()

    def reprice(self) -> None:
        """Tell the logger's guards that what this step costs may have changed."""
        with self.recorder.lock:
            if self.log.ledger:
                self.log.ledger.reprice(self)

    def revise(self) -> None:
        """Show readers the fields that were assigned since the step began."""
        name, fields = self._cleaned()
        if getattr(self, "_holds_model_call", False):
            fields = self.recorder.loaded_model_calls().as_holder({**fields, "name": name})
            del fields["name"]
        if fields != self._shown:
            self._shown, self._revision = fields, self._revision + 1
            entry = name, self.started_at, self.span_id, self.parent_id, fields, self._revision
            self.recorder.revised(self, entry)

    def _cleaned(self) -> tuple[str, Row]:
        name, marks = self.name, self.marks
        try:
            fields = self.recorder.cleaner.unchanged(name, self.fields, self.frozen)
            if fields is None or (self.pausable and type(fields.get("output")) is list):
                name, fields, marks = self._cleaned_in_full()
        except Exception as error:  # no stack or no memory left
            name = self.name if self.name in self.recorder.cleaner.ordinary_names else "step"
            lost = {"fields_lost": type(error).__name__}
            return name, {**(marks or {}), **lost, RESUME_KEY: {**(marks or {}).get(RESUME_KEY, {}), **_LOST}}
        return name, {**fields, **marks} if marks else fields

    def _cleaned_in_full(self) -> tuple[str, Row, Row | None]:
        """The name, the fields and the marks of a step that the cleaner's quick look does not pass."""
        cleaner, marks = self.recorder.cleaner, self.marks
        name = cleaner.value(self.name)
        row, altered = cleaner.fields(self.fields.copy(), self.frozen, self.pausable)
        if cleaner.masker and may_be_stream(output := row.get("output")):
            from runlane.record.replies import mask_stream

            mask_stream(row, cleaner)
            altered += ["output"] * (row["output"] is not output and "output" not in altered)
        if altered and not (marks and "call" in marks.get(RESUME_KEY, ())):
            notes = {**(marks or {}).get(RESUME_KEY, {}), "altered": cleaner.value(altered)}
            marks = {**(marks or {}), RESUME_KEY: notes}
        return name, row, marks

    def end(self, outcome: Row | None = None, ended_at: object = None) -> None:
        """Write the row, with the keys of `outcome`. Only the first call counts."""
        end = None if ended_at is None else _epoch_seconds(ended_at)
        seconds = monotonic() - self._started_tick if end is None else max(end - self.started_at, 0)
        # By a coarse clock, a step could seem to last into the next one, whose start is by the wall clock.
        if _TICK > 0.001 and end is None and abs((by_wall := time() - self.started_at) - seconds) < 2 * _TICK:
            seconds = max(by_wall, 0)
        recorder = self.recorder
        self.handle = None
        name, fields = self._cleaned()
        row = {
            "name": name,
            "started_at": self.started_at,
            "duration_ms": floor(seconds * 1e6 + 0.5) / 1e3,
            **recorder.every_row,
            **fields,
        }
        row["span_id"] = self.span_id
        if self.parent_id:
            row["parent_span_id"] = self.parent_id
        if outcome:
            if "error" in outcome and "error" in row:
                move_to_extra(row, "error")
            row |= outcome
            if "error" in outcome and self.fields:  # masking the fields may have shown what the error quotes
                with suppress(RecursionError):
                    row["error"] = recorder.cleaner.error(row["error"])
        output, calls = fields.get("output"), recorder.model_calls
        # The usual step gives text or a number, and must not pay for a closer look.
        if (
            ((output and output[0] in "{<") if type(output) is str else _may_tell_more(output, fields))
            or outcome
            or ((calls or recorder.cleaner.has_met_tokens) and recorder.may_repeat_call(row))
            or (calls and calls.waits_for(self.span_id))
        ):
            row = self._described(row)
        if recorder.fate.stop and row.get("status") != "cancelled":
            recorder.fate.step_finished(self)
        if self.log.ledger is None:
            recorder.write(row, self)
        else:
            with recorder.lock:  # so that no guard sees its cost both as open and as ended
                recorder.write(row, self)
                self.reprice()

    def _described(self, row: Row) -> Row:
        """The row, with what the step's result shows: that it was a model call, or that it failed."""
        recorder, error, self._error = self.recorder, getattr(self, "_error", None), None
        with suppress(Exception):
            payer, usd = map(recorder.latest_with_cost.get, ("parent_span_id", "cost_usd"))
            usd_inside = usd if payer == self.span_id and isinstance(usd, float) else None
            row, advice = recorder.loaded_model_calls().describe(
                dict(row), self.fields.get("output"), error, usd_inside
            )
            if row.get("kind") == "model_call":
                self._tell_steps_around()
            if "thinking" in row:  # it may come from a stream helper's own copy of the reply
                row["thinking"] = recorder.cleaner.value(row["thinking"])
            if advice:
                recorder.advise(f"step {row['name']!r}: {advice}")
        return row

    def _tell_steps_around(self) -> None:
        """Show readers at once that the steps around this model call are no tools, as they may never end."""
        step = self.parent
        while isinstance(step, StepState) and not getattr(step, "_holds_model_call", False):
            step._holds_model_call = True
            step.revise()
            step = step.parent

    def note_for_resume(self, **notes: Any) -> None:
        marks = self.marks or {}
        self.marks = {**marks, RESUME_KEY: {**marks.get(RESUME_KEY, {}), **notes}}

    def outcome(self, error: BaseException) -> Row:
        """The keys that a row gets when `error` ends its step."""
        fate, self._error = self.recorder.fate, error
        outcome = {"error": type(error).__name__}
        with suppress(Exception):
            outcome = fate.describe(error)
            with self.recorder.lock:
                if self in self.recorder.open_steps:  # not so for a parent's step that a forked child unwinds through
                    (fate.step_failed if "error" in outcome else fate.step_cancelled)(self, error)
        return outcome


def callback_steps() -> list[StepState]:
    """The open steps that callbacks began in this thread or task, oldest first."""
    return [step for each in _begun_alone.get() if (step := each()) and step in step.recorder.open_steps]


def _may_tell_more(output: object, fields: Row) -> bool:
    """Whether an output that is no text may be a model's reply, or flag an error."""
    return type(output) is list or (type(output) is dict and ("kind" in fields or not _TELLING_KEYS.isdisjoint(output)))


def _epoch_seconds(given: Any) -> float | None:
    """None for what is no time, so that the clock's is used."""
    with suppress(Exception):
        if abs(seconds := float(given.timestamp() if isinstance(given, datetime) else given)) < 1e19:
            return seconds
    return None
