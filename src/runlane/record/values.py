"""Turns any Python value into plain JSON data, without ever raising."""

import math
import os
from collections import ChainMap, OrderedDict, deque
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import date, time
from decimal import Decimal
from enum import Enum
from typing import Any
from uuid import UUID

import msgspec

MAX_DEPTH = 100
MAX_ITEMS = 2_000_000  # shared references can make a small object unfold without end
MAX_ARGUMENT_ITEMS = 100_000  # a decorated call's arguments are read though nobody asked for them to be logged
MAX_CHARACTERS = 32 * 2**20  # even with every character escaped, the row stays within what readers accept
_MAX_INT_BITS = 14_000  # Python refuses to print more than 4,300 digits
_SDKS = ("openai.", "anthropic.", "google.genai.")
#: The libraries whose arrays and mappings hold their content in memory. Any other may compute or fetch it when read.
_EAGER_ARRAYS = frozenset(("numpy", "pandas", "polars", "pyarrow", "torch"))
_EAGER_MAPPINGS = frozenset(
    {
        "builtins",
        "collections",
        "os",
        "frozendict",
        "httpx",
        "httpx2",
        "multidict",
        "requests",
        "sqlalchemy",
        "starlette",
    }
)


class Copier:
    """Copies values. `exact` stays true while JSON holds all of them as they are, types included.

    `describe` gives the stand-in for an object that has no plainer form.
    """

    def __init__(self, max_items: int = MAX_ITEMS, describe: Callable[[Any], Any] = repr) -> None:
        self.exact = True
        self._describe = describe
        self._described: dict[int, tuple[Any, Any]] = {}  # each object is kept, so that no other gets its id
        self._inside: set[int] = set()
        self._items_left = max_items
        self._characters_left = MAX_CHARACTERS

    def copy(self, value: Any) -> Any:
        kind = type(value)
        if kind is str:
            return self._text(value)
        if value is None or kind is bool or (kind is float and math.isfinite(value)):
            return value
        if kind is int and value.bit_length() < _MAX_INT_BITS:
            return value
        if id(value) in self._inside:
            return self._stand_in("<cycle>")
        if len(self._inside) >= MAX_DEPTH:
            return self._stand_in("<too deep>")
        self._inside.add(id(value))
        try:
            if kind is dict:
                return self._mapping(value)
            if kind is list:
                return self._sequence(value)
            self.exact = False
            if issubclass(kind, (tuple, set, frozenset, deque)) and len(value) > self._items_left:
                return f"<{len(value)} items>"
            if issubclass(kind, (set, frozenset)):
                return sorted(self._sequence(list(value)), key=repr)
            simpler = _simpler(value)
            return self.copy(self._description(value) if simpler is value else simpler)
        except Exception:
            return self._stand_in(f"<unprintable {kind.__name__}>")
        finally:
            self._inside.discard(id(value))

    def _description(self, value: Any) -> Any:
        if id(value) not in self._described:
            self._described[id(value)] = value, self._describe(value)
        return self._described[id(value)][1]

    def _text(self, text: str) -> str:
        if len(text) > self._characters_left:
            kept = max(self._characters_left, 100)
            text = self._stand_in(f"{text[:kept]}<{len(text) - kept} more characters>") if len(text) > kept else text
        self._characters_left -= len(text)
        if not text.isascii():
            try:
                text.encode()
            except UnicodeEncodeError:
                return self._stand_in(text.encode(errors="backslashreplace").decode())
        return text

    def _has_room_for(self, count: int) -> bool:
        if count > self._items_left or self._characters_left < -MAX_CHARACTERS // 8:
            return False
        self._items_left -= count
        return True

    def _sequence(self, items: list[Any]) -> Any:
        if not self._has_room_for(len(items)):
            return self._stand_in(f"<{len(items)} items>")
        return [self.copy(item) for item in items.copy()]

    def _mapping(self, mapping: dict[Any, Any]) -> Any:
        if not self._has_room_for(len(mapping)):
            return self._stand_in(f"<{len(mapping)} items>")
        copied = {}
        for key, item in mapping.copy().items():
            name = self.copy(key)
            if type(name) is not str:
                name = self._stand_in(msgspec.json.encode(name).decode())
            while name in copied:
                name += "'"  # 1 and "1" are two keys
            copied[name] = self.copy(item)
        return copied

    def _stand_in(self, text: str) -> str:
        self.exact = False
        return text


