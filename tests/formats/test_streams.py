"""The headless streams of coding agents, and the sessions of Copilot CLI, Cursor, Qwen Code, OpenCode and OpenHands."""

import json
import sqlite3
from contextlib import closing

import pytest
from formats import stream_samples as s
from formats.samples import iso, tool_use

import runlane

SAMPLES = s.SAME_RUN | s.OTHERS


def pi_says(role, **fields):
    return {"type": "message_end", "message": {"role": role, "content": "words", "timestamp": s.MS, **fields}}


PI_HEADER = {"type": "session", "id": "s", "timestamp": iso(0), "cwd": "/shop"}
PI_FAILS = [
    {"type": "agent_start"},
    pi_says("assistant", stopReason="error", errorMessage="no quota"),
    {"type": "agent_end"},
]
PI_ANSWERS = [{"type": "agent_start"}, pi_says("assistant", usage={"input": 5, "output": 2}), {"type": "agent_end"}]
STREAMS = {
    name: SAMPLES[name] for name in ("claude-stream", "codex-exec", "copilot", "cursor-stream", "opencode", "openhands")
}
STREAMS["pi"] = [PI_HEADER, *PI_ANSWERS]
FAILED_ENDS = {
    "claude-stream": [s.claude_ending(is_error=True, result="no quota")],
    "codex-exec": [{"type": "error", "message": "no quota"}, {"type": "turn.failed", "error": {"message": "no quota"}}],
    "copilot": [s.copilot(4, "session.error", message="no quota"), s.copilot_shutdown(5)],
    "cursor-stream": [s.cursor("result", subtype="error", is_error=True, result="no quota")],
    "opencode": [
        {
            "type": "error",
            "timestamp": s.MS + 4000,
            "sessionID": "s",
            "error": {"name": "APIError", "data": {"message": "no quota"}},
        }
    ],
    "openhands": [
        s.openhands(
            4, "environment", observation="agent_state_changed", extras={"agent_state": "error", "reason": "no quota"}
        )
    ],
    "pi": [{"type": "agent_end"}, *PI_FAILS],
}


def figures(trace):
    total = trace.stats().total
    return total.input_tokens, total.cache_read_tokens, total.output_tokens, total.cost_usd


@pytest.mark.parametrize("name", STREAMS)
def test_a_stream_that_ends_well_is_ok_even_if_its_last_call_failed(read, name):
    assert read(STREAMS[name]).summary().verdict == "ok"


@pytest.mark.parametrize("name", STREAMS)
def test_a_stream_that_is_cut_anywhere_is_never_ok(read, name):
    for kept in range(2, len(STREAMS[name])):
        summary = read(STREAMS[name][:kept]).summary().data()

        assert summary["verdict"] != "ok"
        assert [doubt["kind"] for doubt in summary["doubts"]] == ["end_missing"]


@pytest.mark.parametrize("name", STREAMS)
def test_a_stated_failure_fails_the_run(read, name):
    trace = read(STREAMS[name][:-1] + FAILED_ENDS[name])

    assert trace.summary().verdict == "failed"
    assert [event.error.endswith("no quota") for event in trace.filter(kind="session_close")] == [True]


@pytest.mark.parametrize("name", sorted(SAMPLES.keys() - {"jaeger", "phoenix", "langfuse"}))
def test_chat_shows_each_call_that_the_model_made(read, name):
    tools = [event.tool for event in read(SAMPLES[name]).filter(kind="tool_call")]

    shown = str(read(SAMPLES[name]).chat())

    assert tools and all(f" {tool}" in shown for tool in tools)


def test_claudes_totals_add_what_no_response_shows_and_a_subagent_gets_a_lane(read):
    trace = read(
        [
            s.CLAUDE_INIT,
            s.streamed_reply("m1", tool_use("t", "Agent", prompt="count", description="Count files")),
            s.streamed("user", "count", parent="t"),
            s.streamed_reply("m2", tool_use("c", "Glob"), parent="t"),
            {
                "type": "system",
                "subtype": "task_notification",
                "tool_use_id": "t",
                "status": "failed",
                "summary": "died",
            },
            s.claude_ending(responses=3),
        ]
    )

    spawn, inner = trace.filter(kind="tool_call")
    assert figures(trace) == (300, 2700, 30, 1.5)
    assert (spawn.error, inner.lane, inner["parent_span_id"]) == ("died", "count-files-t", spawn["span_id"])
    assert trace.stats().total.unpriced_calls == trace.stats().total.estimated_usd == 0


