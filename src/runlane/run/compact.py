"""Columns in forms that take little room, and that the index gives back by copying bytes."""

from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, chain, count, repeat
from typing import Any

import msgspec

from runlane.engine.cache.packing import Ints
from runlane.model.event import Rows
from runlane.model.values import Column, pick

#: A later time is held as this one, and so is that of a row whose file states none.
LATEST_NS = 2**62
#: Stands after each of many ids in one string, so that a search for secrets sees where each ends.
AFTER_ID = "\t"


class Coded(msgspec.Struct, array_like=True):
    """A column with few values: each of those once, and for each row the place of its own."""

    values: list[tuple[Any, ...]]
    codes: Ints

    def spread(self, meanings: Sequence[Any]) -> Sequence[Any]:
        """For each row, the one of `meanings` that stands where its value does in `values`."""
        return [meanings[0]] * len(self.codes) if len(meanings) == 1 else pick(meanings, self.codes)

    def take(self, rows: Sequence[int]) -> "Coded":
        codes = pick(self.codes, rows)
        renumbered = dict(zip(dict.fromkeys(codes), count()))
        values = [self.values[code] for code in renumbered]
        return Coded(values, array(self.codes.typecode, map(renumbered.__getitem__, codes)))


class Ids(msgspec.Struct, array_like=True):
    """A column of ids in one string, which takes a quarter of the memory of a list. "" stands for none."""

    text: str
    bounds: Ints

    @classmethod
    def of(cls, ids: Sequence[str | None]) -> "Ids":
        texts = [(each or "") + AFTER_ID for each in ids]
        return cls("".join(texts), array("I", list(accumulate(chain([0], map(len, texts))))))

    def __getitem__(self, index: int) -> str:
        return self.text[self.bounds[index] : self.bounds[index + 1] - 1]

    def __iter__(self) -> Iterator[str]:
        ids, length = self.text.split(AFTER_ID)[:-1], len(self.bounds) - 1
        return iter(ids) if len(ids) == length else map(self.__getitem__, range(length))


def coded(rows: Rows, columns: Sequence[Column]) -> Coded:
    """`columns` as one column of tuples. Those that have a single value are not hashed, which halves the time."""
    varying = [at for at, column in enumerate(columns) if column is not rows.nothing and _varies(column)]
    keys: Iterable[tuple[Any, ...]] = zip(*(columns[at] for at in varying)) if varying else repeat((), rows.count)
    places: dict[tuple[Any, ...], int] = defaultdict(count().__next__)
    codes = list(map(places.__getitem__, keys))
    values = []
    for key in places:
        value = [column[0] for column in columns]
        for at, part in zip(varying, key):
            value[at] = part
        values.append(tuple(value))
    return Coded(values, array("B" if len(values) <= 256 else "i", codes))


def taken(column: "array[Any]", rows: Sequence[int]) -> "array[Any]":
    return array(column.typecode, pick(column, rows))


def compact_rows(rows: Sequence[int]) -> Sequence[int]:
    """Rows in rising order as a range if they lie side by side, and else as an array."""
    return range(rows[0], rows[-1] + 1) if rows and rows[-1] - rows[0] + 1 == len(rows) else array("i", rows)


def instant(time_ns: int) -> int:
    """The nearest time that the table can hold."""
    return max(-LATEST_NS, min(LATEST_NS, time_ns))


def instants(times: Column) -> "array[int]":
    try:
        return array("q", times)
    except OverflowError:
        return array("q", map(instant, times))


def _varies(column: Column) -> bool:
    return bool(column) and (column[0] != column[-1] or column.count(column[0]) < len(column))
