import dataclasses
import enum
import math
import os
import re
import time
from decimal import Decimal
from itertools import pairwise
from pathlib import PurePosixPath

import numpy
import pytest

import runlane
from runlane import RunlaneError, StepLogger


def test_a_step_is_one_line_as_soon_as_it_ends(tmp_path, rows):
    path = tmp_path / "new" / "folder" / "run.jsonl"
    log = StepLogger(path, fsync=True)
    before = time.time()
    for count in (1, 2):
        with log.step("process_task", n=1) as step:
            step.input = "What is the capital of France?"
            step.cost_usd = 0.0012
            time.sleep(0.01)
        assert len(rows(path)) == count
    row = rows(path)[1]
    assert list(row) == ["name", "started_at", "duration_ms", "run_id", "n", "input", "cost_usd", "span_id"]
    assert before <= row["started_at"] <= time.time()
    assert row["duration_ms"] >= 10
    assert re.fullmatch("[0-9a-f]{6}", row["run_id"])
    assert os.name != "posix" or {file.stat().st_mode & 0o777 for file in path.parent.iterdir()} == {0o600}
    log.close()
    assert os.listdir(path.parent) == ["run.jsonl"]


def test_an_error_is_recorded_with_its_place_and_raised_again(log, rows):
    def fetch():
        raise TimeoutError("upstream timed out")

    with pytest.raises(TimeoutError), log.step("call_api", error="mine"):
        fetch()
    [row] = rows()
    assert row["error"] == "TimeoutError: upstream timed out"
    assert row["raised_at"] == f"{__file__}:{fetch.__code__.co_firstlineno + 1} in fetch"
    assert row["extra"] == {"error": "mine"}


def test_control_flow_is_not_failure(path, rows):
    class Pause(Exception):
        pass

    log = StepLogger(path, control_flow=Pause)
    for error in (Pause(), KeyboardInterrupt(), SystemExit(0), SystemExit(3)):
        with pytest.raises(type(error)), log.step("wait"):
            raise error
    assert [(row.get("status"), row.get("error")) for row in rows()] == [
        *[("cancelled", None)] * 3,
        (None, "SystemExit: 3"),
    ]


def test_clashing_fields_are_kept_under_extra(log, rows):
    with log.step("real", name="mine", extra={"a": 1}) as step:
        step.status = 200
        step.span_id = "x"
        step.duration_ms = -1
    [row] = rows()
    assert (row["name"], row["span_id"]) == ("real", step.span_id)
    assert row["extra"] == {"a": 1, "name": "mine", "status": 200, "span_id": "x", "duration_ms": -1}


class Hostile:
    def __repr__(self):
        raise RuntimeError

    __str__ = __repr__


@dataclasses.dataclass
class Point:
    x: int


class Colour(str, enum.Enum):
    RED = "red"


def cycle():
    a = {}
    a["b"] = {"a": a}
    return a


@pytest.mark.parametrize(
    ("value", "logged"),
    [
        (math.nan, "nan"),
        ({"scores": (0.5, math.inf, math.nan)}, {"scores": [0.5, "inf", "nan"]}),
        ([PurePosixPath("/a"), Decimal("1.10"), b"\xff"], ["/a", "1.10", "b'\\xff'"]),
        ({2, 1}, [1, 2]),
        (cycle(), {"b": {"a": "<cycle>"}}),
        ("x\ud83dy", "x\\ud83dy"),
        (Hostile(), "<unprintable Hostile>"),
        (2**70, 2**70),
        (10**5000, "<integer of 16610 bits>"),
        ({1: "a", "1": "b", (1, 2): "c", None: "d"}, {"1": "a", "1'": "b", "[1,2]": "c", "null": "d"}),
        ([numpy.float32(0.5), numpy.float64(1), numpy.arange(2), numpy.bool_(True)], [0.5, 1.0, [0, 1], True]),
        ([Point(1), Colour.RED], [{"x": 1}, "red"]),
    ],
    ids=lambda value: type(value).__name__,
)
def test_any_value_gets_a_readable_stand_in(log, rows, value, logged):
    with log.step("before", given=1, output=1, good=1):
        pass
    with log.step("odd", given=value, good=1) as step:
        step.output = value
    assert log.step("returns")(lambda x: x)(value) is value
    log.event("note", given=value)
    _, odd, returns, note = rows()
    assert odd["given"] == odd["output"] == returns["output"] == returns["args"]["x"] == note["given"] == logged
    assert odd["good"] == 1


def test_a_pydantic_model_is_logged_as_its_fields(log, rows):
    pydantic = pytest.importorskip("pydantic")
    model = pydantic.create_model("Reply", text=(str, "hi"), pin=(pydantic.SecretStr, pydantic.SecretStr("zq81")))
    with log.step("ask", output=model()):
        pass
    assert rows()[0]["output"]["text"] == "hi"
    assert "zq81" not in str(rows())


def test_deep_values_end_in_a_marker_and_iterators_are_not_used_up(log, path):
    deep = []
    for _ in range(5000):
        deep = [deep]
    items = iter([1])
    with log.step("deep", deep=deep, items=items):
        pass
    assert "<too deep>" in path.read_text()
    assert list(items) == [1]


def test_an_unprintable_exception_is_still_the_one_raised(log, rows):
    class Bad(Hostile, Exception):
        pass

    with pytest.raises(Bad), log.step("x"):
        raise Bad
    assert rows()[0]["error"] == "Bad: <unprintable>"


def test_inputs_are_recorded_as_given_and_other_fields_as_they_end(log, rows):
    history = ["q"]
    with log.step("ask", given=history) as step:
        step.input = step.history = history
        step.found = []
        step.found.append(1)
        history.append("a")
        assert step.input is history
    log.step("chat")(lambda messages: messages.append("b"))(history)
    ask, chat = rows()
    assert (ask["given"], ask["input"], ask["history"], ask["found"]) == (["q"], ["q"], ["q"], [1])
    assert chat["args"] == {"messages": ["q", "a"]}


