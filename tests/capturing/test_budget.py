import subprocess
import sys
import threading
from contextlib import ExitStack, suppress
from pathlib import Path

import httpx
import pytest
from capturing import chat
from capturing.logs import rows, summary, totals
from capturing.provider import DROP, USD, events, refusal, stream

import runlane


@pytest.mark.parametrize(
    ("limit", "sent"), [({"max_usd": 0.05}, 2), ({"max_usd": 0.054}, 2), ({"max_usd": 0}, 0), ({"max_calls": 3}, 3)]
)
def test_nothing_is_sent_past_a_limit(provider, limit, sent):
    with runlane.capture("a", **limit):
        responses = [chat.post(f"Question {number}") for number in range(5)]

    assert [response.status_code for response in responses] == [200] * sent + [400] * (5 - sent)
    assert (len(provider.requests), responses[-1].headers["x-should-retry"]) == (sent, "false")
    assert [row["status"] for row in rows("a", "budget_denied")] == ["denied"] * (5 - sent)


def test_a_model_with_no_price_is_refused_until_it_is_given_one(provider):
    with runlane.capture("a", max_usd=1), pytest.raises(RuntimeError, match="homemade has no price"):
        chat.ask("Hi", model="homemade")
    with runlane.capture("b", max_usd=1, prices={"homemade": {"input": 1, "output": 1}}):
        chat.ask("Hi", model="homemade")

    assert len(provider.requests) == 1


def test_a_reply_that_states_no_tokens_ends_the_spending_and_a_refusal_does_not(provider):
    provider.next = [refusal(), stream(events("Hello", usage=None))]

    with runlane.capture("a", max_usd=1):
        responses = [chat.post("Hi") for _ in range(3)]

    assert [response.status_code for response in responses] == [429, 200, 400]
    assert "include_usage" in responses[-1].text


def test_a_stream_that_is_read_and_never_closed_is_charged_before_the_next_request(provider):
    provider.next = [stream([b"".join(events("Hello"))])]

    with runlane.capture("a", max_usd=0.01):
        http = chat.client()
        response = http.send(http.build_request("POST", provider.url, json=chat.body("Hi")), stream=True)
        next(chunks := response.iter_raw())
        assert chat.post("More").status_code == 400
    chunks.close()


def test_the_limit_holds_across_processes_even_those_given_a_bare_environment(provider):
    bare = {"URL": provider.url, "PYTHONPATH": str(Path(__file__).parent)}

    with runlane.capture("a", max_usd=0.05):
        chat.ask("Hi")
        for environment in (None, bare):
            subprocess.run([sys.executable, "-c", "import chat; chat.post('Hi')"], env=environment, check=True)

    assert (len(provider.requests), len(rows("a", "budget_denied")), len(summary("a").run.lanes)) == (2, 1, 4)


def test_under_a_limit_a_fault_in_runlane_sends_nothing(provider, monkeypatch):
    monkeypatch.setattr("runlane.record.locks.lock_patiently", lambda fd: False)

    with pytest.warns(match="had to be refused"), runlane.capture("a", max_calls=5):
        assert chat.post("Hi").status_code == 400

    assert provider.requests == []


@pytest.mark.parametrize("limit", [{"max_usd": float("nan")}, {"max_usd": -1}, {"max_usd": "2"}, {"max_calls": 1.5}])
def test_a_limit_that_is_none_is_an_error(provider, limit):
    with pytest.raises(runlane.RunlaneError, match="must be"), runlane.capture("a", **limit):
        pass


def stated_on_its_step(log):
    with log.step("ask") as step:
        chat.ask("Hi")
        step.cost_usd = 0.03


def stated_beside_the_reply(log):
    with log.step("ask") as step:
        step.output, step.cost_usd = chat.post("Hi").json(), 0.03


def stated_beside_the_tokens(log):
    with log.step("ask", model="gpt-4o", input_tokens=10_000, output_tokens=200, cost_usd=0.03):
        chat.ask("Hi")


def stated_around_the_reply(log):
    with log.step("turn", cost_usd=0.03), log.step("ask") as step:
        step.output = chat.post("Hi").json()


def stated_further_out(log):
    with log.step("turn") as step:
        with log.step("ask"):
            chat.ask("Hi")
        step.cost_usd = 0.03


def reserved_by_a_guard(log):
    guard = runlane.Guard(log, max_usd=1)
    with guard.call("ask", usd=0.03):
        chat.ask("Hi")
    assert float(guard.spent_usd) == 0.03


@pytest.mark.parametrize(
    "program",
    [
        stated_on_its_step,
        stated_beside_the_reply,
        stated_beside_the_tokens,
        stated_around_the_reply,
        stated_further_out,
        reserved_by_a_guard,
    ],
)
def test_a_cost_that_the_program_states_for_a_call_counts_once_and_not_in_a_replay(provider, program):
    for folder, replay in (("a", None), ("b", "a")):
        with runlane.capture(folder, replay=replay), runlane.StepLogger(f"own-{folder}.jsonl") as log:
            program(log)

    spent = [(totals(folder)["cost_usd"], totals(folder)["estimated_usd"]) for folder in "ab"]
    assert (spent, totals("a")["input_tokens"]) == ([(0.03, 0), (0, 0)], 10_000)


