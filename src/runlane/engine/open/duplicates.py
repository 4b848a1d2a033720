"""Nothing counts twice: a call that a resumed session repeats, a session logged two ways, the rows of a copy."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import partial

from runlane.engine.cache.parts import Part
from runlane.engine.open.edits import Edits, edit
from runlane.engine.open.inputs import Inputs
from runlane.engine.open.prepare import Calls
from runlane.engine.open.spend_keys import PAYING, RESPONSE, logs_holding
from runlane.engine.scan.blocks import Log
from runlane.model import aliases
from runlane.model.event import Rows

_SPEND_KEYS = {key.partition(".")[0] for key in (*aliases.TOKENS, *aliases.RECORDED_COST, *aliases.MODEL)}
_NO_SPEND: dict[str, object] = {"kind": "span", **dict.fromkeys(sorted(_SPEND_KEYS))}
_ONLY_COST = {key: value for key, value in _NO_SPEND.items() if key not in aliases.RECORDED_COST}
_RECORDED_TOO = ("hermes", "otlp", "otel-console")
_SPANS = ("otlp", "otel-console", "jaeger", "phoenix")


def drop_repeats(inputs: Inputs, calls: Mapping[str, Calls]) -> list[Log]:
    """Leave out of the inputs' logs the rows that repeat others. `calls` has each translated file's, by its path.

    Gives the logs in the order to read them: a stream that only ends another log's session comes after that log.
    """
    translated = {log: found for log in inputs.logs if (found := calls.get(log.source.path))}
    repeats = _retold(inputs, {log for log, found in translated.items() if found.is_abridged})
    enders = {log for log, edits in repeats.items() if any("lane" in (change or ()) for change in edits.values())}
    if keyed := {log: found for log, found in translated.items() if found.keys}:
        from runlane.engine.open.repeated_calls import drop_repeated_calls

        drop_repeated_calls(inputs, keyed, repeats)
    for log, edits in repeats.items():
        edit(inputs, log, edits)
    for log, edits in _recorded_sessions(inputs):
        inputs.notices.say(f"{log.name}: left out the sessions that runlane recorded itself in the other inputs")
        edit(inputs, log, edits)
    if logs_holding(PAYING, inputs, [log for log in inputs.logs if log.is_recorded]):
        from runlane.engine.open.responses import accounted_rows, payers_of_replayed

        for log, payers in payers_of_replayed(inputs).items():
            edit(inputs, log, {place: _NO_SPEND | {aliases.PAYS_FOR: free} for place, free in payers.items()})
        for log, changes in accounted_rows(inputs).items():
            edit(inputs, log, changes)
    if len(inputs.logs) > 1:
        _drop_overlap(inputs)
    return sorted(inputs.logs, key=enders.__contains__)


def _drop_overlap(inputs: Inputs) -> None:
    """Most logs share nothing, which a look at a few of their rows shows."""
    from runlane.engine.open.overlap import EndRows, at_same_time, backups, sharing_rows

    ends = EndRows(inputs)
    backed_up = backups(inputs.logs, ends)
    if suspects := sharing_rows(inputs, ends).union(backed_up, backed_up.values()):
        from runlane.engine.open.copied_rows import copied_rows

        for log, positions in copied_rows(inputs, suspects, backed_up).items():
            rows = f"{len(positions):,} row{'s' * (len(positions) > 1)}"
            inputs.notices.say(f"{log.name}: left out {rows} that the other inputs already hold")
            edit(inputs, log, dict.fromkeys(positions))
        ends = EndRows(inputs)
    groups = at_same_time(inputs.logs, ends)
    responding = logs_holding(RESPONSE, inputs, [log for group in groups for log in group])
    if together := [log for group in groups if not responding.isdisjoint(group) for log in group]:
        from runlane.engine.open.responses import repeated_responses

        for log, repeats in repeated_responses(inputs.only(together)).items():
            edit(inputs, log, {place: _ONLY_COST if pays else _NO_SPEND for place, pays in repeats.items()})
    for group in groups:
        _join_captured_traces(inputs, group)


def _join_captured_traces(inputs: Inputs, logs: list[Log]) -> None:
    traced = [log for log in logs if log.content.format in _SPANS]
    if traced and any(aliases.WIRE in log.content.keys for log in logs):
        from runlane.engine.open.captured_traces import joining_edits

        for log, edits in joining_edits(inputs.only([*(log for log in logs if log.is_recorded), *traced])).items():
            edit(inputs, log, edits)


def _retold(inputs: Inputs, abridged: set[Log]) -> dict[Log, Edits]:
    edits: dict[Log, Edits] = defaultdict(dict)
    if len(inputs.logs) > 1 and abridged:
        from runlane.engine.open.abridged import retold_rows

        for log, position, change in retold_rows(inputs, abridged):
            edits[log][position] = change
    for log in (log for log, changes in edits.items() if None in changes.values()):
        inputs.notices.say(f"{log.name}: left out what the other inputs tell more fully")
    return edits


def _recorded_sessions(inputs: Inputs) -> Iterator[tuple[Log, Edits]]:
    """An agent with our plugin or span processor keeps its own log of the same session, which says less."""
    recorded = [log for log in inputs.logs if log.is_recorded]
    foreign = [log for log in inputs.logs if log.content.format in _RECORDED_TOO]
    if not (recorded and foreign):
        return
    from runlane.engine.open.abridged import logs_of_sessions

    part = Part("recorded sessions", _recorders_sessions, set[str])
    sessions = {session for _, _, rows in inputs.only(recorded).kept(part) for session in rows}
    edits: dict[Log, Edits] = defaultdict(dict)
    retelling = inputs.only(logs_of_sessions(inputs.only(foreign), sessions))
    for log, block, places in retelling.scan(partial(_places_in, sessions)):
        edits[log].update((log.position(block.number, place), None) for place in places)
    yield from ((log, each) for log, each in edits.items() if each)


def _recorders_sessions(rows: Rows) -> set[str]:
    # A merged file of translated rows has those keys too.
    return {session for session, line in zip(rows.session, rows.field("source_line")) if session and line is None}


def _places_in(sessions: set[str], rows: Rows) -> list[int]:
    return [place for place, session in zip(rows.places, rows.session) if session in sessions]
