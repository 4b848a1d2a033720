"""Real agent frameworks through the span processor, against the scripted model."""

import re
from pathlib import Path

import pytest

import runlane

NEEDS = {
    "langgraph_team.py": "openinference.instrumentation.langchain",
    "agents_handoff.py": "openinference.instrumentation.openai_agents",
    "pydantic_agent.py": "pydantic_ai",
}


@pytest.fixture
def traced(scripted_model, tmp_path):
    def run(program, name="run", **variables):
        pytest.importorskip(NEEDS[program])
        path = tmp_path / f"{name}.jsonl"
        done = scripted_model.run("team", "traced.py", path, program, **variables)
        assert done.returncode == (-9 if variables.get("TOOL_FAULT") == "kill" else 0), done.stderr
        return runlane.load(path, quiet=True)

    return run


def test_each_langgraph_agent_has_a_lane_with_its_cost(traced, scripted_model):
    stats = traced("langgraph_team.py").stats(by="lane")

    assert {group.key["lane"]: group.output_tokens for group in stats.groups} == {
        "supervisor": 600,
        "researcher": 400,
        "biller": 400,
    }
    assert stats.total.input_tokens == scripted_model.truth()["input"]


@pytest.mark.parametrize("program", NEEDS)
def test_a_killed_tool_has_its_arguments(traced, program):
    [refund] = traced(program, TOOL_FAULT="kill").filter(tool="refund")

    assert (refund.status, refund.args) == ("interrupted", {"order": 977})


@pytest.mark.parametrize("program", NEEDS)
def test_equal_runs_are_the_same_and_a_changed_word_of_the_system_prompt_is_one_change(traced, tmp_path, program):
    first, second = traced(program, "first"), traced(program, "second")
    changed = traced(program, "changed", PROMPT="You refund everything.")
    for trace, name in ((first, "a.snapshot"), (second, "b.snapshot")):
        trace.write_snapshot(tmp_path / name, outputs=True)

    assert runlane.diff(first, second, outputs=True).same
    assert (tmp_path / "a.snapshot").read_bytes() == (tmp_path / "b.snapshot").read_bytes()
    assert runlane.diff(tmp_path / "a.snapshot", second).same
    [change] = runlane.diff(first, changed).changes
    assert [(each.field, each.new) for each in change.fields] == [("args.system", "You refund everything.")]


def test_the_documented_exporter_for_openai_agents_gives_priced_calls_with_their_requests(scripted_model, tmp_path):
    pytest.importorskip("agents.tracing")
    root, log = Path(__file__).parents[2], tmp_path / "trace.jsonl"
    recipe = re.search(r"```python\n(import json\n\nfrom agents.*?)```", (root / "docs/formats.md").read_text(), re.S)[
        1
    ]
    program = tmp_path / "program.py"
    program.write_text(
        "import agents, sys\nagents.set_trace_processors([])\nagents.set_tracing_disabled(False)\n"
        + recipe.replace('"trace.jsonl"', repr(str(log)))
        + f"sys.path.insert(0, {str(root / 'tests/agents')!r})\nimport agents_handoff\n"
    )

    assert scripted_model.run("team", program).returncode == 0

    trace = runlane.load(log, quiet=True)
    assert (trace.stats().total.input_tokens, trace.stats().total.unpriced_calls) == (
        scripted_model.truth()["input"],
        0,
    )
    assert list(trace.filter(kind="model_call"))[-1].args["system"] == "You refund orders."