def test_a_tools_own_fee_counts_beside_the_model_call_inside_it(provider):
    def refund(order):
        with log.step("refund") as step:
            step.cost_usd = 0.5
            return chat.ask("Is it allowed?")["content"]

    for folder, replay in (("a", None), ("b", "a")):
        with runlane.capture(folder, replay=replay), runlane.StepLogger(f"own-{folder}.jsonl") as log:
            chat.agent("Please refund it.", {"refund": refund})

    spent = [(totals(folder)["cost_usd"], totals(folder)["estimated_usd"]) for folder in "ab"]
    assert spent == [(0.5, pytest.approx(3 * USD)), (0.5, 0)]


@pytest.mark.parametrize(
    "program", [stated_on_its_step, stated_beside_the_tokens, stated_around_the_reply, stated_further_out]
)
def test_a_stated_cost_counts_for_the_call_that_is_sent_beside_one_that_is_replayed(provider, program):
    with runlane.capture("a"):
        chat.ask("Hi")
    with runlane.capture("b", replay="a", live=True), runlane.StepLogger("own.jsonl") as log:
        program(log), program(log)

    assert (totals("b")["cost_usd"], totals("b")["estimated_usd"]) == (0.03, 0)


@pytest.mark.parametrize(
    "inner", ["nothing", "a step", "a reply", "a reply further out", "counts", "counts further out", "tokens"]
)
def test_a_cost_that_is_stated_for_calls_of_which_some_are_replayed_gives_way_to_the_others_price(provider, inner):
    def ask(log, text):
        with ExitStack() as stack:
            by_hand = {"model": "gpt-4o", "input_tokens": 10_000, "output_tokens": 200} if "counts" in inner else {}
            step = stack.enter_context(log.step("ask", **by_hand)) if inner not in ("nothing", "tokens") else None
            if "further" in inner:
                stack.enter_context(log.step("send"))
            reply = chat.post(text).json()
            if "reply" in inner:
                step.output = reply

    tokens = {"model": "gpt-4o", "input_tokens": 30_000, "output_tokens": 600} if inner == "tokens" else {}
    for folder, how in (("a", {}), ("b", {"replay": "a", "live_from": 3})):
        with (
            runlane.capture(folder, **how),
            runlane.StepLogger(f"own-{folder}.jsonl") as log,
            log.step("turn", cost_usd=0.09, **tokens),
        ):
            [ask(log, text) for text in "xyz"]

    spent = [tuple(map(totals(folder).get, ("cost_usd", "estimated_usd", "output_tokens"))) for folder in "ab"]
    assert spent == [(0.09, 0, 600), (0, pytest.approx(USD), 600)]


def test_a_replayed_refusal_does_not_make_its_retry_free(provider):
    provider.next = [refusal()]
    for folder, how in (("a", {}), ("b", {"replay": "a", "live_from": 2})):
        with (
            runlane.capture(folder, **how),
            runlane.StepLogger(f"own-{folder}.jsonl") as log,
            log.step("ask", cost_usd=0.03),
        ):
            chat.post("Hi"), chat.post("Hi")

    assert (totals("b")["cost_usd"], totals("b")["estimated_usd"]) == (0.03, 0)


@pytest.mark.parametrize("way", ["timeout", "dropped", "cut", "gateway"])
def test_a_request_that_gets_no_whole_reply_is_charged_at_the_most_it_could_cost(provider, way):
    over = threading.Event()
    ways = {"timeout": over, "dropped": DROP, "cut": stream([events("Half")[0], DROP]), "gateway": refusal(504)}
    provider.next = [ways[way]] * 5

    with runlane.capture("a", max_usd=0.05), chat.client(timeout=0.2 if way == "timeout" else 30) as http:
        for _ in range(5):
            with suppress(httpx.TransportError):
                http.post(provider.url, json=chat.body("Hi", max_tokens=2000))  # 0.02 USD of output
    over.set()

    assert len(rows("a", "model_call")) == 3
    assert "is spent, with 0.060" in rows("a", "budget_denied")[0]["error"]


def test_a_request_that_never_left_is_not_charged(provider):
    def unreachable(request):
        raise httpx.ConnectError("refused")

    with runlane.capture("a", max_usd=0.01):
        with pytest.raises(httpx.ConnectError):
            chat.client(transport=httpx.MockTransport(unreachable)).post(provider.url, json=chat.body("Hi"))
        assert chat.post("Hi").is_success


def test_a_request_is_charged_if_its_process_dies_but_not_while_it_waits(provider):
    provider.next = [stream([b": wait\n\n", over := threading.Event()])]
    source = """import chat, os
with chat.client().stream("POST", os.environ["URL"], json=chat.body("Hi", max_tokens=9000)):
    input("sent\\n")"""

    with runlane.capture("a", max_usd=0.1):
        with subprocess.Popen([sys.executable, "-c", source], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:
            child.stdout.readline()
            before = [chat.post("Hi").status_code for _ in range(2)]
            child.kill()
        after = chat.post("Hi")
    over.set()

    assert (before, after.status_code, "with 0.090" in after.text) == ([200, 200], 400, True)


@pytest.mark.parametrize("model", [{"model": "gpt-4o"}, {}])
def test_a_step_that_adds_up_the_tokens_of_its_calls_counts_only_where_they_are_absent(provider, model):
    tokens = {"input_tokens": 20_000, "output_tokens": 400}
    with runlane.capture("a"), runlane.StepLogger("own.jsonl") as log, log.step("turn", **model, **tokens):
        chat.ask("Hi"), chat.ask("More")

    assert (totals("a")["output_tokens"], totals("own.jsonl")["output_tokens"]) == (400, 400)
    assert totals("a")["estimated_usd"] == pytest.approx(2 * USD)
