import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

import runlane
from runlane.compare.words import word_diff


def search(q, **more):
    return {"tool": "search", "args": {"q": q}, **more}


def step(name, start, ms=100, **fields):
    return {"name": name, "started_at": start, "duration_ms": ms, **fields}


def test_the_sample_of_tool_call_diff_gives_three_changes_and_the_cost(cli, changes, shared):
    runs = [shared / "logs" / "tool-call-diff" / f"{name}.jsonl" for name in ("baseline", "candidate")]

    assert changes(*runs) == [("changed", "search_web"), ("removed", "summarize"), ("changed", "final_answer")]
    assert "0.0410 USD → 0.0028 USD" in cli("diff", *runs).stdout


def test_two_runs_of_the_demo_are_the_same_and_have_one_snapshot(cli, changes):
    for folder in ("one", "two"):
        subprocess.run([sys.executable, "-m", "runlane", "demo", folder], capture_output=True)

    assert changes("one", "two") == []
    assert cli("snapshot", "one").stdout == cli("snapshot", "two").stdout != ""


def test_one_inserted_call_with_new_ids_and_times_is_one_change(changes, write_run):
    old = write_run("a.jsonl", "plan", "search", "write")
    new = write_run("b.jsonl", "plan", "search", "check", "write", start=5000.0)

    assert changes(old, new) == [("added", "check")]


@pytest.mark.parametrize(
    ("old", "new", "fields"),
    [
        ({"model": "a"}, {"model": "b"}, ["model"]),
        ({"error": "boom"}, {"error": "bang"}, ["error"]),
        ({"kind": "tool_ok"}, {"kind": "budget_denied", "error": "no"}, ["status", "error"]),
        ({"args": {"a": [1, {"b": 1}]}}, {"args": {"a": [1, {"b": True}]}}, ["args.a.1.b"]),
        ({"args": {"a": None}}, {"args": {}}, ["args.a"]),
        ({"args_hash": "1f"}, {"args_hash": "2e"}, ["args"]),
        ({"input": "x", "prompt": "be brief"}, {"input": "x", "prompt": "be kind"}, ["prompt"]),
        ({"url": "https://a.example"}, {"url": "https://b.example"}, ["url"]),
        ({"args": "x\ud83dy"}, {"args": "x\ud83dz"}, ["args"]),
        ({"args": {"a": 1, "b": 2.0}}, {"args": '{"b": 2, "a": 1}'}, []),
        ({"usd": 1, "input_tokens": 5, "output": "a", "pid": 1}, {"usd": 2, "output": "b", "pid": 2}, []),
        ({"error": "<Job at 0x7f3a2c1d9e50>"}, {"error": "<Job at 0x7f99aa01b2c0>"}, []),
    ],
)
def test_what_counts_as_a_change_of_a_call(cli, write_run, old, new, fields):
    runs = write_run("a.jsonl", {"tool": "t", **old}), write_run("b.jsonl", {"tool": "t", **new})

    found = cli("diff", *runs, "--json").json["changes"]

    assert [each["field"] for change in found for each in change["fields"]] == fields
    assert cli("diff", *runs).returncode == bool(fields)


@pytest.mark.parametrize("field", ["query", "id", "type", "name", "status", "time", "order_id"])
def test_any_field_of_a_recorded_step_is_compared(changes, field):
    for name in ("old", "new"):
        with runlane.StepLogger(f"{name}.jsonl") as log, log.step("book", **{field: name}):
            pass

    assert changes("old.jsonl", "new.jsonl") == [("changed", "book")]


def test_a_reorder_does_not_hide_changed_arguments(cli, write_run):
    old = write_run("a.jsonl", search("red shoes"), "fetch", "rank", "write")
    new = write_run("b.jsonl", "fetch", "rank", search("red boots"), "write")

    [change] = cli("diff", old, new, "--json").json["changes"]

    assert (change["op"], change["tool"], change["moved"]) == ("changed", "search", True)


