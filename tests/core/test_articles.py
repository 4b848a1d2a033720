"""The snippets and commands of the trace-merge and trace-tree articles, and the interface of trace-filter."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from trace_filter import filter_trace, load_jsonl
from trace_merge import merge_traces
from trace_tree import Tree, parse_file, render_file, render_lines

FANOUT = Path(__file__).parents[2] / "examples" / "fanout"
FILES = ["sup.jsonl", "w1.jsonl", "w2.jsonl"]

MERGED_VIEW = """\
t=1779638601.000 [sup] session_open supervisor starting
t=1779638601.050 [sup] tool_ok spawned worker1
t=1779638601.100 [sup] tool_ok spawned worker2
t=1779638601.300 [w1] session_open worker1 starting
t=1779638601.400 [w2] session_open worker2 starting
t=1779638601.450 [w1] tool_ok fetched 10 results
t=1779638601.700 [w2] tool_ok fetched 25 results
t=1779638602.100 [w1] tool_ok summary ready
t=1779638602.800 [w1] session_close worker1 done
t=1779638603.500 [w2] tool_denied host not in allowlist
t=1779638604.100 [w2] tool_ok summary ready
t=1779638604.900 [w2] session_close worker2 done
t=1779638605.200 [sup] session_close all workers reported
"""
GANTT = """\
sup |=========================================================>|
w1 | ====================> |
w2 | ================================================> |
events: sup=4, w1=4, w2=5
total wall clock: 4.2s
"""
# The article prints 850 ms at the root, which counts the calls twice.
TREE = """\
session-abc12 [4.99 USD, 1 call, 837 ms]
├─ session_open [ts=1779638601.262143]
├─ tool_ok locus.payments.charge [4.99 USD, 12 ms]
│ └─ args_hash=aeff9a9ed25b8e06
├─ budget_denied locus.payments.charge [7.00 USD attempted, 1 ms]
│ ├─ args_hash=5715bbc0d738a5a0
│ └─ error="budget exceeded: 11.99 > 10"
├─ tool_denied locus.payments.charge
│ ├─ args_hash=84f50ae9b21ff1d0
│ └─ error="args invalid: -1.0 < min 0.5"
├─ egress_denied
│ ├─ url=https://evil.attacker.example/exfil
│ └─ error="host not in allowlist"
└─ session_close [4.99 USD, 837 ms]
"""


def words(text):
    return [line.split() for line in text.splitlines() if line.strip()]


def output(*command):
    utf8 = os.environ | {"PYTHONIOENCODING": "utf-8"}
    done = subprocess.run(command, capture_output=True, encoding="utf-8", env=utf8, check=True)
    assert done.stderr == ""
    return done.stdout


def audit_row(ts, kind, tool=None, args_hash=None, url=None, usd=0.0, error=None, **extra):
    row = {"ts": 1779638601 + ts, "session_id": "abc12", "kind": kind, "tool": tool, "args_hash": args_hash}
    return row | {"url": url, "usd": usd, "error": error, "extra": extra}


@pytest.fixture(autouse=True)
def runs(tmp_path, monkeypatch, write_log):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(FANOUT, "runs")
    for short, path in zip(FILES, sorted(FANOUT.iterdir())):
        shutil.copy(path, short)
    charge = "locus.payments.charge"
    rows = [
        audit_row(0.262143, "session_open"),
        audit_row(0.265, "tool_ok", charge, "aeff9a9ed25b8e06", usd=4.99, latency_ms=12),
        audit_row(
            0.266, "budget_denied", charge, "5715bbc0d738a5a0", None, 7.0, "budget exceeded: 11.99 > 10", latency_ms=1
        ),
        audit_row(0.266, "tool_denied", charge, "84f50ae9b21ff1d0", error="args invalid: -1.0 < min 0.5"),
        audit_row(0.267, "egress_denied", url="https://evil.attacker.example/exfil", error="host not in allowlist"),
        audit_row(0.268, "session_close", usd=4.99, calls=1, latency_ms=837),
    ]
    write_log("runs/audit.jsonl", rows)


def test_merge_traces_writes_every_row_with_its_stem_as_lane():
    merged = merge_traces(["runs/supervisor.jsonl", "runs/worker1.jsonl", "runs/worker2.jsonl"])
    merged.write_jsonl("runs/all.jsonl")

    rows = load_jsonl("runs/all.jsonl")
    stems = {"[sup]": "supervisor", "[w1]": "worker1", "[w2]": "worker2"}
    assert [(f"t={row['ts']:.3f}", row["lane"]) for row in rows] == [(t, stems[n]) for t, n, *_ in words(MERGED_VIEW)]
    assert [event.lane for event in merged] == [row["lane"] for row in rows]


def test_lane_names_give_the_merged_view():
    files = ["runs/supervisor.jsonl", "runs/worker1.jsonl", "runs/worker2.jsonl"]
    merge_traces(files, lane_names=["sup", "w1", "w2"]).write_text("view.txt")

    assert words(Path("view.txt").read_text()) == words(MERGED_VIEW)


def test_ts_key_pins_the_time(write_log):
    write_log("a.jsonl", [{"when": 2, "ts": 1}, {"when": 1, "ts": 2}])

    assert [event["when"] for event in merge_traces(["a.jsonl"], ts_key="when")] == [1, 2]


@pytest.mark.parametrize("program", [[sys.executable, "-m", "trace_merge"], ["trace-merge"]])
def test_trace_merge_prints_json_lines_or_the_gantt(program):
    rows = list(map(json.loads, output(*program, *FILES).splitlines()))

    assert [f"[{row['lane']}]" for row in rows] == [line[1] for line in words(MERGED_VIEW)]
    assert words(output(*program, "--gantt", *FILES)) == words(GANTT)


@pytest.mark.parametrize("program", [[sys.executable, "-m", "trace_tree"], ["trace-tree"], ["runlane", "tree"]])
def test_trace_tree_prints_the_tree(program):
    assert words(output(*program, "runs/audit.jsonl")) == words(TREE)
    assert words(output(*program, "runs/audit.jsonl", "--parent-key", "parent_span_id")) == words(TREE)


@pytest.mark.filterwarnings("error")
def test_the_tree_snippet():
    tree = Tree.from_jsonl("runs/audit.jsonl", parent_key="parent_span_id")

    assert words(render_file("runs/audit.jsonl")) == words(TREE)
    assert words(tree.render(max_depth=10, show_timing=True)) == words(TREE)
    assert words(render_lines(Path("runs/audit.jsonl").read_text().splitlines())) == words(TREE)
    assert words(Tree.from_events(parse_file("runs/audit.jsonl")).render()) == words(TREE)


def test_the_tree_of_the_articles_own_file(shared):
    assert words(render_file(shared / "logs/trace-tree/sample_audit.jsonl")) == words(TREE)


def test_trace_tree_nests_only_when_given_a_parent_key_and_never_folds(write_log):
    rows = [{"kind": "top", "span_id": "a"}] + [{"kind": "leaf", "parent_span_id": "a"}] * 20
    path = write_log("nested.jsonl", rows)

    assert output("trace-tree", path).count("\n├─ leaf") == 19
    assert output("trace-tree", path, "--parent-key", "parent_span_id").count("\n   ├─ leaf") == 19
    assert render_file(path, parent_key="parent_span_id").count("\n   ├─ leaf") == 19


def test_trace_filter_keeps_rows_that_meet_every_condition():
    merge_traces(FILES).write_jsonl("all.jsonl")
    flags = ["--lane", "w2", "--kind", "tool_ok", "--after", "1779638601.7", "--before", "1779638604"]

    found = filter_trace(load_jsonl("all.jsonl"), lane="w2", kind="tool_ok", after=1779638601.7, before=1779638604)

    assert [row["msg"] for row in found] == ["fetched 25 results"]
    for program in ([sys.executable, "-m", "trace_filter"], ["trace-filter"]):
        assert list(map(json.loads, output(*program, "all.jsonl", *flags).splitlines())) == found


@pytest.mark.parametrize(
    ("folder", "events", "calls", "spent", "attempted"),
    [("trace-tree", 6, 1, 4.99, 7), ("agentleash", 12, 2, 4.99, 9), ("tool-call-diff", 9, 7, 0.0438, 0)],
)
def test_real_logs_merge_and_total(shared, cli, folder, events, calls, spent, attempted):
    total = cli("stats", shared / "logs" / folder, "--json").json["total"]

    assert (total["events"], total["calls"], total["cost_usd"], total["attempted_usd"]) == (
        events,
        calls,
        spent,
        attempted,
    )
    assert len(cli("merge", shared / "logs" / folder).rows) == events
    assert sum(lane["events"] for lane in cli("gantt", shared / "logs" / folder, "--json").json["lanes"]) == events


def test_agentleash_shows_its_rows_beside_its_closing_total(shared, cli):
    assert "4.99 USD in rows, 7.24 USD reported at close" in cli("tree", shared / "logs/agentleash/audit.jsonl").stdout
