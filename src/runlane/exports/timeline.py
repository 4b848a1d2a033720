"""What Perfetto and OpenTelemetry both need: every row masked, nested, and placed in time."""

from runlane.engine.order import time_order
from runlane.engine.query import Query
from runlane.model import figures
from runlane.model.errors import RunlaneError
from runlane.model.event import Event
from runlane.run.forest import Forest, Node
from runlane.run.sharing import Sharing

_LAST_NS = 2**63 - 1


class Placed:
    """A row with its interval, and the row that is its parent. `number` counts rows in time order, from 1."""

    __slots__ = ("depth", "end_ns", "event", "node", "number", "parent", "root", "start_ns")

    parent: "Placed | None"
    depth: int
    root: Node

    def __init__(self, node: Node, event: Event, number: int, start_ns: int, end_ns: int) -> None:
        self.node, self.event, self.number, self.start_ns, self.end_ns = node, event, number, start_ns, end_ns


def timeline(query: Query, mask: bool) -> tuple[list[Placed], int]:
    """The selected rows in time order, and how many secrets were masked in them."""
    masked = list(map(Sharing(query.inputs, mask).rows, query.blocks(("time_ns", "duration_ms", "amount_usd"))))
    events = time_order([rows for rows, _ in masked])
    forest = Forest(events)
    placed = {
        node: Placed(node, event, number, *interval)
        for number, (node, event, interval) in enumerate(zip(forest.nodes, events, _intervals(query, events)), 1)
    }
    for root in forest.roots:
        for node in root.walk():
            if each := placed.get(node):
                each.root, each.parent = root, placed.get(node.parent or root)
                each.depth = each.parent.depth + 1 if each.parent else 0
    return list(placed.values()), sum(secrets for _, secrets in masked)


def _intervals(query: Query, events: list[Event]) -> list[tuple[int, int]]:
    stated = list(map(_interval, events))
    latest = next((interval[0] for interval in stated if interval), None)
    if latest is None:
        if not events:
            return []
        hint = "name the time's field with --ts-key, or export to parquet or csv, which need no times"
        raise RunlaneError("no row has a usable time", events[0].file, events[0].line, hint)
    if untimed := stated.count(None):
        query.inputs.notices.say(f"{figures.count(untimed, 'row')} with no usable time: placed at the row before")
    intervals = []
    for interval in stated:
        latest = interval[0] if interval else latest
        intervals.append(interval or (latest, latest))
    return intervals


def _interval(event: Event) -> tuple[int, int] | None:
    start, end = event.start_ns, event.end_ns
    return None if start is None or end is None or not 0 <= start <= _LAST_NS else (start, min(end, _LAST_NS))