def plain(value: Any) -> Any:
    return Copier().copy(value)


def as_name(value: object) -> str:
    return str(plain(value))


def declared_fields(value: Any) -> dict[str, Any] | None:
    """The fields of a dataclass, attrs class, msgspec struct or pydantic model."""
    kind = type(value)
    if hasattr(kind, "__dataclass_fields__"):
        from dataclasses import fields

        return {field.name: getattr(value, field.name) for field in fields(value)}
    if hasattr(kind, "__struct_fields__"):
        return msgspec.structs.asdict(value)
    if hasattr(kind, "__attrs_attrs__"):
        return {field.name: getattr(value, field.name) for field in kind.__attrs_attrs__}
    if hasattr(kind, "model_fields") and hasattr(kind, "model_dump"):
        return dict(value)
    return None


def is_lazy(kind: Any) -> bool:
    """Whether a class is an array or a mapping that may have to compute or fetch its content."""
    if hasattr(kind, "__array__"):
        return kind.__name__ == "memmap" or _library_of(kind, "__array__") not in _EAGER_ARRAYS
    return issubclass(kind, Mapping) and _library_of(kind, "__getitem__") not in _EAGER_MAPPINGS


def is_from_sdk(value: object) -> bool:
    return f"{type(value).__module__}.".startswith(_SDKS)


def is_raw_response(value: object) -> bool:
    """Whether this is what an SDK's `with_raw_response` or `with_streaming_response` gives."""
    return type(value).__name__.endswith("APIResponse") and is_from_sdk(value)


def _library_of(kind: type, method: str) -> str:
    owner = next((base for base in kind.__mro__ if method in vars(base)), kind)
    return owner.__module__.partition(".")[0]


def _simpler(value: Any) -> Any:
    """One step closer to JSON. The value itself, if it has no plainer form. Nothing is consumed, loaded or computed."""
    kind = type(value)  # `isinstance` would ask a lazy proxy for its class, and so wake it
    if issubclass(kind, Enum):
        return value.value
    if issubclass(kind, str):
        return str.__str__(value)
    if issubclass(kind, float):
        return float(value) if math.isfinite(value) else repr(float(value))
    if issubclass(kind, int):
        return int(value) if value.bit_length() < _MAX_INT_BITS else f"<integer of {value.bit_length()} bits>"
    if issubclass(kind, (bytes, bytearray)):
        return repr(bytes(value[:4096])) + (f"<{len(value) - 4096} more bytes>" if len(value) > 4096 else "")
    if issubclass(kind, (list, tuple, deque)):
        return list(value)
    if issubclass(kind, dict):
        return dict(value.items() if kind is OrderedDict else dict.items(value))
    if is_lazy(kind) or (kind is ChainMap and any(is_lazy(type(one)) for one in value.maps)):
        return f"<{kind.__name__}>"
    if issubclass(kind, Mapping):
        return dict(value)
    if issubclass(kind, (date, time)):
        return value.isoformat()
    if issubclass(kind, (Decimal, UUID)):
        return str(value)
    if issubclass(kind, os.PathLike):
        return os.fspath(value)
    if (fields := declared_fields(value)) is not None:
        return fields
    if is_raw_response(value):
        with suppress(Exception):  # a body that has not arrived raises, and is not fetched
            if value.http_response.headers["content-type"].startswith("application/json"):
                return value.http_response.json()
    if kind.__module__ == "numpy" and getattr(value, "size", math.inf) <= 100_000:
        return value.tolist()
    return value


def describe_error(error: BaseException) -> str:
    try:
        message = str(error)
    except Exception:
        message = "<unprintable>"
    return f"{type(error).__name__}: {message}" if message else type(error).__name__
