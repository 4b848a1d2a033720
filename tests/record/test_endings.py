"""How a writer's end shows in its marks, with real processes."""

import gzip
import json
import os
import subprocess
import sys
import textwrap

import pytest

import runlane
from runlane import StepLogger, read_log, summarize_log
from runlane.engine.query import Query

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="uses fork and signals")

PRELUDE = """\
import asyncio, gc, multiprocessing, os, signal, sys, threading, time, runlane
path = sys.argv[1]
die = lambda *_: os.kill(os.getpid(), 9)
"""
START = "log = runlane.StepLogger(path)\nwith log.step('plan'): pass\n"
FAILS = "log = runlane.StepLogger(path)\ntry:\n  with log.step('job'), log.step('deploy'): raise KeyError('boom')\n"
MAIN = "def main(status):\n  log = runlane.StepLogger(path)\n  with log.step('plan'): pass\n  return status\n"
CANCELS_ON_SIGTERM = """
async def main():
    asyncio.get_running_loop().add_signal_handler(15, asyncio.current_task().cancel)
    try:
        with log.step('job'), log.step('migrate'):
            os.kill(os.getpid(), 15)
            await asyncio.sleep(9)
    finally:
        with log.step('clean_up'): pass
"""
TASKS = (
    START
    + """
async def slow(pause=9):
    with log.step('slow'):
        while True: await asyncio.sleep(pause)
async def background(pause=9):
    task = asyncio.create_task(slow(pause))
    await asyncio.sleep(0)
    return task
async def main():
    {}
try: asyncio.run(main())
except (asyncio.CancelledError, KeyboardInterrupt): pass
"""
)


@pytest.fixture
def program(path):
    """Runs a program as a file, which a spawned child can import."""

    def run(source, *flags, **options):
        script = path.parent / "program" / "job.py"
        script.parent.mkdir(exist_ok=True)
        script.write_text(PRELUDE + textwrap.dedent(source))
        command = [sys.executable, *flags, str(script), str(path)]
        return subprocess.run(command, capture_output=True, text=True, timeout=40, **options)

    return run


def every_row(path):
    """The rows of the log alone."""
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def as_read(cli, path):
    """The rows with those of the hidden files, as `merge` gives them."""
    cli("merge", path, "-o", merged := path.parent / "program" / "merged.jsonl")
    return every_row(merged)


def ends(rows):
    """For each writer, by its standing mark: the ending, the exit status, and the name of the row that shows why."""
    names = {row["span_id"]: row.get("name") or row["kind"] for row in rows}
    marks = sorted((row["_log"] for row in rows if "_log" in row), key=lambda mark: mark["number"])
    standing = {mark["writer"]: mark for mark in marks}.values()
    found = [(mark.get("ending"), mark.get("exit_status"), names.get(mark.get("cause"))) for mark in standing]
    return sorted(found, key=str)


