"""Digests that are equal for equal values, in any process. Resume compares these, since the log is masked.

A value is written out as two texts. Its *outline* holds its data and public attributes: two values whose outlines
differ are plainly different. Its *detail* holds what may differ between two values that serve the same purpose, such
as private attributes. The outline of built-in data is as in log format 1, so those logs can still be compared.
"""

import math
from array import array
from collections import OrderedDict, defaultdict, deque
from collections.abc import Callable, Collection, Iterable
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal
from enum import Enum
from functools import lru_cache, partial
from itertools import count
from operator import length_hint
from types import BuiltinFunctionType, FunctionType, MappingProxyType, MethodType, ModuleType
from typing import Any

from runlane.record.resume import objects
from runlane.record.resume.bytecode import body_of
from runlane.record.resume.digests import digest
from runlane.record.resume.notes import KEYWORD
from runlane.record.resume.objects import attributes, full_name
from runlane.record.values import MAX_ARGUMENT_ITEMS, MAX_CHARACTERS, MAX_DEPTH, Copier, is_lazy

#: To search more for secrets would cost several times what reading them does, so they are taken to hold one.
_MAX_SEARCHED_ITEMS = 10_000
_ONLY_TEXT = frozenset([str])
SCALARS = frozenset((str, int, float, bool, type(None)))


class _Unreadable(Exception):
    """Its message ends the sentence "it holds a value that ..."."""


