"""A baseline for git: one step on each line, and the same bytes for any two runs that behaved alike."""

import os
from collections.abc import Iterable
from typing import BinaryIO

from runlane.compare.baseline import snapshot_rows
from runlane.compare.load import read_sides
from runlane.engine.query import Query
from runlane.model import jsontext
from runlane.model.memory import no_collections
from runlane.sources.output import write_chunks


def write_snapshot(
    query: Query, target: "str | os.PathLike[str] | BinaryIO", ignore: str | Iterable[str] = (), outputs: bool = False
) -> None:
    """`ignore` and `outputs` are as for a diff, and hold for every later diff against this snapshot."""
    with no_collections():
        [side], terms = read_sides([query], ignore, outputs)
        rows = snapshot_rows(side.run, terms, side.damaged_lines)
        write_chunks(target, [jsontext.encode_lines(rows)])
