"""Reads the calls to be replayed out of logs."""

from collections.abc import Callable, Sequence

import msgspec

from runlane.capturing.tape import Recorded, Wire, bodies
from runlane.engine.query import Query
from runlane.model import figures, rules
from runlane.model.aliases import WIRE
from runlane.model.errors import RunlaneError
from runlane.model.loose import mapping


def read_tape(paths: Sequence[str], notify: Callable[[str], None]) -> tuple[list[Recorded], set[str]]:
    """The calls of the newest captured run in some logs, in the order in which they began, and all the logs' names."""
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
    for file, (_, line, what) in query.inputs.notices.damaged.items():
        if line and any(event.file == file and (event.line or 0) > line for event in events):
            cause = f"{what}; if it was a call, a later call's reply could be given in its place"
            raise RunlaneError(cause, file, line, "repair that line, or delete it to replay the rest")
    return calls, {log.name for log in query.inputs.logs}
