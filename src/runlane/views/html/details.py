"""What the detail pane shows of each step. A chunk of steps is one task for a worker, and one element of the page."""

import re
from collections.abc import Iterator, Sequence
from datetime import tzinfo
from functools import cache, partial
from typing import Any

import msgspec

from runlane.engine.open.inputs import Inputs
from runlane.engine.scan.pool import run_tasks
from runlane.model import aliases, figures, jsontext
from runlane.model.columns import TOKEN_COUNTS, Columns, Reading
from runlane.model.fields import ObjectFields
from runlane.model.times import MS, SECOND
from runlane.secrets.masker import Masker
from runlane.views.html.fitting import Fitter
from runlane.views.html.masking import PageMasker
from runlane.views.html.page import packed

STEPS_PER_CHUNK = 500

_SECTIONS = {"error": "Error", "text": "Text", "args": "Arguments", "output": "Output"}
#: The concept under which the page already shows a key's value, if the two are equal.
_SHOWN_AS = {
    key: concept
    for concept, keys in {
        "kind": aliases.KIND,
        "tool": aliases.TOOL,
        "model": aliases.MODEL,
        "session": aliases.SESSION,
        "id": aliases.ID,
        "parent": aliases.PARENT,
        "amount_usd": aliases.COST,
        "duration_ms": aliases.DURATION,
        "error": (*aliases.ERROR, *aliases.ERROR_IF_FAILED),
        "text": aliases.TEXT,
        "args": aliases.ARGS,
        "output": aliases.OUTPUT,
        **{name: (name,) for name in ("name", "lane", "status", *TOKEN_COUNTS)},
    }.items()
    for key in keys
}
_BOOKKEEPING = {*aliases.INTERNAL, "cache_write_1h_tokens"}
_FOLDERS = re.compile(r"^.*[\\/]")


class Chunk(msgspec.Struct):
    """Each step's row as it was written, and how many characters of it the page has room for."""

    lines: Sequence[bytes]
    rooms: Sequence[int]


class Details(msgspec.Struct):
    packed: str
    masked: int
    cut_steps: int


def details(lines: Sequence[bytes], rooms: Sequence[int], inputs: Inputs, content: bool) -> Iterator[Details]:
    starts = range(0, len(lines), STEPS_PER_CHUNK)
    chunks = (Chunk(lines[at : at + STEPS_PER_CHUNK], rooms[at : at + STEPS_PER_CHUNK]) for at in starts)
    parallel = inputs.is_large and len(starts) > 1
    return run_tasks(partial(_chunk_details, inputs.reading, content), chunks, parallel, executor=None)


def _chunk_details(reading: Reading, content: bool, chunk: Chunk) -> Details:
    rows = list(map(jsontext.parse, chunk.lines))
    columns = Columns(ObjectFields(rows), len(rows), reading, "")
    masker = PageMasker()
    fitter = Fitter(masker)
    contents: list[Any] = []
    cut_steps = 0
    masked = [_masked(sections, masker) for sections in _sections(rows, columns)] if content else []
    for sections, room in zip(masked, chunk.rooms):
        # A parent's error can quote a secret that only its child's arguments name.
        if "Error" in sections:
            sections["Error"] = masker.mask_error(sections["Error"])
        cuts = fitter.cuts
        contents.append(fitter.fit(sections, room))
        cut_steps += fitter.cuts > cuts
    facts = {
        "Started": _moments(columns.start_ns, reading.zone),
        "Tokens": list(map(_tokens, *(getattr(columns, name) for name in TOKEN_COUNTS))),
        "Id": [each and fitter.cut(masker.mask_text(each), 200) for each in columns.id],
    }
    return Details(packed({"facts": facts, "contents": contents}), masker.count, cut_steps)


def _masked(sections: dict[str, Any], masker: Masker) -> dict[str, Any]:
    """Plain text comes last, as it can repeat a value that only its name elsewhere shows to be a secret."""
    named = {title: masker.mask(value) for title, value in sections.items() if not isinstance(value, str)}
    return {title: named[title] if title in named else masker.mask_error(value) for title, value in sections.items()}


def _moments(times: list[int | None], zone: tzinfo | None) -> list[str | None]:
    """`figures.moment` of each time. That is slow, so it is asked once a minute, and the seconds are filled in."""
    around = cache(lambda minute: figures.moment(minute * 60 * SECOND, zone).partition(":00.000"))

    def spelled(time: int) -> str:
        minute, rest = divmod(time, 60 * SECOND)
        before, in_calendar, after = around(minute)
        return f"{before}:{rest // SECOND:02}.{rest // MS % 1000:03}{after}" if in_calendar else figures.moment(time)

    return [None if time is None else spelled(time) for time in times]


def _tokens(*counts: int | None) -> str | None:
    if not any(counts):
        return None
    return ", ".join(f"{n:,} {name}" for n, name in zip(counts, ("in", "out", "cache read", "cache write")) if n)


def _sections(rows: list[dict[str, Any]], columns: Columns) -> list[dict[str, Any]]:
    found: list[dict[str, Any]] = [{} for _ in rows]
    stated = {title: getattr(columns, concept) for concept, title in _SECTIONS.items()}
    for title, column in (stated | {"Fields": _other_fields(rows, columns)}).items():
        for sections, value in zip(found, column) if column is not columns.nothing else ():
            if value is not None and value != "":
                sections[title] = value
    return found


def _other_fields(rows: list[dict[str, Any]], columns: Columns) -> list[dict[str, Any] | None]:
    """What each row says that the page shows nowhere else."""
    keys = set().union(*rows)
    # A name beside a value tells the masker whether that is a secret.
    shown = {key: _shown(key, columns) for key in _SHOWN_AS.keys() & keys - ({"name"} if "value" in keys else set())}
    shown |= {key: _used_times(columns.field(key), columns) for key in keys.intersection(aliases.TIME)}
    others = keys - _BOOKKEEPING - {key for key, column in shown.items() if column == columns.fields.column(key)}
    found = []
    for index, row in enumerate(rows):
        fields = {
            key: value
            for key, value in row.items()
            if key in others and value is not None and value != {} and not (key in shown and value == shown[key][index])
        }
        if isinstance(fields.get("raised_at"), str):
            fields["raised_at"] = _FOLDERS.sub("", fields["raised_at"])
        found.append(fields or None)
    return found


def _shown(key: str, columns: Columns) -> list[Any]:
    if key == "name":
        return [tool or model or name for tool, model, name in zip(columns.tool, columns.model, columns.name)]
    column: list[Any] = getattr(columns, _SHOWN_AS[key])
    return column


def _used_times(values: list[Any], columns: Columns) -> list[Any]:
    """Those of a key's values that are their row's time."""
    times = zip(values, columns.clock.read(values), columns.time_ns)
    return [value if time is not None and time == own else None for value, time, own in times]
