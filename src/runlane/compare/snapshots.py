"""Telling a snapshot from a log."""

from runlane.engine.open.inputs import Inputs
from runlane.engine.scan.blocks import Log
from runlane.model.errors import RunlaneError

#: The key that marks a snapshot's first row.
MARK = "runlane_snapshot"


def is_snapshot(inputs: Inputs) -> bool:
    snapshots = _snapshots(inputs)
    if snapshots and len(inputs.logs) > 1:
        raise RunlaneError("a snapshot is a whole run", snapshots[0].name, hint="give it alone, with no other log")
    return bool(snapshots)


def refuse_snapshots(inputs: Inputs) -> None:
    """For what goes by ids and times. A snapshot has neither, and would pass for several broken runs."""
    if snapshots := _snapshots(inputs):
        hint = "give the run's own logs, or give this to `runlane check` or `runlane diff`"
        raise RunlaneError("a snapshot holds too little to explain a run", snapshots[0].name, hint=hint)


def _snapshots(inputs: Inputs) -> list[Log]:
    return [log for log in inputs.logs if MARK in log.content.keys]
