"""A captured run beside the program's own logging: spans, notes, resume and masking."""

import os
import re
import time
from concurrent.futures import ThreadPoolExecutor
from contextvars import Context
from pathlib import Path

import pytest
from capturing import chat
from capturing.logs import on_disk, runs, summary, totals
from capturing.provider import USD, completion

import runlane

TOKENS = {"model": "gpt-4o", "input_tokens": 10_000, "output_tokens": 200}


def noted_afterwards(log):
    chat.ask("Hi")
    log.event("model_call", **TOKENS)


def in_a_callbacks_step(log):
    step = log.begin("ask", kind="model_call", **TOKENS)
    chat.ask("Hi")
    step.end()


def booked_afterwards(log):
    chat.ask("Hi")
    log.event("spend", cost_usd=USD)


def spent(folder):
    total = totals(folder)
    return total["output_tokens"], round(total["cost_usd"] + total["estimated_usd"], 9)


@pytest.mark.parametrize("program", [noted_afterwards, in_a_callbacks_step, booked_afterwards])
def test_a_call_that_the_program_logs_with_no_step_around_it_counts_once(provider, program):
    for folder, replay in (("a", None), ("b", "a")):
        with runlane.capture(folder, replay=replay), runlane.StepLogger(f"{folder}/own.jsonl") as log:
            program(log), program(log)

    assert (spent("a"), spent("b"), spent("a/own.jsonl")[1]) == ((400, 0.054), (400, 0), 0.054)


def test_a_second_note_with_the_same_tokens_is_of_another_call(provider):
    with runlane.capture("a"), runlane.StepLogger("a/own.jsonl") as log:
        noted_afterwards(log)
        log.event("model_call", **TOKENS)

    assert spent("a") == (400, 0.054)


@pytest.mark.parametrize("has_id", [True, False])
def test_a_span_and_the_captured_call_within_it_count_once(provider, has_id):
    sdk = pytest.importorskip("opentelemetry.sdk.trace")
    from runlane.integrations.otel import RunlaneSpanProcessor

    for folder, replay in (("a", None), ("b", "a")):
        with runlane.capture(folder, replay=replay):
            spans = sdk.TracerProvider()
            spans.add_span_processor(RunlaneSpanProcessor(f"{folder}/spans.jsonl"))
            asked = {"gen_ai.operation.name": "chat", "gen_ai.request.model": "gpt-4o"}
            with spans.get_tracer("app").start_as_current_span("chat", attributes=asked) as span:
                id = chat.post("Hi").json()["id"]
                span.set_attributes({"gen_ai.usage.input_tokens": 10_000, "gen_ai.usage.output_tokens": 200})
                span.set_attributes({"gen_ai.response.id": id} if has_id else {})
            spans.shutdown()

    assert (spent("a"), spent("b")) == ((200, USD), (200, 0))


def test_what_the_programs_own_logger_masks_is_masked_in_the_captured_calls(provider):
    for folder, replay in (("a", None), ("b", "a")):
        with runlane.capture(folder, replay=replay):
            log = runlane.StepLogger("own.jsonl", secret_patterns=[r"SSN-\d+"])
            with log, log.step("sign_in", password="tiger42x"):
                assert chat.ask("Try SSN-123456 with tiger42x.")["content"] == "Answer 1."

        assert [secret for secret in ("SSN-123456", "tiger42x") if secret in on_disk(folder)] == []


@pytest.mark.skipif(os.name != "posix", reason="it needs SIGKILL")
@pytest.mark.parametrize(("own", "second"), [("job.jsonl", "b"), ("a/job.jsonl", "a")])
def test_a_run_that_resumes_a_killed_one_is_ok(launch, provider, own, second):
    source = f"""
        import os, chat, runlane
        ask = runlane.StepLogger("{own}", resume=True).step("ask")(lambda text: chat.post(text).json())
        ask("one")
        if not os.path.exists("mended"):
            os.kill(os.getpid(), 9)
        ask("two")
    """
    launch("run -o a", source)
    assert summary("a").verdict == "interrupted"
    Path("mended").touch()

    done = launch(f"run -o {second}")

    assert ("\nOK  " in done.stderr, len(provider.requests)) == (True, 2), done.stderr
    if second == "a":
        assert re.search(r"3 calls, .*resumed with 1 call reused", str(summary("a")))


