import asyncio
import itertools
import json
import os
import shlex
import subprocess
import sys
import threading
import uuid
from contextlib import suppress
from pathlib import Path

import httpx
import pytest
from capturing import chat
from capturing.logs import on_disk, rows, summary, totals
from capturing.provider import DROP, Response, completion, events, refusal, stream

import runlane

KEY = "sk-proj-Zq8vN3xT7mK2pL9wR4yB6cD1fG5hJ0aS"


def seen_by_program(url):
    """All that a request shows its sender."""
    seen = []
    http = chat.client(event_hooks={"response": [lambda response: seen.append(response.status_code)]})
    try:
        with http.stream("POST", url, json=chat.body("Hi")) as response:
            seen += [response.reason_phrase, *map(response.headers.get, ("content-type", "retry-after-ms"))]
            seen += (chunk for chunk in response.iter_bytes())
        seen.append(response.elapsed.total_seconds() > 0)
    except httpx.HTTPError as error:
        seen += [type(error), str(error), error.request.url]
    return seen


def test_replies_chunks_errors_and_retries_come_back_exactly_and_in_order(provider):
    whole = b"".join(events("Grüß", " dich"))
    cut = whole.index("ü".encode()) + 1
    provider.next = [refusal(), DROP, stream([whole[:cut], DROP]), refusal(500), stream([whole[:cut], whole[cut:]])]

    with runlane.capture("a"):
        recorded = [seen_by_program(provider.url) for _ in range(5)]
    before = on_disk("a")
    with runlane.capture("b", replay="a"):
        assert [seen_by_program(provider.url) for _ in range(5)] == recorded

    assert (len(provider.requests), on_disk("a")) == (5, before)
    assert (totals("b")["cost_usd"], totals("b")["estimated_usd"], totals("b")["output_tokens"]) == (0, 0, 200)
    assert runlane.diff("a", "b").same


def test_requests_may_come_in_another_order_and_from_an_async_client(provider):
    async def ask(text):
        async with httpx.AsyncClient(verify=False) as http:
            response = await http.post(provider.url, json=dict(reversed(chat.body(text).items())))
        return response.json()["choices"][0]["message"]

    with runlane.capture("a"):
        said = {text: chat.ask(text) for text in "xyz"}
    with runlane.capture("b", replay="a"):
        assert {text: asyncio.run(ask(text)) for text in "zxy"} == said


def test_a_changed_prompt_sends_nothing_and_shows_the_words_even_if_errors_are_caught(provider):
    with runlane.capture("a"):
        chat.ask("Name a bird."), chat.ask("Summarise the long page.")

    with pytest.raises(runlane.RunlaneError) as raised, runlane.capture("b", replay="a"), suppress(Exception):
        chat.ask("Translate the long page.")

    assert "messages.0.content: [-Summarise-]{+Translate+} the long page." in str(raised.value)
    assert (len(provider.requests), summary("b").verdict) == (2, "failed")


def test_each_recorded_reply_is_given_once(provider):
    with runlane.capture("a"):
        chat.ask("Hi")

    with pytest.raises(runlane.RunlaneError, match=r"request 2.*more often"), runlane.capture("b", replay="a"):
        chat.ask("Hi"), chat.ask("Hi")


def test_a_time_or_an_id_can_be_ignored_as_the_hint_says(provider):
    def prompt(hour):
        return f"It is 2026-05-24T{hour}:03:00. Ticket {uuid.uuid4()}."

    with runlane.capture("a"):
        said = chat.ask(prompt(16))
    with pytest.raises(runlane.RunlaneError) as raised, runlane.capture("b", replay="a"):
        chat.ask(prompt(17))
    patterns = shlex.split(str(raised.value).partition("differs; add ")[2])[1::2]

    with runlane.capture("c", replay="a", ignore=patterns):
        assert chat.ask(prompt(18)) == said
    with pytest.raises(runlane.RunlaneError, match="--live"), runlane.capture("d", replay="a", ignore=patterns):
        chat.ask(prompt(18) + " Hurry.")


