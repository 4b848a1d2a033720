"""Finding the step that a user names."""

import os
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from itertools import compress, count, groupby
from operator import methodcaller

from runlane.model.errors import RunlaneError
from runlane.run.catalogue import Catalogue, CatalogueEntry, Extent
from runlane.run.compact import AFTER_ID
from runlane.run.sessions import SessionKey
from runlane.run.step import Step
from runlane.run.table import RunTable

_MOST_LISTED = 5


class NoSuchStep(RunlaneError):
    """No selected row fits what the user named."""


def sessions_to_search(catalogue: Catalogue, wanted: str) -> set[SessionKey]:
    """The sessions in which `find_steps` could find a row."""
    start = AFTER_ID + wanted
    found = {part.key for part in catalogue.parts if start in part.ids}
    if place := _place(wanted):
        files = set(_files_called(catalogue.extent, place[0]))
        for log, entries in groupby(catalogue.entries, key=lambda entry: entry.log):
            for entry in _blocks_at_line(list(entries), place[1]) if log.name in files else ():
                found.update(part.key for part in entry.synopsis.sessions)
    return found


def find_steps(table: RunTable, wanted: str) -> list[Step]:
    """The selected rows at `FILE:LINE`, or with the span id that starts with `wanted`."""
    prefixed = list(compress(count(), map(methodcaller("startswith", wanted), table.text.ids()))) if wanted else []
    prefixed = list(table.selected_among(prefixed))
    exact = [row for row in prefixed if table.text.id(row) == wanted]
    if not exact and (place := _place(wanted)):
        files, (name, line) = table.text.files(), place
        called = (files[file] for file in _files_called(table.extent, name) if file in files)
        rows = [row for each in called for row in _at_line(table, each, line)]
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
        raise NoSuchStep(f'no step is "{wanted}"', hint=f"give the start of a span id, or FILE:LINE{example}")
    return steps


def _place(wanted: str) -> tuple[str, int] | None:
    """The two parts of `FILE:LINE`."""
    file, colon, line = wanted.rpartition(":")
    return (file, int(line)) if colon and line.isdecimal() else None


def _files_called(extent: Extent, name: str) -> list[str]:
    """Each file with this path, or else this file name, or else this lane."""
    path = os.path.abspath(name)
    same = [file for file in extent.files if os.path.abspath(file) == path]
    same = same or [file for file in extent.files if not name or file.endswith(os.sep + name)]
    return same or [file for file, lanes in extent.files.items() if name in lanes]


def _blocks_at_line(entries: list[CatalogueEntry], line: int) -> list[CatalogueEntry]:
    """Those of a log's blocks that may hold a line of its file."""
    log = entries[0].log
    if log.content.format:  # a translator may give a file's rows in any order
        return entries
    first, end = (
        search(entries, line, key=lambda entry: log.line(entry.block.number, 0))
        for search in (bisect_left, bisect_right)
    )
    return entries[max(0, first - 1) : end]


def _at_line(table: RunTable, rows: range, line: int) -> Sequence[int]:
    if any(log.content.format for log in table.inputs.logs):  # a translator may give a file's rows in any order
        return table.selected_among([row for row in rows if table.text.line(row) == line])
    first, end = (search(rows, line, key=table.text.line) for search in (bisect_left, bisect_right))
    return table.selected_among(rows[first:end])