@pytest.mark.skipif(os.name != "posix", reason="it needs SIGKILL")
@pytest.mark.parametrize(
    ("first", "second", "verdict"),
    [
        ("die()", "", "ok"),
        ("1 / 0", "", "ok"),
        ("chat.ask('refund it'), die()", "", "ok"),
        ("pay(die)", "pay(int)", "ok"),
        ("pay(lambda: 1 / 0)", "pay(int)", "ok"),
        ("pay(die)", "", "interrupted"),
        ("die()", "exit(3)", "failed"),
    ],
)
def test_a_folder_with_a_dead_run_and_its_resume_reads_as_the_job_ended(launch, first, second, verdict):
    source = """
        import os, chat, runlane
        log = runlane.StepLogger("a/job.jsonl", resume=True)
        log.step("ask")(lambda text: chat.post(text).json())("one")
        def die():
            os.kill(os.getpid(), 9)
        def pay(tool):
            with log.step("pay", order=977):
                chat.agent("refund it", dict(refund=lambda order: str(tool())))
        {}
    """
    launch("run -o a", source.format(first))
    launch("run -o a", source.format(second))

    assert summary("a").verdict == verdict


def test_a_second_run_in_a_folder_is_summarised_alone(launch):
    launch("run -o a", "import chat; chat.ask('Hi'); exit(1)")

    told = launch("run -o a", "import chat; chat.ask('Hi')").stderr

    assert (told.split()[0], "1 call," in told) == ("OK", True)


def test_a_stand_in_for_a_key_that_is_logged_or_quoted_does_not_stop_a_replay(provider):
    provider.next = [completion(said := 'Start lm-studio, and pass api_key="lm-studio".')]

    for folder, replay in (("a", None), ("b", "a")):
        with (
            runlane.capture(folder, replay=replay),
            runlane.StepLogger(f"{folder}/own.jsonl") as log,
            log.step("connect", api_key="lm-studio"),
        ):
            assert chat.ask("How?")["content"] == said


@pytest.mark.parametrize("number", [2, 40])
def test_equal_calls_side_by_side_each_count_once_with_their_callbacks_steps(provider, number):
    with runlane.capture("a"), runlane.StepLogger("a/own.jsonl") as log:
        steps = []
        for _ in range(number):
            steps.append(log.begin("ask", kind="model_call", **TOKENS))
            chat.ask("Hi")
        time.sleep(0.05)
        for step in steps:
            step.end()

    assert (totals("a")["calls"], spent("a")[0]) == (number, 200 * number)


def test_spans_that_are_logged_elsewhere_belong_to_the_captured_run(provider):
    sdk = pytest.importorskip("opentelemetry.sdk.trace")
    from runlane.integrations.otel import RunlaneSpanProcessor

    spans = sdk.TracerProvider(shutdown_on_exit=False)
    spans.add_span_processor(RunlaneSpanProcessor("runs/app.jsonl"))
    with runlane.capture("runs/night"), spans.get_tracer("app").start_as_current_span("answer"):
        chat.ask("Hi")
    spans.shutdown()

    assert len(runlane.load("runs", quiet=True).runs().runs) == 1


@pytest.mark.parametrize("limit", [{"max_calls": 5}, {"forbid_tool": "pay"}, {"forbid": "loop"}])
def test_no_limit_on_calls_passes_where_nothing_was_captured(provider, limit):
    with pytest.warns(runlane.RunlaneWarning, match="no model call"), runlane.capture("unseen"):
        pass
    with runlane.capture("seen"):
        chat.ask("Hi")

    assert [runlane.load(folder).check(**limit).passed for folder in ("unseen", "seen")] == [False, True]
    assert runlane.load("unseen").check(max_duration=60).passed


def test_replays_are_marked_in_a_list_and_are_no_part_of_a_trend(provider):
    with runlane.capture("runs/first"):
        chat.ask("Hi")
    for number in range(5):
        with runlane.capture(f"runs/again-{number}", replay="runs/first"):
            chat.ask("Hi")
    for number in range(4):
        with runlane.capture(f"runs/later-{number}"):
            chat.ask("Hi")

    trends = runlane.load("runs").trends().data()
    assert (trends["regressions"], trends["runs"], trends["replays"]) == ([], 5, 5)
    assert runlane.load("runs").runs().render(width=120).count("runs/first") == 5


