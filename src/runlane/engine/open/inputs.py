"""The set of logs that a question is asked of."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, partial
from typing import Any, TypeVar

from runlane.engine.cache.index import Index
from runlane.engine.cache.kept_blocks import NO_MATCH, KeptBlocks, Known, Todo
from runlane.engine.cache.outlines import can_narrow
from runlane.engine.cache.parts import Part
from runlane.engine.cache.store import Memory
from runlane.engine.open.notices import Notices
from runlane.engine.open.options import Options
from runlane.engine.open.prepare import PLAIN
from runlane.engine.open.understanding import NotUnderstood, not_understood, problem_in
from runlane.engine.scan import blocks
from runlane.engine.scan.blocks import Block, Log, digest
from runlane.engine.scan.runner import Runner
from runlane.engine.scan.scan import END_BYTES, Scan, Scanned
from runlane.engine.select.conditions import Condition
from runlane.sources.find import Source
from runlane.sources.spool import Scratch
from runlane.sources.urls import is_url

R = TypeVar("R")


class Inputs:
    """Logs as they stood when they were found, so that every question about them sees the same rows."""

    def __init__(self, options: Options, logs: Sequence[Log] = (), notices: Notices | None = None) -> None:
        self.options, self.reading = options, options.reading()
        self.notices = notices or options.notices()
        self.scratch = Scratch()
        #: Every file that was found, log or not.
        self.sources: list[Source] = []
        #: Whether the files are large enough, or so many, that an index is worth its while.
        self.is_slow = False
        #: None if the input is small, or the user wants no cache.
        self.index: Index | None = None
        #: Where a watch keeps each block's results, for its next look at the same logs.
        self.memory: Memory | None = None
        #: Gives the secrets in the logs that these were picked from, whose repeats are to be masked here too.
        self.secrets_elsewhere: Callable[[], Iterable[str]] = tuple
        self._logs = list(logs)
        self._judged: list[NotUnderstood] | None = None
        self._prepare: Callable[[], list[Log]] | None = None

    def defer(self, sources: list[Source], prepare: Callable[[], list[Log]]) -> None:
        """Take the files that were found, and the function that makes logs of them when those are first needed."""
        self.sources, self._prepare = sources, prepare

    @property
    def logs(self) -> list[Log]:
        """Prepared on first need."""
        if self._prepare is not None:
            self._logs, self._prepare = self._prepare(), None
            self.not_understood()
        return self._logs

    def not_understood(self) -> list[NotUnderstood]:
        """The logs that hold calls, figures or failures which no rule read, or nothing that any rule reads.

        Each also gets a notice. There are none under `--format jsonl`.
        """
        if self._judged is None:
            logs, is_plain = self.logs, self.options.format == PLAIN
            if self._judged is None:  # preparing the logs judges them
                self._judged = [] if is_plain else not_understood(logs, self._problem_in) + self.notices.skipped_runs
                self.notices.not_understood(self._judged)
        return self._judged

    def _problem_in(self, log: Log) -> NotUnderstood | None:
        # The reason may quote the log, so only that there is none is kept.
        judged = cache(partial(problem_in, log, self.reading))
        return None if self.fact(log, "is understood", bool, lambda: judged() is None) else judged()

    def only(self, logs: Sequence[Log]) -> "Inputs":
        """Inputs of just `logs`, with these options and notices."""
        part = Inputs(self.options, logs, self.notices)
        part.scratch, part.index, part.memory = self.scratch, self.index, self.memory
        part.is_slow, part.secrets_elsewhere = self.is_slow, self.secrets_elsewhere
        return part

    @property
    def size(self) -> int:
        return sum(log.size for log in self.logs)

    @property
    def is_large(self) -> bool:
        return self.size >= blocks.LARGE_BYTES

    @property
    def runner(self) -> Runner:
        return Runner(self.scratch, self.options.executor)

    @property
    def kept_blocks(self) -> KeptBlocks | None:
        return KeptBlocks(self.index, self.runner) if self.index else None

    def scan(
        self,
        job: Callable[[Any], R],
        condition: Condition | None = None,
        thorough: bool = False,
        here: bool = False,
        every_row: bool = False,
        blocks: Iterable[tuple[Log, Block]] | None = None,
        known: Known | None = None,
    ) -> Iterator[tuple[Log, Block, R]]:
        """Each block's result, in input order. A block in which no row meets `condition` may be left out.

        With `here`, the job runs in this process, a block at a time. Rows that hold nothing but a writer's mark are
        left out, unless `every_row`. `blocks` limits the scan to some, in their order; there are then no notices,
        which are counted over whole logs. The job does not run on the blocks whose results are `known`.
        """
        scan, kept = self._scan(job, condition, thorough, every_row), self.kept_blocks
        todo = self.blocks() if blocks is None else list(blocks)
        if kept and self.memory and not here:
            import pickle

            # A watch holds any job's results. They are pickled, since whoever gets one may change it.
            part = Part(digest(pickle.dumps((job, condition, thorough, every_row))), job, None)
            return self._noticed(scan, todo, kept.results(scan, part, todo, {}), blocks is None)
        if kept and condition and blocks is None and can_narrow(condition) and not (thorough or known or self.memory):
            known = kept.unmatched(self._scan(None), condition, self.logs)
        return self._noticed(scan, todo, self._results(scan, todo, _usable(known, scan), here), blocks is None)

    def kept(
        self,
        part: Part[R],
        blocks: Iterable[tuple[Log, Block]] | None = None,
        known: Known | None = None,
        along: Sequence[Part[Any]] = (),
    ) -> Iterator[tuple[Log, Block, R]]:
        """What `scan` gives for the part's job, which runs only on the blocks that are new or have changed.

        The parts `along` are made and kept for those blocks too, in the same scan. What that notices is kept with
        each, so either all of them or none must read the rows' times.
        """
        if (kept := self.kept_blocks) is None:
            return self.scan(part.job, every_row=part.every_row, blocks=blocks)
        scan, todo = self._scan(part.job, every_row=part.every_row), self.blocks() if blocks is None else list(blocks)
        return self._noticed(scan, todo, kept.results(scan, part, todo, _usable(known, scan), along), blocks is None)

    def version(self, log: Log) -> bytes:
        """Changes whenever the log's name, lane or rows do, those of its open steps included."""
        if self.index is None or is_url(log.content.store):
            return os.urandom(16)
        content = log.content
        facts = log.name, log.source.path, log.lane, log.renamed, content.format, self.index.digests(log)
        return digest(b"".join((ascii(facts).encode(), log.open_rows, content.source_lines or b"")))

    def remembered(self, key: object, value_type: Any, compute: Callable[[], R], version: object = None) -> R:
        """What `compute` gives, or gave for the same key and version. The value must hold no logged text."""
        return compute() if self.index is None else self.index.remembered(key, value_type, compute, version)

    def fact(self, log: Log, name: object, value_type: Any, look: Callable[[], R], *depends_on: object) -> R:
        """What `look` gives, or gave for a log with the same rows. The value must hold no logged text."""
        if self.index is None:
            return look()
        return self.index.facts([log], name, value_type, lambda _: [look()], depends_on)[0]

    def blocks(self) -> list[tuple[Log, Block]]:
        return [(log, block) for log in self.logs for block in log.blocks()]

    def _scan(
        self, job: Any, condition: Condition | None = None, thorough: bool = False, every_row: bool = False
    ) -> Scan:
        thorough = thorough or self.options.strict
        skips_lines = self.is_large and not thorough
        # What is kept of a block must not depend on the other logs that it was read with.
        thorough = thorough or not (self.is_slow or self.is_large)
        return Scan(job, self.reading, condition, thorough, os.urandom(8), every_row, skips_lines)

    def _results(self, scan: Scan, todo: Todo, known: Known, here: bool) -> Iterator[Scanned]:
        results = self.runner.results(scan, [block for log, block in todo if (log, block.number) not in known], here)
        for log, block in todo:
            yield known.get((log, block.number)) or next(results)

    def _noticed(
        self, scan: Scan, todo: Todo, found: Iterator[Scanned], is_whole: bool
    ) -> Iterator[tuple[Log, Block, Any]]:
        """The results alone, once the user has been told what the scan noticed."""
        total, done, skips_lines = self.size if is_whole else 0, 0, scan.needles() is not None
        for (result, notes), (log, block) in zip(found, todo):
            if is_whole or notes.refusal:
                self.notices.take(log, block.number, notes, is_partial=skips_lines and block.size > END_BYTES)
                done += block.end - block.start
                self.options.tick(done, total)
            if result is not NO_MATCH:
                yield log, block, result
        if is_whole:
            self.notices.flush(self.reading.zone)


def _usable(known: Known | None, scan: Scan) -> Known:
    """Of results that were worked out from another job's, those for which `scan` would notice what that job did."""
    if not known or any(notes.met_zoneless for _, notes in known.values()):
        return {}
    # A scan that skips lines sees only some of the damage.
    return known if scan.needles() is None else {place: each for place, each in known.items() if not each[1].flaws}
