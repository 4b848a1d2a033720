"""Steps around the real SDKs, against a scripted server that knows what it billed."""

import json
from decimal import Decimal
from itertools import chain
from pathlib import Path

import pytest

import runlane
from runlane.model.errors import RunlaneWarning

HI = [{"role": "user", "content": "Hi"}]
GPT = {"model": "gpt-4o", "messages": HI}
CLAUDE = {"model": "claude-sonnet-4-5", "messages": HI, "max_tokens": 200}
METERED = {"stream_options": {"include_usage": True}}


@pytest.fixture
def log(tmp_path):
    with runlane.StepLogger(tmp_path / "run.jsonl") as log:
        yield log


def rows(*logs):
    return {event.name: event for event in runlane.load([log.path for log in logs], quiet=True)}


def assert_as_billed(model, *logs):
    total, truth = runlane.load([log.path for log in logs], quiet=True).stats().total, model.truth()
    counted = total.input_tokens, total.cache_read_tokens, total.cache_write_tokens, total.output_tokens
    assert counted == (truth["input"], truth["cache_read"], truth["cache_write"], truth["output"])
    assert total.estimated_usd > 0 == total.unpriced_calls
    return total


def consumed(manager):
    with manager as stream:
        list(stream)
    return stream


def yielded(model):
    yield from model.openai().chat.completions.create(**GPT, **METERED, stream=True)


CALLS = {
    "chat": lambda model: model.openai().chat.completions.create(**GPT),
    "chat as a dict": lambda model: model.openai().chat.completions.create(**GPT).model_dump(),
    "chat, raw": lambda model: model.openai().chat.completions.with_raw_response.create(**GPT),
    "responses, raw": lambda model: model.openai().responses.with_raw_response.create(model="gpt-4o", input="Hi"),
    "anthropic, raw": lambda model: model.anthropic().messages.with_raw_response.create(**CLAUDE),
    "chunks": lambda model: list(model.openai().chat.completions.create(**GPT, **METERED, stream=True)),
    "chat helper": lambda model: consumed(model.openai().chat.completions.stream(**GPT, **METERED)),
    "responses": lambda model: model.openai().responses.create(model="gpt-4o", input="Hi"),
    "anthropic": lambda model: model.anthropic().messages.create(**CLAUDE),
    "events": lambda model: list(model.anthropic().messages.create(**CLAUDE, stream=True)),
    "anthropic helper": lambda model: consumed(model.anthropic().messages.stream(**CLAUDE)),
}


@pytest.mark.parametrize("decorated", [True, False])
@pytest.mark.parametrize("name", CALLS)
def test_a_step_that_gives_a_reply_is_a_priced_model_call(log, scripted_model, name, decorated):
    with log.step("agent"):
        if decorated:
            log.step("chat", ignore_args="model")(CALLS[name])(scripted_model)
        else:
            with log.step("chat") as step:
                step.output = CALLS[name](scripted_model)

    assert assert_as_billed(scripted_model, log).calls == 1
    chat, agent = rows(log)["chat"], rows(log)["agent"]
    assert (chat.kind, chat.tool, chat["finish_reason"], agent.tool) == ("model_call", None, "tool_calls", None)


@pytest.mark.parametrize("most_yields", [10_000, 1])
def test_a_stream_that_a_step_yields_is_priced_however_long(log, scripted_model, monkeypatch, most_yields):
    monkeypatch.setattr("runlane.record.decorator.MAX_YIELDS", most_yields)

    list(log.step("chat", ignore_args="model")(yielded)(scripted_model))

    assert_as_billed(scripted_model, log)


@pytest.mark.parametrize(("take", "advice"), [(list, "include_usage"), (lambda stream: stream, "yield the chunks")])
def test_a_stream_without_usage_is_unpriced_and_says_what_to_do(log, scripted_model, take, advice):
    client = scripted_model.openai()
    with pytest.warns(RunlaneWarning, match=advice), log.step("chat") as step:
        step.output = take(client.chat.completions.create(**GPT, stream=True))

    assert rows(log)["chat"].unpriced


def test_what_the_program_sets_stands(log, scripted_model):
    with log.step("chat", model="mine", input_tokens=1, output_tokens=2) as step:
        step.output = CALLS["chat"](scripted_model)

    chat = rows(log)["chat"]
    assert (chat.model, chat.input_tokens, chat.output_tokens, chat.cache_read_tokens) == ("mine", 1, 2, None)


