"""A recorded row means what the recorder saw."""

import asyncio
import json
import sys

import pytest

import runlane
from runlane import Denied, Guard, StepLogger

NAMES = ["refund_failed", "explain_error", "appeal_denied", "vm_start", "job_started"]
STEP_NAMES = [*NAMES, "tool_denied", "session_open", "session_close", "span", "message", "model_call"]
FIELDS = {"severity": "critical", "level": 80, "function": "billing", "price_usd": 900, "extra": {"error": "none"}}


def meaning(path):
    return [(event.status, event.tool, event.is_call, event.cost_usd) for event in runlane.load(path)]


@pytest.mark.parametrize("name", STEP_NAMES)
@pytest.mark.parametrize("log_format", [1, 2])
def test_a_steps_name_and_ordinary_fields_change_nothing(path, rows, cli, name, log_format):
    with StepLogger(path) as log:
        guard = Guard(log)
        with log.step(name, cost_usd=50, **FIELDS):
            assert guard.spent_usd == 50
    if log_format == 1:
        path.write_text("".join(json.dumps(row) + "\n" for row in rows()))

    assert meaning(path) == [("ok", name, True, 50)]
    trace = runlane.load(path)
    total = trace.stats().total
    assert (guard.spent_usd, total.cost_usd, total.calls, total.errors) == (50, 50, 1, 0)
    assert (trace.check(max_cost=1).passed, trace.check(forbid_tool=name).passed) == (False, False)
    assert trace.check(require_tool=name).passed
    assert name in cli("tree", path).stdout
    cli("snapshot", path, "-o", "snapshot.jsonl")
    assert cli("diff", "snapshot.jsonl", path).returncode == 0


@pytest.mark.parametrize("name", NAMES)
def test_an_events_name_and_ordinary_fields_change_nothing(path, cli, name):
    with StepLogger(path) as log:
        log.event(name, cost_usd=5, **FIELDS)

    assert meaning(path) == [("ok", None, False, 5)]
    assert runlane.load(path).stats().total.cost_usd == 5
    assert name in cli("tree", path).stdout


def test_documented_fields_and_a_guards_denials_still_count(path):
    with StepLogger(path) as log:
        log.begin("a", error="no", tool_name="search").end()
        log.begin("b", kind="tool_denied", cost_usd=1).end()
        log.begin("c", kind="span").end()
        log.event("d", error="no")
        with pytest.raises(Denied), Guard(log, max_usd=1).call("buy", usd=2):
            pass

    assert meaning(path) == [
        *[("error", "search", True, None), ("denied", "b", False, None), ("ok", None, False, None)],
        *[("error", None, False, None), ("denied", "buy", False, None)],
    ]


@pytest.mark.skipif(sys.version_info < (3, 11), reason="needs task groups")
def test_the_error_of_a_task_group_is_the_exception_inside(log, rows):
    async def connect():
        raise ConnectionResetError("peer left")

    async def main():
        with log.step("call"):
            async with asyncio.TaskGroup() as outer, asyncio.TaskGroup() as inner:
                outer.create_task(asyncio.sleep(9))
                inner.create_task(connect())
                inner.create_task(connect())

    with pytest.raises(Exception, match="TaskGroup"):
        asyncio.run(main())
    [row] = rows()
    assert row["error"] == "ConnectionResetError: peer left (and 1 more in a group)"
    assert row["raised_at"] == f"{__file__}:{connect.__code__.co_firstlineno + 1} in connect"


def test_raised_at_is_the_innermost_line_of_the_users_own_code(log, rows):
    def parse():
        return json.loads("{")

    def approximate():
        return log.step("installed")(pytest.approx)({1})

    for function in (log.step("standard")(parse), approximate):
        with pytest.raises((ValueError, TypeError)):
            function()
    places = [f"{__file__}:{each.__code__.co_firstlineno + 1} in {each.__name__}" for each in (parse, approximate)]
    assert [row["raised_at"] for row in rows()] == places


def test_an_array_as_a_time_or_an_id_does_not_raise(log, rows):
    array = pytest.importorskip("numpy").array([1, 2])
    log.event("odd", ts=array, parent_span_id=array, run_id=array)
    log.begin("odd", span_id=array, parent_span_id=array, started_at=array).end(ended_at=array)
    event, step = rows()
    assert (type(event["ts"]), event["extra"], event["parent_span_id"]) == (float, {"ts": [1, 2]}, "[1, 2]")
    assert step["span_id"] == "[1, 2]"
