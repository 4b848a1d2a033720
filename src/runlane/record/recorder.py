"""One logger's files and open steps. No failure of a file gets out of here, once it is constructed."""

import os
import sys
import threading
import time
import warnings
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

import msgspec
from msgspec.structs import replace

from runlane.model import aliases, endings
from runlane.model.endings import Mark
from runlane.model.errors import RunlaneWarning
from runlane.record import marks
from runlane.record.fate import End, Fate
from runlane.record.fields import TOKEN_KEYS, Cleaner
from runlane.record.logfile import LogFile
from runlane.record.open_file import OpenFile, Slot, join_log, leave_log
from runlane.record.open_records import WriterState
from runlane.record.open_steps import Row

if TYPE_CHECKING:
    from runlane.record.model_calls import ModelCalls
    from runlane.record.step_state import StepState

BEAT_SECONDS = 0.4

_as_lines = msgspec.json.Encoder().encode_lines
spare_ids: list[str] = []


def new_id() -> str:
    try:
        return spare_ids.pop()
    except IndexError:
        spare_ids.extend(os.urandom(8 * 256).hex(" ", 8).split())  # one system call for many steps
        return new_id()


def warn(message: str) -> None:
    try:
        warnings.warn(message, RunlaneWarning, stacklevel=2)
    except Exception:  # `-W error` must not turn a logging fault into the agent's
        with suppress(Exception):
            print(f"runlane: {message}", file=sys.stderr)


