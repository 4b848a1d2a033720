import copy
import json
import random
import subprocess
import sys

import pytest
from formats import samples, stream_samples
from formats.samples import NOON, chat_call

import runlane
from runlane import formats

SAME_RUN = samples.SAME_RUN | stream_samples.SAME_RUN
SAMPLES = SAME_RUN | samples.OTHERS | stream_samples.OTHERS
ODD_VALUES = [None, True, -1, 1.5, 10**30, "", "x", "{", "9" * 30, [], [None], [[]], [{}], {}, {"x": []}]


def test_every_format_has_a_sample_that_is_recognised_as_it():
    assert {name: formats.recognise(records) for name, records in SAMPLES.items()} == {n: n for n in formats.NAMES}


@pytest.mark.parametrize("name", SAME_RUN)
def test_one_run_reads_the_same_whichever_tool_wrote_it(read, name):
    trace = read(SAME_RUN[name])

    total = trace.stats().total
    [call] = trace.filter(kind="tool_call")
    assert (total.calls, total.errors) == (2, 1)
    assert (total.input_tokens, total.cache_read_tokens, total.output_tokens) == (100, 900, 10)
    assert (call.tool, call.args, call.duration_ms, call.status) == ("run", {"x": 1}, 2000, "error")
    assert call.error.endswith("boom")


@pytest.mark.parametrize("name", SAMPLES)
def test_translated_rows_are_not_translated_again(read, tmp_path, name):
    trace = read(SAMPLES[name])
    trace.write_jsonl(tmp_path / "rows.jsonl", merge=False)

    assert formats.recognise([event.row for event in trace]) is None
    assert runlane.load(tmp_path / "rows.jsonl").stats().total == trace.stats().total


@pytest.mark.parametrize("name", SAMPLES)
def test_our_own_rows_are_never_claimed_whatever_fields_they_carry(name):
    step = {"name": "search", "started_at": NOON, "duration_ms": 5}
    audit = {"ts": NOON, "kind": "tool_ok", "args_hash": None}

    assert formats.recognise([record | own for record in SAMPLES[name] for own in (step, audit)]) is None
    assert formats.recognise([{"kind": "snapshot", "runlane_snapshot": 1}, *SAMPLES[name]]) is None


ASKED = [chat_call("c"), {"role": "user", "content": "go on"}]
LOOKALIKES = [
    [{"ts": NOON, "model": "gpt-5", "usd": 1, "messages": ASKED}],
    [{"model": "gpt-5", "messages": ASKED, "response": "done", "cost": 1}],
    [{"timestamp": NOON, "model": "gpt-5", "messages": ASKED}] * 2,
    [{"event": "reply", "role": "assistant", "content": "hi"}],
    [{"ts": NOON, "role": "user", "content": "hi"}],
    [{"timestamp": NOON, "type": "llm_call", "role": "assistant", "content": "hi"}],
    [{"timestamp": NOON, "role": "tool", "content": "3 hits", "tool": "search"}],
    [{"timestamp": NOON, "role": "user", "content": "hi"}, {"timestamp": NOON, "kind": "tool_ok", "tool": "search"}],
    [{"ts": NOON, "kind": "plan", "steps": [{"tool": "search"}]}],
    [{"ts": NOON, "tool": "search", "usd": 1}, {"ts": NOON, "name": "recap", "steps": [{"tool": "search", "usd": 1}]}],
    [{"time": NOON, "sessionId": "s", "uuid": "b", "parentUuid": "a", "type": "tool", "tool": "search"}],
    [{"time": NOON, "sessionId": "s", "uuid": "b", "type": "user", "message": {"text": "hi"}}],
    [{"ts": NOON, "sessionId": "s", "type": "user", "message": {"role": "user", "content": "hi"}}],
    [{"ts": NOON, "type": "session", "id": "s", "cwd": "/", "timestamp": NOON}],
    [{"name": "search", "start_time": NOON, "context": {"span_id": "a"}, "cost": 1}],
    [{"time": NOON, "fingerprint": "9f", "tools": [{"name": "search"}]}],
    [{"time": NOON, "tool": "get_trace", "result": {"resourceSpans": []}}],
    [{"time": NOON, "session_id": "s", "type": "result", "subtype": "search", "is_error": False}],
    [{"time": NOON, "session_id": "s", "type": "system", "subtype": "init", "tools": ["search"]}],
    [{"time": NOON, "session_id": "s", "type": "tool_call", "call_id": "c", "tool": "search"}],
    [{"time": NOON, "type": "agent_start"}, {"time": NOON, "type": "turn_ended", "status": "ok"}],
    [{"time": NOON, "type": "item.completed", "item": {"id": "sku-1"}}],
    [{"time": NOON, "type": "order.paid", "id": "b", "parentId": "a", "data": {}}],
    [{"time": NOON, "sessionID": "s", "type": "login", "error": {"name": "Denied"}}],
    [{"timestamp": NOON, "id": 1, "source": "agent", "action": "search", "args": {}}],
    [{"start_time": NOON, "id": "a", "name": "nightly", "run_type": "cron", "inputs": {}}],
    [{"time": NOON, "traceId": "t", "type": "request", "startTime": NOON}],
    [{"time": NOON, "span_kind": "SERVER", "status_code": 200, "data": [{"spans": []}]}],
    [{"time": NOON, "eval": {"task": "sums", "model": "gpt-5"}, "score": 1}],
]


