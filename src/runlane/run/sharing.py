"""What is masked in anything made for sharing: a report, an export, a snapshot, a diff or the gate's messages.

A value that a rule finds in any row of the inputs, selected or not, is masked in all of them.
"""

import re
from collections.abc import Iterable, Iterator
from itertools import compress, repeat
from typing import Any, AnyStr

from stringzilla import contains

from runlane.engine.cache.parts import Part
from runlane.engine.open.inputs import Inputs
from runlane.engine.scan.decode import DecodedLines
from runlane.engine.scan.decoder_plan import Plan
from runlane.model import jsontext
from runlane.model.aliases import CAPTURED, WIRE
from runlane.model.event import Origin, Rows
from runlane.secrets.cues import lines_with_cues
from runlane.secrets.hidden import CUES, brought_out
from runlane.secrets.masker import Masked, Masker
from runlane.secrets.repeats import Repeats
from runlane.secrets.search import vendor_keys

# JSON allows this escape in place of any character, so behind one a row's bytes do not show what its text says.
_DISGUISE = re.compile(rb"\\u.*")
_HIDING = [(cue, re.compile(re.escape(cue) + b".*")) for cue in CUES]
_WIRE_KEY = jsontext.encode(WIRE)
_TOKEN_COUNT = re.compile(rb'_tokens":(?!\s*{)')

#: Whether some rows have anything to mask, and the secrets that the rules find in them.
Survey = tuple[bool, set[str]]


class Sharing:
    """Masks what is shown of `inputs`, which it reads once when it is made. It can be sent to workers.

    A caller that reads every row anyway gives no `inputs`, and has it `learn` the `survey` of each block instead.
    """

    def __init__(self, inputs: Inputs | None = None, enabled: bool = True) -> None:
        self._masker = Masker() if enabled else None
        self._rows_hold_secrets = False
        #: What the rules found in the rows.
        self.secrets: set[str] = set()
        if self._masker:
            self._needles = _as_in_json(self._masker.variables.secrets)
            if inputs:
                self.learn([survey_elsewhere(inputs), *(survey for _, _, survey in inputs.scan(self.survey))])

    @classmethod
    def from_index(cls, inputs: Inputs) -> "Sharing":
        """The same as `Sharing(inputs)`. The index tells which blocks hold a secret, and only those are read."""
        sharing = cls()
        part = Part(("secrets", sorted(sharing._needles.secrets)), sharing._survey_in_brief, tuple[bool, bool])
        found = list(inputs.kept(part, inputs.blocks()))
        telling = [(log, block) for log, block, (_, has_values) in found if has_values]
        surveys = [survey for _, _, survey in inputs.scan(sharing.survey, blocks=telling)]
        surveys.append(survey_elsewhere(inputs))
        sharing.learn([*surveys, (any(holds_secrets for _, _, (holds_secrets, _) in found), set())])
        return sharing

    def survey(self, rows: Rows) -> Survey:
        holds_secrets, found = False, set()
        for index in _suspects(rows, self._needles):
            line = rows.lines[index]
            # A row that is too deep is refused if it comes to be shown. Until then, its text is searched.
            is_too_deep = jsontext.is_too_deep(line)
            masked = self._examine(line.decode(errors="replace") if is_too_deep else jsontext.parse(line))
            holds_secrets |= is_too_deep or masked.masks > 0
            found |= masked.found
        return holds_secrets, found

    def _survey_in_brief(self, rows: Rows) -> tuple[bool, bool]:
        holds_secrets, found = self.survey(rows)
        return holds_secrets, bool(found)

    def learn(self, surveys: list[Survey]) -> None:
        """Take in the surveys of all the rows."""
        assert self._masker
        self._rows_hold_secrets = any(holds_secrets for holds_secrets, _ in surveys)
        self.secrets = set().union(*(found for _, found in surveys))
        self._masker.known = Repeats(self.secrets)
        self._needles = _as_in_json([*self._masker.variables.secrets, *self._masker.known.secrets])

    def name(self, name: str) -> str:
        """An id, or the name of a step, tool, model, lane or file, without its secrets."""
        return self._masker.mask_name(name) if self._masker else name

    def value(self, value: Any) -> Any:
        """A masked copy of any JSON value from a row, such as an error's text or a call's arguments."""
        return self._examine(value).value if self._masker else value

    def rows(self, rows: Rows) -> tuple[Rows, int]:
        """Some rows of the inputs without their secrets and their replay data, and how many those secrets were."""
        if not rows.count:
            return rows, 0
        count, old = 0, rows.origin
        changed = dict(_without_replay_data(rows))
        for index in _suspects(rows, self._needles) if self._rows_hold_secrets else ():
            masked = self._examine(changed.get(index) or _parsed(rows, index))
            if masked.masks:
                changed[index] = masked.value
                count += masked.masks
        origin = Origin(self.name(old.file), self.name(old.lane), old.renamed, old.reading)
        if not changed and (origin.file, origin.lane) == (old.file, old.lane):
            return rows, 0
        lines = list(rows.lines)
        for index, row in changed.items():
            lines[index] = jsontext.encode(row) + b"\n"
        origin.locate, origin.keeps = old.locate, old.keeps
        decoded = DecodedLines(lines, [rows.places[index] for index in range(rows.count)], Plan(), old.file)
        safe = Rows(decoded, decoded.lines, decoded.places, origin)
        # What reading them brings to light is still reported for the block.
        safe.clock, safe.unusable = rows.clock, rows.unusable
        return safe, count

    def _examine(self, value: Any) -> Masked:
        masker = self._masker
        assert masker
        return masker.examine(brought_out(value, lambda text: masker.examine(text).value))


