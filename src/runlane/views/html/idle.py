"""The stretches of a timeline in which no step is at work, and how long each is drawn when it is folded."""

from collections.abc import Iterator
from statistics import median_low
from typing import Any

from runlane.model import figures, rules
from runlane.model.values import pick
from runlane.run.shape import Shape
from runlane.views.html.listing import Listing
from runlane.views.html.tracks import Bar

_SHORTEST_MS = 10_000
#: As shares of the time that stays unfolded: the most that one fold is drawn with, and that all of them are.
_ONE_FOLD, _ALL_FOLDS = 0.05, 0.25
#: The tools of coding agents that take no time of their own, so that any is spent waiting for the user.
_INSTANT_TOOLS = frozenset(("Edit", "MultiEdit", "NotebookEdit", "Write", "apply_patch", "replace", "write_file")) | {
    "AskUserQuestion",
    "ExitPlanMode",
    "request_user_input",
}


def idle_data(listing: Listing, span_ms: float) -> dict[str, Any]:
    """`stretches` have their start, end and length in words. Each is drawn as if it took `folded_ms`."""
    pauses = list(_pauses(listing))
    lengths = [end - start for start, end in pauses]
    if not lengths:
        return {"stretches": [], "folded_ms": 0, "label": ""}
    busy = span_ms - sum(lengths)
    # Where the rows are only moments, all time lies between them, and only a pause that stands out is idle.
    folded = busy * min(_ONE_FOLD, _ALL_FOLDS / len(pauses)) if busy >= 1 else median_low(lengths)
    idle = [(start, end) for start, end in pauses if end - start > 3 * folded]
    return {
        "stretches": [(start, end, figures.duration(end - start)) for start, end in idle],
        "folded_ms": folded,
        "label": f"{figures.duration(sum(end - start for start, end in idle))} idle",
    }


def _pauses(listing: Listing) -> Iterator[Bar]:
    """A session's own bar is no work, nor is that of a span which holds the whole session, as `runlane run` logs."""
    table, bars = listing.table, listing.bars.copy()
    for step, node in listing.nodes.items():
        bars[step] = None
        first = node.members[0]
        if len(node.members) == 1 and first in table.children and table.shapes[first].kind == "span":
            bars[step + 1] = None
    if any(session.has_kind("message") for session in listing.sessions):
        for step, shape in enumerate(pick(table.shapes, listing.rows)):
            if (bar := bars[step]) and _waits_for_user(shape):
                bars[step] = (bar[1], bar[1])
    reached = 0.0
    for start, end in sorted(filter(None, bars)):
        if start - reached >= _SHORTEST_MS:
            yield reached, start
        if end > reached:
            reached = end


def _waits_for_user(shape: Shape) -> bool:
    """A transcript times a call from when it was asked for. Of a command that then ran, it does not tell the wait."""
    return shape.kind == "tool_call" and (shape.status == rules.DENIED or shape.tool in _INSTANT_TOOLS)
