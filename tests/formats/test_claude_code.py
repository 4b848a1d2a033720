import json
import sys

import pytest
from formats.samples import NOON, claude, claude_reply, claude_result, iso, tool_use

import runlane


@pytest.mark.parametrize(
    ("counts", "expected"),
    [([(100, 5), (100, 5)], (100, 5)), ([(100, 2), (100, 80)], (100, 80)), ([(40, 0)] * 3, (40, 0))],
    ids=["repeated usage", "early streaming count", "no request id"],
)
def test_a_reply_stored_as_several_records_counts_once_at_its_final_size(read, counts, expected):
    total = read([claude_reply(second, "m1", tokens=tokens) for second, tokens in enumerate(counts)]).stats().total

    assert (total.calls, total.input_tokens, total.output_tokens) == (1, *expected)


def test_a_response_lasts_from_its_prompt_to_its_last_block(read):
    _, reply = read([claude("user", 0, "go"), claude_reply(2, "m1", "one"), claude_reply(5, "m1", "two")])

    assert (reply.ts, reply.duration_ms, reply.text) == (NOON, 5000, "one\ntwo")


def test_a_resumed_session_repeats_nothing(read):
    def history(session):
        return [
            claude("user", 0, "go", session),
            claude_reply(1, "m1", tool_use("t1"), session=session),
            claude_result(2, "t1", session=session),
        ]

    trace = read(first=history("s1"), resumed=[*history("s2"), claude_reply(9, "m2", session="s2")])

    assert sorted(event.kind for event in trace) == ["message", "model_call", "model_call", "tool_call"]
    assert trace.stats().total.input_tokens == 200


def test_alternating_inline_subagents_each_go_under_their_own_call(read):
    records = [
        claude_reply(1, "m1", tool_use("t1", "Task", prompt="count files", description="Counter")),
        claude_reply(2, "m1", tool_use("t2", "Task", prompt="find tests", description="Finder")),
        claude("user", 3, "find tests", isSidechain=True),
        claude("user", 4, "count files", isSidechain=True),
        claude_reply(5, "m2", "found", isSidechain=True, parentUuid="u3"),
        claude_reply(6, "m3", "counted", isSidechain=True, parentUuid="u4"),
    ]

    placed = {event.text: (event.parent, event.lane) for event in read(records)}

    assert placed["found"] == placed["find tests"] == ("t2", "finder-u3")
    assert placed["counted"] == placed["count files"] == ("t1", "counter-u4")


def test_a_subagent_in_its_own_file_nests_and_its_parents_copy_of_its_usage_is_ignored(read):
    outcome = {"agentId": "a1b2", "usage": {"input_tokens": 100}}
    parent = [claude_reply(1, "m1", tool_use("t1", "Agent")), claude_result(5, "t1", toolUseResult=outcome)]
    own = {"isSidechain": True, "agentId": "a1b2"}
    child = [claude("user", 2, "Review the cart with sk-ant-0123456789", **own), claude_reply(3, "m2", **own)]

    trace = read(parent=parent, child=child)

    [call] = trace.filter(tool="Agent")
    assert [event.parent for event in trace.filter(lane="review-cart-with-*")] == [call.id] * 2
    assert trace.stats().total.input_tokens == 200


def test_a_subagent_that_never_returned_is_placed_by_its_sidecar(tmp_path):
    folder = tmp_path / "s1" / "subagents"
    folder.mkdir(parents=True)
    (tmp_path / "s1.jsonl").write_text(json.dumps(claude_reply(1, "m1", tool_use("t1", "Agent"))))
    (folder / "agent-a1b2.jsonl").write_text(json.dumps(claude_reply(2, "m2", isSidechain=True, agentId="a1b2")))
    (folder / "agent-a1b2.meta.json").write_text('{"description": "Map views", "toolUseId": "t1"}')

    trace = runlane.load(tmp_path, quiet=True)

    [call], [reply] = trace.filter(tool="Agent"), trace.filter(lane="map-views-a1b2")
    assert (reply.parent, call.text) == (call.id, "no result was logged")


def test_a_file_named_by_its_session_gets_its_projects_name(read):
    session = "64f42b5c-9da1-4e5f-9ec1-aae47ca0f4c8"

    [event] = read(**{session: [claude("user", 0, "go", session, cwd="/home/me/shop")]})

    assert event.lane == "shop-a0f4c8"


