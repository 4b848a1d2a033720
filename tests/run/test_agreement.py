"""Every command gives each row the same parent, name, self time and cost.

A reader gives, for the name of each step that its command shows, those of `parent`, `self_ms` and `cost` that it shows.
A command that shows steps gets a reader here.
"""

import csv
import io
import json
import pickle
import re

import pytest
from conversation.talks import Agent, user
from report.pages import named_packs, steps_in, steps_in_packs
from run.varied import plant
from serve.apps import App

import runlane
from runlane.serve import Server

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


def report(cli, folder, steps):
    return _page_steps(steps_in(cli("report", folder).stdout))


def serve(cli, folder, steps):
    with Server(runlane.load(folder, quiet=True), port=0) as server, App(server.url) as app:
        names = [f"run/{run['id']}" for run in app.runs()]
        return _page_steps(steps_in_packs({name: app.data(name) for name in names} | app.chunks(names)))


def _page_steps(shown):
    for step in (each for each in shown if each["line"]):
        above, (number, unit) = shown[step["parent"]], (step["own"] or step["took"]).split()
        figures = {"self_ms": float(number) * {"s": 1000, "ms": 1}[unit]} if unit in ("s", "ms") else {}
        cost = float(step["cost"].removesuffix(" USD")) if step["cost"].endswith("USD") else None
        yield step["name"], {"parent": above["name"] if above["line"] else None, "cost": cost, **figures}


def perfetto(cli, folder, steps):
    events = json.loads(cli("export", folder, "--to", "perfetto").stdout)["traceEvents"]
    slices = {each["args"]["step"]: each for each in events if each["ph"] == "X"}
    for each in slices.values():
        row, above = each["args"], slices.get(each["args"].get("parent_step"))
        assert each["name"].split()[-1] == row["name"]
        yield row["name"], {"parent": above and above["args"]["name"], "cost": row.get("cost_usd")}


def otlp(cli, folder, steps):
    spans = json.loads(cli("export", folder, "--to", "otlp").stdout)["resourceSpans"][0]["scopeSpans"][0]["spans"]
    runs = {(span["traceId"], span["spanId"]): None for span in spans if "parentSpanId" not in span}
    spans = [span for span in spans if "parentSpanId" in span]
    names = {(span["traceId"], span["spanId"]): span["name"].split()[-1] for span in spans}
    for span, name in zip(spans, names.values(), strict=True):
        costs = [each["value"]["doubleValue"] for each in span["attributes"] if each["key"] == "gen_ai.usage.cost"]
        parent = (names | runs)[span["traceId"], span["parentSpanId"]]
        yield name, {"parent": parent, "cost": sum(costs) or None}


def otlp_read_back(cli, folder, steps):
    cli("export", folder, "--to", "otlp", "-o", spans := folder.with_suffix(".json"))
    return tree_json(cli, spans, steps)


def csv_file(cli, folder, steps):
    cli("export", folder, "-o", file := folder.with_suffix(".csv"))
    return _columns(list(csv.DictReader(io.StringIO(file.read_text(encoding="utf-8-sig")))))


def parquet(cli, folder, steps):
    read_table = pytest.importorskip("pyarrow.parquet").read_table
    cli("export", folder, "-o", file := folder.with_suffix(".parquet"))
    return _columns(read_table(file).to_pylist())


def _columns(rows):
    """These exports stream, so they show a parent only as the id that a row logs."""
    names = {row["id"]: row["step"] for row in rows}
    for row in rows:
        parent = {"parent": names[row["parent"]] if row["parent"] else None} if row["id"] else {}
        yield row["step"], {"cost": float(row["cost_usd"]) if row["cost_usd"] else None, **parent}


def diff_json(cli, folder, steps):
    (other := folder.with_suffix(".jsonl")).write_text('{"tool": "other"}\n')
    for change in cli("diff", other, folder, "--json").json["changes"]:
        if change["new"]:
            yield change["tool"], {"parent": [None, *change["path"]][-2]}


def diff_shares(cli, folder, steps):
    """The steps that account for most of the difference from a run that took no time and no money."""
    (other := folder.with_suffix(".jsonl")).write_text('{"tool": "t", "ts": 1, "latency_ms": 0, "usd": 0}\n')
    shares = cli("diff", other, folder, "--json").json["shares"]
    for measure, key in (("cost_usd", "cost"), ("time_ms", "self_ms")):
        yield from ((share["name"], {key: share["change"]}) for share in shares.get(measure, ()))


def snapshot(cli, folder, steps):
    above = {}
    for row in cli("snapshot", folder).rows[1:]:
        if name := row.get("tool") or row.get("name"):
            above[depth := row.get("depth", 0)] = name
            yield name, {"parent": above.get(depth - 1)}


SHOW_EVERY_STEP = [
    diff_json,
    snapshot,
    tree_json,
    tree_text,
    show,
    gantt_steps,
    report,
    serve,
    perfetto,
    otlp,
    otlp_read_back,
    csv_file,
    parquet,
]
NEED_TIMES = [gantt_steps, summary, perfetto, otlp, otlp_read_back]


@pytest.mark.parametrize("reader", [*SHOW_EVERY_STEP, diff_shares, summary])
@pytest.mark.parametrize("is_large", [False, True])
def test_a_command_tells_the_truth_of_each_step(cli, tmp_path, as_if_large, reader, is_large):
    if is_large:
        as_if_large(400)
    compared = 0
    seeds = SEEDS[:5] if is_large else SEEDS
    for seed in seeds[::5] if reader is serve else seeds:  # a server takes a while to start and stop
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


def report_total(html):
    """The cost at the top of the page that a report opens on."""
    held = named_packs(html)
    cost = dict(held.get("runs", next(iter(held.values())))["headline"])["Cost"]
    return float((cost or "0").removeprefix("at least ").split()[0])


def test_every_command_gives_the_same_total(cli, tmp_path):
    for seed in SEEDS:
        steps = plant(seed, folder := tmp_path / str(seed))
        spent = round(sum(step.cost or 0 for step in steps.values()), 2)

        gate = {rule["rule"]: rule for rule in cli("check", folder, "--max-cost", "0", "--json").json["rules"]}
        totals = {
            "stats": cli("stats", folder, "--json").json["total"]["cost_usd"],
            "summary": sum(run["cost_usd"] for run in cli(folder, "--json").json["runs"]),
            "tree": sum(session["cost_usd"] for session in cli("tree", folder, "--json").json["sessions"]),
            "report": report_total(cli("report", folder).stdout),
            "check": gate["max-cost"]["actual"] or 0,
            "diff": cli("diff", folder, folder, "--json").json["new"]["cost_usd"] or 0,
        }

        assert totals == pytest.approx(dict.fromkeys(totals, spent)), seed


def test_a_transcript_has_the_places_and_costs_that_the_tree_has(cli, write_log):
    agent = Agent(user("Go."))
    for turn in range(3):
        agent.use("look", {"at": turn}, "seen", cost_usd=turn / 4)
    log = write_log("a.jsonl", agent.rows)

    turns = cli("chat", log, "--json").json["threads"][0]["messages"][1:]
    told = [
        (each["line"], each["duration_ms"], each.get("cost_usd"))
        for turn in turns
        for each in (turn, *turn["tool_calls"])
    ]

    rows = cli("tree", log, "--json").json["sessions"][0]["children"]
    assert told == [(row["line"], row["duration_ms"], row.get("cost_usd")) for row in rows]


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
