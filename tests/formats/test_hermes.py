import json
import sqlite3
import sys
from contextlib import closing

import pytest
from formats.samples import NOON, chat_call, chat_result, claude, claude_reply, hermes_session, tool_use

import runlane
from runlane.formats.hermes_results import outcome
from runlane.model.errors import RunlaneError

GO = {"role": "user", "content": "go"}
SCHEMA = """
CREATE TABLE sessions (id, source, model, started_at, end_reason, input_tokens, estimated_cost_usd);
CREATE TABLE messages (id INTEGER PRIMARY KEY, session_id, role, content, tool_calls, tool_call_id, timestamp);
CREATE TABLE session_model_usage (session_id, model, task, input_tokens, estimated_cost_usd);
"""


@pytest.mark.parametrize(
    ("result", "expected"),
    [
        ('{"output": "fine", "exit_code": 0, "error": null}', {}),
        ('{"output": "a\\nno file", "exit_code": 2}\n\n[Tool loop warning: again]', {"error": "exit code 2: no file"}),
        ('{"output": "", "exit_code": 1, "exit_code_meaning": "No matches found (not an error)"}', {}),
        ({"error": "blocked"}, {"error": "blocked"}),
        ('{"success": false, "message": "memory is full"}', {"error": "memory is full"}),
        ('<untrusted_tool_result source="web">\nData.\n\n{"error": "404"}\n</untrusted_tool_result>', {"error": "404"}),
        ("Tool 'x' does not exist.", {"error": "Tool 'x' does not exist."}),
        ("[Tool execution cancelled — x was skipped due to user interrupt]", {"status": "cancelled"}),
        ('{"content": "raise Error(\\"failed\\")"}', {}),
        (None, {}),
    ],
)
def test_a_results_outcome(result, expected):
    assert outcome(result) == expected


def test_subagents_go_under_the_call_that_set_their_goal_whatever_the_order_of_the_export(read):
    def child(id, goal):
        origin = {"source": "subagent", "model_config": '{"_delegate_from": "main"}', "parent_session_id": "main"}
        return hermes_session(id, 5, [(5, {"role": "user", "content": goal})], **origin)

    calls = [
        chat_call("0", "delegate_task", goal="find cats"),
        chat_call("0", "delegate_task", tasks=[{"goal": "dig"}]),
    ]
    trace = read([child("kid2", "dig"), hermes_session("main", 0, list(enumerate(calls))), child("kid1", "find cats")])

    first, second = trace.filter(tool="delegate_task")
    parents = {event.lane: event.parent for event in trace.filter(kind="span")}
    assert parents == {"find-cats-kid1": first.id, "dig-kid2": second.id}
    assert first.id != second.id


def test_what_a_branch_or_a_compaction_copies_counts_once_but_a_real_repeat_counts(read):
    exchange = [GO, chat_call("0"), chat_result("0", "{}")]
    archived = [(second, message | {"compacted": 1}) for second, message in enumerate(exchange)]

    def copied_then_repeated(second):
        return [(second + n / 1000, message) for n, message in enumerate(exchange)] + [
            (second + 5 + n, message) for n, message in enumerate(exchange)
        ]

    trace = read(
        [
            hermes_session("main", 0, archived + copied_then_repeated(10)),
            hermes_session("branch", 30, copied_then_repeated(30), parent_session_id="main"),
        ]
    )

    assert [call.ts - NOON for call in trace.filter(kind="tool_call")] == [1, 16, 36]
    assert [message.ts - NOON for message in trace.filter(kind="message")] == [0, 15, 35]


