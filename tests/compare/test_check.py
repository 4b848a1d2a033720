import os
import subprocess
import sys

import pytest

import runlane

FAILS = {"tool": "fetch", "args": "x", "error": "timeout"}
WORKS = {"tool": "fetch", "args": "x"}
DENIED = {"tool": "payments.charge", "kind": "tool_denied", "usd": 50}


@pytest.fixture
def broken(cli):
    """The rules that `check --json` reports as broken, having checked that the exit status agrees."""

    def run(*argv):
        done = cli("check", *argv, "--json")
        assert done.returncode == (not done.json["passed"]) == bool(done.json["failures"]), done.stderr
        return [failure["rule"] for failure in done.json["failures"]]

    return run


@pytest.mark.parametrize(
    ("calls", "flags", "rules"),
    [
        ([WORKS], [], []),
        (["plan", FAILS], [], ["failures"]),
        ([FAILS, WORKS], [], []),
        ([FAILS, "fallback"], [], []),
        ([FAILS, WORKS], ["--no-errors"], ["no-errors"]),
        ([{"tool": "t", "status": "interrupted"}], [], ["finished"]),
        ([{"tool": "t", "status": "running", "id": None}, "other"], [], ["finished"]),
        ([{"tool": "t", "status": "running", "id": None}, "t"], [], []),
        (["plan", {"tool": "t", "ts": None, "latency_ms": 900_000}], ["--max-duration", "10s"], ["max-duration"]),
        ([DENIED], ["--max-cost", 1], []),
        ([DENIED], ["--no-denials"], ["no-denials"]),
        ([DENIED], ["--forbid-tool", "payments.*"], ["forbid-tool"]),
        ([DENIED], ["--require-tool", "payments.*"], ["require-tool"]),
        ([WORKS], ["--forbid-tool", "rm", "--require-tool", "fetch"], []),
        ([FAILS, "fallback"], ["--require-tool", "fetch"], ["require-tool"]),
        (["a", "b"], ["--max-calls", 2, "--max-duration", "1.1s"], []),
        (["a", "b"], ["--max-calls", 1, "--max-duration", "1"], ["max-duration", "max-calls"]),
        (["a"], ["--max-calls", 0], ["max-calls"]),
        ([{"tool": "t", "usd": 0.1}] * 3, ["--max-cost", 0.3], []),
        ([{"tool": "t", "usd": 0.1}] * 3, ["--max-cost", 0.29], ["max-cost"]),
        ([{"model": "no-such-model", "input_tokens": 5}], ["--max-cost", 100], ["max-cost"]),
        ([{"tool": "t", "input_tokens": 5}], ["--max-cost", 100], ["max-cost"]),
        ([{"tool": "t", "usd": "$500"}], ["--max-cost", 100], ["readable", "max-cost"]),
        ([{"tool": "t", "usd": 1}, {"kind": "session_close", "usd": 1}], ["--max-cost", 1], []),
        ([{"tool": "t", "usd": 1}, {"kind": "session_close", "usd": 3}], ["--max-cost", 2], ["max-cost"]),
        ([WORKS], ["--tool", "misspelt"], ["readable"]),
    ],
)
def test_which_rules_a_run_breaks(broken, write_run, calls, flags, rules):
    assert broken(write_run("run.jsonl", *calls), *flags) == rules


def test_a_failure_says_which_rule_by_how_much_and_where(cli, write_run):
    write_run("run.jsonl", {"tool": "search", "usd": 1.5}, FAILS)

    text = cli("check", "run.jsonl", "--max-cost", 1).stdout

    assert "max-cost  1.50 USD is 0.50 USD over the limit of 1.00 USD\n        [run] search: 1.50 USD" in text
    assert "run.jsonl:2 [run] fetch: timeout" in text


def test_a_step_that_is_running_or_was_killed_fails(broken):
    with runlane.StepLogger("live.jsonl") as log, log.step("work"):
        assert broken("live.jsonl") == ["finished"]
    assert broken("live.jsonl") == []

    script = "import os, runlane\nwith runlane.StepLogger('dead.jsonl').step('work'): os._exit(9)"
    subprocess.run([sys.executable, "-c", script])
    assert broken("dead.jsonl") == ["finished"]


def test_a_pause_for_approval_passes(broken):
    with runlane.StepLogger("run.jsonl", control_flow=KeyError) as log, pytest.raises(KeyError), log.step("ask"):
        raise KeyError

    assert broken("run.jsonl", "--no-errors") == []


@pytest.mark.parametrize(
    "rows", [[], ["Traceback (most recent call last):"], [{"ts": 1, "tool": "t"}, '{"ts": 2, "to']]
)
def test_a_folder_with_a_log_that_is_empty_or_damaged_fails(cli, broken, write_run, write_log, rows):
    write_run("runs/w1.jsonl", WORKS), write_log("runs/deep/w2.jsonl", rows)

    assert broken("runs") == ["readable"]
    assert os.path.join("deep", "w2.jsonl") in cli("check", "runs").stdout


def test_other_files_in_a_folder_do_not_fail_it(broken, write_run, write_log):
    write_run("runs/w1.jsonl", WORKS)
    write_log("runs/stderr.log", [])
    for number in range(8):
        write_log(f"runs/note{number}.txt", ["hello"])
    write_log("runs/dataset.jsonl", [{"question": "why"}]), write_log("runs/settings.json", [{"retries": 3}])

    assert broken("runs") == []


def test_an_empty_log_is_not_lost_among_many_other_files(broken, write_run, write_log):
    write_run("runs/w1.jsonl", WORKS), write_log("runs/w2.jsonl", [])
    for number in range(8):
        write_log(f"runs/note{number}.txt", ["hello"])

    assert broken("runs") == ["readable"]


