"""A step log as a plain list, and its totals."""

import os
from typing import Any

import msgspec

from runlane.model import aliases
from runlane.model.event import Event
from runlane.resume import open_own_log
from runlane.trace import load


class LoggedStep:
    """One step. Its fields are attributes, and the usual ones (`error`, `output`, `model`) are None where absent."""

    def __init__(self, event: Event) -> None:
        self.row = event.row
        self.name, self.status, self.error = event.name, event.status, event.error
        self.started_at, self.duration_ms = event.ts, self.row["duration_ms"]
        #: What the step spent: 0.0 if it logged no cost.
        self.cost_usd = event.cost_usd or 0.0

    def __getattr__(self, key: str) -> Any:
        row = self.__dict__.get("row", {})
        if key in row or key in aliases.KNOWN:
            return row.get(key)
        raise AttributeError(f"this step has no field {key!r}")

    def __repr__(self) -> str:
        return f"LoggedStep({self.row})"


class LogSummary(msgspec.Struct, frozen=True):
    step_count: int
    error_count: int
    total_cost_usd: float


def read_log(path: str | os.PathLike[str]) -> list[LoggedStep]:
    """The steps in the order in which they ended, followed by any that are running or were interrupted."""
    query = open_own_log(os.fspath(path), quiet=False)
    return [LoggedStep(event) for event in query.events() if event.is_step] if query else []


def summarize_log(path: str | os.PathLike[str]) -> LogSummary:
    """The totals of `runlane stats`, which include what a resumed job's earlier attempts spent."""
    if open_own_log(os.fspath(path), quiet=True) is None:
        return LogSummary(0, 0, 0.0)
    trace = load(path, format="jsonl")
    total = trace.stats().total
    return LogSummary(sum(bool(event.is_step) for event in trace), total.errors, total.cost_usd)