def test_secrets_reach_no_file(log, path):
    for _ in range(2):  # familiar fields take a shorter way
        with pytest.raises(ValueError), log.step("GET /?token=zq81fake", ACME_API_KEY="zq81fake"):
            log.event("pair", key="API_KEY", value="zq81fake")
            with log.step("inner", input="DB_PASSWORD=zq81fake"), log.step("pair", key="API_KEY", value="zq81fake"):
                assert all(b"zq81fake" not in file.read_bytes() for file in path.parent.iterdir())
                raise ValueError("bad DB_PASSWORD=zq81fake")
        log.event("note", url="https://x.example/?api_key=zq81fake")
    assert "zq81fake" not in path.read_text()


def test_masking_can_be_widened_or_turned_off(path, rows):
    for options in ({"mask": False}, {"secret_patterns": [r"^ACC\d+$"]}):
        log = StepLogger(path, **options)
        for _ in range(2):
            with log.step("x", a="password=abc", b="ACC12"):
                pass
    assert [(row["a"], row["b"]) for row in rows()[1::2]] == [
        ("password=abc", "ACC12"),
        ("password=[masked]", "[masked]"),
    ]


def test_a_path_that_cannot_be_opened_fails_at_construction(tmp_path, path):
    path.touch()
    for bad in (tmp_path, path / "below.jsonl"):
        with pytest.raises(RunlaneError, match="cannot open the log"):
            StepLogger(bad)


def test_begin_and_end_take_ids_and_times_and_leave_the_context_alone(log, rows):
    with log.step("around"):
        step = log.begin("llm", span_id="s1", run_id="r1", started_at=100.0, kind="model_call", lane="w1")
        child = log.begin("tool", parent_span_id=step.span_id)
    child.end(error="boom")
    step.end(ended_at=100.25, status="cancelled", input_tokens=5)
    step.end()
    around, tool, llm = rows()
    assert "parent_span_id" not in around
    assert (tool["parent_span_id"], tool["error"], tool["run_id"]) == ("s1", "boom", log.run_id)
    assert llm == {
        "name": "llm",
        "started_at": 100.0,
        "duration_ms": 250.0,
        "run_id": "r1",
        "kind": "model_call",
        "lane": "w1",
        "input_tokens": 5,
        "span_id": "s1",
        "status": "cancelled",
    }


def test_steps_after_close_are_still_written(log, rows, path):
    with log.step("open"):
        log.close()
    with log.step("late"):
        pass
    assert [row["name"] for row in rows()] == ["open", "late"]
    assert os.listdir(path.parent) == [path.name]


def test_recording_loads_neither_numpy_nor_rich_nor_a_reader(run):
    run("""
        log = runlane.StepLogger(path)
        log.step("f")(lambda: (1,))()
        assert not {"numpy", "rich", "runlane.engine"} & set(sys.modules)
    """)


def test_runaway_recursion_leaves_no_step_open(log, path, rows):
    @log.step("recurse")
    def recurse():
        recurse()

    with pytest.raises(RecursionError):
        recurse()
    log.close()
    assert {(row["name"], row["error"].split(":")[0]) for row in rows()} == {("recurse", "RecursionError")}
    assert os.listdir(path.parent) == [path.name]


def test_an_error_that_quotes_a_secret_argument_is_masked_in_every_step_it_passes(log, rows):
    @log.step("login")
    def login(password):
        raise ValueError(f"{password} was rejected")

    with pytest.raises(ValueError), log.step("outer"):
        login("zq81fake")
    assert [row["error"] for row in rows()] == ["ValueError: [masked] was rejected"] * 2


def test_a_step_that_is_open_cannot_be_entered_again(log, parents):
    step = log.step("shared")
    with step, pytest.raises(runlane.RunlaneError, match="already open"), step:
        pass
    with log.step("after"):
        pass
    assert parents() == [("after", ""), ("shared", "")]


@pytest.mark.parametrize("time", ["soon", float("nan"), float("inf"), object()])
def test_what_is_no_time_gives_way_to_the_clock(log, rows, time):
    log.begin("callback", started_at=time).end(ended_at=time)
    [row] = rows()
    assert row["started_at"] > 1e9
    assert 0 <= row["duration_ms"] < 60_000


def test_an_input_can_be_deleted(log, rows):
    with log.step("ask", input=["q"]) as step:
        del step.input
    assert "input" not in rows()[0]


def test_by_coarse_clocks_no_step_lasts_into_the_next_and_a_clock_that_is_set_changes_nothing(
    tmp_path, rows, monkeypatch
):
    tick, clock = 1 / 64, {"now": 1e9, "set_by": 0}
    monkeypatch.setattr("runlane.record.step_state._TICK", tick)
    monkeypatch.setattr("runlane.record.step_state.time", lambda: clock["now"] // tick * tick + clock["set_by"])
    monkeypatch.setattr("runlane.record.step_state.monotonic", lambda: (clock["now"] + 0.007) // tick * tick)
    with StepLogger(tmp_path / "run.jsonl") as log:
        for _ in range(40):
            with log.step("brief"):
                clock["now"] += 0.001
        with log.step("long"):
            clock.update(now=clock["now"] + 2, set_by=-3600)

    steps = rows(tmp_path / "run.jsonl")
    assert all(a["started_at"] + a["duration_ms"] / 1000 <= b["started_at"] for a, b in pairwise(steps))
    assert (len(steps), steps[-1]["duration_ms"]) == (41, 2000)
