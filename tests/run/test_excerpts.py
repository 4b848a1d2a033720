"""A view of some sessions, drawn from the index, says what the whole table does."""

import base64
import random
import re
import zlib

import pytest
from conversation.talks import Agent, user
from run.tangled import SECRET, START, TEXT, tangle

import runlane
from runlane.diagnose.diagnosis import diagnose
from runlane.diagnose.doubts import Doubts
from runlane.run.catalogue import Catalogue
from runlane.run.groups import run_groups
from runlane.run.table import RunTable
from runlane.views.style import Style

SEEDS = range(25)


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch, tmp_path):
    """Any input has an index, and a file many blocks."""
    monkeypatch.setenv("RUNLANE_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr("runlane.engine.scan.blocks.BLOCK_BYTES", 700)
    monkeypatch.setattr("runlane.engine.open.opening._OPENING_BYTES", 1 << 30)


def reading(rng):
    return rng.choice([{}, {}, {}, {"run_key": "job"}, {"run_key": "file"}, {"run_key": "session"}])


def selections(rng):
    session, since = f"s{rng.randrange(6)}", START + 1000 * rng.randrange(6)
    return [
        {"session": session},
        {"session": [f"s{rng.randrange(9)}", "sh*"], "kind": "*_call"},
        {"lane": rng.choice("abz")},
        {"since": since, "until": since + rng.choice([3, 500])},
        rng.choice([{"errors": True}, {"tool": "g"}, {"status": "running"}, {"where": "kind = message or lane = c"}]),
        rng.choice([{"grep": "ra 2"}, {"where": "cost > 0.1", "lane": "a"}, {"where": f"not session = {session}"}]),
    ]


def said(folder, ask, **options):
    """All that a user would see: the view as text and as data, or the error; and the notices."""
    notices = []
    try:
        view = ask(runlane.load(folder, notify=notices.append, **options))
    except runlane.RunlaneError as error:
        return str(error), error.hint, notices
    if hasattr(view, "html"):
        packs = re.findall(r'data-name="[^"]*">(.*?)</script>', view.html())
        assert packs
        return [zlib.decompress(base64.b64decode(each)).decode() for each in packs], view.masked, notices
    return list(view.lines(Style(width=200))), view.data(), notices


def assert_same(folder, ask, **options):
    assert said(folder, ask, **options) == said(folder, ask, cache=False, **options), options


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("view", ["tree", "chat", "report"])
def test_a_selected_view_is_that_of_the_whole_table(view, seed, tmp_path):
    rng, folder = random.Random(seed), tmp_path / "logs"
    tangle(seed, folder)
    options = reading(rng)
    for selection in selections(rng):
        assert_same(folder, lambda trace: getattr(trace, view)(), **options, **selection)


@pytest.mark.parametrize("seed", SEEDS)
def test_show_finds_what_the_whole_table_does(seed, tmp_path):
    rng, folder = random.Random(seed), tmp_path / "logs"
    files, options = tangle(seed, folder), reading(rng)
    places = [f"{rng.choice([path, path.name, path.stem, ''])}:{rng.randint(1, 25)}" for path in [*files] * 2]
    for step in (*places, f"i{rng.randrange(5)}-1", f"t{rng.randrange(5)}", "common1", "nowhere"):
        selection = rng.choice([{}, {}, {}, *selections(rng)[:2]])
        assert_same(folder, lambda trace, step=step: trace.show(step), **options, **selection)


def assert_same_runs(folder, **options):
    """Each group has the runs that the whole table gives it. Gives how many runs those are."""

    def runs(table):
        for run in diagnose(table).runs:
            sessions = [(each.lane, each.name, table.text.line(each.rows[0])) for each in run.sessions]
            findings = [(each.kind, each.fatal, each.file, each.line) for each in run.findings]
            yield sessions, run.totals, findings, run.verdict, run.doubts

    query = runlane.load(folder, quiet=True, **options).query
    groups = run_groups(Catalogue(query.inputs))

    whole = list(runs(RunTable(query)))

    apart = []
    for group in groups:
        table = RunTable(query, only=groups.around(group.sessions))
        apart += [run[:-2] if Doubts(table, ()).need_other_sessions() else run for run in runs(table)]

    assert len(apart) == len(whole)
    assert all(any(run[: len(each)] == each for run in whole) for each in apart)
    return len(whole)


@pytest.mark.parametrize("seed", SEEDS)
def test_no_run_reaches_out_of_its_group(seed, tmp_path):
    tangle(seed, tmp_path / "logs")

    assert_same_runs(tmp_path / "logs", **reading(random.Random(seed)))


def test_no_run_of_another_tool_reaches_out_of_its_group(shared, monkeypatch):
    monkeypatch.setattr("runlane.engine.scan.blocks.BLOCK_BYTES", 1 << 15)

    assert assert_same_runs(shared / "logs/corpus") > 20


def call(session, at, **fields):
    return {"name": "f", "started_at": START + at, "duration_ms": 2000, "run_id": session} | fields


def test_a_run_key_of_file_joins_sessions_that_nothing_else_does(write_log):
    assert assert_same_runs(write_log("a.jsonl", [call("p", 0), call("q", 1000)]), run_key="file") == 1


def test_a_running_session_lasts_until_the_last_running_one_of_any_folder_ends(write_log, tmp_path):
    write_log("logs/x/a.jsonl", [call("p", 0, status="running"), call("q", 1000)])
    write_log("logs/y/b.jsonl", [call("r", 2000, status="running")])

    assert assert_same_runs(tmp_path / "logs") == 2


def test_the_sessions_of_an_exported_run_stay_together(write_log, tmp_path):
    logs = [write_log(f"logs/{lane}.jsonl", [call(lane, 0, span_id=lane)]) for lane in "ab"]
    runlane.load(logs).export("otlp", tmp_path / "spans.json")

    assert assert_same_runs(tmp_path / "spans.json") == 1


def test_runs_that_begin_with_the_same_request_stay_apart(write_log, tmp_path, monkeypatch):
    monkeypatch.setattr("runlane.engine.scan.blocks.BLOCK_BYTES", 1 << 20)
    for night in range(3):
        agent = Agent(user("Refund the order."), run_id=f"n{night}")
        agent.use("lookup", {"order": 7}, "found")
        agent.ask("Done.")
        write_log(f"logs/night{night}/a.jsonl", agent.rows)

    groups = run_groups(Catalogue(runlane.load(tmp_path / "logs").query.inputs))

    assert [[id for _, id in group.sessions] for group in groups] == [["n0"], ["n1"], ["n2"]]


def test_a_call_s_number_follows_the_unselected_logs_as_they_change(write_log, tmp_path):
    def talk(lane, times):
        agent = Agent(user(f"Hello, {lane}."), run_id=lane)
        write_log(f"logs/{lane}.jsonl", [agent.ask("Hello.", started_at=time) for time in times])

    def number():
        [thread] = runlane.load(tmp_path / "logs", session="m").chat().data()["threads"]
        return thread["messages"][-1]["call"]

    talk("m", [1005])
    talk("z", [1001, 1005])
    assert number() == 2
    talk("a", [1005, 1009])
    assert number() == 3
    talk("z", [1001, 1002, 1005])
    assert number() == 4


def test_a_session_s_total_is_held_against_the_unselected_lanes_that_it_covers(write_log):
    write_log("logs/b.jsonl", [call("s", 1, cost_usd=2)])
    log = write_log("logs/a.jsonl", [call("s", 0, cost_usd=1), {"kind": "session_total", "run_id": "s", "cost_usd": 4}])

    [dispute] = runlane.load(log.parent, lane="a").tree().data()["disputes"]

    assert dispute["counted"]["cost_usd"] == 3
    assert runlane.load(log.parent, lane="b").tree().data()["disputes"] == []


def test_a_parent_id_that_two_unselected_lanes_have_means_neither(write_log):
    for lane in "ab":
        write_log(f"logs/{lane}.jsonl", [call(lane, 0, span_id="twice")])
    log = write_log("logs/c.jsonl", [call("c", 1, span_id="own", parent_span_id="twice")])

    assert "(missing parent twice)" in str(runlane.load(log.parent, session="c").tree())


def test_only_the_blocks_of_a_selected_session_and_its_family_are_loaded(write_log):
    def steps(session, parent=None):
        rows = ({"name": "f", "ts": START + at, "span_id": f"{session}{at}"} for at in range(9))
        return [row | {"run_id": session, "parent_span_id": parent} for row in rows]

    log = write_log("logs/a.jsonl", [*steps("p"), *steps("q"), *steps("r")])
    write_log("logs/b.jsonl", [*steps("child", "q3"), *steps("t")])

    table = runlane.load(log.parent, session="q").tree().table

    assert [session.id for session in table.sessions] == ["q", "child"]
    assert [step.session for step in runlane.load(log.parent).show("a.jsonl:14").steps[0].walk()] == ["q"]
    assert len(runlane.load(log.parent).show("q3").steps[0].children) == 9


def test_a_secret_that_only_another_session_shows_to_be_one_is_masked(write_log):
    rows = [{"ts": START, "run_id": "a", "tool": "login", "args": {"password": SECRET}}] * 9
    rows += [{"ts": START + 1000, "run_id": "b", "tool": "say", "args": f"it is {SECRET}"}]
    log = write_log("a.jsonl", rows)

    for _ in ("cold", "warm"):
        packs, masked, _ = said(log, lambda trace: trace.report(), session="b")
        assert masked and "it is" in "".join(packs) and SECRET not in "".join(packs)


def test_the_index_holds_no_logged_text(tmp_path):
    for seed in range(8):
        tangle(seed, folder := tmp_path / f"logs{seed}")
        for view in ("tree", "chat", "report"):
            said(folder, lambda trace, view=view: getattr(trace, view)(), grep=TEXT, run_key="job")

    kept = b"".join(file.read_bytes() for file in (tmp_path / "cache").iterdir())

    assert b"session_close" in kept
    assert TEXT.encode() not in kept and SECRET.encode() not in kept
