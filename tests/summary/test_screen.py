import os
import random
import re
import shlex
import struct
import subprocess
import sys
from pathlib import Path

import pytest
from rich.cells import cell_len
from summary.planted import T0, PlantedRun, audit, step, summary_of

import runlane
from runlane.trace import from_rows
from runlane.views.style import Style

FANOUT = Path(__file__).parents[2] / "examples" / "fanout"


def test_the_articles_three_logs_tell_the_articles_story(cli):
    shown = cli(FANOUT).stdout

    assert shown.startswith("OK  3 lanes, 6 calls, 4.2 s\n")
    assert re.search(r"denied +worker2: fetch_url\s+\S+worker2.jsonl:3\s+host not in allowlist", shown)
    assert "supervisor waited on worker2 for 3.5 s (83%, inferred)" in shown
    assert re.search(r"1.8 s +43% +worker2: gap before tool_denied fetch_url", shown)


def test_a_healthy_run_gets_a_few_calm_lines():
    shown = summary_of([step("plan", 0, 1), step("write", 1, 3)]).render()
    assert shown.startswith("OK  w, 2 calls, 3 s\n")
    assert len([line for line in shown.splitlines() if line]) <= 8


def test_the_cause_comes_with_its_arguments_its_error_and_what_the_others_were_doing():
    traceback = 'Traceback (most recent call last):\n  File "a.py"\nKeyError: \x1b[31mrows\x1b[0m'
    rows = [
        step("load", 1, 3, lane="w1", args={"table": "users"}, error=traceback),
        step("fetch", 2, 4, parent="p", lane="w2"),
        step("research", 0, 9, "p", lane="w2"),
        step("early", 0, 1, lane="w3"),
        step("late", 5, 6, lane="w4"),
    ]
    shown = summary_of(rows).render(100)
    for phrase in (
        'table="users"',
        "error      KeyError: rows\n",
        "w2 was in research > fetch",
        "w3 had ended; w4 had not",
    ):
        assert phrase in shown


def test_money_agrees_with_stats_and_its_kinds_stay_apart():
    rows = [
        step("ask", 0, 1, model="m", cost_usd=0.1),
        step("ask", 1, 2, model="priced", input_tokens=1_000_000, output_tokens=0),
        step("ask", 2, 3, model="mystery", input_tokens=5),
        audit(3, "budget_denied", "pay", usd=7, run_id="r"),
        audit(4, "session_close", usd=0.5, run_id="r"),
    ]
    trace = from_rows(rows, prices={"priced": {"input": 3, "output": 15}})
    data, stats, shown = trace.summary().data(), trace.stats().data()["total"], trace.summary().render()

    expected = {"cost_usd": 0.1, "estimated_usd": 3, "attempted_usd": 7, "unpriced_calls": 1, "calls": 3, "events": 5}
    assert {name: data[name] for name in expected} == {name: stats[name] for name in expected} == expected
    assert "0.10 USD, ~3.00 USD, 1 unpriced" in shown
    assert "priced ~3.00, m 0.10, mystery 1 unpriced" in shown
    assert "a session reports 0.50; its rows add up to 0.10" in shown


def test_a_running_run_lists_its_open_steps_first(cli, tmp_path):
    with (
        runlane.StepLogger(tmp_path / "idle.jsonl"),
        runlane.StepLogger(tmp_path / "busy.jsonl") as log,
        log.step("job"),
        log.step("fetch", page=2),
    ):
        lines, data = cli(".").stdout.splitlines(), cli(".", "--json").json

    assert lines[0].startswith("STILL RUNNING")
    assert lines[2] == "Open now"
    assert re.fullmatch(r" +[\d.]+ m?s +busy: job > fetch  page=2", lines[3])
    assert lines[4].endswith("idle: between steps")
    assert (data["verdict"], data["running"][1]["path"], data["next"]) == (
        "running",
        ["job", "fetch"],
        ["runlane watch ."],
    )
    assert cli(".", "--json").json["verdict"] == "ok"


