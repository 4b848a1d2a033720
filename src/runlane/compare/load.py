"""Reading the runs that are to be compared, whether logs or snapshots."""

from collections.abc import Iterable, Sequence
from functools import cached_property, partial
from itertools import compress, takewhile
from operator import attrgetter

from runlane.compare.baseline import Header, header_of, restore
from runlane.compare.content import Described, Terms, describe
from runlane.compare.ordered_tree import Item, digest, keep_only, outline
from runlane.compare.snapshots import is_snapshot
from runlane.engine.distil import distilled
from runlane.engine.open.prepare import EMPTY
from runlane.engine.open.unread import unread_logs
from runlane.engine.order import time_order
from runlane.engine.query import Query
from runlane.engine.select.conditions import Condition
from runlane.model.columns import TOKEN_COUNTS
from runlane.model.errors import RunlaneError
from runlane.model.event import Event, Rows
from runlane.model.jsontext import row_too_deep

#: What is read of every row: its place, its outcome and its share of the totals.
_HELD = (
    *("lane", "session", "id", "parent", "time_ns", "start_ns", "end_ns", "kind", "tool", "status", "error"),
    *("cost_usd", "estimated_usd", "unpriced", "is_call", "duration_ms", *TOKEN_COUNTS),
)


class Side:
    """One run, as an outline that is not yet digested."""

    def __init__(self, query: Query, terms: Terms) -> None:
        self.query, self.header = query, _header(query)
        self.blocks: list[Rows] = []
        described: dict[Rows, Described] = {}
        chosen: dict[Rows, Sequence[object]] = {}
        for rows, (found, tests) in distilled(query, _HELD, partial(_read, query.condition, terms.outputs)):
            self.blocks.append(rows)
            described[rows], chosen[rows] = found, tests
        events = time_order(self.blocks)
        if not events:
            raise RunlaneError("no rows to compare", self.name)
        self.selected = None if query.condition is None else [each for each in events if chosen[each.rows][each.index]]
        self.damaged_lines = self._damaged_lines()
        if self.header is None:
            translated = {log.name for log in query.inputs.logs if log.content.format}
            self.run = outline(events, described, terms, translated)
        elif terms.outputs and not self.header.outputs:
            raise RunlaneError("this snapshot holds no outputs", self.name, hint="write it again with --outputs")
        else:
            self.run = restore(events, terms)
        if self.selected is not None:
            keep_only(self.run, self.selected)

    @cached_property
    def name(self) -> str:
        names = [log.name for log in self.query.inputs.logs]
        folder = "/".join(parts[0] for parts in takewhile(_agree, zip(*(name.split("/")[:-1] for name in names))))
        return names[0] if len(names) == 1 else f"{folder}/" if folder else f"{names[0]} and {len(names) - 1:,} more"

    def _damaged_lines(self) -> int:
        damaged = self.query.inputs.notices.damaged
        if self.header is None:
            # A log that could not be read at all has lost one line at least.
            unread = sum(why != EMPTY for _, why in unread_logs(self.query.inputs))
            return unread + sum(count for count, _, _ in damaged.values())
        if self.name in damaged:
            hint = "resolve any merge conflict in it, or write it again with `runlane snapshot`"
            raise RunlaneError("a damaged snapshot", self.name, damaged[self.name][1], hint)
        return self.header.damaged_lines


def _header(query: Query) -> Header | None:
    return header_of(Event(next(query.blocks(everything=True)), 0)) if is_snapshot(query) else None


def _read(condition: Condition | None, with_outputs: bool, rows: Rows) -> tuple[Described, Sequence[object]]:
    return describe(rows, with_outputs), () if condition is None else condition.test(rows)


def _agree(parts: Sequence[str]) -> bool:
    return len(set(parts)) == 1


def read_sides(queries: Sequence[Query], ignore: str | Iterable[str], outputs: bool) -> tuple[list[Side], Terms]:
    """The runs, digested, and the terms on which they were read: those given, and those of any snapshot."""
    headers = list(filter(None, map(_header, queries)))
    ignored = [*([ignore] if isinstance(ignore, str) else ignore), *(name for each in headers for name in each.ignore)]
    terms = Terms(ignored, outputs or (bool(headers) and all(header.outputs for header in headers)))
    try:
        sides = [Side(query, terms) for query in queries]
        _digest([side.run for side in sides], terms, sides[0].selected is not None)
    except RecursionError:
        raise row_too_deep() from None
    return sides, terms


def _digest(runs: list[Item], terms: Terms, is_selection: bool) -> None:
    if not any(run.lanes for run in runs):
        cause = "the selection matches no step" if is_selection else "the logs hold no step"
        raise RunlaneError(f"{cause}, so there is nothing to compare")
    walks = [run.walk() for run in runs]
    # Masking is slow, and what both runs hold is equal anyway. It is masked if it comes to be shown.
    contents = [list(map(attrgetter("content"), steps)) for steps in walks]
    unshared = set(contents[0]).symmetric_difference(contents[1] if len(runs) > 1 else ())
    for steps, own in zip(walks, contents):
        for step in compress(steps, map(unshared.__contains__, own)):
            step.content = terms.masked(step.content)
        digest(steps)