def test_a_new_denied_attempt_in_a_later_session_is_seen(cli, write_run):
    calls = {"tool": "read", "session_id": "s1"}, {"tool": "read", "session_id": "s2"}
    denied = {"tool": "charge", "kind": "tool_denied", "session_id": "s2"}

    done = cli("diff", write_run("a.jsonl", *calls), write_run("b.jsonl", *calls, denied))

    assert done.returncode == 1
    assert "+ charge (new denial)" in done.stdout


def test_a_session_that_now_closes_with_an_error_differs(changes, write_run):
    old = write_run("a.jsonl", "read", {"kind": "session_close", "usd": 1, "extra": {"calls": 1}})
    new = write_run("b.jsonl", "read", {"kind": "session_close", "extra": {"error": "crashed"}})

    assert changes(old, new) == [("added", "session_close")]


def test_a_long_call_in_the_background_does_not_hide_a_reorder(cli, changes, write_log):
    old = write_log("a.jsonl", [step("server", 1, 9000), step("test", 2), step("deploy", 3)])
    new = write_log("b.jsonl", [step("server", 1, 9000), step("deploy", 2), step("test", 3)])
    cli("snapshot", old, "-o", "base.jsonl")

    assert [op for op, _ in changes(old, new) + changes("base.jsonl", new)] == ["moved", "moved"]


def test_a_rounded_duration_does_not_make_calls_parallel(changes, write_log):
    old = write_log("a.jsonl", [step("test", 1.0), step("deploy", 1.0997)])
    new = write_log("b.jsonl", [step("deploy", 1.0), step("test", 1.0997)])

    assert len(changes(old, new)) == 1


def test_rows_with_no_times_keep_the_order_of_their_lines(changes, write_log):
    old, new = (write_log(f"{tools}.jsonl", [{"tool": tool} for tool in tools]) for tools in ("abc", "bca"))

    assert changes(old, new) == [("moved", "a")]


def test_a_call_that_another_lane_makes_is_a_change(cli, write_run):
    write_run("old/w1.jsonl", "read", "send"), write_run("old/w2.jsonl", "sort")
    write_run("new/w1.jsonl", "read"), write_run("new/w2.jsonl", "sort", "send")

    found = cli("diff", "old", "new", "--json").json["changes"]

    assert [(each["op"], each["lane"], each["tool"]) for each in found] == [
        ("removed", "w1", "send"),
        ("added", "w2", "send"),
    ]


def test_lanes_with_generated_names_pair_by_what_they_did(cli, changes, write_run):
    for folder, names in (("old", ("worker-48211", "worker-48212")), ("new", ("worker-9731", "worker-1002"))):
        write_run(f"{folder}/{names[0]}.jsonl", search("a"), "fetch")
        write_run(f"{folder}/{names[1]}.jsonl", search("b"), "sql")
    assert changes("old", "new") == []
    assert cli("snapshot", "old").stdout == cli("snapshot", "new").stdout

    write_run("new/worker-1002.jsonl", search("b"), "sql", "retry")
    assert changes("old", "new") == [("added", "retry")]


def test_hundreds_of_changed_subagents_each_find_their_own_partner(changes, write_log):
    def run(name, order):
        calls = [(task, q) for task in order for q in (f"task {task}", name)]
        return write_log(name, [search(q, lane=f"agent-{order.index(task) + 1000}") for task, q in calls])

    tasks = list(range(300))

    assert changes(run("a.jsonl", tasks), run("b.jsonl", tasks[::-1])) == [("changed", "search")] * 300


def test_another_agent_doing_the_same_work_is_one_change(changes, write_run):
    write_run("old/triage.jsonl", "route"), write_run("old/support.jsonl", "read", "reply")
    write_run("new/triage.jsonl", "route"), write_run("new/billing.jsonl", "read", "reply")

    assert changes("old", "new") == [("changed", "lane")]


