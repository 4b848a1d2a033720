"""Decoding only the keys that a job reads, without ever guessing which keys a file has.

A field costs time even in rows that lack it, and a job may read thirty aliases. So a decoder is fitted to the keys seen
so far, and built to fail on any row that would prove it wrong. That row's keys are then learned, and it is rebuilt.
"""

import re
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from typing import Any, Literal

import msgspec

_MOST_KEYS = 256
_UNNAMEABLE = re.compile(r'["\\\x00-\x1f\ud800-\udfff]')  # msgspec cannot name a field so
_KEYS = msgspec.json.Decoder(dict[str, msgspec.Raw])
_NULL = msgspec.Raw(b"null")
_NO_VALUE = Literal["\0no value fits"]


class Layout:
    """A decoder that gives `decoded` keys as values and `deferred` ones as bytes.

    It refuses a row with an `absent` key or, if `closed`, with any key that it does not know.
    """

    def __init__(self, keys: tuple[str, ...], decoded: frozenset[str], absent: frozenset[str], closed: bool) -> None:
        self.decoded, self.absent, self.closed = decoded, absent, closed
        self.attributes = {key: f"f{index}" for index, key in enumerate([*keys, *sorted(absent)])}
        fields = [
            (attribute, Any, None)
            if key in decoded
            else (attribute, _NO_VALUE if key in absent else msgspec.Raw, _NULL)
            for key, attribute in self.attributes.items()
        ]
        names = {attribute: key for key, attribute in self.attributes.items()}
        record = msgspec.defstruct("Record", fields, rename=names, forbid_unknown_fields=closed, gc=False)
        self.decode = msgspec.json.Decoder(record).decode


_layout = lru_cache(maxsize=256)(Layout)


class Plan:
    """What one job has learned: the keys that it reads, and the keys that the current file has."""

    def __init__(self) -> None:
        self.asked: set[str] = set()
        self._present: dict[str, None] = {}
        self._closable = True
        self._file: str | None = None

    def begin(self, file: str, sample: Iterable[bytes]) -> None:
        if file != self._file:
            self._file, self._present, self._closable = file, {}, True
            self.learn(sample)

    def ask(self, key: str) -> bool:
        """Note that the job reads `key`. False if no decoder could give it."""
        if key not in self.asked and not _UNNAMEABLE.search(key):
            self.asked.add(key)
        return key in self.asked

    def learn(self, lines: Iterable[bytes]) -> None:
        for line in lines:
            with suppress(ValueError, RecursionError):
                for key in _KEYS.decode(line):
                    if key in self._present:
                        continue
                    if key in self.asked or (len(self._present) < _MOST_KEYS and not _UNNAMEABLE.search(key)):
                        self._present[key] = None
                    else:
                        self._closable = False

    def layout(self, complete: bool = False) -> Layout:
        """The cheapest layout for the job; if `complete`, one that can give any key, where there is such a one."""
        decoded = frozenset(self.asked.intersection(self._present))
        absent = frozenset(self.asked - decoded)
        # Measured: holding a key's bytes costs about twice as much as watching for a key that never comes.
        if self._closable and (complete or not self.asked or len(absent) > 2 * (len(self._present) - len(decoded))):
            return _layout(tuple(self._present), decoded, frozenset(), True)
        return _layout(tuple(key for key in self._present if key in decoded), decoded, absent, False)
