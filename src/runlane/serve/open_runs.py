"""The runs that pages are showing, held so that each further pack of one is quick."""

import re
import threading
import time
from collections.abc import Collection
from contextlib import suppress
from functools import partial
from typing import Any

from runlane.diagnose.diagnosis import Diagnosis, diagnose
from runlane.diagnose.doubts import DoubtedInputs
from runlane.model.errors import RunlaneError
from runlane.run.sharing import Sharing
from runlane.serve.secrets import ServedSecrets
from runlane.serve.served_logs import NotFound, ServedLogs
from runlane.trace import Trace
from runlane.trends.entries import describe
from runlane.trends.one_run import NoSuchRun
from runlane.views.html.list.packs import ListPacks
from runlane.views.html.run_packs import RunPacks

_MOST_HELD = 4
_UNUSED_SECONDS, _PROMISE_SECONDS = 20, 0.5


class _OpenRun:
    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.packs: RunPacks | None = None
        #: The version of the logs that it was read at, and the names of its own.
        self.version = -1
        self.files: set[str] = set()
        self.verdict = ""
        #: Whether its own files tell the same of it as all the files do. None until `OpenRuns.check` has looked.
        self.stands_alone: bool | None = None
        self.asked_at = self.promised_until = 0.0


class OpenRuns:
    """Any thread may use this, and waits only for another that wants the same run.

    A run that grows is read from its own files alone, for as long as `check` finds that the others add nothing.
    """

    def __init__(self, logs: ServedLogs, secrets: ServedSecrets, content: bool) -> None:
        self._logs, self._secrets, self._content, self._lock = logs, secrets, content, threading.Lock()
        #: By id. The one that was asked for last is last.
        self._held: dict[str, _OpenRun] = {}

    def pack(self, id: str, part: list[str], words: str) -> Any:
        """The pack `run/ID/PART...`. `words` are what its search looks for."""
        run, name = self._hold(id), "/".join(["run", id, *part])
        with run.lock:
            # A page asks for its outlines as soon as it is told of a new version, and one reading serves all.
            is_promised = part != ["version"] and time.monotonic() < run.promised_until
            packs = run.packs
            # A chunk or a search goes by the steps' numbers in the last outline, however the logs have grown since.
            if packs is None or (part in ([], ["chat"], ["version"]) and not is_promised):
                before, packs = packs, self._up_to_date(id, run)
                run.promised_until = time.monotonic() + (part == ["version"] and packs is not before) * _PROMISE_SECONDS
            try:
                return packs.search(words) if part == ["search"] else packs.pack(name)
            except KeyError:
                if name in packs.names():
                    raise
        raise NotFound("this run has no such data")

    def files(self) -> dict[str, set[str]]:
        """By id, the names of the files of each run that is held."""
        return {id: run.files for id, run in self._held.copy().items()}

    def has_unchecked(self) -> bool:
        return any(run.packs and run.stands_alone is None for run in self._held.copy().values())

    def check(self) -> set[str]:
        """Compare each run among all the files with what its own tell. Gives the ids of those to be read again."""
        outdated = set()
        for id, run in self._held.copy().items():
            stands_alone = False
            with suppress(RunlaneError):
                if 2 * len(run.files) < len(self._logs.states()):  # or little would be saved
                    whole = self._logs.ask_kept(partial(one_run, id, self._secrets))
                    stands_alone = _essence(whole) == _essence(self._alone(id, run.files))
            with run.lock:
                if run.stands_alone and not stands_alone:
                    run.version = -1
                    outdated.add(id)
                run.stands_alone = stands_alone if run.packs else None
        return outdated

    def stop_checking(self) -> None:
        """With no `check` to follow, every reading has to be among all the files."""
        for run in self._held.copy().values():
            if run.stands_alone:
                run.version, run.stands_alone = -1, None

    def forget_unused(self, keeps_last: bool) -> bool:
        """Let go of the runs that were not asked for lately, and give whether there were any."""
        with self._lock:
            older = list(self._held)[: -1 if keeps_last else None]
            unused = [id for id in older if time.monotonic() - self._held[id].asked_at > _UNUSED_SECONDS]
            for id in unused:
                del self._held[id]
        return bool(unused)

    def _hold(self, id: str) -> _OpenRun:
        with self._lock:
            run = self._held[id] = self._held.pop(id, _OpenRun())
            run.asked_at = time.monotonic()
            for oldest in list(self._held)[:-_MOST_HELD]:
                del self._held[oldest]
        return run

    def _up_to_date(self, id: str, run: _OpenRun) -> RunPacks:
        if run.packs and run.stands_alone:
            if (version := self._logs.version_at_a_glance(run.files)) == run.version:
                return run.packs
            with suppress(RunlaneError):
                diagnosis = diagnose((trace := self._alone(id, run.files)).table)
                # A new verdict may rest on a file that has only just come.
                if diagnosis.runs[0].verdict == run.verdict:
                    return self._renew(id, run, version, trace, diagnosis)
        if (version := self._logs.version()) == run.version and run.packs:
            return run.packs
        trace = self._logs.ask_kept(partial(one_run, id, self._secrets))
        return self._renew(id, run, version, trace, diagnose(trace.table))

    def _alone(self, id: str, files: Collection[str]) -> Trace:
        return one_run(id, self._secrets, self._logs.only(files))

    def _renew(self, id: str, run: _OpenRun, version: int, trace: Trace, diagnosis: Diagnosis) -> RunPacks:
        sharing = Sharing.from_index(trace.query.inputs)
        title = title_of(diagnosis, sharing, self._content)
        run.packs = RunPacks(id, trace.table, diagnosis, sharing, self._content, title)
        run.version, run.verdict = version, diagnosis.runs[0].verdict
        run.files = {log.name for log in trace.query.inputs.logs}
        return run.packs


def one_run(id: str, secrets: ServedSecrets, trace: Trace) -> Trace:
    if not re.fullmatch("[0-9a-f]+", id):
        raise NotFound("that is not a run's id")
    try:
        run = trace.run(id)
    except NoSuchRun as error:
        raise NotFound(error.cause) from error
    run.query.inputs.secrets_elsewhere = secrets.found
    return run


def _essence(run: Trace) -> object:
    """All that other files can change of a run: which rows it has, its lanes' names, and the doubts about it."""
    inputs = run.query.inputs
    assert isinstance(inputs, DoubtedInputs)
    return [
        (log.name, log.lane, log.content.digests or log.content.block_digests()) for log in inputs.logs
    ], inputs.doubts


def title_of(diagnosis: Diagnosis, sharing: Sharing, content: bool) -> str:
    """What the list calls the one run of a diagnosis."""
    [described] = describe(diagnosis.runs[0].table, diagnosis.runs[:1])
    return ListPacks([described.entry], None, sharing, content).titles()[described.entry.id]