def test_an_api_error_is_a_failed_call_and_other_synthetic_replies_are_no_calls(read):
    synthetic = {"model": "<synthetic>"}
    records = [
        claude("assistant", 1, "Overloaded", message=synthetic, isApiErrorMessage=True),
        claude("assistant", 2, "No response requested.", message=synthetic),
    ]

    assert [(event.kind, event.error) for event in read(records)] == [("model_call", "Overloaded"), ("message", None)]


def test_nan_and_lone_surrogates_lose_no_call(read):
    records = [claude_reply(1, "m1", tool_use("t1", x=float("nan"))), claude_result(2, "t1", "a\ud83db")]

    reply, call = read(records)

    assert (reply.input_tokens, call.duration_ms, call.output[0], call.output[-1]) == (100, 1000, "a", "b")


def test_a_call_is_joined_with_its_result_however_much_lies_between(read):
    records = [claude_reply(0, "first", tool_use("slow"))]
    for second in range(1, 3000, 2):
        records += [claude_reply(second, f"m{second}", tool_use(f"t{second}")), claude_result(second + 1, f"t{second}")]

    calls = list(read([*records, claude_result(4000, "slow")]).filter(kind="tool_call"))

    assert sorted(call.duration_ms for call in calls) == [1000] * 1500 + [4_000_000]


def test_a_result_counts_whatever_is_noted_beside_it(read):
    records = [claude_reply(1, "m1", tool_use("t1")), claude_result(2, "t1", "no", is_error=True, toolUseResult=False)]

    assert [event.error for event in read([{"type": "fork-context-ref"}, *records])] == [None, "no"]


def with_usage(reply, **usage):
    reply["message"]["usage"] |= usage
    return reply


def notice(call, status):
    parts = f"<tool-use-id>{call}</tool-use-id><status>{status}</status><summary>make ended</summary>"
    return f"<task-notification>{parts}<result><status>failed</status></result></task-notification>"


def test_advisor_and_compaction_calls_count_beside_the_response_and_once(read):
    iterations = [
        {"type": "message", "input_tokens": 100, "output_tokens": 10},
        {"type": "advisor_message", "model": "claude-opus-4-5", "input_tokens": 5000, "output_tokens": 70},
        {"type": "compaction", "input_tokens": 900, "output_tokens": 20},
    ]
    blocks = [
        {"type": "server_tool_use", "id": "srv", "name": "advisor", "input": {}},
        {"type": "advisor_tool_result", "tool_use_id": "srv", "content": {"type": "advisor_result", "text": "Test it"}},
    ]

    trace = read([with_usage(claude_reply(at, "m1", block), iterations=iterations) for at, block in enumerate(blocks)])

    by_model = {group.key["model"]: group.input_tokens for group in trace.stats("model").groups}
    assert by_model == {"claude-opus-4-5": 5000, "claude-sonnet-4-5": 1000, None: 0}
    assert [call.output for call in trace.filter(tool="advisor")] == ["Test it"]
    assert "claude-opus" not in trace.chat().render()  # it took no turn in the conversation


def test_the_heading_of_a_chat_holds_what_its_side_calls_cost(read):
    advisor = {"type": "advisor_message", "model": "claude-opus-4-5", "input_tokens": 5000, "output_tokens": 70}

    trace = read([claude("user", 0, "Fix it"), with_usage(claude_reply(1, "m1"), iterations=[advisor])])

    heading = trace.chat().render().splitlines()[0]
    assert heading.endswith(f"1 model call, 1 side call, ~{trace.stats().total.estimated_usd:.4f} USD")


def test_fast_mode_has_its_own_rate(read):
    def estimate(speed):
        reply = with_usage(claude_reply(1, "m1"), speed=speed)
        reply["message"]["model"] = "claude-opus-5"
        return read([reply]).stats().total.estimated_usd

    # The last genai-prices for Python 3.10 lists no fast mode, which is then unpriced.
    assert estimate("fast") == pytest.approx((2 if sys.version_info >= (3, 11) else 0) * estimate("standard"))
    assert estimate("standard")


