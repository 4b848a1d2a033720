"""A view of some sessions, drawn from the index, says what the whole table does."""

import base64
import random
import re
import zlib

import pytest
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


@pytest.mark.parametrize("seed", SEEDS)
def test_each_group_has_the_runs_that_the_whole_table_gives_it(seed, tmp_path):
    def runs(table):
        for run in diagnose(table).runs:
            sessions = [(each.lane, each.name, table.text.line(each.rows[0])) for each in run.sessions]
            findings = [(each.kind, each.fatal, each.file, each.line) for each in run.findings]
            yield sessions, run.totals, findings, run.verdict, run.doubts

    tangle(seed, tmp_path / "logs")
    query = runlane.load(tmp_path / "logs", quiet=True, **reading(random.Random(seed))).query
    groups = run_groups(Catalogue(query.inputs))

    whole = list(runs(RunTable(query)))

    apart = []
    for group in groups:
        table = RunTable(query, only=groups.around(group.sessions))
        apart += [run[:-2] if Doubts(table, ()).need_other_sessions() else run for run in runs(table)]

    assert len(apart) == len(whole)
    assert all(any(run[: len(each)] == each for run in whole) for each in apart)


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
