"""The set of logs that a question is asked of."""

import os
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import tzinfo
from itertools import chain
from typing import TYPE_CHECKING, Any, TypeVar

import msgspec

from runlane import formats
from runlane.engine import blocks
from runlane.engine.blocks import Block, Content, Log
from runlane.engine.conditions import Condition
from runlane.engine.layout import Plan
from runlane.engine.notices import Notices, listed
from runlane.engine.pool import cores, run_tasks
from runlane.engine.prepare import PLAIN, Prepared, Preparer
from runlane.engine.scan import Scan
from runlane.model import jsontext
from runlane.model.columns import Reading
from runlane.model.errors import RunlaneError, RunlaneWarning
from runlane.model.prices import Prices
from runlane.model.times import parse_zone
from runlane.record.open_steps import open_rows
from runlane.sources.find import Source, find, identity
from runlane.sources.lanes import lane_names
from runlane.sources.spool import Scratch
from runlane.sources.storage import is_url, os_errors

if TYPE_CHECKING:
    from concurrent.futures import Executor

T = TypeVar("T")
R = TypeVar("R")

WHAT_A_LOG_IS = "a log has one JSON object on each line; `runlane demo` writes some to try"

_TASK_BYTES = 8 << 20
_TASKS_PER_CORE = 12


class Options(msgspec.Struct, kw_only=True):
    """How to read. Each of these is a keyword of `runlane.load`, and most are a flag of every command."""

    lane_names: Sequence[str] | None = None
    ts_key: str | None = None
    parent_key: str | None = None
    session_key: str | None = None
    tz: str | tzinfo | None = None
    strict: bool = False
    format: str | None = None
    prices: "Mapping[str, Any] | str | os.PathLike[str] | None" = None
    cache: bool = True
    executor: "Executor | None" = None
    #: Gets each notice. By default they are warnings, and with `quiet` they are only kept.
    notify: Callable[[str], None] | None = None
    quiet: bool = False
    #: Gets the bytes done and the bytes in all, if those are known.
    progress: Callable[[int, int | None], None] | None = None
    #: Where the result will be written, so that it is not read as an input.
    output: str | None = None

    def reading(self) -> Reading:
        zone = parse_zone(self.tz) if isinstance(self.tz, str) else self.tz
        return Reading(self.ts_key, self.parent_key, self.session_key, zone, _prices(self.prices))

    def notices(self) -> Notices:
        return Notices(self.notify or (_ignore if self.quiet else _warn), self.strict)

    def lanes_for(self, files: Sequence[str]) -> Sequence[str] | None:
        given = self.lane_names.split(",") if isinstance(self.lane_names, str) else self.lane_names
        if given is not None and (len(given) != len(files) or not all(given)):
            cause = f"lane names: {len(list(filter(None, given)))} given, {len(files)} needed for {listed(files)}"
            raise RunlaneError(cause, hint="give one name for each file, in the same order")
        return given

    def preparer(self, scratch: Scratch) -> Preparer:
        if self.format not in (None, PLAIN, *formats.NAMES):
            raise RunlaneError(
                f'unknown format "{self.format}"', hint=f"use one of: {PLAIN}, {', '.join(formats.NAMES)}"
            )
        return Preparer(scratch, self.format, self.ts_key)


