"""What runlane does not know, it says, and nothing passes on it."""

import os
from collections import defaultdict

import pytest
from summary.planted import T0, audit, step, summary_of, told

import runlane


def mark(number=3, **fields):
    return {"_log": {"format": 2, "writer": "ab", "number": number, **fields}}


def end(at, ending="normal", run="r", **fields):
    return step("log_end", at, at, run=run) | mark(6, alone=True, ending=ending, **fields)


FIRST = step("plan", 0, 1, "plan", cost_usd=0.1) | mark()
UNKNOWN = {
    "end_missing": [FIRST],
    "rows_lost": [FIRST, end(2, lost_rows=30)],
    "status": [audit(0, "tool_call", "deploy", status="wedged", usd=0.1)],
    "not_understood": [{"type": "turn.reply", "timestamp": T0, "data": {"spend": {"promptTokens": 900}}}],
}


@pytest.mark.parametrize("kind", UNKNOWN)
def test_every_view_gives_the_reason_and_the_next_step(cli, write_log, kind):
    log = write_log("a.jsonl", UNKNOWN[kind])

    data = cli(log, "--json").json
    [doubt] = data["doubts"]

    assert (data["verdict"], data["worst_verdict"], doubt["kind"]) == ("unknown", "unknown", kind)
    assert data["incomplete"] == (kind != "status")
    assert cli(log).stdout.startswith("UNKNOWN")
    assert cli("check", log).returncode == 1
    for command in ((), ("check",), ("gantt", "--steps")):
        shown = " ".join(cli(*command, log).stdout.split())
        assert doubt["reason"] in shown, command
        assert doubt["hint"] in shown, command


def test_a_log_that_keeps_its_promise_is_ok_and_one_that_made_none_needs_no_end():
    assert told([FIRST, end(2)]) == told([step("plan", 0, 1)]) == ("ok", [])


def test_a_rotated_log_is_one_run_and_its_newest_part_alone_is_not_whole(write_log, tmp_path):
    def unlaned(*rows):
        return [{key: value for key, value in row.items() if key != "lane"} for row in rows]

    write_log("a.jsonl.1", unlaned(FIRST))
    last = step("log_end", 61, 61) | mark(9, alone=True, ending="normal")
    newest = write_log("a.jsonl", unlaned(step("act", 60, 61, cost_usd=0.1) | mark(6), last))

    whole, part = runlane.load(tmp_path), runlane.load(newest)

    assert [run["verdict"] for run in whole.summary().data()["runs"]] == ["ok"]
    assert not whole.check(max_duration=30).passed
    assert [doubt["kind"] for doubt in part.summary().data()["doubts"]] == ["rows_lost"]
    assert not part.check(max_cost=0.15).passed


@pytest.mark.parametrize(
    ("rows", "verdict"),
    [
        ([FIRST, end(2)], "ok"),
        ([FIRST], "unknown"),
        ([FIRST | {"error": "boom"}, step("tell", 2, 3), end(4, "failed", cause="plan")], "failed"),
    ],
)
def test_a_snapshot_has_the_verdict_of_its_run(write_log, tmp_path, rows, verdict):
    runlane.load(write_log("a.jsonl", rows)).write_snapshot(first := tmp_path / "first.jsonl")
    runlane.load(first).write_snapshot(again := tmp_path / "again.jsonl")

    checked = runlane.load(again).check()

    assert (checked.data()["verdict"], checked.passed) == (verdict, verdict == "ok")


@pytest.mark.parametrize(
    ("last", "verdict"),
    [
        ({"kind": "session_close", "status": "max_turns"}, "unknown"),
        ({"event": "run.finished", "status": "FAILED_PRECONDITION"}, "unknown"),
        ({"event": "run_end", "status": "aborted"}, "interrupted"),
        ({"event": "run_end", "status": "passed"}, "ok"),
        ({"event": "order_completed", "status": "shipped"}, "ok"),
        ({"event": "job_done", "level": "info", "status": "shipped"}, "ok"),
        ({"level": 200, "msg": "Monolog's info"}, "ok"),
        ({"level": 400, "msg": "Monolog's error"}, "failed"),
        ({"version": "1.1", "short_message": "no disk", "level": 3}, "failed"),
        ({"version": "1.1", "short_message": "no disk", "level": 0}, "failed"),
        ({"version": "1.1", "short_message": "little disk", "level": 4}, "ok"),
        ({"level": 0, "msg": "slog's info"}, "ok"),
        ({"level": "info", "event": "server_start"}, "ok"),
        ({"level": "info", "msg": "container", "status": "running"}, "ok"),
        ({"level": "info", "tool": "deploy", "status": "running"}, "running"),
        ({"level": "info", "msg": "indexed", "total_tokens": 512}, "ok"),
        ({"level": "info", "msg": "answered", "usage": {"total_tokens": 512}}, "unknown"),
        ({"level": "E", "msg": "no disk"}, "failed"),
        ({"level": {"name": "ERROR", "no": 40}, "msg": "no disk"}, "failed"),
    ],
)
@pytest.mark.filterwarnings("ignore:.*(not a known status|not understood)")
def test_the_last_word_of_another_tools_log(last, verdict):
    assert told([audit(0, "tool_ok", "search"), {"ts": T0 + 1, "lane": "w"} | last])[0] == verdict


