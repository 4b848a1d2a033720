"""What the detail pane shows of each step. A chunk of steps is one task for a worker, and one element of the page."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import tzinfo
from functools import cache
from typing import Any

import msgspec

from runlane.model import aliases, figures, jsontext, rules
from runlane.model.calls import arguments
from runlane.model.columns import TOKEN_COUNTS, Columns, Reading
from runlane.model.event import Event, Origin, Rows
from runlane.model.fields import ObjectFields
from runlane.model.names import step_name
from runlane.model.times import MS, SECOND
from runlane.run.said import answer_of, reply_of
from runlane.run.sharing import Sharing
from runlane.views.html.fitting import Fitter
from runlane.views.html.page import packed
from runlane.views.text.messages import gist

#: The section that holds a model call's messages.
MESSAGES = "Messages"
_LONGEST_PREVIEW = 200

_SECTIONS = {
    "Error": "error",
    "Thinking": "thinking",
    "Text": "text",
    "Arguments": "args",
    "Output": "output",
    "Attached": "attachments",
}
_PLAIN_FIELDS = ("thinking", "attachments")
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
        **{name: (name,) for name in ("name", "lane", "status", *_PLAIN_FIELDS, *TOKEN_COUNTS)},
    }.items()
    for key in keys
}
_BOOKKEEPING = {*aliases.INTERNAL, "cache_write_1h_tokens"}
_FOLDERS = re.compile(r"^.*[\\/]")


class Chunk(msgspec.Struct):
    """Some steps, ready to be sent to a worker."""

    #: Each step's masked row, and how many characters of it there is room for.
    lines: Sequence[bytes]
    rooms: Sequence[int]
    #: By the index here of a model call: its messages, as the conversation has them, and the tools that it asked for
    #: where only other rows tell.
    exchanges: dict[int, dict[str, Any]] = {}
    asked: dict[int, str] = {}


class Details(msgspec.Struct):
    pack: Any
    #: How many more secrets were masked for it, and the index of each step that was cut.
    masked: int
    cut: list[int]


#: Does what `map` does, perhaps in workers.
Spread = Callable[[Callable[[Chunk], Details], Iterable[Chunk]], Iterator[Details]]


def packed_details(reading: Reading, sharing: Sharing, content: bool, chunk: Chunk) -> Details:
    found = details(reading, sharing, content, chunk)
    return Details(packed(found.pack), found.masked, found.cut)


def details(reading: Reading, sharing: Sharing, content: bool, chunk: Chunk) -> Details:
    rows = list(map(jsontext.parse, chunk.lines))
    columns = Rows(ObjectFields(rows), chunk.lines, range(len(rows)), Origin("", "", False, reading))
    fitter = Fitter(sharing.value)
    sections = _sections(rows, columns) if content else []
    exchanges = {at: _in_place_of(sections[at], each, Event(columns, at)) for at, each in chunk.exchanges.items()}
    contents, cut = fitter.fit_each(sections, chunk.rooms, sum(map(len, chunk.lines)))
    for at, exchange in exchanges.items():
        contents[at] = {MESSAGES: exchange, **contents[at]} if exchange else contents[at]
    is_counted = [each is not columns.nothing for each in (columns.input_tokens, columns.output_tokens)]
    counted, every = range(len(rows) * any(is_counted)), range(len(rows) * content)
    facts = {
        "Started": _moments(columns.start_ns, reading.zone),
        "Tokens": [_tokens(columns, row) for row in counted],
        "Context": [_context(columns, row) for row in counted],
        "Said": [_said(columns, row, sharing, chunk) for row in every],
        "Id": [each and fitter.cut(each, 200) for each in columns.id],
    }
    pack = {"facts": {name: column for name, column in facts.items() if any(column)}, "contents": contents}
    return Details(pack, fitter.masks, cut)


def _moments(times: list[int | None], zone: tzinfo | None) -> list[str | None]:
    """`figures.moment` of each time. That is slow, so it is asked once a minute, and the seconds are filled in."""
    around = cache(lambda minute: figures.moment(minute * 60 * SECOND, zone).partition(":00.000"))

    def spelled(time: int) -> str:
        minute, ms = divmod(time // MS, 60_000)
        before, in_calendar, after = around(minute)
        digits = str(100_000 + ms)  # padding by a format takes three times as long
        return f"{before}:{digits[1:3]}.{digits[3:]}{after}" if in_calendar else figures.moment(time)

    return [None if time is None else spelled(time) for time in times]


def _tokens(rows: Rows, row: int) -> str | None:
    is_counted = rows.input_tokens[row] is not None or rows.output_tokens[row] is not None
    return ", ".join(figures.tokens(Event(rows, row))) or None if is_counted else None


def _context(rows: Rows, row: int) -> str | None:
    """How much a model was given at one call. A span's tokens may be those of many."""
    is_model_call = rows.model[row] and rows.kind[row] != "span" and rows.kind[row] not in rules.REPORTING
    read = figures.tokens_read(Event(rows, row)) if is_model_call else 0
    return figures.count(read, "token") if read else None


