"""A job's result for each block, kept by the digest of the block's bytes, so that a log which grew is decoded only
from where it stood."""

from collections.abc import Callable, Iterator
from typing import Any

import msgspec

from runlane.engine.cache.store import Cache
from runlane.engine.scan.blocks import Block, Log
from runlane.engine.scan.scan import BlockNotes, Scan

#: A job's result for one block, and what the scan noticed there.
Scanned = tuple[Any, BlockNotes]
#: For each block of a log: its digest, and its encoded result and notes.
_Entries = list[tuple[bytes | None, bytes]]


class Memory:
    """Stands in for the cache folder during a watch. Holds only what was put since `before` was."""

    def __init__(self, before: "Memory | None" = None) -> None:
        self._old: dict[object, _Entries] = before._new if before else {}
        self._new: dict[object, _Entries] = {}

    def get(self, key: object, value_type: Any) -> _Entries:
        return self._new.setdefault(key, self._old.get(key, []))

    def put(self, key: object, value: _Entries) -> None:
        self._new[key] = value

    def cache_for(self, scan: Scan) -> "BlockCache":
        """A cache of any scan's results. They are pickled, since whoever gets one may change it."""
        import pickle

        question = pickle.dumps(msgspec.structs.replace(scan, reading=None, token=b""))
        return BlockCache(self, question, pickle.dumps, pickle.loads)


class BlockCache(msgspec.Struct):
    """One job's results, by log and block. A scan asks it which blocks it need not decode."""

    store: Cache | Memory
    #: Names the job and its parameters.
    question: object
    #: Gives None for a result that must not be kept.
    encode: Callable[[Scanned], bytes | None]
    decode: Callable[[bytes], Scanned]
    #: A log of fewer blocks is not worth keeping.
    fewest_blocks: int = 1
    _old: dict[Log, _Entries] = {}
    _new: _Entries = []

    def marked(self, log: Log) -> Iterator[Block]:
        """The log's blocks, each with the digest that it had last time."""
        blocks = list(log.blocks())
        if len(blocks) >= self.fewest_blocks:
            self._old[log] = self.store.get(self._key(log), _Entries) or []
            for block, (digest, _) in zip(blocks, self._old[log]):
                block.cached = None if block.store is log.open_rows else digest
        return iter(blocks)

    def exchange(self, log: Log, block: Block, scanned: Scanned) -> Scanned:
        """Take each block's result in order, and give it back, or the kept one if the block has not changed."""
        notes = scanned[1]
        if log not in self._old or notes.refusal or block.store is log.open_rows:
            return scanned
        if block.number == 0:
            self._new = []
        if notes.digest == block.cached:
            self._new.append(self._old[log][block.number])
            scanned = self.decode(self._new[-1][1])
        else:
            data = self.encode(scanned)
            self._new.append((notes.digest, data) if data else (None, b""))
        if block.is_last and self._new != self._old.pop(log):
            self.store.put(self._key(log), self._new)
        return scanned

    def _key(self, log: Log) -> object:
        return self.question, log.source.path, log.lane, log.renamed
