import json
from contextlib import suppress

import pytest
from conversation.talks import Agent, system, user

import runlane


def claude_session(id, prompt, minute=0, **more):
    def record(second, kind, message):
        time = f"2026-05-24T16:{minute:02}:{second:02}Z"
        ids = {"uuid": f"{id}-{prompt}-{second}", "sessionId": id, "parentUuid": None}
        return {"type": kind, **ids, "timestamp": time, "message": message, **more}

    usage = {"input_tokens": 100, "output_tokens": 10}
    reply = {"id": f"m-{id}-{prompt}", "role": "assistant", "model": "claude-sonnet-4-5", "usage": usage}
    return [
        record(0, "user", {"role": "user", "content": prompt}),
        record(30, "assistant", reply | {"content": [{"type": "text", "text": "Done."}]}),
    ]


def listed(*paths, sort="start", **options):
    return runlane.load(*paths, **options).runs(sort).data()["runs"]


def test_each_run_has_its_figures_labels_and_cause(write_log, job, cli):
    call = {"model": "m", "input_tokens": 5, "cache_read_tokens": 20, "output_tokens": 2, "cost_usd": 0.25}
    write_log("runs/a.jsonl", [row | {"tags": {"v": "1"}} for row in job(0, call, call, task="refund")])
    write_log("runs/b.jsonl", job(1, call | {"error": "Timeout"}, error="Timeout", args={"task": "triage"}))

    new, old = cli("list", "runs", "--json").json["runs"]

    assert [old[key] for key in ("verdict", "cost_usd", "tokens", "calls", "wall_ms")] == ["ok", 0.5, 54, 2, 1000]
    assert (old["title"], old["tags"], old["fields"]) == ("agent", {"v": "1"}, {"task": "refund"})
    assert (new["verdict"], new["cause"]["error"], new["cause"]["line"]) == ("failed", "Timeout", 1)
    assert new["fields"] == {"task": "triage"}


def test_a_title_is_the_first_prompt_or_the_root_step_or_the_lane(write_log, job):
    def asking(text):
        messages = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": text}]
        return {"model": "m", "messages": messages}

    logs = [
        write_log("asked.jsonl", job(0, asking("Refund\norder 977"), asking("Later"))),
        write_log("steps.jsonl", job(1, {})),
        write_log("flat.jsonl", [{"ts": 5, "tool": "a"}, {"ts": 6, "tool": "b"}]),
        write_log("session.jsonl", claude_session("s1", "Fix the tests")),
    ]

    assert {run["title"] for run in listed(logs)} == {"Refund order 977", "agent", "flat", "Fix the tests"}


def test_a_run_of_unknown_cost_never_sorts_as_a_cheap_one(write_log, job, tmp_path, cli):
    cheap = {"cost_usd": 0.01}
    write_log("cheap.jsonl", job(0, cheap))
    write_log("dear.jsonl", job(1, {"cost_usd": 9}))
    write_log("unpriced.jsonl", job(2, cheap, {"model": "nobody-knows", "input_tokens": 10**6}))
    write_log("silent.jsonl", job(3, {}))
    first, *rest = job(4, {"cost_usd": 0.02})
    write_log("damaged.jsonl", [first, '{"name": "sear', *rest])

    runs = listed(tmp_path, sort="cost", quiet=True)

    assert [(run["lanes"][0], run["cost_usd"]) for run in runs] == [
        *(("damaged", None), ("unpriced", None), ("silent", None)),
        *(("dear", 9), ("cheap", 0.01)),
    ]
    assert runs[1]["unknown"]["cost_usd"] == {"at_least": 0.01, "reason": "1 unpriced call"}
    assert " 0.01+" in cli("list", ".").stdout


def test_a_selection_picks_runs_and_leaves_their_figures_whole(write_log, job):
    log = write_log("a.jsonl", [*job(0, {"cost_usd": 1}, task="x"), *job(1, {"cost_usd": 2}, task="y")])

    assert [run["cost_usd"] for run in listed(log, where="task = x")] == [1]


def test_runs_sort_by_a_label_and_a_slip_is_named(write_log, job, cli):
    log = write_log("a.jsonl", [row for day, size in enumerate([10, 9, 100]) for row in job(day, {}, size=size)])

    assert [run["fields"]["size"] for run in listed(log, sort="size")] == [9, 10, 100]
    assert "did you mean size?" in cli("list", log, "--sort", "sise").stderr


@pytest.mark.parametrize("width", [80, 100, 160])
def test_lines_fit_and_logged_text_stays_text(write_log, job, width):
    nasty = "\x1b[2J\u202e日本語" * 30
    asked = {"model": "m", "messages": [{"role": "user", "content": nasty}], "error": nasty, "input_tokens": 123456}
    rows = [*job(0, asked, error=nasty, task="\x1b]0;x"), *job(1, {}, task="b")]
    log = write_log("a.jsonl", [row | {"tags": {"\x1b[1m": "\x07"}} for row in rows])
    from rich.cells import cell_len

    lines = runlane.load(log).runs().render(width).split("\n")

    assert all(line.isprintable() and cell_len(line) <= width for line in lines)
    assert sum("日本語" in line for line in lines) >= 1


