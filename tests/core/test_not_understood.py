"""A log is understood, or else every command says that it is not."""

import json
import os
from pathlib import Path

import pytest

import runlane

LOGS = Path(__file__).parents[3] / "shared" / "logs"
CALL = {"ts": 1, "kind": "tool_ok", "tool": "search", "usd": 0.5}


def problems(*paths, **options):
    return runlane.load(*paths, quiet=True, **options).stats().not_understood


UNREAD = [
    ("token counts", {"data": {"spend": {"promptTokens": 900, "replyTokens": 40}}}),
    ("token counts", {"meter": {"tokens": {"in": 900, "out": 40}}}),
    ("token counts", {"model": "m", "prompt_eval_count": 26}),
    ("token counts", {"level": "info", "reply": {"usageMetadata": {"candidatesTokenCount": 9}}}),
    ("token counts", {"tags": [{"key": "acme.tokens.input", "value": {"intValue": "12"}}]}),
    ("token counts", {"blob": json.dumps({"usage": {"input": 5}})}),
    ("token counts", {"usage": {"input_tokens": 900, "output_tokens": 4, "cached_input_tokens": 800}}),
    ("tool calls", {"part": {"type": "tool-invocation", "toolName": "pay", "args": {}}}),
    ("tool calls", {"parts": [{"functionCall": {"name": "pay"}}]}),
    ("tool calls", {"event": "PreToolUse", "name": "pay"}),
    ("costs", {"bill": {"totalCostUSD": 7}}),
    ("costs", {"level": "info", "model": "m", "llm_cost": 7}),
    ("costs", {"model": "m", "cost": "$7"}),
    ("tool calls", {"method": "tools/call", "name": "pay"}),
    ("a failure", {"model": "m", "response": {"status_code": 503}}),
    ("a failure", {"type": "turn.failed"}),
    ("a failure", {"event": "run failed"}),
    ("a failure", {"event": "graded", "resolved": False}),
    ("a failure", {"event": "graded", "reward": 0}),
    ("a failure", {"event": "graded", "tests_failed": 3}),
    ("a failure", {"event": "over", "outcome": "aborted"}),
    ("a failure", {"event": "over", "stop_reason": "max_turns_exceeded"}),
    ("a failure", {"event": "over", "signal": "SIGKILL"}),
    ("a failure", {"tool": "pay", "timed_out": True}),
    ("a failure", {"tool": "pay", "exit_code": "1"}),
    ("a failure", {"tool": "pay", "success": "false"}),
    ("a failure", {"tool": "pay", "level": "info", "exit_code": 1}),
    ("a failure", {"model": "m", "http_status": 429}),
    ("a failure", {"lvl": "eror", "msg": "no disk"}),
    ("a failure", {"SeverityText": "CRITICAL", "message": "no disk"}),
    ("costs", {"event": "over", "total_price": "40"}),
    ("costs", {"model": "m", "billed_amount": 4}),
    ("costs", {"model": "m", "credits_used": 4}),
    ("a failure", {"item": {"exitCode": 42}}),
    ("a failure", {"tool": "pay", "result": {"isError": True}}),
    ("a failure", {"kind": "finish", "success": False}),
    ("a failure", {"log.level": "error", "message": "no disk"}),
    ("a failure", {"data": {"error": {"message": "out of credit"}}}),
]


@pytest.mark.parametrize(("subject", "row"), UNREAD, ids=lambda each: json.dumps(each)[:50])
def test_one_row_with_something_unread_is_cited(write_log, subject, row):
    path = write_log("a.jsonl", [CALL, CALL, {"ts": 2} | row, CALL])

    [found] = problems(path)

    assert (found.file, found.line) == (str(path), 3)
    assert subject in found.reason
    assert not problems(path, format="jsonl")


