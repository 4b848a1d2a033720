import asyncio
import gzip
import json
import os
import threading
import time
import urllib.request
import zlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import httpx
import pytest
from capturing import chat
from capturing.logs import on_disk, rows, summary, totals
from capturing.provider import DROP, USD, Response, completion, events, refusal, stream

import runlane

KEY = "Zq8vN3xT7mK2pL9wR4yB6cD1"


def test_a_call_has_its_tokens_and_a_tool_its_arguments_and_result(provider):
    with runlane.capture("a", tags={"version": 3}):
        assert chat.agent("Please refund it.", {"refund": lambda order: f"paid {order}"}) == "Answer 2."

    [root], [tool], calls = rows("a", "span"), rows("a", "tool_call"), rows("a", "model_call")
    assert (tool["tool"], tool["args"], tool["output"], tool["time_inferred"]) == (
        "refund",
        {"order": 977},
        "paid 977",
        True,
    )
    assert [(call["model"], call["input_tokens"], call["finish_reason"]) for call in calls] == [
        ("gpt-4o", 10_000, "tool_calls"),
        ("gpt-4o", 10_000, "stop"),
    ]
    assert {row["parent_span_id"] for row in (tool, *calls)} == {root["span_id"]}
    assert all(json.loads(line)["tags"] == {"version": "3"} for line in on_disk("a").splitlines())
    assert (summary("a").verdict, totals("a")["estimated_usd"]) == ("ok", pytest.approx(2 * USD))


def test_other_requests_and_those_after_the_block_pass_untouched(provider):
    with pytest.warns(runlane.RunlaneWarning, match="no model call was captured"), runlane.capture("a", max_calls=0):
        for path in ("/channels/7/messages", "/v1/orders"):
            url = provider.url.replace("/v1/chat/completions", path)
            assert chat.client().post(url, json={"text": "hello"}).is_success
    chat.ask("Hello")

    assert (len(provider.requests), rows("a", "model_call")) == (3, [])


def test_a_chunk_reaches_the_program_before_the_next_is_sent(provider):
    first, *rest = events("Hel", "lo")
    provider.next = [stream([first, seen := threading.Event(), *rest])]

    with runlane.capture("a"), chat.client(timeout=5).stream("POST", provider.url, json=chat.body("Hi")) as response:
        chunks = response.iter_raw()
        assert next(chunks) == first
        seen.set()
        assert b"".join(chunks) == b"".join(rest)

    assert rows("a", "model_call")[0]["output"]["message"]["text"] == "Hello"


@pytest.mark.parametrize(
    ("end", "error"), [([DROP], "RemoteProtocolError"), ([], "the stream ended before the reply did")]
)
def test_a_stream_that_is_cut_is_recorded_as_that(provider, end, error):
    provider.next = [stream([events("Half")[0], *end])]

    with runlane.capture("a"):
        try:
            chat.post("Hi")
        except httpx.RemoteProtocolError:
            assert end

    [call] = rows("a", "model_call")
    assert call["error"].startswith(error)
    assert call["output"]["message"]["text"] == "Half"


@pytest.mark.parametrize("closes", [True, False])
def test_a_stream_that_is_abandoned_is_recorded_as_that(provider, closes):
    first, *rest = events("Half", " of it")
    provider.next = [stream([first, over := threading.Event(), *rest])]

    with runlane.capture("a"):
        http = chat.client()
        response = http.send(http.build_request("POST", provider.url, json=chat.body("Hi")), stream=True)
        next(chunks := response.iter_raw())
        if closes:
            response.close()
    over.set()
    chunks.close()

    [call] = rows("a", "model_call")
    assert (call["status"], call["abandoned"], call["output"]["message"]["text"]) == ("cancelled", True, "Half")
    assert summary("a").verdict == "ok"


@pytest.mark.parametrize(("encoding", "pack"), [("gzip", gzip.compress), ("deflate", zlib.compress)])
def test_a_compressed_reply_is_read_and_replayed(provider, encoding, pack):
    packed = pack(plain := b"".join(events("Grüß", " dich")))
    provider.next = [stream([packed[:40], packed[40:]], ("content-encoding", encoding))]

    with runlane.capture("a"):
        assert chat.post("Hi").content == plain
    with runlane.capture("b", replay="a"):
        assert chat.post("Hi").content == plain

    assert (totals("a")["output_tokens"], len(provider.requests)) == (200, 1)


