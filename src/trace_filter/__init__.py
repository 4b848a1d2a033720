"""The trace-filter article's interface, over runlane."""

from collections.abc import Iterable
from typing import Any

from runlane.engine.select.selection import Moment, Names
from runlane.trace import Path, from_rows, load

__all__ = ["filter_trace", "load_jsonl"]


def load_jsonl(path: Path) -> list[dict[str, Any]]:
    return [event.row for event in load(path)]


def filter_trace(
    events: Iterable[dict[str, Any]],
    lane: Names = None,
    kind: Names = None,
    after: Moment = None,
    before: Moment = None,
    **selection: Any,
) -> list[dict[str, Any]]:
    """The rows that meet every condition. Both times are included; other keywords are those of `Trace.filter`."""
    rows = list(events)
    matches = from_rows(rows, quiet=True).filter(lane=lane, kind=kind, since=after, until=before, **selection)
    return [rows[event.line - 1] for event in matches if event.line]
