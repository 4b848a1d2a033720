"""Real files from each tool, against figures that an independent script worked out."""

import json
from pathlib import Path

import pytest

import runlane

LOGS = Path(__file__).parents[3] / "shared" / "logs"
if not LOGS.is_dir():
    pytest.skip("the real logs are not here", allow_module_level=True)
EXPECTED = {
    f"{folder}/{file}": figures
    for folder in ("corpus", "more")
    for file, figures in json.loads((LOGS / folder / "expected.json").read_text()).items()
}
# The script took this made-up file's results at their word, and the first of those repeats only its last response.
EXPECTED["more/claude-stream-json/session.jsonl"] |= {"input_tokens": 123 + 130 + 40, "output_tokens": 42 + 76 + 12}
FOLDER_FORMATS = {"claude-stream-json": "claude-stream", "copilot-cli": "copilot", "qwen-code": "qwen", "generic": None}
FAILED = ("more/claude-stream-json/session.jsonl", "more/codex-exec/all-formats.jsonl")
TOKENS = ("input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens")


@pytest.mark.parametrize("file", EXPECTED)
def test_a_real_file_gives_its_calls_failures_and_tokens(file):
    trace = runlane.load(LOGS / file, strict=True)

    total, tools = trace.stats().total, trace.filter(kind="tool_call").stats().total
    # The script counts each invocation, also one that the user refused.
    found = {"tool_calls": tools.calls + tools.denied, "failed_tool_calls": tools.errors} | {
        key: getattr(total, key) for key in TOKENS
    }

    expected = {key: value for key, value in EXPECTED[file].items() if key in found}
    assert {key: found[key] for key in expected} == expected
    assert not list(trace.filter(kind="other"))


@pytest.mark.parametrize("file", EXPECTED)
def test_a_real_file_is_taken_for_its_own_format(file):
    [log] = runlane.load(LOGS / file).summary().run.table.inputs.logs
    folder = Path(file).parent.name

    own = next((name for name in ("eliot", "loguru") if name in file), FOLDER_FORMATS.get(folder, folder))
    assert log.content.format == own


@pytest.mark.parametrize("file", [file for file in EXPECTED if file.startswith("more/")])
def test_a_real_stream_or_export_gets_its_verdict(file):
    assert runlane.load(LOGS / file).summary().data()["worst_verdict"] == ("failed" if file in FAILED else "ok")


def test_hermess_database_and_its_export_agree():
    database, export = (runlane.load(LOGS / "hermes" / name).stats().total for name in ("state.db", "export.jsonl"))

    assert database == export
    assert (database.calls, database.errors, database.input_tokens, database.cost_usd) == (41, 9, 26400, 0.0858)
