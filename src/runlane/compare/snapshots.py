"""Telling a snapshot from a log."""

from runlane.engine.query import Query
from runlane.engine.scan.blocks import Log
from runlane.model.errors import RunlaneError

#: The key that marks a snapshot's first row.
MARK = "runlane_snapshot"


def is_snapshot(query: Query) -> bool:
    snapshots = _snapshots(query)
    if snapshots and len(query.inputs.logs) > 1:
        raise RunlaneError("a snapshot is a whole run", snapshots[0].name, hint="give it alone, with no other log")
    return bool(snapshots)


def refuse_snapshots(query: Query) -> None:
    """For what goes by ids and times. A snapshot has neither, and would pass for several broken runs."""
    if snapshots := _snapshots(query):
        hint = "give the run's own logs, or give this to `runlane check` or `runlane diff`"
        raise RunlaneError("a snapshot holds too little to explain a run", snapshots[0].name, hint=hint)


def _snapshots(query: Query) -> list[Log]:
    return [log for log in query.inputs.logs if MARK in log.content.keys]
