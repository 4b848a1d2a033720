import os
import subprocess
import sys
import time

import pytest

import runlane
from runlane import StepLogger


@pytest.fixture(autouse=True)
def quick_looks(monkeypatch):
    monkeypatch.setattr("runlane.engine.follow.watch.OPEN_STEPS_SECONDS", 0.05)
    monkeypatch.setattr("runlane.diagnose.waiting._SETTLING_NS", 10**8)


def aged(path, seconds=3600):
    os.utime(path, (time.time() - seconds,) * 2)
    return path


@pytest.mark.parametrize(("error", "verdict"), [(None, "ok"), ("no stock", "failed")])
def test_it_waits_for_the_run_and_gives_its_outcome(tmp_path, cli, error, verdict):
    log = StepLogger(tmp_path / "runs/a.jsonl")
    step = log.begin("work")
    summaries = runlane.load(tmp_path / "runs").watch(until_done=True)

    assert next(summaries).verdict == "running"
    step.end(error=error)
    assert next(each for each in summaries if each.run.totals.calls and "work" not in str(each.run.running)).run.running
    log.close()
    *_, last = summaries

    assert (last.verdict, last.passed) == (verdict, error is None)
    done = cli("watch", "runs", "--until-done")
    assert (done.returncode, done.stdout.count(verdict.upper())) == (int(error is not None), 1)


def test_a_killed_job_ends_the_wait_although_its_folder_came_late(tmp_path, cli):
    program = "import os, runlane\nlog = runlane.StepLogger('runs/a.jsonl')\nwith log.step('work'):\n    os._exit(9)"
    with subprocess.Popen([sys.executable, "-c", program], cwd=tmp_path):
        done = cli("watch", "runs", "--until-done", "--json")

    assert (done.returncode, done.rows[-1]["verdict"], done.rows[-1]["passed"]) == (1, "interrupted", False)


def test_the_step_that_hangs_is_named_and_not_its_parent_or_a_busy_one(tmp_path, cli):
    long_ago = time.time() - 600
    with StepLogger(tmp_path / "runs/a.jsonl") as log:
        root = log.begin("agent", started_at=long_ago)
        hung, busy = (log.begin(name, parent_span_id=root.span_id, started_at=long_ago) for name in ("fetch", "crunch"))
        log.begin("chunk", parent_span_id=busy.span_id).end()

        done = cli("watch", "runs", "--until-done", "--stalled", "2m", "--json")
        shown = cli("watch", "runs", "--stalled", "2m").stdout
        for step in (hung, busy, root):
            step.end()

    assert (done.returncode, [each["path"] for each in done.rows[-1]["stalled"]]) == (1, [["agent", "fetch"]])
    assert shown.split("STALLED")[1].split()[2:] == ["a:", "agent", ">", "fetch"]


def test_a_live_logger_that_writes_nothing_stalls(tmp_path, cli):
    with StepLogger(tmp_path / "a.jsonl") as log:
        log.begin("work").end()
        done = cli("watch", "a.jsonl", "--until-done", "--stalled", "300ms")

    assert (done.returncode, "a: silent since work" in done.stdout) == (1, True)


def test_a_session_that_never_closed_is_not_done(write_log, cli):
    rows = [{"ts": 1, "kind": "session_open"}, {"ts": 2, "kind": "tool_ok", "tool": "sql"}]
    aged(write_log("open.jsonl", rows))
    write_log("closed.jsonl", [*rows, {"ts": 3, "kind": "session_close"}])

    assert (
        cli("watch", "open.jsonl", "--until-done", "--stalled", "1m", "--json").rows[-1]["stalled"][0]["lane"] == "open"
    )
    assert cli("watch", "closed.jsonl", "--until-done", "--stalled", "1m").returncode == 0


def test_a_log_that_states_no_end_is_done_once_silent_and_that_is_said(write_log, cli):
    aged(write_log("a.jsonl", [{"ts": 1, "tool": "sql"}]))

    done = cli("watch", "a.jsonl", "--until-done")

    assert (done.returncode, "states no end" in done.stdout) == (0, True)


def test_an_old_failure_does_not_count_and_one_during_the_watch_does(tmp_path):
    def run(name, error=None):
        with StepLogger(tmp_path / name / "a.jsonl") as log:
            log.begin("work").end(error=error)

    run("old", "boom")
    run("new")
    assert [*runlane.load(tmp_path).watch(until_done=True)][-1].passed

    summaries = runlane.load(tmp_path).watch(until_done=True)
    next(summaries)
    run("second", "boom")
    run("third")
    *_, last = summaries
    assert (last.verdict, last.passed, "ended as failed" in last.render()) == ("ok", False, True)


def test_no_row_at_all_is_a_stall_and_a_bad_time_is_refused(cli):
    done = cli("watch", ".", "--stalled", "100ms")

    assert (done.returncode, "without a first row" in done.stdout) == (1, True)
    assert [cli("watch", ".", "--stalled", time).returncode for time in ("soon", "0")] == [2, 2]
