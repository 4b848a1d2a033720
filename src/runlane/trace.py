"""The Python API. Every command is a few lines over it."""

import json
import os
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache, cached_property, partial
from itertools import accumulate
from typing import TYPE_CHECKING, Any, BinaryIO

import msgspec

from runlane.engine.open.inputs import Inputs
from runlane.engine.open.opening import open_inputs
from runlane.engine.open.options import Options
from runlane.engine.open.output_guard import check_output, protect_log
from runlane.engine.query import Query
from runlane.engine.scan.blocks import Content, Log
from runlane.engine.select.selection import Selection
from runlane.model.errors import RunlaneError
from runlane.model.event import Event
from runlane.model.memory import no_collections, slow_property
from runlane.model.times import SECOND, seconds_of
from runlane.sources.find import Source, find
from runlane.sources.storage import STDIN
from runlane.sources.urls import public_name
from runlane.views.style import Style

if TYPE_CHECKING:
    from runlane.engine.merge.lines import Render
    from runlane.run.table import RunTable
    from runlane.tables import Tables
    from runlane.views.html.report import Report
    from runlane.views.runs.listing import RunList
    from runlane.views.runs.trends import TrendsView
    from runlane.views.summary.summary import Summary
    from runlane.views.text.chat import Chat
    from runlane.views.text.check import Checked
    from runlane.views.text.context import Given
    from runlane.views.text.diff import Diff
    from runlane.views.text.gantt import LaneSummary
    from runlane.views.text.stats import Stats
    from runlane.views.text.step import StepDetails
    from runlane.views.text.tree import TreeView
    from runlane.views.view import View

Path = str | os.PathLike[str]
Target = Path | BinaryIO


def load(*paths: Path | Iterable[Path], **keywords: Any) -> "Trace":
    """The logs in some files, folders, globs or URLs. Nothing is read until it is needed.

    The keywords are the command's flags: those of `Options` say how to read, and those of `Trace.filter` select.
    """
    listed = [os.fspath(each) for path in paths for each in ([path] if isinstance(path, (str, os.PathLike)) else path)]
    selection = {name: keywords.pop(name) for name in Selection.__struct_fields__ if name in keywords}
    return Trace(_Logs(listed, Options(**keywords))).filter(**selection)


def diff(
    old: "Trace | Path | Iterable[Path]",
    new: "Trace | Path | Iterable[Path]",
    *,
    ignore: str | Iterable[str] = (),
    outputs: bool = False,
    all: bool = False,
) -> "Diff":
    """What changed between two runs. Each is a trace, or what `load` takes.

    `ignore` names fields to leave out, `outputs` compares results too, and `all` folds and cuts nothing.
    """
    from runlane.compare.comparison import compare
    from runlane.views.text.diff import Diff

    before, after = ((run if isinstance(run, Trace) else load(run)).query for run in (old, new))
    return Diff(compare(before, after, ignore, outputs), all)


def from_rows(rows: Iterable[Event | Mapping[str, Any] | str | bytes], **options: Any) -> "Trace":
    """A trace of rows that are already in memory: events, dicts or lines of JSON."""

    def line(row: Event | Mapping[str, Any] | str | bytes) -> bytes:
        if isinstance(row, Mapping):
            row = json.dumps(dict(row), default=str)
        data = row.raw if isinstance(row, Event) else row if isinstance(row, bytes) else row.encode(errors="replace")
        return data.rstrip() + b"\n"

    logs = _Logs(["rows"], Options(**options))
    logs.hold(b"".join(map(line, rows)))
    return Trace(logs)


class _Logs:
    """Opened once, and shared by every trace that is derived from one `load`."""

    def __init__(self, paths: Sequence[str], options: Options, inputs: Inputs | None = None) -> None:
        self.paths, self.options, self._inputs = paths, options, inputs

    @property
    def is_open(self) -> bool:
        return self._inputs is not None

    def hold(self, data: bytes) -> None:
        [name] = self.paths
        source = Source(name, name, len(data), named=True)
        self._inputs = Inputs(self.options, [Log(source, Content(data, len(data)).with_keys(), name)])

    def open(self, output: str | None = None) -> Inputs:
        if self._inputs is None:
            options = msgspec.structs.replace(self.options, output=output) if output else self.options
            self._inputs = open_inputs(self.paths, options)
        if output:
            check_output(self._inputs, output)
        return self._inputs


