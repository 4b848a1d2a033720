import pytest
from formats.samples import NOON, codex, codex_item, codex_tokens, codex_turn, iso

FIRST = codex(0, "session_meta", id="first")


def test_a_fork_adds_only_what_it_did_itself(read):
    fork = [
        codex(50, "session_meta", id="fork", forked_from_id="first"),
        codex(50, "session_meta", id="first"),
        *codex_turn(50, "turn1", (100, 0, 5), (100, 0, 5), pace=0),
        *codex_turn(60, "turn2", (300, 0, 9), (200, 0, 4)),
    ]

    trace = read(first=[FIRST, *codex_turn(1, "turn1", (100, 0, 5), (100, 0, 5))], fork=fork)

    replies = [(event.ts - NOON, event.input_tokens) for event in trace.filter(kind="model_call")]
    assert (replies, trace.stats().total.events) == ([(1, 100), (60, 200)], 4)


@pytest.mark.parametrize("turns", [("a", "b"), (None, None)])
def test_two_sessions_that_happen_to_use_the_same_tokens_both_count(read, turns):
    files = {
        name: [codex(0, "session_meta", id=name), *codex_turn(1, turn, (100, 0, 5), (100, 0, 5))]
        for name, turn in zip(("one", "two"), turns)
    }

    assert read(**files).stats().total.input_tokens == 200


def test_a_total_inherited_from_another_session_is_not_spent_again(read):
    records = [FIRST, codex_tokens(0, (900, 0, 9), (400, 0, 4)), *codex_turn(1, "t", (1000, 0, 14), (100, 0, 5))]

    assert read(records).stats().total.input_tokens == 100


@pytest.mark.parametrize("ledger_first", [True, False])
def test_usage_written_both_by_response_and_as_a_total_counts_once(read, ledger_first):
    records = [FIRST]
    for turn in (1, 2):
        *items, totals = codex_turn(turn * 10, f"t{turn}", (turn * 100, 0, turn * 5), (100, 0, 5))
        usage = totals["payload"]["info"]["last_token_usage"]
        ledger = codex(turn * 10 + 1, "token_usage_record", response_id=f"r{turn}", usage=usage)
        records += [*items, *((ledger, totals) if ledger_first else (totals, ledger))]

    total = read(records).stats().total

    assert (total.calls, total.input_tokens) == (2, 200)


@pytest.mark.parametrize(
    ("output", "status"),
    [
        ('{"output": "no", "metadata": {"exit_code": 1}}', "error"),
        ('{"output": "Exit code: 1", "metadata": {"exit_code": 0}}', "ok"),
        ("Chunk ID: 1\nProcess exited with code 127\nOutput:\n", "error"),
        ("Process running with session ID 4\nOutput:\nExit code: 1\n", "ok"),
        ("apply_patch verification failed: no such file", "error"),
        ([{"type": "input_text", "text": "Script failed\nOutput:\n"}], "error"),
        ([{"type": "input_text", "text": "Script completed\nOutput:\nScript failed"}], "ok"),
        ("aborted by user after 3.0s", "cancelled"),
    ],
)
def test_failure_is_read_from_codexs_own_words_and_not_from_what_a_command_printed(read, output, status):
    call = codex_item(1, "custom_tool_call", name="exec", input="ls", call_id="c", status="completed")

    [event] = read([FIRST, call, codex_item(2, "custom_tool_call_output", call_id="c", output=output)]).filter(tool="*")

    assert event.status == status


def test_a_spawned_agent_is_a_named_lane_under_its_call(read):
    parent = [
        FIRST,
        codex_item(1, "function_call", name="spawn_agent", arguments="{}", call_id="c"),
        codex_item(2, "function_call_output", call_id="c", output='{"agent_id": "kid-0001"}'),
    ]
    source = {"subagent": {"thread_spawn": {"parent_thread_id": "first", "agent_nickname": "Boole"}}}
    child = [codex(2, "session_meta", id="kid-0001", source=source), *codex_turn(3, "t", (9, 0, 1), (9, 0, 1))]

    trace = read(parent=parent, child=child)

    [call] = trace.filter(tool="spawn_agent")
    assert [event.parent for event in trace.filter(lane="boole-0001")] == [call.id] * 2


def test_the_old_layout_has_calls_but_no_made_up_times(read):
    records = [
        {"id": "old", "timestamp": iso(0), "instructions": None},
        {"record_type": "state"},
        codex_item(0, "function_call", name="shell", arguments="{}", call_id="c")["payload"],
        codex_item(0, "function_call_output", call_id="c", output="fine")["payload"],
    ]

    [call] = read(records).filter(kind="tool_call")

    assert (call.session, call.output, call.ts, call.duration_ms) == ("old", "fine", None, None)


def test_replayed_rows_stay_in_the_session_that_they_came_from(read):
    turn = [codex_turn(second, "turn1", (100, 0, 5), (100, 0, 5), pace) for second, pace in ((1, 1), (50, 0))]
    fork = [codex(50, "session_meta", id="a-fork-with-a-long-id", forked_from_id="first"), FIRST, *turn[1]]

    trace = read(fork=fork, first=[FIRST, *turn[0]])

    assert [(event.session, event.duration_ms) for event in trace] == [("first", None), ("first", 1000)]


