"""Search across runs. A hit is judged on the masked row, so a search can tell nothing about a secret."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, partial
from itertools import compress, count, islice
from typing import Any

from runlane.diagnose.diagnosis import Run, diagnose
from runlane.diagnose.run_ids import run_ids
from runlane.engine.scan.blocks import Log
from runlane.engine.select.prefilter import hiding_escapes, needle
from runlane.model import figures, jsontext
from runlane.model.event import Rows
from runlane.run.sharing import Sharing
from runlane.run.table import RunTable
from runlane.sources.pieces import SQLITE, ZIP, PieceReader
from runlane.sources.storage import open_stream, os_errors
from runlane.trace import Trace
from runlane.views.html.listing import Listing

MOST_RUNS = 200

_BEFORE, _AFTER = 40, 120


def search_runs(text: str, trace: Trace) -> dict[str, Any]:
    """Of each run that has a step with every word of `text` in its values, in any case: the first such step."""
    if not (words := text.lower().split()):
        return {"runs": []}
    table, runs = trace.table, diagnose(trace.table, with_warnings=False).runs
    finder, whole = _Finder(table, runs, words), table.without_selection()
    hits: list[dict[str, Any]] = []
    waiting = filter(finder.may_hold, runs)
    while len(hits) < MOST_RUNS and (some := list(islice(waiting, MOST_RUNS))):
        if suspects := finder.suspects(some):
            sharing = Sharing.from_index(table.inputs.only(finder.logs_of(suspects)))
            found = {run: (row, excerpt) for run, row, excerpt in _first_hits(table, suspects, sharing, words)}
            hits += [
                {"id": run_ids(run)[0], **_address(whole, run, found[run][0], sharing), "text": found[run][1]}
                for run in some
                if run in found
            ]
    is_cut = len(hits) > MOST_RUNS or next(waiting, None) is not None
    return {"runs": hits[:MOST_RUNS]} | ({"note": f"only the newest {MOST_RUNS} that say so"} if is_cut else {})


class _Finder:
    """Finds the rows that hold the words before masking. Each log is read at most once."""

    def __init__(self, table: RunTable, runs: Sequence[Run], words: Sequence[str]) -> None:
        self._table, self._words = table, words
        self._run_of = {session: run for run in runs for session in run.sessions}
        self._logs: dict[Run | None, list[Log]] = defaultdict(list)
        for rows in table.text.files().values():
            for run in set(map(self._run_of.get, set(table.session_of[rows.start : rows.stop]))):
                self._logs[run].append(table.text.log(rows.start))
        self._file_may_hold = cache(partial(_file_may_hold, _needles(words)))
        self._scanned: set[Log] = set()
        self._rows: dict[Run | None, list[int]] = defaultdict(list)

    def logs_of(self, runs: Iterable[Run]) -> list[Log]:
        return list(dict.fromkeys(log for run in runs for log in self._logs[run]))

    def may_hold(self, run: Run) -> bool:
        return any(map(self._file_may_hold, self._logs[run]))

    def suspects(self, runs: Sequence[Run]) -> dict[Run, list[int]]:
        logs = set(filter(self._file_may_hold, self.logs_of(runs))) - self._scanned
        self._scanned |= logs
        for first, holds in self._table.text.scan_logs(partial(_holding, self._words), logs):
            for row in compress(count(first), holds):
                self._rows[self._run_of.get(self._table.session_of[row])].append(row)
        return {run: sorted(self._rows[run]) for run in runs if run in self._rows}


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


def _needles(words: Sequence[str]) -> list[bytes]:
    return [found for word in words if word.isascii() and (found := needle(word))]


def _file_may_hold(needles: Sequence[bytes], log: Log) -> bool:
    """A look at the bytes of another tool's log, which takes a tenth of the time of translating it."""
    if not log.content.format:
        return True
    with os_errors(log.name), open_stream(log.source.path) as stream:
        reader, missing, hides = PieceReader(stream, log.name), needles, hiding_escapes(needles).search
        if reader.magic.startswith((SQLITE, ZIP)):
            return True
        for piece in reader:
            lowered = piece.data.lower()
            if not (missing := [each for each in missing if each not in lowered]) or hides(lowered):
                return True
    return False


def _holding(words: Sequence[str], rows: Rows) -> bytes:
    """For each row, whether it holds all the words. Only a row whose bytes allow that is parsed."""
    needles = _needles(words)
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