@pytest.mark.parametrize("second_total", [1, 2], ids=["started again", "running on"])
def test_claudes_later_result_decides_and_its_total_counts_once(read, second_total):
    first = [s.CLAUDE_INIT, s.streamed_reply("m1"), s.claude_ending(subtype="error_max_turns", is_error=True)]

    trace = read([*first, s.CLAUDE_INIT, s.streamed_reply("m2"), s.claude_ending(second_total)])

    assert figures(trace) == (200, 1800, 20, 1)
    assert (trace.summary().verdict, [event.error for event in trace if event.error]) == ("ok", ["error_max_turns"])


def test_a_total_below_the_responses_is_stated_beside_them(read):
    trace = read([s.CLAUDE_INIT, s.streamed_reply("m1"), s.streamed_reply("m2"), s.claude_ending()])

    [end] = trace.filter(kind="session_close")
    assert (trace.stats().total.input_tokens, end["input_tokens"]) == (200, 100)


def test_claudes_partial_messages_give_a_responses_real_output_and_finish(read):
    def part(**event):
        return {"type": "stream_event", "session_id": "s", "parent_tool_use_id": None, "event": event}

    last = part(type="message_delta", delta={"stop_reason": "max_tokens"}, usage={"output_tokens": 10})
    trace = read([part(type="message_start", message={"id": "m1"}), s.streamed_reply("m1"), last, s.claude_ending()])

    [response] = trace.filter(kind="model_call")
    assert (response.output_tokens, response["finish_reason"], figures(trace)[2]) == (10, "length", 10)


def test_claudes_result_alone_is_a_run_and_an_aborted_one_is_interrupted(read):
    denied = [{"tool_name": "Write", "tool_use_id": "c", "tool_input": {"path": "a"}}]
    trace = read([s.claude_ending(result="Done.", permission_denials=denied)])

    assert (trace.summary().verdict, figures(trace)) == ("ok", (100, 900, 10, 0.5))
    assert read([s.claude_ending(terminal_reason="aborted_tools")]).summary().verdict == "interrupted"


def test_codex_counts_a_resumed_threads_running_total_once_in_one_file_or_two(read):
    first = SAMPLES["codex-exec"]
    second = [*first[:2], s.exec_item(0, "agent_message", text="Again."), s.exec_ending(turns=2)]

    assert figures(read(first + second)) == figures(read(a=first, b=second)) == (200, 1800, 20, 0)
    assert [(call.tool, call.error) for call in read(first).filter(kind="tool_call")] == [
        ("shell", "exit code 2: boom"),
        ("mcp__wiki__find", "timed out"),
    ]


def test_pi_is_ok_once_a_retry_has_worked_and_unknown_while_it_waits_for_one(read):
    retrying = [*PI_FAILS, {"type": "auto_retry_start"}]

    assert read([*retrying, *PI_ANSWERS, {"type": "auto_retry_end", "success": True}]).summary().verdict == "ok"
    assert read(retrying).summary().data()["incomplete"]


def test_copilot_is_priced_by_its_credits_and_without_them_not_at_all(read):
    *work, _ = SAMPLES["copilot"]
    answered = [s.copilot(4, "assistant.message", content="No."), s.copilot(4, "assistant.turn_end")]

    assert figures(read(SAMPLES["copilot"]))[3] == 0.5
    for ending in ([s.copilot_shutdown(4)], answered):
        trace = read(work + ending)
        assert (trace.summary().verdict, trace.stats().total.estimated_usd, figures(trace)[2]) == ("ok", 0, 10)


def test_copilots_resumed_session_adds_its_shutdowns_and_a_subagent_gets_a_lane(read):
    resumed = [
        s.copilot(5, "subagent.started", toolCallId="c", agentName="explore"),
        s.copilot(6, "assistant.message", model="gpt-5", outputTokens=10, parentToolCallId="c"),
        s.copilot_shutdown(7),
    ]

    trace = read(SAMPLES["copilot"] + resumed)

    assert figures(trace)[:3] == (200, 1800, 20)
    assert [event.lane for event in trace.filter(kind="model_call")] == ["log", "explore-c"]


def test_cursor_gives_a_reply_once_though_it_comes_in_parts_and_then_whole(read):
    init, *_, result = SAMPLES["cursor-stream"]

    trace = read([init, s.cursor_says("ha", 1), s.cursor_says("ha", 2), s.cursor_says("haha"), result])

    assert [event.text for event in trace.filter(kind="model_call")] == ["haha"]


def test_a_cursor_transcript_gives_the_words_as_typed_and_a_turns_error(read):
    trace = read([*SAMPLES["cursor"][:2], {"type": "turn_ended", "status": "error", "error": "Rate limit reached"}])

    assert [event.text for event in trace][:2] == ["go", "On it."]
    assert trace.summary().run.cause.error == "Rate limit reached"