class Fingerprint:
    """Reads the values that are given to `add`, within one limit on their size."""

    def __init__(self, max_items: int = MAX_ARGUMENT_ITEMS) -> None:
        #: The outline and the detail of each value, by name.
        self.texts: dict[str, tuple[str, str]] = {}
        #: Why a value could not be read in full, by name.
        self.unread: dict[str, str] = {}
        #: The lists, dicts and objects that each value holds, in an order that is the same for equal values.
        self.parts: dict[str, list[Any]] = {}
        #: What the SDK clients among the values log in with. This is in neither text.
        self.credentials: list[str] = []
        #: The keys of each dict, in the order in which they were added. This is in neither text.
        self.key_orders: list[list[str]] = []
        self._changes_in_place = False
        self._left_out: tuple[object, Collection[str]] = None, ()
        self._unlogged_by_name: dict[str, list[Any]] = {}
        self._unlogged: list[Any] = []  # what was read that a row would not show
        self._is_secret = False
        self._details: list[str] = []
        self._parts: list[Any] = []
        self._faults: list[str] = []
        self._inside: dict[int, int] = {}
        self._classes: set[type] = set()
        self._max_items = self._items_left = max_items
        self._characters_left = MAX_CHARACTERS

    @property
    def can_change(self) -> bool:
        return any(self.parts.values()) or self._changes_in_place

    def add(self, name: str, value: Any, is_logged: bool = True, without: Collection[str] = ()) -> "Fingerprint":
        """Read a value, less the attributes in `without`. `is_logged` says whether the row shows that value."""
        self._left_out, items_left = (value, without), self._items_left
        outline = self._describe(value)
        self.texts[name] = outline, ",".join(self._details)
        if self._faults:
            self.unread[name] = self._faults[0]
        if not is_logged:
            self._unlogged.append({name.lstrip(KEYWORD): value})
        if self._unlogged:
            self._is_secret |= items_left - self._items_left > _MAX_SEARCHED_ITEMS
            self._unlogged_by_name[name], self._unlogged = self._unlogged, []
        self.parts[name] = self._parts
        self._details, self._parts, self._faults, self._classes = [], [], [], set()
        return self

    def add_keywords(self, name: str, keywords: dict[str, Any]) -> None:
        """Read a dict that Python made for a call, and that is therefore no part of the program's data."""
        del self.add(name, keywords).parts[name][:1]

    def digests(self, name: str) -> str:
        """The digest of one value's outline, and after a space that of its detail, if it has any."""
        outline, detail = self.texts[name]
        return f"{digest(outline)} {digest(detail)}" if detail else digest(outline)

    def hides_secret(self, name: str, is_masked: Callable[[Any], bool]) -> bool:
        """Whether a value's texts cover a secret that a row would not show at all, as one in an object's attribute."""
        if self._is_secret or name not in self._unlogged_by_name:
            return self._is_secret
        return is_masked(Copier(describe=lambda _: None).copy(self._unlogged_by_name[name]))

    @property
    def may_hide_secret(self) -> bool:
        return self._is_secret or bool(self._unlogged_by_name)

    def _describe(self, value: Any) -> str:
        kind = type(value)
        if kind is int:
            return hex(value)
        if value is None or kind is bool or kind is float:
            return repr(value)
        if kind is str and len(value) <= self._characters_left:
            self._characters_left -= len(value)
            return f"{len(value)}'{value}"
        if id(value) in self._inside:
            return f"cycle {self._inside[id(value)]}"
        self._inside[id(value)] = len(self._inside)
        try:
            if len(self._inside) > MAX_DEPTH:
                raise _Unreadable("is nested too deeply")
            return f"{kind.__qualname__}({_reader_for(kind)(self, value)})"  # type: ignore[arg-type]
        except Exception as error:
            cause = error if type(error) is _Unreadable else f"raised {type(error).__name__} when it was read"
            self._faults.append(f"value of type {kind.__name__} that {cause}")
            return f"{kind.__qualname__}?"
        finally:
            del self._inside[id(value)]

    def _spend(self, items: int, characters: int = 0) -> None:
        if items > self._items_left or characters > self._characters_left:
            self._details.append(f"{items} {characters}")  # so that growth shows, at least
        if items > self._items_left:
            self._is_secret |= bool(self._unlogged)  # to search so much for secrets would cost what the limit saves
            raise _Unreadable(f"passes the limit of {self._max_items:,} items")
        if characters > self._characters_left:
            raise _Unreadable(f"passes the limit of {MAX_CHARACTERS >> 20} MiB")
        self._items_left -= items
        self._characters_left -= characters

    def _drop_parts(self, start: int) -> None:
        """Forget the latest parts, which were read from a copy or in no fixed order."""
        self._changes_in_place |= len(self._parts) > start
        del self._parts[start:]

    def _add_detail(self, value: Any) -> None:
        self._details.append(self._describe(value))

    # Built-in data

    def _tuple(self, items: Collection[Any]) -> str:
        self._spend(len(items))
        return ",".join([self._describe(item) for item in tuple(items)])

    def _list(self, items: Any) -> str:
        self._parts.append(items)
        return self._tuple(items)

    def _deque(self, items: deque[Any]) -> str:
        return self._list(items) + ("" if items.maxlen is None else f";{items.maxlen}")

    def _dict(self, mapping: dict[Any, Any]) -> str:
        self._parts.append(mapping)
        return self._entries(mapping)

    def _entries(self, mapping: dict[Any, Any]) -> str:
        self._spend(len(mapping))
        entries = mapping.copy()
        if len(entries) > 1:
            self.key_orders.append([key if type(key) is str else _short_key(key) for key in entries])
        if _ONLY_TEXT.issuperset(map(type, entries)):  # the usual case, in half the time
            keyed = sorted([(f"{len(key)}'{key}:", key) for key in entries])
            return ",".join([text + self._describe(entries[key]) for text, key in keyed])
        return ",".join([key + self._describe(entries[item]) for key, item in self._in_order(entries, ":")])

    def _set(self, items: Any) -> str:
        if type(items) is set:
            self._parts.append(items)
        self._spend(len(items))
        return ",".join([text for text, _ in self._in_order(tuple(items), "")])

    def _in_order(self, items: Iterable[Any], ending: str) -> list[tuple[str, Any]]:
        """Keys or members with their outlines, sorted so that the order in which they were added leaves no trace."""
        details, parts = self._details, len(self._parts)
        described: list[tuple[str, list[str], int, Any]] = []
        for item in items:
            start = len(details)
            described.append((self._describe(item) + ending, details[start:], len(described), item))
            del details[start:]
        self._drop_parts(parts)
        described.sort()
        details += [detail for one in described for detail in one[1]]
        return [(one[0], one[3]) for one in described]

    def _bytes(self, data: Any) -> str:
        self._changes_in_place |= type(data) is not bytes
        self._spend(0, memoryview(data).nbytes)
        return digest(bytes(data))

    def _long_text(self, text: str) -> str:
        self._spend(0, len(text))
        return text

    def _time(self, value: datetime | time) -> str:
        if value.fold or type(value.tzinfo).__name__ == "ZoneInfo":
            self._details.append(f"{value.fold} {value.tzinfo}")
        return str(value)

    def _printed(self, value: Any) -> str:
        self._unlogged.append(text := str(value))
        return text

    # Objects

    def _object(self, value: Any, content: Any = None) -> str:
        """An object's attributes, and `content`, which is what it holds besides them."""
        kind, faults = type(value), len(self._faults)
        self._parts.append(value)
        held = attributes(value)
        for name in self._left_out[1] if value is self._left_out[0] else ():
            held.pop(name, None)
        self._unlogged += (held, content)
        private = {name: item for name, item in held.items() if name.startswith("_")}
        if len(private) == len(held) and content is None:
            private = {}  # an object with nothing public is what it keeps private
        outline = self._entries({name: item for name, item in held.items() if name not in private})
        if content is not None:
            outline += self._copied((content,))
        self._details += (objects.module_of(kind), self._entries(private) if private else "")
        self._add_class_data(kind)
        if len(self._faults) == faults:
            return outline
        # An object around a connection or a stream is machinery, whose public attributes differ from run to run too.
        self._details.append(outline)
        return "?"

    def _add_class_data(self, kind: type) -> None:
        if kind not in self._classes:
            self._classes.add(kind)
            if data := {key: item for key, item in objects.class_data(kind).items() if key not in self._left_out[1]}:
                self._unlogged.append(data)
                self._details.append(self._entries(data))

    def _extended(self, value: Any, base: Any) -> str:
        """An instance of a subclass of a built-in type, read without the methods that the subclass overrides."""
        if base in (int, float, str):
            return self._object(value, base.__getnewargs__(value))
        self._spend(base.__len__(value))
        if type(value) is defaultdict:
            self._add_detail(value.default_factory)
        if base is dict:
            return self._object(value, dict(dict.items(value)))
        if base is OrderedDict:
            return self._object(value, list(OrderedDict.items(value)))
        return self._object(value, base(base.__iter__(value)))

    def _enum(self, member: Enum) -> str:
        self._details.append(objects.module_of(type(member)))
        self._add_detail(member.value)
        return str(member.name)

    def _secret(self, value: Any) -> str:
        self._is_secret = True
        return self._describe(value.get_secret_value())

    def _array(self, value: Any) -> str:
        self._parts.append(value)
        self._spend(0, 8 * math.prod(getattr(value, "shape", None) or [value.__array__().size]))
        data = value.__array__()
        if data.dtype.hasobject:
            self._spend(data.size)
        labels = [list(axis) for axis in getattr(value, "axes", None) or [getattr(value, "columns", ())]]
        mask = value.mask.tobytes() if type(value).__name__ == "MaskedArray" else None
        content = data.tolist() if data.dtype.hasobject else data.tobytes()
        self._unlogged.append(content if data.dtype.hasobject else None)
        return self._copied((labels, str(getattr(value, "dtypes", data.dtype)), data.shape, content, mask))

    def _copied(self, content: tuple[Any, ...]) -> str:
        """Describe a copy of what a value holds. The copy's own lists and dicts are no parts of the value."""
        parts = len(self._parts)
        outline = self._tuple(content)
        self._drop_parts(parts)
        return outline

    def _through(self, value: Any, read: Callable[[Any], tuple[Any, ...]]) -> str:
        self._unlogged.append(content := read(value))
        return self._copied(content)

    def _client(self, client: Any) -> str:
        """An API client stands for where it sends requests. Its pools, retries and timeouts decide no result."""
        held = attributes(client)
        self._unlogged.append(address := str(client.base_url))
        self._add_detail((address, held.get("organization"), held.get("project")))
        names = ("api_key", "auth_token", "_custom_headers", "_custom_query")
        headers = held["_headers"].raw if "_headers" in held else None
        self.credentials.append(repr([headers, *map(held.get, names)]))
        return ""

    def _machinery(self, value: Any) -> str:
        return ""

    def _opaque(self, value: Any, cause: str = "does not show what it holds") -> str:
        raise _Unreadable(cause)

    def _iterator(self, items: Any) -> str:
        if type(items).__module__ == "builtins":
            self._details.append(str(length_hint(items)))  # so that taking an item shows
        raise _Unreadable("cannot be read without using it up")

    # Code

    def _function(self, function: Any) -> str:
        if type(function := objects.without_recorder(function)) is not FunctionType:
            return self._describe(function)
        name, body = function.__qualname__, body_of(function.__code__)
        # A count of its own calls does not make it another function.
        deciding = (one for one in objects.closed_over(function) if one.use.is_read or not one.use.is_assigned)
        held = {one.name: one.read() for one in deciding}
        unassigned = (one for one in objects.globals_of(function) if not one.use.is_assigned)
        used = {one.name: value for one in unassigned if objects.is_data(value := one.read())}
        if "<" not in name:  # a function of a module is known by its name, and its globals are mostly its tools
            body, used = "", {key: value for key, value in used.items() if type(value) in SCALARS}
        held = {key: value for key, value in held.items() if value is not objects.UNBOUND}
        defaults = [value for value in function.__defaults__ or () if type(value) is not object]
        self._unlogged += (held, used, defaults, function.__kwdefaults__)
        self._details += (objects.module_of(function), body, self._entries(used))
        outline = self._entries(held) + self._copied((defaults, function.__kwdefaults__))
        return name + outline + (body if name.endswith("<lambda>") else "")

    def _class(self, kind: type) -> str:
        self._changes_in_place |= bool(objects.class_data(kind))
        self._add_class_data(kind)
        self._details += (objects.module_of(kind), objects.schema_of(kind))
        return kind.__qualname__