def test_a_call_that_an_exported_span_tells_of_too_counts_once(provider):
    sdk = pytest.importorskip("opentelemetry.sdk.trace")
    from opentelemetry.sdk.trace.export import ConsoleSpanExporter, SimpleSpanProcessor

    told = {"gen_ai.operation.name": "chat", "gen_ai.request.model": "gpt-4o"}
    told |= {"gen_ai.usage.input_tokens": 10_000, "gen_ai.usage.output_tokens": 200}
    spans = sdk.TracerProvider(shutdown_on_exit=False)
    with runlane.capture("runs/night"), open("runs/spans.json", "w") as file:
        spans.add_span_processor(SimpleSpanProcessor(ConsoleSpanExporter(out=file)))
        with spans.get_tracer("app").start_as_current_span("chat", attributes=told):
            chat.ask("Hi")

    assert spent("runs") == spent("runs/night") == spent("runs/spans.json") == (200, USD)


@pytest.mark.filterwarnings("ignore:.*left out")
def test_a_capture_is_one_run_beside_the_log_that_it_copied_in(provider):
    with runlane.StepLogger("own/agent.jsonl") as log, log.step("earlier", kind="tool_call"):
        pass
    provider.next += [completion(calls=[("look", {})])]
    with runlane.capture("a"), runlane.StepLogger("own/agent.jsonl") as log:
        chat.agent("Go", {"look": lambda: log.begin("look", kind="tool_call").end() or "seen"})

    assert runs(runlane.load("a")) == [("ok", 3)]
    assert runs(runlane.load(["a", "own"])) == runs(runlane.load(["own", "a"])) == [("ok", 3), ("ok", 1)]


def only_asks(log, step):
    chat.ask("Hi")


def keeps_the_reply(log, step):
    step.output = chat.post("Hi").json()


def asks_in_an_inner_step(log, step):
    with log.step("inner"):
        chat.ask("Hi")


def asks_in_another_loggers_step(log, step):
    with runlane.StepLogger("other.jsonl") as other, other.step("inner"):
        chat.ask("Hi")


def states_the_cost(log, step):
    chat.ask("Hi")
    step.cost_usd = USD


@pytest.mark.parametrize(
    "ask",
    [
        *(only_asks, keeps_the_reply, asks_in_an_inner_step, asks_in_another_loggers_step, states_the_cost),
        lambda log, step: noted_afterwards(log),
        lambda log, step: in_a_callbacks_step(log),
        lambda log, step: booked_afterwards(log),
    ],
)
def test_a_guard_counts_once_each_call_that_is_captured_in_its_steps(provider, ask):
    with runlane.capture("a"), runlane.StepLogger("a/own.jsonl") as log:
        guard = runlane.Guard(log, max_usd=2.5 * USD)
        with pytest.raises(runlane.Denied):
            for _ in range(5):
                with guard.call("ask") as step:
                    ask(log, step)

    assert (len(provider.requests), float(guard.spent_usd)) == (3, 0.081)


@pytest.mark.parametrize("ask", [only_asks, keeps_the_reply, asks_in_an_inner_step, states_the_cost])
def test_what_captured_calls_cost_carries_over_to_a_resumed_guard(provider, ask):
    for attempt in range(3):
        with runlane.capture(f"run-{attempt}"), runlane.StepLogger("own.jsonl", resume=True) as log:
            guard = runlane.Guard(log)
            with guard.call("ask", args=attempt) as step:
                ask(log, step)

    assert float(guard.spent_usd) == 0.081


def asks_on_another_thread(log=None, step=None):
    with ThreadPoolExecutor() as pool:
        pool.submit(chat.ask, "Hi").result()


@pytest.mark.parametrize(
    ("ask", "told"),
    [
        *((only_asks, {}), (only_asks, TOKENS), (only_asks, {"cost_usd": USD}), (keeps_the_reply, {})),
        *((asks_in_an_inner_step, {}), (asks_in_another_loggers_step, {})),
        *((asks_on_another_thread, {}), (asks_on_another_thread, TOKENS), (asks_on_another_thread, {"cost_usd": USD})),
    ],
)
def test_a_guard_counts_once_each_call_that_is_captured_in_a_callbacks_step(provider, ask, told):
    with runlane.capture("a"), runlane.StepLogger("a/own.jsonl") as log:
        guard = runlane.Guard(log, max_usd=2.5 * USD)
        with pytest.raises(runlane.Denied):
            for _ in range(5):
                step = guard.begin("ask")
                ask(log, step)
                step.end(**told)

    assert (len(provider.requests), float(guard.spent_usd), spent("a")) == (3, 0.081, (600, 0.081))


