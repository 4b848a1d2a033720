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

from runlane.model.errors import RunlaneWarning
from runlane.record.fields import Cleaner
from runlane.record.logfile import LogFile
from runlane.record.open_file import OpenFile, Slot, adopt_leftovers
from runlane.record.open_steps import Row, WriterState
from runlane.record.resume.digest_key import Sealer
from runlane.record.resume.fingerprint import examine

if TYPE_CHECKING:
    from runlane.record.step_state import StepState

_encode = msgspec.json.Encoder().encode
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
    def __init__(self, path: str, fsync: bool, cleaner: Cleaner) -> None:
        self.log = LogFile(path, fsync)
        self.cleaner = cleaner
        self.sealer = Sealer(self.log)
        self.every_row: Row = {"run_id": os.urandom(3).hex()}
        # Reentrant, because a signal handler or a collected generator can log in the middle of a write.
        self.lock = threading.RLock()
        self.open_steps: dict[StepState, Slot | None] = {}
        self.watchers: list[Callable[[Row], None]] = []  # called with each row, under the lock
        self.has_written = False
        self.lost_rows = 0
        self.last_error = ""
        self.control_flow: tuple[type[BaseException], ...] = ()
        self.closed = False
        self.on_first_step_after_fork: Callable[[], None] | None = None
        self._hidden: OpenFile | None = None
        self._looks: dict[StepState, tuple[list[int], float]] = {}
        self._warned = False
        if self.log.regular:
            adopt_leftovers(self.log)

    def start(self, is_worker: bool) -> None:
        """Create the hidden file that shows this writer to be alive."""
        try:
            if self.log.fd < 0:
                self.log.open()
            if self.log.regular:
                self._hidden = OpenFile(self.log, WriterState(0, 0, new_id(), self.every_row, is_worker))
        except OSError as error:
            self._warn_once(error)

    def opened(self, step: "StepState", entry: tuple[object, ...]) -> None:
        """`entry` is a `StepRecord`, as a tuple."""
        with self.lock:
            if self.on_first_step_after_fork:
                start, self.on_first_step_after_fork = self.on_first_step_after_fork, None
                start()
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
            self.has_written = True
            if "error" not in row:
                self.last_error = ""  # the log now reads as if that error was handled
            try:
                for watcher in self.watchers:
                    watcher(row)
                self.log.append(_encode(row) + b"\n")
            except Exception as error:
                self.lost_rows += 1
                self._warn_once(error)
            if slot and self._hidden:
                self._hidden.released[slot[1]].append(slot)
            if self.closed:
                self.close()

    def digest(self, value: object, logged: object = None) -> str:
        """What resume compares, sealed if `value` holds a secret. `logged` is its plain copy, if the row has one."""
        digest, hides_secret = examine(value, self.cleaner.masker)
        return self.sealer.protect(digest, hides_secret or self.cleaner.hides(logged))

    def beat(self) -> None:
        if self.cleaner.masker:
            self.cleaner.masker.read_environment()
        self._looks = {step: self._look_at(step) for step in self.open_steps.copy()}
        with self.lock, suppress(OSError):
            if self._hidden:
                self.log.follow_rotation()
                self._hidden.beat(self.log.size() if self.log.fd >= 0 else 0)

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
        """Let go of the files, as soon as no step is open. A later row opens the log again for a moment."""
        with self.lock:
            self.closed = True
            self.on_first_step_after_fork = None
            if not self.open_steps:
                self._looks = {}
                hidden, self._hidden = self._hidden, None
                if hidden:
                    hidden.remove()
                self.log.close()

    def forget_parent_process(self) -> None:
        """After a fork: the lock may be held by a thread that is gone, and the descriptors share the parent's locks."""
        self.lock = threading.RLock()
        self.open_steps = {}
        hidden, self._hidden = self._hidden, None
        if hidden:
            with suppress(OSError):
                os.close(hidden.fd)
        self.log.close()

    def _warn_once(self, error: Exception) -> None:
        if not self._warned:
            self._warned = True
            cause = getattr(error, "strerror", None) or type(error).__name__
            warn(
                f"{self.log.path}: cannot write the log or its list of open steps ({cause}). "
                "The program goes on; `log.lost_rows` counts the rows that are lost."
            )
