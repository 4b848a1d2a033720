import json
import operator
import random
import statistics
import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import runlane
from runlane.trace import from_rows

KINDS = ["tool_ok", "tool_denied", "tool_error", "tool_start", "session_close"]
TOOLS = ["search", "fetch/url", "über", 'say "hi"', None]
ORDERINGS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge, "=": operator.eq}


def random_row(rng, n):
    row = {"ts": 100 + n, "kind": rng.choice(KINDS), "tool": rng.choice(TOOLS), "usd": rng.randrange(50) / 100}
    if rng.random() < 0.7:
        row["extra"] = {"latency_ms": rng.randrange(20), "note": rng.choice(["search", "tool_denied", "naïve"])}
    if rng.random() < 0.1:
        row["error"] = "search failed"
    return row | {"pad": "." * rng.randrange(900)}


def spelled(rng, row):
    """One of the many JSON texts of `row`, with escapes where a byte search would not expect them."""
    text = json.dumps(row, ensure_ascii=rng.random() < 0.5)
    for plain, escaped in (
        ("denied", "d\\u0065nied"),
        ("search", "\\u0073earch"),
        ("/", "\\/"),
        ('"kind"', '"k\\u0069nd"'),
    ):
        if rng.random() < 0.1:
            text = text.replace(plain, escaped)
    return text


def failed(row):
    return row["kind"] in ("tool_denied", "tool_error") or "error" in row


def texts(row):
    return [row["kind"], row["tool"] or "", row.get("error", ""), row.get("extra", {}).get("note", "")]


def on_latency(sign, limit):
    return (
        f"extra.latency_ms {sign} {limit}",
        lambda r: "extra" in r and ORDERINGS[sign](r["extra"]["latency_ms"], limit),
    )


expressions = st.recursive(
    st.builds(on_latency, st.sampled_from(list(ORDERINGS)), st.integers(0, 20))
    | st.sampled_from(KINDS).map(lambda kind: (f"kind = {kind}", lambda r: r["kind"] == kind))
    | st.sampled_from(TOOLS).map(lambda t: (f"tool != {json.dumps(t, ensure_ascii=False)}", lambda r: r["tool"] != t))
    | st.just(("extra.note = search", lambda r: r.get("extra", {}).get("note") == "search"))
    | st.just(("error ~ 'fail(ed)?$'", lambda r: "error" in r)),
    lambda inner: (
        inner.map(lambda a: (f"not ({a[0]})", lambda r: not a[1](r)))
        | st.builds(lambda a, b: (f"({a[0]} or {b[0]})", lambda r: a[1](r) or b[1](r)), inner, inner)
        | st.builds(lambda a, b: (f"{a[0]} and {b[0]}", lambda r: a[1](r) and b[1](r)), inner, inner)
    ),
    max_leaves=4,
)
conditions = st.one_of(
    expressions.map(lambda each: ({"where": each[0]}, each[1])),
    st.lists(st.sampled_from(KINDS), min_size=1, max_size=2).map(lambda ks: ({"kind": ks}, lambda r: r["kind"] in ks)),
    st.sampled_from(TOOLS[:-1]).map(lambda tool: ({"tool": tool}, lambda r: r["tool"] == tool)),
    st.just(({"kind": "*_denied"}, lambda r: r["kind"] == "tool_denied")),
    st.just(({"errors": True}, failed)),
    st.just(({"since": "+10s", "until": 140}, lambda r: 110 <= r["ts"] <= 140)),
    st.sampled_from(["search", "h/u", "naïve", '"hi"', "kind"]).map(
        lambda text: ({"grep": text}, lambda r: any(text in value for value in texts(r)))
    ),
)


def plain_totals(rows):
    calls = [row for row in rows if row["tool"] and row["kind"] in ("tool_ok", "tool_error")]
    took = [row["extra"]["latency_ms"] for row in calls if "extra" in row]
    cuts = statistics.quantiles(took * (2 if len(took) == 1 else 1), n=20, method="inclusive") if took else [None] * 19
    return {
        "events": len(rows),
        "calls": len(calls),
        "errors": sum(map(failed, rows)),
        "denied": sum(row["kind"] == "tool_denied" for row in rows),
        "cost_usd": sum(row["usd"] for row in rows if row["kind"] in ("tool_ok", "tool_error")),
        "attempted_usd": sum(row["usd"] for row in rows if row["kind"] == "tool_denied"),
        "p50_ms": cuts[9],
        "p95_ms": cuts[18],
        "max_ms": max(took, default=None),
    }