def test_a_reply_counts_once_through_every_step_that_holds_it(log, scripted_model):
    chat = log.step("chat")(lambda: CALLS["chat"](scripted_model))
    with log.step("agent", model="gpt-4o") as agent:
        first = log.step("retry")(lambda: chat())()
        log.step("check")(lambda reply: reply)(first)
        with log.step("turn") as step:
            step.model, step.usage = "gpt-4o", chat().usage
        agent.input_tokens, agent.output_tokens = 20_000, 400

    assert assert_as_billed(scripted_model, log).calls == 2


def test_a_mock_that_gives_every_reply_one_id_is_counted_each_time(log):
    usage = {"prompt_tokens": 5, "completion_tokens": 1}
    reply = {"id": "chatcmpl-1", "model": "gpt-4o", "choices": [{"message": {"role": "assistant"}}], "usage": usage}
    chat = log.step("chat")(lambda: reply)
    for _ in range(3):
        log.step("retry")(lambda: chat())()

    assert runlane.load(log.path).stats().total.input_tokens == 15


@pytest.mark.parametrize("by_hand", [False, True])
@pytest.mark.parametrize("same_file", [True, False])
def test_a_step_around_an_instrumented_call_counts_once(log, scripted_model, tmp_path, same_file, by_hand):
    instrumentor = pytest.importorskip("openinference.instrumentation.openai").OpenAIInstrumentor()
    from opentelemetry.sdk.trace import TracerProvider

    from runlane.integrations.otel import RunlaneSpanProcessor

    spans = log if same_file else runlane.StepLogger(tmp_path / "spans.jsonl")
    provider = TracerProvider()
    provider.add_span_processor(RunlaneSpanProcessor(spans))
    instrumentor.instrument(tracer_provider=provider)
    try:
        for _ in range(2):
            with log.step("chat") as step:
                reply = CALLS["chat"](scripted_model)
                vars(step).update({"model": reply.model, "usage": reply.usage} if by_hand else {"output": reply})
    finally:
        instrumentor.uninstrument()
    spans.close()

    assert assert_as_billed(scripted_model, *{log, spans}).calls == 2
    assert_as_billed(scripted_model, log)


def test_a_tool_that_asks_a_model_is_still_a_tool(log, scripted_model):
    chat = log.step("chat")(lambda: CALLS["chat"](scripted_model))
    chat()  # the reply asks for `search`
    log.step("search")(lambda: chat())()

    assert rows(log)["search"].tool == "search"
    assert_as_billed(scripted_model, log)


def test_a_request_that_the_provider_refuses_is_a_failed_model_call_that_cost_nothing(log, scripted_model):
    create = log.step("chat")(lambda **kwargs: scripted_model.openai("storm").chat.completions.create(**kwargs))
    with pytest.raises(pytest.importorskip("openai").RateLimitError):
        create(**GPT)

    chat = rows(log)["chat"]
    assert (chat.kind, chat.model, chat.status, bool(chat.unpriced)) == ("model_call", "gpt-4o", "error", False)


@pytest.mark.parametrize(
    "flagged", [{"error": "503"}, json.dumps({"error": "503"}), {"isError": True, "content": "503"}]
)
def test_a_result_that_flags_itself_has_failed_and_is_not_reused(tmp_path, flagged):
    results = [flagged, "done"]
    for expected in (flagged, "done", "done"):
        with runlane.StepLogger(tmp_path / "run.jsonl", resume=True) as log:
            assert log.step("refund", ignore_args="results")(lambda order: results.pop(0))(977) == expected

    assert [event.error for event in runlane.load(log.path)] == ["503", None, None]


def test_a_measurement_or_the_program_s_word_is_no_flag(log):
    with log.step("fit") as step:
        step.output = {"error": 0.03}
    with log.step("last_error") as step:
        step.output, step.error = {"error": "503"}, False

    assert rows(log)["fit"].status == rows(log)["last_error"].status == "ok"


@pytest.mark.parametrize("by_hand", [False, True])
def test_a_guard_counts_the_price_of_tokens(log, scripted_model, by_hand):
    guard = runlane.Guard(log, max_usd=0.05)
    with pytest.raises(runlane.Denied, match="past the budget"):
        for _ in range(10):
            with guard.call("chat") as step:
                reply = CALLS["chat"](scripted_model)
                vars(step).update({"model": reply.model, "usage": reply.usage} if by_hand else {"output": reply})

    assert (guard.calls, guard.spent_usd) == (2, Decimal("0.054"))
    assert assert_as_billed(scripted_model, log).estimated_usd == 0.054
    assert (rows(log)["chat"].kind, rows(log)["chat"].tool) == ("model_call", None)


