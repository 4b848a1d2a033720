import json
import random
import shutil
import subprocess
from pathlib import Path

import pytest

HERE = Path(__file__).parent


@pytest.fixture
def devtools(cli):
    """Exports some logs, and gives the steps as DevTools' engine nests them, by their numbers."""
    if not shutil.which("node") or not (HERE.parent.parent / "node_modules/@paulirish/trace_engine").is_dir():
        pytest.skip("DevTools' trace engine is not installed: run `npm ci`")

    def load(path):
        assert cli("export", path, "--to", "perfetto", "-o", "trace.json").returncode == 0
        done = subprocess.run(["node", HERE / "devtools.mjs", "trace.json"], capture_output=True, check=True)
        return {entry["args"]["step"]: entry for entry in json.loads(done.stdout)}

    return load


def place(entry):
    return entry["args"]["lane"], entry["args"]["line"]


def test_devtools_finds_the_same_steps_parents_and_totals(cli, run, parents, devtools):
    steps = devtools(run)

    total = cli("stats", run, "--json").json["total"]
    assert len(steps) == total["events"]
    for name in ("cost_usd", "attempted_usd", "estimated_usd", "input_tokens", "output_tokens", "cache_read_tokens"):
        assert sum(step["args"].get(name, 0) for step in steps.values()) == pytest.approx(total[name])
    stated = {place(s): place(steps[s["args"]["parent_step"]]) for s in steps.values() if "parent_step" in s["args"]}
    assert stated == parents
    drawn = {place(step): place(steps[step["under"]]) for step in steps.values() if step["under"]}
    apart = {("lead", 3), ("helper", 1), ("helper", 2)}
    assert drawn == {child: parent for child, parent in parents.items() if child not in apart}
    assert {step["thread"] for step in steps.values()} == {"lead", "lead (2)", "helper", "audit", "audit (2)"}

    arrows = [event for event in json.loads(Path("trace.json").read_bytes())["traceEvents"] if event["ph"] in "sf"]
    assert sorted((place(steps[arrow["id"]]), arrow["ph"]) for arrow in arrows) == sorted(
        (child, phase) for child in apart for phase in "sf"
    )


def test_no_step_is_lost_or_drawn_under_a_stranger(write_log, devtools):
    rng = random.Random(9)
    rows = [
        {
            "lane": f"lane{n // 12}",
            "kind": "k",
            "ts": 1779638600 * 10**6 + rng.randrange(8) * unit,
            "duration_ms": rng.choice([0, 0, 1, 2, 3, 8]) * unit / 1000,
            "id": n,
            "parent": rng.choice([None, rng.randrange(max(n - 4, 0), n + 2)]),
        }
        for n in range(3000)
        for unit in [(1, 3, 1000, 10**6)[n // 12 % 4]]
    ]

    steps = devtools(write_log("a.jsonl", rows))

    assert len(steps) == len(rows)
    assert [step for step in steps.values() if step["under"] not in (None, step["args"].get("parent_step"))] == []
    assert sum(step["under"] is not None for step in steps.values()) > 100
    for step in steps.values():
        row = step["args"]["row"]
        assert abs(step["ts"] - row["ts"]) <= 1000 and abs(step.get("dur", 0) - row["duration_ms"] * 1000) <= 1000


def test_a_child_that_sticks_out_by_rounding_stays_under_its_parent(write_log, devtools):
    parent = {"name": "job", "started_at": 1779638600, "duration_ms": 100, "span_id": "a"}
    child = {"name": "call", "started_at": 1779638600.0504, "duration_ms": 50, "parent_span_id": "a"}

    assert devtools(write_log("a.jsonl", [child, parent]))[2]["under"] == 1


def test_an_export_left_among_the_logs_is_not_taken_for_one(cli, run):
    cli("export", run, "--to", "perfetto", "-o", run / "trace.json")

    assert cli("stats", run, "--json").json["total"]["events"] == 16


@pytest.mark.parametrize("to", ["perfetto", "otlp"])
def test_a_log_with_no_times_is_refused_with_a_way_out(cli, write_log, to):
    done = cli("export", write_log("a.jsonl", [{"kind": "k", "when": 5}]), "--to", to)

    assert done.returncode == 2 and "a.jsonl:1: no row has a usable time" in done.stderr and "--ts-key" in done.stderr


def test_a_selected_row_keeps_its_true_parent_and_gains_no_other(cli, write_log):
    nested_by_time = [("inner", 2, 1000), ("middle", 1, 3000), ("outer", 0, 5000)]
    log = write_log("a.jsonl", [{"name": n, "started_at": 9 + at, "duration_ms": ms} for n, at, ms in nested_by_time])

    def parents(*names):
        events = cli("export", log, "--to", "perfetto", *(f"--tool={name}" for name in names)).json["traceEvents"]
        return {each["name"]: each["args"].get("parent_step") for each in events if each["ph"] == "X"}

    assert parents("inner", "middle") == {"middle": None, "inner": 1}
    assert parents("inner", "outer") == {"outer": None, "inner": None}


def test_a_file_with_no_times_is_placed_at_the_end_of_the_others(cli, write_log):
    logs = write_log("a.jsonl", [{"tool": "untimed"}]), write_log("b.jsonl", [{"ts": 5, "tool": "timed"}])

    done = cli("export", *logs, "--to", "perfetto")

    assert [each["ts"] for each in done.json["traceEvents"] if each["ph"] == "I"] == [5_000_000] * 2
    assert "1 row with no usable time" in done.stderr
