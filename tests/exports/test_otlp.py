import json
import shutil
import subprocess
import sys

import pytest
from exports.spans import attributes, parsed_spans

import runlane


def exported(cli, *args):
    """The spans of rows, and the root spans of runs."""
    spans = parsed_spans(cli("export", *args, "--to", "otlp").stdout)
    rows = [span for span in spans if "runlane.status" in attributes(span)]
    return rows, spans[len(rows) :]


def test_the_protobuf_classes_find_the_same_steps_parents_and_totals(cli, run, parents):
    spans, roots = exported(cli, run)

    total, places = cli("stats", run, "--json").json["total"], [(e.lane, e.line) for e in runlane.load(run).merged()]
    place = {(span.trace_id, span.span_id): each for span, each in zip(spans, places, strict=True)}
    assert len(place) == total["events"]
    tops = {(root.trace_id, root.span_id) for root in roots}
    below = [span for span in spans if (span.trace_id, span.parent_span_id) not in tops]
    assert {place[s.trace_id, s.span_id]: place[s.trace_id, s.parent_span_id] for s in below} == parents
    assert len({span.trace_id for span in spans}) == len(roots) == len(runlane.load(run).summary().diagnosis.runs)

    def summed(name):
        return sum(attributes(span).get(name, 0) for span in spans)

    assert (summed("gen_ai.usage.cost"), summed("runlane.attempted_usd")) == pytest.approx((5.74, 7))
    assert (summed("gen_ai.usage.input_tokens"), summed("gen_ai.usage.cache_read.input_tokens")) == (2214, 2000)
    assert summed("gen_ai.usage.output_tokens") == total["output_tokens"]
    assert sum("gen_ai.operation.name" in attributes(span) for span in spans) == total["calls"]
    assert sum(span.status.code == 2 for span in spans) == total["errors"]
    fetch = next(span for span in spans if span.name == "execute_tool fetch")
    assert fetch.end_time_unix_nano - fetch.start_time_unix_nano == 2 * 10**9
    assert json.loads(attributes(fetch)["gen_ai.tool.call.arguments"]) == {"page": 1}


def test_equal_rows_get_distinct_ids_that_are_the_same_next_time(cli, write_log):
    log = write_log("a.jsonl", [{"ts": 1, "kind": "k"}, {"ts": 1, "kind": "k", "id": "00000000000000aa"}] * 2)

    first, second = (cli("export", log, "--to", "otlp").stdout for _ in range(2))

    assert first == second and len({span.span_id for span in parsed_spans(first)}) == 4 + 1


def described(trace):
    concepts = ("lane", "session", "id", "parent", "kind", "tool", "model", "status", "start_ns", "end_ns", "error")
    concepts += ("cost_usd", "attempted_usd", "estimated_usd", "args", "output", "text", "fields")
    events = [[getattr(event, name) for name in concepts] for event in trace.merged()]
    return trace.tree(all=True, full=True, show_args=True).render(200), trace.stats().total, events


def read_back(trace, folder):
    trace.export("otlp", folder / "export.json", mask=False)
    return runlane.load(folder / "export.json")


@pytest.mark.parametrize("batch_bytes", [1, 10**6])
def test_an_export_reads_back_as_the_same_tree(run, tmp_path, monkeypatch, batch_bytes):
    monkeypatch.setattr("runlane.exports.otlp._BATCH_BYTES", batch_bytes)
    trace = runlane.load(run)

    with pytest.warns(runlane.RunlaneWarning, match="1 row with no usable time"):
        assert described(read_back(trace, tmp_path)) == described(trace)


def test_the_reading_flags_need_not_be_given_again(write_log, tmp_path):
    rows = [{"kind": "k", "at": f"2026-05-24T10:00:0{n}", "id": n, "up": n - 1 or None, "job": "j"} for n in (1, 2)]
    log = write_log("a.jsonl", [row | {"parent": "a decoy", "run_id": "a decoy"} for row in rows])
    trace = runlane.load(log, ts_key="at", parent_key="up", session_key="job", tz="Asia/Tokyo", lane_names=["named"])

    assert described(read_back(trace, tmp_path)) == described(trace)


@pytest.mark.filterwarnings("ignore::runlane.RunlaneWarning")
def test_other_tools_logs_read_back_as_the_same_tree(shared, tmp_path):
    corpus = shared / "logs/corpus"
    traces = [runlane.load(path) for path in sorted(corpus.glob("*/**/*.json*"))]
    timed = [trace for trace in traces if any(event.time_ns for event in trace)]

    assert len(timed) > 20
    assert [trace for trace in timed if described(read_back(trace, tmp_path)) != described(trace)] == []


def test_a_batch_that_was_sent_twice_counts_once(cli, write_log):
    batch = cli("export", write_log("a.jsonl", [{"ts": 1, "tool": "t", "usd": 2}] * 2), "--to", "otlp").stdout.strip()

    assert runlane.load(write_log("twice.jsonl", [batch, batch])).stats().total.cost_usd == 4


