"""A row counts once however it was copied, no true row is lost, and no result takes a log's place."""

import gzip
import json
import random
import shutil
import subprocess
from collections import Counter
from pathlib import Path

import pytest

import runlane
from runlane.engine.scan import scan


def steps(rng, count, run):
    """A worker's rows, in the order in which they ended. Some steps began long before."""
    now = 1779638600.0
    for _ in range(count):
        now, took = now + rng.random(), rng.choice([1, 5, 40_000])
        row = {"name": rng.choice(["ask", "search", "pay"]), "started_at": round(now - took / 1000, 6)}
        yield row | {"duration_ms": took, "run_id": run, "span_id": f"{rng.getrandbits(64):016x}", "cost_usd": 1}


def by_lane(*paths):
    return {g.key["lane"]: g.cost_usd for g in runlane.load(*paths, quiet=True).stats("lane").groups}


@pytest.fixture
def large(as_if_large, monkeypatch):
    as_if_large(4000)
    monkeypatch.setattr("runlane.engine.open.overlap.WINDOW_BYTES", 600)
    monkeypatch.setattr("runlane.engine.scan.pool.cores", lambda: 1)


def lines_of(name):
    return Path(name).read_bytes().splitlines(keepends=True)


def reformatted(line):
    return json.dumps(dict(sorted(json.loads(line).items())) | {"note": "seen"}).encode() + b"\n"


COPIES = {
    "filtered": lambda cli: cli("filter", "runs/b.jsonl", "--tool", "pay", "--since", "+70s", "-o", "runs/0.jsonl"),
    "filtered together": lambda cli: cli("filter", "runs", "--tool", "ask", "-o", "runs/asks.jsonl.gz"),
    "merged": lambda cli: cli("merge", "runs", "-o", "runs/0all.jsonl"),
    "merged and renamed": lambda cli: Path("runs/1.jsonl").write_text(
        cli("merge", "runs/a.jsonl", "runs/c.jsonl", "--lane-names", "x,y", "--since", "+70s").stdout
    ),
    "gzipped": lambda cli: Path("runs/a.jsonl.gz").write_bytes(gzip.compress(b"".join(lines_of("runs/a.jsonl")))),
    "backed up early": lambda cli: Path("runs/c.jsonl.bak").write_bytes(b"".join(lines_of("runs/c.jsonl")[:40])),
    "the middle": lambda cli: Path("runs/2.jsonl").write_bytes(b"".join(lines_of("runs/a.jsonl")[51:60])),
    "reformatted": lambda cli: Path("runs/3.jsonl").write_bytes(
        b"".join(map(reformatted, lines_of("runs/b.jsonl")[30:50]))
    ),
}


@pytest.mark.parametrize("is_large", [False, True])
@pytest.mark.parametrize("seed", range(16))
def test_copies_of_recorded_steps_change_no_total_and_no_lane(write_log, cli, request, seed, is_large):
    rng = random.Random(seed)
    for lane in "abc":
        write_log(f"runs/{lane}.jsonl", steps(rng, 100, rng.choice(["r1", "r2"])))
    for name in [list(COPIES)[seed]] if seed < len(COPIES) else rng.sample(list(COPIES), 3):
        COPIES[name](cli)
    if is_large:
        request.getfixturevalue("large")

    assert len(list(Path("runs").iterdir())) > 3
    assert by_lane("runs") == {"a": 100, "b": 100, "c": 100}


@pytest.mark.parametrize("is_large", [False, True])
@pytest.mark.parametrize("name", ["0.jsonl", "z.jsonl"])
def test_a_merge_made_while_a_step_was_open_gives_way(cli, request, name, is_large):
    if is_large:
        request.getfixturevalue("large")
    with runlane.StepLogger("runs/a.jsonl") as log, log.step("ask", cost_usd=5) as step:
        Path("runs", name).write_text(cli("merge", "runs").stdout)
        assert [(event.file, event.status) for event in runlane.load("runs", quiet=True)] == [
            (str(Path("runs/a.jsonl")), "running")
        ]
        step.cost_usd = 7

    assert [(e.lane, e.status, e.cost_usd) for e in runlane.load("runs", quiet=True)] == [("a", "ok", 7)]
    assert runlane.load("runs", quiet=True).summary().verdict == "ok"
    cli("merge", "runs/a.jsonl", "-o", "runs/later.jsonl")
    Path("runs/a.jsonl").unlink()
    assert runlane.load("runs", quiet=True).summary().verdict == "ok"
    assert [(e.lane, e.status, e.cost_usd) for e in runlane.load("runs", quiet=True)] == [("a", "ok", 7)]


@pytest.mark.parametrize("copy", ["gzipped", "backed up early", "filtered"])
def test_copies_of_rows_without_ids(write_log, cli, copy):
    for lane in "abc":
        write_log(f"runs/{lane}.jsonl", [{"ts": n, "tool": "pay", "usd": 1, "by": lane} for n in range(1, 101)])

    COPIES[copy](cli)

    assert by_lane("runs") == {"a": 100, "b": 100, "c": 100}