@pytest.mark.parametrize(("how", "sent"), [({"live": True}, ["b", "d"]), ({"live_from": 3}, ["c", "d"])])
def test_live_sends_only_what_it_says(provider, how, sent):
    provider.next = [completion("A"), refusal()]
    with runlane.capture("a"):
        [chat.post(text) for text in "abc"]
    provider.requests.clear()

    with runlane.capture("b", replay="a", **how):
        [chat.post(text) for text in "abcd"]

    assert [request["messages"][0]["content"] for request in provider.requests] == sent
    assert totals("b")["estimated_usd"] == pytest.approx(0.054)


@pytest.mark.parametrize(
    "reply",
    [completion(f"Use {KEY}."), stream(events("Use ", *(KEY[at : at + 5] for at in range(0, len(KEY), 5))))],
    ids=["whole", "streamed"],
)
def test_a_reply_that_held_a_secret_is_neither_kept_nor_passed_off(provider, reply):
    provider.next = [reply]
    with runlane.capture("a"):
        chat.post("Hi")

    assert KEY[10:15] not in on_disk("a")
    with pytest.raises(runlane.RunlaneError, match="held a secret"), runlane.capture("b", replay="a"):
        chat.post("Hi")
    with runlane.capture("c", replay="a", live=True):
        assert chat.ask("Hi")["content"] == "Answer 2."


def test_a_reply_that_was_masked_later_is_not_passed_off(provider):
    provider.next = [completion("Ask [masked] or Ada.")]
    with runlane.capture("a"):
        said = chat.ask("Hi")
    with runlane.capture("b", replay="a"):
        assert chat.ask("Hi") == said

    for log in Path("a").iterdir():
        log.write_text(log.read_text().replace("Ada", "[masked]"))
    with pytest.raises(runlane.RunlaneError, match="masked"), runlane.capture("c", replay="a"):
        chat.ask("Hi")


def test_a_request_that_held_a_secret_matches_and_leaves_nothing_to_test_a_guess_on(provider, monkeypatch):
    def run(folder, secret, **options):
        provider.next = [completion("Fine.", id="1")]
        with runlane.capture(folder, **options):
            return chat.ask(f"Use {KEY} or else {secret} today.")

    for folder, secret in (("a", "wombat-8812-xq"), ("other", "ferret-1907-zk")):
        monkeypatch.setenv("SHOP_TOKEN", secret)
        said = run(folder, secret)

    assert run("b", "ferret-1907-zk", replay="a") == said
    [one], [other] = rows("a", "model_call"), rows("other", "model_call")
    differing = {key for key in one if one[key] != other[key]} - {"_wire"}
    assert differing <= {"started_at", "duration_ms", "run_id", "span_id", "parent_span_id", "_log"}
    assert one["_wire"]["request"] == {"endpoint": "chat/completions"}


def test_a_stream_is_not_replayed_past_where_it_was_abandoned(provider):
    first, *rest = events("Half", " of it")
    provider.next = [stream([first, over := threading.Event(), *rest])]

    def read_first():
        with chat.client().stream("POST", provider.url, json=chat.body("Hi")) as response:
            return next(response.iter_raw())

    for folder, replay in (("a", None), ("b", "a")):
        with runlane.capture(folder, replay=replay):
            assert read_first() == first
    over.set()
    with pytest.raises(runlane.RunlaneError, match="reads more"), runlane.capture("c", replay="a"):
        chat.post("Hi")


def test_a_tool_is_open_once_its_stream_is_complete_and_what_follows_that_is_replayed_too(provider):
    call = {"index": 0, "id": "call_1", "function": {"name": "refund", "arguments": "{}"}}
    asks = json.dumps({"choices": [{"delta": {"tool_calls": [call]}, "finish_reason": "tool_calls"}]})
    provider.next = [stream([f"data: {asks}\n\ndata: [DONE]\n\n".encode(), seen := threading.Event(), b": bye\n\n"])]

    def read(folder):
        with chat.client().stream("POST", provider.url, json=chat.body("Hi")) as response:
            for chunk in response.iter_raw():
                yield chunk, summary(folder).run.running[-1].name
                seen.set()

    with runlane.capture("a"):
        recorded = list(read("a"))
    with runlane.capture("b", replay="a"):
        assert list(read("b")) == recorded

    assert [name for _, name in recorded] == ["refund"] * 2


