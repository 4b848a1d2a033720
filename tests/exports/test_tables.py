import csv
import io
import json
import os
import subprocess
import sys

import pytest

import runlane

SUMS = ("cost_usd", "attempted_usd", "estimated_usd", "input_tokens", "output_tokens")
SUMS += ("cache_read_tokens", "cache_write_tokens")


@pytest.fixture
def duckdb():
    module = pytest.importorskip("duckdb")
    with module.connect(config={"autoinstall_known_extensions": False}) as connection:
        yield connection


def records(path):
    with open(path, newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize("large", [False, True])
@pytest.mark.parametrize("to", ["parquet", "csv"])
def test_duckdb_finds_the_same_steps_parents_and_totals(cli, run, duckdb, as_if_large, to, large):
    if large:
        as_if_large()

    assert cli("export", run, "-o", f"out.{to}").returncode == 0

    counts = "count(*), count_if(is_call), count_if(failed), count_if(status = 'denied'), count_if(unpriced)"
    found = duckdb.sql(f"select {counts}, {', '.join(f'sum({name})' for name in SUMS)} from 'out.{to}'").fetchall()[0]
    total = cli("stats", run, "--json").json["total"]
    assert found[0] == 16 and found[5:7] == pytest.approx((5.74, 7))
    names = ("events", "calls", "errors", "denied", "unpriced_calls", *SUMS)
    assert found == pytest.approx(tuple(total[name] for name in names))
    rows = duckdb.sql(f"select file, line, id, parent, epoch_us(time) * 1000, raw from 'out.{to}'").fetchall()
    assert rows == [(e.file, e.line, e.id, e.parent, e.time_ns, e.raw.decode()) for e in runlane.load(run)]


@pytest.mark.parametrize("to", ["parquet", "csv"])
def test_a_selection_keeps_each_rows_own_line_number(cli, write_log, duckdb, as_if_large, to):
    as_if_large()
    log = write_log("a.jsonl", [{"ts": 1 + n, "kind": "k", "n": n} if n % 7 else "torn {" for n in range(1, 100)])

    cli("export", log, "--where", "n > 90", "-o", f"out.{to}")

    assert duckdb.sql(f"select list(line) from 'out.{to}'").fetchall()[0] == ([92, 93, 94, 95, 96, 97, 99],)


def test_parquet_of_many_row_groups_is_whole(cli, run, duckdb, as_if_large, monkeypatch):
    as_if_large()
    monkeypatch.setattr("runlane.exports.arrow._ROW_GROUP_BYTES", 1)

    cli("export", run, "-o", "out.parquet")

    assert duckdb.sql("select count(distinct row_group_id) from parquet_metadata('out.parquet')").fetchall()[0][0] > 5
    assert duckdb.sql("select count(distinct raw) from 'out.parquet'").fetchall()[0] == (16,)


@pytest.mark.parametrize("large", [False, True])
def test_data_frames_take_a_trace_directly(run, duckdb, as_if_large, large):
    polars = pytest.importorskip("polars")
    if large:
        as_if_large()
    trace = runlane.load(run, lane="lead")

    assert duckdb.sql("select count(*), sum(cost_usd) from trace").fetchall()[0] == (6, 0.25)
    assert polars.DataFrame(trace)["id"].to_list() == [event.id for event in trace]
    assert trace.to_arrow().num_rows == 6


@pytest.mark.parametrize("to", ["parquet", "csv"])
def test_no_match_gives_a_table_with_no_rows(cli, run, duckdb, to):
    cli("export", run, "--grep", "nowhere", "-o", f"out.{to}")

    assert duckdb.sql(f"select count(lane) from 'out.{to}'").fetchall()[0] == (0,)


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", "\r=1", "\n=1", "  =1", "＝1"])
def test_no_cell_starts_a_formula(cli, write_log, text):
    fields = ("lane", "session_id", "kind", "name", "tool", "model", "id", "parent", "error", "msg")
    write_log("=file.jsonl", [dict.fromkeys(fields, text) | {"ts": 1, "usd": 2.5}])

    cli("export", "=file.jsonl", "-o", "out.csv")

    [row] = records("out.csv")
    assert row.pop("step") == "'" + text
    assert list(row.values()).count("'" + text) == len(fields)
    assert (row["file"], row["cost_usd"]) == ("'=file.jsonl", "2.5")


def test_a_cell_too_long_for_a_spreadsheet_is_cut_with_a_notice(cli, write_log):
    log = write_log("a.jsonl", [{"ts": 1, "kind": "k", "msg": "😀" * 17_000 + "=1+1"}])

    done = cli("export", log, "-o", "out.csv")

    assert max(len(cell.encode("utf-16-le")) // 2 for cell in records("out.csv")[0].values()) <= 32_767
    assert "cut 2 cells" in done.stderr


@pytest.mark.parametrize("to", ["parquet", "csv"])
def test_odd_rows_stay_one_record_each(cli, write_log, duckdb, to):
    lines = [
        json.dumps({"ts": 1, "kind": "k", "msg": 'a,"b"\n100%d %s\x00\x1b[2J'}),
        b'{"ts": 2, "kind": "k", "msg": "\xff \\ud800", "x": NaN}',
        '{"ts": "9000-01-01T00:00:00Z", "kind": "k", "msg": {"a": [1]}}',
    ]

    assert cli("export", write_log("a.jsonl", lines), "-o", f"out.{to}").returncode == 0

    first = 'a,"b"\n100%d %s' + ("\\x00\\x1b[2J" if to == "csv" else "\x00\x1b[2J")
    assert duckdb.sql(f"select list(text) from 'out.{to}'").fetchall()[0] == ([first, "� �", '{"a": [1]}'],)


def test_a_failed_export_leaves_nothing_that_reads_as_parquet(cli, write_log, as_if_large):
    parquet = pytest.importorskip("pyarrow.parquet")
    as_if_large()
    log, stream = write_log("a.jsonl", [*[{"ts": 1, "kind": "k"}] * 50, "torn {"]), io.BytesIO()

    assert cli("export", log, "--strict", "-o", "out.parquet").returncode == 2
    with pytest.raises(runlane.RunlaneError):
        runlane.load(log, strict=True).export("parquet", stream)

    assert not os.path.exists("out.parquet")
    with pytest.raises(ValueError, match="Parquet"):
        parquet.read_table(stream)


def test_without_pyarrow_parquet_names_the_extra_and_csv_works(run, tmp_path):
    def export(name):
        script = "import sys; sys.modules['pyarrow'] = None; from runlane.cli.main import run; run()"
        command = [sys.executable, "-c", script, "export", run, "-o", tmp_path / name]
        return subprocess.run(command, capture_output=True, text=True)

    assert ".[arrow]" in export("out.parquet").stderr
    assert export("out.csv").returncode == 0


@pytest.mark.parametrize(
    ("flags", "told"),
    [
        (["-o", "out.json"], "--to perfetto|otlp"),
        (["--to", "csv", "--endpoint", "http://127.0.0.1:1"], "an endpoint takes otlp"),
        (["--to", "csv", "-o", "run/lead.jsonl"], "input"),
    ],
)
def test_a_request_that_makes_no_sense_is_refused(cli, run, flags, told):
    done = cli("export", run / "lead.jsonl", *flags)

    assert done.returncode == 2 and told in done.stderr
