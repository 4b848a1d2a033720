"""Which rows of some logs are copies of rows in the others."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from runlane.engine.cache.parts import Part
from runlane.engine.open.inputs import Inputs
from runlane.engine.open.overlap import may_be_result
from runlane.engine.scan.blocks import Log
from runlane.model import jsontext
from runlane.model.aliases import WIRE
from runlane.model.event import Rows
from runlane.model.rules import INTERRUPTED, RUNNING
from runlane.sources.output import is_stamped

#: A shorter span id may be a counter, which every worker of a run begins at 1.
_UNIQUE_ID_LENGTH = 12
_RUNNING, _INTERRUPTED, _ENDED = range(3)
_Described = list[tuple[int, int, int | None, int, str, int | None]]


class _RowIdentity(NamedTuple):
    position: int
    #: The same for a row and its copies.
    digest: int
    #: The digest of its run id and span id, if those identify it.
    span: int | None
    progress: int
    lane: str
    time: int | None


def copied_rows(inputs: Inputs, suspects: set[Log], backed_up: dict[Log, Log]) -> dict[Log, set[int]]:
    """For each log that has any, the positions of the lines to leave out so that every row counts once.

    `suspects` are the logs that may share rows, and `backed_up` has the original of each backup among them.
    """
    rows = _read(inputs.only([log for log in inputs.logs if log in suspects]))
    if results := list(filter(may_be_result, rows)):
        # A result may draw on any log. Of those, only the rows that it has are held in memory.
        wanted = {digest for log in results for row in rows[log] for digest in (row.digest, row.span)} - {None}
        rows |= _read(inputs.only([log for log in inputs.logs if log not in suspects]), wanted)

    # A capture copies in the program's own logs, and only beside its calls are they one run with those.
    captures = {os.path.dirname(log.name) for log in inputs.logs if WIRE in log.content.keys}

    def copy_last(log: Log) -> tuple[object, ...]:
        if _is_merged(log):
            return 2, len({row.lane for row in rows[log]}), log.size
        is_apart = os.path.dirname(log.name) not in captures
        return log in backed_up, not log.open_rows, is_apart, -log.size, log.source.stamp or (0, 0)

    rows = {log: rows[log] for log in sorted(rows, key=copy_last)}
    found = defaultdict(set)
    for log, row in (*_outdated(rows), *_same_ids(rows), *_same_lines(rows, suspects, backed_up)):
        found[log].add(row.position)
    return found


def holds_all(inputs: Inputs, other: Log) -> bool:
    """Whether the inputs have every row of another log, or for a step that was open there, a later row."""
    [rows] = _read(inputs.only([other])).values()
    wanted = {row.digest if row.progress == _ENDED else row.span for row in rows}
    held = (row for each in _read(inputs, wanted).values() for row in each)
    return not wanted.difference(digest for row in held for digest in (row.digest, row.span))


def _is_merged(log: Log) -> bool:
    return log.content.keys[:1] == ("lane",) or is_stamped(log.source)


def _read(inputs: Inputs, wanted: set[int | None] | None = None) -> dict[Log, list[_RowIdentity]]:
    found: dict[Log, list[_RowIdentity]] = {log: [] for log in inputs.logs}
    for log, block, rows in inputs.kept(Part("identities", _describe, _Described, every_row=True)) if found else ():
        first = log.position(block.number, 0)
        if wanted is not None:
            rows = [row for row in rows if row[1] in wanted or (row[2] and row[2] in wanted)]
        found[log] += [_RowIdentity(first + row[0], *row[1:]) for row in rows]
    return found


def _describe(rows: Rows) -> _Described:
    """The fields of a `_RowIdentity` for each of a block's rows, with its place in the block for its position."""
    from xxhash import xxh3_64_intdigest as digest

    found = []
    ids = zip(rows.field("run_id"), rows.field("span_id"))
    for index, (line, (run, span), time) in enumerate(zip(rows.lines, ids, rows.time_ns)):
        own_lane = rows.own_lane[index]
        is_unique = len(str(span)) >= _UNIQUE_ID_LENGTH
        is_traced = run is not None and span is not None and (is_unique or time is not None)
        if is_traced and is_unique:
            # Some tools write a row for a span's start and another for its end.
            text = jsontext.encode((run, span, rows.kind[index], time))
        else:
            text = line if rows.own_lane is rows.nothing else jsontext.without_key(line, "lane")
        span = digest(jsontext.encode((run, span, is_unique or time))) if is_traced else None
        progress = {RUNNING: _RUNNING, INTERRUPTED: _INTERRUPTED}.get(rows.status[index], _ENDED) if span else _ENDED
        found.append((rows.places[index], digest(text), span, progress, own_lane or rows.file_lane, time))
    return found


