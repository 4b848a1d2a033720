"""The `runlane_log` fixture. Every test run loads this module, so it imports the rest only when a test asks."""

from __future__ import annotations  # pytest 6 lacks some of these types, and loads the plugin all the same

from collections.abc import Iterator
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from runlane.record.logger import StepLogger

_loggers: dict[pytest.Item, StepLogger] = {}


def pytest_addoption(parser: pytest.Parser) -> None:
    help = "rewrite the snapshots of the tests that use runlane_log"
    parser.getgroup("runlane").addoption("--runlane-update", action="store_true", help=help)


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "runlane(ignore=[], outputs=False): what the runlane_log snapshot compares")


@pytest.fixture
def runlane_log(request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory) -> Iterator[StepLogger]:
    """A StepLogger. When the test has passed, its run is compared with the stored snapshot."""
    from runlane.record.logger import guest_logger

    logger = _loggers[request.node] = guest_logger(tmp_path_factory.mktemp("runlane") / "main.jsonl")
    yield logger
    _loggers.pop(request.node).close()


# Running last, and so only after a test that passed, makes a difference the test's failure and not its teardown's.
@pytest.hookimpl(trylast=True)
def pytest_runtest_call(item: pytest.Item) -> None:
    if item in _loggers:
        from runlane.integrations.pytest_snapshots import verify

        if complaint := verify(item, _loggers[item]):
            pytest.fail(complaint, pytrace=False)
