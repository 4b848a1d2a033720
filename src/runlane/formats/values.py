"""Text, errors and times in another tool's records, beside the typed reads that every translator needs."""

from typing import Any

from ciso8601 import parse_datetime

from runlane.messages.content import text_of
from runlane.model.loose import Record, count, first, identifier, mapping, non_negative, objects, parsed, string

__all__ = ["Record", "count", "first", "identifier", "mapping", "non_negative", "objects", "parsed", "string"]
__all__ += ["elapsed_ms", "error_message", "instant", "text_of"]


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