class Trace:
    """A selection of the rows of some logs, as they stood when first read. Iterating gives events in input order."""

    def __init__(self, logs: _Logs, selections: Sequence[Selection] = (), in_time_order: bool = False) -> None:
        self._logs, self._selections, self._in_time_order = logs, selections, in_time_order

    @cached_property
    def query(self) -> Query:
        """The engine's handle on these rows."""
        return Query(self._logs.open(), self._selections)

    @property
    def paths(self) -> Sequence[str]:
        return self._logs.paths

    @property
    def notices(self) -> list[str]:
        """What has been noticed about the input so far: damage, skipped files, assumed zones."""
        inputs = self.query.inputs
        return list(inputs.notices.said) if inputs.logs else []

    def filter(self, **selection: Any) -> "Trace":
        """The rows that meet every one of: `lane`, `session`, `kind`, `tool`, `model`, `status` (each a name, a glob
        or a list of those), `errors`, `since`, `until`, `grep` and `where`."""
        return Trace(self._logs, (*self._selections, Selection(**selection)), self._in_time_order)

    @property
    def options(self) -> Options:
        return self._logs.options

    def check_flags(self) -> None:
        """Raise for an option or a selection that would suit no logs at all. No log is read."""
        inputs = Inputs(self.options)
        self.options.preparer(inputs.scratch)
        for selection in self._selections:
            selection.condition(inputs.reading.zone, run_start=lambda: 0)

    def reopened(self, files: Sequence[Source], options: Options) -> "Trace":
        """The same selection of `files`, as they stand now."""
        inputs = open_inputs(self.paths, options, [msgspec.structs.replace(file) for file in files])
        return Trace(_Logs(self.paths, options, inputs), self._selections)

    def merged(self) -> "Trace":
        """The same rows in time order, for iterating and writing."""
        return Trace(self._logs, self._selections, in_time_order=True)

    def __iter__(self) -> Iterator[Event]:
        return iter(self.query.events_in_time_order()) if self._in_time_order else self.query.events()

    def __repr__(self) -> str:
        return f"runlane.load({', '.join(repr(public_name(path)) for path in self.paths)})"

    def write_jsonl(self, target: Target, merge: bool = True, follow: bool = False) -> None:
        """Write what `runlane merge` does, or with `merge=False` what `runlane filter` does.

        With `follow`, go on writing rows as the logs grow, until interrupted. A merge to a path that ends
        in `/` is written there as ordered parts.
        """
        from runlane.engine.merge.lines import as_written, with_lane

        if follow:
            several = not (self._streams(merge) or all(map(os.path.isfile, self.paths)))
        else:
            several = len(self._lanes(target, merge)) > 1
        labelled = merge or several or len(self.paths) > 1 or self._logs.options.lane_names
        self._write(target, with_lane if labelled else as_written, merge, follow)

    def write_text(
        self, target: Target, merge: bool = True, follow: bool = False, full: bool = False, style: Style | None = None
    ) -> None:
        """The same rows as one line of text each."""
        from runlane.sources.follow import find_now
        from runlane.sources.lanes import lane_names
        from runlane.views.text.timeline import TextLines

        lanes = lane_names([each.name for each in find_now(self.paths, True)]) if follow else self._lanes(target, merge)
        self._write(target, TextLines(style or Style.of(), self._logs.options.lane_names or lanes, full), merge, follow)

    def reserve(self, target: Target) -> Query:
        """The query for a result that will go to `target`, which is then neither read nor one of the inputs."""
        if isinstance(target, (str, os.PathLike)):
            self._logs.open(os.fspath(target))
        return self.query

    def _lanes(self, target: Target, merge: bool) -> list[str]:
        return [] if self._streams(merge) else [log.lane for log in self.reserve(target).inputs.logs]

    def _streams(self, merge: bool) -> bool:
        return not merge and self.paths == [STDIN] and not self._logs.is_open

    def _write(self, target: Target, render: "Render", merge: bool, follow: bool) -> None:
        from runlane.sources.output import names_folder, write_chunks

        if merge and names_folder(target):
            from runlane.engine.merge.by_range import write_parts

            write_parts(self.query, render, str(target))
            return
        if self._streams(merge):
            from runlane.engine.follow.stream import piped

            if isinstance(target, (str, os.PathLike)):
                protect_log(Inputs(self._logs.options), os.fspath(target))
            chunks = piped(find(self.paths)[0], self._logs.options, self._selections, render)
        elif follow:
            from runlane.engine.follow.follow import batches
            from runlane.engine.follow.stream import followed

            if isinstance(target, (str, os.PathLike)):
                raise RunlaneError("a followed log has no end, so its file would never appear", hint="redirect with >")
            chunks = followed(batches(self.paths, self._logs.options), self._selections, render, merge)
        elif merge:
            from runlane.engine.merge.merge import merged

            chunks = merged(self.query, render)
        else:
            from runlane.engine.merge.lines import in_input_order

            chunks = in_input_order(self.query.inputs, self.query.condition, render)
        write_chunks(target, chunks)

    @property
    def table(self) -> "RunTable":
        """The model of these rows that every view of their steps is drawn from."""
        return self._tables.whole

    @slow_property
    def _tables(self) -> "Tables":
        from runlane.tables import Tables

        return Tables(self.query)

    def tree(self, flat: bool = False, **options: Any) -> "TreeView":
        """Sessions and nested steps. The options are `max_depth`, `timing`, `show_args`, `all` and `full`."""
        from runlane.run.groups import families
        from runlane.views.text.tree import TreeOptions, TreeView

        table = self._tables.of_selection(families)
        return TreeView(table.without_parents() if flat else table, TreeOptions(**options))

    def show(self, step: str, full: bool = False) -> "StepDetails":
        """One step in full. Name it as `FILE:LINE`, or by the start of its span id.

        Messages are drawn as in `chat`. With `full` they are given as logged, field by field.
        """
        from runlane.views.text.step import StepDetails

        return StepDetails(self._tables.steps(step), self.query.inputs.reading.zone, full)

    def chat(self, at: str | int | None = None, full: bool = False) -> "Chat | Given":
        """The conversations as a transcript or, with `at`, all that the model was given at one call.

        Name the call by its number in the transcript, as `FILE:LINE`, or by the start of its span id.
        """
        from runlane.conversation.context import context, find_call
        from runlane.conversation.threads import Threads
        from runlane.conversation.transcript import dialogues
        from runlane.diagnose.warning_rules import warnings
        from runlane.run.groups import conversations
        from runlane.views.text.chat import Chat
        from runlane.views.text.context import Given

        if at is not None:
            threads = Threads(self.table)
            return Given(context(threads, find_call(threads, str(at))), full)
        threads = Threads(table := self._tables.of_selection(conversations))
        is_elsewhere = table.has_selection and bool(threads.all or Threads(self.table).all)
        return Chat(dialogues(threads), list(warnings(threads)), is_elsewhere, full)

    def summary(self) -> "Summary":
        """The verdict, what broke first, and where the time and money went."""
        from runlane.compare.snapshots import refuse_snapshots
        from runlane.diagnose.briefs import overview_of
        from runlane.diagnose.diagnosis import diagnose
        from runlane.diagnose.next_steps import next_commands
        from runlane.views.summary.summary import Summary

        refuse_snapshots(inputs := self.query.inputs)
        diagnosis = cache(lambda: diagnose(self._tables.of_runs()))
        known = self._tables.known_runs if self.query.condition is None else None
        overview = known.overview() if known else overview_of(diagnosis())
        return Summary(overview, diagnosis, list(next_commands(overview, inputs, self.paths)), inputs.reading.zone)

    def runs(self, sort: str = "start") -> "RunList":
        """What `runlane list` shows: each run that has a selected row, whole."""
        from runlane.compare.snapshots import refuse_snapshots
        from runlane.trends.entries import entries, in_order
        from runlane.views.runs.listing import RunList

        refuse_snapshots(self.query.inputs)
        known = self._tables.known_runs
        found = known.entries(self.query) if known else entries(self.table)
        return RunList(in_order(found, sort), self.query.inputs.reading.zone)

    def run(self, id: str) -> "Trace":
        """The run that has this `id` in `runs()`, whole."""
        from runlane.diagnose.diagnosis import diagnose
        from runlane.diagnose.run_ids import run_ids
        from runlane.trends.one_run import NoSuchRun, inputs_of

        if known := self._tables.known_runs:
            run = known.run(id)
        else:
            runs = diagnose(self.table.without_selection(), with_warnings=False).runs
            run = next((run for run in runs if id in run_ids(run)), None)
        if run is None:
            raise NoSuchRun(f'no run has the id "{id}"', hint="runlane list --json gives the ids")
        inputs = inputs_of(run)
        return Trace(_Logs([log.name for log in inputs.logs], inputs.options, inputs))

    def trends(self, by: str | Sequence[str] = ()) -> "TrendsView":
        """What got worse, among the runs that share the labels in `by`; and the failures, in groups."""
        from runlane.trends.regressions import Trends
        from runlane.views.runs.trends import TrendsView

        names = [by] if isinstance(by, str) else list(dict.fromkeys(by))
        return TrendsView(Trends(self.runs().runs, names), self.query.inputs.reading.zone)

    def watch(self, until_done: bool = False, stalled: str | float | None = None) -> "Iterator[Summary | None]":
        """A new summary whenever the logs have grown or a step is open. None until there is a row.

        It goes on for ever, or `until_done`, or until a step or lane is silent for `stalled` (seconds, or such as
        "2m"). The last summary then has `passed` and `stalls`.
        """
        from runlane.diagnose.waiting import RunWaiter
        from runlane.engine.follow.watch import frames
        from runlane.views.summary.concluded import Concluded

        limit = None if stalled is None else round(seconds_of(str(stalled)) * SECOND)
        if limit is not None and limit <= 0:
            raise RunlaneError("--stalled must be longer than 0", hint="give a time such as 90s or 2m")
        wait = RunWaiter(until_done, limit, time.time_ns()) if until_done or limit else None
        shown, summary = None, None
        for inputs in frames(self.paths, self._logs.options, is_waiting=wait is not None):
            if inputs is not shown:
                so_far = Trace(_Logs(self.paths, self._logs.options, inputs), self._selections)
                if wait and inputs.logs:
                    _ = so_far.table  # waiting looks at every run, and then the summary may as well use their table
                shown, summary = inputs, so_far.summary() if inputs.logs else None
                yield summary
            if wait and (conclusion := wait.look(summary.diagnosis.runs if summary else (), time.time_ns())):
                yield Concluded(conclusion, summary, inputs.reading.zone)
                return

    def gantt(self, steps: bool = False, **options: Any) -> "View":
        """Who was busy when: a bar for each lane or, with `steps`, for each step."""
        if steps:
            return self._step_gantt(**options)
        from runlane.engine.stats.activity import activities
        from runlane.views.text.gantt import Gantt

        return Gantt(activities(self.query))

    def _step_gantt(self, max_depth: int | None = None) -> "View":
        from runlane.diagnose.diagnosis import diagnose
        from runlane.engine.merge.timed_lines import require_times
        from runlane.views.summary.step_gantt import StepGantt

        table, inputs = self.table, self.query.inputs
        if not table.has_selection:
            untimed = table.files_without_times()
            require_times(inputs, [log for log in inputs.logs if log.name in untimed], "they are not drawn")
        return StepGantt(diagnose(table).runs, inputs.reading.zone, max_depth)

    def lanes(self) -> "LaneSummary":
        """Each lane's events, errors, start and end."""
        from runlane.engine.stats.activity import activities
        from runlane.views.text.gantt import LaneSummary

        return LaneSummary(activities(self.query))

    def stats(self, by: str | Sequence[str] = ()) -> "Stats":
        """Totals, and with `by` the totals for each value of some concepts or fields."""
        from runlane.engine.stats.totals import totals
        from runlane.views.text.stats import Stats

        names = [by] if isinstance(by, str) else list(dict.fromkeys(by))
        (total, groups, disputes), inputs = totals(self.query, names), self.query.inputs
        return Stats(total, groups, names, inputs.reading, inputs.not_understood(), disputes)

    def check(self, **limits: Any) -> "Checked":
        """Whether the run passes a CI gate. The limits are the flags of `runlane check`."""
        from runlane.check.limits import Limits
        from runlane.check.rules import Gate, Outcome
        from runlane.compare.snapshots import is_snapshot
        from runlane.views.text.check import Checked

        wanted = Limits.of(limits)
        if is_snapshot(self.query.inputs):
            from runlane.compare.as_log import as_log
            from runlane.compare.baseline import header_of
            from runlane.run.table import RunTable

            query = Query(as_log(self.table), self._selections)
            gate = Gate(query, RunTable(query), wanted, header_of(self.table))
        else:
            gate = Gate(self.query, self.table, wanted)
        outcomes = list(gate.outcomes())
        if wanted.baseline is None or not gate.total.events:
            return Checked(gate.verdict, outcomes)
        options = msgspec.structs.replace(self.query.inputs.options, lane_names=None, format=None)
        baseline = Trace(_Logs([wanted.baseline], options), self._selections)
        changes = diff(baseline, self, ignore=wanted.ignore, outputs=wanted.outputs)
        message = changes.headline[0].lower() + changes.headline[1:]
        outcomes.append(Outcome("baseline", changes.same, message, 0, len(changes.changes)))
        return Checked(gate.verdict, outcomes, changes)

    def write_snapshot(self, target: Target, **options: Any) -> None:
        """Write a baseline that is the same for any two runs that behaved alike."""
        from runlane.exports.snapshot import write_snapshot

        write_snapshot(self.reserve(target), target, **options)

    def report(self, **options: Any) -> "Report":
        """The run as one offline page. The options are `content` and `title`."""
        from runlane.diagnose.diagnosis import diagnose
        from runlane.engine.scan.pool import run_tasks
        from runlane.trends.entries import entries
        from runlane.views.html.limits import is_huge, refuse_too_many
        from runlane.views.html.report import Report

        inputs = self.query.inputs
        # Counting rows first spares a huge log the building of its table, only to be refused.
        if is_huge(inputs.size) and not self._tables.is_narrowed:
            for selected in accumulate(rows for _, _, rows in self.query.run(len)):
                refuse_too_many(selected)
        spread = partial(run_tasks, parallel=inputs.is_large, executor=None)
        with no_collections():
            sharing = self._tables.sharing()
            table = self._tables.of_runs()
            return Report(table, diagnose(table), partial(entries, table), sharing, spread, self._write_page, **options)

    def _write_page(self, target: Target, chunks: Iterable[bytes]) -> None:
        from runlane.sources.output import write_chunks

        self.reserve(target)
        write_chunks(target, chunks)

    def _repr_html_(self) -> str:
        from html import escape

        from runlane.views.html.limits import NoPage

        try:
            return self.report()._repr_html_()
        except NoPage as error:
            return f"<pre>{escape(str(error))}</pre>"

    def export(self, to: str, target: Target | None = None, **options: Any) -> int:
        """Write the run for another tool, and return how many secrets were masked."""
        from runlane.exports.targets import export

        return export(self.query if target is None else self.reserve(target), lambda: self.table, to, target, **options)

    def to_arrow(self, **options: Any) -> Any:
        """The rows as a `pyarrow.Table`."""
        from runlane.exports.arrow import batch_reader

        return batch_reader(self.query, **options).read_all()

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        from runlane.exports.arrow import batch_reader

        return batch_reader(self.query).__arrow_c_stream__(requested_schema)
