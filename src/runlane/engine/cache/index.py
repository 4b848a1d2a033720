"""What is known of some logs from earlier questions, and whether it still holds."""

import os
import time
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from runlane.engine.cache.packing import has_secret, pack, texts_in, unpack
from runlane.engine.cache.parts import Made, Part
from runlane.engine.cache.store import Cache, Memory
from runlane.engine.scan.blocks import Block, Log, digest
from runlane.engine.scan.scan import BlockNotes, Scanned
from runlane.model.errors import RunlaneError
from runlane.sources.find import Source
from runlane.sources.urls import is_url

R = TypeVar("R")

#: A file that changed this recently could change again within one tick of a coarse file system's clock.
SETTLED_NS = 2 * 10**9

_Entry = tuple[BlockNotes, bytes]


class Index:
    """Keeps each block's results under the digest of its bytes, and those digests under the state of their file."""

    def __init__(self, store: Cache | Memory) -> None:
        self.store = store
        self._settled_before = time.time_ns() - SETTLED_NS

    def state(self, source: Source) -> bytes | None:
        """Changes whenever a file does. None if that cannot be told without reading the file.

        It rests on the file's change time, which no program can set, except on Windows.
        """
        if source.stamp is None or source.stamp[1] > self._settled_before or os.name != "posix":
            return None
        return ascii((source.identity, source.size, source.stamp)).encode()

    def digests(self, log: Log) -> Sequence[bytes]:
        """The digest of each block of a log's content."""
        if log.content.digests is None:
            state = self._content_state(log)
            if state and (data := self.store.get(_digests_key(log), state)):
                log.content.digests = unpack(data, list[bytes])
            else:
                self.note_digests(log, [_digest_of(block) for block in log.blocks() if not log.is_open(block)])
        return log.content.digests or ()

    def note_digests(self, log: Log, digests: list[bytes]) -> None:
        log.content.digests = digests
        if (state := self._content_state(log)) and (data := pack(digests)):
            self.store.put(_digests_key(log), state, data)

    def holds_some(self, part: Part[Any], log: Log) -> bool:
        return bool(self.store.versions(_part_key(part, log)))

    def held_blocks(self, part: Part[Any], log: Log) -> set[int]:
        """The numbers of the blocks that are as they were when `part` was kept for them."""
        if not (versions := self.store.versions(_part_key(part, log))):
            return set()
        return {number for number, now in enumerate(self.digests(log)) if versions.get(number) == now}

    def fetch(self, part: Part[Any], log: Log, number: int) -> Scanned | None:
        """What is kept for one of the `held_blocks`, unless that has been lost since."""
        data = self.store.get(_part_key(part, log), self.digests(log)[number], number)
        if data is None:
            return None
        notes, result = unpack(data, _Entry)
        return part.unpacked(result), notes

    def keep(self, parts: Sequence[Part[Any]], log: Log, block: Block, made: Made, notes: BlockNotes) -> None:
        # A note of an unusable value quotes it.
        quotes_row = notes.flaws.keys() - {"damage"} and isinstance(self.store, Cache)
        if log.is_open(block) or is_url(block.store) or quotes_row:
            return
        for part, result in zip(parts, made.packed):
            if result is not None and (data := pack((notes, result))):
                self.store.put(_part_key(part, log), made.digest, data, block.number)

    def remembered(self, key: object, value_type: Any, compute: Callable[[], R], version: object = None) -> R:
        """What `compute` gives, or gave for the same key and version. A key holds one version at a time."""
        place = ("remembered", key), digest(ascii(version).encode())
        if (data := self.store.get(*place)) is not None:
            kept: R = unpack(data, value_type)
            return kept
        value = compute()
        if (data := pack(value)) is not None and not has_secret(texts_in(data)):
            self.store.put(*place, data)
        return value

    def _content_state(self, log: Log) -> bytes | None:
        is_the_file = log.content.store == log.source.path and log.content.size == log.source.size
        return self.state(log.source) if is_the_file else None


def _digests_key(log: Log) -> object:
    return "digests", log.source.path


def _part_key(part: Part[Any], log: Log) -> object:
    return "part", part.name, log.source.path, log.lane, log.renamed


def _digest_of(block: Block) -> bytes:
    try:
        return digest(block.read()[1])
    except RunlaneError:
        return os.urandom(16)  # the scan says what is wrong, and where
