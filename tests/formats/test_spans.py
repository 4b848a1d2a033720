import base64
import random

import pytest
from formats.samples import NOON, genai, otlp, span

from runlane.formats.otel_attributes import span_fields


def test_a_parent_that_repeats_its_childrens_total_adds_nothing(read):
    spans = [span(1, None, genai("invoke_agent", 30)), span(2, 1, genai("chat", 10)), span(3, 1, genai("chat", 20))]

    total = read([otlp(*spans)]).stats().total

    assert (total.calls, total.input_tokens) == (2, 30)


def test_tokens_are_the_leaves_sum_in_any_tree_and_any_order(read):
    rng = random.Random(6)
    for _ in range(30):
        parents = {id: rng.randrange(id) for id in range(1, 25)}
        tokens = {id: rng.randint(1, 99) * (id not in parents.values()) for id in range(25)}
        leaves = [amount for amount in tokens.values() if amount]
        for id in reversed(parents):
            tokens[parents[id]] += tokens[id]
        wrappers = [
            lambda n: genai("invoke_agent", n),
            lambda n: genai("chat", n),
            lambda n: genai("", n),
            lambda n: {},
        ]
        spans = [
            span(id, parent, rng.choice(wrappers)(tokens[id]) if id in parents.values() else genai("chat", tokens[id]))
            for id, parent in parents.items()
        ]
        rng.shuffle(spans)

        total = read(list(map(otlp, spans))).stats().total

        assert (total.calls, total.input_tokens) == (len(leaves), sum(leaves))


def test_stacked_instrumentations_give_one_call_with_all_that_they_know(read):
    outer = {"llm.model_name": "gpt-5", "llm.token_count.prompt": 10, "llm.cost.total": 2}
    tool = genai("execute_tool", tool="search")
    spans = [span(1, None, outer), span(2, 1, genai("chat", 10)), span(3, None, tool), span(4, 3, tool)]

    trace = read([otlp(*spans)])

    assert [(event.name, event.cost_usd) for event in trace if event.is_call] == [("gpt-5", 2), ("search", None)]
    assert trace.stats().total.cost_usd == 2


def test_a_span_sent_twice_counts_once(read):
    batch = otlp(span(1, None, genai("chat", 10)))

    assert read(one=[batch, batch], two=[batch]).stats().total.input_tokens == 10


def test_an_agent_inside_another_gets_a_lane(read):
    spans = [
        span(1, None, genai("invoke_agent", agent="planner")),
        span(2, 1, genai("execute_tool", tool="research")),
        span(3, 2, genai("invoke_agent", agent="researcher")),
        span(4, 3, genai("chat")),
    ]

    assert [event.lane for event in read([otlp(*spans)])] == ["log", "log", "researcher", "researcher"]


def test_tempos_layout_base64_ids_and_named_statuses_are_read(read):
    failed = span(1, None, {}, status={"code": "STATUS_CODE_ERROR"}, startTimeUnixNano=NOON * 10**9)
    failed["spanId"] = base64.b64encode(bytes.fromhex("00000000000000ab")).decode()
    child = span(2, None, {}, parentSpanId="00000000000000AB")

    parent, child = read([{"batches": [{"instrumentationLibrarySpans": [{"spans": [failed, child]}]}]}])

    assert (parent.status, parent.ts, parent.duration_ms, child.parent) == ("error", NOON, 1000, parent.id)


def test_a_request_that_tempo_or_jaeger_wraps_is_read(read):
    for wrapper in ("trace", "result"):
        assert read([{wrapper: otlp(span(1, None, genai("chat", 10)))}]).stats().total.input_tokens == 10


def test_a_response_that_two_unrelated_tracers_report_counts_once(read):
    reply = genai("chat", 10) | {"gen_ai.response.id": "m"}
    by_sdk = reply | {"server.port": 443}

    def tokens(second, start):
        return read([otlp(span(1, None, reply), span(2, None, second, start, start + 1))]).stats().total.input_tokens

    assert (tokens(by_sdk, 0), tokens(by_sdk, 1), tokens(reply, 0)) == (10, 20, 20)


