import pytest


@pytest.fixture
def write_run(write_log):
    """write_run("old.jsonl", "plan", {"tool": "search", ...}) writes calls that follow one another."""

    def write(name, *calls, start=1000.0):
        rows = [{"tool": call} if isinstance(call, str) else call for call in calls]
        timed = [{"ts": start + at, "latency_ms": 100, "id": f"{start}-{at}", **row} for at, row in enumerate(rows)]
        return write_log(name, timed)

    return write


@pytest.fixture
def changes(cli):
    """What `diff --json` reports, as (op, tool), having checked that the exit status agrees."""

    def run(*argv):
        done = cli("diff", *argv, "--json")
        assert done.returncode == bool(done.json["changes"]), done.stderr
        return [(change["op"], change["tool"]) for change in done.json["changes"]]

    return run
