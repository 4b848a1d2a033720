"""The app's search of one run. It reads what the page would show, so it can tell nothing about a secret.

An offline page does the same in scripts/run/search.js, and the two must agree.
"""

import re
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import chain
from typing import Any

from runlane.model import jsontext
from runlane.run.shape import Shape
from runlane.views.html.chunks import STEPS_PER_CHUNK, Chunks
from runlane.views.html.details import MESSAGES
from runlane.views.html.step_columns import labellers, node_texts

_STEPS_AT_ONCE = 20_000
#: The keys of a model call's messages that hold something logged, and those that lead to such keys.
_LOGGED = {"text", "thinking", "attachments", "name", "arguments", "path", "settings", "value"}
_HOLDERS = {"given", "reply", "calls", "results", "edits", "tools"}
#: `Fitter` puts a space before a key that is a number.
_SPACED_KEY = re.compile(r'" (?= *[0-9]+":)')
_PLACE = re.compile(r".*:[0-9]+")


def matching_steps(chunks: Chunks, query: str) -> list[int]:
    """The steps that have each word in a name, their status or their content, or at the end of their `FILE:LINE`."""
    terms, count = query.lower().split(), len(chunks.shown.listing.places)
    if not terms:
        return []
    parts = (range(count)[at : at + _STEPS_AT_ONCE] for at in range(0, count, _STEPS_AT_ONCE))
    return sorted(step for steps in parts for step in _matching(chunks, steps, terms))


def _matching(chunks: Chunks, steps: range, terms: Sequence[str]) -> Iterator[int]:
    missing = dict(_missing_in_outline(chunks, steps, terms))
    yield from (step for step, rest in missing.items() if not rest)
    undecided = [step for step, rest in missing.items() if rest]
    listing, needles = chunks.shown.listing, {term: _needle(term) for term in terms}
    suspects = [
        (step, line)
        for step, line in zip(undecided, chunks.masked_rows(undecided)[0])
        # In a reply that was streamed, a word can lie across two chunks.
        if listing.places[step] in listing.table.conversations.exchanges
        or _may_hold(line, [needles[term] for term in missing[step]])
    ]
    for at in range(0, len(suspects), STEPS_PER_CHUNK):
        some, lines = zip(*suspects[at : at + STEPS_PER_CHUNK])
        pack = chunks.whole(some, lines)
        ids = pack["facts"].get("Id") or [None] * len(some)
        for step, id, content in zip(some, ids, pack["contents"] or [{}] * len(some)):
            values = (list(_said(value)) if title == MESSAGES else value for title, value in content.items())
            if _holds([id or "", *values], missing[step]):
                yield step


def _missing_in_outline(chunks: Chunks, steps: range, terms: Sequence[str]) -> Iterator[tuple[int, list[str]]]:
    """Each step that can match, with the terms that only its content could hold."""
    table, listing, names = chunks.shown.table, chunks.shown.listing, chunks.shown.names

    @cache
    def missing(shape: Shape) -> list[str]:
        text = "\n".join((*(label(shape) for label in labellers(names).values()), names.lane(shape.lane))).lower()
        return [term for term in terms if term not in text]

    where = chunks.places(steps) if any(map(_PLACE.fullmatch, terms)) else None
    for step in steps:
        place = listing.places[step]
        if not isinstance(place, int):
            if all(term in node_texts(place, names)["name"].lower() for term in terms):
                yield step, []
        elif table.selected[place]:
            rest = missing(table.shapes[place])
            if where:
                own = where[step - steps.start].lower()
                rest = [term for term in rest if not (_PLACE.fullmatch(term) and own.endswith(term))]
            yield step, rest


def _needle(term: str) -> bytes:
    """The longest part of a term that JSON spells as it is."""
    parts: list[str] = re.findall("[a-z0-9_-]+", term)
    return max(parts, key=len, default="").encode()


def _may_hold(line: bytes, needles: Sequence[bytes]) -> bool:
    """A quick first look. Escapes can hide a word, and colour codes can split it."""
    lowered = line.lower()
    return all(map(lowered.__contains__, needles)) or b"\\u00" in lowered


def _holds(values: list[Any], terms: Sequence[str]) -> bool:
    text = _flat(values)
    # A word that was copied from a JSON text has its quotes.
    if any('"' in term for term in terms):
        text += _SPACED_KEY.sub('"', jsontext.encode(values).decode())
    text = text.lower()
    return all(term in text for term in terms)


def _said(part: dict[str, Any]) -> Iterator[Any]:
    """What was logged, among the parts of a model call's messages."""
    for key, member in part.items():
        if key == "lines":
            yield from ("".join(line[1:]) for line in member)
        elif key in _LOGGED:
            yield member
        elif key in _HOLDERS:
            yield from chain.from_iterable(map(_said, member if isinstance(member, list) else [member]))


def _flat(value: Any) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, dict):
        return ", ".join([f"{key}: {_flat(member)}" for key, member in value.items()])
    return ", ".join(map(_flat, value)) if isinstance(value, (list, tuple)) else jsontext.encode(value).decode()
