import contextlib
import math
import random
import sys
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import pytest

import runlane
from runlane import Denied, Guard, RunlaneError, StepLogger


def admitted(guard, **options):
    with contextlib.suppress(Denied), guard.call("pay", **options):
        return True
    return False


def test_the_budget_is_exact_and_a_denial_is_attempted_not_spent(log, path, rows):
    guard = Guard(log, max_usd=0.30)
    with log.step("job") as job:
        assert [admitted(guard, usd=0.10) for _ in range(4)] == [True, True, True, False]
    assert guard.spent_usd == Decimal("0.3")
    assert (rows()[3]["kind"], rows()[3]["parent_span_id"]) == ("budget_denied", job.span_id)
    total = runlane.load(path, quiet=True).stats().total
    assert (total.cost_usd, total.attempted_usd, total.denied) == (pytest.approx(0.3), 0.1, 1)


def test_every_steps_cost_counts_even_past_the_budget(log):
    with log.step("before the guard", usd=1):
        pass
    guard = Guard(log, max_usd=5)
    log.event("embedding", cost="0.5")
    with guard.call("estimated", usd=1) as step:
        step.cost_usd = Decimal("2.25")
    with guard.call("unknown", usd=1) as step:
        step.cost_usd = math.nan
    with log.step("open") as step:
        step.cost_usd = 3
        assert not admitted(guard)
    assert guard.spent_usd == Decimal("7.75")


def test_a_failed_call_is_an_error_that_counts_towards_both_limits(log, rows):
    guard = Guard(log, max_calls=1)
    with pytest.raises(OSError), guard.call("pay", usd=2):
        raise OSError
    assert not admitted(guard)
    assert [(row["kind"], row.get("cost_usd")) for row in rows()] == [("tool_call", 2), ("budget_denied", None)]


@pytest.mark.parametrize("usd", [math.nan, math.inf, -1, "lots", True, "1e999"])
def test_an_amount_that_is_no_amount_is_refused(log, usd):
    guard = Guard(log, max_usd=1)
    assert [admitted(guard, usd=amount) for amount in (usd, 1, 0.01)] == [False, True, False]
    with pytest.raises(RunlaneError, match="max_usd"):
        Guard(log, max_usd=usd)


def test_the_budget_holds_under_threads(log):
    guard = Guard(log, max_usd=1)
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    try:
        with ThreadPoolExecutor(8) as pool:
            assert sum(pool.map(lambda _: admitted(guard, usd=0.01), range(300))) == 100
    finally:
        sys.setswitchinterval(interval)


def test_limits_carry_over_a_resume_with_the_call_that_was_killed(run, path):
    run(
        """
        guard = runlane.Guard(runlane.StepLogger(path), max_usd=1)
        with guard.call("pay", usd=0.4): pass
        with guard.call("pay", usd=0.4): die()
        """,
        code=-9,
    )
    log = StepLogger(path, resume=True)
    assert log.done("pay")
    guard = Guard(log, max_usd=1, max_calls=3)
    assert [admitted(guard, usd=usd) for usd in (0.4, 0.2, 0)] == [False, True, False]
    assert Guard(StepLogger(path)).spent_usd == 0


def test_a_schema_refusal_is_one_line_without_the_value(log, rows):
    pytest.importorskip("jsonschema")
    schema = {"properties": {"amount": {"type": "number", "maximum": 50}}, "required": ["amount"]}
    guard = Guard(log)
    attempts = ({"amount": 5}, {"amount": 777}, {"amount": math.nan}, {})
    assert [admitted(guard, args=args, schema=schema) for args in attempts] == [True, False, False, False]
    assert (rows()[1]["kind"], rows()[1]["error"]) == (
        "tool_denied",
        "args.amount fails the schema: maximum must be 50",
    )


def test_a_schema_never_passes_unchecked(log, monkeypatch):
    monkeypatch.setitem(sys.modules, "jsonschema", None)
    with pytest.raises(RunlaneError, match="not installed"):
        admitted(Guard(log), args={}, schema={})


HOSTS = ["API.Example.com", "*.cdn.example", "http://dev.example:8000"]


@pytest.mark.parametrize(
    "url", ["https://api.example.com", "HTTPS://API.example.com.:443/a@b?q=1", "https://a.b.cdn.example/", HOSTS[2]]
)
def test_a_listed_url_is_allowed(log, rows, url):
    Guard(log, allowed_hosts=HOSTS).check_url(url)
    assert rows() == []
    with pytest.raises(Denied):
        Guard(log, allowed_hosts=[]).check_url(url)


@pytest.mark.parametrize(
    "url",
    [
        *("https://other.example/?q=private", "https://cdn.example", "https://xcdn.example", "http://dev.example"),
        *("https://api.example.com.other.example", "http://api.example.com", "https://api.example.com:8443"),
        *("https://other.example\\@api.example.com", "https://api.example.com@other.example", "https://[", ""),
        *("https://other.example%2f.cdn.example", "https://api.example.com\n", "api.example.com", None),
        *("https://api.example.com:99999", "file:///private", "https://*.cdn.example"),
    ],
)
def test_any_other_url_is_denied_and_leaves_a_row_without_its_query(log, rows, url):
    with pytest.raises(Denied) as refusal:
        Guard(log, allowed_hosts=HOSTS).check_url(url)
    [row] = rows()
    assert row["kind"] == refusal.value.kind == "egress_denied"
    assert "private" not in str(row)


def test_a_guard_works_from_callbacks(log, rows):
    guard = Guard(log, max_usd=1)
    step = guard.begin("pay", usd=1, span_id="s1", run_id="r1", lane="w1")
    with pytest.raises(Denied):
        guard.begin("pay", usd=1, parent_span_id="p1", run_id="r1", lane="w1")
    step.end(output="ok")
    denied, paid = rows()
    assert (denied["run_id"], denied["parent_span_id"], denied["lane"]) == ("r1", "p1", "w1")
    assert (paid["span_id"], paid["run_id"], paid["cost_usd"], paid["output"]) == ("s1", "r1", 1, "ok")


def test_the_spend_follows_open_steps_as_they_begin_change_and_end(log):
    chance, earlier = random.Random(7), log.begin("before_the_guard", cost_usd=3)
    guard, costs, open_steps = Guard(log), {earlier: 3}, [earlier]
    for _ in range(300):
        usd, action = chance.randrange(100), chance.choice(["begin", "guarded", "assign", "end"])
        if action in ("begin", "guarded") or not open_steps:
            open_steps.append(guard.begin("t", usd=usd) if action == "guarded" else log.begin("t", cost_usd=usd))
            costs[open_steps[-1]] = usd
        elif action == "assign":
            step = chance.choice(open_steps)
            step.cost_usd = costs[step] = usd
        else:
            open_steps.pop(chance.randrange(len(open_steps))).end()
        assert guard.spent_usd == sum(costs.values())
    for step in open_steps:
        step.end()
