"""The `runlane_log` fixture. Every test run loads this module, so it imports the rest only when a test asks."""

from __future__ import annotations  # pytest 6 lacks some of these types, and loads the plugin all the same

from collections.abc import Iterator
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from runlane.record.logger import StepLogger

_loggers: dict[pytest.Item, StepLogger] = {}
_returned: set[pytest.Item] = set()
_failed_in_part: set[pytest.Item] = set()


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
    _returned.discard(request.node)
    _failed_in_part.discard(request.node)
    _loggers.pop(request.node).close()


@pytest.hookimpl(trylast=True)
def pytest_runtest_call(item: pytest.Item) -> None:
    if item in _loggers:
        _returned.add(item)


# A test that returns may not have passed: unittest and subtests report their failures apart. This hook sees them all,
# and comes before the report is made, so that a difference is the test's failure and not its teardown's.
def pytest_runtest_makereport(item: pytest.Item, call: pytest.CallInfo[None]) -> None:
    if item not in _loggers or call.when != "call":
        return
    if item not in _returned:  # a subtest
        if call.excinfo and not call.excinfo.errisinstance(pytest.skip.Exception):
            _failed_in_part.add(item)
    elif call.excinfo is None and item not in _failed_in_part:
        call.excinfo = pytest.CallInfo.from_call(lambda: _verify(item), "call").excinfo


def _verify(item: pytest.Item) -> None:
    from runlane.integrations.pytest_snapshots import verify

    if complaint := verify(item, _loggers[item]):
        pytest.fail(complaint, pytrace=False)