@pytest.mark.parametrize(
    "rows",
    [
        [{"task": "t", "turns": [{"speaker": "planner", "said": "It crashed."}]}],
        [{"type": "turn.begin", "timestamp": 1, "data": {}}, {"type": "turn.halt", "data": {"why": "no credit"}}],
        [{"time": 1, "speaker": "planner", "message": "It crashed."}],
        [{"event": "said", "time": 1, "payload": {"text": "It crashed."}}],
        [{"time": 1, "from": "planner", "message": "I could not do it."}],
        [{"time": 1, "event": "step", "action": "ls", "observation": "no such file"}, {"time": 2, "event": "gave_up"}],
        [{"time": 1, "kind": "said", "payload": {"text": "It crashed."}}],
        [{"steps": [{"speaker": "planner", "said": "It crashed."}]}],
    ],
)
def test_a_log_in_which_nothing_has_a_meaning(write_log, rows):
    [found] = problems(write_log("a.jsonl", rows))

    assert "nothing in it is a call" in found.reason


ORDINARY = [
    [{"event": "login", "log_level": "info", "timestamp": "2026-05-01T10:00:00Z", "user": "ann"}],
    [{"asctime": "2026-05-01 10:00:00,123", "levelname": "INFO", "message": "hi", "args": [1], "order": {"id": 1}}],
    [{"level": 30, "time": 1, "msg": "done", "res": {"status": "failed", "error": "x"}, "order": {"total_cost": 9}}],
    [{"level": "info", "msg": "bucket", "tokens": 5, "token": "abc", "build": {"tool": "npm"}}],
    [CALL | {"args": {"tool_calls": [{"name": "x"}], "prompt_tokens": 5}, "result": {"status": "failed", "cost": 9}}],
    [CALL | {"max_tokens": 100, "budget_usd": 5, "time_spent": 3, "exit_code": 0, "is_error": False}],
    [CALL, CALL, {"kind": "done", "total_cost_usd": 1.0, "tool_calls": 2}],
    [CALL | {"tools": [{"name": "pay", "description": "Pays.", "parameters": {"type": "object"}}]}],
    [{"model": "m", "usage": {"prompt_tokens": 5, "completion_tokens": 2, "total_tokens": 7}}],
    [{"level": "info", "type": "command_execution", "msg": "ran ls", "total_price": 4, "resolved": False}],
    [CALL | {"error": "timeout"}, CALL, {"kind": "done", "errors": 1, "exit_code": "0", "timeout": 30}],
    [{"kind": "plan", "tool_calls": [{"name": "search", "arguments": "{}"}]}, CALL],
]


@pytest.mark.parametrize("rows", ORDINARY)
def test_an_ordinary_log_is_understood(write_log, rows):
    assert not problems(write_log("a.jsonl", rows))


def test_recorded_steps_may_hold_anything_and_so_may_a_merge(write_log, cli, tmp_path):
    with runlane.StepLogger(tmp_path / "runs/recorded.jsonl") as log:
        for _, row in UNREAD:
            log.event("note", args=row, output=row, mine=row)
    for number, rows in enumerate(ORDINARY[:6]):
        write_log(f"runs/{number}.jsonl", rows)

    assert cli("merge", "runs", "-o", "all.jsonl").returncode == 0
    assert not problems("runs") and not problems("all.jsonl")


def test_a_file_that_a_translator_read_in_part(write_log):
    def reply(message):
        return {"type": "assistant", "sessionId": "s", "timestamp": "2026-05-01T10:00:00Z", "message": message}

    said = reply({"role": "assistant", "content": [{"type": "text", "text": '{"input_tokens": 5}'}]})
    asked = reply({"role": "model", "parts": [{"functionCall": {"name": "pay"}}]})

    assert not problems(write_log("whole.jsonl", [said]))
    assert [each.line for each in problems(write_log("part.jsonl", [said, asked]))] == [2]


