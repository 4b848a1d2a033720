"""Conversations compare by what was said."""

import json
import uuid

import pytest

import runlane


def new_id(prefix):
    return f"{prefix}_{uuid.uuid4().hex}"


def chat_turn(arguments, result):
    call = {
        "id": new_id("call"),
        "type": "function",
        "function": {"name": "refund", "arguments": json.dumps(arguments)},
    }
    return call, [
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": call["id"], "content": result},
    ]


def anthropic_turn(arguments, result):
    call = {"type": "tool_use", "id": new_id("toolu"), "name": "refund", "input": arguments}
    answer = {"type": "tool_result", "tool_use_id": call["id"], "content": result}
    return call, [{"role": "assistant", "content": [call]}, {"role": "user", "content": [answer]}]


def responses_turn(arguments, result):
    call = {"type": "function_call", "id": new_id("fc"), "call_id": new_id("call"), "name": "refund"}
    call["arguments"] = json.dumps(arguments)
    return call, [call, {"type": "function_call_output", "call_id": call["call_id"], "output": result}]


@pytest.fixture(params=[chat_turn, anthropic_turn, responses_turn])
def agent(request, tmp_path):
    def run(system="Be brief.", task="Refund it.", image="AAAA", order=977, result="done", kind="integer"):
        photo = {"type": "image", "source": {"media_type": "image/png", "data": image}}
        messages = [{"role": "user", "content": task}, {"role": "user", "content": [photo]}]
        tools = [{"name": "refund", "input_schema": {"properties": {"id": {"type": kind}}}}]
        with runlane.StepLogger(tmp_path / f"{uuid.uuid4().hex}.jsonl") as log, log.step("agent", messages=messages):
            for turn in range(4):
                with log.step("chat", model="m", system=system, tools=tools, messages=messages):
                    call, added = request.param({"id": order if turn == 1 else turn}, result if turn == 0 else "ok")
                with log.step("refund", args={"call": call, "call_id": new_id("call")}):
                    messages += added
        return log.path

    return run


def test_provider_ids_make_no_difference_in_a_diff_or_a_snapshot(agent, cli):
    first, second = agent(), agent()
    cli("snapshot", first, "-o", "base.jsonl")

    assert runlane.diff(first, second).same and runlane.diff("base.jsonl", second).same
    assert cli("snapshot", first).stdout == cli("snapshot", second).stdout == cli("snapshot", "base.jsonl").stdout


@pytest.mark.parametrize(
    ("edit", "fields"),
    [
        ({"system": "Be kind."}, ["system"]),
        ({"task": "Keep it."}, ["messages.0.content"]),
        ({"image": "BBBB"}, ["messages.1.content"]),
        ({"kind": "string"}, ["tools.refund.schema.properties.id.type"]),
        ({"result": "refused"}, ["messages.1.content"]),
        ({"order": 111}, ["args.call.arguments.id", "messages.0.tool_calls.0.arguments.id"]),
    ],
)
@pytest.mark.parametrize("from_snapshot", [False, True])
def test_a_change_shows_where_it_entered_and_in_no_later_history(agent, cli, edit, fields, from_snapshot):
    before = agent()
    cli("snapshot", before, "-o", "base.jsonl")

    changes = runlane.diff("base.jsonl" if from_snapshot else before, agent(**edit)).changes

    assert [each.field for change in changes for each in change.fields] == fields


def test_a_thread_that_the_provider_keeps_shows_its_instructions_once(write_run):
    def run(name, instructions):
        calls = [{"input": [{"role": "user", "content": "Hi"}]}]
        calls += [{"input": "More", "previous_response_id": new_id("resp")} for _ in range(2)]
        return write_run(name, *({"model": "m", "args": call | {"instructions": instructions}} for call in calls))

    assert runlane.diff(run("a.jsonl", "Be brief."), run("b.jsonl", "Be brief.")).same
    assert len(runlane.diff(run("c.jsonl", "Be brief."), run("d.jsonl", "Be kind.")).changes) == 1


def test_a_span_s_own_attributes_and_settings_still_count(write_run):
    def run(name, **more):
        attributes = {"gen_ai.conversation.id": new_id("c"), "order.id": 977, "gen_ai.request.temperature": 0}
        return write_run(name, {"model": "m", "attributes": attributes | more})

    assert runlane.diff(run("a.jsonl"), run("b.jsonl")).same
    for edit in ({"order.id": 111}, {"gen_ai.request.temperature": 1}):
        assert not runlane.diff(run("a.jsonl"), run("b.jsonl", **edit)).same