def test_a_replay_can_be_replayed_also_from_one_compressed_file(provider, cli):
    with runlane.capture("a"):
        said = chat.agent("refund it")
    with runlane.capture("b", replay="a"):
        chat.agent("refund it")
    cli("merge", "b", "-o", "b.jsonl.gz")

    with runlane.capture("c", replay="b.jsonl.gz"):
        assert chat.agent("refund it") == said


def test_what_cannot_be_replayed_is_said_before_the_command_starts(provider, cli, write_log):
    with runlane.capture("a"):
        chat.agent("refund it")
    [log] = [path for path in Path("a").iterdir() if path.name != "run.jsonl"]
    write_log("part/x.jsonl", log.read_text().splitlines()[1:])
    Path("touch.py").write_text("open('ran', 'w')")
    cases = {
        "a": "a command is never taken from a log",
        "a -o a -- python touch.py": "never written among",
        "a/run.jsonl -- python touch.py": "no captured model call",
        "part -- python touch.py": "x.jsonl:2: this call continues one whose row is missing",
        "a --ignore ( -- python touch.py": "not a regular expression",
        "a --live-from 0 -- python touch.py": "counted from 1",
        "a -- python -I -c pass": "with -I",
    }

    for words, told in cases.items():
        done = cli("replay", *words.split())
        assert (done.returncode, told in done.stderr) == (2, True), done.stderr
    assert not (os.path.exists("ran") or os.path.exists("runs"))
    assert "runlane replay a -- YOUR_COMMAND" in summary("a").next_commands


def test_equal_requests_from_several_processes_each_get_one_reply(launch, provider):
    source = """
        import multiprocessing, sys, chat

        def work(number):
            return chat.ask("The same.")["content"]

        if __name__ == "__main__":
            with multiprocessing.get_context("spawn" if sys.platform == "win32" else "fork").Pool(3) as pool:
                print(sorted(pool.map(work, range(6), 1)))
    """
    recorded, replayed = launch("run -o a", source), launch("replay a -o b")

    assert replayed.stdout == recorded.stdout == f"{[f'Answer {n}.' for n in range(1, 7)]}\n"
    assert "the program's own code and tools run for real" in replayed.stderr.splitlines()[0]
    assert "neither held back nor counted" in replayed.stderr.splitlines()[1]
    assert (len(provider.requests), summary("a").verdict, summary("b").verdict) == (6, "ok", "ok")

    Path("agent.py").write_text(Path("agent.py").read_text().replace("same", "other"))
    changed = launch("replay a -o c")
    assert (changed.returncode, "[-same-]{+other+}" in changed.stderr, len(provider.requests)) == (1, True, 6)


def test_a_program_that_captures_itself_cannot_get_round_a_replay(launch, provider):
    source = """
        import runlane, chat
        with runlane.capture("a"):
            print(chat.ask("Hi")["content"])
    """
    launch("run -o outer", source)

    assert (launch("replay a -o b").stdout, len(provider.requests)) == ("Answer 1.\n", 1)


