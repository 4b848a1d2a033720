import gzip
import io
import json
import os
import random
import signal
import subprocess
import sys

import pytest

import runlane

pytestmark = pytest.mark.xdist_group("scale")

QUESTIONS = [["merge"], ["filter", "--errors"], ["stats", "--by", "lane", "--by", "tool", "--json"]]


def command(*argv, **environment):
    return subprocess.run(["runlane", *map(str, argv)], capture_output=True, env=os.environ | environment, timeout=120)


@pytest.fixture(scope="module")
def runs(tmp_path_factory, s3):
    """The same logs in a folder and under s3://fleet/runs: one of several blocks, one compressed, one torn."""
    folder, rng = tmp_path_factory.mktemp("runs"), random.Random(1)

    def rows(count):
        for n in range(count):
            row = {
                "ts": n // 3 + rng.randrange(9),
                "tool": rng.choice("abc"),
                "usd": 0.01,
                "latency_ms": rng.randrange(99),
            }
            yield json.dumps(row | {"error": rng.choice([None] * 9 + ["boom"]), "pad": "x" * 1000}).encode() + b"\n"

    (folder / "big.jsonl").write_bytes(b"".join(rows(9000)))
    (folder / "packed.jsonl.gz").write_bytes(gzip.compress(b"".join(rows(5000)), 1))
    (folder / "torn.jsonl").write_bytes(b"".join(rows(50))[:-9])
    (folder / "notes.txt").write_text("not a log")
    for path in folder.iterdir():
        s3.put_file(str(path), f"fleet/runs/{path.name}")
    return folder


@pytest.mark.parametrize("question", QUESTIONS, ids=lambda question: question[0])
def test_a_bucket_and_a_cluster_give_the_local_bytes(runs, cluster, question):
    local = command(*question, runs).stdout
    in_bucket = command(*question, "s3://fleet/runs/")
    on_cluster = command(*question, "s3://fleet/runs", "--cluster", cluster.scheduler.address)

    assert len(local) > 1000
    assert in_bucket.stdout == on_cluster.stdout == local
    assert in_bucket.stderr == on_cluster.stderr
    assert b"s3://fleet/runs/torn.jsonl:50: a torn row" in in_bucket.stderr


def test_results_and_parts_are_written_to_a_bucket(runs, s3, cluster):
    local = command("merge", runs).stdout

    assert command("merge", "s3://fleet/runs/*.jsonl*", "-o", "s3://fleet/all.jsonl").returncode == 0
    assert (
        command(
            "merge", "s3://fleet/runs", "-o", "s3://fleet/parts/", "--cluster", cluster.scheduler.address
        ).returncode
        == 0
    )

    assert s3.cat_file("fleet/all.jsonl") == local
    assert b"".join(map(s3.cat_file, sorted(s3.find("fleet/parts")))) == local


def test_killing_a_worker_in_the_middle_changes_nothing(runs, cluster, monkeypatch):
    monkeypatch.setattr("runlane.engine.scan.blocks.BLOCK_BYTES", 100_000)
    monkeypatch.setattr("runlane.engine.merge.by_range.STREAMED_BYTES", 300_000)
    victims = [min(cluster.run(os.getpid).values())]

    class Sink(io.BytesIO):
        def write(self, data):
            if victims:
                os.kill(victims.pop(), signal.SIGKILL)
            return super().write(data)

    sink = Sink()
    runlane.load(runs, executor=cluster.get_executor(pure=False), quiet=True).write_jsonl(sink)

    assert cluster.scheduler_info()["n_workers"] == 2
    assert sink.getvalue() == command("merge", runs).stdout


def test_open_steps_in_a_bucket_show_with_their_liveness_unknown(s3, tmp_path):
    script = "import os, runlane\nwith runlane.StepLogger('w.jsonl').step('stuck'): os._exit(1)"
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path)
    for path in tmp_path.iterdir():
        s3.put_file(str(path), f"fleet/dead/{path.name}")

    for url in ("s3://fleet/dead/", "s3://fleet/dead/w.jsonl"):
        done = command("filter", url)

        step, end = map(json.loads, done.stdout.splitlines())
        assert (step["name"], end["_log"]["cause"]) == ("stuck", step["span_id"])
        assert b"unknown" in done.stderr


def refusal(*argv, **environment):
    done = command(*argv, **environment)
    assert (done.returncode, done.stdout, done.stderr.count(b"\n")) == (2, b"", 2), done.stderr
    assert b"planted" not in done.stderr
    return done.stderr.decode()


def test_trouble_gets_one_message_without_credentials(runs, s3, strict_s3, unused_port, tmp_path):
    assert "s3://nowhere/runs/: cannot read: not found" in refusal("stats", "s3://nowhere/runs/")
    assert "cannot write" in refusal("merge", runs / "big.jsonl", "-o", "s3://nowhere/all.jsonl")
    assert "credentials" in refusal("stats", "s3://fleet/runs/big.jsonl", AWS_ENDPOINT_URL=strict_s3)
    assert "connect" in refusal("stats", "s3://fleet/runs/", AWS_ENDPOINT_URL=f"http://127.0.0.1:{unused_port}")
    assert "cannot read" in refusal("stats", f"http://me:planted@127.0.0.1:{unused_port}/a.jsonl?sig=planted2")
    assert "also an input" in refusal("merge", "s3://fleet/runs/big.jsonl", "-o", "s3://fleet/runs/big.jsonl")


