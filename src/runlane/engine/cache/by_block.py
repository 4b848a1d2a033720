"""A job's result for each block, kept by the digest of the block's bytes, so that a log which grew is decoded only
from where it stood."""

from collections.abc import Callable, Iterator
from typing import Any, Generic, TypeVar

import msgspec

from runlane.engine.cache.store import Cache
from runlane.engine.scan.blocks import Block, Log
from runlane.engine.scan.scan import BlockNotes

R = TypeVar("R")

#: For each block of a log: its digest, and its encoded result and notes.
_Entries = list[tuple[bytes | None, bytes]]


class BlockCache(Generic[R]):
    """`job` names the job and its parameters. Only results that `is_lasting` are kept."""

    def __init__(self, cache: Cache, job: object, result_type: Any, is_lasting: Callable[[R], bool]) -> None:
        self._cache, self._job, self._is_lasting = cache, job, is_lasting
        self._decode = msgspec.msgpack.Decoder(tuple[result_type, BlockNotes]).decode
        self._old: dict[Log, _Entries] = {}
        self._new: _Entries = []

    def marked(self, log: Log) -> Iterator[Block]:
        """The log's blocks, each with the digest that it had last time."""
        blocks = list(log.blocks())
        if len(blocks) > 2:  # a smaller log is decoded as quickly as its entry is found
            self._old[log] = self._cache.get(self._key(log), _Entries) or []
            for block, (digest, _) in zip(blocks, self._old[log]):
                block.cached = digest
        return iter(blocks)

    def exchange(self, log: Log, block: Block, result: R, notes: BlockNotes) -> tuple[R, BlockNotes]:
        """The result of a block, from the cache if the worker found it unchanged. Blocks come in order."""
        if log not in self._old or notes.refusal or block.store is log.open_rows:
            return result, notes
        if block.number == 0:
            self._new = []
        if notes.digest == block.cached:
            self._new.append(self._old[log][block.number])
            result, notes = self._decode(self._new[-1][1])
        else:
            self._new.append(self._entry(result, notes))
        if block.is_last:
            if self._new != self._old[log]:
                self._cache.put(self._key(log), self._new)
            del self._old[log]
        return result, notes

    def _entry(self, result: R, notes: BlockNotes) -> tuple[bytes | None, bytes]:
        try:
            # A report of an unusable value quotes it, and the cache holds no free text.
            if self._is_lasting(result) and notes.flaws.keys() <= {"damage"}:
                return notes.digest, msgspec.msgpack.encode((result, notes))
        except (OverflowError, ValueError):
            pass
        return None, b""

    def _key(self, log: Log) -> object:
        return self._job, log.source.path, log.lane, log.renamed
