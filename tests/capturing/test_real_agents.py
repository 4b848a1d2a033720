"""The programs of tests/agents, unchanged, on the real SDKs and frameworks."""

import shutil
from importlib.util import find_spec
from pathlib import Path

import pytest
from capturing import chat
from capturing.logs import on_disk, rows, summary, totals

import runlane

KEYS = dict.fromkeys(("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GEMINI_API_KEY"), "Zq8vN3xT7mK2pL9wR4yB6cD1")
BOTH = ["search", "refund"]
#: Each program's package, scenario, tools and lanes beside the command's own.
PROGRAMS = {
    **{
        f"sdk_loop.py {sdk} {mode}": (sdk, "ok", BOTH, 1)
        for sdk in ("openai", "anthropic")
        for mode in ("sync", "async", "stream")
    },
    "responses_stream.py": ("openai", "ok", BOTH, 1),
    "gemini_agent.py stream": ("google.genai", "ok", BOTH, 1),
    "litellm_loop.py": ("litellm", "ok", BOTH, 1),
    "pydantic_agent.py": ("pydantic_ai", "ok", BOTH, 1),
    "agents_handoff.py": ("agents.run", "team", ["transfer_to_biller", *BOTH], 1),
    "langgraph_team.py": ("langchain_openai", "team", ["ask_researcher", "ask_biller", *BOTH], 3),
    "process_team.py": ("openai", "ok", BOTH * 3, 3),
}


@pytest.fixture
def start(scripted_model, monkeypatch, tmp_path):
    """start("ok", "run -o a", "sdk_loop.py"), which skips if the program's package is missing."""
    monkeypatch.chdir(tmp_path)

    def run(scenario, flags, program, package="openai", **variables):
        # Importing each of these here as well would double the time.
        if not find_spec(package.partition(".")[0]) or not find_spec(package):
            pytest.skip(f"{package} is not installed")
        under = ["runlane", *flags.split(), "--"]
        return scripted_model.run(scenario, *program.split(), under=under, **KEYS | variables)

    return run


@pytest.mark.parametrize("program", PROGRAMS)
def test_a_program_is_recorded_and_replayed(start, scripted_model, program):
    package, scenario, tools, lanes = PROGRAMS[program]

    recorded = start(scenario, "run -o a", program, package)

    billed, total, run = scripted_model.truth(), totals("a"), summary("a").run
    assert (recorded.returncode, run.verdict, run.findings, len(run.lanes)) == (0, "ok", [], 1 + lanes), recorded.stderr
    kinds = ("input", "output", "cache_read", "cache_write")
    assert [total[f"{kind}_tokens"] for kind in kinds] == [billed[kind] for kind in kinds]
    used = rows("a", "tool_call")
    assert sorted(tool["tool"] for tool in used) == sorted(tools)
    assert all(
        tool["args"] == {"order": 977} and "REFUNDED" in tool["output"] for tool in used if tool["tool"] == "refund"
    )
    assert KEYS["OPENAI_API_KEY"] not in on_disk("a")
    assert sum("continues" not in call["args"] for call in rows("a", "model_call")) == lanes

    replayed = start(scenario, "replay a -o b", program, **dict.fromkeys(KEYS, ""))

    assert (replayed.returncode, replayed.stdout) == (0, recorded.stdout), replayed.stderr
    assert scripted_model.truth() == billed
    assert runlane.diff("a", "b", outputs=True).same


def test_a_killed_worker_is_the_cause_and_one_request_finishes_the_job(start, scripted_model):
    start("ok", "run -o a", "process_team.py", KILL="2")
    shutil.copytree("a", "copy", ignore=shutil.ignore_patterns(".*"))

    cause = summary("copy").run.cause
    assert (cause.kind, cause.name, cause.args) == ("interrupted", "refund", {"order": 977})
    assert "customer 2" in Path(cause.file).read_text()
    before = scripted_model.truth()["requests"]
    finished = start("ok", "replay copy --live -o b", "process_team.py")
    assert (finished.stdout.count("refunded"), scripted_model.truth()["requests"] - before) == (3, 1)


def test_a_storm_shows_its_refused_attempts_and_their_time(start):
    done = start("storm", "run -o a", "sdk_loop.py")

    refused = [call["duration_ms"] for call in rows("a", "model_call") if "429" in call.get("error", "")]
    assert (len(refused), min(refused) >= 250, "gpt-4o x12 (" in done.stderr) == (12, True, True)


@pytest.mark.parametrize("sdk", ["openai", "anthropic"])
def test_an_sdk_does_not_retry_what_the_budget_refuses(start, scripted_model, sdk):
    done = start("loop", "run -o a --max-usd 0.05", f"sdk_loop.py {sdk}", sdk)

    assert (done.returncode, len(rows("a", "budget_denied"))) == (1, 1)
    assert 2 <= scripted_model.truth()["requests"] <= 3
    assert "the budget of 0.05 USD is spent" in summary("a").run.cause.error


@pytest.mark.parametrize(
    ("scenario", "kinds"),
    [("cut", {"cut"}), ("cachemiss", {"cache_miss"}), ("cache", set()), ("loop", {"loop"}), ("overflow", {"context"})],
)
def test_the_warnings_see_a_captured_run(scripted_model, tmp_path, scenario, kinds):
    url = scripted_model.server.url(scenario) + "/v1/chat/completions"
    messages = [{"role": "user", "content": "Refund order 977."}]
    with runlane.capture(tmp_path / "a"), chat.client() as http:
        for turn in range(13):
            said = http.post(url, json=chat.body(messages)).json().get("choices", [{}])[0].get("message", {})
            if not said.get("tool_calls"):
                break
            result = "Nothing yet." if scenario == "loop" else " ".join([chr(97 + turn) * 5] * 40)
            messages += [said, {"role": "tool", "tool_call_id": said["tool_calls"][0]["id"], "content": result}]

    assert {warning.kind for warning in summary(tmp_path / "a").run.warnings} == kinds
