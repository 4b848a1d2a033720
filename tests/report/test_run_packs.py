"""A run's packs, as the app asks for them."""

import json

import pytest
from report.pages import step

import runlane
from runlane.diagnose.diagnosis import Diagnosis, diagnose
from runlane.run.sharing import Sharing
from runlane.trace import from_rows
from runlane.views.html.run_packs import RunPacks


def packs_of(trace, which=0, **options):
    run = diagnose(trace.table).runs[which]
    return RunPacks("x", trace.table, Diagnosis([run], run.doubts), Sharing(trace.query.inputs), **options)


def all_text(packs):
    return json.dumps([packs.pack(name) for name in packs.names()])


def test_the_outline_reads_no_log_and_a_chunk_is_masked_and_whole(write_log):
    log = write_log("a.jsonl", [step("dump", 0, 1, args={"password": "Zq7-secret"}, output="x" * 500_000)])
    packs = packs_of(runlane.load(log))

    [_, content] = packs.pack("run/x/steps/0")["contents"]
    log.unlink()

    assert content == {"Arguments": {"password": "[masked]"}, "Output": "x" * 500_000}
    assert packs.pack("run/x")["verdict"] == "ok"


def test_a_run_holds_nothing_of_the_other_runs_of_its_table():
    trace = from_rows([step("early", 0, 1, run_id="a", output="one"), step("late", 9000, 1, run_id="b", output="two")])

    packs = packs_of(trace)

    assert packs.pack("run/x")["span_ms"] == 1000
    assert '"two"' in all_text(packs) and "early" not in all_text(packs) and '"one"' not in all_text(packs)


@pytest.mark.parametrize("name", ["run/y", "run/x/steps/1", "run/x/steps/-1", "run/x/", "run/x/other", "runs"])
def test_any_other_name_is_refused(name):
    with pytest.raises(KeyError):
        packs_of(from_rows([step("a", 0, 1)])).pack(name)