def test_sessions_that_link_their_own_subagents_are_not_joined_by_time(write_log, tmp_path):
    write_log("one.jsonl", claude_session("s1", "First"))
    write_log("two.jsonl", claude_session("s2", "Second"))
    write_log("s1/subagents/agent-a.jsonl", claude_session("s1", "Look around", isSidechain=True, agentId="a"))

    assert sorted((run["title"], run["calls"]) for run in listed(tmp_path)) == [("First", 2), ("Second", 1)]


def test_an_empty_transcript_casts_doubt_only_on_its_own_session(write_log, tmp_path):
    write_log("session-one.jsonl", claude_session("session-one", "First"))
    write_log("session-two.jsonl", claude_session("session-two", "Second"))
    write_log("never-began.jsonl", [])
    write_log("session-two/subagents/agent-a.jsonl", [])

    verdicts = {run["title"]: run["verdict"] for run in listed(tmp_path, quiet=True)}

    assert verdicts == {"First": "ok", "Second": "unknown"}
    assert not runlane.load(tmp_path, quiet=True).check().passed


def test_a_title_is_rather_a_prompt_than_a_bare_command_and_else_the_command_that_was_run(write_log):
    session = write_log("a.jsonl", [*claude_session("s1", "/clear"), *claude_session("s1", "Fix it", minute=1)])
    run = write_log(
        "b.jsonl", [{"name": "run", "started_at": 5, "duration_ms": 1, "span_id": "a", "command": ["sh", "a b"]}]
    )

    assert [each["title"] for each in listed(session, run)] == ["Fix it", "sh 'a b'"]


def test_plain_logs_that_overlap_are_one_run_unless_a_key_says_otherwise(write_log, job, tmp_path):
    write_log("a.jsonl", [*job(0, {}, name="a", batch=1), *job(5, {}, name="later", batch=2)])
    write_log("b.jsonl", job(0, {}, name="b", tags={"batch": "2"}))

    def sessions(key):
        return sorted(sorted(run["sessions"]) for run in listed(tmp_path, run_key=key))

    assert sessions(None) == [["a", "b"], ["later"]]
    assert sessions("file") == [["a", "later"], ["b"]]
    assert sessions("session") == [["a"], ["b"], ["later"]]
    assert sessions("batch") == [["a"], ["b", "later"]]


def test_a_run_key_divides_one_session_and_keeps_each_tree_whole(write_log, job, cli):
    rows = [*job(0, {"cost_usd": 1}, name="a", request=1), *job(0, {"cost_usd": 2}, name="b", request=2, error="no")]
    log = write_log("server.jsonl", [rows[at] | {"run_id": "process"} for at in (0, 2, 1, 3)])

    runs = listed(log, run_key="request", sort="cost")

    assert [(run["cost_usd"], run["verdict"]) for run in runs] == [(2, "failed"), (1, "ok")]
    assert len(cli(log, "--run-key", "request", "--json").json["runs"]) == 2
    assert "did you mean request?" in cli("list", log, "--run-key", "reqest").stderr


@pytest.fixture
def home(monkeypatch, tmp_path):
    for name in ("CLAUDE_CONFIG_DIR", "CODEX_HOME", "HERMES_HOME", "XDG_DATA_HOME"):
        monkeypatch.delenv(name, raising=False)
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path / "home [1]"))
    return "home [1]"


def test_with_no_path_the_usual_folders_are_read_and_named(home, write_log, job, cli):
    write_log(f"{home}/.claude/projects/app/s1.jsonl", claude_session("s1", "Fix the tests"))
    write_log(f"{home}/.claude/history.jsonl", [{"ts": 1, "tool": "no log of a run"}])
    turn = {"role": "user", "message": {"content": [{"type": "text", "text": "Rename it"}]}}
    write_log(f"{home}/.cursor/projects/app/agent-transcripts/c/c.jsonl", [turn])
    write_log("runs/a.jsonl", job(0, {}))

    done = cli("list", "--json")

    assert {run["title"] for run in json.loads(done.stdout)["runs"]} == {"Fix the tests", "Rename it", "agent"}
    assert "reading runs, ~" in done.stderr
    assert ".claude" in done.stderr and ".cursor" in done.stderr


def test_an_agents_own_variable_moves_its_folder(home, write_log, monkeypatch, tmp_path, cli):
    assert "no logs were given" in cli("list").stderr
    write_log("moved/projects/app/s1.jsonl", claude_session("s1", "Fix the tests"))
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(tmp_path / "moved"))

    assert runlane.usual_paths() == [str(tmp_path / "moved" / "projects")]