class Recorder:
    """One writer: a logger in one process.

    It is *at work* from its first sign of life until it writes its end. It does that when it has no open step and is
    closed or a worker, and goes to work again for any later step or row.
    """

    def __init__(
        self, path: str, fsync: bool, cleaner: Cleaner, control_flow: tuple[type[BaseException], ...] = ()
    ) -> None:
        self.log = LogFile(path, fsync)
        self.cleaner = cleaner
        self.every_row: Row = {"run_id": os.urandom(3).hex()}
        self.watchers: list[Callable[[Row], None]] = []  # called with each row, under the lock
        self.has_written = self.closed = self.is_inherited = False
        #: False for a logger that is a guest in its process, whose end then says nothing about the logged work.
        self.answers_for_process = True
        #: Its process may end without notice while no step is open, and that is no failure.
        self.is_worker = False
        #: Called each time that it goes to work.
        self.on_start: Callable[[Recorder], None] = lambda _: None
        #: The step that the rows about the process itself lie under.
        self.process_parent: str | None = None
        #: Called with what ends a thread or the process, or with None at the exit, while steps can still be ended.
        self.before_end: Callable[[BaseException | None], None] | None = None
        #: Made by the first step that gives more than text or a number.
        self.model_calls: ModelCalls | None = None
        self.latest_with_cost: Row = {}
        self._advice: set[str] = set()
        #: It writes for `runlane run`, which tells of a fault in writing at its end: the program's stderr is its own.
        self.is_captured = False
        #: The cause of the first such fault.
        self.write_fault: str | None = None
        self._latest_run = self.every_row["run_id"]
        self._looked_around = time.monotonic()
        self._become_new_writer(control_flow)
        join_log(self.log)
        #: Where its own rows begin, after any that it has taken in from dead writers.
        self.first_offset = self.log.size() if self.log.regular else 0

    def _become_new_writer(self, control_flow: tuple[type[BaseException], ...]) -> None:
        # Reentrant, because a signal handler or a collected generator can log in the middle of a write.
        self.lock = threading.RLock()
        self.open_steps: dict[StepState, Slot | None] = {}
        self.fate = Fate(self.cleaner, control_flow)
        self.lost_rows = 0
        self.at_work = False
        #: The heartbeat passes it by, so `wake` must come before a step or a row.
        self.resting = True
        self._mark = Mark(endings.FORMAT, new_id(), 0, since=round(time.time(), 6))  # the latest
        self._mark_is_due = True  # the log does not show that it is at work, or how many rows it lost
        self._hidden: OpenFile | None = None
        self._shows_life = False
        self._looks: dict[StepState, tuple[list[int], float]] = {}

    @property
    def writer_id(self) -> str:
        """The id by which its marks name it."""
        return self._mark.writer

    def wake(self) -> None:
        with self.lock:
            self.resting = False
            if time.monotonic() - self._looked_around > BEAT_SECONDS:
                self._look_around()
            if not self.at_work:
                self.at_work = True
                self.on_start(self)
                if self.is_inherited and not self._mark.number:
                    with suppress(OSError):
                        self.log.open()
                        if self.log.regular and not self.log.size():
                            join_log(self.log)
                if not (self.closed or self.is_worker):
                    self._show_life()

    def opened(self, step: "StepState", entry: tuple[object, ...]) -> None:
        """`entry` is a `StepRecord`, as a tuple."""
        with self.lock:
            if self.resting:
                self.wake()
            if self._mark_is_due or not self._shows_life:
                self._show_life()
            try:
                self.open_steps[step] = self._hidden.put(entry) if self._hidden else None
            except Exception as error:
                self.open_steps[step] = None
                self._warn_once(error)

    def revised(self, step: "StepState", entry: tuple[object, ...]) -> None:
        with self.lock:
            if self._hidden and step in self.open_steps:
                old, self.open_steps[step] = self.open_steps[step], self._hidden.put(entry)
                if old:
                    self._hidden.released[old[1]].append(old)

    def write(self, row: Row, step: "StepState | None" = None) -> None:
        """Append a row, which ends `step` if there is one."""
        with self.lock:
            try:
                slot = None if step is None else self.open_steps.pop(step)
            except KeyError:
                return  # it ended already, or is the parent process's to end
            if self.resting:
                self.wake()
            self.has_written, self._latest_run = True, row["run_id"]
            if "cost_usd" in row:
                self.latest_with_cost = row
            mark = None
            try:
                if self.watchers:
                    for watcher in self.watchers:
                        watcher(row)
                if self._mark_is_due:
                    mark = self._next_mark()
                    row = {**row, endings.KEY: mark}
                self.log.append(_as_lines((row,)))
            except Exception as error:
                self.lost_rows += 1
                mark = replace(self._mark, ending=None, cause=None, lost_rows=self.lost_rows)
                self._mark_is_due = True
                self._warn_once(error)
            else:
                self._mark_is_due = False
            if slot and self._hidden:
                self._hidden.released[slot[1]].append(slot)
            if mark:
                self._mark = mark
                self._save_state()
            if self.cleaner.has_learned and not self.open_steps:
                self.cleaner.settle()
            if self.closed or self.is_worker:
                self._end_if_idle()

    def discard(self, step: "StepState") -> None:
        """End an open step without a row."""
        with self.lock:
            if (slot := self.open_steps.pop(step, None)) and self._hidden:
                self._hidden.released[slot[1]].append(slot)
                self._save_state()
            if self.closed or self.is_worker:
                self._end_if_idle()

    def loaded_model_calls(self) -> "ModelCalls":
        if self.model_calls is None:
            from runlane.record.model_calls import ModelCalls  # a program with only plain steps need not load it

            self.model_calls = ModelCalls.of(self.log.path)
        return self.model_calls

    def may_repeat_call(self, row: Row) -> bool:
        """A quick test for a row whose tokens or cost may be those of a model call that another row holds."""
        if not TOKEN_KEYS.isdisjoint(row):
            return True
        calls = self.model_calls
        return bool(calls and (calls.recent or calls.on_the_wire)) and not row.keys().isdisjoint(aliases.RECORDED_COST)

    def advise(self, message: str) -> None:
        """Warn of something in the program, once."""
        if message not in self._advice:
            self._advice.add(message)
            warn(message)

    def note_end(self, error: BaseException, is_uncaught: bool = False) -> None:
        """Record that `error` ends the process, a thread, or the `with` statement of the logger."""
        if self.before_end:
            self.before_end(error)
        with self.lock, suppress(Exception):
            # A log that has been moved away since it was closed is not made again.
            if not self.answers_for_process or (self.closed and not self.at_work and not os.path.isfile(self.log.path)):
                return
            before, span_id = self.fate.end, new_id()
            if told := self.fate.process_ends(error, span_id, is_uncaught):
                self._write_about_process(told, span_id)
            elif self.fate.end != before and (self.closed or self.is_worker):
                self.wake()
                self._end_if_idle()

    def beat(self) -> None:
        self._looks = {step: self._look_at(step) for step in self.open_steps.copy()}
        with self.lock:
            self._look_around()
            if not self.at_work:
                return
            if (self.closed or self.is_worker) and not self.open_steps:
                self._end_if_idle()  # there was no room for the end
                return
            self._mark_if_due()
            self._save_state()
            owes_mark = self._mark_is_due and self.lost_rows > 0
            self.resting = not (self.open_steps or owes_mark or (self._hidden and not self._hidden.is_locked))

    def _look_around(self) -> None:
        self._looked_around = time.monotonic()
        if self.cleaner.masker:
            self.cleaner.masker.read_environment()
        with suppress(OSError):
            if self.log.regular and self.log.follow_rotation():
                self._mark_is_due = True

    def _look_at(self, step: "StepState") -> tuple[list[int], float]:
        """Revise a step that has new values. Old ones may have changed inside, but get at most 1% of the time."""
        values, start = list(map(id, step.fields.copy().values())), time.monotonic()
        seen, due = self._looks.get(step, (None, 0))
        if values == seen and start < due:
            return values, due
        with suppress(Exception):
            step.revise()
        return values, start + 100 * (time.monotonic() - start)

    def close(self) -> None:
        """Write the end and let go of the files, as soon as no step is open."""
        with self.lock:
            self.closed = True
            if self.answers_for_process and not self.open_steps and (told := self.fate.logger_closes()):
                self._write_about_process(told, new_id())
            self._end_if_idle()

    def exit(self) -> None:
        """The process is exiting. A thread or a later exit handler may yet end an open step, and so change the end."""
        if self.before_end:
            self.before_end(None)
        for step in reversed(self.open_steps.copy()):
            if step.pausable:
                step.end({"status": "cancelled"})
        self.close()
        with suppress(Exception):
            self.beat()
        with self.lock:
            if self.open_steps:
                self._write_mark(self.fate.end or End("stopped", next(reversed(self.open_steps)).span_id))

    def forget_parent_process(self) -> None:
        """After a fork: the lock may be held by a thread that is gone, and the descriptors share the parent's locks."""
        if self._hidden:
            self._hidden.let_go()
        self.log.close()
        self.is_inherited = True
        if self.model_calls:
            self.model_calls.after_fork()
        self._become_new_writer(self.fate.control_flow)

    def _show_life(self) -> None:
        """Make the hidden file. If the log has rows, mark it too, or it would look whole after a kill."""
        try:
            if self.log.fd < 0:
                self.log.open()
            if not self._shows_life:
                self._shows_life = True
                if self.log.regular:
                    self._hidden = OpenFile(self.log, WriterState(0, 0, new_id(), self.every_row), self._mark)
        except OSError as error:
            self._warn_once(error)
        self._mark_if_due()

    def _mark_if_due(self) -> None:
        if self._mark_is_due and self.log.regular and self.log.fd >= 0 and (self.lost_rows or self.log.size()):
            self._write_mark(None)

    def _end_if_idle(self) -> None:
        if self.open_steps:
            return
        if self.at_work:
            end = self.fate.end or (self.answers_for_process and self.fate.stop) or End("normal")
            if not self._write_mark(end) and self.log.regular:
                self._owe_end(end)
                self.resting = False
                return  # the heartbeat tries again
            hidden, self._hidden, self._looks = self._hidden, None, {}
            self.at_work = self._shows_life = False
            self.resting = True
            if hidden:
                hidden.remove()
                if not self.is_worker:
                    leave_log(self.log)
        if self.closed:
            self.log.close()

    def _owe_end(self, end: End) -> None:
        """Put into the hidden file an end that the log has no room for, or a full disk would read as a kill."""
        if not self._hidden:
            return
        try:
            self._hidden.beat(replace(self._next_mark(end), number=self._mark.number + marks.IF_DEAD), is_owed=True)
        except OSError:
            # What the file says is false by now. It can go if the log shows by itself that an end is missing.
            if self._mark.number or (self.log.fd >= 0 and not self.log.size()):
                hidden, self._hidden, self._shows_life = self._hidden, None, False
                hidden.remove()

    def _write_about_process(self, told: Row, span_id: str) -> None:
        # Steps may name their own run, as spans do. Under the logger's id, this row would be a run by itself.
        place = {**self.every_row, "run_id": self._latest_run, "span_id": span_id}
        place |= {"parent_span_id": self.process_parent} if self.process_parent else {}
        self.write({"kind": told["kind"], "ts": round(time.time(), 6), **place, **told})

    def _next_mark(self, end: End | None = None) -> Mark:
        told = end._asdict() if end else {}
        last = self._mark
        number = last.number + marks.NEXT
        return Mark(endings.FORMAT, last.writer, number, lost_rows=self.lost_rows, since=last.since, **told)

    def _write_mark(self, end: End | None) -> bool:
        """Append a row with only a mark: of `end`, or that the writer is at work. False if that failed."""
        mark = self._next_mark(end)
        try:
            self.log.append(_as_lines((marks.mark_row(mark, time.time(), self.every_row),)))
        except Exception as error:
            self._warn_once(error)
            return False
        self._mark, self._mark_is_due = mark, end is not None
        self._save_state()
        return True

    def _save_state(self) -> None:
        if self._hidden:
            with suppress(OSError):
                self._hidden.beat(self._mark)

    def _warn_once(self, error: Exception) -> None:
        if self.write_fault:
            return
        self.write_fault = getattr(error, "strerror", None) or type(error).__name__
        if not self.is_captured:
            warn(
                f"{self.log.path}: cannot write the log or its list of open steps ({self.write_fault}). "
                "The program goes on; `log.lost_rows` counts the rows that are lost."
            )
