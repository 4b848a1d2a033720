"""Keeping a test's run and its snapshot in step."""

import os
import re
import warnings
from pathlib import Path

import pytest
from xxhash import xxh32_hexdigest

from runlane.integrations.pytest_marker import marker_terms
from runlane.model.errors import RunlaneError, RunlaneWarning
from runlane.record.logger import StepLogger
from runlane.trace import diff, load

_UPDATE = "pytest --runlane-update"
_LONGEST_NAME = 80


def verify(item: pytest.Item, logger: StepLogger) -> str | None:
    """Compare the run with its snapshot, or store it. Gives the reason why the test fails, if it does."""
    logger.close()
    terms = {name: value for name, value in marker_terms(item).items() if name in ("ignore", "outputs")}
    folder, snapshot = Path(logger.path).parent, snapshot_path(item)
    shown = os.path.relpath(snapshot, item.config.invocation_params.dir)
    try:
        run, updating = load(folder), item.config.getoption("runlane_update")
        if next(iter(run), None) is None:
            return "the test logged no step through runlane_log"
        if snapshot.exists() and not updating:
            found = diff(snapshot, run, **terms)
            advice = f"If that is intended, run: {_UPDATE}"
            return None if found.same else f"the run differs from {shown}\n{found.render()}\n\n{advice}"
        if not updating and os.environ.get("CI", "").lower() not in ("", "0", "false"):
            return f"there is no snapshot {shown}; run `{_UPDATE}` and commit it"
        snapshot.parent.mkdir(parents=True, exist_ok=True)
        run.write_snapshot(snapshot, **terms)
    except RunlaneError as error:
        return str(error)
    if not updating:
        warnings.warn(f"wrote the new snapshot {shown}; review and commit it", RunlaneWarning, stacklevel=1)
    return None


def snapshot_path(item: pytest.Item) -> Path:
    name = ".".join(node.name for node in item.listchain() if isinstance(node, pytest.Class) or node is item)
    # Parameters can hold anything, and can differ only in case, which some file systems ignore.
    if not re.fullmatch(rf"[\w.]{{1,{_LONGEST_NAME}}}", name):
        plain = re.sub(r"[^\w.]+", "-", name).strip("-")[:_LONGEST_NAME]
        name = f"{plain}-{xxh32_hexdigest(name.encode(errors='replace'))}"
    return item.path.parent / "__runlane__" / item.path.stem / f"{name}.jsonl"