def _short_key(key: Any) -> str:
    return hex(key) if type(key) is int else repr(key) if type(key) in SCALARS else ""


_Reader = Callable[[Fingerprint, Any], str]


def _by(read: Callable[[Any], tuple[Any, ...]]) -> _Reader:
    return partial(Fingerprint._through, read=read)


_EXACT_TYPES: dict[type, _Reader] = {
    str: Fingerprint._long_text,
    tuple: Fingerprint._tuple,
    dict: Fingerprint._dict,
    list: Fingerprint._list,
    deque: Fingerprint._deque,
    **dict.fromkeys((set, frozenset), Fingerprint._set),
    **dict.fromkeys((bytes, bytearray, memoryview), Fingerprint._bytes),
    **dict.fromkeys((datetime, time), Fingerprint._time),
    **dict.fromkeys((date, timedelta, timezone, Decimal, complex, range, type(...)), Fingerprint._printed),
    FunctionType: Fingerprint._function,
    MethodType: _by(lambda method: (method.__func__, method.__self__)),
    BuiltinFunctionType: _by(lambda function: (function.__qualname__, function.__self__)),
    partial: _by(lambda function: (function.func, function.args, function.keywords)),
    slice: _by(lambda part: (part.start, part.stop, part.step)),
    array: _by(lambda items: (items.typecode, memoryview(items))),
    **dict.fromkeys(map(type, ({}.keys(), {}.values(), {}.items())), Fingerprint._tuple),
    count: _by(lambda numbers: ([repr(numbers)],)),
    MappingProxyType: _by(lambda view: (view.copy(),)),
}

