"""The command as a process: bad input, pipes, terminals, signals and workers."""

import os
import random
import select
import signal
import subprocess
import sys
import time

import pytest

from runlane.cli.main import COMMANDS

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals, devices or terminals")
ROW = b'{"ts":1,"kind":"tool_ok","tool":"search","usd":0.5,"extra":{"latency_ms":3}}\n'


@pytest.mark.parametrize(
    ("argv", "told"),
    [
        ("merge good.jsonl gone.jsonl", "gone.jsonl: no such file"),
        ("merge good.json", "did you mean good.jsonl?"),
        ("merge good.jsonl when.jsonl", "--ts-key when"),
        ("gantt good.jsonl when.jsonl", "when.jsonl:1: no row has a usable time"),
        ("merge good.jsonl --ts-key tz", 'no row has the time key "tz"'),
        ("merge good.jsonl --lane-names a,b", "2 given, 1 needed"),
        ("merge good.jsonl empty.jsonl", "empty.jsonl: empty file"),
        ("tree binary.bin", "binary.bin: not a log"),
        ("stats nothing", "no logs in nothing"),
        ("merge *.none", "no file matches"),
        ("merge good.jsonl -o good.jsonl", "the output is also an input"),
        ("tree good.jsonl -o link.jsonl", "the output is also an input"),
        ("merge . -o good.jsonl", "the output is also an input"),
        ("merge good.jsonl -o gone/out.jsonl", "gone/out.jsonl: cannot write"),
        ("merge when.jsonl -o out.jsonl", "no row has a usable time"),
        ("stats good.jsonl --tz Mars/Base", "unknown time zone"),
        ("filter good.jsonl --status fine", "is not a status"),
        ("tree good.jsonl --max-depth x", "not a whole number"),
        ("tree", "no logs were given"),
        ("mrege good.jsonl", "did you mean `runlane merge`?"),
    ],
)
def test_bad_input_gets_one_message_and_changes_nothing(write_log, cli, tmp_path, argv, told):
    os.link(write_log("good.jsonl", [{"ts": 1}]), tmp_path / "link.jsonl")
    write_log("when.jsonl", [{"kind": "x", "when": 1779638601}])
    write_log("empty.jsonl", [])
    (tmp_path / "binary.bin").write_bytes(random.Random(1).randbytes(5000))
    (tmp_path / "nothing").mkdir()
    before = {path: path.read_bytes() for path in tmp_path.iterdir() if path.is_file()}

    done = cli(*argv.split())

    assert (done.returncode, done.stdout) == (2, "")
    assert told in done.stderr
    assert [line.split(":")[0] for line in done.stderr.splitlines()] == ["runlane", "  hint"]
    assert {path: path.read_bytes() for path in tmp_path.iterdir() if path.is_file()} == before


@posix
def test_a_full_disk_leaves_the_old_output_and_no_draft(tmp_path):
    import resource

    (tmp_path / "a.jsonl").write_bytes(ROW * 1000)
    (tmp_path / "out").write_text("old")

    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))

    command = ["runlane", "merge", "a.jsonl", "-o", "out"]
    done = subprocess.run(command, cwd=tmp_path, preexec_fn=small_disk, capture_output=True, text=True)

    assert (done.returncode, done.stderr.count("runlane:")) == (2, 1)
    assert "out: cannot write" in done.stderr
    assert sorted(os.listdir(tmp_path)) == ["a.jsonl", "out"]
    assert (tmp_path / "out").read_text() == "old"


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_a_full_stdout_gets_one_message(tmp_path):
    (tmp_path / "a.jsonl").write_bytes(ROW)

    with open("/dev/full", "wb") as full:
        done = subprocess.run(["runlane", "tree", tmp_path], stdout=full, stderr=subprocess.PIPE, text=True)

    assert (done.returncode, done.stderr.splitlines()[0]) == (
        2,
        "runlane: stdout: cannot write: No space left on device",
    )
    assert len(done.stderr.splitlines()) == 2


