"""Jobs whose results the index keeps, and what a worker does to make such a result."""

import re
from collections.abc import Callable, Sequence
from enum import Enum, auto
from itertools import compress
from operator import not_
from typing import Any, Generic, TypeVar

import msgspec

from runlane.engine.cache.outlines import BlockTimes, Names, names_in, span_of
from runlane.engine.cache.packing import has_secret, has_sentence, pack, texts_in, unpack
from runlane.engine.scan.blocks import digest
from runlane.model.event import Rows
from runlane.model.prices import LOOKED_UP, Listed, Service

R = TypeVar("R")

#: A name as programs spell theirs, or ids with tabs between.
_PLAIN_WORDS = re.compile(r"[\w.:\t-]*", re.ASCII)


class Part(msgspec.Struct, Generic[R], frozen=True):
    """A job whose result for a block holds no logged text, and may be kept."""

    #: Tells this job, with its parameters, from every other. Any value with a lasting `repr`.
    name: object
    job: Callable[[Any], R]
    #: What msgspec decodes a result as. None for a result that is pickled, which only a watch's memory may hold.
    result_type: Any
    #: Give the job the rows that hold nothing but a writer's mark too. Such a part is not filled with others.
    every_row: bool = False

    def packed(self, result: R) -> bytes | None:
        if self.result_type is None:
            import pickle

            return pickle.dumps(result)
        return pack(result)

    def unpacked(self, data: bytes) -> R:
        result: R
        if self.result_type is None:
            import pickle

            result = pickle.loads(data)
        else:
            result = unpack(data, self.result_type)
        return result


NAMES = Part("names", names_in, Names)
SPAN = Part("span", span_of, BlockTimes)


class Outlines(Enum):
    """When a block is outlined along with other parts. Its span is, only if those have parsed its times."""

    NONE = auto()
    #: If the other parts have read its sessions. A plain log is searched quickly enough without.
    IF_CHEAP = auto()
    ALWAYS = auto()


class Made(msgspec.Struct):
    """What some parts made of one block."""

    #: Of the bytes that were read, which are not the ones that were expected if the log was rewritten meanwhile.
    digest: bytes
    #: Each part's name, and its result as bytes, or None if that must not be kept.
    packed: list[tuple[object, bytes | None]]
    #: The first part's result, if that is not among `packed`.
    unpacked: Any
    #: The list prices that the worker knows by now.
    listed: dict[tuple[str, Service], Listed]


def make(parts: Sequence[Part[Any]], outlines: Outlines, rows: Rows) -> Made:
    results = [part.job(rows) for part in parts]
    unnoticed = rows.unnoticed()
    packed = _keepable(parts, results, unnoticed)
    if _is_priced_today(unnoticed):
        packed = [(name, None) for name, _ in packed]
    wanted: list[Part[Any]] = []
    if outlines is Outlines.ALWAYS or (outlines is Outlines.IF_CHEAP and "session" in vars(rows)):
        wanted = [NAMES, SPAN] if "time_ns" in vars(rows) else [NAMES]
    for part in (each for each in wanted if each not in parts):
        packed += _keepable([part], [part.job(rows)], unnoticed)
    unpacked = results[0] if packed[0][1] is None else None
    return Made(digest(rows.origin.data), packed, unpacked, LOOKED_UP.copy())


def _keepable(parts: Sequence[Part[Any]], results: Sequence[Any], rows: Rows) -> list[tuple[object, bytes | None]]:
    """As in `Made.packed`. The parts of one scan hold much the same names, so those are judged together."""
    packed = [part.packed(result) for part, result in zip(parts, results)]
    texts = set().union(*(texts_in(data) for part, data in zip(parts, packed) if data and part.result_type))
    # A lane may be named after its file, in as many words as the user likes.
    names = texts - {rows.origin.lane}
    holds_text = has_sentence(names) or _has_message(names, rows) or has_secret(texts)
    return [(part.name, None if holds_text else data) for part, data in zip(parts, packed)]


def _has_message(names: set[str], rows: Rows) -> bool:
    """Whether a name that is more than one plain word is a log message too, as structlog's `event` is."""
    if not (phrases := {name for name in names if not _PLAIN_WORDS.fullmatch(name)}):
        return False
    return any(type(text) is str and text in phrases for text in (*rows.field("event"), *rows.text))


def _is_priced_today(rows: Rows) -> bool:
    if (rows.input_tokens is rows.nothing and rows.output_tokens is rows.nothing) or all(rows.time_ns):
        return False
    return any(compress(rows.estimated_usd, map(not_, rows.time_ns)))
