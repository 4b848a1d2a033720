"""What Python works out for the page."""

import json
from itertools import combinations

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from report.pages import START, everything_in, packs, step, steps_in

import runlane
from runlane.trace import from_rows
from runlane.views.html.names import Files


def test_the_headline_and_each_parent_add_up_what_was_spent(run):
    html = runlane.load(run).report().html()

    headline = dict(packs(html)[0]["headline"])
    assert (headline["Wall time"], headline["Cost"], headline["Attempted"]) == ("10 s", "1.00 USD", "7.00 USD")
    parents = {each["name"]: (each["total"], each["own"]) for each in steps_in(html) if each["total"]}
    assert parents == {"session-r": ("1.00 USD", ""), "job": ("1.00 USD", "1 s"), "work": ("0.75 USD", "0 ms")}


def test_a_step_shows_when_it_started_in_the_chosen_zone():
    html = from_rows([step("a", 0.042, 1), step("b", 38.5, 1)], tz="Asia/Kolkata").report().html()

    assert packs(html)[1]["facts"]["Started"] == [None, "2026-05-24 21:33:21.042 IST", "2026-05-24 21:33:59.500 IST"]


def test_an_unknown_cost_never_reads_as_zero():
    html = from_rows([step("ask", 0, 1, model="no-such-model", input_tokens=5)]).report().html()

    data = packs(html)[0]
    assert dict(data["headline"])["Cost"] == data["charts"]["tables"][0]["rows"][0]["cost"] == "1 unpriced"
    assert steps_in(html)[1]["cost"] == "unpriced"


def test_the_critical_path_covers_the_run_on_its_deepest_steps():
    rows = [step("quick", 1, 1, "a", "top"), step("slow", 1, 5, "b", "top"), step("top", 0, 8, "top")]
    html = from_rows(rows).report().html()

    marked = sorted((start, end, steps_in(html)[at]["name"]) for at, start, end in packs(html)[0]["critical"])
    assert marked == [(0, 1000, "top"), (1000, 6000, "slow"), (6000, 8000, "top")]


@settings(max_examples=60)
@given(st.lists(st.tuples(st.integers(0, 9), st.integers(0, 6), st.integers(0, 12), st.sampled_from("ab")), min_size=1))
def test_bars_never_overlap_and_lie_under_their_parents(planted):
    rows = [
        step("s", start, seconds, f"s{n}", f"s{parent}" if parent < n else None, lane=lane)
        for n, (start, seconds, parent, lane) in enumerate(planted)
    ]

    steps = steps_in(from_rows(rows).report().html())

    bars = [each for each in steps if each["start"] is not None]
    assert sum(each["line"] > 0 for each in bars) == len(rows)
    for a, b in combinations(bars, 2):
        assert (a["lane"], a["track"]) != (b["lane"], b["track"]) or a["end"] <= b["start"] or b["end"] <= a["start"]
    for bar in bars:
        if bar["parent"] >= 0 and (parent := steps[bar["parent"]]) in bars and parent["lane"] == bar["lane"]:
            assert parent["track"] < bar["track"]


def test_a_field_is_shown_unless_the_page_already_says_it():
    row = step("get", 0, 1, "id1", status=404, time=0.84, cost="free", type="image", kind="tool_call", msg="\x1b[31mhi")

    content = steps_in(from_rows([row], quiet=True).report().html())[1]["content"]

    assert content == {"Text": "hi", "Fields": {"status": 404, "time": 0.84, "cost": "free", "type": "image"}}


def test_awkward_values_arrive_unchanged_as_text():
    deep = "[" * 300 + "]" * 300
    line = f'{{"ts": {START}, "kind": "k", "args": [NaN, 12345678901234567890, "\\ud800", "[oops]"], "output": {deep}}}'

    content = steps_in(from_rows([line]).report().html())[1]["content"]

    assert content["Arguments"] == ["NaN", "12345678901234567890", "\ufffd", "[oops]"]
    assert json.dumps(content["Output"]).replace('"', "") == deep


def test_a_full_page_cuts_the_longest_values_and_marks_each_cut(monkeypatch):
    monkeypatch.setattr("runlane.views.html.run_packs.PAGE_ROOM", 3000)
    rows = [
        step("small", 0, 1, output="s" * 300),
        step("long", 1, 1, args="short", output="a" * 50_000),
        step("many", 2, 1, output=list(range(10_000))),
        step("broken", 3, 1, error="e" * 9000),
    ]
    report = from_rows(rows).report()

    _, small, long, many, cause = (each["content"] for each in steps_in(report.html()))

    kept = len(long["Output"].partition("[")[0])
    assert small == {"Output": "s" * 300} and cause == {"Error": "e" * 9000}
    assert long == {"Arguments": "short", "Output": "a" * kept + f"[cut: {50_000 - kept:,} more characters]"}
    *numbers, mark = many["Output"]
    assert numbers == list(range(len(numbers))) and mark == f"[cut: {10_000 - len(numbers):,} more items]"
    assert kept < 1000 and report.cut == 2


