"""The set of logs that a question is asked of."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import chain
from typing import Any, TypeVar

from msgspec.structs import replace

from runlane.engine.cache.index import Index
from runlane.engine.cache.parts import Made, Part, make
from runlane.engine.cache.store import Memory
from runlane.engine.open.notices import Notices
from runlane.engine.open.options import Options
from runlane.engine.open.prepare import PLAIN
from runlane.engine.open.understanding import NotUnderstood, not_understood
from runlane.engine.scan import blocks
from runlane.engine.scan.blocks import Block, Log, digest
from runlane.engine.scan.decoder_plan import Plan
from runlane.engine.scan.pool import batches, run_tasks
from runlane.engine.scan.scan import BlockNotes, Scan, Scanned
from runlane.engine.select.conditions import Condition
from runlane.sources.find import Source
from runlane.sources.spool import Scratch
from runlane.sources.urls import is_url

R = TypeVar("R")

#: By log and block number, results that a scan need not work out, with what the scan would have noticed there.
Known = Mapping[tuple[Log, int], Scanned]
_Found = Iterator[tuple[Log, Block, Scanned]]


class Inputs:
    """Logs as they stood when they were found, so that every question about them sees the same rows."""

    def __init__(self, options: Options, logs: Sequence[Log] = (), notices: Notices | None = None) -> None:
        self.options, self.reading = options, options.reading()
        self.notices = notices or options.notices()
        self.scratch = Scratch()
        #: Every file that was found, log or not.
        self.sources: list[Source] = []
        #: None if the input is small, or the user wants no cache.
        self.index: Index | None = None
        #: Where a watch keeps each block's results, for its next look at the same logs.
        self.memory: Memory | None = None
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
                self._judged = [] if is_plain else not_understood(logs, self.reading) + self.notices.skipped_runs
                self.notices.not_understood(self._judged)
        return self._judged

    def only(self, logs: Sequence[Log]) -> "Inputs":
        """Inputs of just `logs`, with these options and notices."""
        part = Inputs(self.options, logs, self.notices)
        part.scratch, part.index, part.memory = self.scratch, self.index, self.memory
        return part

    @property
    def size(self) -> int:
        return sum(log.size for log in self.logs)

    @property
    def is_large(self) -> bool:
        return self.size >= blocks.LARGE_BYTES

    def scan(
        self,
        job: Callable[[Any], R],
        condition: Condition | None = None,
        thorough: bool = False,
        here: bool = False,
        every_row: bool = False,
        known: Known | None = None,
    ) -> Iterator[tuple[Log, Block, R]]:
        """Each block's result, in input order. With `here`, the job runs in this process, a block at a time.

        Rows that hold nothing but a writer's mark are left out, unless `every_row`.
        """
        scan = self._scan(job, condition, thorough, every_row)
        if self.memory and not here:
            import pickle

            # A watch holds any job's results. They are pickled, since whoever gets one may change it.
            part = Part(digest(pickle.dumps((job, condition, thorough, every_row))), job, None)
            return self._noticed(self._through_index(scan, part, self._blocks(), {}))
        return self._noticed(self._scanned(scan, self._blocks(), known or {}, here))

    def kept(
        self, part: Part[R], blocks: Iterable[tuple[Log, Block]] | None = None, known: Known | None = None
    ) -> Iterator[tuple[Log, Block, R]]:
        """What `scan` gives for the part's job, which runs only on the blocks that are new or have changed.

        `blocks` limits that to some, in their order. Then there are no notices, which are counted over whole logs.
        """
        todo = self._blocks() if blocks is None else list(blocks)
        found = self._through_index(self._scan(part.job), part, todo, known or {})
        return self._noticed(found, is_whole=blocks is None)

    def fill(self, *parts: Part[Any]) -> None:
        """Bring the index up to date for several parts, decoding each block once. Without an index, do nothing.

        What the scan notices is kept with each part, so either all of them or none must read the rows' times.
        """
        if (index := self.index) is None:
            return
        logs = [log for log in self.logs if not is_url(log.content.store)]
        held = {log: set.intersection(*(index.held_blocks(part, log) for part in parts)) for log in logs}
        todo = [(log, b) for log in logs for b in log.blocks() if b.number not in held[log] and not log.is_open(b)]
        done, total = 0, sum(block.end - block.start for _, block in todo)
        for _, block, _ in self._made(index, self._scan(None), parts, todo):
            done += block.end - block.start
            self.options.tick(done, total)

    def held(self, part: Part[Any], reads_all_lines: bool) -> Known:
        """The part's results that the index has now, for another job to work out its own from. No job runs.

        Logs are left out if that job might notice something else there: times with no zone or, unless it
        `reads_all_lines`, damage.
        """
        found: dict[tuple[Log, int], Scanned] = {}
        if (index := self.index) is None:
            return found
        for log in self.logs:
            kept = {(log, n): each for n in index.held_blocks(part, log) if (each := index.fetch(part, log, n))}
            if not any(notes.met_zoneless or (notes.flaws and not reads_all_lines) for _, notes in kept.values()):
                found |= kept
        return found

    def version(self, log: Log) -> bytes:
        """Changes whenever the log's name, lane or rows do, those of its open steps included."""
        if self.index is None or is_url(log.content.store):
            return os.urandom(16)
        content = log.content
        facts = log.name, log.source.path, log.lane, log.renamed, content.format, self.index.digests(log)
        return digest(b"".join((ascii(facts).encode(), log.open_rows, content.source_lines or b"")))

    def remembered(self, key: object, value_type: Any, compute: Callable[[], R], version: object = None) -> R:
        """What `compute` gives, or gave for the same key and version. The value must hold no logged text.

        A key holds one version at a time. Both are any values with a lasting `repr`, of which only digests are kept.
        """
        return compute() if self.index is None else self.index.remembered(key, value_type, compute, version)

    def _blocks(self) -> list[tuple[Log, Block]]:
        return [(log, block) for log in self.logs for block in log.blocks()]

    def _scan(
        self, job: Any, condition: Condition | None = None, thorough: bool = False, every_row: bool = False
    ) -> Scan:
        thorough = thorough or self.options.strict or not self.is_large
        return Scan(job, self.reading, condition, thorough, os.urandom(8), every_row)

    def _noticed(self, found: _Found, is_whole: bool = True) -> Iterator[tuple[Log, Block, Any]]:
        """The results alone, once the user has been told what the scan noticed."""
        total, done = self.size, 0
        for log, block, (result, notes) in found:
            if is_whole:
                self.notices.take(log, block.number, notes)
                done += block.end - block.start
                self.options.tick(done, total)
            elif notes.refusal:
                self.notices.take(log, block.number, notes)
            yield log, block, result
        if is_whole:
            self.notices.flush(self.reading.zone)

    def _scanned(self, scan: Scan, todo: list[tuple[Log, Block]], known: Known, here: bool = False) -> _Found:
        new = [block for log, block in todo if (log, block.number) not in known]
        results = map(partial(scan.one, plan=Plan()), new) if here else self._results(scan, new)
        for log, block in todo:
            yield log, block, known.get((log, block.number)) or next(results)

    def _through_index(self, scan: Scan, part: Part[Any], todo: list[tuple[Log, Block]], known: Known) -> _Found:
        if (index := self.index) is None:
            yield from self._scanned(scan, todo, known)
            return
        held = {log: index.held_blocks(part, log) for log in {log for log, _ in todo}}
        new = [(log, b) for log, b in todo if b.number not in held[log] and (log, b.number) not in known]
        made = self._made(index, scan, [part], new)
        for log, block in todo:
            found = known.get((log, block.number))
            if found is None and block.number in held[log]:
                again = self._made(index, scan, [part], [(log, block)])  # runs only if the entry has been lost
                found = index.fetch(part, log, block.number) or _unpacked(part, *next(again)[2])
            yield log, block, found or _unpacked(part, *next(made)[2])

    def _made(self, index: Index, scan: Scan, parts: Sequence[Part[Any]], todo: list[tuple[Log, Block]]) -> _Found:
        """Run the parts' jobs on some blocks, and keep the results. Gives a `Made` for each block."""
        digests: dict[Log, list[bytes]] = {}
        scan = replace(scan, job=partial(make, parts), token=os.urandom(8))
        for log, block, (made, notes) in self._scanned(scan, todo, {}):
            if made is not None:
                index.keep(parts, log, block, made, notes)
                log.is_priced_today |= made.is_priced_today
                # A first read has hashed every block by now, and need not do so again.
                if log.content.digests is None and len(digests.setdefault(log, [])) == block.number:
                    digests[log].append(made.digest)
                    if block.is_last and not log.is_open(block):
                        index.note_digests(log, digests.pop(log))
            yield log, block, (made, notes)

    def _results(self, scan: Scan, todo: list[Block]) -> Iterator[Scanned]:
        sizes = [block.end - block.start for block in todo]
        tasks = map(self.shipped, batches(todo, sizes))
        return chain.from_iterable(run_tasks(scan, tasks, sum(sizes) >= blocks.LARGE_BYTES, self.options.executor))

    def shipped(self, task: list[Block]) -> list[Block]:
        """The blocks as a worker can read them. One on another machine cannot see our temporary files."""
        if self.options.executor is None:
            return task
        return [block.loaded() if self.scratch.holds(block.store) else block for block in task]


def _unpacked(part: Part[Any], made: Made | None, notes: BlockNotes) -> Scanned:
    if made is None:
        return None, notes
    return made.unpacked if made.packed[0] is None else part.unpacked(made.packed[0]), notes
