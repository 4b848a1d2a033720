import asyncio
import dataclasses
import datetime
import random
import warnings
from collections.abc import Iterator
from decimal import Decimal
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import runlane
from runlane import ResumeError, RunlaneWarning, StepLogger

pytestmark = pytest.mark.filterwarnings("ignore:.*is reused, though")

JOB = """
    log = runlane.StepLogger(path, resume=sys.argv[2] == "resume")
    @log.step("work")
    def work(n):
        if n == int(sys.argv[1]):
            die()
        print(n)
        log.current.cost_usd = 0.02
        return {"square": n * n}
    with log.step("job", size=60):
        assert sum(work(n)["square"] for n in range(1, 61)) == 73810
"""


@pytest.mark.parametrize("first", ["resume", "plain"])
def test_a_job_killed_at_step_47_runs_only_the_rest_and_pays_once(run, path, rows, first):
    assert run(JOB, 47, first, code=-9).stdout.split() == [str(n) for n in range(1, 47)]
    assert run(JOB, 47, "resume", code=-9).stdout == ""
    done = run(JOB, 0, "resume")
    assert done.stdout.split() == [str(n) for n in range(47, 61)]
    assert done.stderr == f"runlane: resuming {path}, which holds 46 finished steps\n"
    last = [row for row in rows() if row["run_id"] == rows()[-1]["run_id"]]
    assert [row.get("reused", False) for row in last] == [True] * 46 + [False] * 15
    assert {row["resumed_from"] for row in last} == {rows()[-62]["run_id"]}
    assert runlane.summarize_log(path).total_cost_usd == pytest.approx(1.2)


def test_failed_steps_and_changed_arguments_run_again(attempt):
    ran = []

    def work(x, token="zq81fake"):
        ran.append(x)
        if ran == ["flaky"]:
            raise OSError
        return len(ran)

    first = attempt().step("work")(work)
    with pytest.raises(OSError):
        first("flaky")
    assert [first({"a": 1, "b": 2}), first([1]), first("x")] == [2, 3, 4]
    again = attempt().step("work")(work)
    assert [again(x={"b": 2, "a": 1}), again("flaky"), again((1,)), again("x", "other"), again("x")] == [2, 5, 6, 7, 4]


def test_a_retry_that_succeeded_is_not_repeated(attempt):
    outcomes = [OSError(), "paid"]

    def pay():
        if isinstance(outcome := outcomes.pop(0), Exception):
            raise outcome
        return outcome

    first = attempt().step("pay")(pay)
    with pytest.raises(OSError):
        first()
    assert first() == attempt().step("pay")(pay)() == "paid"


@settings(max_examples=15, derandomize=True, deadline=None, database=None)
@given(st.lists(st.lists(st.integers(0, 1), max_size=3), min_size=1, max_size=3), st.integers())
def test_the_nth_equal_call_under_a_parent_gets_the_nth_result_in_any_order(tmp_path_factory, branches, seed):
    path, rng = tmp_path_factory.mktemp("job") / "run.jsonl", random.Random(seed)

    async def job():
        log = StepLogger(path, resume=True)

        @log.step("draw")
        async def draw(x):
            for _ in range(rng.randrange(4)):
                await asyncio.sleep(0)
            return rng.random()

        async def branch(n):
            async with log.step("branch", n=n):
                return n, await asyncio.gather(*map(draw, branches[n]))

        return dict(await asyncio.gather(*map(branch, rng.sample(range(len(branches)), len(branches)))))

    assert asyncio.run(job()) == asyncio.run(job()) == asyncio.run(job())


def test_calls_under_a_changed_parent_are_reused_but_not_by_a_new_sibling(attempt):
    paid = []

    def job(log, orders):
        pay = log.step("pay")(lambda usd: paid.append(usd))
        for order in orders:
            log.step("order")(lambda order: pay(5))(order)

    job(attempt(), ["a"])
    job(attempt(), ["a, renamed"])
    assert paid == [5]
    job(attempt(), ["a, renamed", "b"])
    assert paid == [5, 5]


@dataclasses.dataclass
class Receipt:
    amount: Decimal
    on: datetime.date
    lines: tuple[int, ...]


@pytest.mark.parametrize(
    ("annotation", "value"),
    [
        (tuple[int, str], (1, "a")),
        ("list[Receipt]", [Receipt(Decimal("1.10"), datetime.date(2026, 5, 24), (1, 2))]),
        (dict[int, set[str]], {1: {"a", "b"}}),
        (Path | None, Path("/a")),
        (float, 3),
        (list, (1, 2)),
    ],
)
def test_results_come_back_whatever_the_return_annotation(attempt, annotation, value):
    values = [value]

    def work():
        return values.pop()

    work.__annotations__["return"] = annotation
    attempt().step("work")(work)()
    again = attempt().step("work")(work)()
    assert (again, type(again)) == (value, type(value))


