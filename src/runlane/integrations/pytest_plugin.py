"""The `runlane_log` fixture and the `runlane` marker. Every test run loads this, so it imports the rest only on use."""

from __future__ import annotations  # pytest 6 lacks some of these types, and loads the plugin all the same

from collections.abc import Iterator
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from runlane.integrations.pytest_replay import MarkedReplay
    from runlane.record.logger import StepLogger

_loggers: dict[pytest.Item, StepLogger] = {}
_replays: dict[pytest.Item, MarkedReplay] = {}
_returned: set[pytest.Item] = set()
_failed_in_part: set[pytest.Item] = set()


def pytest_addoption(parser: pytest.Parser) -> None:
    help = "rewrite the snapshots of the tests that use runlane_log"
    parser.getgroup("runlane").addoption("--runlane-update", action="store_true", help=help)


def pytest_configure(config: pytest.Config) -> None:
    told = "what the runlane_log snapshot compares, and the recorded run that answers the test's model requests"
    terms = "ignore=[], outputs=False, replay=None, replay_ignore=[], replay_allow_fewer=False"
    config.addinivalue_line("markers", f"runlane({terms}): {told}")


def pytest_itemcollected(item: pytest.Item) -> None:
    if isinstance(item, pytest.Function) and any(mark.kwargs.get("replay") for mark in item.iter_markers("runlane")):
        item.fixturenames = ["runlane_replay", *item.fixturenames]  # first, as other fixtures may make a client


@pytest.fixture
def runlane_replay(request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory) -> Iterator[str]:
    """The folder of the replay that the test's marker asks for."""
    from runlane.integrations.pytest_replay import MarkedReplay

    replay = _replays[request.node] = MarkedReplay(request.node, tmp_path_factory.mktemp("replay"))
    yield replay.folder
    _returned.discard(request.node)
    _replays.pop(request.node).close()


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
    if item in _loggers or item in _replays:
        _returned.add(item)


# A test that returns may not have passed: unittest and subtests report their failures apart. This hook sees them all,
# and comes before the report is made, so that a difference is the test's failure and not its teardown's.
def pytest_runtest_makereport(item: pytest.Item, call: pytest.CallInfo[None]) -> None:
    if item in _replays and call.when == "call":
        _verify_replay(item, call)
    if item not in _loggers or call.when != "call":
        return
    if item not in _returned:  # a subtest
        if call.excinfo and not call.excinfo.errisinstance(pytest.skip.Exception):
            _failed_in_part.add(item)
    elif call.excinfo is None and item not in _failed_in_part:
        call.excinfo = pytest.CallInfo.from_call(lambda: _verify(item), "call").excinfo


def _verify_replay(item: pytest.Item, call: pytest.CallInfo[None]) -> None:
    """If the replay has stopped, that is the test's failure, whatever the test made of it."""
    has_passed = item in _returned and call.excinfo is None
    call.excinfo = pytest.CallInfo.from_call(lambda: _replays[item].verify(has_passed), "call").excinfo or call.excinfo


def _verify(item: pytest.Item) -> None:
    from runlane.integrations.pytest_snapshots import verify

    if complaint := verify(item, _loggers[item]):
        pytest.fail(complaint, pytrace=False)
