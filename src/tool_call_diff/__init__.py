"""tool-call-diff's interface, over runlane. Every session and lane is compared, and denied calls too."""

import os
from collections.abc import Iterable

import runlane
from runlane.model.event import Event
from runlane.model.rules import DENIED
from runlane.trace import Path, Trace, from_rows, load
from runlane.views.style import Style
from runlane.views.text.diff import Diff

__all__ = ["RunDiff", "ToolCall", "diff_runs", "parse_file", "parse_lines", "render_diff"]

ToolCall = Event


class RunDiff:
    """Each delta is the candidate's figure less the baseline's, or None if a run does not hold it."""

    def __init__(self, diff: Diff) -> None:
        self.diff = diff
        old, new, changes = diff.old, diff.new, diff.changes
        self.added_calls = [change.new for change in changes if change.op == "added"]
        self.removed_calls = [change.old for change in changes if change.op == "removed"]
        #: These two hold pairs: the call in the baseline, and in the candidate.
        self.changed_args = [(change.old, change.new) for change in changes if change.fields and change.new]
        self.reordered = [(change.old, change.new) for change in changes if change.moved]
        self.tool_sequence_match = not (self.added_calls or self.removed_calls or self.reordered)
        self.steps_delta = None if old.calls is None or new.calls is None else new.calls - old.calls
        self.cost_delta_usd = _delta(old.cost_usd, new.cost_usd)
        latency = _delta(old.steps_ms, new.steps_ms)
        self.latency_delta_ms = None if latency is None else round(latency)

    def is_empty(self) -> bool:
        return self.diff.same

    def render(self, show_summary: bool = True) -> str:
        return self.diff.render() if show_summary else "\n".join(self.diff.change_lines(Style.of()))


def diff_runs(
    baseline: Path | Iterable[ToolCall], candidate: Path | Iterable[ToolCall], session_key: str | None = "session_id"
) -> RunDiff:
    return RunDiff(runlane.diff(_trace(baseline, session_key), _trace(candidate, session_key)))


def render_diff(diff: RunDiff, show_summary: bool = True) -> str:
    return diff.render(show_summary)


def parse_file(path: Path, session_key: str | None = "session_id") -> list[ToolCall]:
    return _calls(_trace(path, session_key))


def parse_lines(lines: Iterable[str], session_key: str | None = "session_id") -> list[ToolCall]:
    return _calls(_trace(lines, session_key))


def _trace(run: Path | Iterable[ToolCall | str], session_key: str | None) -> Trace:
    # The usual key stands for all of its aliases.
    key = None if session_key == "session_id" else session_key or None
    return load(run, session_key=key) if isinstance(run, (str, os.PathLike)) else from_rows(run, session_key=key)


def _calls(trace: Trace) -> list[ToolCall]:
    return [event for event in trace if event.is_call or event.status == DENIED]


def _delta(old: float | None, new: float | None) -> float | None:
    return None if old is None or new is None else round(new - old, 10)