def test_qwen_counts_a_subagents_request_once_with_or_without_its_file(read):
    parent = [*SAMPLES["qwen"], s.qwen_request(6, (50, 0, 5), subagent_name="explore")]
    usage = {"promptTokenCount": 50, "candidatesTokenCount": 5}
    child = [s.qwen(5, "assistant", {"text": "found"}, agentId="a1", model="qwen3", usageMetadata=usage)]

    assert figures(read(parent))[:3] == figures(read(a=parent, b=child))[:3] == (150, 900, 15)


def test_opencodes_database_and_export_agree_and_a_task_holds_its_session(read, tmp_path):
    info = {
        "role": "assistant",
        "modelID": "gpt-5",
        "time": {"created": s.MS, "completed": s.MS + 3000},
        "tokens": s.OPENCODE_TOKENS,
    }
    task = s.OPENCODE_CALL | {"tool": "task", "state": s.OPENCODE_CALL["state"] | {"metadata": {"sessionId": "child"}}}
    open_reply = {"role": "assistant", "time": {"created": s.MS + 1500}}
    with closing(sqlite3.connect(tmp_path / "opencode.db")) as database, database:
        database.executescript(
            "CREATE TABLE session (id, parent_id, title, time_created);"
            "CREATE TABLE part (id, message_id, session_id, data);"
            "CREATE TABLE message (id, session_id, time_created, data);"
            "INSERT INTO session VALUES ('s', NULL, 'Fix', 0), ('child', 's', 'Look around', 1)"
        )
        database.execute(
            "INSERT INTO message VALUES ('m', 's', 0, ?), ('n', 'child', 1, ?)",
            (json.dumps(info), json.dumps(open_reply)),
        )
        database.execute("INSERT INTO part VALUES ('p', 'm', 's', ?)", (json.dumps(task),))

    stored = runlane.load(tmp_path / "opencode.db")
    exported = read([{"info": {"id": "s"}, "messages": [{"info": info, "parts": [task]}]}])

    assert figures(stored) == figures(exported) == (100, 900, 10, 0)
    [run] = stored.summary().data()["runs"]
    assert (run["lanes"], run["incomplete"]) == (["opencode", "look-around-hild"], True)


def test_openhands_counts_a_response_with_two_calls_once_and_a_report_scores_the_run(read):
    prompt, action, *rest = SAMPLES["openhands"]
    response = json.loads(json.dumps(s.COMPLETION))
    response["choices"][0]["message"]["tool_calls"].append(s.OPENAI_CALL | {"id": "d"})
    actions = [
        action | {"id": id, "tool_call_metadata": {"tool_call_id": call, "model_response": response}}
        for id, call in [(1, "c"), (2, "d")]
    ]
    instance = {
        "instance_id": "i",
        "test_result": {},
        "report": {"resolved": False},
        "metrics": {"accumulated_cost": 2},
    }

    trace = read([instance | {"history": [prompt, *actions, *rest]}])

    assert (trace.stats().total.calls, figures(trace)) == (3, (100, 900, 10, 2))
    assert (trace.summary().verdict, trace.summary().data()["score"]) == ("failed", 0)


def test_the_openhands_sdks_events_give_calls_and_totals(read):
    used = {"prompt_tokens": 1000, "cache_read_tokens": 900, "completion_tokens": 10}
    stats = {
        "usage_to_metrics": {"agent": {"model_name": "gpt-5", "accumulated_cost": 0.5, "accumulated_token_usage": used}}
    }
    events = [
        {"kind": "MessageEvent", "source": "user", "llm_message": s.PROMPT[0]},
        {"kind": "ActionEvent", "tool_call_id": "c", "tool_call": {"name": "run", "arguments": '{"x": 1}'}},
        {
            "kind": "ObservationEvent",
            "tool_call_id": "c",
            "observation": {"content": [{"text": "boom"}], "exit_code": 1},
        },
        {"kind": "ConversationStateUpdateEvent", "key": "stats", "value": stats},
        {"kind": "ConversationStateUpdateEvent", "key": "execution_status", "value": "stuck"},
    ]

    trace = read([{"id": str(at), "source": "agent", "timestamp": iso(at)} | event for at, event in enumerate(events)])

    [call] = trace.filter(kind="tool_call")
    assert (call.args, call.error, figures(trace)) == ({"x": 1}, "exit code 1: boom", (100, 900, 10, 0.5))
    assert trace.summary().verdict == "failed"


