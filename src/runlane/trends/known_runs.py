"""The runs of a large input. Each group's entries are kept in the index, so only changed groups are diagnosed."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from functools import partial

import msgspec

from runlane.diagnose.briefs import Overview, last_to_end_first, overview_of
from runlane.diagnose.diagnosis import Diagnosis, Run, diagnose
from runlane.diagnose.doubts import Doubt, Doubts, StepEnds, step_ends
from runlane.diagnose.rowless import Rowless, Setting
from runlane.diagnose.run_ids import run_ids
from runlane.engine.query import Query
from runlane.engine.scan.blocks import Log
from runlane.model.memory import no_collections, slow_property
from runlane.model.prices import LOOKED_UP
from runlane.run.catalogue import Catalogue
from runlane.run.groups import SessionGroup, run_groups
from runlane.run.sessions import SessionKey
from runlane.run.table import RunTable
from runlane.trends.entries import Described, RunEntry, describe, newest_first
from runlane.trends.kept_text import Textless, with_text, without_text
from runlane.trends.quotes import QuoteFinder


class _Kept(msgspec.Struct, array_like=True):
    runs: Textless
    ends: StepEnds


class KnownRuns:
    """Answers as a diagnosis of the whole table would. A group is named by its place among them all."""

    def __init__(self, catalogue: Catalogue) -> None:
        assert catalogue.inputs.index
        self._catalogue, self._inputs, self._index = catalogue, catalogue.inputs, catalogue.inputs.index
        self._joined = run_groups(catalogue)
        self._groups = list(self._joined)
        self._group_of = {key: at for at, group in enumerate(self._groups) for key in group.sessions}
        self._diagnoses: dict[int, Diagnosis] = {}

    def overview(self) -> Overview:
        if len(self._groups) < 2:
            return overview_of(self._diagnosis(range(len(self._groups))))
        runs = last_to_end_first(self._entries, self._inputs)
        return Overview(runs[0].open_run(), runs, self._diagnosis([self._group_of[runs[0].sessions[0]]]).doubts)

    def entries(self, query: Query) -> list[RunEntry]:
        """The runs that have a row which `query` selects, newest first."""
        found = self._entries
        if query.condition is not None:
            keys = self._catalogue.selecting(query)
            # Several runs have the same key where a run key, or the lack of session ids, divides a lane's rows.
            owners = Counter(key for entry in found for key in set(entry.sessions))
            shared = {key for key in keys if owners[key] > 1}
            ids, own = self._ids_selected(query, shared) if shared else (), keys - shared
            found = [entry for entry in found if entry.id in ids or not own.isdisjoint(entry.sessions)]
        return newest_first(found, self._inputs)

    def run(self, id: str) -> Run | None:
        """The run that has or had an id."""
        return next((entry.open_run() for entry in self._entries if id in entry.ids), None)

    @slow_property
    def _entries(self) -> list[RunEntry]:
        with no_collections():
            entries, ends = self._recalled()
            changed = [at for at in range(len(self._groups)) if at not in entries]
            described = self._described(changed)
            for at, runs in described.items():
                ends[at] = step_ends([session for each in runs for session in each.run.sessions])
            if _explain_each_other(ends.values()):
                self._diagnoses.clear()
                return [each.entry for runs in self._described(range(len(self._groups))).values() for each in runs]
            finder = QuoteFinder()
            for at, runs in described.items():
                entries[at] = [each.entry for each in runs]
                self._remember(self._groups[at], runs, ends[at], finder)
        self._index.note_prices(LOOKED_UP)  # the warnings asked for each model's window, which takes a slow import
        return [entry for found in entries.values() for entry in found]

    def _recalled(self) -> tuple[dict[int, list[RunEntry]], dict[int, StepEnds]]:
        entries, ends = {}, {}
        for at, group in enumerate(self._groups):
            kept = self._index.recall(_key(group), _Kept, self._version(group)) if self._lasts(group) else None
            if kept and (found := with_text(kept.runs, group.logs)):
                entries[at], ends[at] = found, kept.ends
                for entry in found:
                    entry.open_run = partial(self._run, at, entry.id)
        return entries, ends

    def _remember(self, group: SessionGroup, runs: Sequence[Described], ends: StepEnds, finder: QuoteFinder) -> None:
        if self._lasts(group) and (textless := without_text(runs, group.logs, finder)):
            self._index.remember(_key(group), _Kept(textless, ends), self._version(group))

    def _lasts(self, group: SessionGroup) -> bool:
        """Whether a group's diagnosis rests only on what the index may keep: no open step, and no text as a name."""
        return not any(log.open_rows or log.is_withheld for log in group.logs)

    def _version(self, group: SessionGroup) -> object:
        ids = {id for _, id in group.sessions}
        outside = [
            (doubt, setting.written_ns, log in setting.nearest)
            for log in group.logs
            for doubt, setting in self._rowless_beside.get(log, ())
            if setting.may_belong(log, ids)
        ]
        return group.sessions, [self._log_versions[log] for log in group.logs], outside

    @slow_property
    def _log_versions(self) -> dict[Log, object]:
        inputs = self._inputs
        unread = {each.file for each in inputs.not_understood()}
        damaged = inputs.notices.damaged
        return {log: (inputs.version(log), damaged.get(log.name), log.name in unread) for log in inputs.logs}

    @slow_property
    def _rowless_beside(self) -> dict[Log, list[tuple[Doubt, Setting]]]:
        """For each log, the doubts about the files beside it that gave no row."""
        table = self._table(Query(self._inputs), ())
        rowless, found = Rowless(table), defaultdict(list)
        for doubt, _ in Doubts(table, ()):
            setting = rowless.setting(doubt.file)
            for log in setting.neighbours:
                found[log].append((doubt, setting))
        return found

    def _described(self, groups: Collection[int]) -> dict[int, list[Described]]:
        found = defaultdict(list)
        if groups:
            wanted = set(groups)
            runs = [run for run in self._diagnosis(groups).runs if self._group_of[_first_key(run)] in wanted]
            for each in describe(runs[0].table, runs):
                found[self._group_of[_first_key(each.run)]].append(each)
        return found

    def _run(self, group: int, id: str) -> Run:
        return next(run for run in self._diagnosis([group]).runs if run_ids(run)[0] == id)

    def _diagnosis(self, groups: Collection[int]) -> Diagnosis:
        """Of a table that holds at least `groups`."""
        if len(groups) == 1 and (known := self._diagnoses.get(min(groups))):
            return known
        found = diagnose(self._table(Query(self._inputs), groups))
        self._diagnoses |= dict.fromkeys(groups, found)
        return found

    def _table(self, query: Query, groups: Collection[int]) -> RunTable:
        if len(groups) == len(self._groups):
            return RunTable(query)
        return RunTable(query, only=self._joined.around(self._groups[at].sessions[0] for at in groups))

    def _ids_selected(self, query: Query, keys: Iterable[SessionKey]) -> set[str]:
        table = self._table(query, {self._group_of[key] for key in keys})
        return {run_ids(run)[0] for run in diagnose(table, with_warnings=False).runs}


def _explain_each_other(ends: Collection[StepEnds]) -> bool:
    """Whether one group logs the end of something which, going by its own rows, another seems never to end."""
    lacking = {stem for each in ends for stem in each.lacking}
    return any(not lacking.isdisjoint(each.logged) for each in ends)


def _key(group: SessionGroup) -> object:
    return "runs", group.logs[0].source.path, group.sessions[0]


def _first_key(run: Run) -> SessionKey:
    return run.sessions[0].lane, run.sessions[0].id
