"""Runs recorded with the real SDKs, against the scripted model."""

import contextlib
import json
import runpy
from pathlib import Path
from types import SimpleNamespace

import pytest

import runlane

tools = SimpleNamespace(**runpy.run_path(str(Path(__file__).parents[1] / "agents/tools.py")))


def with_openai(model, scenario):
    client = model.openai(scenario)

    def chat(messages):
        return client.chat.completions.create(model=tools.GPT, tools=tools.FOR_OPENAI, messages=messages)

    def answer(reply, run):
        message = reply.choices[0].message
        results = [
            (call.id, run(call.function.name, json.loads(call.function.arguments))) for call in message.tool_calls or ()
        ]
        return results and [message, *({"role": "tool", "tool_call_id": id, "content": text} for id, text in results)]

    return client, chat, answer


def with_anthropic(model, scenario):
    client = model.anthropic(scenario)

    def chat(messages):
        return client.messages.create(model=tools.CLAUDE, tools=tools.FOR_ANTHROPIC, max_tokens=200, messages=messages)

    def answer(reply, run):
        calls = [block for block in reply.content if block.type == "tool_use"]
        results = [
            {"type": "tool_result", "tool_use_id": call.id, "content": run(call.name, call.input)} for call in calls
        ]
        return results and [{"role": "assistant", "content": reply.content}, {"role": "user", "content": results}]

    return client, chat, answer


def record(path, sdk, model, scenario, turns=15):
    client, chat, answer = sdk(model, scenario)
    with client, contextlib.suppress(Exception), runlane.StepLogger(path) as log, log.step("agent"):
        chat = log.step("chat")(chat)
        steps = {name: log.step(name)(tool) for name, tool in tools.BY_NAME.items()}
        messages = [{"role": "user", "content": tools.TASK}]
        for _ in range(turns):
            if not (more := answer(chat(messages), lambda name, args: json.dumps(steps[name](**args)))):
                break
            messages += more
    return runlane.load(path)


#: Each warning's kind, its step, and which of the steps with that name it is.
EXPECTED = {
    "ok": [],
    "cache": [],
    "long": [],
    "cut": [("cut", "chat", 2)],
    "badjson": [("cut", "chat", 2), ("bad_call", "chat", 2)],
    "cachemiss": [("cache_miss", "chat", 5)],
    "overflow": [("context", "chat", 7)],
    "loop": [("loop", "search", 1)],
    "sameloop": [("loop", "search", 1)],
}


def named(trace):
    events = list(trace)
    for warning in trace.summary().run.warnings:
        yield (
            warning.kind,
            warning.name,
            [each.line for each in events if each.name == warning.name].index(warning.line) + 1,
        )


@pytest.mark.parametrize("sdk", [with_openai, with_anthropic])
@pytest.mark.parametrize("scenario", EXPECTED)
def test_each_trouble_is_named_at_its_step(tmp_path, scripted_model, sdk, scenario):
    trace = record(tmp_path / "run.jsonl", sdk, scripted_model, scenario, 40 if scenario == "long" else 15)

    assert list(named(trace)) == EXPECTED[scenario]
    [thread] = trace.chat().data()["threads"]
    assert sum("call" in each for each in thread["messages"]) == sum(event.name == "chat" for event in trace)


@pytest.mark.parametrize("sdk", [with_openai, with_anthropic])
def test_a_tools_error_text_is_named(tmp_path, scripted_model, sdk, monkeypatch):
    monkeypatch.setenv("TOOL_FAULT", "text")

    assert list(named(record(tmp_path / "run.jsonl", sdk, scripted_model, "ok"))) == [("suspect_result", "refund", 1)]


@pytest.mark.parametrize("sdk", [with_openai, with_anthropic])
def test_an_overflow_says_how_the_context_grew(tmp_path, scripted_model, sdk):
    [warning] = record(tmp_path / "run.jsonl", sdk, scripted_model, "overflow").summary().run.warnings

    assert "55,000 tokens, +9,000 a turn" in warning.detail
    assert "results of search" in warning.detail


@pytest.mark.parametrize(
    ("program", "scenario", "calls"),
    [("langgraph_team.py", "team", [3, 2, 2]), ("agents_handoff.py", "team", [4]), ("pydantic_agent.py", "ok", [3])],
)
def test_a_frameworks_spans_make_threads_and_no_warning(tmp_path, scripted_model, program, scenario, calls):
    pytest.importorskip(
        {"langgraph_team.py": "langchain", "agents_handoff.py": "agents.run"}.get(program, "pydantic_ai")
    )
    assert scripted_model.run(scenario, "traced.py", tmp_path / "run.jsonl", program).returncode == 0
    trace = runlane.load(tmp_path / "run.jsonl")

    [thread] = trace.chat().threads

    subagents = [each for entry in thread.entries for use in getattr(entry, "uses", ()) for each in use.subagents]
    assert [len(each.thread.calls) for each in (thread, *subagents)] == calls
    assert trace.summary().run.warnings == []