def test_threads_and_tasks_each_keep_their_own_conversation(provider):
    async def ask_twice(http, number):
        messages = [{"role": "user", "content": f"refund {number}"}]
        said = (await http.post(provider.url, json=chat.body(messages))).json()["choices"][0]["message"]
        result = {"role": "tool", "tool_call_id": said["tool_calls"][0]["id"], "content": f"paid {number}"}
        await http.post(provider.url, json=chat.body([*messages, said, result]))

    async def tasks():
        async with httpx.AsyncClient(verify=False) as http:
            await asyncio.gather(*(ask_twice(http, number) for number in range(4)))

    with runlane.capture("a"), ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: chat.agent(f"refund {n}", {"refund": lambda order: f"paid {n}"}), range(4, 8)))
        asyncio.run(tasks())

    calls = {call["span_id"]: call["args"] for call in rows("a", "model_call")}
    pairs = [(calls[args["continues"]], args) for args in calls.values() if "continues" in args]
    said = sorted(tuple(args["messages"][0]["content"] for args in pair) for pair in pairs)
    assert said == [(f"refund {n}", f"paid {n}") for n in range(8)]
    assert sorted(tool["output"] for tool in rows("a", "tool_call")) == [f"paid {n}" for n in range(8)]
    assert len(summary("a").run.lanes) == 2


def test_a_thread_that_starts_in_a_tool_is_a_lane_under_it(provider):
    with runlane.capture("a"):
        chat.agent("refund it", {"refund": lambda order: chat.agent("Is it paid?", system="You check.")})

    [tool], (first, inner, last) = rows("a", "tool_call"), rows("a", "model_call")
    assert (inner["parent_span_id"], inner["lane"].rpartition("/")[2]) == (tool["span_id"], "refund")
    assert "lane" not in first | last


def test_structured_answers_are_no_failure_and_do_not_nest(provider):
    provider.next = [completion(calls=[("final_result", {"n": n})]) for n in range(3)]

    with runlane.capture("a"):
        for number in range(3):
            chat.ask(f"Extract item {number}.")

    assert [(tool["status"], tool["unanswered"]) for tool in rows("a", "tool_call")] == [("cancelled", True)] * 3
    assert (summary("a").verdict, len(summary("a").run.lanes)) == ("ok", 2)


def test_an_exception_in_a_tool_is_that_tools(provider):
    def refund(order):
        raise ConnectionError("the gateway is down")

    provider.next = [completion(calls=[("search", {}), ("refund", {"order": 977})])]
    with pytest.raises(ConnectionError), runlane.capture("a"):
        chat.agent("Go.", {"refund": refund})

    cause = summary("a").run.cause
    assert (cause.name, cause.args, cause.error) == ("refund", {"order": 977}, "ConnectionError: the gateway is down")


REFUNDS = [("refund", {"order": order}) for order in (1, 2, 3)]


@pytest.mark.parametrize("name", ["refund", "a_name_of_its_own"])
@pytest.mark.parametrize("is_wrapped", [False, True])
def test_of_calls_asked_for_together_the_one_that_raised_is_blamed(provider, name, is_wrapped):
    def refund(order):
        return {1: "paid", 3: "paid"}[order]

    def framework(**given):
        try:
            return refund(**given)
        except KeyError as error:
            raise RuntimeError("a tool failed") from error

    refund.__code__ = refund.__code__.replace(co_name=name)
    provider.next = [completion(calls=REFUNDS)]
    with pytest.raises((KeyError, RuntimeError)), runlane.capture("a"):
        chat.agent("Go.", {"refund": framework if is_wrapped else refund})

    [cause] = [each for each in summary("a").findings if each.fatal]
    assert (cause.name, cause.args) == ("refund", {"order": 2})
    assert cause.error == "RuntimeError: a tool failed, after " * is_wrapped + "KeyError: 2"
    assert [row["raised_at"].split()[-1] for row in rows("a", "tool_call") if "error" in row] == [name]


