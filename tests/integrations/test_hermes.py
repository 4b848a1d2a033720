"""The plugin inside the real Hermes Agent, with only the model scripted."""

import json
import os
import sqlite3
import subprocess
import threading
import time
from contextlib import closing
from pathlib import Path

import pytest
from integrations.scripted_model import ScriptedModel

import runlane

ENVIRONMENT = os.environ.get("RUNLANE_TEST_HERMES")
pytestmark = pytest.mark.skipif(not ENVIRONMENT, reason="needs Hermes Agent: set RUNLANE_TEST_HERMES=$(.ci/hermes)")

OFFLINE = {
    "security": {"tirith_enabled": False, "allow_lazy_installs": False},
    "model_catalog": {"enabled": False},
    "auxiliary": {"title_generation": {"enabled": False}},
    "curator": {"enabled": False},
    "lsp": {"enabled": False},
    "agent": {"environment_probe": False},
}
TOKENS = ("input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens")


class Hermes:
    def __init__(self, folder, model):
        self.folder, self.home, self.model = folder, folder / "home", model
        self.logs = self.home / "runlane"
        self.home.mkdir()
        (self.home / ".update_check").write_text(json.dumps({"ts": time.time(), "behind": 0, "ver": "0.19.0"}))
        self.configure()

    def configure(self, enabled=("runlane",), **settings):
        model = {"provider": "custom", "default": "scripted", "base_url": self.model.url, "api_key": "none"}
        plugins = {"enabled": enabled, "entries": {"runlane": settings}}
        config = {"model": model | {"context_length": 131072}, "plugins": plugins, **OFFLINE}
        (self.home / "config.yaml").write_text(json.dumps(config))

    def start(self, *arguments):
        environment = {"PATH": "/usr/bin:/bin", "HOME": str(self.folder), "HERMES_HOME": str(self.home)}
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        command = [Path(ENVIRONMENT, "bin/hermes"), *arguments]
        return subprocess.Popen(command, cwd=self.folder, env=environment, **pipes)

    def run(self, *arguments):
        with self.start(*arguments) as process:
            try:
                return process.communicate(timeout=120)[0]
            finally:
                process.kill()


def ask(prompt):
    return "-z", prompt, "-t", "terminal,file,delegation,code_execution"


def shell(command):
    return [("terminal", {"command": command})]


@pytest.fixture
def hermes(tmp_path):
    with ScriptedModel() as model:
        yield Hermes(tmp_path, model)
        model.shutdown()
    assert "Hook '" not in "".join(path.read_text() for path in tmp_path.glob("home/logs/*.log"))


def test_a_run_with_subagents_is_recorded_as_state_db_has_it(hermes):
    hermes.model.scripts = {
        "lead": [
            shell("echo DB_PASSWORD=hunter2x"),
            shell("echo broken; exit 3"),
            [("no_such_tool", {})],
            [("delegate_task", {"tasks": [{"goal": "count apples"}, {"goal": "count pears"}]})],
            "all done",
        ],
        "count apples": [shell("echo 3"), "three"],
        "count pears": ["none"],
    }
    hermes.configure(enabled=())
    hermes.run("plugins", "enable", "runlane")

    assert "all done" in hermes.run(*ask("lead"))

    trace = runlane.load(hermes.logs)
    [root] = trace.tree().roots
    calls = [node for node in root.children if node.event.tool]
    assert [(node.event.tool, node.event.status) for node in calls] == [
        *(("terminal", "ok"), ("terminal", "error"), ("no_such_tool", "error"), ("delegate_task", "ok"))
    ]
    assert calls[1].event.error == "exit code 3: broken"
    subagents = {node.event.lane[:-5]: [event.kind for event in node.events()] for node in calls[3].children}
    assert subagents == {
        "count-apples": ["span", "message", "model_call", "tool_call", "model_call"],
        "count-pears": ["span", "message", "model_call"],
    }
    assert {event.status for event in trace} == {"ok", "error"}
    assert not any(b"hunter2x" in event.raw for event in trace)

    with closing(sqlite3.connect(hermes.home / "state.db")) as database:
        sessions = database.execute(f"select id, api_call_count, tool_call_count, {', '.join(TOKENS)} from sessions")
        stored = {session: figures for session, *figures in sessions}
    recorded = {}
    for session in {event.session for event in trace}:
        models, tools = (list(trace.filter(session=session, kind=kind)) for kind in ("model_call", "tool_call"))
        recorded[session] = [len(models), len(tools), *(sum(event[name] for event in models) for name in TOKENS)]
    assert recorded == stored and stored[root.session.id] == [5, 4, 3500, 100, 1500, 0]
    translated = runlane.load(hermes.home / "state.db")
    assert {(e.lane, e.tool, e.status) for e in translated} == {(e.lane, e.tool, e.status) for e in trace}
    both = runlane.load(hermes.logs, hermes.home / "state.db", quiet=True)
    assert both.stats().total == trace.stats().total


def test_a_limit_blocks_the_call_and_the_model_is_told_why(hermes):
    script = "from hermes_tools import terminal\nterminal('touch first')"
    hermes.model.scripts = {"lead": [[("execute_code", {"code": script})], shell("touch second"), "gave up"]}
    hermes.configure(max_calls=2)

    assert "gave up" in hermes.run(*ask("lead"))

    assert (hermes.folder / "first").exists() and not (hermes.folder / "second").exists()
    assert "the limit of 2 calls is reached" in hermes.model.tool_results[-1]
    outer, inner, refused = runlane.load(hermes.logs, tool="*").merged()
    assert (outer.tool, inner.parent) == ("execute_code", outer.id)
    assert (refused.status, refused.args) == ("denied", {"command": "touch second"})


def test_a_kill_leaves_the_open_steps_behind(hermes):
    asked, killed = threading.Event(), threading.Event()

    def hang():
        asked.set()
        killed.wait(60)
        return "too late"

    hermes.model.scripts = {"lead": [[("delegate_task", {"goal": "think hard"})]], "think hard": [hang]}
    hermes.model.handle_error = lambda *_: None

    def unfinished():
        return [(event.name, event.status) for event in runlane.load(hermes.logs).merged() if event.status != "ok"]

    with hermes.start(*ask("lead")) as process:
        try:
            assert asked.wait(120)
            before = unfinished()
        finally:
            process.kill()
    killed.set()

    assert before == [(name, "running") for name in ("delegate_task", "subagent", "scripted")]
    assert unfinished() == [(name, "interrupted") for name, _ in before]


def test_a_fatal_api_error_is_a_failure_and_not_a_crash(hermes, cli):
    hermes.model.scripts = {"lead": [400]}

    hermes.run(*ask("lead"))

    message, call = runlane.load(hermes.logs).merged()
    assert message.text == "lead" and call.status == "error" and "scripted refusal" in call.error
    assert cli("summary", hermes.logs, "--json").json["verdict"] == "failed"