def test_a_run_keeps_its_id_while_it_grows_and_others_come(write_log, job, tmp_path):
    write_log("runs/1/a.jsonl", job(0, {}))
    [before] = listed(tmp_path / "runs")
    write_log("runs/1/a.jsonl", job(0, {}, {}))
    write_log("runs/2/a.jsonl", job(1, {}))

    other, after = listed(tmp_path / "runs")

    assert before["id"] == after["id"] != other["id"]


def test_a_run_is_found_by_its_id(write_log, job, tmp_path):
    write_log("runs/own.jsonl", job(0, {"cost_usd": 1}))
    write_log("runs/both.jsonl", claude_session("s1", "One") + claude_session("s2", "Two", minute=5))
    trace = runlane.load(tmp_path / "runs")

    for entry in trace.runs().data()["runs"]:
        assert trace.run(entry["id"]).runs().data()["runs"] == [entry]
    with pytest.raises(runlane.RunlaneError, match="no run has the id"):
        trace.run("0")


def test_two_runs_of_one_log_can_be_compared_and_each_keeps_its_end(tmp_path):
    for tool, error in (("search", None), ("pay", ValueError("no funds"))):
        with suppress(ValueError), runlane.StepLogger(tmp_path / "a.jsonl") as log:
            log.begin(tool).end()
            if error:
                raise error
    trace = runlane.load(tmp_path)

    new, old = (trace.run(entry.id) for entry in trace.runs().runs)

    assert (old.summary().verdict, new.summary().verdict) == ("ok", "failed")
    assert [len(each.table.writers) for each in (old, new)] == [1, 1]
    assert not runlane.diff(old, new).same
    assert {event.line for event in new} < {event.line for event in trace}


def test_two_runs_of_a_folder_compare_as_their_own_folders_do(write_log, job, tmp_path):
    for day, folder in enumerate(("mon", "tue")):
        call, root = job(day, {})
        write_log(f"{folder}/worker.jsonl", [call])
        write_log(f"{folder}/boss.jsonl", [root])
    trace = runlane.load(tmp_path)

    new, old = (trace.run(entry.id) for entry in trace.runs().runs)

    assert runlane.diff(old, new).counts == runlane.diff(tmp_path / "mon", tmp_path / "tue").counts
    assert runlane.diff(old, new).same


def test_a_message_that_has_only_a_role_gives_the_title(tmp_path):
    with runlane.StepLogger(tmp_path / "a.jsonl") as log:
        log.event("message", role="user", msg="Count the apples")
        with log.step("delegate"), log.step("count"):
            pass

    assert [run["title"] for run in listed(tmp_path)] == ["Count the apples"]
    assert "\nuser " in runlane.load(tmp_path).chat().render(width=80)


PAID = {"ts": 1001, "kind": "tool_call", "tool": "a", "cost_usd": 1}


@pytest.mark.parametrize(
    ("other", "is_whole"),
    [
        ({"tool": "b"}, True),
        ({"kind": "session_open"}, False),
        ({"tool": "b", "input_tokens": 500}, False),
        ({"tool": "b", "cost_usd": "lots"}, False),
    ],
)
def test_the_list_the_summary_and_the_gate_agree_on_whether_a_cost_is_whole(write_log, other, is_whole):
    first, later = [{"ts": 1000} | other, PAID], [PAID | {"ts": 9000, "cost_usd": 2}]
    alone = runlane.load(path := write_log("runs/a.jsonl", first), quiet=True)
    both = runlane.load(path, write_log("runs/b.jsonl", later), quiet=True)

    assert ("1.00+" not in str(alone.runs())) == is_whole
    assert [("at least 1.00 USD" not in each.summary().render(width=110)) for each in (alone, both)] == [is_whole] * 2
    assert [alone.check(max_cost=5, per_run=each).passed for each in (False, True)] == [is_whole] * 2


def test_the_demos_folder_is_read_only_where_there_is_no_other(home, write_log, job, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    write_log("runlane-demo/a.jsonl", job(0, {}))
    assert runlane.usual_paths() == ["runlane-demo"]

    write_log("runs/a.jsonl", job(0, {}))
    assert runlane.usual_paths() == ["runs"]


def test_a_run_alone_has_the_warnings_that_rest_on_another_runs_part_of_its_thread(write_log):
    agent = Agent(system("Be brief."), user("Weather?"), run_id="first")
    agent.use(
        "lookup", {"city": "Lisbon"}, "Error: no such city", has_row=False, input_tokens=50, cache_read_tokens=30_000
    )
    agent.shared = {"run_id": "second"}
    agent.ask("Sorry.", input_tokens=31_000, started_at=9000)
    trace = runlane.load(write_log("a.jsonl", agent.rows))

    listed = trace.runs().runs
    second, first = alone = [trace.run(each.id) for each in listed]

    assert [each.warnings for each in listed] == [{"cache_miss": 1}, {"suspect_result": 1}]
    assert [[found.kind for found in each.summary().findings] for each in alone] == [["cache_miss"], ["suspect_result"]]
    assert "call #1 read 0 of 30,000" in str(second.chat()) and "no such city" in str(first.summary())
    assert all(each.report().html() for each in alone)
