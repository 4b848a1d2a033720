"""Nothing counts twice: a call that a resumed session repeats, a session logged two ways, the rows of a copy."""

import io
from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import partial
from itertools import chain, compress, islice
from operator import eq
from typing import Any, NamedTuple

from msgspec.structs import replace

from runlane.engine.open.inputs import Inputs
from runlane.engine.open.prepare import Calls, spooled
from runlane.engine.scan.blocks import Log
from runlane.model import aliases, jsontext
from runlane.model.event import Rows
from runlane.model.times import Clock
from runlane.sources.pieces import Piece
from runlane.sources.spool import Spool

#: By a line's position in its log: None to leave it out, or the fields to change in it.
Edits = dict[int, dict[str, object] | None]

_SPEND_KEYS = {key.partition(".")[0] for key in (*aliases.TOKENS, *aliases.RECORDED_COST, *aliases.MODEL)}
_NO_SPEND: dict[str, object] = {"kind": "span", **dict.fromkeys(sorted(_SPEND_KEYS))}
_ONLY_COST = {key: value for key, value in _NO_SPEND.items() if key not in aliases.RECORDED_COST}
_RECORDED_TOO = ("hermes", "otlp", "otel-console")


class _Copy(NamedTuple):
    log: Log
    position: int
    fullness: int
    time: Any


def drop_repeats(inputs: Inputs, calls: Mapping[str, Calls]) -> list[Log]:
    """Leave out of the inputs' logs the rows that repeat others. `calls` has each translated file's, by its path.

    Gives the logs in the order to read them: a stream that only ends another log's session comes after that log.
    """
    translated = [(log, calls.get(log.source.path, Calls())) for log in inputs.logs]
    retold = _retold(inputs, translated)
    enders = {log for log, edits in retold.items() if any("lane" in (change or ()) for change in edits.values())}
    for log, edits in _repeated_calls(translated, retold).items():
        _edit(inputs, log, edits)
    for log, edits in _recorded_sessions(inputs):
        inputs.notices.say(f"{log.name}: left out the sessions that runlane recorded itself in the other inputs")
        _edit(inputs, log, edits)
    paying, responding = _with_spend_keys(inputs)
    if any(log.is_recorded for log in paying):
        from runlane.engine.open.responses import accounted_rows, payers_of_replayed

        for log, changes in accounted_rows(inputs).items():
            _edit(inputs, log, {**changes})
        for log, payers in payers_of_replayed(inputs).items():
            _edit(inputs, log, dict.fromkeys(payers, _NO_SPEND))
    if len(inputs.logs) > 1:
        _drop_overlap(inputs, responding)
    return sorted(inputs.logs, key=enders.__contains__)


def _with_spend_keys(inputs: Inputs) -> tuple[set[Log], set[Log]]:
    """The logs with a cost that pays for other rows, and those with a response id. Both matter only to a recording."""
    if not any(log.is_recorded for log in inputs.logs):
        return set(), set()
    from runlane.engine.open.spend_keys import PAYING, RESPONSE, logs_by_key

    found = logs_by_key([log for log in inputs.logs if log.is_recorded or log.content.format], inputs.is_large)
    return found[PAYING], found[RESPONSE]


def _drop_overlap(inputs: Inputs, responding: set[Log]) -> None:
    """Most logs share nothing, which a look at a few of their rows shows."""
    from runlane.engine.open.overlap import EndRows, at_same_time, backups, sharing_rows

    ends, backed_up = EndRows(), backups(inputs.logs)
    if suspects := sharing_rows(inputs.logs, ends, inputs.is_large).union(backed_up, backed_up.values()):
        from runlane.engine.open.copied_rows import copied_rows

        for log, positions in copied_rows(inputs, suspects, backed_up).items():
            rows = f"{len(positions):,} row{'s' * (len(positions) > 1)}"
            inputs.notices.say(f"{log.name}: left out {rows} that the other inputs already hold")
            _edit(inputs, log, dict.fromkeys(positions))
        ends = EndRows()
    if together := at_same_time(inputs.logs, ends, responding):
        from runlane.engine.open.responses import repeated_responses

        for log, repeats in repeated_responses(inputs.only(together)).items():
            _edit(inputs, log, {place: _ONLY_COST if pays else _NO_SPEND for place, pays in repeats.items()})


def _retold(inputs: Inputs, logs: list[tuple[Log, Calls]]) -> dict[Log, Edits]:
    edits: dict[Log, Edits] = defaultdict(dict)
    if len(logs) > 1 and (abridged := {log for log, calls in logs if calls.is_abridged}):
        from runlane.engine.open.abridged import retold_rows

        for log, position, change in retold_rows(inputs, abridged):
            edits[log][position] = change
    for log in (log for log, changes in edits.items() if None in changes.values()):
        inputs.notices.say(f"{log.name}: left out what the other inputs tell more fully")
    return edits


def _repeated_calls(logs: list[tuple[Log, Calls]], edits: dict[Log, Edits]) -> dict[Log, Edits]:
    """`edits`, with those that keep one of the remaining rows per key: the fullest, at the earliest of their times.

    Of equals, the earliest is the original.
    """
    ordered = sorted(chain.from_iterable(calls.keys for _, calls in logs))
    repeated = set(compress(ordered, map(eq, ordered, islice(ordered, 1, None))))
    copies = defaultdict(list)
    for log, calls in logs if repeated else ():
        for key, position, fullness, time in zip(calls.keys, calls.positions, calls.fullness, calls.times):
            if key in repeated and edits.get(log, {}).get(position, {}) is not None:
                copies[key].append(_Copy(log, position, fullness, time))
    for group in copies.values():
        times = Clock().read([copy.time for copy in group])
        by_time = [group[index] for index in sorted(range(len(group)), key=lambda i: (times[i] is None, times[i]))]
        kept, earliest = max(by_time, key=lambda copy: copy.fullness), by_time[0].time
        for copy in group:
            if copy is not kept:
                edits[copy.log][copy.position] = None
            elif copy.time != earliest:
                edits[copy.log][copy.position] = (edits[copy.log].get(copy.position) or {}) | {"started_at": earliest}
    return edits


def _recorded_sessions(inputs: Inputs) -> Iterator[tuple[Log, Edits]]:
    """An agent with our plugin or span processor keeps its own log of the same session, which says less."""
    recorded = [log for log in inputs.logs if log.is_recorded]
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


def _edit(inputs: Inputs, log: Log, edits: Edits) -> None:
    """Replace a log's content with an edited copy, whose rows still cite their own lines."""

    open_rows: list[bytes] = []

    def pieces() -> Iterator[Piece]:
        position, source_lines = 0, log.content.source_lines
        for block in log.blocks():
            lines, numbers = [], []
            for line in io.BytesIO(block.read()[1]):
                change = edits.get(position, {})
                if change is not None and log.is_open(block):
                    open_rows.append(line)
                elif change is not None:
                    lines.append(jsontext.encode(jsontext.parse(line) | change) + b"\n" if change else line)
                    numbers.append(source_lines[position] if source_lines else position + 1)
                position += 1
            yield Piece(b"".join(lines), numbers)

    content = spooled(pieces(), Spool(inputs.scratch, on_disk=inputs.is_large))
    log.open_rows = b"".join(open_rows)
    edited = replace(log.content, store=content.store, size=content.size, source_lines=content.source_lines)
    log.replace(replace(edited, digests=None))
