"""A run, its merge and its snapshot tell one story, however untidy the run."""

import json
import random

import pytest
from summary.planted import T0

import runlane

#: In the last two, a row begins just one rounding before a failed step ends.
SEEDS = [*range(120), 367, 826]


def untidy_run(seed, folder):
    """Steps and events that overlap, tie and fail at random, each lane in the order in which its rows ended."""
    rng = random.Random(seed)
    folder.mkdir()
    has_ids, unit = rng.random() < 0.4, rng.choice([1, 1, 0.0004])
    for lane in "abc"[: rng.randint(1, 3)]:
        rows = []
        for number in range(rng.randint(1, 8)):
            start, length = unit * rng.randint(0, 12), unit * rng.randint(0, 8)
            outcome = rng.choice([{}] * 8 + [{"error": "A"}, {"error": "B"}, {"status": "cancelled"}])
            row = {"name": rng.choice("xyz"), "started_at": T0 + start, "duration_ms": round(1000 * length)}
            if rng.random() < 0.2:
                row, length = {"kind": "tool_call", "tool": row["name"], "ts": T0 + start}, 0
            if has_ids:
                row |= {"run_id": lane, "span_id": f"{lane}{number}"}
                row |= {"parent_span_id": f"{lane}{rng.randrange(number)}"} if number and rng.random() < 0.6 else {}
            rows.append((start + length, row | outcome | {"n": rng.randint(0, 1)}))
        rows.sort(key=lambda each: each[0])
        (folder / f"{lane}.jsonl").write_text("".join(json.dumps(row) + "\n" for _, row in rows))
    return runlane.load(folder, quiet=True)


def story(trace):
    table = trace.table

    def told(row):
        return row is not None and (table.shapes[row].lane, table.shapes[row].name, table.starts[row], table.ends[row])

    diagnosis = trace.summary().diagnosis
    return {
        "tree": sorted(repr((told(row), told(table.parent(row)))) for row in range(len(table))),
        "verdicts": sorted(run.verdict for run in diagnosis.runs),
        "findings": sorted((each.kind, told(each.row)) for each in diagnosis.findings),
    }


@pytest.mark.parametrize("seed", SEEDS)
def test_a_merge_and_a_snapshot_agree_with_their_run(tmp_path, seed):
    run = untidy_run(seed, tmp_path / "run")
    run.write_jsonl(merged := tmp_path / "merged.jsonl")
    run.write_snapshot(snapshot := tmp_path / "snapshot.jsonl")

    assert story(runlane.load(merged, quiet=True)) == story(run)
    checked, expected = runlane.load(snapshot, quiet=True).check(), run.check()
    assert (checked.verdict, checked.passed) == (expected.verdict, expected.passed)
