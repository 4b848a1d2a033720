"""Files as people really have them."""

import bz2
import gzip
import json
import lzma
import os
import random

import awkward
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from xopen import xopen

import runlane

AWKWARD = awkward.logs()
ROWS = [{"ts": n, "kind": "step", "n": n} for n in range(1, 4)]
PLAIN = awkward.jsonl(ROWS)


@pytest.mark.parametrize("name", AWKWARD)
def test_an_awkward_file_gives_the_same_six_events(name, tmp_path, cli):
    (tmp_path / name).write_bytes(AWKWARD[name])
    in_order = list(range(1, 7))

    def numbers(command):
        assert cli(command, name, "--tz", "UTC", "-o", "out").returncode == 0
        return [json.loads(line.decode(errors="replace"))["n"] for line in (tmp_path / "out").read_bytes().splitlines()]

    assert numbers("merge") == in_order
    assert numbers("filter") == (list(awkward.SHUFFLED) if name == "out_of_order.jsonl" else in_order)
    [session] = cli("tree", name, "--tz", "UTC", "--json").json["sessions"]
    assert [child["tool"] for child in session["children"]] == list(awkward.TOOLS)
    assert [child["ts"] for child in session["children"]] == pytest.approx(
        [ms / 1000 for ms in awkward.TRUE_MS], abs=1e-6, rel=0
    )
    assert [tool for tool in cli("tree", name).stdout.replace(":", " ").split() if tool in awkward.TOOLS] == list(
        awkward.TOOLS
    )
    stats = cli("stats", name, "--by", "n", "--json")
    assert sorted(group["key"]["n"] for group in stats.json["groups"]) == in_order
    assert [stats.json["total"][figure] for figure in ("events", "calls", "denied")] == [6, 3, 1]
    assert ("damaged" in stats.stderr) == name.startswith(("torn", "text_between"))


@pytest.mark.parametrize("name", AWKWARD)
def test_an_awkward_file_reads_alike_in_many_blocks(name, tmp_path, as_if_large):
    (tmp_path / name).write_bytes(AWKWARD[name])

    def read():
        return [(event.line, event.raw) for event in runlane.load(tmp_path / name, quiet=True)]

    whole = read()
    as_if_large(100_000 if name == "row_5mb.jsonl" else 70)

    assert read() == whole


@pytest.mark.parametrize(
    ("line", "kept"),
    [
        ('{"ts":2,"na{"ts":3,"name":"ok"}', [3]),
        ('{"ts":2,"name":{"ts":3,"name":"ok"}', [3]),
        ('{"ts":2}{"ts":3,"na', [2]),
        ('{"ts":2,"a{"ts":2.5,"b{"ts":3}', [3]),
        ('\0\0\0\0{"ts":3}', [3]),
        ('INFO agent: {"ts":3}', [3]),
        ('{"ts":2,"extra":{"latency_ms":12}', []),
        ('{"ts":2,"args":{"type":"file","time":5}', []),
        ('{"ts":2,"calls":[{"name":"a"},{"name":"b"}', []),
        ('APIError: {"type":"error","message":"overloaded"}', []),
        ("[1,2]", []),
        ("{}", []),
        ("{ }", []),
        ("}", []),
        ('"text"', []),
    ],
)
def test_whole_rows_on_a_damaged_line_are_kept_and_nothing_else(write_log, cli, line, kept):
    write_log("a.jsonl", [{"ts": 1}, line, {"ts": 4}])

    done = cli("merge", "a.jsonl")

    assert [row["ts"] for row in done.rows] == [1, *kept, 4]
    assert done.stderr.count("\n") == 1
    assert "a.jsonl:2: " in done.stderr
    strict = cli("merge", "a.jsonl", "--strict")
    assert (strict.returncode, strict.stdout) == (2, "")
    assert "a.jsonl:2: " in strict.stderr