class Inputs:
    """Logs as they stood when they were opened, so that every question about them sees the same rows."""

    def __init__(self, options: Options, logs: Sequence[Log] = (), notices: Notices | None = None) -> None:
        self.options, self.reading = options, options.reading()
        self.notices = notices or options.notices()
        self.scratch = Scratch()
        self.logs = list(logs)

    @classmethod
    def open(cls, paths: Sequence[str], options: Options) -> "Inputs":
        from runlane.engine.repeats import drop_repeats

        inputs = cls(options)
        sources = inputs._distinct(find(paths))
        # Hidden files are read first: a step that ends meanwhile must not be both there and in the log.
        unfinished = [inputs._unfinished(source) for source in sources]
        prepared = inputs._prepare(sources)
        inputs._admit(sources, prepared, unfinished, paths)
        inputs._name_lanes()
        drop_repeats(inputs, {source.path: each.calls for source, each in zip(sources, prepared) if each.calls})
        return inputs

    @property
    def size(self) -> int:
        return sum(log.size for log in self.logs)

    @property
    def is_large(self) -> bool:
        return self.size >= blocks.LARGE_BYTES

    def check_output(self, path: str) -> None:
        target = identity(path)
        if any(log.source.identity == target for log in self.logs):
            raise _overwrites(path)

    def scan(
        self, job: Callable[[Any], R], condition: Condition | None = None, thorough: bool = False, here: bool = False
    ) -> Iterator[tuple[Log, Block, R]]:
        """Each block's result, in input order. With `here`, the job runs in this process, a block at a time."""
        large, total, done = self.is_large, self.size, 0
        scan = Scan(job, self.reading, condition, thorough or self.options.strict or not large, os.urandom(8))
        todo = [(log, block) for log in self.logs for block in log.blocks()]
        if here:
            plan = Plan()
            results: Iterator[Any] = (scan.one(block, plan) for _, block in todo)
        else:
            tasks = _batches([block for _, block in todo], [block.end - block.start for _, block in todo])
            results = chain.from_iterable(run_tasks(scan, map(self.shipped, tasks), large, self.options.executor))
        for (result, report), (log, block) in zip(results, todo):
            self.notices.take(log, block.number, report)
            done += block.end - block.start
            self._tick(done, total)
            yield log, block, result
        self.notices.flush(self.reading.zone)

    def shipped(self, task: list[Block]) -> list[Block]:
        """The blocks as a worker can read them. One on another machine cannot see our temporary files."""
        if self.options.executor is None:
            return task
        return [block.loaded() if self.scratch.holds(block.store) else block for block in task]

    def _tick(self, done: int, total: int | None = None) -> None:
        if self.options.progress:
            self.options.progress(done, total)

    def _distinct(self, sources: list[Source]) -> list[Source]:
        kept: dict[object, Source] = {}
        for source in sources:
            if kept.setdefault(source.identity, source) is not source:
                kept[source.identity].named |= source.named
                self.notices.say(f"{source.name} was given twice, and is read once")
        if self.options.output and (target := kept.pop(identity(self.options.output), None)):
            if target.named or self._is_original(target):
                raise _overwrites(target.name)
            self.notices.say(f"skipped {target.name}, which is the output")
        return list(kept.values())

    def _is_original(self, source: Source) -> bool:
        """A log that no earlier run of this command can have written."""
        content = self.options.preparer(self.scratch).prepare(source).content
        return content is not None and content.format != "otlp" and "lane" not in content.keys

    def _unfinished(self, source: Source) -> bytes:
        if source.size is None:
            return b""
        if is_url(source.path):
            from runlane.sources.remote import remote_open_rows

            if rows := remote_open_rows(source.path, source.size, source.hidden or ()):
                self.notices.say(
                    f"{source.name}: a bucket cannot say if its writer is alive; open steps show as interrupted"
                )
        else:
            size, rows = open_rows(source.path, source.hidden)
            source.size = source.size if size is None else size
        return b"".join(jsontext.encode(row) + b"\n" for row in rows)

    def _prepare(self, sources: list[Source]) -> list[Prepared]:
        preparer = self.options.preparer(self.scratch)
        sizes = [source.size or 0 for source in sources]
        if len(sources) < 2 or sum(sizes) < blocks.LARGE_BYTES // 2 or any(each.size is None for each in sources):
            return [preparer.prepare(source, self._tick) for source in sources]
        # A look at a plain log is all that it needs, so a few of those are not worth starting workers for.
        prepared: list[Prepared] = []
        while len(sources) <= 64 and len(prepared) < len(sources):
            if (looked := preparer.look(sources[len(prepared)])) is None:
                break
            prepared.append(looked)
        if tasks := _batches(sources[len(prepared) :], sizes[len(prepared) :]):
            preparer.on_disk = True
            self.scratch.folder()
            for results in run_tasks(preparer, tasks, parallel=len(tasks) > 1, executor=None):
                prepared += results
                self._tick(sum(sizes[: len(prepared)]), sum(sizes))
        return prepared

    def _admit(
        self, sources: list[Source], prepared: list[Prepared], unfinished: list[bytes], paths: Sequence[str]
    ) -> None:
        skipped = []
        for source, each, rows in zip(sources, prepared, unfinished):
            if each.content is None and not rows:
                if source.named:
                    raise RunlaneError(each.unfit, source.name, hint=WHAT_A_LOG_IS)
                skipped.append(f"{source.name} ({each.unfit.partition(':')[0]})")
                continue
            if each.damage:
                self.notices.damage(source.name, *each.damage)
            log = Log(source, each.content or Content(source.path, source.size or 0))
            log.open_rows = rows
            self.logs.append(log)
        if not self.logs:
            found = f": skipped {listed(skipped)}" if skipped else ""
            names = listed([path.partition("://")[0] + "://..." if is_url(path) else path for path in paths])
            raise RunlaneError(f"no logs in {names}{found}", hint=WHAT_A_LOG_IS)
        if skipped:
            self.notices.say(f"skipped {listed(skipped)}")

    def _name_lanes(self) -> None:
        files = [log.name for log in self.logs]
        given = self.options.lanes_for(files)
        for log, lane in zip(self.logs, given or lane_names(files)):
            log.lane, log.renamed = lane, given is not None


def _batches(items: list[T], sizes: list[int]) -> list[list[T]]:
    """Enough tasks to keep every core busy to the end, each large enough to be worth sending."""
    room = min(_TASK_BYTES, sum(sizes) // (_TASKS_PER_CORE * cores()))
    batches: list[list[T]] = []
    filled = room
    for item, size in zip(items, sizes):
        if filled >= room:
            batches.append([])
            filled = 0
        batches[-1].append(item)
        filled += size
    return batches


def _overwrites(path: str) -> RunlaneError:
    return RunlaneError("the output is also an input", path, hint="write to another file, or delete this one first")


def _prices(given: "Mapping[str, Any] | str | os.PathLike[str] | None") -> Prices:
    if given is None or isinstance(given, Mapping):
        return Prices(given)
    import json

    with os_errors(os.fspath(given)), open(given, "rb") as file:
        try:
            return Prices(json.load(file))
        except ValueError as error:
            hint = 'write it like {"my-model": {"input": 3, "output": 15}}'
            raise RunlaneError(f"not JSON: {error}", os.fspath(given), hint=hint) from error


def _warn(message: str) -> None:
    warnings.warn(message, RunlaneWarning, stacklevel=2)


def _ignore(message: str) -> None:
    pass
