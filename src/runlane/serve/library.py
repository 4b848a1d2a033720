"""What the pages ask for, by name."""

import threading
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import tzinfo
from functools import partial
from typing import Any, TypeVar

from runlane.diagnose.diagnosis import diagnose
from runlane.model.memory import release_freed_memory
from runlane.run.sharing import Sharing
from runlane.serve.open_runs import OpenRuns, one_run, title_of
from runlane.serve.search import search_runs
from runlane.serve.secrets import ServedSecrets
from runlane.serve.served_logs import NoLogs, NotFound, ServedLogs
from runlane.trace import Trace, diff
from runlane.trends.entries import RunEntry
from runlane.views.html.diff_page import DiffPage
from runlane.views.html.list.packs import ListPacks
from runlane.views.style import printable

R = TypeVar("R")

#: Memory is given back after this much quiet, or else after this long.
_QUIET_SECONDS, _BUSY_SECONDS = 2, 10


class _Listed:
    def __init__(
        self, entries: Sequence[RunEntry], zone: tzinfo | None, sharing: Sharing, content: bool, notes: Sequence[str]
    ) -> None:
        self._packs = ListPacks(entries, zone, sharing, content)
        self.pack = self._packs.runs(notes=[printable(sharing.value(note)) for note in notes])
        self._lock = threading.Lock()

    def trends(self, by: str | None) -> Any:
        with self._lock:
            return self._packs.trends(by)


class Library:
    """The packs of the served logs. Any thread may use this, and waits only for another that wants the same pack."""

    def __init__(self, logs: ServedLogs, content: bool) -> None:
        self._logs, self._content, self._secrets = logs, content, ServedSecrets(logs)
        self._open, self._list_lock = OpenRuns(logs, self._secrets, content), threading.Lock()
        #: By a run's id: its files as last listed, and what other files can change of it as `regrouped_runs` last saw.
        self._files: dict[str, list[str]] = {}
        self._grouping: dict[str, object] | None = None
        self._secret_count = 0
        self._released_at = time.monotonic()

    def pack(self, name: str, query: Mapping[str, str]) -> Any:
        """The JSON value of `GET /data/NAME`."""
        match name.split("/"):
            case ["runs"]:
                return self._listed().pack
            case ["trends"]:
                return self._listed().trends(query.get("by") or None)
            case ["search"]:
                return self._search(query.get("q", ""))
            case ["compare", old, new]:
                return self._ask(lambda trace: self._diff_page(old, new, trace).pack())
            case ["run", id, *part]:
                return self._open.pack(id, part, query.get("q", ""))
        raise NotFound("there is no such data")

    def offline_page(self, query: Mapping[str, str]) -> tuple[str, str]:
        """A name for the file, and the page: of one `run`, of two to `compare`, or else of all."""
        if "compare" in query:
            old, _, new = query["compare"].partition(",")
            return f"runlane-diff-{old}-{new}", self._ask(lambda trace: self._diff_page(old, new, trace).html())
        if id := query.get("run"):
            return f"runlane-{id}", self._ask(lambda trace: self._report(one_run(id, self._secrets, trace)))
        return "runlane-runs", self._ask(self._report)

    def changed_runs(self) -> set[str] | None:
        """The runs known to have rows in the files that changed since this was last asked. None if no file did."""
        files = self._open.files()
        changed = self._logs.take_changes([name for names in files.values() for name in names])
        if not changed:
            return None
        return {id for id, names in (*files.items(), *self._files.items()) if not changed.isdisjoint(names)}

    def awaits_regrouping(self) -> bool:
        """Whether a run has been opened since `regrouped_runs` was last asked."""
        return self._open.has_unchecked()

    def regrouped_runs(self) -> set[str] | None:
        """The runs that came, went or were changed by other files since this was last asked. None if any may be."""
        outdated = self._open.check()
        entries: Sequence[RunEntry] = ()
        with suppress(NoLogs):
            entries = self._logs.ask_kept(self._entries)
        secret_count = len(self._secrets.found())
        now = {each.id: (each.files, each.lanes, each.verdict, each.doubts, each.totals) for each in entries}
        before, self._grouping = self._grouping, {**now}
        has_new_secret, self._secret_count = secret_count > self._secret_count, secret_count
        if before is None or has_new_secret:
            return None
        changed = outdated | {id for id in {*before, *now} if before.get(id) != now.get(id)}
        # A page may know its run by an id that the run had earlier.
        return changed | (self._open.files().keys() - now.keys()) if changed else changed

    def tidy(self, is_watched: bool) -> None:
        """Free what is no longer needed. While a page `is_watched`, the run that was last asked for is."""
        now, asked_at = time.monotonic(), self._logs.asked_at
        is_due = now - asked_at > _QUIET_SECONDS or now - self._released_at > _BUSY_SECONDS
        if not is_watched:
            self._open.stop_checking()
        has_let_go = self._open.forget_unused(keeps_last=is_watched)
        has_let_go |= now - asked_at > _QUIET_SECONDS and self._logs.forget_heavy()
        if has_let_go or (is_due and asked_at > self._released_at):
            release_freed_memory()
            self._released_at = now

    def _ask(self, question: Callable[[Trace], R]) -> R:
        def with_secrets(trace: Trace) -> R:
            trace.query.inputs.secrets_elsewhere = self._secrets.found
            return question(trace)

        self._logs.version()
        return self._logs.ask(with_secrets)

    def _listed(self) -> _Listed:
        with self._list_lock, suppress(NoLogs):
            self._logs.version()
            secrets = self._secrets.found()
            return self._logs.ask_kept(partial(self._read_list, secrets), keeps_as=("list", len(secrets)))
        return _Listed([], None, Sharing(), self._content, self._logs.notes())

    def _read_list(self, secrets: Iterable[str], trace: Trace) -> _Listed:
        sharing = Sharing()
        sharing.learn([(True, set(secrets))])
        return _Listed(
            self._entries(trace), trace.query.inputs.reading.zone, sharing, self._content, self._logs.notes()
        )

    def _entries(self, trace: Trace) -> Sequence[RunEntry]:
        entries = trace.runs().runs
        self._files = {entry.id: entry.files for entry in entries}
        return entries

    def _report(self, trace: Trace) -> str:
        return trace.report(content=self._content).html()

    def _search(self, words: str) -> dict[str, Any]:
        if not self._content:
            return {"runs": [], "note": "what the runs say is left out"}
        with suppress(NoLogs):
            return self._ask(partial(search_runs, words))
        return {"runs": []}

    def _diff_page(self, old: str, new: str, trace: Trace) -> DiffPage:
        runs = one_run(old, self._secrets, trace), one_run(new, self._secrets, trace)
        changes = diff(*runs)
        sharing = changes.comparison.runs[0].sharing
        before, after = (title_of(diagnose(run.table, with_warnings=False), sharing, self._content) for run in runs)
        return DiffPage(changes, self._content, (before, after))
