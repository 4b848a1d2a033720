"""The command cannot tell that it runs under `runlane run`, and how it ended is recorded."""

import json
import os
import shutil
import signal
import subprocess
import sys
import venv
from pathlib import Path

import httpx
import pytest
from capturing.logs import on_disk, rows, summary
from capturing.provider import completion

if sys.platform == "win32":
    pytest.skip("signals and terminals are POSIX's", allow_module_level=True)

FILLS_DISK = "resource.setrlimit(resource.RLIMIT_FSIZE, (1, 1))"
COUNTS_SIGNALS = """
import signal, sys, time
seen = []
for number in (signal.SIGINT, signal.SIGTERM):
    signal.signal(number, lambda number, _: seen.append(number))
print("ready", [stream.isatty() for stream in (sys.stdin, sys.stdout, sys.stderr)], flush=True)
while not seen:
    time.sleep(0.01)
time.sleep(0.3)
print("seen", seen)
sys.exit(7)
"""


def test_the_program_sees_and_does_the_same(launch):
    Path("own").mkdir()
    Path("own/sitecustomize.py").write_text("import builtins; builtins.customised = __file__")
    source = """
        import os, signal, sys, httpx, sitecustomize
        print(sys.stdin.read(), customised, sitecustomize.__file__, sys.path, sys.argv, type(httpx.__loader__))
        print(sorted(name for name in os.environ if not name.startswith("RUNLANE_CAPTURE")))
        print(list(map(signal.getsignal, (2, 3, 15))), signal.pthread_sigmask(0, []), sorted(os.listdir("/dev/fd")))
        print("msgspec" in sys.modules, "runlane" in sys.modules)
        sys.stderr.write("its own\\n")
        sys.exit(3)
    """
    options = {"input": "typed", "env": os.environ | {"PYTHONPATH": "own"}}
    options["env"].pop("OPENBLAS_NUM_THREADS", None)

    captured = launch("run", source, **options)
    alone = subprocess.run([sys.executable, "agent.py"], capture_output=True, text=True, **options)

    assert (captured.stdout, captured.returncode) == (alone.stdout, 3)
    assert captured.stderr.startswith("its own\n\nFAILED") and "no model call was captured" in captured.stderr
    assert len(os.listdir("runs")) == 1


@pytest.mark.parametrize(
    ("script", "status", "verdict", "fields"),
    [
        ("true", 0, "ok", {"exit_status": 0}),
        ("exit 42", 42, "failed", {"exit_status": 42}),
        ("kill -9 $$", -9, "interrupted", {"signal": "SIGKILL"}),
    ],
)
def test_a_command_that_is_not_python_has_its_end_recorded(provider, script, status, verdict, fields):
    done = subprocess.run(["runlane", "run", "-o", "a", "sh", "-c", script, "--", "-h"], capture_output=True)

    [row] = rows("a")
    assert (done.returncode, summary("a").verdict) == (status, verdict)
    assert row.items() >= {"command": ["sh", "-c", script, "--", "-h"], **fields}.items()


def test_a_command_that_cannot_start_is_a_clear_error_and_leaves_nothing(cli):
    Path("agent.py").write_text("")

    for words, told in {"-- no-such-thing": "no such command", "agent.py": "interpreter", "": "no command"}.items():
        done = cli("run", *words.split())
        assert (done.returncode, told in done.stderr) == (2, True)
    assert not os.path.exists("runs")


def test_secrets_in_the_command_line_are_neither_written_nor_printed(provider):
    secrets = ["Zq8vN3xT7mK2pL9w", "b7Hq2LmZ9xPw4Ke8", "c4Tn8RwX2kVb6Jm3"]
    words = ["--api-key", secrets[0], f"https://example.com/?key={secrets[1]}", f"DB_PASSWORD={secrets[2]}"]
    command = ["runlane", "run", "-o", "a", "--", sys.executable, "-c", "import chat; chat.ask('Hi')", *words]

    done = subprocess.run(command, capture_output=True, text=True)

    assert "runlane replay a -- " in done.stderr
    assert [secret for secret in secrets if secret in on_disk("a") + done.stderr] == []


