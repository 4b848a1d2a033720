"""From a block's lines to its rows. Only a line that fails is given a closer look."""

from collections.abc import Sequence
from operator import attrgetter, itemgetter
from typing import Any

import msgspec

from runlane.engine.scan.decoder_plan import Layout, Plan
from runlane.model import jsontext
from runlane.model.errors import RunlaneError
from runlane.model.fields import Fields, ObjectFields
from runlane.model.values import Column

_SAMPLE_LINES = 8
_MOST_INDENTED_LINES = 2000


class DecodedLines:
    """The rows of some lines. Each of `lines` is one JSON object and a line end, and `places` says where it stood."""

    def __init__(self, lines: list[bytes], places: Sequence[int], plan: Plan, file: str, has_cr: bool = False) -> None:
        self.lines, self.places, self._plan, self._file = lines, places, plan, file
        #: (place, what is wrong) for each line that was not just rows.
        self.damage: list[tuple[int, str]] = []
        #: Whether `lines` are the given ones, byte for byte.
        self.verbatim = not has_cr and _are_tidy(lines)
        if not self.verbatim:
            self._tidy()
        self._strict = self.lines
        self._columns: dict[str, Column] = {}
        self._records: list[Any] | None = None
        self._decode(complete=False)
        self.damage.sort()

    def column(self, key: str) -> Column | None:
        if key not in self._columns:
            if not (self._plan.ask(key) and self._holds(key, whole=True)):
                return None
            column = _attribute(self._records, self._layout.attributes[key])
            self._columns[key] = column if key in self._layout.decoded else _values(column)
        return self._columns[key]

    def undecoded(self, key: str) -> Column | None:
        self._plan.hold(key)
        if not self._holds(key, whole=False):
            return None
        if key in self._layout.members:
            return self.column(key)
        return _attribute(self._records, self._layout.attributes[key])

    def within(self, key: str) -> Fields | None:
        self._plan.enter(key)
        if not self._holds(key, whole=False):
            return None
        if key in self._layout.members:
            return _Members(self._records, self._layout.members[key])
        column = _attribute(self._records, self._layout.attributes[key])
        return ObjectFields(column if key in self._layout.decoded else _values(column))

    def _holds(self, key: str, whole: bool) -> bool:
        """Whether some row may have `key`, having decoded again if the records cannot tell."""
        layout = self._layout
        if not (key in layout.attributes or layout.closed) or (whole and key in layout.members):
            self._decode(complete=True)
        return key in self._layout.attributes and key not in self._layout.absent

    def _tidy(self) -> None:
        given, places = self.lines, self.places
        kept, self.lines, index = [], [], 0
        while index < len(given):
            line, span = given[index].strip(), 1
            if line == b"{":
                line, span = _indented_object(given, index)
            if line.startswith(b'{"') or line.strip(b"{ \t") != b"}":
                if line:
                    self.lines.append(line + b"\n")
                    kept.append(places[index])
            else:
                self.damage.append((places[index], "an empty object" if b"{" in line else "not a JSON object"))
            index += span
        self.places = kept

    def _decode(self, complete: bool) -> None:
        self._plan.begin(self._file, self._strict[:_SAMPLE_LINES])
        while not self._try(self._plan.layout(complete), complete):
            pass

    def _try(self, layout: Layout, complete: bool) -> bool:
        """Decode every line, or return False on meeting keys that call for another layout."""
        records: list[Any] = []
        repairs: dict[int, tuple[list[bytes], list[bytes], str | None]] = {}
        rest, gained = iter(self._strict), 0
        while True:
            try:
                records.extend(map(layout.decode, rest))  # on failure, keeps the records before the bad line
                break
            except (ValueError, RecursionError):
                index = len(records) - gained
            rows, fault = self._salvage(index)
            strict = list(map(jsontext.strict_form, rows))
            self._plan.learn(strict)
            if self._plan.layout(complete) is not layout:
                self._plan.learn(self._strict[index : index + 4 * _SAMPLE_LINES])
                return False
            records.extend(map(layout.decode, strict))
            repairs[index] = rows, strict, fault
            gained += len(rows) - 1
        self._records = records
        self._layout = layout
        if repairs:
            self._repair(repairs)
        return True

    def _salvage(self, index: int) -> tuple[list[bytes], str | None]:
        try:
            return jsontext.salvage(self.lines[index])
        except RunlaneError as error:
            raise RunlaneError(error.cause, line=self.places[index], hint=error.hint) from None

    def _repair(self, repairs: dict[int, tuple[list[bytes], list[bytes], str | None]]) -> None:
        lines, strict, places = self.lines.copy(), self._strict.copy(), list(self.places)
        for index, (rows, strict_rows, fault) in reversed(repairs.items()):
            whole = [row + b"\n" for row in rows]
            self.verbatim &= whole == [lines[index]]
            if fault:
                self.damage.append((places[index], fault))
            here = slice(index, index + 1)
            lines[here], strict[here], places[here] = whole, strict_rows, [places[index]] * len(rows)
        self.lines, self._strict, self.places = lines, strict, places


class _Members:
    """The fields of a nested object that the layout decoded as a record of its own."""

    def __init__(self, records: list[Any] | None, attributes: dict[str, str]) -> None:
        self._records, self._attributes = records, attributes

    def column(self, key: str) -> Column | None:
        return _attribute(self._records, self._attributes[key]) if key in self._attributes else None

    undecoded = column

    def within(self, key: str) -> Fields | None:
        column = self.column(key)
        return None if column is None else ObjectFields(column)


def _attribute(records: list[Any] | None, name: str) -> Column:
    return list(map(attrgetter(name), records or ()))


def _are_tidy(lines: list[bytes]) -> bool:
    """No line is blank, indented, unended or `{}`: a JSON object with a quote for its second byte can be none."""
    try:
        seconds = bytes(map(itemgetter(1), lines))
    except IndexError:
        return False
    return not seconds.strip(b'"') and (not lines or lines[-1].endswith(b"\n"))


def _indented_object(lines: list[bytes], start: int) -> tuple[bytes, int]:
    """An object that someone pretty-printed among the rows, as one line, and how many lines it took."""
    for end in range(start + 1, min(len(lines), start + _MOST_INDENTED_LINES)):
        if not lines[end][:1].isspace():
            if lines[end].strip() == b"}":
                return b"".join(map(bytes.strip, lines[start : end + 1])), end + 1 - start
            break
    return b"{", 1


def _values(raws: Column) -> Column:
    text = b"[%b]" % b",".join(raws)
    try:
        try:
            values: Column = msgspec.json.decode(text)
        except ValueError:
            values = msgspec.json.decode(jsontext.strict_form(text))
    except RecursionError:
        raise jsontext.row_too_deep() from None
    return values
