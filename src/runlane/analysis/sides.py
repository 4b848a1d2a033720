"""Reading the runs that are to be compared, whether logs or snapshots."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import takewhile
from operator import attrgetter

from runlane.analysis.baseline import MARK, header_of, restore
from runlane.analysis.facts import READ, Terms
from runlane.analysis.outline import Step, digest, keep_only, outline
from runlane.analysis.tree import NESTED
from runlane.engine.query import Query
from runlane.model.errors import RunlaneError


def snapshot_in(query: Query) -> str | None:
    """The name of a snapshot among the inputs."""
    return next((log.name for log in query.inputs.logs if MARK in log.content.keys), None)


class Side:
    def __init__(self, query: Query) -> None:
        self.query, logs = query, query.inputs.logs
        if (snapshot := snapshot_in(query)) and len(logs) > 1:
            hint = "keep snapshots outside the folder of logs, or name the logs with a glob"
            raise RunlaneError("a snapshot is a whole run, and cannot be read with other logs", snapshot, hint=hint)
        self.everything = query.load((*NESTED, *READ, "duration_ms"), everything=True)
        if not self.everything:
            raise RunlaneError("no rows to compare", logs[0].name)
        self.header = header_of(self.everything) if snapshot else None
        self.selected = query.matches(self.everything)

    @cached_property
    def name(self) -> str:
        names = [log.name for log in self.query.inputs.logs]
        folder = "/".join(parts[0] for parts in takewhile(_agree, zip(*(name.split("/")[:-1] for name in names))))
        return names[0] if len(names) == 1 else f"{folder}/" if folder else f"{names[0]} and {len(names) - 1:,} more"

    def outline(self, terms: Terms) -> Step:
        if self.header is None:
            translated = {log.name for log in self.query.inputs.logs if log.content.format}
            run = outline(self.everything, terms, translated)
        elif terms.outputs and not self.header.outputs:
            raise RunlaneError("this snapshot holds no outputs", self.name, hint="write it again with --outputs")
        else:
            run = restore(self.everything, terms)
        if self.selected is not None:
            keep_only(run, self.selected)
        return run


def _agree(parts: Sequence[str]) -> bool:
    return len(set(parts)) == 1


def outlines(sides: Sequence[Side], ignore: str | Iterable[str], outputs: bool) -> tuple[list[Step], Terms]:
    """The runs, digested, and the terms on which they were read: those given, and those of any snapshot."""
    headers = [side.header for side in sides if side.header]
    ignored = [*([ignore] if isinstance(ignore, str) else ignore), *(name for each in headers for name in each.ignore)]
    terms = Terms(ignored, outputs or (bool(headers) and all(header.outputs for header in headers)))
    runs = [side.outline(terms) for side in sides]
    if not any(run.lanes for run in runs):
        cause = "the selection matches no step" if sides[0].selected is not None else "the logs hold no step"
        raise RunlaneError(f"{cause}, so there is nothing to compare")
    walks = [run.walk() for run in runs]
    # Masking is slow, and what both runs hold is equal anyway. It is masked if it comes to be shown.
    contents = [set(map(attrgetter("content"), steps)) for steps in walks]
    shared = contents[0] & contents[1] if len(runs) > 1 else set()
    for steps in walks:
        for step in steps:
            if step.content not in shared:
                step.content = terms.masked(step.content)
        digest(steps)
    return runs, terms
