"""Jobs whose results the index keeps, and what a worker does to make such a result."""

from collections.abc import Callable, Sequence
from itertools import compress
from operator import not_
from typing import Any, Generic, TypeVar

import msgspec

from runlane.engine.cache.packing import has_secret, has_sentence, pack, texts_in, unpack
from runlane.engine.scan.blocks import digest
from runlane.model.event import Rows

R = TypeVar("R")


class Part(msgspec.Struct, Generic[R], frozen=True):
    """A job whose result for a block holds no logged text, and may be kept."""

    #: Tells this job, with its parameters, from every other. Any value with a lasting `repr`.
    name: object
    job: Callable[[Any], R]
    #: What msgspec decodes a result as. None for a result that is pickled, which only a watch's memory may hold.
    result_type: Any

    def packed(self, result: R, rows: Rows) -> bytes | None:
        """The result for `rows` as bytes, or None if it must not be kept."""
        if self.result_type is None:
            import pickle

            return pickle.dumps(result)
        if (data := pack(result)) is None:
            return None
        texts = texts_in(data)
        # A lane may be named after its file, in as many words as the user likes.
        return None if has_sentence(texts - {rows.origin.lane}) or has_secret(texts) else data

    def unpacked(self, data: bytes) -> R:
        import pickle

        result: R = pickle.loads(data) if self.result_type is None else unpack(data, self.result_type)
        return result


class Made(msgspec.Struct):
    """What some parts made of one block."""

    #: Of the bytes that were read, which are not the ones that were expected if the log was rewritten meanwhile.
    digest: bytes
    #: For each part, its result as bytes, or None if that must not be kept.
    packed: list[bytes | None]
    #: The first part's result, if that is not among `packed`.
    unpacked: Any
    #: Some call with no time was estimated at today's prices.
    is_priced_today: bool


def make(parts: Sequence[Part[Any]], rows: Rows) -> Made:
    results = [part.job(rows) for part in parts]
    is_priced_today = _is_priced_today(rows)
    packed = [None if is_priced_today else part.packed(result, rows) for part, result in zip(parts, results)]
    return Made(digest(rows.origin.data), packed, results[0] if packed[0] is None else None, is_priced_today)


def _is_priced_today(rows: Rows) -> bool:
    if (rows.input_tokens is rows.nothing and rows.output_tokens is rows.nothing) or all(rows.time_ns):
        return False
    return any(compress(rows.estimated_usd, map(not_, rows.time_ns)))