@pytest.mark.parametrize(
    "content",
    [
        PLAIN.replace(b"\n", b"\r"),
        PLAIN.replace(b"\n", b""),
        PLAIN.replace(b"}\n", b"},\n"),
        PLAIN.replace(b"{", b"\xef\xbb\xbf{"),
        PLAIN.replace(b"{", b" \t{ "),
        PLAIN.decode().encode("utf-16-be"),
        PLAIN.decode().encode("utf-32"),
        json.dumps(ROWS).encode(),
        b"[\n" + PLAIN.replace(b"}\n{", b"},\n{") + b"]\n",
        awkward.jsonl(ROWS[:1]) + json.dumps(ROWS[1], indent=4).encode() + b"\n" + awkward.jsonl(ROWS[2:]),
        gzip.compress(json.dumps(ROWS, indent=1).encode("utf-16")),
        gzip.compress(PLAIN[:20]) + gzip.compress(PLAIN[20:]),
        bz2.compress(PLAIN),
        lzma.compress(PLAIN),
    ],
    ids=range(14),
)
def test_other_whole_spellings_read_without_a_notice(tmp_path, cli, content):
    (tmp_path / "a.jsonl.gz").write_bytes(content)

    done = cli("filter", "a.jsonl.gz")

    assert (done.rows, done.stderr) == (ROWS, "")


def test_a_gzip_file_with_no_time_in_its_header_is_found_in_a_folder(tmp_path, cli):
    (tmp_path / "a.jsonl.gz").write_bytes(gzip.compress(PLAIN, mtime=0))  # as `gzip -n` writes it

    assert cli("filter", ".").stdout == PLAIN.decode()