def test_the_marker_makes_a_recorded_run_a_test(provider):
    with runlane.capture("tests/recorded"):
        chat.agent("refund it")
    Path("tests/test_agent.py").write_text("""
import os, pytest, chat

pytestmark = pytest.mark.runlane(replay="recorded")

@pytest.fixture
def key():
    return os.environ["OPENAI_API_KEY"]

def test_same(key):
    assert chat.agent("refund it") == "Answer 2."

def test_changed():
    chat.agent("refund that")

def test_changed_and_caught():
    with pytest.raises(BaseException):
        chat.agent("refund this")

@pytest.mark.runlane(replay_ignore=["it|them"])
def test_ignored():
    chat.agent("refund them")

def test_fewer():
    chat.ask("refund it")

@pytest.mark.runlane(replay_allow_fewer=True)
def test_fewer_allowed():
    chat.ask("refund it")

def test_skipped():
    pytest.skip()

@pytest.fixture
def asks_at_its_end():
    yield
    with pytest.raises(SystemExit):
        chat.ask("Goodbye")

def test_stopped_before_its_teardown(asks_at_its_end):
    chat.agent("refund those")
""")
    environment = {**os.environ, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "OPENAI_API_KEY": ""}
    command = [sys.executable, "-m", "pytest", "-p", "runlane", "--strict-markers", "--basetemp=tmp"]

    told = subprocess.run(command, env=environment, capture_output=True, text=True).stdout

    assert "4 failed, 3 passed, 1 skipped in" in told
    assert "::test_fewer " in told and "made only 1 of the 2" in told
    assert "[-it-]{+that+}" in told and "[-it-]{+this+}" in told
    assert len(provider.requests) == 2


def test_a_redirect_whose_address_held_a_secret_is_not_given_without_it(provider):
    def post():
        return chat.client(follow_redirects=True).post(provider.url, json=chat.body("Hi"))

    provider.next = [Response([], 307, (("location", f"{provider.url}?key={KEY}"),))]
    with runlane.capture("a"):
        assert post().status_code == 200

    assert KEY not in on_disk("a")
    with pytest.raises(runlane.RunlaneError, match="held a secret"), runlane.capture("b", replay="a"):
        post()


#: httpx as it would be with its private method renamed.
OTHER_HTTPX = """
import importlib.machinery
load = importlib.machinery.SourceFileLoader.get_code
def renamed(loader, name):
    if name != "httpx._client":
        return load(loader, name)
    return compile(loader.get_source(name).replace("_transport_for_url", "_route"), loader.path, "exec")
importlib.machinery.SourceFileLoader.get_code = renamed
"""
UNSEEN = {
    "urllib": ("", "urllib.request.urlopen(url, json.dumps(body).encode())", "not requests, urllib"),
    "aiohttp": ("", "asyncio.run(by_aiohttp())", "not aiohttp"),
    "utf-16": ("", "chat.client().post(url, content=json.dumps(body).encode('utf-16'))", "not a JSON object"),
    "images": ("", "chat.client().post(url.replace('chat/completions', 'images/generations'), json={})", "images"),
    "batches": (
        "",
        "chat.client().post(url.replace('chat/completions', 'batches'), json={'input_file_id': 'f'})",
        "batches",
    ),
    "other httpx": (OTHER_HTTPX, "chat.ask('Hi')", "a version that is not covered"),
    "other async httpx": (
        OTHER_HTTPX,
        "asyncio.run(httpx.AsyncClient(verify=False).post(url, json=body))",
        "a version that is not covered",
    ),
}
SWALLOWS = """
import asyncio, json, os, urllib.request
import chat, httpx
url, body = os.environ["URL"], chat.body("Hi")
async def by_aiohttp():
    import aiohttp
    async with aiohttp.ClientSession() as session:
        await session.post(url, json=body)
try:
    {}
except RuntimeError:
    pass
"""


@pytest.mark.parametrize("way", UNSEEN)
def test_a_request_that_cannot_be_recorded_is_told_of_or_refused_and_then_fails_a_replay(launch, provider, way):
    pytest.importorskip("aiohttp" if way == "aiohttp" else "httpx")
    prelude, send, why = UNSEEN[way]
    with runlane.capture("a"):
        chat.ask("Hi")

    replayed = launch("replay a -o b", prelude + SWALLOWS.format(send))
    limited = launch("run -o c --max-usd 1")
    assert (replayed.returncode, summary("b").verdict, len(provider.requests)) == (1, "failed", 1)

    plain = launch("run -o d")
    assert (plain.returncode, summary("d").verdict, len(provider.requests)) == (0, "unknown", 2)
    assert all(why in each.stderr for each in (replayed, limited, plain))


