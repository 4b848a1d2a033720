import json
import subprocess
import sys
import textwrap

import pytest

from runlane import StepLogger


def refuse(constant):
    raise AssertionError(f"{constant} is not JSON")


@pytest.fixture(autouse=True)
def no_inherited_parent(monkeypatch):
    monkeypatch.delenv("TRACEPARENT", raising=False)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run.jsonl"


@pytest.fixture
def log(path):
    with StepLogger(path) as log:
        yield log


@pytest.fixture
def attempt(path):
    """Opens the log again, as the next attempt at a job does."""
    return lambda resume=True: StepLogger(path, resume=resume)


@pytest.fixture
def rows(path):
    """The log's steps and events, as a strict parser reads them, without the writers' marks."""

    def read(file=path):
        found = [json.loads(line, parse_constant=refuse) for line in file.read_bytes().splitlines()]
        return [row for row in found if not row.pop("_log", {}).get("alone")]

    return read


@pytest.fixture
def parents(rows):
    """Each step's name, and its parent's."""

    def pairs():
        names = {row["span_id"]: row.get("name") for row in rows()}
        return sorted(
            (row.get("name") or row["kind"], names[row["parent_span_id"]] if "parent_span_id" in row else "")
            for row in rows()
        )

    return pairs


@pytest.fixture
def run(path):
    """Runs a script in a new process, with `path` and `die()` defined."""

    def run(source, *args, code=0):
        prelude = f"import os, sys, time, runlane\npath = {str(path)!r}\ndie = lambda: os.kill(os.getpid(), 9)\n"
        command = [sys.executable, "-c", prelude + textwrap.dedent(source), *map(str, args)]
        done = subprocess.run(command, capture_output=True, text=True, timeout=40)
        # On Windows, a kill makes its signal's number the exit status.
        assert done.returncode == (abs(code) if sys.platform == "win32" else code), done.stderr
        return done

    return run
