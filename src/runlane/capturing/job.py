"""A captured run, as the process that starts it sees it: its folder, its root step, and its end."""

import math
import os
import re
import shutil
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from decimal import Decimal
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from runlane.capturing import tape
from runlane.capturing.early import state
from runlane.capturing.process_log import CaptureLogger, new_log
from runlane.capturing.settings import ProcessSettings, Replay
from runlane.capturing.shared import Shared
from runlane.capturing.sweep import sweep
from runlane.model import figures
from runlane.model.endings import Ending
from runlane.model.errors import RunlaneError
from runlane.model.prices import Prices
from runlane.record.exceptions import exit_status
from runlane.record.fate import End
from runlane.sources.storage import os_errors

#: An SDK makes no client without its key, though a replay needs none.
_KEYS = (("OPENAI_API_KEY",), ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"), ("GEMINI_API_KEY", "GOOGLE_API_KEY"))
_NO_CALL = (
    "no model call was captured; only Python programs that reach a model through httpx are covered (see docs/run.md)"
)


class RunOptions(msgspec.Struct):
    """What the user asks for. It raises RunlaneError if that makes no sense."""

    folder: str | None = None
    tags: Mapping[str, object] = {}
    max_usd: float | None = None
    max_calls: int | None = None
    prices: Mapping[str, Mapping[str, float]] = {}
    #: The logs to be replayed, and how.
    logs: Sequence[str] = ()
    replay: Replay = msgspec.field(default_factory=Replay)

    def __post_init__(self) -> None:
        if self.max_usd is not None and not (
            isinstance(self.max_usd, int | float | Decimal) and 0 <= float(self.max_usd) < math.inf
        ):
            raise RunlaneError(f"the budget must be an amount of 0 USD or more, not {self.max_usd!r}")
        if self.max_calls is not None and (type(self.max_calls) is not int or self.max_calls < 0):
            raise RunlaneError(f"the limit on calls must be a whole number of 0 or more, not {self.max_calls!r}")
        if self.replay.live_from is not None and (type(self.replay.live_from) is not int or self.replay.live_from < 1):
            raise RunlaneError(f"requests are counted from 1, so none is number {self.replay.live_from!r}")
        if not self.logs and self.replay != Replay():
            raise RunlaneError("live, live_from, ignore and allow_fewer are about a replay", hint="give replay= too")
        for pattern in self.replay.ignore:
            try:
                re.compile(pattern)
            except re.error as error:
                raise RunlaneError(f"{pattern!r} is not a regular expression to ignore: {error}") from None
        Prices(self.prices)

    @property
    def is_strict(self) -> bool:
        return bool(self.logs) or self.max_usd is not None or self.max_calls is not None


class ReplayFailure(NamedTuple):
    #: One line for the log, and the whole message for a person.
    reason: str
    text: str


class Job:
    """Its root step is open from its construction until `end`. `fields` go on that step."""

    def __init__(self, plan: RunOptions, notify: Callable[[str], None], **fields: Any) -> None:
        self.plan, self.calls = plan, list[tape.Recorded]()
        if plan.logs:
            from runlane.capturing.read_tape import read_tape

            self.calls, logs = read_tape(plan.logs, notify, plan.replay.may_send)
            _keep_apart(plan.folder, logs)
        with os_errors(plan.folder or "runs", "write to"):
            self.folder = _made(plan.folder)
            self._earlier_logs = _sizes(self.folder)
            self._logger = CaptureLogger(new_log(self.folder, "run"), tags=plan.tags)
            self._logger._state.recorder.answers_for_process = False
            self.shared = Shared(tempfile.mkdtemp(prefix="runlane-"))
            self.shared.put(tape.FILE, msgspec.json.encode(self.calls))
            self.shared.put(state.NOTES_ARE_WHOLE)
        replayed: dict[str, Any] = {"replay_of": list(plan.logs)} if plan.logs else {}
        self._root = self._logger.begin("run", kind="span", **fields, **replayed)
        settings = ProcessSettings(
            os.path.abspath(self.folder), self.shared.folder, self._logger.run_id, self._root.span_id
        )
        settings.outer_id, settings.pid, settings.tags = self._logger._state.root_id, os.getpid(), self._logger.tags
        settings.max_usd, settings.max_calls = None if plan.max_usd is None else float(plan.max_usd), plan.max_calls
        settings.prices = {model: dict(prices) for model, prices in plan.prices.items()}
        settings.replay = plan.replay if plan.logs else None
        self.settings = msgspec.json.encode(settings).decode()
        #: After `end`: what the user should be told, and why a replay stopped if it did.
        self.notices: list[str] = []
        self.stop: str | None = None
        #: The process of the command, if one was started.
        self.pid: int | None = None

    def variables(self) -> dict[str, str]:
        """What to add to the environment of the run's processes."""
        added = state.variables(self.settings, os.environ.get("PYTHONPATH"))
        if self.plan.logs and not self.plan.replay.may_send:
            added |= {names[0]: "not-needed" for names in _KEYS if not any(map(os.environ.get, names))}
        return added

    def logs(self) -> list[str]:
        """The paths that hold this run: its folder or, if other logs were there before, those that it wrote to."""
        if not self._earlier_logs:
            return [self.folder]
        return [path for path, size in _sizes(self.folder).items() if self._earlier_logs.get(path) != size]

    def has_stopped(self) -> bool:
        return bool(self.plan.logs) and tape.has_stopped(self.shared)

    def replay_failure(self, needs_all: bool) -> ReplayFailure | None:
        """Why the replay fails, if it does. With `needs_all`, it also does if a recorded request was not made."""
        if not self.plan.logs:
            return None
        if told := self.shared.get(tape.STOP_FILE):
            from runlane.capturing.player import Stop
            from runlane.capturing.stop_text import stop_text

            stop = msgspec.json.decode(told, type=Stop)
            return ReplayFailure(f"the replay stopped: {stop.reason}", stop_text(stop))
        if self.has_stopped():
            why = next(iter(self.shared.notes("refused")), "the disk had no room for the reason")
            return ReplayFailure(reason := f"the replay had to refuse a model request: {why}", reason)
        if needs_all and (unmade := self._unmade()):
            reason = self._too_few(unmade)
            hint = "if that is meant, pass --allow-fewer (in Python allow_fewer, and in the marker replay_allow_fewer)"
            return ReplayFailure(reason, f"{reason}\n  the first that it left out: {unmade[0].place}\n  hint: {hint}")
        return None

    def _unmade(self) -> list[tape.Recorded]:
        """The recorded calls that nothing has asked for. A replay that may send is not held to them."""
        taken = self.shared.marked("taken")
        return [call for at, call in enumerate(self.calls) if not (str(at) in taken or self.plan.replay.may_send)]

    def _too_few(self, unmade: list[tape.Recorded]) -> str:
        return f"the program made only {len(self.calls) - len(unmade):,} of the {len(self.calls):,} recorded requests"

    def end(self, error: str | BaseException | None = None, status: str | None = None, **fields: Any) -> None:
        """Make the logs whole by themselves, and end the root step."""
        shared, recorder = self.shared, self._logger._state.recorder
        try:
            ended_well = not (status or error) or (isinstance(error, SystemExit) and exit_status(error) == 0)
            if failure := self.replay_failure(needs_all=ended_well and not self.plan.replay.allow_fewer):
                self.stop, error, status = failure.text, failure.reason, None
            gone = [path for path in shared.notes("log") if not os.path.exists(path)]
            self.notices = [*self._notices(), *(f"{path} was removed during the run" for path in gone)]
            recorder.lost_rows += len(shared.notes("sent")) + len(gone) + (shared.get(state.NOTES_ARE_WHOLE) is None)
            with suppress(OSError):
                recorder.beat()  # so that the end is not written to a log that was removed since the last beat
                sweep(shared, self.folder, not (error or status), self.pid)
        finally:
            self._root.end(error=error, status=status, **fields)
            if isinstance(error, str):
                ending: Ending = "stopped" if status else "failed"
                recorder.fate.end = End(ending, self._root.span_id, exit_status=fields.get("exit_status"))
            elif error is not None:
                recorder.fate.end = recorder.fate.stop
            self._logger.close()
            with suppress(OSError):
                if recorder.write_fault or shared.marked("lost"):
                    self.notices.append(f"not all of the run could be written to {self.folder}; is its disk full?")
            shutil.rmtree(shared.folder, ignore_errors=True)

    def _notices(self) -> Iterator[str]:
        notes = self.shared.notes
        for python in dict.fromkeys(notes("blind")):
            yield f"{python} cannot load runlane, so nothing in it was recorded; install runlane there"
        for kind, fate in (("sent", "went unrecorded"), ("refused", "had to be refused")):
            for why, times in Counter(notes(kind)).items():
                yield f"{figures.count(times, 'model request')} {fate}: {why}"
        if not (notes("call") or notes("sent") or notes("refused") or self.plan.replay.allow_fewer):
            yield _NO_CALL
        elif self.calls and not (self.stop or self.plan.replay.allow_fewer) and (unmade := self._unmade()):
            yield self._too_few(unmade)


def _keep_apart(folder: str | None, logs: set[str]) -> None:
    if folder and os.path.realpath(folder) in {os.path.dirname(os.path.realpath(log)) for log in logs}:
        raise RunlaneError("a replay is never written among the logs that it replays", folder, hint="give a new folder")


def _sizes(folder: str) -> dict[str, int]:
    return {str(log): log.stat().st_size for log in sorted(Path(folder).glob("*.jsonl")) if log.is_file()}


def _made(folder: str | None) -> str:
    """`folder`, which may be there already, or else a new one under `runs`."""
    if folder:
        os.makedirs(folder, exist_ok=True)
        return folder
    name = os.path.join("runs", time.strftime("%Y-%m-%d-%H%M%S"))
    for number in count(1):
        with suppress(FileExistsError):
            os.makedirs(folder := name if number == 1 else f"{name}-{number}")
            break
    return str(folder)
