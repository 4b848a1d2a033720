"""Real agent frameworks through the span processor, against the scripted model."""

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