NORMAL = ("normal", None, None)
BAD = {
    "sys.exit": (START + "sys.exit(3)", "failed", 3, "process_failed"),
    "raise": (START + "raise SystemExit(2)", "failed", 2, "process_failed"),
    "message": (START + "sys.exit('fatal: no answer')", "failed", 1, "process_failed"),
    "empty message": (START + "sys.exit('')", "failed", 1, "process_failed"),
    "exit imported first": ("from sys import exit\n" + START + "exit(4)", "failed", 4, "process_failed"),
    "status of main": (MAIN + "sys.exit(main(5))", "failed", 5, "process_failed"),
    "in a step": (START + "with log.step('quit'): sys.exit(2)", "failed", 2, "quit"),
    "inside with": ("with runlane.StepLogger(path):\n  sys.exit(1)", "failed", 1, "process_failed"),
    "after close": (START + "log.close()\nsys.exit(1)", "failed", 1, "process_failed"),
    "while handling": (FAILS + "except KeyError:\n  with log.step('tell'): pass\n  sys.exit(1)", "failed", 1, "deploy"),
    "close in finally": (FAILS + "finally:\n  with log.step('tidy'): pass\n  log.close()", "failed", None, "deploy"),
    "an equal exception": (FAILS + "except KeyError: pass\nraise KeyError('boom')", "failed", None, "process_failed"),
    "collected": (START + "del log\ngc.collect()\n1 / 0", "failed", None, "process_failed"),
    "after a console": (START + "sys.ps1 = '>>> '\n1 / 0", "failed", None, "process_failed"),
    "pytest imported": ("import pytest\n" + START + "1 / 0", "failed", None, "process_failed"),
    "thread": (START + "threading.Thread(target=lambda: 1 / 0).start()", "failed", None, "process_failed"),
    "thread's step": (START + "threading.Thread(target=log.step('t')(lambda: 1 / 0)).start()", "failed", None, "t"),
    "a row after the failure": (
        "try:\n  with runlane.StepLogger(path) as log: 1 / 0\nexcept Exception:\n  with log.step('late'): pass",
        *("failed", None, "process_failed"),
    ),
    "ctrl-c": (START + "raise KeyboardInterrupt", "stopped", None, "process_interrupted"),
    "ctrl-c in a step": (START + "with log.step('work'): raise KeyboardInterrupt", "stopped", None, "work"),
    "ctrl-c, then exit": (
        START + "try:\n  with log.step('work'): raise KeyboardInterrupt\nexcept KeyboardInterrupt: sys.exit(1)",
        *("stopped", 1, "work"),
    ),
    "sigterm exits 0": (
        START + "signal.signal(15, lambda *_: sys.exit(0))\nwith log.step('work'): signal.raise_signal(15)",
        *("stopped", None, "work"),
    ),
    "sigterm's handler unregisters": (
        START + "def stop(number, frame):\n  signal.signal(15, signal.SIG_DFL)\n  sys.exit()\n"
        "signal.signal(15, stop)\nwith log.step('work'): signal.raise_signal(15)",
        *("stopped", None, "work"),
    ),
    "sigterm cancels": (START + CANCELS_ON_SIGTERM + "asyncio.run(main())", "stopped", None, "migrate"),
    "sigterm cancels quietly": (
        START + CANCELS_ON_SIGTERM + "try: asyncio.run(main())\nexcept asyncio.CancelledError: pass",
        *("stopped", None, "migrate"),
    ),
    "GeneratorExit": (START + "raise GeneratorExit", "failed", None, "process_failed"),
    "GeneratorExit inside with": (START + "with log: raise GeneratorExit", "failed", None, "process_failed"),
    "BaseException": (START + "raise BaseException", "failed", None, "process_failed"),
    **{
        f"tasks: {name}": (TASKS.format(body), "stopped", None, "slow")
        for name, body in {
            "main is cancelled": "task = await background(); asyncio.current_task().cancel(); await task",
            "main is cancelled, and leaves one": "await background(0); asyncio.current_task().cancel()",
            "main awaits a cancelled one": "task = await background(); task.cancel(); await task",
            "ctrl-c": "task = await background(); signal.raise_signal(2); await task",
            "ctrl-c leaves one": "await background(0); signal.raise_signal(2); await asyncio.sleep(9)",
            "sigterm cancels one": "task = await background(); "
            "asyncio.get_running_loop().add_signal_handler(15, task.cancel); "
            "signal.raise_signal(15); await asyncio.wait([task])",
        }.items()
    },
}
HEALTHY = {
    "a task is left behind": TASKS.format("await background()"),
    "a task is cancelled": TASKS.format("task = await background(); task.cancel(); await asyncio.wait([task])"),
    "a task is cancelled inside with": TASKS.format(
        "with log: task = await background(); task.cancel(); await asyncio.wait([task])"
    ),
    "a race is lost": TASKS.format(
        "loser, winner = await background(), asyncio.create_task(log.step('quick')(asyncio.sleep)(0)); "
        "await asyncio.wait([loser, winner], return_when=asyncio.FIRST_COMPLETED); loser.cancel()"
    ),
    "a logger in a closed generator": "def items():\n  with runlane.StepLogger(path) as log: log.event('x'); yield\n"
    "next(items())",
    "nothing": START,
    "no row": "log = runlane.StepLogger(path)",
    "exit 0": START + "sys.exit(0)",
    "exit 0 in a step": START + "def leave(): sys.exit()\nwith log.step('main'): leave()",
    "status of main": MAIN + "sys.exit(main(0))",
    "a caught exit": START + "try: sys.exit(1)\nexcept SystemExit as error: assert error.code == 1",
    "a thread exits": START + "threading.Thread(target=sys.exit, args=[1]).start()",
    "handled": FAILS + "except KeyError: pass",
    "control flow": "log = runlane.StepLogger(path, control_flow=KeyError)\nwith log.step('ask'): raise KeyError",
    "sigterm between steps": START + "signal.signal(15, lambda *_: sys.exit(0))\nsignal.raise_signal(15)",
    "work follows a cancelled task": START
    + "try: asyncio.run(asyncio.wait_for(log.step('slow')(asyncio.sleep)(9), 0.01))\n"
    "except asyncio.TimeoutError: pass\nwith log.step('next'): pass",
    "abandoned generator": START + "def items():\n  with log.step('items'): yield\nkept = items()\nnext(kept)",
    "abandoned async generator": START + "async def items():\n  with log.step('items'): yield\n"
    "async def main():\n  async for _ in items(): break\nasyncio.run(main())",
    "thread pool": START + "from concurrent.futures import ThreadPoolExecutor\n"
    "ThreadPoolExecutor().submit(log.step('job')(lambda: 1 / 0))",
    "a step after close": START + "log.close()\nwith log.step('late'): pass",
    "a later logger fails": START + "log.close()\nrunlane.StepLogger(path + '.next')\nsys.exit(1)",
}


