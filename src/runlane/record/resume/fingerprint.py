"""Digests that are equal for equal values, in any process. Resume compares these, since the log is masked."""

import os
from collections import deque
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from datetime import date, time, timedelta
from decimal import Decimal
from dis import get_instructions
from enum import Enum
from functools import cached_property, lru_cache, partial
from hashlib import blake2b
from types import BuiltinFunctionType, CodeType, FunctionType, MemberDescriptorType, MethodType, ModuleType
from typing import Any

from runlane.record.values import declared_fields
from runlane.secrets.masker import Masker

_MAX_OBJECT_DEPTH = 4
_SCALARS = (str, int, float, bool)


class Incomparable(Exception):
    """Nothing can tell whether a later value equals this one."""


def fingerprint(value: Any) -> str:
    return examine(value, None)[0]


def examine(value: Any, masker: Masker | None) -> tuple[str, bool]:
    """The fingerprint, and whether it covers a secret inside an object, which a row would not show at all."""
    describer = _Describer()
    try:
        digest = _digest(describer.describe(value, 0))
        inner = describer.inner_values
        return digest, bool(masker and inner and masker.mask(inner) != inner)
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
        self.inner_values: list[Any] = []  # texts, and named scalars, that may be missing from the value's row

    def describe(self, value: Any, depth: int) -> str:
        """Text that differs when the type or the content does. `depth` counts the plain objects around `value`."""
        kind = type(value)
        if kind is str:
            if depth:
                self.inner_values.append({"": value})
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
            if depth:
                self._note_names(value)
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
        if isinstance(value, FunctionType):
            return value.__qualname__ + self.describe(_bound_scalars(value), depth + 1)
        if isinstance(value, (type, BuiltinFunctionType, ModuleType)):
            return str(getattr(value, "__qualname__", value.__name__))
        if isinstance(value, partial):
            self._note_names(value.keywords)
            return self.describe((value.func, value.args, value.keywords), depth)
        if (fields := declared_fields(value)) is not None:
            self._note_names(private := getattr(value, "__pydantic_private__", None) or {})
            return self._content({**fields, **private}, depth)
        if hasattr(type(value), "get_secret_value"):
            self.inner_values.append({"secret": str(value.get_secret_value())})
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
        self._note_names(attributes)
        return ",".join(
            f"{name}={self.describe(item, _private_depth(item, depth) if name.startswith('_') else depth + 1)}"
            for name, item in sorted(attributes.items())
            if not isinstance(getattr(kind, name, None), cached_property)
        )

    def _note_names(self, values: Mapping[Any, Any]) -> None:
        for name, item in values.items():
            if type(name) is str and isinstance(item, (str, int, bytes)):
                self.inner_values.append({name: repr(item) if isinstance(item, bytes) else item})


def _bound_scalars(function: FunctionType) -> dict[str, Any]:
    """What tells one closure from another. Lists, objects and counters are left out: running the job changes them."""
    bound = {str(at): default for at, default in enumerate(function.__defaults__ or ())}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or ()):
        with suppress(ValueError):  # not assigned yet
            bound[name] = cell.cell_contents
    assigned = _assigned_by(function.__code__)
    return {name: value for name, value in bound.items() if name not in assigned and type(value) in _SCALARS}


@lru_cache(maxsize=256)
def _assigned_by(code: CodeType) -> frozenset[str]:
    return frozenset(op.argval for op in get_instructions(code) if op.opname == "STORE_DEREF")


def _private_depth(item: Any, depth: int) -> int:
    return depth + 1 if isinstance(item, Collection) else _MAX_OBJECT_DEPTH