def test_a_guard_refuses_a_budget_that_it_cannot_price_until_it_is_given_prices(tmp_path):
    def spend(prices):
        with runlane.StepLogger(tmp_path / "run.jsonl") as log:
            guard = runlane.Guard(log, max_usd=5, prices=prices)
            for _ in range(2):
                with guard.call("chat", model="shop-7b") as step:
                    step.input_tokens, step.output_tokens = 1_000_000, 0
            return guard.spent_usd

    with pytest.raises(runlane.Denied, match="cannot be kept, as shop-7b has no price; pass prices="):
        spend(None)
    assert spend({"shop-7b": {"input": 2, "output": 3}}) == 4


PRICE = 0.027  # of the first reply of gpt-4o


def on_parent(log, chat):
    with log.step("turn") as step:
        chat()
        step.cost_usd = PRICE


def on_parent_at_own_rates(log, chat):
    with log.step("turn", model="gpt-4o") as step:
        step.usage, step.cost_usd = chat().usage, 0.001


def on_guarded_parent(log, chat):
    with runlane.Guard(log).call("llm", usd=0.05) as step:
        chat()
        step.cost_usd = PRICE


def on_later_event(log, chat):
    chat()
    log.event("spend", cost_usd=PRICE)


def on_child(log, chat):
    with log.step("ask") as step:
        log.event("spend", cost_usd=PRICE)
        step.output = chat.__wrapped__()


@pytest.mark.parametrize("program", [on_parent, on_parent_at_own_rates, on_guarded_parent, on_later_event, on_child])
def test_a_cost_that_another_row_states_takes_the_place_of_the_estimate(log, scripted_model, program):
    guard = runlane.Guard(log, max_usd=1)
    for _ in range(2):
        program(log, log.step("chat")(lambda: CALLS["chat"](scripted_model)))

    total, cost = runlane.load(log.path).stats().total, 0.002 if program is on_parent_at_own_rates else 2 * PRICE
    assert (total.cost_usd, total.estimated_usd, total.unpriced_calls, total.output_tokens) == (cost, 0, 0, 400)
    assert float(guard.spent_usd) == runlane.summarize_log(log.path).total_cost_usd == cost


@pytest.mark.parametrize(("name", "fee"), [("search", 0.05), ("research", 0.002)])
def test_a_fee_of_its_own_adds_to_the_model_calls_in_a_step(log, scripted_model, name, fee):
    chat = log.step("chat")(lambda: CALLS["chat"](scripted_model))  # its reply asks for `search`
    with log.step(name, cost_usd=fee):
        chat()

    assert assert_as_billed(scripted_model, log).cost_usd == fee


@pytest.mark.parametrize("where", ["parent", "later step", "later event"])
@pytest.mark.parametrize("keys", [("input_tokens", "output_tokens"), ("output_tokens",)])
def test_tokens_that_the_program_logs_again_count_once(log, scripted_model, where, keys):
    with log.step("turn") as turn:
        reply = log.step("chat")(lambda: CALLS["anthropic"](scripted_model))()
        tokens = {key: getattr(reply.usage, key) for key in keys} | {"model": reply.model}
        if where == "parent":
            vars(turn).update(tokens)
    if where == "later step":
        log.begin("account", **tokens, started_at=5).end(ended_at=5)
    elif where == "later event":
        log.event("usage", **tokens)

    assert assert_as_billed(scripted_model, log).calls == 1


def test_another_call_with_the_same_tokens_counts_too(log, scripted_model):
    log.step("chat")(lambda: CALLS["chat"](scripted_model))()
    with log.step("by_hand", model="gpt-4o") as step:
        usage = CALLS["chat"](scripted_model).usage
        step.input_tokens, step.output_tokens = usage.prompt_tokens, usage.completion_tokens

    assert assert_as_billed(scripted_model, log).calls == 2
    assert (rows(log)["by_hand"].kind, rows(log)["by_hand"].tool) == ("model_call", None)


@pytest.mark.parametrize("name", ["chat", "chunks", "responses", "anthropic", "events"])
@pytest.mark.parametrize("first_is_a_step", [False, True])
def test_a_step_that_gives_several_replies_counts_each_once(log, scripted_model, name, first_is_a_step):
    def ask():
        return CALLS[name](scripted_model)

    with log.step("votes") as step:
        results = [(log.step(ask) if first_is_a_step else ask)(), ask(), ask()]
        step.output = list(chain(*results)) if isinstance(results[0], list) else ["verdict", *results]

    assert_as_billed(scripted_model, log)


