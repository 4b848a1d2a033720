"""Nothing counts twice: a call that a resumed session repeats, a session logged two ways, a merged file's rows."""

import io
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from functools import partial
from itertools import chain, compress, islice
from operator import eq
from typing import Any, NamedTuple

from msgspec.structs import replace

from runlane.engine.open.inputs import Inputs
from runlane.engine.open.prepare import Calls, spooled
from runlane.engine.scan.blocks import Log
from runlane.model import jsontext
from runlane.model.event import Rows
from runlane.model.times import Clock
from runlane.sources.pieces import Piece
from runlane.sources.spool import Spool

#: By a line's position in its log: None to leave it out, or the fields to change in it.
Edits = dict[int, dict[str, object] | None]

_RECORDED_TOO = ("hermes", "otlp", "otel-console")


class _Copy(NamedTuple):
    log: Log
    position: int
    fullness: int
    time: Any


def drop_repeats(inputs: Inputs, calls: Mapping[str, Calls]) -> None:
    for log, edits in _repeated_calls([(log, calls.get(log.source.path, Calls())) for log in inputs.logs]).items():
        _edit(inputs, log, edits)
    for log, edits in _recorded_sessions(inputs):
        inputs.notices.say(f"{log.name}: left out the sessions that runlane recorded itself in the other inputs")
        _edit(inputs, log, edits)
    if len(inputs.logs) > 1 and any("lane" in log.content.keys for log in inputs.logs):
        for log, edits in _merged_rows(inputs):
            rows = f"{len(edits):,} row{'s' * (len(edits) > 1)}"
            inputs.notices.say(f"{log.name}: left out {rows} that the other inputs already hold")
            _edit(inputs, log, edits)


def _repeated_calls(logs: list[tuple[Log, Calls]]) -> dict[Log, Edits]:
    """Keep one row per key: the fullest, at the earliest of their times. Of equals, the earliest is the original."""
    ordered = sorted(chain.from_iterable(calls.keys for _, calls in logs))
    repeated = set(compress(ordered, map(eq, ordered, islice(ordered, 1, None))))
    copies = defaultdict(list)
    for log, calls in logs if repeated else ():
        for key, position, fullness, time in zip(calls.keys, calls.positions, calls.fullness, calls.times):
            if key in repeated:
                copies[key].append(_Copy(log, position, fullness, time))
    edits: dict[Log, Edits] = defaultdict(dict)
    for group in copies.values():
        times = Clock().read([copy.time for copy in group])
        by_time = [group[index] for index in sorted(range(len(group)), key=lambda i: (times[i] is None, times[i]))]
        kept, earliest = max(by_time, key=lambda copy: copy.fullness), by_time[0].time
        for copy in group:
            if copy is not kept:
                edits[copy.log][copy.position] = None
            elif copy.time != earliest:
                edits[copy.log][copy.position] = {"started_at": earliest}
    return edits


def _recorded_sessions(inputs: Inputs) -> Iterator[tuple[Log, Edits]]:
    """An agent with our plugin or span processor keeps its own log of the same session, which says less."""
    recorded = [log for log in inputs.logs if not log.content.format and {"run_id", "span_id"} <= set(log.content.keys)]
    foreign = [log for log in inputs.logs if log.content.format in _RECORDED_TOO]
    if not (recorded and foreign):
        return
    sessions = {session for _, _, rows in inputs.only(recorded).scan(_recorders_sessions) for session in rows}
    edits: dict[Log, Edits] = defaultdict(dict)
    for log, block, places in inputs.only(foreign).scan(partial(_places_in, sessions)):
        edits[log].update((log.position(block.number, place), None) for place in places)
    yield from ((log, each) for log, each in edits.items() if each)


def _recorders_sessions(rows: Rows) -> set[str]:
    # A merged file of translated rows has those keys too.
    return {session for session, line in zip(rows.session, rows.field("source_line")) if session and line is None}


def _places_in(sessions: set[str], rows: Rows) -> list[int]:
    return [place for place, session in zip(rows.places, rows.session) if session in sessions]


def _fingerprints(rows: Rows) -> list[tuple[int, int, str]]:
    from xxhash import xxh3_64_intdigest

    lines = rows.lines if rows.own_lane is rows.nothing else [jsontext.without_key(line, "lane") for line in rows.lines]
    lanes = [own or rows.file_lane for own in rows.own_lane]
    return list(zip(rows.places, map(xxh3_64_intdigest, lines), lanes))


def _merged_rows(inputs: Inputs) -> Iterator[tuple[Log, Edits]]:
    # Per log and lane: each row's fingerprint, and its position.
    found: dict[Log, dict[str, tuple[list[int], list[int]]]] = {
        log: defaultdict(lambda: ([], [])) for log in inputs.logs
    }
    for log, block, rows in inputs.scan(_fingerprints, every_row=True):
        first = log.position(block.number, 0)
        for place, fingerprint, lane in rows:
            fingerprints, positions = found[log][lane]
            fingerprints.append(fingerprint)
            positions.append(first + place)

    def derivedness(log: Log) -> tuple[bool, int, int]:
        return "lane" in log.content.keys, len(found[log]), log.size

    held: Counter[int] = Counter()
    held_by_lane: dict[str, set[int]] = defaultdict(set)
    sole_lanes: set[int] = set()
    for log in sorted(inputs.logs, key=derivedness):
        carries_lanes, edits, taken = "lane" in log.content.keys, Edits(), Counter[int]()
        for lane, (fingerprints, positions) in found[log].items() if carries_lanes else ():
            # Two agents can write the very same row. A lane is a copy if it has its original's name or is mostly
            # copies, but two files that each name one lane of their own are two agents.
            rivals = sole_lanes if len(found[log]) == 1 else ()
            is_copy = 2 * sum(each in held and each not in rivals for each in fingerprints) > len(fingerprints)
            for each, position in zip(fingerprints, positions):
                if taken[each] < held.get(each, 0) and (is_copy or each in held_by_lane[lane]):
                    taken[each] += 1
                    edits[position] = None
        for lane, (fingerprints, positions) in found[log].items():
            kept = [each for each, position in zip(fingerprints, positions) if position not in edits]
            held.update(kept)
            held_by_lane[lane].update(kept)
            if carries_lanes and len(found[log]) == 1:
                sole_lanes.update(kept)
        if edits:
            yield log, edits


def _edit(inputs: Inputs, log: Log, edits: Edits) -> None:
    """Replace a log's content with an edited copy, whose rows still cite their own lines."""

    def pieces() -> Iterator[Piece]:
        position, source_lines = 0, log.content.source_lines
        for block in log.blocks():
            if block.store is log.open_rows:
                return
            lines, numbers = [], []
            for line in io.BytesIO(block.read()[1]):
                if (change := edits.get(position, {})) is not None:
                    lines.append(jsontext.encode(jsontext.parse(line) | change) + b"\n" if change else line)
                    numbers.append(source_lines[position] if source_lines else position + 1)
                position += 1
            yield Piece(b"".join(lines), numbers)

    content = spooled(pieces(), Spool(inputs.scratch, on_disk=inputs.is_large))
    log.replace(replace(log.content, store=content.store, size=content.size, source_lines=content.source_lines))
