import pytest

import runlane


@pytest.fixture
def nights(write_log, job, tmp_path):
    for day, calls in enumerate([1, 3, 1]):
        write_log(f"runs/day{day}.jsonl", job(day, *[{"cost_usd": 0.1, "duration_ms": 1000 * calls}] * calls))
    return tmp_path / "runs"


@pytest.mark.parametrize(
    ("limit", "enough", "too_little"), [("max_cost", 0.3, 0.29), ("max_calls", 3, 2), ("max_duration", 3, 2.9)]
)
def test_each_run_is_held_to_a_limit_by_itself(nights, limit, enough, too_little):
    trace = runlane.load(nights)

    [broken] = trace.check(per_run=True, **{limit: too_little}).failures

    assert trace.check(per_run=True, **{limit: enough}).passed
    assert (broken.actual, [place.lane for place in broken.where]) == (enough, ["day1"])
    assert broken.message.startswith("1 of 3 runs over the limit")


def test_a_run_of_unknown_cost_fails_and_is_named(nights, write_log, job):
    write_log("runs/day9.jsonl", job(9, {"model": "nobody-knows", "input_tokens": 10}))

    [broken] = runlane.load(nights).check(per_run=True, max_cost=5).failures

    assert (broken.actual, [(place.lane, place.what) for place in broken.where]) == (
        None,
        [("day9", "unknown: 1 unpriced call")],
    )


def test_the_flag_and_the_project_file_turn_it_on(nights, cli, tmp_path):
    assert cli("check", "runs", "--max-cost", "0.3").returncode == 1
    assert cli("check", "runs", "--max-cost", "0.3", "--per-run").returncode == 0
    (tmp_path / "pyproject.toml").write_text("[tool.runlane]\nper-run = true\nmax-cost = 0.3\n")
    assert cli("check", "runs").returncode == 0
