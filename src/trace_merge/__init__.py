"""The trace-merge article's interface, over runlane."""

from collections.abc import Iterable, Sequence

from runlane.trace import Path, Trace, load

__all__ = ["merge_traces"]


def merge_traces(paths: Iterable[Path], lane_names: Sequence[str] | None = None, ts_key: str | None = None) -> Trace:
    """The logs as one stream in time order, each row with its lane."""
    return load(paths, lane_names=lane_names, ts_key=ts_key).merged()