_PRINTED = ("pathlib:PurePath", "uuid:UUID", "fractions:Fraction", "zoneinfo:ZoneInfo", "typing:_Final")
_MACHINERY = (
    *("_thread:lock", "_thread:RLock", "threading:Semaphore", "asyncio.locks:Lock", "asyncio.locks:Semaphore"),
    "concurrent.futures._base:Executor",
)
#: By the name of a class or of one of its bases, so that no library has to be imported.
_NAMED_TYPES: dict[str, _Reader] = {
    **dict.fromkeys(_MACHINERY, Fingerprint._machinery),
    **dict.fromkeys((*_PRINTED, "pathlib._local:PurePath"), Fingerprint._printed),
    **dict.fromkeys(("types:GenericAlias", "types:UnionType", "builtins:method_descriptor"), Fingerprint._printed),
    **dict.fromkeys(("pydantic.networks:_BaseUrl", "httpx:URL", "httpx2:URL"), Fingerprint._printed),
    **dict.fromkeys(("httpx._client:BaseClient", "httpx2._client:BaseClient"), Fingerprint._client),
    "datetime:datetime": Fingerprint._time,
    "logging:Logger": _by(lambda logger: (logger.name,)),
    "re:Pattern": _by(lambda pattern: (pattern.pattern, pattern.flags)),
    "sqlite3:Row": _by(lambda row: (list(zip(row.keys(), row)), dict(row))),
    "xml.etree.ElementTree:Element": _by(lambda node: (node.tag, node.attrib, node.text, node.tail, list(node))),
    "functools:_lru_cache_wrapper": _by(lambda function: (function.__wrapped__,)),
    "random:Random": _by(lambda chance: (list(chance.getstate()),)),
    "builtins:BaseException": lambda reader, error: reader._object(error, (error.args, str(error))),
}


@lru_cache(maxsize=1024)
def _reader_for(kind: type) -> _Reader:
    """The method of `Fingerprint` that reads instances of a class."""
    if kind in _EXACT_TYPES:
        return _EXACT_TYPES[kind]
    if issubclass(kind, Enum):
        return Fingerprint._enum
    if issubclass(kind, type):
        return Fingerprint._class
    if issubclass(kind, ModuleType):
        return lambda _, module: str(module.__name__)
    if objects.is_recorders(kind):
        return Fingerprint._machinery
    for name in map(full_name, kind.__mro__):
        if name in _NAMED_TYPES:
            return _NAMED_TYPES[name]
        if name.endswith("._base_client:BaseClient"):  # OpenAI's, Anthropic's and others from the same generator
            return Fingerprint._client
    if hasattr(kind, "get_secret_value"):
        return Fingerprint._secret
    if hasattr(kind, "__array__") and not is_lazy(kind):
        return Fingerprint._array
    for base in (OrderedDict, dict, list, tuple, deque, set, frozenset, bytes, str, int, float):
        if issubclass(kind, base):
            return partial(Fingerprint._extended, base=base)
    if is_lazy(kind):
        return partial(Fingerprint._opaque, cause="may load its content when it is read")
    if hasattr(kind, "__next__") or hasattr(kind, "__anext__"):
        return Fingerprint._iterator
    return Fingerprint._object if objects.has_only_attributes(kind) else Fingerprint._opaque
