"""Which values are usable for a concept. Each function maps a column to a column, with None for the unusable."""

import json
import math
import re
import sys
from collections import defaultdict
from collections.abc import Callable, Sequence
from operator import itemgetter
from typing import Annotated, Any, TypeVar

import msgspec
from msgspec import Meta

T = TypeVar("T")
Column = list[Any]
Usable = Callable[[Column], Column]

NUMERAL = re.compile(r"\s*[+-]?(?:\d{1,40}(\.\d*)?|(\.\d+))([eE][+-]?\d+)?\s*", re.ASCII)
COLOUR_CODE = r"\x1b\[[0-9;]*m"

# Far beyond any real figure, yet small enough that no sum of them overflows.
_LARGEST = math.sqrt(sys.float_info.max)
_Name = Annotated[str, Meta(min_length=1)]
_Count = Annotated[int, Meta(ge=0, le=sys.maxsize)]


def pick(column: Sequence[T], indices: Sequence[int]) -> Sequence[T]:
    if len(indices) > 1:
        picked: Sequence[T] = itemgetter(*indices)(column)
        return picked
    return [column[index] for index in indices]


def pick_ascending(column: Sequence[T], indices: Sequence[int]) -> Sequence[T]:
    """`pick` for indices in rising order, which mostly lie side by side and then take one slice."""
    is_stretch = len(indices) > 0 and indices[-1] - indices[0] + 1 == len(indices)
    return column[indices[0] : indices[-1] + 1] if is_stretch else pick(column, indices)


def grouped(columns: Sequence[Sequence[Any]]) -> list[list[int]]:
    """The indices of the rows that agree in every column."""
    members: dict[tuple[Any, ...], list[int]] = defaultdict(list)
    for index, key in enumerate(zip(*columns)):
        members[key].append(index)
    return list(members.values())


def overlay(first: Column, second: Column) -> Column:
    """`first`, with its gaps filled from `second`."""
    return [b if a is None else a for a, b in zip(first, second)]


def number(value: object) -> int | float | None:
    """A JSON number, or one written as text."""
    if isinstance(value, str):
        match = NUMERAL.fullmatch(value)
        return None if match is None else float(value) if any(match.groups()) else int(value)
    return value if isinstance(value, (int, float)) and not isinstance(value, bool) else None


def as_text(value: object) -> str:
    """Text as it is, and anything else as JSON."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def one_line(value: object, most: int | None = None) -> str:
    """A logged value on one line; of a long one, only about the first `most` characters."""
    text = as_text(value)
    return " ".join((text if most is None else text[: 4 * most]).split())


def error_gist(error: str) -> str:
    """An error on one line, less its colours. A Python traceback keeps its point for its last line."""
    if error.startswith("Traceback (most recent call last)"):
        error = error.rstrip().rpartition("\n")[2]
    return one_line(re.sub(COLOUR_CODE, "", error[:4000]), 400)


def spelled_arguments(args: object) -> str:
    """A call's arguments on one line, as `key=value` pairs, with long values cut."""
    if not isinstance(args, dict):
        return one_line(args, 400)
    pairs = ((key, value[:400] if isinstance(value, str) else value) for key, value in list(args.items())[:20])
    return ", ".join(f"{key}={as_text([value])[1:-1]}" for key, value in pairs)


def error_text(error: object) -> str:
    """An error as a sentence, also where it was logged as `{"type": ..., "message": ...}`."""
    if isinstance(error, dict) and isinstance(error.get("message"), str):
        title = error.get("type") or error.get("name")
        return f"{title}: {error['message']}" if isinstance(title, str) else str(error["message"])
    return as_text(error)


def _usable(wanted: Any, coerce: Callable[[Any], Any]) -> Usable:
    """Keep the values of type `wanted`, and those that `coerce` can bring to it. A sound column is not copied."""
    column_type = list[wanted | None]

    def one(value: Any) -> Any:
        try:
            return msgspec.convert(coerce(value), wanted)
        except msgspec.ValidationError:
            return None

    def coerced(column: Column) -> Column:
        try:
            converted: Column = msgspec.convert(list(map(coerce, column)), column_type)
        except msgspec.ValidationError:
            return [None if value is None else one(value) for value in column]
        return converted

    def usable(column: Column) -> Column:
        try:
            msgspec.convert(column, column_type)
        except msgspec.ValidationError:
            return coerced(column)
        return column

    return usable


def _whole(value: object) -> object:
    parsed = number(value)
    return int(parsed) if isinstance(parsed, float) and parsed.is_integer() else parsed


names = _usable(_Name, lambda value: value)
identifiers = _usable(_Name, lambda value: str(value) if type(value) is int else value)
amounts = _usable(Annotated[float, Meta(ge=0, le=_LARGEST)], number)
durations = _usable(_Count | Annotated[float, Meta(ge=0, le=_LARGEST)], number)
counts = _usable(_Count, _whole)


def anything(column: Column) -> Column:
    return column


def truthy(column: Column) -> Column:
    return [value or None for value in column]
