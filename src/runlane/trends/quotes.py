"""Logged values as the places where their bytes stand in a file.

The index holds no text, and a title's row may take translating its whole file. A place gives it back with one read.
"""

import json
import re
from array import array
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from itertools import accumulate, islice
from typing import BinaryIO

from runlane.record.movable import open_movable

#: Which of some files, an offset in it and a length.
Stretch = tuple[int, int, int]
#: For a text: the stretches of JSON strings that it is made of, and the spaces and marks between those.
#: For a number or a flag: the one stretch that spells it.
Quote = list[Stretch | str] | dict[str, Stretch]
Value = str | int | float | bool

#: All that a quote may hold as it is. Views and translators put these between logged words.
_JOINTS = re.compile(r"[\s.:']+")
#: And these, which translators use in the names of a span's fields.
_OWN_WORDS = ("", "attributes", "service")
_MOST_PIECES = 100
#: How far past a row's line its text is sought, in turn. A call's result comes on a later line.
_REACHES = (0, 1 << 18)


class NotInFile(Exception):
    """The file does not spell a value, since it is compressed or runlane put it in its own words."""


class QuoteFinder:
    """Finds values near some lines of local files. It remembers where the lines of each file begin."""

    def __init__(self) -> None:
        self._line_starts: dict[str, array[int]] = {}

    def quotes(self, values: Sequence[Value], paths: Sequence[str], lines: Sequence[tuple[int, int]]) -> list[Quote]:
        """`lines` are where to look: each is the index of one of `paths`, and a line in that file."""
        near, far = (self._windows(paths, lines, reach) for reach in _REACHES)
        found = []
        for value in values:
            try:
                found.append(near.quote(value))
            except NotInFile:
                found.append(far.quote(value))
        return found

    def _windows(self, paths: Sequence[str], lines: Sequence[tuple[int, int]], reach: int) -> "_Windows":
        return _Windows((file, *self._window(paths[file], line, reach)) for file, line in lines)

    def _window(self, path: str, line: int, reach: int) -> tuple[int, bytes]:
        starts = self._line_starts.setdefault(path, array("q", [0]))
        with _opened(path) as file:
            file.seek(starts[-1])
            lengths = map(len, islice(file, max(0, line + 1 - len(starts))))
            starts.extend(islice(accumulate(lengths, initial=starts[-1]), 1, None))
            if line >= len(starts):
                return 0, b""
            start = file.seek(starts[line - 1])
            return start, file.read(starts[line] - start + reach)


class _Windows:
    """Parts of files, each of which is read when the earlier ones have failed."""

    def __init__(self, unread: Iterator[tuple[int, int, bytes]]) -> None:
        self._unread, self._pieces = unread, 0
        self._read: list[tuple[int, int, bytes]] = []

    def quote(self, value: Value) -> Quote:
        self._pieces = 0
        return list(self._pieces_of(value)) if isinstance(value, str) else {"json": self._find([json.dumps(value)])}

    def _find(self, spellings: Iterable[str]) -> Stretch:
        needles = [each.encode(errors="surrogatepass") for each in dict.fromkeys(spellings)]
        for file, start, data in self._all():
            for needle in needles:
                if (at := data.find(needle)) >= 0:
                    return file, start + at, len(needle)
        raise NotInFile

    def _pieces_of(self, text: str) -> Iterator[Stretch | str]:
        """The whole text if it stands somewhere, or else each half of it in the same way."""
        if text in _OWN_WORDS or _JOINTS.fullmatch(text):
            yield text
            return
        try:
            yield self._find(json.dumps(text, ensure_ascii=escaped)[1:-1] for escaped in (False, True))
        except NotInFile:
            joints, self._pieces = list(_JOINTS.finditer(text)), self._pieces + 1
            if not joints or self._pieces > _MOST_PIECES:
                raise
            middle = joints[len(joints) // 2]
            for part in (text[: middle.start()], middle[0], text[middle.end() :]):
                yield from self._pieces_of(part)

    def _all(self) -> Iterator[tuple[int, int, bytes]]:
        yield from self._read
        for window in self._unread:
            self._read.append(window)
            yield window


def quoted_values(quotes: Iterable[Quote], paths: Sequence[str]) -> list[Value]:
    """The values that `QuoteFinder.quotes` was given, unless the files changed. May raise OSError or ValueError."""
    files: dict[int, BinaryIO] = {}
    with ExitStack() as closing:

        def read(file: int, start: int, length: int) -> bytes:
            if file not in files:
                files[file] = closing.enter_context(_opened(paths[file]))
            files[file].seek(start)
            return files[file].read(length)

        def value(quote: Quote) -> Value:
            if isinstance(quote, Mapping):
                number: Value = json.loads(read(*quote["json"]))
                return number
            return "".join(each if isinstance(each, str) else json.loads(b'"%b"' % read(*each)) for each in quote)

        return list(map(value, quotes))


def _opened(path: str) -> BinaryIO:
    return open(path, "rb", opener=open_movable)
