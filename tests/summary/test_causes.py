import subprocess
import sys
from collections import Counter

import pytest
from summary.planted import T0, PlantedRun, audit, step, summary_of, told

import runlane


@pytest.mark.parametrize("nested", [True, False])
def test_the_one_fatal_fault_among_harmless_ones_is_named(write_log, nested):
    for seed in range(200):
        run = PlantedRun(seed, nested, "interrupted" if seed % 3 == 0 else "failed")
        folder, place = run.write(write_log, seed)

        data = runlane.load(folder).summary().data()

        cause = data["findings"][0]
        assert (data["verdict"], cause["kind"], (cause["file"], cause["line"])) == (run.fault, run.fault, place), seed
        assert Counter(each["kind"] for each in data["findings"] if not each["fatal"]) == +Counter(run.harmless), seed
        # A supervisor that no parent id links to its worker has a failure of its own, as far as the log shows.
        assert sum(each["fatal"] for each in data["findings"]) == (1 if run.is_linked else 2), seed


@pytest.mark.parametrize("nested", [True, False])
def test_no_healthy_run_is_called_failed(nested):
    for seed in range(200):
        run = PlantedRun(seed, nested, fault=None)

        summary = summary_of(run.rows)

        assert summary.verdict == "ok", seed
        assert Counter(finding.kind for finding in summary.findings) == +Counter(run.harmless), seed


@pytest.mark.parametrize("seed", range(4))
def test_workers_and_small_blocks_change_nothing(write_log, as_if_large, seed):
    folder, _ = PlantedRun(seed, nested=seed % 2, fault="failed").write(write_log, "run")
    write_log("run/notes.jsonl", [*[{"kind": "note"}] * 40, audit(2, "note"), *[{"kind": "note_error"}] * 40])
    expected = runlane.load(folder).summary().data()

    as_if_large(300)

    assert runlane.load(folder).summary().data() == expected


def test_a_failure_that_an_elder_catches_is_one_handled_finding():
    rows = [
        step("parse", 2, 3, parent="mid", error="E"),
        step("mid", 1, 3, "mid", "top", error="E"),
        step("top", 0, 4, "top"),
    ]
    assert told(rows) == ("ok", ["handled w: top > mid > parse"])


def test_a_retried_parent_recovers_its_child_and_the_whole_try_is_what_it_cost():
    rows = [
        step("think", 0, 1, parent="a", cost_usd=0.25),
        step("parse", 1, 2, parent="a", error="E", text="one"),
        step("try", 0, 2, "a", error="E", task=1),
        step("try", 2, 3, "b", task=1, cost_usd=1),
    ]
    assert told(rows) == ("ok", ["recovered w: try > parse"])
    took = summary_of(rows).data()["took"]["recovered"]
    assert (took["duration_ms"], took["cost_usd"]) == (2000, 0.25)


@pytest.mark.parametrize(
    ("later", "kind"),
    [
        ({"url": "a"}, "recovered"),
        ({"q": 1, "hits": 10, "output": "set once it worked"}, "handled"),
        ({"url": "b"}, "handled"),
        ({"url": "a", "lane": "other"}, "failed"),
    ],
)
def test_only_the_same_call_in_the_same_lane_recovers(later, kind):
    rows = [step("fetch", 0, 1, url="a", error="E"), step("fetch", 1, 2, **later)]
    assert told(rows)[1] == [f"{kind} w: fetch"]


def test_fields_that_only_a_success_gets_to_set_do_not_hide_a_retry():
    rows = [step("search", 0, 1, q=1, error="E"), step("search", 1, 2, q=1, hits=10, output="found")]
    assert told(rows) == ("ok", ["recovered w: search"])


def test_the_order_of_arguments_does_not_matter():
    rows = [step("f", 0, 1, args={"a": 1, "b": 2}, error="E"), step("f", 1, 2, args={"b": 2, "a": 1})]
    assert told(rows) == ("ok", ["recovered w: f"])


def test_a_success_before_or_beside_a_failure_does_not_recover_it():
    rows = [step("f", 0, 1, q=1), step("f", 2, 4, q=1), step("f", 1, 5, q=1, error="E")]
    assert told(rows)[0] == "failed"


def test_retries_that_run_out_are_blamed_on_the_first():
    rows = [step("f", at, at + 1, parent="job", q=1, error="E") for at in range(3)]
    summary = summary_of([*rows, step("job", 0, 3, "job", error="E")])
    assert [(each.kind, each.line) for each in summary.findings] == [*(("failed", n) for n in (1, 2, 3)), ("loop", 1)]


def test_other_workers_carrying_on_does_not_handle_a_workers_failure():
    rows = [
        step("work", 1, 2, parent="boss", lane="w1", error="KeyError"),
        step("work", 3, 4, parent="boss", lane="w2"),
        step("collect", 4, 5, parent="boss", lane="sup"),
        step("boss", 0, 6, "boss", lane="sup", error="w1 exited with 1"),
    ]
    assert told(rows) == ("failed", ["failed w1: work"])


