"""A baseline for git: one step on each line, and the same bytes for any two runs that behaved alike."""

import os
from collections.abc import Iterable
from typing import BinaryIO

from runlane.compare.baseline import VERSION, Header, snapshot_lines
from runlane.compare.load import read_runs
from runlane.diagnose.diagnosis import diagnose
from runlane.engine.query import Query
from runlane.model.errors import RunlaneError
from runlane.model.memory import no_collections
from runlane.sources.output import write_chunks


def write_snapshot(
    query: Query,
    target: "str | os.PathLike[str] | BinaryIO",
    ignore: str | Iterable[str] = (),
    outputs: bool = False,
) -> None:
    """`ignore` and `outputs` are as for a diff, and hold for every later diff against this snapshot."""
    with no_collections():
        [run], options = read_runs([query], ignore, outputs, with_calls=True)
        if run.gaps:
            hint = "take it of a whole run, or first keep the whole rows of a damaged log with `runlane filter`"
            raise RunlaneError(f"a snapshot cannot stand for a run that has {run.gaps}", run.name, hint=hint)
        header = run.header or Header(VERSION, verdict=diagnose(run.table, with_warnings=False).verdict)
        write_chunks(target, snapshot_lines(run.table, run.tree, options, header.version, run.mask, header.verdict))
