"""Entries as the index may keep them: each logged value is replaced by the place where it stands in a log."""

from collections.abc import Callable, Sequence
from typing import Any

import msgspec
from msgspec.structs import replace

from runlane.diagnose.briefs import Failure
from runlane.diagnose.doubts import QuotingDoubt
from runlane.engine.cache.packing import has_sentence, pack, texts_in
from runlane.engine.scan.blocks import Log, digest
from runlane.trends.entries import Described, Label, Labels, RunEntry
from runlane.trends.quotes import NotInFile, Quote, QuoteFinder, quoted_values


class Textless(msgspec.Struct, array_like=True):
    #: In place of each logged value they have its index in `quotes`, written as a string.
    entries: list[RunEntry]
    quotes: list[Quote]
    #: Of the values, in case a file changes between a look at its state and a read of its bytes.
    digest: bytes


def without_text(found: Sequence[Described], logs: Sequence[Log], finder: QuoteFinder) -> Textless | None:
    """The entries of some runs in `logs`. None if they cannot be kept without text."""
    files = {log: place for place, log in enumerate(logs)}
    values: list[Label] = []
    entries, quotes = [], []
    #: Sentences that are runlane's own, or that name a file.
    harmless = {text for log in logs for text in (log.name, log.lane)}

    def number(value: Label) -> str:
        values.append(value)
        return str(len(values) - 1)

    for entry, run, rows in found:
        if any(isinstance(doubt, QuotingDoubt) for doubt in entry.doubts):
            return None
        harmless.update(text for doubt in entry.doubts for text in (doubt.reason, doubt.hint, doubt.file))
        harmless.update(measure.gap or "" for measure in entry.measures.values())
        first, text = len(values), run.table.text
        entries.append(_with_values(entry, number))
        lines = list(dict.fromkeys((files[text.log(row)], text.line(row)) for row in rows))
        try:
            quotes += finder.quotes(values[first:], [log.source.path for log in logs], lines)
        except (NotInFile, OSError):
            return None
    if (packed := pack(entries)) is None or has_sentence(texts_in(packed) - harmless):
        return None
    return Textless(entries, quotes, _digest(values))


def with_text(kept: Textless, logs: Sequence[Log]) -> list[RunEntry] | None:
    """The entries as they were. None if the logs no longer say the same."""
    try:
        values = quoted_values(kept.quotes, [log.source.path for log in logs])
    except (OSError, ValueError):
        return None
    if _digest(values) != kept.digest:
        return None
    return [_with_values(entry, lambda number: values[int(number)]) for entry in kept.entries]


def _with_values(entry: RunEntry, change: Callable[[Any], Any]) -> RunEntry:
    """A copy of an entry, in which `change` has replaced all that was taken from a log and is no name."""

    def labels(own: Labels) -> Labels:
        return {change(name): change(value) for name, value in own.items()}

    def failure(own: Failure) -> Failure:
        return replace(own, error=own.error and change(own.error))

    return replace(
        entry,
        title=entry.title if entry.is_title_a_name else change(entry.title),
        tags=labels(entry.tags),
        fields=labels(entry.fields),
        mixed=set(map(change, entry.mixed)),
        cause=entry.cause and failure(entry.cause),
        other_failures=list(map(failure, entry.other_failures)),
        open_run=None,
    )


def _digest(values: Sequence[Label]) -> bytes:
    return digest(ascii(values).encode())