def test_a_selected_span_has_the_ids_and_the_parent_that_it_has_in_the_whole(cli, run, write_log):
    def links(*flags):
        spans, _ = exported(cli, run, *flags)
        return {(span.name, span.trace_id, span.span_id, span.parent_span_id) for span in spans}

    nested_by_time = [("in", 1, 1000), ("out", 0, 3000)]
    write_log("run/plain.jsonl", [{"name": n, "started_at": 9 + at, "duration_ms": ms} for n, at, ms in nested_by_time])

    selected = links("--tool", "parse", "--tool", "write", "--tool", "in", "--tool", "job")

    assert len(selected) == 4 and selected < links()


@pytest.mark.parametrize(
    ("last", "verdict"), [("pass", "ok"), ("sys.exit(3)", "failed"), ("os._exit(0)", "unknown"), ("1 / 0", "failed")]
)
def test_an_export_reads_back_with_the_verdict_that_its_writers_end_gave(tmp_path, last, verdict):
    program = f"import os, sys, runlane\nlog = runlane.StepLogger('w/a.jsonl')\nwith log.step('one'): pass\n{last}"
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True)
    trace = runlane.load(shutil.copy(tmp_path / "w/a.jsonl", tmp_path))

    assert [each.summary().diagnosis.verdict for each in (trace, read_back(trace, tmp_path))] == [verdict] * 2


@pytest.mark.filterwarnings("ignore::runlane.RunlaneWarning")
@pytest.mark.parametrize("odd", ['{"ts": 2, "too', {"ts": 2, "kind": "k", "llm": {"promptTokenCount": 5000}}])
def test_a_log_that_was_not_read_whole_does_not_read_back_as_ok(write_log, tmp_path, odd):
    trace = runlane.load(write_log("logs/a.jsonl", [{"ts": 1, "tool": "t", "usd": 2}, odd, {"ts": 3, "tool": "t"}]))

    once = read_back(trace, tmp_path)
    twice = read_back(once, tmp_path / "logs")

    for each in (trace, once, twice):
        [run] = each.summary().diagnosis.runs
        assert (run.verdict, run.is_incomplete, run.totals.calls, run.totals.cost_usd) == ("unknown", True, 2, 2)
    assert once.stats().total == twice.stats().total


def test_each_run_is_one_trace_under_one_root_with_its_own_cost(cli, write_log, tmp_path):
    for lane, start, usd in [("a", 100, 1), ("b", 101, 2), ("later", 900, 4)]:
        write_log(f"logs/{lane}.jsonl", [{"ts": start + n, "tool": "t", "usd": usd} for n in (0, 2)])

    rows, roots = exported(cli, tmp_path / "logs")

    assert [(root.name, attributes(root)["runlane.run.cost_usd"]) for root in roots] == [("run a", 6), ("run later", 8)]
    for root, names in zip(roots, [["[a] execute_tool t", "[b] execute_tool t"] * 2, ["execute_tool t"] * 2]):
        own = [span for span in rows if span.trace_id == root.trace_id]
        assert [(span.name, span.parent_span_id) for span in own] == [(name, root.span_id) for name in names]
        assert (root.start_time_unix_nano, root.end_time_unix_nano) == (
            own[0].start_time_unix_nano,
            own[-1].end_time_unix_nano,
        )


def test_the_demo_arrives_with_its_names_lanes_arguments_cost_and_cause(cli):
    cli("demo")

    rows, [root] = exported(cli, "runlane-demo")

    named = {span.name: attributes(span) for span in rows}
    assert {
        "[supervisor] answer",
        "chat plan",
        "[w1] research",
        "[w3] analyse",
        "budget_denied buy_dataset",
    } <= named.keys()
    assert named["delegate"]["openinference.span.kind"] == "CHAIN"
    fatal = named["execute_tool run_sql"]
    assert json.loads(fatal["input.value"]) == {"sql": "SELECT * FROM signups CROSS JOIN events"}
    assert (fatal["gen_ai.tool.call.arguments"], fatal["runlane.finding"]) == (fatal["input.value"], "cause")
    assert sum(attributes(span).get("llm.cost.total", 0) for span in [*rows, root]) == pytest.approx(0.11)
    assert attributes(root)["output.value"].startswith(
        "interrupted, 0.11 USD, 18 calls, 1 denied (25.00 USD attempted)"
    )
    assert (root.status.code, root.status.message) == (2, "w3: analyse > crunch > run_sql: interrupted (w3.jsonl:4)")


def test_two_runs_that_number_their_steps_alike_share_no_span_id(cli, write_log):
    logs = [write_log(f"{ts}/agent.jsonl", [{"ts": ts, "id": 1, "tool": "t"}]) for ts in (100, 200)]

    assert len({span.span_id for log in logs for spans in exported(cli, log) for span in spans}) == 4