@pytest.mark.parametrize("case", BAD)
def test_the_log_alone_shows_a_bad_end_and_its_cause(program, path, case):
    source, *end = BAD[case]
    done = program(source)
    assert ends(every_row(path)) == [tuple(end)], done.stderr
    assert sum(row.get("kind", "").startswith("process_") for row in every_row(path)) <= 1
    assert sorted(os.listdir(path.parent)) == ["program", path.name]


@pytest.mark.parametrize("case", HEALTHY)
def test_a_healthy_program_ends_normally(program, path, case):
    done = program(HEALTHY[case])
    assert ends(every_row(path)) == [NORMAL], done.stderr


@pytest.mark.parametrize(("body", "end"), [("pass", NORMAL), ("raise click.Abort", ("failed", 1, "process_failed"))])
def test_a_click_command(program, path, body, end):
    pytest.importorskip("click")
    program(f"""
        import click
        @click.command()
        @click.argument("_")
        def main(_):
            runlane.StepLogger(path)
            {body}
        main()
    """)
    assert ends(every_row(path)) == [end]


@pytest.mark.parametrize(("status", "verdict"), [(0, "ok"), (2, "failed")])
def test_clicks_own_exit_inside_a_step(program, path, status, verdict):
    pytest.importorskip("click")
    leave = f"def leave():\n  with log.step('main'): raise click.exceptions.Exit({status})\n"
    program(f"import click\n{START}{leave}click.command()(leave)([])")
    assert runlane.load(path).summary().verdict == verdict


def test_a_kill_shows_in_a_log_that_was_emptied_in_place(program, path):
    program(START + "os.truncate(path, 0)\nlog.event('soon')\ntime.sleep(0.5)\nlog.event('later')\ndie()")
    assert ends(every_row(path)) == [(None, None, None)]
    assert runlane.load(path).summary().verdict == "interrupted"


def test_an_error_at_the_prompt_is_survived(program, path):
    assert "ZeroDivisionError" in program(START, "-i", input="1 / 0\n").stderr
    assert ends(every_row(path)) == [NORMAL]


