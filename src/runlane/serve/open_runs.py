"""The runs that pages are showing, held so that each further pack of one is quick."""

import re
import threading
import time
from functools import partial
from typing import Any

from runlane.diagnose.diagnosis import Diagnosis, diagnose
from runlane.model.errors import RunlaneError
from runlane.run.sharing import Sharing
from runlane.serve.latest import Latest
from runlane.serve.served_logs import NotFound, ServedLogs
from runlane.trace import Trace
from runlane.trends.entries import describe
from runlane.views.html.list.packs import ListPacks
from runlane.views.html.run_packs import RunPacks

_MOST_HELD = 4
_UNUSED_SECONDS = 20


class _OpenRun:
    def __init__(self, id: str, content: bool, trace: Trace) -> None:
        run = one_run(id, trace)
        sharing = Sharing.from_index(run.query.inputs)
        diagnosis = diagnose(run.table)
        self.packs = RunPacks(id, run.table, diagnosis, sharing, content, title_of(diagnosis, sharing, content))
        self.files = {log.name for log in run.query.inputs.logs}
        self.lock = threading.Lock()


class OpenRuns:
    """Any thread may use this, and waits only for another that wants the same run."""

    def __init__(self, logs: ServedLogs, content: bool) -> None:
        self._logs, self._content, self._lock = logs, content, threading.Lock()
        #: By id, each with the time when it was last asked for. The latest is last.
        self._held: dict[str, tuple[Latest[_OpenRun], float]] = {}

    def pack(self, id: str, part: list[str], words: str) -> Any:
        """The pack `run/ID/PART...`. `words` are what its search looks for."""
        # A chunk or a search goes by the steps' numbers in the outline that the page has, however the logs have grown.
        is_outline = part in ([], ["chat"], ["version"])
        version = self._logs.version() if is_outline or id not in self._held else 0
        run, name = self._hold(id).at(version), "/".join(["run", id, *part])
        with run.lock:
            try:
                return run.packs.search(words) if part == ["search"] else run.packs.pack(name)
            except KeyError:
                if name in run.packs.names():
                    raise
        raise NotFound("this run has no such data")

    def files(self) -> dict[str, set[str]]:
        """By id, the names of the files of each run that is held."""
        return {id: run.value.files for id, (run, _) in self._held.copy().items() if run.value}

    def forget_unused(self, keeps_last: bool) -> bool:
        """Let go of the runs that were not asked for lately, and give whether there were any."""
        with self._lock:
            older = list(self._held)[: -1 if keeps_last else None]
            unused = [id for id in older if time.monotonic() - self._held[id][1] > _UNUSED_SECONDS]
            for id in unused:
                del self._held[id]
        return bool(unused)

    def _hold(self, id: str) -> Latest[_OpenRun]:
        with self._lock:
            run, _ = self._held.pop(id, (None, 0))
            run = run or Latest(lambda: self._logs.ask(partial(_OpenRun, id, self._content)))
            self._held[id] = run, time.monotonic()
            for oldest in list(self._held)[:-_MOST_HELD]:
                del self._held[oldest]
        return run


def one_run(id: str, trace: Trace) -> Trace:
    if not re.fullmatch("[0-9a-f]+", id):
        raise NotFound("that is not a run's id")
    try:
        return trace.run(id)
    except RunlaneError as error:
        if error.cause.startswith("no run has the id"):
            raise NotFound(error.cause) from error
        raise


def title_of(diagnosis: Diagnosis, sharing: Sharing, content: bool) -> str:
    """What the list calls the one run of a diagnosis."""
    [described] = describe(diagnosis.runs[0].table, diagnosis.runs[:1])
    return ListPacks([described.entry], None, sharing, content).titles()[described.entry.id]