@pytest.mark.parametrize(
    ("recorded", "asked"),
    [(KEY, "everybody"), ("everybody", KEY), ("[masked]", "Alexander"), (KEY, "ORD-2291-X7"), ("ORD-2291-X7", KEY)],
)
def test_a_mask_does_not_stand_for_a_changed_word(provider, recorded, asked):
    with runlane.capture("a"):
        chat.ask(f"Pay {recorded} now.")

    with pytest.raises(runlane.RunlaneError, match="no recorded equal"), runlane.capture("b", replay="a"):
        chat.ask(f"Pay {asked} now.")


def test_a_damaged_row_does_not_shift_the_replies_and_a_torn_last_one_is_no_obstacle(provider):
    with runlane.capture("a"):
        said = [chat.ask("Hi") for _ in range(2)]
    [log] = (path for path in Path("a").glob("*.jsonl") if path.stem != "run")
    first, second, *_ = log.read_text().splitlines(keepends=True)

    log.write_text(f"{first[:-40]}\n{second}")
    with pytest.warns(match="torn"), pytest.raises(runlane.RunlaneError, match=r"jsonl:1: .*in its place"):
        runlane.capture("b", replay="a").__enter__()

    log.write_text(first + second[:-40])
    with pytest.warns(match="torn"), runlane.capture("c", replay="a"):
        assert chat.ask("Hi") == said[0]


@pytest.mark.parametrize("deleted", [0, 1])
def test_a_deleted_row_does_not_shift_the_replies(provider, deleted):
    with runlane.capture("a"):
        [chat.ask("Hi") for _ in range(3)]
    [log] = (path for path in Path("a").glob("*.jsonl") if path.stem != "run")
    lines = log.read_text().splitlines(keepends=True)
    log.write_text("".join(lines[:deleted] + lines[deleted + 1 :]))

    with pytest.raises(runlane.RunlaneError, match=rf"jsonl:{deleted + 1}: .*missing.*in its place"):
        runlane.capture("b", replay="a").__enter__()
    with runlane.capture("c", replay="a", live=True):
        [chat.ask("Hi") for _ in range(3)]
    assert len(provider.requests) == 4


def test_a_refused_request_leaves_no_gap(provider):
    with runlane.capture("a", max_usd=1):
        chat.ask("Hi"), chat.post("Hi", model="homemade"), chat.ask("Again")

    with runlane.capture("b", replay="a"):
        assert [chat.ask(text)["content"] for text in ("Hi", "Again")] == ["Answer 1.", "Answer 2."]


@pytest.mark.parametrize(
    ("flags", "source", "status"),
    [
        ("", "chat.ask('Hi')", 1),
        ("", "", 1),
        ("--allow-fewer", "chat.ask('Hi')", 0),
        ("--live", "", 0),
        ("", "exit(3)", 3),
    ],
)
def test_a_replay_that_leaves_out_a_recorded_request_fails(launch, flags, source, status):
    with runlane.capture("a"):
        chat.ask("Hi"), chat.ask("Check it.")

    done = launch(f"replay a -o b {flags}", f"import chat\n{source}")

    assert (done.returncode, summary("b").verdict) == (status, "failed" if status else "ok")
    assert (f"the first that it left out: a{os.sep}" in done.stderr) == (status == 1)


@pytest.mark.parametrize("end", [lambda: None, sys.exit])
def test_a_block_that_leaves_out_a_recorded_request_raises(provider, end):
    with runlane.capture("a"):
        chat.ask("Hi"), chat.ask("Check it.")

    with pytest.raises(runlane.RunlaneError, match="only 1 of the 2"), runlane.capture("b", replay="a"):
        chat.ask("Hi"), end()


