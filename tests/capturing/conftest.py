import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
from capturing.provider import Provider


@pytest.fixture
def provider(monkeypatch, tmp_path):
    """A model server that does as each test says. Programs find it under `URL`, and `chat` beside them."""
    monkeypatch.chdir(tmp_path)
    with Provider() as server:
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        monkeypatch.setenv("URL", server.url)
        monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parent))
        yield server


@pytest.fixture
def launch(provider):
    """launch("run -o a", source) runs `source` as agent.py under that command. Without a source, the last is run."""

    def run(flags, source=None, python=sys.executable, **options):
        if source is not None:
            Path("agent.py").write_text(textwrap.dedent(source))
        words = flags.split() if isinstance(flags, str) else flags
        command = ["runlane", *words, "--", python, "agent.py"]
        return subprocess.run(command, capture_output=True, text=True, timeout=60, **{"input": ""} | options)

    return run