@pytest.mark.parametrize(
    "outcome",
    [
        {"type": "mcp_tool_call_end", "call_id": "c", "result": {"Err": "boom"}},
        {
            "type": "mcp_tool_call_end",
            "call_id": "c",
            "result": {"Ok": {"isError": True, "content": [{"text": "boom"}]}},
        },
        {"type": "item_completed", "item": {"type": "McpToolCall", "id": "c", "error": {"message": "boom"}}},
    ],
)
def test_an_mcp_call_fails_by_its_event_since_its_result_does_not_say(read, outcome):
    call = codex_item(0, "function_call", name="search", call_id="c")
    result = codex_item(1, "function_call_output", call_id="c", output="boom")

    assert [event.error for event in read([call, codex(1, "event_msg", **outcome), result]).filter(tool="*")] == [
        "boom"
    ]


def test_a_command_that_fails_inside_a_script_is_shown_but_is_no_second_call(read):
    def failed(id):
        command = {"type": "CommandExecution", "id": id, "command": ["make"], "exit_code": 2, "aggregated_output": "no"}
        return codex(1, "event_msg", type="item_completed", item=command)

    records = [
        codex_item(0, "custom_tool_call", name="exec", call_id="script"),
        failed("inner"),
        codex_item(1, "custom_tool_call_output", call_id="script", output=[{"text": "Script completed\nOutput:\n"}]),
        codex_item(1, "function_call", name="exec_command", call_id="direct"),
        failed("direct"),
        codex_item(2, "function_call_output", call_id="direct", output="Process exited with code 2\nOutput:\nno"),
    ]

    assert [(event.kind, event.name, event.error) for event in read(records).filter(errors=True)] == [
        ("message", "command", "exit code 2: no"),
        ("tool_call", "exec_command", "exit code 2: no"),
    ]


def test_a_message_from_another_agent_is_kept_and_a_refused_spawn_has_failed(read):
    records = [
        codex_item(0, "agent_message", author="/root", content=[{"type": "input_text", "text": "Judge it"}]),
        codex(0, "event_msg", type="agent_message", message="a repeat"),
        codex_item(1, "function_call", name="spawn_agent", call_id="c"),
        codex_item(2, "function_call_output", call_id="c", output="collab spawn failed: agent thread limit reached"),
    ]

    task, _, spawn = read(records)

    assert (task.text, spawn.status) == ("Judge it", "error")


def ledger(second, response, tokens):
    return codex(second, "token_usage_record", response_id=response, usage={"input_tokens": tokens, "output_tokens": 5})


@pytest.mark.parametrize("told_by", ["a pause", "timed ids", "ordinals"])
@pytest.mark.parametrize("copies_totals", [True, False])
def test_a_subagent_counts_only_its_own_work_with_or_without_its_parent(read, told_by, copies_totals):
    ids = [f"019e5615-000{n}-7000-8000-000000000000" if told_by == "timed ids" else f"id{n}" for n in range(4)]
    parent, first_turn, child, own_turn = ids
    *turn, counted = codex_turn(1, first_turn, (100, 0, 5), (100, 0, 5))
    copied = codex_turn(50, first_turn, (100, 0, 5), (100, 0, 5), pace=0)[: 4 if copies_totals else 3]
    head = [codex(50, "session_meta", id=child, forked_from_id=parent), codex(50, "session_meta", id=parent), *copied]
    records = [*head, *codex_turn(60 if told_by == "a pause" else 50, own_turn, (107, 0, 10), (7, 0, 5), pace=0)]
    if told_by == "ordinals":
        records[0]["payload"]["subagent_history_start_ordinal"] = len(head)
        records = [record | {"ordinal": at} for at, record in enumerate(records)]

    both = read(parent=[codex(0, "session_meta", id=parent), *turn, ledger(2, "r1", 100), counted], child=records)

    totals = both.stats().total, read(child=records).stats().total
    assert [(each.calls, each.input_tokens, each.unpriced_calls) for each in totals] == [(2, 107, 0), (1, 7, 0)]
    assert [event.name for event in both.filter(kind="message")] == ["user", "user"]


@pytest.mark.parametrize("also_as_event", [True, False])
def test_a_turn_that_died_fails_the_run(read, also_as_event):
    event = [codex(9, "event_msg", type="error", message="Out of quota")] * also_as_event
    end = codex(9, "event_msg", type="task_complete", error={"message": "Out of quota"})

    trace = read([FIRST, *codex_turn(1, "t", (9, 0, 1), (9, 0, 1)), *event, end])

    assert (trace.summary().verdict, [each.error for each in trace.filter(errors=True)]) == ("failed", ["Out of quota"])


def test_an_mcp_tool_is_named_with_its_server(read):
    spaces = ["mcp__wiki", "mcp__tickets__", "functions"]
    calls = [codex_item(1, "function_call", name="search", namespace=each, call_id=each) for each in spaces]

    tools = [call.tool for call in read([FIRST, *calls]).filter(kind="tool_call")]

    assert tools == ["mcp__wiki__search", "mcp__tickets__search", "search"]


def test_a_gateway_that_reuses_one_response_id_loses_no_usage(read):
    assert read([FIRST, ledger(1, "r", 100), ledger(2, "r", 200)]).stats().total.input_tokens == 300
