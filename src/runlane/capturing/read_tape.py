"""Reads the calls to be replayed out of logs."""

from collections.abc import Callable, Sequence

import msgspec

from runlane.capturing.tape import Recorded, Wire, bodies
from runlane.engine.query import Query
from runlane.model import figures, rules
from runlane.model.aliases import WIRE
from runlane.model.errors import RunlaneError
from runlane.model.loose import mapping


def read_tape(paths: Sequence[str], notify: Callable[[str], None], may_send: bool) -> tuple[list[Recorded], set[str]]:
    """The calls of the newest captured run in some logs, in the order in which they began, and all the logs' names.

    A missing call is an error, unless requests may be sent.
    """
    query = Query.open(paths, notify=notify)
    wires = {event: mapping(event.get(WIRE)) for event in query.events() if WIRE.encode() in event.raw}
    amended = {str(wire["amends"]): wire for wire in wires.values() if "amends" in wire}
    events = sorted((event for event in wires if "request" in wires[event]), key=lambda event: event.time_ns or 0)
    if not events:
        hint = "record a run with `runlane run -- COMMAND`, and give its folder"
        raise RunlaneError("these logs hold no captured model call to replay", ", ".join(paths[:3]), hint=hint)
    newest = events[-1].session
    if (runs := len({event.session for event in events})) > 1:
        notify(f"the logs hold {runs:,} captured runs; replaying the newest, of {events[-1].file}")
    events, calls = [event for event in events if event.session == newest], []
    for event in events:
        try:
            wire, args = (
                msgspec.convert(wires[event] | amended.get(str(event.id), {}), Wire),
                mapping(event.get("args")),
            )
        except msgspec.ValidationError as error:
            raise RunlaneError(f"a damaged row: {error}", event.file, event.line, "record the run again") from None
        calls.append(
            Recorded(str(event.id), figures.place(event.file, event.line), args, wire, event.status == rules.OK)
        )
    requests = bodies(calls)
    for event in events:
        try:
            is_whole = next(requests) is not None
        except IndexError:
            is_whole = False
        if not is_whole:
            cause = "this call continues one whose row is missing or damaged"
            raise RunlaneError(cause, event.file, event.line, "give the whole folder of the run")
    if (at := _first_after_a_gap(calls)) is not None and not may_send:
        file, line, what = events[at].file, events[at].line, "the row of the call before this one is missing"
        if damage := query.inputs.notices.damaged.get(file):
            _, line, what = damage
        cause = f"{what}; a later call's reply could be given in its place"
        raise RunlaneError(cause, file, line, "restore that row, or let --live send what the recording lacks")
    return calls, {log.name for log in query.inputs.logs}


def _first_after_a_gap(calls: list[Recorded]) -> int | None:
    """The position of the first call whose process had made one just before it that is not among `calls`."""
    orders = {call.wire.order: at for at, call in enumerate(calls) if call.wire.order}
    return next((at for (lane, number), at in orders.items() if number > 1 and (lane, number - 1) not in orders), None)
