"""A step log as a plain list, and its totals."""

import os
from contextlib import suppress
from typing import Any

import msgspec

from runlane.model import aliases
from runlane.model.errors import RunlaneError
from runlane.model.event import Event
from runlane.trace import Trace, load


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


def _open(path: str | os.PathLike[str]) -> Trace | None:
    """A recorder's log, or None if it has no whole row yet, which for such a log is no error."""
    try:
        trace = load(path, format="jsonl")
        return trace if trace.query.inputs.logs else None
    except RunlaneError:
        with suppress(OSError), open(path, "rb") as file:
            if all(line.startswith(b"{") and not line.rstrip().endswith(b"}") for line in file):
                return None
        raise


def read_log(path: str | os.PathLike[str]) -> list[LoggedStep]:
    """The steps in the order in which they ended, followed by any that are running or were interrupted."""
    trace = _open(path)
    return [] if trace is None else [LoggedStep(event) for event in trace.query.events() if event.is_step]


def summarize_log(path: str | os.PathLike[str]) -> LogSummary:
    """The totals of `runlane stats`, which include what a resumed job's earlier attempts spent."""
    if (trace := _open(path)) is None:
        return LogSummary(0, 0, 0.0)
    total = trace.stats().total
    return LogSummary(sum(bool(event.is_step) for event in trace), total.errors, total.cost_usd)
