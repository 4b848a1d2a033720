"""Real programs end in every way and place, and their logs are then moved about. Only a healthy one is ever `ok`."""

import gzip
import shutil
import subprocess
import sys
import textwrap

import pytest

import runlane

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="these programs use signals and fork")

PROGRAM = """
import asyncio, ctypes, multiprocessing, os, resource, signal, sys, threading, time, warnings
import runlane

resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
warnings.simplefilter("ignore")

def end(log):
{ending}

def work(log):
    with log.step("plan", cost_usd=0.01):
        pass
    {body}

def in_child(log):
    work(log or runlane.StepLogger("runs/child.jsonl"))

if __name__ == "__main__":
    log = runlane.StepLogger("runs/a.jsonl")
    with log.step("start"):
        pass
    {start}
"""
IN_A_STEP, BETWEEN = "with log.step('work'):\n        end(log)", "end(log)"
# What starts a thread or a child carries on as if nothing had happened.
CARRY_ON = "other.start(); other.join()\n    with log.step('collect'): pass"
THREAD = f"other = threading.Thread(target=work, args=(log,)); {CARRY_ON}"
CHILD = "other = multiprocessing.get_context('{}').Process(target=in_child, args=({},)); " + CARRY_ON
PLACES = {
    "in a step": (IN_A_STEP, "work(log)"),
    "between steps": (BETWEEN, "work(log)"),
    "in a thread's step": (IN_A_STEP, THREAD),
    "in a thread": (BETWEEN, THREAD),
    "in a step of a child that shares the log": (IN_A_STEP, CHILD.format("fork", "log")),
    "in a child with its own log": (BETWEEN, CHILD.format("spawn", "None")),
}

FAILING_STEP = "try:\n    with log.step('deploy'):\n        raise RuntimeError('boom')\n"
FAILURES = {
    "an exception": "raise ValueError('no')",
    "an exception after close": "log.close()\nraise ValueError('no')",
    "an exception, then a cleanup": FAILING_STEP + "finally:\n    with log.step('cleanup'): pass\n    log.close()",
    "an exception, then a null error": FAILING_STEP + "finally:\n    log.event('shutdown', error=None)",
    "an exception under pytest": "sys.modules['pytest'] = os\nraise KeyError('x')",
    "an exception in a task": "async def task():\n    raise ValueError('no')\nasyncio.run(task())",
    "GeneratorExit": "raise GeneratorExit",
    "exit 1": "sys.exit(1)",
    "exit 1 after a notice": FAILING_STEP + "except Exception:\n    with log.step('notify'): pass\n    sys.exit(1)",
    "exit 1 inside with": "with log:\n    sys.exit(1)",
    "exit with a message": "sys.exit('fatal: no answer')",
    "raise SystemExit": "raise SystemExit(3)",
    "os._exit": "os._exit(1)",
    "exec": "os.execv(sys.executable, [sys.executable, '-c', 'raise SystemExit(1)'])",
    "Ctrl-C": "raise KeyboardInterrupt",
    "SIGTERM": "os.kill(os.getpid(), signal.SIGTERM)\ntime.sleep(5)",
    "SIGKILL": "os.kill(os.getpid(), signal.SIGKILL)\ntime.sleep(5)",
    "abort": "os.abort()",
    "a segmentation fault": "ctypes.string_at(0)",
    "a full disk": """
limit = resource.getrlimit(resource.RLIMIT_FSIZE)
resource.setrlimit(resource.RLIMIT_FSIZE, (os.path.getsize(log.path), limit[1]))
with log.step('pay', cost_usd=10): pass
resource.setrlimit(resource.RLIMIT_FSIZE, limit)""",
    "a handler that exits 0 in a step": """
signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
with log.step('migrate'):
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(5)""",
}
HEALTHY = {
    "a return": "pass",
    "a close": "log.close()",
    "a with block": "with log:\n    log.event('note')",
    "a handled error": FAILING_STEP + "except RuntimeError:\n    with log.step('fall back'): pass",
    "a caught exit": "try:\n    sys.exit(2)\nexcept SystemExit:\n    log.event('note')",
    "an abandoned generator": "def pages():\n    with log.step('read'):\n        yield 1\nnext(pages())",
    "a cancelled task": """
async def slow():
    with log.step('slow'):
        await asyncio.sleep(5)
async def race():
    task = asyncio.create_task(slow())
    await asyncio.sleep(0)
    task.cancel()
    await asyncio.wait([task])
    with log.step('quick'): pass
asyncio.run(race())""",
    "exit 0": "sys.exit(0)",
}


def applies(way, place):
    """A thread cannot set a signal handler or an exit status, and an exit inside a step leaves that step undone."""
    if "thread" in place and ("exit" in way.lower().replace("os._exit", "") and way != "a caught exit"):
        return False
    return not (way == "exit 0" and "step" in place.replace("between steps", ""))


def afterwards(folder):
    """The logs as they were left, copied alone, gzipped where they lie, and merged."""
    runs, copied, merged = folder / "runs", folder / "copied", folder / "merged.jsonl"
    yield "left", runs
    copied.mkdir()
    for log in runs.glob("*.jsonl"):
        shutil.copy(log, copied)
    yield "copied alone", copied
    runlane.load(runs, quiet=True).write_jsonl(merged)
    yield "merged", merged
    for log in runs.glob("*.jsonl"):
        log.with_suffix(".jsonl.gz").write_bytes(gzip.compress(log.read_bytes()))
        log.unlink()
    yield "gzipped", runs


@pytest.mark.parametrize(
    ("way", "place"), [(way, place) for way in FAILURES | HEALTHY for place in PLACES if applies(way, place)]
)
def test_only_a_healthy_program_is_ok(tmp_path, way, place):
    body, start = PLACES[place]
    ending = textwrap.indent((FAILURES | HEALTHY)[way], "    ")
    (tmp_path / "job.py").write_text(PROGRAM.format(ending=ending, body=body, start=start))
    done = subprocess.run([sys.executable, "job.py"], cwd=tmp_path, capture_output=True, text=True, timeout=60)
    assert way in FAILURES or (done.returncode, done.stderr) == (0, "")

    for what, logs in afterwards(tmp_path):
        trace = runlane.load(logs, quiet=True)
        verdict = trace.summary().diagnosis.verdict

        assert (verdict == "ok", trace.check().passed) == (way in HEALTHY,) * 2, f"{what}\n{trace.summary()}"
        assert verdict != "running", what
        # Only without the hidden files can a death not be told from a program that is still at work.
        assert verdict != "unknown" or what == "copied alone" or way == "a full disk", what


def test_a_worker_that_dies_before_its_parents_first_row_is_in_its_run(tmp_path):
    worker = "import os, runlane\nwith runlane.StepLogger('runs/w.jsonl').step('work'): os._exit(1)"
    with runlane.StepLogger(tmp_path / "runs" / "earlier.jsonl") as earlier, earlier.step("plan"):
        pass
    with runlane.StepLogger(tmp_path / "runs" / "parent.jsonl") as log:
        subprocess.run([sys.executable, "-c", worker], cwd=tmp_path, timeout=60)
        with log.step("collect"):
            pass

    for what, logs in afterwards(tmp_path):
        runs = runlane.load(logs, quiet=True).summary().diagnosis.runs

        if what != "copied alone":  # the worker's log is empty, and only its hidden file has its step
            assert [(sorted(run.lanes), run.verdict) for run in runs] == [
                (["parent", "w"], "interrupted"),
                (["earlier"], "ok"),
            ], what
