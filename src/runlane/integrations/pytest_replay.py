"""Answering a test's model requests from a recorded run."""

from contextlib import ExitStack
from pathlib import Path

import pytest

from runlane.capturing.scope import capture, has_stopped
from runlane.integrations.pytest_marker import marker_terms
from runlane.model.errors import RunlaneError


def start_replay(item: pytest.Item, folder: Path, stack: ExitStack) -> str:
    """Enter the test's replay into `stack`. Its logs are sought beside the test's file, then from pytest's root."""
    terms = marker_terms(item)
    if not terms.get("replay"):
        pytest.fail("runlane_replay needs @pytest.mark.runlane(replay=...)", pytrace=False)
    beside = item.path.parent / terms["replay"]
    from_root = item.config.rootpath / terms["replay"]
    logs = from_root if from_root.exists() and not beside.exists() else beside
    try:
        return stack.enter_context(capture(folder, replay=logs, ignore=terms.get("replay_ignore", ())))
    except RunlaneError as error:
        raise pytest.fail.Exception(str(error), pytrace=False) from None


def end_if_stopped(stack: ExitStack) -> None:
    """If the replay has met a request that it cannot answer, end it, and fail the test with the reason."""
    try:
        if has_stopped():
            stack.close()
    except RunlaneError as error:
        raise pytest.fail.Exception(str(error), pytrace=False) from None
