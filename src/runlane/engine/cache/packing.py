"""Values as the bytes that the index keeps, and the test that keeps secrets and sentences out of it."""

import re
from array import array
from collections.abc import Collection, Sequence
from functools import cache
from itertools import chain
from typing import TYPE_CHECKING, Any

import msgspec

# For the fields of a kept value. msgspec has no such types, and gives an `Any` field whatever was put in it.
if TYPE_CHECKING:
    from runlane.secrets.masker import Masker

    Ints = array[int]
    Numbers = array[Any]
    #: A range or a list.
    Places = Sequence[int]
else:
    Ints = Numbers = Places = Any

_RANGE = 0
#: No name has a line break, a quoted value or four words. A log message or an SQL statement in its place may.
_SENTENCE = re.compile(r"""[\n"]|[ =(]'| \S+ +\S+ +\S""")
#: Nor has it the query of an address, or a long run of a script that puts no spaces between words.
#: Compiling this takes a millisecond, which is put off until some text calls for it.
_UNSPACED_TEXT = r"\?\w+=|[\u0e00-\u109f\u1780-\u17ff\u3000-\u9fff\uff00-\uffef]{9}"


def pack(value: object) -> bytes | None:
    """`value` as bytes, or None if it holds a number too large for them or text that is not Unicode."""
    try:
        return msgspec.msgpack.encode(value, enc_hook=_extension)
    except (OverflowError, ValueError):
        return None


def unpack(data: bytes, value_type: Any) -> Any:
    return _decoder(value_type).decode(data)


def texts_in(data: bytes) -> set[str]:
    """Every string in a packed value."""
    found: set[str] = set()
    values = [msgspec.msgpack.decode(data)]
    for value in values:  # which grows by the members of each
        kind = type(value)
        if kind is str:
            found.add(value)
        elif kind is list or kind is tuple:
            values += value
        elif kind is dict:
            values += (*value, *value.values())
    return found


def has_secret(texts: Collection[str]) -> bool:
    # A block's ids are there more than once, in strings that have a tab after each.
    pieces = dict.fromkeys(chain.from_iterable(text.split("\t") if text.endswith("\t") else [text] for text in texts))
    return bool(texts) and not _masker().is_clean("\n".join(pieces))


def has_sentence(texts: Collection[str]) -> bool:
    spaced = (text for text in texts if " " in text or "\n" in text or '"' in text)
    unspaced = (text for text in texts if "?" in text or not text.isascii())
    return any(map(_SENTENCE.search, spaced)) or any(re.search(_UNSPACED_TEXT, text) for text in unspaced)


@cache
def _masker() -> "Masker":
    from runlane.secrets.masker import Masker

    return Masker()


@cache
def _decoder(value_type: Any) -> "msgspec.msgpack.Decoder[Any]":
    return msgspec.msgpack.Decoder(value_type, ext_hook=_from_extension)


def _extension(value: object) -> msgspec.msgpack.Ext:
    if isinstance(value, range):
        return msgspec.msgpack.Ext(_RANGE, array("q", (value.start, value.stop, value.step)).tobytes())
    if isinstance(value, array):
        return msgspec.msgpack.Ext(ord(value.typecode), value.tobytes())
    raise TypeError(f"the index cannot keep a {type(value).__name__}")


def _from_extension(code: int, data: memoryview) -> object:
    numbers = array("q" if code == _RANGE else chr(code))
    numbers.frombytes(data)
    return range(*numbers) if code == _RANGE else numbers
