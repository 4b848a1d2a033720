import json
import os
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

RELEASED = Path(__file__).parent.parent / "fixtures" / "released" / "7adaee1"
MAY_RAISE = {"methods that change self", "mutated arguments", "opaque arguments"}


def test_a_job_killed_at_random_steps_ends_as_an_unbroken_one_or_raises(tmp_path):
    """Set RESUME_SEEDS for a longer run, and pass -s to see how often each kind raised."""
    pytest.importorskip("openai")
    pytest.importorskip("anthropic")
    seeds = int(os.environ.get("RESUME_SEEDS", 3))
    command = [sys.executable, Path(__file__).with_name("killed_jobs.py"), tmp_path, str(seeds)]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    raised = Counter()
    for case in map(json.loads, done.stdout.splitlines()):
        (expected, result), (all_effects, effects) = case["results"], case["effects"]
        raised[case["kind"]] += result == "ResumeError"
        if result == "ResumeError":
            assert case["kind"] in MAY_RAISE, case
            assert effects == all_effects[: len(effects)], case
        else:
            assert (result, effects) == (expected, all_effects), case
    print(f"raised, of {seeds} each:", dict(raised))
    assert len(raised) == 9


def test_a_job_that_the_released_runlane_began_runs_only_the_rest(tmp_path):
    log = shutil.copytree(RELEASED / "killed", tmp_path / "killed") / "job.jsonl"

    def job(*crash_at):
        return subprocess.run([sys.executable, RELEASED / "job.py", log, *crash_at], capture_output=True, text=True)

    assert job("6").stdout == "ran 4\nran 5\n"
    assert [(done.stdout, done.returncode) for done in (job(), job())] == [("ran 6\n", 0), ("", 0)]