def test_an_unreachable_scheduler_gets_one_message_and_no_output(write_log, unused_port, tmp_path):
    pytest.importorskip("distributed")
    argv = ["merge", write_log("a.jsonl", [{"ts": 1}]), "-o", tmp_path / "out", "--cluster", f"127.0.0.1:{unused_port}"]

    assert "cannot reach a Dask scheduler" in refusal(*argv)
    assert os.listdir(tmp_path) == ["a.jsonl"]


def test_a_failed_merge_leaves_no_parts(write_log, tmp_path, monkeypatch):
    from runlane.engine.merge import by_range as parts

    def fail_at_the_third(path, chunks, write=parts.write_chunks):
        if "00003-of" in path:
            raise runlane.RunlaneError("disk full")
        write(path, chunks)

    monkeypatch.setattr("runlane.engine.scan.blocks.BLOCK_BYTES", 200)
    monkeypatch.setattr(parts, "FILE_BYTES", 500)
    monkeypatch.setattr(parts, "write_chunks", fail_at_the_third)

    with pytest.raises(runlane.RunlaneError, match="disk full"):
        runlane.load(write_log("a.jsonl", [{"ts": n} for n in range(300)])).write_jsonl(f"{tmp_path}/out/")
    assert os.listdir(tmp_path / "out") == []


def test_a_missing_extra_names_its_install_command(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "fsspec", None)

    assert 'pip install ".[remote]"' in cli("stats", "memory://runs").stderr


@pytest.mark.parametrize("zone", ["America/New_York", "JST-9"])
def test_local_time_is_the_users_and_not_the_workers(cluster, write_log, zone):
    times = ["2026-01-24T00:03:21", "2026-07-24T23:03:21", "2026-03-01T00:30Z", "2026-05-01T23:30Z"]
    log = write_log("a.jsonl", [{"ts": time} for time in times])

    for question in (["merge", "--text"], ["stats", "--by", "day", "--json"]):
        on_cluster = command(*question, log, "--cluster", cluster.scheduler.address, TZ=zone)

        assert on_cluster.stdout == command(*question, log, TZ=zone).stdout != command(*question, log, TZ="UTC").stdout


@pytest.mark.parametrize("pattern", ["run?/torn.jsonl", "runs/[t]orn.jsonl", "run*/"])
def test_a_glob_finds_in_a_bucket_what_it_would_in_a_folder(runs, cli, pattern):
    local = cli("merge", runs / "torn.jsonl").stdout

    assert cli("merge", f"s3://fleet/{pattern}", "--lane", "torn").stdout == local != ""


def test_an_input_is_not_overwritten_under_another_of_its_names(runs, cli, write_log):
    log = write_log("a.jsonl", [{"ts": 1}])

    for source, target in [
        (log, log.as_uri()),
        (log.as_uri(), log),
        ("s3a://fleet/runs/", "s3://fleet/runs/big.jsonl"),
    ]:
        assert "also an input" in cli("merge", source, "-o", target).stderr
    assert cli("stats", log, log.as_uri(), "--json").json["total"]["events"] == 1


def test_a_password_with_a_slash_is_not_repeated(s3):
    assert "s3://fleet/runs" in refusal("stats", "s3://me:planted/planted@fleet/runs")


def test_a_traces_repr_holds_no_password():
    assert repr(runlane.load("s3://me:planted@bucket/runs")) == "runlane.load('s3://bucket/runs')"


def put(s3, key, body=b""):
    s3.call_s3("put_object", Bucket="fleet", Key=key, Body=body)


@pytest.mark.parametrize("marker", ["console/", "hadoop"])
def test_a_folder_that_holds_only_its_marker_is_empty(s3, cli, write_log, marker):
    put(s3, marker)
    log, folder = write_log("a.jsonl", [{"ts": 1, "tool": "t"}]), f"s3://fleet/{marker.rstrip('/')}/"

    assert cli("merge", log, "-o", folder).returncode == 0
    assert [event.tool for event in runlane.load(folder)] == ["t"]
    assert "not empty" in cli("merge", log, "-o", folder).stderr


@pytest.mark.parametrize(
    ("name", "body", "slash", "tool"),
    [
        ("same", b"", "/", "inner"),
        ("bare", b"", "", "inner"),
        ("full", b'{"ts": 1, "tool": "outer"}\n', "/", "inner"),
        ("named", b'{"ts": 1, "tool": "outer"}\n', "", "outer"),
    ],
)
def test_a_key_does_not_hide_the_folder_of_its_name(s3, name, body, slash, tool):
    put(s3, name, body)
    put(s3, f"{name}/x.jsonl", b'{"ts": 1, "tool": "inner"}\n')

    assert [event.tool for event in runlane.load(f"s3://fleet/{name}{slash}")] == [tool]


@pytest.mark.parametrize("path", ["colons/", "colons/*.jsonl", "colons/test_a.py::test_b.jsonl"])
def test_a_key_may_hold_two_colons(s3, path):
    put(s3, "colons/test_a.py::test_b.jsonl", b'{"ts": 1, "tool": "t"}\n')

    assert [event.tool for event in runlane.load(f"s3://fleet/{path}")] == ["t"]
