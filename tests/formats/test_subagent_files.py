"""A transcript that is named alone brings its subagents' files."""

import json

import pytest
from formats.samples import claude, claude_reply, claude_result, codex, codex_turn, iso, tool_use

import runlane

PARENT, CHILD, GRANDCHILD, STRANGER = (f"{digit * 8}-0000-4000-8000-000000000000" for digit in "1234")


def write(path, *records):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def agent(name, session=PARENT):
    own = {"isSidechain": True, "agentId": name, "session": session}
    return claude("user", 3, "look", uuid=f"p{name}", **own), claude_reply(4, f"m{name}", uuid=f"r{name}", **own)


@pytest.mark.parametrize("place", [f"{PARENT}/subagents", "."])
def test_claude_code(tmp_path, place):
    launch = claude_reply(1, "m1", tool_use("t1", "Agent"), session=PARENT)
    result = claude_result(5, "t1", session=PARENT, toolUseResult={"agentId": "a1"})
    parent = write(tmp_path / f"{PARENT}.jsonl", launch, result)
    child = write(tmp_path / place / "agent-a1.jsonl", *agent("a1"))
    write(tmp_path / "agent-b2.jsonl", *agent("b2", STRANGER))

    for trace in (runlane.load(parent), runlane.load([parent, child]), runlane.load(parent, lane_names=["main"])):
        assert (trace.stats().total.input_tokens, trace.notices) == (200, [])


def test_a_workflow_is_one_run_with_its_agents_under_the_call(tmp_path):
    launch = claude_reply(1, "m1", tool_use("t1", "Workflow"), session=PARENT)
    result = claude_result(2, "t1", session=PARENT, toolUseResult={"status": "async_launched", "runId": "wf_1"})
    parent = write(tmp_path / f"{PARENT}.jsonl", launch, result, claude_reply(3, "m2", session=PARENT))
    run = tmp_path / PARENT / "subagents/workflows/wf_1"
    write(run / "agent-a1.jsonl", *agent("a1"))
    write(run / "journal.jsonl", {"type": "started", "agentId": "a1"})
    write(tmp_path / PARENT / "workflows/wf_1.json", {"runId": "wf_1", "timestamp": iso(9), "totalTokens": 110})

    for trace in (runlane.load(parent), runlane.load(tmp_path)):
        [call], summary = trace.filter(tool="Workflow"), trace.summary().data()
        assert {event.parent for event in trace.filter(lane="look-*")} == {call.id}
        assert (summary["verdict"], len(summary["runs"]), trace.notices) == ("ok", 1, [])


def test_codex_also_past_midnight(tmp_path):
    def rollout(day, thread, tokens, parent=None):
        source = {"subagent": {"thread_spawn": {"parent_thread_id": parent}}} if parent else "cli"
        turn = codex_turn(1, f"turn{tokens}", (tokens, 0, 1), (tokens, 0, 1))
        path = tmp_path / f"2020/05/{day}/rollout-2020-05-{day}T12-00-00-{thread}.jsonl"
        return write(path, codex(0, "session_meta", id=thread, source=source), *turn)

    rollout("01", CHILD, 20, PARENT)
    rollout("02", GRANDCHILD, 300, CHILD)
    rollout("01", STRANGER, 4000)

    assert runlane.load(rollout("01", PARENT, 1)).stats().total.input_tokens == 321


def test_gemini(tmp_path):
    def session(path, id):
        reply = {"id": id, "type": "gemini", "timestamp": iso(1), "model": "m", "tokens": {"input": 10}}
        return write(tmp_path / path, {"sessionId": id, "projectHash": "h"}, reply)

    session(f"{PARENT}/{CHILD}.jsonl", CHILD)
    session(f"{STRANGER}/{GRANDCHILD}.jsonl", GRANDCHILD)

    assert runlane.load(session("session-2026-05-01T12-00-11111111.jsonl", PARENT)).stats().total.input_tokens == 20
