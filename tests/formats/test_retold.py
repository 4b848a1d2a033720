"""One session in several logs: a stream beside its tool's own store, and the streams of a run that was resumed."""

import pytest
from formats import samples
from formats import stream_samples as s
from formats.samples import claude, claude_reply, codex, codex_turn, iso, pi

ID = "0a1b2c3d-0000-4000-8000-00000000000a"


def figures(trace):
    total = trace.stats().total
    return total.calls, total.input_tokens, total.cache_read_tokens, total.output_tokens


def says(text):
    return [{"type": "text", "text": text}]


def claude_stream(id, text, so_far=1, second=None, **ending):
    return [s.CLAUDE_INIT, s.streamed_reply(id, *says(text), second=second), s.claude_ending(so_far, **ending)]


def claude_turn(second, id, text):
    return [claude("user", second, "go", "s"), claude_reply(second + 1, id, text, (100, 10, 900), session="s")]


def codex_stream(text, so_far=1):
    return [*s.OTHERS["codex-exec"][:2], s.exec_item(0, "agent_message", text=text), s.exec_ending(so_far)]


def qwen_stream(id, so_far=1):
    usage = {"input_tokens": 1000, "cache_read_input_tokens": 900, "output_tokens": 10}
    return [
        s.CLAUDE_INIT | {"qwen_code_version": "0.15.10", "model": "qwen3"},
        s.streamed("assistant", [samples.tool_use(id)], id=id, model="qwen3", usage=usage),
        s.claude_ending(modelUsage=None, usage={name: so_far * amount for name, amount in usage.items()}),
    ]


PI_HEADER = {"type": "session", "id": "s", "timestamp": iso(0), "cwd": "/shop"}
PI_REPLY = {"role": "assistant", "content": says("ok"), "usage": {"input": 100, "cacheRead": 900, "output": 10}}
OPENCODE_REPLY = {"role": "assistant", "time": {"created": s.MS - 5, "completed": s.MS + 3000}}
COPILOT_START, *COPILOT_WORK, _ = s.SAME_RUN["copilot"]
STREAM_AND_STORE = {
    "claude": (claude_stream("m1", "ok"), claude_turn(0, "m1", "ok")),
    "codex": (
        codex_stream("ok"),
        [codex(0, "session_meta", id="s"), *codex_turn(0, "t", (1000, 900, 10), (1000, 900, 10))],
    ),
    "qwen": (qwen_stream("c"), s.SAME_RUN["qwen"]),
    "pi": (
        [PI_HEADER, {"type": "agent_start"}, {"type": "message_end", "message": PI_REPLY}, {"type": "agent_end"}],
        [PI_HEADER, pi(0, role="user", content="go"), pi(1, **PI_REPLY)],
    ),
    "opencode": (
        s.SAME_RUN["opencode"],
        [
            {
                "info": {"id": "s"},
                "messages": [{"info": OPENCODE_REPLY, "parts": [e["part"] for e in s.SAME_RUN["opencode"]]}],
            }
        ],
    ),
    "copilot": (
        [*COPILOT_WORK, {"type": "result", "sessionId": "s", "exitCode": 0}],
        [COPILOT_START, COPILOT_WORK[0], s.copilot(0.5, "session.usage_record", usage={}), *s.SAME_RUN["copilot"][2:]],
    ),
}


@pytest.mark.parametrize("name", STREAM_AND_STORE)
def test_a_stream_beside_its_store_counts_once_and_is_one_run(read, name):
    stream, store = STREAM_AND_STORE[name]

    for both in (read(a=stream, b=store), read(a=store, b=stream)):
        assert figures(both) == figures(read(store))
        assert figures(both)[1:] == (100, 900, 10)
        assert [run["verdict"] for run in both.summary().data()["runs"]] == ["ok"]


def test_a_subagent_stays_under_its_call_in_chat_when_the_stream_is_read_first(read):
    spawn = samples.tool_use("t", "Agent", prompt="count")
    store = [
        claude("user", 0, "go", "s"),
        claude_reply(1, "m0", spawn, session="s"),
        claude("user", 2, "count", "s", isSidechain=True, agentId="a1"),
        claude_reply(3, "m9", "three", session="s", isSidechain=True, agentId="a1"),
        samples.claude_result(4, "t", session="s"),
        claude_reply(5, "m1", "ok", session="s"),
    ]

    assert len(read(a=claude_stream("m1", "ok"), b=store).chat().data()["threads"]) == 1


def test_a_streams_outcome_decides_unless_its_store_shows_that_the_session_went_on(read):
    failed = claude_stream("m1", "one", subtype="error_max_turns", is_error=True)
    store = claude_turn(0, "m1", "one")

    assert read(a=failed, b=store).summary().verdict == "failed"
    assert read(a=failed[:-1], b=store).summary().verdict == "unknown"
    assert read(a=failed, b=store + claude_turn(5, "m2", "two")).summary().verdict == "ok"


def test_what_a_stream_says_the_session_cost_is_shown_beside_its_stores_rows(read):
    trace = read(a=claude_stream("m1", "ok"), b=claude_turn(0, "m1", "ok"))

    assert "a session reports 0.50" in str(trace.summary())


@pytest.mark.parametrize(("text", "second"), [("two", None), ("one", 600)])
def test_a_stream_counts_if_the_store_was_copied_before_it_ran(read, text, second):
    trace = read(a=claude_stream("m2", text, second=second), b=claude_turn(0, "m1", "one"))

    assert figures(trace) == (2, 200, 1800, 20)


def test_a_killed_stream_is_its_stores_session_though_it_was_stamped_a_little_later(read):
    store = [
        {"info": {"id": "s"}, "messages": [{"info": {"role": "assistant", "time": {"created": s.MS}}, "parts": []}]}
    ]

    trace = read(a=[s.opencode(2, "step_start", {"type": "step-start"})], b=store)

    assert (figures(trace)[0], [run["verdict"] for run in trace.summary().data()["runs"]]) == (1, ["unknown"])


def test_a_cursor_transcript_gives_only_the_turns_that_its_stream_lacks(read):
    def turn(text):
        return [s.OTHERS["cursor"][0], {"role": "assistant", "message": {"content": says(text)}}]

    init, *_, result = s.SAME_RUN["cursor-stream"]
    stream = [record | {"session_id": ID} for record in (init, s.cursor_says("two"), result)]

    trace = read(**{ID: turn("one") + turn("two"), "stream": stream})

    assert [event.text for event in trace.filter(kind="model_call")] == ["one", "two"]
    assert figures(trace) == (2, 100, 900, 10)


RESUMED = {
    "claude": lambda run: claude_stream(f"m{run}", "ok", so_far=run),
    "claude, counting anew": lambda run: claude_stream(f"m{run}", "ok"),
    "codex": lambda run: codex_stream("ok", so_far=run),
    "qwen": lambda run: qwen_stream(f"c{run}", so_far=run),
}


@pytest.mark.parametrize("name", RESUMED)
def test_each_file_of_a_resumed_session_has_only_its_own_runs_spending(read, name):
    trace = read(b=RESUMED[name](1), c=RESUMED[name](2), a=RESUMED[name](3))

    for lane in "abc":
        assert figures(trace.filter(lane=lane))[1:] == (100, 900, 10)
    assert trace.stats().total.cost_usd == (1.5 if "claude" in name else 0)


@pytest.mark.parametrize("name", RESUMED)
def test_a_copy_of_a_stream_adds_no_spending(read, name):
    assert figures(read(a=RESUMED[name](1), b=RESUMED[name](1))) == figures(read(RESUMED[name](1)))
