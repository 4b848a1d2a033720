"""Telling which logs runlane has not understood: what their rows seem to hold, against what the rules read there."""

import io
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import accumulate
from typing import Any

import msgspec

from runlane import formats
from runlane.engine.scan.blocks import Block, Content, Log, count_lines
from runlane.formats.clues import TOKENS, Clue, Subject, can_tell, clues_in, names_level
from runlane.formats.detect import is_ours
from runlane.model import aliases, endings, jsontext
from runlane.model.columns import Columns, Reading
from runlane.model.errors import RunlaneError
from runlane.model.fields import ObjectFields
from runlane.model.loose import Record, string
from runlane.model.rules import OK
from runlane.sources.pieces import Piece, numbered
from runlane.sources.storage import read_range

#: A log up to this size is judged on all its rows, and a larger one on `WINDOW_BYTES` at its start, middle and end.
WHOLE_BYTES = 1 << 20
WINDOW_BYTES = 1 << 14
#: Once this much has been judged, a log that begins with the same keys as an understood one is taken to be like it.
MOST_BYTES = 2 << 20

_HINT = "if it is an agent's log, runlane cannot read its format yet; `--format jsonl` takes its rows as they are"
_NOTHING = "nothing in it is a call, a step, a status or a log level"

_READ_PATHS = frozenset(
    (*aliases.COST, *aliases.INPUT_TOKENS, *aliases.PROMPT_TOKENS, *aliases.OUTPUT_TOKENS, *aliases.CACHE_READ_TOKENS)
).union(aliases.CACHE_WRITE_TOKENS, ["status"])
_STATED_KEYS = ("status", *aliases.LEVEL, *aliases.ERROR, *aliases.COST)
#: Figures under keys that the rules know, but in a form that they do not, such as "$4" or "1.2k".
_UNUSABLE: dict[str, Subject] = {"cost": "costs", "token count": "tokens"}
_LEVEL_KEYS = frozenset(aliases.LEVEL)
_RECORDED_EVENT_KEYS = frozenset({"kind", "ts", "run_id", "span_id"})
#: For each subject, the keys that a translator writes for it, and words of which a line with a clue has one.
_TRANSLATED: dict[Subject, tuple[set[str], tuple[bytes, ...]]] = {
    "tool calls": ({"tool"}, (b"tool", b"call", b"exec")),
    "input tokens": ({"input_tokens"}, (b"tok", b"usage")),
    "output tokens": ({"output_tokens"}, (b"tok", b"usage")),
    "cached tokens": ({"cache_read_tokens", "cache_write_tokens"}, (b"cache",)),
    "tokens": ({"input_tokens", "output_tokens"}, (b"tok", b"eval")),
    "costs": ({"cost_usd", "priced_in_total"}, (b"cost", b"usd")),
    "a failure": ({"error", "status"}, (b"error", b"success")),
}
#: The rest of a key or a label, as against a sentence. Its value is something other than nothing.
_REST_OF_KEY = re.compile(rb'[\w.-]*\\?"(?!: ?(?:0[,}]|null)|(?<=error"): ?false)')
_decode = msgspec.json.Decoder(dict).decode


class NotUnderstood(msgspec.Struct, frozen=True):
    """A log whose totals may be too low and whose failures may be missing."""

    file: str
    line: int | None
    reason: str
    hint: str = _HINT

    def __str__(self) -> str:
        place = self.file if self.line is None else f"{self.file}:{self.line}"
        return f"{place}: not understood: {self.reason}; {self.hint}"


def not_understood(logs: Sequence[Log], judge: Callable[[Log], NotUnderstood | None]) -> list[NotUnderstood]:
    """One for each of `logs` that is not understood, in their order. `judge` is as `problem_in`."""
    found: dict[Log, NotUnderstood] = {}
    understood, judged_bytes = set(), 0
    for log in sorted(logs, key=lambda log: log.size):
        content = log.content
        shape = content.format, frozenset(content.keys)
        if content.unread:
            found[log] = NotUnderstood(log.name, *content.unread)
        elif content.has_foreign_fields and not (judged_bytes > MOST_BYTES and shape in understood):
            judged_bytes += sum(window.end - window.start for window in _windows(log))
            if problem := judge(log):
                found[log] = problem
            else:
                understood.add(shape)
    return [found[log] for log in logs if log in found]


