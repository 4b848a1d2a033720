"""A session's own totals, beside what its rows add up to."""

import pytest

PRICED = {"ts": 1_777_636_800, "run_id": "s", "model": "claude-sonnet-4-5", "input_tokens": 100_000, "output_tokens": 0}


def total(kind="session_close", **fields):
    return {"ts": PRICED["ts"] + 5, "run_id": "s", "kind": kind, **fields}


def disputes(cli, log):
    found = [cli(*command, log, "--json").json["disputes"] for command in (["stats"], ["tree"], [])]
    assert found[0] == found[1] == found[2]
    return found[0]


@pytest.mark.parametrize("kind", ["session_close", "session_total"])
def test_reported_cost_and_tokens_are_shown_beside_ours_and_never_added(cli, write_log, kind):
    log = write_log("a.jsonl", [PRICED, total(kind, cost_usd=0.5, input_tokens=120_000, output_tokens=0)])

    [found] = disputes(cli, log)

    assert found["reported"] == {"cost_usd": 0.5, "input_tokens": 120_000, "output_tokens": 0}
    assert (found["differing"], found["counted"]["estimated_usd"]) == (["cost_usd", "input_tokens"], 0.3)
    assert cli("stats", log, "--json").json["total"]["input_tokens"] == 100_000
    assert "reports 0.50 USD; its rows add up to ~0.30 USD" in cli("stats", log).stdout
    assert "reports tokens 120,000 in; its rows add up to tokens 100,000 in" in cli("stats", log).stdout
    assert "a session reports 0.50; its rows add up to ~0.30" in cli(log).stdout
    assert "~0.30 USD in rows, 0.50 USD reported" in cli("tree", log).stdout
    assert "0.50 USD is 0.10 USD over" in cli("check", log, "--max-cost", "0.4").stdout


def test_an_estimate_that_matches_the_reported_cost_is_no_dispute(cli, write_log):
    assert disputes(cli, write_log("a.jsonl", [PRICED, total(cost_usd=0.301, input_tokens=100_000)])) == []


@pytest.mark.parametrize(("kind", "usd"), [("session_total", 0.6), ("session_close", 0.6), ("session_close", 0.3)])
def test_a_total_may_cover_the_lanes_of_subagents(cli, write_log, kind, usd):
    log = write_log("a.jsonl", [PRICED, PRICED | {"lane": "helper"}, total(kind, cost_usd=usd)])

    assert disputes(cli, log) == []
    assert cli("check", log, "--max-cost", "0.61", "--json").json["passed"]


def test_a_session_that_reports_nothing_is_not_held_against_one_that_does(cli, write_log):
    assert disputes(cli, write_log("a.jsonl", [PRICED, total(cost_usd=0.3), PRICED | {"run_id": "next"}])) == []


def test_a_total_after_a_failure_does_not_make_the_run_ok(cli, write_log):
    log = write_log("a.jsonl", [PRICED | {"error": "overloaded"}, total("session_total", cost_usd=0.3)])

    assert cli(log, "--json").json["verdict"] == "failed"
