"""A block's rows, seen as one column per key."""

from collections.abc import Sequence
from typing import Any, Protocol

from runlane.model.values import Column, pick

_NO_FIELDS: dict[str, Any] = {}


class Fields(Protocol):
    def column(self, key: str) -> Column | None:
        """Each row's value for a top-level key. None means that no row has the key."""

    def undecoded(self, key: str) -> Column | None:
        """As `column`, for a job that needs few of the values. Each may still be a `msgspec.Raw`."""

    def within(self, key: str) -> "Fields | None":
        """The fields of the objects under a key."""


class ObjectFields:
    """The fields of a column of objects. Anything else in that column has none."""

    def __init__(self, objects: Column) -> None:
        self._objects = [each if type(each) is dict else _NO_FIELDS for each in objects]
        self._columns: dict[str, Column | None] = dict.fromkeys(set().union(*self._objects))

    def column(self, key: str) -> Column | None:
        if key in self._columns and self._columns[key] is None:
            self._columns[key] = [each.get(key) for each in self._objects]
        return self._columns.get(key)

    undecoded = column

    def within(self, key: str) -> Fields | None:
        column = self.column(key)
        return None if column is None else ObjectFields(column)


class PickedFields:
    def __init__(self, fields: Fields, indices: Sequence[int]) -> None:
        self._fields, self._indices = fields, indices

    def column(self, key: str) -> Column | None:
        column = self._fields.column(key)
        return None if column is None else list(pick(column, self._indices))

    def undecoded(self, key: str) -> Column | None:
        column = self._fields.undecoded(key)
        return None if column is None else list(pick(column, self._indices))

    def within(self, key: str) -> Fields | None:
        fields = self._fields.within(key)
        return fields and PickedFields(fields, self._indices)


def splits(path: str) -> list[tuple[str, str]]:
    """Each way to read a dotted path as a key and a rest, since keys such as `gen_ai.system` hold dots too."""
    parts = path.split(".")
    return [(".".join(parts[:cut]), ".".join(parts[cut:])) for cut in range(len(parts), 0, -1)]


def lookup(value: Any, path: str) -> Any:
    """The value at a dotted path, where a number indexes a list; None if there is none."""
    if not path:
        return value
    if isinstance(value, list):
        index, _, rest = path.partition(".")
        return lookup(value[int(index)], rest) if index.isdecimal() and float(index) < len(value) else None
    if isinstance(value, dict):
        if path in value:
            return value[path]
        for key, rest in splits(path):
            if key in value and (found := lookup(value[key], rest)) is not None:
                return found
    return None