def test_an_uncaught_exception_and_peak_memory_are_recorded_but_not_a_tools_crash(launch):
    import resource

    # A process inherits its parent's peak, and no lower one can be told from that.
    megabytes = 200 + resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // (10**6 if sys.platform == "darwin" else 976)
    source = f"""
        import subprocess, sys
        subprocess.run([sys.executable, "-c", "1 / 0"])
        held = b"x" * {megabytes}_000_000
        dict()["order"]
    """
    done = launch("run -o a", source)

    run = summary("a").run
    assert (done.returncode, run.cause.error, len(run.findings)) == (1, "KeyError: 'order'", 1)
    assert run.cause.event["raised_at"].endswith("agent.py:5 in <module>")
    assert megabytes < rows("a", "span")[0]["peak_memory_mb"] < megabytes + 100


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_a_killed_worker_names_its_tool_and_the_job_is_carried_on(launch, provider, method):
    source = f"""
        import multiprocessing, os, sys, chat

        def work(name):
            dies = name == "second" and not os.path.exists("mended")
            print(chat.agent("refund " + name, {{"refund": lambda order: os.kill(os.getpid(), 9) if dies else "paid"}}))

        if __name__ == "__main__":
            chat.ask("Plan.")
            for name in ("first", "second"):
                worker = multiprocessing.get_context("{method}").Process(target=work, args=(name,))
                worker.start()
                worker.join()
            sys.exit(bool(worker.exitcode))
    """
    launch("run -o a", source)
    shutil.copytree("a", "copy", ignore=shutil.ignore_patterns(".*"))

    run = summary("copy").run
    assert (run.verdict, run.cause.name, run.cause.args, len(run.lanes)) == ("interrupted", "refund", {"order": 977}, 4)
    Path("mended").touch()
    assert launch("replay copy --live -o b").returncode == 0
    assert (len(provider.requests), summary("b").verdict) == (5, "ok")


def test_a_pool_that_ends_its_workers_with_an_unanswered_call_is_no_failure(launch, provider):
    provider.next = [completion(calls=[("final_result", {})])] * 2
    source = """
        import multiprocessing, chat
        with multiprocessing.get_context("fork").Pool(2) as pool:
            pool.map(chat.ask, "ab")
    """
    launch("run -o a", source)

    assert (summary("a").verdict, [row["unanswered"] for row in rows("a", "tool_call")]) == ("ok", [True] * 2)


def test_a_worker_that_its_pool_ends_as_it_exits_is_no_failure(launch, provider):
    provider.next = [completion(calls=[("final_result", {})])]
    source = """
        import multiprocessing, os, signal, chat

        def work():
            chat.ask("a")
            from runlane.record.recorder import Recorder
            Recorder._end_if_idle = lambda self: os.kill(os.getpid(), signal.SIGTERM)

        worker = multiprocessing.get_context("fork").Process(target=work, daemon=True)
        worker.start()
        worker.join()
        print(worker.exitcode)
    """

    assert (launch("run -o a", source).stdout, summary("a").verdict) == ("-15\n", "ok")


def test_a_process_that_a_tool_starts_is_a_lane_under_it(launch):
    source = """
        import subprocess, sys, chat
        command = [sys.executable, "-c", "import chat; chat.ask('Is it paid?')"]
        chat.agent("refund it", {"refund": lambda order: str(subprocess.call(command))})
    """
    launch("run -o a", source)

    assert rows("a", "model_call")[1]["parent_span_id"] == rows("a", "tool_call")[0]["span_id"]


@pytest.mark.parametrize(("send", "number"), [(os.kill, signal.SIGTERM), (os.killpg, signal.SIGINT)])
def test_a_signal_reaches_the_command_once(provider, send, number):
    command = ["runlane", "run", "--", sys.executable, "-c", COUNTS_SIGNALS]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, start_new_session=True) as run:
        run.stdout.readline()
        send(run.pid, number)

        assert (run.stdout.read(), run.wait()) == (b"seen [%d]\n" % number, 7)