def test_replies_of_several_models_in_one_step_have_no_price(log, scripted_model):
    with log.step("votes") as step:
        step.output = [CALLS[name](scripted_model) for name in ("chat", "anthropic")]

    assert (rows(log)["votes"].unpriced, rows(log)["votes"].output_tokens) == (True, 400)


def test_replies_at_several_speeds_in_one_step_have_no_price(log):
    def reply(id, **usage):
        said = {"type": "message", "role": "assistant", "content": [{"type": "text", "text": "yes"}]}
        return said | {"id": id, "model": "claude-opus-4-6", "usage": {"input_tokens": 9, "output_tokens": 1, **usage}}

    for name, speed in (("alike", "standard"), ("mixed", "fast")):
        with log.step(name) as step:
            step.output = [reply(f"msg_{name}1", speed=speed), reply(f"msg_{name}2")]

    assert [bool(rows(log)[name].unpriced) for name in ("alike", "mixed")] == [False, True]


def test_an_open_step_around_a_model_call_is_no_tool(log, scripted_model):
    with log.step("agent"), log.step("turn"):
        log.step("chat")(lambda: CALLS["chat"](scripted_model))()
        with log.step("refund"):
            assert {event.tool for event in rows(log).values()} == {None, "refund"}


@pytest.mark.parametrize("error", [None, 0, "", "None", [0.1, 0.2], {"train": 0.1, "test": 0.2}])
def test_an_empty_error_or_a_list_of_measurements_is_no_flag(log, error):
    log.step("fit")(lambda: {"error": error})()

    assert rows(log)["fit"].status == "ok"


def test_a_response_counts_once_however_late_in_large_logs(tmp_path, write_log, monkeypatch):
    monkeypatch.setattr("runlane.engine.open.inputs.Inputs.is_large", True)

    def log_of(name):
        step = {"name": "step", "started_at": 1_780_000_000.0, "duration_ms": 1000.0, "run_id": name}
        call = {"model": "gpt-4o", "response_id": "chatcmpl-" + "7" * 24, "input_tokens": 9, "output_tokens": 2}
        steps = [step | {"span_id": f"{name}{number}", "note": "x" * 1000} for number in range(400)]
        return write_log(f"{name}.jsonl", [*steps, step | call | {"span_id": name}])

    assert runlane.load([log_of("a"), log_of("b")]).stats().total.input_tokens == 9


@pytest.mark.parametrize("part", ["content", "reasoning_content"])
@pytest.mark.parametrize("recorded", [True, False])
def test_a_secret_that_a_stream_cuts_into_chunks_is_masked(log, cli, write_log, part, recorded):
    key = "sk-ant-api03-" + "aB3xQ9zK" * 10
    deltas = [{part: key[at : at + 6]} for at in range(0, len(key), 6)]
    chunks = [{"model": "gpt-4o", "choices": [{"delta": delta}]} for delta in deltas]
    chunks.append({"choices": [], "usage": {"prompt_tokens": 9, "completion_tokens": 2}})
    if recorded:
        assert list(log.step("chat")(lambda: (yield from chunks))()) == chunks
        path = log.path
        assert rows(log)["chat"].input_tokens == 9
        assert key[18:24] not in Path(path).read_text()
    else:
        path = write_log("a.jsonl", [{"ts": 1_780_000_000, "kind": "model_call", "model": "m", "output": chunks}])

    for shared in (cli("snapshot", path, "--outputs"), cli("export", path, "--to", "otlp")):
        assert "[masked]" in shared.stdout and key[:30] not in shared.stdout


@pytest.mark.parametrize("form", ["yielded words", "yielded events", "whole text"])
def test_a_secret_that_a_stream_of_text_cuts_into_pieces_is_masked(log, form):
    key = "sk-ant-api03-" + "aB3xQ9zK" * 10
    words = ["Use ", *(key[at : at + 6] for at in range(0, len(key), 6)), " for that."]
    events = [f'data: {{"choices": [{{"delta": {{"content": "{word}"}}}}]}}\n\n' for word in words]
    if form == "whole text":
        log.step("chat")(lambda: "".join(events))()
    else:
        list(log.step("chat")(lambda: (yield from words if form == "yielded words" else events))())
    list(log.step("plain")(lambda: (yield from ("Hello", None, " there")))())

    text = Path(log.path).read_text()
    assert key[18:24] not in text and "Use [masked] for that." in text
    assert rows(log)["plain"].output == ["Hello", None, " there"]


