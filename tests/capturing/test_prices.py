"""A budget, a guard, the recorder and the readers give one reply one price."""

import json

import pytest
from capturing import chat
from capturing.logs import rows
from capturing.provider import Response, stream

import runlane

COUNTS = {"input_tokens": 100_000, "output_tokens": 10_000}
ADVISOR = {"type": "advisor_message", "model": "claude-haiku-4-5", **COUNTS}
# Opus lists 5 and 25 USD for a million tokens, twice that when fast, and Haiku 1 and 5.
PRICED = pytest.mark.parametrize(
    ("more", "usd"),
    [
        ({}, 0.75),
        ({"speed": "fast"}, 1.5),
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


def openai_reply(tier, is_streamed):
    used = {"prompt_tokens": 100_000, "completion_tokens": 10_000, "prompt_tokens_details": {"cached_tokens": 80_000}}
    about = {"id": "chatcmpl-" + "1" * 24, "model": "gpt-5", "created": 1, "service_tier": tier}
    said, ended = {"role": "assistant", "content": "Done."}, {"index": 0, "finish_reason": "stop"}
    if not is_streamed:
        return Response([json.dumps(about | {"choices": [ended | {"message": said}], "usage": used}).encode()])
    chunks = [about | {"choices": [ended | {"delta": said}]}, about | {"choices": [], "usage": used}]
    return stream([*(f"data: {json.dumps(chunk)}\n\n".encode() for chunk in chunks), b"data: [DONE]\n\n"])


# GPT-5 lists 1.25, 0.125 and 10 USD for a million fresh, cached and written tokens.
@pytest.mark.parametrize(("tier", "usd"), [("default", 0.135), ("flex", 0.0675), ("priority", 0.27)])
@pytest.mark.parametrize("is_streamed", [False, True])
def test_a_service_tier_sets_the_price_of_a_captured_call_and_of_langchains_reply(provider, tier, usd, is_streamed):
    model = pytest.importorskip("langchain_openai").ChatOpenAI(
        model="gpt-5", api_key="dummy", base_url=provider.url.removesuffix("/chat/completions"), stream_usage=True
    )

    def ask():
        provider.next.append(openai_reply(tier, is_streamed))
        return list(model.stream("Hi")) if is_streamed else model.invoke("Hi")

    with runlane.capture("captured"):
        ask()
    with runlane.StepLogger("logged.jsonl") as log, log.step("ask") as step:
        step.output = ask()

    for path in ("captured", "logged.jsonl"):
        total = runlane.load(path).stats().total
        assert (total.input_tokens, total.cache_read_tokens) == (20_000, 80_000), path
        assert total.estimated_usd == pytest.approx(usd), path
