"""Writes down a result that JSON cannot hold as it is, and rebuilds it.

In the packed form, scalars and lists stand for themselves, and anything else is `{TAG: content}`. Only data classes
are rebuilt: the class is looked up among those that are loaded, and nothing is unpickled.
"""

import math
import sys
from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal
from enum import Enum
from typing import Any
from uuid import UUID
from zlib import crc32

import msgspec

from runlane.record.resume import classes
from runlane.record.resume.classes import find_class, pack_class
from runlane.record.resume.errors import NotRestorable
from runlane.record.resume.fingerprint import SCALARS
from runlane.record.resume.objects import attributes, full_name

#: The lists, dicts and objects in each of a call's arguments.
Parts = Mapping[str, list[Any]]

_SHORTEST_SHARED_TEXT = 24
_MAX_ARRAY_ITEMS = 100_000
_FACTORIES = {kind.__name__: kind for kind in (list, dict, set, int, float, str)}
_COLLECTIONS: dict[str, Any] = {kind.__name__: kind for kind in (tuple, set, frozenset)}
_MAPPINGS: dict[str, Any] = {kind.__name__: kind for kind in (OrderedDict, Counter)}
#: For each type that one text or list can stand for: how to write it, and how to read that back.
_SIMPLE: dict[type, tuple[Callable[[Any], Any], Callable[[Any], Any]]] = {
    float: (repr, float),
    complex: (repr, complex),
    Decimal: (str, Decimal),
    UUID: (str, UUID),
    date: (date.isoformat, date.fromisoformat),
    bytes: (lambda data: data.decode("latin-1"), lambda text: text.encode("latin-1")),
    bytearray: (lambda data: data.decode("latin-1"), lambda text: bytearray(text, "latin-1")),
    timedelta: (lambda span: [span.days, span.seconds, span.microseconds], lambda parts: timedelta(*parts)),
    range: (lambda span: [span.start, span.stop, span.step], lambda parts: range(*parts)),
}
_SIMPLE_BY_NAME = {kind.__name__: read for kind, (_, read) in _SIMPLE.items()}


def checksum(output: Any, packed: Any) -> int:
    """Shows whether a row's result is still what was written."""
    return crc32(msgspec.json.encode((output, packed)))


def shares_parts(data: Any, parts: Parts) -> bool:
    """Whether JSON data holds one of `parts`, or some list or dict twice. JSON would give back copies of those."""
    if type(data) in SCALARS:
        return False
    seen, waiting = {id(part) for held in parts.values() for part in held}, [data]
    while waiting:
        value = waiting.pop()
        if type(value) not in SCALARS:
            if id(value) in seen:
                return True
            seen.add(id(value))
            waiting += value.values() if type(value) is dict else value
    return False


class Packer:
    """Packs one result, of which the row shows `output`. Long texts are not repeated, but taken from there.

    `parts` are the lists, dicts and objects of the call's arguments. One of those, or one that the result holds twice,
    is packed as its place, and so comes back as the same object and not as a copy.
    """

    def __init__(self, output: Any, parts: Parts) -> None:
        self._texts = {text: number for number, text in enumerate(_long_texts(output))}
        self._own_parts: list[Any] = []
        self._places: dict[int, Any] = {
            id(part): [name, number] for name, held in parts.items() for number, part in enumerate(held)
        }
        #: What the packed form holds that the row's `output` does not show, to be searched for secrets.
        self.unlogged: list[Any] = []

    def pack(self, value: Any) -> Any:
        kind = type(value)
        if kind is str and value in self._texts:
            return {"text": self._texts[value]}
        if kind in SCALARS and (kind is not float or math.isfinite(value)):
            return value
        if id(value) in self._places:
            return {"same": self._places[id(value)]}
        if kind is list:
            self._number(value)
            return [self.pack(item) for item in value]
        if kind is dict:
            self._number(value)
            return {"dict": self._pairs(value)}
        if kind in _SIMPLE:
            written = _SIMPLE[kind][0](value)
            self.unlogged.append(written)
            return {kind.__name__: written}
        if kind in _COLLECTIONS.values():
            return {kind.__name__: [self.pack(item) for item in value]}
        if kind in _MAPPINGS.values() and not vars(value):
            return {kind.__name__: self._pairs(value)}
        if kind is defaultdict and (factory := value.default_factory) in (None, *_FACTORIES.values()):
            return {"defaultdict": [factory and factory.__name__, self._pairs(value)]}
        if kind is deque:
            return {"deque": [[self.pack(item) for item in value], value.maxlen]}
        if kind is datetime or kind is time:
            return {kind.__name__: [value.replace(tzinfo=None).isoformat(), value.fold, _pack_zone(value)]}
        return self._instance(value, kind)

    def _instance(self, value: Any, kind: Any) -> Any:
        if issubclass(kind, Enum):
            return {"enum": [pack_class(kind), self.pack(value.value)]}
        if classes.is_made_from_text(kind):
            self.unlogged.append(str(value))
            return {"from_text": [pack_class(kind), str(value)]}
        if classes.is_named_tuple(kind) and not attributes(value):
            return {"named_tuple": [pack_class(kind), self._pairs(value._asdict())]}
        if full_name(kind) in ("numpy:ndarray", f"numpy:{kind.__name__}") and _is_plain_array(value):
            return {"numpy": [value.dtype.str, list(value.shape), self.pack(value.tolist()), kind.__name__]}
        if not classes.is_data_class(kind):
            raise NotRestorable(f"its result holds a value of type {kind.__name__}, which runlane cannot rebuild")
        self._number(value)
        held, declared = attributes(value), classes.field_names(kind)
        given = held.pop("__pydantic_fields_set__", None)
        self.unlogged.append({name: item for name, item in held.items() if name not in declared})
        layout = [pack_class(kind), _names_checksum(declared), None if given is None else sorted(given)]
        return {"object": [*layout, self._pairs(held)]}

    def _number(self, value: Any) -> None:
        self._places[id(value)] = len(self._own_parts)
        self._own_parts.append(value)

    def _pairs(self, mapping: dict[Any, Any]) -> Any:
        if all(type(key) is str for key in mapping):
            return {key: self.pack(item) for key, item in mapping.items()}
        return [[self.pack(key), self.pack(item)] for key, item in mapping.items()]


