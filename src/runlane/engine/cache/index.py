"""What is known of some logs from earlier questions, and whether it still holds."""

import os
import time
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from runlane.engine.cache.packing import has_secret, has_sentence, pack, texts_in, unpack
from runlane.engine.cache.store import Cache, Memory
from runlane.engine.scan.blocks import Log, digest
from runlane.model.prices import LOOKED_UP, Listed, Service

R = TypeVar("R")

#: A file that changed this recently could change again within one tick of a coarse file system's clock.
SETTLED_NS = 2 * 10**9

_Prices = dict[tuple[str, Service], Listed]


class Index:
    """Values that hold no logged text, by key and version. Both are any values with a lasting `repr`.

    A key holds one version at a time. Of both only digests are kept, so they may hold text.
    """

    def __init__(self, store: Cache | Memory) -> None:
        self.store = store
        self._settled_before = time.time_ns() - SETTLED_NS
        self._prices: _Prices = self.recall("prices", _Prices) or {}
        LOOKED_UP.update(self._prices)

    def recall(self, key: object, value_type: Any, version: object = None) -> Any:
        """The value that was remembered for a key and a version, or None."""
        data = self.store.get(("value", key), digest(ascii(version).encode()))
        return None if data is None else unpack(data, value_type)

    def remember(self, key: object, value: object, version: object = None) -> None:
        """Keep a value in place of any other under its key, unless it holds a secret."""
        if (data := pack(value)) is not None and not has_secret(texts_in(data)):
            self.store.put(("value", key), digest(ascii(version).encode()), data)

    def remembered(self, key: object, value_type: Any, compute: Callable[[], R], version: object = None) -> R:
        found: tuple[R] | None = self.recall(key, tuple[value_type], version)
        if found is None:
            self.remember(key, found := (compute(),), version)
        return found[0]

    def facts(
        self,
        logs: Sequence[Log],
        name: object,
        value_type: Any,
        look: Callable[[Sequence[Log]], list[R]],
        extra: object,
    ) -> list[R]:
        """For each log, what `look` gives, which is called only with those that changed, or if `extra` did.

        Nothing is remembered of a log whose version it would take a whole read to know.
        """
        versions = {log: (own, log.open_rows, extra) for log in logs if (own := log.content.version())}
        found = {log: self.recall((name, log.source.path), tuple[value_type], each) for log, each in versions.items()}
        new = [log for log in logs if found.get(log) is None]
        for log, value in zip(new, look(new) if new else ()):
            found[log] = (value,)
            if log in versions:
                self.remember((name, log.source.path), (value,), versions[log])
        return [found[log][0] for log in logs]

    def is_settled(self, stamp: tuple[int, int] | None) -> bool:
        """Whether any later change of a file would show in its times. Only on Windows can a program set both."""
        return stamp is not None and stamp[1] <= self._settled_before and os.name == "posix"

    def digests(self, log: Log) -> Sequence[bytes]:
        """The digest of each block of a log's content. A file that has changed is hashed from its start."""
        content = log.content
        if content.digests is None and content.state:
            content.digests = self.recall(("digests", log.source.path), list[bytes], content.state)
        if content.digests is None:
            self.note_digests(log, content.block_digests())
        return content.digests or ()

    def note_digests(self, log: Log, digests: list[bytes]) -> None:
        log.content.digests = digests
        if log.content.state:
            self.remember(("digests", log.source.path), digests, log.content.state)

    def note_prices(self, listed: _Prices) -> None:
        """Keep what a worker looked up, which also spares this process the price list's 25 MB."""
        LOOKED_UP.update(listed)
        if new := [key for key in listed.keys() - self._prices.keys() if _are_names([key[0], *filter(None, key[1])])]:
            self._prices |= {key: listed[key] for key in new}
            self.remember("prices", self._prices)


def _are_names(texts: list[str]) -> bool:
    return not (has_sentence(texts) or has_secret(texts))
