"""Reading logs while they are written."""

import gzip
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
from runlane.engine.follow.follow import batches
from runlane.engine.follow.watch import frames
from runlane.engine.open.options import Options
from runlane.engine.open.prepare import Preparer
from runlane.engine.query import Query
from runlane.engine.scan import scan
from runlane.sources.follow import find_now

#: Windows cannot send Ctrl-C to one process, so there a follower is ended by force.
STOP, STOPPED = (signal.SIGTERM, 1) if sys.platform == "win32" else (signal.SIGINT, 130)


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
        process.send_signal(STOP)
        with process:
            reader.join()
            assert (process.wait(30), process.stderr.read(), list(lines.queue)) == (STOPPED, b"", [])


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
    assert (ended.verdict, ended.run.totals.events, ended.run.totals.cost_usd) == ("ok", 1, 0.5)


def test_watch_decodes_only_new_blocks_and_keeps_rotated_rows(tmp_path, monkeypatch):
    monkeypatch.setattr("runlane.engine.scan.blocks.BLOCK_BYTES", 500)
    blocks, real = [], scan.DecodedLines
    monkeypatch.setattr(scan, "DecodedLines", lambda *args, **kw: blocks.append(1) or real(*args, **kw))
    append(tmp_path / "a.jsonl", *range(1000))
    summaries = runlane.load(tmp_path).watch()
    assert next(summaries).run.totals.events == 1000
    assert len(blocks) > 30

    blocks.clear()
    os.truncate(tmp_path / "a.jsonl", 0)
    append(tmp_path / "a.jsonl", 1000)

    assert next(summaries).run.totals.events == 1001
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


def compress_the_rotated_file(folder):
    (folder / "a.jsonl").rename(folder / "a.jsonl.1")
    (folder / "a.jsonl.1.gz").write_bytes(gzip.compress((folder / "a.jsonl.1").read_bytes()))
    (folder / "a.jsonl.1").unlink()


def save_again(folder):
    shutil.copy(folder / "a.jsonl", folder / ".draft")
    (folder / ".draft").replace(folder / "a.jsonl")


COPIES = {
    "compressed": compress_the_rotated_file,
    "saved again": save_again,
    "merged": lambda folder: runlane.load(folder).write_jsonl(folder / "all.jsonl"),
    "snapshot": lambda folder: runlane.load(folder).write_snapshot(folder / "baseline.jsonl"),
    "exported": lambda folder: runlane.load(folder).export("otlp", folder / "spans.json"),
}


class Live:
    """A folder that is both followed and watched in this process."""

    def __init__(self, folder):
        self.folder, self.marks = folder, 0
        self._batches, self._frames = batches([str(folder)], Options()), frames([str(folder)], Options())

    def step(self):
        """The numbers that following gives now, and all that watching holds. A mark keeps both from waiting."""
        self.marks += 1
        with open(self.folder / "marks.jsonl", "a") as log:
            log.write(f'{{"ts":{self.marks},"kind":"mark"}}\n')
        queries = Query(next(self._batches)), Query(next(self._frames))
        return [[event.get("n") for event in query.events() if event.lane != "marks"] for query in queries]


@pytest.mark.parametrize("copy", COPIES)
def test_a_copy_that_turns_up_adds_no_row(tmp_path, copy):
    (tmp_path / "a.jsonl").write_text('{"ts":1,"tool":"t","n":1}\n{"ts":2,"tool":"t","n":2}\n')
    live = Live(tmp_path)
    assert live.step() == [[1, 2], [1, 2]]

    COPIES[copy](tmp_path)
    assert live.step() == [[], [1, 2]]

    append(tmp_path / "a.jsonl", 3)
    assert live.step() == [[3], [1, 2, 3]]


def test_a_file_that_is_written_again_from_its_start_gives_only_its_new_rows(tmp_path):
    append(tmp_path / "a.jsonl", 1, 2)
    live = Live(tmp_path)
    live.step()
    append(tmp_path / "a.jsonl", mode="w")
    live.step()

    append(tmp_path / "a.jsonl", 1, 2, 3, 3)

    assert live.step() == [[3, 3], [1, 2, 3, 3]]


def test_an_array_that_is_saved_whole_counts_once(tmp_path):
    live = Live(tmp_path)
    for count in (1, 2, 3):
        (tmp_path / ".draft").write_text(json.dumps([{"ts": n, "n": n} for n in range(count)], indent=1))
        (tmp_path / ".draft").replace(tmp_path / "a.json")

        assert live.step() == [[count - 1], list(range(count))]


@pytest.mark.parametrize("twin", ["w10.jsonl", "w1-2.jsonl", "other/w1.jsonl", "w1.jsonl"])
def test_the_same_row_from_another_agent_or_written_twice_counts(tmp_path, twin):
    append(tmp_path / "w1.jsonl", 1)
    (tmp_path / "other").mkdir()
    live = Live(tmp_path)
    live.step()

    append(tmp_path / twin, 1, 2)

    assert live.step() == [[1, 2], [1, 1, 2]]


def test_a_whole_row_needs_no_line_end(tmp_path):
    (tmp_path / "a.jsonl").write_text('{"ts":1,"n":1}')
    live = Live(tmp_path)
    assert live.step() == [[1], [1]]

    for more, expected in [('\n{"ts":2,"args":{}', [[], [1]]), (',"n":2}', [[2], [1, 2]]), ("\n", [[], [1, 2]])]:
        with open(tmp_path / "a.jsonl", "a") as log:
            log.write(more)
        assert live.step() == expected


def test_a_file_that_is_deleted_as_it_is_found_is_passed_over(tmp_path, monkeypatch):
    def find_then_delete(*args):
        append(tmp_path / "brief.jsonl", 9)
        return find_now(*args)

    def prepare(self, source, real=Preparer.prepare):
        (tmp_path / "brief.jsonl").unlink(missing_ok=True)
        return real(self, source)

    monkeypatch.setattr("runlane.engine.follow.follow.find_now", find_then_delete)
    monkeypatch.setattr(Preparer, "prepare", prepare)
    append(tmp_path / "a.jsonl", 1)

    assert Live(tmp_path).step() == [[1], [1]]


def test_a_followed_glob_gives_each_row_its_lane(tmp_path, follow):
    append(tmp_path / "a.jsonl", 1)

    assert follow("filter", "*.jsonl", "-f")(1) == [{"lane": "a", "ts": 1, "n": 1}]


def test_a_killed_step_is_shown_once(tmp_path, follow):
    def work(rest):
        code = f"import os, runlane\nlog = runlane.StepLogger('a.jsonl')\n{rest}"
        subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=False)

    work("log.event('first', error='boom')")
    rows = follow("filter", ".", "--errors", "--follow")
    assert rows(1)[0]["kind"] == "first"

    work("with log.step('work'): os.kill(os.getpid(), 9)")
    assert [(row["name"], row["status"]) for row in rows(1)] == [("work", "interrupted")]

    work("log.event('last', error='boom')")  # this logger moves the interrupted step into the log
    assert rows(1)[0]["kind"] == "last"
