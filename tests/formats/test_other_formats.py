import pytest
from formats.samples import NOON, OTHERS, SAME_RUN, chat_call, chat_result, eliot, iso, pi

import runlane


def test_steps_become_children_and_their_total_is_not_added(read):
    trace = read(OTHERS["steps"])

    job, plan, work, fetch = trace
    assert [event.parent for event in (job, plan, work, fetch)] == [None, job.id, job.id, work.id]
    assert (trace.stats().total.calls, trace.stats().total.cost_usd) == (2, 0.75)


def test_agenttraces_cost_of_zero_for_an_unknown_model_is_unpriced(read):
    total = read(OTHERS["agenttrace"]).stats().total

    assert (total.calls, total.errors, total.cost_usd, total.unpriced_calls, total.input_tokens) == (3, 1, 0.5, 1, 101)


def test_a_format_without_times_is_drawn_in_order(read):
    trace = read(OTHERS["agentsnap"])

    drawn = str(trace.tree())
    assert drawn.index("search") < drawn.index("fetch") < drawn.index("timed out")
    assert [event.ts for event in trace] == [None] * 3


def test_atif_counts_neither_copied_context_nor_final_totals_and_nests_its_subagents(read):
    trace = read(OTHERS["atif"])

    total = trace.stats().total
    [call], [found] = trace.filter(tool="delegate"), trace.filter(lane="scout-1")
    assert (total.calls, total.input_tokens, total.cache_read_tokens, total.cost_usd) == (3, 100, 900, 0.5)
    assert found.parent == call.id


def test_atif_reads_the_extras_that_harbors_agents_write(read):
    step = {
        "source": "agent",
        "tool_calls": [{"tool_call_id": "c", "function_name": "Bash"}],
        "observation": {"results": [{"source_call_id": "c", "content": "no", "extra": {"tool_result_is_error": True}}]},
        "metrics": {"prompt_tokens": 1000, "cached_tokens": 900, "extra": {"cache_write_tokens": 60}},
    }
    run = {"schema_version": "ATIF-v1.7", "agent": {"model_name": "gpt-5"}, "steps": [step]}

    total = read([run]).stats().total

    assert (total.errors, total.input_tokens, total.cache_write_tokens) == (1, 40, 60)


def test_chat_calls_that_share_an_id_pair_with_results_in_order(read):
    messages = [chat_call("0", "a"), chat_call("0", "b"), chat_result("0", "first"), chat_result("0", "second")]

    for records in (messages, [{"traj": messages, "reward": 1}]):
        assert [(call.tool, call.output) for call in read(records).filter(tool="*")] == [
            ("a", "first"),
            ("b", "second"),
        ]


def test_fields_that_people_add_to_chat_messages_count(read):
    reply, _ = read([chat_call("c") | {"cost_usd": 0.5, "latency_ms": 40, "session_id": "s"}])

    assert (reply.cost_usd, reply.duration_ms, reply.session) == (0.5, 40, "s")


def test_swe_agents_totals_count_once_and_a_run_that_gave_up_fails(read):
    steps = [{"action": "open a.py", "observation": "1: x", "execution_time": 0.25}]
    info = {"exit_status": "exit_cost", "model_stats": {"tokens_sent": 70, "instance_cost": 3}}

    trace = read([{"trajectory": steps, "history": [chat_call("c", "open")], "info": info}])

    [call], [failure] = trace.filter(kind="tool_call"), trace.filter(errors=True)
    assert (call.tool, call.args, call.duration_ms, failure.error) == ("open", "a.py", 250, "exit_cost")
    assert (trace.stats().total.input_tokens, trace.stats().total.cost_usd) == (70, 3)


def test_mini_swe_agents_commands_in_code_blocks_are_calls(read):
    messages = [
        {"role": "assistant", "content": "Look.\n```bash\nls nowhere\n```"},
        {"role": "user", "content": "<returncode>2</returncode>\n<output>no</output>"},
    ]

    _, call, _ = read([{"trajectory_format": "mini-swe-agent-1", "messages": messages}])

    assert (call.args, call.error) == ({"command": "ls nowhere"}, "exit code 2")


def test_a_reply_that_mini_swe_agent_could_not_parse_is_still_paid_for(read):
    billed = {"cost": 0.25, "response": {"model": "gpt-5", "usage": {"prompt_tokens": 70}}}
    run = SAME_RUN["swe-agent"][0]
    run = run | {"messages": [*run["messages"], {"role": "user", "content": "No tool calls found.", "extra": billed}]}

    total = read([run]).stats().total

    assert (total.calls, total.input_tokens, total.cost_usd) == (3, 170, 0.75)


def test_a_gemini_command_that_exits_non_zero_fails_though_marked_a_success(read):
    def shell(id, output):
        result = [{"functionResponse": {"response": {"output": output}}}]
        return {"id": id, "name": "run_shell_command", "status": "success", "result": result}

    calls = [shell("a", "Output: no\nExit Code: 1\nProcess Group PGID: 7"), shell("b", "Output: x\nExit Code: 1\nmore")]
    document = {"sessionId": "s", "projectHash": "p", "messages": [{"id": "m", "type": "gemini", "toolCalls": calls}]}

    assert [call.error for call in read([document]).filter(kind="tool_call")] == ["exit code 1: no", None]


def gemini_response(id, output):
    return {"functionResponse": {"id": id, "response": {"output": output}}}


