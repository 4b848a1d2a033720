import subprocess
import sys
from contextlib import suppress

import pytest

import runlane

sdk = pytest.importorskip("opentelemetry.sdk.trace")

from runlane.integrations.otel import RunlaneSpanProcessor  # noqa: E402

CHAT = {"gen_ai.operation.name": "chat", "gen_ai.request.model": "m"}
AGENT = {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": "a"}


@pytest.fixture
def log(tmp_path):
    return tmp_path / "app.jsonl"


@pytest.fixture
def provider(log):
    provider = sdk.TracerProvider(shutdown_on_exit=False)
    provider.add_span_processor(RunlaneSpanProcessor(log))
    yield provider
    provider.shutdown()


def used(tokens):
    return {"gen_ai.usage.input_tokens": tokens}


def test_a_pydantic_ai_agent_is_recorded_as_its_spans_would_be_read(provider, log, tmp_path, monkeypatch):
    monkeypatch.setenv("PYDANTIC_AI_NO_BANNER", "1")
    ai = pytest.importorskip("pydantic_ai")
    from opentelemetry.sdk.trace.export import ConsoleSpanExporter, SimpleSpanProcessor
    from pydantic_ai.models.test import TestModel

    helper, lead = ai.Agent(TestModel(), name="helper"), ai.Agent(TestModel(), name="lead")
    helper.instrument = lead.instrument = ai.InstrumentationSettings(tracer_provider=provider)

    @lead.tool
    async def research(context: ai.RunContext, topic: str) -> str:
        if not context.retry:
            raise ai.ModelRetry("try again")
        return (await helper.run(topic, usage=context.usage)).output

    with open(tmp_path / "console.json", "w") as console:
        provider.add_span_processor(SimpleSpanProcessor(ConsoleSpanExporter(out=console)))
        usage = lead.run_sync("hello").usage
        provider.shutdown()

    trace = runlane.load(log)
    total = trace.stats().total
    assert (total.input_tokens, total.output_tokens) == (usage.input_tokens, usage.output_tokens)
    assert len(list(trace.filter(kind="model_call"))) == usage.requests == 4
    failed, passed = trace.filter(kind="tool_call")
    assert (failed.status, passed.status, passed.args) == ("error", "ok", {"topic": "a"})
    assert [event.parent for event in trace.filter(lane="helper", kind="span")] == [passed.id]

    def described(trace):
        concepts = ("lane", "session", "parent", "kind", "name", "status", "error", "input_tokens", "args", "output")
        return {event.id: [getattr(event, name) for name in concepts] for event in trace}

    assert described(trace) == described(runlane.load((tmp_path / "console.json").rename(tmp_path / "app.json")))


@pytest.mark.parametrize(
    ("outer", "inner", "calls"),
    [
        (AGENT | used(30), [CHAT | used(10), CHAT | used(20)], 2),
        (CHAT | used(30), [CHAT | used(30)], 1),
        (CHAT | used(30), [CHAT], 1),
        (CHAT, [CHAT | used(30)], 1),
    ],
)
def test_usage_that_nested_spans_repeat_counts_once(provider, log, outer, inner, calls):
    start = provider.get_tracer("test").start_as_current_span

    with start("outer", attributes=outer | {"gen_ai.usage.cost": 0.5}), start("between"):
        for attributes in inner:
            with start("inner", attributes=attributes):
                pass
    provider.shutdown()

    total = runlane.load(log).stats().total
    assert (total.events, total.calls, total.input_tokens, total.cost_usd) == (2 + len(inner), calls, 30, 0.5)


def test_what_a_span_learns_after_its_start_is_recorded_and_masked(provider, log):
    start = provider.get_tracer("test").start_as_current_span

    with start("first name") as outer, start("inner", attributes=CHAT | used(30)):
        outer.update_name("last name")
        outer.set_attributes(CHAT | {"gen_ai.usage.cost": 0.5, "input.value": "DB_PASSWORD=hunter2x"})
    provider.shutdown()

    total = runlane.load(log).stats().total
    assert (total.calls, total.input_tokens, total.cost_usd) == (1, 30, 0.5)
    assert "hunter2x" not in log.read_text() and "first name" not in log.read_text()


def test_spans_nest_under_your_own_steps(log):
    provider = sdk.TracerProvider(shutdown_on_exit=False)
    with runlane.StepLogger(log) as logger:
        provider.add_span_processor(RunlaneSpanProcessor(logger))
        with logger.step("job"):
            provider.get_tracer("test").start_span("work").end()

    work, job = runlane.load(log)
    assert work.parent == job.id


def test_a_process_that_dies_leaves_its_open_spans(log):
    script = f"""
import os
from opentelemetry.sdk.trace import TracerProvider
from runlane.integrations.otel import RunlaneSpanProcessor
provider = TracerProvider()
provider.add_span_processor(RunlaneSpanProcessor({str(log)!r}))
start = provider.get_tracer("test").start_as_current_span
with start("job"), start("slow", attributes={{"gen_ai.tool.name": "search"}}):
    os._exit(9)
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == 9

    job, call = runlane.load(log).merged()
    assert (job.status, call.status, call.tool, call.parent) == ("interrupted", "interrupted", "search", job.id)


def test_a_response_that_two_unrelated_tracers_report_counts_once(provider, log):
    tracer, reply = provider.get_tracer("app"), CHAT | used(10) | {"gen_ai.response.id": "r"}

    outer = tracer.start_span("by an instrumentation", attributes=reply, start_time=2 * 10**18)
    inner = tracer.start_span("by the SDK", attributes=reply | {"server.port": 443}, start_time=2 * 10**18 + 10**6)
    inner.end(2 * 10**18 + 10**9)
    outer.end(2 * 10**18 + 10**9)

    total = runlane.load(log).stats().total
    assert (total.calls, total.input_tokens) == (1, 10)


@pytest.mark.parametrize("is_caught", [False, True])
def test_a_span_with_no_status_fails_if_a_failure_inside_it_unwinds_it(provider, log, is_caught):
    start = provider.get_tracer("test").start_as_current_span
    silent = {"record_exception": False, "set_status_on_exception": False}

    with suppress(KeyError), start("turn", **silent), suppress(KeyError if is_caught else ()), start("convert"):
        raise KeyError("CHF")
    provider.shutdown()

    [finding] = runlane.load(log).summary().findings
    assert (finding.name, finding.kind) == ("convert", "handled" if is_caught else "failed")


def test_a_tool_that_the_openai_agents_sdk_cancelled_is_no_failure(provider, log):
    from opentelemetry.trace import StatusCode

    with provider.get_tracer("test").start_as_current_span("search") as span:
        span.set_status(StatusCode.ERROR, "Function span cancelled: None")
    provider.shutdown()

    assert [finding.kind for finding in runlane.load(log).summary().findings] == ["cancelled"]
