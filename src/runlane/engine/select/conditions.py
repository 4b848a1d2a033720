"""Tests on rows. Each gives a column of truth values for a block."""

import json
import operator
import re
from collections.abc import Callable, Collection, Iterator
from fnmatch import fnmatchcase
from itertools import repeat
from typing import Any

import msgspec

from runlane.engine.select.names import MEASURES, values_of
from runlane.engine.select.prefilter import hiding_escapes, needle
from runlane.model import jsontext
from runlane.model.event import Rows
from runlane.model.times import Clock
from runlane.model.values import Column, as_text, number

#: Every matching line holds one of these, or an escape that could hide one. None: no such thing is known.
Needles = tuple[bytes, ...] | None

_ORDERINGS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_GLOB_MARKS = frozenset("*?[")
#: Values that are worked out, and so need not stand in the line.
_DERIVED = frozenset({"lane", "status", "day", *MEASURES})


class Condition(msgspec.Struct, frozen=True):
    def test(self, rows: Rows) -> Column:
        raise NotImplementedError

    def needles(self) -> Needles:
        return None

    def parts(self) -> "Iterator[Condition]":
        """This condition and all within it."""
        yield self


class All(Condition, frozen=True):
    terms: tuple[Condition, ...]

    def test(self, rows: Rows) -> Column:
        return list(map(all, zip(*(term.test(rows) for term in self.terms))))

    def needles(self) -> Needles:
        choices = [needles for term in self.terms if (needles := term.needles())]
        return max(choices, key=lambda needles: min(map(len, needles)), default=None)

    def parts(self) -> Iterator[Condition]:
        for term in self.terms:
            yield from term.parts()


class Either(All, frozen=True):
    def test(self, rows: Rows) -> Column:
        return list(map(any, zip(*(term.test(rows) for term in self.terms))))

    def needles(self) -> Needles:
        choices = [term.needles() for term in self.terms]
        return tuple(each for needles in choices for each in needles or ()) if all(choices) else None


class Not(Condition, frozen=True):
    term: Condition

    def test(self, rows: Rows) -> Column:
        return list(map(operator.not_, self.term.test(rows)))

    def parts(self) -> Iterator[Condition]:
        return self.term.parts()


class Failed(Condition, frozen=True):
    def test(self, rows: Rows) -> Column:
        return rows.failed


class Between(Condition, frozen=True):
    """Both ends are included. A row with no time is never between them."""

    since: float
    until: float

    def test(self, rows: Rows) -> Column:
        since, until = self.since, self.until
        return [time is not None and since <= time <= until for time in rows.time_ns]

    def overlaps(self, span: tuple[int, int] | None) -> bool:
        """Whether some rows may pass, given the earliest and the latest of their times, if they have any."""
        return span is not None and span[0] <= self.until and self.since <= span[1]


class OnName(Condition, frozen=True):
    """A test of one concept or field. Alone, it holds where the value is not null, false, 0 or empty."""

    name: str

    def test(self, rows: Rows) -> Column:
        return values_of(rows, self.name)

    def _needles_for(self, text: str) -> Needles:
        found = None if self.name in _DERIVED else needle(text)
        return (found,) if found else None


class Like(OnName, frozen=True):
    """A concept is `pattern`, or matches it as a glob."""

    pattern: str

    def test(self, rows: Rows) -> Column:
        column = values_of(rows, self.name)
        fitting = {self.pattern} if _GLOB_MARKS.isdisjoint(self.pattern) else set(filter(self.fits, set(column)))
        return list(map(fitting.__contains__, column))

    def fits(self, value: str | None) -> bool:
        return value is not None and (value == self.pattern or fnmatchcase(value, self.pattern))

    def fits_any(self, values: Collection[str]) -> bool:
        return self.pattern in values or (not _GLOB_MARKS.isdisjoint(self.pattern) and any(map(self.fits, values)))

    def needles(self) -> Needles:
        return self._needles_for(max(re.split(r"[*?]", self.pattern.partition("[")[0]), key=len))


class Search(OnName, frozen=True):
    pattern: re.Pattern[str]

    def test(self, rows: Rows) -> Column:
        search = self.pattern.search
        return [value is not None and search(as_text(value)) for value in values_of(rows, self.name)]


class Compare(OnName, frozen=True):
    """Numbers compare with numbers, also those written as text, and text with text. Anything else is unequal."""

    operator: str
    value: str | float | bool | None
    #: The value as typed, since an id such as 12e345 only looks like a number.
    typos: str

    def test(self, rows: Rows) -> Column:
        column, value = values_of(rows, self.name), self.value
        compare: Callable[[Any, Any], bool] = _ORDERINGS.get(self.operator, operator.eq)
        if value is None or isinstance(value, bool):
            return [each is value for each in column]
        if isinstance(value, str):
            return [isinstance(each, str) and compare(each, value) for each in column]
        if set(map(type, column)) <= {int, float}:
            return list(map(compare, column, repeat(value)))
        if compare is operator.eq and self.name in ("session", "id", "parent"):
            return [each == self.typos or (type(each) is int and each == value) for each in column]
        return [each is not None and compare(each, value) for each in map(number, column)]

    def needles(self) -> Needles:
        return self._needles_for(self.value) if self.operator == "=" and isinstance(self.value, str) else None


class CompareTime(OnName, frozen=True):
    """Times compare as instants, however each is spelled."""

    operator: str
    typos: str

    def test(self, rows: Rows) -> Column:
        read, compare = Clock(rows.clock.zone).read, _ORDERINGS[self.operator]
        [instant] = read([self.typos])
        return [time is not None and compare(time, instant) for time in read(values_of(rows, self.name))]


class Grep(Condition, frozen=True):
    """`text` is part of some value of the row, however that was escaped. Keys are not searched."""

    text: str

    def test(self, rows: Rows) -> Column:
        if (needles := self.needles()) is None:
            return list(map(self._holds, rows.lines))
        wanted, hidden = needles[0], hiding_escapes(needles).search
        return [(wanted in line or hidden(line)) and self._holds(line) for line in rows.lines]

    def needles(self) -> Needles:
        found = needle(self.text)
        return (found,) if found else None

    def _holds(self, line: bytes) -> bool:
        try:
            waiting = [_AS_WRITTEN.decode(line.decode(errors="replace"))]
        except RecursionError:
            raise jsontext.row_too_deep() from None
        while waiting:
            value = waiting.pop()
            if isinstance(value, str):
                if self.text in value:
                    return True
            elif isinstance(value, (dict, list)):
                waiting.extend(value.values() if isinstance(value, dict) else value)
        return False


_AS_WRITTEN = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=str)


def joined(kind: type[All], terms: list[Condition]) -> Condition:
    return terms[0] if len(terms) == 1 else kind(tuple(terms))