def test_a_parent_id_that_was_only_inherited_makes_no_difference(changes, write_run):
    assert changes(write_run("a.jsonl", "a"), write_run("b.jsonl", {"tool": "a", "parent_id": "ci"})) == []


def test_outputs_count_only_when_asked_for(changes, write_run):
    old, new = (write_run(f"{text}.jsonl", search("x", output=text)) for text in ("yes", "no"))

    assert changes(old, new) == []
    assert changes(old, new, "--outputs") == [("changed", "search")]


@pytest.mark.parametrize("name", ["nonce", "args.items.nonce", "args.items.0.nonce", "items.0", "no*", "args"])
def test_an_ignored_field_makes_no_difference(changes, write_run, name):
    old, new = (write_run(f"{n}.jsonl", {"tool": "t", "args": {"items": [{"nonce": n}]}}) for n in (1, 2))

    assert changes(old, new, "--ignore", name) == []
    assert changes(old, new, "--ignore", "once") == [("changed", "t")]


def test_a_selection_compares_only_its_rows_and_cannot_be_empty(cli, changes, write_log):
    def run(name, goal, q):
        return write_log(name, [step("task", 1, 900, span_id="p", goal=goal), step("search", 1.1, parent_id="p", q=q)])

    assert changes(run("a.jsonl", "x", 1), run("b.jsonl", "y", 1), "--tool", "search") == []
    assert changes("a.jsonl", run("b.jsonl", "y", 2), "--tool", "search") == [("changed", "search")]
    assert cli("diff", "a.jsonl", "b.jsonl", "--tool", "nothing").returncode == 2


def test_the_first_divergence_is_the_cause_and_not_the_parent_that_it_failed(write_log):
    def run(name, **outcome):
        return write_log(
            name, [step("task", 1, 900, span_id="p", **outcome), step("sql", 1.1, parent_id="p", **outcome)]
        )

    assert runlane.diff(run("a.jsonl"), run("b.jsonl", error="boom")).first.path() == ["task", "sql"]


def test_the_first_divergence_is_the_earliest_of_any_lane(write_run, tmp_path):
    write_run("old/a.jsonl", "one", "two", "three"), write_run("old/b.jsonl", "gone", "kept")
    write_run("new/a.jsonl", "one", "two", "other"), write_run("new/b.jsonl", "kept")

    assert runlane.diff(tmp_path / "old", tmp_path / "new").first.name == "gone"


def test_the_totals_name_the_steps_that_account_for_them(cli, write_run):
    old = write_run("a.jsonl", search("x", usd=0.5, input_tokens=10), {"tool": "write", "usd": 1})
    new = write_run("b.jsonl", search("x", usd=2.5, input_tokens=40), {"tool": "write", "usd": 1})

    done = cli("diff", old, new, "--json")

    assert done.returncode == 0
    assert [(done.json[side]["cost_usd"], done.json[side]["tokens"]) for side in ("old", "new")] == [
        (1.5, 10),
        (3.5, 40),
    ]
    assert done.json["new"]["time_ms"] == 1100
    assert done.json["shares"]["cost_usd"] == [{"name": "search", "change": 2}]


def test_equal_steps_are_folded_and_words_are_marked(cli, write_run):
    same = list(map(search, range(30)))
    runs = (write_run(f"{word}.jsonl", *same, search(f"cheap {word} flights")) for word in ("Rome", "Oslo"))

    text = cli("diff", *runs).stdout

    assert "30 equal steps" in text
    assert "args.q: cheap [-Rome-]{+Oslo+} flights" in text


@given(st.text("ab \n.1東"), st.text("ab \n.1東"))
def test_a_word_diff_spells_both_texts(old, new):
    words = word_diff(old, new)

    assert "".join(text for op, text in words if op != "added") == old
    assert "".join(text for op, text in words if op != "removed") == new