def test_the_highest_mark_stands_wherever_it_lies():
    late = step("log_end", 1, 1) | mark(9, alone=True, ending="failed", exit_status=3, cause="plan")
    summary = summary_of([FIRST, late, end(2)])

    assert summary.verdict == "failed"
    assert "its process exited with status 3" in summary.render()


def test_a_failed_end_whose_cause_was_filtered_out_is_not_ok():
    assert told([FIRST, end(2, "failed", cause="gone")])[0] == "unknown"


def test_a_writer_that_died_before_its_first_step_spoils_no_earlier_run_but_the_last():
    older = [step("plan", -9, -8, run="old")]
    opened = step("log_open", 50, 50, run="new") | mark(alone=True)

    runs = summary_of([*older, step("plan", 0, 1), opened]).diagnosis.runs

    assert [run.verdict for run in runs] == ["unknown", "ok"]


def test_the_tree_says_what_only_the_end_of_a_log_knows(cli, write_log):
    assert "its end is missing" in cli("tree", write_log("a.jsonl", UNKNOWN["end_missing"])).stdout
    assert "30 rows lost" in cli("tree", write_log("a.jsonl", UNKNOWN["rows_lost"])).stdout


def test_a_torn_row_puts_only_the_runs_beside_it_in_doubt(write_log):
    days = [step("job", 100 * day, 100 * day + 1, run=str(day)) for day in range(4)]
    log = write_log("a.jsonl", [days[0], '{"name": "pay", "cost_usd": 5', *days[1:]])

    runs = runlane.load(log, quiet=True).summary().diagnosis.runs

    assert [run.verdict for run in runs] == ["ok", "ok", "unknown", "unknown"]


def test_an_empty_log_beside_the_others_may_be_a_worker_that_died_at_once(write_log):
    write_log("runs/w2.jsonl", [])
    folder = write_log("runs/w1.jsonl", [FIRST, end(2)]).parent

    assert runlane.load(folder, quiet=True).summary().verdict == "unknown"


@pytest.mark.parametrize("file_of", [lambda day: f"{day}.jsonl", lambda day: "all.jsonl"])
@pytest.mark.parametrize(("written", "doubted"), [(86400 + 5, {1}), (2 * 86400 - 20, {2}), (9 * 86400, {3})])
def test_an_empty_log_casts_doubt_only_on_the_runs_of_its_time(write_log, tmp_path, file_of, written, doubted):
    start, logs = 1_780_000_000, defaultdict(list)
    for day in range(4):
        logs[file_of(day)] += [{"ts": start + day * 86400 + at, "session_id": day + 1, "tool": "a"} for at in (0, 600)]
    for name, rows in [*logs.items(), ("empty.jsonl", [])]:
        time = rows[-1]["ts"] if rows else start + written
        os.utime(write_log(name, rows), (time, time))

    runs = runlane.load(tmp_path, quiet=True).runs().runs[::-1]

    in_nearest_log = {3} if len(logs) == 1 else set()
    assert {day for day, run in enumerate(runs) if run.verdict == "unknown"} == doubted | in_nearest_log


@pytest.mark.parametrize("limit", [{"max_cost": 9}, {"max_calls": 9}, {"max_duration": 9}, {"forbid_tool": "pay"}])
def test_no_limit_passes_where_rows_are_missing(limit):
    whole, lacking = (runlane.from_rows(rows).check(**limit) for rows in ([FIRST, end(2)], UNKNOWN["rows_lost"]))

    assert whole.passed
    assert (lacking.outcomes[-1].passed, lacking.outcomes[-1].actual) == (False, None)


def test_a_cost_limit_does_not_pass_a_run_that_states_no_cost():
    free, silent = step("a", 0, 1, cost_usd=0), step("a", 100, 101, run="later")

    assert runlane.from_rows([free]).check(max_cost=1).passed
    assert not runlane.from_rows([silent]).check(max_cost=1).passed
    assert not runlane.from_rows([free, silent]).check(max_cost=1).passed


def test_a_selection_of_nothing_is_not_ok():
    assert summary_of([step("a", 0, 1)], tool="b").verdict == "unknown"


@pytest.mark.parametrize(
    ("kinds", "verdict"),
    [
        ("tool_start:a", "unknown"),
        ("tool_start:a tool_end:a", "ok"),
        ("tool_start:a tool_start:b tool_end:b", "unknown"),
        ("tool_start:a tool_start:a tool_end:a", "unknown"),
        ("tool_start:a tool_end", "ok"),
        ("tool_start:a session_close", "ok"),
        ("tool_ok:a turn_start", "unknown"),
        ("turn_start tool_ok:a turn_end turn_start tool_ok:a", "unknown"),
        ("server_start server_stop server_start", "ok"),
        ("config_read warmup_start", "ok"),
        ("config_read turn_start", "unknown"),
        ("tool_ok:a deploy_start", "unknown"),
        ("server_started tool_ok:a worker_started", "ok"),
    ],
)
def test_a_start_with_no_end_is_unknown_unless_its_session_closed(kinds, verdict):
    assert told([audit(at, *kind.split(":")) for at, kind in enumerate(kinds.split())])[0] == verdict


def test_no_real_log_of_a_known_format_is_unknown(shared):
    for path in (shared / "logs" / "corpus").glob("*/*"):
        assert not runlane.load(path, quiet=True).summary().diagnosis.doubts, path
