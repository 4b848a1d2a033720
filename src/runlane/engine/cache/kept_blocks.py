"""Each block's results in the index, under the digest of the block's bytes."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

from msgspec.structs import replace

from runlane.engine.cache.index import Index
from runlane.engine.cache.outlines import may_match
from runlane.engine.cache.packing import pack, unpack
from runlane.engine.cache.parts import NAMES, SPAN, Made, Outlines, Part, make
from runlane.engine.cache.store import Cache
from runlane.engine.scan.blocks import Block, Log
from runlane.engine.scan.runner import Runner
from runlane.engine.scan.scan import BlockNotes, Scan, Scanned
from runlane.engine.select.conditions import Between, Condition
from runlane.sources.storage import Deferred
from runlane.sources.urls import is_url

#: By log and block number, results that a scan need not work out, with what the scan would have noticed there.
Known = Mapping[tuple[Log, int], Scanned]
Todo = Sequence[tuple[Log, Block]]

#: Stands for the result of a block in which the index shows that no row is selected.
NO_MATCH = object()

_BLOCKS_AT_ONCE = 16
_Entry = tuple[BlockNotes, bytes]


class KeptBlocks:
    """Runs parts on the blocks that are new or have changed, and has the index give the results of the others."""

    def __init__(self, index: Index, runner: Runner) -> None:
        self._index, self._store, self._runner = index, index.store, runner

    def results(
        self, scan: Scan, part: Part[Any], todo: Todo, known: Known, along: Sequence[Part[Any]] = ()
    ) -> Iterator[Scanned]:
        """The part's result for each block of `todo`. `scan` says how to read."""
        held = self._held(part, {log for log, _ in todo})
        new = [(log, b) for log, b in todo if b.number not in held[log] and (log, b.number) not in known]
        made = self._made(scan, [part, *along], new)
        for log, block in todo:
            if (log, block.number) in known:
                yield known[log, block.number]
            elif block.number not in held[log]:
                yield _unpacked(part, *next(made))
            elif found := self._fetch(part, log, block.number, held[log][block.number]):
                yield found
            else:  # lost since it was looked for
                yield _unpacked(part, *next(self._made(scan, [part], [(log, block)])))

    def lacking(self, parts: Sequence[Part[Any]], logs: Iterable[Log]) -> Todo:
        """The blocks that could have all of `parts` kept, and do not."""
        local = [log for log in logs if not is_url(log.content.store)]
        held = [self._held(part, local) for part in parts]
        blocks = ((log, block) for log in local for block in log.blocks() if not log.is_open(block))
        return [(log, block) for log, block in blocks if not all(block.number in each[log] for each in held)]

    def holds_some(self, part: Part[Any], log: Log) -> bool:
        return bool(self._store.entries(_key(part.name, log)))

    def held(self, part: Part[Any], logs: Iterable[Log]) -> dict[tuple[Log, int], Scanned]:
        """The part's results that the index has now. No job runs."""
        found: dict[tuple[Log, int], Scanned] = {}
        for log, entries in self._held(part, logs).items():
            found |= {(log, at): each for at, data in entries.items() if (each := self._fetch(part, log, at, data))}
        return found

    def unmatched(self, scan: Scan, condition: Condition, logs: Sequence[Log]) -> dict[tuple[Log, int], Scanned]:
        """`NO_MATCH` for the blocks whose outlines show that no row meets `condition`."""
        is_timed = any(isinstance(test, Between) for test in condition.parts())
        parts: list[Part[Any]] = [NAMES, SPAN] if is_timed else [NAMES]
        # Outlining takes longer than unpacking and searching, so a compressed log waits until it is needed again.
        dear = [log for log in logs if log.content.format or isinstance(log.content.store, Deferred)]
        for _ in self._made(scan, parts, self.lacking(parts, dear)):
            pass
        spans = self.held(SPAN, logs) if is_timed else {}
        found: dict[tuple[Log, int], Scanned] = {}
        for place, (names, notes) in self.held(NAMES, logs).items():
            span, notes = spans.get(place, (None, notes))
            if names and (span or not is_timed) and not may_match(condition, names, span):
                found[place] = NO_MATCH, notes if is_timed else BlockNotes(notes.line_count, notes.flaws)
        return found

    def _held(self, part: Part[Any], logs: Iterable[Log]) -> dict[Log, dict[int, bytes | None]]:
        """By log and number, the blocks that are as they were when `part` was kept, with the entries that are small."""
        with self._store.at_once():
            kept = {log: self._store.entries(_key(part.name, log)) for log in logs}
        held = {}
        for log, entries in kept.items():
            now = dict(enumerate(self._index.digests(log))) if entries else {}
            held[log] = {number: data for number, (version, data) in entries.items() if version == now.get(number)}
        return held

    def _fetch(self, part: Part[Any], log: Log, number: int, data: bytes | None) -> Scanned | None:
        if not (data := data or self._store.get(_key(part.name, log), self._index.digests(log)[number], number)):
            return None
        notes, result = unpack(data, _Entry)
        return part.unpacked(result), notes

    def _made(self, scan: Scan, parts: Sequence[Part[Any]], todo: Todo) -> Iterator[tuple[Made | None, BlockNotes]]:
        """Run the parts' jobs on some blocks, and keep the results."""
        outlines = Outlines.NONE
        if isinstance(self._store, Cache) and not scan.every_row:
            outlines = Outlines.ALWAYS if any(log.is_spooled for log, _ in todo) else Outlines.IF_CHEAP
        scan = replace(scan, job=partial(make, parts, outlines), token=os.urandom(8))
        results = self._runner.results(scan, [block for _, block in todo])
        digests: dict[Log, list[bytes]] = defaultdict(list)
        waiting: list[tuple[Log, Block, Made, BlockNotes]] = []
        for left, (log, block), (made, notes) in zip(reversed(range(len(todo))), todo, results):
            if made is not None:
                log.is_withheld |= any(result is None for _, result in made.packed[: len(parts)])
                waiting.append((log, block, made, notes))
            if len(waiting) == _BLOCKS_AT_ONCE or not left:
                with self._store.at_once():
                    for each in waiting:
                        self._keep(*each, digests)
                waiting.clear()
            yield made, notes

    def _keep(self, log: Log, block: Block, made: Made, notes: BlockNotes, digests: dict[Log, list[bytes]]) -> None:
        """Keep what was made of a block. `digests` collects those of each log's first blocks."""
        self._index.note_prices(made.listed)
        if log.is_open(block) or is_url(block.store):
            return
        # A note of an unusable value quotes it.
        quotes_row = isinstance(self._store, Cache) and notes.flaws.keys() - {"damage"}
        for name, result in () if quotes_row else made.packed:
            if result is not None and (data := pack((notes, result))):
                self._store.put(_key(name, log), made.digest, data, block.number)
        # A first read hashes every block, and need not do so again.
        if log.content.digests is None and len(digests[log]) == block.number:
            digests[log].append(made.digest)
            if block.is_last:
                self._index.note_digests(log, digests.pop(log))


def _key(name: object, log: Log) -> object:
    return "part", name, log.source.path, log.lane, log.renamed


def _unpacked(part: Part[Any], made: Made | None, notes: BlockNotes) -> Scanned:
    if made is None:
        return None, notes
    return made.unpacked if (data := made.packed[0][1]) is None else part.unpacked(data), notes