def test_a_death_is_fatal_even_if_the_supervisor_shrugs():
    rows = [step("work", 1, 2, parent="boss", status="interrupted"), step("boss", 0, 6, "boss", lane="sup")]
    assert told(rows) == ("interrupted", ["interrupted w: work"])


def test_a_worker_that_is_started_again_recovers_from_its_death():
    rows = [
        step("work", 1, 2, parent="boss", run="a", part=1, status="interrupted"),
        step("work", 3, 4, parent="boss", run="b", part=1),
        step("boss", 0, 6, "boss", lane="sup"),
    ]
    assert told(rows) == ("ok", ["recovered w: work"])


def test_steps_without_ids_nest_by_time():
    def plain(name, start, end, **fields):
        return {"name": name, "started_at": T0 + start, "duration_ms": (end - start) * 1000, **fields}

    assert told([plain("in", 1, 2, error="E"), plain("out", 0, 3)]) == ("ok", ["handled rows: out > in"])
    assert told([plain("in", 1, 2, error="E"), plain("out", 0, 3, error="E")])[1] == ["failed rows: out > in"]


def test_a_denial_never_fails_a_run_but_a_closing_rows_error_does():
    rows = [audit(0, "session_open"), audit(1, "budget_denied", "pay", usd=7)]
    assert told(rows) == ("ok", ["denied w: pay"])
    assert told([*rows, audit(2, "session_close", error="cap")]) == (
        "failed",
        ["failed w: session_close", "denied w: pay"],
    )


def test_a_session_that_never_closed_earns_only_a_note():
    summary = summary_of([audit(0, "session_open"), audit(1, "tool_ok", "search")])
    assert (summary.verdict, summary.findings) == ("ok", [])
    assert "w: its session never closed" in summary.render()


def test_a_row_that_says_running_is_not_open_once_its_step_has_ended():
    began, ended = audit(0, "task", id="t", status="running"), audit(1, "task", id="t", status="done")
    assert told([began])[0] == "running"
    assert told([began, ended])[0] == "ok"


@pytest.mark.parametrize(
    ("levels", "verdict"),
    [("info error info", "ok"), ("info error", "failed"), ("error error", "failed"), ("fatal info", "failed")],
)
def test_a_plain_logger_fails_by_an_error_that_nothing_follows_or_a_fatal_line(levels, verdict):
    summary = summary_of(
        {"time": T0 + at, "level": level, "msg": f"line {at}"} for at, level in enumerate(levels.split())
    )
    assert summary.verdict == verdict
    assert summary.findings[0].error == f"line {int(levels.startswith('info'))}"


def test_a_log_with_no_times_goes_by_the_order_of_its_lines():
    failed, fine = {"tool": "sh", "args": "ls", "error": "E"}, {"tool": "sh", "args": "ls", "kind": "call"}
    assert told([failed, fine]) == ("ok", ["recovered rows: sh"])
    assert told([fine, failed]) == ("failed", ["failed rows: sh"])
    assert "no times" in summary_of([fine, failed]).render()


@pytest.mark.parametrize(
    ("calls", "loops"),
    [("aaa", [3]), ("aa", []), ("ababab", [3, 3]), ("abcdeafghiajklma", []), ("aaaabcdefaa", [4])],
)
def test_a_loop_is_one_call_made_three_times_or_more_in_quick_succession(calls, loops):
    summary = summary_of(audit(at, "tool_ok", "search", args={"q": q}) for at, q in enumerate(calls))
    assert [each["count"] for each in summary.data()["findings"]] == loops


def test_a_loop_costs_what_its_repeats_did():
    took = summary_of(step("f", at, at + 1, q=1, cost_usd=0.5) for at in range(4)).data()["took"]["loop"]
    assert (took["duration_ms"], took["cost_usd"]) == (3000, 1.5)


@pytest.mark.parametrize(
    "rows",
    [
        [step("think", at, at + 1) for at in range(4)],
        [step("sample", at / 100, 5, input="same") for at in range(4)],
        [step("ask", at, at + 1, temperature=0, output=f"reply {at}") for at in range(4)],
        [step("f", at, at, args=1, reused=True) for at in range(4)],
        [step("m", at, at + 1, kind="tool_call", priced=True, source_line=1) for at in range(4)],
    ],
    ids=["no arguments", "side by side", "other outputs", "reused", "translated"],
)
def test_calls_that_only_look_alike_are_no_loop(rows):
    assert told(rows) == ("ok", [])


@pytest.mark.parametrize("selection", [{"errors": True}, {"until": "+0.5s"}, {"grep": "Timeout"}])
def test_hiding_the_retry_does_not_make_a_failure_fatal(selection):
    rows = [step("f", 0, 1, q=1, error="Timeout", cost_usd=1), step("f", 1, 2, q=1, cost_usd=2)]
    assert told(rows, **selection) == ("ok", ["recovered w: f"])
    assert summary_of(rows, **selection).data()["cost_usd"] == 1