def test_the_arguments_that_a_decorated_sdk_method_was_not_given_are_no_part_of_its_request(log, scripted_model):
    log.step(scripted_model.openai().responses.create)(model="gpt-4o", input="Hi")

    trace = runlane.load(log.path)
    assert [(each["role"], each["text"]) for each in trace.chat(at=1).data()["messages"]] == [("user", "Hi")]
    assert trace.chat(at=1).data()["is_exact"]


def as_event(log, **fields):
    log.event("usage", **fields)


def as_step(log, **fields):
    log.begin("account", **fields, parent_span_id=log.current.span_id, started_at=5).end(ended_at=5)


def as_nested_event(log, **fields):
    with log.step("account"):
        log.event("model_call", **fields)


def as_two_events(log, output_tokens, **fields):
    log.event("sent", **fields)
    log.event("received", output_tokens=output_tokens)


@pytest.mark.parametrize("account", [as_event, as_step, as_nested_event, as_two_events])
@pytest.mark.parametrize("more", [{}, {"model": "gpt-4o"}, {"cost_usd": 0.5}, {"model": "gpt-4o", "cost_usd": 0.5}])
def test_a_call_that_logs_its_own_usage_counts_once_and_is_in_the_chat(log, scripted_model, account, more):
    guard = runlane.Guard(log, max_usd=5)

    @log.step
    def chat(messages):
        reply = scripted_model.openai().chat.completions.create(model="gpt-4o", messages=messages)
        account(log, input_tokens=reply.usage.prompt_tokens, output_tokens=reply.usage.completion_tokens, **more)
        return reply

    with log.step("agent"):
        chat([{"role": "user", "content": "First question"}])
        chat([{"role": "user", "content": "Second question"}])

    trace, truth = runlane.load(log.path), scripted_model.truth()
    total, cost = trace.stats().total, more.get("cost_usd", PRICE)
    counted = total.input_tokens, total.cache_read_tokens, total.output_tokens, total.unpriced_calls
    assert counted == (truth["input"], truth["cache_read"], truth["output"], 0)
    assert total.cost_usd + total.estimated_usd == pytest.approx(2 * cost) == float(guard.spent_usd)
    assert [event.name for event in trace if event.model or event.kind == "model_call"] == ["chat", "chat"]
    shown = str(trace.chat())
    assert ("First question" in shown, "Second question" in shown, "#3" in shown) == (True, True, False)


@pytest.mark.parametrize("model", [None, "gpt-4o"])
@pytest.mark.parametrize("returned", [slice(1, 2), slice(0, 2)])
def test_usage_of_other_calls_inside_a_call_still_counts(log, scripted_model, model, returned):
    with log.step("best") as step:
        replies = [CALLS["chat"](scripted_model) for _ in range(2)]
        for reply in replies:
            log.event("usage", model=model, usage=reply.usage)
        step.output = replies[returned]

    assert_as_billed(scripted_model, log)


@pytest.mark.parametrize("name", ["chat, raw", "anthropic, raw"])
def test_a_raw_response_is_left_as_it_was_and_never_comes_back_as_its_body(tmp_path, scripted_model, name):
    pytest.importorskip("anthropic" if "anthropic" in name else "openai")

    def job(log):
        return log.step("chat", ignore_args="model")(lambda model: CALLS[name](model))(scripted_model)

    with pytest.warns(RunlaneWarning, match="cannot rebuild"), runlane.StepLogger(tmp_path / "a", resume=True) as log:
        raw = job(log)

    assert rows(log)["chat"]["response_id"] == raw.parse().id
    with pytest.raises(runlane.ResumeError), runlane.StepLogger(log.path, resume=True) as again:
        job(again)


@pytest.mark.parametrize("sdk", ["openai", "anthropic"])
def test_a_raw_stream_is_unpriced_and_left_unread(log, scripted_model, sdk):
    client, request = getattr(scripted_model, sdk)(), GPT if sdk == "openai" else CLAUDE
    api = client.chat.completions if sdk == "openai" else client.messages
    with pytest.warns(RunlaneWarning, match="yield the chunks"):
        raw = log.step("chat")(lambda: api.with_raw_response.create(**request, stream=True))()

    assert (rows(log)["chat"].model, rows(log)["chat"].unpriced) == (request["model"], True)
    assert len(list(raw.parse())) > 1