@pytest.mark.parametrize("call", ["sys.exit(pytest.main(ARGS))", "pytest.main(ARGS)"])
def test_pytests_own_failure_is_not_that_of_a_logger(program, path, call):
    test = path.with_name("test_it.py")
    test.write_text(f"import runlane\ndef test_a(): runlane.StepLogger({str(path)!r})\ndef test_b(): 1 / 0")
    assert "1 failed, 1 passed" in program(f"import pytest\nARGS = [{str(test)!r}]\n{call}", cwd=path.parent).stdout
    assert ends(every_row(path)) == [NORMAL]


@pytest.mark.parametrize("ending", ["sys.exit(3)", "sys.exit('why')", "sys.exit()", "sys.exit(1, 2)", "exit([])"])
def test_a_program_behaves_the_same_with_a_logger(program, ending):
    source = f"""
        import pickle
        before = sys.exit
        LOGGER
        error = SystemExit(1)
        error.code += 1
        print(sys.exit is before, sys.exit, pickle.dumps(sys.exit), sys.exit.__doc__, error.code, vars(error))
        print(sys.excepthook, sys.gettrace(), sys.getprofile(), signal.getsignal(15))
        threading.Thread(target=sys.exit).start()
        class Noisy:
            def __del__(self): print("freed")
        def main(local): {ending}
        main(Noisy())
    """
    plain, logged = (program(source.replace("LOGGER", line)) for line in ("", "log = runlane.StepLogger(path)"))
    assert (logged.returncode, logged.stdout) == (plain.returncode, plain.stdout)
    assert logged.stderr.splitlines()[-1:] == plain.stderr.splitlines()[-1:]


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
@pytest.mark.parametrize("own_logger", ["", "log = runlane.StepLogger(path)"])
@pytest.mark.parametrize(("body", "end"), [("pass", "normal"), ("1 / 0", "failed"), ("die()", "stopped")])
def test_a_child_is_a_writer_with_an_end_of_its_own(program, path, method, own_logger, body, end):
    program(f"""
        log = runlane.StepLogger(path)
        def work():
            global log
            {own_logger}
            with log.step("work"): pass
            {body}
        if __name__ == "__main__":
            child = multiprocessing.get_context({method!r}).Process(target=work)
            child.start()
            child.join()
    """)
    found = [ending for ending, _, _ in ends(every_row(path))]
    assert set(found) == {"normal", end}
    assert len(found) >= 2


POOL = """
    log = runlane.StepLogger(path)
    def job(n):
        with log.step("job"):
            if n == KILLED_AT: die()
    if __name__ == "__main__":
        with multiprocessing.get_context(METHOD).Pool(2) as pool:
            pool.map_async(job, range(4), 1).wait(WAIT)
"""


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_workers_that_their_pool_terminates_end_normally(program, path, method):
    program(f"    METHOD, KILLED_AT, WAIT = {method!r}, None, 30" + POOL)
    assert set(ends(every_row(path))) == {NORMAL}
    assert [row["name"] for row in every_row(path)].count("job") == 4


def test_a_worker_killed_in_a_step_shows_in_its_parents_log(program, path):
    program("    METHOD, KILLED_AT, WAIT = 'fork', 3, 1.5" + POOL)
    assert set(ends(every_row(path))) == {NORMAL, ("stopped", None, "job")}


def test_a_fresh_log_has_one_row_more_than_its_steps_and_nothing_counts_it(path, cli):
    with StepLogger(path) as log:
        for name in "ab":
            with log.step(name, _log="mine"):
                pass
    first, second, last = every_row(path)
    assert first["_log"].pop("since") == last["_log"].pop("since") <= first["started_at"] + 1e-6
    assert first["_log"] == {"format": 2, "writer": last["_log"]["writer"], "number": 3}
    assert ("_log" in second, second["extra"]) == (False, {"_log": "mine"})
    assert last.keys() == {"name", "started_at", "duration_ms", "run_id", "span_id", "_log"}
    trace = runlane.load(path)
    assert [step.name for step in read_log(path)] == [event.name for event in trace] == ["a", "b"]
    assert summarize_log(path).step_count == trace.stats().total.events == 2
    for command in (["tree"], ["gantt", "--steps"], ["stats"], ["filter", "--text"], ["export", "--to", "csv"]):
        assert "log_end" not in cli(*command, path).stdout
    assert cli("filter", path).stdout == path.read_text()