def unpack(packed: Any, output: Any, parts: Parts, near: Callable[[], Iterable[Any]]) -> Any:
    """Rebuild what a `Packer` packed. `near` gives the values around the step's function, for `find_class`."""
    try:
        return _Unpacker(output, parts, near).unpack(packed)
    except NotRestorable:
        raise
    except Exception as error:
        raise NotRestorable(f"its result cannot be rebuilt ({type(error).__name__})") from None


class _Unpacker:
    def __init__(self, output: Any, parts: Parts, near: Callable[[], Iterable[Any]]) -> None:
        self._texts, self._parts, self._near = list(_long_texts(output)), parts, near
        self._own_parts: list[Any] = []

    def unpack(self, packed: Any) -> Any:
        if type(packed) is list:
            items = self._numbered([])
            items += map(self.unpack, packed)
            return items
        if type(packed) is not dict:
            return packed
        [(tag, content)] = packed.items()
        match tag, content:
            case "text", number:
                return self._texts[number]
            case "same", [argument, number]:
                return self._parts[argument][number]
            case "same", number:
                return self._own_parts[number]
            case "dict", pairs:
                mapping = self._numbered({})
                mapping.update(self._pairs(pairs))
                return mapping
            case "defaultdict", [factory, pairs]:
                return defaultdict(factory and _FACTORIES[factory], self._pairs(pairs))
            case "deque", [items, limit]:
                return deque(map(self.unpack, items), limit)
            case "datetime" | "time", [text, fold, zone]:
                moment = datetime.fromisoformat(text) if tag == "datetime" else time.fromisoformat(text)
                return moment.replace(fold=fold, tzinfo=_unpack_zone(zone))
            case "enum", [name, value]:
                return find_class(name, self._near, lambda kind: issubclass(kind, Enum))(self.unpack(value))
            case "from_text", [name, text]:
                return find_class(name, self._near, classes.is_made_from_text)(text)
            case "named_tuple", [name, pairs]:
                kind, fields = find_class(name, self._near, classes.is_named_tuple), self._pairs(pairs)
                _require_fields(kind, tuple(fields) == kind._fields)
                return tuple.__new__(kind, fields.values())
            case "numpy", [dtype, shape, items, name]:
                array = sys.modules["numpy"].array(self.unpack(items), dtype).reshape(shape)
                return array if name == "ndarray" else array[()]
            case "object", [name, fields, given, pairs]:
                return self._object(find_class(name, self._near, classes.is_data_class), fields, given, pairs)
        if tag in _COLLECTIONS:
            return _COLLECTIONS[tag](map(self.unpack, content))
        if tag in _MAPPINGS:
            return _MAPPINGS[tag](self._pairs(content))
        return _SIMPLE_BY_NAME[tag](content)

    def _object(self, kind: Any, fields: int, given: list[str] | None, pairs: Any) -> Any:
        declared = classes.field_names(kind)
        _require_fields(kind, fields == _names_checksum(declared))
        value = self._numbered(classes.empty_instance(kind))
        held = self._pairs(pairs)
        if given is not None:
            held["__pydantic_fields_set__"] = set(given)
        classes.fill(value, held)
        return value

    def _numbered(self, part: Any) -> Any:
        self._own_parts.append(part)
        return part

    def _pairs(self, pairs: Any) -> dict[Any, Any]:
        if type(pairs) is dict:
            return {key: self.unpack(item) for key, item in pairs.items()}
        return {self.unpack(key): self.unpack(item) for key, item in pairs}


def _require_fields(kind: type, are_same: bool) -> None:
    if not are_same:
        raise NotRestorable(f"the class {kind.__qualname__} has other fields than when the result was recorded")


def _names_checksum(names: Iterable[str]) -> int:
    return crc32(" ".join(sorted(names)).encode())


def _long_texts(data: Any) -> Iterator[str]:
    if type(data) is str and len(data) >= _SHORTEST_SHARED_TEXT:
        yield data
    elif type(data) in (list, dict):
        for item in data.values() if type(data) is dict else data:
            yield from _long_texts(item)


def _is_plain_array(value: Any) -> bool:
    return getattr(getattr(value, "dtype", None), "kind", "O") in "biufcUMm" and value.size <= _MAX_ARRAY_ITEMS


def _pack_zone(moment: datetime | time) -> Any:
    zone: Any = moment.tzinfo
    if zone is None:
        return None
    if full_name(type(zone)) == "zoneinfo:ZoneInfo" and zone.key:
        return zone.key
    if type(zone) is not timezone and type(zone).__name__ != "TzInfo":  # pydantic's, which is a fixed offset too
        raise NotRestorable(f"its result holds a time in a {type(zone).__name__} zone")
    offset, name = zone.utcoffset(None), zone.tzname(None)
    is_named = type(zone) is timezone and name != timezone(offset).tzname(None)
    return [offset.total_seconds(), *[name] * is_named]


def _unpack_zone(packed: Any) -> Any:
    if type(packed) is str:
        from zoneinfo import ZoneInfo

        return ZoneInfo(packed)
    return packed and timezone(timedelta(seconds=packed[0]), *packed[1:])
