"""A budget, a guard, the recorder and the readers give one reply one price."""

import json
import sys

import pytest
from capturing import chat
from capturing.logs import rows
from capturing.provider import Response, stream

import runlane

OLD_LIST = "the last genai-prices for Python 3.10 lists no fast mode"
COUNTS = {"input_tokens": 100_000, "output_tokens": 10_000}
ADVISOR = {"type": "advisor_message", "model": "claude-haiku-4-5", **COUNTS}
# Opus lists 5 and 25 USD for a million tokens, twice that when fast, and Haiku 1 and 5.
PRICED = pytest.mark.parametrize(
    ("more", "usd"),
    [
        ({}, 0.75),
        pytest.param({"speed": "fast"}, 1.5, marks=pytest.mark.skipif(sys.version_info < (3, 11), reason=OLD_LIST)),
        ({"service_tier": "batch"}, 0.375),
        ({"iterations": [{"type": "message", **COUNTS}, ADVISOR]}, 0.9),
        ({"iterations": [{"type": "compaction", **COUNTS}, ADVISOR]}, 1.65),
    ],
)


def reply(more):
    said = {"type": "message", "role": "assistant", "content": [{"type": "text", "text": "Done."}]}
    return said | {"id": "msg_" + "1" * 24, "model": "claude-opus-5", "stop_reason": "end_turn", "usage": COUNTS | more}