@pytest.mark.parametrize("flags", [(), ("--all",), ("--json",)])
def test_secrets_are_masked_in_changed_and_in_equal_steps(cli, write_run, flags):
    kept = {"tool": "login", "args": {"password": "hunter2-zq81"}, "error": "hunter2-zq81 was refused"}
    old = write_run("a.jsonl", kept, search("https://x.example/?api_key=zq81old&page=1"))
    new = write_run("b.jsonl", kept, search("https://x.example/?api_key=zq81new&page=2"))

    done = cli("diff", old, new, *flags)

    assert done.returncode == 1
    assert "zq81" not in done.stdout


def test_a_rotated_secret_is_no_change(changes, write_run):
    runs = (write_run(f"{n}.jsonl", {"tool": "t", "args": {"api_key": f"zq81fake{n}"}}) for n in (1, 2))

    assert changes(*runs) == []


def test_logged_text_is_no_command_to_a_terminal_or_a_ci_log(cli, write_run):
    hostile = {"tool": "::error::x", "args": {"::stop::": "\x1b[2J\n::add-mask::y ##[error]z ##vso[task.complete]"}}
    runs = write_run("a.jsonl", hostile, "gone"), write_run("b.jsonl", hostile, {**hostile, "tool": "new"})

    text = cli("diff", *runs, "--all").stdout

    assert "add-mask" in text
    assert not [line for line in text.splitlines() if line.lstrip().startswith("::")]
    assert not [bad for bad in ("\x1b", "##[", "##vso[") if bad in text]


@pytest.mark.parametrize("rows", [[], ["not json"]])
def test_two_unreadable_files_are_never_the_same(cli, write_log, rows):
    assert cli("diff", write_log("a.jsonl", rows), write_log("b.jsonl", rows)).returncode == 2


def test_a_line_that_only_one_run_lost_is_trouble(cli, write_log):
    old, new = write_log("a.jsonl", [{"tool": "t"}]), write_log("b.jsonl", [{"tool": "t"}, '{"tool": "rm'])

    done = cli("diff", old, new)

    assert (done.returncode, "b.jsonl:2" in done.stderr) == (2, True)


def test_a_reader_that_leaves_early_does_not_change_the_status(write_run):
    runs = write_run("a.jsonl", "t"), write_run("b.jsonl", *map(search, range(5000)))
    with subprocess.Popen([sys.executable, "-m", "runlane", "diff", *runs, "--all"], stdout=subprocess.PIPE) as child:
        child.stdout.close()

    assert child.returncode == 1


def test_a_very_deep_chain_compares(cli, changes, write_log):
    def chain(name, leaf):
        return write_log(
            name, [{"tool": "t", "id": n + 1, "parent": n, "args": leaf * (n == 2999)} for n in range(3000)]
        )

    cli("snapshot", chain("a.jsonl", 1), "-o", "base.jsonl")

    assert changes("base.jsonl", chain("b.jsonl", 2)) == [("changed", "t")]


def test_many_blocks_give_the_same_answer(changes, write_run, as_if_large):
    runs = write_run("a.jsonl", *map(search, range(40))), write_run("b.jsonl", *map(search, range(1, 40)))
    as_if_large()

    assert changes(*runs) == [("removed", "search")]


@pytest.mark.parametrize("key", ["name", "type", "event"])
def test_a_field_counts_where_another_key_has_taken_its_meaning(write_run, changes, key):
    old, new = (write_run(f"{who}.jsonl", {"kind": "tool_ok", "tool": "greet", key: who}) for who in ("ann", "bob"))
    assert changes(old, new) == [("changed", "greet")]


def test_a_log_that_only_one_run_has_and_that_cannot_be_read_is_trouble(cli, write_run, write_log):
    write_run("old/a.jsonl", "plan")
    write_run("new/a.jsonl", "plan")
    write_log("new/b.jsonl", ['{"ts":1000,"tool":"rm'])
    assert cli("diff", "old", "new").returncode == 2


