"""What a reused step did to the variables around it is never lost in a way that changes the job's result."""

import collections
import contextlib
import itertools
import logging
import random
import types

import pytest

from runlane import ResumeError, RunlaneWarning

pytestmark = pytest.mark.filterwarnings("ignore::runlane.RunlaneWarning")


def program(body, is_global, later="pass"):
    """A job whose step runs `body`, with its state in globals or in a closure. Each call of it starts afresh."""
    lines = [
        "items, table, total, chance, ids = [], collections.defaultdict(int), 0, random.Random(1), itertools.count()",
        "holder, long = types.SimpleNamespace(items=[], calls=0), list(range(5000))",
        "letters, Settings = iter('xyz'), type('Settings', (), {'spent': 0})",
        "def remember(item): items.append(item.upper())",
        "@log.step('inner')",
        "def inner(item): table[item] = 1",
        "@log.step('work')",
        "def work(task):",
        f"    {'global' if is_global else 'nonlocal'} total",
        *(f"    {line}" for line in body.splitlines()),
        "for task in tasks: work(task)",
        later,
    ]
    source = "\n".join(lines) if is_global else "\n    ".join(["def job():", *lines]) + "\njob()"

    def job(log, tasks):
        modules = {module.__name__: module for module in (collections, itertools, random, types)}
        exec(source, {"log": log, "tasks": tasks, "__name__": "job", **modules})

    return job


STATE = [
    "items.append(task); return len(items)",
    "items.append(task.upper())",
    "reply = task.upper(); items.append({'content': reply}); return reply",
    "_, reply = task.upper(), task.lower(); text = f'{reply}'; items.append(text)",
    "items.append(None if task == '' else task.upper())",
    "if task not in items: items.append(task)",
    "total += len(task)",
    "total += 1; return total",
    "total = task",
    "table[task] = 1",
    "holder.items += [task]",
    "long.append(task); return long[-2]",
    "return chance.random()",
    "return next(ids)",
    "return next(letters)",
    "Settings.spent += 5",
    "remember(task)",
    "inner(task)",
]
CALL_RECORDS = [
    "items.append(task)",
    "items.append(('work', task[0], len(task))); return task.upper()",
    "name = f'did {task}'; holder.items.append(name)",
    "items.append(name := str(task)); return name",
    "total += 1",
    "table[task] += 1; holder.calls += 1",
    "items.append(task)\nif len(items) == 9 and task:\n    raise TimeoutError('no')",
]
both_scopes = pytest.mark.parametrize("is_global", [True, False], ids=["global", "closure"])


@both_scopes
@pytest.mark.parametrize("body", STATE)
def test_a_step_that_changed_the_job_s_state_is_not_reused(attempt, body, is_global):
    job = program(body, is_global)
    job(attempt(), "ab")
    with pytest.raises(ResumeError, match=r'changed while it ran(?s:.*)ignore_args="\w+"'):
        job(attempt(), "abc")


@both_scopes
@pytest.mark.parametrize("body", CALL_RECORDS)
def test_a_step_that_only_notes_its_calls_is_reused_with_a_warning(attempt, rows, body, is_global):
    job = program(body, is_global)
    job(attempt(), "ab")
    with pytest.warns(RunlaneWarning, match="that change is not made again"):
        job(attempt(), "abc")
    assert [row.get("reused") for row in rows()] == [None, None, True, True, None]


@both_scopes
@pytest.mark.parametrize(
    "later",
    [
        "log.step('report')(lambda: (len(items), total))()",
        "log.step('report')(lambda: total)()",
        "log.step('report')(len)({'done': items})",
        "log.step('report', rerun=True)(len)(items)",
    ],
)
def test_no_step_runs_on_a_record_that_lacks_the_reused_calls(attempt, later, is_global):
    program("items.append(task); total += 1", is_global)(attempt(), "ab")
    with pytest.raises(ResumeError, match="step 'report' needs that change"):
        program("items.append(task); total += 1", is_global, later)(attempt(), "ab")


def test_an_open_step_does_not_go_on_with_a_record_that_lacks_its_reused_calls(attempt):
    def job(report):
        log, ran = attempt(), []
        work = log.step("work")(lambda task: ran.append(task))
        return log.step("all")(lambda: report(work("a") or ran))()

    with pytest.raises(ZeroDivisionError):
        job(lambda ran: 1 / 0)
    with pytest.raises(ResumeError, match="step 'all' needs that change"):
        job(len)