@pytest.mark.parametrize("name", ["codex-exec", "copilot", "cursor-stream", "openhands"])
def test_a_command_that_printed_nothing_still_has_its_result(read, name):
    silent = json.loads(json.dumps(SAMPLES[name]).replace("boom\\n<exited with exit code 2>", "").replace("boom", ""))

    assert next(iter(read(silent).filter(kind="tool_call"))).output is not None


def test_qwens_stream_has_cached_tokens_in_its_input_and_a_message_for_each_kind_of_block(read):
    usage = {"input_tokens": 1000, "cache_read_input_tokens": 900, "output_tokens": 10}
    trace = read(
        [
            s.CLAUDE_INIT | {"qwen_code_version": "0.15.10", "model": "qwen3"},
            s.streamed("assistant", "Looking.", id="a", model="qwen3", usage={"input_tokens": 0, "output_tokens": 0}),
            s.streamed("assistant", [tool_use("c")], id="b", model="qwen3", usage=usage, stop_reason="tool_use"),
            s.claude_ending(modelUsage=None, usage=usage),
        ]
    )

    assert (trace.stats().total.calls, figures(trace)) == (2, (100, 900, 10, 0))


def test_copilots_usage_records_price_each_response_and_its_shutdown_adds_nothing(read):
    start, prompt, *rest = SAMPLES["copilot"]
    usage = {"model": "gpt-5", "inputTokens": 1000, "cacheReadTokens": 900, "outputTokens": 10}
    record = s.copilot(1, "session.usage_record", usage=usage | {"copilotUsage": {"totalNanoAiu": 5 * 10**10}})

    trace = read([start, prompt, record, *rest])

    assert figures(trace) == figures(trace.filter(kind="model_call")) == (100, 900, 10, 0.5)


def test_an_opencode_step_that_is_printed_late_still_comes_before_its_call(read):
    trace = read([event | {"timestamp": s.MS + 9000} for event in SAMPLES["opencode"]])

    [response], [call] = trace.filter(kind="model_call"), trace.filter(kind="tool_call")
    assert (response["started_at"], response.duration_ms) == (call["started_at"], None)


def test_a_resumed_claude_run_costs_only_what_it_added(read):
    def ending(so_far, own):
        return s.claude_ending(so_far, model_usage_since_last_result=s.claude_ending(own)["modelUsage"])

    resumed = [s.CLAUDE_INIT, s.streamed_reply("m1"), ending(5, 1), s.streamed_reply("m2"), ending(8, 3)]

    assert figures(read(resumed)) == (400, 3600, 40, 2)


@pytest.mark.parametrize("name", ["codex-exec", "copilot", "opencode"])
def test_a_failed_request_is_the_cause_and_not_the_failed_call_before_it(read, name):
    work = {"codex-exec": SAMPLES[name][:-2], "copilot": SAMPLES[name][:-1], "opencode": SAMPLES[name]}[name]

    assert read(work + FAILED_ENDS[name]).summary().run.cause.error.endswith("no quota")


def test_a_claude_run_lasts_as_long_as_its_result_says(read):
    trace = read([s.CLAUDE_INIT, s.streamed_reply("m1", second=9), s.claude_ending(duration_ms=4000)])

    assert trace.summary().data()["wall_ms"] == 4000


def test_a_stream_that_does_not_mark_responses_shows_no_number_of_model_calls(read):
    unmarked = [
        {key: value for key, value in each.items() if key != "model_call_id"} for each in SAMPLES["cursor-stream"]
    ]

    for trace in (read(codex=SAMPLES["codex-exec"]), read(cursor=unmarked)):
        assert not list(trace.filter(kind="model_call"))
        assert "and an unknown number to the model" in str(trace.summary())
        assert "model calls not logged" in str(trace.chat())
        assert trace.stats().total.unpriced_calls == 1
        assert not trace.check(max_calls=100).passed


def test_cursors_calls_of_one_response_make_one_model_call_though_they_run_in_turn(read):
    init, start, end, result = SAMPLES["cursor-stream"]

    trace = read([init, start, end, start | {"call_id": "d"}, end | {"call_id": "d"}, result])

    assert [event.kind for event in trace if event.is_call] == ["model_call", "tool_call", "tool_call"]


def test_tokens_that_only_a_total_shows_keep_a_cost_limit_from_passing(read):
    usage = {"input_tokens": 5000, "cache_read_input_tokens": 900, "output_tokens": 50}
    trace = read([s.CLAUDE_INIT, s.streamed_reply("m1"), s.claude_ending(modelUsage=None, usage=usage)])

    assert (trace.stats().total.unpriced_calls, trace.check(max_cost=100).passed) == (1, False)


