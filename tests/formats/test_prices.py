import pickle
import random
from datetime import datetime, timezone

import genai_prices
import pytest

import runlane
from runlane.messages.read import read_reply
from runlane.messages.rows import reply_fields
from runlane.model.errors import RunlaneError
from runlane.model.prices import Prices

MAY_2026 = 1_779_000_000 * 10**9


def test_estimates_agree_with_genai_prices_at_any_date_and_size():
    rng = random.Random(6)
    models = ["claude-sonnet-4-5", "claude-opus-4-6", "gpt-5", "o3", "gemini-2.5-pro", "deepseek-chat", "gpt-4"]
    for _ in range(1000):
        model, second = rng.choice(models), rng.randrange(1_735_000_000, 1_800_000_000)
        fresh, output, read, write = (rng.choice([0, 1, 100_000, rng.randrange(300_000)]) for _ in range(4))
        hour = rng.randint(0, write)
        usage = genai_prices.Usage(
            input_tokens=fresh + read + write,
            output_tokens=output,
            cache_read_tokens=read,
            cache_write_tokens=write,
            cache_write_1h_tokens=hour,
        )
        moment = datetime.fromtimestamp(second, timezone.utc)
        expected = genai_prices.calc_price(usage, model, genai_request_timestamp=moment).total_price

        estimate = Prices().estimate(model, second * 10**9, fresh, output, read, write, hour)

        assert estimate == pytest.approx(float(expected))


@pytest.mark.parametrize(
    "model",
    ["anthropic/claude-sonnet-4-5", "Claude-Sonnet-4-5-20250929", "openrouter/anthropic/claude-sonnet-4.5"],
)
def test_a_provider_prefix_or_a_date_does_not_hide_a_model(model):
    assert Prices().estimate(model, MAY_2026, 2000, 1000, 8000, 0) == pytest.approx(0.0234)


@pytest.mark.parametrize(
    "model", ["models/gemini-2.5-pro", "us.anthropic.claude-sonnet-4-5-20250929-v1:0", "nousresearch/hermes-4-70b"]
)
def test_hosted_names_are_priced(model):
    assert Prices().estimate(model, None, 1000, 1000, 0, 0) > 0


@pytest.mark.parametrize("model", ["hermes-3", "unknown", "claude-sonnet-4-59", "deepseek-r1:8b", "ollama/gpt-5", ""])
def test_an_unknown_or_local_model_is_unpriced_never_free(model):
    assert Prices().estimate(model, MAY_2026, 1000, 1000, 0, 0) is None


def test_own_prices_outrank_the_list_and_survive_pickling():
    prices = Prices({"gpt-5": {"input": 2, "output": 10, "cache_read": 0.5}})
    copy = pickle.loads(pickle.dumps(prices))

    assert (copy, hash(copy)) == (prices, hash(prices))
    assert copy != Prices()
    assert copy.estimate("gpt-5", None, 10**6, 10**6, 10**6, 10**6) == 2 + 10 + 0.5 + 2


@pytest.mark.parametrize(
    "own",
    [
        [1],
        {"m": 3},
        {"m": {"input": 1}},
        {"m": {"input": 1, "output": -1}},
        {"m": {"input": "1", "output": 1}},
        {"m": {"input": float("nan"), "output": 1}},
        {"m": {"input": 1, "output": 1, "cached": 1}},
    ],
)
def test_bad_own_prices_are_refused_with_a_hint(own):
    with pytest.raises(RunlaneError, match="hint"):
        Prices(own)


def test_a_recorded_reply_is_priced_at_the_service_tier_that_it_states():
    def tier(stated):
        choice = {"message": {"role": "assistant", "content": "hi"}, "finish_reason": "stop"}
        body = {"model": "gpt-5", "choices": [choice], "usage": {"prompt_tokens": 10**6}, "service_tier": stated}
        return {"ts": "2026-12-20T00:00:00Z", **reply_fields(read_reply(body))}

    assert [event.estimated_usd for event in runlane.from_rows([tier("default"), tier("priority")])] == [1.25, 2.5]
