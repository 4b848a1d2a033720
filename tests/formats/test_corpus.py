"""Real files from each tool, against figures that an independent script worked out."""

import json
from pathlib import Path

import pytest

import runlane

LOGS = Path(__file__).parents[3] / "shared" / "logs"
if not LOGS.is_dir():
    pytest.skip("the real logs are not here", allow_module_level=True)
EXPECTED = json.loads((LOGS / "corpus" / "expected.json").read_text())
TOKENS = ("input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens")


@pytest.mark.parametrize("file", EXPECTED)
def test_a_real_file_gives_its_calls_failures_and_tokens(file):
    trace = runlane.load(LOGS / "corpus" / file, strict=True)

    total, tools = trace.stats().total, trace.filter(kind="tool_call").stats().total
    found = {"tool_calls": tools.calls, "failed_tool_calls": tools.errors} | {
        key: getattr(total, key) for key in TOKENS
    }

    expected = {key: value for key, value in EXPECTED[file].items() if key in found}
    assert {key: found[key] for key in expected} == expected
    assert not list(trace.filter(kind="other"))


def test_hermess_database_and_its_export_agree():
    database, export = (runlane.load(LOGS / "hermes" / name).stats().total for name in ("state.db", "export.jsonl"))

    assert database == export
    assert (database.calls, database.errors, database.input_tokens, database.cost_usd) == (41, 9, 26400, 0.0858)