def test_the_totals_of_a_codex_turn_that_failed_after_some_work_are_incomplete(read):
    work = SAMPLES["codex-exec"][:-1]

    summaries = [read(records + FAILED_ENDS["codex-exec"]).summary().data() for records in (work, work[:2])]

    assert [(each["verdict"], each["incomplete"]) for each in summaries] == [("failed", True), ("failed", False)]


def opencode_export(*messages):
    stored = [
        {"info": {"time": {"created": s.MS}} | info, "parts": [{"type": "text", "text": "hi"}]} for info in messages
    ]
    return [{"info": {"id": "s"}, "messages": stored}]


OPENCODE_ANSWER = {"role": "assistant", "time": {"created": s.MS, "completed": s.MS + 1}, "finish": "stop"}
OPENCODE_ABORTED = OPENCODE_ANSWER | {"error": {"name": "MessageAbortedError"}}
QWEN_CANCELLED = [*SAMPLES["qwen"][:-1], SAMPLES["qwen"][-1] | {"toolCallResult": {"status": "cancelled"}}]
COPILOT_ABORTED = [*SAMPLES["copilot"][:4], s.copilot(2, "abort")]
CURSOR_ABORTED = [*SAMPLES["cursor"][:2], {"type": "turn_ended", "status": "aborted", "error": "User stopped it"}]
#: A session whose last turn was cancelled, and the same with one more turn.
CANCELLED = {
    "copilot": (
        [*COPILOT_ABORTED, {"type": "result", "exitCode": 0}],
        [*COPILOT_ABORTED, s.copilot(3, "assistant.message", content="Done."), s.copilot_shutdown(4)],
    ),
    "cursor": (CURSOR_ABORTED, CURSOR_ABORTED + SAMPLES["cursor"]),
    "opencode": (opencode_export(OPENCODE_ABORTED), opencode_export(OPENCODE_ABORTED, OPENCODE_ANSWER)),
    "qwen": (QWEN_CANCELLED, [*QWEN_CANCELLED, s.qwen(4, "assistant", {"text": "Done."})]),
}


@pytest.mark.parametrize("name", CANCELLED)
def test_a_session_is_interrupted_if_its_last_turn_was_cancelled(read, name):
    assert [read(records).summary().verdict for records in CANCELLED[name]] == ["interrupted", "ok"]


MLFLOW_CHAT = SAMPLES["mlflow"][0]["data"]["spans"][1]
CUT_OFF = {
    "opencode, after a prompt": opencode_export(OPENCODE_ANSWER, {"role": "user"}),
    "opencode, between steps": opencode_export(OPENCODE_ANSWER | {"finish": "tool-calls"}),
    "qwen": SAMPLES["qwen"][:-1],
    "mlflow": [{"info": {"state": "IN_PROGRESS"}, "data": {"spans": [MLFLOW_CHAT]}}],
}


@pytest.mark.parametrize("name", CUT_OFF)
def test_a_stored_session_that_stops_within_a_turn_is_unknown(read, name):
    summary = read(CUT_OFF[name]).summary().data()

    assert (summary["verdict"], [doubt["kind"] for doubt in summary["doubts"]]) == ("unknown", ["end_missing"])


def test_a_cost_limit_does_not_pass_on_an_opencode_run_whose_subagent_is_not_printed(read):
    start, _, finish = SAMPLES["opencode"]
    trace = read([start, s.opencode(3, "tool_use", s.OPENCODE_CALL | {"tool": "task"}), finish])

    assert read(plain=SAMPLES["opencode"]).check(max_cost=1).passed
    assert (trace.summary().verdict, trace.check(max_cost=1).passed) == ("ok", False)


def test_qwen_shows_a_subagents_call_once_with_or_without_its_file(read):
    ran = {"event.name": "qwen-code.tool_call", "function_name": "grep", "status": "error", "prompt_id": "s#a#0"}
    parent = [
        *SAMPLES["qwen"],
        s.qwen_request(6, (50, 0, 5), subagent_name="explore", prompt_id="s#a#0"),
        s.qwen(7, "system", subtype="ui_telemetry", systemPayload={"uiEvent": ran}),
    ]
    usage = {"promptTokenCount": 50, "candidatesTokenCount": 5}
    child = [
        s.qwen(5, "assistant", {"functionCall": {"id": "g", "name": "grep"}}, agentId="a1", usageMetadata=usage),
        s.qwen(8, "tool_result", {"functionResponse": {"id": "g", "response": {"error": "no"}}}, agentId="a1"),
    ]

    for trace in (read(parent), read(a=parent, b=child)):
        assert [(call.tool, call.failed) for call in trace.filter(kind="tool_call")] == [("run", True), ("grep", True)]
