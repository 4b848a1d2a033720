"""Reading logs while they are written."""

import json
import os
import queue
import shutil
import signal
import subprocess
import sys
import threading

import pytest

import runlane
from runlane.engine import scan

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="renames open files and sends POSIX signals")


def append(path, *numbers, mode="a"):
    with open(path, mode) as log:
        log.writelines(f'{{"ts":{n},"n":{n}}}\n' for n in numbers)


@pytest.fixture
def follow(tmp_path):
    """follow("merge", ".") starts the command, and gives a function that waits for its next rows."""
    started = []

    def start(*argv):
        process = subprocess.Popen(["runlane", *argv], cwd=tmp_path, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        lines = queue.Queue()
        reader = threading.Thread(target=lambda: [lines.put(line) for line in process.stdout])
        reader.start()
        started.append((process, reader, lines))
        return lambda count: [json.loads(lines.get(timeout=30)) for _ in range(count)]

    yield start
    for process, reader, lines in started:
        process.send_signal(signal.SIGINT)
        with process:
            reader.join()
            assert (process.wait(30), process.stderr.read(), list(lines.queue)) == (130, b"", [])


def numbers(rows):
    return [row["n"] for row in rows]


@pytest.mark.parametrize("argv", [("filter", "a.jsonl"), ("merge", ".")], ids=" ".join)
def test_each_row_shows_once_and_whole_through_truncation_and_rotation(tmp_path, follow, argv):
    log = tmp_path / "a.jsonl"
    append(log, 1, 2)
    rows = follow(*argv, "--follow")
    assert numbers(rows(2)) == [1, 2]

    append(log, 3, 4, mode="w")  # the same size as before
    assert numbers(rows(2)) == [3, 4]

    append(log, 5)
    log.rename(tmp_path / "a.jsonl.1")
    assert numbers(rows(1)) == [5]
    log.write_text('{"ts":6,"n":6}\n{"ts":7,')
    assert numbers(rows(1)) == [6]
    with open(log, "a") as file:
        file.write('"n":7}\n')
    assert rows(1) == [{"ts": 7, "n": 7} | ({"lane": "a"} if argv[0] == "merge" else {})]

    shutil.copy(log, tmp_path / "a.jsonl.2")
    append(log, 8, mode="w")
    assert numbers(rows(1)) == [8]


def test_what_is_there_is_merged_and_new_files_join(tmp_path, follow):
    append(tmp_path / "a.jsonl", 1, 3, 50)
    append(tmp_path / "b.jsonl", 2)
    (tmp_path / "empty.jsonl").touch()
    rows = follow("merge", ".", "-f", "--where", "n < 10")
    assert numbers(rows(3)) == [1, 2, 3]

    (tmp_path / "deep").mkdir()
    append(tmp_path / "deep" / "c.jsonl", 60, 4)
    assert rows(1) == [{"lane": "c", "ts": 4, "n": 4}]
    append(tmp_path / "empty.jsonl", 5)
    assert rows(1) == [{"lane": "empty", "ts": 5, "n": 5}]


def test_watch_shows_an_open_step_until_it_ends(tmp_path):
    summaries = runlane.load(tmp_path).watch()
    assert next(summaries) is None

    log = runlane.StepLogger(tmp_path / "w1.jsonl")
    with log.step("think", cost_usd=0.5):
        running = next(summaries)
        assert running.verdict == "running"
        assert "think" in str(running).partition("Open now")[2]
    log.close()

    ended = next(summaries)
    assert (ended.verdict, ended.spending.total.events, ended.spending.total.cost_usd) == ("ok", 1, 0.5)


def test_watch_decodes_only_new_blocks_and_keeps_rotated_rows(tmp_path, monkeypatch):
    monkeypatch.setattr("runlane.engine.blocks.BLOCK_BYTES", 500)
    blocks, real = [], scan.DecodedLines
    monkeypatch.setattr(scan, "DecodedLines", lambda *args, **kw: blocks.append(1) or real(*args, **kw))
    append(tmp_path / "a.jsonl", *range(1000))
    summaries = runlane.load(tmp_path).watch()
    assert next(summaries).spending.total.events == 1000
    assert len(blocks) > 30

    blocks.clear()
    os.truncate(tmp_path / "a.jsonl", 0)
    append(tmp_path / "a.jsonl", 1000)

    assert next(summaries).spending.total.events == 1001
    assert len(blocks) <= 3


def test_watch_prints_json_to_a_pipe(tmp_path, follow):
    append(tmp_path / "a.jsonl", 1)
    summaries = follow("watch", ".", "--json")
    assert summaries(1)[0]["verdict"] == "ok"

    with open(tmp_path / "a.jsonl", "a") as log:
        log.write('{"ts":2,"kind":"session_close","error":"boom"}\n')

    assert summaries(1)[0]["findings"][0]["line"] == 2


def test_following_refuses_an_output_file(tmp_path, cli):
    append(tmp_path / "a.jsonl", 1)

    assert "redirect" in cli("merge", "a.jsonl", "--follow", "-o", "out").stderr
