"""What a row means."""

import pytest

from runlane.trace import from_rows

STEP = {"name": "plan", "started_at": 5, "duration_ms": 20}


@pytest.mark.parametrize(
    ("row", "meaning"),
    [
        ({"ts": "soon", "time": 2}, {"time_ns": 2 * 10**9}),
        ({"ts": True}, {"time_ns": None}),
        ({"ts": "20260524"}, {"time_ns": 20260524 * 10**9}),
        ({"ts": "1779031201250"}, {"time_ns": 1779031201250 * 10**6}),
        ({"asctime": "1970/01/01 01:00:01,500 +0100"}, {"time_ns": 15 * 10**8}),
        ({"kind": "", "event": 3, "type": "t"}, {"kind": "t"}),
        ({"name": "n"}, {"kind": "n", "tool": None, "is_call": False}),
        ({"name": "n", "extra": {"latency_ms": "7"}}, {"tool": "n", "duration_ms": 7, "is_call": True}),
        ({"latency_ms": -1, "elapsed_ms": 3}, {"duration_ms": 3}),
        ({"run_id": 7, "id": 0, "parent": False}, {"session": "7", "id": "0", "parent": None}),
        ({"usd": None, "cost": "0.5"}, {"cost_usd": 0.5}),
        ({"usd": 0, "cost": 9}, {"cost_usd": 0}),
        (
            STEP | {"time": 0.84, "type": "t", "latency_ms": 1},
            {"time_ns": 5 * 10**9, "kind": "plan", "duration_ms": 20},
        ),
        (STEP | {"kind": "k", "tool_name": "fetch"}, {"kind": "k", "tool": "fetch"}),
        ({"message": "all fine"}, {"status": "ok", "error": None, "text": "all fine"}),
        ({"level": "ERROR", "message": "boom"}, {"status": "error", "error": "boom"}),
        ({"level": 40}, {"status": "ok"}),
        ({"level": 50, "err": {"type": "E", "message": "m"}}, {"status": "error", "error": "E: m"}),
        ({"error": 0, "err": "", "extra": {"error": {}}}, {"status": "ok"}),
        ({"kind": "fetch_failed"}, {"status": "error"}),
        ({"status": "success", "error": "x"}, {"status": "ok"}),
        ({"status": 500, "kind": "x_denied", "error": "no"}, {"status": "denied"}),
        ({"kind": "tool_denied", "tool": "t", "usd": 7}, {"cost_usd": None, "attempted_usd": 7, "is_call": False}),
        ({"kind": "tool_start", "tool": "t", "usd": 7}, {"cost_usd": None, "attempted_usd": None, "is_call": False}),
        ({"kind": "session_close", "usd": 7, "input_tokens": 3}, {"cost_usd": None, "input_tokens": None}),
        ({"kind": "session_close", "ts": 5, "latency_ms": 1000}, {"start_ns": 4 * 10**9, "end_ns": 5 * 10**9}),
        ({"tool": "t", "usd": 7, "error": "x"}, {"cost_usd": 7, "is_call": True}),
        ({"model": "gpt-5", "input_tokens": 5, "priced_in_total": True}, {"estimated_usd": None}),
        ({"model": "nobodys-model", "input_tokens": 5}, {"unpriced": True, "estimated_usd": None}),
        (
            {"usage": {"prompt_tokens": 1000, "completion_tokens": 5, "prompt_tokens_details": {"cached_tokens": 900}}},
            {"input_tokens": 100, "cache_read_tokens": 900, "output_tokens": 5},
        ),
        (
            {"usage": {"input_tokens": 100, "cache_read_input_tokens": 900}},
            {"input_tokens": 100, "cache_read_tokens": 900},
        ),
        ({"usage": {"input_tokens": 1000, "input_tokens_details": {"cached_tokens": 900}}}, {"input_tokens": 100}),
        ({"usd": -3}, {"cost_usd": None, "amount_usd": None}),
        *[
            ({"tool": "t", "status": word}, {"status": "error"})
            for word in ("Error ", "FATAL", "timed-out", 503, False)
        ],
        *[({"tool": "t", "status": word}, {"status": "ok"}) for word in (" Passed", "200 OK", 201, 0, True, "")],
        *[({"tool": "t", "status": word}, {"status": "unknown"}) for word in ("wedged", 1, 7.5, {"code": 2})],
        (STEP | {"status": "pending"}, {"status": "unknown"}),
        ({"tool": "t", "status": 200, "error": "x"}, {"status": "error"}),
        ({"kind": "job_over", "status": "killed"}, {"status": "interrupted"}),
        *[({"msg": "order", "status": word}, {"status": "ok"}) for word in ("shipped", "rejected", 500, False)],
        (STEP | {"level": "error", "function": "f"}, {"status": "error", "tool": "f"}),
        ({"args_hash": "h", "params": [1], "result": 0}, {"args": [1], "output": 0}),
    ],
)
def test_a_row_means_the_same_alone_and_among_others(row, meaning):
    others = [STEP, {"ts": 1, "kind": "tool_ok", "tool": "t", "usd": 1, "extra": "text"}]
    [alone], [_, among, _] = from_rows([row], quiet=True), from_rows([others[0], row, others[1]], quiet=True)

    assert {concept: getattr(alone, concept) for concept in meaning} == meaning
    assert {concept: getattr(among, concept) for concept in meaning} == meaning


def test_an_event_reads_its_own_row():
    [event] = from_rows([STEP | {"query": "q", "extra": {"a.b": [{"c": 1}]}}])

    assert (event["query"], event.get("extra.a.b.0.c"), event.get("nothing", 5)) == ("q", 1, 5)
    assert (event.fields, event.line, event.ts) == ({"query": "q"}, 1, 5.0)


def test_a_status_that_cannot_be_placed_is_cited_and_shown(cli, tmp_path):
    rows = '{"ts":1,"tool":"build"}\n{"ts":2,"tool":"deploy","status":"wedged"}\n'
    (tmp_path / "a.jsonl").write_text(rows)

    for command in (["summary"], ["tree"], ["stats"], ["gantt"], ["gantt", "--steps"], ["filter", "--text"]):
        assert 'a.jsonl:2: "status": "wedged" is not a known status' in cli(*command, "a.jsonl").stderr
    assert [row["tool"] for row in cli("filter", "a.jsonl", "--status", "unknown").rows] == ["deploy"]