def test_a_run_inside_another_services_trace_stays_there(cli, write_log):
    trace, caller = "ab" * 16, "cd" * 8
    log = write_log("a.jsonl", [{"ts": 1, "tool": "t", "trace_id": trace, "span_id": "ef" * 8, "parent_id": caller}])

    [span], _ = exported(cli, log)

    assert (span.trace_id.hex(), span.span_id.hex(), span.parent_span_id.hex()) == (trace, "ef" * 8, caller)


def said(span, side):
    return [(each["role"], each["parts"]) for each in json.loads(attributes(span).get(f"gen_ai.{side}.messages", "[]"))]


def text(content):
    return {"type": "text", "content": content}


@pytest.fixture
def transcript(write_log):
    """Claude Code runs a command with a password in it, which fails."""
    usage = {"input_tokens": 10, "output_tokens": 5, "cache_creation_input_tokens": 100}
    call = {"type": "tool_use", "id": "t1", "name": "Bash", "input": {"command": "DB_PASSWORD=hunter2x9 ./run"}}
    result = {"type": "tool_result", "tool_use_id": "t1", "content": "hunter2x9 is wrong", "is_error": True}
    turns = [
        {"role": "user", "content": "Run it with hunter2x9"},
        {"role": "assistant", "id": "m1", "model": "claude-sonnet-4-5", "usage": usage, "content": [call]},
        {"role": "user", "content": [result]},
        {"role": "assistant", "id": "m2", "model": "claude-sonnet-4-5", "usage": usage, "content": "It failed."},
    ]
    rows = [
        {"type": each["role"], "uuid": f"u{n}", "parentUuid": f"u{n - 1}" if n else None, "sessionId": "s"}
        | {"timestamp": f"2026-05-24T10:00:0{n}Z", "message": each}
        for n, each in enumerate(turns)
    ]
    return write_log("claude.jsonl", rows)


def test_a_transcripts_calls_hold_what_was_new_to_them_and_their_replies_masked(cli, transcript):
    rows, [root] = exported(cli, transcript)

    first, second = (span for span in rows if span.name == "chat claude-sonnet-4-5")
    assert said(first, "input") == [("user", [text("Run it with [masked]")])]
    [(_, [call])], [(role, [result])] = said(first, "output"), said(second, "input")
    assert (call["name"], call["arguments"]) == ("Bash", {"command": "DB_PASSWORD=[masked] ./run"})
    assert (role, result["id"], result["response"]) == ("tool", call["id"], "[masked] is wrong")
    assert said(second, "output") == [("assistant", [text("It failed.")])]
    assert attributes(root)["input.value"] == "Run it with [masked]"
    assert "hunter2x9" not in str([*rows, root])
    told = attributes(first)
    assert told["gen_ai.usage.cache_write.input_tokens"] == told["gen_ai.usage.cache_creation.input_tokens"] == 100
    assert told["gen_ai.provider.name"] == "anthropic"
    assert told["llm.cost.total"] == pytest.approx((10 * 3 + 5 * 15 + 100 * 3.75) / 1e6)


def test_a_row_that_is_not_selected_is_in_no_span(cli, transcript):
    done = cli("export", transcript, "--to", "otlp", "--kind", "model_call")

    assert "It failed." in done.stdout and not any(words in done.stdout for words in ("Run it", "./run", "is wrong"))


def test_a_recorded_request_and_reply_become_messages(cli, write_log):
    call = {"id": "c1", "type": "function", "function": {"name": "add", "arguments": '{"a": 1}'}}
    request = {
        "messages": [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Add."}],
        "tools": [{"type": "function", "function": {"name": "add", "parameters": {"type": "object"}}}],
    }
    reply = {"choices": [{"finish_reason": "tool_calls", "message": {"role": "assistant", "tool_calls": [call]}}]}
    row = {"ts": 1, "kind": "model_call", "model": "gpt-5", "provider": "azure", "args": request, "output": reply}

    [span], _ = exported(cli, write_log("a.jsonl", [row]))

    assert said(span, "input") == [("system", [text("Be brief.")]), ("user", [text("Add.")])]
    assert said(span, "output") == [
        ("assistant", [{"type": "tool_call", "id": "c1", "name": "add", "arguments": {"a": 1}}])
    ]
    assert [tool["name"] for tool in json.loads(attributes(span)["gen_ai.tool.definitions"])] == ["add"]
    assert attributes(span)["gen_ai.provider.name"] == "azure"


@pytest.mark.parametrize("ids", [False, True], ids=["no ids", "the same ids in both"])
def test_runs_that_overlap_in_time_read_back_as_the_same_runs(write_log, tmp_path, ids):
    for folder in ("monday", "tuesday"):
        for lane in ("boss", "worker"):
            step = {"name": "work", "started_at": 1_777_000_000, "duration_ms": 5000}
            write_log(f"logs/{folder}/{lane}.jsonl", [step | ({"run_id": lane} if ids else {})])
    trace = runlane.load(tmp_path / "logs")

    before, after = (
        sorted(sorted(run["lanes"]) for run in each.summary().data()["runs"])
        for each in (trace, read_back(trace, tmp_path))
    )

    assert before == after and list(map(len, after)) == [2, 2]