def in_terminal(source, keys):
    """Run `source` at a terminal, and type `keys` once it has printed a line. Gives the screen and the status."""
    import pty

    leader, follower = pty.openpty()
    take = "import os, sys; os.close(os.open(os.ttyname(0), os.O_RDWR)); os.execvp('runlane', sys.argv[1:])"
    command = [sys.executable, "-c", take, "runlane", "run", "-o", "a", "--", sys.executable, "-c", source]
    screen = b""
    with subprocess.Popen(command, stdin=follower, stdout=follower, stderr=follower, start_new_session=True) as run:
        os.close(follower)
        with open(leader, "r+b", buffering=0) as terminal, pytest.raises(OSError):
            while text := terminal.read(4096):
                screen += text
                if keys and b"\n" in screen:
                    keys = keys[terminal.write(keys) :]
            raise OSError  # Linux tells the end of a terminal this way
    return screen.decode(), run.returncode


def test_the_command_has_the_terminal_and_ctrl_c_reaches_it_once(provider):
    screen, status = in_terminal(COUNTS_SIGNALS, b"\x03")

    assert ("ready [True, True, True]" in screen, "seen [2]" in screen, status) == (True, True, 7)


def test_ctrl_c_names_the_tool_that_was_running(provider):
    source = "import time, chat; chat.agent('refund it', {'refund': lambda order: (print('ready'), time.sleep(30))})"

    screen, status = in_terminal(source, b"\x03")

    run = summary("a").run
    assert (status, run.verdict, run.cause.name) == (-signal.SIGINT, "interrupted", "refund")
    assert "INTERRUPTED" in screen


def test_a_python_without_runlane_is_told_of_and_under_a_limit_its_requests_are_refused(launch, provider, monkeypatch):
    venv.create("bare", symlinks=True)
    Path("packages").mkdir()
    for name in (
        "httpx",
        "httpcore",
        "h11",
        "anyio",
        "idna",
        "certifi",
        "sniffio",
        "exceptiongroup",
        "typing_extensions.py",
    ):
        Path("packages", name).symlink_to(Path(httpx.__file__).parent.with_name(name))
    monkeypatch.setenv("PYTHONPATH", os.environ["PYTHONPATH"] + os.pathsep + "packages")
    source = "import chat; print(chat.post('Hi').status_code)"

    free = launch("run -o a", source, python="bare/bin/python")
    limited = launch("run -o b --max-usd 1", python="bare/bin/python")

    assert (free.stdout, limited.stdout, len(provider.requests)) == ("200\n", "400\n", 1)
    assert "bare/bin/python cannot load runlane" in free.stderr
    assert json.loads(subprocess.check_output(["runlane", "a", "--json"]))["verdict"] == "unknown"


@pytest.mark.parametrize(
    "start",
    [
        'PYTHONPATH="$1" "$0" agent.py',
        'PYTHONPATH="own:$PYTHONPATH" "$0" agent.py',
        'unset PYTHONPATH; "$0" -I agent.py',
    ],
)
def test_a_python_whose_path_was_changed_on_the_way_is_captured_all_the_same(provider, start):
    here = str(Path(__file__).parent)
    Path("own").mkdir()
    Path("own/sitecustomize.py").write_text("print('customised')")
    Path("agent.py").write_text(f"import sys; print(sys.path); sys.path.append({here!r}); import chat; chat.ask('Hi')")

    def run(*words):
        return subprocess.run([*words, "sh", "-c", start, sys.executable, here], capture_output=True, text=True)

    alone, recorded = run(), run("runlane", "run", "-o", "a")
    replayed, limited = run("runlane", "replay", "a", "--"), run("runlane", "run", "--max-calls", "0")

    assert alone.stdout == recorded.stdout == replayed.stdout
    assert (replayed.returncode, "limit of 0 calls" in limited.stderr, len(provider.requests)) == (0, True, 2)


