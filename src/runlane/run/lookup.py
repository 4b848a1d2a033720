"""Finding the step that a user names."""

import os

from runlane.model.errors import RunlaneError
from runlane.model.event import Event
from runlane.run.tree import Forest, Node

_MOST_LISTED = 5


def find_step(forest: Forest, wanted: str, among: list[Event] | None = None) -> list[Node]:
    """The rows at `FILE:LINE`, or with the span id that starts with `wanted`."""
    chosen = None if among is None else set(among)
    found = [(node, node.event) for node in forest.nodes if node.event and (chosen is None or node.event in chosen)]
    exact = [(node, event) for node, event in found if event.id == wanted]
    file, colon, line = wanted.rpartition(":")
    if not exact and colon and line.isdecimal():
        files = _files_called(file, {event.file for _, event in found}, {e.file for _, e in found if e.lane == file})
        hits = [(node, event) for node, event in found if event.file in files and event.line == int(line)]
        distinct = len({event.file for _, event in hits})
    else:
        hits = exact or [(node, event) for node, event in found if event.id and event.id.startswith(wanted)]
        distinct = len({(event.lane, event.session, event.id) for _, event in hits})
    if distinct > 1:
        places = ", ".join(f"{event.file}:{event.line}" for _, event in hits[:_MOST_LISTED])
        raise RunlaneError(f'"{wanted}" fits {len(hits):,} steps', hint=f"name one by its place, such as {places}")
    if not hits:
        example = f", such as {found[0][1].file}:{found[0][1].line}" if found else ""
        raise RunlaneError(f'no step is "{wanted}"', hint=f"give the start of a span id, or FILE:LINE{example}")
    return [node for node, _ in hits]


def _files_called(name: str, files: set[str], of_that_lane: set[str]) -> set[str]:
    same = {file for file in files if os.path.abspath(file) == os.path.abspath(name)}
    return same or {file for file in files if not name or file.endswith(os.sep + name)} or of_that_lane
