"""Fetching the text of a table's rows."""

import io

import pytest

import runlane
from runlane.engine.scan.blocks import Block


@pytest.mark.parametrize(
    "share",
    [lambda trace: trace.report(), lambda trace: trace.export("otlp", io.BytesIO())],
    ids=["report", "otlp"],
)
def test_a_log_is_read_no_more_often_for_holding_more_runs(share, tmp_path, monkeypatch):
    reads, read = [], Block.read
    monkeypatch.setattr(Block, "read", lambda block: reads.append(block) or read(block))

    def count_reads(runs):
        path = tmp_path / f"{runs}.jsonl"
        for number in range(runs):
            with runlane.StepLogger(path) as log, log.step("task", input=f"job {number}"):
                pass
        trace = runlane.load(path)
        reads.clear()
        share(trace)
        assert len(trace.runs().data()["runs"]) == runs
        return len(reads)

    assert count_reads(30) == count_reads(3)
