"""What is said of every run, with the index's help, is what the whole table says."""

import json
import os
import random

import pytest
from many.test_list import claude_session
from run.tangled import SECRET, TEXT, tangle
from run.test_excerpts import reading, said, selections

import runlane
from runlane.trends import known_runs
from runlane.views.style import Style

QUESTIONS = [runlane.Trace.runs, runlane.Trace.summary, runlane.Trace.trends, runlane.Trace.check]
SAME_ALONE = ("id", "verdict", "title", "start", "cost_usd", "tokens", "calls", "wall_ms", "unknown", "tags", "fields")
TITLE, ERROR = 'Rückzahlung  for "order"\n977 😀', "Zebra: the vault\tis locked"


@pytest.fixture(autouse=True)
def indexed(monkeypatch, tmp_path):
    """Any input has an index, and a file many blocks."""
    monkeypatch.setenv("RUNLANE_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr("runlane.engine.scan.blocks.BLOCK_BYTES", 700)
    monkeypatch.setattr("runlane.engine.open.opening._OPENING_BYTES", 1 << 30)
    monkeypatch.setattr("runlane.engine.cache.index.SETTLED_NS", -(10**9))


@pytest.fixture
def diagnosed(monkeypatch):
    """Gains the lane of each run that is diagnosed."""
    lanes, real = [], known_runs.diagnose

    def diagnose(table, **options):
        found = real(table, **options)
        lanes.extend(run.lanes[0] for run in found.runs)
        return found

    monkeypatch.setattr(known_runs, "diagnose", diagnose)
    return lanes


@pytest.fixture
def nights(write_log, job, tmp_path):
    for day in range(4):
        rows = job(day, {"error": ERROR}, error=ERROR, task="giraffe", args={"pin": 70707, "to": {"city": "Oslo"}})
        write_log(f"logs/day{day}.jsonl", [row | {"tags": {"team": "okapi", "share": 0.125}} for row in rows])
    write_log("logs/agent/s1.jsonl", claude_session("s1", TITLE))
    return tmp_path / "logs"


def assert_same(folder, ask, **options):
    # 2 and 2.0 are equal, but are not printed alike.
    indexed, whole = (repr(said(folder, ask, cache=cache, **options)) for cache in (True, False))
    assert indexed == whole, options


def change(rng, folder):
    file = rng.choice(sorted(folder.rglob("*.jsonl")))
    data = file.read_bytes()
    match rng.randrange(6):
        case 0:
            file.write_bytes(data + b"".join(data.splitlines(True)[-1:]))
        case 1:
            file.write_bytes(data.replace(TEXT.encode(), TEXT.upper().encode()))
        case 2:
            file.rename(file.with_name(f"moved-{file.name}"))
        case 3:
            file.write_bytes(data[: len(data) // 2])
        case 4:
            file.with_name("empty.jsonl").touch()
        case 5:
            file.unlink()


@pytest.mark.parametrize("seed", range(20))
def test_the_index_changes_no_answer_as_the_logs_change(seed, tmp_path):
    rng, folder = random.Random(seed), tmp_path / "logs"
    tangle(seed, folder)
    options = reading(rng)
    for _ in range(3):
        for ask in rng.sample(QUESTIONS, 3):
            assert_same(folder, ask, **options)
        assert_same(folder, rng.choice(QUESTIONS[:2]), **options, **rng.choice(selections(rng)))
        if any(folder.rglob("*.jsonl")):
            change(rng, folder)


@pytest.mark.parametrize("seed", range(15))
@pytest.mark.parametrize("cache", [True, False])
def test_a_run_by_itself_is_the_run_in_the_list(seed, cache, tmp_path):
    rng, folder = random.Random(seed), tmp_path / "logs"
    tangle(seed, folder)
    (folder / "empty.jsonl").touch()
    trace = runlane.load(folder, quiet=True, cache=cache, **reading(rng))

    for entry, listed in zip(trace.runs().runs, trace.runs().data()["runs"]):
        alone = trace.run(entry.id)

        [own] = alone.runs().data()["runs"]
        assert own["cause"] == listed["cause"]
        # These logs have threads that reach from one run into another, and a warning may rest on such a thread.
        assert [own[key] for key in SAME_ALONE] == [listed[key] for key in SAME_ALONE]
        assert len(list(alone)) == entry.totals.events


def test_only_the_runs_whose_logs_changed_are_diagnosed_again(nights, diagnosed):
    first = runlane.load(nights).runs().data()
    diagnosed.clear()
    assert runlane.load(nights).runs().data() == first
    assert diagnosed == []

    with open(nights / "day1.jsonl", "a") as file:
        file.write(json.dumps({"run_id": "run1", "name": "late", "duration_ms": 1, "started_at": 1_780_086_400}) + "\n")
    runlane.load(nights).runs()
    assert diagnosed == ["day1"]

    list(runlane.load(nights).summary().lines(Style()))
    assert diagnosed == ["day1", "day3"]


def test_titles_labels_and_errors_come_from_the_logs_and_not_the_index(nights, diagnosed, tmp_path):
    for seed in range(6):
        tangle(seed, tmp_path / f"more{seed}")
        runlane.load(tmp_path / f"more{seed}", quiet=True).runs()
    runlane.load(nights).runs()
    diagnosed.clear()

    newest, *_, session = runlane.load(nights).runs().runs

    assert diagnosed == []
    assert (session.title, newest.cause.error) == (" ".join(TITLE.split()), ERROR)
    assert newest.labels == {"team": "okapi", "share": 0.125, "pin": 70707, "to.city": "Oslo", "task": "giraffe"}
    kept = b"".join(file.read_bytes() for file in (tmp_path / "cache").iterdir())
    words = ("ckzahlung", "Zebra", "vault", "giraffe", "okapi", "Oslo", "70707", TEXT, SECRET)
    assert [word for word in words if word.encode() in kept] == []


def test_a_title_that_changes_unseen_is_not_shown_from_its_old_place(nights, monkeypatch):
    runlane.load(nights).runs()
    monkeypatch.setattr("runlane.trends.kept_text.quoted_values", lambda quotes, paths: ["other"] * len(quotes))

    assert_same(nights, runlane.Trace.runs)


def test_a_start_is_suspect_if_another_run_ends_such_a_thing(write_log, tmp_path):
    def rows(start, *kinds):
        return [{"ts": start + at, "event": kind, "level": "info"} for at, kind in enumerate(kinds)]

    write_log("logs/a.jsonl", rows(1_780_000_000, "fetch_start", "note"))
    write_log("logs/b.jsonl", rows(1_780_001_000, "note"))
    verdicts = [runlane.load(tmp_path / "logs").runs().runs[-1].verdict]
    ender = write_log("logs/c.jsonl", rows(1_780_002_000, "fetch_start", "fetch_end"))
    verdicts += [runlane.load(tmp_path / "logs").runs().runs[-1].verdict]
    os.remove(ender)
    verdicts += [runlane.load(tmp_path / "logs").runs().runs[-1].verdict]

    assert verdicts == ["ok", "unknown", "ok"]


@pytest.mark.parametrize("cache", [True, False])
def test_a_writers_cause_is_its_own_step_though_another_run_has_that_id(write_log, as_if_large, cache):
    as_if_large(900)
    logs = []
    for night, (error, ending) in enumerate([({"error": "locked"}, {"ending": "failed", "cause": "job"}), ({}, {})]):
        shared = {"run_id": f"run{night}", "started_at": 1_780_000_000 + night * 86400, "duration_ms": 5}
        mark = {"format": 2, "writer": f"w{night}", "number": 1, "ending": "normal"} | ending
        logs.append(write_log(f"{night}.jsonl", [{"name": "job", "span_id": "job", **shared, **error, "_log": mark}]))

    assert [run.verdict for run in runlane.load(logs, cache=cache).runs().runs] == ["ok", "failed"]
