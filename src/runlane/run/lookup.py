"""Finding the step that a user names."""

import os
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from itertools import compress, count
from operator import methodcaller

from runlane.model.errors import RunlaneError
from runlane.run.step import Step
from runlane.run.table import RunTable

_MOST_LISTED = 5


def find_steps(table: RunTable, wanted: str) -> list[Step]:
    """The selected rows at `FILE:LINE`, or with the span id that starts with `wanted`."""
    prefixed = list(compress(count(), map(methodcaller("startswith", wanted), table.text.ids()))) if wanted else []
    prefixed = list(table.selected_among(prefixed))
    exact = [row for row in prefixed if table.text.id(row) == wanted]
    file, colon, line = wanted.rpartition(":")
    if not exact and colon and line.isdecimal():
        rows = [row for each in _files_called(table, file) for row in _at_line(table, each, int(line))]
        distinct = len(set(map(table.text.file, rows)))
    else:
        rows = exact or prefixed
        distinct = len({(table.session_of[row], table.text.id(row)) for row in rows})

    steps = [Step(table, row) for row in table.in_time_order(rows)]
    if distinct > 1:
        places = ", ".join(f"{step.file}:{step.line}" for step in steps[:_MOST_LISTED])
        raise RunlaneError(f'"{wanted}" fits {len(steps):,} steps', hint=f"name one by its place, such as {places}")
    if not steps:
        first = table.selected.find(1)
        example = f", such as {table.text.file(first)}:{table.text.line(first)}" if first >= 0 else ""
        raise RunlaneError(f'no step is "{wanted}"', hint=f"give the start of a span id, or FILE:LINE{example}")
    return steps


def _files_called(table: RunTable, name: str) -> list[range]:
    """The rows of each file with this path, or else this file name, or else this lane."""
    files = table.text.files()
    same = [rows for file, rows in files.items() if os.path.abspath(file) == os.path.abspath(name)]
    same = same or [rows for file, rows in files.items() if not name or file.endswith(os.sep + name)]
    return same or [rows for rows in files.values() if any(table.shapes[row].lane == name for row in rows)]


def _at_line(table: RunTable, rows: range, line: int) -> Sequence[int]:
    if any(log.content.format for log in table.inputs.logs):  # a translator may give a file's rows in any order
        return table.selected_among([row for row in rows if table.text.line(row) == line])
    first, end = (search(rows, line, key=table.text.line) for search in (bisect_left, bisect_right))
    return table.selected_among(rows[first:end])
