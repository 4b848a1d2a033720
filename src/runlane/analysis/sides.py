"""Reading the runs that are to be compared, whether logs or snapshots."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import compress, takewhile
from operator import attrgetter

from runlane.analysis.baseline import MARK, header_of, restore
from runlane.analysis.facts import READ, Terms
from runlane.analysis.outline import Item, digest, keep_only, outline
from runlane.analysis.unread import unread_logs
from runlane.engine.prepare import EMPTY
from runlane.engine.query import Query
from runlane.model.columns import TOKEN_COUNTS
from runlane.model.errors import RunlaneError
from runlane.model.event import Rows
from runlane.model.jsontext import row_too_deep

_PLACED = ("lane", "session", "id", "parent", "start_ns", "end_ns")
#: The concepts that a run's totals come from.
COUNTED = ("cost_usd", "estimated_usd", "unpriced", "is_call", "duration_ms", *TOKEN_COUNTS)


def is_snapshot(query: Query) -> bool:
    logs = query.inputs.logs
    snapshots = [log for log in logs if MARK in log.content.keys]
    if snapshots and len(logs) > 1:
        raise RunlaneError("a snapshot is a whole run", snapshots[0].name, hint="give it alone, with no other log")
    return bool(snapshots)


class Side:
    def __init__(self, query: Query) -> None:
        self.query = query
        self.everything = query.load((*_PLACED, *READ, *COUNTED), everything=True)
        self.blocks: list[Rows] = list(dict.fromkeys(map(attrgetter("rows"), self.everything)))
        if not self.everything:
            raise RunlaneError("no rows to compare", self.name)
        self.header = header_of(self.everything) if is_snapshot(query) else None
        self.selected = query.matches(self.everything)
        damaged = query.inputs.notices.damaged
        if self.header and self.name in damaged:
            hint = "resolve any merge conflict in it, or write it again with `runlane snapshot`"
            raise RunlaneError("a damaged snapshot", self.name, damaged[self.name][1], hint)
        # A log that could not be read at all has lost one line at least.
        lost = sum(n for n, _, _ in damaged.values()) + sum(why != EMPTY for _, why in unread_logs(query.inputs))
        self.damaged_lines = self.header.damaged_lines if self.header else lost

    @cached_property
    def name(self) -> str:
        names = [log.name for log in self.query.inputs.logs]
        folder = "/".join(parts[0] for parts in takewhile(_agree, zip(*(name.split("/")[:-1] for name in names))))
        return names[0] if len(names) == 1 else f"{folder}/" if folder else f"{names[0]} and {len(names) - 1:,} more"

    def outline(self, terms: Terms) -> Item:
        if self.header is None:
            translated = {log.name for log in self.query.inputs.logs if log.content.format}
            run = outline(self.everything, self.blocks, terms, translated)
        elif terms.outputs and not self.header.outputs:
            raise RunlaneError("this snapshot holds no outputs", self.name, hint="write it again with --outputs")
        else:
            run = restore(self.everything, terms)
        if self.selected is not None:
            keep_only(run, self.selected)
        return run


def _agree(parts: Sequence[str]) -> bool:
    return len(set(parts)) == 1


def outlines(sides: Sequence[Side], ignore: str | Iterable[str], outputs: bool) -> tuple[list[Item], Terms]:
    """The runs, digested, and the terms on which they were read: those given, and those of any snapshot."""
    headers = [side.header for side in sides if side.header]
    ignored = [*([ignore] if isinstance(ignore, str) else ignore), *(name for each in headers for name in each.ignore)]
    terms = Terms(ignored, outputs or (bool(headers) and all(header.outputs for header in headers)))
    try:
        return _digested([side.outline(terms) for side in sides], terms, sides[0].selected is not None), terms
    except RecursionError:
        raise row_too_deep() from None


def _digested(runs: list[Item], terms: Terms, is_selection: bool) -> list[Item]:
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
    return runs