def _outdated(rows: dict[Log, list[_RowIdentity]]) -> Iterator[tuple[Log, _RowIdentity]]:
    """The rows of open steps, except for each step the one that tells most. Of equals, the first log's stays."""
    open_spans = {row.span for each in rows.values() for row in each if row.progress != _ENDED}
    best: dict[int | None, tuple[int, Log]] = {}
    for log, each in rows.items() if open_spans else ():
        for row in each:
            if row.span in open_spans and row.progress > best.get(row.span, (-1,))[0]:
                best[row.span] = row.progress, log
    for log, each in rows.items():
        yield from ((log, row) for row in each if row.progress != _ENDED and best[row.span][1] is not log)


def _same_ids(rows: dict[Log, list[_RowIdentity]]) -> Iterator[tuple[Log, _RowIdentity]]:
    """The ended rows with ids that an earlier log has. Repeats within one log stay."""
    holders: dict[int, Log] = {}
    for log, each in rows.items():
        for row in each:
            if row.span and row.progress == _ENDED and holders.setdefault(row.digest, log) is not log:
                yield log, row


class _Lane:
    """The rows without ids that one log has in one lane."""

    def __init__(self, log: Log, name: str, rows: list[_RowIdentity], is_alone: bool, is_whole: bool) -> None:
        self.log, self.name, self.rows, self.is_alone, self.is_whole = log, name, rows, is_alone, is_whole
        self.digests = {row.digest for row in rows}
        self.kept: Counter[int] = Counter()

    @cached_property
    def end(self) -> int:
        return max(row.time or 0 for row in self.rows)

    def is_copy_of(self, other: "_Lane", backed_up: dict[Log, Log]) -> bool:
        """Two agents can write the very same row, so a row or two in common does not make a copy."""
        if _is_merged(self.log) and self.name == other.name and not may_be_result(other.log):
            return True  # the lane is named after that file
        # Two files that each name one lane of their own are two agents.
        are_two = (
            self.is_alone and other.is_alone and "lane" in other.log.content.keys and not is_stamped(self.log.source)
        )
        if self.name == other.name or backed_up.get(self.log) is other.log or (_is_merged(self.log) and not are_two):
            return self._lies_in(other) or (other.is_whole and other._lies_in(self))
        return False

    def _lies_in(self, other: "_Lane") -> bool:
        """Whether `other` has all these rows, or all of them for as long as it goes on."""
        meanwhile = [row for row in self.rows if (row.time or 0) <= other.end]
        is_telling = len(meanwhile) == len(self.rows) or len({row.time for row in meanwhile}) > 1
        return is_telling and all(row.digest in other.digests for row in meanwhile)


def _same_lines(
    rows: dict[Log, list[_RowIdentity]], whole: set[Log], backed_up: dict[Log, Log]
) -> Iterator[tuple[Log, _RowIdentity]]:
    """The rows without ids that an earlier log has, in a lane of which theirs is a copy."""
    holders: dict[int, list[_Lane]] = defaultdict(list)
    for log, each in rows.items():
        lanes = _lanes(log, each, log in whole)
        may_be_copy = may_be_result(log) or log in backed_up
        taken: dict[_Lane, Counter[int]] = defaultdict(Counter)
        for lane in lanes:
            sharing = dict.fromkeys(other for row in lane.rows if may_be_copy for other in holders.get(row.digest, ()))
            originals = [other for other in sharing if lane.is_copy_of(other, backed_up)]
            originals.sort(key=lambda other: other.name != lane.name)
            for row in lane.rows:
                if original := next((o for o in originals if taken[o][row.digest] < o.kept[row.digest]), None):
                    taken[original][row.digest] += 1
                    yield log, row
                else:
                    lane.kept[row.digest] += 1
        for lane in lanes:
            for digest in lane.kept:
                holders[digest].append(lane)


def _lanes(log: Log, rows: Sequence[_RowIdentity], is_whole: bool) -> list[_Lane]:
    by_name = defaultdict(list)
    for row in rows:
        if row.span is None:
            by_name[row.lane].append(row)
    return [_Lane(log, name, each, len(by_name) == 1, is_whole) for name, each in by_name.items()]
