import json
import os
import sys
import time

import pytest

from runlane import StepLogger
from runlane.record.open_steps import hidden_rows, is_hidden_file_of, open_rows

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="uses fork and SIGKILL")


def without_marks(rows):
    return [row for row in rows if "_log" not in row]


def folded(path):
    return without_marks(open_rows(str(path))[1])


def test_a_log_without_a_writer_has_nothing_to_fold_in(path):
    StepLogger(path).close()
    assert open_rows(str(path)) == open_rows(str(path), names=[path.name]) == (None, [])


def test_open_steps_are_running_and_then_only_in_the_log(log, path):
    with log.step("outer") as outer:
        with log.step("over"):
            pass
        [row] = folded(path)
        assert (row["name"], row["status"], row["span_id"]) == ("outer", "running", outer.span_id)
    size, [row, _] = open_rows(str(path), names=os.listdir(path.parent))
    assert (size, row["kind"], row["run_id"]) == (path.stat().st_size, "process_running", log.run_id)


def test_a_kill_leaves_open_steps_with_parents_and_fields(run, path, rows):
    run(
        """
        log = runlane.StepLogger(path)
        with log.step("outer") as step:
            step.later = ["assigned"]
            time.sleep(1)
            with log.step("inner", q="x"):
                die()
        """,
        code=-9,
    )
    before = {file: file.read_bytes() for file in path.parent.iterdir()}
    outer, inner = found = folded(path)
    assert (outer["later"], outer["status"]) == (["assigned"], "interrupted")
    assert outer["duration_ms"] >= 1000
    assert (inner["q"], inner["status"], inner["parent_span_id"]) == ("x", "interrupted", outer["span_id"])
    assert before == {file: file.read_bytes() for file in path.parent.iterdir()}
    [hidden] = [file for file in before if is_hidden_file_of(file.name, path.name)]
    assert without_marks(hidden_rows(before[hidden])) == found

    StepLogger(path).close()
    assert rows() == found
    assert os.listdir(path.parent) == [path.name]
    hidden.write_bytes(before[hidden])  # as if that writer had died before it removed the file
    assert [row for row in folded(path) if "name" in row] == []


def test_a_kill_between_steps_is_not_a_clean_end(run, path):
    run("log = runlane.StepLogger(path)\nwith log.step('one'): pass\ndie()", code=-9)
    [row] = folded(path)
    assert (row["kind"], row["status"]) == ("process_interrupted", "interrupted")
    assert row["started_at"] >= json.loads(path.read_text())["started_at"]


def test_deleting_the_log_starts_afresh(run, path, rows):
    run("with runlane.StepLogger(path).step('old'): die()", code=-9)
    path.unlink()
    StepLogger(path).close()
    assert rows() == []


@pytest.mark.parametrize(
    ("ending", "code", "kinds"),
    [
        ("pass", 0, []),
        ("1 / 0", 1, ["process_failed"]),
        ("with log.step('x'): 1 / 0", 1, [None]),
        (
            "try:\n with log.step('x'): raise KeyError(1)\nexcept KeyError: pass\nraise KeyError(2)",
            1,
            [None, "process_failed"],
        ),
        (
            "try:\n with log.step('x'): 1 / 0\nfinally:\n with log.step('clean up'): pass",
            1,
            [None, None],
        ),
        ("raise KeyboardInterrupt", -2, ["process_interrupted"]),
    ],
)
def test_an_uncaught_exception_is_recorded_once(run, rows, path, ending, code, kinds):
    run(f"log = runlane.StepLogger(path)\n{ending}", code=code)
    assert [row.get("kind") for row in rows()] == kinds
    assert os.listdir(path.parent) == [path.name]


def test_a_forked_child_does_not_keep_its_dead_parent_running(run, path):
    done = run("""
        alive, held = os.pipe()
        if not (parent := os.fork()):
            with runlane.StepLogger(path).step("parent"):
                if not os.fork():
                    os.close(held)
                    os.read(alive, 1)
                    os._exit(0)
                time.sleep(0.2)
                die()
        os.waitpid(parent, 0)
        from runlane.record.open_steps import open_rows
        print(open_rows(path)[1][0]["status"])
    """)
    assert done.stdout == "interrupted\n"


