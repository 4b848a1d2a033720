import os
import random
import re
import sys

import pytest
from rich.cells import cell_len

import runlane


def step(name, start, ms, id=None, parent=None, **fields):
    row = {"name": name, "started_at": start, "duration_ms": ms, "run_id": "r", "span_id": id, "parent_span_id": parent}
    return row | fields


def outline(text):
    """Each line as (depth, first word)."""
    found = (re.match(r"([│├└─ ]*)(?:\[\w+\] )?(\S+)", line) for line in text.splitlines())
    return [(len(match[1]) // 3, match[2]) for match in found]


def test_steps_nest_in_start_order_across_lanes(write_log, cli):
    write_log("sup.jsonl", [step("late", 3, 10, "c", "a"), step("spawn", 2, 10, "b", "a"), step("job", 1, 5000, "a")])
    write_log("w1.jsonl", [step("work", 2.5, 10, "d", "b", run_id="other", cost_usd=0.5)])

    drawn = cli("tree", ".").stdout

    assert outline(drawn) == [(0, "session-r"), (1, "job"), (2, "spawn"), (3, "work"), (2, "late")]
    assert drawn.startswith("[sup] session-r [0.50 USD, 4 calls, 5 s]")
    assert "[w1] work" in drawn
    assert [depth for depth, _ in outline(cli("tree", ".", "--flat").stdout)] == [0, 1, 1, 1, 0, 1]


def test_a_parent_is_sought_in_the_session_then_the_lane_then_one_other_lane(write_log):
    write_log("a.jsonl", [step("mine", 1, 1, 1), step("other", 2, 1, 1, run_id="s"), step("child", 3, 1, 2, 1)])
    write_log("b.jsonl", [step("twin", 1, 1, 1)])
    last = write_log("c.jsonl", [step("ambiguous", 4, 1, 3, 1), step("sole", 4, 1, 4, 2)])

    places = list(runlane.load(last.parent).tree().roots)
    parents = {}
    for place in places:
        places += place.children
        parents |= {child.event.kind: place for child in place.children if child.event}

    assert (parents["child"].event.kind, parents["sole"].event.kind) == ("mine", "child")
    assert parents["ambiguous"].missing_id == "1"


def test_a_tree_can_be_walked_from_any_place():
    rows = [step("job", 1, 9, 1), step("plan", 2, 3, 2, 1), step("ask", 3, 1, 3, 2), step("act", 6, 1, 4, 1)]
    [root] = runlane.from_rows([*rows, step("stray", 20, 1, 5, 99)]).tree().roots

    assert [event.name for event in root.events()] == ["job", "plan", "ask", "act", "stray"]
    assert [each.missing_id for each in root.walk()] == [None] * 5 + ["99", None]
    assert [event.name for event in root.children[0].children[0].events()] == ["plan", "ask"]


def test_a_lost_parent_gets_a_stand_in(write_log, cli):
    write_log("a.jsonl", [{"id": "a", "run_id": "r"}, {"id": "c", "parent": "b", "run_id": "r", "kind": "c", "usd": 2}])

    drawn = cli("tree", "a.jsonl").stdout

    assert outline(drawn) == [(0, "session-r"), (1, "row"), (1, "(missing"), (2, "c")]
    assert "session-r [2.00 USD" in drawn


def test_cycles_and_repeated_ids_draw_every_row_once(write_log, cli):
    rng = random.Random(3)
    write_log("a.jsonl", [step(f"s{n}", n, 1, n % 40, rng.randrange(40)) for n in range(60)])

    drawn = cli("tree", "a.jsonl", "--all").stdout

    assert sorted(re.findall(r"\bs(\d+) \[", drawn), key=int) == [str(n) for n in range(60)]
    assert "cycle" in drawn


def test_a_chain_100_000_deep_draws(write_log, cli):
    write_log("a.jsonl", [f'{{"kind":"k","id":{n + 1},"parent":{n or "null"}}}' for n in range(100_000)])

    lines = cli("tree", "a.jsonl").stdout.splitlines()

    assert len(lines) == 100_001
    assert "(depth 100000) k" in lines[-1]
    assert max(map(len, lines)) <= 120


def test_session_open_starts_a_session_where_rows_name_none(write_log, cli):
    kinds = ["session_open", "tool_ok", "session_close"] * 2
    write_log("a.jsonl", [{"ts": n, "kind": kind} for n, kind in enumerate(kinds)])

    sessions = cli("tree", "a.jsonl", "--json").json["sessions"]

    assert [(each["name"], each["events"], each["duration_ms"]) for each in sessions] == [
        ("session-a", 3, 2000),
        ("session-a #2", 3, 2000),
    ]


def test_a_closing_total_that_disagrees_is_shown_beside_the_rows(write_log, cli):
    write_log("a.jsonl", [{"kind": "tool_ok", "tool": "t", "usd": 1}, {"kind": "session_close", "usd": 3}])

    assert "[1.00 USD in rows, 3.00 USD reported at close, 1 call]" in cli("tree", "a.jsonl").stdout


def test_a_steps_list_becomes_children(write_log, cli):
    write_log("a.jsonl", [{"name": "run", "steps": [{"tool": "a", "usd": 1}, {"tool": "b", "usd": 2}]}])

    drawn = cli("tree", "a.jsonl").stdout

    assert [depth for depth, _ in outline(drawn)] == [0, 1, 2, 2]
    assert "3.00 USD" in drawn.splitlines()[0]


def test_an_overnight_log_folds_to_a_screen_but_never_a_failure(write_log, cli):
    rng = random.Random(1)
    rows = [step(rng.choice(["search", "fetch", "write"]), n, 100, f"s{n}", cost_usd=0.01) for n in range(800)]
    rows[300]["error"] = "Timeout"
    write_log("a.jsonl", [*rows, step("inner", 500, 1, "x", "s500", error="Deep")])

    lines = cli("tree", "a.jsonl").stdout.splitlines()

    assert len(lines) < 15
    assert re.match(r"├─ 300 × ok \[3.00 USD, 30 s in all\]: \w+ ×\d+, ", lines[1])
    assert sum(int(count) for count in re.findall(r"─ (\d+) × ", "\n".join(lines))) == 798
    assert [line for line in lines if "error=" in line] == ['│  └─ error="Timeout"', '│     └─ error="Deep"']
    assert len(cli("tree", "a.jsonl", "--all").stdout.splitlines()) == 804


def test_a_match_keeps_its_ancestors(write_log, cli):
    write_log("a.jsonl", [step("top", 1, 9, "a"), step("fine", 2, 1, "b", "a"), step("bad", 3, 1, "c", "a", error="x")])

    assert [word for _, word in outline(cli("tree", ".", "--errors").stdout)] == [
        "session-r",
        "top",
        "bad",
        'error="x"',
    ]


def test_tree_flags(write_log, cli):
    write_log("a.jsonl", [step("top", 1, 9, "a", args={"q": "y" * 300}), step("bad", 3, 1, "c", "a", error="x")])

    assert "1 more row, 1 failed" in cli("tree", ".", "--max-depth", "1").stdout
    assert " ms" not in cli("tree", ".", "--no-timing").stdout
    assert "yyy" not in cli("tree", ".").stdout
    assert "yyy…" in cli("tree", ".", "--show-args").stdout
    assert "y" * 300 in cli("tree", ".", "--show-args", "--full").stdout
    assert cli("tree", ".", "--show-args", "--ascii").stdout.isascii()


def test_the_gantt_marks_where_things_failed(write_log, cli, monkeypatch):
    write_log("a.jsonl", [step("all", 0, 10_000), step("bad", 4, 1000, error="x")])
    write_log("b.jsonl", [{"ts": 5}, {"ts": 7.5, "kind": "x_denied"}, {"ts": 10}])
    monkeypatch.setenv("COLUMNS", "25")

    assert cli("gantt", ".").stdout.splitlines()[:4] == [
        "a |==========x=========>|",
        "b |          =====!====>|",
        "   +---------+---------+",
        "   0         5 s",
    ]


def test_show_gives_a_steps_text_wrapped_and_unescaped(write_log, cli, monkeypatch):
    said = 'Paris is "the" capital.\n\n' + "word " * 30
    write_log(
        "runs/a.jsonl", [step("ask", 2, 250, "9f3c11", "aa00", output={"reply": said}), step("job", 1, 2000, "aa00")]
    )
    monkeypatch.setenv("COLUMNS", "60")

    shown = cli("show", "runs", "9f").stdout

    assert '    Paris is "the" capital.\n\n    word word' in shown
    assert "session-r > job" in shown
    assert max(map(len, shown.splitlines())) <= 60
    assert cli("show", "runs", "a.jsonl:1").stdout == cli("show", os.path.join("runs", "a.jsonl:1")).stdout == shown
    assert "1.75 s outside its children" in cli("show", "runs", "aa").stdout
    assert [parent["kind"] for parent in cli("show", "runs", "9f", "--json").json["parents"]] == ["job"]


def test_show_refuses_an_unknown_or_ambiguous_step(write_log, cli):
    write_log("a.jsonl", [step("a", 1, 1, "ab1"), step("b", 2, 1, "ab2")])

    assert "fits 2 steps" in cli("show", "a.jsonl", "ab").stderr
    assert "no step is" in cli("show", "a.jsonl", "a.jsonl:9").stderr


VIEWS = [
    ["merge", "--text"],
    ["tree", "--show-args"],
    ["gantt"],
    ["stats", "--by", "tool"],
    ["show", "id"],
    ["summary"],
]


@pytest.mark.parametrize("view", VIEWS, ids=" ".join)
def test_control_characters_never_come_through(write_log, cli, view):
    evil = "\x1b]0;title\x07\x1b[2J\x9b\r\u202e"
    keys = [
        "lane",
        "kind",
        "tool",
        "model",
        "session_id",
        "msg",
        "error",
        "args",
        "url",
        "args_hash",
        "parent",
        "usd",
        evil,
    ]
    name = f"a{evil[-1] if sys.platform == 'win32' else evil[:2]}.jsonl"  # Windows has no escape in a file's name
    write_log(name, [dict.fromkeys(keys, evil) | {"ts": 1, "id": "id"}, {"ts": 2, "lane": "b"}, evil])

    done = cli(view[0], ".", *view[1:])

    assert done.returncode == 0
    assert not re.search("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e]", done.stdout + done.stderr)


@pytest.mark.parametrize("view", VIEWS[:4], ids=" ".join)
def test_views_fit_the_width_also_with_wide_characters(write_log, cli, monkeypatch, view):
    long = "東京 and more " * 30
    row = {
        "ts": 1,
        "kind": "tool_ok",
        "tool": long,
        "msg": long,
        "args": long,
        "error": long,
        "latency_ms": 5,
        "usd": 1,
    }
    write_log("東京.jsonl", [row, row | {"ts": 2, "input_tokens": 10**9, "output_tokens": 10**9}])
    monkeypatch.setenv("COLUMNS", "80")

    assert max(map(cell_len, cli(view[0], ".", *view[1:]).stdout.splitlines())) <= 80


def test_results_print_and_show_in_a_notebook(write_log):
    tree = runlane.load(write_log("a.jsonl", [{"kind": "<b>"}])).tree()

    assert str(tree) == repr(tree) == "session-a [0 calls]\n└─ <b>"
    assert "&lt;b&gt;" in tree._repr_html_()