def test_a_folder_is_sorted_into_logs_and_data(write_log, cli):
    write_log("runs/a.jsonl", [CALL])
    write_log("runs/untimed.jsonl", [{"when": 2, "tool": "pay", "cost_usd": 500, "error": "boom"}])
    write_log("runs/hotel.json", [{"name": "Hotel", "price_usd": 900}])
    write_log("runs/cars.jsonl", [{"model": "Civic", "type": "car", "price_usd": 900, "created_at": "2026-05-01"}])
    write_log("runs/settings.json", [{"name": "bot", "model": "m", "tool": "pay", "max_tokens": 5}])
    write_log("runs/totals.json", [{"monday": {"tool_calls": 3, "input_tokens": 5}}])
    write_log("runs/trace.json", [{"data": {"calls": [{"usage": {"promptTokens": 5}}]}}])
    for command in ("stats", "summary", "tree", "check"):
        cli(command, "runs/a.jsonl", "--json", "-o", f"runs/{command}.json")

    stats = runlane.load("runs", quiet=True).stats()

    assert (stats.total.cost_usd, stats.total.calls, stats.total.errors) == (500.5, 2, 1)
    assert [each.file for each in stats.not_understood] == [os.path.join("runs", "trace.json")]


@pytest.mark.parametrize(
    "command",
    ["summary", "tree", "gantt", "merge", "filter", "stats", "check", "snapshot", "export --to csv", "diff a.jsonl"],
)
def test_every_command_says_so(write_log, cli, command):
    write_log("a.jsonl", [CALL, {"ts": 2, "type": "turn.failed"}])

    assert "a.jsonl:2: not understood" in cli(*command.split(), "a.jsonl").stderr


def test_totals_are_marked_incomplete_also_from_the_cache(write_log, cli, as_if_large, monkeypatch):
    as_if_large()
    monkeypatch.setattr("runlane.engine.cache.index.SETTLED_NS", -(10**9))
    write_log("a.jsonl", [CALL, {"ts": 2, "type": "turn.failed"}])
    write_log("b.jsonl", [CALL])

    first, again = (cli("stats", "a.jsonl", "--json") for _ in range(2))

    assert (first.stdout, first.stderr) == (again.stdout, again.stderr)
    assert again.json["incomplete"] and again.json["not_understood"][0]["line"] == 2
    assert "total (incomplete)" in cli("stats", "a.jsonl").stdout
    assert cli("stats", "b.jsonl", "--json").json["incomplete"] is False


def test_a_large_log_is_judged_by_its_end_too(write_log):
    rows = [CALL | {"msg": "x" * 500}] * 3000

    assert not problems(write_log("a.jsonl", [*rows, {"kind": "done", "total_cost_usd": 1500}]))
    assert [each.line for each in problems(write_log("b.jsonl", [*rows, {"type": "turn.failed"}]))] == [3001]


def test_an_odd_log_among_very_many_is_found(write_log, tmp_path, monkeypatch):
    monkeypatch.setattr("runlane.engine.open.understanding.MOST_BYTES", 100)
    for number in range(20):
        write_log(f"{number}.jsonl", [CALL])
    odd = write_log("odd.jsonl", [{"type": "turn.failed", "time": 1}] * 9)

    assert [each.file for each in problems(tmp_path)] == [str(odd)]


def expected(folder):
    path = LOGS / folder / "expected.json"
    return json.loads(path.read_text()) if path.exists() else {}


@pytest.mark.parametrize("file", [f"{folder}/{file}" for folder in ("corpus", "more") for file in expected(folder)])
def test_a_real_log_of_a_known_format_is_understood(file, cli):
    cli("filter", LOGS / file, "--lane-names", "x", "-o", "copy.jsonl")

    assert not problems(LOGS / file) and not problems("copy.jsonl")


@pytest.mark.parametrize(("file", "figures"), expected("more").items())
def test_a_real_log_whose_translator_is_switched_off_is_right_or_refused_or_not_understood(file, figures, monkeypatch):
    monkeypatch.setattr("runlane.formats.detect.BY_ONE_RECORD", {})
    monkeypatch.setattr("runlane.formats.BY_COLUMNS", {})
    monkeypatch.setattr("runlane.engine.open.prepare.ZIP", b"no such archive")
    trace = runlane.load(LOGS / "more" / file, quiet=True)
    try:
        stats, tools = trace.stats(), trace.filter(kind="tool_call").stats().total
    except runlane.RunlaneError as refusal:
        assert refusal.hint
        return

    found = stats.data()["total"] | {"tool_calls": tools.calls, "failed_tool_calls": tools.errors}
    assert stats.incomplete or {key: found[key] for key in figures} == figures