def test_a_pool_ending_its_idle_workers_is_no_interruption(run, path):
    run("""
        import multiprocessing
        log = runlane.StepLogger(path)
        def job(n):
            with log.step("job"): pass
        with multiprocessing.get_context("fork").Pool(2) as pool:
            pool.map(job, range(4))
    """)
    assert folded(path) == []


def test_200_kills_lose_no_completed_step_and_name_the_open_one(run, path):
    # Each worker reports through a pipe, just inside a step and just after it.
    run("""
        import json, random
        from runlane.record.open_steps import open_rows
        runlane.StepLogger(path).close()
        rng, named = random.Random(4), 0
        for trial in range(200):
            file, (heard, told) = f"{path}.d/{trial}.jsonl", os.pipe()
            if not (pid := os.fork()):
                log = runlane.StepLogger(file)
                with log.step("job"):
                    for n in range(10**6):
                        with log.step("work", n=n, text="word " * rng.choice([1, 2000])):
                            os.write(told, b"(")
                            time.sleep(rng.choice([0, 0.0002]))
                        os.write(told, b")")
            os.close(told)
            said = os.read(heard, 1)
            time.sleep(rng.uniform(0, 0.005))
            os.kill(pid, rng.choice([9, 15]))
            os.waitpid(pid, 0)
            said += os.read(heard, 10**6)
            os.close(heard)
            done = [json.loads(line)["n"] for line in open(file) if line.endswith("}\\n")]
            job, *unfinished, _ = open_rows(file)[1]
            seen = done + [row["n"] for row in unfinished]
            assert (job["name"], job["status"]) == ("job", "interrupted")
            assert len(done) >= said.count(b")"), trial
            assert seen == list(range(len(seen))) and len(seen) >= said.count(b"("), trial
            named += len(unfinished)
        assert named > 20
    """)


def test_each_step_appears_once_while_the_writer_runs(log, path):
    from concurrent.futures import ThreadPoolExecutor

    def write():
        for n in range(1000):
            with log.step("work", n=n):
                time.sleep(0)

    with ThreadPoolExecutor(1) as pool:
        writing = pool.submit(write)
        while not writing.done():
            size, unfinished = open_rows(str(path))
            found = [json.loads(line) for line in path.read_bytes()[:size].splitlines()] + unfinished
            seen = [row["n"] for row in found if "n" in row]
            assert seen == list(range(len(seen)))


def test_at_exit_a_later_handler_can_still_end_a_step(run, rows, path):
    run("""
        import atexit
        atexit.register(lambda: ended.end())
        log = runlane.StepLogger(path)
        ended, abandoned = log.begin("ended"), log.begin("abandoned")
        abandoned.note = "late"
    """)
    assert [(row["name"], row.get("status")) for row in rows()] == [("ended", None)]
    assert [(row["note"], row["status"]) for row in folded(path)] == [("late", "interrupted")]


def test_spawned_pool_workers_that_import_the_logger_are_no_interruption(run, path):
    script = path.with_name("job.py")
    script.write_text(
        f"import multiprocessing, runlane\nlog = runlane.StepLogger({str(path)!r})\n"
        "if __name__ == '__main__':\n"
        "    with multiprocessing.get_context('spawn').Pool(1) as pool: pool.map(abs, [1])\n"
    )
    run("import runpy; runpy.run_path(sys.argv[1], run_name='__main__')", script)
    assert folded(path) == []


def test_opening_a_new_or_a_cleanly_ended_log_does_not_list_its_folder(path, monkeypatch):
    listed = []
    monkeypatch.setattr(os, "listdir", lambda folder: listed.append(folder) or [])
    for _ in range(2):
        with StepLogger(path) as log:
            log.event("work")
    assert listed == []


def test_an_idle_logger_rests_and_still_follows_a_rename(log, path, rows):
    log.event("before")
    time.sleep(1)
    [hidden] = path.parent.glob(".*.open")
    written = hidden.read_bytes()
    path.rename(path.with_name("old.jsonl"))
    time.sleep(1)
    assert hidden.read_bytes() == written
    log.event("after")
    assert [row["kind"] for row in rows()] == ["after"]
