"""What is hard to stage in the real Hermes, with its hooks called directly."""

import json
from types import SimpleNamespace

import pytest

import runlane
from runlane.integrations.hermes.hooks import HOOKS, Hooks
from runlane.integrations.hermes.settings import Settings

USAGE = {"input_tokens": 1_000_000, "output_tokens": 0}


@pytest.fixture
def plugin(tmp_path):
    """plugin(**settings) gives a function that fires a hook, by default for the first turn of the session `s`."""

    def start(**settings):
        hooks = Hooks(Settings.read(settings), lambda: tmp_path)

        def fire(name, **told):
            return hooks.callback(name)(**{"session_id": "s", "turn_id": "t1", "model": "own", **told})

        return fire

    return start


def use_tool(fire, tool="terminal", result="{}", **args):
    """Gives the refusal, if there is one."""
    call = {"tool_name": tool, "tool_call_id": "0", "args": args}
    block = fire("pre_tool_call", **call)
    fire("post_tool_call", **call, result=result, status="blocked" if block else "ok")
    return block and block["message"]


def ask_model(fire):
    fire("pre_api_request")
    fire("post_api_request", usage=USAGE, assistant_message=SimpleNamespace(content="hi"))


def test_a_budget_counts_estimates_without_logging_them_as_costs(plugin, tmp_path):
    fire = plugin(max_usd=1.5, prices={"own": {"input": 1, "output": 1}})

    ask_model(fire)
    assert use_tool(fire) is None
    ask_model(fire)
    assert "past the budget of 1.5 USD" in use_tool(fire)

    fire("on_session_end", completed=True)
    total = runlane.load(tmp_path / "runlane").stats().total
    assert (total.denied, total.errors, total.cost_usd) == (1, 1, 0)


def test_a_model_with_no_price_cannot_slip_past_a_budget(plugin):
    fire = plugin(max_usd=100)

    ask_model(fire)

    assert "own has no price" in use_tool(fire)


def test_limits_start_afresh_with_each_message(plugin):
    fire = plugin(max_calls=1)
    assert use_tool(fire) is None and use_tool(fire)

    fire("on_session_end", completed=True)

    assert use_tool(fire) is None


def test_only_allowed_hosts_are_fetched(plugin):
    fire = plugin(allowed_hosts=["docs.test"])

    assert use_tool(fire, "web_extract", urls=["https://docs.test/a"]) is None
    assert use_tool(fire, "vision_analyze", image_url="cat.png") is None
    assert "other.test" in use_tool(fire, "web_extract", urls=["https://docs.test/a", {"url": "https://other.test"}])
    assert "other.test" in use_tool(fire, "browser_navigate", url="https://other.test")


@pytest.mark.parametrize("settings", [{"max_calls": "many"}, {"max_call": 3}, {"max_usd": -1}, {"prices": {"m": 1}}])
def test_a_limit_that_cannot_be_read_refuses_tools_and_says_where(plugin, settings):
    assert "fix plugins.entries.runlane in config.yaml" in use_tool(plugin(**settings))


def test_a_folder_that_cannot_be_written_stops_neither_hermes_nor_the_limits(plugin, tmp_path, caplog):
    (tmp_path / "taken").touch()
    fire = plugin(dir="taken", max_calls=1)

    assert use_tool(fire) is None and use_tool(fire)
    assert "records nothing" in caplog.text


def test_observers_return_nothing_whatever_they_are_told(plugin):
    fire = plugin()

    assert [fire(name, tool_name="t") for name in HOOKS] == [None] * len(HOOKS)


def test_parallel_calls_with_one_id_get_their_own_results(plugin, tmp_path):
    fire, call = plugin(), {"tool_name": "read_file", "tool_call_id": "0"}
    for path in "ab":
        fire("pre_tool_call", **call, args={"path": path})
    for path in "ba":
        fire("post_tool_call", **call, args={"path": path}, result=json.dumps({"path": path}))

    assert [event.args == event.output for event in runlane.load(tmp_path / "runlane", tool="*")] == [True, True]


def test_a_turn_that_reported_no_end_is_closed_by_the_next(plugin, tmp_path):
    fire = plugin()
    fire("pre_api_request")

    fire("pre_llm_call", turn_id="t2", user_message="again")
    fire("on_session_end", turn_id="t2", completed=True)

    rows = [(event.kind, event.status) for event in runlane.load(tmp_path / "runlane")]
    assert rows == [("model_call", "cancelled"), ("span", "error"), ("message", "ok")]


@pytest.mark.parametrize(("told", "status"), [("completed", "ok"), ("interrupted", "cancelled"), ("timeout", "error")])
def test_a_background_subagent_outlives_its_parents_turn(plugin, tmp_path, told, status):
    fire, call = plugin(), {"tool_name": "delegate_task", "tool_call_id": "1", "args": {"goal": "dig"}}
    fire("pre_tool_call", **call)
    fire("subagent_start", parent_turn_id="t1", child_session_id="kid1", child_goal="dig")
    fire("post_tool_call", **call, result="{}")
    fire("on_session_end", completed=True)
    assert [event.lane for event in runlane.load(tmp_path / "runlane", status="running")] == ["dig-kid1"]

    fire("subagent_stop", child_session_id="kid1", child_status=told)

    spawner, subagent = runlane.load(tmp_path / "runlane")
    assert (subagent.parent, subagent.status) == (spawner.id, status)


def test_a_subagent_that_ends_on_an_api_error_has_failed(plugin, tmp_path):
    fire, child = plugin(), {"session_id": "kid1", "turn_id": "t2"}
    fire("subagent_start", parent_turn_id="t1", child_session_id="kid1")
    fire("pre_api_request", **child)
    fire("api_request_error", **child, error={"type": "BadRequest", "message": "no"})

    fire("subagent_stop", child_session_id="kid1", child_status="completed")

    assert [event.error for event in runlane.load(tmp_path / "runlane", lane="*kid1")] == ["BadRequest: no"] * 2


@pytest.mark.parametrize(("reason", "status"), [(None, "cancelled"), ("keyboard_interrupt", "interrupted")])
def test_stopping_hermes_is_told_apart_from_cancelling_a_turn(plugin, tmp_path, reason, status):
    fire = plugin()
    fire("pre_llm_call")

    fire("on_session_end", completed=False, interrupted=True, reason=reason)

    assert [event.status for event in runlane.load(tmp_path / "runlane")] == ["ok", status]


def test_a_session_id_cannot_choose_the_folder(plugin, tmp_path):
    plugin()("pre_llm_call", session_id="../out")

    assert [path.parent for path in tmp_path.rglob("*.jsonl")] == [tmp_path / "runlane" / "___out"]
