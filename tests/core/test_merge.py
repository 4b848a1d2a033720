import gzip
import io
import json
import random
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta, timezone

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import runlane

START_MS = 1_779_638_601_000


def iso(ms, hours=0.0):
    moment = datetime(1970, 1, 1, tzinfo=timezone.utc) + timedelta(milliseconds=ms)
    return moment.astimezone(timezone(timedelta(hours=hours))).isoformat()


SPELLINGS = [
    lambda ms: ms / 1000,
    lambda ms: ms,
    float,
    lambda ms: ms * 1000,
    lambda ms: ms * 10**6,
    lambda ms: f"{ms / 1000:.3f}",
    str,
    lambda ms: iso(ms).replace("+00:00", "Z"),
    lambda ms: iso(ms, 5.5),
    lambda ms: iso(ms).replace("T", " ").replace("+00:00", " UTC"),
]
# The narrow range forces ties, which is where merges go wrong. None is a row with no time.
stamped = st.tuples(
    st.none() | st.integers(0, 6),
    st.sampled_from(SPELLINGS),
    st.sampled_from(["ts", "timestamp", "time", "started_at", "@timestamp"]),
    st.text(max_size=30),
)
lanes = st.lists(
    st.lists(stamped, min_size=1, max_size=12).filter(lambda rows: any(r[0] is not None for r in rows)),
    min_size=1,
    max_size=4,
)


def merged_bytes(*paths, **options):
    sink = io.BytesIO()
    runlane.load(*paths, **options).write_jsonl(sink)
    return sink.getvalue()