def lost_in_translation(pieces: Sequence[Piece], written_keys: set[str]) -> tuple[int, str] | None:
    """The line and the reason, if a file's `pieces` show something for which its translator wrote no key at all."""
    if "inherited" in written_keys:  # a fork's copies of calls are left out on purpose
        return None
    missing = {subject: words for subject, (keys, words) in _TRANSLATED.items() if keys.isdisjoint(written_keys)}
    data = b"".join(piece.data for piece in pieces)
    for start in sorted(_lines_naming({word for words in missing.values() for word in words}, data.lower())):
        for record in _records(data[start : data.find(b"\n", start) + 1 or None]):
            for clue in clues_in(record, skip_payloads="tool" in written_keys):
                if clue.subject in missing and (clue.is_sure or clue.subject == "costs"):
                    return list(numbered(pieces))[data.count(b"\n", 0, start)][0], _reason(clue)
    return None


def _lines_naming(words: set[bytes], data: bytes) -> set[int]:
    """The offsets of the lines in which one of `words` is part of a key or a label."""
    found = set()
    for word in words:
        at = data.find(word)
        while at >= 0:
            if _REST_OF_KEY.match(data, at):
                found.add(data.rfind(b"\n", 0, at) + 1)
                at = data.find(b"\n", at) + 1 or len(data)
            at = data.find(word, at + 1)
    return found