def test_gemini_rewriting_its_history_changes_no_call(read):
    failed = "<untrusted_context>\nOutput: no\nExit Code: 1\n</untrusted_context>"
    results = [gemini_response("a", "Output: fine"), gemini_response("b", failed)]
    calls = [{"id": id, "name": "run_shell_command", "status": "success", "result": results} for id in "ab"]
    reply = {"id": "m", "type": "gemini", "model": "gemini-2.5-pro", "content": "Running.", "toolCalls": calls}
    trimmed = reply | {"toolCalls": [call | {"result": [gemini_response(call["id"], "masked")]} for call in calls]}
    put_in = {"id": "n", "type": "gemini", "content": [{"text": "Got it."}], "tokens": None}

    trace = read([SAME_RUN["gemini"][0], reply, {"$set": {"messages": [trimmed, put_in]}}])

    assert [call.error for call in trace.filter(kind="tool_call")] == [None, "exit code 1: no"]
    assert trace.stats().total.calls == 3


def test_a_gemini_subagent_lies_under_the_call_that_started_it(read):
    call = {"id": "c", "name": "invoke_agent", "status": "success", "agentId": "agent-1234"}
    parent = [SAME_RUN["gemini"][0], {"id": "m", "type": "gemini", "timestamp": iso(0), "toolCalls": [call]}]
    header = {"sessionId": "agent-1234", "projectHash": "p", "kind": "subagent"}
    child = [header, {"id": "u", "type": "user", "timestamp": iso(1), "content": "Count files"}]

    drawn = str(read(parent=parent, child=child).tree()).splitlines()

    assert "invoke_agent" in drawn[-2]
    assert drawn[-1].startswith("   └─ [count-files-1234]")


def test_a_password_in_a_task_does_not_become_part_of_a_lanes_name(read):
    header = {"sessionId": "agent-1234", "projectHash": "p", "kind": "subagent"}

    [task] = read([header, {"id": "u", "type": "user", "content": "password: huntertwo"}])

    assert task.lane == "password-1234"


@pytest.mark.parametrize("name", ["pi", "gemini"])
def test_a_copied_session_counts_once(read, name):
    assert read(one=SAME_RUN[name], two=SAME_RUN[name]).stats().total == read(SAME_RUN[name]).stats().total


def test_the_calls_of_an_aborted_pi_reply_are_cancelled(read):
    reply = pi(1, role="assistant", stopReason="aborted", content=[{"type": "toolCall", "id": "c", "name": "bash"}])

    assert [event.status for event in read([SAME_RUN["pi"][0], reply])] == ["cancelled"] * 2


def test_eliots_levels_become_a_tree_that_keeps_an_action_with_no_end(read):
    note, run = read([eliot(0, [1], action_type="run", action_status="started"), eliot(1, [2], message_type="note")])

    assert (note.parent, run.duration_ms, run.text) == (run.id, None, "no end was logged")


LOGGERS = {
    "pino": {"level": 50, "time": NOON * 1000 + 500, "pid": 1, "msg": "fetch failed"},
    "bunyan": {"name": "app", "v": 0, "level": 50, "time": iso(0.5), "msg": "fetch failed"},
    "zap": {"level": "error", "ts": NOON + 0.5, "logger": "http", "msg": "fetch failed"},
    "structlog": {"level": "error", "timestamp": iso(0.5), "event": "fetch failed"},
    "python-json-logger": {"asctime": "2026-05-01 12:00:00,500", "levelname": "ERROR", "message": "fetch failed"},
    "loguru": OTHERS["loguru"][0],
}


@pytest.mark.parametrize("name", LOGGERS)
def test_common_loggers_give_their_time_text_and_failure(read, name):
    [event] = runlane.load(read([LOGGERS[name]]).paths, tz="UTC")

    assert (event.ts, event.text or event.kind, event.status) == (NOON + 0.5, "fetch failed", "error")


@pytest.mark.parametrize("spell", [iso, lambda s: iso(s)[:-1], lambda s: NOON + s, lambda s: (NOON + s) * 1000])
def test_a_calls_duration_is_right_however_its_times_are_spelled(read, spell):
    _, call = read([chat_call("c") | {"ts": spell(1)}, chat_result("c", "ok") | {"ts": spell(3.5)}])

    assert call.duration_ms == 2500


def test_figures_written_as_text_count(read):
    reply = pi(1, role="assistant", usage={"input": "100", "cost": {"total": "0.5"}})

    total = read([SAME_RUN["pi"][0], reply]).stats().total

    assert (total.input_tokens, total.cost_usd) == (100, 0.5)


@pytest.mark.parametrize(
    "run",
    [
        {
            "schema_version": "ATIF-v1.5",
            "steps": [{"source": "agent", "metrics": {"cost_usd": 1}}],
            "final_metrics": {"total_cost_usd": 3},
        },
        {
            "trajectory_format": "mini-swe-agent-1",
            "messages": [{"role": "assistant", "content": "hi", "extra": {"cost": 1}}],
            "info": {"model_stats": {"instance_cost": 3}},
        },
        {"totalUsage": {}, "latencyMs": 1, "totalCostUsd": 3, "steps": [{"model": "m", "costUsd": 1}]},
        {"cost": 3, "steps": [{"model": "m", "cost": 1}]},
        {"cost": 3, "messages": [{"role": "assistant", "content": "hi", "cost": 1}]},
    ],
)
def test_a_runs_own_total_is_shown_beside_what_its_steps_add_up_to(read, run):
    stats = read([run]).stats()

    assert (stats.total.cost_usd, [each.reported for each in stats.disputes]) == (1, [{"cost_usd": 3}])
