import json

import pytest

import runlane
from runlane.model.aliases import INTERNAL


def test_a_snapshot_has_one_call_on_each_line_and_no_id_time_or_cost(cli, write_run):
    run = write_run("a.jsonl", {"tool": "search", "args": {"q": "x"}, "usd": 1, "input_tokens": 5}, "write")

    header, *calls = cli("snapshot", run).rows

    assert "lane" in header
    assert calls == [{"lane": "main", "tool": "search", "args": {"q": "x"}}, {"lane": "main", "tool": "write"}]


def test_what_a_snapshot_lacks_is_unknown(cli, write_run):
    cli("snapshot", run := write_run("a.jsonl", {"tool": "t", "usd": 1, "input_tokens": 5}), "-o", "base.jsonl")

    old = cli("diff", "base.jsonl", run, "--json").json["old"]

    assert (old["cost_usd"], old["tokens"], old["time_ms"], old["calls"]) == (None, None, None, 1)
    assert "unknown → 1.00 USD" in cli("diff", "base.jsonl", run).stdout


def test_a_masked_snapshot_equals_its_run_even_where_the_secret_is_not_known(cli, changes, write_run, monkeypatch):
    def run(command):
        return write_run("a.jsonl", {"tool": "sh", "args": {"password": "zq81fake", "command": command}})

    monkeypatch.setenv("DEPLOY_TOKEN", "zq81fromenv")
    cli("snapshot", run("deploy zq81fromenv now"), "-o", "base.jsonl")
    assert "zq81" not in cli("filter", "base.jsonl").stdout
    assert changes("base.jsonl", "a.jsonl") == []

    monkeypatch.delenv("DEPLOY_TOKEN")
    assert changes("base.jsonl", "a.jsonl") == []
    assert changes("base.jsonl", run("deploy zq81fromenv;reboot now")) == [("changed", "sh")]


def test_a_snapshot_remembers_what_it_ignores_and_whether_it_has_outputs(cli, changes, write_run):
    def run(nonce, output):
        return write_run("a.jsonl", {"tool": "t", "args": {"nonce": nonce}, "output": output})

    cli("snapshot", run(1, "yes"), "--ignore", "nonce", "--outputs", "-o", "full.jsonl")
    cli("snapshot", "a.jsonl", "-o", "plain.jsonl")

    assert changes("full.jsonl", run(2, "yes")) == []
    assert changes("full.jsonl", run(2, "no")) == [("changed", "t")]
    assert "holds no outputs" in cli("diff", "plain.jsonl", "a.jsonl", "--outputs").stderr


def test_a_snapshot_can_be_kept_and_rewritten_beside_its_logs(cli, changes, write_run):
    write_run("runs/w1.jsonl", "a"), write_run("runs/w2.jsonl", "b")

    assert [cli("snapshot", "runs", "-o", "runs/base.jsonl").returncode for _ in range(2)] == [0, 0]
    assert changes("runs/base.jsonl", "runs") == []
    assert cli("check", "runs", "--baseline", "runs/base.jsonl", "--max-calls", 2).returncode == 0
    assert "a snapshot is a whole run" in cli("check", "runs/base.jsonl", "runs/w1.jsonl").stderr


def test_sessions_that_ran_together_give_one_snapshot_in_any_order(cli, changes, write_run):
    def call(session, tool):
        return {"tool": tool, "session_id": session}

    one = write_run("a.jsonl", call("x", "a"), call("y", "c"), call("x", "b"), call("y", "d"), call("z", "e"))
    two = write_run("b.jsonl", call("q", "c"), call("p", "a"), call("q", "d"), call("p", "b"), call("r", "e"))
    cli("snapshot", one, "-o", "base.jsonl")

    assert cli("snapshot", one).stdout == cli("snapshot", two).stdout == cli("snapshot", "base.jsonl").stdout
    assert changes("base.jsonl", two) == []


@pytest.mark.parametrize("line", ["<<<<<<< HEAD", '{"lane":"main","tool":"t","depth":7}', '{"tool":"t"}'])
def test_a_spoilt_snapshot_is_refused_with_its_line(cli, write_run, write_log, line):
    run = write_run("a.jsonl", "t")
    spoilt = write_log("base.jsonl", [*cli("snapshot", run).rows, line])

    done = cli("diff", spoilt, run)

    assert (done.returncode, "base.jsonl:3" in done.stderr) == (2, True)


def test_every_real_log_is_the_same_as_itself_and_as_its_snapshot(shared, tmp_path):
    corpus = shared / "logs" / "corpus"
    files = [file for file in corpus.glob("*/*") if file.suffix != ".md"]
    assert len(files) >= len(json.loads((corpus / "expected.json").read_text())) > 0
    for file in files:
        run = runlane.load(file, quiet=True)
        run.write_snapshot(tmp_path / "base.jsonl", outputs=True)
        found = runlane.diff(tmp_path / "base.jsonl", run)

        assert found.same and runlane.diff(run, run).same, file
        assert found.old.calls == found.new.calls == run.stats().data()["total"]["calls"], file


@pytest.mark.parametrize("flags", [[], ["--ignore", "name"], ["--ignore", "args"]])
@pytest.mark.parametrize(
    "row",
    [
        {"kind": "env", "name": "DB_PASSWORD", "value": "plainpair"},
        {"tool": "setenv", "name": "DB_PASSWORD", "value": "plainpair"},
        {"tool": "login", "args": {"password": "plainpair"}, "error": "bad plainpair", "msg": "tried plainpair"},
    ],
)
def test_a_secret_stays_masked_when_parted_from_its_name(cli, write_run, row, flags):
    old, new = write_run("old.jsonl", "plan"), write_run("new.jsonl", "plan", row)
    for done in (cli("snapshot", new, *flags), cli("diff", old, new, *flags), cli("diff", old, new, "--json", *flags)):
        assert "[masked]" in done.stdout and "plainpair" not in done.stdout


def test_runlanes_own_notes_never_reach_a_snapshot(cli, write_run):
    notes = dict.fromkeys(INTERNAL, "noted")
    step = {"name": "s", "started_at": 1001, "duration_ms": 1, "span_id": "a"}
    calls = [{"tool": "t", key: "noted"} for key in notes] + [step | {key: "noted"} for key in notes]

    written = cli("snapshot", write_run("a.jsonl", *calls), "--outputs")

    assert len(written.rows) > len(notes) and "noted" not in written.stdout


def test_the_summary_does_not_take_a_snapshot_for_a_run(cli, write_run):
    cli("snapshot", write_run("a.jsonl", "plan", "write"), "-o", "base.jsonl")

    alone, beside = cli("base.jsonl"), cli(".", "--json")

    assert (alone.returncode, "runlane check" in alone.stderr) == (2, True)
    assert len(beside.json["runs"]) == 1