@pytest.mark.parametrize("named", [True, False])
def test_many_runs_are_listed_and_the_newest_is_explained(cli, write_log, named):
    for day in range(30):
        row = step("job", day * 86_400, day * 86_400 + 1, run=f"r{day}" if named else None, lane=None, n=day)
        write_log(f"runs/day{day}.jsonl", [row | ({"error": "E"} if day == 3 else {})])

    shown, data = cli("runs").stdout, cli("runs", "--json").json

    assert "This is the newest of 30 runs. The rest: 28 ok, 1 failed." in shown
    assert re.findall(r"(?:ok|failed) +(day\d+)", shown) == ["day29", "day28", "day27", "day26", "day3"]
    assert (data["verdict"], data["worst_verdict"], len(data["runs"])) == ("ok", "failed", 30)
    assert cli(*shlex.split(data["next"][-1])[1:]).stdout.startswith("FAILED  day3")


@pytest.mark.parametrize("given", [["my runs"], ["my runs/it's.jsonl"], ["my runs/*"]])
def test_the_next_command_can_be_pasted(cli, write_log, given):
    write_log("my runs/it's.jsonl", [{"when": T0, "tool": "sh", "kind": "tool_error", "error": "the cause"}])

    command = cli(*given, "--ts-key", "when").stdout.splitlines()[-1]

    assert "--ts-key=when" in command
    assert "the cause" in cli(*shlex.split(command)[1:]).stdout


@pytest.mark.parametrize("width", [60, 80, 160])
def test_a_big_messy_run_fits_on_a_screen_and_logged_text_stays_text(width):
    nasty = "\x1b]0;title\x07東京\n" * 40
    rows = []
    for lane in range(30):
        where = {"lane": f"{lane}{nasty}", "model": f"{lane}{nasty}", "cost_usd": 0.01, "args": {nasty: nasty}}
        for at in range(20):
            status = ["ok", "error", "denied", "cancelled", "interrupted"][(at + lane) % 5]
            rows.append(step(f"{at % 7}{nasty}", at, at + 1, status=status, error=f"{at}{nasty}", **where))
    rows += [step("old", -50 * day, 1 - 50 * day, run=f"old{day}", lane=nasty) for day in range(1, 9)]
    trace = from_rows(rows)

    for view, most in ((trace.summary(), 48), (trace.gantt(steps=True), 700)):
        lines = [line for line in view.render(width).split("\n") if not line.startswith("  runlane ")]
        assert len(lines) <= most
        assert max(map(cell_len, lines)) <= width
        assert all(line.isprintable() for line in lines)


def test_colour_changes_nothing_but_colour_and_ascii_is_ascii():
    summary = summary_of(PlantedRun(1, nested=True, fault="failed").rows)
    coloured = summary.render(80, colour=True)

    assert coloured != summary.render(80) == re.sub(r"\x1b\[[\d;]*m", "", coloured)
    assert summary.render(80, ascii=True).isascii()


def test_a_selection_that_matches_nothing_says_so(cli):
    assert cli(FANOUT, "--grep", "absent").stdout == "no rows are selected\n"


def test_a_small_summary_imports_nothing_heavy():
    code = "import runlane, sys; repr(runlane.load(sys.argv[1]).summary()); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code, FANOUT], capture_output=True, text=True, check=True).stdout
    assert not {"numpy", "rich", "multiprocessing"} & set(loaded.split())


def test_other_tools_real_logs_fail_only_where_the_agent_gave_up(cli, shared):
    failed = set()
    for path in (shared / "logs" / "corpus").glob("*/*"):
        trace = runlane.load(path, quiet=True)
        summary = trace.summary()
        assert summary.render(80).startswith(summary.verdict.upper())
        assert not any(finding.kind == "loop" for finding in summary.findings)
        assert cli(*shlex.split(summary.next_commands[0].replace(os.sep, "/"))[1:]).returncode == 0, path
        failed |= {path.name} if summary.diagnosis.verdict != "ok" else set()
    assert failed == {"api-error.jsonl"}


