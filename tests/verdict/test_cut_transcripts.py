"""A transcript promises no last record, but it does promise a result for each call, and a reply to that."""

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


NO_REPLY = "the log stops before the model's reply"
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
        ((0, 1), NO_REPLY),
        ((0, 1, 2, 3), NO_REPLY),
        ((0, 1, 2, 3, 4, 1), NO_REPLY),
        ((0, 1, 2), "its last call was never answered"),
        ((0, 1, 2, 3, 4), None),
        ((0, 1, 2, 1, 4), None),
    ],
)
def test_a_transcript_that_stops_in_a_turn_is_not_ok(write_log, format, kept, reason):
    stamps = ({"uuid": f"u{at}", "timestamp": f"2026-05-24T16:00:0{at}Z"} for at in range(len(kept)))
    log = write_log("s.jsonl", [SESSIONS[format][at] | stamp for at, stamp in zip(kept, stamps)])
    trace = runlane.load(log, format=format)

    summary = trace.summary().data()

    assert summary["verdict"] == ("unknown" if reason else "ok")
    assert [each["reason"] for each in summary["doubts"]] == ([reason] if reason else [])
    assert trace.check().passed == (reason is None)


@pytest.mark.parametrize("format", SESSIONS)
@pytest.mark.parametrize(("records", "passed"), [(2, False), (3, False), (4, False), (5, True)])
def test_a_watch_does_not_take_a_silent_turn_for_a_finished_one(write_log, format, records, passed):
    stamps = ({"uuid": f"u{at}", "timestamp": f"2026-05-24T16:00:0{at}Z"} for at in range(records))
    log = write_log("s.jsonl", [record | stamp for record, stamp in zip(SESSIONS[format], stamps)])
    os.utime(log, (0, 0))

    *_, last = runlane.load(log, format=format).watch(until_done=True, stalled=60)

    assert (last.passed, bool(last.stalls)) == (passed, not passed)


def stamped(records, first=0):
    return [
        record | {"uuid": f"u{at}", "timestamp": f"2026-05-24T16:00:{at:02}Z"}
        for at, record in enumerate(records, first)
    ]


HOSTED = [
    {"type": "server_tool_use", "id": "h", "name": "web_search", "input": {}},
    {"type": "web_search_tool_result", "tool_use_id": "h", "content": []},
    {"type": "text", "text": "Found it."},
]
ANSWER = [claude("assistant", [{"type": "tool_use", "id": "c", "name": "StructuredOutput", "input": {}}])]


@pytest.mark.parametrize(
    ("format", "records", "more"),
    [
        ("claude-code", 4, [claude("user", "[Request interrupted by user]")]),
        ("claude-code", 5, [claude("user", "<command-name>/exit</command-name>")]),
        ("claude-code", 5, [claude("user", "<bash-input>ls</bash-input>"), claude("user", "<bash-stdout>a.py")]),
        ("claude-code", 2, [claude("assistant", HOSTED)]),
        ("claude-code", 2, [*ANSWER, SESSIONS["claude-code"][3]]),
        ("codex", 2, [codex("web_search_call", id="h", action={}), SESSIONS["codex"][4]]),
        ("codex", 4, [{"type": "event_msg", "payload": {"type": "task_complete"}}]),
    ],
)
def test_a_turn_that_is_over_owes_no_reply(write_log, format, records, more):
    log = write_log("s.jsonl", stamped([*SESSIONS[format][:records], *more]))

    assert runlane.load(log, format=format).summary().verdict == "ok"


def test_a_response_that_lacks_the_calls_it_ends_in_is_not_ok(write_log):
    words = claude("assistant", [{"type": "text", "text": "I will look."}])
    words["message"]["stop_reason"] = "tool_use"

    assert runlane.load(write_log("s.jsonl", stamped([claude("user", "Look"), words]))).summary().verdict == "unknown"


@pytest.mark.parametrize("copy", ["a-copy.jsonl", "z-copy.jsonl"])
@pytest.mark.parametrize("records", [2, 4])
def test_an_earlier_copy_of_a_transcript_casts_no_doubt(write_log, copy, records):
    whole = stamped(SESSIONS["claude-code"])
    logs = sorted([write_log("s.jsonl", whole), write_log(copy, whole[:records])])

    assert runlane.load(logs, quiet=True).summary().verdict == "ok"


@pytest.mark.parametrize(("began", "verdict"), [(2, "ok"), (30, "unknown")])
def test_a_subagents_end_is_told_by_its_call_unless_it_outlasts_that(write_log, began, verdict):
    spawn = claude("assistant", [{"type": "tool_use", "id": "t", "name": "Agent", "input": {}}])
    result = claude("user", [{"type": "tool_result", "tool_use_id": "t"}]) | {"toolUseResult": {"agentId": "a1"}}
    main = stamped([claude("user", "Look"), spawn]) + stamped([result, SESSIONS["claude-code"][4]], 10)
    inner = [each | {"isSidechain": True, "agentId": "a1"} for each in stamped(SESSIONS["claude-code"][1:4], began)]

    assert runlane.load([write_log("s.jsonl", main), write_log("a.jsonl", inner)]).summary().verdict == verdict
