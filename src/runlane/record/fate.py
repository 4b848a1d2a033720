"""Works out how a writer ends, and which row shows why, from what befalls its steps and its process."""

import os
import sys
from functools import partial
from traceback import walk_tb
from typing import TYPE_CHECKING, NamedTuple

from runlane.model.endings import Ending
from runlane.record import exceptions, tasks
from runlane.record.fields import Cleaner
from runlane.record.open_steps import Row
from runlane.record.values import describe_error

if TYPE_CHECKING:
    from runlane.record.step_state import StepState

_MOST_REMEMBERED = 256
_LONGEST_EXCEPTION = 300  # the row that a mark names has all of it
_SALT = os.urandom(8)  # processes in containers have the same number


class End(NamedTuple):
    """The fields of a mark that say how a writer ended."""

    ending: Ending
    cause: str | None = None
    exception: str | None = None
    exit_status: int | None = None
    crash: str | None = None


class _Shown(NamedTuple):
    """A row that shows an exception. Keeping the exception itself would keep the program's objects alive."""

    span_id: str
    started_at: float
    #: Ids are reused, so an exception is also known by its type, its message and a place that it has passed.
    text: str
    place: tuple[int, int] | None


class Fate:
    """Use it under the recorder's lock."""

    def __init__(self, cleaner: Cleaner, control_flow: tuple[type[BaseException], ...]) -> None:
        self._cleaner, self.control_flow = cleaner, control_flow
        #: The first failure or stop. Nothing undoes it.
        self.end: End | None = None
        #: A stop that cancelled a step, unless other work follows.
        self.stop: End | None = None
        self._stop_is_final = False
        self._last_cancelled: str | None = ""
        self._shown: dict[int, _Shown] = {}

    def describe(self, error: BaseException) -> Row:
        """The keys that a row gets for `error`: `error` and `raised_at`, or a `status` if it is no failure."""
        failures = exceptions.failures(error, self.control_flow)
        return self._describe_failures(error, failures) if failures else {"status": "cancelled"}

    def _describe_failures(self, error: BaseException, failures: list[BaseException]) -> Row:
        told = {"error": self._cleaner.error(failures[0])}
        if len(failures) > 1:
            told["error"] += f" (and {len(failures) - 1} more in a group)"
        if place := exceptions.raised_at(error, failures[0]):
            told["raised_at"] = self._cleaner.value(place)
        return told

    def step_failed(self, step: "StepState", error: BaseException) -> None:
        for failure in exceptions.failures(error, self.control_flow):
            inner = self._row_showing(failure)
            if inner is None or inner.started_at < step.started_at:
                self._remember(failure, step.span_id, step.started_at)

    def step_cancelled(self, step: "StepState", error: BaseException) -> None:
        if isinstance(error, self.control_flow) or (step.pausable and exceptions.loop_is_closing_a_generator()):
            return
        by_signal = isinstance(error, SystemExit) and exceptions.came_from_signal_handler(error)
        if by_signal or exceptions.is_stop(error):
            self._stop_is_final |= by_signal
            stop = partial(self._note_stop, End("stopped", step.span_id, type(error).__name__))
            if self.stop or not tasks.is_cancelled_by_its_program(error, if_stopped=stop):
                stop()

    def _note_stop(self, stop: End) -> None:
        self.stop, self._last_cancelled = self.stop or stop, stop.cause

    def step_finished(self, step: "StepState") -> None:
        """Other work followed the stop, unless `step` only cleans up after it or was left behind by it."""
        if not (self._stop_is_final or step.parent_id == self._last_cancelled or exceptions.is_stop(sys.exc_info()[1])):
            self.stop = None

    def process_ends(self, error: BaseException, span_id: str, is_uncaught: bool) -> Row | None:
        """Note that `error` ends the process or a thread. If a new row, `span_id`, must show that, gives its keys."""
        if isinstance(error, self.control_flow):
            return None
        failures = exceptions.failures(error, self.control_flow)
        if is_uncaught and not (failures or exceptions.is_stop(error) or isinstance(error, SystemExit)):
            # What only cancels a step, such as GeneratorExit, is a crash if nothing catches it.
            failures = [leaf for leaf in exceptions.leaves(error) if not isinstance(leaf, self.control_flow)]
        if isinstance(error, SystemExit):
            return self._exits(error, span_id) if failures else None
        if failures:
            return self._fails(error, failures, span_id)
        return self._stops(error, span_id) if exceptions.is_stop(error) else None

    def logger_closes(self) -> Row | None:
        """Nothing has followed a stop, if there was one. Gives the keys of the row that must then show it."""
        if self.end or not self.stop:
            return None
        self.end = self.stop
        return {"kind": "process_interrupted", "status": "interrupted"}

    def _exits(self, error: SystemExit, span_id: str) -> Row | None:
        causes = [leaf for cause in exceptions.with_causes(error) for leaf in exceptions.leaves(cause)]
        stop = next(filter(exceptions.is_stop, causes), None)
        if self.end:
            row = None
        elif (stop or self.stop) and not any(map(self._row_showing, causes)):
            row = self._stops(stop, span_id)
        else:
            row = self._fails(error, causes, span_id)
            if row and len(causes) > 1 and (cause := self._cleaner.error(causes[1])) != row["error"]:
                row["error"] += f", after {cause}"
        assert self.end
        self.end = self.end._replace(exit_status=exceptions.exit_status(error))
        return row

    def _fails(self, error: BaseException, causes: list[BaseException], span_id: str) -> Row | None:
        shown = next(filter(None, map(self._row_showing, causes)), None)
        told = self._describe_failures(error, exceptions.failures(error, self.control_flow) or causes)
        cause, text = shown.span_id if shown else span_id, told["error"][:_LONGEST_EXCEPTION]
        self.end = self.end or End("failed", cause, text, crash=_crash_id(error))
        if shown:
            return None
        self._remember(causes[0], span_id, 0)  # `with StepLogger` and the exit both meet it
        return {"kind": "process_failed", **told}

    def _stops(self, error: BaseException | None, span_id: str) -> Row | None:
        self.stop = self.stop or End("stopped", span_id, type(error).__name__)
        return self.logger_closes()

    def _remember(self, error: BaseException, span_id: str, started_at: float) -> None:
        self._shown.pop(id(error), None)
        place = next(iter(_places(error)), None)
        self._shown[id(error)] = _Shown(span_id, started_at, _text(error), place)
        if len(self._shown) > _MOST_REMEMBERED:
            del self._shown[next(iter(self._shown))]

    def _row_showing(self, error: BaseException) -> _Shown | None:
        shown = self._shown.get(id(error))
        return shown if shown and shown.text == _text(error) and shown.place in (None, *_places(error)) else None


def _crash_id(error: BaseException) -> str:
    """The same each time that this process asks about `error`, and unlike any other process's."""
    return f"{hash((_SALT, os.getpid(), id(error), _text(error))) % (1 << 64):016x}"


def _text(error: BaseException) -> str:
    return describe_error(error)[:_LONGEST_EXCEPTION]


def _places(error: BaseException) -> list[tuple[int, int]]:
    """The code and line of each frame that `error` has passed, outermost first."""
    return [(id(frame.f_code), line) for frame, line in walk_tb(error.__traceback__)]