def test_too_many_steps_are_refused_with_a_way_to_select_fewer(cli, run, monkeypatch, tmp_path):
    monkeypatch.setattr("runlane.views.html.limits.MOST_STEPS", 5)

    refused = cli("report", run, "-o", "run.html")

    assert refused.returncode == 2 and "--since" in refused.stderr and not (tmp_path / "run.html").exists()
    assert "trace.filter()" in runlane.load(run)._repr_html_()
    assert cli("report", run, "--lane", "boss", "-o", "run.html").returncode == 0


def test_workers_make_the_same_page(write_log, as_if_large):
    log = write_log("log.jsonl", [step("s", n, 1, args={"n": n}, error=n % 97 == 0 and "no") for n in range(1100)])
    alone = runlane.load(log).report().html()

    as_if_large(20_000)

    assert runlane.load(log).report().html() == alone


def test_a_very_deep_chain_makes_a_page():
    trace = from_rows([step("s", n, 6000 - 2 * n, f"s{n}", f"s{n - 1}" if n else None) for n in range(3000)])

    assert steps_in(trace.report().html())[-1]["track"] == 2999


def test_an_empty_selection_is_refused_rather_than_called_ok(cli, run):
    refused = cli("report", run, "--grep", "walrus")

    assert (refused.returncode, refused.stdout) == (2, "") and "no step is selected" in refused.stderr


def test_the_page_never_replaces_a_log(run):
    with pytest.raises(runlane.RunlaneError, match="also an input"):
        runlane.load(run).report().write(run / "w1.jsonl")


def test_open_hands_the_written_file_to_the_browser(cli, run, monkeypatch, tmp_path):
    opened = []
    monkeypatch.setattr("webbrowser.open", opened.append)

    assert "add -o" in cli("report", run, "--open").stderr
    cli("report", run, "--open", "-o", "my run.html")

    assert opened == [(tmp_path / "my run.html").resolve().as_uri()]


def test_a_span_that_totals_a_models_calls_is_not_drawn_as_one_of_them():
    html = from_rows([step("total", 0, 1, kind="span", model="m1", cost_usd=1)]).report().html()

    assert [(each["name"], each["role"]) for each in steps_in(html)][-1] == ("total", "other")


def test_a_large_log_with_too_many_steps_is_refused_before_it_is_all_read(write_log, as_if_large, monkeypatch):
    monkeypatch.setattr("runlane.views.html.limits.MOST_STEPS", 5)
    as_if_large(400)
    log = write_log("log.jsonl", [*(step("s", n, 1) for n in range(200)), "damaged"])

    with pytest.raises(runlane.RunlaneError, match="more steps than"):
        runlane.load(log, strict=True).report()


def test_a_verdict_in_doubt_comes_with_its_reason_place_and_next_step(write_log, tmp_path):
    write_log("run/a/w.jsonl", [step("fine", 0, 1), step("odd", 1, 1, status="wobbly")])
    (tmp_path / "run/empty.jsonl").touch()

    html = runlane.load(tmp_path / "run", quiet=True).report().html()

    data = packs(html)[0]
    doubts = {each["place"]: each for each in data["doubts"]}
    assert (data["verdict"], dict(data["headline"])["Totals"]) == ("unknown", "incomplete")
    assert doubts.keys() == {"a/w.jsonl:2", "empty.jsonl"} and tmp_path.name not in everything_in(html)
    assert "cannot place" in doubts["a/w.jsonl:2"]["reason"] and "log one of" in doubts["a/w.jsonl:2"]["hint"]
    assert steps_in(html)[-1]["status"] == "unknown"


@pytest.mark.parametrize(
    ("row", "cost"),
    [
        (step("b", 1, 1, cost_usd="lots"), "1.00 USD + 1 unpriced"),
        (step("b", 1, 1, input_tokens=5000), "1.00 USD + 1 unpriced"),
        ({"ts": START + 3, "run_id": "r", "kind": "session_close", "cost_usd": 5}, "1.00 USD + 4.00 USD in no step"),
    ],
)
def test_the_headline_owns_up_to_all_that_the_list_counts_or_doubts(row, cost):
    html = from_rows([step("a", 0, 1, cost_usd=1), row], quiet=True).report().html()

    assert dict(packs(html)[0]["headline"])["Cost"] == cost


def test_tokens_that_lack_a_call_and_spend_that_lacks_a_time_say_so():
    counted = step("a", 0, 1, model="m", cost_usd=1, input_tokens=7)

    data = packs(from_rows([counted, {"run_id": "r", "kind": "model_call", "model": "m", "usd": 2}]).report().html())[0]

    assert dict(data["headline"])["Tokens"] == "at least 7 in"
    assert data["charts"]["spend"]["series"][0]["label"] == "1.00 USD logged, and 2.00 USD at no known time"


def test_files_that_share_only_the_root_keep_names_of_their_own():
    files = Files(["/home/ann/old/logs/a.jsonl", "/srv/jobs/new/logs/a.jsonl"])

    assert list(files.relative.values()) == ["old/logs/a.jsonl", "new/logs/a.jsonl"]