def test_a_database_is_read_while_hermes_is_writing_and_is_left_as_it_was(tmp_path):
    path = tmp_path / ("odd #name%41.db" if sys.platform == "win32" else "odd #name?.db")
    with closing(sqlite3.connect(path)) as hermes:
        hermes.executescript(f"PRAGMA journal_mode=WAL; {SCHEMA}")
        hermes.execute("INSERT INTO sessions VALUES ('s', 'cli', 'big', ?, NULL, 130, 0.75)", [NOON])
        usage = [("s", "big", "", 100, 0.5), ("s", "small", "compression", 7, 0.125)]
        hermes.executemany("INSERT INTO session_model_usage VALUES (?, ?, ?, ?, ?)", usage)
        messages = [
            (1, "s", "user", '\0json:[{"type": "text", "text": "look"}]', None, None, NOON),
            (2, "s", "assistant", None, json.dumps(chat_call("c")["tool_calls"]), None, NOON + 1),
            (3, "s", "tool", '{"error": "boom"}', None, "c", NOON + 2),
        ]
        hermes.executemany("INSERT INTO messages VALUES (?, ?, ?, ?, ?, ?, ?)", messages)
        hermes.commit()
        hermes.execute("DELETE FROM messages")
        before = path.read_bytes()

        trace = runlane.load(path)
        total = trace.stats().total

        assert path.read_bytes() == before
        hermes.commit()
    assert (total.calls, total.errors, total.input_tokens, total.cost_usd) == (2, 1, 137, 0.875)
    assert next(iter(trace)).text == "look"


def test_another_programs_database_and_a_broken_one_are_refused(tmp_path):
    with closing(sqlite3.connect(tmp_path / "other.db")) as database:
        database.execute("CREATE TABLE sessions (id)")
    (tmp_path / "broken.db").write_bytes(b"SQLite format 3\0" + b"\xff" * 500)

    with pytest.raises(RunlaneError, match=r"other\.db: .*not Hermes"):
        runlane.load(tmp_path / "other.db").stats()
    with pytest.raises(RunlaneError, match=r"broken\.db: cannot read"):
        runlane.load(tmp_path / "broken.db").stats()


def test_a_trajectory_gives_its_calls_without_times(read):
    turns = [
        {"from": "human", "value": "go"},
        {"from": "gpt", "value": '<think>hm</think>On it<tool_call>{"name": "run", "arguments": {"x": 1}}</tool_call>'},
        {"from": "tool", "value": '<tool_response>{"content": {"output": "", "exit_code": 1}}</tool_response>'},
    ]

    _, reply, call, ending = read([{"conversations": turns, "model": "hermes-4", "completed": False}])

    assert (reply.text, call.args, call.error, call.ts) == ("On it", {"x": 1}, "exit code 1", None)
    assert ending.status == "error"


def test_a_trace_exports_times_are_ignored_as_they_are_those_of_the_export(read):
    records = [claude("user", 0, "go"), claude_reply(0, "m", tool_use("c"))]

    assert [event.ts for event in read([record | {"version": "hermes-agent"} for record in records])] == [None] * 3


def test_reading_the_database_of_a_hermes_that_is_not_running_leaves_no_file_behind(tmp_path):
    with closing(sqlite3.connect(tmp_path / "state.db")) as hermes:
        row = f"INSERT INTO sessions VALUES ('s', 'cli', 'big', {NOON}, NULL, 130, 0.75)"
        hermes.executescript(f"PRAGMA journal_mode=WAL; {SCHEMA} {row}")

    assert runlane.load(tmp_path).stats().total.input_tokens == 130
    assert [file.name for file in tmp_path.iterdir()] == ["state.db"]


@pytest.mark.parametrize(("cost", "unpriced"), [(0.5, 0), (None, 1)])
def test_calls_are_unpriced_only_if_their_session_has_no_cost(read, cost, unpriced):
    session = hermes_session("s", 0, [(1, chat_call("c"))], input_tokens=9, estimated_cost_usd=cost)

    assert read([session]).stats().total.unpriced_calls == unpriced


def test_a_session_with_one_time_among_untimed_rows_has_no_duration(read):
    trajectory = {"conversations": [{"from": "human", "value": "go"}], "timestamp": "2026-05-01T12:00:00"}

    assert "0 ms" not in str(read([trajectory]).tree())