@pytest.fixture(scope="module")
def large_log(tmp_path_factory):
    path = tmp_path_factory.mktemp("large") / "a.jsonl"
    path.write_bytes(ROW * 200_000)
    return path


@pytest.mark.parametrize("command", ["merge", "filter"])
def test_a_closed_pipe_ends_quietly(large_log, command):
    with subprocess.Popen(["runlane", command, large_log], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert b"search" in process.stdout.readline()
        process.stdout.close()

        assert (process.wait(30), process.stderr.read()) == (0, b"")


@posix
def test_filter_prints_a_piped_row_before_the_pipe_ends():
    with subprocess.Popen(
        ["runlane", "filter", "-", "--errors"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0
    ) as process:
        for number in range(3):
            failure = b'{"ts":%d,"error":"x"}\n' % number
            process.stdin.write(ROW + failure[:5])
            process.stdin.write(failure[5:])

            assert select.select([process.stdout], [], [], 30)[0]
            assert process.stdout.readline() == failure
        process.stdin.close()
        assert process.wait(30) == 0


def group_is_gone(leader):
    """No process of the group is left, other than the dead whom nobody has reaped."""
    states = subprocess.run(["ps", "-A", "-o", "pgid=,stat="], capture_output=True, text=True).stdout.splitlines()
    return all(int(group) != leader or state.startswith("Z") for group, state in map(str.split, states))


@posix
@pytest.mark.parametrize(
    "stop", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGKILL] if sys.platform != "win32" else []
)
def test_a_stopped_job_leaves_no_worker_and_no_temporary_file(large_log, tmp_path, stop):
    with open(large_log, "rb") as source:
        process = subprocess.Popen(
            ["runlane", "filter", "-", large_log],
            stdin=source,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env=os.environ | {"TMPDIR": str(tmp_path)},
            start_new_session=True,
        )
    with process:
        process.stdout.readline()  # the workers have started, and the job now waits for us to read
        assert os.listdir(tmp_path)
        process.send_signal(stop)
        status = process.wait(30)
        deadline = time.monotonic() + 30
        while not group_is_gone(process.pid) and time.monotonic() < deadline:
            time.sleep(0.1)

        assert group_is_gone(process.pid)
        if stop != signal.SIGKILL:
            assert (status, process.stderr.read(), os.listdir(tmp_path)) == (128 + stop, b"", [])


@pytest.mark.parametrize("setup", ["", "multiprocessing.set_start_method('spawn')", "threading.Timer(1, int).start()"])
def test_a_script_without_a_main_guard_runs_once(large_log, tmp_path, setup):
    script = tmp_path / "script.py"
    script.write_text(
        f"import multiprocessing, threading, runlane\n{setup}\nprint('ran')\n"
        f"print(runlane.load({str(large_log)!r}).stats().total.cost_usd)\n"
    )

    done = subprocess.run([sys.executable, script], capture_output=True, text=True, timeout=120)

    assert (done.stdout, done.stderr) == ("ran\n100000.0\n", "")


def on_terminal(argv, wait=0.0, typed=b"", **environment):
    import pty

    ours, theirs = pty.openpty()
    environment = os.environ | {"TERM": "xterm"} | environment
    with subprocess.Popen(
        ["runlane", *argv], stdin=subprocess.PIPE, stdout=theirs, stderr=theirs, env=environment
    ) as process:
        os.close(theirs)
        select.select([ours], [], [], wait)
        process.stdin.write(typed)
        process.stdin.close()
        with open(ours, "rb", buffering=0) as screen:
            shown = b""
            try:
                while chunk := screen.read(4096):
                    shown += chunk
            except OSError:  # Linux ends a terminal's output with an error
                pass
    return shown.decode()


@posix
def test_a_terminal_gets_text_in_colour_unless_told_otherwise(write_log):
    path = write_log("a.jsonl", ['{"ts":1,"kind":"x_denied","msg":"\x9b2J"}'])

    assert "\x1b[33mx_denied" in on_terminal(["merge", path])
    assert on_terminal(["merge", path], NO_COLOR="1") == "t=1.000 [a] x_denied      \\x9b2J\r\n"
    assert on_terminal(["filter", path, "--json"]) == '{"ts":1,"kind":"x_denied","msg":"\\u009b2J"}\r\n'


@posix
def test_a_slow_job_shows_progress_and_clears_it():
    progress, _, result = on_terminal(["stats", "-"], wait=30, typed=ROW, NO_COLOR="1").rpartition("\r\x1b[K")

    assert " MB, " in progress
    assert result.split()[:2] == ["events", "calls"]


@pytest.mark.parametrize("command", ["merge", "filter", "tree", "gantt", "stats", "summary"])
def test_a_small_job_imports_nothing_heavy(write_log, command):
    code = "import sys; from runlane.cli.main import main; main(sys.argv[1:]); print(*sys.modules, file=sys.stderr)"
    path = write_log("a.jsonl", [ROW.strip()])

    loaded = subprocess.run(
        [sys.executable, "-c", code, command, path], capture_output=True, text=True, check=True
    ).stderr

    assert {"numpy", "rich", "multiprocessing", "xopen"}.isdisjoint(loaded.split())


@pytest.mark.parametrize("command", COMMANDS)
def test_each_help_has_an_example(cli, command):
    done = cli(command, "--help")

    assert done.returncode == 0
    assert "runlane " in done.stdout.partition("examples:\n")[2]
    assert f"\n  {command} " in cli("--help").stdout


@posix
def test_bash_completes_commands_and_flags(cli, tmp_path):
    (tmp_path / "completion").write_text(cli("--completion", "bash").stdout)

    def completed(*words):
        script = f"source completion; COMP_WORDS=({' '.join(words)}); COMP_CWORD={len(words) - 1}; "
        script += '_shtab_runlane; echo "${COMPREPLY[@]}"'
        return subprocess.run(["bash", "-c", script], capture_output=True, text=True).stdout.split()

    assert completed("runlane", "ga") == ["gantt"]
    assert completed("runlane", "tree", "--max") == ["--max-depth"]


@pytest.mark.parametrize(
    ("argv", "told"), [(("tree", "-o", "new/"), "is a folder"), (("merge", "--summary", "--follow"), "runlane watch")]
)
def test_a_request_that_cannot_be_met_is_not_bent_into_another(cli, write_log, tmp_path, argv, told):
    done = cli(*argv, write_log("a.jsonl", [{"ts": 1}]))

    assert (done.returncode, os.listdir(tmp_path)) == (2, ["a.jsonl"])
    assert told in done.stderr


def test_help_is_also_a_word(cli):
    assert cli("help", "tree").stdout == cli("tree", "--help").stdout != ""


@posix
@pytest.mark.parametrize(("rest", "status"), [("- <&-", 2), ("a.jsonl 2>&-", 0), ("a.jsonl -o out >&-", 0)])
def test_a_closed_standard_stream_is_no_crash(write_log, tmp_path, rest, status):
    write_log("a.jsonl", [{"ts": 1}, "torn"])

    assert subprocess.run(f"runlane stats {rest}", shell=True, cwd=tmp_path, capture_output=True).returncode == status


@posix
def test_no_progress_is_drawn_over_a_pager(large_log):
    screen, terminal = os.openpty()
    with subprocess.Popen(["runlane", "filter", large_log], stdout=subprocess.PIPE, stderr=terminal) as process:
        process.stdout.readline()  # as a pager does, read a little and wait
        if select.select([screen], [], [], 0)[0]:
            os.read(screen, 1 << 16)

        assert not select.select([screen], [], [], 1.3)[0]
        process.terminate()
    os.close(screen)
    os.close(terminal)
