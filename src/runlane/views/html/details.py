"""What the detail pane shows of each step. A chunk of steps is one task for a worker, and one element of the page."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import tzinfo
from functools import cache
from typing import Any

import msgspec

from runlane.model import aliases, figures, jsontext
from runlane.model.columns import TOKEN_COUNTS, Columns, Reading
from runlane.model.event import Event, Origin, Rows
from runlane.model.fields import ObjectFields
from runlane.model.names import step_name
from runlane.model.times import MS, SECOND
from runlane.run.said import reply_of
from runlane.run.sharing import Sharing
from runlane.views.html.fitting import Fitter
from runlane.views.html.page import packed
from runlane.views.text.messages import gist

STEPS_PER_CHUNK = 500
_LONGEST_PREVIEW = 200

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


class Details(msgspec.Struct):
    packed: str
    masked: int
    cut_steps: int


#: Each step's masked row, and how many characters of it the page has room for.
_Chunk = tuple[Sequence[bytes], Sequence[int]]
#: Does what `map` does, perhaps in workers.
Spread = Callable[[Callable[[_Chunk], Details], Iterable[_Chunk]], Iterator[Details]]


def packed_details(reading: Reading, sharing: Sharing, content: bool, chunk: _Chunk) -> Details:
    pack, masked, cut_steps = chunk_details(reading, sharing, content, chunk)
    return Details(packed(pack), masked, cut_steps)


def chunk_details(reading: Reading, sharing: Sharing, content: bool, chunk: _Chunk) -> tuple[dict[str, Any], int, int]:
    """A chunk's pack, how many more secrets were masked for it, and how many of its steps were cut."""
    lines, rooms = chunk
    rows = list(map(jsontext.parse, lines))
    columns = Rows(ObjectFields(rows), lines, range(len(rows)), Origin("", "", False, reading))
    fitter = Fitter(sharing.value)
    contents: list[Any] = []
    cut_steps = 0
    for sections, room in zip(_sections(rows, columns), rooms) if content else ():
        cuts = fitter.cuts
        contents.append(fitter.fit(sections, room))
        cut_steps += fitter.cuts > cuts
    facts = {
        "Started": _moments(columns.start_ns, reading.zone),
        "Tokens": [_tokens(columns, row) for row in range(len(rows))],
        "Reply": [_reply(columns, row, sharing) if content else None for row in range(len(rows))],
        "Id": [each and fitter.cut(each, 200) for each in columns.id],
    }
    return {"facts": facts, "contents": contents}, fitter.masks, cut_steps


def _moments(times: list[int | None], zone: tzinfo | None) -> list[str | None]:
    """`figures.moment` of each time. That is slow, so it is asked once a minute, and the seconds are filled in."""
    around = cache(lambda minute: figures.moment(minute * 60 * SECOND, zone).partition(":00.000"))

    def spelled(time: int) -> str:
        minute, rest = divmod(time, 60 * SECOND)
        before, in_calendar, after = around(minute)
        return f"{before}:{rest // SECOND:02}.{rest // MS % 1000:03}{after}" if in_calendar else figures.moment(time)

    return [None if time is None else spelled(time) for time in times]


def _tokens(rows: Rows, row: int) -> str | None:
    is_counted = rows.input_tokens[row] is not None or rows.output_tokens[row] is not None
    return ", ".join(figures.tokens(Event(rows, row))) or None if is_counted else None


def _reply(rows: Rows, row: int, sharing: Sharing) -> str | None:
    """What a model said, for the list of steps."""
    if not (rows.output[row] and (rows.model[row] or rows.kind[row] == "span")):
        return None
    reply = reply_of(Event(rows, row))
    # A secret can lie across the chunks of a stream.
    return None if reply is None else sharing.value(gist(reply.message))[:_LONGEST_PREVIEW] or None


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
    shown = {key: _shown(key, columns) for key in _SHOWN_AS.keys() & keys}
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
        return list(map(step_name, columns.kind, columns.name, columns.tool, columns.model, columns.is_step))
    column: list[Any] = getattr(columns, _SHOWN_AS[key])
    return column


def _used_times(values: list[Any], columns: Columns) -> list[Any]:
    """Those of a key's values that are their row's time."""
    times = zip(values, columns.clock.read(values), columns.time_ns)
    return [value if time is not None and time == own else None for value, time, own in times]