def test_a_secret_that_only_one_run_knows_is_matched_exactly_or_not_shown(provider, monkeypatch):
    secret = "wombat-8812-xq"
    with runlane.capture("clear"):
        said = chat.ask(f"Use {secret}.")
    monkeypatch.setenv("SHOP_TOKEN", secret)
    with runlane.capture("masked", replay="clear"):
        assert chat.ask(f"Use {secret}.") == said
    monkeypatch.delenv("SHOP_TOKEN")

    with pytest.raises(runlane.RunlaneError, match="set the variable") as raised, runlane.capture("b", replay="masked"):
        chat.ask(f"Use {secret}.")
    assert secret not in str(raised.value) + on_disk("b")


def in_a_prompt(secret, verb="Use"):
    chat.ask(f"{verb} {secret}, please.")


def as_a_result(secret):
    chat.agent("refund it", {"refund": lambda order: secret})


def in_json_twice(secret):
    chat.agent("refund it", {"refund": lambda order: json.dumps({"rows": [secret, secret], "at": f"/x?v={secret}&y"})})


def in_a_setting(secret):
    chat.ask("Hi", metadata={"shop": secret})


def among_like_prompts(secret):
    chat.ask(f"Use {secret}."), chat.ask("Use wombats and ferrets.")


def in_a_changed_prompt(secret):
    in_a_prompt(secret, "Use" if "SHOP_TOKEN" in os.environ else "Try again with")


@pytest.mark.parametrize("live", [False, True])
@pytest.mark.parametrize(
    ("program", "secret"),
    [
        *itertools.product(
            [in_a_prompt, as_a_result, in_json_twice, in_a_setting, among_like_prompts],
            ["wombat-8812-xq", "Zq8v/wombat+3xT7=="],
        ),
        (in_a_changed_prompt, "wombat-8812-xq"),
        (in_a_prompt, "wombat horse battery"),
        (as_a_result, "wombatwombat"),
    ],
)
def test_a_secret_that_only_the_recording_knew_is_not_written_by_its_replay(
    provider, monkeypatch, program, secret, live
):
    monkeypatch.setenv("SHOP_TOKEN", secret)
    with runlane.capture("a"):
        program(secret)
    monkeypatch.delenv("SHOP_TOKEN")
    provider.requests.clear()
    provider.next, told = [completion(f"I used {secret} for that.")], ""

    try:
        with runlane.capture("b", replay="a", live=live):
            program(secret)
    except runlane.RunlaneError as error:
        told = str(error)

    assert (len(provider.requests), "stopped" in told) == (live, not live)
    assert "wombat" not in (on_disk("a") + on_disk("b") + told).replace("wombats and", "")


def test_a_word_that_stood_under_a_mask_once_is_not_taken_for_the_secret_later(provider):
    with runlane.capture("a"):
        chat.ask(f"Pay {KEY} now.")

    with runlane.capture("b", replay="a", live=True):
        said = [chat.ask(f"Pay {whom} now.")["content"] for whom in ("ORD-2291-X7", "ORD-2291-X7", KEY)]

    assert said == ["Answer 2.", "Answer 3.", "Answer 1."]


@pytest.mark.parametrize(
    ("recorded", "asked"),
    [
        ({"params": {"alt": "sse"}}, {}),
        ({"params": {"api-version": "2024-06-01"}}, {"params": {"api-version": "2025-04-01"}}),
        ({"params": {"route": "wombat8812"}}, {"params": {"route": "ferret1907"}}),
        ({"headers": {"anthropic-beta": "wombat8812"}}, {}),
    ],
)
def test_what_shapes_a_reply_from_outside_the_body_must_be_equal(provider, recorded, asked):
    def post(options, key):
        options = options | {"params": options.get("params", {}) | {"key": key, "code": key, "api_key": key}}
        return chat.client().post(provider.url, json=chat.body("Hi"), **options).text

    with runlane.capture("a"):
        said = post(recorded, "plainword"), post(asked, "plainword")
    with runlane.capture("b", replay="a"):
        assert (post(asked, "other"), post(recorded, "other")) == said[::-1]
    with pytest.raises(runlane.RunlaneError, match="more often"), runlane.capture("c", replay="a"):
        post(asked, "other"), post(asked, "other")

    assert [text for text in ("plainword", "wombat8812") if text in on_disk("a")] == []


