"""A transcript promises no last record, but it does promise a result for each call."""

import os

import pytest

import runlane


def claude(kind, content):
    message = {"role": kind, "content": content} | ({"model": "m"} if kind == "assistant" else {})
    return {"type": kind, "sessionId": "s", "parentUuid": None, "message": message}


def pi(role, content, **more):
    return {"type": "message", "message": {"role": role, "content": content, **more}}


def codex(kind, **more):
    return {"type": "response_item", "payload": {"type": kind, **more}}


#: A header, a prompt, a call, its result and a reply.
SESSIONS = {
    "claude-code": [
        {"type": "summary", "summary": "A look", "leafUuid": "0"},
        claude("user", "Look"),
        claude("assistant", [{"type": "tool_use", "id": "c", "name": "Bash", "input": {}}]),
        claude("user", [{"type": "tool_result", "tool_use_id": "c", "content": "a.py"}]),
        claude("assistant", [{"type": "text", "text": "Done."}]),
    ],
    "pi": [
        {"type": "session", "version": 3, "id": "s", "cwd": "/w"},
        pi("user", "Look"),
        pi("assistant", [{"type": "toolCall", "id": "c", "name": "bash", "arguments": {}}], model="m"),
        pi("toolResult", [{"type": "text", "text": "a.py"}], toolCallId="c"),
        pi("assistant", [{"type": "text", "text": "Done."}], model="m"),
    ],
    "codex": [
        {"type": "session_meta", "payload": {"id": "s", "cwd": "/w"}},
        codex("message", role="user", content=[{"type": "input_text", "text": "Look"}]),
        codex("function_call", name="shell", arguments="{}", call_id="c"),
        codex("function_call_output", call_id="c", output="a.py"),
        codex("message", role="assistant", content=[{"type": "output_text", "text": "Done."}]),
    ],
}


@pytest.mark.parametrize("format", SESSIONS)
@pytest.mark.parametrize(
    ("kept", "reason"),
    [
        ((0, 1, 2), "its last call was never answered"),
        ((0, 1, 2, 3, 4), None),
        ((0, 1, 2, 1, 4), None),
    ],
)
def test_a_transcript_that_stops_in_a_call_is_not_ok(write_log, format, kept, reason):
    stamps = ({"uuid": f"u{at}", "timestamp": f"2026-05-24T16:00:0{at}Z"} for at in range(len(kept)))
    log = write_log("s.jsonl", [SESSIONS[format][at] | stamp for at, stamp in zip(kept, stamps)])
    trace = runlane.load(log, format=format)

    summary = trace.summary().data()

    assert summary["verdict"] == ("unknown" if reason else "ok")
    assert [each["reason"] for each in summary["doubts"]] == ([reason] if reason else [])
    assert trace.check().passed == (reason is None)


@pytest.mark.parametrize("format", SESSIONS)
@pytest.mark.parametrize(("records", "passed"), [(3, False), (4, False), (5, True)])
def test_a_watch_does_not_take_a_silent_turn_for_a_finished_one(write_log, format, records, passed):
    stamps = ({"uuid": f"u{at}", "timestamp": f"2026-05-24T16:00:0{at}Z"} for at in range(records))
    log = write_log("s.jsonl", [record | stamp for record, stamp in zip(SESSIONS[format], stamps)])
    os.utime(log, (0, 0))

    *_, last = runlane.load(log, format=format).watch(until_done=True, stalled=60)

    assert (last.passed, bool(last.stalls)) == (passed, not passed)