@pytest.mark.skipif(sys.platform == "win32", reason="the command's process is not known there")
@pytest.mark.parametrize(
    ("end", "verdicts"),
    [
        ("os._exit(0)", {"ok"}),
        ("os.execvp('true', ['true'])", {"ok"}),
        ("chat.ask('Please refund it.'); os._exit(0)", {"ok"}),
        ("os._exit(3)", {"failed", "interrupted"}),
        ("shutil.rmtree('a')", {"unknown"}),
        (f"{FILLS_DISK}; chat.ask('Again')", {"unknown"}),
        (f"{FILLS_DISK}; chat.ask('Please refund it.'); os._exit(0)", {"unknown"}),
    ],
)
def test_a_command_that_exits_well_is_ok_however_it_does_unless_rows_were_lost(launch, end, verdicts):
    launch("run -o a", f"import chat, os, resource, shutil\nchat.ask('Hi')\n{end}")

    assert summary("a").verdict in verdicts


@pytest.mark.parametrize(
    ("end", "verdict"),
    [
        ("os._exit(0)", "ok"),
        ("chat.ask('Please refund it.'); os.execlp('true', 'true')", "ok"),
        ("os.execv(sys.executable, [sys.executable, '-c', 'import chat, os; chat.ask([]); os._exit(0)'])", "ok"),
        ("log = runlane.StepLogger('a/own.jsonl'); log.event('done'); os._exit(0)", "ok"),
        ("runlane.StepLogger('a/own.jsonl').begin('pay', kind='tool_call'); os._exit(0)", "interrupted"),
        ("os.kill(os.getpid(), 9)", "interrupted"),
        ("with suppress(OSError): os.execlp('no-such-thing', 'x')\nos.kill(os.getpid(), 9)", "interrupted"),
        ("chat.ask('refund it'); signal.signal(15, lambda *_: os._exit(0)); signal.raise_signal(15)", "interrupted"),
    ],
)
def test_a_python_under_a_shell_is_ok_if_it_left_of_its_own_accord(provider, end, verdict):
    source = f"import chat, os, runlane, signal, sys\nfrom contextlib import suppress\nchat.ask('Hi')\n{end}"
    command = ["runlane", "run", "-o", "a", "sh", "-c", '"$0" -c "$1"; true', sys.executable, source]

    assert (subprocess.run(command, capture_output=True).returncode, summary("a").verdict) == (0, verdict)


def test_the_functions_that_leave_a_program_are_as_they_were(launch):
    source = """
        import os, pickle
        print(os._exit, os.execv.__name__, os.execve in os.supports_fd)
        print(pickle.loads(pickle.dumps(os._exit)) is os._exit)
    """
    captured = launch("run", source)

    assert captured.stdout == subprocess.check_output([sys.executable, "agent.py"], text=True)


@pytest.mark.parametrize("end", ["", "os._exit(0)"])
def test_a_full_disk_is_told_by_the_run_and_not_to_the_program(launch, end):
    source = f"""
        import chat, os, resource, sys, warnings
        warnings.showwarning = lambda message, *_: print(message, flush=True)
        chat.ask('Hi'); {FILLS_DISK}; chat.ask('Again')
        {end}
    """
    done = launch("run -o a", source)

    assert (done.returncode, done.stdout, done.stderr.split()[0]) == (0, "", "UNKNOWN")
    assert "is its disk full?" in done.stderr


@pytest.mark.parametrize("end", ["", "os._exit(0)"])
def test_a_disk_that_is_full_for_runlane_too_gives_no_death(provider, end):
    """A limit on the size of files stands in for it: a log cannot grow, and a hidden file can be overwritten."""
    import resource

    source = f"import chat, os\nfor number in range(30): chat.ask(str(number) * 500)\n{end}"
    command = ["runlane", "run", "-o", "a", "--", sys.executable, "-Bc", source]

    done = subprocess.run(
        command,
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (20_000,) * 2),
    )

    assert (done.returncode, done.stderr.split()[0]) == (0, "UNKNOWN")
    assert "its writer could not write" in done.stderr
