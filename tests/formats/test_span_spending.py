"""What spans state of their tokens, provider and cost, in the places where their writers put it."""

import pytest
from formats.samples import genai, otlp, span
from formats.stream_samples import langsmith

MILLION = 1_000_000
HOUR_WRITES = "anthropic.usage.cache_creation.ephemeral_1h_input_tokens"


def chat(model, tokens=MILLION, **more):
    return genai("chat", tokens, **more) | {"gen_ai.request.model": model}


@pytest.mark.parametrize(
    ("attributes", "cost", "estimate"),
    [
        (chat("text-embedding-3-small"), None, 0.02),
        (chat("llama-3.3-70b-versatile", provider="groq"), None, 0.59),
        (chat("deepseek-r1", provider="ollama"), None, None),
        (chat("gpt-4o", provider="a-gateway"), None, 2.5),
        (chat("gpt-5") | {"openai.response.service_tier": "flex"}, None, 0.625),
        (chat("m") | {"operation.cost": 3}, 3, None),
        (chat("claude-haiku-4-5") | {"gen_ai.usage.cache_write.input_tokens": MILLION, HOUR_WRITES: MILLION}, None, 2),
    ],
)
def test_a_span_is_priced_as_it_was_served(read, attributes, cost, estimate):
    december = 230 * 86_400  # by when the rates of the service tiers are listed
    [call] = read([otlp(span(1, None, attributes, december, december + 1))])

    assert (call.cost_usd, call.estimated_usd) == (cost, pytest.approx(estimate))


def test_claude_codes_spans(read):
    used = {"input_tokens": 1000, "output_tokens": 5, "cache_read_tokens": 400, "cache_creation_tokens": 30}
    request = span(1, None, {"span.type": "llm_request", "gen_ai.request.model": "m", **used})

    call, tool = read([otlp(request, span(2, None, {"span.type": "tool", "tool_name": "Bash"}))])

    assert (call.input_tokens, call.cache_read_tokens, call.cache_write_tokens, tool.tool) == (1000, 400, 30, "Bash")


@pytest.mark.parametrize("costs", ['{"total": 0.5, "input": 0.25}', '{"input": 0.25, "output": 0.25}'])
def test_langfuses_spans(read, costs):
    stated = {"type": "generation", "model.name": "m", "usage_details": '{"input": 9}', "cost_details": costs}

    [call] = read([otlp(span(1, None, {f"langfuse.observation.{key}": value for key, value in stated.items()}))])

    assert (call.model, call.input_tokens, call.cost_usd) == ("m", 9, 0.5)


@pytest.mark.parametrize(
    ("total", "cached", "counts"), [(1120, 0, (100, 1020)), (160, 40, (100, 20)), (120, 40, (60, 20))]
)
def test_what_only_the_total_shows_is_thinking_unless_it_is_the_cache(read, total, cached, counts):
    stated = {"prompt": 100, "completion": 20, "total": total, "prompt_details.cache_read": cached}

    [call] = read([otlp(span(1, None, {f"llm.token_count.{key}": value for key, value in stated.items()}))])

    assert (call.input_tokens, call.output_tokens) == counts


@pytest.mark.parametrize(("agents_tokens", "expected"), [(300, (2, 300)), (77, (3, 377))])
def test_an_agent_beside_model_calls_adds_nothing_if_it_totals_them(read, agents_tokens, expected):
    agent = span(2, 1, genai("invoke_agent", agents_tokens, agent="a") | {"gen_ai.request.model": "m"}, end=5)
    calls = span(3, 1, chat("m", 100), 1, 2), span(4, 1, chat("m", 200), 3, 4)

    total = read([otlp(span(1, None, {}, end=5), agent, *calls)]).stats().total

    assert (total.calls, total.input_tokens) == expected


@pytest.mark.parametrize(
    ("raised", "status"),
    [
        ("langgraph.errors.GraphInterrupt: ok?", "cancelled"),
        ("GraphDrained('Graph drained: shutdown')", "cancelled"),
        ("pydantic_ai.exceptions.ApprovalRequired", "cancelled"),
        ("CallDeferred: ", "cancelled"),
        ("ParentCommand(x)", "ok"),
        ("GraphRecursionError", "error"),
    ],
)
def test_an_exception_that_only_steers_a_graph_is_no_error(read, raised, status):
    [step] = read([otlp(span(1, None, genai("execute_tool", tool="t"), status={"code": 2, "message": raised}))])
    [run] = read([langsmith("root", "tool", 0, 1, error=raised)])

    assert step.status == run.status == status


def test_every_exception_with_which_langgraph_steers_is_known(read):
    kinds = [pytest.importorskip("langgraph.errors").GraphBubbleUp]
    for kind in kinds:
        kinds += kind.__subclasses__()

    spans = [span(at, None, {}, status={"code": 2, "message": kind.__name__}) for at, kind in enumerate(kinds[1:], 1)]

    assert {step.status for step in read([otlp(*spans)])} == {"ok", "cancelled"}