@pytest.mark.parametrize("name", ["continues", "continues_", "drops", "endpoint", "_wire", "replayed"])
@pytest.mark.parametrize("provider_keeps_it", [False, True])
def test_a_request_may_have_a_field_with_one_of_our_names(provider, name, provider_keeps_it):
    def converse(last):
        messages = [{"role": "user", "content": "Hi"}]
        reply = chat.post(messages, **{"continues": "yes", name: "first"}).json()
        messages += [reply["choices"][0]["message"], {"role": "user", "content": "More"}]
        link = {"previous_response_id": reply["id"]} if provider_keeps_it else {}
        return chat.ask(messages[-1:] if link else messages, **link, **{name: last})

    with runlane.capture("a"):
        said = converse([0, 1])
    with runlane.capture("b", replay="a"):
        assert converse([0, 1]) == said
    with pytest.raises(runlane.RunlaneError, match=r"request 2.*no recorded equal"), runlane.capture("c", replay="a"):
        converse([0, 2])


@pytest.mark.parametrize("is_in_environment", [False, True])
@pytest.mark.parametrize("key", ["lm-studio", "sk-no-key-required", "dummy_key", "sk-local", "anything", "acme-box"])
def test_a_key_that_only_fills_the_place_of_one_is_no_secret(provider, monkeypatch, key, is_in_environment):
    if is_in_environment:
        monkeypatch.setenv("OPENAI_API_KEY", key)
    provider.next = [completion(f"I run on {key}.")]
    body = chat.body(f"Is this {key}?", model="acme-box/qwen")

    for folder, replay in (("a", None), ("b", "a")):
        with runlane.capture(folder, replay=replay):
            said = chat.client().post(provider.url, json=body, headers={"authorization": f"Bearer {key}"})
        assert f"I run on {key}." in said.text

    assert "[masked]" not in on_disk("a")


@pytest.mark.parametrize("key", ["correct-horse-battery", "local-Zq8vN3xT7mK2", "my-secret-token", "Zq8vN3xT7mK2pL9w"])
def test_a_weak_key_is_still_a_secret(provider, key):
    provider.next = [refusal(401, f"{key} has expired.")]
    body = chat.body("Hi", model="qwen@Zq8vN3xT7mK2pL9w")

    with runlane.capture("a"):
        chat.client().post(provider.url, json=body, headers={"authorization": f"Bearer {key}"})

    assert key not in on_disk("a")


def test_after_a_replay_that_stopped_or_failed_it_is_never_that_one_which_is_offered(launch):
    def offered(folder):
        return [each for each in summary(folder).next_commands if each.startswith("runlane replay")]

    launch("run -o a", "import chat; chat.ask('One'); chat.ask('Two')")
    launch("replay a -o stopped", "import chat; chat.ask('One'); chat.ask('Other')")
    launch("replay a -o fewer", "import chat; chat.ask('One')")
    launch("replay a -o live --live", "import chat; chat.ask('One'); chat.ask('Other'); 1 / 0")

    assert offered("stopped") == ["runlane replay a --live -- YOUR_COMMAND"]
    assert offered("fewer") == []
    assert offered("live") == ["runlane replay live -- YOUR_COMMAND"]


@pytest.mark.parametrize("flags", [[], ["--per-run"]])
def test_a_cost_limit_says_that_the_calls_were_replayed(provider, flags):
    lines = {}
    for folder, replay in (("a", None), ("b", "a")):
        with runlane.capture(folder, replay=replay):
            chat.ask("One"), chat.ask("Two")
        done = subprocess.run(["runlane", "check", folder, "--max-cost", "1", *flags], capture_output=True, text=True)
        lines[folder] = " ".join(done.stdout.split())

    assert "max-cost" in lines["a"] and "replayed" not in lines["a"]
    assert "2 model calls were replayed for free, so this is not what the agent costs" in lines["b"]
