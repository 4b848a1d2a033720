"""What the pages ask for, by name."""

import os
import re
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, Generic, TypeVar

from runlane.diagnose.diagnosis import diagnose
from runlane.model.errors import RunlaneError
from runlane.model.memory import release_freed_memory
from runlane.run.sharing import Sharing
from runlane.serve.search import search_runs
from runlane.serve.served_logs import NoLogs, ServedLogs
from runlane.trace import Trace, diff
from runlane.trends.entries import entries
from runlane.views.html.diff_page import DiffPage
from runlane.views.html.list.packs import ListPacks
from runlane.views.html.run_packs import RunPacks
from runlane.views.style import printable

T = TypeVar("T")

_MOST_OPEN_RUNS = 4
_UNUSED_SECONDS = 20


class NoSuchPack(RunlaneError):
    pass


class _Latest(Generic[T]):
    """A value that is made again when it is asked for at a later version. Threads that ask at once make it once."""

    def __init__(self, make: Callable[[], T]) -> None:
        self._make, self._lock, self._version = make, threading.Lock(), -1
        self.value: T | None = None

    def at(self, version: int) -> T:
        with self._lock:
            if self.value is None or self._version < version:
                self.value, self._version = self._make(), version
            return self.value


class _Listed:
    def __init__(self, trace: Trace | None, content: bool, notes: Sequence[str]) -> None:
        self.runs = trace.runs().runs if trace else []
        inputs = trace.query.inputs if trace else None
        sharing = Sharing(inputs)
        self._packs = ListPacks(self.runs, inputs.reading.zone if inputs else None, sharing, content)
        self.pack = self._packs.runs(notes=[printable(sharing.value(note)) for note in notes])
        self._lock = threading.Lock()

    def trends(self, by: str | None) -> Any:
        with self._lock:
            return self._packs.trends(by)


class _OpenRun:
    def __init__(self, id: str, trace: Trace, content: bool) -> None:
        run = _run(id, trace)
        sharing = Sharing(run.query.inputs)
        self.packs = RunPacks(id, run.table, diagnose(run.table), sharing, content, _title(run, sharing, content))
        self.files = {log.name for log in run.query.inputs.logs}
        self.lock = threading.Lock()


