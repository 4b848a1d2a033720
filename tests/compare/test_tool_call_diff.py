import subprocess
import sys

import pytest

from tool_call_diff import diff_runs, parse_file, parse_lines, render_diff


@pytest.fixture
def runs(write_run):
    old = write_run("a.jsonl", {"tool": "search", "args": {"q": "a"}, "usd": 0.3}, "x", "y", "z", "summarize")
    new = write_run("b.jsonl", {"tool": "search", "args": {"q": "b"}, "usd": 0.1}, "y", "z", "x", "check", "write")
    return old, new


def test_the_result_has_the_fields_of_the_original(runs):
    found = diff_runs(*runs)

    assert (found.cost_delta_usd, found.steps_delta, found.latency_delta_ms) == (-0.2, 1, 100)
    assert [call.tool for call in found.added_calls + found.removed_calls] == ["check", "write", "summarize"]
    assert [(old.args, new.args) for old, new in found.changed_args] == [({"q": "a"}, {"q": "b"})]
    assert [old.tool for old, _ in found.reordered] == ["x"]
    assert not (found.tool_sequence_match or found.is_empty())
    assert "cost" in render_diff(found) and "cost" not in found.render(show_summary=False)


def test_parsed_calls_compare_like_their_files(runs):
    found = diff_runs(parse_file(runs[0]), parse_lines(runs[0].read_text().splitlines()))

    assert found.is_empty() and found.tool_sequence_match


def test_the_command_fails_on_a_change_only_when_asked(runs):
    def status(*argv):
        return subprocess.run(list(map(str, argv)), capture_output=True).returncode

    assert status(sys.executable, "-m", "tool_call_diff", *runs, "--no-summary", "--session-key", "") == 0
    assert status("tool-call-diff", *runs, "--exit-on-change") == 1
    assert status("tool-call-diff", runs[0], runs[0], "--exit-on-change") == 0
    assert status("tool-call-diff", runs[0], "missing.jsonl") == 2
