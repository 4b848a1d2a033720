"""The set of logs that a question is asked of."""

import os
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import chain
from typing import Any, TypeVar

from runlane.engine.cache.by_block import BlockCache, Memory, Scanned
from runlane.engine.cache.store import Cache
from runlane.engine.open.notices import Notices
from runlane.engine.open.options import Options
from runlane.engine.open.prepare import PLAIN
from runlane.engine.open.understanding import NotUnderstood, not_understood
from runlane.engine.scan import blocks
from runlane.engine.scan.blocks import Block, Log
from runlane.engine.scan.decoder_plan import Plan
from runlane.engine.scan.pool import batches, run_tasks
from runlane.engine.scan.scan import Scan
from runlane.engine.select.conditions import Condition
from runlane.sources.find import Source
from runlane.sources.spool import Scratch

R = TypeVar("R")


class Inputs:
    """Logs as they stood when they were found, so that every question about them sees the same rows."""

    def __init__(self, options: Options, logs: Sequence[Log] = (), notices: Notices | None = None) -> None:
        self.options, self.reading = options, options.reading()
        self.notices = notices or options.notices()
        self.scratch = Scratch()
        #: Every file that was found, log or not.
        self.sources: list[Source] = []
        #: Where a watch keeps each block's results, for its next look at the same logs.
        self.memory: Memory | None = None
        self._logs = list(logs)
        #: What `not_understood` gives, once that is known from the logs or from the cache.
        self.judged: list[NotUnderstood] | None = None
        self._prepare: Callable[[], list[Log]] | None = None

    def defer(self, sources: list[Source], prepare: Callable[[], list[Log]]) -> None:
        """Take the files that were found, and the function that makes logs of them when those are first needed."""
        self.sources, self._prepare = sources, prepare

    @property
    def is_prepared(self) -> bool:
        return self._prepare is None

    @property
    def logs(self) -> list[Log]:
        """Prepared on first need, as the cache may answer a question without them."""
        if self._prepare is not None:
            self._logs, self._prepare = self._prepare(), None
            self.not_understood()
        return self._logs

    def not_understood(self) -> list[NotUnderstood]:
        """The logs that hold calls, figures or failures which no rule read, or nothing that any rule reads.

        Each also gets a notice. There are none under `--format jsonl`.
        """
        if self.judged is None:
            logs, is_plain = self.logs, self.options.format == PLAIN
            if self.judged is None:  # preparing the logs judges them
                self.judged = [] if is_plain else not_understood(logs, self.reading) + self.notices.skipped_runs
                self.notices.not_understood(self.judged)
        return self.judged

    def only(self, logs: Sequence[Log]) -> "Inputs":
        """Inputs of just `logs`, with these options and notices."""
        part = Inputs(self.options, logs, self.notices)
        part.scratch, part.memory = self.scratch, self.memory
        return part

    @property
    def size(self) -> int:
        return sum(log.size for log in self.logs)

    @property
    def is_large(self) -> bool:
        return self.size >= blocks.LARGE_BYTES

    @cached_property
    def cache(self) -> Cache | None:
        return Cache(self.reading, self.options.format, self.options.strict) if self.options.cache else None

    def scan(
        self,
        job: Callable[[Any], R],
        condition: Condition | None = None,
        thorough: bool = False,
        here: bool = False,
        by_block: BlockCache | None = None,
        every_row: bool = False,
    ) -> Iterator[tuple[Log, Block, R]]:
        """Each block's result, in input order. With `here`, the job runs in this process, a block at a time.

        Rows that hold nothing but a writer's mark are left out, unless `every_row`.
        """
        large, total, done = self.is_large, self.size, 0
        thorough = thorough or self.options.strict or not large
        scan = Scan(job, self.reading, condition, thorough, os.urandom(8), every_row=every_row)
        if self.memory and not here:
            by_block = self.memory.cache_for(scan)
        scan.cached = by_block is not None
        todo = [(log, block) for log in self.logs for block in (by_block.marked(log) if by_block else log.blocks())]
        if here:
            plan = Plan()
            results: Iterator[Any] = (scan.one(block, plan) for _, block in todo)
        else:
            results = self._results(scan, [block for _, block in todo])
        for found, (log, block) in zip(results, todo):
            result, notes = by_block.exchange(log, block, found) if by_block else found
            self.notices.take(log, block.number, notes)
            done += block.end - block.start
            self.options.tick(done, total)
            yield log, block, result
        self.notices.flush(self.reading.zone)

    def _results(self, scan: Scan, todo: list[Block]) -> Iterator[Scanned]:
        sizes = [block.end - block.start for block in todo]
        tasks = map(self.shipped, batches(todo, sizes))
        return chain.from_iterable(run_tasks(scan, tasks, sum(sizes) >= blocks.LARGE_BYTES, self.options.executor))

    def shipped(self, task: list[Block]) -> list[Block]:
        """The blocks as a worker can read them. One on another machine cannot see our temporary files."""
        if self.options.executor is None:
            return task
        return [block.loaded() if self.scratch.holds(block.store) else block for block in task]
