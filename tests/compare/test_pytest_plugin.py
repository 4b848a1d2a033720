import os
import subprocess
import sys

import pytest

TESTS = """
import os, pytest

@pytest.mark.runlane(ignore=["nonce"])
@pytest.mark.parametrize("city", ["Rome", "rome/../x"])
def test_trip(runlane_log, city):
    with runlane_log.step("search", q=f"{os.environ.get('WORD', 'cheap')} {city}", nonce=os.getpid()):
        assert not os.environ.get("BREAK")
"""


@pytest.fixture
def run_tests(tmp_path):
    def run(*flags, source=TESTS, **variables):
        (tmp_path / "test_agent.py").write_text(source)
        environment = {**os.environ, "CI": "", "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", **variables}
        command = [sys.executable, "-m", "pytest", "-p", "runlane", "--strict-markers", "--basetemp=tmp", *flags]
        return subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True).stdout

    return run


def test_a_snapshot_is_written_then_compared_then_updated(run_tests, tmp_path):
    assert "2 passed, 2 warnings" in run_tests()
    assert len(list(tmp_path.glob("__runlane__/test_agent/*.jsonl"))) == 2
    assert "2 passed in" in run_tests(CI="true")

    changed = run_tests(WORD="fast")
    assert "2 failed in" in changed
    assert "q: [-cheap-]{+fast+} Rome" in changed

    assert "2 passed" in run_tests("--runlane-update", WORD="fast")
    assert "2 passed in" in run_tests(WORD="fast")


def test_in_ci_a_missing_snapshot_fails_and_a_failed_test_never_writes_one(run_tests, tmp_path):
    assert "there is no snapshot" in run_tests(CI="true")
    assert "2 failed" in run_tests("--runlane-update", BREAK="1")
    assert not (tmp_path / "__runlane__").exists()


def test_the_plugin_loads_nothing_until_it_is_used_and_an_empty_run_fails(run_tests):
    source = """
import sys

def test_unrelated():
    loaded = {name for name in sys.modules if name.startswith(("runlane", "msgspec"))}
    assert loaded == {"runlane", "runlane.integrations", "runlane.integrations.pytest_plugin"}

def test_idle(runlane_log):
    pass
"""
    output = run_tests(source=source)

    assert "1 failed, 1 passed" in output
    assert "logged no step" in output


UNITTEST = """
import pytest, unittest

class TestAgent(unittest.TestCase):
    @pytest.fixture(autouse=True)
    def step(self, runlane_log):
        runlane_log.event("work")
    def test_passes(self): pass
    def test_fails(self): self.fail()
    def test_skips(self): self.skipTest("no key")
    @unittest.expectedFailure
    def test_is_known_to_fail(self): self.fail()
    def test_fails_in_part(self):
        with self.subTest("one"): self.fail()
        with self.subTest("two"): pass
"""


def test_under_unittest_only_a_test_that_passed_writes_a_snapshot(run_tests, tmp_path):
    run_tests("--runlane-update", source=UNITTEST)
    assert [file.name for file in tmp_path.glob("__runlane__/*/*")] == ["TestAgent.test_passes.jsonl"]