def _said(rows: Rows, row: int, sharing: Sharing, chunk: Chunk) -> str | None:
    """What a model or a message said, for the list of steps, where no section tells it in words."""
    kind = rows.kind[row]
    if row in chunk.exchanges:
        # A secret can lie across the chunks of a stream, so the gist is from the row as it was logged.
        exchange = chunk.exchanges[row]
        is_silent = "text" not in exchange.get("reply", ())
        return f"calls {chunk.asked[row]}" if row in chunk.asked and is_silent else exchange.get("gist")
    if kind == "message" and not rows.text[row]:
        message = answer_of(Event(rows, row)).message
    elif rows.output[row] and (rows.model[row] or kind == "span") and (reply := reply_of(Event(rows, row))):
        message = reply.message
    else:
        return None
    return sharing.value(gist(message))[:_LONGEST_PREVIEW] or None


def _in_place_of(sections: dict[str, Any], exchange: dict[str, Any], event: Event) -> dict[str, Any]:
    """Takes from `sections` what `exchange` tells, and gives that. An output that is data reads better as data."""
    is_data = isinstance(arguments(event.output), (dict, list)) and reply_of(event) is None
    for title in _SECTIONS.keys() - {"Error", "Output" if is_data else None}:
        sections.pop(title, None)
    if fields := {key: value for key, value in sections.pop("Fields", {}).items() if key != "messages"}:
        sections["Fields"] = fields
    return {key: value for key, value in exchange.items() if key != "reply" or not is_data or event.text}


def _sections(rows: list[dict[str, Any]], columns: Columns) -> list[dict[str, Any]]:
    found: list[dict[str, Any]] = [{} for _ in rows]
    for title, concept in _SECTIONS.items():
        column = _column(concept, columns)
        for sections, value in zip(found, column) if column is not columns.nothing else ():
            if value is not None and value != "":
                sections[title] = value
    for sections, fields in zip(found, _other_fields(rows, columns)):
        if fields:
            sections["Fields"] = fields
    return found


def _other_fields(rows: list[dict[str, Any]], columns: Columns) -> Iterator[dict[str, Any]]:
    """What each row says that the page shows nowhere else."""
    keys = set().union(*rows)
    shown = {key: _column(_SHOWN_AS[key], columns) for key in _SHOWN_AS.keys() & keys}
    shown |= {key: _used_times(columns.field(key), columns) for key in keys.intersection(aliases.TIME)}
    others = keys - _BOOKKEEPING - {key for key, column in shown.items() if column == columns.fields.column(key)}
    for index, row in enumerate(rows) if others else ():
        fields = {
            key: value
            for key, value in row.items()
            if key in others and value is not None and value != {} and not (key in shown and value == shown[key][index])
        }
        if isinstance(fields.get("raised_at"), str):
            fields["raised_at"] = _FOLDERS.sub("", fields["raised_at"])
        yield fields


def _column(concept: str, columns: Columns) -> list[Any]:
    if concept == "name":
        return list(map(step_name, columns.kind, columns.name, columns.tool, columns.model, columns.is_step))
    column: list[Any] = columns.field(concept) if concept in _PLAIN_FIELDS else getattr(columns, concept)
    return column


def _used_times(values: list[Any], columns: Columns) -> list[Any]:
    """Those of a key's values that are their row's time."""
    times = zip(values, columns.clock.read(values), columns.time_ns)
    return [value if time is not None and time == own else None for value, time, own in times]
