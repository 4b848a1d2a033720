"""Typed reads of JSON that may hold anything. A value of the wrong type reads as absent."""

from collections.abc import Callable
from typing import Any

import msgspec

from runlane.model import jsontext
from runlane.model.values import number

Record = dict[str, Any]

#: Stands for the levels that a row may have above a value.
_AROUND = b"[" * 50


def mapping(value: object, *keys: str) -> Record:
    """The object at the end of a path of keys, or an empty one."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, dict) else {}


def objects(value: object) -> list[Record]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def string(value: object) -> str | None:
    return value if isinstance(value, str) and value else None


def identifier(value: object) -> str | None:
    return str(value) if type(value) is int else string(value)


def non_negative(value: object) -> float | None:
    """A finite amount that is not negative, also where it is written as text."""
    amount = number(value)
    return amount if amount is not None and 0 <= amount < 1e20 else None


def count(value: object) -> int | None:
    amount = non_negative(value)
    return None if amount is None else int(amount)


def first(record: Record, *keys: str) -> Any:
    """The value of the first of these keys that has one."""
    for key in keys:
        if (value := record.get(key)) is not None:
            return value
    return None


def _exact_float(text: str) -> float:
    if repr(value := float(text)) != text:
        raise ValueError(text)
    return value


_EXACT = msgspec.json.Decoder(float_hook=_exact_float)


def parsed_exactly(value: Any) -> Any:
    """As `parsed`, but a text stays one if a number in it would be respelled, as 3.10 would be."""
    return parsed(value, _EXACT.decode)


def parsed(value: Any, decode: Callable[[str], Any] = msgspec.json.decode) -> Any:
    """The object or list that a string spells in JSON; any other value as it is."""
    if isinstance(value, str) and value.lstrip().startswith(("{", "[")):
        try:
            # As a value it would make its row too deep to read, and its whole file with that.
            is_too_deep = len(value) > jsontext.NESTING_LIMIT and jsontext.is_too_deep(_AROUND + value.encode())
            return value if is_too_deep else decode(value)
        except (ValueError, RecursionError):
            pass
    return value