@pytest.mark.parametrize("suffix", ["gz", "zst", "xz"])
def test_a_torn_archive_gives_its_whole_rows_and_says_so(tmp_path, cli, suffix):
    path, rng = tmp_path / f"a.jsonl.{suffix}", random.Random(1)
    with xopen(path, "wb", threads=0, compresslevel=1) as file:
        file.write(awkward.jsonl({"ts": n, "noise": rng.randbytes(30).hex()} for n in range(10_000)))
    assert cli("stats", path, "--json").json["total"]["events"] == 10_000
    os.truncate(path, path.stat().st_size * 3 // 4)

    done = cli("filter", path)

    assert 5000 < len(done.rows) < 7600
    assert [row["ts"] for row in done.rows] == list(range(len(done.rows)))
    assert "cut short" in done.stderr
    assert cli("filter", path, "--strict").returncode == 2


def test_a_torn_array_gives_its_whole_objects_with_their_lines(tmp_path):
    rows = [row | {"parts": [{"type": "text"}]} for row in ROWS]
    (tmp_path / "a.json").write_text(json.dumps(rows, indent=2)[:-12])
    trace = runlane.load(tmp_path / "a.json", quiet=True)

    assert [(event.line, event.row) for event in trace] == [(2, rows[0]), (12, rows[1])]
    assert "a.json:22: a torn row" in trace.notices[0]


def test_stray_text_before_the_rows_is_counted(write_log, cli):
    write_log("a.log", ["booting...", "[INFO] up", *awkward.TRACEBACK.splitlines(), *ROWS])

    done = cli("filter", ".")

    assert done.rows == ROWS
    assert "a.log:1: not a JSON object; skipped 5 damaged lines" in done.stderr


@pytest.mark.parametrize("large", [False, True])
def test_a_key_first_seen_in_the_last_row_counts(write_log, cli, as_if_large, large):
    write_log("a.jsonl", ['{"ts":1,"kind":"k","usd":0}'] * 30_000 + ['{"ts":2,"kind":"k","usd":0.4,"error":"late"}'])
    if large:
        as_if_large(50_000)

    total = cli("stats", "a.jsonl", "--json").json["total"]

    assert (total["cost_usd"], total["errors"]) == (0.4, 1)


def test_rows_with_ever_new_and_odd_keys_are_read(write_log, cli, as_if_large):
    rows = [{"ts": n, f"key{n}": n, 'q"uo\\te': 1, "": 2, "usd": 1} for n in range(600)]
    write_log("a.jsonl", [*rows, {"ts": 601, "cost": 5, "err": "late"}])
    as_if_large(5000)

    total = cli("stats", "a.jsonl", "--json").json["total"]

    assert (total["cost_usd"], total["errors"]) == (605, 1)
    assert cli("filter", "a.jsonl", "--where", "key599 = 599").rows == rows[-1:]


def test_a_row_larger_than_many_blocks_does_not_hide_the_next(write_log, cli):
    write_log("a.jsonl", [{"ts": 1, "usd": 0.5}, {"ts": 2, "output": "x" * 50_000_000}, {"ts": 3, "usd": 1}])

    total = cli("stats", "a.jsonl", "--json").json["total"]

    assert (total["events"], total["cost_usd"]) == (3, 1.5)


@pytest.mark.parametrize("pack", [bytes, gzip.compress, lambda data: data.replace(b"{", b"{\n")])
def test_a_row_past_the_size_limit_is_refused(tmp_path, cli, monkeypatch, pack):
    monkeypatch.setattr("runlane.model.jsontext.ROW_LIMIT", 1 << 20)
    (tmp_path / "a").write_bytes(pack(PLAIN * 20 + b'{"ts":4,"x":"' + b"y" * (3 << 20) + b'"}\n'))

    done = cli("stats", "a")

    assert done.returncode == 2
    assert "larger than the limit" in done.stderr
    assert "a:61: " in done.stderr or pack not in (bytes, gzip.compress)


@pytest.mark.parametrize("command", ["merge", "tree", "stats"])
def test_nesting_is_read_up_to_its_limit_and_refused_past_it(write_log, cli, command):
    for depth, status in ((500, 0), (501, 2), (100_000, 2)):
        nested = "[" * (depth - 1) + "]" * (depth - 1)
        write_log("a.jsonl", [*ROWS * 10, f'{{"ts":4,"error":"x","args":{nested}}}'])

        done = cli(command, "a.jsonl")

        assert done.returncode == status
        assert ("a.jsonl:31: a row nests deeper" in done.stderr) == bool(status)


@pytest.mark.parametrize("value", ['"n/a"', "NaN", "1e999", "9" * 5000, "true", '{"total": 1}'], ids=range(6))
def test_an_unusable_cost_is_reported_and_never_added(write_log, cli, value):
    write_log("a.jsonl", ['{"ts":1,"usd":"0.25"}', f'{{"ts":2,"usd":{value}}}'])

    done = cli("stats", "a.jsonl", "--json")

    assert done.json["total"]["cost_usd"] == 0.25
    assert 'a.jsonl:2: "usd": ' in done.stderr


def test_a_lone_surrogate_breaks_no_output(write_log, cli):
    write_log("a.jsonl", ['{"ts":1,"tool":"t\\ud83d","id":"s","output":"x\\ud83dy","error":"\\udc00"}'])

    for argv in (["tree"], ["merge", "--text"], ["stats", "--by", "output"], ["show", "s"], ["show", "s", "--json"]):
        assert cli(argv[0], "a.jsonl", *argv[1:]).returncode == 0
    assert cli("diff", "a.jsonl", "a.jsonl").returncode == cli("report", "a.jsonl", "-o", "a.html").returncode == 0
    assert cli("merge", "a.jsonl").rows[0]["output"] == "x\ud83dy"


@pytest.mark.parametrize(
    "text",
    [
        '{"ts":1,"a":[1],"b":",}"},\n{"ts":2},\n',
        '{"ts":1,"a":[1,],"b":",}", }\n{"ts":2,},\n',
        '[\n {\n  "ts":1,\n  "a":[1,],\n  "b":",}",\n },\n {\n  "ts":2,\n },\n]\n',
    ],
)
def test_a_trailing_comma_is_no_damage(tmp_path, text):
    (tmp_path / "a.jsonl").write_text(text)

    rows = [event.row for event in runlane.load(tmp_path / "a.jsonl", strict=True)]

    assert rows == [{"ts": 1, "a": [1], "b": ",}"}, {"ts": 2}]


def test_a_folder_is_searched_and_what_is_no_log_is_skipped_with_one_notice(write_log, cli, tmp_path):
    write_log("runs/b/deep.jsonl", ROWS[:1])
    write_log("runs/a.jsonl", ROWS[:1])
    write_log("runs/.git/hidden.jsonl", ROWS)
    write_log("runs/empty.jsonl", [])
    write_log("runs/notes.md", ["# notes"])
    write_log("runs/config.json", [{"retries": 3}])
    (tmp_path / "runs/picture.png").write_bytes(random.Random(1).randbytes(3000))

    done = cli("merge", "runs")

    assert [row["lane"] for row in done.rows] == ["a", "deep"]
    assert done.stderr.count("\n") == 1
    assert all(name in done.stderr for name in ("empty.jsonl", "notes.md", "config.json", "picture.png"))
    assert [row["lane"] for row in cli("merge", "runs/**/d*.jsonl").rows] == ["deep"]


class TestNothingCountsTwice:
    @pytest.fixture(autouse=True)
    def runs(self, write_log):
        write_log("runs/a.jsonl", [{"ts": 1, "usd": 1}, {"ts": 1, "usd": 1}, {"ts": 2, "usd": 2}])
        write_log("runs/b.jsonl", [{"ts": 1, "usd": 1}, {"ts": 3, "usd": 4}])

    @pytest.mark.parametrize("large", [False, True])
    @pytest.mark.parametrize("flags", [[], ["--lane-names", "x,y"], ["--since", "2"]])
    def test_a_merged_file_beside_its_inputs(self, cli, as_if_large, flags, large):
        cli("merge", "runs", "-o", "runs/all.jsonl", *flags)
        cli("merge", "runs", "-o", "runs/again.jsonl")
        if large:
            as_if_large(30)

        done = cli("stats", "runs", "--by", "lane", "--json")

        assert {group["key"]["lane"]: group["cost_usd"] for group in done.json["groups"]} == {"a": 4, "b": 5}
        assert "all.jsonl: left out" in done.stderr

    def test_rows_that_only_the_merged_file_has_are_kept_with_their_lines(self, cli, tmp_path):
        cli("merge", "runs", "-o", "runs/all.jsonl")
        (tmp_path / "runs/b.jsonl").unlink()

        events = list(runlane.load("runs", quiet=True))

        assert [(event.lane, event.line) for event in events] == [("a", 1), ("a", 2), ("a", 3), ("b", 3), ("b", 5)]

    def test_two_agents_that_wrote_the_same_row(self, cli, write_log):
        write_log("own/a.jsonl", [{"lane": "a", "ts": 1, "usd": 1}])
        write_log("own/b.jsonl", [{"lane": "b", "ts": 1, "usd": 1}])

        assert cli("stats", "own", "--json").json["total"]["cost_usd"] == 2
        cli("merge", "own", "-o", "own/all.jsonl")
        assert cli("stats", "own", "--json").json["total"]["cost_usd"] == 2

    @pytest.mark.parametrize("making", [["snapshot"], ["export", "--to", "otlp"]], ids=" ".join)
    def test_a_result_left_in_the_folder(self, cli, write_log, making):
        write_log("runs/c.jsonl", [{"ts": 4, "tool": "t"}])
        before = cli("stats", "runs", "--json").json
        for _ in range(2):
            assert cli(*making, "runs", "-o", "runs/made.json").returncode == 0

        done = cli("stats", "runs", "--json")

        assert done.json == before
        assert "made.json (made from other logs)" in done.stderr

    def test_a_session_that_was_both_recorded_and_exported(self, cli, write_log):
        def span(trace):
            attributes = [{"key": "gen_ai.tool.name", "value": {"stringValue": "t"}}]
            return {
                "traceId": trace,
                "spanId": trace[:16],
                "name": "t",
                "startTimeUnixNano": 10**18,
                "attributes": attributes,
            }

        write_log(
            "otel/spans.jsonl", [{"resourceSpans": [{"scopeSpans": [{"spans": [span("a" * 32), span("b" * 32)]}]}]}]
        )
        write_log(
            "otel/ours.jsonl", [{"name": "t", "started_at": 1, "duration_ms": 1, "run_id": "a" * 32, "span_id": "s"}]
        )

        assert [(e.lane, e.session[0]) for e in runlane.load("otel", quiet=True)] == [("ours", "a"), ("spans", "b")]

    def test_a_file_given_twice(self, cli):
        assert cli("stats", "runs", "runs/a.jsonl", "--json").json["total"]["cost_usd"] == 9

    def test_the_output_inside_the_folder(self, cli, tmp_path):
        cli("merge", "runs", "-o", "runs/all.jsonl")
        first = (tmp_path / "runs/all.jsonl").read_text()

        assert "which is the output" in cli("merge", "runs", "-o", "runs/all.jsonl").stderr
        runlane.load("runs", quiet=True).write_jsonl("runs/all.jsonl")
        in_use = runlane.load("runs", quiet=True)
        assert in_use.stats().total.events == 5
        in_use.write_jsonl("runs/all.jsonl")
        with pytest.raises(runlane.RunlaneError, match="also an input"):
            in_use.write_jsonl("runs/a.jsonl")
        assert (tmp_path / "runs/all.jsonl").read_text() == first


FRAGMENTS = [
    b'{"ts":1}',
    b'{"ts":',
    b"{",
    b"}",
    b"[",
    b"]",
    b'"',
    b"\\",
    b",",
    b":",
    b"\n",
    b"\r",
    b" ",
    b"\xff",
    b"\0",
]
FRAGMENTS += [
    b'"usd"',
    b'"lane"',
    b'"extra"',
    b'"steps"',
    b"NaN",
    b"1e999",
    b'"\\ud800"',
    b"null",
    b"\xef\xbb\xbf",
    b"\x1f\x8b",
]


@settings(max_examples=250)
@given(st.lists(st.sampled_from(FRAGMENTS), max_size=25).map(b"".join), st.booleans())
def test_any_bytes_give_rows_or_our_own_error(tmp_path, noise, among_rows):
    path = tmp_path / "a.jsonl"
    path.write_bytes(PLAIN + noise + b"\n" + PLAIN if among_rows else noise)
    trace = runlane.load(path, quiet=True)
    try:
        rows = [event.row for event in trace]
        assert trace.stats(by="kind").total.events == len(rows)
        assert str(trace.tree())
        trace.write_jsonl(tmp_path / "out")
    except runlane.RunlaneError:
        assert not among_rows
    else:
        assert len((tmp_path / "out").read_bytes().split(b"\n")) == len(rows) + 1
        assert not among_rows or rows[:3] == rows[-3:] == ROWS


@pytest.mark.parametrize("path", ["runs", "runs/**/*.jsonl", "runs/run1/**/*"])
@pytest.mark.usefixtures("links")
def test_a_folder_gives_each_file_once_also_through_links(cli, write_log, tmp_path, path):
    write_log("runs/run1/deep/a.jsonl", [{"ts": 1}])
    write_log("elsewhere/b.jsonl", [{"ts": 2}])
    (tmp_path / "runs/run1/linked").symlink_to(tmp_path / "elsewhere")
    if path == "runs":
        (tmp_path / "runs/latest").symlink_to("run1")
        (tmp_path / "elsewhere/up").symlink_to("..")

    done = cli("merge", path)

    assert (done.rows, done.stderr) == ([{"lane": "a", "ts": 1}, {"lane": "b", "ts": 2}], "")