@pytest.mark.parametrize(
    "shared",
    [{"lane": "bot"}, {"run_id": "r", "span_id": 1}, {"run_id": "r", "span_id": "1", "lane": "bot"}],
    ids=json.dumps,
)
def test_two_workers_that_wrote_alike_keep_every_row(write_log, tmp_path, shared):
    for pid in (1, 2):
        alike = [shared | {"ts": 5, "tool": "search", "usd": 1}] * 9 * ("run_id" not in shared)
        write_log(f"{pid}.jsonl", [*alike, shared | {"ts": 5, "tool": "fetch", "usd": 1, "args": [pid]}])

    written = sum(len(lines_of(path)) for path in tmp_path.iterdir())

    assert runlane.load(tmp_path).stats().total.cost_usd == written


def test_large_logs_that_are_no_copies_are_read_once(write_log, tmp_path, large, monkeypatch):
    rng = random.Random(1)
    for lane in "abc":
        write_log(f"{lane}.jsonl", steps(rng, 100, "r"))
    write_log("d.jsonl", [{"lane": "planner", "ts": 1779638650, "kind": "chat"}])
    reads, real = Counter(), scan.DecodedLines
    monkeypatch.setattr(scan, "DecodedLines", lambda lines, *a, **k: reads.update(lines) or real(lines, *a, **k))

    assert len(list(runlane.load(tmp_path))) == 301
    assert set(reads.values()) == {1}


class TestOutput:
    @pytest.fixture(autouse=True)
    def runs(self, write_log):
        for lane in "ab":
            write_log(f"runs/{lane}.jsonl", [{"ts": 1, "tool": lane, "args": {"q": 1}, "input_tokens": 5}])

    @pytest.mark.parametrize("command", ["merge runs", "filter runs/a.jsonl", "stats runs", "diff runs runs"])
    @pytest.mark.parametrize("folder", ["runs", "elsewhere"])
    @pytest.mark.parametrize(
        ("name", "row"),
        [
            ("w.jsonl", b'{"lane":"a","ts":2,"tool":"t"}'),
            ("w.log", b'{"speaker":"planner"}'),
            ("w.json", b'{"turns":[{"speaker":"planner"}]}'),
        ],
    )
    def test_a_log_is_never_replaced(self, write_log, cli, command, folder, name, row):
        log = write_log(f"{folder}/{name}", [row])

        done = cli(*command.split(), "-o", log)

        assert done.returncode == 2 and "write to another file" in done.stderr
        assert log.read_bytes() == row + b"\n"

    def test_nor_by_rows_from_a_pipe(self, tmp_path):
        log = tmp_path / "runs/a.jsonl"
        before = log.read_bytes()

        done = subprocess.run(["runlane", "filter", "-", "-o", log], input=b'{"ts":9}\n', capture_output=True)

        assert (done.returncode, log.read_bytes()) == (2, before)

    @pytest.mark.parametrize("output", ["runs/out.jsonl", "out.jsonl.gz", "runs/out.json"])
    @pytest.mark.parametrize("command", ["merge runs", "filter runs/a.jsonl", "tree runs --json", "snapshot runs"])
    def test_a_result_is_replaced_also_by_that_of_another_run(self, write_log, cli, command, output):
        assert cli(*command.split(), "-o", output).returncode == 0
        first = Path(output).read_bytes()
        write_log("runs/a.jsonl", [{"ts": 7, "tool": "other"}])

        assert cli(*command.split(), "-o", output).returncode == 0
        assert Path(output).read_bytes() != first

    def test_a_copied_merge_is_replaced_only_if_no_row_is_lost(self, cli):
        cli("merge", "runs", "-o", "made.jsonl")
        shutil.copyfile("made.jsonl", "one.jsonl")
        shutil.copyfile("made.jsonl", "two.jsonl")

        assert cli("merge", "runs", "-o", "one.jsonl").returncode == 0
        assert cli("merge", "runs/a.jsonl", "-o", "two.jsonl").returncode == 2

    def test_a_result_that_was_then_logged_to_is_a_log(self, cli):
        cli("merge", "runs", "-o", "all.jsonl")
        with runlane.StepLogger("all.jsonl") as log:
            log.event("later")

        assert cli("merge", "runs", "-o", "all.jsonl").returncode == 2


@pytest.mark.parametrize(("name", "cost"), [("a.jsonl.bak", 3), ("a.jsonl~", 3), ("a.jsonl.1", 6)])
def test_a_backup_of_a_log_with_no_times_counts_once_and_a_rotated_part_counts(write_log, tmp_path, name, cost):
    for each in ("a.jsonl", name):
        write_log(each, [{"kind": "session_open"}, {"tool": "pay", "usd": 3}])

    assert runlane.load(tmp_path, quiet=True).stats().total.cost_usd == cost
