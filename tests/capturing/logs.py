"""Looks at what a captured run left."""

import json
from pathlib import Path

import runlane


def rows(folder, kind=None):
    """The rows in a folder's files, by the time they began, read with nothing of runlane's."""
    found = [json.loads(line) for path in Path(folder).glob("*.jsonl") for line in path.read_text().splitlines()]
    found = [row for row in found if "kind" in row and kind in (None, row["kind"])]
    return sorted(found, key=lambda row: row.get("started_at") or row["ts"])


def on_disk(folder):
    return b"".join(path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()).decode(errors="replace")


def summary(folder):
    return runlane.load(folder).summary()


def totals(folder):
    return runlane.load(folder).stats().data()["total"]


def runs(trace):
    """The verdict and the number of calls of each run."""
    return [(run["verdict"], run["calls"]) for run in trace.runs().data()["runs"]]
