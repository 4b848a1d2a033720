"""What a released runlane wrote still opens, and its snapshots still match their logs."""

import json
import shutil
from pathlib import Path

import pytest

RELEASED = Path(__file__).parents[1] / "fixtures" / "released" / "7adaee1"
EXPECTED = json.loads((RELEASED / "expected.json").read_text())
TIME = "2026-05-24T16:03:00.000Z"
HEADER = {"lane": "main", "kind": "snapshot", "runlane_snapshot": 1, "ignore": [], "outputs": False}


@pytest.fixture(autouse=True)
def released(tmp_path):
    shutil.copytree(RELEASED, tmp_path, dirs_exist_ok=True)


@pytest.mark.parametrize("name", EXPECTED)
def test_a_log_gives_its_figures(cli, name):
    found = cli("stats", name, "--json").json["total"] | {"verdict": cli(name, "--json").json["verdict"]}

    assert {key: found[key] for key in EXPECTED[name]} == EXPECTED[name]


@pytest.mark.parametrize("name", ["demo", "finished", "no-ids", "sdk"])
def test_a_snapshot_is_the_same_as_its_logs_and_gets_their_verdict(cli, changes, name):
    snapshot = f"{name}.snapshot.jsonl"
    cli("snapshot", snapshot, "-o", "again.jsonl")

    assert changes(snapshot, name) == changes(name, snapshot) == changes("again.jsonl", name) == []
    assert changes(snapshot, "killed") != []
    assert cli("check", snapshot).returncode == (EXPECTED[name]["verdict"] != "ok")


def test_steps_with_no_ids_nest_in_a_new_snapshot(cli):
    header, *rows = cli("snapshot", "no-ids").rows

    assert header["runlane_snapshot"] == 2
    assert [(row["tool"], row.get("depth")) for row in rows] == [("outer", None), ("inner", 1)]


def test_old_names_match_and_account_for_no_change_in_calls(cli, write_log, write_run):
    rows = [
        {"kind": "model_call", "name": "model_call", "model": "m"},
        {"kind": "model_call", "name": "ask", "model": "m"},
    ]
    rows += [{"kind": "env", "name": "DB_PASSWORD", "fields": {"name": "DB_PASSWORD", "value": "[masked]"}}]
    snapshot = write_log("base.jsonl", [HEADER, *({"lane": "main"} | row for row in rows)])
    calls = [{"kind": "model_call", "model": "m"}, {"kind": "model_call", "name": "ask", "model": "m"}]
    calls += [{"kind": "env", "name": "DB_PASSWORD", "value": "madeup77", "latency_ms": None}]

    found = cli("diff", snapshot, write_run("a.jsonl", *calls), "--json").json

    assert (found["same"], found["shares"]["calls"]) == (True, [])


@pytest.mark.parametrize(
    ("held", "logged", "is_same"),
    [
        ("[masked]", "DOGE", True),
        ("[masked]", 4, True),
        ("go [masked] now", "go on now", True),
        ("go [masked] now", "go on;rm now", False),
        ("token = [masked])\nrun()", "token = lexer.next()\nrun()", True),
        ("token = [masked])\nrun()", "token = lexer.next()\nstop()", False),
        ("token=[masked]", "token=a;b=c|d", True),
        ('input("Password: "[masked]', 'input("Password: ")\nrun(1, 2)\n', True),
        ("say(token='[masked]') now", "say(token='two words') now", True),
        ("say(token='[masked]') now", "say(token='a'); rm('b') now", False),
        ("Cookies: [masked]\nBake.", "Cookies: flour, sugar\nBake.", True),
        ("if '-----BEGIN PRIVATE KEY-----[masked]", "if '-----BEGIN PRIVATE KEY-----' in text:\n    run()", True),
    ],
)
def test_what_older_rules_masked_still_matches(changes, write_log, write_run, held, logged, is_same):
    snapshot = write_log("base.jsonl", [HEADER, {"lane": "main", "tool": "t", "args": {"word": held}}])

    assert (changes(snapshot, write_run("a.jsonl", {"tool": "t", "args": {"word": logged}})) == []) == is_same


def test_a_snapshot_of_a_damaged_run_vouches_for_nothing(cli, write_log, write_run):
    snapshot = write_log("base.jsonl", [HEADER | {"damaged_lines": 1}, {"lane": "main", "tool": "t"}])

    assert (cli("diff", snapshot, write_run("a.jsonl", "t")).returncode, cli("check", snapshot).returncode) == (2, 1)


@pytest.mark.parametrize(("asked", "found"), [("Plan a day", []), ("Plan a week", [("changed", "m")])])
def test_what_translators_have_learned_to_read_since_is_no_change(changes, write_log, asked, found):
    held = {"lane": "main", "kind": "model_call", "name": "model_call", "model": "m"}
    snapshot = write_log("base.jsonl", [HEADER, held | {"args": [{"role": "user", "content": "Plan a day"}]}])
    data = {"type": "generation", "model": "m", "input": [{"role": "user", "content": asked}], "tools": [{"name": "t"}]}
    span = {"object": "trace.span", "id": "span_1", "trace_id": "trace_1", "span_data": data}

    assert changes(snapshot, write_log("a.jsonl", [span | {"started_at": "2026-05-24T16:03:00+00:00"}])) == found