@settings(max_examples=60)
@given(lanes, st.sampled_from([40, 150, 1000]), st.sampled_from([["", ""], ["\r", "\r"], ["\r", ""]]))
def test_merge_is_a_stable_sort_on_every_path(write_log, monkeypatch, lanes, block_bytes, returns):
    paths, expected = [], []
    for number, rows in enumerate(lanes):
        lines, clock = [], next(tick for tick, *_ in rows if tick is not None)
        for tick, spell, key, text in rows:
            clock = clock if tick is None else tick
            row = {"n": len(expected), "text": text} | ({} if tick is None else {key: spell(START_MS + 125 * tick)})
            lines.append(json.dumps(row, ensure_ascii=bool(number % 2)))
            expected.append((clock, f'{{"lane":"w{number}",{lines[-1][1:]}\n'.encode()))
        lines = [line + returns[(number + at // 4) % 2] for at, line in enumerate(lines)]
        paths.append(write_log(f"w{number}.jsonl", lines))
    in_order = [line for _, line in sorted(expected, key=lambda each: each[0])]

    assert merged_bytes(paths) == b"".join(in_order)
    with monkeypatch.context() as patch, ThreadPoolExecutor(2) as threads:
        patch.setattr("runlane.engine.scan.blocks.BLOCK_BYTES", block_bytes)
        patch.setattr("runlane.engine.merge.by_range.STREAMED_BYTES", 100)
        assert merged_bytes(paths, executor=threads) == b"".join(in_order)
        assert [event["n"] for event in runlane.load(paths).merged()] == [json.loads(line)["n"] for line in in_order]
    with monkeypatch.context() as patch:
        patch.setattr("runlane.engine.scan.blocks.BLOCK_BYTES", block_bytes)
        patch.setattr("runlane.engine.scan.blocks.LARGE_BYTES", 1)
        patch.setattr("runlane.engine.merge.large._CHUNK_BYTES", 300)
        assert merged_bytes(paths) == b"".join(in_order)


@pytest.mark.parametrize("large", [False, True])
def test_a_shuffled_damaged_selected_merge_equals_a_plain_loop(write_log, as_if_large, large):
    rng = random.Random(1)
    rows = [{"ts": rng.randrange(300), "kind": rng.choice("ab"), "pad": "x" * rng.randrange(200)} for _ in range(900)]
    first = write_log("a.jsonl", [*rows[:200], "oops", *rows[200:400]])
    second = write_log("b.jsonl", [json.dumps(row) + "\r" for row in rows[400:]])
    if large:
        as_if_large(2000)

    found = list(map(json.loads, merged_bytes(first, second, kind="a", quiet=True).splitlines()))

    labelled = [{"lane": "ab"[index >= 400]} | row for index, row in enumerate(rows)]
    assert found == sorted((row for row in labelled if row["kind"] == "a"), key=lambda row: row["ts"])


@pytest.mark.parametrize("large", [False, True])
def test_times_past_the_range_of_int64_still_sort(write_log, as_if_large, large):
    path = write_log("a.jsonl", [{"ts": 999_999_999_999}, {"ts": 10**12}, {"ts": -5}, {"ts": 0}])
    if large:
        as_if_large(20)

    assert [row["ts"] for row in map(json.loads, merged_bytes(path).splitlines())] == [-5, 0, 10**12, 999_999_999_999]


def test_nanoseconds_decide_the_order(write_log, cli):
    write_log("a.jsonl", [{"ts": "2026-05-24T16:03:21.000000900Z", "n": 2}, {"ts": START_MS * 10**6 + 100, "n": 1}])

    assert [row["n"] for row in cli("merge", "a.jsonl").rows] == [1, 2]


def test_offsets_count_and_late_parents_keep_their_own_time(write_log, cli):
    write_log("a.jsonl", [{"ts": "2026-03-02T09:00:01Z", "n": "a"}, {"ts": "2026-03-02T09:00:03Z", "n": "c"}])
    write_log("b.jsonl", [{"ts": "2026-03-02T14:30:02+05:30", "n": "b"}])
    write_log("steps.jsonl", [{"started_at": 20}, {"started_at": 30}, {"started_at": 10}])

    assert [row["n"] for row in cli("merge", "a.jsonl", "b.jsonl").rows] == ["a", "b", "c"]
    assert [row["started_at"] for row in cli("merge", "steps.jsonl").rows] == [10, 20, 30]


def test_a_file_gzip_and_stdin_make_one_stream_with_stable_ties(write_log, tmp_path):
    write_log("a.jsonl", [{"ts": 1}, {"ts": 3}])
    (tmp_path / "b.jsonl.gz").write_bytes(gzip.compress(b'{"ts":1}\n{"ts":2}\n'))

    command = ["runlane", "merge", "b.jsonl.gz", "-", "a.jsonl"]
    done = subprocess.run(command, input=b'{"ts":0}\n{"ts":1}\n{"ts":3}', capture_output=True, cwd=tmp_path, check=True)

    found = [(row["ts"], row["lane"]) for row in map(json.loads, done.stdout.splitlines())]
    assert found == [(0, "stdin"), (1, "b"), (1, "stdin"), (1, "a"), (2, "b"), (3, "stdin"), (3, "a")]


def test_a_zone_is_stated_when_it_had_to_be_assumed(write_log, cli):
    write_log("naive.jsonl", [{"ts": "2026-03-02 09:00:02", "n": 2}])
    write_log("zoned.jsonl", [{"ts": "2026-03-02T08:00:01Z", "n": 1}, {"ts": "2026-03-02T08:00:03Z", "n": 3}])

    in_paris = cli("merge", "naive.jsonl", "zoned.jsonl", "--tz", "Europe/Paris")

    assert ([row["n"] for row in in_paris.rows], in_paris.stderr) == ([1, 2, 3], "")
    assert (
        "naive.jsonl: times with no zone were taken as local time" in cli("merge", "naive.jsonl", "zoned.jsonl").stderr
    )
    assert cli("merge", "naive.jsonl").stderr == ""


@pytest.mark.parametrize("large", [False, True])
def test_a_rows_own_lane_stays_unless_lanes_are_named(write_log, cli, as_if_large, large):
    lines = ['{"ts": 1.0, "lane": "own", "x": {"lane": 1}}', '{"ts":2,"lane":null}', '{"ts":3}', '{"lane":"only"}']
    write_log("a.jsonl", lines)
    if large:
        as_if_large(30)

    assert cli("merge", "a.jsonl").stdout.splitlines() == [
        lines[0],
        '{"lane":"a","ts":2}',
        '{"lane":"a","ts":3}',
        lines[3],
    ]
    assert cli("merge", "a.jsonl", "--lane-names", "n").stdout.splitlines() == [
        '{"lane":"n","ts": 1.0, "x": {"lane": 1}}',
        '{"lane":"n","ts":2}',
        '{"lane":"n","ts":3}',
        '{"lane":"n"}',
    ]


@pytest.mark.parametrize(
    "argv",
    [
        "a.jsonl b.jsonl --lane-names x,y",
        "a.jsonl b.jsonl --lane-names x y",
        "--lane-names x,y a.jsonl b.jsonl",
        "--lane-names x y a.jsonl b.jsonl",
    ],
)
def test_lane_names_can_be_given_either_way(write_log, cli, argv):
    write_log("a.jsonl", [{"ts": 1}])
    write_log("b.jsonl", [{"ts": 2}])

    assert [row["lane"] for row in cli("merge", *argv.split()).rows] == ["x", "y"]


def test_equal_stems_get_enough_of_their_folder(write_log, cli):
    for number, name in enumerate(["r/a/x/log.jsonl", "r/b/x/log.jsonl", "r/c/log.jsonl", "r/other.jsonl"]):
        write_log(name, [{"ts": number}])

    assert [row["lane"] for row in cli("merge", "r").rows] == ["a/x/log", "b/x/log", "c/log", "other"]


def test_the_summary_has_a_line_for_each_lane(write_log, cli):
    write_log("a.jsonl", [{"ts": 1}, {"ts": 2, "error": "x", "duration_ms": 500}])
    write_log("b.jsonl", [{"ts": 4}])

    lines = [line.split() for line in cli("merge", "a.jsonl", "b.jsonl", "--summary").stdout.splitlines()]

    assert lines[1] == ["a", "2", "1", "+0", "ms", "+1.5", "s", "1.5", "s"]
    assert lines[3][:3] == ["total", "3", "1"]


def test_output_is_private_and_compressed_if_named_so(write_log, cli, tmp_path):
    write_log("a.jsonl", [{"ts": 1}])

    cli("merge", "a.jsonl", "-o", "all.jsonl.gz")

    assert gzip.decompress((tmp_path / "all.jsonl.gz").read_bytes()) == b'{"lane":"a","ts": 1}\n'
    assert sys.platform == "win32" or stat.S_IMODE((tmp_path / "all.jsonl.gz").stat().st_mode) == 0o600


def test_parts_are_the_merge_in_the_order_of_their_names(write_log, cli, tmp_path, monkeypatch, as_if_large):
    for lane in "ab":
        write_log(f"in/{lane}.jsonl", [{"ts": n // 50, "n": n} for n in range(300)])
    as_if_large(500)
    monkeypatch.setattr("runlane.engine.merge.by_range.FILE_BYTES", 2000)

    assert cli("merge", "in", "-o", "out/").returncode == 0

    parts = sorted((tmp_path / "out").iterdir())
    assert len(parts) > 3
    assert parts[-1].name == f"part-{len(parts):05}-of-{len(parts):05}.jsonl"
    assert "".join(part.read_text() for part in parts) == cli("merge", "in").stdout
    assert "not empty" in cli("merge", "in", "-o", "out/").stderr