def test_an_empty_or_missing_log_never_passes(cli, write_log):
    assert [cli("check", path).returncode for path in (write_log("empty.jsonl", []), "missing.jsonl")] == [2, 2]


def test_damage_is_found_in_a_large_log_that_a_selection_would_skim(broken, write_log, as_if_large):
    run = write_log("run.jsonl", [{"ts": 1, **WORKS}] * 30 + ['{"ts": 2, "to'] + [{"ts": 3, "tool": "t"}] * 30)
    as_if_large()

    assert broken(run, "--tool", "fetch") == ["readable"]


def test_a_time_limit_cannot_pass_on_a_log_with_no_times(broken, write_log):
    assert broken(write_log("run.jsonl", [WORKS]), "--max-duration", "1h") == ["max-duration"]


def test_a_run_must_match_its_baseline(cli, broken, write_run):
    cli("snapshot", write_run("run.jsonl", "plan", WORKS), "-o", "base.jsonl")
    assert broken("run.jsonl", "--baseline", "base.jsonl") == []

    write_run("run.jsonl", "plan", "guess", WORKS)
    assert broken("run.jsonl", "--baseline", "base.jsonl") == ["baseline"]
    assert "+ guess" in cli("check", "run.jsonl", "--baseline", "base.jsonl").stdout
    assert cli("check", "run.jsonl", "--baseline", "missing.jsonl").returncode == 2
    assert cli("check", "run.jsonl", "--baseline", "base.jsonl", "-o", "base.jsonl").returncode == 2


@pytest.mark.parametrize(("outcome", "rules"), [({}, []), ({"error": "boom"}, ["failures"])])
def test_a_snapshot_gets_the_verdict_of_its_run_and_has_no_cost(cli, broken, write_log, outcome, rules):
    task = {"name": "task", "started_at": 1, "duration_ms": 900, "span_id": "p", **outcome}
    child = {"name": "sql", "started_at": 1.1, "duration_ms": 10, "parent_id": "p", "error": "boom", "usd": 5}
    cli("snapshot", write_log("run.jsonl", [child, task]), "-o", "base.jsonl")

    assert broken("run.jsonl") == broken("base.jsonl") == rules
    assert broken("base.jsonl", "--max-cost", 9, "--max-duration", 99) == [*rules, "max-cost", "max-duration"]


def test_limits_come_from_the_nearest_pyproject_and_flags_go_first(cli, broken, write_run, tmp_path, monkeypatch):
    cli("snapshot", run := write_run("deep/run.jsonl", "a", "b"), "-o", "base.jsonl")
    config = '[tool.runlane]\nmax-calls = 1\nforbid-tool = ["a"]\nbaseline = "base.jsonl"\n'
    (tmp_path / "pyproject.toml").write_text(config)
    monkeypatch.chdir("deep")

    assert broken(run) == ["max-calls", "forbid-tool"]
    assert broken(run, "--max-calls", 5, "--forbid-tool", "b") == ["forbid-tool", "forbid-tool"]
    assert broken(run, "--no-config") == []


@pytest.mark.parametrize("line", ["max-costs = 1", 'max-cost = "lots"', "max-cost = nan", 'max-duration = "soon"', "="])
def test_a_bad_setting_is_trouble_and_not_a_pass(cli, write_run, tmp_path, line):
    (tmp_path / "pyproject.toml").write_text(f"[tool.runlane]\n{line}\n")

    done = cli("check", write_run("run.jsonl", "a"))

    assert (done.returncode, "pyproject.toml" in done.stderr) == (2, True)


def test_the_result_is_true_only_if_the_run_passed(write_run):
    trace = runlane.load(write_run("run.jsonl", "a", "b"))

    assert trace.check(max_calls=2, require_tool="a", max_duration="2s")
    assert not trace.check(max_calls=1)
    with pytest.raises(runlane.RunlaneError, match="did you mean max_calls"):
        trace.check(max_call=1)


def test_markdown_keeps_logged_text_in_code_blocks_and_secrets_out(cli, write_run):
    hostile = {"tool": "t", "args": {"password": "hunter2-zq81"}, "error": "hunter2-zq81\n```\n<img src=x> @all ````"}
    runs = write_run("run.jsonl", hostile), "--baseline", write_run("base.jsonl", "other")

    text = cli("check", *runs, "--markdown").stdout

    outside = text.split("\n`````")[::2]
    assert "<img" in text and "zq81" not in text
    assert [part.strip() for part in outside[1:]] == ["**Changes from the baseline**", ""]
    assert outside[0].strip() == "### ❌ runlane check: failed 2 of 4 rules"


@pytest.mark.parametrize("is_control_flow", [True, False])
def test_a_pause_for_approval_passes_the_gate(broken, tmp_path, is_control_flow):
    class PauseError(Exception):
        pass

    with runlane.StepLogger(tmp_path / "w.jsonl", control_flow=[PauseError] * is_control_flow) as log:
        with pytest.raises(PauseError), log.step("job"), log.step("ask_for_approval"):
            raise PauseError
        with log.step("job"), log.step("pay"):
            pass

    assert broken("w.jsonl") == []
    assert broken("w.jsonl", "--no-errors") == ([] if is_control_flow else ["no-errors"])


def test_one_time_among_untimed_rows_is_no_duration(cli, broken, write_log):
    log = write_log("w.jsonl", [{"ts": 1779638601, "kind": "note"}, {"tool": "a"}, {"tool": "b"}])

    assert cli(log).stdout.startswith("OK  w, 2 calls, duration unknown\n")
    assert cli(log, "--json").json["wall_ms"] is cli("diff", log, log, "--json").json["new"]["time_ms"] is None
    assert broken(log, "--max-duration", "1h") == ["max-duration"]
