import pytest

T = 1779638600


def step(name, start, ms, span, parent=None, **fields):
    row = {"name": name, "started_at": T + start, "duration_ms": ms, "run_id": "r1", "span_id": span}
    return row | ({"parent_span_id": parent} if parent else {}) | fields


@pytest.fixture
def run(write_log, tmp_path):
    """A folder with every status, parallel steps, a parent in another lane, a lost parent, and an audit log."""
    usage = {"input_tokens": 100, "output_tokens": 20, "cache_read_tokens": 1000, "cache_write_tokens": 7}
    write_log(
        "run/lead.jsonl",
        [
            step("think", 0.1, 400, "think", "job", kind="model_call", model="gpt-5", cost_usd=0.25, **usage),
            step("fetch", 1, 2000, "fetch-a", "job", args={"page": 1}, output='{"is": "text"}'),
            step("fetch", 2, 2000, "fetch-b", "job", args={"page": 2}, error="Timeout: 東京"),
            step("parse", 2.5, 100, "parse", "fetch-b", query="a field", status="cancelled"),
            step("delegate", 5, 3000, "00000000000000d1", "job", output=[1, 2]),
            step("job", 0, 10_000, "job"),
        ],
    )
    write_log(
        "run/helper.jsonl",
        [
            step("think", 5.5, 100, "think", "00000000000000d1", model="claude-sonnet-4-5", run_id="r2", **usage),
            step("write", 6, 500, "write", "00000000000000d1", status="interrupted", run_id="r2"),
            step("stray", 7, 10, "stray", "lost", cost_usd=0.5, status="running", run_id="r2"),
        ],
    )
    write_log(
        "run/audit.jsonl",
        [
            {"ts": T + 1, "kind": "session_open"},
            {
                "ts": T + 1.1,
                "kind": "tool_ok",
                "tool": "charge",
                "usd": 4.99,
                "args_hash": "ab",
                "url": "http://a.test",
            },
            {"ts": T + 1.2, "kind": "budget_denied", "tool": "charge", "usd": 7, "error": "over budget"},
            {"kind": "note", "msg": "this row has no time"},
            {"ts": T + 1.9, "kind": "session_close", "usd": 4.99, "extra": {"latency_ms": 900}},
            {"ts": T + 3, "kind": "session_open"},
            {"ts": T + 3, "kind": "tool_ok", "tool": "ping", "extra": {"latency_ms": 0}},
        ],
    )
    return tmp_path / "run"


@pytest.fixture
def parents():
    """Each row of `run` that has a parent, with that parent, as (file, line)."""
    job, delegate = ("lead", 6), ("lead", 5)
    in_lead = {("lead", 1): job, ("lead", 2): job, ("lead", 3): job, ("lead", 4): ("lead", 3), delegate: job}
    return in_lead | {("helper", 1): delegate, ("helper", 2): delegate}