def test_any_jumble_of_rows_is_summed_up_and_drawn():
    choices = {
        "kind": ["session_open", "session_close", "tool_ok", "tool_denied", "tool_start", "span", "process_failed"],
        "name": ["a", "b"],
        "model": ["m"],
        "lane": ["w1", "w2"],
        "run_id": ["r", "s"],
        "resumed_from": ["r", "s", ["odd"]],
        "started_at": [T0, T0 + 1, T0 + 2, T0 + 5, 0, 9e20, "never"],
        "duration_ms": [0, 1000, 4000, 1e100],
        "span_id": ["x", "y", "z"],
        "parent_span_id": ["x", "y", "z", "lost"],
        "status": ["running", "interrupted", "cancelled", "ok"],
        "error": ["E", {"code": 1}],
        "args": [1, {"q": [1]}, ""],
        "usd": [0.5, -1, "lots"],
    }
    for seed in range(400):
        rng = random.Random(seed)
        odds = {key: rng.choice([0, 0.5, 0.9]) for key in choices}
        rows = [
            {"n": 1} | {key: rng.choice(values) for key, values in choices.items() if rng.random() < odds[key]}
            for _ in range(rng.randint(1, 9))
        ]
        trace = from_rows(rows, quiet=True)

        summary, stats = trace.summary(), trace.stats().total
        data = summary.data()

        assert summary.render(80).removeprefix("STILL ").startswith(data["verdict"].upper()), seed
        assert sum(run["events"] for run in data["runs"]) == stats.events, seed
        assert sum(run["cost_usd"] for run in data["runs"]) == stats.cost_usd, seed
        assert all(leg["self_ms"] >= 0 <= leg["waiting_ms"] for leg in data["critical_path"]), seed
        if any(event.time_ns is not None for event in trace):
            assert "critical path" in trace.gantt(steps=True).render(80), seed


def test_a_log_that_is_emptied_under_a_summary_gets_a_plain_message(write_log):
    log = write_log("w.jsonl", [step("a", 0, 1), step("b", 1, 2, error="E")])
    trace = runlane.load(log)
    assert len(trace.table) == 2
    log.write_text("")

    with pytest.raises(runlane.RunlaneError, match=r"w\.jsonl"):
        trace.summary().render()


@pytest.mark.parametrize("height", [8, 15, 23, 30])
def test_the_verdict_and_the_cause_stay_in_sight_in_a_short_terminal(height):
    rows = [step("fetch", 0, 1, lane=f"w{n}", n=n, error=f"E{n}", cost_usd=1, model="m") for n in range(5)]
    rows += [step("write", 1, 2 + n, lane=f"w{n}", cost_usd=1) for n in range(5)]
    summary = summary_of([*rows, step("load", 0, 3, lane="bad", table="users", error="KeyError")])

    lines = summary.lines(Style(80), height)

    assert len(lines) <= height < len(summary.lines(Style(80)))
    assert lines[0].startswith("FAILED") and any("cause      bad: load" in line for line in lines)
    assert any("cut to fit" in line for line in lines)
    assert summary.lines(Style(80), 100) == summary.lines(Style(80))


def test_the_command_asks_the_terminal_for_its_height():
    pty, termios, fcntl = map(pytest.importorskip, ("pty", "termios", "fcntl"))
    screen, terminal = pty.openpty()
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", 12, 200, 0, 0))

    subprocess.run([sys.executable, "-m", "runlane", FANOUT], stdout=terminal, check=True)
    shown = os.read(screen, 10_000).decode()
    os.close(terminal)
    os.close(screen)

    assert "cut to fit" in shown and shown.count("\n") < 12


@pytest.mark.parametrize(
    "pattern",
    ["regional_invoice_auditor_for_the_{}", "the_auditor_of_{}_and_all_of_its_invoices", "監査担当者" * 3 + "{}"],
)
def test_long_lane_names_never_read_alike(pattern):
    lanes = [pattern.format(region) for region in ("north", "south")]
    trace = runlane.from_rows(
        [{"ts": 1_780_000_000 + at, "lane": lane, "tool": "t"} for lane in lanes for at in (0, 1)]
    )

    for view in (trace.gantt(), trace.summary()):
        names = [line.split("|")[0] for line in view.render(width=80).splitlines() if line.endswith("|")]
        assert ["north" in name for name in names] == [True, False]
        assert "south" in names[1]
    assert len(set(re.findall(r"^\[(.+?)\]", trace.tree().render(width=80), re.MULTILINE))) == 2
