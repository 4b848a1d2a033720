"""Search across runs. A hit is judged on the masked row, so a search can tell nothing about a secret."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain, compress, count
from typing import Any

from runlane.diagnose.diagnosis import Run, diagnose
from runlane.diagnose.run_ids import run_ids
from runlane.engine.select.prefilter import hiding_escapes, needle
from runlane.model import figures, jsontext
from runlane.model.event import Rows
from runlane.run.sharing import Sharing
from runlane.run.table import RunTable
from runlane.trace import Trace
from runlane.views.html.listing import Listing

_BEFORE, _AFTER = 40, 120


def search_runs(text: str, trace: Trace) -> list[dict[str, Any]]:
    """For each run that has a step with every word of `text` in its values, in any case: the first such step."""
    if not (words := text.lower().split()):
        return []
    table = trace.table
    run_of = {session: run for run in diagnose(table, with_warnings=False).runs for session in run.sessions}
    suspects: dict[Run, list[int]] = defaultdict(list)
    for row in compress(count(), chain.from_iterable(table.text.scan(partial(_holding, words)))):
        if run := run_of.get(table.session_of[row]):
            suspects[run].append(row)
    if not suspects:
        return []
    files = {name for run in suspects for name in _files(run)}
    sharing = Sharing.from_index(table.inputs.only([log for log in table.inputs.logs if log.name in files]))
    whole = table.without_selection()
    return [
        {"id": run_ids(run)[0], **_address(whole, run, row, sharing), "text": excerpt}
        for run, row, excerpt in _first_hits(table, suspects, sharing, words)
    ]


def _address(table: RunTable, run: Run, row: int, sharing: Sharing) -> dict[str, Any]:
    """What a run's page calls a row's step: its place, and which it is of the steps that one line holds."""
    listing = Listing(table, (doubt.file for doubt in run.doubts), run.sessions)
    if (step := listing.step_of.get(row)) is None:
        return {"step": None}
    places = list(zip(listing.step_files, listing.lines))
    (file, line), earlier = places[step], places[:step].count(places[step])
    return {"step": figures.place(sharing.name(file), line), "n": earlier + 1 if earlier else None}


def _first_hits(
    table: RunTable, suspects: dict[Run, list[int]], sharing: Sharing, words: Sequence[str]
) -> Iterator[tuple[Run, int, str]]:
    """A run's first suspect is nearly always a hit, so ever more are fetched only for the runs where it was not."""
    taken = 1
    while suspects:
        tried = {row: run for run, rows in suspects.items() for row in rows[:taken]}
        for rows, block in table.text.blocks(tried):
            for row, line in zip(rows, sharing.rows(block)[0].lines):
                if tried[row] in suspects and (excerpt := _excerpt(line, words)):
                    del suspects[tried[row]]
                    yield tried[row], row, excerpt
        suspects, taken = {run: rows[taken:] for run, rows in suspects.items() if rows[taken:]}, taken * 10


def _files(run: Run) -> set[str]:
    return {run.table.text.file(session.rows[at]) for session in run.sessions for at in (0, -1)}


def _holding(words: Sequence[str], rows: Rows) -> bytes:
    """For each row, whether it holds all the words. Only a row whose bytes allow that is parsed."""
    needles = [found for word in words if word.isascii() and (found := needle(word))]
    hides = hiding_escapes(needles).search
    return bytes(
        bool((all(map(line.lower().__contains__, needles)) or hides(line)) and _excerpt(line, words))
        for line in rows.lines
    )


def _excerpt(line: bytes, words: Sequence[str]) -> str | None:
    """The text around the first word, if the values of the row on `line` hold every word."""
    texts = [] if jsontext.is_too_deep(line) else list(_texts(jsontext.parse(line)))
    lowered = "\n".join(texts).lower()
    if not all(word in lowered for word in words):
        return None
    text = next(text for text in texts if words[0] in text.lower())
    at = text.lower().find(words[0])
    start, end = max(0, at - _BEFORE), at + len(words[0]) + _AFTER
    return "…" * (start > 0) + re.sub(r"\s+", " ", text[start:end]) + "…" * (end < len(text))


def _texts(value: Any) -> Iterator[str]:
    waiting = [value]
    while waiting:
        value = waiting.pop()
        if isinstance(value, (dict, list)):
            waiting.extend(reversed(value.values() if isinstance(value, dict) else value))
        elif value is not None:
            yield str(value)