def test_the_mark_column_has_none_for_a_malformed_mark(path):
    marks = [{"format": 2, "writer": "w", "number": 1}, {"format": 2, "alone": True}, "text", None]
    path.write_text("".join(json.dumps({"ts": 1, "_log": mark}) + "\n" for mark in marks))
    [rows] = Query.open([str(path)]).blocks()
    assert [mark and mark.writer for mark in rows.mark] == ["w", None, None, None]


@pytest.mark.parametrize("before", [START, START + "log.close()\n", "other = runlane.StepLogger(path)\n"])
@pytest.mark.parametrize("logger", ["runlane.StepLogger(path)", "log"])
def test_a_kill_before_the_first_row_leaves_an_end_missing(program, path, cli, before, logger):
    program(f"log = runlane.StepLogger(path)\n{before}with {logger}.step('hung'): die()")
    assert (None, None, None) in ends(every_row(path))
    assert ("stopped", None, "hung") in ends(as_read(cli, path))


def test_a_running_mark_yields_to_the_real_end(path, cli):
    path.with_name("program").mkdir()
    with StepLogger(path) as log, log.step("work"):
        meanwhile = as_read(cli, path)
    assert ends(meanwhile) == [("running", None, None)]
    assert ends(meanwhile + every_row(path)) == [NORMAL]


def compress(path):
    moved = path.with_name(path.name + ".gz")
    moved.write_bytes(gzip.compress(path.read_bytes()))
    path.unlink()
    return moved


@pytest.mark.parametrize("move", [compress, lambda path: path.rename(path.with_name("monday.jsonl"))])
@pytest.mark.parametrize("before", [START, "log = runlane.StepLogger(path)\n"])
def test_open_steps_follow_a_log_that_is_renamed_or_compressed(program, path, cli, move, before):
    program(before + "with log.step('hung'): die()")
    moved = move(path)
    for _ in range(2):
        program(START + "log.begin('other')")  # leaves a log that the next logger takes leftovers into
    assert ends(as_read(cli, moved)) == [("stopped", None, "hung")]
    assert "hung" not in [row.get("name") for row in as_read(cli, path)]


def test_leftovers_are_adopted_with_their_mark(program, path):
    program(START + "with log.step('hung'): die()")
    StepLogger(path).close()
    assert ends(every_row(path)) == [NORMAL, ("stopped", None, "hung")]


def test_a_log_that_was_moved_after_close_is_not_made_again(program, path):
    assert program(START + "log.close()\nos.remove(path)\nsys.exit(1)").returncode == 1
    assert not path.exists()


@pytest.mark.parametrize("then", ["pass", "log.event('next'); die()", "time.sleep(1.5); die()"])
def test_lost_rows_are_counted_in_the_log_once_there_is_room(program, path, then):
    program(f"""
        import resource
        log = runlane.StepLogger(path)
        log.event("first")
        resource.setrlimit(resource.RLIMIT_FSIZE, (os.path.getsize(path), -1))
        for _ in range(3): log.event("lost")
        resource.setrlimit(resource.RLIMIT_FSIZE, (-1, -1))
        {then}
    """)
    assert every_row(path)[-1]["_log"]["lost_rows"] == 3


def test_a_crash_belongs_to_the_run_that_its_steps_named(program, path):
    program("log = runlane.StepLogger(path)\nlog.begin('span', run_id='trace').end()\n1 / 0")
    assert [(event.session, event.status) for event in runlane.load(path)] == [("trace", "ok"), ("trace", "error")]


def test_a_step_that_was_told_an_exception_as_text_is_its_cause(program, path):
    program(START + "step = log.begin('span')\ntry: {}['x']\nfinally: step.end(error=\"builtins.KeyError: 'x'\")")
    assert ends(every_row(path)) == [("failed", None, "span")]