def sent(more, is_streamed=False):
    if not is_streamed:
        return Response([json.dumps(reply(more)).encode()])
    events = [
        {"type": "message_start", "message": reply({})},
        {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": COUNTS | more},
        {"type": "message_stop"},
    ]
    return stream([f"data: {json.dumps(event)}\n\n".encode() for event in events])


@PRICED
@pytest.mark.parametrize(
    ("share", "status", "is_streamed"), [(0.99, 400, False), (1.01, 200, False), (0.99, 400, True)]
)
def test_a_budget_charges_what_the_readers_show(provider, more, usd, share, status, is_streamed):
    provider.next.append(sent(more, is_streamed))
    with runlane.capture("a", max_usd=usd * share):
        chat.post("Hi", model="claude-opus-5")
        assert chat.post("Again").status_code == status

    assert runlane.load("a").filter(model="claude-opus-5").stats().total.estimated_usd == pytest.approx(usd)


@PRICED
@pytest.mark.parametrize("way", ["reply", "reply and counts", "usage", "event", "nested"])
def test_a_guard_charges_what_the_readers_show(tmp_path, more, usd, way):
    with runlane.StepLogger(tmp_path / "a.jsonl") as log:
        guard, stated = runlane.Guard(log, max_usd=10), {"model": "claude-opus-5", "usage": COUNTS | more}
        if way == "event":
            log.event("model_call", **stated)
        else:
            with log.step("ask", **{"usage": stated, "reply and counts": COUNTS}.get(way, {})) as step:
                if way == "nested":
                    with log.step("inner") as inner:
                        inner.output = reply(more)
                step.output = "Done." if way == "usage" else reply(more)

        assert float(guard.spent_usd) == pytest.approx(usd)
    assert runlane.load(tmp_path / "a.jsonl").stats().total.estimated_usd == pytest.approx(usd)


@PRICED
def test_a_cost_that_is_booked_after_its_call_counts_once(tmp_path, more, usd):
    with runlane.StepLogger(tmp_path / "a.jsonl") as log:
        with log.step("ask") as step:
            step.output = reply(more)
        log.event("spend", cost_usd=usd)

    total = runlane.load(tmp_path / "a.jsonl").stats().total
    assert (total.cost_usd, total.estimated_usd) == (usd, 0)


def test_an_advisor_with_no_price_leaves_its_call_unpriced(provider):
    provider.next.append(sent({"iterations": [ADVISOR | {"model": "homemade"}]}))
    with runlane.capture("a", max_usd=100):
        chat.post("Hi", model="claude-opus-5")
        chat.post("Again")

    total = runlane.load("a").stats().total
    assert (total.estimated_usd, total.unpriced_calls) == (0, 1)
    assert "an advisor that has no price" in rows("a", "budget_denied")[0]["error"]


@PRICED
@pytest.mark.parametrize("is_streamed", [False, True])
def test_a_reply_with_side_calls_is_priced_under_run_and_free_in_a_replay(provider, more, usd, is_streamed):
    provider.next.append(sent(more, is_streamed))
    with runlane.capture("a"):
        said = chat.post("Hi", model="claude-opus-5").text
    with runlane.capture("b", replay="a", max_usd=0):
        assert chat.post("Hi", model="claude-opus-5").text == said

    recorded, replayed = (runlane.load(folder).stats().total for folder in "ab")
    assert (recorded.estimated_usd, replayed.estimated_usd, replayed.cost_usd) == (pytest.approx(usd), 0, 0)
    assert (replayed.unpriced_calls, runlane.diff("a", "b", outputs=True).same) == (0, True)


def address(provider):
    return f"http://127.0.0.1:{provider.server_port}"


def named_events(events):
    return stream([f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode() for event in events])


def assert_priced_alike(ask, usd):
    """Whether the call is captured, or a step logs what it returns."""
    with runlane.capture("captured"):
        ask()
    with runlane.StepLogger("logged.jsonl") as log, log.step("ask") as step:
        step.output = ask()

    estimates = [runlane.load(path).stats().total.estimated_usd for path in ("captured", "logged.jsonl")]
    assert estimates == pytest.approx([usd, usd])


def openai_reply(tier, is_streamed):
    used = {"prompt_tokens": 100_000, "completion_tokens": 10_000, "prompt_tokens_details": {"cached_tokens": 80_000}}
    about = {"id": "chatcmpl-" + "1" * 24, "model": "gpt-5", "created": 1, "service_tier": tier}
    said, ended = {"role": "assistant", "content": "Done."}, {"index": 0, "finish_reason": "stop"}
    if not is_streamed:
        return Response([json.dumps(about | {"choices": [ended | {"message": said}], "usage": used}).encode()])
    chunks = [about | {"choices": [ended | {"delta": said}]}, about | {"choices": [], "usage": used}]
    return stream([*(f"data: {json.dumps(chunk)}\n\n".encode() for chunk in chunks), b"data: [DONE]\n\n"])


# GPT-5 lists 1.25, 0.125 and 10 USD for a million fresh, cached and written tokens.
@pytest.mark.parametrize(("tier", "usd"), [("default", 0.135), ("flex", 0.0675), ("priority", 0.27), ("fast", 0.27)])
@pytest.mark.parametrize("is_streamed", [False, True])
def test_a_service_tier_sets_the_price_of_a_captured_call_and_of_langchains_reply(provider, tier, usd, is_streamed):
    model = pytest.importorskip("langchain_openai").ChatOpenAI(
        model="gpt-5", api_key="dummy", base_url=f"{address(provider)}/v1", stream_usage=True
    )

    def ask():
        provider.next.append(openai_reply(tier, is_streamed))
        return list(model.stream("Hi")) if is_streamed else model.invoke("Hi")

    assert_priced_alike(ask, usd)
    for path in ("captured", "logged.jsonl"):
        total = runlane.load(path).stats().total
        assert (total.input_tokens, total.cache_read_tokens) == (20_000, 80_000), path


ONE_HOUR = {"ephemeral_5m_input_tokens": 0, "ephemeral_1h_input_tokens": 100_000}


@pytest.mark.parametrize(
    ("more", "usd"),
    [
        ({"cache_creation_input_tokens": 100_000, "cache_creation": ONE_HOUR}, 1.75),
        ({"iterations": [{"type": "message", **COUNTS}, {"type": "compaction", **COUNTS}, ADVISOR]}, 1.65),
    ],
)
@pytest.mark.filterwarnings("ignore:.*ReadOnly")
def test_litellms_reply_is_priced_as_anthropics_own(provider, monkeypatch, more, usd):
    monkeypatch.setenv("LITELLM_LOCAL_MODEL_COST_MAP", "True")
    monkeypatch.setenv("LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS", "True")
    litellm, said = pytest.importorskip("litellm"), [{"role": "user", "content": "Hi"}]
    provider.next += [sent(more)] * 2

    assert_priced_alike(
        lambda: litellm.completion("anthropic/claude-opus-5", said, api_base=address(provider), api_key="dummy"), usd
    )


def test_a_stream_that_another_model_takes_over_is_priced_as_that_models(provider):
    client = pytest.importorskip("anthropic").Anthropic(base_url=address(provider), api_key="dummy")
    handover = {"type": "fallback", "from": {"model": "claude-haiku-4-5"}, "to": {"model": "claude-opus-5"}}
    events = [
        {"type": "message_start", "message": reply({}) | {"model": "claude-haiku-4-5", "content": []}},
        {"type": "content_block_start", "index": 0, "content_block": handover},
        {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": COUNTS},
        {"type": "message_stop"},
    ]
    provider.next += [named_events(events)] * 2
    asked = {"model": "claude-haiku-4-5", "max_tokens": 9, "messages": [{"role": "user", "content": "Hi"}]}

    assert_priced_alike(lambda: list(client.beta.messages.create(**asked, stream=True)), 0.75)


@pytest.mark.parametrize(
    ("stated", "share"),
    [
        ({"serviceTier": "unspecified", "trafficType": "ON_DEMAND"}, 1),
        ({"serviceTier": "flex"}, 0.5),
        ({"trafficType": "ON_DEMAND_PRIORITY"}, 1.8),
    ],
)
def test_geminis_service_tier_sets_the_price(provider, stated, share):
    client = pytest.importorskip("google.genai").Client(api_key="dummy", http_options={"base_url": address(provider)})
    said = {"content": {"role": "model", "parts": [{"text": "Done."}]}, "finishReason": "STOP"}
    used = {"promptTokenCount": 10_000, "candidatesTokenCount": 1000} | stated
    body = {"modelVersion": "gemini-4-argon", "candidates": [said], "usageMetadata": used}
    provider.next += [Response([json.dumps(body).encode()])] * 2
    standard = runlane.from_rows([{"model": "gemini-4-argon", "input_tokens": 10_000, "output_tokens": 1000}])

    assert_priced_alike(
        lambda: client.models.generate_content(model="gemini-4-argon", contents="Hi"),
        share * standard.stats().total.estimated_usd,
    )


def test_a_responses_stream_that_was_read_is_priced(provider):
    client = pytest.importorskip("openai").OpenAI(base_url=f"{address(provider)}/v1", api_key="dummy")
    begun = {"object": "response", "id": "resp_" + "1" * 24, "model": "gpt-5", "output": []}
    ended = begun | {"status": "completed", "usage": COUNTS}
    events = [{"type": "response.created", "response": begun}, {"type": "response.completed", "response": ended}]
    provider.next += [named_events(events)] * 2

    def ask():
        with client.responses.stream(model="gpt-5", input="Hi") as helper:
            return helper.until_done()

    assert_priced_alike(ask, 0.225)
