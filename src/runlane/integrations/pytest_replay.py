"""Answering a test's model requests from a recorded run."""

from contextlib import ExitStack
from pathlib import Path

import pytest

from runlane.capturing.scope import capture, job_of
from runlane.integrations.pytest_marker import marker_terms
from runlane.model.errors import RunlaneError


class MarkedReplay:
    """A test's replay. It stays in force until `close`, so that no fixture sends a request as it is torn down."""

    def __init__(self, item: pytest.Item, folder: Path) -> None:
        """The logs are sought beside the test's file, then from pytest's root."""
        terms = marker_terms(item)
        if not terms.get("replay"):
            pytest.fail("runlane_replay needs @pytest.mark.runlane(replay=...)", pytrace=False)
        beside = item.path.parent / terms["replay"]
        from_root = item.config.rootpath / terms["replay"]
        logs = from_root if from_root.exists() and not beside.exists() else beside
        self._stack, self._has_failed = ExitStack(), False
        self._allows_fewer = bool(terms.get("replay_allow_fewer"))
        # `verify` judges whether too few were made, as it knows if the test ran to its end.
        replay = capture(folder, replay=logs, ignore=terms.get("replay_ignore", ()), allow_fewer=True)
        try:
            self.folder = self._stack.enter_context(replay)
        except RunlaneError as error:
            raise pytest.fail.Exception(str(error), pytrace=False) from None

    def verify(self, has_passed: bool) -> None:
        """Fail the test if a request could not be answered or, where it has passed, a recorded one was not made."""
        if failure := job_of(self.folder).replay_failure(needs_all=has_passed and not self._allows_fewer):
            self._has_failed = True
            pytest.fail(failure.text, pytrace=False)

    def close(self) -> None:
        try:
            self._stack.close()
        except RunlaneError as error:
            if not self._has_failed:
                raise pytest.fail.Exception(str(error), pytrace=False) from None
