"""Indented JSON and arrays, brought to one object a line."""

import json
import re
from collections.abc import Iterable, Iterator

from runlane.model import jsontext
from runlane.sources.pieces import Piece

_BETWEEN_OBJECTS = re.compile(r"(?:[ \t\r\n,\]]|\xef\xbb\xbf|\[(?=\s*(?:[{\]]|\Z)))*")
_PATIENT_BYTES = 1 << 17
#: Finds where a value ends, and keeps none of its objects.
_SCANNER = json.JSONDecoder(parse_int=len, parse_float=len, object_pairs_hook=len)


def one_per_line(pieces: Iterable[Piece], name: str) -> Iterator[Piece]:
    """Text that is no object passes through, a line each, to be reported as damage like any other."""
    splitter = _Splitter(name)
    held: list[str] = []
    size = wanted = 0
    for piece in pieces:
        held.append(piece.data.decode("latin-1"))  # keeps each byte in its place
        size += len(piece.data)
        if size >= wanted:
            held = ["".join(held)]
            done, rest = splitter.split(held.pop(), final=False)
            if done.data:
                yield done
            held, size, rest = [rest], len(rest), ""
            if size > jsontext.ROW_LIMIT:
                raise jsontext.row_too_large(name, splitter.line)
            # Each try parses an unfinished object from its start, so a large one is tried ever more rarely.
            wanted = min(4 * size, jsontext.ROW_LIMIT) if size > _PATIENT_BYTES else 0
    yield splitter.split("".join(held), final=True)[0]


def _on_one_line(text: str) -> str:
    # A string cannot hold a raw line end, so this touches only the space between values.
    lines = (line.strip(" \t\r") for line in text.split("\n"))
    return "".join([line + " " if line.endswith(",") else line for line in lines]).removesuffix(" ")


class _Splitter:
    def __init__(self, name: str) -> None:
        self.name, self.line = name, 1

    def split(self, text: str, final: bool) -> tuple[Piece, str]:
        """The finished objects in `text`, and the start of an unfinished one."""
        lines: list[str] = []
        numbers: list[int] = []
        at = counted = 0
        while True:
            gap = _BETWEEN_OBJECTS.match(text, at)
            start = gap.end() if gap else at
            self.line += text.count("\n", counted, start)
            counted = start
            end = self._end_of_item(text, start, final) if start < len(text) else None
            if end is None:
                return Piece("".join(lines).encode("latin-1"), numbers), text[start:]
            lines.append(_on_one_line(text[start:end]) + "\n")
            numbers.append(self.line)
            at = end

    def _end_of_item(self, text: str, start: int, final: bool) -> int | None:
        next_item = "\n"
        if text[start] == "{":
            try:
                return _SCANNER.raw_decode(text, start)[1]
            except RecursionError:
                raise jsontext.row_too_deep(self.name, self.line) from None
            except json.JSONDecodeError as error:
                if error.pos >= len(text) and not final:
                    return None
            # The objects inside a broken one are not rows, and they are indented further than it is.
            indent = min(start - text.rfind("\n", 0, start) - 1, 16)
            next_item = rf"\n[ \t]{{0,{indent}}}[{{\[\]]"
        found = re.compile(next_item).search(text, start)
        return found.start() if found else len(text) if final else None