def test_no_call_is_blamed_where_nothing_tells_which_raised(provider):
    provider.next = [completion(calls=REFUNDS)]
    with pytest.raises(ValueError, match="lost"), runlane.capture("a"):
        chat.ask("Go.")
        raise ValueError("lost")

    assert [row["status"] for row in rows("a", "tool_call")] == ["cancelled"] * 3
    assert (summary("a").verdict, summary("a").run.cause.error) == ("failed", "ValueError: lost")


def test_each_subagent_lies_under_the_call_that_started_it(provider):
    provider.next = [completion(calls=REFUNDS), *(completion("Yes.") for _ in range(4))]
    with runlane.capture("a"):

        def refund(order):
            return chat.agent(f"Is it paid? {order}", system="You check.")

        chat.agent("Go.", {"refund": refund})

    orders = {row["span_id"]: row["args"]["order"] for row in rows("a", "tool_call")}
    assert [orders[row["parent_span_id"]] for row in rows("a", "model_call")[1:4]] == [1, 2, 3]


def test_a_result_that_flags_itself_is_a_failed_call(provider):
    with runlane.capture("a"):
        chat.agent("refund it", {"refund": lambda order: '{"error": "503"}'})

    assert (rows("a", "tool_call")[0]["error"], totals("a")["errors"]) == ("503", 1)


def test_a_refused_try_lasts_until_its_retry(provider):
    provider.next = [refusal(), refusal()]

    with runlane.capture("a"):
        while chat.post("Hi").is_error:
            time.sleep(0.05)

    assert [call.get("waited_ms", 0) >= 50 for call in rows("a", "model_call")] == [True, True, False]
    assert [finding.kind for finding in summary("a").findings] == ["recovered"] * 2


@pytest.mark.filterwarnings("ignore:.*rows that the other inputs already hold")
@pytest.mark.parametrize("own_folder", ["a", "elsewhere"])
def test_the_programs_own_steps_nest_with_these_and_nothing_counts_twice(provider, own_folder):
    with runlane.capture("a"), runlane.StepLogger(f"{own_folder}/own.jsonl") as log, log.step("job"):
        guard = runlane.Guard(log, max_usd=1)
        ask = log.step("ask")(lambda messages: chat.post(messages).json())
        messages = [{"role": "user", "content": "refund it"}]
        said = ask(messages)["choices"][0]["message"]
        with log.step("refund", order=977):
            pass
        ask([*messages, said, {"role": "tool", "tool_call_id": said["tool_calls"][0]["id"], "content": "paid"}])

    for paths in (["a"], {"a", own_folder}):
        run = summary(paths).run
        assert (run.verdict, run.calls_by_tool, run.totals.output_tokens) == ("ok", {"model": 2, "refund": 1}, 400)
    asks = {row["span_id"] for row in rows(own_folder) if row["name"] == "ask"}
    assert {row["parent_span_id"] for row in rows("a") if "_wire" in row} == asks
    assert float(guard.spent_usd) == pytest.approx(2 * USD)
    assert runlane.load("a").chat().render().count("assistant #") == 2


def test_no_key_or_request_header_reaches_the_disk(provider):
    in_query, cookie = KEY[::-1], "b7Hq2LmZ9xPw4Ke8"
    provider.next = [
        refusal(401, f"Neither {KEY} nor {in_query} will do."),
        completion("Hello")._replace(headers=(("set-cookie", f"id={cookie}"), ("x-echo", KEY), ("x-kept", "yes"))),
    ]
    headers = {"authorization": f"Bearer {KEY}", "x-team": "team-blue"}

    with runlane.capture("a"):
        for _ in range(2):
            chat.client().post(provider.url, params={"key": in_query}, headers=headers, json=chat.body("Hi"))

    assert [text for text in (KEY, in_query, cookie, "team-blue", "x-kept") if text in on_disk("a")] == ["x-kept"]


def test_a_secret_stays_masked_when_a_later_message_repeats_it_bare(provider):
    provider.next = [completion("Noted."), completion("You said tiger42x."), completion("Bye.")]
    messages = []

    with runlane.capture("a"):
        for text in ("password=tiger42x", "Was it tiger42x?", "Thanks."):
            messages.append({"role": "user", "content": text})
            messages.append(chat.ask(messages))

    assert "tiger42x" not in on_disk("a")


