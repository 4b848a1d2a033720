import json
import os
import sys
import warnings

import pytest

from runlane import RunlaneWarning, StepLogger

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses fork, /dev/full and resource limits")


def test_a_full_disk_warns_once_counts_and_keeps_the_users_exception():
    log = StepLogger("/dev/full")
    with pytest.warns(RunlaneWarning, match="No space left") as caught:
        with pytest.raises(KeyError), log.step("outer"), log.step("inner"):
            raise KeyError("mine")
        log.event("note")
    assert (len(caught), log.lost_rows) == (1, 3)


def test_warnings_as_errors_do_not_reach_the_agent(capsys):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        with StepLogger("/dev/full").step("x"):
            pass
    assert "No space left" in capsys.readouterr().err


def test_rows_resume_on_a_fresh_line_after_a_short_write(run, path):
    run("""
        import resource
        log = runlane.StepLogger(path)
        resource.setrlimit(resource.RLIMIT_FSIZE, (5000, -1))
        with log.step("cut", text="x" * 9000): pass
        resource.setrlimit(resource.RLIMIT_FSIZE, (-1, -1))
        with log.step("whole"): pass
        assert log.lost_rows == 1
    """)
    assert [json.loads(line)["name"] for line in path.read_text().splitlines()[1:]] == ["log_open", "whole", "log_end"]


@pytest.mark.parametrize("tail", [b'{"ts":2,"na', '{"a":"é'.encode()[:-1]])
def test_a_torn_tail_never_costs_the_next_row(path, tail):
    path.write_bytes(tail)
    log = StepLogger(path)
    for name in ("reopened", "while_open"):
        with log.step(name):
            pass
        with path.open("ab") as file:
            file.write(tail)
    lines = [line for line in path.read_bytes().split(b"\n") if b'"log_open"' not in line]
    assert lines[::2] == [tail] * 3
    assert [json.loads(line)["name"] for line in lines[1::2]] == ["reopened", "while_open"]


def test_four_processes_of_four_threads_leave_every_large_row_whole(run, rows):
    run("""
        import multiprocessing, threading
        def write(log):
            for _ in range(25):
                with log.step("big", text="word " * 20_000): pass
        def work():
            log = runlane.StepLogger(path)
            for _ in range(4):
                threading.Thread(target=write, args=(log,)).start()
        for _ in range(4):
            multiprocessing.get_context("fork").Process(target=work).start()
    """)
    assert [(len(row["text"]), row.get("status")) for row in rows()] == [(100_000, None)] * 400


def test_renaming_a_shared_file_midway_loses_no_row(run, rows, path):
    run("""
        import multiprocessing
        fork = multiprocessing.get_context("fork")
        halfway = fork.Barrier(4, action=lambda: os.rename(path, path + ".1"), timeout=20)
        def work():
            log = runlane.StepLogger(path)
            for n in range(500):
                with log.step("row"): pass
                if n == 250:
                    halfway.wait()
                if n == 400:
                    time.sleep(1.2)
        for _ in range(4):
            fork.Process(target=work).start()
    """)
    assert len({row["span_id"] for row in rows() + rows(path.with_suffix(".jsonl.1"))}) == 2000
    assert len(rows()) >= 4 * 99
    assert len(os.listdir(path.parent)) == 2


def test_forking_while_a_thread_logs_hangs_no_child_and_repeats_no_id(run, rows, parents, path):
    run("""
        import multiprocessing, threading
        log = runlane.StepLogger(path)
        stop = threading.Event()
        def busy():
            while not stop.wait(0.0001):
                with log.step("busy"): pass
        def child():
            with log.step("child"): pass
        thread = threading.Thread(target=busy)
        thread.start()
        with log.step("fan"):
            for _ in range(20):
                process = multiprocessing.get_context("fork").Process(target=child)
                process.start()
                process.join()
            if not os.fork():
                sys.exit()  # unwinds through the parent's step
            os.wait()
        stop.set()
    """)
    assert [pair for pair in parents() if pair[0] != "busy"] == [("child", "fan")] * 20 + [("fan", "")]
    assert len({row["span_id"] for row in rows()}) == len(rows())
    assert os.listdir(path.parent) == [path.name]


def test_a_signal_handler_may_log(run, rows):
    run("""
        import signal
        log = runlane.StepLogger(path)
        signal.signal(signal.SIGALRM, lambda *_: log.event("tick"))
        signal.setitimer(signal.ITIMER_REAL, 0.002, 0.002)
        for _ in range(5000):
            with log.step("work"): pass
        signal.setitimer(signal.ITIMER_REAL, 0)
    """)
    assert sum(row.get("name") == "work" for row in rows()) == 5000