def survey_elsewhere(inputs: Inputs) -> Survey:
    """Of the logs that `inputs` were picked from. Any row may repeat a secret of theirs."""
    found = set(inputs.secrets_elsewhere())
    return bool(found), found


def _without_replay_data(rows: Rows) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each captured row, by its index, less the raw response with its headers, which can name an account."""
    for index in compress(range(rows.count), map(contains, rows.lines, repeat(_WIRE_KEY))):
        if WIRE in (row := _parsed(rows, index)):
            row[CAPTURED] = bool(row.pop(WIRE))
            yield index, row


def _suspects(rows: Rows, needles: Repeats) -> list[int]:
    """The index of every row in which a rule could find something or that holds a needle, and of few others."""
    data = b"".join(rows.lines)
    # Most model calls have a count of tokens, and most translated rows a `call_key`. Neither names a secret.
    plain = data.replace(b'"call_key":"', b'"call_ref":"')
    places = list(lines_with_cues(_TOKEN_COUNT.sub(b'_counts":', plain) if contains(plain, b'_tokens"') else plain))
    if contains(data, rb"\u"):
        places += (match.start() for match in _DISGUISE.finditer(data))
    places += (match.start() for cue, line in _HIDING if contains(data, cue) for match in line.finditer(data))
    # Keys are ASCII, and Latin-1 keeps each byte in its place.
    places += (start for start, _ in vendor_keys(data.decode("latin-1")))
    found = set(_line_numbers(data, b"\n", places))
    if needles.secrets:
        text = data.decode(errors="replace")
        found.update(_line_numbers(text, "\n", (start for start, _ in needles.occurrences(text))))
    return sorted(found)


def _as_in_json(secrets: Iterable[str]) -> Repeats:
    return Repeats(jsontext.encode(secret)[1:-1].decode() for secret in secrets)


def _parsed(rows: Rows, index: int) -> dict[str, Any]:
    line = rows.lines[index]
    if jsontext.is_too_deep(line):
        if rows.origin.locate:
            raise jsontext.row_too_deep(rows.origin.file, rows.line_number(index))
        raise jsontext.row_too_deep(line=rows.places[index])
    row: dict[str, Any] = jsontext.parse(line)
    return row


def _line_numbers(data: AnyStr, line_end: AnyStr, positions: Iterable[int]) -> Iterator[int]:
    number = counted_to = 0
    for at in sorted(positions):
        number += data.count(line_end, counted_to, at)
        counted_to = at
        yield number