def _windows(log: Log) -> list[Block]:
    store, size = log.content.store, log.content.size
    starts = [0] if size <= WHOLE_BYTES else [0, size // 2, size - WINDOW_BYTES]
    length = size if size <= WHOLE_BYTES else WINDOW_BYTES
    return [Block(store, start, start + length, size, 0, log.name, log.lane, False) for start in starts if size]


def problem_in(log: Log, reading: Reading) -> NotUnderstood | None:
    """Why a log is not understood, if a look at its rows shows that."""
    windows = _windows(log)
    records: list[Record] = []
    lines: list[bytes] = []
    places: list[tuple[int, int]] = []
    has_own_rows = bool(log.open_rows)
    for window in windows:
        try:
            offset, data = window.read()
        except RunlaneError:
            return None  # the scan says what is wrong, and where
        if _are_all_own(data, log.content):
            has_own_rows = True
            continue
        for place, line in enumerate(io.BytesIO(data)):
            for record in _records(line):
                if _is_own(record, log.content.format):
                    has_own_rows = True
                else:
                    records.append(record)
                    lines.append(line)
                    places.append((offset, place))
    if not records:
        return None
    rows = Columns(ObjectFields(records), len(records), reading, log.lane)
    # runlane's own rows may hold the calls and figures that the others only mention.
    is_whole = len(windows) == 1 and not has_own_rows
    if unread := _first_unread(_clues(records, lines, rows), rows, is_whole):
        return NotUnderstood(log.name, _line(log, *places[unread[0]]), _reason(unread[1]))
    if has_own_rows or _mean_something(records, rows):
        return None
    return NotUnderstood(log.name, _line(log, *places[0]), _NOTHING)


def _records(line: bytes) -> list[Record]:
    try:
        return [_decode(line)]
    except (ValueError, RecursionError):
        with suppress(RunlaneError):
            return list(map(jsontext.parse, jsontext.salvage(line)[0]))
        return []


def _are_all_own(data: bytes, content: Content) -> bool:
    """A short cut: the log's first row is runlane's own, and each of these lines has the key that tells so."""
    if "source_line" in content.keys or not _is_own(dict.fromkeys(content.keys), content.format):
        return False
    return data.count(b'"args_hash"' if "args_hash" in content.keys else b'"span_id"') == count_lines(data)


def _is_own(record: Record, format: str | None) -> bool:
    """Whether a recorder, a guard or a translator wrote the row, so that whatever else it holds is the user's own."""
    if "source_line" in record:
        return record.get("kind") != "other" and format not in formats.KEEP_FIELDS
    if is_ours(record):
        return "args_hash" in record or "run_id" in record or "span_id" in record
    return endings.KEY in record or record.keys() >= _RECORDED_EVENT_KEYS


def _first_unread(clues: Iterable[tuple[int, Clue]], rows: Columns, is_whole: bool) -> tuple[int, Clue] | None:
    """The first row with a clue that the rules did not account for, and that clue.

    A clue may repeat what another row states, as a total does. So if `is_whole`, figures are compared by their sums and
    tools by their names. Otherwise, a subject is unread only if no row has it.
    """
    amounts = _amounts_read(rows)
    tools = set(rows.tool) - {None}
    unread: list[tuple[int, Clue]] = []
    figures: dict[tuple[Subject, str], list[tuple[int, Clue]]] = defaultdict(list)
    for index, clue in clues:
        if clue.subject == "a failure":
            # A count of failures may sum up the rows that failed.
            is_unread = rows.status[index] == OK and not (clue.value and any(rows.failed))
        elif clue.subject == "tool calls":
            is_unread = not tools or (is_whole and clue.is_sure and clue.value not in (None, *tools))
        else:
            is_unread = False
            if amounts[clue.subject][index] is None:
                figures[clue.subject, clue.path].append((index, clue))
        if is_unread:
            unread.append((index, clue))
            break
    for (subject, _), found in figures.items():
        read = sum(filter(None, amounts[subject]))
        if not read or (is_whole and _total([clue.value for _, clue in found]) > 1.05 * read):
            unread.append(found[0])
    for concept, subject in _UNUSABLE.items():
        stated = rows.unusable.get(concept, {}).items()
        unread += [(index, Clue(subject, key, text, True)) for index, (key, text) in stated if _has_digit(text)]
    return min(unread, key=lambda each: each[0], default=None)


def _has_digit(value: object) -> bool:
    return isinstance(value, str) and any(map(str.isdigit, value))


def _clues(records: list[Record], lines: list[bytes], rows: Columns) -> Iterator[tuple[int, Clue]]:
    """Each row's clues, less those that a rule reads and those that mean nothing in an ordinary program's log."""
    known: dict[object, list[Clue]] = {}
    for index, (record, line) in enumerate(zip(records, lines)):
        # Most rows nest nothing, and differ from an earlier one only in values that tell nothing.
        is_flat, keys = line.count(b"{") == 1 and b"[" not in line, tuple(record)
        alike = (keys, repr(list(map(record.get, _telling(keys))))) if is_flat else index
        if alike not in known:
            known[alike] = [clue for clue in clues_in(record) if clue.path not in _READ_PATHS]
        for clue in known[alike]:
            if _LEVEL_KEYS.isdisjoint(keys) or _outranks_level(clue, rows, index):
                yield index, clue


def _outranks_level(clue: Clue, rows: Columns, index: int) -> bool:
    """A level is a line's own word on how it went. Only a call's flag or exit status says more."""
    if clue.subject == "a failure":
        return clue.is_sure and bool(rows.tool[index] or rows.model[index])
    is_bare_total = clue.subject == "tokens" and clue.path.lower().replace("_", "").endswith("totaltokens")
    return (clue.is_sure and not (is_bare_total and "usage" not in clue.path.lower())) or bool(rows.model[index])


@lru_cache(maxsize=1024)
def _telling(keys: tuple[str, ...]) -> list[str]:
    return [key for key in keys if can_tell(key) and key not in _READ_PATHS]


def _amounts_read(rows: Columns) -> dict[Subject, list[Any]]:
    def added(*columns: list[Any]) -> list[Any]:
        if all(column is rows.nothing for column in columns):
            return rows.nothing
        return [None if each.count(None) == len(each) else sum(filter(None, each)) for each in zip(*columns)]

    cached = added(rows.cache_read_tokens, rows.cache_write_tokens)
    inputs = added(rows.input_tokens, cached)
    tokens = inputs, rows.output_tokens, cached, added(inputs, rows.output_tokens)
    return {"costs": rows.amount_usd, **dict(zip(TOKENS, tokens))}


def _total(values: list[float]) -> float:
    """The least that some figures can add up to, as they may be a running total or repeat one another."""
    return values[-1] if values == list(accumulate(values, max)) else sum(set(values))


def _mean_something(records: list[Record], rows: Columns) -> bool:
    """Whether some row is a call or a step, or states a status, a level or a cost; or most are plain events."""
    if any(rows.tool) or any(rows.model) or any(ms is not None for ms in rows.duration_ms):
        return True
    if any(status != OK for status in rows.status) or any(key in each for each in records for key in _STATED_KEYS):
        return True
    if any(names_level(key) and isinstance(value, str) for each in records for key, value in each.items()):
        return True
    return 2 * sum(map(_is_plain_event, records)) > len(records)


def _is_plain_event(record: Record) -> bool:
    """A `kind`, as the articles spell an event, or a time with numbers; and nothing beside that could hold the news."""
    own = [value for key, value in record.items() if key not in aliases.KNOWN and key != "extra"]
    if kind := string(record.get("kind")):
        return kind not in ("span", "other") and not any(isinstance(value, dict) for value in own)
    has_words = any(string(record.get(key)) for key in ("event", "type", "step", *aliases.TEXT))
    return "ts" in record and not has_words and all(isinstance(value, (int, float)) for value in own)


def _line(log: Log, offset: int, place: int) -> int:
    """The line of the file that lies `place` lines after the one at `offset` in the log's content."""
    block = next(block for block in log.blocks() if offset < block.end)
    first = block.read()[0]
    return log.line(block.number, count_lines(read_range(block.store, first, offset)) + place)


def _reason(clue: Clue) -> str:
    subject = "token counts" if clue.subject in TOKENS else clue.subject
    where = f' (at "{".".join(clue.path.split(".")[-4:])[:100]}")' if clue.path else ""
    return f"it holds what looks like {subject} that runlane did not read{where}"