def test_the_vercel_ai_sdks_spans_give_their_prompt_reply_cache_writes_and_embeddings(read):
    usage = {
        "ai.model.id": "gpt-5",
        "ai.usage.inputTokens": 1000,
        "ai.usage.inputTokenDetails.cacheReadTokens": 900,
        "ai.usage.inputTokenDetails.cacheWriteTokens": 60,
    }
    exchange = {"ai.prompt.messages": '[{"role": "user"}]', "ai.response.text": "Sunny"}
    spans = [
        span(1, None, usage | {"ai.operationId": "ai.generateText"}),
        span(2, 1, usage | exchange | {"ai.operationId": "ai.generateText.doGenerate"}),
        span(3, None, {"ai.operationId": "ai.embed.doEmbed", "ai.model.id": "small", "ai.usage.tokens": 7}),
    ]

    outer, reply, _ = trace = read([otlp(*spans)])

    total = trace.stats().total
    assert (outer.name, outer.model, reply.args, reply.output) == ("span 1", None, [{"role": "user"}], "Sunny")
    assert (total.calls, total.input_tokens, total.cache_write_tokens) == (2, 47, 60)


def test_adks_merged_results_and_pydantic_ais_older_run_span_are_no_calls(read):
    spans = [
        span(1, None, {"agent_name": "planner", "gen_ai.usage.input_tokens": 10}),
        span(2, 1, genai("chat", 10)),
        span(3, 1, genai("execute_tool", tool="(merged tools)")),
    ]

    run, reply, merged = read([otlp(*spans)])

    assert (run.name, run.input_tokens, reply.is_call, merged.is_call) == ("planner", None, True, False)


def test_any_agents_integer_ids_and_costs_are_read(read):
    record = {
        "name": "call_llm",
        "context": {"trace_id": 2**127 + 1, "span_id": 2**63 + 1},
        "parent": {"span_id": None},
        "start_time": NOON * 10**9,
        "end_time": (NOON + 1) * 10**9,
        "attributes": genai("call_llm") | {"gen_ai.usage.input_cost": 0.25, "gen_ai.usage.output_cost": 0.5},
    }

    [event] = read([{"spans": [record]}])

    assert (event.session, event.parent, event.cost_usd, event.duration_ms) == (f"{2**127 + 1:x}", None, 0.75, 1000)


def test_a_call_that_only_the_models_reply_mentions_is_shown_unless_tools_are_traced(read):
    key = "llm.output_messages.0.message.tool_calls.0.tool_call.function"
    reply = span(1, None, {"openinference.span.kind": "LLM", f"{key}.name": "search", f"{key}.arguments": '{"q": 1}'})
    traced = span(2, None, {"openinference.span.kind": "TOOL", "tool.name": "search", "input.value": '{"q": 1}'})

    for spans in ([reply], [reply, traced]):
        assert [(call.tool, call.args) for call in read([otlp(*spans)]).filter(tool="*")] == [("search", {"q": 1})]


def test_the_mapping_takes_plain_attributes_and_keeps_those_it_does_not_know():
    attributes = {"gen_ai.request.model": "m", "gen_ai.usage.input_tokens": 1000, "team": "shop"}

    fields = span_fields("chat m", attributes | {"gen_ai.usage.cache_read.input_tokens": 900})

    assert fields == {
        "kind": "model_call",
        "name": "m",
        "model": "m",
        "input_tokens": 100,
        "cache_read_tokens": 900,
        "attributes": {"team": "shop"},
    }


def test_an_agents_tokens_are_priced_or_marked_unpriced_when_its_model_calls_are_not_traced(read):
    total = read([otlp(span(1, None, genai("invoke_agent", 30) | {"gen_ai.request.model": "novel"}))]).stats().total

    assert (total.input_tokens, total.unpriced_calls) == (30, 1)


@pytest.mark.parametrize(
    ("outermost", "tried_again", "verdict"), [("CHAIN", False, "failed"), ("CHAIN", True, "ok"), (None, False, "ok")]
)
def test_an_openai_agent_that_raised_fails_the_workflow_that_states_no_error(read, outermost, tried_again, verdict):
    def of(kind, **more):
        return {"openinference.span.kind": kind, **more} if kind else {}

    def failed(message):
        return {"status": {"code": 2, "message": message}}

    spans = [
        span(1, None, of(outermost), 0, 9),
        span(2, 1, of("CHAIN"), 0, 4),
        span(3, 2, of("AGENT", **{"agent.name": "auditor"}), 0, 4, **failed("Error in agent run: no rate")),
        span(4, 3, of("CHAIN"), 1, 4),
        span(5, 4, of("TOOL", **{"tool.name": "convert"}), 2, 4, **failed("Error running tool: no rate")),
        *[span(6, 1, of("CHAIN"), 5, 9)] * tried_again,
    ]

    summary = read([otlp(*spans)]).summary()

    assert (summary.verdict, [finding.name for finding in summary.findings]) == (verdict, ["convert"])