@settings(max_examples=50)
@given(st.integers(0, 10**6), st.lists(conditions, max_size=2), st.booleans())
def test_selection_and_totals_equal_a_plain_loop(write_log, monkeypatch, tmp_path, seed, chosen, prefilter):
    rng = random.Random(seed)
    lines = [spelled(rng, random_row(rng, n)) for n in range(60)]
    wanted = [(n, row) for n, row in enumerate(map(json.loads, lines), 1) if all(test(row) for _, test in chosen)]
    rows = [row for _, row in wanted]
    with monkeypatch.context() as patch:
        if prefilter:
            patch.setattr("runlane.engine.scan.blocks.BLOCK_BYTES", 5000)
            patch.setattr("runlane.engine.scan.blocks.LARGE_BYTES", 1)
        trace = runlane.load(write_log("a.jsonl", lines), quiet=True)
        for selection, _ in chosen:
            trace = trace.filter(**selection)
        trace.write_jsonl(tmp_path / "out", merge=False)
        stats = trace.stats(by="tool").data()

        assert [(event.line, event.row) for event in trace] == wanted
    assert (tmp_path / "out").read_text("utf-8").splitlines() == [lines[n - 1] for n, _ in wanted]
    assert {group["key"]["tool"] for group in stats["groups"]} == {row["tool"] for row in rows}
    for found in (stats["total"], *stats["groups"]):
        expected = plain_totals([row for row in rows if "key" not in found or row["tool"] == found["key"]["tool"]])
        assert {name: found[name] for name in expected} == pytest.approx(expected)


WORDS = [
    "a",
    "a.b",
    ".",
    "tool",
    "status",
    "cost",
    "=",
    "!=",
    "<",
    ">=",
    "~",
    "!~",
    "(",
    ")",
    "and",
    "or",
    "not",
    "1",
    "1e999",
]
WORDS += ["'x'", '"', "'", "\\", "null", "true", "[", "*", "(?P<", "&&", "\n", "\0", "\ud800", "é", "-", "9" * 5000]


@settings(max_examples=400)
@given(st.lists(st.sampled_from(WORDS), max_size=7).map(" ".join) | st.text(max_size=12))
def test_any_expression_selects_or_gets_our_own_error(expression):
    trace = from_rows([{"a": {"b": 1}, "tool": "x"}, {"a": "1", "cost": [1]}], quiet=True)
    try:
        assert len(list(trace.filter(where=expression))) <= 2
    except runlane.RunlaneError as error:
        assert "column" in error.cause


@pytest.mark.parametrize(
    ("expression", "column", "cause"),
    [
        ("tool = = 3", 8, "expected a value"),
        ("(a = 1", 7, 'expected ")"'),
        ("a = 1 && b = 2", 7, 'expected "and"'),
        ("a = 'x", 5, "never closed"),
        ("a ~ '('", 5, "not a regular expression"),
        ("duration_ms > 2s", 15, "no unit"),
        ("(" * 1000, 51, "deeper"),
    ],
    ids=range(7),
)
def test_a_mistyped_expression_is_pointed_at(write_log, cli, expression, column, cause):
    done = cli("filter", write_log("a.jsonl", [{"ts": 1}]), "--where", expression)

    assert done.returncode == 2
    assert cause in done.stderr
    assert done.stderr.splitlines()[2] == " " * (3 + column) + "^"


@pytest.mark.parametrize(
    ("expression", "numbers"),
    [
        ("status = error", [2]),
        ("status >= 500", [1]),
        (".status = failed", [2]),
        ("duration_ms > 5", [1, 2]),
        (".duration_ms > 5", [2]),
        ("flag = true", [1]),
        ("flag = 1", [2]),
        ("flag", [1, 2]),
        ("flag = null", [3]),
        ("session = 12e3", [3]),
        ("gen_ai.model = m", [3]),
    ],
)
def test_names_and_values_in_expressions(write_log, cli, expression, numbers):
    rows = [
        {"n": 1, "status": 503, "extra": {"latency_ms": 9}, "flag": True, "run_id": "12000"},
        {"n": 2, "status": "failed", "duration_ms": "7", "flag": 1},
        {"n": 3, "run_id": "12e3", "gen_ai.model": "m"},
    ]

    assert [row["n"] for row in cli("filter", write_log("a.jsonl", rows), "--where", expression).rows] == numbers


def test_a_name_that_occurs_nowhere_gets_the_nearest(write_log, cli):
    write_log("worker1.jsonl", [{"ts": 1, "extra": {"latency_ms": 3}}, {"ts": 2, "late": None}])

    assert 'did you mean "worker1"' in cli("filter", ".", "--lane", "wroker1").stderr
    assert 'did you mean "extra.latency_ms"' in cli("filter", ".", "--where", "latency_ms > 1").stderr
    assert 'did you mean "tool"' in cli("stats", ".", "--by", "tools").stderr
    assert cli("filter", ".", "--where", "late or extra.latency_ms", "--lane", "w*").stderr == ""