@pytest.mark.parametrize("flags", [[], ["--tool", "search"], ["--ignore", "n"], ["--html"]])
def test_a_large_run_compares_as_a_small_one_does(cli, write_run, as_if_large, flags):
    calls = [{"tool": "search" if n % 3 else "read", "args": {"n": n, "q": "x"}, "usd": n} for n in range(40)]
    old = write_run("old.jsonl", {"kind": "session_open"}, *calls)
    new = write_run("new.jsonl", *calls[:20], {"tool": "search", "error": "E"}, *calls[22:])
    small = cli("diff", old, new, *flags)

    as_if_large()

    assert (small.returncode, small.stdout) == (1, cli("diff", old, new, *flags).stdout)


def test_a_large_runs_rows_are_read_back_unless_its_log_was_rewritten(write_run, as_if_large):
    as_if_large()
    old, new = (write_run(f"{who}.jsonl", {"tool": "greet", "args": who}) for who in ("ann", "bob"))
    [change] = runlane.diff(old, new).changes

    write_run("bob.jsonl", {"tool": "greet", "args": "eve"})

    assert change.old.args == change.old["args"] == "ann"
    with pytest.raises(runlane.RunlaneError, match="rewritten"):
        change.new["args"]


def test_a_call_is_named_for_its_model_and_stays_one_step_when_that_changes(cli, changes, write_run):
    old, new = (write_run(f"{model}.jsonl", "plan", {"kind": "model_call", "model": model}) for model in ("m1", "m2"))
    cli("snapshot", old, "-o", "base.jsonl")

    assert changes(old, new) == changes("base.jsonl", new) == [("changed", "m2")]
    assert changes("base.jsonl", write_run("less.jsonl", "plan")) == [("removed", "m1")]
    assert len({cli("snapshot", run, "--ignore", "model").stdout for run in (old, new)}) == 1


def test_equally_many_damaged_lines_do_not_make_runs_the_same(cli, write_log):
    old, new = (write_log(f"{tool}.jsonl", [{"tool": "t"}, f'{{"tool": "{tool}']) for tool in ("ls", "rm"))

    done = cli("diff", old, new)

    assert done.returncode == 2
    assert "Cannot tell: the old run has 1 damaged line; the new run has 1 damaged line" in done.stdout


def test_neither_a_diff_nor_a_snapshot_vouches_for_a_run_that_lost_rows(cli, write_log):
    end = {"format": 2, "writer": "w", "number": 9, "alone": True, "ending": "normal"}
    whole, lossy = (write_log(f"{n}.jsonl", [{"tool": "t"}, {"_log": end | {"lost_rows": n}}]) for n in (0, 3))
    written = cli("snapshot", whole, "-o", "base.jsonl"), cli("snapshot", lossy, "-o", "base.jsonl")

    assert [done.returncode for done in written] == [0, 2] and "3 lost rows" in written[1].stderr
    assert [cli("diff", "base.jsonl", run).returncode for run in (whole, lossy)] == [0, 2]
    assert cli("diff", lossy, lossy, "--json").json["same"] is False


def test_a_secret_that_one_row_of_one_run_shows_is_masked_in_both(cli, write_run):
    login, job = {"tool": "login", "args": {"password": "madeupvalue77"}}, {"tool": "job", "error": "no madeupvalue77"}
    old, new = write_run("a.jsonl", login, job), write_run("b.jsonl", {"tool": "echo", "args": "madeupvalue77"})

    for done in (cli("snapshot", old), cli("diff", old, new), cli("diff", new, old, "--json")):
        assert "no [masked]" in done.stdout and "madeupvalue77" not in done.stdout


def test_a_clock_that_was_set_back_moves_no_step(changes, write_log):
    def run(name, *starts):
        rows = [step(tool, start, run_id="r", span_id=tool) for tool, start in zip("abc", starts)]
        return write_log(name, [rows[0] | {"_log": {"format": 2, "writer": "w", "number": 0}}, *rows[1:]])

    assert changes(run("a.jsonl", 10, 11, 12), run("b.jsonl", 10, 11, 5)) == []
