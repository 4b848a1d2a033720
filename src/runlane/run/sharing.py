"""What is masked in anything made for sharing: a report, an export, a snapshot, a diff or the gate's messages."""

import copy
import os
import re
from collections.abc import Iterable, Iterator
from typing import Any, AnyStr

from runlane.engine.open.inputs import Inputs
from runlane.engine.scan.decode import DecodedLines
from runlane.engine.scan.decoder_plan import Plan
from runlane.model import aliases, jsontext
from runlane.model.event import Origin, Rows
from runlane.secrets.masker import Masker
from runlane.secrets.names import STEMS
from runlane.secrets.search import find_secrets

_NEEDLES = [word.encode() for word in (*STEMS, "curl ")]
# Behind these escapes a row's bytes do not show what its text says.
_DISGUISE = re.compile(rb"\\[u/bf].*")


class Sharing:
    """Masks what is shown of `inputs`. It is made where the command runs, and can be sent to workers."""

    def __init__(self, inputs: Inputs, enabled: bool = True) -> None:
        self._masker = Masker() if enabled else None
        secrets = [value for value in os.environ.values() if self._masker and self._masker.mask_text(value) != value]
        self._variables = [jsontext.encode(value)[1:-1].lower() for value in secrets]

    def name(self, name: str) -> str:
        """An id, or the name of a step, tool, model, lane or file, without its secrets."""
        return self._masker.mask_text(name) if self._masker else name

    def value(self, value: Any) -> Any:
        """A masked copy of any JSON value from a row, such as an error's text or a call's arguments."""
        return self._masker.mask(value) if self._masker else value

    def rows(self, rows: Rows) -> tuple[Rows, int]:
        """The rows without their secrets, and how many those were."""
        if self._masker is None or not rows.count:
            return rows, 0
        masker = copy.deepcopy(self._masker)
        masker.count = 0
        lines, old = list(rows.lines), rows.origin
        for index in self._suspects(b"".join(lines)):
            before = masker.count
            row = _masked_row(masker, _parsed(rows, index))
            if masker.count > before:
                lines[index] = jsontext.encode(row) + b"\n"
        count = masker.count
        origin = Origin(masker.mask_text(old.file), masker.mask_text(old.lane), old.renamed, old.reading)
        if not masker.count:
            return rows, 0
        origin.locate, origin.keeps = old.locate, old.keeps
        decoded = DecodedLines(lines, [rows.places[index] for index in range(rows.count)], Plan(), old.file)
        safe = Rows(decoded, decoded.lines, decoded.places, origin)
        # What reading them brings to light is still reported for the block.
        safe.clock, safe.unusable = rows.clock, rows.unusable
        return safe, count

    def _suspects(self, data: bytes) -> list[int]:
        """Every line in which the masker would find something, and few others."""
        # A count of tokens is no secret, and most model calls have one.
        folded = data.lower().replace(b'_tokens":', b'_counts":')
        places = [at for needle in (*_NEEDLES, *self._variables) for at in _first_on_each_line(folded, needle)]
        named = _line_numbers(data, b"\n", [*places, *(match.start() for match in _DISGUISE.finditer(data))])
        # What is left are secrets that need no name. Without the keys' colons, the search for names is quick.
        text = data.replace(b'":', b'" ').decode(errors="replace")
        shaped = _line_numbers(text, "\n", (start for start, _ in find_secrets(text)))
        return sorted({*named, *shaped})


def _parsed(rows: Rows, index: int) -> dict[str, Any]:
    line = rows.lines[index]
    if jsontext.is_too_deep(line):
        if rows.origin.locate:
            raise jsontext.row_too_deep(rows.origin.file, rows.line_number(index))
        raise jsontext.row_too_deep(line=rows.places[index])
    row: dict[str, Any] = jsontext.parse(line)
    return row


def _masked_row(masker: Masker, row: dict[str, Any]) -> dict[str, Any]:
    masked: dict[str, Any] = masker.mask(row)
    for key in (*aliases.ERROR, *aliases.ERROR_IF_FAILED):
        if isinstance(masked.get(key), str):
            masked[key] = masker.mask_error(masked[key])
    return masked


def _first_on_each_line(data: bytes, needle: bytes) -> Iterator[int]:
    at = data.find(needle)
    while at >= 0:
        yield at
        at = data.find(needle, data.index(b"\n", at))


def _line_numbers(data: AnyStr, line_end: AnyStr, positions: Iterable[int]) -> Iterator[int]:
    number = counted_to = 0
    for at in sorted(positions):
        number += data.count(line_end, counted_to, at)
        counted_to = at
        yield number
