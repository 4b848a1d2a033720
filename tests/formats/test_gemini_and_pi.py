import pytest
from formats.samples import iso, pi

GEMINI = {"sessionId": "g", "projectHash": "h"}
PI = {"type": "session", "id": "p", "cwd": "/shop", "timestamp": iso(0)}


def said(id, second, kind, text, **fields):
    return {"id": id, "timestamp": iso(second), "type": kind, "content": [{"text": text}], **fields}


def pi_usage(usd):
    return {"input": 100, "output": 1, "cost": {"total": usd}}


@pytest.mark.parametrize(
    ("report", "status"),
    [
        ("Command was automatically cancelled because it exceeded the timeout of 5.0 minutes without output.", "error"),
        ("Command was cancelled by user before it could complete. There was no output", "cancelled"),
        ("Output: (empty)\nSignal: 9\nProcess Group PGID: 7", "error"),
        ("Output: ok\nExit Code: 0\nSignal: (none)\nBackground PIDs: (none)\nProcess Group PGID: 7", "ok"),
        ("Output: a log\nSignal: 9\nand more\nProcess Group PGID: 7", "ok"),
    ],
)
@pytest.mark.parametrize("frame", ["{}", "<untrusted_context>\n{}\n</untrusted_context>"])
def test_a_gemini_command_ends_as_its_report_says(read, report, status, frame):
    result = [{"functionResponse": {"id": "c", "response": {"output": frame.format(report)}}}]
    call = {"id": "c", "name": "run_shell_command", "status": "success", "result": result}

    [row] = read([GEMINI, said("1", 1, "gemini", "", toolCalls=[call])]).filter(kind="tool_call")

    assert row.status == status


def test_history_that_gemini_writes_again_does_not_repeat_but_a_prompt_typed_again_does(read):
    records, history = [GEMINI], []
    for turn in range(3):
        history.append(("user", "go on"))
        records.append(said(f"p{turn}", 10 * turn, "user", "go on"))
        copies = [said(f"c{turn}.{at}", 10 * turn + 1, *each) for at, each in enumerate(history)]
        records += [*copies, {"$set": {"messages": copies}}, said(f"r{turn}", 10 * turn + 2, "gemini", "ok", model="m")]
        history.append(("gemini", "ok"))

    assert [event.name for event in read(records)] == ["user", "m"] * 3


def test_pi_counts_usage_outside_replies_and_shows_nested_calls(read):
    nested = {"calls": [{"name": "read", "status": "ok"}, {"name": "edit", "status": "error", "error": "no match"}]}
    call = {"type": "toolCall", "id": "c", "name": "script", "arguments": {}}
    records = [
        pi(1, role="assistant", model="m", content=[call], usage=pi_usage(0.01)),
        pi(2, role="toolResult", toolCallId="c", content="ok", usage=pi_usage(0.5), nestedCalls=nested),
        {"type": "usage", "id": "u", "timestamp": iso(3), "kind": "cache_warm", "model": "m", "usage": pi_usage(0.2)},
    ]

    trace = read([PI, *records])

    assert (trace.stats().total.cost_usd, trace.stats().total.input_tokens) == (0.71, 300)
    assert [(e.tool, e.error) for e in trace if e.parent == "c"] == [("read", None), ("edit", "no match")]


def test_a_pi_fork_counts_only_its_own_work_with_or_without_its_parent(read):
    history = [pi(1, role="user", content="go"), pi(2, role="assistant", model="m", content="ok", usage=pi_usage(1))]
    header = PI | {"id": "fork", "timestamp": iso(5), "parentSession": "p.jsonl"}
    fork = [header, *history, pi(6, role="assistant", model="m", usage=pi_usage(2))]

    both = read(fork=fork, parent=[PI, *history]).stats().total

    assert (both.cost_usd, both.events, read(fork=fork).stats().total.cost_usd) == (3, 3, 2)