def test_state_that_an_inner_method_changed_is_not_left_out(attempt):
    def job():
        log, replies = attempt(), []

        class Agent:
            ask = log.step("ask")(lambda self, task: replies.append(task.upper()))

        log.step("turn")(lambda agent: agent.ask("a"))(Agent())

    job()
    with pytest.raises(ResumeError, match="step 'ask' inside it changed `replies`"):
        job()


def test_a_log_that_lost_its_beginning_repeats_nothing_unasked(attempt, path):
    for _ in range(2):
        attempt().step("pay")(lambda: 1)()
    path.write_text(path.read_text().split("\n", 1)[1])
    with pytest.raises(ResumeError, match="reused from is gone"):
        attempt().step("pay")(lambda: 1)()


def test_state_that_outlives_the_attempt_has_lost_nothing(attempt):
    history = []

    def job(tasks):
        work = attempt().step("work")(lambda task: history.append(task.upper()) or len(history))
        return [work(task) for task in tasks]

    assert [job("a"), job("ab"), job("abc"), history] == [[1], [1, 2], [1, 2, 3], ["A", "B", "C"]]
    history.clear()
    with pytest.raises(ResumeError, match="`history` changed"):
        job("abc")


def test_a_record_that_the_program_also_appends_to_is_no_obstacle(attempt):
    def job(tasks):
        events = []
        work = attempt().step("work")(lambda task: events.append(task))
        for task in tasks:
            events.append("next")
            work(task)
        return events

    job("ab")
    assert job("abc") == ["next", "next", "next", "c"]


def test_a_client_that_a_step_makes_on_first_use_is_no_state(attempt):
    openai = pytest.importorskip("openai")

    def job():
        client = None

        @attempt().step("ask")
        def ask(question):
            nonlocal client
            client = client or openai.OpenAI(api_key="dummy", base_url="http://127.0.0.1")
            return random.random()

        return ask("a"), ask("b")

    assert job() == job()


def test_a_loop_variable_that_a_helper_reads_tells_calls_apart(run):
    job = """
        def whose():
            return user
        inbox = runlane.StepLogger(path, resume=True).step("inbox")(lambda: whose() + sys.argv[1])
        for user in sys.argv[2:]:
            print(inbox())
    """
    run(job, 1, "ann", "bob")
    assert run(job, 2, "bob", "cy", "ann").stdout.split() == ["bob1", "cy2", "ann1"]


def test_a_result_that_is_part_of_an_outer_variable_comes_back_as_that_object(attempt):
    def job():
        carts = {"ann": [], "bob": []}
        attempt().step("find")(lambda name: carts[name])("bob").append("tea")
        return carts

    assert job() == job() == {"ann": [], "bob": ["tea"]}


@pytest.mark.parametrize(
    "values",
    [
        [{"a": 1, "b": 2}, {"b": 2, "a": 1}],
        [[{1: 0, 2: 0}], [{2: 0, 1: 0}]],
        [collections.defaultdict(int), collections.defaultdict(list)],
        [collections.deque([1], 2), collections.deque([1], 3)],
        [logging.getLogger("ann"), logging.getLogger("bob")],
        [{"a": 1}.keys(), {"b": 1}.keys()],
    ],
    ids=lambda values: type(values[0]).__name__,
)
def test_values_that_differ_in_little_keep_their_own_results(attempt, values):
    for order in (values, values[::-1]):
        show = attempt().step("show")(lambda value: repr(value))
        assert list(map(show, order)) == list(map(repr, order))


def test_keys_that_are_in_another_order_only_between_attempts_get_a_notice(attempt):
    first = attempt().step("draw")(lambda value: random.random())({"a": 1, "b": 2})
    with pytest.warns(RunlaneWarning, match="another order"):
        assert attempt().step("draw")(lambda value: random.random())({"b": 2, "a": 1}) == first


def test_a_reply_format_with_other_fields_is_not_taken_for_the_same(attempt):
    pydantic = pytest.importorskip("pydantic")
    for field, outcome in [("total", contextlib.nullcontext()), ("date", pytest.raises(ResumeError, match="`kind`"))]:
        with outcome:
            attempt().step("parse")(lambda kind: list(kind.model_fields))(pydantic.create_model("Bill", **{field: str}))