@pytest.mark.parametrize(("status", "ours"), [("failed", "error"), ("killed", "cancelled"), ("completed", "ok")])
@pytest.mark.parametrize("mid_turn", [True, False])
def test_background_work_ends_as_its_notice_says(read, status, ours, mid_turn):
    told = claude("user", 60, notice("t1", status))
    if mid_turn:
        queued = {"type": "queued_command", "commandMode": "task-notification", "prompt": notice("t1", status)}
        told |= {"type": "attachment", "message": None, "attachment": queued}
    launch = [claude_reply(1, "m1", tool_use("t1")), claude_result(2, "t1", toolUseResult={"backgroundTaskId": "b"})]
    meanwhile = [claude("user", 3, "wait", uuid=f"w{number}") for number in range(2500)]

    trace = read([*launch, *meanwhile, told, claude_reply(90, "m2")])

    assert [call.status for call in trace.filter(tool="Bash")] == [ours]
    assert [event.name for event in trace.filter(grep="task-notification")] == ["system"]
    assert list(trace.filter(kind="model_call"))[-1].duration_ms == 30_000


def test_a_notice_that_was_only_queued_tells_how_its_task_ended(read):
    launch = [claude_reply(1, "m1", tool_use("t1")), claude_result(2, "t1", toolUseResult={"backgroundTaskId": "b"})]
    queued = {"type": "queue-operation", "operation": "enqueue", "sessionId": "s1", "content": notice("t1", "killed")}

    assert [call.status for call in read([*launch, queued]).filter(tool="Bash")] == ["cancelled"]


def test_bookkeeping_gives_no_rows_and_the_last_noted_total_is_shown(read):
    def noted(usd):
        used = {"claude-sonnet-4-5": {"inputTokens": 150, "outputTokens": 10}}
        return {"type": "cost-state", "sessionId": "s1", "totalCostUSD": usd, "modelUsage": used}

    link = {"type": "pr-link", "sessionId": "s1", "timestamp": iso(3000)}
    setting = {"type": "agent-setting", "sessionId": "s1"}

    trace = read([setting, claude("user", 0, "go"), noted(0.1), claude_reply(2, "m1"), noted(0.25), link])

    summary = trace.summary().data()
    assert (summary["verdict"], len(summary["runs"]), summary["wall_ms"], trace.notices) == ("ok", 1, 2000, [])
    assert summary["disputes"][0]["reported"] == {"input_tokens": 150, "output_tokens": 10, "cost_usd": 0.25}


def test_a_fork_counts_only_its_own_work_with_or_without_its_parent(read):
    parent = [claude("user", 0, "go"), claude_reply(1, "m1", tool_use("t1")), claude_result(2, "t1")]
    copies = [
        r | {"sessionId": "s2", "uuid": f"n{r['uuid']}", "forkedFrom": {"messageUuid": r["uuid"]}} for r in parent
    ]
    fork = [*copies, claude_reply(9, "m2", tokens=(7, 1), session="s2")]

    both, alone = read(fork=fork, parent=parent), read(fork=fork)

    assert [(event.name, event.session) for event in both.filter(kind="message")] == [("user", "s1")]
    assert [(event.name, event.text) for event in alone.filter(kind="message")] == [("context", "go")]
    assert (both.stats().total.input_tokens, alone.stats().total.input_tokens, alone.notices) == (107, 7, [])


@pytest.mark.parametrize("id", ["relay", "chatcmpl-00000000000000000000"])
def test_a_gateway_that_reuses_one_message_id_loses_no_call(read, id):
    def session(name, at, size):
        return [
            claude("user", at, "go", name),
            claude_reply(at + 1, id, tool_use("t"), (size, 1), session=name),
            claude_result(at + 2, "t", session=name),
            claude_reply(at + 3, id, "ok", (size + 1, 1), session=name),
            claude("user", at + 4, "again", name),
            claude_reply(at + 5, id, "ok", (size + 1, 1), session=name),
        ]

    total = read(a=session("a", 0, 100), b=session("b", 10, 200)).stats().total

    assert (total.calls, total.input_tokens) == (8, 904)


def test_the_copies_of_its_requests_that_claude_code_keeps_give_no_row(read):
    from formats.samples import claude, claude_result

    blob = {"type": "api-request-blob", "sessionId": "s1", "hash": "9f", "message": claude_result(1, "c")["message"]}

    assert [event.kind for event in read([claude("user", 0, "go"), blob])] == ["message"]
