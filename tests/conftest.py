import json
import os
import runpy
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

ROOT = Path(__file__).parent.parent

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

# A shell starts a background job with SIGINT ignored. Every process that a test starts would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

if method := os.environ.get("RUNLANE_TEST_START_METHOD"):
    import multiprocessing

    multiprocessing.set_start_method(method)


@pytest.fixture(autouse=True)
def own_environment(monkeypatch, tmp_path_factory):
    monkeypatch.setenv("RUNLANE_CACHE_DIR", str(tmp_path_factory.getbasetemp() / "cache"))
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    for name in ("COLUMNS", "NO_COLOR", "TRACEPARENT"):
        monkeypatch.delenv(name, raising=False)
    if sys.platform == "win32":
        # Workers take seconds to start there, and one test may scan thousands of times. A command that a test starts
        # still has them.
        monkeypatch.setattr("runlane.engine.scan.pool.cores", lambda: 1)


@pytest.fixture(scope="session")
def shared():
    """Real logs from other tools, which are not part of this repository."""
    folder = ROOT.parent / "shared"
    if not (folder / "logs").is_dir():
        pytest.skip("the outside sample logs (../shared) are not here")
    return folder


@pytest.fixture
def write_log(tmp_path):
    """write_log("w1.jsonl", rows) gives its path. A row is a dict, or else a line as text or bytes."""

    def write(name, rows):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        lines = (json.dumps(row) if isinstance(row, dict) else row for row in rows)
        path.write_bytes(b"".join((line if isinstance(line, bytes) else line.encode()) + b"\n" for line in lines))
        return path

    return write


@pytest.fixture(scope="session")
def links(tmp_path_factory):
    """Skips a test where symbolic links cannot be made: on Windows without the privilege, and under Wine."""
    link = tmp_path_factory.mktemp("links") / "link"
    with suppress(OSError):
        link.symlink_to(link.parent)
    if not link.is_symlink():
        pytest.skip("symbolic links cannot be made here")


class ScriptedModel:
    """The server of tests/agents, and ways to reach it. `truth()` is what it has billed."""

    def __init__(self):
        self._module = runpy.run_path(str(ROOT / "tests/agents/model_server.py"))
        self.server = self._module["start"]()
        self.truth = self.server.truth

    def openai(self, scenario="ok"):
        url = self.server.url(scenario) + "/v1"
        return pytest.importorskip("openai").OpenAI(api_key="dummy-key", base_url=url, max_retries=0)

    def anthropic(self, scenario="ok"):
        url = self.server.url(scenario)
        return pytest.importorskip("anthropic").Anthropic(api_key="dummy-key", base_url=url, max_retries=0)

    def run(self, scenario, program, *args, under=(), **variables):
        """Run a program of tests/agents against the server, as the last words of the command `under`."""
        environment = self._module["environment"](self.server, scenario) | variables
        command = [*under, sys.executable, ROOT / "tests/agents" / program, *args]
        return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120)


@pytest.fixture
def scripted_model(monkeypatch):
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    model = ScriptedModel()
    yield model
    model.server.shutdown()
    model.server.server_close()


class Finished(subprocess.CompletedProcess):
    @property
    def json(self):
        return json.loads(self.stdout)

    @property
    def rows(self):
        return [json.loads(line) for line in self.stdout.split("\n") if line]


@pytest.fixture
def cli(capfd, monkeypatch, tmp_path):
    """Runs the command in this process, from tmp_path: cli("stats", path, "--json").json."""
    from runlane.cli.main import guarded, main

    monkeypatch.chdir(tmp_path)

    def run(*argv):
        capfd.readouterr()
        status = guarded(main, list(map(str, argv)))
        return Finished(argv, status, *capfd.readouterr())

    return run


@pytest.fixture
def as_if_large(monkeypatch):
    """as_if_large(block_bytes) makes a small input take the path of a large one: many blocks, workers, numpy."""

    def shrink(block_bytes=256):
        monkeypatch.setattr("runlane.engine.scan.blocks.BLOCK_BYTES", block_bytes)
        monkeypatch.setattr("runlane.engine.scan.blocks.LARGE_BYTES", 1)

    return shrink
