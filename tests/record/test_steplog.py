import pytest

from agent_step_log import StepLogger, read_log, summarize_log
from runlane import RunlaneError


def test_the_articles_loop_reads_back_a_failed_step_that_has_no_cost(path):
    log = StepLogger(path)
    assert (read_log(path), summarize_log(path).step_count) == ([], 0)
    with log.step("process_task") as step:
        step.input = "What is the capital of France?"
        step.cost_usd = 0.0012
    with pytest.raises(TimeoutError), log.step("call_api", symbol="AAPL"):
        raise TimeoutError("upstream timed out")
    log.event("note")

    first, second = steps = read_log(path)
    assert [f"{step.name}: ${step.cost_usd:.4f}" for step in steps] == ["process_task: $0.0012", "call_api: $0.0000"]
    assert (first.input, first.error, first.model) == ("What is the capital of France?", None, None)
    assert (second.symbol, second.error) == ("AAPL", "TimeoutError: upstream timed out")
    summary = summarize_log(path)
    assert (summary.step_count, summary.error_count, summary.total_cost_usd) == (2, 1, 0.0012)


def test_a_killed_step_is_read_as_interrupted(run, path):
    run("with runlane.StepLogger(path).step('hung', q='x'): die()", code=-9)
    assert [(step.name, step.status, step.q) for step in read_log(path)] == [("hung", "interrupted", "x")]


def test_an_empty_log_has_no_steps_and_a_missing_one_is_an_error(path):
    with pytest.raises(RunlaneError):
        read_log(path)
    path.touch()
    assert (read_log(path), summarize_log(path).total_cost_usd) == ([], 0)