@pytest.mark.parametrize("records", LOOKALIKES)
def test_a_log_of_ones_own_that_shares_some_keys_with_a_format_is_left_as_it_is(read, records):
    assert [event.row for event in read(records)] == records


def test_a_conversation_with_no_tool_call_and_a_run_with_a_kind_are_still_recognised():
    talk = [{"role": "user", "content": "hi"}, {"role": "assistant", "content": "hello"}]

    assert formats.recognise(talk) == formats.recognise([{"messages": talk, "cost": 1}]) == "openai-chat"
    assert formats.recognise([{"kind": "run", "steps": [{"tool": "search", "usd": 1}]}]) == "steps"


@pytest.mark.parametrize("name", sorted(SAMPLES.keys() - {"steps", "openai-chat"}))
def test_a_record_of_an_unknown_type_is_kept_whole_and_counts_for_nothing(read, name):
    novel = {"type": "novel_error", "tool": "x", "model": "gpt-5", "cost": 9, "error": "no", "input_tokens": 9}
    before = read(SAMPLES[name]).stats().total

    trace = read([*SAMPLES[name], novel])

    after = trace.stats().total
    assert [event["record"] for event in trace.filter(kind="other")] == [novel]
    after.events -= 1
    assert after == before


def places(value):
    """Every (container, key) inside a JSON value."""
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from places(value[key])


@pytest.mark.parametrize("name", SAMPLES)
def test_no_odd_value_or_missing_key_makes_a_translator_raise(name):
    records = copy.deepcopy(SAMPLES[name])

    def translate():
        formats.recognise(records)
        for line, row in formats.translate(name, enumerate(records, 1), "log.jsonl"):
            assert 1 <= line <= len(records)
            assert isinstance(row.get("call_key", ""), str)

    for container, key in [place for record in records for place in places(record)]:
        original = container[key]
        for odd in ODD_VALUES:
            container[key] = copy.deepcopy(odd)
            translate()
        if isinstance(container, dict):
            del container[key]
            translate()
        container[key] = original


@pytest.mark.parametrize("name", formats.NAMES)
def test_forcing_a_format_on_other_tools_records_does_not_raise(tmp_path, name):
    records = [record for sample in SAMPLES.values() for record in sample]
    random.Random(6).shuffle(records)
    (tmp_path / "log.jsonl").write_text("\n".join(map(json.dumps, records)))

    assert str(runlane.load(tmp_path / "log.jsonl", format=name, quiet=True).tree())


def test_recognising_imports_no_translator():
    script = "import sys, runlane.formats as f; f.recognise([{'ts': 1}]); print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()

    assert [name for name in modules if name.startswith("runlane.formats.")] == ["runlane.formats.detect"]