class Library:
    """The packs of the served logs. Any thread may use this, and waits only for another that wants the same run."""

    def __init__(self, logs: ServedLogs, content: bool) -> None:
        self._logs, self._content = logs, content
        self._list = _Latest(self._read_list)
        #: By id, the runs that were asked for lately, each with the time of that. The latest is last.
        self._open: dict[str, tuple[_Latest[_OpenRun], float]] = {}
        self._open_lock = threading.Lock()
        self._grouping: dict[str, object] | None = None
        self._worked_at: float | None = None

    def pack(self, name: str, query: Mapping[str, str]) -> Any:
        """The JSON value of `GET /data/NAME`."""
        try:
            match name.split("/"):
                case ["runs"]:
                    return self._runs().pack
                case ["trends"]:
                    return self._runs().trends(query.get("by") or None)
                case ["search"]:
                    return self._search(query.get("q", ""))
                case ["compare", old, new]:
                    return self._ask(partial(self._diff_page, old, new)).pack()
                case ["run", id, *part]:
                    return self._run_pack(id, part, query.get("q", ""))
            raise NoSuchPack("there is no such data")
        finally:
            self._worked_at = time.monotonic()

    def offline_page(self, query: Mapping[str, str]) -> tuple[str, str]:
        """A name for the file, and the page: of one `run`, of two to `compare`, or else of all."""
        try:
            if "compare" in query:
                old, _, new = query["compare"].partition(",")
                html = self._ask(lambda trace: self._diff_page(old, new, trace).html())
                return f"runlane-diff-{old}-{new}", html
            if id := query.get("run"):
                return f"runlane-{id}", self._ask(lambda trace: _run(id, trace).report(content=self._content).html())
            return "runlane-runs", self._ask(lambda trace: trace.report(content=self._content).html())
        finally:
            self._worked_at = time.monotonic()

    def changed_runs(self) -> set[str] | None:
        """The runs known to have rows in the files that changed since this was last asked. None if no file did."""
        files = {id: run.value.files for id, (run, _) in self._open.copy().items() if run.value}
        changed = self._logs.take_changes([os.path.abspath(name) for names in files.values() for name in names])
        if not changed:
            return None
        listed = self._list.value.runs if self._list.value else ()
        ids = {entry.id for entry in listed if not changed.isdisjoint(entry.files)}
        return ids | {id for id, names in files.items() if not changed.isdisjoint(names)}

    def regrouped_runs(self) -> set[str] | None:
        """The runs that came or went, or whose files or verdict changed, since this was last asked. At first, None."""
        before, now = self._grouping, {entry.id: (entry.files, entry.verdict) for entry in self._runs().runs}
        self._grouping = {**now}
        if before is None:
            return None
        changed = {id for id in {*before, *now} if before.get(id) != now.get(id)}
        # A page may know its run by an id that the run had earlier.
        return changed | (self._open.copy().keys() - now.keys()) if changed else changed

    def forget_unused(self, is_watched: bool) -> None:
        """Let go of the runs that were not asked for lately, but for the last while a page `is_watched`."""
        now = time.monotonic()
        with self._open_lock:
            older = list(self._open)[: -1 if is_watched else None]
            unused = [id for id in older if now - self._open[id][1] > _UNUSED_SECONDS]
            for id in unused:
                del self._open[id]
        if unused or (self._worked_at and now - self._worked_at > 2):
            self._worked_at = None
            release_freed_memory()

    def _ask(self, question: Callable[[Trace], T]) -> T:
        self._logs.version()
        return self._logs.ask(question)

    def _runs(self) -> _Listed:
        return self._list.at(self._logs.version())

    def _read_list(self) -> _Listed:
        with suppress(NoLogs):
            return self._logs.ask(lambda trace: _Listed(trace, self._content, self._logs.notes()))
        return _Listed(None, self._content, self._logs.notes())

    def _search(self, text: str) -> dict[str, Any]:
        if not self._content:
            return {"runs": [], "note": "what the runs say is left out"}
        with suppress(NoLogs):
            return {"runs": self._ask(partial(search_runs, text))}
        return {"runs": []}

    def _diff_page(self, old: str, new: str, trace: Trace) -> DiffPage:
        before, after = _run(old, trace), _run(new, trace)
        changes = diff(before, after)
        sharing = changes.comparison.runs[0].sharing
        titles = _title(before, sharing, self._content), _title(after, sharing, self._content)
        return DiffPage(changes, self._content, titles)

    def _run_pack(self, id: str, part: list[str], text: str) -> Any:
        # A chunk or a search goes by the steps' numbers in the outline that the page has, however the logs have grown.
        is_outline = part in ([], ["chat"])
        run = self._open_run(id, self._logs.version() if is_outline or id not in self._open else 0)
        name = "/".join(["run", id, *part])
        with run.lock:
            try:
                return run.packs.search(text) if part == ["search"] else run.packs.pack(name)
            except KeyError:
                if name in run.packs.names():
                    raise
        raise NoSuchPack("this run has no such data")

    def _open_run(self, id: str, version: int) -> _OpenRun:
        with self._open_lock:
            run, _ = self._open.pop(id, (None, 0))
            run = run or _Latest(lambda: self._logs.ask(lambda trace: _OpenRun(id, trace, self._content)))
            self._open[id] = run, time.monotonic()
            for oldest in list(self._open)[:-_MOST_OPEN_RUNS]:
                del self._open[oldest]
        try:
            return run.at(version)
        except NoLogs as error:
            raise NoSuchPack(error.cause) from error


def _title(run: Trace, sharing: Sharing, content: bool) -> str:
    """What the list calls a run."""
    return next(iter(ListPacks(entries(run.table), None, sharing, content).titles().values()))


def _run(id: str, trace: Trace) -> Trace:
    try:
        if not re.fullmatch("[0-9a-f]+", id):
            raise NoSuchPack("that is not a run's id")
        return trace.run(id)
    except RunlaneError as error:
        if error.cause.startswith("no run has the id"):
            raise NoSuchPack(error.cause) from error
        raise
