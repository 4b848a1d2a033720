"""Every command gives each row the same parent, name, self time and cost.

A reader gives, for the name of each step that its command shows, those of `parent`, `self_ms` and `cost` that it shows.
A command that shows steps gets a reader here.
"""

import pickle
import re

import pytest
from run.varied import plant

import runlane

SEEDS = range(40)


def tree_json(cli, folder, steps):
    waiting = [(row, None) for session in cli("tree", folder, "--json").json["sessions"] for row in session["children"]]
    for row, parent in waiting:
        waiting += [(child, row["name"]) for child in row["children"]]
        yield row["name"], {"parent": parent, "self_ms": row["self_ms"], "cost": row.get("cost_usd")}


def tree_text(cli, folder, steps):
    above = {}
    for line in cli("tree", folder, "--all", "--ascii").stdout.splitlines():
        if name := re.search(r"\bn\d+x\b", line):
            depth = line.index("- ") // 3
            above[depth], cost = name[0], re.search(r"([\d.]+) USD", line)
            yield name[0], {"parent": above.get(depth - 1), "cost": cost and float(cost[1])}


def show(cli, folder, steps):
    trace = runlane.load(folder, quiet=True)
    for step in steps.values():
        row = trace.show(f"{step.file}:{step.line}").data()
        parent = row["parents"][-1]["name"] if row["parents"] else None
        yield row["name"], {"parent": parent, "self_ms": row["self_ms"], "cost": row.get("cost_usd")}


def gantt_steps(cli, folder, steps):
    above = {}
    for row in cli("gantt", folder, "--steps", "--json").json["steps"]:
        above[row["depth"]] = row["name"]
        yield row["name"], {"parent": above.get(row["depth"] - 1)}


def summary(cli, folder, steps):
    for run in runlane.load(folder).summary().diagnosis.runs:
        for leg in run.critical_path:
            step = leg.step
            shown = {"parent": step.parent and step.parent.name, "cost": step.totals.cost_usd or None}
            # A leg's times are of the part of it that lies on the path.
            is_whole = leg.self_ms + leg.waiting_ms == step.duration_ms
            assert step.path[-1] == step.name
            yield step.name, shown | ({"self_ms": leg.self_ms} if is_whole else {})


SHOW_EVERY_STEP = [tree_json, tree_text, show, gantt_steps]
NEED_TIMES = [gantt_steps, summary]


@pytest.mark.parametrize("reader", [*SHOW_EVERY_STEP, summary])
@pytest.mark.parametrize("is_large", [False, True])
def test_a_command_tells_the_truth_of_each_step(cli, tmp_path, as_if_large, reader, is_large):
    if is_large:
        as_if_large(400)
    compared = 0
    for seed in SEEDS[:5] if is_large else SEEDS:
        steps = plant(seed, folder := tmp_path / str(seed))
        if reader in NEED_TIMES and not all(step.is_timed for step in steps.values()):
            continue

        told = list(reader(cli, folder, steps))

        if reader in SHOW_EVERY_STEP:
            assert sorted(name for name, _ in told) == sorted(steps), seed
        for name, shown in told:
            step = steps[name]
            truth = {"parent": step.parent and step.parent.name, "self_ms": step.self_ms, "cost": step.cost}
            assert shown == {key: truth[key] for key in shown}, (seed, name)
        compared += len(told)
    assert compared


def test_every_command_gives_the_same_total(cli, tmp_path):
    for seed in SEEDS:
        steps = plant(seed, folder := tmp_path / str(seed))
        spent = round(sum(step.cost or 0 for step in steps.values()), 2)

        gate = {rule["rule"]: rule for rule in cli("check", folder, "--max-cost", "0", "--json").json["rules"]}
        totals = {
            "stats": cli("stats", folder, "--json").json["total"]["cost_usd"],
            "summary": sum(run["cost_usd"] for run in cli(folder, "--json").json["runs"]),
            "tree": sum(session["cost_usd"] for session in cli("tree", folder, "--json").json["sessions"]),
            "check": gate["max-cost"]["actual"] or 0,
            "diff": cli("diff", folder, folder, "--json").json["new"]["cost_usd"] or 0,
        }

        assert totals == pytest.approx(dict.fromkeys(totals, spent)), seed


def test_sessions_without_ids_are_the_same_in_the_tree_and_in_the_gate(cli, write_log):
    opening = {"kind": "session_open"}
    rows = [opening, {"kind": "session_close", "usd": 5}, opening, {"kind": "tool_ok", "tool": "t", "usd": 4}]
    log = write_log("a.jsonl", [row | {"ts": ts} for ts, row in enumerate(rows, 1)])

    assert [each["closing_usd"] for each in cli("tree", log, "--json").json["sessions"]] == [5, None]
    assert "9.00 USD is 3.00 USD over" in cli("check", log, "--max-cost", "6").stdout


def test_a_close_that_reports_nothing_spent_is_disputed_in_the_tree_and_the_summary(cli, write_log):
    log = write_log("a.jsonl", [{"ts": 1, "tool": "t", "usd": 4}, {"ts": 2, "kind": "session_close", "usd": 0}])

    assert "4.00 USD in rows, 0.00 USD reported at close" in cli("tree", log).stdout
    assert "a session reports 0.00; its rows add up to 4.00" in cli(log).stdout


def test_the_order_of_keys_in_arguments_matters_neither_to_a_diff_nor_to_a_loop(write_log):
    spellings = ['{"a": 1, "b": 2}', '{"b":2,"a":1}', {"b": 2, "a": 1}]
    plain, varied = (
        write_log(name, [{"ts": ts, "tool": "search", "args": args} for ts, args in enumerate(calls, 1)])
        for name, calls in (("a.jsonl", spellings[:1] * 3), ("b.jsonl", spellings))
    )

    assert runlane.diff(plain, varied).same
    assert [[each.kind for each in runlane.load(log).summary().findings] for log in (plain, varied)] == [["loop"]] * 2


def test_a_child_with_no_time_is_under_the_same_holder_of_a_repeated_id_everywhere(cli, write_log):
    first, second = ({"ts": ts, "id": "a", "tool": tool} for ts, tool in ((1, "first"), (5, "second")))
    log = write_log("a.jsonl", [first, second, {"parent": "a", "tool": "child", "error": "E"}])

    assert cli(log, "--json").json["findings"][0]["path"] == ["second", "child"]
    assert [each["name"] for each in cli("show", f"{log}:3", "--json").json["parents"]] == ["second"]


def test_the_table_holds_no_logged_text(write_log):
    row = {"name": "fetch", "started_at": 1, "duration_ms": 5, "args": "SAID", "output": "SAID", "error": "SAID"}
    table = runlane.load(write_log("a.jsonl", [row, {"ts": 2, "level": "error", "msg": "SAID"}])).table
    held = {name: value for name, value in vars(table).items() if name not in ("inputs", "text")}

    assert b"fetch" in pickle.dumps(held)
    assert b"SAID" not in pickle.dumps(held)
    assert [table.error(0), table.error(1)] == ["SAID", "SAID"]