def test_langgraph_s_agents_had_no_lanes_and_spans_no_provider(changes, write_log):
    def span(number, name, agent, **attributes):
        attributes["metadata"] = json.dumps({"lc_agent_name": agent})
        listed = [{"key": key, "value": {"stringValue": value}} for key, value in attributes.items()]
        ids = {"traceId": "a" * 32, "spanId": f"{number:016x}", "parentSpanId": f"{number - 1:016x}" * (number > 1)}
        times = {"startTimeUnixNano": str(178 * 10**16 + number), "endTimeUnixNano": str(179 * 10**16 - number)}
        return {"name": name, "attributes": listed, **ids, **times}

    def run(worker):
        spans = [span(1, "team", "boss"), span(2, worker, "biller")]
        spans += [span(3, "chat", "biller", **{"gen_ai.system": "openai", "gen_ai.request.model": "m"})]
        return write_log("a.jsonl", [{"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]}])

    held = [{"kind": "span", "name": "team"}, {"kind": "span", "name": "bill", "depth": 1}]
    held += [{"kind": "model_call", "name": "model_call", "model": "m", "depth": 2}]
    snapshot = write_log("base.jsonl", [HEADER, *({"lane": "main"} | row for row in held)])

    assert changes(snapshot, run("bill")) == []
    assert changes(snapshot, run("refund")) != []


def old_snapshot(write_log, *rows):
    return write_log("base.jsonl", [HEADER, *({"lane": "main"} | row for row in rows)])


def test_a_dict_named_tags_is_no_change(changes, write_log, write_run):
    snapshot = old_snapshot(write_log, {"tool": "t", "fields": {"tags": {"team": "a"}, "size": 1}})

    assert changes(snapshot, write_run("a.jsonl", {"tool": "t", "tags": {"team": "a"}, "size": 1})) == []
    assert changes(snapshot, write_run("a.jsonl", {"tool": "t", "tags": {"team": "a"}, "size": 2})) != []


@pytest.mark.parametrize(
    ("held", "called", "is_same"),
    [
        ("search", {"namespace": "mcp__docs__", "name": "search"}, True),
        ("_search", {"namespace": "mcp__apps__docs", "name": "_search"}, True),
        ("mcp__docs__search", {"name": "mcp__docs__search"}, True),
        ("mcp__docs__search", {"namespace": "mcp__web__", "name": "search"}, False),
        ("search", {"namespace": "mcp__docs__", "name": "deep_search"}, False),
    ],
)
def test_codex_s_mcp_tools_had_no_server_in_their_names(changes, write_log, held, called, is_same):
    items = [
        ("session_meta", {"id": "s1", "cwd": "/shop"}),
        ("response_item", {"type": "function_call", "call_id": "c1", "arguments": '{"q": 1}'} | called),
        ("response_item", {"type": "function_call_output", "call_id": "c1", "output": "found"}),
    ]
    log = write_log("a.jsonl", [{"timestamp": TIME, "type": kind, "payload": item} for kind, item in items])
    reply = {"kind": "model_call", "name": "model_call", "model": "unknown"}
    snapshot = old_snapshot(write_log, reply, {"kind": "tool_call", "tool": held, "args": {"q": 1}})

    assert (changes(snapshot, log) == []) == is_same


@pytest.mark.parametrize(("ending", "fails_at_once"), [("killed", False), ("failed", False), ("completed", True)])
def test_how_a_background_task_ended_was_not_read(changes, write_log, ending, fails_at_once):
    notice = f"<task-notification><tool-use-id>t1</tool-use-id><status>{ending}</status></task-notification>"
    call = {"type": "tool_use", "id": "t1", "name": "Bash", "input": {"command": "make"}}
    result = {"type": "tool_result", "tool_use_id": "t1", "content": "Begun", "is_error": fails_at_once}
    entries = [
        {"type": "assistant", "message": {"id": "m1", "role": "assistant", "model": "m", "content": [call]}},
        {"type": "user", "message": {"role": "user", "content": [result]}, "toolUseResult": {"backgroundTaskId": "b"}},
        {"type": "user", "message": {"role": "user", "content": notice}},
    ]
    shared = {"sessionId": "s1", "timestamp": TIME, "parentUuid": None}
    log = write_log("a.jsonl", [each | shared | {"uuid": f"u{number}"} for number, each in enumerate(entries)])
    snapshot = old_snapshot(
        write_log,
        {"kind": "model_call", "name": "model_call", "model": "m"},
        {"kind": "tool_call", "tool": "Bash", "args": {"command": "make"}},
        {"kind": "message", "name": "system", "msg": notice},
    )

    assert changes(snapshot, log) == [("changed", "Bash")] * fails_at_once


@pytest.mark.parametrize("content", [[], {"type": "web_search_tool_result_error", "error_code": "unavailable"}])
def test_tools_that_anthropic_runs_itself_were_not_read(changes, write_log, content):
    call = {"type": "server_tool_use", "id": "srvtoolu_1", "name": "web_search", "input": {"q": 1}}
    result = {"type": "web_search_tool_result", "tool_use_id": "srvtoolu_1", "content": content}
    message = {"id": "m1", "role": "assistant", "model": "m", "content": [call, result]}
    entry = {"type": "assistant", "message": message, "sessionId": "s1", "timestamp": TIME, "uuid": "u1"}
    snapshot = old_snapshot(write_log, {"kind": "model_call", "name": "model_call", "model": "m"})

    assert changes(snapshot, write_log("a.jsonl", [entry | {"parentUuid": None}])) == []
