"""Scores and rewards, Inspect's logs, and the exports of tracing back ends."""

import json
import sys

import pytest
from formats import stream_samples as s
from formats.samples import OTHERS

import runlane

if sys.version_info >= (3, 14):
    import zipfile
else:
    from backports.zstd import zipfile


def evaluated(**sample):
    return [s.INSPECT_HEADER | {"samples": [s.INSPECT_SAMPLE | sample]}]


def write_eval(path, members, compression=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(path, "w", compression) as archive:
        for name, document in members.items():
            archive.writestr(name, json.dumps(document, indent=1))
    return path


@pytest.mark.parametrize(
    ("value", "score", "verdict"),
    [("C", 1, "ok"), ("P", 0.5, "ok"), ("I", 0, "failed"), (False, 0, "failed"), ({"f1": 0.25, "em": 0}, 0.25, "ok")],
)
def test_a_score_of_zero_fails_and_any_score_is_shown(read, value, score, verdict):
    summary = read(evaluated(scores={"match": {"value": value}})).summary()

    assert (summary.verdict, summary.data()["score"], summary.data()["runs"][0]["score"]) == (verdict, score, score)
    assert f"score {score:g}" in str(summary).splitlines()[0]


def test_runs_are_selected_by_their_score(read):
    trace = read(
        [{"traj": [*s.PROMPT, {"role": "assistant", "content": "ok"}], "reward": each} for each in (1, 0, 0.5)]
    )

    runs = trace.filter(where="score < 1").summary().data()["runs"]

    assert sorted((run["score"], run["verdict"]) for run in runs) == [(0, "failed"), (0.5, "ok")]


@pytest.mark.parametrize(
    ("result", "verdict"),
    [
        ({"verifier_result": {"rewards": {"reward": 0.0}}}, "failed"),
        ({"verifier_result": {"rewards": {"reward": 1.0}}, "exception_info": {"exception_type": "Timeout"}}, "ok"),
        ({"verifier_result": None, "exception_info": {"exception_type": "Timeout"}}, "failed"),
    ],
)
def test_a_harbor_trials_result_decides_for_its_trajectory(tmp_path, result, verdict):
    (tmp_path / "agent").mkdir()
    (tmp_path / "agent" / "trajectory.json").write_text(json.dumps(OTHERS["atif"][0]))
    (tmp_path / "result.json").write_text(json.dumps(result))

    assert runlane.load(tmp_path / "agent").summary().verdict == verdict


@pytest.mark.parametrize("name", ["langsmith", "langfuse", "mlflow"])
def test_a_back_ends_feedback_is_shown_and_decides_nothing(read, name):
    summary = read(s.SAME_RUN[name]).summary().data()

    assert (summary["verdict"], summary["scores"]) == ("ok", {"toxicity": 0})


def test_a_trace_that_was_exported_before_it_ended_is_unknown(read):
    assert read(s.SAME_RUN["langsmith"][:2]).summary().verdict == "unknown"


@pytest.mark.parametrize(
    ("sample", "verdict"),
    [
        ({"error": {"message": "RuntimeError()"}}, "failed"),
        ({"error": {"message": "CancelledError()"}, "scores": None}, "interrupted"),
        ({"limit": {"type": "token"}}, "ok"),
        ({"limit": {"type": "token"}, "scores": None}, "failed"),
    ],
)
def test_a_samples_error_or_limit_decides_unless_it_was_still_scored(read, sample, verdict):
    assert read(evaluated(**sample)).summary().verdict == verdict


@pytest.mark.parametrize("models", [("gpt-5", "gpt-5-mini"), ("alias-a", "alias-b")])
def test_a_total_adds_nothing_to_its_calls_whatever_it_calls_their_models(read, models):
    call = s.INSPECT_SAMPLE["events"][1]
    totals = {f"openai/{model}": call["output"]["usage"] for model in models}

    trace = read(evaluated(events=[call, call | {"model": "gpt-5-mini-2025-08-07"}], model_usage=totals))

    assert (trace.stats().total.output_tokens, list(trace.filter(kind="span"))) == (20, [])


def test_inspects_pooled_messages_and_attachments_are_put_back_and_a_tools_agent_gets_a_lane(read):
    events = s.INSPECT_SAMPLE["events"]
    agent = s.inspect_event("span_begin", 1, id="a", parent_id="t", type="agent", name="helper")

    trace = read(evaluated(events=[*events, agent, events[1] | {"span_id": "a", "cache": "read"}]))

    outer, inner = trace.filter(kind="model_call")
    assert (outer.args["messages"], outer.lane, inner.lane) == (s.PROMPT, "sample-1", "helper")
    assert trace.stats().total.output_tokens == 10


@pytest.mark.parametrize("compression", [zipfile.ZIP_DEFLATED, zipfile.ZIP_ZSTANDARD])
def test_an_eval_archive_reads_as_its_json_and_with_no_header_has_not_ended(read, tmp_path, compression):
    members = {"_journal/start.json": {"eval": s.INSPECT_HEADER["eval"]}, "samples/1_epoch_1.json": s.INSPECT_SAMPLE}
    (folder := tmp_path / "logs").mkdir()
    write_eval(folder / "whole.eval", members | {"header.json": s.INSPECT_HEADER}, compression)
    write_eval(folder / "photos.zip", {"a.json": {}})

    assert runlane.load(folder, quiet=True).stats().total == read(evaluated()).stats().total
    assert runlane.load(write_eval(tmp_path / "begun.eval", members)).summary().data()["worst_verdict"] == "unknown"


def test_a_torn_or_foreign_archive_is_refused_with_its_cause(tmp_path):
    path = write_eval(tmp_path / "log.eval", {"a.json": {}})
    with pytest.raises(runlane.RunlaneError, match="not an Inspect log"):
        runlane.load(path).stats()

    path.write_bytes(path.read_bytes()[:40])
    with pytest.raises(runlane.RunlaneError, match="cannot read this archive"):
        runlane.load(path).stats()


def test_an_inspect_log_is_understood_though_its_plan_mentions_tools_that_no_sample_called(read):
    plan = {"steps": [{"solver": "generate", "params": {"tool_calls": "loop"}}]}
    sample = s.INSPECT_SAMPLE | {"events": []}

    assert read([s.INSPECT_HEADER | {"plan": plan, "samples": [sample]}]).summary().verdict == "ok"


def test_inspects_samples_are_runs_with_their_own_scores_though_they_ran_at_the_same_time(read):
    samples = [s.INSPECT_SAMPLE, s.INSPECT_SAMPLE | {"id": 2, "scores": {"match": {"value": "I"}}}]

    runs = read([s.INSPECT_HEADER | {"samples": samples}]).summary().data()["runs"]

    assert sorted((run["score"], run["verdict"]) for run in runs) == [(0, "failed"), (1, "ok")]