def test_a_fault_in_runlane_does_not_reach_the_program(provider, monkeypatch):
    def broken(*args):
        raise ZeroDivisionError

    with pytest.warns(runlane.RunlaneWarning, match="2 model requests went unrecorded"), runlane.capture("a"):
        for name in ("answer.read_reply", "history.read_messages"):
            monkeypatch.setattr(f"runlane.capturing.{name}", broken)
            assert chat.ask("Hi")["content"].startswith("Answer")

    assert summary("a").verdict == "unknown"


def test_a_client_that_is_not_covered_is_told_of_and_in_a_strict_run_refused(provider):
    def send():
        urllib.request.urlopen(provider.url, json.dumps(chat.body("Hi")).encode()).read()

    with pytest.warns(runlane.RunlaneWarning, match="went unrecorded: only httpx"), runlane.capture("a"):
        send()
    with pytest.warns(match="had to be refused"), runlane.capture("b", max_usd=1), pytest.raises(RuntimeError):
        send()

    assert (len(provider.requests), summary("a").verdict) == (1, "unknown")


def test_embeddings_are_priced_and_replayed(provider):
    vector = {"data": [{"embedding": [0.25, -1.0]}], "usage": {"prompt_tokens": 1_000_000}}
    provider.next = [Response([json.dumps(vector).encode()])]
    url, body = (
        provider.url.replace("chat/completions", "embeddings"),
        {"model": "text-embedding-3-small", "input": "a"},
    )

    for folder, replay in (("a", None), ("b", "a")):
        with runlane.capture(folder, replay=replay):
            assert chat.client().post(url, json=body).json() == vector

    assert (totals("a")["estimated_usd"], len(provider.requests)) == (pytest.approx(0.02), 1)


def test_a_loggers_tags_go_on_every_row_and_are_no_difference(tmp_path):
    for version in (1, 2):
        with runlane.StepLogger(tmp_path / f"{version}.jsonl", tags={"version": version, "api_key": KEY}) as log:
            log.event("begun")
            with log.step("search", tags=["own"]):
                pass

    written = [json.loads(line) for line in Path(tmp_path / "1.jsonl").read_text().splitlines()]
    assert [row["tags"] for row in written] == [{"version": "1", "api_key": "[masked]"}] * 3
    assert written[1]["extra"] == {"tags": ["own"]}
    assert runlane.diff(tmp_path / "1.jsonl", tmp_path / "2.jsonl").same
    assert len(list(runlane.load(tmp_path).filter(where="tags.version = 2"))) == 2


def test_a_request_that_the_program_cancels_does_not_interrupt_the_run(provider):
    provider.next = [stream([over := threading.Event()])]

    async def impatient():
        async with httpx.AsyncClient(verify=False) as http:
            await asyncio.wait_for(http.post(provider.url, json=chat.body("Hi")), 0.1)

    with runlane.capture("a"), pytest.raises(asyncio.TimeoutError):
        asyncio.run(impatient())
    over.set()

    assert (rows("a", "model_call")[0]["status"], summary("a").verdict) == ("cancelled", "ok")


def test_blocks_that_end_in_any_order_leave_the_process_as_it_was(provider):
    before, first, second = dict(os.environ), ExitStack(), ExitStack()

    for stack, folder in ((first, "a"), (second, "b")):
        stack.enter_context(runlane.capture(folder))
        chat.ask("Hi")
    for stack in (first, second):
        stack.close()
        chat.ask("Hi")

    assert (len(rows("a", "model_call")), len(rows("b", "model_call")), dict(os.environ)) == (1, 2, before)


def test_time_outside_every_call_is_told_by_when_it_passed():
    def step(name, start, seconds, **more):
        return {"name": name, "started_at": 1_780_000_000 + start, "duration_ms": 1000 * seconds, "run_id": "r", **more}

    whole = step("run", 0, 10, kind="span", lane="run", span_id="a" * 16, _log={"format": 2}, error="status 1")
    inner = {"lane": "agent", "parent_span_id": "a" * 16, "kind": "tool_call"}
    calls = [
        step("search", 4, 0.5, span_id="b" * 16, **inner),
        step("pay", 7.5, 0.5, error="no", span_id="c" * 16, **inner),
    ]

    text = " ".join(str(runlane.from_rows([*calls, whole]).summary()).split())

    assert "4 s 40% start-up, before the first step 3 s 30% the program's own code, between steps 2 s 20% fin" in text
    assert "run waited" not in text
    assert "run was in" not in text
