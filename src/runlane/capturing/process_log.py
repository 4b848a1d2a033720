"""The log of one captured process."""

import os
import re
import sys
from itertools import count

from runlane.capturing.early import state
from runlane.capturing.settings import ProcessSettings
from runlane.model.loose import Record
from runlane.record import context, lifetime
from runlane.record.logger import StepLogger
from runlane.record.recorder import Recorder
from runlane.record.step_state import StepState
from runlane.secrets.masker import Masker


class WireStep(StepState):
    """A step that was seen on the wire. Its fields are `marks`, which were masked once and need no closer look."""

    __slots__ = ()

    def add(self, fields: Record) -> None:
        self.marks = {**(self.marks or {}), **fields}

    def _described(self, row: Record) -> Record:
        return row


class CaptureLogger(StepLogger):
    """A logger of the run's, and not of the program's."""

    _is_captured = True


class ProcessLog:
    def __init__(self, settings: ProcessSettings) -> None:
        # Workers start in any order. `diff` pairs lanes that have a process number by what they did.
        is_main = state.parent_pid is None and settings.pid in (os.getpid(), os.getppid())
        path = new_log(settings.folder, _program_name() + ("" if is_main else f"-{os.getpid():05}"))
        self.lane = os.path.basename(path).removesuffix(".jsonl")
        self._logger = CaptureLogger(path, tags=settings.tags)
        self.recorder = self._logger._state.recorder
        self.recorder.every_row["run_id"] = settings.run_id
        #: The step that the program has started this process under, with `step.env()`.
        self.given_parent = given if (given := self._logger._state.root_id) != settings.outer_id else None
        masker = self.recorder.cleaner.masker
        assert masker
        self.masker: Masker = masker
        self._own_logs: set[str] = set()
        state.note("log", path)

    def mask(self, fields: Record) -> Record:
        cleaner = self.recorder.cleaner
        masked: Record = cleaner.value(fields)
        cleaner.has_learned = False  # a conversation repeats itself, so even a weak password is never forgotten
        return masked

    def own_recorders(self) -> list[Recorder]:
        """Those of the program's own loggers."""
        return [recorder for recorder in lifetime.live() if not recorder.is_captured]

    def learn_from_own_loggers(self) -> None:
        """What the program's own loggers mask, by a pattern or as a secret that they have met, is masked here too."""
        for masker in filter(None, (recorder.cleaner.masker for recorder in self.own_recorders())):
            self.masker.patterns += [pattern for pattern in masker.patterns if pattern not in self.masker.patterns]
            self.masker.known.add(
                [each for each in masker.known.secrets.copy() if each not in self.masker.known.secrets]
            )

    def begin(self, name: str, fields: Record, parent_id: str, lane: str | None) -> WireStep:
        """Open a step whose `fields` are masked already."""
        step = WireStep(self._logger._state, name, {})
        step.add(fields | ({"lane": lane} if lane else {}))
        step.begin_alone(None, parent_id, None, None)
        return step

    def own_step(self) -> context.Nested | None:
        """The innermost step that the program itself has open here."""
        step = context.find_parent()[1]
        if isinstance(step, StepState):
            self.note_own(step)
        return step

    def note_own(self, step: StepState) -> None:
        """Have the run take in the log of one of the program's own steps, which captured rows now depend on."""
        log = step.recorder.log
        if log.path not in self._own_logs and log.regular:
            self._own_logs.add(log.path)
            state.note("own", f"{step.recorder.first_offset} {log.path}")


def new_log(folder: str, name: str) -> str:
    """Make an empty log, `name.jsonl` or else `name-2.jsonl` and so on, and give its path."""
    for number in count(1):
        path = os.path.join(folder, f"{name}.jsonl" if number == 1 else f"{name}-{number}.jsonl")
        try:
            os.close(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600))
            break
        except FileExistsError:
            continue
    return path


def _program_name() -> str:
    folder, name = os.path.split(next(iter(sys.argv), "").removesuffix(".py"))
    name = os.path.basename(folder) if name == "__main__" else name
    return re.sub(r"[^\w-]+", "_", name)[:60] if name[:1] not in "-" else "python"
