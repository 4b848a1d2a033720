"""A failure is forgiven across runs or workers only where its work was done again, whatever the clocks say."""

from itertools import permutations

import pytest
from summary.planted import audit, step, summary_of, told

import runlane


def test_a_later_run_does_not_make_up_for_an_earlier_one():
    rows = [step("save", 0, 1, run="monday", q=1, error="DiskFull"), step("save", 9e4, 9e4 + 1, run="tuesday", q=1)]

    assert [run.verdict for run in summary_of(rows).diagnosis.runs] == ["ok", "failed"]


@pytest.mark.parametrize("how", [{"error": "E"}, {"status": "interrupted"}])
@pytest.mark.parametrize(("payee", "is_ok"), [("bob", True), ("carol", False)])
def test_a_resumed_job_makes_up_only_for_what_it_did_again(how, payee, is_ok):
    first = step("pay", 0, 1, run="a", to="bob", **how)
    death = audit(2, "process_interrupted", run_id="a", status="interrupted")
    again = step("pay", 50, 51, run="b", to=payee, resumed_from="a")

    for rows in ([first, again], [first, death, again]):
        assert (told(rows)[0] == "ok") == is_ok


def test_a_supervisor_that_ends_well_does_not_handle_its_workers_failure():
    boss = step("boss", 0, 6, "boss", lane="sup", run="s")

    assert told([step("work", 1, 2, parent="boss", error="E"), boss]) == ("failed", ["failed w: work"])
    # Two agents of one trace run in one process, where the outer one can catch the error.
    assert told([step("work", 1, 2, parent="boss", error="E", run="s"), boss]) == ("ok", ["handled w: work"])


def test_a_worker_beside_it_in_the_same_log_does_not_redo_a_call_that_names_no_arguments():
    rows = [step("load", 0, 1, run="b"), step("save", 1, 2, run="a", error="E"), step("save", 3, 4, run="b")]

    assert told(rows) == ("failed", ["failed w: save"])


def test_the_order_of_files_does_not_decide_between_rows_with_one_time(write_log):
    logs = [write_log(f"{n}.jsonl", [audit(1, "call", f"t{n}", error=error)]) for n, error in enumerate(["E", None])]

    assert [runlane.load(*order).summary().verdict for order in permutations(logs)] == ["failed"] * 2


@pytest.mark.parametrize(("errors", "verdict"), [((None, "boom"), "failed"), (("boom", None), "ok")])
def test_a_writers_rows_keep_their_order_when_its_clock_is_set_back(errors, verdict):
    rows = [step(name, at, at + 0.1, error=error) for name, at, error in zip(("plan", "deploy"), (10, 8), errors)]

    assert told(rows)[0] == verdict
    rows[0]["_log"] = {"format": 2, "writer": "ab", "number": 3}
    assert [each.name for each in runlane.from_rows(rows).tree().roots[0].children] == ["plan", "deploy"]


@pytest.mark.parametrize(("offset", "side", "wall_ms"), [(3600, "ahead of", None), (-3600, "behind", 10_000)])
def test_a_lane_whose_clock_is_off_is_named_and_not_waited_for(offset, side, wall_ms):
    rows = [step("job", 0, 10, "job", lane="sup"), step("work", offset, offset + 5, parent="job", run="b")]

    summary = summary_of(rows)

    assert f"w's clock seems about 1h 00m {side} sup's" in summary.render()
    assert [leg["path"] for leg in summary.data()["critical_path"]] == [["job"]]
    assert (summary.data()["waits"], summary.data()["wall_ms"], "gap" in summary.render()) == ([], wall_ms, False)


def test_a_worker_that_takes_a_job_from_a_queue_later_has_no_clock_fault():
    rows = [step("enqueue", 0, 0.01, "job", lane="sup"), step("work", 3600, 3605, parent="job", run="b")]

    assert (summary_of(rows).data()["off_clocks"], summary_of(rows).data()["wall_ms"]) == ([], 3_605_000)
