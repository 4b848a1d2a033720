"""JSON as people's programs really write it: NaN, lone surrogates, stray bytes, torn and glued lines."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

import msgspec
from stringzilla import count

from runlane.model import aliases
from runlane.model.errors import RunlaneError

ROW_LIMIT = 256 * 2**20
NESTING_LIMIT = 500

_BLANK = b" \t\r\n"
_BOM = b"\xef\xbb\xbf"
_SURROGATE = "[\ud800-\udfff]"  # slow to compile, and seldom needed
_ROW_START = re.compile(r'\{\s*"')
_BETWEEN_ROWS = re.compile(r"[ \t\r,]*(?:\xef\xbb\xbf)?")
_STRING = re.compile(rb'"[^"\\]*(?:\\.[^"\\]*)*"?')
_LAST_COMMA = re.compile(rb",(?=[ \t]*[}\]])")
_MEMBER = re.compile(r'(?:[ \t\r]*,)?([ \t\r]*("[^"\\]*(?:\\.[^"\\]*)*"))[ \t\r]*:[ \t\r]*')
_MOST_GUESSES = 64

#: Finds where a value ends, without converting its numbers.
_SCANNER = json.JSONDecoder(parse_int=len, parse_float=len)

_ENCODER = msgspec.json.Encoder()


def row_too_large(file: str | None = None, line: int | None = None) -> RunlaneError:
    hint = "cut the row out, or log large values to files of their own"
    return RunlaneError(f"a row is larger than the limit of {ROW_LIMIT >> 20} MiB", file, line, hint)


def row_too_deep(file: str | None = None, line: int | None = None) -> RunlaneError:
    hint = "cut the row out, or log that value as text"
    return RunlaneError(f"a row nests deeper than the limit of {NESTING_LIMIT} levels", file, line, hint)


def is_too_deep(text: bytes) -> bool:
    if len(text) <= NESTING_LIMIT or count(text, b"[") + count(text, b"{") <= NESTING_LIMIT:
        return False
    depth = 0
    for run in re.finditer(rb"[\[{]+|[\]}]+", _STRING.sub(b"", text)):
        depth += len(run[0]) if run[0][0] in b"[{" else -len(run[0])
        if depth > NESTING_LIMIT:
            return True
    return False


def _integer(digits: str) -> int | str:
    # Python refuses to convert or print an integer of thousands of digits.
    return int(digits) if len(digits) < 1000 else digits


def _finite(digits: str) -> float | str:
    value = float(digits)
    return value if abs(value) != float("inf") else digits


def parse(text: bytes) -> Any:
    """The value that `json.loads` gives, with U+FFFD for bytes that are not UTF-8."""
    try:
        return msgspec.json.decode(text)
    except ValueError:
        return json.loads(text.decode(errors="replace"), parse_int=_integer)


def strict_form(text: bytes) -> bytes:
    """The same value for a strict parser: NaN and out-of-range numbers become text, broken characters U+FFFD."""
    value = json.loads(text.decode(errors="replace"), parse_int=_integer, parse_float=_finite, parse_constant=str)
    return re.sub(_SURROGATE, "\ufffd", json.dumps(value, ensure_ascii=False)).encode()


def encode(value: Any) -> bytes:
    """One line of JSON, for any value that `parse` can give."""
    try:
        return msgspec.json.encode(value)
    except UnicodeEncodeError:
        return msgspec.json.encode(_without_surrogates(value))


def says_the_same(text: bytes, value: Any) -> bool:
    """Whether `value` has every key of the JSON `text` that it was parsed from, and spells each number as that does."""
    logged, parsed = (_STRING.sub(b'"', each).translate(None, _BLANK) for each in (text, encode(value)))
    return logged == parsed


def encode_lines(rows: Iterable[Any]) -> bytes:
    listed = list(rows)
    try:
        return _ENCODER.encode_lines(listed)
    except UnicodeEncodeError:
        return b"".join(encode(row) + b"\n" for row in listed)


def _without_surrogates(value: Any) -> Any:
    if isinstance(value, msgspec.Struct):
        parts = {name: _without_surrogates(getattr(value, name)) for name in value.__struct_fields__}
        return msgspec.structs.replace(value, **parts)
    if isinstance(value, dict):
        return dict(zip(map(_without_surrogates, value), map(_without_surrogates, value.values())))
    if isinstance(value, (list, tuple)):
        return list(map(_without_surrogates, value))
    return re.sub(_SURROGATE, "\ufffd", value) if isinstance(value, str) else value


def without_key(line: bytes, key: str) -> bytes:
    """A row without one top-level key. Its other bytes stay as they are."""
    if key.encode() not in line and b"\\u00" not in line:
        return line
    text, at, kept = line.decode("latin-1"), 1, []
    while member := _MEMBER.match(text, at):
        end = _SCANNER.raw_decode(text, member.end())[1]
        if json.loads(member[2]) != key:
            kept.append(text[member.start(1) : end])
        at = end
    return f"{{{','.join(kept)}{text[at:]}".encode("latin-1")


def salvage(line: bytes) -> tuple[list[bytes], str | None]:
    """The whole rows on a line that did not read as one, and what is wrong with the rest, if anything."""
    line = line.removeprefix(_BOM).strip(_BLANK)
    if line.startswith(b"{") and is_too_deep(line):
        raise row_too_deep()
    rows, fault = _whole_rows(line)
    if fault and _LAST_COMMA.search(line):
        # JavaScript and Python allow a comma after the last item, and people write JSON as they do those.
        mended = _whole_rows(re.sub(b"(%b)|%b" % (_STRING.pattern, _LAST_COMMA.pattern), rb"\1", line))
        return mended if len(mended[0]) > len(rows) else (rows, fault)
    return rows, fault


def _whole_rows(line: bytes) -> tuple[list[bytes], str | None]:
    # Latin-1 keeps each byte in its place, so the rows come out exactly as they were written.
    text = line.decode("latin-1")
    spans = list(_objects(text, 0))
    rest = _skip_gap(text, spans[-1][1]) if spans else 0
    fault = None
    if rest < len(text):
        spans += _glued(text, rest)
        fault = "a torn row" if text[rest] == "{" else "not a JSON object"
    rows = [line[start:end] for start, end, keys in spans if keys]
    return rows, fault or ("an empty object" if len(rows) < len(spans) else None)


def _skip_gap(text: str, at: int) -> int:
    gap = _BETWEEN_ROWS.match(text, at)
    return gap.end() if gap else at


def _objects(text: str, at: int) -> Iterator[tuple[int, int, list[str]]]:
    while text.startswith("{", at):
        try:
            row, end = _SCANNER.raw_decode(text, at)
        except (ValueError, RecursionError):
            return
        yield at, end, list(row)
        at = _skip_gap(text, end)


def _glued(text: str, fragment: int) -> list[tuple[int, int, list[str]]]:
    """The rows that a restarted writer put straight after a fragment."""
    at = fragment + 1
    for _ in range(_MOST_GUESSES):
        opening = _ROW_START.search(text, at)
        if opening is None:
            break
        spans = list(_objects(text, opening.start()))
        if spans and _is_own_row(text[fragment : opening.start()], spans[0][2], text[spans[-1][1] :]):
            return spans
        at = spans[-1][1] if spans else opening.end()
    return []


def _is_own_row(before: str, keys: list[str], after: str) -> bool:
    """Tell a glued row from an object inside the torn row, or quoted in a line of text."""
    if after and not after.startswith("{"):
        return False
    timed = any(key in aliases.TIME for key in keys)
    if not before.startswith("{"):
        return timed
    starts_alike = before[1:].lstrip().startswith(f'"{keys[0]}"')
    awaits_value = _STRING.sub(b'"', before.encode("latin-1")).rstrip().endswith((b":", b"[", b","))
    return (timed and starts_alike) if awaits_value else (timed or starts_alike or not aliases.KNOWN.isdisjoint(keys))