def test_since_can_be_a_while_ago_or_a_date(write_log, cli):
    write_log("a.jsonl", [{"ts": "2020-01-01T10:00:00Z", "n": 1}, {"ts": time.time() - 300, "n": 2}, {"n": 3}])

    assert [row["n"] for row in cli("filter", "a.jsonl", "--since", "10m").rows] == [2]
    assert [row["n"] for row in cli("filter", "a.jsonl", "--until", "2020-01-01 11:00", "--tz", "+01:00").rows] == [1]
    assert "is not a time" in cli("filter", "a.jsonl", "--since", "lunch").stderr


def test_filter_adds_a_lane_only_to_several_files(write_log, cli):
    write_log("a.jsonl", ['{"kind": "x" }'])
    write_log("b.jsonl", [{"kind": "y"}])

    assert cli("filter", "a.jsonl").stdout == '{"kind": "x" }\n'
    assert cli("filter", "b.jsonl", "a.jsonl").rows == [{"lane": "b", "kind": "y"}, {"lane": "a", "kind": "x"}]


@pytest.mark.parametrize("command", ["merge", "filter", "tree", "gantt", "stats"])
def test_every_command_takes_the_selection(write_log, cli, command):
    write_log("alpha.jsonl", [{"ts": 1, "tool": "t"}])
    write_log("beta.jsonl", [{"ts": 2, "tool": "t"}])
    flags = ["--by", "lane"] * (command == "stats")

    selected, nothing = cli(command, ".", "--lane", "b*", *flags), cli(command, ".", "--tool", "none", *flags)

    assert "beta" in selected.stdout
    assert "alpha" not in selected.stdout
    assert (nothing.returncode, "beta" in nothing.stdout) == (0, False)


def test_days_are_cut_in_a_stated_zone(write_log, cli):
    write_log("a.jsonl", [{"ts": "2026-03-02T01:00Z", "tool": "t"}])

    assert cli("stats", "a.jsonl", "--by", "day", "--tz", "UTC-5", "--json").json["groups"][0]["key"] == {
        "day": "2026-03-01"
    }
    assert "Days are in America/New_York" in cli("stats", "a.jsonl", "--by", "day", "--tz", "America/New_York").stdout


def test_an_unknown_cost_is_never_shown_as_zero(write_log, cli):
    write_log("a.jsonl", [{"ts": 1, "model": "nobodys-model", "input_tokens": 9}])

    header, row, *_ = cli("stats", "a.jsonl", "--by", "model").stdout.splitlines()

    assert dict(zip(header.split(), row.split()))["USD"] == "?"


def test_percentiles_of_many_calls_are_exact(write_log):
    took = random.Random(1).choices(range(10**6), k=160_000)
    path = write_log("a.jsonl", [f'{{"tool":"t{ms % 3}","duration_ms":{ms}}}' for ms in took])

    total = runlane.load(path).stats().total

    assert total.p95_ms == pytest.approx(statistics.quantiles(took, n=20, method="inclusive")[18])
    assert (total.p50_ms, total.max_ms) == (statistics.median(took), max(took))


def test_a_date_compares_with_a_time_however_that_is_spelled(cli, write_log):
    times = [1779638600, 1779638602000, "2026-05-24T21:33:20+05:30", "2026-05-24T11:03:22-05:00", "soon", None]
    log = write_log("a.jsonl", [{"ts": time, "n": n} for n, time in enumerate(times)])

    def selected(where):
        return [row["n"] for row in cli("filter", log, "--tz", "+01:00", "--where", where).rows]

    assert selected("ts > 2026-05-24T17:03:21") == [1, 3]
    assert selected("ts <= 2026-05-24T16:03:20Z") == [0, 2]


def test_a_status_that_is_neither_ours_nor_a_field_gets_the_list(cli, write_log):
    log = write_log("a.jsonl", [{"ts": 1, "error": "boom"}])

    assert "the statuses are ok, error," in cli("filter", log, "--where", "status = failed").stderr


def test_a_selection_that_skips_lines_still_notices_a_torn_end(write_log, as_if_large):
    rows = [{"ts": at, "kind": "rare" if at % 400 == 0 else "usual", "level": "info"} for at in range(1000)]
    path, told = write_log("a.jsonl", [*rows, '{"ts": 1000, "ki']), []
    as_if_large(1 << 20)

    assert [event.ts for event in runlane.load(path, kind="rare", notify=told.append)] == [0, 400, 800]
    assert told == [f"{path}:1001: a torn row; skipped at least 1 damaged line, kept every whole row"]
