"""What Windows or macOS does in its own way. These tests hold on every system."""

import json
import logging.handlers
import os
import subprocess
import sys
import time

import pytest

import runlane
from runlane.engine.scan.pool import cores

ROW = {"ts": 1, "kind": "tool_ok", "tool": "search"}


def test_a_log_can_be_rotated_while_it_is_watched(tmp_path):
    handler = logging.handlers.RotatingFileHandler(tmp_path / "a.jsonl", backupCount=2)
    handler.emit(logging.makeLogRecord({"msg": json.dumps(ROW)}))
    summaries = runlane.load(tmp_path).watch()
    assert next(summaries).run.totals.events == 1

    handler.doRollover()
    handler.emit(logging.makeLogRecord({"msg": json.dumps(ROW | {"tool": "fetch"})}))
    handler.close()

    assert sum(run.totals.events for run in next(summaries).diagnosis.runs) == 2


def test_a_log_can_be_renamed_while_it_is_written(tmp_path):
    with runlane.StepLogger(tmp_path / "aé東.jsonl") as log:
        log.event("tool_ok", tool="search")
        os.rename(tmp_path / "aé東.jsonl", tmp_path / "b.jsonl")

    assert [event.tool for event in runlane.load(tmp_path / "b.jsonl")] == ["search"]


def test_a_file_url_is_the_file(write_log):
    assert runlane.load(write_log("a.jsonl", [ROW]).as_uri()).stats().total.events == 1


def test_a_result_can_be_thrown_away(write_log):
    done = subprocess.run(["runlane", write_log("a.jsonl", [ROW])], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)

    assert (done.returncode, done.stderr) == (0, b"")


def test_a_suggested_command_runs_in_this_systems_shell_and_does_nothing_else(write_log, cli, tmp_path):
    hostile = 'x" & echo %PATH% $HOME > made & "'
    write_log("my runs/a.jsonl", [ROW | {"session_id": hostile, "ts": 99}, ROW | {"session_id": "b", "tool": "other"}])
    [suggested] = [line for line in cli("my runs").stdout.splitlines() if "runlane tree" in line]

    done = subprocess.run(suggested, shell=True, capture_output=True, text=True)

    assert ("search" in done.stdout, "other" in done.stdout, os.listdir(tmp_path)) == (True, False, ["my runs"])


@pytest.mark.skipif(cores() == 1, reason="one core needs no workers")
def test_workers_end_with_a_killed_parent(tmp_path):
    (tmp_path / "job.py").write_text(
        "import os, time\n"
        "def beat(number):\n"
        "    for _ in range(1200):\n"
        "        with open('beats', 'a') as file: file.write('.')\n"
        "        time.sleep(0.05)\n"
    )
    start = "import job; from runlane.engine.scan.pool import run_tasks; list(run_tasks(job.beat, [1, 2], True, None))"
    beats = tmp_path / "beats"
    with subprocess.Popen([sys.executable, "-c", start], cwd=tmp_path, stderr=subprocess.DEVNULL) as parent:
        while not beats.exists():
            assert parent.poll() is None
            time.sleep(0.05)
        parent.kill()

    sizes = [-1, beats.stat().st_size]
    while sizes[-1] != sizes[-2] and len(sizes) < 30:
        time.sleep(0.5)
        sizes.append(beats.stat().st_size)
    assert sizes[-1] == sizes[-2]


def test_no_row_is_lost_where_a_share_of_macos_refuses_a_full_sync(tmp_path, monkeypatch):
    fcntl = pytest.importorskip("fcntl")
    monkeypatch.setattr(fcntl, "F_FULLFSYNC", -1, raising=False)  # which every system refuses

    with runlane.StepLogger(tmp_path / "a.jsonl", fsync=True) as log, monkeypatch.context() as patch:
        patch.setattr(sys, "platform", "darwin")
        for _ in range(3):
            log.event("tool_ok", tool="search")

    assert (log.lost_rows, runlane.load(tmp_path).stats().total.events) == (0, 3)
