"""A captured program that also exports its spans."""

import subprocess
import sys
import textwrap

import pytest
from capturing.logs import runs
from capturing.provider import USD, completion

import runlane

pytest.importorskip("opentelemetry.exporter.otlp.proto.common")

TRACED = """
    import chat, json, runlane
    from google.protobuf.json_format import MessageToDict
    from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import SimpleSpanProcessor, SpanExporter

    class ToFile(SpanExporter):
        def export(self, spans):
            with open("spans.jsonl", "a") as file:
                print(json.dumps(MessageToDict(encode_spans(spans))), file=file)

    spans = TracerProvider()
    spans.add_span_processor(SimpleSpanProcessor(ToFile()))
    start, untraced = spans.get_tracer("app").start_as_current_span, chat.ask
    USAGE = {"gen_ai.usage.input_tokens": 10_000, "gen_ai.usage.output_tokens": 200}

    def ask(messages):
        with start("chat", attributes={"gen_ai.operation.name": "chat", "gen_ai.request.model": "gpt-4o", **USAGE}):
            return untraced(messages)

    def look(city):
        with start("look", attributes={"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "look"}):
            return chat.ask({"Oslo": "How is Oslo?", "Rome": "How is Rome?"}[city])["content"]

    def main():
        with start("agent"):
            chat.agent("Go", {"look": look}, system="Lead.")

    chat.ask = ask
"""


def program(end):
    return textwrap.dedent(TRACED) + end


@pytest.mark.parametrize("first", ["", "USAGE.clear()\n"], ids=["with tokens", "without"])
def test_a_capture_and_its_exported_spans_are_one_run_with_each_call_once(launch, provider, first):
    provider.next += [completion(calls=[("look", {"city": "Oslo"}), ("look", {"city": "Rome"})])]
    launch("run -o a", program(first + "main()"))
    launch("replay a -o b")

    for _ in ("without the index", "with it"):
        trace = runlane.load(["a", "b", "spans.jsonl"])
        assert (runs(trace), trace.filter(tool="look").stats().total.calls) == ([("ok", 6)] * 2, 4)
        assert trace.stats().total.estimated_usd == pytest.approx(4 * USD)
        assert "missing parent" not in str(trace.tree())


def test_a_crash_in_a_traced_tool_is_one_failure(launch, provider):
    provider.next += [completion(calls=[("look", {"city": "Bern"})])]
    launch("run -o a", program("main()"))

    trace = runlane.load(["a", "spans.jsonl"])
    assert runs(trace) == [("failed", 2)]
    assert [(each.name, each.error) for each in trace.summary().findings] == [("look", "KeyError: 'Bern'")]


def test_a_capture_that_begins_inside_a_trace_is_one_run_with_it(provider):
    provider.next += [completion(calls=[("look", {"city": "Oslo"})])]
    source = program("with start('job'), runlane.capture('a'):\n    main()")
    subprocess.run([sys.executable, "-c", source], check=True)

    assert runs(runlane.load(["a", "spans.jsonl"])) == [("ok", 4)]