@pytest.mark.parametrize(("ask", "told"), [(only_asks, {}), (asks_on_another_thread, TOKENS)])
def test_a_guard_is_not_charged_for_a_call_in_another_guards_step(provider, ask, told):
    with runlane.capture("a"), runlane.StepLogger("a/one.jsonl") as log, runlane.StepLogger("a/two.jsonl") as other:
        guard, idle = runlane.Guard(log), runlane.Guard(other)
        waiting = Context().run(idle.begin, "wait")
        step = guard.begin("ask")
        ask(log, step)
        step.end(**told)
        waiting.end()
        chat.ask("In no step")

    assert (float(guard.spent_usd), idle.spent_usd) == (USD, 0)


SPAN_PROCESSOR = """
from opentelemetry.sdk.trace import TracerProvider
from runlane.integrations.otel import RunlaneSpanProcessor
spans = TracerProvider()
spans.add_span_processor(RunlaneSpanProcessor("a/spans.jsonl"))
step = spans.get_tracer("app").start_as_current_span
"""


@pytest.mark.parametrize("own", [SPAN_PROCESSOR, "step = runlane.StepLogger('a/own.jsonl').step"], ids=["spans", "log"])
@pytest.mark.parametrize(("indent", "name"), [("    ", "convert"), ("", "process_failed")])
def test_a_crash_that_two_logs_of_a_process_tell_of_is_one_finding(launch, own, indent, name):
    pytest.importorskip("opentelemetry.sdk.trace")
    launch("run -o a", f"import chat, runlane\n{own}\nchat.ask('Hi')\nwith step('convert'):\n    pass\n{indent}1 / 0")

    assert [(each.name, each.kind) for each in summary("a").findings] == [(name, "failed")]


def test_two_processes_that_crash_alike_are_two_findings(launch):
    source = """
        import subprocess, sys
        for _ in "ab":
            subprocess.run([sys.executable, "-c", "import chat; chat.ask('Hi'); 1 / 0"])
    """
    launch("run -o a", source)

    assert [each.name for each in summary("a").findings] == ["process_failed"] * 2


def logged(log, name, work=lambda **_: None):
    def tool(**args):
        step = log.begin(name, kind="tool_call", args=args)
        work(**args)
        step.end()
        return "done"

    return tool


def test_a_subagent_lies_under_the_callbacks_step_that_started_it(provider):
    asked = [("delegate", {"tasks": [{"goal": "count pears"}]}), ("shell", {"command": "outer"})]
    provider.next += [completion(calls=asked), completion(calls=[("shell", {"command": "inner"})])]
    with runlane.capture("a"), runlane.StepLogger("a/own.jsonl") as log, ThreadPoolExecutor() as pool:
        tools = {"shell": logged(log, "shell")}
        subagent = logged(log, "delegate", lambda tasks: pool.submit(chat.agent, "count pears", tools, "Help").result())
        chat.agent("Go", tools | {"delegate": subagent})

    trace = runlane.load("a")
    [delegate] = trace.filter(tool="delegate")
    calls = trace.filter(kind="model_call").merged()
    assert [event["parent_span_id"] == delegate.id for event in calls] == [False, True, True, False]
    assert (runs(trace), "missing parent" in str(trace.tree())) == ([("ok", 7)], False)


@pytest.mark.parametrize(
    "review",
    ["chat.agent('Is it safe?', system='Judge')", "run([executable, '-c', 'import chat; chat.ask(\"Safe?\")'])"],
)
def test_what_starts_before_the_programs_own_step_for_a_tool_keeps_its_parent(launch, provider, review):
    provider.next += [completion(calls=[("pay", {})])]
    source = f"""
        import chat, runlane
        from subprocess import run
        from sys import executable
        log = runlane.StepLogger("a/own.jsonl")
        def reviewed():
            {review}
            with log.step("pay"):
                return "paid"
        chat.agent("Go", dict(pay=reviewed))
    """
    launch("run -o a", source)

    assert (runs(trace := runlane.load("a")), "missing parent" in str(trace.tree())) == ([("ok", 4)], False)