def test_a_pydantic_result_comes_back(attempt):
    model = pytest.importorskip("pydantic").create_model("Reply", pair=(tuple[int, int], ...))
    values = [model(pair=(1, 2))]

    def work() -> model:
        return values.pop()

    assert attempt().step("work")(work)() == attempt().step("work")(work)()


@pytest.mark.parametrize(
    ("result", "cause"),
    [
        (iter([1]), "cannot rebuild"),
        (["\ud800"], "not valid Unicode"),
        (object(), "cannot rebuild"),
        ([{"api_key": "zq81fake"}], "secret"),
    ],
)
def test_a_result_that_cannot_come_back_exactly_is_neither_altered_nor_repeated_unasked(attempt, path, result, cause):
    paid = []

    def pay() -> list:
        paid.append(1)
        return result

    with pytest.warns(RunlaneWarning, match="'pay' cannot be resumed"):
        attempt().step("pay")(pay)()
    with pytest.raises(ResumeError, match=f"run.jsonl:1: step 'pay' .*{cause}"):
        attempt().step("pay")(pay)()
    assert paid == [1]
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert attempt().step("pay", rerun=True)(pay)() is result
    assert paid == [1, 1]


def test_generators_are_replayed_only_if_they_ran_to_the_end(attempt):
    started = []

    def pairs(n) -> Iterator[tuple[int, int]]:
        started.append(n)
        yield from ((i, i) for i in range(n))

    first = attempt().step("pairs")(pairs)
    list(first(2))
    next(first(3))
    again = attempt().step("pairs")(pairs)
    assert (list(again(2)), len(list(again(3))), started) == ([(0, 0), (1, 1)], 3, [2, 3, 3])


def test_methods_are_matched_by_their_object_less_the_attributes_that_are_ignored(attempt):
    ran = []

    def account_class(log, ignore_args="self.calls"):
        class Account:
            def __init__(self, owner):
                self.owner, self.calls, self.log = owner, 0, log

            @log.step("withdraw", ignore_args=ignore_args)
            def withdraw(self):
                self.calls += 1
                ran.append(self.owner)
                return len(ran)

        return Account

    a, b = map(account_class(attempt()), "ab")
    assert [a.withdraw(), a.withdraw(), b.withdraw()] == [1, 2, 3]
    a, b, c = map(account_class(attempt()), "abc")
    with pytest.raises(ResumeError, match="attributes differ"):
        c.withdraw()
    assert [b.withdraw(), a.withdraw(), a.withdraw(), c.withdraw()] == [3, 1, 2, 4]
    assert account_class(attempt(), ignore_args="self")("d").withdraw() == 1


def test_ignored_arguments_are_neither_compared_nor_logged(attempt, rows):
    for client in (1, 2):
        assert attempt().step("ask", ignore_args=["client"])(lambda client, q: client)(client, "q") == 1
    assert rows()[0]["args"] == {"q": "q"}


def test_done_finds_each_finished_with_step_once(attempt):
    log = attempt()
    for task in ("a", "a", "b"):
        assert log.done("task", task=task) is None
        with log.step("task", task=task, api_key="zq81fake") as step:
            step.output, step.pair, step.status = task.upper(), (1, 2), 200
    with pytest.raises(OSError), log.step("task", task="c"):
        raise OSError
    log = attempt()
    assert [log.done("task", task=task) is not None for task in "aaac"] == [True, True, False, False]
    assert log.done("task", task="b", api_key="other") is None
    found = log.done("task", task="b", api_key="zq81fake")
    assert (found.output, found.status) == ("B", 200)
    with pytest.raises(ResumeError, match="pair of step 'task'"):
        _ = found.pair
    assert attempt(resume=False).done("task", task="a") is None


def test_a_log_with_only_a_torn_row_resumes_from_nothing(attempt, path):
    path.write_bytes(b'{"name":"wo')
    assert attempt().step("work")(lambda: 1)() == 1
    assert attempt().step("work")(lambda: 2)() == 1


def test_closures_as_arguments_differ_by_what_they_hold_but_not_by_their_counters(attempt):
    def adder(amount):
        calls = 0

        def add(x):
            nonlocal calls
            calls += 1
            return x + amount

        return add

    ran = []
    for amount in (1, 1, 2):
        with attempt() as log:
            apply, add = log.step("apply")(lambda function, x: ran.append(x) or function(x)), adder(amount)
            assert [apply(add, 10), apply(add, 20)] == [10 + amount, 20 + amount]
    assert ran == [10, 20, 10, 20]
