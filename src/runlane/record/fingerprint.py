"""Digests that are equal for equal values, in any process. Resume compares these, since the log is masked."""

import os
from collections import deque
from collections.abc import Collection, Iterator, Mapping
from datetime import date, time, timedelta
from decimal import Decimal
from enum import Enum
from functools import cached_property, partial
from hashlib import blake2b
from types import BuiltinFunctionType, FunctionType, MemberDescriptorType, MethodType, ModuleType
from typing import Any

from runlane.record.values import declared_fields

_MAX_OBJECT_DEPTH = 4


class Incomparable(Exception):
    """Nothing can tell whether a later value equals this one."""


def fingerprint(value: Any) -> str:
    try:
        return _digest(_Describer().describe(value, 0))
    except Incomparable:
        raise
    except Exception as error:
        raise Incomparable(f"reading it raised {type(error).__name__}") from None


def _digest(text: str | bytes) -> str:
    data = text.encode(errors="surrogatepass") if isinstance(text, str) else text
    return blake2b(data, digest_size=12).hexdigest()


class _Describer:
    def __init__(self) -> None:
        self._inside: set[int] = set()
        self._described = 0

    def describe(self, value: Any, depth: int) -> str:
        """Text that differs when the type or the content does. `depth` counts the plain objects around `value`."""
        kind = type(value)
        if kind is str:
            return f"{len(value)}'{value}"
        if kind is int:
            return hex(value)
        if value is None or kind is bool or kind is float:
            return repr(value)
        if id(value) in self._inside:
            return "cycle"
        self._described += 1
        if self._described > 1_000_000:
            raise Incomparable("it is too large")
        self._inside.add(id(value))
        try:
            return f"{kind.__qualname__}({self._content(value, depth)})"
        finally:
            self._inside.discard(id(value))

    def _content(self, value: Any, depth: int) -> str:
        if isinstance(value, (list, tuple, deque)):
            return ",".join([self.describe(item, depth) for item in value])
        if isinstance(value, Mapping):
            return ",".join(sorted(f"{self.describe(k, depth)}:{self.describe(v, depth)}" for k, v in value.items()))
        if isinstance(value, (set, frozenset)):
            return ",".join(sorted(self.describe(item, depth) for item in value))
        if isinstance(value, (bytes, bytearray, memoryview)):
            return _digest(bytes(value))
        if isinstance(value, Enum):
            return str(value.name)
        if isinstance(value, (str, int, float, BaseException, date, time, timedelta, Decimal, os.PathLike)):
            return str(value)
        if type(value).__module__.startswith("runlane.record."):
            return ""  # a logger or a guard is new in every attempt
        if isinstance(value, MethodType):
            return self.describe((value.__func__, value.__self__), depth + 1)
        if isinstance(value, (type, FunctionType, BuiltinFunctionType, ModuleType)):
            return str(getattr(value, "__qualname__", value.__name__))
        if isinstance(value, partial):
            return self.describe((value.func, value.args, value.keywords), depth)
        if (fields := declared_fields(value)) is not None:
            return self._content({**fields, **(getattr(value, "__pydantic_private__", None) or {})}, depth)
        if hasattr(type(value), "get_secret_value"):
            return self.describe(value.get_secret_value(), depth)
        if hasattr(type(value), "__array__"):  # the repr of an array or a data frame leaves out the middle
            labels = [list(axis) for axis in getattr(value, "axes", ())]
            array = value.__array__()
            content = array.tolist() if array.dtype.hasobject else array.tobytes()
            return self.describe((labels, str(array.dtype), array.shape, content), depth)
        if isinstance(value, Iterator) and not depth:
            raise Incomparable(f"a {type(value).__name__} cannot be read without using it up")
        return self._object(value, depth)

    def _object(self, value: Any, depth: int) -> str:
        """A plain object is its attributes, less the machinery in private ones: pools, locks and caches."""
        kind = type(value)
        attributes = dict(getattr(value, "__dict__", {}))
        for base in kind.__mro__:
            slots = [name for name, slot in vars(base).items() if isinstance(slot, MemberDescriptorType)]
            attributes |= {name: getattr(value, name, None) for name in slots if not name.startswith("__")}
        if not attributes or kind.__module__ == "logging":
            text = repr(value)
            return "" if " at 0x" in text else text
        if depth >= _MAX_OBJECT_DEPTH:
            return ""
        return ",".join(
            f"{name}={self.describe(item, _private_depth(item, depth) if name.startswith('_') else depth + 1)}"
            for name, item in sorted(attributes.items())
            if not isinstance(getattr(kind, name, None), cached_property)
        )


def _private_depth(item: Any, depth: int) -> int:
    return depth + 1 if isinstance(item, Collection) else _MAX_OBJECT_DEPTH
