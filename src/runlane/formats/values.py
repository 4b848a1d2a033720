"""Typed reads of JSON that may hold anything. A value of the wrong type reads as absent."""

from typing import Any

import msgspec
from ciso8601 import parse_datetime

from runlane.model.values import number

Record = dict[str, Any]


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


def parsed(value: Any) -> Any:
    """The object or list that a string spells in JSON; any other value as it is."""
    if isinstance(value, str) and value.lstrip().startswith(("{", "[")):
        try:
            return msgspec.json.decode(value)
        except (ValueError, RecursionError):
            pass
    return value


def text_of(content: object) -> str | None:
    """The words of a message, given as a string or as a list of parts."""
    if isinstance(content, list):
        parts = (part.get("text") if isinstance(part, dict) else part for part in content)
        content = "\n".join(part for part in parts if isinstance(part, str) and part)
    return string(content)


def error_message(error: object) -> str | None:
    """An error as one string, given as text or as an object with a message and perhaps a type."""
    if not isinstance(error, dict):
        return string(error)
    parts = string(first(error, "name", "type")), string(error.get("message"))
    return ": ".join(filter(None, parts)) or (str(error) if error else None)


def instant(time: object) -> str | float | None:
    """A value that could be a time."""
    return string(time) or non_negative(time)


def elapsed_ms(start: Any, end: Any) -> float | None:
    """Milliseconds from one time to another, unless either is unknown or the clock went back."""
    try:
        elapsed = (parse_datetime(end) - parse_datetime(start)).total_seconds()
    except (TypeError, ValueError):
        began, ended = _seconds(start), _seconds(end)
        if began is None or ended is None:
            return None
        elapsed = ended - began
    return round(elapsed * 1e6) / 1000 if elapsed >= 0 else None


def _seconds(time: object) -> float | None:
    """Epoch seconds, from a number in any unit or from ISO text that has a zone."""
    amount = non_negative(time)
    if amount is None and isinstance(time, str):
        try:
            moment = parse_datetime(time)
        except ValueError:
            return None
        return moment.timestamp() if moment.tzinfo else None
    while amount is not None and amount >= 1e12:
        amount /= 1000
    return amount
