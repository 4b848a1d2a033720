"""One run as inputs of its own, so that any question can be asked of it alone."""

import io
from array import array
from collections import defaultdict
from collections.abc import Iterator, Sequence
from copy import copy
from functools import partial
from itertools import compress, count, takewhile
from operator import itemgetter

from msgspec.structs import replace

from runlane.conversation.threads import Threads
from runlane.diagnose.diagnosis import Run
from runlane.diagnose.doubts import DoubtedInputs
from runlane.diagnose.warning_rules import warnings
from runlane.diagnose.warnings import WarningFinding
from runlane.engine.scan.blocks import Content, Log
from runlane.model import jsontext
from runlane.model.endings import is_mark_alone
from runlane.model.errors import RunlaneError
from runlane.run.sharing import Sharing
from runlane.run.table import RunTable
from runlane.run.writers import Writer

#: A row, with its line in its file.
_Line = tuple[int, bytes]
#: A row's file and line, and which of that line's rows it is.
_Place = tuple[str, int, int]


class NoSuchRun(RunlaneError):
    """No run has the id that was asked for."""


def inputs_of(run: Run) -> DoubtedInputs:
    """The run's logs. One that holds other runs too is replaced by a copy of this run's rows, citing the same lines."""
    table, whole = run.table, run.table.inputs
    sessions = set(run.sessions)
    causes = {writer for writer, row in table.causes.items() if table.session_of[row] in sessions}
    writers = [each for each in table.writers if each.mark.writer in causes or not sessions.isdisjoint(each.sessions)]
    files, marked = table.text.files(), {each.file for each in writers}
    logs = []
    for log in (log for log in whole.logs if log.name in files or log.name in marked):
        held = files.get(log.name, range(0))
        own = list(compress(held, map(sessions.__contains__, table.session_of[held.start : held.stop])))
        if not own and log.name not in marked:
            continue
        is_all = len(own) == len(held) and _is_held_whole(run, log)
        logs.append(log if is_all else _copy(log, [*_rows(run, own), *_marks(log, writers)]))

    has_key = any(session in table.run_keys for session in run.sessions)
    options = replace(whole.options, quiet=True, run_key=whole.options.run_key if has_key else None)
    inputs = DoubtedInputs(options, logs, run.doubts)
    inputs.scratch = whole.scratch
    if (shared := _shared_warnings(run)) is not None:
        inputs.warnings = partial(_moved, *shared)
    inputs.secrets_elsewhere = lambda: Sharing.from_index(whole).secrets
    # A copy has its log's path, and would displace what the index holds for that.
    inputs.index = whole.index if set(logs) <= set(whole.logs) else None
    return inputs


def _shared_warnings(run: Run) -> tuple[list[WarningFinding], dict[int, _Place]] | None:
    """The warnings of a run that shares a conversation with another, and where its rows lie. None for any other run."""
    table, sessions = run.table, set(run.sessions)
    if len(sessions) == len(table.sessions) or not table.conversations.exchanges:
        return None
    threads, own = Threads(table), {row for session in sessions for row in session.rows}
    if all((row in own) == (before in own) for row, before in threads.before.items()):
        return None
    # A warning names a call by the number that it has in the run alone.
    numbers = {row: number for number, row in enumerate(filter(own.__contains__, threads.calls), 1)}
    threads.numbers = dict.fromkeys(threads.calls, 0) | numbers
    return [each for each in warnings(threads) if each.row in own], _places(table, sorted(own))


def _places(table: RunTable, rows: Sequence[int]) -> dict[int, _Place]:
    counts: dict[tuple[str, int], Iterator[int]] = defaultdict(count)
    lines = zip(map(table.text.file, rows), map(table.text.line, rows))
    return {row: (*line, next(counts[line])) for row, line in zip(rows, lines)}


def _moved(found: list[WarningFinding], places: dict[int, _Place], table: RunTable) -> Iterator[WarningFinding]:
    """Warnings of the table that `places` is of, as those of `table`."""
    rows_at = {place: row for row, place in _places(table, range(len(table.shapes))).items()}
    new = {row: rows_at[place] for row, place in places.items() if place in rows_at}
    for each in (copy(each) for each in found if each.row in new):
        each.table, each.row, each.top = table, new[each.row], new[each.row]
        lists = each.spent, each.evidence, each.repeats
        each.spent, each.evidence, each.repeats = ([new[row] for row in rows if row in new] for rows in lists)
        yield each


def _is_held_whole(run: Run, log: Log) -> bool:
    """Whether the run's table has every row of a log."""
    only = run.table.excerpt
    return only is None or all(part.key in only.sessions for each, part in only.catalogue.in_logs() if each is log)


def _rows(run: Run, rows: Sequence[int]) -> Iterator[_Line]:
    for members, block in run.table.text.blocks(rows):
        yield from zip(map(run.table.text.line, members), block.lines)


def _marks(log: Log, writers: Sequence[Writer]) -> Iterator[_Line]:
    """The rows of a log that hold nothing but the mark of one of `writers`."""
    names = [jsontext.encode(each.mark.writer) for each in writers]
    last = max((each.line for each in writers if each.file == log.name), default=0)
    for block in takewhile(lambda block: log.line(block.number, 0) <= last, log.blocks()):
        data = block.read()[1]
        for place, line in enumerate(io.BytesIO(data) if any(name in data for name in names) else ()):
            if any(name in line for name in names) and is_mark_alone(line):
                yield log.line(block.number, place), line


def _copy(log: Log, lines: list[_Line]) -> Log:
    if not log.content.format:  # a translator's rows need not be in the order of their lines
        lines.sort(key=itemgetter(0))
    data, known = b"".join(line.rstrip(b"\n") + b"\n" for _, line in lines), log.content
    numbers = array("q", map(itemgetter(0), lines))
    content = Content(data, len(data), known.format, numbers, known.keys, has_foreign_fields=known.has_foreign_fields)
    return Log(replace(log.source, open_rows=b""), content, log.lane, log.renamed)
