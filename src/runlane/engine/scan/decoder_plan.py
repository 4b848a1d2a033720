"""Decoding only the keys that a job reads, without ever guessing which keys a file has.

A field costs time even in rows that lack it, and a job may read thirty aliases. So a decoder is fitted to the keys seen
so far, and built to fail on any row that would prove it wrong. That row's keys are then learned, and it is rebuilt.
"""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any, Literal

import msgspec

_MOST_KEYS = 256
_MOST_MEMBERS = 24
_SHORT_BYTES = 24
_UNNAMEABLE = re.compile(r'["\\\x00-\x1f]')  # msgspec cannot name a field so
_WORD = re.compile(rb'"([ !#-\[\]-~]{0,60})"')
_KEYS = msgspec.json.Decoder(dict[str, msgspec.Raw])
_NULL = msgspec.Raw(b"null")
_NO_VALUE = "\0no value fits"

Keys = tuple[str, ...]
Lists = tuple[tuple[str, Keys], ...]


class Layout:
    """A decoder that gives `decoded` keys as values, `nested` ones as records, and its other `keys` as bytes.

    It refuses a row with an `absent` key, with a value that is not among its key's `choices` or, if `closed`, with any
    key that it does not know.
    """

    def __init__(self, keys: Keys, decoded: Keys, choices: Lists, nested: Lists, absent: Keys, closed: bool) -> None:
        self.decoded, self.absent, self.closed = decoded, absent, closed
        self.attributes = _attributes((*keys, *absent))
        #: For each nested key, the attribute path of each of its members.
        self.members = {key: _attributes(members, f"{self.attributes[key]}.") for key, members in nested}
        types: dict[str, tuple[Any, Any]] = dict.fromkeys(keys, (msgspec.Raw, _NULL))
        types |= dict.fromkeys(decoded, (Any, None)) | dict.fromkeys(absent, (Literal[_NO_VALUE], None))
        # Rows then share one string for each choice, which is neither allocated nor hashed again.
        types |= {key: (Literal[(None, *values)], None) for key, values in choices}
        for key, members in nested:
            record = _record(dict.fromkeys(members, (Any, None)), closed=True)
            types[key] = record, record()
        self.decode = msgspec.json.Decoder(_record(types, closed)).decode


def _attributes(keys: Iterable[str], prefix: str = "") -> dict[str, str]:
    return {key: f"{prefix}f{index}" for index, key in enumerate(keys)}


def _record(types: dict[str, tuple[Any, Any]], closed: bool) -> Any:
    names = {attribute: key for key, attribute in _attributes(types).items()}
    fields = [(attribute, *types[key]) for attribute, key in names.items()]
    return msgspec.defstruct("Record", fields, rename=names, forbid_unknown_fields=closed, frozen=True, gc=False)


_layout = lru_cache(maxsize=256)(Layout)


class Plan:
    """What one job has learned: the keys that it reads, and the keys that the current file has."""

    def __init__(self) -> None:
        self._asked: set[str] = set()
        self._entered: set[str] = set()
        self._held: set[str] = set()
        #: Each key, and whether its first value was so short that decoding it costs less than holding its bytes.
        self._present: dict[str, bool] = {}
        #: The keys inside each entered key; None once that has held something other than a small object.
        self._members: dict[str, dict[str, None] | None] = {}
        #: The words that each asked key has held; None once that was anything else, or too many.
        self._choices: dict[str, set[str] | None] = {}
        self._closable = True
        self._file: str | None = None

    def begin(self, file: str, sample: Sequence[bytes]) -> None:
        """Forget the keys of the file before, unless this one begins as if it were of the same sort."""
        if file == self._file:
            return
        self._file = file
        if not (sample and self._closable and (keys := _keys(sample[0])) and keys.keys() <= self._present.keys()):
            self._present, self._members, self._closable = {}, {}, True
            self.learn(sample)

    def ask(self, key: str) -> bool:
        """Note that the job reads `key`. False if no decoder could give it."""
        if key not in self._asked and not _UNNAMEABLE.search(key) and key.encode(errors="ignore").decode() == key:
            self._asked.add(key)
        return key in self._asked

    def enter(self, key: str) -> None:
        """Note that the job reads keys inside `key`."""
        self._entered.add(key)

    def hold(self, key: str) -> None:
        """Note that the job wants the bytes of `key`, to decode few of them."""
        self._held.add(key)

    def learn(self, lines: Iterable[bytes]) -> None:
        for line in lines:
            for key, value in (_keys(line) or {}).items():
                if key in self._entered:
                    self._learn_members(key, _keys(value))
                if key in self._asked and self._choices.get(key, ()) is not None:
                    self._learn_choice(key, value)
                if key in self._present:
                    continue
                if (
                    key in self._asked
                    or key in self._entered
                    or key in self._held
                    or _has_room(self._present, key, _MOST_KEYS)
                ):
                    self._present[key] = len(value) <= _SHORT_BYTES
                else:
                    self._closable = False

    def layout(self, complete: bool = False) -> Layout:
        """The cheapest layout for the job; if `complete`, one that can give any key, where there is such a one."""
        wanted = self._asked | self._entered | self._held
        read = tuple(key for key in self._present if key in wanted)
        members = {key: self._members.get(key, {}) for key in read if key in self._entered - self._asked}
        nested = tuple((key, tuple(keys)) for key, keys in members.items() if keys is not None)
        decoded = tuple(key for key in read if key in self._asked or members.get(key, {}) is None)
        words = {key: self._choices.get(key, ()) for key in decoded if key in self._asked}
        choices = tuple((key, tuple(sorted(values))) for key, values in words.items() if values is not None)
        absent = tuple(sorted(wanted.difference(read)))
        # Measured: holding a key's bytes costs about twice as much as watching for a key that never comes.
        if self._closable and (complete or not wanted or len(absent) > 2 * (len(self._present) - len(read))):
            short = tuple(key for key, is_short in self._present.items() if is_short and key not in wanted)
            return _layout(tuple(self._present), decoded + short, choices, nested, (), True)
        return _layout(read, decoded, choices, nested, absent, False)

    def _learn_choice(self, key: str, value: msgspec.Raw) -> None:
        if (choices := self._choices.setdefault(key, set())) is not None and value != _NULL:
            word = _WORD.fullmatch(value)  # type: ignore[call-overload,unused-ignore]
            self._choices[key] = choices | {word[1].decode()} if word and len(choices) < _MOST_MEMBERS else None

    def _learn_members(self, key: str, found: Iterable[str] | None) -> None:
        members = self._members.setdefault(key, {})
        if members is None or found is None:
            self._members[key] = None
            return
        for member in found:
            if member not in members and not _has_room(members, member, _MOST_MEMBERS):
                self._members[key] = None
                return
            members[member] = None


def _keys(text: bytes | msgspec.Raw) -> dict[str, msgspec.Raw] | None:
    try:
        return _KEYS.decode(text)
    except (ValueError, RecursionError):
        return None


def _has_room(keys: dict[str, Any], key: str, most: int) -> bool:
    return len(keys) < most and not _UNNAMEABLE.search(key)
