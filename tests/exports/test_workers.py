"""What several workers write, a stretch of rows each, is what one process writes at once."""

import pytest

SECRET = "sk-" + "Zq8vN3xT7mK2pL9w" * 3


@pytest.mark.parametrize(
    "command", ["tree", "tree --all --show-args", "snapshot", "export --to otlp", "export --to perfetto"]
)
def test_the_output_and_the_count_of_secrets_are_the_same(cli, run, write_log, as_if_large, command):
    # Equal rows and repeated ids, which must get span ids of their own whichever worker meets them.
    row = {"ts": 1779638602, "kind": "tool_ok", "tool": "ping"}
    write_log("run/again.jsonl", [row] * 12 + [row | {"id": "00000000000000aa", "args": {"api_key": SECRET}}] * 3)
    at_once = cli(*command.split(), run, "--no-cache")

    as_if_large()
    spread = cli(*command.split(), run, "--no-cache")

    assert "ping" in at_once.stdout
    assert (spread.returncode, spread.stdout, spread.stderr) == (0, at_once.stdout, at_once.stderr)
