"""A call that the user refused is denied, and any other failure stays an error."""

import pytest
from formats.samples import claude_reply, claude_result, codex, codex_item, tool_use


@pytest.mark.parametrize(
    ("said", "status"),
    [
        ("The user doesn't want to proceed with this tool use. The tool use was rejected.", "denied"),
        ("Claude requested permissions to write to /a.txt, but you haven't granted it yet.", "denied"),
        ("Exit code 1\ngrep: The user doesn't want to proceed with this tool use", "error"),
        ("cat: /etc/shadow: Permission denied", "error"),
    ],
)
def test_claude_code(read, said, status):
    trace = read([claude_reply(0, "m", tool_use("c")), claude_result(1, "c", said, is_error=True)])

    [call] = trace.filter(kind="tool_call")
    assert (call.status, call.error) == (status, said)


@pytest.mark.parametrize(("said", "status"), [("exec command rejected by user", "denied"), ("Script failed", "error")])
def test_codex(read, said, status):
    trace = read(
        [
            codex(0, "session_meta", id="s", cwd="/w"),
            codex_item(1, "function_call", name="shell", arguments="{}", call_id="c"),
            codex_item(2, "function_call_output", call_id="c", output=said),
        ]
    )

    assert [call.status for call in trace.filter(kind="tool_call")] == [status]