def test_a_selection_narrows_the_findings_but_never_hides_the_cause():
    rows = [step("a", 0, 5, lane="w1"), audit(1, "tool_denied", "pay", "w2"), step("b", 0, 2, lane="w3", error="E")]
    assert told(rows, lane="w1") == ("failed", ["failed w3: b"])


def test_a_chain_too_deep_for_recursion_has_one_cause():
    depth = 5000
    rows = [step("f", at, 2 * depth - at, f"s{at}", f"s{at - 1}" if at else None, error="E") for at in range(depth)]
    summary = summary_of(rows)
    assert [finding.line for finding in summary.findings] == [depth]
    assert len(summary.run.critical_path) == depth
    assert max(map(len, summary.render(80).splitlines())) <= 80


def test_parents_in_a_ring_or_missing_still_give_a_verdict():
    ring = [step("a", 0, 3, "a", "b", error="E"), step("b", 0, 3, "b", "a", error="E")]
    assert told(ring)[0] == "failed"
    assert told([step("c", 0, 1, "c", "lost", error="E")]) == ("failed", ["failed w: c"])


def test_sessions_are_one_run_if_linked_or_overlapping_in_one_folder(write_log, tmp_path):
    write_log("a/one.jsonl", [step("x", 0, 5, "x", lane="one"), step("x", 100, 101, lane="one", run="later")])
    write_log("a/two.jsonl", [step("y", 4, 9, lane="two")])
    write_log("b/linked.jsonl", [step("z", 20, 21, parent="x", lane="linked")])
    write_log("b/apart.jsonl", [step("z", 1, 2, lane="apart", error="E")])

    diagnosis = runlane.load(tmp_path).summary().diagnosis

    assert [(sorted(run.lanes), run.verdict) for run in diagnosis.runs] == [
        (["one"], "ok"),
        (["linked", "one", "two"], "ok"),
        (["apart"], "failed"),
    ]
    assert diagnosis.verdict == "failed"


JOB = """
import os, sys, runlane
log = runlane.StepLogger("job.jsonl", resume=True)

@log.step
def part(number):
    if str(number) == sys.argv[1]:
        os._exit(9) if sys.argv[2] == "dies" else 1 / 0

with log.step("job", attempt=os.getpid()):
    for number in range(3):
        part(number)
"""


def test_a_resumed_job_has_the_verdict_of_its_last_attempt(cli, tmp_path):
    def attempt(*how):
        subprocess.run([sys.executable, "-c", JOB, *how], cwd=tmp_path, capture_output=True)
        done = cli("job.jsonl", "--json")
        assert done.returncode == 0, done.stderr
        data = done.json
        return data["worst_verdict"], len(data["runs"]), [each["kind"] for each in data["findings"]]

    assert attempt("1", "dies") == ("interrupted", 1, ["interrupted"])
    assert attempt("2", "raises") == ("failed", 1, ["failed", "recovered"])
    assert attempt("none") == ("ok", 1, ["recovered", "recovered"])


def test_a_pause_for_approval_is_no_failure(cli, tmp_path):
    class NeedsApproval(Exception):
        pass

    with runlane.StepLogger(tmp_path / "agent.jsonl", control_flow=NeedsApproval) as log:
        with pytest.raises(NeedsApproval), log.step("turn"), log.step("pay", amount=5):
            raise NeedsApproval
        with log.step("turn"), log.step("pay", amount=5):
            pass

    data = cli("agent.jsonl", "--json").json
    assert (data["verdict"], [(each["kind"], each["path"]) for each in data["findings"]]) == (
        "ok",
        [("cancelled", ["turn", "pay"])],
    )


@pytest.mark.parametrize("key", ["page", "id", "name", "type", "step", "message"])
@pytest.mark.parametrize("common", [{}, {"url": "https://a.example"}])
@pytest.mark.parametrize(("again", "kind"), [("a", "recovered"), ("b", "handled")])
def test_a_steps_fields_are_its_arguments_whatever_they_are_called(tmp_path, key, common, again, kind):
    with runlane.StepLogger(tmp_path / "w.jsonl") as log:
        with pytest.raises(TimeoutError), log.step("fetch", **common, **{key: "a"}):
            raise TimeoutError
        with log.step("fetch", **common, **{key: again}):
            pass

    assert [finding.kind for finding in runlane.load(tmp_path).summary().findings] == [kind]


def test_the_order_of_keys_inside_a_field_does_not_hide_a_retry():
    failed = step("fetch", 0, 1, filters={"a": 1, "b": 2}, note="\ud83d", error="E")
    again = step("fetch", 1, 2, filters={"b": 2, "a": 1}, note="\ud83d")
    assert told([failed, again]) == ("ok", ["recovered w: fetch"])
